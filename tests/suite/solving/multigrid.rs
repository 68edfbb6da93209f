//! The levels and smoothers that multigrid chooses, and its way back from a short cut.

use quadrille::fem::solve::{
    Jacobi, Krylov, LinearOperator, Method, Multigrid, Preconditioner, Schwarz,
};
use quadrille::gallery::{Elastic, laplace, linear_elasticity, load};
use quadrille::prelude::*;
use quadrille::{Layout, Restriction, Tie};
use quadrille_levels::Parents;
use quadrille_mesh::mesh::child_vertices;

use super::{alone_and_on_ranks, assert_near, cpu};
use crate::harness::{Outcome, assert_close, assert_refused, seeded};

on_every_backend!(
    the_operator_on_parents_is_the_galerkin_product,
    schwarz_is_symmetric_and_does_not_mind_stretched_cells,
    a_coefficient_that_few_points_miss_gets_the_exact_cycle,
);

#[qfunction]
fn diffusion<const D: usize>(u: Grad<D>, k: &f64) -> Grad<D> {
    Grad(*k * u.0)
}

#[qfunction]
fn spring<const D: usize>(u: Value<SVector<f64, D>>, x: Position<D>) -> Value<SVector<f64, D>> {
    Value((2.0 + x.0[0]) * u.0)
}

fn unit_load(space: &FunctionSpace) -> Result<Vector> {
    Ok(load::on(space, &1.0)?.evaluate()?)
}

/// The iterations of conjugate gradients on a unit load, and the work of that load.
fn solve(a: &Operator, space: &FunctionSpace, m: &dyn LinearOperator) -> Result<(usize, f64)> {
    let b = unit_load(space)?;
    let mut u = space.zeros()?;
    let report = Krylov::cg().tolerance(1e-8).solve(a, m, &b, &mut u)?;
    Ok((report.iterations(), b.dot(&u)?))
}

fn the_operator_on_parents_is_the_galerkin_product(backend: &Backend) -> Outcome {
    fn check<const D: usize>(backend: &Backend, cell: Cell) -> Outcome {
        let mesh =
            Mesh::unit_box(cell, 1)?.mapped(1, |[x, y, z]| [x + 0.2 * x * y, y, z])?.refined(2)?;
        let mesh = mesh.with_cell_group("part", [1, 2, 5])?;
        let space =
            FunctionSpace::h1(backend, &mesh, 1)?.with_components(D)?.with_fixed(["xmin"])?;
        let young = Shared::new(Elastic { young: 3.0, poisson: 0.3 });
        let a = Operator::sum(&[
            linear_elasticity::on::<D>(&space, &young)?,
            spring::on::<D>(&space.on_cells("part")?)?,
            spring::on::<D>(&space.on_faces("ymax")?)?,
        ])?;
        let parents = Parents::find(&a, space.space(), child_vertices)?.ok_or("no parents")?;
        let grandparents = Parents::find(&parents.operator, &parents.space, child_vertices)?
            .ok_or("no grandparents")?;
        young.write()?.young = 5.0;
        for (fine, coarse) in [(&a, &parents), (&parents.operator, &grandparents)] {
            coarse.refill()?;
            let mut x = seeded(backend, coarse.space.len(), 1)?;
            coarse.space.complete(&mut x)?;
            let product = coarse
                .prolongation
                .transpose()?
                .applied(&fine.applied(&coarse.prolongation.applied(&x)?)?)?;
            assert_close(&coarse.operator.applied(&x)?.to_vec()?, &product.to_vec()?, 1e-12);
        }
        Ok(())
    }
    check::<2>(backend, Cell::Triangle)?;
    // The stand-in for a GPU takes long to compile each shape.
    if backend.resource() == "/cpu/self" {
        check::<2>(backend, Cell::Quadrilateral)?;
        for cell in [Cell::Tetrahedron, Cell::Prism, Cell::Hexahedron] {
            check::<3>(backend, cell)?;
        }
    }
    Ok(())
}

#[test]
fn cells_have_parents_only_if_they_and_their_fixed_nodes_nest() -> Outcome {
    let backend = cpu()?;
    let has_parents = |mesh: &Mesh, fixed| -> Outcome<bool> {
        let space = FunctionSpace::h1(&backend, mesh, 1)?.with_fixed([fixed])?;
        Ok(Parents::find(&laplace::on::<2>(&space)?, space.space(), child_vertices)?.is_some())
    };
    let refined = Mesh::unit_box(Cell::Quadrilateral, 2)?.refined(1)?;
    let refined = refined.with_boundary_group("quarter", |[x, y, _]| y == 0.0 && x < 0.26)?;
    assert!(has_parents(&refined, "xmin")?);
    assert!(!has_parents(&refined, "quarter")?);
    assert!(!has_parents(&Mesh::unit_box(Cell::Quadrilateral, 4)?, "xmin")?);
    Ok(())
}

