//! Things that have the right sizes, but do not belong together.

use quadrille::fem::output::Checkpoint;
use quadrille::fem::{FunctionSpace, Integration, Mesh};
use quadrille::field::{Stored, Value};
use quadrille::{Backend, Cell, Operator, PointData, Shared, Space, gallery, qfunction};

use crate::harness::{Outcome, assert_close, assert_refused};
use crate::spaces::mixed_solid;

on_every_backend!(particles_keep_the_order_of_their_list_on_mixed_shapes);

#[qfunction]
fn weigh(u: Value, charge: Stored<f64>) -> Value {
    Value(charge.0 * u.0)
}

fn particles_keep_the_order_of_their_list_on_mixed_shapes(backend: &Backend) -> Outcome {
    let mesh = mixed_solid()?;
    let (space, last) = (FunctionSpace::h1(backend, &mesh, 1)?, mesh.cell_count() - 1);
    let at = |cells: &[usize]| {
        space.space().at_points(&Vec::from_iter(cells.iter().map(|&cell| (cell, [0.2; 3]))))
    };
    let u = &Space::join([at(&[last, 0])?, at(&[last])?])?;
    assert_eq!(Vec::from_iter(u.element_numbers()), [last, 0, last]);
    let charge = &PointData::per_point(backend, u, &[1.0, 20.0, 300.0])?;
    assert_eq!(charge.to_vec()?, [1.0, 20.0, 300.0]);
    let ones = space.interpolate(|_| 1.0)?;
    for (out, expected) in
        [(u.point_values(1)?, &[1.0, 20.0, 300.0][..]), (u.constants(1)?, &[321.0])]
    {
        let found =
            Operator::new(backend, weigh::Fields { u, charge, out: &out })?.applied(&ones)?;
        assert_close(&found.read()?, expected, 1e-14);
    }
    assert_refused(space.space().at_points(&[(0, [7.0, -3.0, 0.0])]), &["reference coordinates"]);
    Ok(())
}

fn square(cells: [usize; 2]) -> Outcome<FunctionSpace> {
    let mesh = Mesh::cuboid(Cell::Quadrilateral, &cells, &[0.0; 2], &[1.0; 2])?;
    Ok(FunctionSpace::h1(&Backend::new("/cpu/self/ref")?, &mesh, 2)?)
}

#[test]
fn spaces_on_different_meshes_of_as_many_cells_are_refused() -> Outcome {
    let out = &square([3, 3])?;
    let (backend, values) = (out.backend(), Shared::new(out.zeros()?));
    for mesh in [out.mesh().reordered(), square([9, 1])?.mesh().clone()] {
        let u = &FunctionSpace::h1(backend, &mesh, 2)?;
        let words = ["different meshes"];
        assert_refused(Operator::new(backend, gallery::mass::Fields { u, out }), &words);
        assert_refused(Operator::interpolation(backend, u.space(), out.space()), &words);
    }
    let on_faces = gallery::mass::Fields { u: &out.field(&values), out: &out.on_faces("xmin")? };
    assert_refused(Operator::new(backend, on_faces), &["call `field` on that part"]);
    Ok(())
}

#[test]
fn data_at_the_points_of_another_rule_is_refused() -> Outcome {
    let u = &square([2, 2])?;
    let other = u.clone().with_integration(Integration::Lobatto(4))?;
    let charge = &PointData::zeros(u.backend(), other.space(), 1)?;
    let operator = Operator::new(u.backend(), weigh::Fields { u, charge, out: u });
    assert_refused(operator, &["`charge`", "another quadrature"]);
    assert_refused(u.project(charge, 1), &["another quadrature"]);
    Ok(())
}

#[test]
fn a_checkpoint_is_not_forced_to_be_periodic() -> Outcome {
    let space = square([3, 3])?;
    let mut checkpoint = Checkpoint::new(space.mesh());
    checkpoint.set_field("ramp", &space, &space.interpolate(|[x, ..]| x)?)?;
    checkpoint.set_field("wave", &space, &space.interpolate(|[x, y, _]| x * (1.0 - x) * y)?)?;
    let ring = space.mesh().clone().with_periodic("xmax", "xmin")?;
    let ring = FunctionSpace::h1(space.backend(), &ring, 2)?;
    assert_refused(checkpoint.field("ramp", &ring), &["`ramp`", "periodic links"]);
    let wave = checkpoint.field("wave", &ring)?;
    assert_close(&ring.probe([[0.5, 0.5, 0.0]])?.values(&wave)?, &[0.125], 1e-14);
    assert_refused(ring.probe([[0.5; 3]]), &["2 finite coordinates"]);
    Ok(())
}

#[test]
fn a_boundary_group_with_no_face_is_refused() -> Outcome {
    let mesh = Mesh::unit_box(Cell::Triangle, 2)?;
    assert_refused(mesh.with_boundary_group("far", |[x, ..]| x > 1.0), &["`far`", "rounding"]);
    Ok(())
}
