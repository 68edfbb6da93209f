//! Solves Poisson's equation at order 1 on one core, with our algebraic multigrid and with hypre's BoomerAMG.
//!
//! Our time covers the operator, its matrix, the set-up and the solve. hypre is given the matrix, and runs with
//! each of several settings. Both answers must have a true residual within the tolerance. Times are processor
//! seconds, as Linux counts them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Parser;
use quadrille::fem::mesh::CellBlock;
use quadrille::fem::solve::{Krylov, Multigrid};
use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::gallery::{laplace, load};
use quadrille::{Backend, Norm, Operator, Vector};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const TOLERANCE: f64 = 1e-8;

/// BoomerAMG's strength threshold, and its levels of aggressive coarsening. Its manual advises 0.5 in three
/// dimensions, and one aggressive level to save time and memory; 0.25 is its default.
const SETTINGS: [(f64, usize); 4] = [(0.5, 0), (0.5, 1), (0.25, 0), (0.25, 1)];

/// Measures algebraic multigrid beside hypre's. It needs `mpicc` and hypre.
#[derive(Parser)]
struct Arguments {
    /// A Gmsh mesh in three dimensions, whose whole boundary is fixed
    mesh: PathBuf,
    /// How often to refine it
    #[arg(long, default_value_t = 3)]
    refine: usize,
    /// How often to run each solver; the fastest run counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The directory of hypre's headers
    #[arg(long, default_value = "/usr/include/hypre")]
    include: PathBuf,
}

struct Timing {
    iterations: usize,
    set_up: f64,
    solve: f64,
}

impl Timing {
    fn total(&self) -> f64 {
        self.set_up + self.solve
    }
}

/// The same cells with the first of each block last, so that none are seen to be the children of a coarser one.
fn without_parents(mesh: &Mesh) -> Outcome<Mesh> {
    let mut blocks = Vec::new();
    for block in mesh.blocks() {
        let mut nodes = block.nodes().to_vec();
        nodes.rotate_left(block.nodes().len() / block.len());
        blocks.push(CellBlock::new(block.cell(), block.order(), nodes)?);
    }
    Ok(Mesh::new(3, mesh.coordinates().to_vec(), blocks)?
        .with_boundary_group("boundary", |_| true)?)
}

/// The processor seconds of this thread, on which a backend with one thread does everything.
fn seconds() -> Outcome<f64> {
    // Yielding brings the count up to date.
    std::thread::yield_now();
    let statistics = fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(statistics.split(' ').next().unwrap_or_default().parse::<f64>()? * 1e-9)
}

fn laplacian(space: &FunctionSpace) -> Outcome<Operator> {
    Ok(Operator::new(space.backend(), laplace::Fields::<3> { u: space, out: space })?)
}

fn check(a: &Operator, b: &Vector, x: &Vector) -> Outcome {
    let mut residual = a.applied(x)?;
    residual.axpy(-1.0, b)?;
    let relative = residual.norm(Norm::Two)? / b.norm(Norm::Two)?;
    if relative <= 1.01 * TOLERANCE {
        Ok(())
    } else {
        Err(format!("a residual is {relative:e}").into())
    }
}

fn ours(space: &FunctionSpace, b: &Vector) -> Outcome<Timing> {
    let start = seconds()?;
    let a = laplacian(space)?;
    let multigrid = Multigrid::new(&a, space)?;
    let middle = seconds()?;
    let mut x = space.zeros()?;
    let report = Krylov::cg().tolerance(TOLERANCE).solve(&a, &multigrid, b, &mut x)?;
    let end = seconds()?;
    check(&a, b, &x)?;
    Ok(Timing { iterations: report.iterations(), set_up: middle - start, solve: end - middle })
}

