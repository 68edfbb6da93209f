//! Spaces on a rank's share of a mesh. Offsets count all the share's nodes, and vectors only those that
//! the rank owns.

use std::borrow::Cow;

use quadrille_core::{Element, Halo, Norm, Vector, View};
use quadrille_mesh::mesh::{Distribution, PRIVATE, joint_label};

use super::FunctionSpace;
use super::numbering::Numbering;
use super::pattern::{orientation, pieces};
use crate::{Mesh, Result};

/// Numbers for a mesh's nodes that put shared vertices in the same order on every rank, so that frames agree.
pub(super) fn vertex_order(distribution: &Distribution) -> Vec<u32> {
    let mut nodes: Vec<_> = (0..distribution.labels.len() as u32).collect();
    nodes.sort_by_key(|&node| distribution.labels[node as usize]);
    let mut order = vec![0; nodes.len()];
    for (place, node) in (0..).zip(nodes) {
        order[node as usize] = place;
    }
    order
}

/// Names each node that another rank may have by its entity's labels and its place in that entity's frame.
pub(super) fn halo(
    mesh: &Mesh,
    elements: &[Element],
    numbering: &mut Numbering,
) -> Result<Option<Halo>> {
    let Some(distribution) = mesh.distribution() else { return Ok(None) };
    let order = vertex_order(distribution);
    let mut is_seen = vec![false; numbering.count];
    let mut shared = Vec::new();
    // Only every second block has labelled vertices.
    let blocks = mesh.blocks().iter().zip(elements).zip(&numbering.blocks);
    for ((cells, element), block) in blocks.skip(1).step_by(2) {
        for piece in pieces(element) {
            for index in 0..cells.len() {
                let vertices = cells.vertices(index);
                let offsets = &block.offsets[index * element.len()..];
                if std::mem::replace(&mut is_seen[offsets[piece.readers[0][0].node] as usize], true)
                {
                    continue;
                }
                let own = piece.vertices.iter().map(|&vertex| vertices[vertex] as usize);
                let (places, mut labels): (Vec<_>, Vec<_>) =
                    own.map(|vertex| (order[vertex], distribution.labels[vertex])).unzip();
                for (place, reader) in piece.readers[orientation(&places)].iter().enumerate() {
                    let node = offsets[reader.node] as usize;
                    let label = joint_label(&mut labels, place);
                    is_seen[node] = true;
                    shared.extend((label != PRIVATE).then_some((node, label)));
                }
            }
        }
    }
    shared.sort_unstable_by_key(|&(node, label)| (label, node));
    shared.dedup();
    join_copies(numbering, &mut shared);
    Ok(Some(Halo::new(&distribution.world, numbering.count, &shared)?))
}

/// Makes one node of those with one label, which are periodic copies. `shared` is sorted by label.
fn join_copies(numbering: &mut Numbering, shared: &mut Vec<(usize, u128)>) {
    if shared.array_windows().all(|[a, b]| a.1 != b.1) {
        return;
    }
    let mut numbers: Vec<_> = (0..numbering.count as u32).collect();
    for copies in shared.chunk_by(|a, b| a.1 == b.1) {
        for copy in copies {
            numbers[copy.0] = copies[0].0 as u32;
        }
    }
    // Each copy points to an earlier node, which has its new number by then.
    numbering.count = 0;
    for node in 0..numbers.len() {
        let is_copy = numbers[node] as usize != node;
        numbers[node] =
            if is_copy { numbers[numbers[node] as usize] } else { numbering.count as u32 };
        numbering.count += usize::from(!is_copy);
    }
    let offsets = numbering.blocks.iter_mut().flat_map(|block| &mut block.offsets);
    for offset in offsets {
        *offset = numbers[*offset as usize];
    }
    shared.dedup_by_key(|pair| pair.1);
    for pair in shared.iter_mut() {
        pair.0 = numbers[pair.0] as usize;
    }
}

/// A field's values at all the nodes of a rank's cells.
#[doc(hidden)]
pub enum LocalValues<'a> {
    Whole(View<'a>),
    Spread(Vec<f64>),
}

impl std::ops::Deref for LocalValues<'_> {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        match self {
            Self::Whole(view) => view,
            Self::Spread(values) => values,
        }
    }
}

impl FunctionSpace {
    /// How nodes are shared between ranks, if the mesh is a rank's share.
    pub fn halo(&self) -> Option<&Halo> {
        self.nodes.halo.as_ref()
    }

