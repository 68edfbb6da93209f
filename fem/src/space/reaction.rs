//! The force that a support exerts.

use std::ops::Range;

use quadrille_core::{Operator, Vector, noise};
use quadrille_mesh::error::ensure_size;
use quadrille_mesh::mesh::{Group, GroupKey};

use super::FunctionSpace;
use super::ranks::to_owners;
use crate::{Error, Result};

/// The share of a group's nodal forces that may be out of balance in the cells beside it.
const IMBALANCE: f64 = 1e-4;

/// The errors of a solution that may explain a greater imbalance than that: a share of how far each entry is
/// from the group's mean, so that an offset such as 273 K plays no part, and a share of its component's size.
const INACCURACY: f64 = 1e-6;
const ROUNDING: f64 = 1e-14;

impl FunctionSpace {
    /// The force that holds a group in place, for each component: the sum of the residual's rows there, which
    /// is as accurate as the energy. For heat it is the flow into the body, and a fluid's drag is its opposite.
    ///
    /// `u` solves `residual`(u) = 0, where the operator is on this space or on a stack that holds it. A load
    /// that reaches the group, as a body's weight does, must be a term of the operator and not a right-hand
    /// side, which lacks the fixed rows: sum it in, [scaled](Operator::scaled) by −1. Otherwise the call fails.
    /// A load that lies wholly on the group moves nothing, and is in the reaction only if it is such a term.
    ///
    /// A component that the group does not hold has no reaction. A node that two supports share counts
    /// wholly in each.
    #[doc(alias = "drag", alias = "support force")]
    pub fn reaction(
        &self,
        residual: &Operator,
        u: &Vector,
        group: impl GroupKey,
    ) -> Result<Vec<f64>> {
        if !self.is_continuous() {
            return Err(Error::bad_space(
                "a reaction needs an H¹ space; integrate the flux over the faces instead",
            ));
        }
        let group = self.mesh().group(group)?;
        let range = self.range_in(residual)?;
        let [nodes, beside] = self.nodes_at(group)?;
        let residual = residual.active_part();
        let rows = self.own_part(&residual.with_every_row()?.applied(u)?, &range)?;

        // A tie mixes the components of its node, so it holds them all.
        let mut is_held = vec![false; self.len()];
        for entry in residual.fixed_entries().iter().filter(|entry| range.contains(entry)) {
            is_held[entry - range.start] = true;
        }
        for entry in residual.tied_entries().filter(|entry| range.contains(entry)) {
            is_held[(entry - range.start) / self.components * self.components..][..self.components]
                .fill(true);
        }
        let loose = self.sum_over(&nodes, |entry| f64::from(!is_held[entry]))?;
        if !loose.contains(&0.0) {
            return Err(Error::bad_constraint(format!(
                "nothing is fixed on the whole of group {group}, so it has no reaction; for a spring or a \
                 penalty, integrate its force over the faces"
            )));
        }
        let sizes = self.sum_over(&nodes, |entry| rows[entry].abs())?;
        self.ensure_equilibrium(&residual, u, &range, [&nodes, &beside], &sizes)?;
        let forces = self.sum_over(&nodes, |entry| rows[entry])?;
        Ok(forces
            .into_iter()
            .zip(loose)
            .map(|(force, loose)| if loose == 0.0 { force } else { 0.0 })
            .collect())
    }

    /// Where this space's entries lie in an operator's vectors.
    fn range_in(&self, operator: &Operator) -> Result<Range<usize>> {
        let fields = operator.unknowns().fields;
        if fields.len() < 2 {
            ensure_size(
                "the length of the operator's input",
                operator.input_len(),
                "the space has",
                self.len(),
            )?;
            return Ok(0..self.len());
        }
        match Vec::from_iter(fields.into_iter().filter(|field| field.is(&self.space))).as_slice() {
            [field] => Ok(field.range.clone()),
            [] => Err(Error::bad_space(
                "this space is not in the operator's stack; use the very one that was stacked",
            )),
            _ => Err(Error::bad_space(
                "this space is in the operator's stack twice; make a space for each field",
            )),
        }
    }

