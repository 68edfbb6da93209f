//! A preconditioner for each of several stacked unknowns.

use std::ops::Range;

use parking_lot::Mutex;
use quadrille_core::{Backend, Operator, Space, Vector};

use super::{LinearOperator, Preconditioner};
use crate::{Error, Result};

/// The block-diagonal preconditioner of [stacked](Space::stack) unknowns, such as velocity and pressure.
///
/// Each block is a preconditioner on the space that the unknown had before it was stacked.
/// `examples/stokes.rs` uses one.
pub struct FieldSplit<'a> {
    blocks: Vec<Block<'a>>,
}

struct Block<'a> {
    range: Range<usize>,
    take: Operator,
    inverse: Box<dyn Preconditioner + 'a>,
    put: Operator,
    /// The input and the output of `inverse`.
    scratch: Mutex<[Vector; 2]>,
}

impl<'a> FieldSplit<'a> {
    /// From every space of a stack, each with its preconditioner.
    pub fn new<const N: usize>(
        backend: &Backend,
        blocks: [(&Space, Box<dyn Preconditioner + 'a>); N],
    ) -> Result<Self> {
        ensure_whole_stack(blocks.iter().map(|block| block.0).collect())?;
        let block = |(space, inverse): (&Space, _)| -> Result<_> {
            let (range, take) = (space.range(), Operator::unstack(backend, space)?);
            let zeros = || Vector::zeros(backend, range.len());
            let (put, scratch) = (take.transpose()?, Mutex::new([zeros()?, zeros()?]));
            Ok(Block { range, take, inverse, put, scratch })
        };
        Ok(Self { blocks: blocks.into_iter().map(block).collect::<Result<_>>()? })
    }
}

fn ensure_whole_stack(mut spaces: Vec<&Space>) -> Result<()> {
    spaces.sort_by_key(|space| (space.range().start, space.range().end));
    let follow = |end, space: &&Space| (space.range().start == end).then(|| space.range().end);
    let end = spaces.iter().try_fold(0, follow);
    if !spaces.is_empty() && spaces.iter().all(|space| Some(space.len()) == end) {
        return Ok(());
    }
    let given: Vec<_> =
        spaces.iter().map(|space| format!("{:?} of {}", space.range(), space.len())).collect();
    Err(Error::invalid(format!(
        "a field split takes each space that `Space::stack` returned, once; these have the entries [{}]",
        given.join(", ")
    )))
}

impl LinearOperator for FieldSplit<'_> {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        for (index, Block { take, inverse, put, scratch, .. }) in self.blocks.iter().enumerate() {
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
