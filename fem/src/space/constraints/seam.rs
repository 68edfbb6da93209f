//! Vectors across periodic links that rotate.
//!
//! The two sides of such a link cannot share a node's components. Each node there becomes one for each
//! way in which its images are turned, and ties join those.

use std::collections::BTreeMap;

use nalgebra::{Matrix3, Vector3};
use quadrille_core::{Halo, Layout, Restriction};
use quadrille_mesh::mesh::LinkMotion;

use super::maps::Maps;
use crate::space::nodes::{NodeBlock, Nodes};
use crate::space::pattern::closure;
use crate::space::ranks::global_numbers;
use crate::{Error, Mesh, Result};

/// Points that are closer than this part of the distance between nodes are the same.
const SAME_POINT: f64 = 1e-3;

/// One of the nodes that a periodic node was split into.
#[derive(Clone)]
pub(in crate::space) struct SeamNode {
    /// The number, on all ranks, of the node that was split.
    pub(super) family: usize,
    /// What takes the family's vector to this node's.
    pub(super) turn: Matrix3<f64>,
    /// The turns that leave the family's first node where it is, as on an axis.
    pub(super) symmetries: Vec<Matrix3<f64>>,
}

/// Whether any periodic link of the mesh may be no translation.
pub(in crate::space) fn has_turning_link(mesh: &Mesh) -> bool {
    mesh.link_motions().iter().any(|motion| !motion.is_known || !motion.is_translation())
}

impl Nodes {
    /// These H¹ nodes, with those on periodic links split by how their images are turned. Collective.
    pub(in crate::space) fn split_at_seams(&self) -> Result<Self> {
        if !self.mesh.link_motions().iter().all(|motion| motion.is_known) {
            return Err(Error::bad_constraint(
                "the straight periodic seam of this bent surface does not show how far a vector turns \
                 across it; call `with_scalar_components` if the link is a translation, or mesh the whole",
            ));
        }
        let motions = self.mesh.periodic_images();
        let families = global_numbers(self)?;
        let visits = self.seam_visits()?;
        let mut firsts = vec![[0.0; 3]; self.count];
        for visit in visits.iter().rev() {
            firsts[visit.node] = visit.position.into();
        }
        if let Some(halo) = &self.halo {
            let owned = Vec::from_iter(halo.owned().iter().flat_map(|&node| firsts[node as usize]));
            firsts = halo.spread(&owned, 3)?.as_chunks().0.to_vec();
        }

        let mut visits = visits.iter().peekable();
        let mut plain = vec![u32::MAX; self.count];
        let mut turned = BTreeMap::new();
        let mut images = BTreeMap::new();
        let mut labels = Vec::new();
        let mut all_offsets = Vec::new();
        for (number, block) in self.blocks.iter().enumerate() {
            let mut offsets = block.all_offsets().to_vec();
            for (place, offset) in offsets.iter_mut().enumerate() {
                let old = *offset as usize;
                let visit = visits.next_if(|visit| (visit.block, visit.place) == (number, place));
                let first = Vector3::from(firsts[old]);
                let turn = visit.map_or(0, |visit| visit.turn(&motions, &first));
                let new = match turn {
                    0 => &mut plain[old],
                    _ => turned.entry((old, turn)).or_insert(u32::MAX),
                };
                if *new == u32::MAX {
                    *new = labels.len() as u32;
                    labels.push((labels.len(), (turn as u128) << 64 | families[old] as u128));
                    if let Some(visit) = visit {
                        let symmetries = visit.symmetries(&motions, &first);
                        let image = SeamNode {
                            family: families[old],
                            turn: motions[turn].turn,
                            symmetries,
                        };
                        images.insert(*new as usize, image);
                    }
                }
                *offset = *new;
            }
            all_offsets.push(offsets);
        }

        let count = labels.len();
        // Only every second block of a share touches other ranks.
        let mut is_shared = vec![false; count];
        for &node in all_offsets.iter().skip(1).step_by(2).flatten() {
            is_shared[node as usize] = true;
        }
        labels.retain(|&(node, _)| is_shared[node]);
        let halo = self.mesh.distribution().map(|whole| Halo::new(&whole.world, count, &labels));
        let block = |(old, offsets): (&NodeBlock, Vec<u32>)| -> Result<_> {
            let restriction = Restriction::new(offsets, old.element.len(), Layout::scalar(count))?;
            Ok(NodeBlock { element: old.element.clone(), restriction })
        };
        Ok(Self {
            mesh: self.mesh.clone(),
            family: self.family,
            order: self.order,
            count,
            blocks: self.blocks.iter().zip(all_offsets).map(block).collect::<Result<_>>()?,
            halo: halo.transpose()?,
            images: Some(images),
        })
    }

    /// Each time that a cell has a node of a periodic face, in the order of the cells. Collective.
    fn seam_visits(&self) -> Result<Vec<Visit>> {
        let mesh = &self.mesh;
        let mut is_linked = vec![0.0; self.count];
        for face in mesh.linked_faces() {
            let (block, index) = mesh.block_of(face.cell()).expect("links lie in their own mesh");
            let block = &self.blocks[block];
            for node in closure(&block.element, mesh.dimension() - 1, face.local()) {
                is_linked[block.offsets(index)[node] as usize] = 1.0;
            }
        }
        if let Some(halo) = &self.halo {
            is_linked = halo.spread(&halo.sum(&is_linked, 1)?, 1)?;
        }
        let mut visits = Vec::new();
        for (number, block) in self.blocks.iter().enumerate() {
            let maps = Maps::at_nodes(mesh, mesh.coordinates(), number, &block.element)?;
            for (index, nodes) in block.all_offsets().chunks(block.element.len()).enumerate() {
                let linked = Vec::from_iter(
                    (0..nodes.len()).filter(|&at| is_linked[nodes[at] as usize] > 0.0),
                );
                if linked.is_empty() {
                    continue;
                }
                let positions = maps.positions(index)?;
                for at in linked {
                    let distances = positions.iter().map(|x| (x - positions[at]).amax());
                    visits.push(Visit {
                        block: number,
                        place: index * nodes.len() + at,
                        node: nodes[at] as usize,
                        position: positions[at],
                        spacing: distances.filter(|&d| d > 0.0).fold(f64::INFINITY, f64::min),
                    });
                }
            }
        }
        Ok(visits)
    }
}

/// A periodic node, as one cell has it.
struct Visit {
    block: usize,
    /// Its place among the block's offsets.
    place: usize,
    node: usize,
    position: Vector3<f64>,
    /// The distance to the cell's nearest other node.
    spacing: f64,
}

impl Visit {
    /// The first of `motions` that turns as the one does which takes the node's `first` image here.
    fn turn(&self, motions: &[LinkMotion], first: &Vector3<f64>) -> usize {
        let miss = |motion: &LinkMotion| (motion.apply(first) - self.position).amax();
        let mut best = &motions[0];
        for motion in motions {
            if miss(best) > SAME_POINT * self.spacing && miss(motion) < 0.5 * miss(best) {
                best = motion;
            }
        }
        motions.iter().position(|motion| motion.turns_like(&best.turn)).unwrap_or(0)
    }

    fn symmetries(&self, motions: &[LinkMotion], first: &Vector3<f64>) -> Vec<Matrix3<f64>> {
        let stays = |motion: &&LinkMotion| {
            let angle = (motion.turn - Matrix3::identity()).amax();
            !motion.is_translation()
                && (motion.apply(first) - first).amax() < SAME_POINT * angle * self.spacing
        };
        motions.iter().filter(stays).map(|motion| motion.turn).collect()
    }
}
