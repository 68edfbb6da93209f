//! Runs suites. No cost is recorded unless every side of its case gave the same result.

mod alone;
mod together;

use std::collections::HashMap;
use std::io::Write;
use std::time::Instant;

use clap::ValueEnum;
use quadrille::Backend;

use crate::ours::{self, Variant};
use crate::row::{Case, Library, Row, Task};
use crate::suite::{Choices, Suite, positive};
use crate::{Outcome, peer};
pub use alone::serve_alone;

/// How far two results may differ, relative to their largest entry.
const TOLERANCE: f64 = 1e-10;

#[derive(clap::Args)]
pub struct Arguments {
    /// Our backend; libCEED runs on the same kind of device
    #[arg(long, default_value = "/cpu/self")]
    backend: String,

    /// The suites [default: all that apply]
    #[arg(long, value_delimiter = ',')]
    suite: Vec<Suite>,

    #[command(flatten)]
    choices: Choices,

    /// How many batches of calls the median is taken over
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u8).range(1..))]
    batches: u8,

    /// Roughly how long a batch lasts
    #[arg(long, default_value = "0.1", value_parser = positive)]
    batch_seconds: f64,

    /// How many cases are set up at once, which takes their memory; they are still timed one by one
    #[arg(long, default_value = "1", value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,

    /// The size of each vector with which memory bandwidth is measured
    #[arg(long, default_value = "5e8", value_parser = positive)]
    bandwidth_bytes: f64,

    #[command(flatten)]
    pub directory: peer::Directory,
}

/// What the cases of one suite share.
struct Context<'a> {
    arguments: &'a Arguments,
    suite: Suite,
    device: &'a str,
    on_gpu: bool,
    variants: Vec<Variant>,
}

impl Context<'_> {
    fn peers(&self, case: &Case) -> Outcome<Vec<String>> {
        self.arguments.directory.resources(self.on_gpu, &case.domain)
    }

    /// A row with no cost yet, if `result` agrees with `expected`.
    fn checked_row(&self, case: &Case, side: Side, answer: Answer) -> Outcome<Row> {
        let Side { library, resource, variant } = side;
        let difference = difference(answer.result, answer.expected);
        if difference > TOLERANCE {
            let found = format!("{resource} ({variant}) differs from libCEED by {difference:.1e}");
            return Err(found.into());
        }
        Ok(Row {
            suite: self.suite,
            device: self.device.into(),
            operator: case.form.to_string(),
            geometry: case.domain.to_string(),
            task: case.task,
            p: case.order,
            dofs: answer.x.len(),
            library,
            resource: resource.into(),
            variant: variant.into(),
            cost: f64::NAN,
            traffic: None,
            bandwidth: None,
            difference: Some(difference),
            energy: Some(answer.x.iter().zip(answer.result).map(|(x, y)| x * y).sum()),
        })
    }
}

struct Side<'a> {
    library: Library,
    resource: &'a str,
    variant: &'a str,
}

impl<'a> Side<'a> {
    fn ours(resource: &'a str, variant: &'a str) -> Self {
        Self { library: Library::Quadrille, resource, variant }
    }

    fn peer(resource: &'a str) -> Self {
        Self { library: Library::Libceed, resource, variant: "stored" }
    }
}

struct Answer<'a> {
    x: &'a [f64],
    result: &'a [f64],
    /// The result of libCEED's first backend.
    expected: &'a [f64],
}

/// The largest difference over the largest expected entry; infinite if there is nothing to compare.
fn difference(result: &[f64], expected: &[f64]) -> f64 {
    let larger = |a: f64, b: f64| if b.is_finite() { a.max(b.abs()) } else { f64::INFINITY };
    let scale = expected.iter().copied().fold(0.0, larger);
    let ratio = result.iter().zip(expected).map(|(a, b)| a - b).fold(0.0, larger) / scale;
    if result.len() == expected.len() && !ratio.is_nan() { ratio } else { f64::INFINITY }
}

/// Writes each case's rows as they come, and counts the cases that fail so that the others still run.
struct Log<W> {
    output: W,
    bandwidths: HashMap<String, f64>,
    failures: usize,
    start: Instant,
}

