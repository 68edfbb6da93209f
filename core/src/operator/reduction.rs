//! Binding the fields that have one value for the whole operator: `Uniform`, `Sum` and `Max`.
//!
//! A `Uniform` or an active `Sum` is a function of [`Space::constants`], so it has transposes and
//! derivatives as any field has. Any other is a [`Total`], which is reduced once the terms have run.

use std::ops::Range;
use std::sync::Arc;

use quadrille_base::{Error, Reduction, Result};
use quadrille_language::Weighting;

use super::bind::Bound;
use super::form::compose::{label, refuse};
use super::{Binding, Operator};
use crate::space::{Data, ElementBlock, Total};
use crate::{Argument, Mode, QFunction, Role, Space};

/// The bindings with each such field in the space that it needs. Active reductions lie end to end.
pub(super) fn rebound(function: &QFunction, bindings: &[Binding]) -> Result<Vec<Binding>> {
    let fields = || function.arguments().iter().zip(bindings);
    let active = fields().filter(|(field, data)| field.is_written() && data.space().is_some());
    let (reduced, others): (Vec<_>, Vec<_>) =
        active.map(|(field, _)| field).partition(|field| mode(field).is_some());
    if let (Some(field), Some(other)) = (reduced.first(), others.first()) {
        let advice = "bind it to `space.field(&vector)`, with an entry for each of its scalars";
        let other = &other.name;
        return refuse(
            field,
            format_args!("cannot share the output with field `{other}`; {advice}"),
        );
    }
    let len = reduced.iter().map(|field| field.scalars()).sum();
    let mut next = 0;
    let mut rebound = bindings.to_vec();
    for (field, Binding(bound)) in function.arguments().iter().zip(&mut rebound) {
        let Some(mode) = mode(field) else { continue };
        let scalars = field.scalars();
        if field.parts.len() > 1 {
            return refuse(field, format_args!("has a `{mode:?}` in a tuple; make it an argument"));
        }
        if field.parts[0].weighting == Weighting::Mixed {
            let why = "adds the derivatives of outputs that are integrated and of others that are not; \
                       differentiate a function with one kind of output";
            return refuse(field, why);
        }
        *bound = match (&*bound, mode) {
            (Bound::Space(space), Mode::Uniform) => Bound::Space(space.constants(scalars)?),
            (Bound::Field(passive), Mode::Uniform) => {
                Bound::Field(passive.space.constants(scalars)?.field(&passive.values))
            }
            (Bound::Space(space), _) => {
                next += scalars;
                reduction(space, mode, Data::Active, next - scalars..next, len)?
            }
            (Bound::Field(passive), _) => {
                let target = Data::Shared(passive.values.clone(), label(field));
                reduction(&passive.space, mode, target, 0..scalars, scalars)?
            }
            (Bound::Points(_) | Bound::Expression(_), _) if field.role == Role::Input => continue,
            _ => {
                let advice = "bind it to a space, or to `space.field(&vector)`";
                return refuse(field, format_args!("is a `{mode:?}`; {advice}"));
            }
        };
    }
    Ok(rebound)
}

fn mode(field: &Argument) -> Option<Mode> {
    let mut modes = field.parts.iter().map(|part| part.mode);
    modes.find(|mode| matches!(mode, Mode::Uniform | Mode::Sum | Mode::Max))
}

/// A reduction over the points of `space`, into a `range` of a `target` with `len` entries.
fn reduction(
    space: &Space,
    mode: Mode,
    target: Data,
    range: Range<usize>,
    len: usize,
) -> Result<Bound> {
    let whole = space.with_blocks(Vec::new()).constants(len)?;
    let own = match mode {
        Mode::Max => space.clone(),
        _ => space.constants(range.len())?.map_blocks(|block| {
            let restriction = block.restriction.embedded(range.start, len);
            Ok(ElementBlock { restriction, ..block.clone() })
        })?,
    };
    let mut placed = own.over(len, range.len());
    placed.constraints = whole.constraints;
    if (mode, &target) == (Mode::Sum, &Data::Active) {
        return Ok(Bound::Space(placed));
    }
    let reduction = if mode == Mode::Sum { Reduction::Sum } else { Reduction::Max };
    let world = placed.constraints.ghost_layout.as_ref().map(|layout| layout.world.clone());
    Ok(Bound::Total(placed, Arc::new(Total { reduction, target, range, len, world })))
}

impl Operator {
    /// Refuses an active `Max`, of which `purpose` cannot be made.
    pub(super) fn ensure_no_maximum(&self, purpose: &str) -> Result<()> {
        let mut totals = self.forms.iter().flat_map(|form| &form.outputs).flat_map(|it| it.total());
        if totals.all(|total| total.target != Data::Active) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{purpose} cannot be made of the `Max` that `{}` gives; bind that field to \
             `space.field(&vector)` to leave it out",
            self.name()
        )))
    }
}
