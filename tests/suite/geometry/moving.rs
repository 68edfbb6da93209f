//! Everything that a space does follows its coordinates.

use quadrille::fem::NullSpace;
use quadrille::fem::output::{Plot, Vtu};
use quadrille::fem::solve::Solver;
use quadrille::gallery::{Elastic, laplace, linear_elasticity, mass};
use quadrille::{
    Basis, Element, Factors, Geometry, Layout, Quadrature, Restriction, Shared, Vector,
};

use super::*;
use crate::harness::{assert_close, assert_refused};
use crate::spaces::host;

on_every_backend!(
    a_mesh_that_tangles_fails_until_it_is_mended,
    a_large_mesh_is_judged_as_a_new_one_would_be,
    the_spaces_of_an_operator_must_move_together,
);

fn moved(mesh: &Mesh, map: impl Fn([f64; 2]) -> [f64; 2]) -> Vec<f64> {
    mesh.coordinates().as_chunks().0.iter().flat_map(|&x| map(x)).collect()
}

fn a_mesh_that_tangles_fails_until_it_is_mended(backend: &Backend) -> Outcome {
    for (cell, factors) in
        [(Cell::Triangle, Factors::Stored), (Cell::Quadrilateral, Factors::Recomputed)]
    {
        let mesh = Mesh::unit_box(cell, 2)?;
        let u = &FunctionSpace::h1(backend, &mesh, 1)?;
        let mass = Operator::new(backend, mass::Fields { u, out: u })?.with_factors(factors);
        let one = u.interpolate(|_| 1.0)?;
        let area = || mass.applied(&one)?.dot(&one);
        let centre_at = |at: f64| moved(&mesh, |x| if x == [0.5; 2] { [at, 0.5] } else { x });
        FunctionSpace::move_to([u], &centre_at(1.5))?;
        assert_refused(area(), &["`mass`", "tangled"]);
        assert_refused(area(), &["tangled"]);
        assert_refused(mass.diagonal().and_then(|diagonal| diagonal.to_vec()), &["tangled"]);
        assert_refused(u.l2_error(&one, |_| 0.0), &["tangled"]);
        assert_refused(u.probe([[0.1, 0.1]]), &["tangled"]);
        FunctionSpace::move_to([u], &centre_at(0.7))?;
        assert_close(&[area()?], &[1.0], 1e-14);
    }
    Ok(())
}

fn a_large_mesh_is_judged_as_a_new_one_would_be(backend: &Backend) -> Outcome {
    // A GPU compiles kernels for each shape and order, so one is enough there.
    let mut kinds = vec![(Cell::Hexahedron, 1)];
    if backend.resource().starts_with("/cpu") {
        kinds.extend(SHAPES.map(|cell| (cell, 2)));
        kinds.extend([(Cell::Triangle, 1), (Cell::Quadrilateral, 4), (Cell::Prism, 1)]);
    }
    let mut rng = fastrand::Rng::with_seed(4);
    for (cell, order) in kinds {
        let d = cell.dimension();
        let divisions = [1000, 32, 10][cell.dimension() - 1];
        let divisions = if cell == Cell::Tetrahedron { 6 } else { divisions };
        let mesh = Mesh::unit_box(cell, divisions)?.mapped(order, |x| x)?;
        let space = FunctionSpace::h1(backend, &mesh, 1)?;
        let integral = Operator::new(backend, one::Fields { out: &space.space().constants(1)? })?;
        let mut verdicts = Vec::new();
        for (amount, mirror) in [(0.05, -1.0), (0.3, 1.0), (0.6, -1.0), (1.1, 1.0), (3.0, 1.0)] {
            let mut x = mesh.coordinates().to_vec();
            for _ in 0..4 {
                let at = rng.usize(..x.len());
                x[at] += amount / (divisions * order) as f64;
            }
            for first in x.iter_mut().step_by(d) {
                *first *= mirror;
            }
            FunctionSpace::move_to([&space], &x)?;
            let is_sound = Mesh::new(d, x, mesh.blocks().to_vec()).is_ok();
            let outcome = integral.evaluate().and_then(|measure| measure.to_vec());
            assert_eq!(outcome.is_ok(), is_sound, "{cell} of order {order}, {amount}: {outcome:?}");
            verdicts.push(is_sound);
        }
        assert!(verdicts.contains(&true) && verdicts.contains(&false), "{cell} of order {order}");
    }
    Ok(())
}

