//! Equispaced nodes of any order across a mesh, each shared by the cells around it.

use std::ops::Range;

use quadrille_core::{Cell, Quantity, parallel};

use super::first_use::{Slots, UNSHARED, Use};
use super::lattice::{self, Point};
use super::topology::{local_count, local_vertices};
use super::{CELLS_PER_TASK, CellBlock, Mesh};
use crate::Result;
use crate::error::ensure_limit;

/// A point of the lattice: where it is, and the cell's nodes that place it. It lies at one of them, plus
/// weighted steps to the others, so a coordinate that they all share is its own exactly.
struct Site {
    place: usize,
    /// Its coordinates in the lattice of the entity that it lies inside.
    within: Point,
    base: usize,
    weights: Vec<(usize, f64)>,
}

impl Site {
    /// Where it lies in a cell whose nodes are at these `points`.
    fn position(&self, points: &[[f64; 3]]) -> [f64; 3] {
        let base = points[self.base];
        let mut step = [0.0; 3];
        for &(place, weight) in &self.weights {
            for axis in 0..3 {
                step[axis] += weight * (points[place][axis] - base[axis]);
            }
        }
        [0, 1, 2].map(|axis| step[axis] + base[axis])
    }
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

/// The nodes of one order, numbered as cells first reach them. Not for pyramids.
#[doc(hidden)]
pub struct LatticeNodes<'a> {
    mesh: &'a Mesh,
    order: usize,
    /// One for each vertex, and for each edge and face that has nodes inside it.
    slots: Slots,
    /// The first slot of each dimension.
    starts: [usize; 3],
    /// The coordinates of the nodes that have been listed.
    #[doc(hidden)]
    pub coordinates: Vec<f64>,
}

/// A patch of each cell of a block.
struct Patches<'a> {
    patch: Patch,
    /// The number of each cell's entity is in this list, at this distance from the last. There is none for the
    /// inside of a cell.
    entities: Option<(&'a [u32], usize)>,
    first_slot: usize,
}

impl Patches<'_> {
    #[inline]
    fn slot(&self, cell: usize) -> u32 {
        self.entities.map_or(UNSHARED, |(all, stride)| self.first_slot as u32 + all[cell * stride])
    }

    /// The place of a site among the patch's nodes.
    #[inline]
    fn rank(&self, site: usize, order: usize, vertices: &[u32; 8]) -> usize {
        let has_orientation = self.entities.is_some() && self.patch.sites.len() > 1;
        if has_orientation {
            self.patch.rank(&self.patch.sites[site], order, vertices)
        } else {
            site
        }
    }
}

impl<'a> LatticeNodes<'a> {
    #[doc(hidden)]
    pub fn new(mesh: &'a Mesh, order: usize) -> Self {
        let has_quadrilaterals = mesh.blocks.iter().any(|block| block.cell() != Cell::Tetrahedron);
        let least_orders = [1, 2, if has_quadrilaterals { 2 } else { 3 }];
        let mut starts = [0; 3];
        let mut count = mesh.node_count();
        for dimension in (1..mesh.dimension()).filter(|&dimension| order >= least_orders[dimension])
        {
            starts[dimension] = count;
            count += mesh.numbering(dimension).count;
        }
        let slots = mesh.on_threads(|| Slots::new(count));
        Self { mesh, order, slots, starts, coordinates: Vec::new() }
    }

