//! Uniform refinement.
//!
//! The nodes of a cell's children of order n are the parent's own lattice of order 2n. So refining
//! is numbering that lattice across the mesh, and evaluating each parent's map on it.

use std::sync::Arc;

use quadrille_core::{Cell, Quantity};
use rustc_hash::FxHashMap;

use super::lattice::{self, Point};
use super::split::Split;
use super::topology::{Key, key, local_count, local_vertices};
use super::{CellBlock, Entity, Group, MAX_ENTITIES, Mesh, PeriodicLink};
use crate::error::ensure_limit;
use crate::{Error, Result, memory};

impl Mesh {
    /// Cuts every cell in two along each direction, `times` times over. The shape of the domain,
    /// curved or not, stays exactly as it is, and so do groups and periodic links.
    ///
    /// In d dimensions, the children of cell i are cells 2ᵈi to 2ᵈ(i + 1) − 1. A result that would
    /// not fit in memory is refused before any work is done. Pyramids cannot be refined.
    pub fn refined(&self, times: usize) -> Result<Self> {
        if times > 0 {
            self.check_refinement(times)?;
        }
        (0..times).try_fold(self.clone(), |mesh, _| mesh.refined_once())
    }

    fn highest_order(&self) -> usize {
        self.blocks.iter().map(CellBlock::order).max().unwrap_or(1)
    }

    fn check_refinement(&self, times: usize) -> Result<()> {
        if self.blocks.iter().any(|block| block.cell() == Cell::Pyramid) {
            return Err(Error::invalid("pyramids cannot be refined; split them into tetrahedra"));
        }
        let (dimension, order) = (self.dimension(), self.highest_order());
        let factor = (1_u128 << dimension).saturating_pow(times.min(128) as u32);
        let cells = factor.saturating_mul(self.cell_count() as u128);
        ensure_limit(
            format!("the number of cells after {times} refinements"),
            cells,
            MAX_ENTITIES,
        )?;

        let (mut nodes, mut listed) = (0, 0);
        for block in self.blocks.iter() {
            let cell = block.cell();
            let cells_per_box = match cell {
                Cell::Tetrahedron => 6,
                Cell::Triangle | Cell::Prism => 2,
                _ => 1,
            };
            let children = factor * block.len() as u128;
            nodes += children * order.pow(dimension as u32) as u128 / cells_per_box;
            listed += children * lattice::points(cell, order).len() as u128;
        }
        ensure_limit(
            format!("the number of nodes after {times} refinements"),
            nodes,
            MAX_ENTITIES,
        )?;
        let members = self.groups.iter().filter(|group| group.dimension() == dimension);
        let members = factor * members.map(|group| group.entities().len() as u128).sum::<u128>();
        let bytes = 8 * (nodes * self.space_dimension as u128 + cells + members) + 4 * listed;
        // The level before it, and that level's edges and faces, are alive at the same time.
        memory::ensure_host(bytes + 4 * bytes / (1 << dimension))
    }

    fn refined_once(&self) -> Result<Self> {
        let mut nodes = FineNodes::new(self, self.highest_order());
        let blocks = (0..self.blocks.len()).map(|block| nodes.children(block));
        let blocks = blocks.collect::<Result<_>>()?;
        let mut fine = Self::from_checked(self.space_dimension, nodes.coordinates, blocks);
        let splits: Vec<_> = self.blocks.iter().map(|block| Split::new(block.cell())).collect();
        let family = Family { coarse: self, fine: &fine, splits };
        let groups = self.groups.iter().map(|group| family.group(group)).collect();
        let links = self.periodic.iter().map(|link| family.link(link)).collect();
        (fine.groups, fine.periodic) = (Arc::new(groups), Arc::new(links));
        Ok(fine)
    }
}

