//! The hierarchy on several ranks.
//!
//! While a level is large its rows stay with their owners, and each rank aggregates its own nodes. The
//! prolongation is smoothed across ranks. The first small level is gathered, and every rank solves it.

use std::borrow::Cow;

use parking_lot::Mutex;
use quadrille_core::{Communicator, Halo, Operator, Vector};

use super::aggregate::{self, NearNullspace};
use super::coarsening::{StrengthMatrix, diagonal_energies, has_no_energy, visits};
use super::device::{DeviceLevel, SMOOTHING_DEGREE, product_across};
use super::rows::{Numbers, Rows};
use super::sparse::Sparse;
use crate::solve::Chebyshev;
use crate::solve::precondition::level::OperatorLevel as Level;
use crate::{Error, FunctionSpace, Result};

/// The host cycles through a matrix of this many entries in about a millisecond.
const GATHERED_ENTRIES: usize = 200_000;

/// With fewer rows than this on a rank, few aggregates would be whole.
const LEAST_ROWS: u64 = 50;

/// Between the vectors of the first small level and whole copies of them.
pub(super) struct Gather {
    world: Communicator,
    /// The place in a whole vector of each global number.
    places: Vec<usize>,
    first: usize,
    /// The whole right-hand side and solution.
    vectors: Mutex<[Vector; 2]>,
}

/// The levels that span ranks, and the way to the next one. That one is left in `matrix`, which starts
/// as this rank's part under global `numbers`, and in `unknowns`.
pub(super) fn descend(
    operator: &Operator,
    space: &FunctionSpace,
    (world, numbers): (&Communicator, &[i64]),
    matrix: &mut Sparse,
    unknowns: &mut Cow<NearNullspace>,
) -> Result<(Vec<DeviceLevel>, Gather)> {
    let backend = operator.backend();
    let mut levels = Vec::new();
    let number = |index: usize| numbers[index].try_into().ok();
    let vector = Numbers::new(world, space.len())?;
    let mut rows = Rows::sum(&std::mem::replace(matrix, Sparse::new(0)), number, &vector)?;
    let mut entries = rows.total_entries()?;
    let is_large = |rows: &Rows, entries| {
        entries > GATHERED_ENTRIES && rows.columns.total() > LEAST_ROWS * world.size() as u64
    };
    while is_large(&rows, entries) {
        let halo = rows.halo()?;
        let smoother = if levels.is_empty() {
            Chebyshev::new(operator, SMOOTHING_DEGREE)?
        } else {
            let diagonal = Vector::from_slice(backend, &rows.matrix.diagonal())?;
            let own = product_across(backend, &rows.matrix, &halo)?;
            Chebyshev::with_diagonal(own, diagonal, SMOOTHING_DEGREE)?
        };
        let (prolongation, next) =
            prolongation(&rows, &halo, unknowns, smoother.spectral_radius())?;
        let coarse = galerkin(&rows, &prolongation)?;
        let fine_entries = std::mem::replace(&mut entries, coarse.total_entries()?);
        let visits = visits(fine_entries, entries, coarse.columns.total() as usize);
        let coarse_halo = prolongation.halo()?;
        let energies = diagonal_energies(&prolongation.matrix, &rows.matrix.diagonal());
        let is_loose = has_no_energy(&coarse.matrix.diagonal(), &coarse_halo.sum(&energies, 1)?);
        let mut loose = [f64::from(is_loose)];
        world.max(&mut loose)?;
        if loose != [0.0] {
            return Err(Error::Singular);
        }
        let prolongation = product_across(backend, &prolongation.matrix, &coarse_halo)?;
        levels.push(DeviceLevel { level: Level::new(smoother, prolongation)?, visits });
        let has_stalled = coarse.columns.total() >= rows.columns.total();
        (rows, *unknowns) = (coarse, Cow::Owned(next));
        if has_stalled {
            break;
        }
    }
    // Aggregates follow the numbering, so a problem that is small to begin with takes one process's.
    let total = rows.columns.total() as usize;
    let places = if levels.is_empty() { space.places_on_one_rank()? } else { (0..total).collect() };
    let vectors = Mutex::new([Vector::zeros(backend, total)?, Vector::zeros(backend, total)?]);
    let gather =
        Gather { world: world.clone(), places, first: rows.columns.first() as usize, vectors };
    *matrix = rows.whole(&gather.places)?;
    *unknowns = Cow::Owned(gather.unknowns(unknowns)?);
    Ok((levels, gather))
}

