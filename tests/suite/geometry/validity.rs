//! Tangled cells, folds and cracks are refused; flat corners, creases and separate bodies are not.

use quadrille::{Element, Quantity};

use super::*;
use crate::harness::{assert_close, assert_refused};
use crate::spaces::host;

on_every_backend!(derivatives_are_right_at_a_flat_corner);

/// The least and the greatest Jacobian determinant on a fine lattice over a cell.
fn determinants(element: &Element, nodes: &[[f64; 3]]) -> Outcome<[f64; 2]> {
    let cell = element.cell();
    let d = element.cell().dimension();
    let lattice = Element::lagrange_equispaced(Cell::Hexahedron, 16)?;
    let collapse = |&[u, v, w]: &[f64; 3]| match cell {
        Cell::Tetrahedron => [u * (1.0 - v) * (1.0 - w), v * (1.0 - w), w],
        Cell::Pyramid => [u * (1.0 - 0.9999 * w), v * (1.0 - 0.9999 * w), 0.9999 * w],
        Cell::Triangle | Cell::Prism => [u * (1.0 - v), v, w],
        _ => [u, v, w],
    };
    let points: Vec<_> = lattice.nodes()[..17_usize.pow(d as u32)].iter().map(collapse).collect();
    let gradients = element.tabulate(Quantity::Gradient, &points)?;
    let mut range = [f64::INFINITY, f64::NEG_INFINITY];
    for point in 0..points.len() {
        let mut j = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        for axis in 0..d {
            j[axis] = [0.0; 3];
            for (weight, x) in gradients.row(axis, point).iter().zip(nodes) {
                j[axis] = [
                    j[axis][0] + weight * x[0],
                    j[axis][1] + weight * x[1],
                    j[axis][2] + weight * x[2],
                ];
            }
        }
        let minor = |a: usize, b: usize| j[1][a] * j[2][b] - j[1][b] * j[2][a];
        let determinant = j[0][0] * minor(1, 2) - j[0][1] * minor(0, 2) + j[0][2] * minor(0, 1);
        range = [range[0].min(determinant), range[1].max(determinant)];
    }
    Ok(range)
}

#[test]
fn a_cell_is_refused_just_when_its_determinant_changes_sign() -> Outcome {
    let mut rng = fastrand::Rng::with_seed(7);
    for cell in SHAPES.into_iter().chain([Cell::Pyramid]) {
        let d = cell.dimension();
        let mut counts = [0; 2];
        for trial in 0..18 {
            let order = 1 + trial % 3;
            let element = Element::lagrange_equispaced(cell, order)?;
            let amount = 6.0 * rng.f64() / (d * order * order) as f64;
            let mut nodes = element.nodes().to_vec();
            for x in nodes.iter_mut().flat_map(|node| &mut node[..d]) {
                *x += amount * (rng.f64() - 0.5);
            }
            let [least, greatest] = determinants(&element, &nodes)?;
            let points: Vec<_> = nodes.iter().map(|node| &node[..d]).collect();
            let mesh = mesh_of(cell, order, &points, &Vec::from_iter(0..nodes.len() as u32));
            if least < 0.0 && greatest > 0.0 {
                assert_refused(mesh, &["cell 0 is tangled"]);
                counts[0] += 1;
            } else if least > 0.02 * greatest {
                mesh?;
                counts[1] += 1;
            }
        }
        assert!(counts.iter().all(|&count| count > 0), "{cell}: {counts:?}");
    }
    Ok(())
}

#[test]
fn a_tangle_between_the_nodes_is_found() {
    let x = [0., 0., 0.25, -0.05, 1., 0., 0.3, 0.25, 0.5, 0.7, 1.05, 0.65, 0., 1., 0.7, 1., 1., 1.];
    let mesh = mesh_of(Cell::Quadrilateral, 2, &Vec::from_iter(x.chunks(2)), &Vec::from_iter(0..9));
    assert_refused(mesh, &["tangled"]);
}

