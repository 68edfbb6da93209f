//! Restrictions made from others.

use std::sync::Arc;

use quadrille_base::{Result, checked_product};
use rustc_hash::FxHashMap;

use super::{Addressing, Combinations, Layout, Restriction, Transform};
use crate::parallel;

impl Restriction {
    /// Whether two restrictions are the same, judged without reading their arrays.
    #[doc(hidden)]
    pub fn is(&self, other: &Self) -> bool {
        let shape = |r: &Self| {
            (r.elements, r.nodes, r.layout, r.element_stride, r.offsets.as_ref().map(Arc::as_ptr))
        };
        let transform = |r: &Self| match &r.transform {
            None => std::ptr::null(),
            Some(Transform::Signs(signs)) => Arc::as_ptr(signs).cast::<()>(),
            Some(Transform::Tridiagonal(rows)) => Arc::as_ptr(rows).cast(),
        };
        let sums = |r: &Self| r.combinations.as_ref().map(Arc::as_ptr);
        shape(self) == shape(other)
            && transform(self) == transform(other)
            && sums(self) == sums(other)
    }

    /// The entry of the first component of each node of each element.
    #[doc(hidden)]
    pub fn first_entries(&self) -> impl Iterator<Item = Option<usize>> {
        (0..self.elements).flat_map(|element| self.first_entries_of(element))
    }

    /// The same for one element.
    #[doc(hidden)]
    pub fn first_entries_of(&self, element: usize) -> impl Iterator<Item = Option<usize>> {
        (0..self.nodes).map(move |node| self.entry(element, node, 0))
    }

    /// The entries of all components of an element's nodes.
    #[doc(hidden)]
    pub fn entries(&self, element: usize) -> impl Iterator<Item = usize> {
        self.first_entries_of(element).flatten().flat_map(|first| self.node_entries(first))
    }

