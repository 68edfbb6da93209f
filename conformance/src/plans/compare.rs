//! Runs a plan through the backend interface alone, and compares the results with the reference's.

use quadrille::Backend;
use quadrille::ir::Parameters;
use quadrille::plugin::{Access, Argument, Fault, Launch, Verdict};

use super::generate::{Case, Contents, case};
use crate::harness::{Outcome, assert_close};

/// The seeds of a test: `count` of them, or as many as `QUADRILLE_TEST_PLANS` says.
pub fn seeds(first: u64, count: u64) -> std::ops::Range<u64> {
    let given = std::env::var("QUADRILLE_TEST_PLANS").ok();
    first..first + given.map_or(count, |count| count.parse().expect("a number of plans"))
}

pub fn check(backend: &Backend, seed: u64) -> Outcome {
    println!("seed {seed} on {}", backend.resource());
    compare(backend, &case(seed))
}

pub fn compare(backend: &Backend, case: &Case) -> Outcome {
    let reference = Backend::new("/cpu/self/ref")?;
    for access in [Access::Overwrite, Access::Update] {
        match (run(backend, case, access)?, run(&reference, case, access)?) {
            (Ok(found), Ok(expected)) => assert_close(&found, &expected, 1e-12),
            (found, expected) => assert_eq!(found.err(), expected.err()),
        }
    }
    Ok(())
}

/// The length of an argument, and where the backend keeps each of its values.
fn places(backend: &Backend, contents: Contents, elements: usize) -> (usize, Vec<usize>) {
    match contents {
        Contents::Nodes(len) => (len, (0..len).collect()),
        Contents::Points { points, components } => {
            let layout = backend.device().point_layout(points, components);
            let count = points.iter().product::<usize>();
            let place =
                |i| layout.index(i / components / count, i / components % count, i % components);
            (layout.len(elements), (0..elements * count * components).map(place).collect())
        }
    }
}

/// The values of all the outputs, end to end, after a run on seeded arguments.
pub fn run(backend: &Backend, case: &Case, access: Access) -> Outcome<Result<Vec<f64>, Fault>> {
    let device = backend.device();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut vectors = Vec::new();
    let mut arguments = Vec::new();
    for (index, &contents) in case.arguments.iter().enumerate() {
        let (len, places) = places(backend, contents, case.plan.elements);
        let mut values = vec![f64::NAN; len];
        for &place in &places {
            values[place] = 2.0 * rng.f64() - 1.0;
        }
        let memory = device.memory().filter(|_| len > 0);
        let mut buffer = memory.map(|memory| memory.allocate(len)).transpose()?;
        if let Some(buffer) = &mut buffer {
            buffer.upload(&values)?;
        }
        let address = buffer.as_ref().map_or(values.as_mut_ptr(), |buffer| buffer.address());
        let access = if index < case.first_output { Access::Read } else { access };
        arguments.push(Argument::new(address, len, access));
        vectors.push((values, buffer, places));
    }
    let parameters = Parameters { words: vec![0.75_f64.to_bits()], ..Parameters::default() };
    let mut kernel = device.compile_plan(&case.plan)?;
    let parameters = [&parameters];
    let launch = Launch::new(&arguments, &parameters, 0);
    // SAFETY: each argument is an allocation of its own, of the length that the plan needs.
    let fault = match unsafe { kernel.run(&launch) }? {
        Verdict::Passed => None,
        Verdict::Failed(fault) => Some(fault),
        Verdict::Pending(mut pending) => pending.wait()?,
    };
    let mut results = Vec::new();
    for (values, buffer, places) in &mut vectors[case.first_output..] {
        for buffer in buffer.iter() {
            buffer.download(values)?;
        }
        results.extend(places.iter().map(|&place| values[place]));
    }
    device.synchronize()?;
    Ok(fault.map_or(Ok(results), Err))
}
