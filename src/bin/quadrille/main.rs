//! The `quadrille` tool: a thin shell over the public library.

mod arguments;
mod bakeoff;
mod cache;
mod emit;
mod info;
mod log;
mod mesh;
mod output;
mod pointwise;
mod ranks;
mod solve;
mod timing;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use output::Output;

/// What a command returns. Its error is the one message that the user sees.
type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// High-order finite elements on every CPU core, or in fused GPU kernels.
#[derive(Parser)]
#[command(name = "quadrille", version)]
struct Cli {
    /// Print one JSON object per line, and nothing else, on standard output; `emit` prints plain text
    #[arg(long, global = true)]
    json: bool,

    /// What to tell on standard error: off, warn, info (compilations), debug (transfers) or trace (launches)
    #[arg(long, global = true, value_name = "LEVEL", default_value = "warn")]
    log: tracing::level_filters::LevelFilter,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Solve Poisson's equation or a solid on a Gmsh mesh
    Solve(solve::Arguments),
    /// Read a Gmsh mesh, and measure it and its groups
    Mesh(mesh::Arguments),
    /// List the backends, usable or why not, and their devices
    Info(info::Arguments),
    /// Print the code that a QFunction of the gallery is compiled to
    Emit(emit::Arguments),
    /// Time a QFunction of the gallery alone
    Pointwise(pointwise::Arguments),
    /// Check or time the CEED bake-off problems
    Bakeoff(bakeoff::Arguments),
    /// Show the disk cache of compiled GPU kernels, which QUADRILLE_CACHE_DIR moves
    Cache(cache::Arguments),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    log::show(cli.log);
    let output = &mut Output::new(cli.json);
    let outcome = ranks::run(output, |output| run(cli.command, output));
    output.finish(outcome)
}

fn run(command: Command, output: &mut Output) -> Outcome {
    match command {
        Command::Solve(arguments) => solve::run(&arguments, output),
        Command::Bakeoff(arguments) => bakeoff::run(&arguments, output),
        // The other commands are the first rank's alone.
        _ if output.is_silent => Ok(()),
        Command::Mesh(arguments) => mesh::run(&arguments, output),
        Command::Info(arguments) => info::run(&arguments, output),
        Command::Emit(arguments) => emit::run(&arguments, output),
        Command::Pointwise(arguments) => pointwise::run(&arguments, output),
        Command::Cache(arguments) => cache::run(&arguments, output),
    }
}
