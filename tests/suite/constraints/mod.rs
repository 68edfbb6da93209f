//! Ties, slip and coarse operators, on one rank and on several, and what those tests share.

mod coarsening;
mod rotation;
mod slip;
mod sums;
mod ties;

use quadrille::fem::solve::{Krylov, Multigrid};
use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::field::*;
use quadrille::nalgebra::{DMatrix, DVector, Vector2};
use quadrille::{
    Backend, Cell, Communicator, Operator, Shared, Space, Tie, Vector, gallery, qfunction,
};

use crate::harness::{Outcome, assert_close, assert_refused};

const STEEL: gallery::Elastic = gallery::Elastic { young: 210e9, poisson: 0.3 };

/// It couples the components, has no symmetry, and varies enough to store factors.
#[qfunction]
fn drift(
    u: (Value<Vector2<f64>>, VectorGrad<2, 2>),
    x: Position<2>,
) -> (Value<Vector2<f64>>, VectorGrad<2, 2>) {
    (Value(u.0.0 + u.1.0 * x.0), VectorGrad(u.1.0 * (2.0 + x.0[0].sin()) + u.1.0.transpose()))
}

fn drift_on(backend: &Backend, space: &Space) -> quadrille::Result<Operator> {
    Operator::new(backend, drift::Fields { u: space, x: space, out: space })
}

fn stiffness<const D: usize>(backend: &Backend, space: &Space) -> quadrille::Result<Operator> {
    let fields = gallery::linear_elasticity::Fields::<D> { u: space, material: &STEEL, out: space };
    Operator::new(backend, fields)
}

/// Runs a program on one process, and then on each number of ranks.
fn on_ranks(
    backend: &Backend,
    counts: &[usize],
    program: impl Fn(&Backend) -> fem::Result<()> + Sync,
) -> Outcome {
    program(backend)?;
    for &count in counts {
        let run = |world: &Communicator| program(&Backend::new(backend.resource())?.across(world)?);
        Communicator::run_on_threads(count, run).into_iter().collect::<fem::Result<()>>()?;
    }
    Ok(())
}

/// The values of every rank in turn.
fn concatenated(backend: &Backend, own: Vec<f64>) -> fem::Result<Vec<f64>> {
    Ok(match backend.communicator() {
        Some(world) => world.concatenate(&own)?,
        None => own,
    })
}

fn whole(x: &Vector) -> fem::Result<Vec<f64>> {
    concatenated(x.backend(), x.to_vec()?)
}

/// The global number of this rank's first entry, and the number of entries on all ranks.
fn extent(backend: &Backend, len: usize) -> fem::Result<(usize, usize)> {
    let lens = concatenated(backend, vec![len as f64])?;
    let rank = backend.communicator().map_or(0, Communicator::rank);
    Ok((lens[..rank].iter().sum::<f64>() as usize, lens.iter().sum::<f64>() as usize))
}

/// This rank's `len` entries of a whole vector.
fn share(backend: &Backend, len: usize, whole: &[f64]) -> fem::Result<Vector> {
    Ok(Vector::from_slice(backend, &whole[extent(backend, len)?.0..][..len])?)
}

/// The global numbers of some of the `len` entries of each rank.
fn global(
    backend: &Backend,
    len: usize,
    entries: impl Iterator<Item = usize>,
) -> fem::Result<Vec<usize>> {
    let first = extent(backend, len)?.0;
    let all = concatenated(backend, entries.map(|entry| (first + entry) as f64).collect())?;
    Ok(all.into_iter().map(|number| number as usize).collect())
}

fn noise(len: usize, seed: u64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 2.0 * rng.f64() - 1.0).collect()
}

/// The whole product with a whole vector.
fn product(operator: &Operator, x: &[f64]) -> fem::Result<Vec<f64>> {
    whole(&operator.applied(&share(operator.backend(), operator.input_len(), x)?)?)
}

/// The whole matrix of a square operator.
fn matrix(operator: &Operator) -> fem::Result<DMatrix<f64>> {
    let backend = operator.backend();
    let total = extent(backend, operator.input_len())?.1;
    let (sparse, rows, columns) = match backend.communicator() {
        Some(_) => {
            let part = operator.rank_part()?;
            (part.operator.assemble()?, part.rows, part.columns)
        }
        None => (operator.assemble()?, (0..total as i64).collect(), (0..total as i64).collect()),
    };
    let entries = sparse.indices().zip(sparse.values().to_vec()?);
    let entries = entries.flat_map(|((i, j), value)| [rows[i] as f64, columns[j] as f64, value]);
    let mut dense = DMatrix::zeros(total, total);
    for &[row, column, value] in concatenated(backend, entries.collect())?.as_chunks().0 {
        if row >= 0.0 && column >= 0.0 {
            dense[(row as usize, column as usize)] += value;
        }
    }
    Ok(dense)
}

/// Asserts that the matrix, the diagonal and the transpose of a linear operator are those of its apply.
fn assert_one_matrix(operator: &Operator) -> fem::Result<DMatrix<f64>> {
    let dense = matrix(operator)?;
    let x = DVector::from_vec(noise(dense.nrows(), 11));
    assert_close(&product(operator, x.as_slice())?, (&dense * &x).as_slice(), 1e-12);
    assert_close(
        &product(&operator.transpose()?, x.as_slice())?,
        dense.tr_mul(&x).as_slice(),
        1e-12,
    );
    assert_close(&whole(&operator.diagonal()?)?, dense.diagonal().as_slice(), 1e-12);
    Ok(dense)
}

/// The completed solution, and the iterations that CG takes with multigrid on `space`.
fn solved(operator: &Operator, space: &FunctionSpace, b: &Vector) -> fem::Result<(Vector, usize)> {
    let multigrid = Multigrid::new(operator, space)?;
    let mut u = space.zeros()?;
    let report = Krylov::cg().tolerance(1e-10).solve_affine(operator, &multigrid, b, &mut u)?;
    operator.complete(&mut u)?;
    Ok((u, report.iterations()))
}
