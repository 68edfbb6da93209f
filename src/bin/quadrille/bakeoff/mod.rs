//! `quadrille bakeoff`: the six CEED bake-off problems.

mod cube;
mod problem;
mod share;

use clap::ValueEnum;
use quadrille::fem::{self, solve::Krylov};
use quadrille::{Assembler, Backend, CsrMatrix, Factors, Norm, Operator, Vector};
use serde_json::{Value, json};

use crate::arguments::{BackendArgument, count, order};
use crate::output::{Output, WrongCall};
use crate::{Outcome, ranks, timing};
use cube::Shape;
use problem::{Problem, components};
use share::Share;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    backend: BackendArgument,

    /// The problems: mass (1, 2), Laplace (3, 4), collocated Laplace (5, 6); even ones have three components
    #[arg(long, value_delimiter = ',', default_value = "1,2,3,4,5,6", value_parser = clap::value_parser!(u8).range(1..=6))]
    bp: Vec<u8>,

    /// The polynomial orders
    #[arg(long, value_delimiter = ',', default_value = "1,2,3,4,5,6,7,8", value_parser = order)]
    order: Vec<usize>,

    /// How the unit cube is deformed
    #[arg(long, default_value = "trilinear")]
    geometry: Shape,

    /// The number of cells along each edge; give this or --dofs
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
        return Err(WrongCall("the mesh needs at least one cell along each edge".into()).into());
    }
    let backend = ranks::across(arguments.backend.open()?)?;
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
    let is_check = matches!(arguments.task, Task::Check | Task::CheckAssembled);
    let factors = arguments.factors.into();
    let width = components(bp);
    let (x, probe, build): (_, _, Box<dyn FnOnce() -> Outcome<Operator>>) =
        match backend.communicator() {
            None => {
                let problem = Problem::new(bp, order, cells, arguments.geometry)?;
                let x = Vector::from_slice(backend, &problem.grid.sample(width, cube::trial));
                let probe = is_check.then(|| problem.grid.sample(width, cube::probe));
                (x, probe, Box::new(move || problem.operator(backend, factors)))
            }
            Some(world) => {
                let share = Share::new(world, order, cells, arguments.geometry)?;
                let x = Vector::from_slice(backend, &share.sample(width, cube::trial));
                let probe = is_check.then(|| share.sample(width, cube::probe));
                let space = move || share.space(backend, &problem::rule(bp, order)?, width);
                (x, probe, Box::new(move || problem::operator(backend, bp, &space()?, factors)))
            }
        };
    let mut x = x?;
    let probe = probe.unwrap_or_default();
    let mut y = Vector::zeros(backend, x.len())?;
    let dofs = ranks::total(backend, x.len() as f64)?;
    x.device_read()?;
    let (first_seconds, operator) = timing::once(backend, || {
        let operator = build()?;
        operator.apply(&x, &mut y)?;
        Ok(operator)
    })?;
    let results = match arguments.task {
        Task::Check => {
            let u = whole(backend, &x.read()?)?;
            let product = whole(backend, &y.read()?)?;
            checksums(&u, &whole(backend, &probe)?, &product, operator.diagonal()?.norm(Norm::One)?)
        }
        Task::CheckAssembled => check_assembled(&operator, &x.read()?, &probe)?,
        Task::Apply => {
            let seconds = timing::typical(backend, || Ok(operator.apply(&x, &mut y)?))?;
            json!({ "first_seconds": first_seconds, "seconds": seconds, "mdofs_per_s": dofs / seconds / 1e6 })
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
        "dofs": dofs as u64,
    });
    if let Some(world) = backend.communicator() {
        row["ranks"] = json!(world.size());
    }
    for (key, value) in results.as_object().into_iter().flatten() {
        row[key] = value.clone();
    }
    Ok(row)
}

fn name(choice: &impl ValueEnum) -> Option<String> {
    choice.to_possible_value().map(|value| value.get_name().into())
}

fn checksums(u: &[f64], probe: &[f64], product: &[f64], trace: f64) -> Value {
    let dot = |v: &[f64]| v.iter().zip(product).map(|(a, b)| a * b).sum::<f64>();
    json!({ "energy": dot(u), "probe": dot(probe), "norm": dot(product).sqrt(), "trace": trace })
}

/// A check is small, so each rank can take a vector whole.
fn whole(backend: &Backend, own: &[f64]) -> Outcome<Vec<f64>> {
    Ok(backend.communicator().map_or_else(|| Ok(own.to_vec()), |world| world.concatenate(own))?)
}

/// The matrix of this rank's cells, and the global number of each of its rows and columns.
fn own_matrix(operator: &Operator) -> Outcome<(CsrMatrix, Option<Vec<i64>>)> {
    if operator.backend().communicator().is_none() {
        return Ok((operator.assemble()?, None));
    }
    let part = operator.rank_part()?;
    Ok((part.operator.assemble()?, Some(part.rows)))
}

fn check_assembled(operator: &Operator, u: &[f64], probe: &[f64]) -> Outcome<Value> {
    let backend = operator.backend();
    let (matrix, numbers) = own_matrix(operator)?;
    let u = whole(backend, u)?;
    let probe = whole(backend, probe)?;
    let global = |index: usize| numbers.as_ref().map_or(index, |numbers| numbers[index] as usize);
    let [mut product, mut diagonal] = [(); 2].map(|()| vec![0.0; u.len()]);
    for ((row, column), value) in matrix.indices().zip(matrix.values().read()?.iter()) {
        product[global(row)] += value * u[global(column)];
        diagonal[global(row)] += if global(row) == global(column) { *value } else { 0.0 };
    }
    if let Some(world) = backend.communicator() {
        world.sum(&mut product).and_then(|()| world.sum(&mut diagonal))?;
    }
    Ok(checksums(&u, &probe, &product, diagonal.iter().map(|entry| entry.abs()).sum()))
}

fn assemble(operator: &Operator) -> Outcome<Value> {
    let backend = operator.backend();
    let diagonal = Assembler::diagonal(operator)?;
    let mut values = diagonal.values()?;
    let mut matrix = own_matrix(operator)?.0;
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
    Ok(
        json!({ "seconds": seconds, "mdofs_per_s": ranks::total(b.backend(), b.len() as f64)? / seconds / 1e6 }),
    )
}
