//! Assembled matrices act as their operators do.

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::nalgebra::{SVector, Vector2, Vector3};
use quadrille::tensor::Complex;
use quadrille::{CsrMatrix, Factors, PointData};

use super::*;
use crate::harness::assert_refused;
use crate::spaces::{mixed_solid, scrambled_box};

on_every_backend!(
    scalar_matrices_match_on_every_shape,
    matrices_match_for_random_orders_and_layouts,
    oriented_matrices_match,
    a_matrix_is_the_same_in_pieces_as_whole,
    a_mixed_problem_assembles,
    values_go_into_the_callers_pattern,
    pointwise_matrices_hold_the_pullbacks,
    a_complex_operator_assembles_as_complex_numbers,
);

fn scalar_matrices_match_on_every_shape(backend: &Backend) -> Outcome {
    let s = &FunctionSpace::h1(backend, &scrambled_box(Cell::Triangle, 2)?, 3)?;
    assert_consistent(&Operator::new(backend, transport::Fields::<2> { u: s, x: s, out: s })?)?;
    let s = &FunctionSpace::h1(backend, &mixed_solid()?, 2)?;
    assert_consistent(&Operator::new(backend, transport::Fields::<3> { u: s, x: s, out: s })?)
}

#[qfunction]
fn shear(u: (Value<Vector2<f64>>, VectorGrad<2, 2>)) -> (Value<Vector2<f64>>, VectorGrad<2, 2>) {
    let value = u.0.0;
    let gradient = u.1.0;
    (
        Value(value + gradient * Vector2::new(1.0, -2.0)),
        VectorGrad(gradient + gradient.transpose() * 0.5),
    )
}

/// Elements that pick their nodes at random, so that they share any, and even repeat some.
fn matrices_match_for_random_orders_and_layouts(backend: &Backend) -> Outcome {
    let cell = Cell::Quadrilateral;
    for seed in 0..if backend.resource().starts_with("/cpu") { 12 } else { 2 } {
        let mut rng = fastrand::Rng::with_seed(seed);
        let elements = rng.usize(1..12);
        let rule = Quadrature::gauss(cell, rng.usize(2..5))?;
        let corners = Vector::from_fn(backend, 8 * elements, |i| {
            (((i % 4) >> (i / 4 % 2)) & 1) as f64 + 0.2 * rng.f64()
        })?;
        let geometry = Geometry::new(
            &Shared::new(corners),
            Restriction::elementwise(elements, 4, 2)?,
            Element::lagrange(cell, 1)?,
        )?;
        let mut space = |nodes: usize| -> Outcome<Space> {
            let element = Element::lagrange(cell, rng.usize(1..4))?;
            let node =
                |_| if rng.u8(..10) == 0 { Restriction::ABSENT } else { rng.u32(..nodes as u32) };
            let offsets: Vec<_> = (0..elements * element.len()).map(node).collect();
            let flips: Vec<_> = offsets.iter().map(|_| rng.bool()).collect();
            let layout =
                if rng.bool() { Layout::blocked(nodes, 2) } else { Layout::interleaved(nodes, 2) };
            let restriction =
                Restriction::new(offsets, element.len(), layout)?.with_flips(&flips)?;
            Ok(Space::new(restriction, Basis::new(&element, &rule)?)?.with_geometry(&geometry)?)
        };
        let trial = space(40)?;
        let test = if seed % 2 == 0 { trial.clone() } else { space(40 + seed as usize % 3)? };
        assert_consistent(&Operator::new(backend, shear::Fields { u: &trial, out: &test })?)?;
    }
    Ok(())
}

#[qfunction]
pub fn maxwell(e: (Value<Vector3<f64>>, Curl)) -> (Value<Vector3<f64>>, Curl) {
    (Value(e.0.0 * 2.0), e.1)
}

#[qfunction]
fn darcy(flux: (Value<Vector2<f64>>, Div)) -> (Value<Vector2<f64>>, Div) {
    flux
}