#[test]
fn a_fold_is_found_between_blocks_and_on_surfaces() -> Outcome {
    let blocks = [[0, 1], [1, 2]].map(|ends| CellBlock::new(Cell::Line, 1, ends.into()).unwrap());
    let line = Mesh::new(1, vec![0.0, 1.0, 2.0], blocks.into())?;
    for (mesh, folded) in
        [(line.embedded(2)?, &[0., 0., 1., 1., 0.5, 0.5][..]), (line, &[0., 1., 0.5])]
    {
        let space = linear_space(&mesh)?;
        FunctionSpace::move_to([&space], folded)?;
        assert_refused(measure(space.backend(), space.space()), &["folded"]);
    }
    Ok(())
}

#[test]
fn an_applications_own_geometry_is_checked_too() -> Outcome {
    let backend = &host();
    for order in [2, 14] {
        let element = Element::lagrange(Cell::Line, order)?;
        let nodes = Restriction::new(
            Vec::from_iter(0..=order as u32),
            order + 1,
            Layout::scalar(order + 1),
        )?;
        let places = |crest: f64| {
            Vector::from_fn(backend, order + 1, |at| (element.nodes()[at][0] - crest).powi(2))
        };
        let coordinates = Shared::new(places(2.0)?);
        let geometry = Geometry::new(&coordinates, nodes.clone(), element.clone())?;
        let basis = Basis::new(&element, &Quadrature::gauss(Cell::Line, 2)?)?;
        let space = Space::new(nodes, basis)?.with_geometry(&geometry)?;
        assert_close(&[measure(backend, &space)?], &[3.0], 1e-13);
        *coordinates.write()? = places(0.9)?;
        assert_refused(measure(backend, &space), &["tangled"]);
    }
    Ok(())
}

fn the_spaces_of_an_operator_must_move_together(backend: &Backend) -> Outcome {
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 2)?;
    let u = &FunctionSpace::h1(backend, &mesh, 1)?;
    let out = &FunctionSpace::h1(backend, &mesh, 1)?;
    let make = || Operator::new(backend, mass::Fields { u, out });
    let mass = make()?;
    let one = u.interpolate(|_| 1.0)?;
    out.coordinates().write()?.scale(3.0)?;
    assert_refused(make(), &["`out` and `u`", "coordinates differ", "move_to"]);
    assert_refused(mass.applied(&one), &["coordinates differ"]);
    FunctionSpace::move_to([u, out, &u.clone()], &moved(&mesh, |[x, y]| [2.0 * x, y]))?;
    assert_close(&[mass.applied(&one)?.dot(&one)?], &[2.0], 1e-14);

    assert_refused(FunctionSpace::move_to([u, out], &[0.0; 4]), &["number of coordinates"]);
    let other = &FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Triangle, 2)?, 1)?;
    assert_refused(FunctionSpace::move_to([u, other], mesh.coordinates()), &["another mesh"]);
    assert_close(&[mass.applied(&one)?.dot(&one)?], &[2.0], 1e-14);
    Ok(())
}

#[test]
fn meshes_of_other_orders_agree_if_they_have_one_shape() -> Outcome {
    let backend = &host();
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 1)?;
    let pair = |bulge: f64| -> fem::Result<Operator> {
        let curved = mesh.mapped(2, |[x, y, _]| [x + bulge * y * (1.0 - y), y, 0.0])?;
        let u = &FunctionSpace::h1(backend, &mesh, 1)?;
        let out = &FunctionSpace::h1(backend, &curved, 1)?;
        Ok(Operator::new(backend, laplace::Fields::<2> { u, out })?)
    };
    pair(0.0)?;
    assert_refused(pair(1e-6), &["coordinates differ"]);
    Ok(())
}