/// The smoothed prolongation, and the coarse unknowns. `radius` is the spectral radius of D⁻¹A.
fn prolongation(
    fine: &Rows,
    halo: &Halo,
    unknowns: &NearNullspace,
    radius: f64,
) -> Result<(Rows, NearNullspace)> {
    let strength_matrix = StrengthMatrix::new(&fine.matrix, unknowns, Some(radius), Some(halo))?;
    let (piecewise, unknowns) =
        aggregates(&strength_matrix.matrix, &strength_matrix.scales, unknowns);
    let columns = Numbers::new(&fine.columns.world, piecewise.width)?;
    let Rows { matrix, columns } =
        Rows { matrix: piecewise, columns }.with_ghost_rows(&fine.columns)?;
    Ok((Rows { matrix: strength_matrix.smooth(&matrix), columns }, unknowns))
}

/// As [`aggregate::coarsen`], within a rank's own rows. A node that is coupled only to other ranks'
/// is an aggregate by itself.
fn aggregates(
    strength_matrix: &Sparse,
    scales: &[f64],
    unknowns: &NearNullspace,
) -> (Sparse, NearNullspace) {
    let owned = strength_matrix.height();
    let mut within = Sparse::new(strength_matrix.height());
    for row in 0..owned {
        within.push_row(strength_matrix.row(row).filter(|entry| entry.0 < owned));
    }
    let (joined, mut coarse) = aggregate::coarsen(&within, scales, unknowns);
    let mut piecewise = Sparse::new(0);
    let mut last = None;
    for row in 0..owned {
        let is_cut_off =
            || strength_matrix.row(row).any(|(column, value)| column >= owned && value != 0.0);
        if !joined.range(row).is_empty() || !is_cut_off() {
            piecewise.push_row(joined.row(row));
            continue;
        }
        piecewise.push_row([(coarse.nodes.len(), 1.0)]);
        let is_new = last.replace(unknowns.nodes[row]) != Some(unknowns.nodes[row]);
        coarse.nodes.push(coarse.nodes.last().map_or(0, |node| node + u32::from(is_new)));
        for (mode, fine) in coarse.modes.iter_mut().zip(&unknowns.modes) {
            mode.push(fine[row]);
        }
    }
    (Sparse { width: coarse.nodes.len(), ..piecewise }, coarse)
}

/// PᵀAP.
fn galerkin(Rows { matrix, columns }: &Rows, prolongation: &Rows) -> Result<Rows> {
    let Rows { matrix: mut extended, columns: coarse } = prolongation.with_ghost_rows(columns)?;
    let image = matrix.times(&extended);
    let kept = extended.starts[matrix.height()];
    extended.starts.truncate(matrix.height() + 1);
    extended.columns.truncate(kept);
    extended.values.truncate(kept);
    let part = extended.transposed().times(&image);
    Rows::sum(&part, |index| Some(coarse.global(index)), &coarse)
}

impl Gather {
    /// Gives `solve` the whole of `b`, and keeps this rank's part of its answer. Collective.
    pub(super) fn around(
        &self,
        b: &Vector,
        x: &mut Vector,
        solve: impl FnOnce(&Vector, &mut Vector) -> Result<()>,
    ) -> Result<()> {
        let [whole_b, whole_x] = &mut *self.vectors.lock();
        let own = match b.read() {
            // The others go on with NaN, and this rank's answer is spoilt as `b` is.
            Err(quadrille_core::Error::PointFailure { .. }) => {
                self.world.concatenate(&vec![f64::NAN; b.len()])?;
                return Ok(x.copy_from(b)?);
            }
            own => own?,
        };
        self.fill(&own, &mut whole_b.write()?)?;
        solve(whole_b, whole_x)?;
        let whole = whole_x.read()?;
        let places = &self.places[self.first..];
        for (x, &place) in x.write()?.iter_mut().zip(places) {
            *x = whole[place];
        }
        Ok(())
    }

    fn fill(&self, own: &[f64], whole: &mut [f64]) -> Result<()> {
        let all = self.world.concatenate(own)?;
        for (&place, value) in self.places.iter().zip(all) {
            whole[place] = value;
        }
        Ok(())
    }

    fn unknowns(&self, own: &NearNullspace) -> Result<NearNullspace> {
        let whole = |own: &[f64]| {
            let mut whole = vec![0.0; self.places.len()];
            self.fill(own, &mut whole).map(|()| whole)
        };
        // A node's unknowns lie side by side, so each that has a new node starts one.
        let is_first = |at: usize| f64::from(at == 0 || own.nodes[at - 1] != own.nodes[at]);
        let firsts = whole(&(0..own.nodes.len()).map(is_first).collect::<Vec<_>>())?;
        let nodes = firsts.into_iter().scan(0, |count, is_first| {
            *count += is_first as u32;
            Some(*count - 1)
        });
        let modes = own.modes.iter().map(|mode| whole(mode)).collect::<Result<_>>()?;
        Ok(NearNullspace { nodes: nodes.collect(), modes })
    }
}
