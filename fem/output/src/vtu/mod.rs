//! Meshes and fields as VTK's unstructured grids of Lagrange cells.

mod cells;
mod xml;

use std::io::Write;
use std::path::Path;

use quadrille_core::plugin::Threads;
use quadrille_core::{Backend, Cell, Communicator, Element, Quantity, Vector, ensure_host_memory};
use quadrille_fem::space::FunctionSpace;
use quadrille_fem::{Error, Mesh, Result};
use quadrille_mesh::error::ensure_limit;
use quadrille_mesh::mesh::{CellBlock, LatticeNodes, MAX_ENTITIES, lattice};
use rayon::prelude::*;

use self::xml::Grid;
pub(super) use self::xml::escape;
use super::{Source, atomic};

/// What goes into one VTU file, which ParaView, VisIt and meshio read.
///
/// Cells are VTK's Lagrange cells of the highest order among the geometry and the fields, so curved
/// cells and Lagrange fields are exact between the nodes too. Cells share their points unless a
/// field is discontinuous. Vectors in the plane get a third component of zero. The cell array `tag`
/// holds each cell's tag in its file.
#[derive(Clone, Debug)]
#[must_use]
pub struct Vtu<'a> {
    mesh: &'a Mesh,
    fields: Vec<(String, Source<'a>)>,
    cell_values: Vec<(String, &'a [f64])>,
    least_order: usize,
}

impl<'a> Vtu<'a> {
    /// The mesh alone.
    pub fn new(mesh: &'a Mesh) -> Self {
        Self { mesh, fields: Vec::new(), cell_values: Vec::new(), least_order: 1 }
    }

    /// Adds a field.
    pub fn field(
        mut self,
        name: impl Into<String>,
        space: &'a FunctionSpace,
        values: &'a Vector,
    ) -> Self {
        self.fields.push((name.into(), Source { space, values, quantity: Quantity::Value }));
        self
    }

    /// Adds a field's gradient, or for an H(curl) or H(div) field its curl or divergence.
    pub fn derivative(
        mut self,
        name: impl Into<String>,
        space: &'a FunctionSpace,
        values: &'a Vector,
    ) -> Self {
        let quantity = space.mapping().derivative();
        self.fields.push((name.into(), Source { space, values, quantity }));
        self
    }

    /// Adds the same number of values for each cell in turn.
    pub fn cell_values(mut self, name: impl Into<String>, values: &'a [f64]) -> Self {
        self.cell_values.push((name.into(), values));
        self
    }

    /// Raises the order of the cells to at least `order`, which is at most 32. VTK searches and cuts
    /// a cell as straight pieces between its nodes, so more nodes follow a curved one more closely.
    pub fn order(mut self, order: usize) -> Self {
        self.least_order = order;
        self
    }

    pub(super) fn mesh(&self) -> &Mesh {
        self.mesh
    }

    /// Writes the file, binary and compressed. On a rank's share of a mesh this is collective, and `u.vtu`
    /// becomes a piece `u_RANK.vtu` for each rank and their index `u.pvtu`.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        self.check()?;
        let path = path.as_ref();
        self.ensure_replaceable(path)?;
        let grid = self.grid()?;
        match self.mesh.distribution() {
            Some(whole) => self.write_piece(&whole.world, &grid, path),
            None => atomic::write(path, |file| grid.write(file)),
        }
    }

    /// Refuses `path` if any of the files that it stands for may not be written. Collective.
    pub(super) fn ensure_replaceable(&self, path: &Path) -> Result<()> {
        let Some(whole) = self.mesh.distribution() else { return atomic::ensure_replaceable(path) };
        let piece = path.with_file_name(piece_name(path, whole.world.rank()));
        let files = [piece, path.with_extension("pvtu")];
        self.mesh.together(files.iter().try_for_each(|file| atomic::ensure_replaceable(file)))
    }

    fn grid(&self) -> Result<Grid> {
        let first = self.fields.first().map(|(_, source)| source.space.backend());
        let threads = first.map_or_else(|| Threads::shared(), Backend::threads);
        let blocks = self.mesh.blocks();
        let cell_count = self.mesh.cell_count();
        let points = threads.install(|| self.points())?;
        let mut grid = Grid::new(points.coordinates.len(), cell_count);
        grid.section("PointData");
        for (name, source) in &self.fields {
            let field = &source.space.local_values(source.values)?[..];
            threads.install(|| {
                let (width, values) = points.sample(blocks, source, field)?;
                grid.array(name, width, &values)
            })?;
        }
        threads.install(|| {
            grid.section("CellData");
            ensure_host_memory(8 * cell_count as u128)?;
            grid.array("tag", 1, &blocks.iter().map(CellBlock::tags).collect::<Vec<_>>().concat())?;
            for (name, values) in &self.cell_values {
                grid.array(name, values.len() / cell_count.max(1), values)?;
            }
            grid.section("Points");
            grid.array("position", 3, points.coordinates.as_flattened())?;
            grid.section("Cells");
            points.write_cells(blocks, &mut grid)
        })?;
        Ok(grid)
    }

    /// The old index is emptied first and the new one comes last, so that none lists a mix of pieces.
    fn write_piece(&self, world: &Communicator, grid: &Grid, path: &Path) -> Result<()> {
        let index = path.with_extension("pvtu");
        let piece = |rank| piece_name(path, rank);
        let cells = self.mesh.cell_count();
        let empty = || match index.is_file() {
            true => atomic::write(&index, |file| {
                file.write_all(grid.index(std::iter::empty()).as_bytes())
            }),
            false => Ok(()),
        };
        self.mesh.together(self.mesh.on_first_rank(empty))?;
        self.mesh.together(match cells {
            0 => Ok(()),
            _ => atomic::write(&path.with_file_name(piece(world.rank())), |file| grid.write(file)),
        })?;
        // Only a rank with cells knows the arrays' shapes.
        let counts = world.concatenate(&[cells as f64])?;
        let ranks = (0..world.size()).filter(|&rank| counts[rank] > 0.0);
        self.mesh.together(match ranks.clone().next() == Some(world.rank()) {
            true => atomic::write(&index, |file| {
                file.write_all(grid.index(ranks.map(piece)).as_bytes())
            }),
            false => Ok(()),
        })
    }

    fn check(&self) -> Result<()> {
        if self.mesh.blocks().iter().any(|block| block.cell() == Cell::Pyramid) {
            return Err(Error::bad_output(
                "VTK has no Lagrange pyramid; mesh the domain without them",
            ));
        }
        for (_, source) in &self.fields {
            source.check(self.mesh)?;
        }
        let cells = self.mesh.cell_count();
        for (name, values) in &self.cell_values {
            if (values.is_empty() && cells > 0) || !values.len().is_multiple_of(cells) {
                return Err(Error::bad_output(format!(
                    "`{name}` has {} values, which is no multiple of the {cells} cells",
                    values.len()
                )));
            }
        }
        let mut names = vec!["", "tag"];
        let fields = self.fields.iter().map(|field| &*field.0);
        for name in fields.chain(self.cell_values.iter().map(|values| &*values.0)) {
            if names.contains(&name) {
                return Err(Error::bad_output(format!("the name `{name}` is empty or taken")));
            }
            names.push(name);
        }
        Ok(())
    }

    fn points(&self) -> Result<Points> {
        let orders = self.fields.iter().map(|(_, source)| source.space.order());
        let order = orders.fold(self.mesh.highest_order().max(self.least_order), usize::max);
        let highest = Element::max_order(Cell::Hexahedron);
        ensure_limit("the order of the VTU file's cells", order as u128, highest)?;
        let size = |block: &CellBlock| block.len() * lattice::points(block.cell(), order).len();
        let listed = self.mesh.blocks().iter().map(size).sum::<usize>() as u128;
        ensure_limit("the number of points in the VTU file's cells", listed, MAX_ENTITIES)?;
        let is_shared = self
            .fields
            .iter()
            .all(|(_, source)| source.quantity == Quantity::Value && source.space.is_continuous());
        ensure_host_memory(listed * NUMBERING_BYTES)?;
        let spaces = self.fields.iter().map(|(_, source)| source.space);
        let points = Points::shared(&FunctionSpace::common_mesh(self.mesh, spaces)?, order)?;
        if is_shared { Ok(points) } else { points.unshared() }
    }
}

