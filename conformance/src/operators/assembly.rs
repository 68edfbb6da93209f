//! Assembled matrices act as their operators do.

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::nalgebra::{SVector, Vector2};
use quadrille::tensor::Complex;
use quadrille::{CsrMatrix, Factors, PointData};

use super::*;
use crate::harness::assert_refused;
use crate::meshes::{mixed_solid, scrambled_box};

pub fn scalar_matrices_match_on_every_shape(backend: &Backend) -> Outcome {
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
pub fn matrices_match_for_random_orders_and_layouts(backend: &Backend) -> Outcome {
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
fn darcy(flux: (Value<Vector2<f64>>, Div)) -> (Value<Vector2<f64>>, Div) {
    flux
}

pub fn oriented_matrices_match(backend: &Backend) -> Outcome {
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
pub fn a_matrix_is_the_same_in_pieces_as_whole(backend: &Backend) -> Outcome {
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

pub fn a_mixed_problem_assembles(backend: &Backend) -> Outcome {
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

pub fn values_go_into_the_callers_pattern(backend: &Backend) -> Outcome {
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

pub fn pointwise_matrices_hold_the_pullbacks(backend: &Backend) -> Outcome {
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

pub fn a_complex_operator_assembles_as_complex_numbers(backend: &Backend) -> Outcome {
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
