//! `quadrille pointwise`: the speed of one QFunction alone.

use quadrille::{Pointwise, Role, gallery};
use serde_json::json;

use crate::arguments::{BackendArgument, count};
use crate::output::Output;
use crate::{Outcome, timing};

#[derive(clap::Args)]
pub struct Arguments {
    /// A QFunction of the gallery; `emit --list` names them
    name: String,

    /// The number of points
    #[arg(long, value_parser = count, default_value = "1e6")]
    points: usize,

    #[command(flatten)]
    backend: BackendArgument,
}

pub fn run(arguments: &Arguments, output: &mut Output) -> Outcome {
    let entry = gallery::find(&arguments.name)?;
    let backend = arguments.backend.open()?;
    let mut sample = entry.sample(&backend, arguments.points)?;
    for vector in sample.inputs.iter().chain(&sample.outputs) {
        vector.device_read()?;
    }
    let (first_seconds, kernel) = timing::once(&backend, || {
        let kernel = Pointwise::new(&backend, &entry.qfunction()?)?;
        sample.apply(&kernel)?;
        Ok(kernel)
    })?;
    let seconds = timing::typical(&backend, || Ok(sample.apply(&kernel)?))?;
    sample.outputs.iter().try_for_each(quadrille::Vector::check)?;

    let passes = |role| if role == Role::State { 2 } else { 1 };
    let scalars: usize = kernel
        .function()
        .arguments()
        .iter()
        .map(|field| passes(field.role) * field.scalars())
        .sum();
    let bytes = (scalars * size_of::<f64>()) as f64 * arguments.points as f64;
    output.row(&json!({
        "resource": backend.resource(),
        "qfunction": entry.name(),
        "points": arguments.points,
        "first_seconds": first_seconds,
        "seconds": seconds,
        "gb_per_s": bytes / seconds / 1e9,
    }))
}