    /// The owned nodes of a group, and those of the cells that it lies on.
    fn nodes_at(&self, group: &Group) -> Result<[Vec<usize>; 2]> {
        let mut lists = [Vec::new(), Vec::new()];
        self.nodes.visit_group(group, |block, index, own| {
            let offsets = self.nodes.blocks[block].offsets(index);
            lists[0].extend(own.iter().map(|&node| (offsets[node] as usize, 0.0)));
            lists[1].extend(offsets.iter().map(|&node| (node as usize, 0.0)));
            Ok(())
        })?;
        let owned = |list: &[(usize, f64)]| -> Result<Vec<usize>> {
            let mut nodes: Vec<_> =
                to_owners(&self.nodes, 1, list)?.iter().map(|pair| pair.0).collect();
            nodes.sort_unstable();
            nodes.dedup();
            Ok(nodes)
        };
        Ok([owned(&lists[0])?, owned(&lists[1])?])
    }

    fn own_part(&self, whole: &Vector, range: &Range<usize>) -> Result<Vec<f64>> {
        self.backend.communicator().map(|world| world.agree(whole.check())).transpose()?;
        Ok(whole.read()?[range.clone()].to_vec())
    }

    /// For each component, the sum of `term` over its entries at some nodes, on all ranks.
    fn sum_over(&self, nodes: &[usize], term: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
        let sum =
            |component| nodes.iter().map(|node| term(node * self.components + component)).sum();
        let mut sums: Vec<f64> = (0..self.components).map(sum).collect();
        self.backend.communicator().map(|world| world.sum(&mut sums)).transpose()?;
        Ok(sums)
    }

    /// Refuses a `u` that leaves a residual at the free entries of the `nodes` beside a `group`, whose nodal
    /// forces have these `sizes`. A load that was left out of the operator shows itself so.
    fn ensure_equilibrium(
        &self,
        residual: &Operator,
        u: &Vector,
        range: &Range<usize>,
        [group, nodes]: [&[usize]; 2],
        sizes: &[f64],
    ) -> Result<()> {
        let imbalances = |state: &Vector| {
            let mut rows = self.own_part(&residual.applied(state)?, range)?;
            for entry in residual.unknowns().constrained().filter(|entry| range.contains(entry)) {
                rows[entry - range.start] = 0.0;
            }
            self.sum_over(nodes, |entry| rows[entry].abs())
        };
        let found = imbalances(u)?;
        if found.iter().zip(sizes).all(|(found, size)| *found <= IMBALANCE * size) {
            return Ok(());
        }
        let explained = imbalances(&self.jittered(u, range, group)?)?;
        if (0..self.components)
            .all(|at| found[at] <= (IMBALANCE * sizes[at]).max(0.5 * explained[at]))
        {
            return Ok(());
        }
        Err(Error::invalid(
            "u does not solve residual(u) = 0 beside the group, so the reaction would be wrong; if a load there \
             was a right-hand side, pass `Operator::sum([&operator, &load.scaled(-1.0)?])` instead",
        ))
    }

    /// `u` with as much error as a solver may have left in it.
    fn jittered(&self, u: &Vector, range: &Range<usize>, group: &[usize]) -> Result<Vector> {
        let own = self.own_part(u, range)?;
        let sums = self.sum_over(group, |entry| own[entry])?;
        let counts = self.sum_over(group, |_| 1.0)?;
        let mut sizes = vec![0.0_f64; self.components];
        for (entry, value) in own.iter().enumerate() {
            let size = &mut sizes[entry % self.components];
            *size = size.max(value.abs());
        }
        self.backend.communicator().map(|world| world.max(&mut sizes)).transpose()?;
        let values = u.read()?;
        let error = |entry: usize| {
            if !range.contains(&entry) {
                return INACCURACY * INACCURACY * values[entry];
            }
            let at = (entry - range.start) % self.components;
            INACCURACY * (values[entry] - sums[at] / counts[at]).abs() + ROUNDING * sizes[at]
        };
        Ok(Vector::from_fn(&self.backend, u.len(), |entry| {
            values[entry] + error(entry) * noise(entry)
        })?)
    }
}
