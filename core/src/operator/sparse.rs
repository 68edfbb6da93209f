//! Small sparse matrices as forms, with an element for each entry. They carry constraints.

use std::ops::Range;

use super::form::{Data, Domain, Form, FormBuilder, Nodes};
use super::scattered::upload;
use crate::error::checked_product;
use crate::space::Constraints;
use crate::{Backend, Layout, Quantity, Restriction, Result};

/// The restriction with one node for each of `entries`, in a vector of `len`.
pub(crate) fn listed(entries: impl IntoIterator<Item = usize>, len: usize) -> Result<Restriction> {
    checked_product("the length of a vector with constraints", &[len], Restriction::MAX_NODES)?;
    Restriction::new(
        entries.into_iter().map(|entry| entry as u32).collect::<Vec<_>>(),
        1,
        Layout::scalar(len),
    )
}

/// The form that adds `weights[k]` times entry `k` of `columns` in `data` to entry `k` of `rows`.
pub(crate) fn product(
    backend: &Backend,
    name: &str,
    rows: Restriction,
    (data, columns): (Data, Restriction),
    weights: &[f64],
) -> Result<Form> {
    let mut form = FormBuilder::new(name, Domain::new(weights.len(), [1; 3]));
    let x = form.read(Nodes::plain(data, columns, [1; 3]).tap(0, Quantity::Value, 0), "x");
    let weight = upload(backend, &mut form, 1, |entry, _| weights[entry], "weight")?;
    let y = form.ir.mul(weight[0], x);
    form.write(Nodes::plain(Data::Active, rows, [1; 3]).tap(0, Quantity::Value, 0), "y", y);
    Ok(form.finish())
}

/// The form that adds 1 to each entry of `rows`.
pub(crate) fn ones(rows: Restriction) -> Form {
    let mut form = FormBuilder::new("constrained_diagonal", Domain::new(rows.elements(), [1; 3]));
    let one = form.ir.float(1.0);
    form.write(Nodes::plain(Data::Active, rows, [1; 3]).tap(0, Quantity::Value, 0), "y", one);
    form.finish()
}

/// The form that copies a range of its input, which has `len` entries.
pub(crate) fn slice(range: Range<usize>, len: usize) -> Result<Form> {
    // Backends keep a record for each element, so the fewer the better.
    let width = 1 << range.len().trailing_zeros().min(5);
    let (elements, shape) = (range.len() / width, [width, 1, 1]);
    let own = Restriction::elementwise(elements, width, 1)?;
    let tap =
        |restriction| Nodes::plain(Data::Active, restriction, shape).tap(0, Quantity::Value, 0);
    let mut form = FormBuilder::new("slice", Domain::new(elements, shape));
    let x = form.read(tap(own.embedded(range.start, len)), "x");
    form.write(tap(own), "y", x);
    Ok(form.finish())
}

/// A space's prescribed values, its fixed entries, and where it lies in a stack.
pub(crate) type StackedPart = (Data, Vec<usize>, Range<usize>);

/// The form that copies the listed entries of each vector to its range of an output of `len` entries.
pub(super) fn stacked(parts: &[StackedPart], len: usize) -> Result<Form> {
    let places =
        parts.iter().flat_map(|(_, own, range)| own.iter().map(|entry| range.start + entry));
    let rows = listed(places.clone(), len)?;
    let tap =
        |data, restriction| Nodes::plain(data, restriction, [1; 3]).tap(0, Quantity::Value, 0);
    let mut form = FormBuilder::new("stack", Domain::new(rows.elements(), [1; 3]));
    for (data, _, range) in parts {
        let own = |place| match range.contains(&place) {
            true => place - range.start,
            false => Restriction::ABSENT as usize,
        };
        let x = form.read(tap(data.clone(), listed(places.clone().map(own), range.len())?), "x");
        form.write(tap(Data::Active, rows.clone()), "y", x);
    }
    Ok(form.finish())
}

/// The matrix T that copies a vector and fills in its tied entries, or its transpose.
pub(super) fn ties(
    backend: &Backend,
    constraints: &Constraints,
    len: usize,
    transposed: bool,
) -> Result<Form> {
    let untied = (0..len)
        .filter(|entry| !constraints.ties.contains_key(entry))
        .map(|entry| (entry, entry, 1.0));
    let tied = constraints
        .ties
        .iter()
        .flat_map(|(&row, terms)| terms.iter().map(move |&(column, w)| (row, column, w)));
    let entries = untied.chain(tied);
    let (mut rows, mut columns) =
        (listed(entries.clone().map(|e| e.0), len)?, listed(entries.clone().map(|e| e.1), len)?);
    if transposed {
        std::mem::swap(&mut rows, &mut columns);
    }
    product(
        backend,
        "ties",
        rows,
        (Data::Active, columns),
        &entries.map(|entry| entry.2).collect::<Vec<_>>(),
    )
}

/// The rows of the constrained entries: x less the prescribed value, where there is one.
pub(super) fn identity_rows(constraints: &Constraints, len: usize) -> Result<Vec<Form>> {
    let groups = [
        (constraints.fixed.clone(), constraints.prescribed.clone()),
        (constraints.ties.keys().copied().collect(), None),
    ];
    let form = |(entries, prescribed): (Vec<usize>, Option<Data>)| {
        let mut form = FormBuilder::new("constrained_rows", Domain::new(entries.len(), [1; 3]));
        let tap =
            Nodes::plain(Data::Active, listed(entries, len)?, [1; 3]).tap(0, Quantity::Value, 0);
        let mut y = form.read(tap.clone(), "x");
        if let Some(data) = prescribed {
            let value = form.read(tap.with_data(&data), "prescribed");
            y = form.ir.sub(y, value);
        }
        form.write(tap, "y", y);
        Ok(form.finish())
    };
    groups.into_iter().filter(|(entries, _)| !entries.is_empty()).map(form).collect()
}
