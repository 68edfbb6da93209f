//! Ties among the components of one node, or of its periodic images: from slip, and from links that rotate.
//!
//! Each condition is a linear equation. One rank collects all those of a node, and solves each for an
//! entry that is still free.

use nalgebra::{Matrix3, Vector3};
use quadrille_core::{Space, Tie};

use super::slip::{FaceNormal, wall_normals};
use crate::Result;
use crate::space::nodes::Nodes;
use crate::space::ranks::global_numbers;

/// An equation of unit size that has no more than this on its free entries follows from the others.
const REDUNDANT: f64 = 1e-4;

/// A smaller weight than this is a rounded zero.
const ROUNDED_ZERO: f64 = 1e-14;

/// What a rank knows of one node.
struct Record {
    /// The number that it has in common with its images, and whether it has any.
    family: (usize, bool),
    /// Its global number.
    node: usize,
    /// A bit for each component that is fixed or tied already.
    taken: u64,
    /// What takes the family's vector to this node's.
    turn: Matrix3<f64>,
    condition: Condition,
}

/// A condition on a family's vector.
enum Condition {
    None,
    Slip(FaceNormal),
    /// The turn leaves it as it is.
    Symmetry(Matrix3<f64>),
}

impl Record {
    const WORDS: usize = 23;

    fn encode(&self, words: &mut Vec<u64>) {
        let (kind, matrix) = match &self.condition {
            Condition::None => (0, Matrix3::zeros()),
            Condition::Symmetry(turn) => (1, *turn),
            Condition::Slip(face) => (
                2 + u64::from(face.is_inner),
                Matrix3::from_columns(&[face.direction, face.weighted, Vector3::zeros()]),
            ),
        };
        words.extend([
            self.family.0 as u64,
            self.family.1.into(),
            self.node as u64,
            self.taken,
            kind,
        ]);
        words.extend(self.turn.iter().chain(&matrix).map(|entry| entry.to_bits()));
    }

    fn decode(words: &[u64]) -> Self {
        let matrix =
            |start| Matrix3::from_iterator(words[start..].iter().map(|&word| f64::from_bits(word)));
        let turn = matrix(5);
        let matrix = matrix(14);
        let condition = match words[4] {
            0 => Condition::None,
            1 => Condition::Symmetry(matrix),
            kind => Condition::Slip(FaceNormal {
                direction: matrix.column(0).into(),
                weighted: matrix.column(1).into(),
                is_inner: kind == 3,
            }),
        };
        Self {
            family: (words[0] as usize, words[1] != 0),
            node: words[2] as usize,
            taken: words[3],
            turn,
            condition,
        }
    }
}

/// `space`, which is a vector on `nodes`, with the ties of its seams and of the `walls`. Collective.
pub(super) fn tied(space: &Space, nodes: &Nodes, walls: &[(usize, FaceNormal)]) -> Result<Space> {
    let components = space.components();
    let numbers = global_numbers(nodes)?;
    let mut taken = vec![0.0; space.len() / components];
    for entry in space.fixed_entries().iter().copied().chain(space.tied_entries()) {
        taken[entry / components] += f64::from(1 << (entry % components));
    }
    if let Some(halo) = &nodes.halo {
        taken = halo.spread(&taken, 1)?;
    }
    let image = |node: usize| nodes.images.as_ref()?.get(&node);
    let turn = |node| image(node).map_or(Matrix3::identity(), |image| image.turn);
    let record = |node: usize, condition| Record {
        family: image(node).map_or((numbers[node], false), |image| (image.family, true)),
        node: numbers[node],
        taken: taken[node] as u64,
        turn: turn(node),
        condition,
    };
    let mut records = Vec::new();
    for (&node, image) in nodes.images.iter().flatten() {
        records.push(record(node, Condition::None));
        records
            .extend(image.symmetries.iter().map(|&turn| record(node, Condition::Symmetry(turn))));
    }
    for &(node, face) in walls {
        let back = turn(node).transpose();
        let face =
            FaceNormal { direction: back * face.direction, weighted: back * face.weighted, ..face };
        records.push(record(node, Condition::Slip(face)));
    }
    if let Some(whole) = nodes.mesh.distribution() {
        let mut messages = vec![Vec::new(); whole.world.size()];
        for record in &records {
            record.encode(&mut messages[record.family.0 % whole.world.size()]);
        }
        records = whole
            .world
            .all_to_all(messages)?
            .concat()
            .chunks(Record::WORDS)
            .map(Record::decode)
            .collect();
    }
    records.sort_by_key(|record| (record.family, record.node));
    let families = records.chunk_by(|a, b| a.family == b.family);
    let ties = Vec::from_iter(families.flat_map(|family| family_ties(family, components)));
    Ok(space.with_global_ties(&ties)?)
}

