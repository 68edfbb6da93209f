//! Linearisations, coarse operators and transfers.

use quadrille::Factors;
use quadrille::fem::FunctionSpace;

use super::*;
use crate::harness::assert_refused;
use crate::meshes::scrambled_box;

#[qfunction]
fn nonlinear(u: (Value, Grad<2>), rate: Value) -> (Value, Grad<2>) {
    let value = u.0.0;
    let gradient = u.1.0;
    (
        Value(value.sin() + rate.0 * (1.0 + value * value)),
        Grad(gradient * (1.0 + gradient.norm_squared()).sqrt()),
    )
}

/// The central difference of `operator` along `direction`, moving `state` and `rate` by their weights.
fn difference(
    operator: &Operator,
    moved: [(&Shared<Vector>, f64); 2],
    direction: &Vector,
) -> Outcome<Vec<f64>> {
    const STEP: f64 = 1e-6;
    let mut sum = Vector::zeros(operator.backend(), operator.output_len())?;
    for (step, sign) in [(STEP, 1.0), (-2.0 * STEP, -1.0), (STEP, 0.0)] {
        for (vector, weight) in &moved {
            vector.write()?.axpy(step * weight, direction)?;
        }
        sum.axpy(sign / (2.0 * STEP), &operator.applied(&*moved[0].0.read()?)?)?;
    }
    Ok(sum.to_vec()?)
}

fn problem(
    backend: &Backend,
    space: &FunctionSpace,
) -> Outcome<(Operator, Shared<Vector>, Shared<Vector>)> {
    let state = Shared::new(seeded(backend, space.len(), 1)?);
    let rate = Shared::new(seeded(backend, space.len(), 2)?);
    Ok((
        Operator::new(
            backend,
            nonlinear::Fields { u: space, rate: &space.field(&rate), out: space },
        )?,
        state,
        rate,
    ))
}

#[qfunction]
fn driven(u: (Value, Grad<2>), x: Position<2>) -> (Value, Grad<2>) {
    (Value(x.0.y * u.1.0.x - x.0.x), u.1)
}

pub fn a_linear_part_leaves_out_sources_and_prescribed_values(backend: &Backend) -> Outcome {
    let u = &FunctionSpace::h1(backend, &scrambled_box(Cell::Quadrilateral, 2)?, 2)?
        .with_prescribed(["xmin"], |x| x[1])?;
    let load = quadrille::gallery::load::Fields { source: &3.0, out: &u.on_faces("ymax")? };
    let affine = Operator::sum(&[
        Operator::new(backend, driven::Fields { u, x: u, out: u })?.with_factors(Factors::Stored),
        Operator::new(backend, load)?,
    ])?;
    let x = seeded(backend, u.len(), 1)?;
    let mut expected = affine.applied(&x)?;
    expected.axpy(-1.0, &affine.applied(&u.zeros()?)?)?;
    assert_close(&affine.linear_part()?.applied(&x)?.read()?, &expected.read()?, 1e-13);
    assert_refused(problem(backend, u)?.0.linear_part(), &["`nonlinear`", "`linearize`"]);
    Ok(())
}

/// λ · ∂R/∂rate = ∫ λ (1 + u²), which for λ = y and u = x is 2/3.
pub fn an_adjoint_by_a_number_is_one_by_a_constant_field(backend: &Backend) -> Outcome {
    let space = FunctionSpace::h1(backend, &scrambled_box(Cell::Quadrilateral, 2)?, 1)?;
    let number = &space.space().constants(1)?;
    let rate = Shared::new(ones(backend, 1)?);
    let u = Shared::new(space.interpolate(|x| x[0])?);
    let adjoint = space.interpolate(|x| x[1])?;
    let function = nonlinear::qfunction()?.jacobian_transpose(&["rate"])?;
    let data: [&dyn quadrille::Bind; 4] = [&space.field(&u), &number.field(&rate), &space, number];
    let found = Operator::new(backend, (&function, &data[..]))?.applied(&adjoint)?;
    assert_close(&found.read()?, &[2.0 / 3.0], 1e-13);
    Ok(())
}

