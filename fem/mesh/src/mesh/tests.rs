use quadrille_core::{Quadrature, Quantity};

use super::*;

const SHAPES: [Cell; 6] = [
    Cell::Line,
    Cell::Triangle,
    Cell::Quadrilateral,
    Cell::Tetrahedron,
    Cell::Hexahedron,
    Cell::Prism,
];

/// The signed measure of each cell of a mesh that fills its space.
pub(crate) fn measures(mesh: &Mesh) -> Vec<f64> {
    let mut measures = Vec::new();
    for block in mesh.blocks() {
        let rule = Quadrature::gauss(block.cell(), 2 * block.order()).unwrap();
        let table = block.element().unwrap().tabulate(Quantity::Gradient, rule.points()).unwrap();
        let determinant = |nodes, point| {
            let mut jacobian = nalgebra::Matrix3::identity();
            for axis in 0..mesh.dimension() {
                jacobian.set_column(axis, &mesh.blend(nodes, table.row(axis, point)).into());
            }
            jacobian.determinant()
        };
        measures.extend(block.nodes().chunks(block.nodes_per_cell()).map(|nodes| {
            rule.weights().iter().enumerate().map(|(at, w)| w * determinant(nodes, at)).sum::<f64>()
        }));
    }
    measures
}

pub(crate) fn measure(mesh: &Mesh) -> f64 {
    let measures = measures(mesh);
    assert!(measures.iter().all(|&measure| measure > 0.0), "a cell is inside out");
    measures.iter().sum()
}

/// A unit box of cubic cells, bent, with its vertices numbered at random and no node shared
/// between cells but the vertices.
fn bent_box(cell: Cell) -> Mesh {
    let straight = Mesh::unit_box(cell, 2).unwrap();
    let d = cell.dimension();
    let block = &straight.blocks[0];
    let cubic = quadrille_core::Element::lagrange_equispaced(cell, 3).unwrap();
    let values = block.element().unwrap().tabulate(Quantity::Value, cubic.nodes()).unwrap();
    let corners = CellBlock::new(cell, 3, Vec::new()).unwrap().corners().to_vec();
    let mut shuffled: Vec<_> = (0..straight.node_count()).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
    let mut points = vec![[0.0; 3]; shuffled.len()];
    let mut nodes = Vec::new();
    for own in block.nodes().chunks(block.nodes_per_cell()) {
        for place in 0..cubic.len() {
            let corner = corners.iter().position(|&corner| corner == place);
            let node = corner.map_or(points.len(), |corner| shuffled[own[corner] as usize]);
            points.resize(points.len().max(node + 1), [0.0; 3]);
            points[node] = straight.blend(own, values.row(0, place));
            nodes.push(node as u32);
        }
    }
    let bend =
        |[x, y, z]: [f64; 3]| [x + 0.1 * x * x + 0.2 * y * y, y + 0.1 * x * x * x, z + 0.2 * x * y];
    let coordinates = points.into_iter().flat_map(|x| bend(x).into_iter().take(d)).collect();
    Mesh::new(d, coordinates, vec![CellBlock::new(cell, 3, nodes).unwrap()]).unwrap()
}

fn all_vertices<'a>(mesh: &'a Mesh, group: &'a Group) -> impl Iterator<Item = [f64; 3]> + 'a {
    let vertices = |&entity| mesh.entity_vertices(group.dimension(), entity);
    group.entities().iter().flat_map(vertices).map(|node| mesh.point(node))
}

#[test]
fn boxes_are_filled_and_their_sides_are_their_boundary() {
    for cell in SHAPES.into_iter().chain([Cell::Pyramid]) {
        let d = cell.dimension();
        let mesh = Mesh::cuboid(cell, &[3, 2, 4][..d], &[-1.0; 3][..d], &[1.0; 3][..d]).unwrap();
        assert!((measure(&mesh) - f64::from(1 << d)).abs() < 1e-12, "{cell}");
        assert_eq!(mesh.group("boundary").unwrap().entities(), mesh.boundary(), "{cell}");
        assert!(all_vertices(&mesh, mesh.group("xmax").unwrap()).all(|x| x[0] == 1.0));
    }
}

