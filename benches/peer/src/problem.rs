//! A case as the plain arrays that both libraries start from.

use std::path::Path;

use quadrille::fem::mesh::CellBlock;
use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::gallery::Elastic;
use quadrille::{Backend, Cell, Element, Quadrature, Vector};

use crate::Outcome;
use crate::cube::{Grid, Shape, probe, trial};
use crate::row::{Case, Domain, Fusion};

pub const MATERIAL: Elastic = Elastic { young: 1.0, poisson: 0.3 };

/// The size of the displacement at which the solid is linearised. Its gradient reaches about 0.1.
const DISPLACEMENT: f64 = 0.02;

/// The nodes of a field, whose components follow one another whole.
#[derive(Clone)]
pub struct Nodes {
    pub element: Element,
    pub offsets: Vec<u32>,
    pub count: usize,
    pub components: usize,
}

impl Nodes {
    fn of_grid(grid: &Grid, components: usize) -> Self {
        let element = grid.element.clone();
        Self { element, offsets: grid.offsets(), count: grid.nodes(), components }
    }
}

#[derive(Clone)]
pub struct Problem {
    pub form: Fusion,
    pub rule: Quadrature,
    pub field: Nodes,
    pub mesh: Nodes,
    pub coordinates: Vec<f64>,
    /// Where a nonlinear operator is linearised; otherwise empty.
    pub state: Vec<f64>,
    pub x: Vec<f64>,
}

impl Problem {
    pub fn new(case: &Case) -> Outcome<Self> {
        let side = (case.size / case.form.components() as f64).cbrt();
        let cells = ((side - 1.0) / case.order as f64).round().max(1.0) as usize;
        match &case.domain {
            Domain::Affine => Self::on_cube(case, cells, Shape::Affine),
            Domain::Trilinear => Self::on_cube(case, cells, Shape::Trilinear),
            Domain::Curved => Self::on_cube(case, cells, Shape::Curved),
            Domain::Tetrahedra => {
                let mesh = Mesh::unit_box(Cell::Tetrahedron, cells)?;
                Self::on_mesh(case, &mesh, |r| Shape::Trilinear.position(r))
            }
            Domain::File(path, times) => {
                Self::on_mesh(case, &read_hexahedra(path)?.reordered().refined(*times)?, |x| x)
            }
        }
    }

    fn on_cube(case: &Case, cells: usize, shape: Shape) -> Outcome<Self> {
        let grid = Grid::new(cells, case.order)?;
        let components = case.form.components();
        let mesh = Grid::new(cells, if shape == Shape::Curved { case.order } else { 1 })?;
        let displaced = if case.form == Fusion::NeoHookean { components } else { 0 };
        Ok(Self {
            form: case.form,
            rule: rule(case, Cell::Hexahedron)?,
            field: Nodes::of_grid(&grid, components),
            mesh: Nodes::of_grid(&mesh, 3),
            coordinates: mesh.coordinates(shape),
            state: grid.sample(displaced, |c, r| DISPLACEMENT * probe(c, r)),
            x: grid.sample(components, trial),
        })
    }

    /// On a mesh of one block, whose nodes are moved by `place`.
    fn on_mesh(case: &Case, mesh: &Mesh, place: impl Fn([f64; 3]) -> [f64; 3]) -> Outcome<Self> {
        let block = &mesh.blocks()[0];
        let components = case.form.components();
        let space = FunctionSpace::h1(&Backend::new("/cpu/self:threads=1")?, mesh, case.order)?;
        let element = Element::lagrange(block.cell(), case.order)?;
        let positions: Vec<_> =
            mesh.coordinates().as_chunks().0.iter().map(|&point| place(point)).collect();
        let mut x = Vec::with_capacity(components * space.len());
        for component in 0..components {
            x.extend_from_slice(&space.interpolate(|r| trial(component as f64, r))?.read()?);
        }
        Ok(Self {
            form: case.form,
            rule: rule(case, block.cell())?,
            field: Nodes {
                offsets: numbering(&space, block, element.len())?,
                element,
                count: space.len(),
                components,
            },
            mesh: Nodes {
                element: block.element()?,
                offsets: block.nodes().to_vec(),
                count: mesh.node_count(),
                components: 3,
            },
            coordinates: (0..3).flat_map(|axis| positions.iter().map(move |x| x[axis])).collect(),
            state: Vec::new(),
            x,
        })
    }
}

fn rule(case: &Case, cell: Cell) -> Outcome<Quadrature> {
    Ok(match case.form {
        Fusion::Bakeoff(5 | 6) => Quadrature::lobatto(cell, case.order + 1),
        Fusion::Bakeoff(_) | Fusion::NeoHookean => Quadrature::gauss(cell, case.order + 2),
        Fusion::Laplace => Quadrature::exact_to(cell, 2 * case.order),
    }?)
}

/// Each cell's nodes in a scalar space. An exported field comes by rising tag, so this exports the
/// nodes' own numbers and puts the cells back in the mesh's order.
fn numbering(space: &FunctionSpace, block: &CellBlock, nodes: usize) -> Outcome<Vec<u32>> {
    let numbers: Vec<_> = (0..space.len()).map(|node| node as f64).collect();
    let exported = space.export(&Vector::from_slice(space.backend(), &numbers)?)?;
    let mut by_tag: Vec<_> = (0..block.len()).collect();
    by_tag.sort_by_key(|&cell| block.tags()[cell]);
    let mut offsets = vec![0; exported.len()];
    for (cell, numbers) in by_tag.into_iter().zip(exported.chunks(nodes)) {
        for (offset, &number) in offsets[cell * nodes..].iter_mut().zip(numbers) {
            *offset = number as u32;
        }
    }
    Ok(offsets)
}

pub fn read_hexahedra(path: &Path) -> Outcome<Mesh> {
    let mesh = Mesh::read(path)?;
    match mesh.blocks() {
        [block] if block.cell() == Cell::Hexahedron => Ok(mesh),
        _ => Err(format!("{} must hold only hexahedra, all of one order", path.display()).into()),
    }
}
