//! Every kind of space has the same unknowns on any number of ranks.

use std::f64::consts::TAU;

use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::field::{Value, VectorGrad};
use quadrille::{Backend, Cell, Communicator, Norm, Operator, Space, Vector, gallery, qfunction};

use super::{assert_alike, wave};
use crate::harness::{Outcome, assert_refused};
use crate::spaces::{Family, host, scrambled_box};

on_every_backend!(stacked_spaces_span_ranks);

#[test]
fn every_family_agrees_across_ranks_after_refinement() -> Outcome {
    for cell in [Cell::Tetrahedron, Cell::Hexahedron] {
        let mesh = Mesh::cuboid(cell, &[2, 1, 1], &[0.0; 3], &[1.0; 3])?;
        let mesh = crate::spaces::scrambled(&mesh, 4)?;
        assert_alike("/cpu/self/ref", &[3], |backend| {
            let mesh = mesh.distributed(backend, 1)?;
            let mut numbers = Vec::new();
            let lagrange = FunctionSpace::h1(backend, &mesh, 4)?.with_components(3)?;
            let vectors = [FunctionSpace::hcurl as Family, FunctionSpace::hdiv]
                .map(|new| new(backend, &mesh, 2));
            for space in vectors.into_iter().chain([Ok(lagrange)]) {
                // A linear field lies in each space, so any disagreement about orientation would show.
                let space = space?;
                let linear = |[x, y, z]: [f64; 3]| [y + z, 2.0 * x - z, x + 1.0];
                let u = space.interpolate(linear)?;
                assert!(space.l2_error(&u, linear)? < 1e-13, "{space:?}");
                let mut fixed =
                    [space.clone().with_fixed(["boundary"])?.fixed_entries().len() as f64];
                backend.communicator().map(|world| world.sum(&mut fixed)).transpose()?;
                numbers.extend([space.total_len() as f64, fixed[0]]);
            }
            Ok(numbers)
        })?;
    }
    Ok(())
}

#[qfunction]
fn stokes(u: VectorGrad<2, 2>, p: Value, v: &mut VectorGrad<2, 2>) -> Value {
    v.0 = u.0;
    v.0[(0, 0)] -= p.0;
    v.0[(1, 1)] -= p.0;
    Value(p.0 - u.0.trace())
}

/// The apply, the diagonal and the matrix. A discontinuous pressure has no ghosts, beside a velocity with some.
fn stacked_spaces_span_ranks(backend: &Backend) -> Outcome {
    let mesh = scrambled_box(Cell::Quadrilateral, 3)?;
    let is_host = !backend.capabilities().device_memory;
    for &family in
        &[FunctionSpace::h1 as Family, FunctionSpace::discontinuous][..1 + usize::from(is_host)]
    {
        assert_alike(backend.resource(), &[3], |backend| {
            let mesh = mesh.distributed(backend, 0)?;
            let flow = |x| [wave(x)[0], wave(x)[1]];
            let velocity = FunctionSpace::h1(backend, &mesh, 2)?.with_components(2)?;
            let velocity = velocity.with_prescribed(["xmin"], |x| flow(x).map(|u| 2.0 * u))?;
            let pressure = family(backend, &mesh, 1)?.with_integration(velocity.integration())?;
            let [u, p] = &Space::stack([velocity.space(), pressure.space()])?;
            let operator = Operator::new(backend, stokes::Fields { u, p, v: u, out: p })?;
            let parts = [velocity.interpolate(flow)?, pressure.interpolate(|x| wave(x)[2] + x[0])?];
            let x =
                Vector::from_slice(backend, &[parts[0].to_vec()?, parts[1].to_vec()?].concat())?;
            let y = operator.applied(&x)?;
            let mut numbers = vec![x.dot(&y)?, y.norm(Norm::Two)?, x.dot(&operator.diagonal()?)?];
            numbers.push(energy_by_matrix(&operator, &x)?);
            Ok(numbers)
        })?;
    }
    Ok(())
}

/// xᵀ A x, from the entries of A in global numbering.
fn energy_by_matrix(operator: &Operator, x: &Vector) -> fem::Result<f64> {
    let (matrix, numbers, x) = match operator.backend().communicator() {
        Some(world) => {
            let part = operator.rank_part()?;
            (part.operator.assemble()?, part.rows, world.concatenate(&x.read()?)?)
        }
        None => (operator.assemble()?, (0..x.len() as i64).collect(), x.to_vec()?),
    };
    let entry = |index: usize| usize::try_from(numbers[index]).map_or(0.0, |number| x[number]);
    let terms = matrix.indices().zip(matrix.values().to_vec()?);
    let mut sum = [terms.map(|((row, column), value)| entry(row) * value * entry(column)).sum()];
    operator.backend().communicator().map(|world| world.sum(&mut sum)).transpose()?;
    Ok(sum[0])
}

