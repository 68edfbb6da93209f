//! A preconditioner for each of several stacked unknowns.

use std::ops::Range;

use parking_lot::Mutex;
use quadrille_core::{Backend, Operator, Space, Vector};

use crate::solve::{LinearOperator, Preconditioner};
use crate::{Error, Result};

/// The block-diagonal preconditioner of [stacked](Space::stack) unknowns, such as velocity and pressure.
///
/// Each block is a preconditioner on the space that its unknown had before it was stacked.
#[must_use]
pub struct FieldSplit<'a> {
    backend: Backend,
    blocks: Vec<FieldInverse<'a>>,
}

struct FieldInverse<'a> {
    range: Range<usize>,
    take: Operator,
    inverse: Box<dyn Preconditioner + 'a>,
    put: Operator,
    /// The input and the output of `inverse`.
    scratch: Mutex<[Vector; 2]>,
}

impl<'a> FieldSplit<'a> {
    /// A split with no blocks yet. Each unknown of the stack needs one.
    pub fn new(backend: &Backend) -> Self {
        Self { backend: backend.clone(), blocks: Vec::new() }
    }

    /// Adds the preconditioner of a space that [`Space::stack`] returned.
    pub fn with(mut self, space: &Space, inverse: impl Preconditioner + 'a) -> Result<Self> {
        let range = space.range();
        let take = Operator::unstack(&self.backend, space)?;
        let clashes = |block: &&FieldInverse| {
            let overlap = range.start.max(block.range.start)..range.end.min(block.range.end);
            !overlap.is_empty() || block.take.input_len() != space.len()
        };
        if let Some(block) = self.blocks.iter().find(clashes) {
            return Err(Error::bad_space(format!(
                "a field split has the entries {:?} of {}, and is given {range:?} of {}; add each \
                 space that `Space::stack` returned, once",
                block.range,
                block.take.input_len(),
                space.len()
            )));
        }
        let zeros = || Vector::zeros(&self.backend, range.len());
        let put = take.transpose()?;
        let scratch = Mutex::new([zeros()?, zeros()?]);
        self.blocks.push(FieldInverse { range, take, inverse: Box::new(inverse), put, scratch });
        Ok(self)
    }
}

impl LinearOperator for FieldSplit<'_> {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        let covered: usize = self.blocks.iter().map(|block| block.range.len()).sum();
        if covered != x.len() {
            return Err(Error::bad_space(format!(
                "the blocks of a field split have {covered} entries, and its input has {}; add one for \
                 each space that `Space::stack` returned",
                x.len()
            )));
        }
        for (index, FieldInverse { take, inverse, put, scratch, .. }) in
            self.blocks.iter().enumerate()
        {
            let [input, output] = &mut *scratch.lock();
            take.apply(x, input)?;
            inverse.apply(input, output)?;
            if index == 0 { put.apply(output, y) } else { put.apply_add(output, y) }?;
        }
        Ok(())
    }
}

impl Preconditioner for FieldSplit<'_> {
    fn update(&mut self) -> Result<()> {
        self.blocks.iter_mut().try_for_each(|block| block.inverse.update())
    }
}

impl std::fmt::Debug for FieldSplit<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ranges: Vec<_> = self.blocks.iter().map(|block| &block.range).collect();
        f.debug_struct("FieldSplit").field("ranges", &ranges).finish_non_exhaustive()
    }
}
