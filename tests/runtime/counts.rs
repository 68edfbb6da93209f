//! A guard against silent slow-downs that times nothing: what warm work asks of a device.

use quadrille::fem::solve::{Krylov, Method, Solver};
use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::gallery::{Elastic, laplace, load, neo_hookean};
use quadrille::gpu::Gpu;
use quadrille::{Cell, Factors, Operator, Shared};

use crate::harness::{Outcome, seeded};
use crate::stand_in::Vendor;

for_each_vendor!(
    a_laplacian_is_one_launch_and_a_moved_mesh_one_more,
    a_stored_jacobian_is_one_launch_until_its_state_changes,
    an_iteration_of_conjugate_gradients_is_four_launches,
    a_whole_solve_keeps_to_its_budget,
);

/// The launches of some work, which must compile, allocate and copy nothing when it is done again.
#[track_caller]
fn launches(gpu: &Gpu, work: impl FnMut() -> Outcome) -> Outcome<usize> {
    launches_with(gpu, 0, work)
}

/// The same for work that makes some `downloads`.
#[track_caller]
fn launches_with(gpu: &Gpu, downloads: usize, mut work: impl FnMut() -> Outcome) -> Outcome<usize> {
    work()?;
    let before = gpu.statistics();
    work()?;
    let warm = gpu.statistics().since(&before);
    let modules = warm.compilations + warm.cache_hits;
    let others = [modules, warm.allocations, warm.uploads, warm.downloads];
    assert_eq!(others, [0, 0, 0, downloads], "{warm:?}");
    Ok(warm.launches)
}

fn cube(gpu: &Gpu) -> Outcome<FunctionSpace> {
    Ok(FunctionSpace::h1(gpu.backend(), &Mesh::unit_box(Cell::Hexahedron, 2)?, 2)?)
}

fn laplacian(u: &FunctionSpace) -> Outcome<Operator> {
    Ok(Operator::new(u.backend(), laplace::Fields::<3> { u, out: u })?)
}

fn a_laplacian_is_one_launch_and_a_moved_mesh_one_more(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let space = cube(&gpu)?;
    let x = seeded(gpu.backend(), space.len(), 1)?;
    let mut y = space.zeros()?;
    for factors in [Factors::Stored, Factors::Recomputed] {
        let operator = laplacian(&space)?.with_factors(factors);
        assert_eq!(launches(&gpu, || Ok(operator.apply(&x, &mut y)?))?, 1);
        assert_eq!(launches(&gpu, || Ok(operator.apply_add(&x, &mut y)?))?, 1);
        // So few cells are checked for tangles on the host.
        let moved = launches_with(&gpu, 1, || {
            space.coordinates().write()?.scale(1.5)?;
            Ok(operator.apply(&x, &mut y)?)
        });
        assert_eq!(moved?, 3, "scaling, refreshing and applying, with {factors:?}");
    }
    // The rows of fixed entries have a kernel of their own.
    let operator = laplacian(&space.with_fixed(["xmin"])?)?;
    assert_eq!(launches(&gpu, || Ok(operator.apply(&x, &mut y)?))?, 2);
    Ok(())
}

fn a_stored_jacobian_is_one_launch_until_its_state_changes(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let u = &cube(&gpu)?.with_components(3)?;
    let material = &Elastic { young: 1.0, poisson: 0.3 };
    let residual = Operator::new(gpu.backend(), neo_hookean::Fields::<3> { u, material, out: u })?;
    let x = seeded(gpu.backend(), u.len(), 1)?;
    let mut y = u.zeros()?;
    let state = Shared::new(u.zeros()?);
    let jacobian = residual.with_factors(Factors::Stored).linearize(&state)?;
    assert_eq!(launches(&gpu, || Ok(jacobian.apply(&x, &mut y)?))?, 1);
    let stepped = launches(&gpu, || {
        state.write()?.axpy(1e-3, &x)?;
        Ok(jacobian.apply(&x, &mut y)?)
    });
    assert_eq!(stepped?, 3, "stepping, refreshing and applying");
    Ok(y.check()?)
}

fn an_iteration_of_conjugate_gradients_is_four_launches(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let space = cube(&gpu)?;
    let operator = laplacian(&space)?;
    let mut cg = Krylov::cg();
    let mut x = space.zeros()?;
    let b = operator.applied(&seeded(gpu.backend(), space.len(), 1)?)?;
    let mut counts = |iterations| -> Outcome<_> {
        x.fill(0.0)?;
        let before = gpu.statistics();
        cg.iterate(&operator, None, &b, &mut x, iterations)?;
        let it = gpu.statistics().since(&before);
        Ok([it.launches, it.allocations, it.uploads, it.downloads])
    };
    let _cold = counts(10)?;
    let [launches, allocations, uploads, downloads] = counts(10)?;
    assert_eq!(counts(20)?, [launches + 40, allocations, uploads, downloads]);
    Ok(())
}

/// Each budget is about a tenth above what the solve takes.
fn a_whole_solve_keeps_to_its_budget(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 32)?;
    let space = FunctionSpace::h1(gpu.backend(), &mesh, 4)?.with_fixed(["boundary"])?;
    let a = laplace::on::<2>(&space)?;
    let b = load::on(&space, &1.0)?.evaluate()?;
    let mut solver =
        Solver::new(&a, &space).right_hand_side(&b).method(Method::Iterative).tolerance(1e-8);
    let u = solver.solve()?;
    let cost = gpu.statistics();
    assert!((b.dot(&u)? - 0.035_144_253_7).abs() < 1e-9);

    let vector_bytes = size_of::<f64>() * space.len();
    for (what, count, budget) in [
        ("iterations", solver.report().iterations(), 7),
        ("kernels", cost.compilations + cost.cache_hits, 52),
        ("launches", cost.launches, 930),
        ("uploads", cost.uploads, 43),
        ("downloads", cost.downloads, 122),
        ("hundredths of a vector uploaded", 100 * cost.uploaded_bytes / vector_bytes, 280),
        ("hundredths of a vector downloaded", 100 * cost.downloaded_bytes / vector_bytes, 182),
        ("vectors of device memory", cost.peak_bytes / vector_bytes, 18),
    ] {
        assert!(count <= budget, "{count} {what}, over the budget of {budget}");
    }
    Ok(())
}
