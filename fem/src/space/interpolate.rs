//! From a function of position to a vector of nodal values.

use quadrille_core::vectors::{combine, dot};
use quadrille_core::{Mapping, Quantity, Vector};
use quadrille_mesh::mesh::Group;
use rayon::prelude::*;

use super::FunctionSpace;
use super::sample::CellMaps;
use crate::{Error, Result};

/// What a function of position returns: an `f64`, an array of them, or an array of such arrays.
///
/// A field lists its components in turn. For an H(curl) or H(div) space each component is a vector,
/// and so is each component's gradient.
pub trait PointValue: sealed::Flat {}

impl<T: sealed::Flat> PointValue for T {}

mod sealed {
    pub trait Flat {
        const LEN: usize;
        fn flat(&self) -> &[f64];
    }

    impl Flat for f64 {
        const LEN: usize = 1;
        fn flat(&self) -> &[f64] {
            std::slice::from_ref(self)
        }
    }

    impl<const N: usize> Flat for [f64; N] {
        const LEN: usize = N;
        fn flat(&self) -> &[f64] {
            self
        }
    }

    impl<const M: usize, const N: usize> Flat for [[f64; N]; M] {
        const LEN: usize = M * N;
        fn flat(&self) -> &[f64] {
            self.as_flattened()
        }
    }
}

/// A user's function with its type erased: it fills a slice with its value at a position.
pub(super) type Function<'a> = dyn Fn([f64; 3], &mut [f64]) + Sync + 'a;

/// The number of cells that a thread takes at a time.
const CELLS_PER_TASK: usize = 256;

impl FunctionSpace {
    /// The field that agrees with `function` at the nodes. Positions are padded with zeros.
    ///
    /// The first cell that has a node decides its value, so the function need not be periodic
    /// where the space is.
    pub fn interpolate<V: PointValue>(
        &self,
        function: impl Fn([f64; 3]) -> V + Sync,
    ) -> Result<Vector> {
        let function = self.erase(Quantity::Value, function)?;
        self.field_from(|values| {
            self.backend.threads().install(|| self.interpolate_into(values, &function))
        })
    }

    /// Checks that `function` returns as many numbers as `quantity` has.
    pub(super) fn erase<V: PointValue, F: Fn([f64; 3]) -> V + Sync>(
        &self,
        quantity: Quantity,
        function: F,
    ) -> Result<impl Fn([f64; 3], &mut [f64]) + Sync + use<V, F>> {
        let reason = format_args!("the {quantity} of a field of this space has");
        super::ensure_size(
            "the size of the function's result",
            V::LEN,
            reason,
            self.width(quantity),
        )?;
        Ok(move |position, value: &mut [f64]| value.copy_from_slice(function(position).flat()))
    }

    fn interpolate_into(&self, values: &mut [f64], function: &Function) -> Result<()> {
        let mut rest = values;
        let mut next = 0;
        for (number, block) in self.nodes.blocks.iter().enumerate() {
            // Nodes are numbered as cells first touch them, so a run of cells owns a run of nodes.
            let offsets = block.all_offsets().par_chunks(CELLS_PER_TASK * block.element.len());
            let ends: Vec<_> = offsets.map(|run| run.iter().max().map_or(0, |&n| n + 1)).collect();
            let mut tasks = Vec::new();
            for end in ends {
                let owned;
                let count = (end as usize).saturating_sub(next);
                (owned, rest) = rest.split_at_mut(count * self.components);
                tasks.push((next, owned));
                next += count;
            }
            let maps = CellMaps::at_nodes(self, number)?;
            tasks.into_par_iter().enumerate().try_for_each(|(task, (first, owned))| {
                self.interpolate_run(number, &maps, task * CELLS_PER_TASK, function, first, owned)
            })?;
        }
        Ok(())
    }

    /// Fills `owned` with the nodes from `first` on, which the cells from `start` on first touch.
    fn interpolate_run(
        &self,
        block: usize,
        maps: &CellMaps,
        start: usize,
        function: &Function,
        first: usize,
        owned: &mut [f64],
    ) -> Result<()> {
        let mut unfilled = owned.chunks_mut(self.components);
        let mut next = first;
        let mut fresh = Vec::new();
        for index in start.. {
            if unfilled.len() == 0 {
                break;
            }
            fresh.clear();
            for (node, &offset) in self.nodes.blocks[block].offsets(index).iter().enumerate() {
                if offset as usize == next {
                    fresh.push(node);
                    next += 1;
                }
            }
            let values = self.nodal_values(block, maps, index, &fresh, function)?;
            for (&node, target) in fresh.iter().zip(&mut unfilled) {
                target.copy_from_slice(&values[node * self.components..][..self.components]);
            }
        }
        Ok(())
    }

    /// The entries at the nodes of `group` for a field that agrees with `function` there, each with
    /// its index. An entry comes once for each member that has it.
    pub(super) fn interpolate_group(
        &self,
        group: &Group,
        function: &Function,
    ) -> Result<Vec<(usize, f64)>> {
        let maps = (0..self.nodes.blocks.len()).map(|block| CellMaps::at_nodes(self, block));
        let maps = maps.collect::<Result<Vec<_>>>()?;
        let mut entries = Vec::new();
        let components = self.components;
        self.nodes.visit_group(group, |block, index, nodes| {
            let values = self.nodal_values(block, &maps[block], index, nodes, function)?;
            for &node in nodes {
                let first = self.nodes.blocks[block].offsets(index)[node] as usize * components;
                entries.extend(
                    (first..).zip(values[node * components..][..components].iter().copied()),
                );
            }
            Ok(())
        })?;
        Ok(entries)
    }

    /// The global values of a cell's nodes, of which only the `wanted` ones are computed. Nodes at
    /// one position must be wanted together.
    fn nodal_values(
        &self,
        block: usize,
        maps: &CellMaps,
        index: usize,
        wanted: &[usize],
        function: &Function,
    ) -> Result<Vec<f64>> {
        let block = &self.nodes.blocks[block];
        let element = &block.element;
        let positions = maps.positions(index)?;
        let is_scalar = element.mapping() == Mapping::Identity;
        let jacobians = if is_scalar { Vec::new() } else { maps.jacobians(index)? };
        let mut value = vec![0.0; self.width(Quantity::Value)];
        let mut local = vec![0.0; element.len() * self.components];
        for &node in wanted {
            function(positions[node], &mut value);
            if !value.iter().all(|entry| entry.is_finite()) {
                let position = &positions[node][..self.mesh().space_dimension()];
                return Err(Error::invalid(format!(
                    "the function is {value:?} at the node {position:?}; it must be finite there"
                )));
            }
            let own = &mut local[node * self.components..][..self.components];
            let Some(jacobian) = jacobians.get(node) else {
                own.copy_from_slice(&value);
                continue;
            };
            let direction = element.directions()[node];
            let along = match element.mapping() {
                Mapping::Covariant => combine(&jacobian.axes, direction),
                _ => combine(&jacobian.duals, direction.map(|entry| entry * jacobian.determinant)),
            };
            for (own, vector) in own.iter_mut().zip(value.chunks(self.mesh().space_dimension())) {
                *own = dot(along, [0, 1, 2].map(|d| vector.get(d).copied().unwrap_or(0.0)));
            }
        }
        block.to_global(index, &mut local);
        Ok(local)
    }
}
