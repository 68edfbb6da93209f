//! Solves take as many iterations on several ranks as on one.

use quadrille::fem::solve::{Krylov, Multigrid, Newton};
use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::field::Value;
use quadrille::{Backend, Cell, Communicator, Norm, Operator, Shared, gallery, qfunction};

use super::{assert_alike, wave};
use crate::harness::{Outcome, assert_close, open};
use crate::saddle_points::{channel, channel_flow};
use crate::solvers::square_and_loose_cell;
use crate::spaces::{mixed_solid, scrambled_box};

#[test]
fn multigrid_solves_on_mixed_shapes_with_empty_ranks() -> Outcome {
    let mesh = mixed_solid()?;
    assert_alike("/cpu/self/ref", &[2, 7], |backend| {
        let space = FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 2)?;
        let space = &space.with_components(3)?.with_fixed(["zmin"])?;
        let material = &gallery::Elastic { young: 1.0, poisson: 0.3 };
        let stiffness = gallery::linear_elasticity::Fields::<3> { u: space, material, out: space };
        let stiffness = Operator::new(backend, stiffness)?;
        let b = space.interpolate(wave)?;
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

#[test]
fn a_saddle_point_is_solved_with_one_pressure_pinned() -> Outcome {
    let mesh = channel(2)?;
    for errors in Communicator::run_on_threads(3, |world| {
        let backend = &Backend::new("/cpu/self/ref")?.across(world)?;
        channel_flow(backend, &mesh.distributed(backend, 1)?)
    }) {
        assert!(errors?.iter().all(|&error| error < 1e-8));
    }
    Ok(())
}

#[test]
fn a_loose_cell_beside_a_large_spread_matrix_is_noticed_on_every_rank() -> Outcome {
    let mesh = square_and_loose_cell(160)?;
    for outcome in Communicator::run_on_threads(2, |world| {
        let backend = &Backend::new("/cpu/self:threads=1")?.across(world)?;
        let space = FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 1)?;
        let space = &space.with_fixed(["wall"])?;
        let laplace = gallery::laplace::Fields::<2> { u: space, out: space };
        let outcome = Multigrid::new(&Operator::new(backend, laplace)?, space);
        assert!(matches!(outcome, Err(fem::Error::Singular)), "{outcome:?}");
        Ok::<_, fem::Error>(())
    }) {
        outcome?;
    }
    Ok(())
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
        let residual = Operator::new(backend, fields)?;
        let u = Shared::new(space.interpolate(|_| 1.0)?);
        Newton::new(&residual, space, &u)?.tolerance(1e-12).solve()?;
        Ok(vec![u.read()?.norm(Norm::One)?])
    })
}

/// The iterations and the work of a plane solid of order 1, on a mesh that is refined once.
fn bend(resource: &str, mesh: &Mesh, ranks: usize) -> fem::Result<(usize, f64)> {
    let solve = |world: &Communicator| {
        let backend = &Backend::new(resource)?.across(world)?;
        let space = FunctionSpace::h1(backend, &mesh.distributed(backend, 1)?, 1)?;
        let space = &space.with_components(2)?.with_fixed(["xmin"])?;
        let material = &gallery::Elastic { young: 1.0, poisson: 0.3 };
        let stiffness = gallery::linear_elasticity::Fields::<2> { u: space, material, out: space };
        let stiffness = Operator::new(backend, stiffness)?;
        let b = space.interpolate(|[x, y, _]| [x * y, -x])?;
        let mut u = space.zeros()?;
        let multigrid = Multigrid::new(&stiffness, space)?;
        let report = Krylov::cg()
            .tolerance(1e-10)
            .max_iterations(60)
            .solve(&stiffness, &multigrid, &b, &mut u)?;
        Ok((report.iterations(), b.dot(&u)?))
    };
    Communicator::run_on_threads(ranks, solve).remove(0)
}

#[test]
fn a_small_matrix_is_aggregated_as_on_one_rank() -> Outcome {
    let mesh = scrambled_box(Cell::Triangle, 8)?;
    let (alone, _) = bend("/cpu/self/ref", &mesh, 1)?;
    assert!(alone > 5);
    for ranks in [2, 7] {
        assert_eq!(bend("/cpu/self/ref", &mesh, ranks)?.0, alone, "on {ranks} ranks");
    }
    Ok(())
}

#[test]
fn a_large_matrix_stays_spread_and_converges_as_on_one_rank() -> Outcome {
    // It has 2.1e6 entries, and the next level's are still too many to gather.
    assert_converges_alike("/cpu/self:threads=1", 120, 5)
}

#[test]
fn a_large_scalar_matrix_on_stretched_cells_converges_as_on_one_rank() -> Outcome {
    let mesh = Mesh::cuboid(Cell::Quadrilateral, &[80, 80], &[0.0; 2], &[1.0, 0.1])?;
    let solve = |world: &Communicator| -> fem::Result<usize> {
        let backend = &Backend::new("/cpu/self:threads=1")?.across(world)?;
        let space =
            &FunctionSpace::h1(backend, &mesh.distributed(backend, 1)?, 1)?.with_fixed(["xmin"])?;
        let laplace =
            Operator::new(backend, gallery::laplace::Fields::<2> { u: space, out: space })?;
        let b = space.interpolate(|x| x[0])?;
        let multigrid = Multigrid::new(&laplace, space)?;
        Ok(Krylov::cg()
            .tolerance(1e-8)
            .solve(&laplace, &multigrid, &b, &mut space.zeros()?)?
            .iterations())
    };
    let [alone, together] =
        [1, 7].map(|ranks| Communicator::run_on_threads(ranks, solve).remove(0));
    let alone = alone?;
    let together = together?;
    assert!(10 * together <= 11 * alone, "{alone} iterations became {together}");
    Ok(())
}

#[test]
fn spread_and_gathered_levels_run_on_a_device() -> Outcome {
    open("/gpu/cuda/gen")
        .map_or(Ok(()), |backend| assert_converges_alike(backend.resource(), 38, 2))
}

fn assert_converges_alike(resource: &str, cells: usize, ranks: usize) -> Outcome {
    let mesh = Mesh::unit_box(Cell::Quadrilateral, cells)?;
    let alone = bend(resource, &mesh, 1)?;
    let together = bend(resource, &mesh, ranks)?;
    assert_close(&[together.1], &[alone.1], 1e-9);
    assert!(10 * together.0 <= 11 * alone.0, "{} iterations became {}", alone.0, together.0);
    Ok(())
}
