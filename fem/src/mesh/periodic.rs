//! Faces that are copies of other faces.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::topology::{Key, key, local_count, local_vertices};
use super::{CellBlock, Entity, Group, GroupKey, Mesh, lattice};
use crate::{Error, Result};

/// For each vertex of a periodic face, the one that it and all its copies stand for.
pub(super) type Roots = FxHashMap<u32, u32>;

/// Boundary faces that one rigid motion lays onto others. The two sides keep their own nodes and
/// coordinates; a function space gives them the same unknowns.
#[derive(Clone, Debug, PartialEq)]
pub struct PeriodicLink {
    faces: Vec<[Entity; 2]>,
    vertices: Vec<[u32; 2]>,
}

impl PeriodicLink {
    /// Pairs the faces of `mesh` that `vertices`, a list of `[copy, original]`, maps onto faces.
    pub(super) fn new(mesh: &Mesh, mut vertices: Vec<[u32; 2]>) -> Self {
        vertices.sort_unstable();
        vertices.dedup_by_key(|pair| pair[0]);
        let mut link = Self { faces: Vec::new(), vertices };
        let dimension = mesh.dimension() - 1;
        let (copies, keys): (Vec<_>, Vec<_>) = (mesh.boundary().into_iter())
            .filter_map(|face| {
                let images = mesh.entity_vertices(dimension, face).map(|v| link.original(v));
                images.clone().all(|v| v.is_some()).then(|| (face, key(images.flatten())))
            })
            .unzip();
        let originals = mesh.find_entities(dimension, &keys);
        let pairs = copies.into_iter().zip(originals);
        link.faces = pairs.filter_map(|(copy, original)| Some([copy, original?])).collect();
        link.faces.retain(|[copy, original]| copy != original);
        link
    }

    /// This link, in a mesh whose cells and nodes have other numbers.
    pub(super) fn renumbered(&self, moved: impl Fn(Entity) -> Entity, nodes: &[u32]) -> Self {
        let pairs = self.vertices.iter().map(|pair| pair.map(|node| nodes[node as usize]));
        let mut vertices: Vec<_> = pairs.collect();
        vertices.sort_unstable();
        Self { faces: self.faces.iter().map(|pair| pair.map(&moved)).collect(), vertices }
    }

    /// Each face that is a copy, and its original.
    pub fn faces(&self) -> &[[Entity; 2]] {
        &self.faces
    }

    /// The node that a vertex of one of those copies stands for. It may itself be a copy under
    /// another link, as at the corners of a box that is periodic in two directions.
    pub fn original(&self, vertex: u32) -> Option<u32> {
        let at = self.vertices.binary_search_by_key(&vertex, |pair| pair[0]).ok()?;
        Some(self.vertices[at][1])
    }
}

impl Mesh {
    /// The periodic links that were asked for; none by default.
    pub fn periodic_links(&self) -> &[PeriodicLink] {
        &self.periodic
    }

    /// Makes one group of faces a copy of another, which must be the same nodes translated.
    pub fn with_periodic(mut self, copy: impl GroupKey, original: impl GroupKey) -> Result<Self> {
        if self.distribution().is_some() {
            return Err(Error::invalid("make a mesh periodic before `Mesh::distributed`"));
        }
        let (copy, original) = (self.face_group(copy)?, self.face_group(original)?);
        let pair = |order: fn(&CellBlock) -> usize| {
            let [copy, original] = [copy, original].map(|faces| self.centred_nodes(faces, order));
            match_by_translation(&copy, &original)
        };
        let link = pair(CellBlock::order)
            .and_then(|_| pair(|_| 1))
            .map(|vertices| PeriodicLink::new(&self, vertices))
            .filter(|link| link.faces.len() == copy.entities().len())
            .ok_or_else(|| {
                Error::invalid(format!(
                    "the faces of {copy} are not those of {original} translated, \
                     so they cannot be periodic"
                ))
            })?;
        Arc::make_mut(&mut self.periodic).push(link);
        Ok(self)
    }

    /// The roots of the vertices, if they alone say which edges and faces are one. In a period of one or
    /// two cells they do not: the two edges of a ring have the same ends.
    pub(super) fn periodic_roots(&self) -> Option<Roots> {
        if self.periodic.is_empty() {
            return Some(Roots::default());
        }
        let vertices = self.copies(0);
        let pair = |vertex: &Key| (vertex[0], root(&vertices, *vertex)[0]);
        let roots: Roots =
            vertices.iter().flat_map(|(copy, original)| [pair(copy), pair(original)]).collect();
        let rooted = |vertex: u32| roots.get(&vertex).copied().unwrap_or(vertex);
        let mut is_clear = self.blocks.iter().all(|block| {
            (0..block.len()).all(|index| {
                let own = &block.vertices(index).map(rooted)[..block.corners().len()];
                (0..own.len()).all(|at| !own[..at].contains(&own[at]))
            })
        });
        for dimension in 1..self.dimension().max(2) {
            let (copies, mut seen) = (self.copies(dimension), FxHashMap::default());
            self.for_each_key(dimension, |_, _, own| {
                if own.iter().any(|vertex| roots.contains_key(vertex)) {
                    let original = root(&copies, own);
                    is_clear &= *seen.entry(key(own.map(rooted))).or_insert(original) == original;
                }
            });
        }
        is_clear.then_some(roots)
    }

