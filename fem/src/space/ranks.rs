//! Spaces on a rank's share of a mesh. Offsets count all the share's nodes, and vectors only those that
//! the rank owns.

use std::borrow::Cow;

use quadrille_core::{Element, Halo, Vector, View};

use super::FunctionSpace;
use super::nodes::Block;
use super::pattern::{orientation, pieces};
use crate::mesh::{Distribution, PRIVATE, joint_label};
use crate::{Mesh, Result};

/// Numbers for a mesh's nodes that put shared vertices in the same order on every rank, so that frames agree.
pub(super) fn vertex_order(distribution: &Distribution) -> Vec<u32> {
    let mut nodes: Vec<_> = (0..distribution.labels.len() as u32).collect();
    nodes.sort_by_key(|&node| distribution.labels[node as usize]);
    let mut order = vec![0; nodes.len()];
    (0..).zip(nodes).for_each(|(place, node)| order[node as usize] = place);
    order
}

/// Names each node that another rank may have by its entity's labels and its place in that entity's frame.
pub(super) fn halo(mesh: &Mesh, blocks: &[Block], count: usize) -> Result<Option<Halo>> {
    let Some(distribution) = mesh.distribution() else { return Ok(None) };
    let (order, mut is_seen, mut shared) =
        (vertex_order(distribution), vec![false; count], Vec::new());
    // Only every second block has labelled vertices.
    for (cells, block) in mesh.blocks().iter().zip(blocks).skip(1).step_by(2) {
        let element: &Element = &block.element;
        for piece in pieces(element) {
            for index in 0..cells.len() {
                let (vertices, offsets) = (cells.vertices(index), block.offsets(index));
                if std::mem::replace(&mut is_seen[offsets[piece.readers[0][0].node] as usize], true)
                {
                    continue;
                }
                let own = piece.vertices.iter().map(|&vertex| vertices[vertex] as usize);
                let (places, mut labels): (Vec<_>, Vec<_>) =
                    own.map(|vertex| (order[vertex], distribution.labels[vertex])).unzip();
                for (place, reader) in piece.readers[orientation(&places)].iter().enumerate() {
                    let (node, label) =
                        (offsets[reader.node] as usize, joint_label(&mut labels, place));
                    is_seen[node] = true;
                    shared.extend((label != PRIVATE).then_some((node, label)));
                }
            }
        }
    }
    shared.sort_unstable();
    shared.dedup();
    Ok(Some(Halo::new(&distribution.world, count, &shared)?))
}

/// A field's values at all the nodes of a rank's cells.
pub(crate) enum LocalValues<'a> {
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

    /// Collective.
    pub(crate) fn local_values<'a>(&self, field: &'a Vector) -> Result<LocalValues<'a>> {
        self.check_len(field)?;
        Ok(match self.halo() {
            Some(halo) => LocalValues::Spread(halo.spread(&field.read()?, self.components)?),
            None => LocalValues::Whole(field.read()?),
        })
    }

    /// The field whose values at all the nodes of this rank's cells `fill` writes.
    pub(super) fn field_from(&self, fill: impl FnOnce(&mut [f64]) -> Result<()>) -> Result<Vector> {
        let (mut vector, width) = (self.zeros()?, self.components);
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

/// Takes values for entries of local nodes to the ranks that own them, averaging what an entry is given.
pub(super) fn to_owners<'a>(
    nodes: &super::Nodes,
    components: usize,
    entries: &'a [(usize, f64)],
) -> Result<Cow<'a, [(usize, f64)]>> {
    let Some(halo) = &nodes.halo else { return Ok(entries.into()) };
    let mut given = vec![[0.0; 2]; nodes.count * components];
    entries.iter().for_each(|&(entry, value)| given[entry] = [1.0, value]);
    let sums = halo.sum(given.as_flattened(), 2 * components)?;
    let mean =
        |(entry, &[count, sum]): (usize, &[f64; 2])| (count > 0.0).then(|| (entry, sum / count));
    Ok(sums.as_chunks().0.iter().enumerate().filter_map(mean).collect())
}
