//! Measures quadrille beside libCEED.
//!
//! A suite ([`suite`]) is a list of cases, each of which becomes plain arrays ([`problem`]). Both
//! libraries get those same arrays: ours through its public interface ([`ours`]), and libCEED through a
//! driver in a process of its own ([`peer`]). [`measure`] compares their answers, times them and writes
//! a [`row`] for each; [`report`] makes tables and plots of the rows.

// A link to the `quadrille` tool's file, so that the bake-off's mesh has one definition.
#[allow(dead_code)]
mod cube;
mod measure;
mod ours;
mod peer;
mod pipe;
mod problem;
mod report;
mod row;
mod suite;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Measures quadrille beside libCEED, and writes tables and plots.
#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Build libCEED, measure, and report
    All {
        #[command(flatten)]
        build: peer::BuildArguments,
        #[command(flatten)]
        measure: measure::Arguments,
        /// Where the measurements, tables and plots go
        #[arg(long, default_value = "target/peer/report")]
        into: PathBuf,
    },
    /// Build libCEED and its driver
    Build {
        #[command(flatten)]
        build: peer::BuildArguments,
        #[command(flatten)]
        directory: peer::Directory,
    },
    /// Check and time both libraries, and print one JSON object for each measurement
    Measure(measure::Arguments),
    /// Make tables and plots from what `measure` printed
    Report {
        /// Files of JSON lines
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Where the tables and plots go
        #[arg(long, default_value = "target/peer/report")]
        into: PathBuf,
    },
    /// Our side of one case, for measurements that need a fresh process
    #[command(hide = true)]
    Alone { request: String },
}

fn run(command: Command) -> Outcome {
    match command {
        Command::All { build, measure, into } => {
            peer::build(&build, &measure.directory)?;
            std::fs::create_dir_all(&into).map_err(about(&into))?;
            let rows = into.join("measurements.jsonl");
            let file = std::fs::File::create(&rows).map_err(about(&rows))?;
            let measured = measure::run(&measure, file);
            let reported = report::run(&[rows], &into);
            measured.and(reported)
        }
        Command::Build { build, directory } => peer::build(&build, &directory),
        Command::Measure(arguments) => measure::run(&arguments, std::io::stdout()),
        Command::Report { files, into } => report::run(&files, &into),
        Command::Alone { request } => measure::serve_alone(&request),
    }
}

/// Names a file in an error.
fn about(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