    /// The number of unknowns on all ranks together, fixed ones included.
    pub fn total_len(&self) -> usize {
        self.halo().map_or(self.nodes.count, Halo::total) * self.components
    }

    /// For the unknowns of every rank in turn, their indices on one process, where nodes are numbered as
    /// cells first touch them. It takes memory for the whole mesh. Collective.
    pub(crate) fn places_on_one_rank(&self) -> Result<Vec<usize>> {
        let Some((whole, halo)) = self.mesh().distribution().zip(self.halo()) else {
            return Ok((0..self.len()).collect());
        };
        let numbers = global_numbers(&self.nodes)?.into_iter();
        let mut touches: Vec<_> = numbers.map(|node| [f64::MAX, 0.0, node as f64]).collect();
        for (cells, block) in self.mesh().blocks().iter().zip(&self.nodes.blocks) {
            for (index, cell) in cells.range().enumerate() {
                for (local, &node) in block.offsets(index).iter().enumerate() {
                    let earliest = &mut touches[node as usize];
                    let cell = whole.numbers[cell] as f64;
                    if cell < earliest[0] {
                        (earliest[0], earliest[1]) = (cell, local as f64);
                    }
                }
            }
        }
        let mut touches = whole.world.concatenate(touches.as_flattened())?;
        let touches: &mut [[f64; 3]] = touches.as_chunks_mut().0;
        touches.sort_unstable_by_key(|touch| touch.map(|number| number as u64));
        let mut places = vec![usize::MAX; halo.total()];
        let mut count = 0..;
        for &[.., node] in &*touches {
            if places[node as usize] == usize::MAX {
                places[node as usize] = count.next().unwrap_or_default();
            }
        }
        let width = self.components;
        Ok(places.into_iter().flat_map(|node| node * width..(node + 1) * width).collect())
    }

    /// Collective.
    #[doc(hidden)]
    pub fn local_values<'a>(&self, field: &'a Vector) -> Result<LocalValues<'a>> {
        self.check_len(field)?;
        Ok(match self.halo() {
            Some(halo) => {
                // A sum fails on every rank if a point has spoilt the field on any.
                field.norm(Norm::Max)?;
                LocalValues::Spread(halo.spread(&field.read()?, self.components)?)
            }
            None => LocalValues::Whole(field.read()?),
        })
    }

    /// The field whose values at all the nodes of this rank's cells `fill` writes.
    pub(super) fn field_from(&self, fill: impl FnOnce(&mut [f64]) -> Result<()>) -> Result<Vector> {
        let mut vector = self.zeros()?;
        let width = self.components;
        let Some(halo) = self.halo() else {
            fill(&mut vector.write()?)?;
            return Ok(vector);
        };
        let mut local = vec![0.0; self.nodes.count * width];
        fill(&mut local)?;
        for (values, &node) in vector.write()?.chunks_mut(width).zip(halo.owned()) {
            values.copy_from_slice(&local[node as usize * width..][..width]);
        }
        Ok(vector)
    }
}

/// The number of each local node, counting through the ranks' vectors in turn. Collective.
pub(super) fn global_numbers(nodes: &super::Nodes) -> Result<Vec<usize>> {
    let Some((whole, halo)) = nodes.mesh.distribution().zip(nodes.halo.as_ref()) else {
        return Ok((0..nodes.count).collect());
    };
    let first = whole.world.starts(halo.owned().len())?[whole.world.rank()];
    let owned: Vec<_> = (first..).take(halo.owned().len()).map(|node| node as f64).collect();
    Ok(halo.spread(&owned, 1)?.into_iter().map(|node| node as usize).collect())
}

/// Takes values for entries of local nodes to the ranks that own them, averaging what an entry is given.
pub(super) fn to_owners<'a>(
    nodes: &super::Nodes,
    components: usize,
    entries: &'a [(usize, f64)],
) -> Result<Cow<'a, [(usize, f64)]>> {
    let Some(halo) = &nodes.halo else { return Ok(entries.into()) };
    let mut given = vec![[0.0; 2]; nodes.count * components];
    for &(entry, value) in entries {
        given[entry] = [1.0, value];
    }
    let sums = halo.sum(given.as_flattened(), 2 * components)?;
    let mean =
        |(entry, &[count, sum]): (usize, &[f64; 2])| (count > 0.0).then(|| (entry, sum / count));
    Ok(sums.as_chunks().0.iter().enumerate().filter_map(mean).collect())
}
