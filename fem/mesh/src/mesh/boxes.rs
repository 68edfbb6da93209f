//! Meshes of intervals, rectangles and boxes.

use quadrille_core::Cell;

use super::{CellBlock, Entity, MAX_ENTITIES, Mesh};
use crate::error::ensure_limit;
use crate::{Error, Result};

const SIDES: [[&str; 2]; 3] = [["xmin", "xmax"], ["ymin", "ymax"], ["zmin", "zmax"]];

impl Mesh {
    /// [0, 1]ᵈ with `divisions` boxes along each axis; see [`Mesh::cuboid`].
    pub fn unit_box(cell: Cell, divisions: usize) -> Result<Self> {
        let d = cell.dimension();
        Self::cuboid(cell, &[divisions; 3][..d], &[0.0; 3][..d], &[1.0; 3][..d])
    }

    /// The box from `lower` to `upper`, cut along each axis into `divisions` equal boxes, and each
    /// of those into 1 tensor cell, 2 triangles, 2 prisms, 6 tetrahedra or 3 pyramids.
    ///
    /// Its groups are the sides `xmin`, `xmax`, `ymin`, `ymax`, `zmin` and `zmax`, their union
    /// `boundary`, and the cells, `domain`. Sides that are made periodic leave `boundary`.
    pub fn cuboid(cell: Cell, divisions: &[usize], lower: &[f64], upper: &[f64]) -> Result<Self> {
        let d = cell.dimension();
        check_extents(cell, divisions, lower, upper)?;
        let count = |extra, start| {
            divisions.iter().fold(start, |n: u128, &m| n.saturating_mul(m as u128 + extra))
        };
        let cells = count(0, pieces(cell).len() as u128);
        let nodes = count(1, 1);
        ensure_limit("the number of cells", cells, MAX_ENTITIES)?;
        ensure_limit("the number of nodes", nodes, MAX_ENTITIES)?;
        check_spacing(divisions, lower, upper)?;
        let cell_bytes = 4 * cell.vertices().len() as u128 + 16;
        quadrille_core::ensure_host_memory(cells * cell_bytes + nodes * 8 * d as u128)?;

        let grid = Grid(std::array::from_fn(|axis| divisions.get(axis).copied().unwrap_or(0)));
        let coordinate = |node, axis: usize| {
            let t = grid.position(node)[axis] as f64 / divisions[axis] as f64;
            (1.0 - t) * lower[axis] + t * upper[axis]
        };
        let coordinates = (0..nodes as usize * d).map(|at| coordinate(at / d, at % d)).collect();
        let mut block = CellBlock::new(cell, 1, grid.cells(cell))?;
        block.tag_from(0);
        let sides = grid.sides(&block);

        let mut mesh = Self::from_checked(d, coordinates, vec![block]);
        for (name, faces) in SIDES.as_flattened().iter().zip(&sides) {
            mesh = mesh.with_entities(name, d - 1, faces.clone())?;
        }
        mesh.with_boundary_faces("boundary", sides.concat())?
            .with_cell_group("domain", 0..cells as usize)
    }
}

fn check_extents(cell: Cell, divisions: &[usize], lower: &[f64], upper: &[f64]) -> Result<()> {
    let d = cell.dimension();
    if d == 0 || [divisions.len(), lower.len(), upper.len()] != [d; 3] {
        return Err(Error::bad_mesh(format!(
            "a box needs cells of 1 to 3 dimensions, and as many divisions and bounds; got a \
             {cell}, {divisions:?}, {lower:?} and {upper:?}"
        )));
    }
    let spans = |(a, b): (&f64, &f64)| a < b && (b - a).is_finite();
    if divisions.contains(&0) || !lower.iter().zip(upper).all(spans) {
        return Err(Error::bad_mesh(format!(
            "a box needs a positive length and at least one division along each axis; got \
             {divisions:?} from {lower:?} to {upper:?}"
        )));
    }
    Ok(())
}

