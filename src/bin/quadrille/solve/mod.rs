//! `quadrille solve`: from a mesh file to an answer.

mod problem;
mod stopwatch;

use std::path::{Path, PathBuf};

use quadrille::fem::mesh::GmshReader;
use quadrille::fem::output::{Plot, Vtu};
use quadrille::fem::{Error, FunctionSpace, Mesh};
use quadrille::gpu::Gpu;
use quadrille::{Backend, Vector};
use serde_json::json;

use self::problem::{Problem, Solution, SolverKind};
use self::stopwatch::Stopwatch;
use crate::arguments::{BackendArgument, count, order};
use crate::output::{Output, WrongCall};
use crate::{Outcome, ranks};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    problem: Problem,

    /// A Gmsh mesh, version 2.2 or 4.1
    file: PathBuf,

    /// The order of the Lagrange elements
    #[arg(long, value_name = "P", default_value_t = 2, value_parser = order)]
    order: usize,

    /// The physical groups on which u = 0, by name or tag
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    fixed: Vec<String>,

    /// The body force of a solid, with a number for each coordinate
    #[arg(long, value_name = "X,Y,Z", value_delimiter = ',', action = clap::ArgAction::Set, allow_hyphen_values = true, value_parser = finite)]
    load: Vec<f64>,

    /// Cut every cell in two along each direction, this many times
    #[arg(long, value_name = "K", default_value_t = 0)]
    refine: usize,

    /// The kind of linear solver
    #[arg(long, value_name = "KIND", default_value = "auto")]
    solver: SolverKind,

    /// Stop when the scaled residual is this fraction of the load
    #[arg(long, value_name = "R", default_value = "1e-10", value_parser = |text: &str| between(text, 0.0, 1.0))]
    rtol: f64,

    /// Young's modulus of a solid [default: 1]
    #[arg(long, value_name = "E", value_parser = |text: &str| between(text, 0.0, f64::INFINITY))]
    young: Option<f64>,

    /// Poisson's ratio of a solid [default: 0.3]
    #[arg(long, value_name = "NU", value_parser = |text: &str| between(text, -1.0, 0.5))]
    poisson_ratio: Option<f64>,

    /// Apply a neo-Hookean load in this many steps; one that fails is cut [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    steps: Option<u16>,

    /// Give up on an iterative linear solve after this many iterations
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = count)]
    max_iterations: usize,

    /// Join the faces that the file's $Periodic section links
    #[arg(long)]
    periodic: bool,

    /// Write the solution for ParaView
    #[arg(long, value_name = "FILE.vtu")]
    output: Option<PathBuf>,

    /// Draw the solution
    #[arg(long, value_name = "FILE.png")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    backend: BackendArgument,
}

pub fn run(arguments: &Arguments, output: &mut Output) -> Outcome {
    let mut watch = Stopwatch::start();
    for (path, extension) in [(&arguments.output, "vtu"), (&arguments.plot, "png")] {
        if let Some(path) = path {
            check_target(path, extension, arguments)?;
        }
    }
    check_flags(arguments)?;
    output.progress("reading the mesh");
    let mesh = read_mesh(arguments)?;
    problem::check(arguments, &mesh)?;
    watch.lap("read");
    let backend = ranks::across(arguments.backend.open()?)?;
    watch.lap("backend");
    if arguments.plot.is_some() && backend.communicator().is_some() {
        return Err("--plot needs the whole mesh; run on one rank, or use --output".into());
    }
    problem::check_size(arguments, &mesh, &backend)?;
    let mesh = mesh.distributed(&backend, arguments.refine)?;
    watch.lap("refine");
    output.progress("numbering the unknowns");
    let space = problem::space(arguments, &backend, &mesh)?;
    watch.lap("space");
    let solution = problem::solve(arguments, &space, &mut watch, output).map_err(in_flags)?;
    if arguments.output.is_some() || arguments.plot.is_some() {
        output.progress("writing");
        write_files(arguments, &space, &solution.u)?;
        watch.lap("output");
    }
    report(&backend, &space, &solution, &watch, output)
}

/// Refuses the flags that the problem would ignore.
fn check_flags(arguments: &Arguments) -> Result<(), WrongCall> {
    let is_solid = arguments.problem != Problem::Poisson;
    let flags = [
        ("--load", !arguments.load.is_empty() && !is_solid, "solids; Poisson's source is 1"),
        ("--young", arguments.young.is_some() && !is_solid, "solids"),
        ("--poisson-ratio", arguments.poisson_ratio.is_some() && !is_solid, "solids"),
        (
            "--steps",
            arguments.steps.is_some() && arguments.problem != Problem::NeoHookean,
            "neo-hookean",
        ),
    ];
    let ignored = flags.into_iter().find(|flag| flag.1);
    ignored.map_or(Ok(()), |(flag, _, uses)| Err(WrongCall(format!("{flag} is for {uses}"))))
}

/// Words a solver's failure with advice that the tool's user can follow.
fn in_flags(error: Box<dyn std::error::Error>) -> Box<dyn std::error::Error> {
    error.downcast_ref().and_then(advice).map_or(error, Into::into)
}