fn oriented_matrices_match(backend: &Backend) -> Outcome {
    for cell in [Cell::Tetrahedron, Cell::Hexahedron] {
        let s = &FunctionSpace::hcurl(
            backend,
            &scrambled_box(cell, if cell.is_tensor() { 2 } else { 1 })?,
            2,
        )?;
        assert_consistent(&Operator::new(backend, maxwell::Fields { e: s, out: s })?)?;
    }
    let s = &FunctionSpace::hdiv(backend, &scrambled_box(Cell::Quadrilateral, 2)?, 2)?;
    assert_consistent(&Operator::new(backend, darcy::Fields { flux: s, out: s })?)
}

#[qfunction]
fn graded(u: Grad<2>, k: Value, scale: PerElement<f64>) -> Grad<2> {
    assert!(scale.0 > 0.0, "the scale is not positive");
    Grad(u.0 * (scale.0 * k.0.exp()))
}

/// With 63,000 entries in its element matrices, `assemble` takes two pieces or more.
fn a_matrix_is_the_same_in_pieces_as_whole(backend: &Backend) -> Outcome {
    let s = &FunctionSpace::h1(backend, &scrambled_box(Cell::Quadrilateral, 10)?, 4)?
        .with_fixed(["xmin"])?;
    let k = Shared::new(seeded(backend, s.len(), 1)?);
    let mut scales = Vec::new();
    scales.extend((1..=100).map(f64::from));
    let scale = &PointData::per_element(backend, s.space(), &scales)?;
    for factors in [Factors::Stored, Factors::Recomputed] {
        scale.set(&scales)?;
        let operator =
            Operator::new(backend, graded::Fields { u: s, k: &s.field(&k), scale, out: s })?
                .with_factors(factors);
        let mut pieces = operator.assemble()?;
        let mut whole = CsrMatrix::new(&operator)?;
        assert!(pieces.indices().eq(whole.indices()));
        assert_close(&pieces.values().read()?, &whole.values().read()?, 1e-13);
        k.write()?.scale(0.5)?;
        pieces.refill().and_then(|()| whole.refill())?;
        assert_close(&pieces.values().read()?, &whole.values().read()?, 1e-13);

        scale.set(&[&scales[..97], &[-1.0; 3]].concat())?;
        assert_refused(operator.assemble().and_then(|a| a.values().check()), &["element 97"]);
    }
    Ok(())
}

#[qfunction]
fn stokes(u: VectorGrad<2, 2>, p: Value, v: &mut VectorGrad<2, 2>) -> Value {
    v.0 = u.0;
    v.0[(0, 0)] -= p.0;
    v.0[(1, 1)] -= p.0;
    Value(-u.0.trace())
}

fn a_mixed_problem_assembles(backend: &Backend) -> Outcome {
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 2)?;
    let velocity =
        FunctionSpace::h1(backend, &mesh, 2)?.with_components(2)?.with_fixed(["xmin"])?;
    let pressure = FunctionSpace::h1(backend, &mesh, 1)?
        .space()
        .with_quadrature(|cell| Quadrature::gauss(cell, 4))?;
    let [u, p] = &Space::stack([velocity.space(), &pressure])?;
    let operator = Operator::new(backend, stokes::Fields { u, p, v: u, out: p })?;
    assert_consistent(&operator)?;
    let matrix = dense(&operator)?;
    let n = u.len();
    assert_close(
        &matrix,
        &(0..n * n).map(|i| matrix[i % n * n + i / n]).collect::<Vec<_>>(),
        1e-13,
    );
    assert!(operator.assemble()?.indices().all(|(row, column)| row.min(column) < velocity.len()));
    Ok(())
}

