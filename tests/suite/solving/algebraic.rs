//! Algebraic multigrid, which solves order 1.

use quadrille::fem::solve::{Krylov, LinearOperator, Multigrid, Preconditioner};
use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::{Grad, Position};
use quadrille::gpu::Gpu;
use quadrille::nalgebra::Vector2;
use quadrille::plugin::{Threads, parallel};
use quadrille::{Backend, Cell, Operator, Shared, gallery, qfunction};

use crate::harness::{Outcome, assert_close, seeded};

on_every_backend!(an_updated_cycle_serves_as_well_as_a_new_one);

/// `k` holds the conductivity of a square inclusion, and that of the rest.
#[qfunction]
fn inclusion(u: Grad<2>, x: Position<2>, k: &Vector2<f64>) -> Grad<2> {
    let is_inside = (x.0.x - 0.5).abs() < 0.25 && (x.0.y - 0.5).abs() < 0.25;
    Grad(u.0 * if is_inside { k.x } else { k.y })
}

fn square(backend: &Backend, cells: usize) -> Outcome<FunctionSpace> {
    Ok(FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, cells)?, 1)?
        .with_fixed(["xmin"])?)
}

fn iterations(a: &Operator, multigrid: &Multigrid, space: &FunctionSpace) -> Outcome<usize> {
    let load = gallery::load::Fields { source: &1.0, out: space };
    let b = Operator::new(space.backend(), load)?.evaluate()?;
    let mut cg = Krylov::cg().tolerance(1e-6).max_iterations(60);
    Ok(cg.solve(a, multigrid, &b, &mut space.zeros()?)?.iterations())
}

fn an_updated_cycle_serves_as_well_as_a_new_one(backend: &Backend) -> Outcome {
    let u = &square(backend, 20)?;
    let k = Shared::new(Vector2::new(1.0, 1.0));
    let a = Operator::new(backend, inclusion::Fields { u, x: u, k: &k, out: u })?;
    let mut multigrid = Multigrid::new(&a, u)?;
    // The first change keeps the aggregates, and the second does not.
    for conductivities in [Vector2::new(1.5e-9, 1e-9), Vector2::new(1e4, 1.0)] {
        *k.write()? = conductivities;
        multigrid.update()?;
        assert!(iterations(&a, &multigrid, u)? <= iterations(&a, &Multigrid::new(&a, u)?, u)? + 1);
    }
    if let Ok(gpu) = Gpu::new(backend) {
        let b = u.zeros()?;
        let mut x = u.zeros()?;
        let before = gpu.statistics();
        multigrid.apply(&b, &mut x)?;
        let moved = gpu.statistics().since(&before);
        assert_eq!(moved.uploaded_bytes + moved.downloaded_bytes, 0);
    }
    Ok(())
}

#[test]
fn neither_units_nor_contrast_cost_many_iterations() -> Outcome {
    let u = &square(&Backend::new("/cpu/self")?, 120)?;
    let count = |inside: f64, outside: f64| {
        let k = &Vector2::new(inside, outside);
        let a = Operator::new(u.backend(), inclusion::Fields { u, x: u, k, out: u })?;
        iterations(&a, &Multigrid::new(&a, u)?, u)
    };
    let plain = count(1.0, 1.0)?;
    for unit in [1e-60, 1e60] {
        assert!(count(unit, unit)? <= plain + 1);
    }
    assert!(count(1e7, 1.0)? <= 3 * plain);
    Ok(())
}

#[test]
fn a_cycle_is_the_same_on_any_number_of_threads() -> Outcome {
    let mesh = Mesh::unit_box(Cell::Hexahedron, 12)?;
    let cycle = |resource| -> Outcome<Vec<f64>> {
        let backend = &Backend::new(resource)?;
        let u = FunctionSpace::h1(backend, &mesh, 1)?.with_components(3)?;
        let u = &u.with_fixed(["xmin"])?.with_fixed_component(["ymin"], 1)?;
        let material = &gallery::Elastic { young: 210e9, poisson: 0.3 };
        let a = Operator::new(
            backend,
            gallery::linear_elasticity::Fields::<3> { u, material, out: u },
        )?;
        let mut x = u.zeros()?;
        Multigrid::new(&a, u)?.apply(&a.applied(&seeded(backend, u.len(), 1)?)?, &mut x)?;
        Ok(x.to_vec()?)
    };
    assert_close(&cycle("/cpu/self:threads=3")?, &cycle("/cpu/self:threads=1")?, 1e-12);
    Ok(())
}

#[test]
fn tasks_of_one_pool_share_a_cycle() -> Outcome {
    let backend = &Backend::new("/cpu/self")?;
    let u = &square(backend, 151)?;
    let a = Operator::new(backend, gallery::laplace::Fields::<2> { u, out: u })?;
    let multigrid = Multigrid::new(&a, u)?;
    let b = seeded(backend, u.len(), 1)?;
    let cycle = || {
        let mut x = u.zeros().unwrap();
        multigrid.apply(&b, &mut x).unwrap();
        x.to_vec().unwrap()
    };
    let expected = cycle();
    for found in Threads::new(8).install(|| parallel::map(0..32, |_: u32| cycle())) {
        assert_close(&found, &expected, 1e-12);
    }
    Ok(())
}
