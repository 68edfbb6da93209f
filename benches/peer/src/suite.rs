//! Which cases each suite holds, and in which ways we run them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Outcome;
use crate::ours::{Storage, Variant};
use crate::problem::read_hexahedra;
use crate::row::{Case, Domain, Fusion, Task};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Suite {
    /// The six bake-off applies at each order
    Bakeoff,
    /// BP3 at p = 4, from a thousand unknowns up
    Sizes,
    /// From the arrays to the end of the first apply, in a fresh process
    First,
    /// The diagonal and the matrix values of BP3
    Assembly,
    /// The Laplacian on tetrahedra
    Tetrahedra,
    /// The neo-Hookean Jacobian on hexahedra
    NeoHookean,
    /// BP3 on the refined --mesh, and on a box of the same size
    Mesh,
    /// BP3 at p = 4 on more and more of the CPU's threads
    Threads,
    /// The memory that BP3 at p = 4 holds
    Memory,
}

/// Each choice replaces the suites' own.
#[derive(clap::Args)]
pub struct Choices {
    /// The bake-off problems
    #[arg(long, value_delimiter = ',', value_parser = clap::value_parser!(u8).range(1..=6))]
    bp: Vec<u8>,

    /// The polynomial orders
    #[arg(long, value_delimiter = ',', value_parser = clap::value_parser!(u8).range(1..))]
    order: Vec<u8>,

    /// Roughly how many unknowns there are
    #[arg(long, value_delimiter = ',', value_parser = positive)]
    dofs: Vec<f64>,

    /// How the box is deformed
    #[arg(long, value_delimiter = ',')]
    geometry: Vec<Domain>,

    /// What we do with geometric factors; libCEED always stores them
    #[arg(long, value_delimiter = ',')]
    factors: Vec<Storage>,

    /// The thread counts of the `threads` suite [default: powers of two, and all]
    #[arg(long, value_delimiter = ',')]
    threads: Vec<usize>,

    /// A Gmsh file of hexahedra, for the `mesh` suite
    #[arg(long)]
    pub mesh: Option<PathBuf>,
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0);
    number.ok_or("expected a positive number, such as 0.1 or 1e6")
}

fn or<T: Clone>(chosen: &[T], usual: &[T]) -> Vec<T> {
    if chosen.is_empty() { usual } else { chosen }.to_vec()
}

impl Choices {
    pub fn cases(&self, suite: Suite, on_gpu: bool) -> Outcome<Vec<Case>> {
        let forms = self.forms(suite);
        let orders = self.orders(suite);
        let tasks = tasks(suite);
        let sizes = self.sizes(suite, on_gpu);
        let mut cases = Vec::new();
        for domain in self.domains(suite) {
            for (&form, &task) in forms.iter().flat_map(|f| tasks.iter().map(move |t| (f, t))) {
                for (&order, &size) in orders.iter().flat_map(|p| sizes.iter().map(move |s| (p, s)))
                {
                    cases.push(Case {
                        form,
                        domain: domain.clone(),
                        task,
                        order: order.into(),
                        size,
                    });
                }
            }
        }
        if suite == Suite::Mesh { self.beside_mesh(cases) } else { Ok(cases) }
    }

    fn forms(&self, suite: Suite) -> Vec<Fusion> {
        let numbers: &[u8] = match suite {
            Suite::Tetrahedra => return vec![Fusion::Laplace],
            Suite::NeoHookean => return vec![Fusion::NeoHookean],
            Suite::Bakeoff => &[1, 2, 3, 4, 5, 6],
            _ => &[3],
        };
        or(&self.bp, numbers).into_iter().map(Fusion::Bakeoff).collect()
    }

    fn orders(&self, suite: Suite) -> Vec<u8> {
        let usual: &[u8] = match suite {
            Suite::Bakeoff => &[1, 2, 3, 4, 5, 6, 7, 8],
            Suite::Assembly => &[1, 2, 3],
            Suite::Tetrahedra => &[1, 2, 3, 4],
            Suite::NeoHookean => &[2, 3],
            Suite::First | Suite::Mesh => &[2, 4],
            Suite::Sizes | Suite::Threads | Suite::Memory => &[4],
        };
        or(&self.order, usual)
    }

