//! Files that several ranks write, and read back.

use quadrille::fem::output::{Checkpoint, TimeSeries, Vtu};
use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::field::{Position, Stored};
use quadrille::{Cell, Communicator, Operator, PointData, qfunction};

use super::wave;
use crate::harness::{Outcome, assert_close, assert_refused};
use crate::spaces::{host, mixed_solid};

#[test]
fn each_rank_with_cells_writes_a_piece() -> Outcome {
    let directory = tempfile::tempdir()?;
    for outcome in Communicator::run_on_threads(3, |world| {
        let backend = host().across(world)?;
        let whole = Mesh::unit_box(Cell::Triangle, 1)?;
        assert_refused(FunctionSpace::h1(&backend, &whole, 1), &["Mesh::distributed"]);
        let space = FunctionSpace::h1(&backend, &whole.distributed(&backend, 1)?, 2)?;
        let u = space.interpolate(|[x, ..]| x)?;
        Vtu::new(space.mesh()).field("u", &space, &u).write(directory.path().join("u.vtu"))
    }) {
        outcome?;
    }
    let index = std::fs::read_to_string(directory.path().join("u.pvtu"))?;
    assert!(index.contains("<Piece Source=\"u_1.vtu\"/>\n<Piece Source=\"u_2.vtu\"/>"), "{index}");
    assert!(index.contains("<PDataArray type=\"Float64\" Name=\"u\""), "{index}");
    assert_eq!(std::fs::read_dir(&directory)?.count(), 3);
    Ok(())
}

#[qfunction]
fn abscissa(x: Position<3>) -> Stored<f64> {
    Stored(x.0[0] + x.0[1] * x.0[2])
}

#[test]
fn a_checkpoint_restarts_on_another_number_of_ranks() -> Outcome {
    let directory = tempfile::tempdir()?;
    let mesh = mixed_solid()?;
    let path = |ranks: usize| directory.path().join(format!("{ranks}.npz"));
    for (before, ranks) in [(None, 3), (Some(3), 2), (Some(2), 1), (Some(1), 4)] {
        for outcome in Communicator::run_on_threads(ranks, |world| {
            let backend = host().across(world)?;
            let space = FunctionSpace::h1(&backend, &mesh.distributed(&backend, 1)?, 2)?;
            let u = space.interpolate(|x| wave(x)[0])?;
            let faces = &space.on_boundary()?;
            let data = PointData::zeros(&backend, faces, 1)?;
            Operator::new(&backend, abscissa::Fields { x: faces, out: &data })?.evaluate()?;
            if let Some(before) = before {
                let read = Checkpoint::read(path(before), space.mesh())?;
                assert_close(&read.field("u", &space)?.to_vec()?, &u.to_vec()?, 1e-14);
                assert_close(&read.points("x", &data)?, &data.to_vec()?, 1e-14);
            }
            let mut checkpoint = Checkpoint::new(space.mesh());
            checkpoint.set_field("u", &space, &u)?;
            checkpoint.set_points("x", &data)?;
            assert_close(&checkpoint.field("u", &space)?.to_vec()?, &u.to_vec()?, 1e-14);
            // The first rank's failure is everyone's, and the run can go on.
            assert_refused(checkpoint.write(directory.path().join("absent/run.npz")), &["run.npz"]);
            checkpoint.write(path(0))?;
            let mut again = Checkpoint::read(path(0), space.mesh())?;
            again.set_values("time", &[0.5])?;
            again.write(path(ranks))
        }) {
            outcome?;
        }
    }
    Ok(())
}

#[test]
fn a_checkpoint_longer_than_a_window_is_the_file_of_one_rank() -> Outcome {
    let directory = tempfile::tempdir()?;
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 5)?;
    let path = |ranks: usize| directory.path().join(format!("{ranks}.npz"));
    for ranks in [1, 3] {
        for outcome in Communicator::run_on_threads(ranks, |world| {
            let backend = host().across(world)?;
            let space = FunctionSpace::discontinuous(&backend, &mesh.distributed(&backend, 2)?, 0)?;
            let tags = space.mesh().blocks().iter().flat_map(|block| block.tags());
            let values = tags.flat_map(|&tag| (0..1400).map(move |at| (tag * 1400 + at) as f64));
            let u = quadrille::Vector::from_slice(&backend, &values.collect::<Vec<_>>())?;
            let mut checkpoint = Checkpoint::new(space.mesh());
            checkpoint.set_field("u", &space.with_components(1400)?, &u)?;
            checkpoint.write(path(ranks))
        }) {
            outcome?;
        }
    }
    let mut bytes = std::fs::read(path(3))?;
    assert!(bytes == std::fs::read(path(1))?);

    // Only the first rank looks at the checksums.
    bytes[4_000_000] ^= 1;
    std::fs::write(path(3), bytes)?;
    for outcome in Communicator::run_on_threads(2, |world| {
        let backend = host().across(world)?;
        assert_refused(Checkpoint::read(path(3), &mesh.distributed(&backend, 2)?), &["damaged"]);
        Ok::<_, fem::Error>(())
    }) {
        outcome?;
    }
    Ok(())
}

#[test]
fn a_time_series_goes_on_with_another_number_of_ranks() -> Outcome {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("flow.pvd");
    for (time, ranks) in [(0.0, 3), (1.0, 1), (2.0, 2)] {
        for outcome in Communicator::run_on_threads(ranks, |world| {
            let mesh = Mesh::unit_box(Cell::Triangle, 2)?.distributed(&host().across(world)?, 0)?;
            let series =
                if time == 0.0 { TimeSeries::new(&path) } else { TimeSeries::resume(&path, time) };
            series?.write(time, &Vtu::new(&mesh))
        }) {
            outcome?;
        }
    }
    let list = std::fs::read_to_string(&path)?;
    for name in ["flow_00000.pvtu", "flow_00001.vtu", "flow_00002.pvtu"] {
        assert!(list.contains(name) && directory.path().join(name).is_file(), "{name} in {list}");
    }
    Ok(())
}