    fn node_entries(&self, first: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.components())
            .map(move |component| first + component * self.layout.component_stride)
    }

    /// The restriction into `combinations` from place `first` on, where each node that has an entry which
    /// `is_kept` gets a place for each component. The others are absent. With it comes the entry behind
    /// each of those places.
    #[doc(hidden)]
    pub fn compacted(
        &self,
        first: usize,
        combinations: &Combinations,
        is_kept: impl Fn(usize) -> bool,
    ) -> Result<(Self, Vec<usize>)> {
        let mut entries = Vec::new();
        let mut places = FxHashMap::default();
        let offset = |node: Option<usize>| {
            let Some(node) = node.filter(|&node| self.node_entries(node).any(&is_kept)) else {
                return Self::ABSENT;
            };
            *places.entry(node).or_insert_with(|| {
                entries.extend(self.node_entries(node));
                (first + entries.len() - self.components()) as u32
            })
        };
        let offsets = self.first_entries().map(offset).collect();
        let what = "the number of values that ties reach";
        let len = checked_product(what, &[first + entries.len()], Self::MAX_NODES)?;
        let compact = self.renumbered(offsets, Layout::strided(len, self.components(), 1, 1))?;
        Ok((compact.combining(combinations), entries))
    }

    #[doc(hidden)]
    pub fn combining(self, combinations: &Combinations) -> Self {
        Self { combinations: Some(combinations.clone()), ..self }
    }

    /// The restriction in which all nodes of these elements are constrained.
    #[doc(hidden)]
    pub fn without(&self, elements: &[usize]) -> Result<Self> {
        let (whole, offsets) = self.with_offsets()?;
        let mut offsets = Arc::unwrap_or_clone(offsets);
        for element in elements {
            for offset in &mut offsets[element * self.nodes..][..self.nodes] {
                *offset |= Addressing::CONSTRAINED;
            }
        }
        Ok(Self { offsets: Some(Arc::new(offsets)), constrained: true, ..whole })
    }

    /// The same restriction, by way of offsets.
    fn with_offsets(&self) -> Result<(Self, Arc<Vec<u32>>)> {
        if let Some(offsets) = &self.offsets {
            return Ok((self.clone(), offsets.clone()));
        }
        let what = "the length of a strided vector that is constrained or cut up";
        checked_product(what, &[self.layout.len], Self::MAX_NODES)?;
        let offset = |index| {
            (self.place(index / self.nodes, index % self.nodes, 0) - self.layout.first) as u32
        };
        let offsets = Arc::new((0..self.elements * self.nodes).map(offset).collect::<Vec<_>>());
        let layout = Layout { node_stride: 1, ..self.layout };
        Ok((
            Self { layout, element_stride: 0, offsets: Some(offsets.clone()), ..self.clone() },
            offsets,
        ))
    }

    /// The listed elements, which exist, in that order.
    #[doc(hidden)]
    pub fn subset(&self, elements: &[usize]) -> Result<Self> {
        fn take<T: Copy>(all: &[T], nodes: usize, elements: &[usize]) -> Arc<Vec<T>> {
            Arc::new(
                elements
                    .iter()
                    .flat_map(|element| &all[element * nodes..][..nodes])
                    .copied()
                    .collect(),
            )
        }
        let (whole, offsets) = self.with_offsets()?;
        quadrille_base::ensure_host_memory(14 * elements.len() as u128 * self.nodes as u128)?;
        let transform = self.transform.as_ref().map(|transform| match transform {
            Transform::Signs(signs) => Transform::Signs(take(signs, self.nodes, elements)),
            Transform::Tridiagonal(rows) => {
                Transform::Tridiagonal(take(rows, self.nodes, elements))
            }
        });
        Ok(Self {
            elements: elements.len(),
            offsets: Some(take(&offsets, self.nodes, elements)),
            transform,
            ..whole
        })
    }

    #[doc(hidden)]
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The same elements and transform, with as many other offsets.
    #[doc(hidden)]
    pub fn renumbered(&self, offsets: Vec<u32>, layout: Layout) -> Result<Self> {
        Ok(Self::new(offsets, self.nodes, layout)?.with_transform(self.transform.clone()))
    }

    #[doc(hidden)]
    pub fn marked(self, in_ghost_vector: bool) -> Self {
        Self { in_ghost_vector, ..self }
    }

    /// The restriction of one component.
    #[doc(hidden)]
    pub fn component(&self, component: usize) -> Self {
        let first = self.layout.first + component * self.layout.component_stride;
        Self { layout: Layout { components: 1, first, ..self.layout }, ..self.clone() }
    }

    /// The same entries, `shift` further on in a vector of `len`, which must hold the old one there.
    #[doc(hidden)]
    pub fn embedded(&self, shift: usize, len: usize) -> Self {
        assert!(shift + self.layout.len <= len);
        Self {
            layout: Layout { len, first: self.layout.first + shift, ..self.layout },
            ..self.clone()
        }
    }

    /// The restriction that neither writes the entries for which `is_fixed` holds, nor reads them from
    /// the vector. There is one for each component if they differ in which nodes are fixed. It uses the
    /// threads of the caller's pool.
    #[doc(hidden)]
    pub fn constrained(&self, is_fixed: &[bool]) -> Result<Vec<Self>> {
        let (whole, offsets) = self.with_offsets()?;
        let Layout { first, node_stride, component_stride, .. } = whole.layout;
        let is_newly_fixed = |offset: u32, component: usize| {
            offset < Addressing::CONSTRAINED
                && is_fixed[first + offset as usize * node_stride + component * component_stride]
        };
        let differs = |&offset: &u32| {
            (1..self.components())
                .any(|own| is_newly_fixed(offset, own) != is_newly_fixed(offset, 0))
        };
        let chunks = || offsets.chunks(parallel::TASK);
        let flagged = |restriction: Self, component| {
            let mut flagged = parallel::zeroed(offsets.len());
            let changes =
                parallel::map(chunks().zip(flagged.chunks_mut(parallel::TASK)), |(old, new)| {
                    for (&old, new) in old.iter().zip(&mut *new) {
                        *new = old
                            | if is_newly_fixed(old, component) {
                                Addressing::CONSTRAINED
                            } else {
                                0
                            };
                    }
                    old != new
                });
            if !changes.contains(&true) {
                return restriction;
            }
            Self { offsets: Some(Arc::new(flagged)), constrained: true, ..restriction }
        };
        quadrille_base::ensure_host_memory(4 * offsets.len() as u128)?;
        if self.components() == 1
            || !parallel::map(chunks(), |own| own.iter().any(differs)).contains(&true)
        {
            return Ok(vec![flagged(whole.clone(), 0)]);
        }
        quadrille_base::ensure_host_memory(4 * offsets.len() as u128 * self.components() as u128)?;
        Ok((0..self.components())
            .map(|component| flagged(whole.component(component), component))
            .collect())
    }

    /// Whether any node has no entry at all.
    #[doc(hidden)]
    pub fn has_absent(&self) -> bool {
        self.constrained && self.offsets.iter().any(|offsets| offsets.contains(&Self::ABSENT))
    }

    /// The same entries, with another transform of as many nodes.
    #[doc(hidden)]
    pub fn with_transform(&self, transform: Option<Transform>) -> Self {
        Self { transform, ..self.clone() }
    }

    /// The entries that make up one component of one node after the transform, with their weights.
    #[doc(hidden)]
    pub fn weighted_entries(
        &self,
        element: usize,
        node: usize,
        component: usize,
    ) -> impl Iterator<Item = (usize, i8)> {
        let weights = match &self.transform {
            None => [0, 1, 0],
            Some(Transform::Signs(signs)) => [0, signs[element * self.nodes + node], 0],
            Some(Transform::Tridiagonal(rows)) => rows[element * self.nodes + node],
        };
        let neighbours = (0..3).filter(move |&k| weights[k] != 0);
        neighbours
            .filter_map(move |k| Some((self.entry(element, node + k - 1, component)?, weights[k])))
    }

    /// How the whole vector falls into the nodes that it reaches, if it does.
    #[doc(hidden)]
    pub fn node_blocks(&self) -> Option<NodeBlocks> {
        let Layout { len, components, first, component_stride, .. } = self.layout;
        let stride = if components == 1 { 1 } else { component_stride };
        let blocks = NodeBlocks { components, stride };
        let is_whole =
            first == 0 && stride > 0 && len.is_multiple_of(stride.saturating_mul(components));
        let starts_nodes =
            || self.first_entries().flatten().all(|entry| blocks.node_of(entry).1 == 0);
        (is_whole && (components == 1 || starts_nodes())).then_some(blocks)
    }
}

/// A vector in which `stride` nodes at a time give their first components, then their second, and so on.
/// That is one node if it is interleaved, all if it is blocked, and an element's in an E-vector.
#[derive(Clone, Copy, PartialEq)]
#[doc(hidden)]
pub struct NodeBlocks {
    pub components: usize,
    stride: usize,
}

impl NodeBlocks {
    /// The node that an entry belongs to, and its component there.
    #[doc(hidden)]
    pub fn node_of(self, entry: usize) -> (usize, usize) {
        let run = entry / self.stride;
        (run / self.components * self.stride + entry % self.stride, run % self.components)
    }
}
