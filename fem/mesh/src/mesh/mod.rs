//! The mesh, and all that is done to it without a file or a field.

mod block;
mod boxes;
mod conform;
mod distribute;
mod entities;
mod first_use;
mod group;
pub mod lattice;
mod links;
mod locate;
mod mapped;
mod measure;
mod nearest;
mod nodes;
pub(crate) mod orient;
pub mod outline;
mod part;
mod partition;
mod periodic;
mod pieces;
mod refine;
mod reorder;
mod sides;
mod split;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod topology;

use std::sync::{Arc, OnceLock};

use quadrille_core::plugin::Threads;
use quadrille_core::{Cell, Element, Layout, PointData, Restriction, parallel};

pub use block::CellBlock;
pub use distribute::{Distribution, PRIVATE, joint_label};
pub use entities::Numbering;
pub use first_use::{UNSHARED, number_by_first_use};
pub use group::GroupId;
pub use group::{Group, GroupKey};
pub use links::LinkMotion;
pub use locate::{Hit, Margin};
pub use locate::{Location, Locator};
pub use nodes::LatticeNodes;
pub use periodic::PeriodicLink;
pub use split::child_vertices;
pub use topology::Entity;
pub use topology::{local_count, local_vertices};

use crate::error::{ensure_limit, ensure_size};
use crate::{Error, Result};

/// The most cells, nodes, edges or faces that a mesh can have.
pub const MAX_ENTITIES: usize = i32::MAX as usize;

/// The highest geometric order of a cell.
pub const MAX_GEOMETRIC_ORDER: usize = 10;

/// The cells that a thread takes at a time.
const CELLS_PER_TASK: usize = 1024;

/// Cells of one dimension in a space of that dimension or higher. Clones share their data.
#[derive(Clone)]
pub struct Mesh {
    space_dimension: usize,
    coordinates: Arc<Vec<f64>>,
    blocks: Arc<Vec<CellBlock>>,
    pub(crate) groups: Arc<Vec<Group>>,
    pub(crate) periodic: Arc<Vec<PeriodicLink>>,
    /// The numbers of the vertices, edges and faces, made when first asked for.
    numberings: Arc<[OnceLock<Numbering>; 3]>,
    /// If this is one rank's share of a mesh.
    distribution: Option<Arc<Distribution>>,
}

impl Mesh {
    /// A mesh from arrays. `coordinates` holds `space_dimension` numbers for each node in turn.
    ///
    /// A cell that is clockwise, or inside out, is mirrored by exchanging its first two reference
    /// axes. One that is flat, or whose Jacobian determinant changes sign, is an error. So is one that
    /// is listed twice, is folded over its neighbour, or meets it at a face that does not match.
    ///
    /// ```
    /// use quadrille_core::Cell;
    /// use quadrille_mesh::mesh::{CellBlock, Mesh};
    ///
    /// let corners = vec![0., 0., 1., 0., 0., 1., 1., 1.];
    /// let triangles = CellBlock::new(Cell::Triangle, 1, vec![0, 1, 2, 3, 2, 1])?;
    /// let mesh = Mesh::new(2, corners, vec![triangles])?.with_boundary_group("all", |_| true)?;
    /// assert_eq!(mesh.group("all")?.entities().len(), 4);
    /// # Ok::<(), quadrille_mesh::Error>(())
    /// ```
    pub fn new(
        space_dimension: usize,
        coordinates: Vec<f64>,
        mut blocks: Vec<CellBlock>,
    ) -> Result<Self> {
        check_coordinates(space_dimension, &coordinates)?;
        check_blocks(space_dimension, coordinates.len() / space_dimension, &blocks)?;
        let mut first = 0;
        for block in &mut blocks {
            block.tag_from(first);
            first += block.len();
        }
        let mut mesh = Self::from_checked(space_dimension, coordinates, blocks);
        mesh.ensure_working_memory()?;
        Threads::shared().install(|| mesh.ensure_distinct_cells().and_then(|()| mesh.orient()))?;
        mesh.ensure_unfolded()?;
        mesh.ensure_conforming()?;
        Ok(mesh)
    }

    fn from_checked(
        space_dimension: usize,
        coordinates: Vec<f64>,
        mut blocks: Vec<CellBlock>,
    ) -> Self {
        let mut first = 0;
        for block in &mut blocks {
            block.first = first;
            first += block.len();
        }
        Self {
            space_dimension,
            coordinates: Arc::new(coordinates),
            blocks: Arc::new(blocks),
            groups: Arc::default(),
            periodic: Arc::default(),
            numberings: Arc::default(),
            distribution: None,
        }
    }

    /// The same mesh with its nodes elsewhere. Its cells are not checked again.
    #[doc(hidden)]
    pub fn with_coordinates(&self, coordinates: &[f64]) -> Result<Self> {
        self.check_new_coordinates(coordinates)?;
        Ok(Self { coordinates: Arc::new(coordinates.to_vec()), ..self.clone() })
    }

