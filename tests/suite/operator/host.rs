//! What happens on the host, whatever the backend: exports, refusals and what is stored.

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::{Factors, Tie};

use super::*;
use crate::harness::assert_refused;

fn small_matrix() -> Outcome<Operator> {
    let backend = Backend::new("/cpu/self")?;
    let s = &intervals(&backend, chain(2, 1)?, 2, 0.3)?;
    Ok(Operator::new(&backend, transport::Fields::<1> { u: s, x: s, out: s })?)
}

#[qfunction]
fn reference_mass(u: RefValue, w: Weight) -> RefValue {
    RefValue(w.0 * u.0)
}

#[test]
fn matrix_market_reads_back_exactly() -> Outcome {
    let matrix = small_matrix()?.assemble()?;
    let mut text = Vec::new();
    matrix.write_matrix_market(&mut text)?;
    let text = String::from_utf8(text)?;
    let body = text
        .strip_prefix("%%MatrixMarket matrix coordinate real general\n3 3 7\n")
        .ok_or("a wrong heading")?;
    let numbers: Vec<f64> = body.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let entries = matrix.indices().zip(matrix.values().to_vec()?);
    assert_eq!(
        numbers,
        entries
            .flat_map(|((i, j), value)| [i as f64 + 1.0, j as f64 + 1.0, value])
            .collect::<Vec<_>>()
    );
    Ok(())
}

#[test]
fn a_matrix_too_large_for_memory_is_refused_at_once() -> Outcome {
    let cell = Cell::Hexahedron;
    let basis = Basis::new(&Element::lagrange(cell, 8)?, &Quadrature::gauss(cell, 9)?)?;
    let s = &Space::new(Restriction::elementwise(5_000_000, 729, 1)?, basis)?;
    let operator =
        Operator::new(&Backend::new("/cpu/self")?, reference_mass::Fields { u: s, w: s, out: s })?;
    assert_refused(operator.assemble(), &["cannot allocate"]);
    assert_refused(operator.coo_indices(), &["cannot allocate"]);
    assert_refused(operator.element_matrices(), &["over the limit"]);

    // One element can be too much: here 2 × 10⁶ nodes would make 4 × 10¹² pairs.
    let basis =
        Basis::from_line_tables(&Quadrature::gauss(cell, 1)?, 128, &[1.0; 128], &[1.0; 128])?;
    let s = &Space::new(Restriction::elementwise(1, basis.nodes(), 1)?, basis)?;
    let operator =
        Operator::new(operator.backend(), reference_mass::Fields { u: s, w: s, out: s })?;
    assert_refused(Assembler::coo(&operator), &["cannot allocate"]);
    assert_refused(operator.element_matrices(), &["cannot allocate"]);
    Ok(())
}

#[cfg(feature = "nalgebra-sparse")]
#[test]
fn nalgebra_gets_the_same_matrix() -> Outcome {
    let operator = small_matrix()?;
    let matrix = quadrille::nalgebra::DMatrix::from(&operator.assemble()?.to_nalgebra()?);
    assert_eq!(matrix.transpose().as_slice(), dense(&operator)?);
    Ok(())
}

#[cfg(feature = "faer")]
#[test]
fn faer_gets_the_same_matrix_and_can_apply_the_operator() -> Outcome {
    use quadrille::faer::matrix_free::LinOp;
    use quadrille::faer::{Mat, Par, dyn_stack::MemStack};

    let operator = small_matrix()?;
    let assembled = operator.assemble()?.to_faer()?.to_dense();
    let mut applied = Mat::zeros(3, 3);
    let free = operator.as_faer()?;
    free.apply(applied.as_mut(), Mat::identity(3, 3).as_ref(), Par::Seq, MemStack::new(&mut []));
    free.check()?;
    for matrix in [&assembled, &applied] {
        assert_close(
            &(0..9).map(|i| matrix[(i / 3, i % 3)]).collect::<Vec<_>>(),
            &dense(&operator)?,
            1e-14,
        );
    }
    free.apply(applied.as_mut(), Mat::identity(2, 3).as_ref(), Par::Seq, MemStack::new(&mut []));
    assert!(applied[(0, 0)].is_nan());
    assert_refused(free.check(), &["is 2", "have 3"]);

    let values = Shared::new(Vector::from_slice(operator.backend(), &[7.0; 3])?);
    let u = &linear(operator.backend(), 2)?.with_fixed(&[0])?.with_prescribed(&values)?;
    let affine =
        Operator::new(operator.backend(), laplace::Fields::<1> { u, out: u })?.as_faer()?;
    affine.apply(applied.as_mut(), Mat::zeros(3, 3).as_ref(), Par::Seq, MemStack::new(&mut []));
    assert_eq!(applied.norm_max(), 0.0);
    Ok(())
}

#[test]
fn impossible_constraints_are_refused() -> Outcome {
    let space = linear(&Backend::new("/cpu/self")?, 2)?;
    assert_refused(space.with_fixed(&[3]), &["entry 3", "has 3"]);
    assert_refused(
        space.with_ties(&[Tie::new(0, [(1, 1.0)]), Tie::new(1, [(0, 1.0)])]),
        &["tied to itself"],
    );
    assert_refused(
        space.with_ties(&[Tie::new(0, [(1, 1.0)])])?.with_ties(&[Tie::new(0, [(2, 1.0)])]),
        &["tied twice"],
    );
    assert_refused(space.with_ties(&[Tie::new(0, [(1, f64::NAN)])]), &["not finite"]);
    Ok(())
}

#[test]
fn a_laplacian_stores_six_numbers() -> Outcome {
    let backend = Backend::new("/cpu/self")?;
    for (cell, place) in [(Cell::Hexahedron, "a point"), (Cell::Tetrahedron, "an element")] {
        let s = &FunctionSpace::h1(&backend, &Mesh::unit_box(cell, 1)?, 3)?;
        let operator = Operator::new(&backend, laplace::Fields::<3> { u: s, out: s })?
            .with_factors(Factors::Stored);
        assert!(
            operator.to_string().contains(&format!("reads 6 stored values {place}")),
            "{operator}"
        );
    }
    Ok(())
}

#[test]
fn an_operator_can_be_applied_from_parallel_tasks() -> Outcome {
    let backend = Backend::new("/cpu/self:threads=2")?;
    let large = &FunctionSpace::h1(&backend, &Mesh::unit_box(Cell::Quadrilateral, 128)?, 2)?;
    let operator = Operator::new(&backend, mass::Fields { u: large, out: large })?;
    let x = ones(&backend, large.len())?;
    // Interpolation calls its function from rayon's threads.
    let small = FunctionSpace::h1(&backend, &Mesh::unit_box(Cell::Line, 16)?, 1)?;
    let areas =
        small.interpolate(|_| operator.applied(&x).and_then(|y| y.dot(&x)).unwrap_or(f64::NAN))?;
    assert_close(&areas.read()?, &[1.0; 17], 1e-12);
    Ok(())
}