/// The ties of one family, whose records are sorted by node.
fn family_ties(records: &[Record], components: usize) -> Vec<Tie> {
    let members = Vec::from_iter(records.chunk_by(|a, b| a.node == b.node).map(|own| &own[0]));
    let len = members.len() * components;
    // The family's vector is that of its first node, turned back.
    let across = |normal: Vector3<f64>| {
        let mut equation = (members[0].turn * normal).as_slice()[..components].to_vec();
        equation.resize(len, 0.0);
        equation
    };
    let mut equations = Vec::new();
    for (index, member) in members.iter().enumerate().skip(1) {
        for component in 0..components {
            let mut equation = across(-member.turn.row(component).transpose());
            equation[index * components + component] = 1.0;
            equations.push(equation);
        }
    }
    let mut faces = Vec::new();
    for record in records {
        match record.condition {
            Condition::None => {}
            Condition::Slip(face) => faces.push(face),
            Condition::Symmetry(turn) => {
                let change = turn - Matrix3::identity();
                equations
                    .extend(change.row_iter().map(|row| across(row.transpose() / change.amax())));
            }
        }
    }
    equations.extend(wall_normals(&faces).into_iter().map(across));

    let is_free = |at: usize| members[at / components].taken >> (at % components) & 1 == 0;
    // Given the choice, the first node stays free.
    let merit = |at: usize| f64::from(is_free(at)) * if at < components { 1.0 } else { 2.0 };
    let entry = |at: usize| members[at / components].node * components + at % components;
    let tie = |(pivot, equation): (usize, Vec<f64>)| {
        let terms = equation.into_iter().enumerate();
        let terms = terms.filter(|&(at, weight)| at != pivot && weight.abs() > ROUNDED_ZERO);
        Tie::new(entry(pivot), terms.map(|(at, weight)| (entry(at), -weight)))
    };
    reduced(equations, merit).into_iter().map(tie).collect()
}

/// Gauss-Jordan elimination: independent equations, each with the unknown that it alone has, at weight 1.
/// That is the one whose weight times its `merit` is greatest.
fn reduced(equations: Vec<Vec<f64>>, merit: impl Fn(usize) -> f64) -> Vec<(usize, Vec<f64>)> {
    let eliminate = |equation: &mut [f64], pivot: usize, by: &[f64]| {
        let factor = equation[pivot];
        for (weight, other) in equation.iter_mut().zip(by) {
            *weight -= factor * other;
        }
    };
    let mut solved: Vec<(usize, Vec<f64>)> = Vec::new();
    for mut equation in equations {
        for (pivot, earlier) in &solved {
            eliminate(&mut equation, *pivot, earlier);
        }
        let size = |at: usize| equation[at].abs() * merit(at);
        let pivot = (0..equation.len()).max_by(|&a, &b| size(a).total_cmp(&size(b)));
        let Some(pivot) = pivot.filter(|&pivot| size(pivot) > REDUNDANT) else { continue };
        let equation = Vec::from_iter(equation.iter().map(|weight| weight / equation[pivot]));
        for (_, earlier) in &mut solved {
            eliminate(earlier, pivot, &equation);
        }
        solved.push((pivot, equation));
    }
    solved
}