#[test]
fn refinement_keeps_the_curved_shape_and_shares_every_node() {
    for cell in SHAPES {
        let coarse = bent_box(cell);
        let d = cell.dimension();
        let fine = coarse.refined(1).unwrap();
        assert_eq!(fine.node_count(), 13_usize.pow(d as u32), "{cell}");
        assert_eq!(fine.boundary().len(), coarse.boundary().len() << (d - 1), "{cell}");
        for (parent, children) in measures(&coarse).iter().zip(measures(&fine).chunks(1 << d)) {
            assert!(children.iter().all(|&child| child > 0.0), "{cell}");
            assert!((parent - children.iter().sum::<f64>()).abs() < 1e-13, "{cell}");
        }
    }
}

#[test]
fn refined_tetrahedra_do_not_degenerate() {
    let longest_edge = |mesh: &Mesh| {
        let mut longest = 0.0_f64;
        mesh.for_each_key(1, 0..mesh.cell_count(), |_, [a, b, ..]| {
            let edge =
                nalgebra::Vector3::from(mesh.point(a)) - nalgebra::Vector3::from(mesh.point(b));
            longest = longest.max(edge.norm());
        });
        longest
    };
    let once = Mesh::unit_box(Cell::Tetrahedron, 1).unwrap().refined(1).unwrap();
    assert!((4.0 * longest_edge(&once.refined(2).unwrap()) - longest_edge(&once)).abs() < 1e-13);
}

#[test]
fn groups_and_links_survive_refining_and_reordering() {
    for cell in SHAPES {
        let d = cell.dimension();
        let coarse = Mesh::unit_box(cell, 2).unwrap().with_periodic("xmax", "xmin").unwrap();
        let coarse = coarse.with_group("origin", Cell::Point, &[0]).unwrap();
        let mesh = coarse.reordered().refined(2).unwrap().reordered();
        for (before, after) in coarse.groups().iter().zip(mesh.groups()) {
            assert_eq!(after.entities().len(), before.entities().len() << (2 * before.dimension()));
        }
        assert_eq!(mesh.group("boundary").unwrap().entities(), mesh.boundary(), "{cell}");
        assert!(all_vertices(&mesh, mesh.group("origin").unwrap()).eq([[0.0; 3]]));
        let link = &mesh.periodic_links()[0];
        assert_eq!(link.faces().len(), mesh.group("xmax").unwrap().entities().len());
        for vertex in link.faces().iter().flat_map(|pair| mesh.entity_vertices(d - 1, pair[0])) {
            let x = mesh.point(vertex);
            let y = mesh.point(link.original(vertex).unwrap());
            assert!((0..3).all(|axis| (x[axis] - y[axis] - [1., 0., 0.][axis]).abs() < 1e-14));
        }
    }
}

#[test]
fn reordered_cells_each_touch_the_one_before() {
    for cell in [Cell::Quadrilateral, Cell::Hexahedron] {
        let mesh = Mesh::unit_box(cell, 8).unwrap().reordered();
        let block = &mesh.blocks[0];
        for index in 1..block.len() {
            let before = block.cell_nodes(index - 1);
            let shared = block.cell_nodes(index).iter().filter(|node| before.contains(node));
            assert_eq!(shared.count(), before.len() / 2);
        }
    }
}

#[test]
fn hopeless_sizes_are_refused_at_once() {
    let mesh = Mesh::unit_box(Cell::Hexahedron, 2).unwrap();
    for (times, limit) in [(12, "limit of 2147483647"), (usize::MAX, "limit of 30")] {
        assert!(mesh.refined(times).unwrap_err().to_string().contains(limit));
    }
    assert!(
        Mesh::unit_box(Cell::Hexahedron, usize::MAX).unwrap_err().to_string().contains("limit")
    );
    assert!(quadrille_core::ensure_host_memory(1 << 60).is_err());
}