impl<W: Write> Log<W> {
    fn record(&mut self, case: &Case, rows: Outcome<Vec<Row>>) -> Outcome {
        let elapsed = self.start.elapsed().as_secs_f64();
        match rows {
            Ok(rows) => {
                for mut row in rows {
                    row.bandwidth = row.traffic.and(self.bandwidths.get(&row.resource).copied());
                    writeln!(self.output, "{}", serde_json::to_string(&row)?)?;
                }
                eprintln!("[{elapsed:6.1} s] {case}");
            }
            Err(error) => {
                self.failures += 1;
                eprintln!("[{elapsed:6.1} s] {case} FAILED: {error}");
            }
        }
        Ok(self.output.flush()?)
    }

    fn measure_bandwidths(&mut self, context: &Context) -> Outcome {
        let bytes = context.arguments.bandwidth_bytes as usize;
        for Variant { resource, .. } in &context.variants {
            if !self.bandwidths.contains_key(resource) {
                self.bandwidths.insert(resource.clone(), ours::bandwidth(resource, bytes)?);
            }
        }
        Ok(())
    }
}

pub fn run(arguments: &Arguments, output: impl Write) -> Outcome {
    // It stays open, so that a GPU is not started again for each case.
    let backend = Backend::new(&arguments.backend)?;
    let on_gpu = backend.capabilities().device_memory;
    let device = &device_name(&backend)?;
    let mut log = Log { output, bandwidths: HashMap::new(), failures: 0, start: Instant::now() };
    let mut plans = Vec::new();
    for suite in suites(arguments, on_gpu)? {
        let variants = arguments.choices.variants(suite, &arguments.backend, on_gpu)?;
        let context = Context { arguments, suite, device, on_gpu, variants };
        let cases = arguments.choices.cases(suite, on_gpu)?;
        context.peers(&cases[0])?;
        plans.push((context, cases));
    }
    let mut drivers: Vec<_> = (0..arguments.jobs).map(|_| Vec::new()).collect();
    for (context, cases) in &plans {
        if cases[0].task == Task::Apply {
            log.measure_bandwidths(context)?;
        }
        if matches!(cases[0].task, Task::First | Task::Memory) {
            for case in cases {
                log.record(case, alone::measure(context, case))?;
            }
            continue;
        }
        for cases in cases.chunks(drivers.len()) {
            together::measure(context, cases, &mut drivers, |case, rows| log.record(case, rows))?;
        }
    }
    match log.failures {
        0 => Ok(()),
        failures => Err(format!("{failures} case(s) failed, and have no measurements").into()),
    }
}

/// The processor's model, and the instructions that we use on it.
fn device_name(backend: &Backend) -> Outcome<String> {
    let devices = backend.devices()?;
    let Some(device) = devices.first() else { return Ok(backend.resource().into()) };
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model =
        processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let name = match model {
        Some((_, model)) if !backend.capabilities().device_memory => model.trim(),
        _ => &device.name,
    };
    Ok(format!("{name} ({})", device.architecture))
}

fn suites(arguments: &Arguments, on_gpu: bool) -> Outcome<Vec<Suite>> {
    if on_gpu && arguments.suite.contains(&Suite::Threads) {
        return Err("the `threads` suite needs a CPU backend".into());
    }
    if !arguments.suite.is_empty() {
        return Ok(arguments.suite.clone());
    }
    let applies = |suite: &Suite| match suite {
        Suite::Threads => !on_gpu,
        Suite::Mesh => arguments.choices.mesh.is_some(),
        _ => true,
    };
    Ok(Suite::value_variants().iter().copied().filter(applies).collect())
}

#[cfg(test)]
mod tests {
    use super::difference;

    #[test]
    fn a_result_that_proves_nothing_never_agrees() {
        assert_eq!(difference(&[1.0, -3.0], &[1.0, -4.0]), 0.25);
        assert_eq!(difference(&[f64::NAN, 1.0], &[1.0, 1.0]), f64::INFINITY);
        assert_eq!(difference(&[1.0, 1.0], &[f64::NAN, 1.0]), f64::INFINITY);
        assert_eq!(difference(&[0.0], &[0.0]), f64::INFINITY);
        assert_eq!(difference(&[1.0], &[1.0, 1.0]), f64::INFINITY);
    }
}
