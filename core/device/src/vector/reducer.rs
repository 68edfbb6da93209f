//! Reducing a vector of points to a few numbers, on the device and then over the ranks.

use std::ops::Range;

use quadrille_base::{Reduction, Result};
use quadrille_comm::Communicator;
use quadrille_element::plan::{Map, MapInput, MapOutput};
use quadrille_ir::{Builder, Type};

use super::Vector;
use super::launch::{Launcher, Operand};
use crate::device::Access;

/// Reduces each component of a vector, which holds one component at all its points and then the next.
#[doc(hidden)]
pub struct Reducer {
    launcher: Launcher,
    reduction: Reduction,
    range: Range<usize>,
    len: usize,
    world: Option<Communicator>,
}

impl Reducer {
    /// The results go to a `range` of a vector of `len` entries, whose others become zero.
    pub fn new(
        reduction: Reduction,
        range: Range<usize>,
        len: usize,
        world: Option<Communicator>,
    ) -> Self {
        let mut builder = Builder::new("reduce");
        for entry in 0..len {
            let is_own = range.contains(&entry);
            let value = if is_own { builder.input("x", Type::Float) } else { builder.float(0.0) };
            builder.output("result", value);
        }
        let inputs = vec![MapInput::varying(0, range.len())];
        let outputs = vec![MapOutput::new(1, len, Some(reduction))];
        let launcher = Launcher::map(Map::new(inputs, outputs, builder.finish()));
        Self { launcher, reduction, range, len, world }
    }

    /// Reduces `values`, which were computed with this `outcome`. Collective, if it has a world: a refused
    /// point is then the outcome on every rank.
    #[track_caller]
    pub fn run(&mut self, values: &Vector, result: &mut Vector, outcome: Result<()>) -> Result<()> {
        let outcome = outcome.and_then(|()| self.run_here(values, result));
        let Some(world) = &self.world else { return outcome };
        match outcome.and_then(|()| result.read_write()) {
            Ok(mut own) => world.reduce(&mut own, self.reduction, Ok(())),
            Err(error) => world.reduce(&mut vec![0.0; self.len], self.reduction, Err(error)),
        }
    }

    #[track_caller]
    fn run_here(&mut self, values: &Vector, result: &mut Vector) -> Result<()> {
        if values.is_empty() {
            let mut entries = result.write()?;
            entries.fill(0.0);
            entries[self.range.clone()].fill(self.reduction.identity());
            return Ok(());
        }
        let operands = &mut [Operand::Read(values), Operand::Write(result, Access::Overwrite)];
        self.launcher.run(values.backend(), operands, &[], values.len() / self.range.len())
    }
}
