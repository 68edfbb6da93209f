//! A run that is stopped and restarted from a checkpoint ends where an unbroken one does.

use quadrille::fem::output::Checkpoint;
use quadrille::fem::solve::Newton;
use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::gallery::{Elastic, Plastic, j2_plasticity, vector_load};
use quadrille::nalgebra::Vector3;
use quadrille::{Backend, Cell, Operator, PointState, Shared, Vector};

use crate::harness::{Outcome, assert_close};
use crate::spaces::host;

on_every_backend!(an_elastoplastic_run_restarts_on_another_backend);

const METAL: Plastic = Plastic {
    elastic: Elastic { young: 1000.0, poisson: 0.3 },
    yield_stress: 1.0,
    hardening: 200.0,
    saturation: 0.0,
    rate: 0.0,
};

/// A clamped beam.
struct Beam {
    space: FunctionSpace,
    u: Shared<Vector>,
    history: PointState,
}

impl Beam {
    fn new(backend: &Backend, mesh: &Mesh) -> Outcome<Self> {
        let space =
            FunctionSpace::h1(backend, mesh, 1)?.with_components(3)?.with_fixed(["xmin"])?;
        let history = PointState::zeros(backend, space.space(), 7)?;
        Ok(Self { u: Shared::new(space.zeros()?), history, space })
    }

    fn load(&self, weight: f64) -> Outcome {
        let Self { space, u, history } = self;
        let force = &Vector3::new(0.0, 0.1 * weight, -weight);
        let b = Operator::new(space.backend(), vector_load::Fields::<3> { force, out: space })?
            .evaluate()?;
        let stress = j2_plasticity::Fields::<3> { u: space, history, material: &METAL, out: space };
        let residual = Operator::new(space.backend(), stress)?;
        Newton::new(&residual, space, u)?
            .right_hand_side(&b)
            .committing(history)
            .tolerance(1e-12)
            .solve()?;
        Ok(())
    }

    fn displacement(&self) -> Outcome<Vec<f64>> {
        Ok(self.space.export(&*self.u.read()?)?)
    }
}

fn an_elastoplastic_run_restarts_on_another_backend(backend: &Backend) -> Outcome {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("beam.npz");
    let mesh = Mesh::cuboid(Cell::Hexahedron, &[2, 1, 2], &[0.0; 3], &[2.0, 1.0, 1.0])?;
    let unbroken = Beam::new(&host(), &mesh)?;
    unbroken.load(0.4)?;
    let mut checkpoint = Checkpoint::new(&mesh);
    checkpoint.set_field("u", &unbroken.space, &*unbroken.u.read()?)?;
    checkpoint.set_points("history", unbroken.history.committed())?;
    checkpoint.write(&path)?;
    let peak = unbroken.displacement()?;
    unbroken.load(0.2)?;

    let restarted = Beam::new(backend, &mesh.reordered())?;
    let checkpoint = Checkpoint::read(&path, restarted.space.mesh())?;
    *restarted.u.write()? = checkpoint.field("u", &restarted.space)?;
    restarted.history.set(&checkpoint.points("history", restarted.history.committed())?)?;
    restarted.load(0.2)?;

    let end = unbroken.displacement()?;
    assert_close(&restarted.displacement()?, &end, 1e-9);
    // An elastic beam would have come half way back.
    let size = |u: &[f64]| u.iter().map(|entry| entry.abs()).sum::<f64>();
    assert!(size(&end) > 0.6 * size(&peak), "{} of {}", size(&end), size(&peak));
    Ok(())
}
