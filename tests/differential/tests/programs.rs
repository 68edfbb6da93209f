//! Runs generated programs as plain Rust, as IR, as machine code and as device source.
//!
//! In strict mode every result must have the bits of plain Rust's, bar those of math functions. A
//! quarter of the programs have only exact products, and must agree with fused multiply-adds too.
//! `QUADRILLE_PROGRAMS=first..end`, when the test is built, chooses the seeds.

extern crate renamed as quadrille;

#[allow(dead_code, unused_macros, reason = "the conformance suite uses the rest")]
#[path = "../../suite/harness.rs"]
mod harness;
#[allow(dead_code, reason = "the runtime's tests use the rest")]
#[path = "../../stand_in/mod.rs"]
mod stand_in;

#[allow(unused, unconditional_panic, arithmetic_overflow, irrefutable_let_patterns, clippy::all)]
mod generated {
    use std::cmp::Ordering;

    use quadrille::field::Stored;
    use quadrille::nalgebra::{
        self, Matrix2, Matrix3, Point3, Quaternion, Rotation2, Rotation3, Unit, UnitQuaternion,
        Vector3, matrix, point, vector,
    };
    use quadrille::qfunction;
    use quadrille::tensor::{self, Complex, Sym};
    use quadrille_differential::*;

    use super::Program;

    include!(concat!(env!("OUT_DIR"), "/programs.rs"));
}

use std::panic;
use std::sync::Once;

use quadrille::field::{Stored, flatten, unflatten};
use quadrille::ir::{Evaluator, Parameters, Refusal};
use quadrille::{Backend, Error, ParameterSource, Pointwise, QFunction, Vector};
use quadrille_differential::{Body, Phase, ROUGH, Settings, World};

use generated::{COUNTS, PROGRAMS};
use harness::Outcome;

const POINTS: usize = 77;

struct Program {
    seed: u64,
    has_exact_products: bool,
    plain: fn(Stored<World>, &Settings) -> Stored<World>,
    traced: fn() -> quadrille::Result<QFunction>,
}

/// A program's inputs, and what plain Rust makes of each: a result, or a panic's message.
struct Case {
    settings: Settings,
    points: Vec<(World, Result<World, String>)>,
}

impl Case {
    fn new(program: &Program) -> Outcome<Self> {
        let mut rng = fastrand::Rng::with_seed(program.seed);
        let body = |x| Body { mass: x, place: [-x, 0.5] };
        let settings = Settings {
            scale: rng.f64(),
            limit: rng.i32(0..4),
            is_on: rng.bool(),
            phase: [Phase::Solid, Phase::Liquid, Phase::Gas][rng.usize(..3)],
            origin: body(rng.f64()),
            table: (0..rng.usize(4..7)).map(|_| 3.0 * rng.f64() - 1.0).collect(),
            bodies: vec![body(1.25), body(-0.3)],
        };
        let mut points = Vec::new();
        for _ in 0..POINTS {
            let input = world(&mut rng)?;
            points.push((input, plainly(program, input, &settings)));
        }
        Ok(Self { settings, points })
    }
}

/// A point with mostly ordinary floats, and now and then a tie or a special value.
fn world(rng: &mut fastrand::Rng) -> Outcome<World> {
    const SPECIAL: [f64; 8] = [0.0, -0.0, 1.0, -0.5, 2.5, 1e300, f64::NEG_INFINITY, f64::NAN];
    let mut float = || *SPECIAL.get(rng.usize(..250)).unwrap_or(&(4.0 * rng.f64() - 2.0));
    let mut scalars: Vec<_> =
        (0..<World as quadrille::__private::Traceable>::WORDS).map(|_| float()).collect();
    let whole = [rng.i32(-9..12).into(), rng.u8(..).into(), rng.i64(..) as f64, rng.u64(..) as f64];
    scalars[ROUGH + 3..][..4].copy_from_slice(&whole);
    scalars[ROUGH + 7..][..2].copy_from_slice(&[rng.u8(..2).into(), rng.u8(..3).into()]);
    // The integer of `pair` follows the enum, the list, the grid and a float.
    let integer = &mut scalars[ROUGH + 20];
    *integer = (*integer as i32).into();
    Ok(unflatten(&scalars)?[0])
}

fn plainly(program: &Program, input: World, settings: &Settings) -> Result<World, String> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        let is_expected = |file: &str| file.ends_with("out/programs.rs");
        panic::set_hook(Box::new(move |info| {
            if !info.location().is_some_and(|place| is_expected(place.file())) {
                report(info);
            }
        }));
    });
    panic::catch_unwind(|| (program.plain)(Stored(input), settings).0).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        text.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default().into()
    })
}

/// Checks one point. Rust adds the index and the length to its message for an index out of range.
fn compare(
    input: &World,
    expected: &Result<World, String>,
    found: Result<&[f64], &str>,
) -> Outcome {
    let agree = |(index, (a, b)): (usize, (&f64, &f64))| {
        a.to_bits() == b.to_bits()
            || a.is_nan() && b.is_nan()
            || index < ROUGH && a.is_finite() && (a - b).abs() <= 1e-14 * a.abs()
    };
    let problem = match (expected, found) {
        (Err(expected), Err(found)) if expected.starts_with(found) => return Ok(()),
        (Ok(expected), Ok(found)) => {
            let expected = flatten(&[*expected]);
            let Some(i) = expected.iter().zip(found).enumerate().position(|pair| !agree(pair))
            else {
                return Ok(());
            };
            format!("scalar {i} is {:e}, not {:e}", found[i], expected[i])
        }
        (expected, found) => {
            format!("it gives {:?}, not {:?}", found.err(), expected.as_ref().err())
        }
    };
    Err(format!("{problem}, from {input:?}").into())
}

