//! The hierarchy on several ranks.
//!
//! While a level is large its rows stay with their owners. The first small level is gathered, and every rank
//! solves it.

use std::ops::Range;

use quadrille_amg::ranks::{Coarsening, Numbers, Rows, coarsen};
use quadrille_amg::{Matrix, Modes, Singular};
use quadrille_core::{Communicator, Vector};

use super::Problem;
use super::levels::AnyLevel;
use super::polynomial::{PolynomialLevel, Smoother};
use super::product::{Product, Side};
use crate::solve::precondition::cycle::{Cycle, Level, Start};
use crate::{Error, Result};

/// The host cycles through a matrix of this many entries in about a millisecond.
const GATHERED_ENTRIES: usize = 200_000;

/// With fewer rows than this on a rank, few aggregates would be whole.
const LEAST_ROWS: usize = 50;

/// The first level that every rank has whole.
pub(super) struct Whole {
    pub matrix: Matrix,
    pub modes: Modes,
    /// How often it is visited in one cycle of the level above.
    pub visits: usize,
}

/// Adds to `cycle` the levels that span ranks, and the way to the next one. `part` is this rank's term of the
/// matrix, under global `numbers`.
pub(super) fn descend(
    problem: &Problem,
    part: Matrix,
    numbers: &[i64],
    cycle: &mut Cycle<AnyLevel>,
) -> Result<Whole> {
    let backend = problem.operator.backend();
    let world = backend.communicator().expect("global numbers come from ranks");
    let mut rows = own_rows(world, part, numbers, problem.operator.output_len())?;
    let mut entries = rows.total_entries()?;
    let total = |rows: &Rows| rows.columns.total() as usize * rows.matrix.block[0];
    let mut coarse_modes = None;
    let mut levels = Vec::new();
    while entries > GATHERED_ENTRIES && total(&rows) > LEAST_ROWS * world.size() {
        let halo = rows.halo()?;
        let smoother = match levels.is_empty() {
            true => Smoother::matrix_free(&problem.operator)?,
            false => Smoother::new(
                Product::across(backend, &rows.matrix, Side::Columns, &halo)?,
                &rows.matrix,
            )?,
        };
        let modes = coarse_modes.as_ref().unwrap_or(&problem.modes);
        let Coarsening { prolongation, coarse, modes } =
            coarsen(&rows, &halo, modes, smoother.spectral_radius())?
                .map_err(|Singular| Error::Singular)?;
        let fine_entries = std::mem::replace(&mut entries, coarse.total_entries()?);
        let visits = quadrille_amg::visits(fine_entries, entries, total(&coarse));
        let halo = prolongation.halo()?;
        let level = PolynomialLevel {
            smoother,
            restriction: Product::across(
                backend,
                &prolongation.matrix.transposed()?,
                Side::Rows,
                &halo,
            )?,
            prolongation: Product::across(backend, &prolongation.matrix, Side::Columns, &halo)?,
        };
        levels.push((level, coarse.matrix.unknowns(), visits));
        let has_stalled = coarse.columns.total() >= rows.columns.total();
        rows = coarse;
        coarse_modes = Some(modes);
        if has_stalled {
            break;
        }
    }
    // The last level's visits all go to one gathered vector.
    let visits = levels.last_mut().map_or(1, |level| std::mem::replace(&mut level.2, 1));
    // Aggregates follow the numbering, so a problem that is small to begin with takes one process's.
    let places = match problem.space.as_ref().filter(|_| levels.is_empty()) {
        Some(space) => space.places_on_one_rank()?,
        None => (0..total(&rows)).collect(),
    };
    for (level, coarse_len, visits) in levels {
        cycle.push(AnyLevel::Polynomial(Box::new(level)), backend, coarse_len, visits)?;
    }
    let size = rows.matrix.block[0];
    let matrix =
        rows.whole(&Vec::from_iter(places.iter().step_by(size).map(|place| place / size)))?;
    let first = rows.columns.first() as usize * size;
    let gather =
        Gather { world: world.clone(), places, own: first..first + rows.matrix.unknowns() };
    let Modes { count, values } = coarse_modes.as_ref().unwrap_or(&problem.modes);
    let modes = Modes { count: *count, values: gather.whole(values, *count)?.into() };
    cycle.push(AnyLevel::Gather(gather), backend, matrix.unknowns(), visits)?;
    Ok(Whole { matrix, modes, visits })
}

/// This rank's `len` rows of the sum of all the parts. Collective.
fn own_rows(world: &Communicator, mut part: Matrix, numbers: &[i64], len: usize) -> Result<Rows> {
    let size = part.block[0];
    // A node may have lost only some of its components to constraints.
    part.change_blocks(|row, column, block| {
        for i in 0..size {
            for j in 0..size {
                if numbers[row * size + i] < 0 || numbers[column * size + j] < 0 {
                    block[i * size + j] = 0.0;
                }
            }
        }
    });
    let number = |node: usize| {
        let mut own = numbers[node * size..][..size].iter();
        own.find_map(|&number| u64::try_from(number).ok()).map(|number| number / size as u64)
    };
    Ok(Rows::sum(&part, &number, &Numbers::new(world, len / size)?)?)
}

/// Between the vectors of the first small level and whole copies of them.
pub(super) struct Gather {
    world: Communicator,
    /// The place in a whole vector of each global number.
    places: Vec<usize>,
    /// This rank's global numbers.
    own: Range<usize>,
}

impl Gather {
    /// Every rank's values, of which each unknown has `width`. Collective.
    fn whole(&self, own: &[f64], width: usize) -> Result<Vec<f64>> {
        let all = self.world.concatenate(own)?;
        let mut whole = vec![0.0; all.len()];
        for (&place, values) in self.places.iter().zip(all.chunks_exact(width)) {
            whole[place * width..][..width].copy_from_slice(values);
        }
        Ok(whole)
    }
}

impl Level for Gather {
    fn descend(&self, b: &Vector, _: &mut Vector, _: Start, whole_b: &mut Vector) -> Result<()> {
        let whole = match b.read() {
            // Every rank goes on with NaN.
            Err(error) if b.backend().postpones(&error) => {
                self.whole(&vec![f64::NAN; b.len()], 1)?
            }
            own => self.whole(&own?, 1)?,
        };
        whole_b.write()?.copy_from_slice(&whole);
        Ok(())
    }

    fn ascend(&self, b: &Vector, x: &mut Vector, whole_x: &mut Vector) -> Result<()> {
        let whole = whole_x.read()?;
        for (x, &place) in x.write()?.iter_mut().zip(&self.places[self.own.clone()]) {
            *x = whole[place];
        }
        // This rank's answer is spoilt if `b` is.
        match b.check() {
            Err(error) if b.backend().postpones(&error) => x.invalidate(error),
            outcome => outcome?,
        }
        Ok(())
    }
}
