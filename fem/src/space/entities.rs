//! Numbers for the vertices, edges and faces of a mesh, under which periodic copies are one.

use quadrille_mesh::mesh::{Entity, PeriodicLink, local_count, local_vertices};
use rustc_hash::FxHashMap;

use crate::Mesh;

/// The entities of one dimension below that of the cells.
pub(super) struct Entities<'a> {
    mesh: &'a Mesh,
    dimension: usize,
    /// A bound on the numbers.
    pub count: usize,
    /// Each block's numbers, cell by cell. A vertex needs none: its node's number serves.
    numbers: &'a [Vec<u32>],
    copies: FxHashMap<u32, Original>,
    /// On a rank's share, the order of vertices on which all ranks agree.
    order: Option<Vec<u32>>,
}

/// What a periodic copy stands for, which may be a copy in turn.
struct Original {
    number: u32,
    /// Each vertex of the copy, with its image.
    vertices: Vec<(u32, u32)>,
}

impl<'a> Entities<'a> {
    pub fn new(mesh: &'a Mesh, dimension: usize) -> Self {
        let (count, numbers) = match dimension {
            0 => (mesh.node_count(), &[][..]),
            _ => (mesh.numbering(dimension).count, &mesh.numbering(dimension).blocks[..]),
        };
        let order = mesh.distribution().filter(|_| dimension > 0).map(super::ranks::vertex_order);
        let mut entities =
            Self { mesh, dimension, count, numbers, copies: FxHashMap::default(), order };
        for link in mesh.periodic_links() {
            for &faces in link.faces() {
                entities.join(link, faces);
            }
        }
        entities
    }

    /// Whether none is a periodic copy.
    pub fn are_plain(&self) -> bool {
        self.copies.is_empty()
    }

    /// The number of the entity at place `at` of a block's entities, whose vertices are `labels`.
    /// If it is a periodic copy, the number and the labels become those of its original.
    pub fn identify(&self, block: usize, at: usize, labels: &mut [u32]) -> u32 {
        let mut number = if self.dimension == 0 { labels[0] } else { self.numbers[block][at] };
        while let Some(original) = self.copies.get(&number) {
            number = original.number;
            for label in labels.iter_mut() {
                let pair = original.vertices.iter().find(|(own, _)| own == label);
                *label = pair.map_or(*label, |&(_, image)| image);
            }
        }
        if let Some(order) = &self.order {
            for label in labels.iter_mut() {
                *label = order[*label as usize];
            }
        }
        number
    }

    /// Makes each entity of one face a copy of its image in the other.
    fn join(&mut self, link: &PeriodicLink, [copy, original]: [Entity; 2]) {
        let candidates = self.within(original);
        for (block, at, mut labels) in self.within(copy) {
            let mut images: Vec<_> = labels.iter().filter_map(|&v| link.original(v)).collect();
            let is_image = |vertices: &[u32]| vertices.iter().all(|vertex| images.contains(vertex));
            let Some(twin) = candidates.iter().find(|(.., vertices)| is_image(vertices)) else {
                continue;
            };
            let own = self.identify(block, at, &mut labels);
            let number = self.identify(twin.0, twin.1, &mut images);
            if own != number {
                let vertices = labels.into_iter().zip(images).collect();
                self.copies.insert(own, Original { number, vertices });
            }
        }
    }

    /// The arguments of [`Self::identify`] for each entity that a face contains.
    fn within(&self, face: Entity) -> Vec<(usize, usize, Vec<u32>)> {
        let (block, index) = self.mesh.block_of(face.cell()).expect("links lie in their own mesh");
        let cells = &self.mesh.blocks()[block];
        let vertices = cells.vertices(index);
        let count = local_count(cells.cell(), self.dimension);
        let corners = cells.cell().faces()[face.local()];
        (0..count)
            .map(|local| (local, local_vertices(cells.cell(), self.dimension, local)))
            .filter(|(_, own)| own.iter().all(|vertex| corners.contains(vertex)))
            .map(|(local, own)| {
                (block, index * count + local, own.iter().map(|&v| vertices[v]).collect())
            })
            .collect()
    }
}