#[test]
fn a_refined_mesh_takes_few_iterations_whether_or_not_it_is_stretched() -> Outcome {
    let backend = cpu()?;
    for (height, levels) in [(1.0, 2), (0.01, 0)] {
        let mesh =
            Mesh::cuboid(Cell::Quadrilateral, &[8, 8], &[0.0; 2], &[1.0, height])?.refined(4)?;
        let space = FunctionSpace::h1(&backend, &mesh, 1)?.with_fixed(["xmin"])?;
        let k = Shared::new(1.0);
        let a = diffusion::on::<2>(&space, &k)?;
        let mut multigrid = Multigrid::new(&a, &space)?;
        assert_eq!(format!("{multigrid:?}").matches("Chebyshev").count(), levels);
        for conductivity in [1.0, 1e-20] {
            *k.write()? = conductivity;
            multigrid.update()?;
            let (iterations, work) = solve(&a, &space, &multigrid)?;
            assert!(iterations <= 14 && !multigrid.is_exact(), "{iterations}");
            assert_near(work, height / conductivity / 3.0, 1e-4);
        }
    }
    Ok(())
}

fn schwarz_is_symmetric_and_does_not_mind_stretched_cells(backend: &Backend) -> Outcome {
    // One layer of cells, so that each holds all of the short direction.
    let mesh = Mesh::cuboid(Cell::Quadrilateral, &[3, 1], &[0.0; 2], &[1e-6, 3e-8])?;
    let space = FunctionSpace::h1(backend, &mesh, 5)?.with_fixed(["xmin"])?;
    let a = diffusion::on::<2>(&space, &2e11)?;
    let schwarz = Schwarz::new(&a, &space)?;
    let product = |left: u64, right: u64| -> Outcome<f64> {
        let mut image = space.zeros()?;
        schwarz.apply(&seeded(backend, space.len(), right)?, &mut image)?;
        Ok(seeded(backend, space.len(), left)?.dot(&image)?)
    };
    assert_near(product(1, 2)?, product(2, 1)?, 1e-10);
    let b = a.applied(&seeded(backend, space.len(), 3)?)?;
    let iterations = |m: &dyn LinearOperator| -> Outcome<usize> {
        Ok(Krylov::cg().tolerance(1e-8).solve(&a, m, &b, &mut space.zeros()?)?.iterations())
    };
    let with_schwarz = iterations(&schwarz)?;
    let with_jacobi = iterations(&Jacobi::new(&a)?)?;
    assert!(2 * with_schwarz < with_jacobi, "{with_schwarz} and {with_jacobi}");
    Ok(())
}

#[test]
fn schwarz_names_the_cells_that_it_takes() -> Outcome {
    let space = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Triangle, 2)?, 3)?;
    assert_refused(Schwarz::new(&laplace::on::<2>(&space)?, &space), &["hexahedra", "`Jacobi`"]);
    Ok(())
}

#[test]
fn stretched_cells_of_two_materials_are_smoothed_by_schwarz() -> Outcome {
    alone_and_on_ranks(|backend| {
        let mesh = Mesh::cuboid(Cell::Quadrilateral, &[12, 12], &[0.0; 2], &[1.0, 0.2])?;
        let (left, right): (Vec<_>, Vec<_>) = (0..144).partition(|cell| cell % 12 < 6);
        let mesh = mesh.with_cell_group("left", left)?.with_cell_group("right", right)?;
        let space =
            FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 4)?.with_fixed(["xmin"])?;
        let terms = [
            diffusion::on::<2>(&space.on_cells("left")?, &1e4)?,
            diffusion::on::<2>(&space.on_cells("right")?, &1.0)?,
        ];
        let a = Operator::sum(&terms)?;
        let b = unit_load(&space)?;
        let mut solver = Solver::new(&a, &space).right_hand_side(&b).method(Method::Iterative);
        let work = b.dot(&solver.solve()?)?;
        assert_near(work, 0.2 * (7.0 / 1e4 + 1.0) / 24.0, 1e-9);
        assert!(solver.report().iterations() <= 14, "{}", solver.report());
        Ok(())
    })
}

/// A million times stiffer within a strip, which holds the middle of three Gauss points but neither of two.
#[qfunction]
fn striped(u: Grad<2>, x: Position<2>) -> Grad<2> {
    let is_in_strip = ((4.0 * x.0.x).fract() - 0.5).abs() < 0.05;
    Grad(if is_in_strip { 1e6 * u.0 } else { u.0 })
}

