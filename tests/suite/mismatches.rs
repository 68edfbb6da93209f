//! Things that have the right sizes, but do not belong together.

use quadrille::fem::mesh::CellBlock;
use quadrille::fem::output::Checkpoint;
use quadrille::fem::{FunctionSpace, Integration, Mesh};
use quadrille::field::{PerElement, Position, State, Stored, Value, VectorGrad};
use quadrille::nalgebra::{Matrix2, Vector2};
use quadrille::tensor::Complex;
use quadrille::{
    Backend, Cell, Element, Expression, Geometry, Layout, Operator, PointData, PointState,
    Quadrature, Restriction, Shared, Space, Tie, gallery, qfunction,
};

use crate::harness::{Outcome, assert_close, assert_refused, seeded};
use crate::spaces::mixed_solid;

on_every_backend!(
    particles_keep_the_order_of_their_list_on_mixed_shapes,
    cells_and_faces_keep_the_order_of_their_list,
    a_matrix_is_the_same_in_every_mode,
    a_complex_vector_pairs_two_components,
    a_passive_field_on_other_coordinates_is_refused,
);

#[qfunction]
fn weigh(u: Value, charge: Stored<f64>) -> Value {
    Value(charge.0 * u.0)
}

fn particles_keep_the_order_of_their_list_on_mixed_shapes(backend: &Backend) -> Outcome {
    let mesh = mixed_solid()?;
    let space = FunctionSpace::h1(backend, &mesh, 1)?;
    let last = mesh.cell_count() - 1;
    let at = |cells: &[usize]| {
        space.space().at_points(&Vec::from_iter(cells.iter().map(|&cell| (cell, [0.2; 3]))))
    };
    let u = &Space::join([at(&[last, 0])?, at(&[last])?])?;
    assert_eq!(Vec::from_iter(u.element_numbers()), [last, 0, last]);
    let charge = &PointData::per_point(backend, &u.point_values(1)?, &[1.0, 20.0, 300.0])?;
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

#[qfunction]
fn scaled(u: Value, by: PerElement<f64>) -> Value {
    Value(by.0 * u.0)
}

fn cells_and_faces_keep_the_order_of_their_list(backend: &Backend) -> Outcome {
    let mesh = mixed_solid()?;
    let whole = FunctionSpace::h1(backend, &mesh, 1)?;
    let last = mesh.cell_count() - 1;
    let x = whole.interpolate(|[x, y, z]| 1.0 + x + 3.0 * y + 9.0 * z)?;
    let at_points = |u: &Space, by: &[f64]| -> Outcome<_> {
        let by = &PointData::per_element(backend, u, by)?;
        let out = &u.point_values(1)?;
        Ok(Operator::new(backend, scaled::Fields { u, by, out })?.applied(&x)?.to_vec()?)
    };
    let list = [(last, 3), (0, 2), (last, 0), (0, 1)];
    let cells = |list: &[(usize, usize)]| {
        whole.space().subset(&Vec::from_iter(list.iter().map(|pair| pair.0)))
    };
    let faces = |list: &[_]| whole.space().faces(list, |cell| Quadrature::exact_to(cell, 2));
    for part in [&cells as &dyn Fn(&[_]) -> _, &faces] {
        let by = [1.0, 2.0, 3.0, 4.0];
        let alone = (0..4).map(|at| at_points(&part(&list[at..=at])?, &by[at..=at]));
        let alone = alone.collect::<Outcome<Vec<_>>>()?;
        let u = part(&list)?;
        assert_eq!(Vec::from_iter(u.element_numbers()), list.map(|pair| pair.0));
        assert_close(&at_points(&u, &by)?, &alone.concat(), 1e-14);
        let again = Space::join([u.subset(&[3])?, u.subset(&[2, 1])?])?;
        let expected = [3, 2, 1].map(|at| alone[at].clone()).concat();
        assert_close(&at_points(&again, &[4.0, 3.0, 2.0])?, &expected, 1e-14);
    }
    Ok(())
}

fn square(cells: [usize; 2]) -> Outcome<FunctionSpace> {
    let mesh = Mesh::cuboid(Cell::Quadrilateral, &cells, &[0.0; 2], &[1.0; 2])?;
    Ok(FunctionSpace::h1(&Backend::new("/cpu/self/ref")?, &mesh, 2)?)
}

#[test]
fn spaces_on_different_meshes_of_as_many_cells_are_refused() -> Outcome {
    let out = &square([3, 3])?;
    let backend = out.backend();
    let values = Shared::new(out.zeros()?);
    let stretched = |mesh: &Mesh, order| mesh.mapped(order, |[x, y, z]| [2.0 * x, y, z]);
    for order in [1, 2] {
        let u = &FunctionSpace::h1(backend, &stretched(out.mesh(), order)?, 2)?;
        let mass = Operator::new(backend, gallery::mass::Fields { u, out });
        assert_refused(mass, &["coordinates differ"]);
        let data = PointData::per_point(backend, u.space(), &[3.0; 9 * 16])?;
        assert_close(&out.project(&data, 0)?.1.read()?, &[3.0; 9], 1e-13);
    }
    let reordered = out.mesh().reordered();
    for mesh in [stretched(&reordered, 2)?, reordered, square([9, 1])?.mesh().clone()] {
        let u = &FunctionSpace::h1(backend, &mesh, 2)?;
        let words = ["different meshes"];
        assert_refused(Operator::new(backend, gallery::mass::Fields { u, out }), &words);
        assert_refused(Operator::interpolation(backend, u.space(), out.space()), &words);
        let charge = &PointData::zeros(backend, u.space(), 1)?;
        assert_refused(Operator::new(backend, weigh::Fields { u: out, charge, out }), &words);
        assert_refused(out.project(charge, 1), &["another mesh"]);
        assert_refused(Checkpoint::new(out.mesh()).set_points("c", charge), &["another mesh"]);
    }
    let [low, high] = [out.space().subset(&[0, 1, 2])?, out.space().subset(&[6, 7, 8])?];
    assert_refused(Operator::interpolation(backend, &low, &high), &["different elements"]);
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
fn a_checkpoint_knows_the_faces_of_its_data() -> Outcome {
    let space = square([1, 1])?;
    let data = |faces: &[usize], values: &[f64]| {
        let faces = Vec::from_iter(faces.iter().map(|&face| (0, face)));
        let part = space.space().faces(&faces, |cell| Quadrature::gauss(cell, 2))?;
        PointData::per_element(space.backend(), &part, values)
    };
    let mut checkpoint = Checkpoint::new(space.mesh());
    checkpoint.set_points("wear", &data(&[3, 0], &[30.0, 10.0])?)?;
    assert_eq!(checkpoint.points("wear", &data(&[0, 3], &[0.0; 2])?)?, [10.0, 30.0]);
    assert_refused(checkpoint.points("wear", &data(&[2, 0], &[0.0; 2])?), &["other points"]);
    Ok(())
}

#[test]
fn coarsening_needs_the_operators_own_space() -> Outcome {
    let u = &square([3, 3])?;
    let mass = Operator::new(u.backend(), gallery::mass::Fields { u, out: u })?;
    let other = FunctionSpace::h1(u.backend(), &u.mesh().reordered(), 2)?;
    let coarse = mass.coarsen(other.space(), other.with_order(1)?.space());
    assert_refused(coarse, &["not in the fine space"]);
    Ok(())
}

#[test]
fn a_boundary_group_with_no_face_is_refused() -> Outcome {
    let mesh = Mesh::unit_box(Cell::Triangle, 2)?;
    assert_refused(mesh.with_boundary_group("far", |[x, ..]| x > 1.0), &["`far`", "rounding"]);
    Ok(())
}

#[test]
fn a_checkpoint_notices_cells_that_are_turned() -> Outcome {
    let corners = vec![0.0, 0.0, 1.0, 0.0, 0.0, 1.0];
    let mesh =
        |nodes| Mesh::new(2, corners.clone(), vec![CellBlock::new(Cell::Triangle, 1, nodes)?]);
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("one.npz");
    Checkpoint::new(&mesh(vec![0, 1, 2])?).write(&path)?;
    Checkpoint::read(&path, &mesh(vec![0, 1, 2])?)?;
    assert_refused(Checkpoint::read(&path, &mesh(vec![1, 2, 0])?).map(drop), &["turns it"]);
    Ok(())
}

#[test]
fn a_group_of_another_mesh_is_not_taken_for_one_with_its_tag() -> Outcome {
    let square = Mesh::unit_box(Cell::Triangle, 1)?;
    let [a, b] = ["inlet", "outlet"].map(|name| square.clone().with_boundary_group(name, |_| true));
    let a = a?;
    let b = b?;
    assert_eq!(a.refined(1)?.group(a.group("inlet")?)?.name(), "inlet");
    assert_refused(b.group(a.group("inlet")?), &["no group `inlet"]);
    Ok(())
}

#[qfunction]
fn count(u: Value, visits: &mut State<f64>) -> Value {
    visits.0 += 1.0;
    u
}

#[test]
fn two_terms_may_not_write_one_state() -> Outcome {
    let u = &square([1, 1])?;
    let visits = &PointState::zeros(u.backend(), u.space(), 1)?;
    let term = || Operator::new(u.backend(), count::Fields { u, visits, out: u });
    assert_refused(Operator::sum(&[term()?, term()?]), &["two terms", "`visits`"]);
    Ok(())
}

fn segments(cells: usize, order: usize) -> Outcome<FunctionSpace> {
    Ok(FunctionSpace::h1(
        &Backend::new("/cpu/self/ref")?,
        &Mesh::unit_box(Cell::Line, cells)?,
        order,
    )?)
}

#[test]
fn a_chain_of_ties_stops_at_a_fixed_entry_whichever_came_first() -> Outcome {
    let line = segments(3, 1)?;
    let space = line.space();
    let ties = [Tie::new(0, [(1, 0.5), (3, 0.5)]), Tie::new(1, [(2, 1.0)])];
    let values = Shared::new(line.interpolate(|_| 10.0)?);
    for space in
        [space.with_fixed(&[1])?.with_ties(&ties)?, space.with_ties(&ties)?.with_fixed(&[1])?]
    {
        let mut x = line.zeros()?;
        space.with_prescribed(&values)?.complete(&mut x)?;
        assert_eq!(x.to_vec()?, [5.0, 10.0, 0.0, 0.0]);
    }
    Ok(())
}

#[test]
fn coarsening_takes_one_field_to_a_lower_order() -> Outcome {
    let fine = segments(2, 2)?;
    let coarse = segments(2, 1)?;
    let [u, p] = &Space::stack([fine.space(); 2])?;
    let [lower, _] = &Space::stack([coarse.space(); 2])?;
    let mass =
        |u: &Space, out: &Space| Operator::new(fine.backend(), gallery::mass::Fields { u, out });
    assert_eq!(mass(u, u)?.coarsen(u, lower)?.input_len(), 6);
    assert_refused(mass(u, p)?.coarsen(u, lower), &["another of the stacked spaces"]);
    let higher = fine.with_order(3)?;
    assert_refused(
        mass(fine.space(), fine.space())?.coarsen(fine.space(), higher.space()),
        &["finer"],
    );
    Ok(())
}

#[test]
fn a_part_of_a_space_takes_no_geometry_of_the_whole() -> Outcome {
    let line = segments(2, 1)?;
    let nodes = Restriction::new(vec![0, 1, 1, 2], 2, Layout::scalar(3))?;
    let geometry = Geometry::new(line.coordinates(), nodes, Element::lagrange(Cell::Line, 1)?)?;
    assert_refused(line.space().subset(&[1, 0])?.with_geometry(&geometry), &["before `subset`"]);
    Ok(())
}

#[qfunction]
fn gradient(u: VectorGrad<2, 2>) -> Stored<Matrix2<f64>> {
    Stored(u.0)
}

#[qfunction]
fn corner(matrix: VectorGrad<2, 2>) -> Value {
    Value(matrix.0[(0, 1)])
}

fn a_matrix_is_the_same_in_every_mode(backend: &Backend) -> Outcome {
    let out = &FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 2)?, 1)?;
    let vectors = out.clone().with_components(2)?;
    let u = &vectors.field(&Shared::new(vectors.interpolate(|[_, y, _]| [y, 0.0])?));
    let stored = &PointData::zeros(backend, out.space(), 4)?;
    Operator::new(backend, gradient::Fields { u, out: stored })?.evaluate()?;
    assert_close(&stored.to_vec()?[..4], Matrix2::new(0.0, 1.0, 0.0, 0.0).as_slice(), 1e-14);
    let inner = &Expression::new(gradient::Fields { u, out: out.space() })?;
    for integral in [
        Operator::new(backend, corner::Fields { matrix: stored, out })?,
        Operator::new(backend, corner::Fields { matrix: inner, out })?,
    ] {
        assert_close(&[integral.evaluate()?.read()?.iter().sum()], &[1.0], 1e-14);
    }
    Ok(())
}

