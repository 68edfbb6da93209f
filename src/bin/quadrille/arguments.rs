//! Arguments that several commands take.

use quadrille::{Backend, Cell, Element};

use crate::Outcome;

#[derive(clap::Args)]
pub struct BackendArgument {
    /// Where to run, such as /gpu/cuda or /cpu/self:threads=1 [default: $QUADRILLE_BACKEND, then /cpu/self]
    #[arg(long = "backend", value_name = "RESOURCE")]
    pub resource: Option<String>,
}

impl BackendArgument {
    pub fn open(&self) -> Outcome<Backend> {
        Ok(self.resource.as_deref().map_or_else(Backend::from_env, Backend::new)?)
    }
}

/// Parses a count, which may be written as `3e7`.
pub fn count(text: &str) -> Result<usize, String> {
    let is_count = |number: &f64| (0.0..=2_f64.powi(53)).contains(number) && number.fract() == 0.0;
    let number = text.parse().ok().filter(is_count);
    number
        .map(|number| number as usize)
        .ok_or_else(|| "expected a whole number up to 9e15, such as 1000 or 3e7".into())
}

pub fn order(text: &str) -> Result<usize, String> {
    let highest = Element::max_order(Cell::Hexahedron);
    let order = text.parse().ok().filter(|order| (1..=highest).contains(order));
    order.ok_or_else(|| format!("expected an order from 1 to {highest}"))
}
