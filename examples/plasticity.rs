//! Pulls a bar past its yield stress and lets go, with a restart from a checkpoint in between.
//!
//! The material remembers its plastic strain at each point. With linear hardening the bar stays
//! longer by (σ − σ₀) / H, and thinner by half of that.
//!
//! `cargo run --release --example plasticity [RESOURCE]`

use std::path::Path;

use quadrille::gallery::{Elastic, Plastic, PlasticHistory, j2_plasticity, vector_load};
use quadrille::prelude::*;

const STEEL: Plastic =
    Plastic::new(Elastic { young: 200e3, poisson: 0.3 }, 250.0).with_hardening(10e3);
const PEAK: f64 = 300.0;

struct Bar {
    space: FunctionSpace,
    u: Shared<Vector>,
    history: PointState,
}

impl Bar {
    /// An unstrained bar that slides on three planes of symmetry.
    fn new(backend: &Backend) -> Result<Self> {
        let mesh = Mesh::cuboid(Cell::Hexahedron, &[4, 2, 2], &[0.0; 3], &[4.0, 1.0, 1.0])?;
        let mut space = FunctionSpace::h1(backend, &mesh, 2)?.with_components(3)?;
        for (component, side) in ["xmin", "ymin", "zmin"].into_iter().enumerate() {
            space = space.with_fixed_component([side], component)?;
        }
        let history = PointState::of::<PlasticHistory>(backend, &space)?;
        Ok(Self { u: Shared::new(space.zeros()?), history, space })
    }

    /// Takes the stress on the far end from one value to another.
    fn pull(&self, from: f64, to: f64) -> Result<()> {
        let Self { space, u, history } = self;
        let force = Shared::new(Vector3::zeros());
        let residual = Operator::sum([
            &j2_plasticity::on::<3>(space, history, &STEEL)?,
            &vector_load::on::<3>(&space.on_faces("xmax")?, &force)?,
        ])?;

        let stress = |load: f64| from + load * (to - from);
        let steps = Newton::new(&residual, space, u)?.committing(history).ramp(4, |load| {
            force.write()?.x = -stress(load);
            Ok(())
        })?;
        for step in &steps {
            println!("{:>5} MPa: {}", stress(step.load), step.report);
        }
        Ok(())
    }

    fn save(&self, path: &Path) -> Result<()> {
        let u = self.u.read()?;
        let mut checkpoint = Checkpoint::new(self.space.mesh());
        checkpoint.set_field("u", &self.space, &u)?;
        checkpoint.set_points("history", self.history.committed())?;
        checkpoint.write(path)
    }

    fn restore(&self, path: &Path) -> Result<()> {
        let checkpoint = Checkpoint::read(path, self.space.mesh())?;
        *self.u.write()? = checkpoint.field("u", &self.space)?;
        Ok(self.history.set(&checkpoint.points("history", self.history.committed())?)?)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let backend = Backend::new(&std::env::args().nth(1).unwrap_or("/cpu/self".into()))?;
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("bar.npz");

    let loaded = Bar::new(&backend)?;
    loaded.pull(0.0, PEAK)?;
    loaded.save(&path)?;

    let bar = Bar::new(&backend)?;
    bar.restore(&path)?;
    bar.pull(PEAK, 0.0)?;

    let strain = (PEAK - STEEL.yield_stress) / STEEL.hardening;
    let set = |[x, y, z]: [f64; 3]| [strain * x, -0.5 * strain * y, -0.5 * strain * z];
    let u = bar.u.read()?;
    let error = bar.space.l2_error(&u, set)?;
    println!("the bar keeps a strain of {strain}, to an L² error of {error:.1e}");
    assert!(error < 1e-10);
    Ok(())
}
