//! What cannot be an operator is refused when it is built, by name and with both numbers.

use quadrille::PointData;

use super::*;
use crate::harness::assert_refused;

on_every_backend!(
    mismatched_fields_are_refused,
    mismatched_vectors_are_refused,
    what_needs_linearity_says_so
);

#[qfunction]
fn scaled(u: Value, k: Stored<f64>) -> Value {
    Value(k.0 * u.0)
}

#[qfunction]
fn product(u: Value, k: Value) -> Value {
    Value(k.0 * u.0)
}

#[qfunction]
fn divergence(u: Div) -> Div {
    u
}

#[qfunction]
fn outward(n: Normal<1>) -> Value {
    Value(n.0[0])
}

fn mismatched_fields_are_refused(backend: &Backend) -> Outcome {
    let four = &intervals(backend, chain(2, 1)?, 4, 1.0)?;
    let nine = &intervals(backend, chain(2, 1)?, 9, 1.0)?;
    for (s, other, words) in
        [(four, nine, ["`k` is 9", "has 4"]), (nine, four, ["`k` is 4", "has 9"])]
    {
        let stored = PointData::zeros(backend, other, 1)?;
        let values = other.point_values(1)?;
        let field = values.field(&Shared::new(Vector::zeros(backend, values.len())?));
        assert_refused(Operator::new(backend, scaled::Fields { u: s, k: &stored, out: s }), &words);
        assert_refused(Operator::new(backend, scaled::Fields { u: s, k: &field, out: s }), &words);
    }
    let s = four;
    let pairs = &intervals(backend, Restriction::elementwise(2, 2, 2)?, 4, 1.0)?;
    let bare = &Space::new(
        chain(2, 1)?,
        Basis::new(&Element::lagrange(Cell::Line, 1)?, &Quadrature::lobatto(Cell::Line, 4)?)?,
    )?;
    assert_refused(
        Operator::new(backend, mass::Fields { u: pairs, out: s }),
        &["`u` is 1", "give 2"],
    );
    assert_refused(
        Operator::new(backend, mass::Fields { u: s, out: &linear(backend, 3)? }),
        &["elements", "`out` is 3", "has 2"],
    );
    assert_refused(
        Operator::new(backend, mass::Fields { u: s, out: bare }),
        &["`out`", "different places"],
    );
    assert_refused(
        Operator::new(backend, mass::Fields { u: bare, out: bare }),
        &["`out`", "with_geometry"],
    );
    assert_refused(
        Operator::new(backend, laplace::Fields::<3> { u: s, out: s }),
        &["dimension of field `u` is 3", "has 1"],
    );
    assert_refused(
        Operator::new(backend, divergence::Fields { u: s, out: s }),
        &["`u`", "divergence"],
    );
    assert_refused(Operator::new(backend, outward::Fields { n: s, out: s }), &["`n`", "faces"]);
    assert_refused(
        Space::new(
            chain(2, 2)?,
            Basis::new(&Element::lagrange(Cell::Line, 1)?, &Quadrature::gauss(Cell::Line, 2)?)?,
        ),
        &["is 3", "has 2"],
    );
    let first = &s.subset(&[0])?;
    let swapped = &s.subset(&[1, 0])?;
    let elsewhere = PointData::zeros(backend, &s.subset(&[1])?, 1)?;
    assert_refused(
        Operator::new(backend, scaled::Fields { u: first, k: &elsewhere, out: first }),
        &["`k`", "other elements"],
    );
    assert_refused(
        Operator::new(backend, mass::Fields { u: s, out: swapped }),
        &["different places"],
    );
    assert_refused(s.subset(&[2]), &["no element 2"]);
    assert_refused(s.faces(&[(0, 2)], |cell| Quadrature::gauss(cell, 1)), &["no face 2"]);
    Ok(())
}

