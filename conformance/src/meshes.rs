//! Small meshes whose numbering and orientations follow no pattern.

use quadrille::Cell;
use quadrille::fem::Mesh;
use quadrille::fem::mesh::CellBlock;

use crate::harness::Outcome;

/// The permutations of a cell's vertices that map its edges onto its edges.
pub fn symmetries(cell: Cell) -> Vec<Vec<usize>> {
    let is_edge = |a: usize, b: usize| cell.edges().contains(&[a.min(b), a.max(b)]);
    let count = cell.vertices().len();
    let mut maps = vec![Vec::new()];
    for next in 0..count {
        let fits = |map: &[usize], image: usize| {
            (0..next).all(|v| map[v] != image && is_edge(v, next) == is_edge(map[v], image))
        };
        let grow = |map: &Vec<usize>| -> Vec<Vec<usize>> {
            (0..count).filter(|&v| fits(map, v)).map(|v| [&map[..], &[v]].concat()).collect()
        };
        maps = maps.iter().flat_map(grow).collect();
    }
    maps
}

/// A linear mesh of the unit box with its nodes renumbered and each cell turned or mirrored at
/// random, and with the groups `boundary`, `xmin`, `xmax` and so on.
pub fn scrambled(mesh: &Mesh, seed: u64) -> Outcome<Mesh> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let dimension = mesh.space_dimension();
    let mut numbers: Vec<_> = (0..mesh.node_count()).collect();
    rng.shuffle(&mut numbers);
    let mut coordinates = mesh.coordinates().to_vec();
    for (point, &number) in mesh.coordinates().chunks(dimension).zip(&numbers) {
        coordinates[number * dimension..][..dimension].copy_from_slice(point);
    }
    let mut blocks = Vec::new();
    for block in mesh.blocks() {
        let symmetries = symmetries(block.cell());
        let mut nodes = Vec::new();
        for cell in block.nodes().chunks(block.nodes_per_cell()) {
            let turn = &symmetries[rng.usize(..symmetries.len())];
            nodes.extend(turn.iter().map(|&vertex| numbers[cell[vertex] as usize] as u32));
        }
        blocks.push(CellBlock::new(block.cell(), 1, nodes)?);
    }
    let mut mesh = Mesh::new(dimension, coordinates, blocks)?;
    for (axis, name) in ["x", "y", "z"].iter().enumerate().take(dimension) {
        for (end, side) in [(0.0, "min"), (1.0, "max")] {
            let holds = |x: [f64; 3]| (x[axis] - end).abs() < 1e-12;
            // A mesh that ends in a peak has no face on that side.
            mesh =
                mesh.clone().with_boundary_group(&format!("{name}{side}"), holds).unwrap_or(mesh);
        }
    }
    Ok(mesh.with_boundary_group("boundary", |_| true)?)
}

pub fn scrambled_box(cell: Cell, n: usize) -> Outcome<Mesh> {
    scrambled(&Mesh::unit_box(cell, n)?, n as u64)
}

/// A hexahedron beside two prisms, with a tetrahedron on top of each of those.
pub fn mixed_solid() -> Outcome<Mesh> {
    let point = |n: usize| [(n % 3) as f64 / 2.0, (n / 3 % 2) as f64, (n / 6) as f64 / 2.0];
    let blocks = vec![
        CellBlock::new(Cell::Hexahedron, 1, vec![0, 1, 3, 4, 6, 7, 9, 10])?,
        CellBlock::new(Cell::Prism, 1, vec![1, 2, 4, 7, 8, 10, 2, 5, 4, 8, 11, 10])?,
        CellBlock::new(Cell::Tetrahedron, 1, vec![7, 8, 10, 14, 8, 11, 10, 14])?,
    ];
    scrambled(&Mesh::new(3, (0..18).flat_map(point).collect(), blocks)?, 5)
}