fn a_coefficient_that_few_points_miss_gets_the_exact_cycle(backend: &Backend) -> Outcome {
    let space = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 4)?, 1)?
        .with_fixed(["xmin"])?;
    let a = striped::on(&space)?;
    let multigrid = Multigrid::new(&a, &space)?;
    assert!(!multigrid.is_exact());
    let (iterations, work) = solve(&a, &space, &multigrid)?;
    let (exact_iterations, exact_work) = solve(&a, &space, &Multigrid::exact(&a, &space)?)?;
    assert!(multigrid.is_exact());
    assert_eq!(iterations, exact_iterations);
    assert_near(work, exact_work, 1e-9);
    Ok(())
}

#[test]
fn single_precision_serves_in_any_units_and_gives_way_at_a_high_contrast() -> Outcome {
    let backend = cpu()?;
    let layers = |length: f64, soft: f64, stiff: f64| -> Outcome<(usize, bool)> {
        let mesh =
            Mesh::cuboid(Cell::Quadrilateral, &[8, 8], &[1e3 * length; 2], &[1001.0 * length; 2])?;
        let (left, right): (Vec<_>, Vec<_>) = (0..64).partition(|cell| cell % 8 < 4);
        let mesh = mesh.with_cell_group("left", left)?.with_cell_group("right", right)?;
        let space = FunctionSpace::h1(&backend, &mesh, 4)?.with_fixed(["xmin"])?;
        let terms = [
            diffusion::on::<2>(&space.on_cells("left")?, &soft)?,
            diffusion::on::<2>(&space.on_cells("right")?, &stiff)?,
        ];
        let a = Operator::sum(&terms)?;
        let multigrid = Multigrid::new(&a, &space)?;
        let b = unit_load(&space)?;
        let mut u = space.zeros()?;
        let report = Krylov::cg().tolerance(1e-6).solve(&a, &multigrid, &b, &mut u)?;
        assert_near(b.dot(&u)?, length.powi(4) * (7.0 / soft + 1.0 / stiff) / 24.0, 1e-4);
        Ok((report.iterations(), multigrid.is_exact()))
    };
    let usual = layers(1.0, 1.0, 2.0)?;
    assert!(!usual.1);
    for (length, k) in [(1e-9, 2e11), (1e6, 1e-20), (1e-9, 1e-30)] {
        assert_eq!(layers(length, k, 2.0 * k)?, usual);
    }
    for stiff in [1e9, 1e10, 1e11] {
        let (iterations, is_exact) = layers(1.0, 1.0, stiff)?;
        assert!(is_exact && iterations <= 4 * usual.0, "{iterations} at {stiff:e}");
    }
    Ok(())
}

#[test]
fn ties_and_terms_between_nodes_do_not_stop_the_cycle() -> Outcome {
    let backend = cpu()?;
    let check = |a: &Operator, space: &FunctionSpace| -> Outcome {
        let b = unit_load(space)?;
        let work = |method| -> Result<f64> {
            Ok(b.dot(&Solver::new(a, space).right_hand_side(&b).method(method).solve()?)?)
        };
        assert_near(work(Method::Iterative)?, work(Method::Direct)?, 1e-9);
        Ok(())
    };
    let stretched = Mesh::cuboid(Cell::Quadrilateral, &[6, 6], &[0.0; 2], &[1.0, 0.1])?;
    let refined = Mesh::unit_box(Cell::Quadrilateral, 13)?.refined(3)?;
    for (mesh, order) in [(&stretched, 4), (&refined, 2)] {
        let space = FunctionSpace::h1(&backend, mesh, order)?.with_fixed(["xmin"])?;
        let middle = space.len() / 2;
        let ties: Vec<_> =
            (middle..middle + 7).map(|entry| Tie::new(entry, [(entry + 20, 0.5)])).collect();
        let space = space.with_ties(&ties)?;
        check(&laplace::on::<2>(&space)?, &space)?;
    }
    let space = FunctionSpace::h1(&backend, &refined, 1)?.with_fixed(["xmin"])?;
    let nodes = &Space::nodal(Restriction::new(vec![500, 7000], 1, Layout::scalar(space.len()))?);
    let springs = Operator::new(&backend, grounded::Fields { u: nodes, out: nodes })?;
    check(&Operator::sum([&laplace::on::<2>(&space)?, &springs])?, &space)
}

#[qfunction]
fn grounded(u: Value) -> Value {
    u
}
