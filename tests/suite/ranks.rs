//! Runs across ranks, here as threads: they must give what one rank gives.

use quadrille::fem::output::{Checkpoint, Vtu};
use quadrille::fem::solve::{Krylov, Multigrid, Newton};
use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::field::{Grad, Position, Stored, Value};
use quadrille::{
    Backend, Cell, Communicator, Error, Halo, Norm, Operator, PointData, Shared, gallery, qfunction,
};

use crate::harness::{Outcome, assert_close, assert_refused};
use crate::spaces::{Family, host, mixed_solid, scrambled_box};

on_every_backend!(an_operator_spans_ranks);

type Numbers = fem::Result<Vec<f64>>;

/// Checks that `program` gives the same numbers on every rank of each count as on one rank alone.
fn assert_alike(
    resource: &str,
    counts: &[usize],
    program: impl Fn(&Backend) -> Numbers + Sync,
) -> Outcome {
    let expected = program(&Backend::new(resource)?)?;
    for &ranks in counts {
        let run = |world: &Communicator| program(&Backend::new(resource)?.across(world)?);
        for found in Communicator::run_on_threads(ranks, run) {
            for (found, expected) in found?.iter().zip(&expected) {
                assert_close(&[*found], &[*expected], 1e-9);
            }
        }
    }
    Ok(())
}

fn wave([x, y, z]: [f64; 3]) -> [f64; 3] {
    [(2.0 * x + y).sin() + z, (x - 3.0 * z).cos() * y, 1.0 + x * y * z]
}

#[qfunction]
fn diffuse(u: (Value, Grad<2>), k: Value) -> (Value, Grad<2>) {
    (Value(u.0.0 * u.0.0), Grad(k.0 * u.1.0))
}

/// Prescribed values, a passive field that changes, a face term, a Jacobian, its diagonal and an integral.
fn an_operator_spans_ranks(backend: &Backend) -> Outcome {
    let mesh = scrambled_box(Cell::Quadrilateral, 3)?;
    assert_alike(backend.resource(), &[3], |backend| {
        let space = FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 2)?;
        let space = &space.with_prescribed(["xmin"], |x| wave(x)[1])?;
        let [u, k] = [0, 2].map(|part| space.interpolate(|x| wave(x)[part]).map(Shared::new));
        let (u, k, top) = (u?, k?, &space.on_faces("ymax")?);
        let cells =
            Operator::new(backend, diffuse::Fields { u: space, k: &space.field(&k), out: space })?;
        let operator = Operator::sum(&[
            cells,
            Operator::new(backend, gallery::mass::Fields { u: top, out: top })?,
        ])?;
        let (jacobian, x) = (operator.linearize(&u)?, space.interpolate(|x| wave(x)[1])?);
        let mut numbers = vec![space.total_len() as f64, x.dot(&operator.applied(&*u.read()?)?)?];
        k.write()?.scale(3.0)?;
        let mut y = x.try_clone()?;
        jacobian.apply_add(&x, &mut y)?;
        numbers.extend([y.norm(Norm::Two)?, y.norm(Norm::Max)?, x.dot(&jacobian.diagonal()?)?]);
        let integral =
            gallery::mass::Fields { u: &space.field(&k), out: &space.space().constants(1)? };
        numbers.extend(Operator::new(backend, integral)?.evaluate()?.to_vec()?);
        Ok(numbers)
    })
}

