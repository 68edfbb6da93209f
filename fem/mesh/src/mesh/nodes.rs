//! Equispaced nodes of any order across a mesh, each shared by the cells around it.

use quadrille_core::Quantity;

use super::lattice::{self, Point};
use super::topology::{local_count, local_vertices};
use super::{CellBlock, Mesh};
use crate::Result;

/// A point of the lattice: where it is, and the cell's nodes that place it. It lies at one of them, plus
/// weighted steps to the others, so a coordinate that they all share is its own exactly.
struct Site {
    place: usize,
    /// Its coordinates in the lattice of the entity that it lies inside.
    within: Point,
    base: usize,
    weights: Vec<(usize, f64)>,
}

/// The sites inside one vertex, edge or face of a cell, or inside the cell, in lattice order.
struct Patch {
    dimension: usize,
    local: usize,
    vertices: &'static [usize],
    sites: Vec<Site>,
}

impl Patch {
    /// The patches of a block's cells in the lattice of an order, less the empty ones.
    fn all(block: &CellBlock, order: usize) -> Result<Vec<Self>> {
        let cell = block.cell();
        let points = lattice::points(cell, order);
        let reference: Vec<_> = points.iter().map(|p| p.map(|i| i as f64 / order as f64)).collect();
        let values = block.element()?.tabulate(Quantity::Value, &reference)?;
        let supports = lattice::points(cell, block.order()).into_iter();
        let supports: Vec<_> = supports.map(|p| lattice::support(cell, block.order(), p)).collect();
        let site = |within, point, vertices: u8| {
            let place = lattice::index(&points, point);
            let mut weights: Vec<_> = values.row(0, place).iter().copied().enumerate().collect();
            weights.retain(|&(node, w)| supports[node] & !vertices == 0 && w.abs() > 1e-14);
            weights.sort_by(|a, b| b.1.total_cmp(&a.1));
            Site { place, within, base: weights.remove(0).0, weights }
        };
        let patch = |(dimension, local)| {
            let vertices = local_vertices(cell, dimension, local);
            let own: u8 = vertices.iter().map(|vertex| 1 << vertex).sum();
            let (shape, frame) = lattice::entity_frame(cell, vertices);
            let sites = (lattice::points(shape, order).into_iter())
                .map(|within| (within, lattice::embed(&frame, order, within)))
                .filter(|&(_, point)| lattice::support(cell, order, point) == own)
                .map(|(within, point)| site(within, point, own));
            Self { dimension, local, vertices, sites: sites.collect() }
        };
        let locals = |dimension| (0..local_count(cell, dimension)).map(move |at| (dimension, at));
        let patches = (0..=cell.dimension()).flat_map(locals).map(patch);
        Ok(patches.filter(|patch| !patch.sites.is_empty()).collect())
    }

    /// The index of a site inside a shared edge or face. It is counted from the vertex with the
    /// least node, so every cell around the entity finds the same.
    fn rank(&self, site: &Site, order: usize, cell_vertices: &[u32; 8]) -> usize {
        let node = |vertex: usize| cell_vertices[self.vertices[vertex]];
        let [i, j, _] = site.within;
        match self.vertices.len() {
            2 => (if node(0) < node(1) { i } else { order - i }) - 1,
            3 => {
                let mut shares = [(node(0), order - i - j), (node(1), i), (node(2), j)];
                shares.sort_unstable();
                let column = shares[1].1 - 1;
                let row = shares[2].1 - 1;
                row * (2 * order - 3 - row) / 2 + column
            }
            _ => {
                let origin = (0..4).min_by_key(|&vertex| node(vertex)).unwrap_or(0);
                let i = if origin & 1 == 0 { i } else { order - i };
                let j = if origin & 2 == 0 { j } else { order - j };
                let (i, j) = if node(origin ^ 1) < node(origin ^ 2) { (i, j) } else { (j, i) };
                (j - 1) * (order - 1) + i - 1
            }
        }
    }
}

const UNSEEN: u32 = u32::MAX;

/// The nodes of one order, numbered as cells first reach them. Not for pyramids.
#[doc(hidden)]
pub struct LatticeNodes<'a> {
    mesh: &'a Mesh,
    order: usize,
    /// For each dimension below the mesh's, the first node inside each entity.
    firsts: [Vec<u32>; 3],
    /// The coordinates of the nodes that have been listed.
    #[doc(hidden)]
    pub coordinates: Vec<f64>,
    count: u32,
}

impl<'a> LatticeNodes<'a> {
    #[doc(hidden)]
    pub fn new(mesh: &'a Mesh, order: usize) -> Self {
        Self { mesh, order, firsts: Default::default(), coordinates: Vec::new(), count: 0 }
    }

    /// The nodes at some places of the lattice, for each cell of a block in turn.
    #[doc(hidden)]
    pub fn list(&mut self, number: usize, places: &[usize]) -> Result<Vec<u32>> {
        let block = &self.mesh.blocks[number];
        let patches = Patch::all(block, self.order)?;
        let entities: Vec<_> = patches.iter().map(|patch| self.entities(number, patch)).collect();
        let mut own = vec![0; lattice::points(block.cell(), self.order).len()];
        let mut nodes = Vec::with_capacity(block.len() * places.len());
        for index in 0..block.len() {
            let vertices = block.vertices(index);
            for (patch, entities) in patches.iter().zip(&entities) {
                let entity = entities.map(|(all, count)| all[index * count + patch.local] as usize);
                self.visit(patch, entity, block.cell_nodes(index), &vertices, &mut own);
            }
            nodes.extend(places.iter().map(|&place| own[place]));
        }
        Ok(nodes)
    }

    /// The numbers of a block's entities of a patch's dimension, and how many each cell has; or
    /// `None` for the inside of a cell, which is not shared.
    fn entities(&mut self, block: usize, patch: &Patch) -> Option<(&'a [u32], usize)> {
        (patch.dimension < self.mesh.dimension()).then(|| {
            let numbering = self.mesh.numbering(patch.dimension);
            self.firsts[patch.dimension].resize(numbering.count, UNSEEN);
            let count = local_count(self.mesh.blocks[block].cell(), patch.dimension);
            (numbering.blocks[block].as_slice(), count)
        })
    }

    /// Writes the numbers of a patch's nodes into `own`, and makes the nodes if they are new.
    fn visit(
        &mut self,
        patch: &Patch,
        entity: Option<usize>,
        nodes: &[u32],
        vertices: &[u32; 8],
        own: &mut [u32],
    ) {
        let first = entity.map_or(self.count, |entity| {
            let first = &mut self.firsts[patch.dimension][entity];
            *first = self.count.min(*first);
            *first
        });
        let is_new = first == self.count;
        let width = self.mesh.space_dimension;
        if is_new {
            self.count += patch.sites.len() as u32;
            self.coordinates.resize(self.count as usize * width, 0.0);
        }
        let has_orientation = entity.is_some() && patch.sites.len() > 1;
        for (at, site) in patch.sites.iter().enumerate() {
            let rank = if has_orientation { patch.rank(site, self.order, vertices) } else { at };
            own[site.place] = first + rank as u32;
            if is_new {
                let point = &mut self.coordinates[own[site.place] as usize * width..][..width];
                let node = |place: usize| &self.mesh.coordinates[nodes[place] as usize * width..];
                let base = &node(site.base)[..width];
                for &(place, weight) in &site.weights {
                    for ((x, y), origin) in point.iter_mut().zip(node(place)).zip(base) {
                        *x += weight * (y - origin);
                    }
                }
                for (x, origin) in point.iter_mut().zip(base) {
                    *x += origin;
                }
            }
        }
    }
}