fn piece_name(path: &Path, rank: usize) -> String {
    format!("{}_{rank}.vtu", path.file_stem().unwrap_or_default().to_string_lossy())
}

/// The points of a file, and each cell's list of them in VTK's order.
struct Points {
    order: usize,
    coordinates: Vec<[f64; 3]>,
    /// One for each block.
    lists: Vec<Vec<u32>>,
}

/// About how many values are sampled before they are stored.
const BATCH: usize = 1 << 19;

/// The most that numbering the points takes, for each point of each cell.
const NUMBERING_BYTES: u128 = 64;

impl Points {
    fn shared(mesh: &Mesh, order: usize) -> Result<Self> {
        let mut nodes = LatticeNodes::new(mesh, order);
        let list = |(number, block): (usize, &CellBlock)| {
            let points = lattice::points(block.cell(), order);
            let places = cells::nodes(block.cell(), order).into_iter();
            nodes.list(number, &places.map(|p| lattice::index(&points, p)).collect::<Vec<_>>())
        };
        let lists = mesh.blocks().iter().enumerate().map(list).collect::<Result<_>>()?;
        let padded = |x: &[f64]| [0, 1, 2].map(|axis| x.get(axis).copied().unwrap_or(0.0));
        ensure_host_memory(24 * (nodes.coordinates.len() / mesh.space_dimension()) as u128)?;
        let coordinates = nodes.coordinates.chunks(mesh.space_dimension()).map(padded).collect();
        Ok(Self { order, coordinates, lists })
    }