#[test]
fn every_family_agrees_across_ranks_after_refinement() -> Outcome {
    for cell in [Cell::Tetrahedron, Cell::Hexahedron] {
        let mesh = Mesh::cuboid(cell, &[2, 1, 1], &[0.0; 3], &[1.0; 3])?;
        let mesh = crate::spaces::scrambled(&mesh, 4)?;
        assert_alike("/cpu/self/ref", &[3], |backend| {
            let (mesh, mut numbers) = (mesh.distributed(backend, 1)?, Vec::new());
            let lagrange = FunctionSpace::h1(backend, &mesh, 4)?.with_components(3)?;
            let vectors = [FunctionSpace::hcurl as Family, FunctionSpace::hdiv]
                .map(|new| new(backend, &mesh, 2));
            for space in vectors.into_iter().chain([Ok(lagrange)]) {
                // A linear field lies in each space, so any disagreement about orientation would show.
                let (space, linear) = (space?, |[x, y, z]: [f64; 3]| [y + z, 2.0 * x - z, x + 1.0]);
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

#[test]
fn multigrid_solves_on_mixed_shapes_with_empty_ranks() -> Outcome {
    let mesh = mixed_solid()?;
    assert_alike("/cpu/self/ref", &[2, 7], |backend| {
        let space = FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 2)?;
        let space = &space.with_components(3)?.with_fixed(["zmin"])?;
        let material = &gallery::Elastic { young: 1.0, poisson: 0.3 };
        let stiffness = gallery::linear_elasticity::Fields::<3> { u: space, material, out: space };
        let (stiffness, b) = (Operator::new(backend, stiffness)?, space.interpolate(wave)?);
        let mut u = space.zeros()?;
        Krylov::cg().tolerance(1e-12).solve(
            &stiffness,
            &Multigrid::new(&stiffness, space)?,
            &b,
            &mut u,
        )?;
        let area = gallery::load::Fields { source: &1.0, out: &space.on_boundary()?.constants(1)? };
        let area = Operator::new(backend, area)?.evaluate()?.read()?[0];
        Ok(vec![
            b.dot(&u)?,
            space.l2_error(&u, wave)?,
            stiffness.block_diagonal()?.norm(Norm::Two)?,
            area,
        ])
    })
}

/// Its Newton step from u = 1 overshoots into u < 0.
#[qfunction]
fn logarithm(u: Value, target: Value) -> Value {
    assert!(u.0 > 0.0, "u must be positive");
    Value(u.0.ln() - target.0)
}

#[test]
fn a_point_that_fails_on_one_rank_cuts_the_step_on_all() -> Outcome {
    assert_alike("/cpu/self/ref", &[3], |backend| {
        let space = &FunctionSpace::h1(
            backend,
            &Mesh::unit_box(Cell::Line, 12)?.distributed(backend, 0)?,
            1,
        )?;
        let target = Shared::new(space.interpolate(|[x, ..]| -2.0 * x.powi(4))?);
        let fields = logarithm::Fields { u: space, target: &space.field(&target), out: space };
        let (residual, u) =
            (Operator::new(backend, fields)?, Shared::new(space.interpolate(|_| 1.0)?));
        Newton::new(&residual, space, &u)?.tolerance(1e-12).solve()?;
        Ok(vec![u.read()?.norm(Norm::One)?])
    })
}

#[test]
fn an_error_on_one_rank_reaches_all() {
    for waits in [true, false] {
        let outcomes = Communicator::run_on_threads(5, |world| match world.rank() {
            3 => Err(Error::Invalid { message: "the disk is full".into() }),
            _ if waits => world.sum(&mut [1.0]),
            _ => Ok(()),
        });
        for (rank, outcome) in outcomes.into_iter().enumerate() {
            assert_refused(
                outcome,
                &["the disk is full", if rank == 3 { "" } else { "on rank 3" }],
            );
        }
    }
    let skips =
        |world: &Communicator| if world.rank() == 1 { Ok(()) } else { world.sum(&mut [1.0]) };
    for outcome in Communicator::run_on_threads(3, skips) {
        assert_refused(outcome, &["out of step"]);
    }
}

#[test]
fn a_halo_joins_an_applications_global_numbers() -> Outcome {
    // Each rank has three nodes of a ring of eight.
    let outcomes = Communicator::run_on_threads(4, |world| {
        let shared = [0, 2].map(|node| (node, (2 * world.rank() + node) as u128 % 8));
        let halo = Halo::new(world, 3, &shared)?;
        assert_refused(Halo::new(world, 2, &shared), &["local node 2"]);
        Ok::<_, Error>((
            halo.total(),
            halo.owned().len(),
            halo.spread(&halo.sum(&[1.0; 3], 1)?, 1)?,
        ))
    });
    for (outcome, owned) in outcomes.into_iter().zip([3, 2, 2, 1]) {
        assert_eq!(outcome?, (8, owned, vec![2.0, 1.0, 2.0]));
    }
    Ok(())
}

#[test]
fn each_rank_with_cells_writes_a_piece() -> Outcome {
    let directory = tempfile::tempdir()?;
    for outcome in Communicator::run_on_threads(3, |world| {
        let (backend, whole) = (host().across(world)?, Mesh::unit_box(Cell::Triangle, 1)?);
        assert_refused(FunctionSpace::h1(&backend, &whole, 1), &["Mesh::distributed"]);
        let space = FunctionSpace::h1(&backend, &whole.distributed(&backend, 1)?, 2)?;
        let u = space.interpolate(|[x, ..]| x)?;
        Vtu::new(space.mesh()).field("u", &space, &u).write(directory.path().join("u.vtu"))
    }) {
        outcome?;
    }
    let index = std::fs::read_to_string(directory.path().join("u.pvtu"))?;
    assert!(index.contains("<Piece Source=\"u_1.vtu\"/>\n<Piece Source=\"u_2.vtu\"/>"), "{index}");
    assert!(index.contains("<PDataArray type=\"Float64\" Name=\"u\""), "{index}");
    assert_eq!(std::fs::read_dir(&directory)?.count(), 3);
    Ok(())
}

#[qfunction]
fn abscissa(x: Position<3>) -> Stored<f64> {
    Stored(x.0[0] + x.0[1] * x.0[2])
}

#[test]
fn a_checkpoint_restarts_on_another_number_of_ranks() -> Outcome {
    let (directory, mesh) = (tempfile::tempdir()?, mixed_solid()?);
    let path = |ranks: usize| directory.path().join(format!("{ranks}.npz"));
    for (before, ranks) in [(None, 3), (Some(3), 1), (Some(1), 2)] {
        for outcome in Communicator::run_on_threads(ranks, |world| {
            let backend = host().across(world)?;
            let space = FunctionSpace::h1(&backend, &mesh.distributed(&backend, 1)?, 2)?;
            let (u, faces) = (space.interpolate(|x| wave(x)[0])?, &space.on_boundary()?);
            let data = PointData::zeros(&backend, faces, 1)?;
            Operator::new(&backend, abscissa::Fields { x: faces, out: &data })?.evaluate()?;
            if let Some(before) = before {
                let read = Checkpoint::read(path(before), space.mesh())?;
                assert_close(&read.field("u", &space)?.to_vec()?, &u.to_vec()?, 1e-14);
                assert_close(&read.points("x", &data)?, &data.to_vec()?, 1e-14);
            }
            let mut checkpoint = Checkpoint::new(space.mesh());
            checkpoint.set_field("u", &space, &u)?;
            checkpoint.set_points("x", &data)?;
            checkpoint.write(path(ranks))
        }) {
            outcome?;
        }
    }
    Ok(())
}

#[test]
fn a_coarsest_level_too_large_to_factor_converges_as_on_one_rank() -> Outcome {
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 6)?;
    let iterations = |world: &Communicator| -> fem::Result<usize> {
        let backend = &host().across(world)?;
        let space =
            &FunctionSpace::h1(backend, &mesh.distributed(backend, 2)?, 1)?.with_fixed(["xmin"])?;
        let laplace =
            Operator::new(backend, gallery::laplace::Fields::<2> { u: space, out: space })?;
        let (b, multigrid) = (space.interpolate(|x| wave(x)[0])?, Multigrid::new(&laplace, space)?);
        Ok(Krylov::cg()
            .max_iterations(40)
            .solve(&laplace, &multigrid, &b, &mut space.zeros()?)?
            .iterations())
    };
    let [alone, together] =
        [1, 3].map(|ranks| Communicator::run_on_threads(ranks, iterations).remove(0));
    let (alone, together) = (alone?, together?);
    assert!(alone > 1 && together <= alone + 2, "{alone} iterations became {together}");
    Ok(())
}
