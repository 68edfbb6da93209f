//! `quadrille bakeoff`: the six CEED bake-off problems.

mod cube;
mod problem;

use clap::ValueEnum;
use quadrille::fem::{self, solve::Krylov};
use quadrille::{Assembler, Backend, Factors, Norm, Operator, Vector};
use serde_json::{Value, json};

use crate::arguments::{BackendArgument, count};
use crate::output::Output;
use crate::{Outcome, timing};
use cube::Shape;
use problem::{Problem, components};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    backend: BackendArgument,

    /// The problems: mass (1, 2), Laplace (3, 4), collocated Laplace (5, 6); even ones have three components
    #[arg(long, value_delimiter = ',', default_value = "1,2,3,4,5,6", value_parser = clap::value_parser!(u8).range(1..=6))]
    bp: Vec<u8>,

    /// The polynomial orders
    #[arg(long, value_delimiter = ',', default_value = "1,2,3,4,5,6,7,8")]
    order: Vec<usize>,

    /// How the unit cube is deformed
    #[arg(long, default_value = "trilinear")]
    geometry: Shape,

    /// The number of cells along each edge
    #[arg(long, value_parser = count, conflicts_with = "dofs", required_unless_present = "dofs")]
    cells: Option<usize>,

    /// Roughly how many unknowns there are
    #[arg(long, value_parser = count)]
    dofs: Option<usize>,

    /// What to do with each operator
    #[arg(long, default_value = "apply")]
    task: Task,

    /// Whether geometric factors are stored, or recomputed in each apply
    #[arg(long, default_value = "auto")]
    factors: FactorsArgument,
}

#[derive(Clone, Copy, ValueEnum)]
enum Task {
    /// Print checksums of the apply and the diagonal
    Check,
    /// Print the same checksums of the assembled matrix
    CheckAssembled,
    /// Time y = A x
    Apply,
    /// Time the diagonal, and the values of the sparse matrix
    Assemble,
    /// Time an iteration of conjugate gradients, with no preconditioner
    Cg,
}

#[derive(Clone, Copy, ValueEnum)]
enum FactorsArgument {
    Stored,
    Recomputed,
    Auto,
}

impl From<FactorsArgument> for Factors {
    fn from(argument: FactorsArgument) -> Self {
        match argument {
            FactorsArgument::Stored => Self::Stored,
            FactorsArgument::Recomputed => Self::Recomputed,
            FactorsArgument::Auto => Self::Auto,
        }
    }
}

pub fn run(arguments: &Arguments, output: &mut Output) -> Outcome {
    if arguments.cells == Some(0) {
        return Err("the mesh needs at least one cell along each edge".into());
    }
    let backend = arguments.backend.open()?;
    for (&bp, &order) in
        arguments.bp.iter().flat_map(|bp| arguments.order.iter().map(move |order| (bp, order)))
    {
        output.progress(format_args!("BP{bp} at order {order}"));
        output.row(&case(arguments, &backend, bp, order)?)?;
    }
    Ok(())
}

fn case(arguments: &Arguments, backend: &Backend, bp: u8, order: usize) -> Outcome<Value> {
    let side = (arguments.dofs.unwrap_or(0) as f64 / components(bp) as f64).cbrt();
    let cells = arguments.cells.unwrap_or(((side - 1.0) / order as f64).round().max(1.0) as usize);
    let problem = Problem::new(bp, order, cells, arguments.geometry)?;
    let mut x = Vector::from_slice(backend, &problem.grid.sample(components(bp), cube::trial))?;
    let probe = matches!(arguments.task, Task::Check | Task::CheckAssembled)
        .then(|| problem.grid.sample(components(bp), cube::probe));
    let mut y = Vector::zeros(backend, x.len())?;
    x.device_read()?;
    let (first_seconds, operator) = timing::once(backend, || {
        let operator = problem.operator(backend, arguments.factors.into())?;
        operator.apply(&x, &mut y)?;
        Ok(operator)
    })?;
    let probe = probe.unwrap_or_default();
    let results = match arguments.task {
        Task::Check => {
            checksums(&x.read()?, &probe, &y.read()?, operator.diagonal()?.norm(Norm::One)?)
        }
        Task::CheckAssembled => check_assembled(&operator, &x.read()?, &probe)?,
        Task::Apply => {
            let seconds = timing::typical(backend, || Ok(operator.apply(&x, &mut y)?))?;
            json!({ "first_seconds": first_seconds, "seconds": seconds, "mdofs_per_s": x.len() as f64 / seconds / 1e6 })
        }
        Task::Assemble => assemble(&operator)?,
        Task::Cg => conjugate_gradients(&operator, &y, &mut x)?,
    };
    let mut row = json!({
        "resource": backend.resource(),
        "geometry": name(&arguments.geometry),
        "factors": name(&arguments.factors),
        "bp": bp,
        "p": order,
        "n": cells,
        "dofs": x.len(),
    });
    results.as_object().into_iter().flatten().for_each(|(key, value)| row[key] = value.clone());
    Ok(row)
}

fn name(choice: &impl ValueEnum) -> Option<String> {
    choice.to_possible_value().map(|value| value.get_name().into())
}

fn checksums(u: &[f64], probe: &[f64], product: &[f64], trace: f64) -> Value {
    let dot = |v: &[f64]| v.iter().zip(product).map(|(a, b)| a * b).sum::<f64>();
    json!({ "energy": dot(u), "probe": dot(probe), "norm": dot(product).sqrt(), "trace": trace })
}

fn check_assembled(operator: &Operator, u: &[f64], probe: &[f64]) -> Outcome<Value> {
    let (matrix, mut product, mut trace) = (operator.assemble()?, vec![0.0; u.len()], 0.0);
    for ((row, column), value) in matrix.indices().zip(matrix.values().read()?.iter()) {
        product[row] += value * u[column];
        trace += if row == column { value.abs() } else { 0.0 };
    }
    Ok(checksums(u, probe, &product, trace))
}

fn assemble(operator: &Operator) -> Outcome<Value> {
    let (backend, diagonal) = (operator.backend(), Assembler::diagonal(operator)?);
    let (mut values, mut matrix) = (diagonal.values()?, operator.assemble()?);
    Ok(json!({
        "diagonal_seconds": timing::typical(backend, || Ok(diagonal.assemble(&mut values)?))?,
        "matrix_seconds": timing::typical(backend, || Ok(matrix.refill()?))?,
    }))
}

/// Times 30 iterations from zero, less the first residual; fewer if the problem is solved sooner.
fn conjugate_gradients(operator: &Operator, b: &Vector, x: &mut Vector) -> Outcome<Value> {
    let mut cg = Krylov::cg().max_iterations(30);
    x.fill(0.0)?;
    let iterations = match cg.solve_plain(operator, b, x) {
        Ok(report) | Err(fem::Error::NotConverged { report, .. }) => report.iterations().max(1),
        Err(error) => return Err(error.into()),
    };
    let mut time = |iterations| {
        timing::typical(operator.backend(), || {
            x.fill(0.0)?;
            Ok(cg.iterate(operator, None, b, x, iterations).map(drop)?)
        })
    };
    let seconds = (time(iterations)? - time(0)?) / iterations as f64;
    Ok(json!({ "seconds": seconds, "mdofs_per_s": b.len() as f64 / seconds / 1e6 }))
}
