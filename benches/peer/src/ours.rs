//! Our side of a case, as an application with its own mesh would write it.

use std::time::Instant;

use quadrille::gallery::{laplace, mass, neo_hookean, vector_laplace, vector_mass};
use quadrille::gpu::Gpu;
use quadrille::{
    Assembler, Backend, Basis, CsrMatrix, Factors, Geometry, Layout, Operator, Restriction, Shared,
    Space, Vector,
};
use serde::{Deserialize, Serialize};

use crate::Outcome;
use crate::problem::{MATERIAL, Nodes, Problem};
use crate::row::{Fusion, Task};

/// What becomes of geometric factors, and of the state of a linearisation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, clap::ValueEnum)]
pub enum Storage {
    Stored,
    Recomputed,
    Auto,
}

/// One way for us to run a case.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variant {
    pub name: String,
    pub resource: String,
    pub storage: Storage,
}

enum Work {
    Apply,
    Diagonal(Assembler),
    Matrix(CsrMatrix),
}

/// An operator that has done its task once.
pub struct Prepared {
    pub operator: Operator,
    pub first_seconds: f64,
    work: Work,
    x: Vector,
    output: Vector,
}

impl Prepared {
    pub fn new(variant: &Variant, problem: Problem, task: Task) -> Outcome<Self> {
        let backend = &Backend::new(&variant.resource)?;
        let x = Vector::from_slice(backend, &problem.x)?;
        let output = Vector::zeros(backend, problem.x.len())?;
        x.device_read()?;
        backend.synchronize()?;
        let start = Instant::now();
        let operator = operator(backend, problem)?.with_factors(match variant.storage {
            Storage::Stored => Factors::Stored,
            Storage::Recomputed => Factors::Recomputed,
            Storage::Auto => Factors::Auto,
        });
        let work = match task {
            Task::Diagonal => Work::Diagonal(Assembler::diagonal(&operator)?),
            Task::Matrix => Work::Matrix(CsrMatrix::new(&operator)?),
            Task::Apply | Task::First | Task::Memory => Work::Apply,
        };
        let mut prepared = Self { operator, first_seconds: 0.0, work, x, output };
        prepared.run(1)?;
        Ok(Self { first_seconds: start.elapsed().as_secs_f64(), ..prepared })
    }

    /// The seconds that `calls` of the task take, until the device is idle.
    pub fn run(&mut self, calls: usize) -> Outcome<f64> {
        let start = Instant::now();
        for _ in 0..calls {
            match &mut self.work {
                Work::Apply => self.operator.apply(&self.x, &mut self.output)?,
                Work::Diagonal(assembler) => assembler.assemble(&mut self.output)?,
                Work::Matrix(matrix) => matrix.refill()?,
            }
        }
        self.operator.backend().synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    }

    /// The output, or for a matrix its product with x.
    pub fn result(&self) -> Outcome<Vec<f64>> {
        let Work::Matrix(matrix) = &self.work else { return Ok(self.output.to_vec()?) };
        let x = self.x.read()?;
        let mut product = vec![0.0; self.x.len()];
        for ((row, column), value) in matrix.indices().zip(matrix.values().read()?.iter()) {
            product[row] += value * x[column];
        }
        Ok(product)
    }

    /// The device memory in use, which is none on the host's own backends.
    pub fn device_bytes(&self) -> usize {
        Gpu::new(self.operator.backend()).map_or(0, |gpu| gpu.statistics().live_bytes)
    }
}

fn restriction(nodes: Nodes) -> Outcome<Restriction> {
    let layout = Layout::blocked(nodes.count, nodes.components);
    Ok(Restriction::new(nodes.offsets, nodes.element.len(), layout)?)
}

fn operator(backend: &Backend, problem: Problem) -> Outcome<Operator> {
    let Problem { form, rule, field, mesh, coordinates, state, .. } = problem;
    let basis = Basis::new(&field.element, &rule)?;
    let mapping = mesh.element.clone();
    let coordinates = Shared::new(Vector::from_slice(backend, &coordinates)?);
    let geometry = Geometry::new(&coordinates, restriction(mesh)?, mapping)?;
    let u = &Space::new(restriction(field)?, basis)?.with_geometry(&geometry)?;
    Ok(match form {
        Fusion::Bakeoff(1) => Operator::new(backend, mass::Fields { u, out: u }),
        Fusion::Bakeoff(2) => Operator::new(backend, vector_mass::Fields::<3> { u, out: u }),
        Fusion::Bakeoff(3 | 5) | Fusion::Laplace => {
            Operator::new(backend, laplace::Fields::<3> { u, out: u })
        }
        Fusion::Bakeoff(_) => Operator::new(backend, vector_laplace::Fields::<3, 3> { u, out: u }),
        Fusion::NeoHookean => {
            Operator::new(backend, neo_hookean::Fields::<3> { u, material: &MATERIAL, out: u })?
                .linearize(&Shared::new(Vector::from_slice(backend, &state)?))
        }
    }?)
}

/// The bytes per second of a resource's memory: the best of a few copies and axpys of `bytes`,
/// counting what each reads and writes.
pub fn bandwidth(resource: &str, bytes: usize) -> Outcome<f64> {
    let backend = &Backend::new(resource)?;
    let len = bytes / size_of::<f64>();
    let mut x = Vector::zeros(backend, len)?;
    let mut y = Vector::zeros(backend, len)?;
    x.fill(1.0)?;
    let mut best = 0.0_f64;
    for passes in [2, 3].repeat(4) {
        backend.synchronize()?;
        let start = Instant::now();
        if passes == 2 { y.copy_from(&x) } else { y.axpy(0.5, &x) }?;
        backend.synchronize()?;
        best = best.max((passes * bytes) as f64 / start.elapsed().as_secs_f64());
    }
    Ok(best)
}