#[qfunction]
fn turn(e: Value<Vector2<Complex<f64>>>) -> Value<Vector2<Complex<f64>>> {
    Value(Vector2::new(e.0[0] * Complex::new(0.0, 1.0), e.0[1]))
}

#[qfunction]
fn turn_by_parts(e: Value<[Vector2<f64>; 2]>) -> Value<[Vector2<f64>; 2]> {
    let [real, imaginary] = e.0;
    Value([Vector2::new(-imaginary.x, real.y), Vector2::new(real.x, imaginary.y)])
}

fn a_complex_vector_pairs_two_components(backend: &Backend) -> Outcome {
    let edges = FunctionSpace::hcurl(backend, &Mesh::unit_box(Cell::Triangle, 2)?, 1)?;
    let e = &edges.with_components(2)?;
    let x = seeded(backend, e.len(), 1)?;
    let found = Operator::new(backend, turn::Fields { e, out: e })?.applied(&x)?;
    let expected = Operator::new(backend, turn_by_parts::Fields { e, out: e })?.applied(&x)?;
    assert_close(&found.read()?, &expected.read()?, 1e-14);
    Ok(())
}

#[qfunction]
fn integrand(x: Position<2>, density: Value) -> Value {
    Value(x.0.x * density.0)
}

fn a_passive_field_on_other_coordinates_is_refused(backend: &Backend) -> Outcome {
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 2)?;
    let still = FunctionSpace::h1(backend, &mesh, 1)?;
    let out = &FunctionSpace::h1(backend, &mesh, 1)?;
    out.coordinates().write()?.scale(2.0)?;
    let density = &still.field(&Shared::new(still.interpolate(|_| 1.0)?));
    let x = &still;
    let inner = &Expression::new(integrand::Fields { x, density, out: x })?;
    let operator = Operator::new(backend, integrand::Fields { x: out, density: inner, out });
    assert_refused(operator, &["coordinates differ"]);
    still.coordinates().write()?.scale(2.0)?;
    for (moment, expected) in [
        (Operator::new(backend, integrand::Fields { x, density, out })?, 4.0),
        (Operator::new(backend, integrand::Fields { x, density: inner, out })?, 16.0 / 3.0),
    ] {
        assert_close(&[moment.evaluate()?.read()?.iter().sum()], &[expected], 1e-14);
    }
    Ok(())
}

#[test]
fn data_on_one_face_of_a_cell_is_refused_on_another() -> Outcome {
    let backend = &Backend::new("/cpu/self")?;
    let space = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 1)?, 1)?;
    let left = space.on_faces("xmin")?;
    let u = &space.on_faces("xmax")?;
    let by = &PointData::element_zeros(backend, &left, 1)?;
    assert_refused(Operator::new(backend, scaled::Fields { u, by, out: u }), &["other elements"]);
    Ok(())
}