fn values_go_into_the_callers_pattern(backend: &Backend) -> Outcome {
    let space = linear(backend, 2)?;
    let operator = Operator::new(backend, laplace::Fields::<1> { u: &space, out: &space })?;
    let assembler = Assembler::csr(&operator, &[0_i64, 3, 6, 8], &[2_i32, 1, 0, 0, 1, 2, 2, 1])?;
    let mut values = ones(backend, 8)?;
    assembler.assemble_add(&mut values)?;
    assert_close(&values.read()?, &[1.0, 0.0, 2.0, 0.0, 3.0, 0.0, 2.0, 0.0], 1e-14);
    assembler.assemble(&mut values)?;
    assert_close(&values.read()?, &[0.0, -1.0, 1.0, -1.0, 2.0, -1.0, 1.0, -1.0], 1e-14);

    assert_refused(
        Assembler::csr(&operator, &[0_u32, 2, 4, 6], &[0_u32, 1, 0, 1, 1, 2]),
        &["row 1, column 2"],
    );
    assert_refused(Assembler::csr(&operator, &[0, 1, 2, 3], &[0, -1, 2]), &["entry 1", "outside"]);
    assert_refused(Assembler::csr(&operator, &[0, 1], &[0]), &["row offsets is 2", "4"]);
    Ok(())
}

fn pointwise_matrices_hold_the_pullbacks(backend: &Backend) -> Outcome {
    let space = intervals(backend, chain(1, 1)?, 2, 4.0)?;
    let operator =
        Operator::new(backend, transport::Fields::<1> { u: &space, x: &space, out: &space })?;
    let matrices = operator.pointwise_matrices()?.remove(0);
    assert_eq!((matrices.count, matrices.rows, matrices.columns), (2, 2, 2));
    // The weight is 1/2 and the Jacobian 4.
    let at = |x: f64| [2.0 * 2.0, x / 2.0, 0.3 * x / 2.0, (1.0 + x) / 8.0];
    let offset = 2.0 / 3_f64.sqrt();
    assert_close(&matrices.values.read()?, &[at(2.0 - offset), at(2.0 + offset)].concat(), 1e-14);
    Ok(())
}

#[qfunction]
fn rotate(u: Value<Complex<f64>>) -> Value<Complex<f64>> {
    Value(u.0 * Complex::new(6.0, 12.0))
}

#[qfunction]
fn conjugate(u: Value<SVector<f64, 2>>) -> Value<SVector<f64, 2>> {
    Value(Vector2::new(u.0[0], -u.0[1]))
}

fn a_complex_operator_assembles_as_complex_numbers(backend: &Backend) -> Outcome {
    let s = &intervals(backend, Restriction::new([0, 1], 2, Layout::interleaved(2, 2))?, 3, 1.0)?;
    let entries =
        Operator::new(backend, rotate::Fields { u: s, out: s })?.assemble()?.complex_entries()?;
    let flat: Vec<_> = entries
        .iter()
        .flat_map(|&(row, column, z)| [row as f64, column as f64, z.re, z.im])
        .collect();
    assert_close(
        &flat,
        &[[0., 0., 2., 4.], [0., 1., 1., 2.], [1., 0., 1., 2.], [1., 1., 2., 4.]].concat(),
        1e-14,
    );
    let matrix = Operator::new(backend, conjugate::Fields { u: s, out: s })?.assemble()?;
    assert_refused(matrix.complex_entries(), &["not a complex number"]);
    let tiny =
        &intervals(backend, Restriction::new([0, 1], 2, Layout::interleaved(2, 2))?, 3, 1e-12)?;
    let u = &tiny.with_fixed(&[0, 1])?;
    let matrix = Operator::new(backend, conjugate::Fields { u, out: u })?.assemble()?;
    assert_refused(matrix.complex_entries(), &["not a complex number"]);
    Ok(())
}

fn small_matrix() -> Outcome<Operator> {
    let backend = Backend::new("/cpu/self")?;
    let s = &intervals(&backend, chain(2, 1)?, 2, 0.3)?;
    Ok(Operator::new(&backend, transport::Fields::<1> { u: s, x: s, out: s })?)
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

#[qfunction]
fn reference_mass(u: RefValue, w: Weight) -> RefValue {
    RefValue(w.0 * u.0)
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