fn flat_corner(offset: f64) -> fem::Result<Mesh> {
    let points: [&[f64]; 4] = [&[0.0, 0.0], &[1.0, 0.0], &[0.0, 1.0], &[0.3 + offset, 0.7]];
    mesh_of(Cell::Quadrilateral, 1, &points, &[0, 1, 2, 3])
}

#[test]
fn a_determinant_may_vanish_on_the_boundary_of_its_cell() -> Outcome {
    flat_corner(0.0)?.mapped(3, |[x, y, _]| [5e6 + x - y, 5e6 + x + y, 0.0])?;
    assert_refused(flat_corner(-1e-6), &["tangled"]);
    // Quarter points along an edge, as at the front of a crack.
    let front = |[x, y, z]: [f64; 3]| [x * x, x * y, z];
    assert_close(
        &[Mesh::unit_box(Cell::Hexahedron, 1)?.mapped(2, front)?.measure(&host())?],
        &[2.0 / 3.0],
        1e-13,
    );
    assert_refused(
        mesh_of(Cell::Triangle, 1, &[&[0.1, 0.3], &[0.2, 0.6], &[0.3, 0.9]], &[0, 1, 2]),
        &["tangled"],
    );
    Ok(())
}

fn derivatives_are_right_at_a_flat_corner(backend: &Backend) -> Outcome {
    let mesh = flat_corner(0.0)?;
    let space = FunctionSpace::h1(backend, &mesh, 1)?;
    let flux = FunctionSpace::hdiv(backend, &mesh, 2)?;
    let corner = [[0.3, 0.7]];
    let field = flux.interpolate(|[x, y, _]| [x, y])?;
    assert_close(
        &space.probe(corner)?.derivatives(&space.interpolate(|x| x[0])?)?,
        &[1.0, 0.0],
        1e-8,
    );
    assert_close(&flux.probe(corner)?.values(&field)?, &corner[0], 1e-5);
    let divergence = Operator::derivative(backend, flux.space(), space.space())?;
    assert_close(&divergence.applied(&field)?.read()?, &[2.0; 4], 1e-8);
    divergence.transpose()?;
    Ok(())
}

#[test]
fn a_surface_may_crease_and_curl_but_not_lie_on_itself() -> Outcome {
    let sheet = Mesh::unit_box(Cell::Triangle, 2)?.embedded(3)?;
    let folded = |gap: f64| sheet.mapped(1, |[x, y, _]| [(x - 0.5).abs(), y, 0.3 * y + gap * x]);
    folded(1e-7)?;
    assert_refused(folded(0.0), &["folds over"]);
    let path: [&[f64]; 3] = [&[0.0, 0.0], &[1.0, 1.0], &[0.5, 0.5]];
    assert_refused(mesh_of(Cell::Line, 1, &path, &[0, 1, 1, 2]), &["folds over"]);

    let square = Mesh::unit_box(Cell::Quadrilateral, 1)?.embedded(3)?;
    let roll = square.mapped(8, |[x, y, _]| [(5.0 * x).cos(), y, (5.0 * x).sin()])?;
    assert_close(&[roll.measure(&host())?], &[5.0], 1e-3);
    for crest in [0.25, 0.4, 0.5] {
        assert_refused(square.mapped(2, |[x, y, _]| [(x - crest).powi(2), y, y]), &["tangled"]);
    }
    Ok(())
}

/// The six tetrahedra of a cube in a bar of two, along the diagonal from `first`, with a step `dy` in y.
fn cube(first: i32, dy: i32) -> Vec<u32> {
    let paths = [[1, dy], [1, 6], [dy, 1], [dy, 6], [6, 1], [6, dy]];
    paths
        .iter()
        .flat_map(|[a, b]| [0, *a, a + b, 7 + dy].map(|step| (first + step) as u32))
        .collect()
}