#[test]
fn periodic_spaces_span_ranks() -> Outcome {
    let field =
        |[x, y, z]: [f64; 3]| [(TAU * x).sin() + z, (TAU * (x - y)).cos(), z * (TAU * y).sin()];
    // Two cells across a period are too few, until they are refined.
    for (cell, cells, refinements) in
        [(Cell::Tetrahedron, 3, 0), (Cell::Hexahedron, 3, 1), (Cell::Hexahedron, 2, 1)]
    {
        let mesh = Mesh::cuboid(cell, &[cells, cells, 1], &[0.0; 3], &[1.0; 3])?;
        let mesh = mesh.with_periodic("xmax", "xmin")?.with_periodic("ymax", "ymin")?;
        assert_alike("/cpu/self/ref", &[2, 5], |backend| {
            let mesh = mesh.distributed(backend, refinements)?;
            let mut numbers = Vec::new();
            let lagrange = FunctionSpace::h1(backend, &mesh, 3)?.with_components(3)?;
            let area =
                gallery::load::Fields { source: &1.0, out: &lagrange.on_boundary()?.constants(1)? };
            numbers.extend(Operator::new(backend, area)?.evaluate()?.to_vec()?);
            let vectors = [FunctionSpace::hcurl as Family, FunctionSpace::hdiv]
                .map(|new| new(backend, &mesh, 2));
            for space in vectors.into_iter().chain([Ok(lagrange)]) {
                let space = space?;
                numbers.extend([
                    space.total_len() as f64,
                    space.l2_error(&space.interpolate(field)?, field)?,
                ]);
            }
            Ok(numbers)
        })?;
    }
    Ok(())
}

/// The cells are so stretched that the Hilbert curve cuts one of these meshes lengthwise.
#[cfg(feature = "mpi")]
#[test]
fn metis_cuts_a_strip_across() -> Outcome {
    for cells in [[4, 40], [40, 4]] {
        for shared in Communicator::run_on_threads(2, |world| {
            let backend = &host().across(world)?;
            let mesh = Mesh::cuboid(Cell::Quadrilateral, &cells, &[0.0; 2], &[1.0; 2])?;
            let space = FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 1)?;
            let neighbours = space.halo().into_iter().flat_map(quadrille::Halo::neighbours);
            Ok::<usize, fem::Error>(neighbours.map(|(_, nodes)| nodes).sum())
        }) {
            assert!((5..=8).contains(&shared?));
        }
    }
    Ok(())
}

#[test]
fn a_probe_reads_the_same_on_every_rank() -> Outcome {
    let mesh = scrambled_box(Cell::Triangle, 2)?;
    assert_alike("/cpu/self/ref", &[3, 9], |backend| {
        let space = FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 2)?;
        assert_refused(space.probe([[0.5, 0.5], [1.5, 0.5]]), &["point 1", "no cell"]);
        let u = space.interpolate(|[x, y, _]| 1.0 + x * y)?;
        let probe = space.probe([[0.5, 0.5], [0.1, 0.7], [1.0, 0.25]])?;
        Ok([probe.values(&u)?, probe.derivatives(&u)?].concat())
    })
}

#[test]
fn what_cannot_span_ranks_is_refused_by_name() -> Outcome {
    for outcome in Communicator::run_on_threads(2, |world| {
        let backend = &host().across(world)?;
        let whole = Mesh::unit_box(Cell::Quadrilateral, 2)?;
        let narrow = whole.clone().with_periodic("xmax", "xmin")?;
        assert_refused(narrow.distributed(backend, 0), &["periodic", "three cells"]);
        let other = Mesh::unit_box(Cell::Quadrilateral, 2 + world.rank())?;
        assert_refused(other.distributed(backend, 0), &["ranks 0 and 1", "different meshes"]);
        let space = FunctionSpace::h1(backend, &whole.distributed(backend, 0)?, 2)?;
        assert_refused(space.mesh().distributed(backend, 0), &["share already"]);
        assert_refused(
            Space::stack([space.space(), &space.space().constants(1)?]),
            &["stack", "constants"],
        );
        Ok::<_, fem::Error>(())
    }) {
        outcome?;
    }
    Ok(())
}
