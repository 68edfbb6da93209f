//! Results that are the same bit for bit.

use quadrille::fem::FunctionSpace;

use super::*;
use crate::harness::{open, skip};
use crate::spaces::scrambled_box;
use crate::stand_in::Vendor;

/// The bits of all that sums over elements: applies, norms, diagonals, and matrices filled both ways.
fn bits(backend: &Backend, cells: usize) -> Outcome<Vec<u64>> {
    let cubes = scrambled_box(Cell::Hexahedron, cells)?;
    let simplices = scrambled_box(Cell::Tetrahedron, cells / 2)?;
    let s = &FunctionSpace::h1(backend, &cubes, 2)?.with_fixed(["xmin"])?;
    let e = &FunctionSpace::hcurl(backend, &simplices, 2)?;
    let mut values = Vec::new();
    for operator in [
        Operator::new(backend, transport::Fields::<3> { u: s, x: s, out: s })?,
        Operator::new(backend, maxwell::Fields { e, out: e })?,
    ] {
        let y = operator.applied(&seeded(backend, operator.input_len(), 1)?)?;
        let mut matrix = operator.assemble()?;
        values.extend([y.to_vec()?, vec![y.dot(&y)?], operator.diagonal()?.to_vec()?].concat());
        values.extend(matrix.values().to_vec()?);
        matrix.refill()?;
        values.extend(matrix.values().to_vec()?);
    }
    assert!(values.iter().all(|value| value.is_finite()));
    Ok(values.into_iter().map(f64::to_bits).collect())
}

#[test]
fn the_number_of_threads_changes_no_bit() -> Outcome {
    let on = |threads: usize| bits(&Backend::new(&format!("/cpu/self:threads={threads}"))?, 10);
    let alone = on(1)?;
    assert!(on(2)? == alone && on(7)? == alone);
    Ok(())
}

#[test]
fn twenty_reproducible_runs_on_a_gpu_change_no_bit() -> Outcome {
    let mut vendors = [(Vendor::Cuda, "cuda"), (Vendor::Hip, "hip")].into_iter();
    let Some((_, name)) = vendors.find(|(vendor, _)| vendor.has_hardware()) else {
        skip(&"only a real GPU adds in an order that varies");
        return Ok(());
    };
    for form in ["gen", "ref"] {
        let Some(backend) = open(&format!("/gpu/{name}/{form}:reproducible=true")) else {
            continue;
        };
        let first = bits(&backend, 10)?;
        for run in 1..20 {
            assert!(bits(&backend, 10)? == first, "run {run} of `{form}` differs");
        }
    }
    Ok(())
}