pub fn a_linearisation_matches_differences_and_follows_its_state(backend: &Backend) -> Outcome {
    let space = FunctionSpace::h1(backend, &scrambled_box(Cell::Quadrilateral, 2)?, 2)?
        .with_prescribed(["xmin"], |x| x[1])?;
    let (residual, state, rate) = problem(backend, &space)?;
    let direction = seeded(backend, space.len(), 3)?;
    for factors in [Factors::Stored, Factors::Recomputed] {
        let jacobian = residual.linearize(&state)?.with_factors(factors);
        for _ in 0..2 {
            let expected = difference(&residual, [(&state, 1.0), (&rate, 0.0)], &direction)?;
            assert_close(&jacobian.applied(&direction)?.read()?, &expected, 1e-8);
            state.write()?.scale(0.5)?;
        }
    }
    assert_consistent(&residual.linearize(&state)?)
}

pub fn a_shift_weights_the_derivative_by_a_passive_field(backend: &Backend) -> Outcome {
    let space = FunctionSpace::h1(backend, &scrambled_box(Cell::Quadrilateral, 2)?, 2)?;
    let (residual, state, rate) = problem(backend, &space)?;
    let direction = seeded(backend, space.len(), 3)?;
    let shift = Shared::new(0.0);
    let jacobian = residual.linearize_with(&state, &[(&rate, &shift)])?;
    for weight in [10.0, 40.0] {
        *shift.write()? = weight;
        let expected = difference(&residual, [(&state, 1.0), (&rate, weight)], &direction)?;
        assert_close(&jacobian.applied(&direction)?.read()?, &expected, 1e-8);
    }
    Ok(())
}

pub fn a_coarse_operator_is_the_galerkin_product(backend: &Backend) -> Outcome {
    let fine = FunctionSpace::h1(backend, &scrambled_box(Cell::Quadrilateral, 2)?, 3)?
        .with_fixed(["xmin"])?;
    let coarse = fine.with_order(1)?;
    let side = fine.on_faces("ymax")?;
    let volume = Operator::new(backend, transport::Fields::<2> { u: &fine, x: &fine, out: &fine })?;
    let operator =
        Operator::sum([&volume, &Operator::new(backend, mass::Fields { u: &side, out: &side })?])?;
    let prolong = Operator::interpolation(backend, coarse.space(), fine.space())?;
    let mut x = seeded(backend, coarse.len(), 1)?;
    coarse.space().complete(&mut x)?;
    let product = prolong.transpose()?.applied(&operator.applied(&prolong.applied(&x)?)?)?;
    assert_close(
        &operator.coarsen(fine.space(), coarse.space())?.applied(&x)?.read()?,
        &product.read()?,
        1e-12,
    );
    Ok(())
}

pub fn interpolation_keeps_oriented_functions(backend: &Backend) -> Outcome {
    let mesh = scrambled_box(Cell::Tetrahedron, 1)?;
    let low = FunctionSpace::hcurl(backend, &mesh, 2)?;
    let high = FunctionSpace::hcurl(backend, &mesh, 3)?;
    let field = |x: [f64; 3]| [2.0 * x[0] + x[1], x[0] - x[2], 1.0 - x[1]];
    let raised = Operator::interpolation(backend, low.space(), high.space())?
        .applied(&low.interpolate(field)?)?;
    assert_close(&raised.read()?, &high.interpolate(field)?.read()?, 1e-12);

    let scalar = FunctionSpace::h1(backend, &mesh, 2)?;
    let potential = scalar.interpolate(|x| x[0] * x[0] + x[0] * x[1] - x[1] * x[2] + x[2])?;
    let gradient =
        Operator::derivative(backend, scalar.space(), low.space())?.applied(&potential)?;
    assert_close(&gradient.read()?, &low.interpolate(field)?.read()?, 1e-12);
    Ok(())
}
