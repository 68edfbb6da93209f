//! What the set-up of a solve asks of a device, and kernels that are compiled ahead of need.

use quadrille::fem::solve::{Jacobi, Krylov};
use quadrille::fem::{FunctionSpace, Integration, Mesh};
use quadrille::gallery::laplace;
use quadrille::{Backend, Cell, Operator, Vector};

use crate::harness::{Outcome, assert_close};
use crate::stand_in::Vendor;
use crate::support::{again, answer, ask, role};

for_each_vendor!(
    noise_and_indices_are_the_hosts_and_are_not_uploaded,
    no_vector_crosses_for_a_solve_or_an_interpolation,
    another_quadrature_shares_the_offsets,
    offsets_outlast_an_operator_until_their_block_is_used,
    a_prepared_kernel_counts_once_when_it_first_runs,
);

fn square(backend: &Backend, cells: usize, order: usize) -> Outcome<FunctionSpace> {
    let mesh = Mesh::unit_box(Cell::Quadrilateral, cells)?;
    Ok(FunctionSpace::h1(backend, &mesh, order)?.with_fixed(["xmin"])?)
}

fn laplacian(u: &FunctionSpace) -> Outcome<Operator> {
    Ok(Operator::new(u.backend(), laplace::Fields::<2> { u, out: u })?)
}

fn noise_and_indices_are_the_hosts_and_are_not_uploaded(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let tabulate = |backend: &Backend| -> Outcome<_> {
        let mut x = Vector::zeros(backend, 70_001)?;
        x.fill_indices()?;
        assert!(x.read()?.iter().enumerate().all(|(index, &entry)| entry == index as f64));
        x.fill_noise(5)?;
        Ok(x.to_vec()?)
    };
    let noise = tabulate(gpu.backend())?;
    assert!(noise == tabulate(&Backend::new("/cpu/self")?)?);
    assert_eq!(gpu.statistics().uploads, 0);
    let moment = |power| noise.iter().map(|x| x.powi(power)).sum::<f64>() / noise.len() as f64;
    assert!(moment(1).abs() < 0.01 && (moment(2) - 1.0 / 3.0).abs() < 0.01);
    Ok(())
}

fn no_vector_crosses_for_a_solve_or_an_interpolation(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let fine = square(gpu.backend(), 48, 4)?;
    let coarse = fine.with_order(2)?;
    let operator = laplacian(&fine)?;
    let line = coarse.interpolate(|[x, _, _]| x)?;
    laplacian(&coarse)?.applied(&line)?;
    let jacobi = Jacobi::new(&operator)?;
    let mut x = fine.zeros()?;

    let before = gpu.statistics();
    let prolongation = Operator::interpolation(gpu.backend(), coarse.space(), fine.space())?;
    let b = prolongation.applied(&line)?;
    let report = Krylov::cg().max_iterations(2).solve(&operator, &jacobi, &b, &mut x);
    assert!(matches!(report, Err(quadrille::fem::Error::NotConverged { .. })));
    let cost = gpu.statistics().since(&before);
    let vector_bytes = size_of::<f64>() * fine.len();
    assert!(cost.uploaded_bytes + cost.downloaded_bytes < vector_bytes / 2, "{cost:?}");
    assert_close(&b.to_vec()?, &fine.interpolate(|[x, _, _]| x)?.to_vec()?, 1e-13);
    Ok(())
}

fn another_quadrature_shares_the_offsets(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let space = square(gpu.backend(), 12, 2)?;
    let x = space.zeros()?;
    let first = laplacian(&space)?;
    first.applied(&x)?;
    let before = gpu.statistics();
    laplacian(&space.clone().with_integration(Integration::Gauss(3))?)?.applied(&x)?;
    let offset_bytes = size_of::<u32>() * 9 * space.mesh().cell_count();
    assert!(gpu.statistics().since(&before).uploaded_bytes < offset_bytes);
    Ok(())
}

fn offsets_outlast_an_operator_until_their_block_is_used(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    let space = square(gpu.backend(), 12, 2)?;
    let x = space.interpolate(|[x, y, _]| x * y)?;
    let expected = laplacian(&space)?.applied(&x)?.to_vec()?;
    let offset_bytes = size_of::<u32>() * 9 * space.mesh().cell_count();
    let sends_offsets = || -> Outcome<bool> {
        let before = gpu.statistics();
        assert_close(&laplacian(&space)?.applied(&x)?.to_vec()?, &expected, 1e-13);
        Ok(gpu.statistics().since(&before).uploaded_bytes >= offset_bytes)
    };
    assert!(!sends_offsets()?);
    let fillers = [(); 4].map(|()| Vector::zeros(gpu.backend(), offset_bytes / size_of::<f64>()));
    drop(fillers);
    assert!(sends_offsets()?);
    Ok(())
}

fn a_prepared_kernel_counts_once_when_it_first_runs(vendor: Vendor) -> Outcome {
    let Some(threads) = role() else {
        let _ = gpu!(vendor);
        let counts = |threads| ask(again(threads)?.env("QUADRILLE_CACHE_BYTES", "0"));
        assert_eq!(counts("4")?, counts("1")?);
        return Ok(());
    };
    let gpu = gpu!(vendor, &format!("gen:threads={threads}"));
    let space = square(gpu.backend(), 2, 1)?;
    let operator = laplacian(&space)?;
    operator.prepare()?;
    assert_eq!(gpu.statistics().compilations, 0);
    operator.applied(&space.zeros()?)?.check()?;
    let compilations = gpu.statistics().compilations;
    assert!(compilations > 1);
    // The process ends while this is being compiled, with its backend still open.
    let unused = laplacian(&space.with_order(2)?)?;
    unused.prepare()?;
    std::mem::forget(unused);
    answer(compilations)
}
