//! Sides of faces, probes and moved meshes are the same on any number of ranks.

use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::field::{Normal, Value};
use quadrille::{Backend, Cell, Communicator, Operator, Shared, gallery, qfunction};

use super::assert_alike;
use crate::harness::{Outcome, assert_refused};

#[qfunction]
fn carried(u: Value, n: Normal<2>) -> Value {
    Value(u.0 * (n.0.x + 2.0 * n.0.y))
}

/// A square with a cut along each middle line, where ranks are likely to meet.
fn quartered() -> fem::Result<Mesh> {
    let edges = |first: u32, step: u32| {
        Vec::from_iter((0..4).flat_map(|i| [i, i + 1]).map(|i| first + i * step))
    };
    Mesh::unit_box(Cell::Quadrilateral, 4)?
        .with_group("upright", Cell::Line, &edges(2, 5))?
        .with_group("level", Cell::Line, &edges(10, 1))?
        .with_cell_group("right", (0..16).filter(|cell| cell % 4 >= 2))?
        .with_cell_group("lower", 0..8)
}

#[test]
fn faces_and_probes_between_ranks_are_seen_as_on_one() -> Outcome {
    let mesh = quartered()?;
    assert_alike("/cpu/self/ref", &[2, 3, 4], |backend| {
        let space = FunctionSpace::discontinuous(backend, &mesh.distributed(backend, 1)?, 0)?;
        let u = Shared::new(space.interpolate(|[x, y, _]| 1.0 + x * x + 3.0 * y * y)?);
        assert_refused(space.seen_from("lower")?.on_faces("upright"), &["one side only"]);
        let mut numbers = Vec::new();
        for (cut, cells) in [("upright", "right"), ("level", "lower")] {
            for n in &[space.on_faces(cut)?, space.seen_from(cells)?.on_faces(cut)?] {
                let fields = carried::Fields { u: &n.field(&u), n, out: &n.constants(1)? };
                numbers.extend(Operator::new(backend, fields)?.evaluate()?.to_vec()?);
            }
        }
        let probe = space.probe_within([[0.5, 0.5], [0.5, 0.3], [1.1, 0.45], [0.7, 0.1]], 0.2)?;
        numbers.extend(probe.values(&*u.read()?)?);
        space.coordinates().write()?.scale(1.5)?;
        numbers.extend(probe.values(&*u.read()?)?);
        numbers.push(space.l2_error(&*u.read()?, |_| 0.0)?);
        Ok(numbers)
    })
}

#[test]
fn a_tangle_on_one_rank_fails_them_all() -> Outcome {
    let mesh = quartered()?;
    for outcome in Communicator::run_on_threads(3, |world| {
        let backend = &Backend::new("/cpu/self/ref")?.across(world)?;
        let u = &FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 1)?;
        let mass = Operator::new(backend, gallery::mass::Fields { u, out: u })?;
        let one = u.interpolate(|_| 1.0)?;
        let pushed = |&x: &[f64; 2]| if x == [0.0; 2] { [0.2; 2] } else { x };
        let coordinates: Vec<_> =
            u.mesh().coordinates().as_chunks().0.iter().flat_map(pushed).collect();
        FunctionSpace::move_to([u], &coordinates)?;
        assert_refused(mass.applied(&one)?.dot(&one), &["tangled"]);
        assert_refused(u.l2_error(&one, |_| 0.0), &["tangled"]);
        Ok::<_, fem::Error>(())
    }) {
        outcome?;
    }
    Ok(())
}
