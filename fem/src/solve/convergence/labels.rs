//! The label of each entry of a vector: its component plus a random fraction, unless it is constrained.

use quadrille_core::field::{State, Stored};
use quadrille_core::{Backend, Pointwise, UnknownField, Unknowns, Vector, qfunction};

use crate::Result;

/// The label of a fixed or tied entry.
const CONSTRAINED: f64 = -1.0;

/// The component of an entry. One in no field counts with the first.
pub(super) fn component(fields: &[(usize, UnknownField)], entry: usize) -> usize {
    let field = fields.iter().find(|(_, field)| field.range.contains(&entry));
    field.map_or(0, |(first, field)| first + field.component(entry))
}

/// The label of each entry, made where the backend computes.
pub(super) fn labels(
    unknowns: Option<&Unknowns>,
    fields: &[(usize, UnknownField)],
    backend: &Backend,
    len: usize,
) -> Result<Vector> {
    let kernel = Pointwise::new(backend, &labelling::qfunction()?)?;
    let mut labels = unknowns
        .map_or_else(|| Vector::zeros(backend, len), |own| own.constrained_mask(backend, len))?;
    let mut index = Vector::blank(backend, len)?;
    let mut noise = Vector::blank(backend, len)?;
    index.fill_indices()?;
    noise.fill_noise(0)?;
    let layout = |(first, field): &(usize, UnknownField)| {
        [field.range.start, field.range.end, field.component_stride, field.components, *first]
            .map(|n| n as f64)
    };
    let whole = [0.0, len as f64, 1.0, 1.0, 0.0];
    let is_plain = fields.iter().all(|(first, field)| first + field.components <= 1);
    let layouts = fields.iter().rev().map(layout).filter(|_| !is_plain);
    for (pass, layout) in [whole].into_iter().chain(layouts).enumerate() {
        let is_first = &(pass == 0);
        kernel.apply(labelling::Vectors {
            index: &index,
            noise: &noise,
            layout: &layout,
            is_first,
            label: &mut labels,
        })?;
    }
    Ok(labels)
}

/// Labels the free entries of one field. Before the first pass, `label` is 1 at a constrained entry and 0 elsewhere.
#[qfunction]
fn labelling(
    index: Stored<f64>,
    noise: Stored<f64>,
    layout: &[f64; 5],
    is_first: &bool,
    label: &mut State<f64>,
) {
    let [start, end, stride, components, first] = *layout;
    // The halves keep a quotient away from whole numbers, however it is rounded.
    let run = ((index.0 - start + 0.5) / stride).floor();
    let component = first + run - components * ((run + 0.5) / components).floor();
    let is_free = if *is_first { label.0 == 0.0 } else { label.0 >= 0.0 };
    let own =
        if start <= index.0 && index.0 < end { component + 0.5 + 0.499 * noise.0 } else { label.0 };
    label.0 = if is_free { own } else { CONSTRAINED };
}