/// Refuses cells that the rounding of their coordinates would flatten.
fn check_spacing(divisions: &[usize], lower: &[f64], upper: &[f64]) -> Result<()> {
    for ((&count, a), b) in divisions.iter().zip(lower).zip(upper) {
        if (b - a) / count as f64 <= 4.0 * f64::EPSILON * a.abs().max(b.abs()) {
            return Err(Error::bad_mesh(format!(
                "{count} cells from {a} to {b} would be lost in the rounding of their coordinates; \
                 move the box nearer the origin"
            )));
        }
    }
    Ok(())
}

/// The corners of a box that each of its cells uses, all with a positive Jacobian.
#[rustfmt::skip]
fn pieces(cell: Cell) -> &'static [&'static [usize]] {
    match cell {
        Cell::Line => &[&[0, 1]],
        Cell::Triangle => &[&[0, 1, 2], &[3, 2, 1]],
        Cell::Quadrilateral => &[&[0, 1, 2, 3]],
        Cell::Tetrahedron => &[
            &[0, 1, 3, 7], &[0, 3, 2, 7], &[0, 2, 6, 7], &[0, 6, 4, 7], &[0, 4, 5, 7], &[0, 5, 1, 7],
        ],
        Cell::Prism => &[&[0, 1, 2, 4, 5, 6], &[3, 2, 1, 7, 6, 5]],
        Cell::Pyramid => &[&[0, 1, 2, 3, 7], &[0, 4, 1, 5, 7], &[0, 2, 4, 6, 7]],
        _ => &[&[0, 1, 2, 3, 4, 5, 6, 7]],
    }
}

/// The number of boxes along each axis; 0 along those that the mesh lacks.
struct Grid([usize; 3]);

impl Grid {
    fn position(&self, node: usize) -> [usize; 3] {
        let [nx, ny, _] = self.0.map(|n| n + 1);
        [node % nx, node / nx % ny, node / (nx * ny)]
    }

    fn cells(&self, cell: Cell) -> Vec<u32> {
        let [nx, ny, nz] = self.0.map(|n| n.max(1));
        let corners = pieces(cell).concat();
        let mut nodes = Vec::with_capacity(nx * ny * nz * corners.len());
        for at in 0..nx * ny * nz {
            let origin = [at % nx, at / nx % ny, at / (nx * ny)];
            // A pyramid splits three sides of its box, so the next box must be its mirror image.
            let mirrored = origin.map(|i| usize::from(cell == Cell::Pyramid) & i);
            let first = nodes.len();
            nodes.extend(corners.iter().map(|corner| {
                let [i, j, k] = [0, 1, 2].map(|a| origin[a] + ((corner >> a & 1) ^ mirrored[a]));
                (i + (self.0[0] + 1) * (j + (self.0[1] + 1) * k)) as u32
            }));
            if mirrored.iter().sum::<usize>() % 2 == 1 {
                for pyramid in nodes[first..].chunks_mut(5) {
                    pyramid.swap(1, 2);
                }
            }
        }
        nodes
    }

    /// The faces on each side, in the order of [`SIDES`].
    fn sides(&self, block: &CellBlock) -> Vec<Vec<Entity>> {
        let d = block.cell().dimension();
        let touched = |node| {
            let at = self.position(node);
            let bit = |side: usize| u8::from(at[side / 2] == side % 2 * self.0[side / 2]) << side;
            (0..2 * d).map(bit).sum::<u8>()
        };
        let touched: Vec<_> = (0..self.0.iter().map(|n| n + 1).product()).map(touched).collect();
        let mut sides = vec![Vec::new(); 2 * d];
        for (cell, nodes) in block.nodes().chunks(block.nodes_per_cell()).enumerate() {
            for (local, face) in block.cell().faces().iter().enumerate() {
                let common = face.iter().fold(!0, |all, &v| all & touched[nodes[v] as usize]);
                if common != 0 {
                    sides[common.trailing_zeros() as usize].push(Entity::new(cell, local));
                }
            }
        }
        sides
    }
}