    #[doc(hidden)]
    pub fn check_new_coordinates(&self, coordinates: &[f64]) -> Result<()> {
        let expected = self.coordinates.len();
        ensure_size("the number of coordinates", coordinates.len(), "the mesh has", expected)?;
        check_coordinates(self.space_dimension, coordinates)
    }

    /// For each block, where its cells' nodes are among the coordinates, and the element that joins them.
    #[doc(hidden)]
    pub fn block_maps(&self) -> Result<Vec<(Restriction, Element)>> {
        let layout = Layout::interleaved(self.node_count(), self.space_dimension);
        let map = |block: &CellBlock| {
            let mut nodes = parallel::zeroed(block.nodes().len());
            parallel::copy(block.nodes(), &mut nodes);
            Ok((
                Restriction::new_in_parallel(nodes, block.nodes_per_cell(), layout)?,
                block.element()?,
            ))
        };
        self.on_threads(|| self.blocks.iter().map(map).collect())
    }

    /// Does `work` in the caller's pool of threads, or else on the process's if the mesh is large.
    fn on_threads<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        Threads::shared().install_if(self.cell_count() > CELLS_PER_TASK, work)
    }

    /// The dimension of the cells.
    pub fn dimension(&self) -> usize {
        self.blocks[0].cell().dimension()
    }

    /// The number of coordinates of a node: 3 for a surface in space.
    pub fn space_dimension(&self) -> usize {
        self.space_dimension
    }

    /// The number of cells in all blocks.
    pub fn cell_count(&self) -> usize {
        self.blocks.iter().map(CellBlock::len).sum()
    }

    /// The number of nodes, which for curved cells exceeds the number of vertices.
    pub fn node_count(&self) -> usize {
        self.coordinates.len() / self.space_dimension
    }

    /// The coordinates of every node in turn.
    pub fn coordinates(&self) -> &[f64] {
        &self.coordinates
    }

    /// The blocks, of which there is at least one.
    pub fn blocks(&self) -> &[CellBlock] {
        &self.blocks
    }

    /// The block that holds a cell and the cell's index in it, or `None` if there is no such cell.
    pub fn block_of(&self, cell: usize) -> Option<(usize, usize)> {
        let block = self.blocks.iter().position(|block| block.range().contains(&cell))?;
        Some((block, cell - self.blocks[block].first))
    }

    /// The coordinates of a node, padded with zeros.
    #[doc(hidden)]
    pub fn point(&self, node: u32) -> [f64; 3] {
        let own = &self.coordinates[node as usize * self.space_dimension..][..self.space_dimension];
        std::array::from_fn(|axis| own.get(axis).copied().unwrap_or(0.0))
    }

    /// The sum of some nodes' positions, each times a weight.
    #[doc(hidden)]
    pub fn blend(&self, nodes: &[u32], weights: &[f64]) -> [f64; 3] {
        let mut sum = [0.0; 3];
        for (&node, weight) in nodes.iter().zip(weights) {
            let first = node as usize * self.space_dimension;
            for axis in 0..self.space_dimension {
                sum[axis] += weight * self.coordinates[first + axis];
            }
        }
        sum
    }

    /// The least and the greatest coordinates of the nodes, padded with zeros.
    pub fn bounds(&self) -> [[f64; 3]; 2] {
        let own = || bounds((0..self.node_count() as u32).map(|node| self.point(node)));
        self.distribution().map_or_else(own, |whole| whole.bounds)
    }

    /// Each cell's block and its index there, by rising tag: an order that survives reordering.
    #[doc(hidden)]
    pub fn cells_by_tag(&self) -> Vec<(usize, usize)> {
        let of_block =
            |block: usize| (0..self.blocks[block].len()).map(move |index| (block, index));
        let mut cells: Vec<_> = (0..self.blocks.len()).flat_map(of_block).collect();
        cells.sort_by_key(|&(block, index)| match self.distribution() {
            Some(whole) => whole.places[self.blocks[block].first + index] as u64,
            None => self.blocks[block].tags[index],
        });
        cells
    }

    /// Checks that a field on `other` is one on this mesh.
    #[doc(hidden)]
    pub fn ensure_same_cells(&self, other: &Self) -> Result<()> {
        let same = || self.blocks == other.blocks && self.coordinates == other.coordinates;
        let is_clone = Arc::ptr_eq(&self.blocks, &other.blocks)
            && Arc::ptr_eq(&self.coordinates, &other.coordinates);
        if is_clone || same() {
            return Ok(());
        }
        Err(Error::bad_space(
            "a field's space is on another mesh; use the one that `space.mesh()` gives",
        ))
    }

    /// Checks that point data is on cells of this mesh, as far as how they meet shows. Collective.
    #[doc(hidden)]
    pub fn ensure_holds(&self, data: &PointData) -> Result<()> {
        self.ensure_working_memory()?;
        let vertices = |cell: usize| {
            let cell = (cell < self.cell_count()).then(|| Entity::new(cell, 0));
            cell.into_iter().flat_map(|cell| self.entity_vertices(self.dimension(), cell))
        };
        self.together(match data.meets_like(vertices) {
            true => Ok(()),
            false => Err(Error::bad_space(
                "the point data is on another mesh, or another ordering of this one; make it from a \
                 space on this mesh",
            )),
        })
    }

    /// The values of point data. Collective: a point that has spoilt them fails every rank.
    #[doc(hidden)]
    pub fn point_values(&self, data: &PointData) -> Result<Vec<f64>> {
        let values = data.to_vec();
        if let Some(whole) = self.distribution() {
            whole.world.agree(values.as_ref().map(drop).map_err(Clone::clone))?;
        }
        Ok(values?)
    }

    /// Checks that there is room for a pass over the whole mesh: a table of its faces, a search tree, or a
    /// copy in another order.
    #[doc(hidden)]
    pub fn ensure_working_memory(&self) -> Result<()> {
        let of_block = |block: &CellBlock| {
            block.len() as u128
                * (48 * block.cell().faces().len() + 4 * block.nodes_per_cell()) as u128
        };
        let bytes = self.blocks.iter().map(of_block).sum::<u128>()
            + size_of_val(self.coordinates()) as u128;
        Ok(quadrille_core::ensure_host_memory(bytes)?)
    }

    /// The block of a cell that is known to exist, and its index there.
    #[doc(hidden)]
    pub fn cell(&self, cell: usize) -> (&CellBlock, usize) {
        let (block, index) = self.block_of(cell).expect("entities lie in their own mesh");
        (&self.blocks[block], index)
    }

    /// The tag of a cell that is known to exist.
    fn tag(&self, cell: usize) -> u64 {
        let (block, index) = self.cell(cell);
        block.tags[index]
    }
}

