//! Order 1: smoothed-aggregation multigrid (Vaněk, Mandel and Brezina).
//!
//! Its work is proportional to the matrix's entries at any size, which a sparse factorisation's is
//! not in three dimensions. The host builds every level, and cycles through those that no device takes.

mod aggregate;
mod assembled;
mod coarsening;
mod dense;
mod device;
mod filter;
mod hierarchy;
mod ranks;
mod rows;
mod smoother;
mod sparse;

use std::borrow::Cow;

use parking_lot::Mutex;
use quadrille_core::{CsrMatrix, Operator, Vector};

use self::aggregate::NearNullspace;
use self::assembled::Assembled;
use self::device::DeviceLevel;
use self::hierarchy::Hierarchy;
use self::ranks::Gather;
use self::sparse::Sparse;
use super::precondition::cycle::{Level as _, Start};
use super::{LinearOperator, Preconditioner, ensure_lengths};
use crate::{FunctionSpace, Result};

/// The share of the diagonal that gives a declared null space some energy on every level. The solver
/// projects out what the cycle then makes of it.
const NULL_SPACE_SHIFT: f64 = 1e-10;

pub(super) struct Algebraic {
    operator: Operator,
    space: FunctionSpace,
    /// It takes more memory than all the rest, so it is kept only from the first update on.
    matrix: Option<Assembled>,
    unknowns: NearNullspace,
    levels: Levels,
}

/// From the finest down.
struct Levels {
    /// On several ranks, the levels that span them and the way to those that each has whole.
    spread: Option<(Vec<DeviceLevel>, Gather)>,
    device: Vec<DeviceLevel>,
    host: Mutex<Hierarchy>,
}

impl Algebraic {
    pub(super) fn new(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        let nodes = (0..space.len()).map(|entry| (entry / space.components()) as u32).collect();
        let unknowns = NearNullspace { nodes, modes: modes(space)? };
        let mut assembled = Assembled::new(operator, Operator::assemble)?;
        let matrix = assembled.to_sparse()?;
        let numbers = assembled.numbers.take();
        drop(assembled);
        let build = || Levels::new(operator, space, matrix, numbers.as_deref(), &unknowns);
        let levels = operator.backend().threads().install(build)?;
        Ok(Self {
            operator: operator.clone(),
            space: space.clone(),
            matrix: None,
            unknowns,
            levels,
        })
    }
}

impl Levels {
    /// On several ranks, `matrix` is this one's part, under global `numbers`.
    fn new(
        operator: &Operator,
        space: &FunctionSpace,
        mut matrix: Sparse,
        numbers: Option<&[i64]>,
        unknowns: &NearNullspace,
    ) -> Result<Self> {
        let backend = operator.backend();
        let mut unknowns = Cow::Borrowed(unknowns);
        if space.has_null_space() {
            matrix.scale_diagonal(1.0 + NULL_SPACE_SHIFT);
        }
        let descend = |part| ranks::descend(operator, space, part, &mut matrix, &mut unknowns);
        let spread = backend.communicator().zip(numbers).map(descend).transpose()?;
        let finest = spread.is_none().then_some(operator);
        let device = match backend.capabilities().device_memory {
            true => device::descend(backend, finest, &mut matrix, &mut unknowns)?,
            false => Vec::new(),
        };
        Ok(Self { spread, device, host: Mutex::new(Hierarchy::new(matrix, &unknowns)?) })
    }

    /// Sets `x` to the result of one cycle that starts from zero.
    fn solve(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        let host = |b: &Vector, x: &mut Vector, cycles| {
            let threads = b.backend().threads();
            let hierarchy = &mut *self.host.lock();
            let b = &*b.read()?;
            let x = &mut *x.write()?;
            threads.install_if(b.len() > sparse::CHUNK, || hierarchy.solve(b, x, cycles));
            Ok(())
        };
        let whole = |b: &Vector, x: &mut Vector, cycles| cycle(&self.device, b, x, cycles, &host);
        let Some((levels, gather)) = &self.spread else { return whole(b, x, 1) };
        cycle(levels, b, x, 1, &|b, x, cycles| gather.around(b, x, |b, x| whole(b, x, cycles)))
    }
}

/// Sets `x` to the result of some cycles that start from zero, through `levels` and then the `rest`.
fn cycle(
    levels: &[DeviceLevel],
    b: &Vector,
    x: &mut Vector,
    cycles: usize,
    rest: &dyn Fn(&Vector, &mut Vector, usize) -> Result<()>,
) -> Result<()> {
    let [DeviceLevel { level, visits }, coarser @ ..] = levels else { return rest(b, x, cycles) };
    (0..cycles).try_for_each(|index| {
        let start = if index == 0 { Start::Zero } else { Start::Guess };
        let mut cb = Vector::zeros(b.backend(), level.prolongation.input_len())?;
        let mut cx = cb.try_clone()?;
        level.descend(b, x, start, &mut cb)?;
        cycle(coarser, &cb, &mut cx, *visits, rest)?;
        level.ascend(b, x, &mut cx)
    })
}

impl LinearOperator for Algebraic {
    fn apply(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        ensure_lengths(self.operator.input_len(), b, x)?;
        self.levels.solve(b, x)
    }
}

impl Preconditioner for Algebraic {
    fn update(&mut self) -> Result<()> {
        let assembled = match &mut self.matrix {
            Some(matrix) => matrix.refill().map(|()| matrix)?,
            empty => empty.insert(Assembled::new(&self.operator, CsrMatrix::new)?),
        };
        let matrix = assembled.to_sparse()?;
        let numbers = assembled.numbers.as_deref();
        // The mesh may have moved.
        self.unknowns.modes = modes(&self.space)?;
        let build = || Levels::new(&self.operator, &self.space, matrix, numbers, &self.unknowns);
        self.levels = self.operator.backend().threads().install(build)?;
        Ok(())
    }
}

/// A constant in each component and, if the field can be a displacement, the rotations.
fn modes(space: &FunctionSpace) -> Result<Vec<Vec<f64>>> {
    let mut modes = space.constants();
    for rotation in space.rotations()? {
        modes.push(rotation.interpolate()?.to_vec()?);
    }
    Ok(modes)
}

/// 1/x, or 0 for 0: an unknown that the matrix does not touch is left alone.
fn inverse(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.recip() }
}