fn evaluate(program: &Program, case: &Case) -> Outcome {
    let function = (program.traced)()?;
    let ir = function.ir().ok_or("no IR")?;
    let mut encoded = Parameters::default();
    case.settings.encode(&mut encoded)?;
    let mut evaluator = Evaluator::new(ir, &[&encoded]);
    let mut outputs = vec![0.0; ir.outputs().len()];
    for (input, expected) in &case.points {
        let outcome = evaluator.run(&flatten(&[*input]), &mut outputs);
        let found = match &outcome {
            Ok(()) => Ok(&outputs[..]),
            Err(Refusal::Status(status)) => Err(&*ir.failures()[*status as usize - 1].message),
            Err(Refusal::Panic(failure)) => Err(&*failure.message),
        };
        compare(input, expected, found)?;
    }
    Ok(())
}

/// Applies the program to all the points, if one of them fails, and then to those that do not.
fn apply(backend: &Backend, program: &Program, case: &Case) -> Outcome {
    let pointwise = Pointwise::new(backend, &(program.traced)()?)?;
    let run = |points: &[&(World, _)]| {
        let inputs =
            Vector::from_points(backend, &Vec::from_iter(points.iter().map(|point| point.0)))?;
        let mut outputs = Vector::zeros(backend, inputs.len())?;
        pointwise.apply_slices(&[&inputs], &[&case.settings], &mut [&mut outputs])?;
        outputs.to_vec()
    };
    if let Some(first) = case.points.iter().position(|point| point.1.is_err()) {
        let (input, expected) = &case.points[first];
        match run(&Vec::from_iter(&case.points)) {
            Err(Error::PointFailure { point, message, .. }) if point == first => {
                compare(input, expected, Err(&message))?;
            }
            other => {
                return Err(format!("point {first} must fail, but got {:?}", other.err()).into());
            }
        }
    }
    let passing = Vec::from_iter(case.points.iter().filter(|point| point.1.is_ok()));
    let outputs = run(&passing)?;
    passing.iter().enumerate().try_for_each(|(point, (input, expected))| {
        let found = Vec::from_iter(outputs[point..].iter().step_by(passing.len()).copied());
        compare(input, expected, Ok(&found))
    })
}

/// Runs `check` on some programs, and gives each one's number of points that have results, or its fault.
fn outcomes(
    programs: &[&Program],
    check: impl Fn(&Program, &Case) -> Outcome,
) -> Vec<Result<usize, String>> {
    let outcome = |program: &Program| -> Outcome<usize> {
        let case = Case::new(program)?;
        check(program, &case)?;
        Ok(case.points.iter().filter(|point| point.1.is_ok()).count())
    };
    let named = |program: &&Program| {
        outcome(program).map_err(|fault| format!("seed {}: {fault}", program.seed))
    };
    programs.iter().map(named).collect()
}

/// Shares the programs that are `wanted` among the cores, and reports all that disagree.
fn check_programs(
    what: &str,
    wanted: fn(&Program) -> bool,
    check: impl Fn(&[&Program]) -> Vec<Result<usize, String>> + Sync,
) {
    let programs = Vec::from_iter(PROGRAMS.iter().filter(|program| wanted(program)));
    let outcomes = quadrille_differential::on_every_core(&programs, check);
    let faults = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.clone().err()));
    let passing: usize = outcomes.iter().flatten().sum();
    let programs = programs.len();
    let agreed = programs - faults.len();
    let points = programs * POINTS;
    println!(
        "{what}: {agreed} of {programs} programs agree; {passing} of {points} points give results"
    );
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(2 * passing > points, "too many points fail for the results to say much");
}

fn check_backend(resource: &str, wanted: fn(&Program) -> bool) {
    if harness::open(resource).is_some() {
        check_programs(resource, wanted, |programs| {
            let backend = harness::open(resource).expect("it has opened once");
            outcomes(programs, |program, case| apply(&backend, program, case))
        });
    }
}

#[test]
fn every_construct_is_used() {
    for (name, count) in COUNTS {
        println!("{count:7} {}", name.trim_start_matches(['*', '!']));
    }
    let unused = Vec::from_iter(COUNTS.iter().filter(|(_, count)| *count == 0));
    assert!(unused.is_empty(), "no program uses {unused:?}");
}

#[test]
fn the_ir_agrees() {
    check_programs("the IR", |_| true, |programs| outcomes(programs, evaluate));
}

macro_rules! backends {
    ($($backend:ident: $fused:literal, $strict:literal;)*) => {$(
        mod $backend {
            #[test]
            fn agrees_in_strict_mode() {
                super::check_backend($strict, |_| true);
            }

            #[test]
            fn agrees_where_products_are_exact() {
                super::check_backend($fused, |program| program.has_exact_products);
            }
        }
    )*};
}

backends! {
    cpu_self: "/cpu/self", "/cpu/self:strict=true";
    cpu_avx2: "/cpu/self:isa=avx2", "/cpu/self:isa=avx2,strict=true";
    cuda: "/gpu/cuda/gen", "/gpu/cuda/gen:strict=true";
    hip: "/gpu/hip/gen", "/gpu/hip/gen:strict=true";
}
