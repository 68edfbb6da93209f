//! The gradient of an energy is the force that is written out by hand.

use quadrille::prelude::*;
use quadrille::{Factors, Norm, Tie};

use super::binding::square;
use super::support::{laplace, mass};
use crate::harness::{Outcome, assert_close, assert_refused};
use crate::ranks::alone_and_on_ranks;

#[qfunction]
fn membrane(u: (Value, Grad<2>), load: &f64) -> Value {
    let (Value(value), Grad(slope)) = u;
    Value(0.5 * (1.0 + value * value) * slope.norm_squared() - *load * value)
}

#[qfunction]
fn membrane_force(u: (Value, Grad<2>), load: &f64) -> (Value, Grad<2>) {
    let (Value(value), Grad(slope)) = u;
    (Value(value * slope.norm_squared() - *load), Grad(slope * (1.0 + value * value)))
}

#[qfunction]
fn spring(u: Value) -> Value {
    Value(0.25 * u.0.powi(4))
}

#[qfunction]
fn spring_force(u: Value) -> Value {
    Value(u.0.powi(3))
}

#[qfunction]
fn one() -> Value {
    Value(1.0)
}

#[qfunction]
fn dirichlet(u: Grad<2>) -> Value {
    Value(0.5 * u.0.norm_squared())
}

fn membrane_energy(backend: &Backend, u: &Space) -> quadrille::Result<Operator> {
    Operator::new(backend, membrane::Fields { u, load: &3.0, out: &u.constants(1)? })
}

fn spring_energy(backend: &Backend, u: &Space) -> quadrille::Result<Operator> {
    Operator::new(backend, spring::Fields { u, out: &u.constants(1)? })
}

fn wave([x, y, _]: [f64; 3]) -> f64 {
    (2.0 * x + y).sin() + 0.5
}

#[track_caller]
fn assert_same(mut found: Vector, expected: &Vector, tolerance: f64) -> Result<()> {
    found.axpy(-1.0, expected)?;
    let error = found.norm(Norm::Max)? / expected.norm(Norm::Max)?;
    assert!(error <= tolerance, "they differ by {error:e}");
    Ok(())
}

pub fn a_gradient_is_the_force_under_any_constraints(backend: &Backend) -> Outcome {
    let compare = |backend: &Backend, space: &Space, u: &Vector| {
        let force = membrane_energy(backend, space)?.gradient()?;
        assert_same(force.applied(u)?, &membrane_force::on(space, &3.0)?.applied(u)?, 1e-13)
    };
    alone_and_on_ranks(backend, |backend| {
        let free = square(backend)?;
        let u = free.interpolate(wave)?;
        compare(backend, &free, &u)?;
        compare(backend, &free.on_cells("corner")?, &u)?;
        let fixed = free.clone().with_fixed(["xmin"])?;
        compare(backend, &fixed, &u)?;
        let prescribed = fixed.with_prescribed(["ymax"], |[x, _, _]| 2.0 * x)?;
        compare(backend, &prescribed, &u)
    })?;

    let tied = square(backend)?.with_ties(&[Tie::new(4, [(0, 0.25), (30, 0.75)])])?;
    compare(backend, &tied, &tied.interpolate(wave)?)?;

    // It stores what the force stores, and reads nothing more.
    let u = &square(backend)?;
    let energy = Operator::new(backend, dirichlet::Fields { u, out: &u.constants(1)? })?;
    let [derived, written] = [energy.gradient()?, laplace::on::<2>(u)?]
        .map(|operator| operator.with_factors(Factors::Stored).cost());
    assert_eq!(derived?.bytes, written?.bytes);
    Ok(())
}

pub fn a_gradient_of_a_sum_is_solved_and_linearised(backend: &Backend) -> Outcome {
    alone_and_on_ranks(backend, |backend| {
        let space = square(backend)?.with_prescribed(["ymax"], |[x, _, _]| x)?;
        let foot = space.on_faces("foot")?;
        let energy = Operator::sum([
            &membrane_energy(backend, &space)?,
            &spring_energy(backend, &foot)?.scaled(7.0)?,
            &one::on(&space.constants(1)?)?,
        ])?;
        let derived = energy.gradient()?;
        let written = Operator::sum([
            &membrane_force::on(&space, &3.0)?,
            &spring_force::on(&foot)?.scaled(7.0)?,
        ])?;

        let state = Shared::new(space.interpolate(wave)?);
        let direction = space.interpolate(|[x, y, _]| x - y * y)?;
        assert_same(derived.applied(&direction)?, &written.applied(&direction)?, 1e-13)?;
        let hessian = derived.linearize(&state)?;
        let jacobian = written.linearize(&state)?;
        assert_same(hessian.applied(&direction)?, &jacobian.applied(&direction)?, 1e-13)?;
        assert_same(hessian.diagonal()?, &jacobian.diagonal()?, 1e-13)?;

        let mut newton = Newton::new(&derived, &space, &state)?;
        newton.solve()?;
        assert_same(newton.solution()?, &Solver::new(&written, &space).solve()?, 1e-8)
    })
}

#[qfunction]
fn coupling(u: Value, p: Value) -> Value {
    Value(u.0 * u.0 * p.0)
}

#[qfunction]
fn coupling_force(u: Value, p: Value, q: &mut Value) -> Value {
    q.0 = u.0 * u.0;
    Value(2.0 * u.0 * p.0)
}

pub fn a_gradient_couples_stacked_spaces(backend: &Backend) -> Outcome {
    alone_and_on_ranks(backend, |backend| {
        let high = square(backend)?.with_fixed(["xmin"])?;
        let low =
            FunctionSpace::h1(backend, high.mesh(), 1)?.with_integration(high.integration())?;
        let [u, p] = &Space::stack([&high, &low])?;
        let energy = Operator::new(backend, coupling::Fields { u, p, out: &u.constants(1)? })?;
        let force = Operator::new(backend, coupling_force::Fields { u, p, q: p, out: u })?;
        let x = Vector::from_fn(backend, u.len(), |entry| (entry as f64).cos())?;
        assert_same(energy.gradient()?.applied(&x)?, &force.applied(&x)?, 1e-13)
    })
}

pub fn a_gradient_needs_one_number_and_an_active_input(backend: &Backend) -> Outcome {
    let space = square(backend)?;
    assert_refused(mass::on(&space)?.gradient(), &["`mass` gives 81 numbers", "return a `Sum`"]);
    assert_refused(one::on(&space.constants(1)?)?.gradient(), &["needs an active input"]);

    // A sum over scattered points is one number too.
    let points = space.probe([[0.3, 0.6], [0.9, 0.1]])?.space()?;
    let u = space.interpolate(|[x, _, _]| x)?;
    let work = spring_energy(backend, &points)?.gradient()?.applied(&u)?.dot(&u)?;
    assert_close(&[work], &[0.3_f64.powi(4) + 0.9_f64.powi(4)], 1e-13);
    Ok(())
}