#[test]
fn faces_that_meet_must_match() -> Outcome {
    let tetrahedra = |nodes| CellBlock::new(Cell::Tetrahedron, 1, nodes);
    for warp in [0.0, 0.1, -0.1] {
        let bar = |blocks| {
            let mut x: Vec<_> =
                (0..12).flat_map(|n| [n % 3, n / 3 % 2, n / 6].map(f64::from)).collect();
            x[3] += warp;
            Mesh::new(3, x, blocks)
        };
        bar(vec![tetrahedra([cube(0, 3), cube(1, 3)].concat())?])?;
        let hexahedron = CellBlock::new(Cell::Hexahedron, 1, vec![0, 1, 3, 4, 6, 7, 9, 10])?;
        assert_refused(bar(vec![hexahedron, tetrahedra(cube(1, 3))?]), &["do not match"]);
        assert_refused(
            bar(vec![tetrahedra([cube(0, 3), cube(4, -3)].concat())?]),
            &["do not match"],
        );
    }
    // A hole of one cell is no crack, and nor is a flat body.
    let whole = Mesh::unit_box(Cell::Tetrahedron, 3)?;
    let mut nodes = whole.blocks()[0].nodes().to_vec();
    nodes.drain(13 * 24..13 * 24 + 4);
    Mesh::new(3, whole.coordinates().to_vec(), vec![tetrahedra(nodes)?])?;
    let sliver: [&[f64]; 5] =
        [&[0., 0., 0.], &[1., 0., 0.1], &[0., 1., 0.1], &[1., 1., 0.], &[0.5, 0.5, 0.05]];
    mesh_of(Cell::Tetrahedron, 1, &sliver, &[0, 1, 2, 3])?;
    mesh_of(Cell::Tetrahedron, 1, &sliver, &[4, 1, 2, 3, 0, 4, 2, 3, 0, 1, 4, 3, 0, 1, 2, 4])?;
    Ok(())
}

#[test]
fn neighbours_must_curve_their_common_face_alike() -> Outcome {
    let beside_a_straight_cell = |bulge: f64| {
        let x = vec![0., 0., 0.5, 0., 1., 0., 0., 0.5, 0.5 + bulge, 0.5 + bulge, 0., 1., 1., 1.];
        let curved = CellBlock::new(Cell::Triangle, 2, (0..6).collect())?;
        Mesh::new(2, x, vec![curved, CellBlock::new(Cell::Triangle, 1, vec![2, 6, 5])?])
    };
    beside_a_straight_cell(0.0)?;
    assert_refused(beside_a_straight_cell(-0.01), &["tagged 0 and 1", "curve it differently"]);
    Ok(())
}

#[test]
fn bodies_that_share_no_node_may_touch_or_overlap() -> Outcome {
    let cube = Mesh::unit_box(Cell::Hexahedron, 2)?;
    for shift in [1.0, 0.3, 0.0] {
        let other =
            Mesh::cuboid(Cell::Tetrahedron, &[1; 3], &[shift, 0.0, 0.0], &[shift + 1.0, 1.0, 1.0])?;
        let nodes = other.blocks()[0].nodes().iter().map(|node| node + 27).collect();
        let blocks = vec![CellBlock::new(Cell::Tetrahedron, 1, nodes)?, cube.blocks()[0].clone()];
        let both = Mesh::new(3, [cube.coordinates(), other.coordinates()].concat(), blocks)?;
        assert_eq!(both.pieces()?, [8, 6]);
    }
    Ok(())
}

#[test]
fn a_determinant_must_stay_clear_of_zero_inside_its_cell() -> Outcome {
    // The determinant is (x − 0.37 y − 0.29)² + `least`.
    let creased = |least: f64| {
        let map = |[x, y, _]: [f64; 3]| [(x - 0.37 * y - 0.29).powi(3) / 3.0 + least * x, y, 0.0];
        Mesh::unit_box(Cell::Quadrilateral, 1)?.mapped(3, map)
    };
    creased(1e-3)?;
    for least in [0.0, -1e-9, -1e-3] {
        assert_refused(creased(least), &["tangled"]);
    }
    Ok(())
}
