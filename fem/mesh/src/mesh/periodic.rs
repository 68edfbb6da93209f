//! Faces that are copies of other faces.

use std::sync::Arc;

use quadrille_core::vectors::{Point, length, magnitude, minus};
use rstar::RTree;
use rstar::primitives::GeomWithData;
use rustc_hash::FxHashMap;

use super::topology::{Key, key, local_count, local_vertices};
use super::{CellBlock, Entity, Group, GroupKey, Mesh, bounds, lattice};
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
    pub(crate) fn new(mesh: &Mesh, mut vertices: Vec<[u32; 2]>) -> Self {
        vertices.sort_unstable();
        vertices.dedup_by_key(|pair| pair[0]);
        let mut link = Self { faces: Vec::new(), vertices };
        let dimension = mesh.dimension() - 1;
        let (copies, keys): (Vec<_>, Vec<_>) = (mesh.outer_faces().into_iter())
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

    /// This link, in a mesh whose cells and nodes have other numbers. A node that is gone has `u32::MAX`.
    pub(super) fn renumbered(&self, moved: impl Fn(Entity) -> Entity, nodes: &[u32]) -> Self {
        let pairs = self.vertices.iter().map(|pair| pair.map(|node| nodes[node as usize]));
        let mut vertices: Vec<_> = pairs.filter(|pair| !pair.contains(&u32::MAX)).collect();
        vertices.sort_unstable();
        Self { faces: self.faces.iter().map(|pair| pair.map(&moved)).collect(), vertices }
    }

    /// What lies of this link in a mesh on the same nodes.
    pub(super) fn within(&self, part: &Mesh) -> Self {
        Self::new(part, self.vertices.clone())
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

    /// Makes one group of faces a copy of another, which must be the same nodes translated. Their faces
    /// leave the [`boundary`](Self::boundary), and the groups that were made from it.
    pub fn with_periodic(mut self, copy: impl GroupKey, original: impl GroupKey) -> Result<Self> {
        if self.distribution().is_some() {
            return Err(Error::wrong_ranks("make a mesh periodic before `Mesh::distributed`"));
        }
        let copy = self.face_group(copy)?;
        let original = self.face_group(original)?;
        let pair = |order: fn(&CellBlock) -> usize| {
            let [copy, original] = [copy, original].map(|faces| self.face_nodes(faces, order));
            self.match_by_translation(&copy, &original)
        };
        let link = pair(CellBlock::order)
            .and_then(|_| pair(|_| 1))
            .map(|vertices| PeriodicLink::new(&self, vertices))
            .filter(|link| link.faces.len() == copy.entities().len())
            .ok_or_else(|| {
                Error::bad_mesh(format!(
                    "the faces of {copy} are not those of {original} translated, \
                     so they cannot be periodic; for a link that rotates, link a box first and then bend it \
                     with `mapped`"
                ))
            })?;
        let sides = [copy, original].map(|faces| faces.entities().to_vec());
        for group in Arc::make_mut(&mut self.groups) {
            group.leave_seam([&sides[0], &sides[1]]);
        }
        if !self.periodic.contains(&link) {
            Arc::make_mut(&mut self.periodic).push(link);
        }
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
            let copies = self.copies(dimension);
            let mut seen = FxHashMap::default();
            self.for_each_key(dimension, 0..self.cell_count(), |_, own| {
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

    /// The nodes of faces, on a lattice of the `order` that divides each block's own: at 1, the vertices.
    fn face_nodes(&self, faces: &Group, order: fn(&CellBlock) -> usize) -> Vec<u32> {
        let on_faces = |block: &CellBlock| {
            let cell = block.cell();
            let all = lattice::points(block.cell(), block.order());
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
        nodes
    }

    /// Pairs each node of `copy` with the node of `original` that one translation takes it to, if any does.
    fn match_by_translation(&self, copy: &[u32], original: &[u32]) -> Option<Vec<[u32; 2]>> {
        if copy.len() != original.len() {
            return None;
        }
        let [[low, high], [other_low, _]] =
            [copy, original].map(|nodes| bounds(nodes.iter().map(|&node| self.point(node))));
        // Places are measured from each side's lower corner, in units of its size.
        let size = magnitude(minus(high, low)).max(f64::MIN_POSITIVE);
        let place = |node, corner| -> Point { minus(self.point(node), corner).map(|x| x / size) };
        let rounding = 8.0 * f64::EPSILON * (magnitude(low).max(magnitude(other_low)) / size + 1.0);
        let twins = original.iter().map(|&node| GeomWithData::new(place(node, other_low), node));
        let twins = RTree::bulk_load(twins.collect());
        let pair = |&node: &u32| {
            let x = place(node, low);
            let mut near =
                twins.nearest_neighbor_iter(x).map(|y| (y.data, length(minus(x, *y.geom()))));
            let (twin, miss) = near.next()?;
            // Among thin cells, a miss must also be small beside the distance to the next node.
            let next = near.map(|(_, distance)| distance).find(|&other| other > miss + rounding);
            let tolerance = next.map_or(1e-8, |next| (0.01 * next).min(1e-8));
            (miss <= tolerance + rounding).then_some([node, twin])
        };
        copy.iter().map(pair).collect()
    }
}

fn root(copies: &FxHashMap<Key, Key>, own: Key) -> Key {
    *std::iter::successors(Some(&own), |key| copies.get(*key)).last().unwrap_or(&own)
}
