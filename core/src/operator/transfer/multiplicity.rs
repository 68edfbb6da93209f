//! The number of elements at each node, by which an interpolation divides their sum.

use quadrille_base::{Result, ensure_host_memory};
use quadrille_comm::GhostLayout;

use crate::operator::Computed;
use crate::operator::form::{Nodes, sparse};
use crate::space::{Data, ElementBlock};
use crate::{Backend, Basis, Layout, Restriction, Shared, Space, Vector};

/// The counts at the nodes of each block, which are the points of its basis. Collective.
pub(super) fn multiplicities(
    backend: &Backend,
    space: &Space,
    bases: &[Basis],
) -> Result<Vec<Nodes>> {
    if !backend.capabilities().device_memory || space.constraints.ghost_layout.is_some() {
        ensure_host_memory(space.len() as u128 * size_of::<f64>() as u128)?;
    }
    let shapes = || bases.iter().map(Basis::point_shape);
    if let Some(ghost_layout) = &space.constraints.ghost_layout {
        let counts = across_ranks(backend, space, ghost_layout)?;
        let nodes = |(ElementBlock { restriction, .. }, shape): (&ElementBlock, _)| {
            let counts = counts[usize::from(restriction.in_ghost_vector)].clone();
            Nodes::plain(counts, restriction.with_transform(None).component(0), shape)
        };
        return Ok(space.blocks.iter().zip(shapes()).map(nodes).collect());
    }
    let rows = first_components(space)?;
    let forms =
        rows.iter().zip(shapes()).map(|(rows, shape)| sparse::ones_at_nodes(rows.clone(), shape));
    let counts = match <[_; 1]>::try_from(forms.collect::<Vec<_>>()) {
        Ok([form]) => Computed::of(form),
        Err(forms) => {
            labelled(sparse::sum(backend, forms, rows.first().map_or(0, Restriction::vector_len))?)
        }
    };
    Ok(rows
        .into_iter()
        .zip(shapes())
        .map(|(rows, shape)| Nodes::plain(counts.clone(), rows, shape))
        .collect())
}

/// Each block's restriction of one component. It has the offsets that operators on the space use, so that a
/// backend keeps one copy of them.
fn first_components(space: &Space) -> Result<Vec<Restriction>> {
    let nodes = space.len() / space.components();
    let interleaved = Layout::interleaved(nodes, space.components());
    let is_interleaved = |ElementBlock { restriction, .. }: &ElementBlock| {
        restriction.layout() == interleaved && restriction.addressing().offsets.is_some()
    };
    let is_compact = space.components() > 1 && space.blocks.iter().all(is_interleaved);
    let of_block = |ElementBlock { restriction, .. }: &ElementBlock| {
        let parts = space.constraints.apply(restriction)?;
        let is_whole = parts.len() == 1 && restriction.addressing().offsets.is_some();
        let own = if is_whole { &parts[0] } else { restriction }.with_transform(None);
        if is_compact { own.with_layout(Layout::scalar(nodes)) } else { Ok(own.component(0)) }
    };
    space.blocks.iter().map(of_block).collect()
}

/// The counts in the space's vector, and in its ghost vector.
fn across_ranks(backend: &Backend, space: &Space, ghost_layout: &GhostLayout) -> Result<[Data; 2]> {
    let mut counts = [space.len(), ghost_layout.len()].map(|len| vec![0.0; len]);
    for ElementBlock { restriction, .. } in &*space.blocks {
        restriction.count_into(&mut counts[usize::from(restriction.in_ghost_vector)]);
    }
    let [owned, copies] = &mut counts;
    ghost_layout.add_into(owned, copies, ghost_layout.components)?;
    let copies = ghost_layout.spread(owned, ghost_layout.components)?;
    Ok([
        labelled(Vector::from_slice(backend, owned)?),
        labelled(Vector::from_slice(backend, &copies)?),
    ])
}

fn labelled(counts: Vector) -> Data {
    Data::Shared(Shared::new(counts), "the multiplicities of nodes".into())
}