/// What a command printed, if it succeeded.
fn output(command: &mut Command) -> Outcome<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("{name}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{name} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// Builds the driver in `directory`, and writes the system there for it.
fn prepare(directory: &Path, include: &Path, a: &Operator, b: &Vector) -> Outcome {
    fs::write(directory.join("driver.c"), include_str!("driver.c"))?;
    let mut compiler = Command::new("mpicc");
    compiler
        .args(["-O2", "driver.c", "-o", "driver", "-lHYPRE", "-I"])
        .arg(std::path::absolute(include)?);
    output(compiler.current_dir(directory))?;
    let matrix = a.assemble()?;
    let mut integers = vec![u32::try_from(b.len())?, u32::try_from(matrix.columns().len())?];
    integers.extend(matrix.row_offsets().windows(2).map(|ends| (ends[1] - ends[0]) as u32));
    let values = matrix.values().read()?;
    let load = b.read()?;
    let parts: [&[u8]; 4] = [
        bytemuck::cast_slice(&integers),
        bytemuck::cast_slice(matrix.columns()),
        bytemuck::cast_slice(&values),
        bytemuck::cast_slice(&load),
    ];
    Ok(fs::write(directory.join("system"), parts.concat())?)
}

fn hypre(
    directory: &Path,
    (threshold, aggressive): (f64, usize),
    a: &Operator,
    b: &Vector,
) -> Outcome<Timing> {
    let mut driver = Command::new(directory.join("driver"));
    driver.current_dir(directory).env("OMP_NUM_THREADS", "1").env("OPENBLAS_NUM_THREADS", "1");
    driver.args([
        "system",
        "solution",
        &TOLERANCE.to_string(),
        &threshold.to_string(),
        &aggressive.to_string(),
    ]);
    let printed = output(&mut driver)?;
    let [iterations, set_up, solve] = printed.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(format!("the driver printed {printed:?}").into());
    };
    let bytes = fs::read(directory.join("solution"))?;
    let solution: Vec<_> =
        bytes.as_chunks().0.iter().map(|&word| f64::from_ne_bytes(word)).collect();
    check(a, b, &Vector::from_slice(a.backend(), &solution)?)?;
    Ok(Timing { iterations: iterations.parse()?, set_up: set_up.parse()?, solve: solve.parse()? })
}

fn main() -> Outcome {
    let arguments = Arguments::parse();
    let backend = Backend::new("/cpu/self:threads=1")?;
    let mesh = without_parents(&Mesh::read(&arguments.mesh)?.refined(arguments.refine)?)?;
    let space = &FunctionSpace::h1(&backend, &mesh, 1)?.with_fixed(["boundary"])?;
    let a = &laplacian(space)?;
    let b = &Operator::new(&backend, load::Fields { source: &1.0, out: space })?.evaluate()?;
    let directory = tempfile::tempdir()?;
    prepare(directory.path(), &arguments.include, a, b)?;

    // The solvers take turns, so that a slow spell of the machine falls on all of them.
    let mut runs: [Vec<Timing>; 1 + SETTINGS.len()] = Default::default();
    for _ in 0..arguments.runs {
        runs[0].push(ours(space, b)?);
        for (runs, settings) in runs[1..].iter_mut().zip(SETTINGS) {
            runs.push(hypre(directory.path(), settings, a, b)?);
        }
    }
    let fastest =
        runs.iter().filter_map(|runs| runs.iter().min_by(|a, b| a.total().total_cmp(&b.total())));
    let fastest: Vec<_> = fastest.collect();
    let names = SETTINGS.map(|(threshold, aggressive)| {
        format!("hypre, threshold {threshold}, {aggressive} aggressive")
    });
    println!("{} unknowns\n", space.len());
    println!(
        "| Solver | Iterations | Set-up | Solve | Both | Over ours |\n|---|---|---|---|---|---|"
    );
    for (name, timing) in ["quadrille".into()].iter().chain(&names).zip(&fastest) {
        let Timing { iterations, set_up, solve } = timing;
        let total = timing.total();
        let ratio = total / fastest[0].total();
        println!("| {name} | {iterations} | {set_up:.3} | {solve:.3} | {total:.3} | {ratio:.2} |");
    }
    Ok(())
}
