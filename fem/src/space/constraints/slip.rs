//! The normals of walls at their nodes.
//!
//! A node's normal is ∫ φ n over the wall, for its shape function φ (Engelman, Sani and Gresho). No
//! discrete flow then crosses the wall, and a uniform pressure moves nothing along it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use nalgebra::Vector3;
use quadrille_core::{Quadrature, Quantity};
use quadrille_mesh::mesh::{Entity, GroupId};

use super::maps::Maps;
use crate::Result;
use crate::space::nodes::Nodes;
use crate::space::pattern::closure;

/// Faces whose normals have a smaller cosine than this meet in an edge. That is at 41°, which lies between
/// the angles that are common in designs.
const SMOOTH: f64 = 0.75;

/// What one face says about the wall at one of its nodes.
#[derive(Clone, Copy)]
pub(super) struct FaceNormal {
    /// The face's own unit normal there.
    pub direction: Vector3<f64>,
    /// Its term of the node's normal.
    pub weighted: Vector3<f64>,
    /// Whether the face lies inside the mesh, so that the sign of its normal means nothing.
    pub is_inner: bool,
}

/// One face of the cells of one block.
struct Face<'a> {
    rule: Quadrature,
    maps: Maps<'a>,
    /// Each node on it, with the weight of each point in its normal. `false` marks a shape function whose
    /// integral vanishes, as at the vertices of a quadratic triangle. It is squared to weigh the face.
    nodes: Vec<(usize, Vec<f64>, bool)>,
}

impl<'a> Face<'a> {
    fn new(nodes: &'a Nodes, coordinates: &'a [f64], block: usize, local: usize) -> Result<Self> {
        let element = &nodes.blocks[block].element;
        let cell = element.cell();
        let shape = cell.face_cell(local).expect("groups hold faces of their cells");
        let degree = 2 * element.order() + 2 * nodes.mesh.blocks()[block].order();
        let rule = Quadrature::exact_to(shape, degree)?.on_face(cell, local)?;
        let table = element.tabulate(Quantity::Value, rule.points())?;
        let weights = |node: usize| {
            let values = (0..rule.len()).map(|point| table.row(0, point)[node]);
            let terms = Vec::from_iter(values.clone().zip(rule.weights()).map(|(phi, w)| phi * w));
            let integral: f64 = terms.iter().sum();
            match integral > 0.01 * terms.iter().map(|term| term.abs()).sum::<f64>() {
                true => (node, terms, true),
                false => (node, values.zip(terms).map(|(phi, term)| phi * term).collect(), false),
            }
        };
        let own = closure(element, shape.dimension(), local).into_iter().map(weights).collect();
        Ok(Self { maps: Maps::new(&nodes.mesh, coordinates, block, &rule)?, nodes: own, rule })
    }
}

/// Each node of each face of the groups, with that face's normal under these `coordinates`.
pub(super) fn face_normals(
    nodes: &Nodes,
    coordinates: &[f64],
    groups: &[GroupId],
) -> Result<Vec<(usize, FaceNormal)>> {
    let mesh = &nodes.mesh;
    let mut entities: Vec<Entity> = Vec::new();
    for &key in groups {
        entities.extend(mesh.face_group(key)?.entities());
    }
    if entities.is_empty() {
        return Ok(Vec::new());
    }
    entities.sort_unstable();
    entities.dedup();
    let boundary = mesh.outer_faces();
    let at_nodes = nodes.blocks.iter().enumerate();
    let at_nodes =
        at_nodes.map(|(number, block)| Maps::at_nodes(mesh, coordinates, number, &block.element));
    let at_nodes = at_nodes.collect::<Result<Vec<_>>>()?;
    let mut faces = BTreeMap::new();
    let mut normals = Vec::new();
    for entity in entities {
        let (block, index) = mesh.block_of(entity.cell()).expect("groups lie in their mesh");
        let face = match faces.entry((block, entity.local())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Face::new(nodes, coordinates, block, entity.local())?),
        };
        let reference = face.rule.normal().expect("the rule is on a face");
        let at_points = face.maps.normals(index, reference)?;
        let nodal = at_nodes[block].normals(index, reference)?;
        let is_inner = boundary.binary_search(&entity).is_err();
        for (node, weights, is_integral) in &face.nodes {
            let sum: Vector3<f64> = at_points.iter().zip(weights).map(|(n, w)| n * *w).sum();
            // A map may be singular at a corner.
            let is_regular = nodal[*node].amax() > 1e-6 * sum.amax();
            let direction = unit(if is_regular { nodal[*node] } else { sum });
            let weighted = if *is_integral { sum } else { direction * sum.dot(&direction) };
            let node = nodes.blocks[block].offsets(index)[*node] as usize;
            normals.push((node, FaceNormal { direction, weighted, is_inner }));
        }
    }
    Ok(normals)
}

/// The unit normal of each face of a group at each of its nodes.
pub(in crate::space) fn wall_directions(
    nodes: &Nodes,
    coordinates: &[f64],
    group: GroupId,
) -> Result<Vec<Vector3<f64>>> {
    Ok(face_normals(nodes, coordinates, &[group])?.iter().map(|(_, face)| face.direction).collect())
}

/// The unit normal of each smooth wall among the faces at one node.
pub(super) fn wall_normals(faces: &[FaceNormal]) -> Vec<Vector3<f64>> {
    let mut rest = faces.to_vec();
    let mut walls = Vec::new();
    while let Some(first) = rest.pop() {
        let mut sum = Vector3::zeros();
        let mut reached = vec![first];
        while let Some(face) = reached.pop() {
            sum += face.weighted;
            rest.retain(|other| {
                let cosine = other.direction.dot(&face.direction);
                let sign = if face.is_inner || other.is_inner { cosine.signum() } else { 1.0 };
                let is_smooth = sign * cosine > SMOOTH;
                let direction = other.direction * sign;
                let weighted = other.weighted * sign;
                reached.extend(is_smooth.then_some(FaceNormal { direction, weighted, ..*other }));
                !is_smooth
            });
        }
        walls.push(unit(sum));
    }
    walls
}

/// The direction of a vector of any size, or zero.
fn unit(vector: Vector3<f64>) -> Vector3<f64> {
    if vector.amax() > 0.0 { (vector / vector.amax()).normalize() } else { Vector3::zeros() }
}