fn advice(error: &Error) -> Option<String> {
    Some(match error {
        Error::Singular | Error::NotPositiveDefinite => {
            "the problem has no single solution: --fixed must hold \
            every part of the mesh in place, and keep a solid from turning"
                .into()
        }
        Error::NotConverged {
            method: method @ ("conjugate gradients" | "GMRES"), report, ..
        } => {
            format!(
                "{method} did not converge: {report}; raise --max-iterations, or use --solver direct"
            )
        }
        Error::NotConverged { method, report, .. } => format!(
            "{method} did not converge: {report}; the load may be more than the body can bear, or rounding \
             may need a larger --rtol"
        ),
        Error::LoadLimit { reached, cause, .. } => {
            format!("no solution was found beyond {reached} of the load: {}", advice(cause)?)
        }
        _ => return None,
    })
}

/// Finds before the solve what would stop its result from being written.
fn check_target(path: &Path, extension: &str, arguments: &Arguments) -> Outcome {
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let is_mesh =
        path.canonicalize().is_ok_and(|path| Some(path) == arguments.file.canonicalize().ok());
    let message = |fault: &str| format!("cannot write {}: {fault}", path.display());
    let wrong = |fault: &str| Err(WrongCall(message(fault)).into());
    let fault = match directory {
        Some(directory) if !directory.is_dir() => "its directory does not exist",
        _ if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) => {
            "it is a directory"
        }
        _ if is_mesh => "it is the mesh",
        _ if path.metadata().is_ok_and(|old| old.permissions().readonly()) => "it is read-only",
        _ if arguments.output == arguments.plot => {
            return wrong("--output and --plot both name it");
        }
        // Viewers choose their reader by the extension.
        _ if path.extension().is_some_and(|own| !own.eq_ignore_ascii_case(extension)) => {
            let format = extension.to_uppercase();
            return wrong(&format!("the format is {format}, so end its name in .{extension}"));
        }
        _ => return Ok(()),
    };
    Err(message(fault).into())
}

fn read_mesh(arguments: &Arguments) -> Outcome<Mesh> {
    let reader = if arguments.periodic { GmshReader::new().periodic() } else { GmshReader::new() };
    Ok(reader.read(&arguments.file)?)
}

fn write_files(arguments: &Arguments, space: &FunctionSpace, u: &Vector) -> Outcome {
    if let Some(path) = &arguments.output {
        Vtu::new(space.mesh()).field("u", space, u).write(path)?;
    }
    let Some(path) = &arguments.plot else { return Ok(()) };
    let [low, high] = space.mesh().bounds();
    let plot = match arguments.problem {
        // The boundary alone might show nothing but the fixed zeros.
        Problem::Poisson => Plot::new(space, u).cut(1, 0.501 * low[1] + 0.499 * high[1]),
        Problem::NeoHookean => Plot::new(space, u).displaced(space, u, 1.0),
        // A small-strain displacement has no natural size, so it is drawn as a tenth of the body's.
        Problem::Elasticity => {
            let size = (0..3).map(|axis| high[axis] - low[axis]).fold(0.0, f64::max);
            let greatest = u.norm(quadrille::Norm::Max)?;
            Plot::new(space, u).displaced(
                space,
                u,
                if greatest > 0.0 { 0.1 * size / greatest } else { 0.0 },
            )
        }
    };
    Ok(plot.write(path)?)
}

fn report(
    backend: &Backend,
    space: &FunctionSpace,
    solution: &Solution,
    watch: &Stopwatch,
    output: &mut Output,
) -> Outcome {
    let cells = ranks::total(backend, space.mesh().cell_count() as f64)? as u64;
    let resource = backend.resource();
    let dofs = space.total_len();
    let Solution { solver, work, iterations, newton_iterations, residuals, .. } = solution;
    let mut object = json!({
        "resource": resource,
        "cells": cells,
        "order": space.order(),
        "dofs": dofs,
        "work": work,
        "solver": solver,
        "iterations": iterations,
        "residuals": residuals,
        "seconds": watch.total(),
        "phase_seconds": watch.to_json(),
    });
    if let Ok(gpu) = Gpu::new(backend) {
        object["peak_device_bytes"] = json!(gpu.statistics().peak_bytes);
    }
    if let Some(world) = backend.communicator() {
        object["ranks"] = json!(world.size());
    }
    let mut steps = iterations.to_string();
    if let Some(newton) = newton_iterations {
        object["newton_iterations"] = json!(newton);
        steps += &format!(", in {newton} Newton iterations");
    }
    let text = format!(
        "resource    {resource}\n\
         cells       {cells}\n\
         dofs        {dofs}, at order {}\n\
         solver      {solver}\n\
         iterations  {steps}\n\
         work        {work:.12e}\n\
         seconds     {watch}",
        space.order()
    );
    output.either(&object, text)
}

fn finite(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| "expected a finite number".into())
}

fn between(text: &str, low: f64, high: f64) -> Result<f64, String> {
    let number = finite(text).ok().filter(|&number| low < number && number < high);
    number.ok_or_else(|| format!("expected a number above {low} and below {high}"))
}
