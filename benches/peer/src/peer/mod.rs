//! libCEED's side of a case. `libceed/driver.c` is the other end of the pipes.

mod build;

use std::path::PathBuf;
use std::process::Command;

use quadrille::{Cell, Element, Quadrature, Quantity};

use crate::Outcome;
use crate::pipe::Process;
use crate::problem::{MATERIAL, Nodes, Problem};
use crate::row::{Domain, Fusion, Task};
pub use build::{BuildArguments, build};

const PREPARE: i32 = 0;
const RUN: i32 = 1;
const RELEASE: i32 = 2;

#[derive(clap::Args)]
pub struct Directory {
    /// Where libCEED and its driver are built
    #[arg(long = "directory", default_value = "target/peer", env = "QUADRILLE_PEER_DIR")]
    path: PathBuf,
}

impl Directory {
    /// The file that lists the backends which were built, one to a line.
    fn list(&self) -> PathBuf {
        self.path.join("backends.txt")
    }

    /// libCEED's fastest backends for a kind of mesh, of those that were built.
    pub fn resources(&self, on_gpu: bool, domain: &Domain) -> Outcome<Vec<String>> {
        let built = std::fs::read_to_string(self.list())
            .map_err(|_| format!("libCEED is not built in {}; run `build`", self.path.display()))?;
        let wanted = match (on_gpu, domain) {
            (false, _) => "/cpu/",
            // The generating backend of this release takes only tensor bases.
            (true, Domain::Tetrahedra) => "/gpu/cuda/ref",
            (true, _) => "/gpu/cuda/gen",
        };
        let found: Vec<_> =
            built.lines().filter(|name| name.starts_with(wanted)).map(String::from).collect();
        if found.is_empty() {
            return Err(format!("libCEED was built without {wanted}; build with --cuda").into());
        }
        Ok(found)
    }
}

/// A process that runs one libCEED backend, on one problem at a time.
pub struct Driver {
    pub resource: String,
    pub process: Process,
}

/// What a library says once it has done a task for the first time.
pub struct First {
    pub seconds: f64,
    pub device_bytes: f64,
    pub result: Vec<f64>,
}

impl First {
    pub fn receive(process: &mut Process) -> Outcome<Self> {
        let [seconds, device_bytes] = process.receive_exactly()?;
        Ok(Self { seconds, device_bytes, result: process.receive()? })
    }
}

impl Driver {
    pub fn start(
        directory: &Directory,
        resource: &str,
        variables: &[(&str, &str)],
    ) -> Outcome<Self> {
        let mut command = Command::new(directory.path.join("driver"));
        command.arg(resource).envs(variables.iter().copied());
        let process = Process::start(format!("libCEED's {resource}"), &mut command)?;
        Ok(Self { resource: resource.into(), process })
    }

    /// Builds the operator and does its task once.
    pub fn prepare(&mut self, problem: &Problem, task: Task) -> Outcome<First> {
        let task = match task {
            Task::Apply | Task::First | Task::Memory => 0,
            Task::Diagonal => 1,
            Task::Matrix => 2,
        };
        let physics: i32 = match problem.form {
            Fusion::Bakeoff(1 | 2) => 0,
            Fusion::Bakeoff(_) | Fusion::Laplace => 1,
            Fusion::NeoHookean => 2,
        };
        self.process.send(&[PREPARE, task])?;
        self.process.send(&[physics])?;
        self.process.send(&[MATERIAL.lambda(), MATERIAL.mu()])?;
        self.send_nodes(&problem.field, &problem.rule)?;
        self.send_nodes(&problem.mesh, &problem.rule)?;
        for values in [&problem.coordinates, &problem.state, &problem.x] {
            self.process.send(values)?;
        }
        First::receive(&mut self.process)
    }

    /// The seconds that `calls` of the task take, until the device is idle.
    pub fn run(&mut self, calls: usize) -> Outcome<f64> {
        self.process.send(&[RUN, i32::try_from(calls)?])?;
        Ok(self.process.receive_exactly::<1>()?[0])
    }

    /// Frees the problem, and waits until that is done.
    pub fn release(&mut self) -> Outcome {
        self.process.send(&[RELEASE, 0])?;
        self.process.receive().map(drop)
    }

    /// Sends the driver's `Arrays`.
    fn send_nodes(&mut self, nodes: &Nodes, rule: &Quadrature) -> Outcome {
        let (element, rule) = tabulated(&nodes.element, rule)?;
        let dimension = element.cell().dimension();
        let width = nodes.element.len();
        let sizes = [
            nodes.offsets.len() / width,
            width,
            nodes.count,
            nodes.components,
            usize::from(dimension == 1),
            element.len(),
            rule.len(),
        ];
        let sizes = sizes.into_iter().map(i32::try_from).collect::<Result<Vec<_>, _>>()?;
        self.process.send(&sizes)?;
        self.process.send(&nodes.offsets)?;
        for quantity in [Quantity::Value, Quantity::Gradient] {
            self.process.send(element.tabulate(quantity, rule.points())?.as_slice())?;
        }
        let points = (0..dimension).flat_map(|axis| rule.points().iter().map(move |x| x[axis]));
        self.process.send(&points.collect::<Vec<_>>())?;
        self.process.send(rule.weights())
    }
}

/// The element and rule whose tables libCEED takes: those of one direction, where there is such a thing.
fn tabulated(element: &Element, rule: &Quadrature) -> Outcome<(Element, Quadrature)> {
    let tensor = element.cell().is_tensor();
    let (true, Some(points), Some(weights)) = (tensor, rule.line_points(0), rule.line_weights(0))
    else {
        return Ok((element.clone(), rule.clone()));
    };
    let nodes: Vec<_> = element.nodes()[..=element.order()].iter().map(|node| node[0]).collect();
    Ok((
        Element::lagrange_on(Cell::Line, &nodes)?,
        Quadrature::from_line(Cell::Line, points, weights)?,
    ))
}