fn mismatched_vectors_are_refused(backend: &Backend) -> Outcome {
    let s = &linear(backend, 2)?;
    let other = Backend::new("/cpu/self/ref")?;
    let k = Shared::new(ones(backend, 3)?);
    let operator = Operator::new(backend, product::Fields { u: s, k: &s.field(&k), out: s })?;
    let x = ones(backend, 3)?;
    let mut y = ones(backend, 3)?;
    assert_refused(
        operator.apply(&ones(backend, 4)?, &mut y),
        &["input of `product` is 4", "have 3"],
    );
    assert_refused(
        operator.apply(&x, &mut ones(&other, 3)?),
        &["output of `product`", "another backend"],
    );
    assert_refused(operator.evaluate(), &["use `apply`"]);
    assert_refused(operator.apply(&x, &mut *k.write()?), &["being written"]);
    *k.write()? = ones(backend, 2)?;
    assert_refused(operator.apply(&x, &mut y), &["field `k` is 2", "3"]);
    *k.write()? = ones(&other, 3)?;
    assert_refused(operator.apply(&x, &mut y), &["field `k`", "another backend"]);
    assert_refused(
        Operator::new(&other, mass::Fields { u: s, out: s }),
        &["the coordinates", "another backend"],
    );
    assert_eq!(*y.read()?, [1.0; 3]);
    Ok(())
}

fn what_needs_linearity_says_so(backend: &Backend) -> Outcome {
    let s = &linear(backend, 2)?;
    let square = Operator::new(backend, product::Fields { u: s, k: s, out: s })?;
    let steps = Operator::new(backend, staircase::Fields { u: s, out: s })?;
    assert_refused(steps.assemble(), &["`staircase`", "linearize"]);
    assert_refused(steps.transpose(), &["`staircase`", "linearize"]);
    assert_refused(square.diagonal(), &["`product`", "linearize"]);
    assert_refused(square.assemble(), &["`product`", "linearize"]);
    assert_refused(square.transpose(), &["`product`", "linearize"]);
    Ok(())
}

#[qfunction]
fn staircase(u: Value) -> Value {
    Value(u.0 + u.0.floor())
}

#[test]
fn a_geometry_stays_with_its_first_backend() -> Outcome {
    let first = Backend::new("/cpu/self")?;
    let second = Backend::new("/cpu/self")?;
    let element = Element::lagrange(Cell::Line, 1)?;
    let ends = Shared::new(Vector::from_slice(&first, &[0.0, 1.0])?);
    let s = &linear(&first, 1)?.with_geometry(&Geometry::new(&ends, chain(1, 1)?, element)?)?;
    total(&Operator::new(&first, mass::Fields { u: s, out: s })?)?;
    *ends.write()? = Vector::from_slice(&second, &[0.0, 1.0])?;
    assert_refused(
        total(&Operator::new(&second, mass::Fields { u: s, out: s })?),
        &["geometry", "another backend"],
    );
    Ok(())
}

#[qfunction]
fn times(u: Value, factor: &f64) -> Value {
    Value(*factor * u.0)
}

#[test]
fn a_parameter_of_another_type_is_refused_on_any_call() -> Outcome {
    let backend = Backend::new("/cpu/self")?;
    let kernel = quadrille::Pointwise::new(&backend, &times::qfunction()?)?;
    let x = ones(&backend, 2)?;
    let mut y = ones(&backend, 2)?;
    kernel.apply_slices(&[&x], &[&2.0_f64], &mut [&mut y])?;
    assert_refused(
        kernel.apply_slices(&[&x], &[&2_i32], &mut [&mut y]),
        &["`factor`", "another type"],
    );
    Ok(())
}

#[test]
fn vectors_too_long_for_memory_are_refused_at_once() -> Outcome {
    let backend = &Backend::new("/cpu/self")?;
    let restriction = Restriction::new([0, 1], 2, Layout::scalar(1 << 50))?;
    assert_refused(restriction.multiplicity(), &["cannot allocate"]);
    let s = &intervals(backend, restriction, 2, 1.0)?;
    assert_refused(Operator::interpolation(backend, s, s), &["cannot allocate"]);
    for s in [s, &s.with_fixed(&[0])?, &s.with_ties(&[quadrille::Tie::new(0, [(1, 2.0)])])?] {
        let operator = Operator::new(backend, mass::Fields { u: s, out: s })?;
        assert!(operator.diagonal().is_err() && operator.assemble().is_err());
    }
    Ok(())
}

#[test]
fn handles_can_cross_threads() {
    use quadrille::*;

    fn is_handle<T: Clone + std::fmt::Debug + Send + Sync>() {}
    fn is_shareable<T: std::fmt::Debug + Send + Sync>() {}
    is_handle::<(Operator, Space, Field, Geometry, Restriction, Basis, Element, Quadrature)>();
    is_handle::<(PointData, PointState, Expression, Binding, QFunction, Error, fem::FunctionSpace)>(
    );
    is_shareable::<(Assembler, CsrMatrix, DenseMatrices, fem::Probe)>();
}