#[test]
fn clockwise_cells_are_mirrored_and_tangled_ones_are_named() {
    let square = |nodes: [u32; 4]| {
        let block = CellBlock::new(Cell::Quadrilateral, 1, nodes.into())?.with_tags(vec![77])?;
        Mesh::new(2, vec![0., 0., 1., 0., 0., 1., 1., 1.], vec![block])
    };
    assert!((measure(&square([1, 0, 3, 2]).unwrap()) - 1.0).abs() < 1e-14);
    assert!(matches!(square([0, 1, 3, 2]), Err(Error::TangledCell { tag: 77, .. })));
    assert!(square([0, 1, 2, 4]).unwrap_err().to_string().contains("uses node 4"));
}

#[test]
fn a_cell_that_is_listed_twice_is_refused() {
    let block = |nodes: &[u32]| CellBlock::new(Cell::Triangle, 1, nodes.into()).unwrap();
    let blocks = vec![block(&[0, 1, 2, 3, 2, 1]), block(&[1, 2, 3])];
    let error = Mesh::new(2, vec![0., 0., 1., 0., 0., 1., 1., 1.], blocks).unwrap_err();
    assert!(error.to_string().contains("tagged 1 and 2 have the same nodes"), "{error}");
}

#[test]
fn a_mesh_that_folds_over_is_refused() {
    for cell in
        [Cell::Line, Cell::Triangle, Cell::Quadrilateral, Cell::Tetrahedron, Cell::Hexahedron]
    {
        let cube = Mesh::unit_box(cell, 2).unwrap();
        let dimension = cell.dimension();
        let with_far_side_at = |end: f64| {
            let mut coordinates = cube.coordinates().to_vec();
            for x in coordinates.iter_mut().step_by(dimension).filter(|x| **x == 1.0) {
                *x = end;
            }
            Mesh::new(dimension, coordinates, cube.blocks().to_vec())
        };
        assert!(with_far_side_at(0.6).is_ok(), "{cell}");
        assert!(with_far_side_at(0.4).unwrap_err().to_string().contains("folds over"), "{cell}");
    }
}

#[test]
fn periodic_faces_must_agree_between_their_vertices() {
    for cell in [Cell::Triangle, Cell::Quadrilateral, Cell::Tetrahedron, Cell::Hexahedron] {
        let bent = |share: fn(f64) -> f64| {
            let bend = |[x, y, z]: [f64; 3]| [x + share(x) * y * (y - 0.5) * (y - 1.0), y, z];
            Mesh::unit_box(cell, 1)?.mapped(3, bend)?.with_periodic("xmax", "xmin")
        };
        assert!(bent(|_| 0.3).is_ok());
        assert!(bent(|x| 0.3 * x).unwrap_err().to_string().contains("cannot be periodic"));
    }
}

#[test]
fn a_misspelt_group_lists_the_real_ones() {
    let mesh = Mesh::unit_box(Cell::Line, 1).unwrap();
    assert_eq!(
        mesh.group("Boundry").unwrap_err().to_string(),
        "the mesh has no group `Boundry`; did you mean `boundary`? its groups are `xmin` (tag 1, \
         0D), `xmax` (tag 2, 0D), `boundary` (tag 3, 0D), `domain` (tag 4, 1D)"
    );
    assert_eq!(mesh.group("2").unwrap().name(), "xmax");
    assert!(mesh.face_group("domain").unwrap_err().to_string().contains("does not hold faces"));
}

#[test]
fn points_are_found_in_curved_cells() {
    for cell in SHAPES {
        let mesh = bent_box(cell);
        let d = cell.dimension();
        let block = &mesh.blocks[0];
        let locator = Locator::new(&mesh).unwrap();
        let reference = std::array::from_fn(|i| if i < d { [0.02, 0.6, 0.3][i] } else { 0.0 });
        let values = block.element().unwrap().tabulate(Quantity::Value, &[reference]).unwrap();
        for index in (0..block.len()).step_by(3) {
            let point = mesh.blend(block.cell_nodes(index), values.row(0, 0));
            let found = locator.locate(&point[..d]).unwrap().unwrap();
            assert_eq!(found.cell, index);
            assert!((0..3).all(|axis| (found.reference[axis] - reference[axis]).abs() < 1e-12));
        }
        assert_eq!(locator.locate(&[0.0; 3][..d]).unwrap().map(|found| found.cell), Some(0));
        assert_eq!(locator.locate(&[-1e-3, 0.1, 0.1][..d]).unwrap(), None);
    }
}
