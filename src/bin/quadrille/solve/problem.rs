//! The three problems: their spaces, operators and solvers.

use quadrille::fem::mesh::MAX_ENTITIES;
use quadrille::fem::solve::{Method, Progress, Report, Solver};
use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::nalgebra::SVector;
use quadrille::{Backend, Bind, Cell, Operator, Shared, Vector, ensure_host_memory, gallery};
use serde_json::{Value, json};

use super::Arguments;
use super::stopwatch::Stopwatch;
use crate::Outcome;
use crate::output::{Output, WrongCall};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Problem {
    /// -div grad u = 1
    Poisson,
    /// Small strain, and plane strain in 2D
    Elasticity,
    /// Finite strain, with the energy mu/2 (F:F - 3) - mu ln J + lambda/2 (ln J)^2
    NeoHookean,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SolverKind {
    /// Whichever is expected to be faster, and the other if that one fails
    Auto,
    /// A sparse factorisation
    Direct,
    /// A Krylov method with multigrid, which factors nothing but a coarse level
    Iterative,
}

impl From<SolverKind> for Method {
    fn from(kind: SolverKind) -> Self {
        match kind {
            SolverKind::Auto => Self::Auto,
            SolverKind::Direct => Self::Direct,
            SolverKind::Iterative => Self::Iterative,
        }
    }
}

pub struct Solution {
    pub u: Vector,
    /// What was chosen, in words.
    pub solver: String,
    /// The integral of f · u.
    pub work: f64,
    pub iterations: usize,
    pub newton_iterations: Option<usize>,
    /// What the outermost iteration measured, and when.
    pub residuals: Vec<Value>,
}

/// Refuses a problem that is wrongly posed, before the mesh is refined.
pub fn check(arguments: &Arguments, mesh: &Mesh) -> Outcome {
    for name in &arguments.fixed {
        mesh.group(name)?;
    }
    let dimension = mesh.space_dimension();
    let forces = arguments.load.len();
    let is_planar = |load: &[f64]| load.iter().skip(dimension).all(|&force| force == 0.0);
    let fault = match arguments.problem {
        _ if arguments.fixed.is_empty() => {
            let groups: Vec<_> = mesh.groups().iter().map(ToString::to_string).collect();
            let groups = if groups.is_empty() { "none".into() } else { groups.join(", ") };
            let message = format!(
                "nothing is fixed, so the problem has no single solution; give --fixed some of \
                 the mesh's physical groups, which are {groups}"
            );
            return Err(WrongCall(message).into());
        }
        Problem::Poisson => return Ok(()),
        _ if mesh.dimension() < dimension => format!(
            "a solid must fill its space, but this mesh has {}D cells in {dimension}D",
            mesh.dimension()
        ),
        _ if !(dimension..=3).contains(&forces) || !is_planar(&arguments.load) => {
            let message = format!(
                "a solid in {dimension}D needs a body force of {dimension} numbers, such as --load {}-1",
                "0,".repeat(dimension - 1)
            );
            return Err(WrongCall(message).into());
        }
        _ => return Ok(()),
    };
    Err(fault.into())
}

/// Refuses a problem whose vectors or numbering could not fit, before the mesh is refined.
pub fn check_size(arguments: &Arguments, mesh: &Mesh, backend: &Backend) -> Outcome {
    let dimension = mesh.dimension() as i32;
    // A box of p^d unknowns is one tensor cell, two triangles or prisms, or six tetrahedra.
    let boxes = mesh.blocks().iter().map(|block| match block.cell() {
        Cell::Tetrahedron => block.len() as f64 / 6.0,
        Cell::Triangle | Cell::Prism => block.len() as f64 / 2.0,
        _ => block.len() as f64,
    });
    let cells = boxes.sum::<f64>() * 2_f64.powf(arguments.refine as f64).powi(dimension);
    if cells > MAX_ENTITIES as f64 {
        // Refinement names that limit.
        return Ok(());
    }
    let components = if arguments.problem == Problem::Poisson { 1.0 } else { dimension.into() };
    let ranks = backend.communicator().map_or(1, |world| world.size()) as f64;
    let nodes = cells * (arguments.order as f64).powi(dimension);
    // At the least: the nodes' numbers, eight vectors, and what assembles and solves order 1.
    let vectors = if backend.resource().starts_with("/cpu") { 64.0 * components } else { 0.0 };
    let matrix = 60.0 * cells * 3_f64.powi(dimension) * components * components;
    ensure_host_memory((((8.0 + vectors) * nodes + matrix) / ranks) as u128).map_err(|error| {
        format!("{:.1e} unknowns are too many: {error}", nodes * components).into()
    })
}

pub fn space(arguments: &Arguments, backend: &Backend, mesh: &Mesh) -> Outcome<FunctionSpace> {
    let mut space = FunctionSpace::h1(backend, mesh, arguments.order)?;
    if arguments.problem != Problem::Poisson {
        space = space.with_vector_components()?;
    }
    Ok(space.with_fixed(&arguments.fixed)?)
}

pub fn solve(
    arguments: &Arguments,
    space: &FunctionSpace,
    watch: &mut Stopwatch,
    output: &mut Output,
) -> Outcome<Solution> {
    output.progress(format_args!("setting up for {} unknowns", space.total_len()));
    let operator = operator(arguments, space)?;
    let f = load(arguments, space)?;
    let is_linear = arguments.problem != Problem::NeoHookean;
    let mut is_set_up = false;
    let show = |progress: &Progress| {
        if !std::mem::replace(&mut is_set_up, true) {
            watch.lap("setup");
        }
        output.progress(progress);
    };
    let solver =
        Solver::new(&operator, space).right_hand_side(&f).tolerance(arguments.rtol).monitor(show);
    let solver = solver.method(arguments.solver.into()).max_iterations(arguments.max_iterations);

    let solution = if is_linear {
        let mut solver = solver;

        let u = solver.solve()?;
        let report = solver.report();
        Solution {
            work: f.dot(&u)?,
            u,
            solver: report.solver.clone(),
            iterations: report.iterations(),
            newton_iterations: None,
            residuals: residuals(1.0, report).collect(),
        }
    } else {
        let u = Shared::new(space.zeros()?);
        let steps = solver.newton(&u)?.ramp(arguments.steps.map_or(1, usize::from), |_| Ok(()))?;
        let u = u.read()?.try_clone()?;
        Solution {
            work: f.dot(&u)?,
            u,
            solver: steps.last().map(|step| step.report.solver.clone()).unwrap_or_default(),
            iterations: steps.iter().map(|step| step.linear_iterations).sum(),
            newton_iterations: Some(steps.iter().map(|step| step.report.iterations()).sum()),
            residuals: steps.iter().flat_map(|step| residuals(step.load, &step.report)).collect(),
        }
    };
    watch.lap("solve");
    Ok(solution)
}

fn residuals(load: f64, report: &Report) -> impl Iterator<Item = Value> {
    report.history.iter().map(move |Progress { iteration, residual, .. }| {
        json!({ "load": load, "iteration": iteration, "residual": residual })
    })
}

/// Calls a function whose const parameter is a number from 1 to 3.
macro_rules! of_size {
    ($size:expr, $($function:ident)::+ ($($argument:expr),*)) => {
        match $size {
            1 => $($function)::+::<1>($($argument),*),
            2 => $($function)::+::<2>($($argument),*),
            _ => $($function)::+::<3>($($argument),*),
        }
    };
}

fn operator(arguments: &Arguments, space: &FunctionSpace) -> fem::Result<Operator> {
    let dimension = space.mesh().space_dimension();
    let material = gallery::Elastic {
        young: arguments.young.unwrap_or(1.0),
        poisson: arguments.poisson_ratio.unwrap_or(0.3),
    };
    let solid: [&dyn Bind; 3] = [space, &material, space];
    let (function, data): (_, &[&dyn Bind]) = match arguments.problem {
        Problem::Poisson => (of_size!(dimension, gallery::laplace::qfunction())?, &[space, space]),
        Problem::Elasticity => {
            (of_size!(dimension, gallery::linear_elasticity::qfunction())?, &solid)
        }
        Problem::NeoHookean => (of_size!(dimension, gallery::neo_hookean::qfunction())?, &solid),
    };
    Ok(Operator::new(space.backend(), (&function, data))?)
}

fn load(arguments: &Arguments, space: &FunctionSpace) -> quadrille::Result<Vector> {
    fn uniform<const N: usize>(force: &[f64], out: &FunctionSpace) -> quadrille::Result<Vector> {
        let force = &SVector::<f64, N>::from_fn(|axis, _| force[axis]);
        Operator::new(out.backend(), gallery::vector_load::Fields::<N> { force, out })?.evaluate()
    }
    let force = if arguments.problem == Problem::Poisson { &[1.0] } else { &arguments.load[..] };
    of_size!(space.components(), uniform(force, space))
}
