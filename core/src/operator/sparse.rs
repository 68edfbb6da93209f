//! Small sparse matrices as forms, with an element for each entry. They carry constraints.

use std::ops::Range;

use super::form::{Data, Domain, Form, FormBuilder, Nodes};
use super::scattered::upload;
use crate::error::checked_product;
use crate::space::Constraints;
use crate::{Backend, Layout, Quantity, Restriction, Result};

/// The most entries that a copy gives to one element. Backends keep a record for each, so the fewer the better.
const WIDEST: usize = 32;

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
    let width = 1 << range.len().trailing_zeros().min(WIDEST.ilog2());
    let (elements, shape) = (range.len() / width, [width, 1, 1]);
    let own = Restriction::elementwise(elements, width, 1)?;
    let tap =
        |restriction| Nodes::plain(Data::Active, restriction, shape).tap(0, Quantity::Value, 0);
    let mut form = FormBuilder::new("slice", Domain::new(elements, shape));
    let x = form.read(tap(own.embedded(range.start, len)), "x");
    form.write(tap(own), "y", x);
    Ok(form.finish())
}

/// A space's prescribed values, and where it lies in a stack.
pub(crate) type StackedPart = (Data, Range<usize>);

/// The form that copies each vector to its range of an output of `len` entries.
pub(super) fn stacked(parts: &[StackedPart], len: usize) -> Result<Form> {
    checked_product("the length of a vector with constraints", &[len], Restriction::MAX_NODES)?;
    let longest = parts.iter().map(|(_, range)| range.len()).max().unwrap_or(0);
    let (elements, shape) = (longest.div_ceil(WIDEST), [WIDEST, 1, 1]);
    let tap = |data, restriction| Nodes::plain(data, restriction, shape).tap(0, Quantity::Value, 0);
    let mut form = FormBuilder::new("stack", Domain::new(elements, shape));
    for (data, range) in parts {
        let mut offsets = Vec::from_iter(0..range.len() as u32);
        offsets.resize(elements * WIDEST, Restriction::ABSENT);
        let own = Restriction::new(offsets, WIDEST, Layout::scalar(range.len()))?;
        let x = form.read(tap(data.clone(), own.clone()), "x");
        form.write(tap(Data::Active, own.embedded(range.start, len)), "y", x);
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