/// A point of the fine lattice: where it is, and the weights of the cell's nodes that place it.
struct Site {
    place: usize,
    /// Its coordinates in the lattice of the entity that it lies inside.
    within: Point,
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
        let site = |within, point| {
            let place = lattice::index(&points, point);
            let weights = values.row(0, place).iter().copied().enumerate();
            Site { place, within, weights: weights.filter(|(_, w)| w.abs() > 1e-14).collect() }
        };
        let patch = |(dimension, local)| {
            let vertices = local_vertices(cell, dimension, local);
            let own: u8 = vertices.iter().map(|vertex| 1 << vertex).sum();
            let (shape, frame) = match (dimension, vertices.len()) {
                (3, _) => (cell, vec![[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]),
                (_, count) => (
                    [Cell::Point, Cell::Line, Cell::Triangle, Cell::Quadrilateral][count - 1],
                    vertices[..=dimension].iter().map(|&v| lattice::vertex(cell, 1, v)).collect(),
                ),
            };
            let sites = (lattice::points(shape, order).into_iter())
                .map(|within| (within, lattice::embed(&frame, order, within)))
                .filter(|&(_, point)| lattice::support(cell, order, point) == own)
                .map(|(within, point)| site(within, point));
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
                let (column, row) = (shares[1].1 - 1, shares[2].1 - 1);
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

/// The nodes of the refined mesh, numbered as cells first reach them.
struct FineNodes<'a> {
    coarse: &'a Mesh,
    /// The geometric order of the children.
    order: usize,
    /// For each dimension below the mesh's, the first node inside each entity.
    firsts: [Vec<u32>; 3],
    coordinates: Vec<f64>,
    count: u32,
}

impl<'a> FineNodes<'a> {
    fn new(coarse: &'a Mesh, order: usize) -> Self {
        Self { coarse, order, firsts: Default::default(), coordinates: Vec::new(), count: 0 }
    }

    fn children(&mut self, number: usize) -> Result<CellBlock> {
        let block = &self.coarse.blocks[number];
        let (cell, dimension) = (block.cell(), block.cell().dimension());
        let patches = Patch::all(block, 2 * self.order)?;
        let entities: Vec<_> = patches.iter().map(|patch| self.entities(number, patch)).collect();
        let places = Split::new(cell).child_nodes(self.order);
        let mut own = vec![0; lattice::points(cell, 2 * self.order).len()];
        let mut nodes = Vec::with_capacity(block.len() * places.len());
        for index in 0..block.len() {
            let vertices = block.vertices(index);
            for (patch, entities) in patches.iter().zip(&entities) {
                let entity = entities.map(|(all, count)| all[index * count + patch.local] as usize);
                self.visit(patch, entity, block.cell_nodes(index), &vertices, &mut own);
            }
            nodes.extend(places.iter().map(|&place| own[place]));
        }
        let tags = block.tags().iter().flat_map(|&tag| std::iter::repeat_n(tag, 1 << dimension));
        CellBlock::new(cell, self.order, nodes)?.with_tags(tags.collect())
    }

    /// The numbers of a block's entities of a patch's dimension, and how many each cell has; or
    /// `None` for the inside of a cell, which is not shared.
    fn entities(&mut self, block: usize, patch: &Patch) -> Option<(&'a [u32], usize)> {
        (patch.dimension < self.coarse.dimension()).then(|| {
            let numbering = self.coarse.numbering(patch.dimension);
            self.firsts[patch.dimension].resize(numbering.count, UNSEEN);
            let count = local_count(self.coarse.blocks[block].cell(), patch.dimension);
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
        let (is_new, width) = (first == self.count, self.coarse.space_dimension);
        if is_new {
            self.count += patch.sites.len() as u32;
            self.coordinates.resize(self.count as usize * width, 0.0);
        }
        let has_orientation = entity.is_some() && patch.sites.len() > 1;
        for (at, site) in patch.sites.iter().enumerate() {
            let rank =
                if has_orientation { patch.rank(site, 2 * self.order, vertices) } else { at };
            own[site.place] = first + rank as u32;
            if is_new {
                let point = &mut self.coordinates[own[site.place] as usize * width..][..width];
                for &(place, weight) in &site.weights {
                    let from = &self.coarse.coordinates[nodes[place] as usize * width..];
                    point.iter_mut().zip(from).for_each(|(x, y)| *x += weight * y);
                }
            }
        }
    }
}

/// A mesh and its refinement, for carrying groups and links from one to the other.
struct Family<'a> {
    coarse: &'a Mesh,
    fine: &'a Mesh,
    splits: Vec<Split>,
}

impl Family<'_> {
    fn block(&self, entity: Entity) -> usize {
        self.coarse.block_of(entity.cell()).expect("entities lie in their own mesh").0
    }

    fn child(&self, entity: Entity, child: usize) -> usize {
        (entity.cell() << self.coarse.dimension()) + child
    }

    fn group(&self, group: &Group) -> Group {
        let pieces: Vec<_> = self.splits.iter().map(|s| s.pieces(group.dimension())).collect();
        group.with_members(group.entities().iter().flat_map(|&whole| {
            let pieces = pieces[self.block(whole)][whole.local()].iter();
            pieces.map(move |&(child, local)| Entity::new(self.child(whole, child), local))
        }))
    }

    fn link(&self, link: &PeriodicLink) -> PeriodicLink {
        let dimension = self.coarse.dimension() - 1;
        let pieces: Vec<_> = self.splits.iter().map(|split| split.pieces(dimension)).collect();
        let mut pairs = Vec::new();
        for &[copy, original] in link.faces() {
            let originals = self.midpoints(original, &pieces, Some);
            let copies = self.midpoints(copy, &pieces, |vertex| link.original(vertex));
            pairs.extend(
                copies.iter().filter_map(|(key, &node)| Some([node, *originals.get(key)?])),
            );
        }
        PeriodicLink::new(self.fine, pairs)
    }

    /// The fine vertices on a face, by the images of the coarse vertices that they lie between.
    fn midpoints(
        &self,
        face: Entity,
        pieces: &[Vec<Vec<(usize, usize)>>],
        image: impl Fn(u32) -> Option<u32>,
    ) -> FxHashMap<Key, u32> {
        let (number, (block, index)) = (self.block(face), self.coarse.cell(face.cell()));
        let corners = block.vertices(index);
        let mut midpoints = FxHashMap::default();
        for &(child, local) in &pieces[number][face.local()] {
            let (children, index) = self.fine.cell(self.child(face, child));
            for &vertex in block.cell().faces()[local] {
                let parents = self.splits[number].parents(child, vertex);
                let parents = (0..8).filter(|corner| parents >> corner & 1 == 1);
                let key = key(parents.filter_map(|corner| image(corners[corner])));
                midpoints.insert(key, children.vertices(index)[vertex]);
            }
        }
        midpoints
    }
}