    /// The nodes at some places of the lattice, for each cell of a block in turn.
    #[doc(hidden)]
    pub fn list(&mut self, number: usize, places: &[usize]) -> Result<Vec<u32>> {
        let mesh = self.mesh;
        let block = &mesh.blocks[number];
        ensure_limit(
            "the number of vertices, edges and faces",
            self.slots.len() as u128,
            UNSHARED as usize,
        )?;
        let of_cells = |patch: Patch| {
            let entities = match patch.dimension {
                own if own == mesh.dimension() => None,
                _ if block.is_empty() => None,
                0 => Some((&block.nodes()[block.corners()[patch.local]..], block.nodes_per_cell())),
                own => Some((
                    &mesh.numbering(own).blocks[number][patch.local..],
                    local_count(block.cell(), own),
                )),
            };
            Patches { entities, first_slot: self.starts[patch.dimension.min(2)], patch }
        };
        let patches = Vec::from_iter(Patch::all(block, self.order)?.into_iter().map(of_cells));
        mesh.on_threads(|| {
            let insides = self.add_nodes(block, &patches)?;
            Ok(self.gather(block, &patches, &insides, places))
        })
    }

    /// Numbers and places the nodes that are new. Returns the first that lies inside each cell, if any does.
    fn add_nodes(&mut self, block: &CellBlock, patches: &[Patches]) -> Result<Vec<u32>> {
        let tasks = Vec::from_iter(parallel::ranges(block.len(), CELLS_PER_TASK));
        let ranges = self.slots.claim(tasks.len(), |task, claims| {
            for cell in tasks[task].clone() {
                for own in patches {
                    claims.add(own.slot(cell), own.patch.sites.len());
                }
            }
        })?;
        let Self { mesh, order, slots, .. } = &*self;
        let width = mesh.space_dimension;
        let mut coordinates = parallel::zeroed(slots.count * width);
        let (old, mut new) = coordinates.split_at_mut(self.coordinates.len());
        parallel::copy(&self.coordinates, old);
        let with_room = |numbers: Range<u32>| {
            let room =
                new.split_off_mut(..numbers.len() * width).expect("the ranges cover the new nodes");
            (numbers, room)
        };
        let parts = ranges.into_iter().map(with_room).enumerate();
        let insides = parallel::map(parts, |(task, (mut left, room))| {
            let start = left.start;
            let mut insides = Vec::new();
            let mut points = Vec::new();
            for cell in tasks[task].clone() {
                let vertices = block.vertices(cell);
                points.clear();
                points.extend(block.cell_nodes(cell).iter().map(|&node| mesh.point(node)));
                for own in patches {
                    let sites = &own.patch.sites;
                    let Use::First(first) =
                        slots.take(task, own.slot(cell), sites.len(), &mut left)
                    else {
                        continue;
                    };
                    insides.extend(own.entities.is_none().then_some(first));
                    for (index, site) in sites.iter().enumerate() {
                        let node = (first - start) as usize + own.rank(index, *order, &vertices);
                        for (x, value) in
                            room[node * width..][..width].iter_mut().zip(site.position(&points))
                        {
                            *x = value;
                        }
                    }
                }
            }
            insides
        });
        self.coordinates = coordinates;
        Ok(insides.concat())
    }

    fn gather(
        &self,
        block: &CellBlock,
        patches: &[Patches],
        insides: &[u32],
        places: &[usize],
    ) -> Vec<u32> {
        let mut nodes = parallel::zeroed(block.len() * places.len());
        let lattice_len = lattice::points(block.cell(), self.order).len();
        let parts = parallel::ranges(block.len(), CELLS_PER_TASK)
            .zip(nodes.chunks_mut(CELLS_PER_TASK * places.len()));
        parallel::map(parts, |(cells, nodes)| {
            let mut lattice = vec![0; lattice_len];
            for (cell, nodes) in cells.zip(nodes.chunks_mut(places.len())) {
                let vertices = block.vertices(cell);
                for own in patches {
                    let first = if own.entities.is_some() {
                        self.slots.number(own.slot(cell))
                    } else {
                        insides[cell]
                    };
                    for (index, site) in own.patch.sites.iter().enumerate() {
                        lattice[site.place] = first + own.rank(index, self.order, &vertices) as u32;
                    }
                }
                for (node, &place) in nodes.iter_mut().zip(places) {
                    *node = lattice[place];
                }
            }
        });
        nodes
    }
}
