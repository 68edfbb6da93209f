//! Any plan that the interface allows gives the results of `/cpu/self/ref`.

mod compare;
#[allow(dead_code, reason = "the tests of the GPU's launch shapes use the rest")]
mod generate;

use quadrille::Backend;

use crate::harness::Outcome;
use compare::{check, seeds};

pub fn seeded_plans_agree_with_the_reference(backend: &Backend) -> Outcome {
    seeds(0, 24).try_for_each(|seed| check(backend, seed))
}
