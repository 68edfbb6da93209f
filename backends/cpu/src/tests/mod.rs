//! Generated code against the reference backend, on seeded random programs and plans.

mod functions;
mod math;
mod plans;
mod programs;
mod windows;

use std::io::Write;
use std::sync::Once;

use quadrille_device::ir::{Builder, Function, Parameters, Type, Value};
use quadrille_device::plugin::{
    Access, Argument, Device, Fault, Kernel, Launch, Map, MapInput, MapOutput, Threads, Verdict,
};

use crate::Isa;
use crate::compiled::Compiled;
use crate::run::Generator;

const ISAS: [Isa; 2] = [Isa::Avx2, Isa::Avx512];

/// A device for each code generator that can run here.
fn devices(strict: bool, threads: usize) -> Vec<Compiled> {
    static NOTICES: [Once; Generator::NAMES.len()] = [const { Once::new() }; _];
    let device = |(name, notice): (_, &Once)| {
        let generator = Generator::new(name, strict).inspect_err(|reason| {
            notice.call_once(|| drop(writeln!(std::io::stderr(), "skipped isa={name}: {reason}")));
        });
        Some(Compiled::new(name.into(), generator.ok()?, Threads::new(threads)))
    };
    Generator::NAMES.into_iter().zip(&NOTICES).filter_map(device).collect()
}

/// Runs a kernel on vectors that are large enough for it.
fn run(
    kernel: &mut dyn Kernel,
    vectors: &mut [(Vec<f64>, Access)],
    parameters: &[&Parameters],
    points: usize,
) -> Option<Fault> {
    let argument = |(values, access): &mut (Vec<f64>, Access)| {
        Argument::new(values.as_mut_ptr(), values.len(), *access)
    };
    let arguments: Vec<_> = vectors.iter_mut().map(argument).collect();
    // SAFETY: the vectors are distinct and borrowed, and each test sizes them for its kernel.
    match unsafe { kernel.run(&Launch::new(&arguments, parameters, points)) }.unwrap() {
        Verdict::Passed => None,
        Verdict::Failed(fault) => Some(fault),
        Verdict::Pending(_) => unreachable!("the host never queues work"),
    }
}

/// The map from all of a function's inputs in one vector to all its outputs in another.
fn map_of(function: Function) -> Map {
    let input = MapInput::varying(0, function.inputs().len());
    let output = MapOutput::new(1, function.outputs().len(), None);
    Map::new(vec![input], vec![output], function)
}

fn apply(
    device: &dyn Device,
    map: &Map,
    inputs: &[f64],
    parameters: &[&Parameters],
) -> Result<Vec<f64>, Fault> {
    let points = inputs.len() / map.function.inputs().len();
    let outputs = vec![f64::NAN; points * map.function.outputs().len()];
    let mut vectors = [(inputs.to_vec(), Access::Read), (outputs, Access::Overwrite)];
    let fault = run(&mut *device.compile_map(map).unwrap(), &mut vectors, parameters, points);
    fault.map_or(Ok(std::mem::take(&mut vectors[1].0)), Err)
}

/// A function of some floats with one output.
fn formula(inputs: usize, body: impl FnOnce(&mut Builder, &[Value]) -> Value) -> Function {
    let mut builder = Builder::new("formula");
    let inputs: Vec<_> = (0..inputs).map(|_| builder.input("x", Type::Float)).collect();
    let result = body(&mut builder, &inputs);
    builder.output("y", result);
    builder.finish()
}

fn is_same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

fn noise(rng: &mut fastrand::Rng, len: usize) -> Vec<f64> {
    (0..len).map(|_| 2.0 * rng.f64() - 1.0).collect()
}

/// Floats at which operations tend to go wrong.
fn awkward_floats() -> Vec<f64> {
    let powers = [31, 32, 49, 50, 51, 52, 53, 62, 63, 64].map(|power| 2_f64.powi(power));
    let plain =
        [0.0, 5e-324, 1e-310, f64::MIN_POSITIVE, 1e-200, 1e-20, 0.1, 0.5, 1.0, 1.5, 2.0, 3.0];
    let large = [7.0, 255.9, 709.5, 710.3, 744.0, 1e5, 1e200, f64::MAX, f64::INFINITY, f64::NAN];
    let near = powers.into_iter().chain([1.0]).flat_map(|x: f64| [x.next_down(), x.next_up()]);
    powers.into_iter().chain(plain).chain(large).chain(near).flat_map(|x| [x, -x]).collect()
}

/// Every pair of `values`, as the two components of a map's input.
fn pairs(values: &[f64]) -> Vec<f64> {
    let firsts = values.iter().flat_map(|&a| values.iter().map(move |_| a));
    firsts.chain(values.iter().flat_map(|_| values.iter().copied())).collect()
}