#[test]
fn norms_interpolation_and_probes_follow_a_mirrored_mesh() -> Outcome {
    let backend = &host();
    let mesh = Mesh::unit_box(Cell::Triangle, 2)?;
    let field = |[x, y, _]: [f64; 3]| [1.0 + x - y, 2.0 * x];
    let spaces = [
        FunctionSpace::h1(backend, &mesh, 1)?.with_components(2)?,
        FunctionSpace::hcurl(backend, &mesh, 2)?,
        FunctionSpace::hdiv(backend, &mesh, 2)?,
    ];
    for (space, derivative) in spaces.iter().zip([&[1.0, -1.0, 2.0, 0.0][..], &[3.0], &[1.0]]) {
        let probe = space.probe([[0.3, 0.4]])?;
        FunctionSpace::move_to([space], &moved(&mesh, |[x, y]| [2.0 * y, 2.0 * x]))?;
        let u = space.interpolate(field)?;
        assert_close(&[space.l2_error(&space.zeros()?, |_| [1.0, 0.0])?], &[2.0], 1e-14);
        assert!(space.l2_error(&u, field)? < 1e-13);
        assert_close(&probe.values(&u)?, &field([0.3, 0.4, 0.0]), 1e-13);
        assert_close(&space.probe([[1.9, 1.7]])?.derivatives(&u)?, derivative, 1e-12);
    }
    let divergence = FunctionSpace::discontinuous(backend, &mesh, 0)?;
    FunctionSpace::move_to([&divergence], &spaces[2].coordinates().read()?.read()?)?;
    let operator = Operator::derivative(backend, spaces[2].space(), divergence.space())?;
    assert_close(&operator.applied(&spaces[2].interpolate(field)?)?.read()?, &[1.0; 8], 1e-12);
    Ok(())
}

#[test]
fn output_shows_a_space_where_it_has_moved() -> Outcome {
    let directory = tempfile::tempdir()?;
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 2)?;
    let stretched = moved(&mesh, |[x, y]| [2.0 * x, y + x]);
    let files = |space: &FunctionSpace| -> Outcome<_> {
        let u = space.interpolate(|[x, y, _]| x * y)?;
        let [grid, picture] = ["u.vtu", "u.png"].map(|name| directory.path().join(name));
        Vtu::new(space.mesh()).derivative("slope", space, &u).write(&grid)?;
        Plot::new(space, &u).width(200).write(&picture)?;
        Ok([std::fs::read(grid)?, std::fs::read(picture)?])
    };
    let space = linear_space(&mesh)?;
    let still = linear_space(&mesh)?;
    FunctionSpace::move_to([&space], &stretched)?;
    assert!(
        files(&space)? == files(&linear_space(&Mesh::new(2, stretched, mesh.blocks().to_vec())?)?)?
    );
    let u = space.zeros()?;
    let both = Vtu::new(&mesh).field("moved", &space, &u).field("still", &still, &u);
    assert_refused(both.write(directory.path().join("both.vtu")), &["coordinates differ"]);
    Ok(())
}

#[test]
fn periodic_faces_must_move_alike() -> Outcome {
    let mesh = Mesh::unit_box(Cell::Triangle, 3)?.with_periodic("xmax", "xmin")?;
    let u = &linear_space(&mesh)?;
    let operator = Operator::new(u.backend(), mass::Fields { u, out: u })?;
    let one = u.interpolate(|_| 1.0)?;
    let area = |map: fn(&[f64; 2]) -> [f64; 2]| -> fem::Result<f64> {
        let moved: Vec<_> = mesh.coordinates().as_chunks().0.iter().flat_map(map).collect();
        FunctionSpace::move_to([u], &moved)?;
        Ok(operator.applied(&one)?.dot(&one)?)
    };
    assert_refused(area(|&[x, y]| [x, y * (1.0 + x)]), &["periodic", "different shapes"]);
    assert_refused(u.l2_error(&one, |_| 0.0), &["periodic", "different shapes"]);
    assert_close(&[area(|&[x, y]| [2.0 * x + y * y, y + x])?], &[1.0], 1e-13);
    Ok(())
}

fn move_by(space: &FunctionSpace, map: impl Fn(&[f64; 2]) -> [f64; 2]) -> fem::Result<f64> {
    let moved: Vec<_> = space.mesh().coordinates().as_chunks().0.iter().flat_map(map).collect();
    FunctionSpace::move_to([space], &moved)?;
    space.l2_error(&space.zeros()?, |_| [1.0, 0.0])
}

fn sector(angle: f64) -> fem::Result<Mesh> {
    let strip = Mesh::unit_box(Cell::Quadrilateral, 2)?.with_periodic("ymax", "ymin")?;
    strip.mapped(1, |[r, t, _]| [(1.0 + r) * (angle * t).cos(), (1.0 + r) * (angle * t).sin(), 0.0])
}

