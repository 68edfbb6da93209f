//! The two sides of a face inside a mesh.
//!
//! A group holds a face as a part of one cell, and the face's normal points out of that cell. So the
//! choice of the cell is the face's direction, and it carries over wherever the cell does.

use quadrille_core::Cell;
use quadrille_core::vectors::{centre, cross, dot, minus};
use rustc_hash::FxHashMap;

use super::topology::{Key, key};
use super::{Entity, Group, Mesh, PRIVATE, joint_label};
use crate::{Error, Result};

/// A face as a part of a cell on each of its sides, or a lower entity as a part of one cell.
pub(super) type Sides = [Option<Entity>; 2];

impl Mesh {
    /// For each key, the first cell on each side of that entity.
    pub(crate) fn find_sides(&self, dimension: usize, keys: &[Key]) -> Vec<Sides> {
        self.find_with(dimension, keys, |sides: &mut Sides, entity| {
            let is_face = dimension + 1 == self.dimension();
            sides[usize::from(is_face && self.side(entity))].get_or_insert(entity);
        })
    }

    /// Which side of a face its cell lies on, in terms that all the cells around the face share.
    fn side(&self, face: Entity) -> bool {
        let (block, index) = self.cell(face.cell());
        let own = block.cell().faces()[face.local()];
        let vertices = block.vertices(index);
        turns_upward(own, |vertex| vertices[vertex]) == faces_out(block.cell(), own)
    }

    /// The side whose outward normal is the one that `vertices` have by their order, or the opposite if
    /// they are `reversed`. On the boundary there is no choice.
    pub(crate) fn facing(&self, sides: Sides, vertices: &[u32], reversed: bool) -> Option<Entity> {
        let [Some(first), Some(second)] = sides else { return sides[0].or(sides[1]) };
        let (block, index) = self.cell(first.cell());
        let face = block.cell().faces()[first.local()];
        let corners = block.vertices(index);
        let round = ring(face.len());
        let place = |at: usize| {
            round.iter().position(|&own| corners[face[own]] == vertices[at]).unwrap_or_default()
        };
        let steps = |at| (place(at) + round.len() - place(0)) % round.len();
        let is_forward = match face.len() {
            1 => true,
            2 => place(0) == 0,
            _ => steps(1) < steps(2),
        };
        let leaves_first = is_forward == faces_out(block.cell(), face);
        Some(if leaves_first != reversed { first } else { second })
    }

    /// For each of some groups of faces, its members as parts of the other cells that have them.
    pub(super) fn far_sides(&self, groups: &[&Group]) -> Vec<Group> {
        let faces = self.numbering(self.dimension() - 1);
        let mut is_wanted = vec![false; faces.count];
        for &face in groups.iter().flat_map(|group| group.entities()) {
            is_wanted[self.face_number(face)] = true;
        }
        let mut holders = FxHashMap::<usize, Vec<Entity>>::default();
        for (face, number) in self.numbered_faces().filter(|&(_, number)| is_wanted[number]) {
            holders.entry(number).or_default().push(face);
        }
        let others = |&face: &Entity| {
            holders[&self.face_number(face)].iter().copied().filter(move |&other| other != face)
        };
        groups
            .iter()
            .map(|group| group.with_members(group.entities().iter().flat_map(others)))
            .collect()
    }

    /// The members of a group of faces as parts of a group of cells, in rising order. Collective.
    #[doc(hidden)]
    pub fn faces_seen_from(&self, faces: &Group, cells: &Group) -> Result<Vec<Entity>> {
        let far = match self.distribution() {
            Some(whole) => whole.far_sides.iter().find(|far| far.tag() == faces.tag()).cloned(),
            None => self.far_sides(&[faces]).pop(),
        };
        let mut seen = faces.entities().to_vec();
        seen.extend(far.iter().flat_map(Group::entities));
        seen.retain(|face| cells.entities().binary_search(&Entity::new(face.cell(), 0)).is_ok());
        seen.sort_unstable();
        if self.are_same_faces(faces.entities(), &seen)? {
            return Ok(seen);
        }
        Err(Error::bad_group(format!(
            "the faces of {faces} cannot be seen from {cells}: each must have one of those cells on \
             one side only; choose other cells, or fewer faces"
        )))
    }

    /// Whether two lists hold the same faces equally often, from whichever side. Collective.
    fn are_same_faces(&self, first: &[Entity], second: &[Entity]) -> Result<bool> {
        let mut balance = FxHashMap::<Key, f64>::default();
        for (faces, sign) in [(first, 1.0), (second, -1.0)] {
            for &face in faces {
                let vertices = self.entity_vertices(self.dimension() - 1, face);
                *balance.entry(key(vertices)).or_default() += sign;
            }
        }
        balance.retain(|_, count| *count != 0.0);
        let Some(whole) = self.distribution() else { return Ok(balance.is_empty()) };
        // A face between two ranks is in one list on each, so sums of the bits of its label cancel.
        let mut sums = [0.0; 5];
        for (vertices, count) in balance {
            let own = vertices.iter().filter_map(|&vertex| whole.labels.get(vertex as usize));
            let label = joint_label(&mut own.copied().collect::<Vec<_>>(), 0);
            sums[4] += f64::from(label == PRIVATE);
            for part in 0..4 {
                sums[part] += count * f64::from((label >> (16 * part)) as u16);
            }
        }
        whole.world.sum(&mut sums)?;
        Ok(sums == [0.0; 5])
    }
}

/// The places of a face's vertices, in order round it.
fn ring(vertices: usize) -> &'static [usize] {
    if vertices == 4 { &[0, 1, 3, 2] } else { &[0, 1, 2][..vertices] }
}

/// Whether the normal that a reference face has by the order of its vertices points out of the cell.
/// That of an edge lies to its right, and that of a point is along x.
pub(super) fn faces_out(cell: Cell, face: &[usize]) -> bool {
    let from = |point| minus(point, cell.vertices()[face[0]]);
    let edge = |place: usize| from(cell.vertices()[face[place]]);
    let normal = match face.len() {
        1 => [1.0, 0.0, 0.0],
        2 => cross(edge(1), [0.0, 0.0, 1.0]),
        _ => cross(edge(1), edge(2)),
    };
    dot(normal, from(centre(cell))) < 0.0
}

/// Whether that normal is also the one of going round from the face's least node towards its lesser
/// neighbour, on which all cells agree.
pub(super) fn turns_upward(face: &[usize], node: impl Fn(usize) -> u32) -> bool {
    let round = match face {
        [_] => return true,
        [a, b] => return node(*a) < node(*b),
        _ => ring(face.len()),
    };
    let at = |place: usize| node(face[round[place % round.len()]]);
    let least = (0..round.len()).min_by_key(|&place| at(place)).unwrap_or(0);
    at(least + 1) < at(least + round.len() - 1)
}