impl std::fmt::Debug for Mesh {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Mesh")
            .field("space_dimension", &self.space_dimension)
            .field("nodes", &self.node_count())
            .field("blocks", &self.blocks)
            .field("groups", &self.groups.iter().map(Group::to_string).collect::<Vec<_>>())
            .finish()
    }
}

/// The lower and upper corners of the least box around some points.
#[doc(hidden)]
pub fn bounds(points: impl Iterator<Item = [f64; 3]>) -> [[f64; 3]; 2] {
    points.fold([[f64::INFINITY; 3], [f64::NEG_INFINITY; 3]], |[low, high], x| {
        [[0, 1, 2].map(|i| low[i].min(x[i])), [0, 1, 2].map(|i| high[i].max(x[i]))]
    })
}

fn check_coordinates(space_dimension: usize, coordinates: &[f64]) -> Result<()> {
    if !(1..=3).contains(&space_dimension) {
        return Err(Error::bad_mesh(format!(
            "a node has 1, 2 or 3 coordinates, not {space_dimension}"
        )));
    }
    if !coordinates.len().is_multiple_of(space_dimension) {
        return Err(Error::bad_mesh(format!(
            "{} coordinates do not make whole nodes of {space_dimension} each",
            coordinates.len()
        )));
    }
    if let Some(at) = coordinates.iter().position(|x| !x.is_finite()) {
        let node = at / space_dimension;
        return Err(Error::bad_mesh(format!("node {node} has the coordinate {}", coordinates[at])));
    }
    ensure_limit("the number of nodes", (coordinates.len() / space_dimension) as u128, MAX_ENTITIES)
}

fn check_blocks(space_dimension: usize, node_count: usize, blocks: &[CellBlock]) -> Result<()> {
    let Some(first) = blocks.first().map(CellBlock::cell) else {
        return Err(Error::bad_mesh("a mesh needs at least one block of cells"));
    };
    if first == Cell::Point || first.dimension() > space_dimension {
        return Err(Error::bad_mesh(format!(
            "a {first} cannot be a cell of a mesh in {space_dimension}D"
        )));
    }
    for (index, block) in blocks.iter().enumerate() {
        if block.cell().dimension() != first.dimension() {
            return Err(Error::bad_mesh(format!(
                "a {first} and a {} cannot be cells of one mesh; give boundaries as groups",
                block.cell()
            )));
        }
        if let Some(at) = block.nodes().iter().position(|&node| node as usize >= node_count) {
            return Err(Error::bad_mesh(format!(
                "cell {} of block {index} uses node {}, but there are {node_count}, counted from 0",
                at / block.nodes_per_cell(),
                block.nodes()[at]
            )));
        }
    }
    let cells = blocks.iter().map(|block| block.len() as u128).sum();
    ensure_limit("the number of cells", cells, MAX_ENTITIES)
}
