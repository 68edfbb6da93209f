//! What constraints have taken from the shape of a mesh, and so what a move must leave as it is.

use std::sync::Arc;

use nalgebra::Vector3;
use quadrille_mesh::mesh::GroupId;

use super::constraints::wall_directions;
use super::nodes::Nodes;
use crate::{Mesh, Result};

/// The angle by which rounded coordinates may turn a normal.
const SAME_NORMAL: f64 = 1e-6;

/// A cell, and what is wrong with it.
type Defect = Option<(usize, String)>;

/// The directions that the spaces on one vector of coordinates rely on.
#[derive(Default)]
pub(super) struct Directions {
    walls: Vec<Wall>,
    /// Whether a vector crosses the periodic links.
    pub has_vectors: bool,
}

/// A group of faces with slip, and its normals at some nodes.
struct Wall {
    group: GroupId,
    nodes: Arc<Nodes>,
    normals: Vec<Vector3<f64>>,
}

impl Directions {
    /// Takes note of walls with slip, as they are under these `coordinates`.
    pub fn add_walls(
        &mut self,
        nodes: &Arc<Nodes>,
        coordinates: &[f64],
        groups: &[GroupId],
    ) -> Result<()> {
        for &group in groups {
            if self.walls.iter().all(|wall| wall.group != group) {
                let normals = wall_directions(nodes, coordinates, group)?;
                self.walls.push(Wall { group, nodes: nodes.clone(), normals });
            }
        }
        Ok(())
    }

    pub fn has_walls(&self) -> bool {
        !self.walls.is_empty()
    }

    /// The first thing that is wrong with the `given` mesh under other `coordinates`.
    pub fn defect(&self, given: &Mesh, coordinates: &[f64]) -> Result<Defect> {
        for Wall { group, nodes, normals } in &self.walls {
            if have_turned(normals, &wall_directions(nodes, coordinates, *group)?) {
                let group = given.face_group(*group)?;
                let message = format!(
                    "group {group} has turned since it was given slip; make a new space, move it, and then \
                     call `with_slip`"
                );
                return Ok(group.entities().first().map(|face| (face.cell(), message)));
            }
        }
        let Some(face) = given.linked_faces().first().copied() else { return Ok(None) };
        let moved = given.with_coordinates(coordinates)?;
        if let Some(face) = moved.unlike_periodic_face(given.periodic_links())? {
            let message = "the cell's periodic face and its original now have different shapes; move both \
                sides of a periodic link alike";
            return Ok(Some((face.cell(), message.into())));
        }
        let message = "a periodic link has been turned, and a vector across it would not follow; give the \
            mesh that shape by `Mesh::mapped`, and make the space on it";
        Ok((self.has_vectors && have_links_turned(given, &moved))
            .then(|| (face.cell(), message.into())))
    }
}

fn have_links_turned(given: &Mesh, moved: &Mesh) -> bool {
    let before = given.link_motions();
    if given.distribution().is_none() {
        return before.iter().zip(moved.link_motions()).any(|(a, b)| !a.turns_like(&b.turn));
    }
    // A rank may see only one side of a link, so the faces of one that rotates must not turn at all.
    before.iter().any(|motion| !motion.is_translation())
        && have_turned(&given.linked_normals(), &moved.linked_normals())
}

fn have_turned(before: &[Vector3<f64>], now: &[Vector3<f64>]) -> bool {
    before.iter().zip(now).any(|(a, b)| a.cross(b).amax() > SAME_NORMAL)
}