    /// The number of points of all the cells.
    fn listed(&self) -> usize {
        self.lists.iter().map(Vec::len).sum()
    }

    fn unshared(mut self) -> Result<Self> {
        ensure_host_memory(24 * self.listed() as u128)?;
        let mut coordinates = Vec::with_capacity(self.listed());
        for point in self.lists.iter_mut().flatten() {
            coordinates.push(self.coordinates[*point as usize]);
            *point = coordinates.len() as u32 - 1;
        }
        Ok(Self { coordinates, ..self })
    }

    /// The number of values at each point, and the values.
    fn sample(
        &self,
        blocks: &[CellBlock],
        source: &Source,
        field: &[f64],
    ) -> Result<(usize, Vec<f64>)> {
        let own = source.width();
        let width = if own == 2 { 3 } else { own };
        ensure_host_memory(8 * self.coordinates.len() as u128 * width as u128)?;
        let mut values = vec![0.0; self.coordinates.len() * width];
        for (number, (block, list)) in blocks.iter().zip(&self.lists).enumerate() {
            let nodes = cells::nodes(block.cell(), self.order).into_iter();
            let nodes: Vec<_> = nodes.map(|p| p.map(|i| i as f64 / self.order as f64)).collect();
            let sampler = source.sampler(number, block.cell(), &nodes)?;
            let size = (BATCH / (nodes.len() * own)).max(rayon::current_num_threads());
            for (batch, points) in list.chunks(size * nodes.len()).enumerate() {
                let cells = (batch * size..block.len().min((batch + 1) * size)).into_par_iter();
                let samples = cells.map(|cell| sampler.sample(cell, source.quantity, field));
                let samples = samples.collect::<Result<Vec<_>>>()?;
                for (&point, value) in points.iter().zip(samples.iter().flat_map(|s| s.chunks(own)))
                {
                    values[point as usize * width..][..own].copy_from_slice(value);
                }
            }
        }
        Ok((width, values))
    }

    fn write_cells(&self, blocks: &[CellBlock], grid: &mut Grid) -> Result<()> {
        ensure_host_memory(
            4 * self.listed() as u128
                + 10 * blocks.iter().map(CellBlock::len).sum::<usize>() as u128,
        )?;
        let mut ends = Vec::new();
        let mut codes = Vec::new();
        let mut end = 0;
        for (block, list) in blocks.iter().zip(&self.lists) {
            ends.extend(
                (1..=block.len()).map(|cells| (end + cells * (list.len() / block.len())) as u32),
            );
            codes.resize(ends.len(), cells::code(block.cell(), self.order));
            end += list.len();
        }
        grid.array("connectivity", 1, &self.lists.concat())?;
        grid.array("offsets", 1, &ends)?;
        grid.array("types", 1, &codes)
    }
}