#[test]
fn a_move_may_not_turn_what_constraints_rely_on() -> Outcome {
    let square = Mesh::unit_box(Cell::Triangle, 3)?;
    let sliding = &linear_space(&square)?.with_vector_components()?.with_slip(["ymin"])?;
    assert_close(&[move_by(sliding, |&[x, y]| [4.0 * x + y, y + 7.0])?], &[2.0], 1e-13);
    assert_refused(move_by(sliding, |&[x, y]| [x, y + x]), &["ymin", "turned", "with_slip"]);

    let ring = sector(0.5)?;
    let turning = &linear_space(&ring)?.with_vector_components()?;
    let area = move_by(turning, |&[x, y]| [x, y])?;
    assert_close(&[move_by(turning, |&[x, y]| [2.0 * x, 2.0 * y])?], &[2.0 * area], 1e-13);
    let opened = |&[x, y]: &[f64; 2]| {
        let radius = x.hypot(y);
        let angle = 2.0 * y.atan2(x);
        [radius * angle.cos(), radius * angle.sin()]
    };
    assert_refused(move_by(turning, opened), &["periodic link has been turned"]);
    let scalars = linear_space(&ring)?.with_scalar_components(2)?;
    move_by(&scalars, opened)?;
    assert_refused(scalars.with_vector_components(), &["periodic link has been turned"]);
    Ok(())
}

#[test]
fn a_vector_turns_across_the_thinnest_wedge() -> Outcome {
    for angle in [1e-2, 1e-4, 1e-7] {
        let space = linear_space(&sector(angle)?)?.with_vector_components()?;
        let mut radial = space.interpolate(|[x, y, _]| [x, y])?;
        space.space().complete(&mut radial)?;
        assert!(space.l2_error(&radial, |[x, y, _]| [x, y])? < 1e-6 * angle.powf(1.5), "{angle}");
    }
    Ok(())
}

#[test]
fn a_gradient_needs_both_spaces_in_one_place() -> Outcome {
    let mesh = Mesh::unit_box(Cell::Triangle, 2)?;
    let scalar = linear_space(&mesh)?;
    let edges = FunctionSpace::hcurl(scalar.backend(), &mesh, 1)?;
    let gradient = Operator::derivative(scalar.backend(), scalar.space(), edges.space())?;
    let doubled: Vec<_> = mesh.coordinates().iter().map(|x| 2.0 * x).collect();
    FunctionSpace::move_to([&scalar], &doubled)?;
    let x = scalar.interpolate(|[x, ..]| x)?;
    assert_refused(gradient.applied(&x), &["coordinates differ"]);
    FunctionSpace::move_to([&edges], &doubled)?;
    assert!(edges.l2_error(&gradient.applied(&x)?, |_| [1.0, 0.0])? < 1e-13);
    Ok(())
}

#[test]
fn rigid_motions_are_those_of_the_moved_body() -> Outcome {
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 3)?;
    let map = |[x, y, _]: [f64; 3]| [1e-9 * (2.0 * x + y * y), 1e-9 * (y + 0.2 * x), 0.0];
    let floating = |mesh: &Mesh| {
        linear_space(mesh)?.with_vector_components()?.with_null_space(NullSpace::RigidMotions)
    };
    let moved = floating(&mesh)?;
    let points = mesh.coordinates().as_chunks().0.iter().map(|&[x, y]| map([x, y, 0.0]));
    FunctionSpace::move_to([&moved], &Vec::from_iter(points.flat_map(|[x, y, _]| [x, y])))?;
    let mut answers = Vec::new();
    for u in [&moved, &floating(&mesh.mapped(1, map)?)?] {
        let material = &Elastic { young: 1.0, poisson: 0.3 };
        let fields = linear_elasticity::Fields::<2> { u, material, out: u };
        let stiffness = Operator::new(u.backend(), fields)?;
        let b = stiffness.applied(&u.interpolate(|[x, y, _]| [1e18 * x * y, 1e9 * x])?)?;
        answers.push(u.export(&Solver::new(&stiffness, u).right_hand_side(&b).solve()?)?);
    }
    assert_close(&answers[0], &answers[1], 1e-8);
    Ok(())
}