    /// For entities of a dimension, by their keys, one that each stands for. No chain is a ring.
    fn copies(&self, dimension: usize) -> FxHashMap<Key, Key> {
        let mut copies = FxHashMap::default();
        for link in self.periodic.iter() {
            for [face, _] in link.faces() {
                let cell = self.cell(face.cell()).0.cell();
                let corners = cell.faces()[face.local()];
                for local in 0..local_count(cell, dimension) {
                    if local_vertices(cell, dimension, local).iter().all(|at| corners.contains(at))
                    {
                        let own = self.entity_vertices(dimension, Entity::new(face.cell(), local));
                        let images = own.clone().filter_map(|vertex| link.original(vertex));
                        let [copy, original] =
                            [key(own), key(images)].map(|key| root(&copies, key));
                        copies.extend((copy != original).then_some((copy, original)));
                    }
                }
            }
        }
        copies
    }

    /// The nodes of faces, placed relative to their centroid and sorted by [`skew`]. They are those of a
    /// lattice of the `order` that divides each block's own, so at 1 they are the vertices.
    fn centred_nodes(&self, faces: &Group, order: fn(&CellBlock) -> usize) -> Vec<(u32, [f64; 3])> {
        let on_faces = |block: &CellBlock| {
            let (cell, all) = (block.cell(), lattice::points(block.cell(), block.order()));
            let on_face = |vertices: &&[usize]| {
                let (shape, frame) = lattice::entity_frame(cell, vertices);
                let place = |point: lattice::Point| {
                    let point = point.map(|x| x * block.order() / order(block));
                    lattice::index(&all, lattice::embed(&frame, block.order(), point))
                };
                lattice::points(shape, order(block)).into_iter().map(place).collect()
            };
            cell.faces().iter().map(on_face).collect()
        };
        let places: Vec<Vec<Vec<usize>>> = self.blocks.iter().map(on_faces).collect();
        let mut nodes = Vec::new();
        for face in faces.entities() {
            let (block, index) = self.block_of(face.cell()).expect("groups lie in their own mesh");
            let own = self.blocks[block].cell_nodes(index);
            nodes.extend(places[block][face.local()].iter().map(|&place| own[place]));
        }
        nodes.sort_unstable();
        nodes.dedup();
        let centroid: [f64; 3] = std::array::from_fn(|axis| {
            nodes.iter().map(|&node| self.point(node)[axis]).sum::<f64>() / nodes.len() as f64
        });
        let centred = |node| std::array::from_fn(|axis| self.point(node)[axis] - centroid[axis]);
        let mut points: Vec<_> = nodes.iter().map(|&node| (node, centred(node))).collect();
        points.sort_by(|a, b| skew(&a.1).total_cmp(&skew(&b.1)));
        points
    }
}

/// Pairs the nodes of two lists from [`Mesh::centred_nodes`], if they coincide.
fn match_by_translation(
    copy: &[(u32, [f64; 3])],
    original: &[(u32, [f64; 3])],
) -> Option<Vec<[u32; 2]>> {
    let size = copy.iter().flat_map(|(_, x)| x).fold(0.0_f64, |size, x| size.max(x.abs()));
    let tolerance = 1e-8 * size;
    let pair = |&(node, x): &(u32, [f64; 3])| {
        let first = original.partition_point(|(_, y)| skew(y) < skew(&x) - 3.0 * tolerance);
        let mut near =
            original[first..].iter().take_while(|(_, y)| skew(y) <= skew(&x) + 3.0 * tolerance);
        let twin = near.find(|(_, y)| (0..3).all(|i| (x[i] - y[i]).abs() <= tolerance))?;
        Some([node, twin.0])
    };
    (copy.len() == original.len()).then(|| copy.iter().map(pair).collect())?
}

fn root(copies: &FxHashMap<Key, Key>, own: Key) -> Key {
    *std::iter::successors(Some(&own), |key| copies.get(*key)).last().unwrap_or(&own)
}

/// The distance along a direction that no grid is likely to be square to.
fn skew(x: &[f64; 3]) -> f64 {
    x[0] + 0.754_877_666 * x[1] + 0.569_840_291 * x[2]
}