    fn sizes(&self, suite: Suite, on_gpu: bool) -> Vec<f64> {
        let usual: &[f64] = match (suite, on_gpu) {
            (Suite::Sizes, true) => &[1e3, 1e4, 3e4, 1e5, 3e5, 1e6, 3e6, 1e7],
            (Suite::Sizes, false) => &[1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6, 3e6],
            (Suite::First, true) => &[1e4, 1e7],
            (Suite::First, false) => &[1e4, 3e6],
            (Suite::Assembly, true) => &[1e6],
            // libCEED takes seconds over a matrix even of this size.
            (Suite::Assembly, false) => &[3e4],
            (Suite::Tetrahedra, true) => &[3e6],
            (Suite::Tetrahedra, false) => &[5e5],
            (Suite::Threads, _) => &[3e7],
            (_, true) => &[1e7],
            (_, false) => &[3e6],
        };
        or(&self.dofs, usual)
    }

    fn domains(&self, suite: Suite) -> Vec<Domain> {
        match suite {
            Suite::Tetrahedra => vec![Domain::Tetrahedra],
            Suite::Bakeoff => {
                or(&self.geometry, &[Domain::Trilinear, Domain::Affine, Domain::Curved])
            }
            Suite::Mesh => or(&self.geometry, &[Domain::Trilinear])[..1].to_vec(),
            _ => or(&self.geometry, &[Domain::Trilinear]),
        }
    }

    /// Puts after each box the refinement of the file that is nearest in size, and gives the box that size.
    fn beside_mesh(&self, boxes: Vec<Case>) -> Outcome<Vec<Case>> {
        let path = self.mesh.as_ref().ok_or("the `mesh` suite needs --mesh FILE")?;
        let cells = read_hexahedra(path)?.cell_count();
        let pair = |case: Case| {
            let unrefined = (cells * case.order.pow(3) * case.form.components()) as f64;
            let times = (case.size / unrefined).log(8.0).round().max(0.0);
            let case = Case { size: unrefined * 8.0_f64.powf(times), ..case };
            [case.clone(), Case { domain: Domain::File(path.clone(), times as usize), ..case }]
        };
        Ok(boxes.into_iter().flat_map(pair).collect())
    }

    /// The ways in which we run a suite's cases. On the CPU that is on one thread, as libCEED runs.
    pub fn variants(&self, suite: Suite, resource: &str, on_gpu: bool) -> Outcome<Vec<Variant>> {
        let usual: &[Storage] = match suite {
            Suite::Bakeoff => &[Storage::Stored, Storage::Recomputed, Storage::Auto],
            Suite::First | Suite::Assembly | Suite::Threads => &[Storage::Auto],
            _ => &[Storage::Stored, Storage::Auto],
        };
        let counts = if suite == Suite::Threads { self.thread_counts()? } else { vec![1] };
        let mut variants = Vec::new();
        for storage in or(&self.factors, usual) {
            for &threads in &counts {
                let mut name = format!("{storage:?}").to_lowercase();
                if suite == Suite::Threads {
                    name += &format!(", threads = {threads}");
                }
                let resource = match (on_gpu, resource.contains(':')) {
                    (true, _) => resource.into(),
                    (false, true) => format!("{resource},threads={threads}"),
                    (false, false) => format!("{resource}:threads={threads}"),
                };
                variants.push(Variant { name, resource, storage });
            }
        }
        Ok(variants)
    }

    fn thread_counts(&self) -> Outcome<Vec<usize>> {
        let all = std::thread::available_parallelism()?.get();
        let powers = (0..).map(|power| 1 << power).take_while(|&count| count < all);
        Ok(or(&self.threads, &powers.chain([all]).collect::<Vec<_>>()))
    }
}

fn tasks(suite: Suite) -> &'static [Task] {
    match suite {
        Suite::Assembly => &[Task::Diagonal, Task::Matrix],
        Suite::First => &[Task::First],
        Suite::Memory => &[Task::Memory],
        _ => &[Task::Apply],
    }
}
