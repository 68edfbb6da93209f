//! The derivative methods, on functions that a user might write.

use quadrille::field::*;
use quadrille::qfunction;

use super::*;
use crate::harness::{assert_close, assert_refused};

on_every_backend!(
    a_newton_iteration_that_starts_converged_has_its_derivative,
    a_table_of_parameters_has_a_derivative,
    an_arm_that_is_not_taken_gives_no_nan,
    a_low_power_of_zero_has_a_finite_slope,
    a_derivative_refuses_where_its_function_does,
);

/// The `x` for which `x³ + x = a`, from a guess. It takes no step if the guess is right.
#[qfunction(derivative = root_changes)]
fn root(a: f64, guess: f64) -> f64 {
    let mut x = guess;
    while (x * x * x + x - a).abs() > 1e-14 {
        x -= (x * x * x + x - a) / (3.0 * x * x + 1.0);
    }
    x
}

#[qfunction]
fn root_changes(_a: f64, _guess: f64, x: f64, da: f64, _dguess: f64) -> f64 {
    da / (3.0 * x * x + 1.0)
}

#[qfunction]
fn by_rule(a: Value, guess: Stored<f64>) -> Value {
    Value(root(a.0, guess.0))
}

#[qfunction]
fn by_stepping_first(a: Value, guess: Stored<f64>) -> Value {
    let mut x = guess.0;
    loop {
        let step = (x * x * x + x - a.0) / (3.0 * x * x + 1.0);
        x -= step;
        if step.abs() < 1e-14 {
            return Value(x);
        }
    }
}

/// At a = 2 the root is 1, with slope 1/4 and second derivative −3/32.
fn a_newton_iteration_that_starts_converged_has_its_derivative(backend: &Backend) -> Outcome {
    let ones: &[f64] = &[1.0; 2];
    let at = data([
        ("a", &[2.0; 2]),
        ("guess", &[1.0, 3.0]),
        ("da", ones),
        ("da2", ones),
        ("dout", ones),
    ]);
    for function in [by_rule::qfunction()?, by_stepping_first::qfunction()?] {
        let forward = run(backend, &function.jacobian(&["a"])?, &at, 2)?;
        let backward = run(backend, &function.jacobian_transpose(&["a"])?, &at, 2)?;
        assert_close(&[&forward["dout"][..], &backward["da"]].concat(), &[0.25; 4], 1e-13);
    }
    let second = by_rule::qfunction()?.jacobian(&["a"])?.jacobian(&["a"])?;
    assert_close(&run(backend, &second, &at, 2)?["ddout"], &[-3.0 / 32.0; 2], 1e-13);
    Ok(())
}

#[qfunction]
#[derive(Clone)]
struct Materials {
    scale: f64,
    squared: bool,
    conductivities: Vec<f64>,
}

#[qfunction]
fn conduct(u: Value, id: Stored<usize>, materials: &Materials) -> Value {
    let conductivity = materials.scale * materials.conductivities[id.0];
    Value(if materials.squared { conductivity.powi(2) * u.0 } else { conductivity * u.0 })
}

fn a_table_of_parameters_has_a_derivative(backend: &Backend) -> Outcome {
    let at = Materials { scale: 2.0, squared: true, conductivities: vec![1.0, 10.0] };
    let along = Materials { scale: 1.0, squared: false, conductivities: vec![0.0, 3.0] };
    let [u, id] = [[1.0, 0.5], [0.0, 1.0]].map(|values| Vector::from_slice(backend, &values));
    let u = &u?;
    let id = &id?;
    let function = conduct::qfunction()?;

    let mut change = Vector::zeros(backend, 2)?;
    let jacobian = Pointwise::new(backend, &function.jacobian(&["materials"])?)?;
    jacobian.apply_slices(&[u, id], &[&at, &along], &mut [&mut change])?;
    assert_eq!(change.to_vec()?, [4.0, 320.0]);

    let mut by_scale = Vector::zeros(backend, 1)?;
    let transpose = Pointwise::new(backend, &function.jacobian_transpose(&["materials"])?)?;
    transpose.apply_slices(&[u, id, u], &[&at], &mut [&mut by_scale])?;
    assert_eq!(by_scale.to_vec()?, [4.0 + 100.0]);
    Ok(())
}

#[qfunction]
fn one_sided(u: Value) -> Value {
    let root = u.0.sqrt();
    Value(if u.0 > 0.0 { root * u.0.ln() } else { 3.0 * u.0 })
}

fn an_arm_that_is_not_taken_gives_no_nan(backend: &Backend) -> Outcome {
    let at = data([("u", &[-1.0, 0.0, 1.0]), ("du", &[1.0; 3])]);
    let function = one_sided::qfunction()?;
    assert_eq!(run(backend, &function.jacobian(&["u"])?, &at, 3)?["dout"], [3.0, 3.0, 1.0]);
    assert_eq!(run(backend, &function.gradient(&["u"])?, &at, 3)?["du"], [3.0, 3.0, 1.0]);
    Ok(())
}

#[qfunction]
fn power_law(u: Value, exponent: &f64) -> Value {
    Value(u.0 * (1.0 + (u.0 * u.0).powf(*exponent) + u.0.abs().cbrt()))
}

fn a_low_power_of_zero_has_a_finite_slope(backend: &Backend) -> Outcome {
    let at = data([("u", &[0.0, 1.0]), ("exponent", &[0.25]), ("du", &[1.0; 2])]);
    let found = run(backend, &power_law::qfunction()?.jacobian(&["u"])?, &at, 2)?;
    assert_close(&found["dout"], &[1.0, 1.0 + 1.5 + 4.0 / 3.0], 1e-14);
    Ok(())
}

fn a_derivative_refuses_where_its_function_does(backend: &Backend) -> Outcome {
    let at = data([("u", &[0.0, 0.5, -2.0]), ("material", &[1.0, 0.3]), ("du", &[1.0; 3])]);
    let jacobian = quadrille::gallery::neo_hookean::qfunction::<1>()?.jacobian(&["u"])?;
    assert_refused(run(backend, &jacobian, &at, 3), &["point 2", "inverts the material"]);
    Ok(())
}

#[qfunction]
fn of_every_kind(
    u: (Value, Grad<2>),
    peak: &mut Max,
    shift: Uniform,
    rate: &f64,
    memory: &mut State<f64>,
    x: Position<2>,
) -> Sum {
    (peak.0, memory.0) = (u.0.0, *rate * memory.0);
    Sum(memory.0 * u.1.dot(&x.0) + shift.0)
}

/// Each argument's name, role and modes.
fn signature(function: &QFunction) -> Vec<String> {
    let describe = |argument: &quadrille::Argument| {
        let modes = Vec::from_iter(argument.parts.iter().map(|part| part.mode));
        format!("{} {:?} {modes:?}", argument.name, argument.role)
    };
    function.arguments().iter().map(describe).collect()
}

#[test]
fn a_derivative_names_and_types_its_arguments_after_the_originals() -> Outcome {
    let function = of_every_kind::qfunction()?;
    let by = ["rate", "u", "shift", "x"];
    let forward = signature(&function.jacobian(&by)?);
    let backward = signature(&function.jacobian_transpose(&by)?);
    let kept = [
        "u Input [Value, Grad]",
        "shift Input [Uniform]",
        "rate Parameter []",
        "memory Input [State]",
        "x Input [Position]",
    ];
    assert_eq!([&forward[..5], &backward[..5]], [kept; 2]);
    let directions = [
        "drate Parameter []",
        "du Input [Value, Grad]",
        "dshift Input [Uniform]",
        "dx Input [Stored]",
    ];
    assert_eq!(forward[5..], [&directions[..], &["dout Output [Sum]"]].concat());
    let results = [
        "drate Output [Sum]",
        "du Output [Value, Grad]",
        "dshift Output [Sum]",
        "dx Output [Stored]",
    ];
    assert_eq!(backward[5..], [&["dout Input [Uniform]"], &results[..]].concat());
    Ok(())
}

#[test]
fn a_derivative_that_makes_no_sense_is_refused_by_name() -> Outcome {
    let function = quadrille::gallery::neo_hookean::qfunction::<2>()?;
    assert_refused(function.jacobian(&["v"]), &["`neo_hookean`", "`v`", "`u`, `material`"]);
    assert_refused(function.jacobian(&["out"]), &["no input or parameter `out`"]);
    assert_refused(function.jacobian_transpose(&["u", "u"]), &["`u` is named twice"]);
    assert_refused(function.jacobian(&[]), &["no argument is named"]);
    assert_refused(function.gradient(&["u"]), &["4 scalars", "jacobian_transpose"]);
    let closure = QFunction::from_closure("opaque", ["u"], |u: Value| u)?;
    assert_refused(closure.jacobian(&["u"]), &["`opaque`", "host closure"]);
    Ok(())
}
