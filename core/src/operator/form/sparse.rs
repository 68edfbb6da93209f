//! Small sparse matrices as forms, with an element for each entry. They carry constraints.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use quadrille_base::{Result, checked_product};
use quadrille_comm::GhostLayout;
use quadrille_element::restriction::Terms;

use super::scattered::upload;
use super::{Domain, Form, FormBuilder, Nodes, ScalarRef};
use crate::operator::run::schedule::{ActiveVector, ActiveVectors};
use crate::operator::{Factors, Operator};
use crate::space::{Constraints, Data, GlobalNumbering, StackedPart, distinct};
use crate::{Backend, Layout, Quantity, Restriction, Vector};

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
    let x = form.read(Nodes::plain(data, columns, [1; 3]).scalar(0, Quantity::Value, 0), "x");
    let weight = upload(backend, &mut form, 1, |entry, _| weights[entry], "weight")?;
    let y = form.ir.mul(weight[0], x);
    form.write(Nodes::plain(Data::Active, rows, [1; 3]).scalar(0, Quantity::Value, 0), "y", y);
    Ok(form.finish())
}

/// The form that adds 1 to each entry of `rows`.
pub(crate) fn ones(rows: Restriction) -> Form {
    ones_at_nodes(rows, [1; 3])
}

/// The same for elements whose nodes have this `shape`.
pub(crate) fn ones_at_nodes(rows: Restriction, shape: [usize; 3]) -> Form {
    let mut form = FormBuilder::new("ones", Domain::new(rows.elements(), shape));
    let one = form.ir.float(1.0);
    form.write(Nodes::plain(Data::Active, rows, shape).scalar(0, Quantity::Value, 0), "y", one);
    form.finish()
}

/// The sum of forms that have no input, in a vector of `len` entries.
pub(crate) fn sum(backend: &Backend, forms: Vec<Form>, len: usize) -> Result<Vector> {
    let sides = ActiveVectors { output: Some(ActiveVector::free(len)), ..ActiveVectors::default() };
    Operator::from_forms(backend, forms, sides).with_factors(Factors::Recomputed).evaluate()
}

/// The form that copies a range of its input, which has `len` entries.
pub(crate) fn slice(range: Range<usize>, len: usize) -> Result<Form> {
    let width = 1 << range.len().trailing_zeros().min(WIDEST.ilog2());
    let elements = range.len() / width;
    let shape = [width, 1, 1];
    let own = Restriction::elementwise(elements, width, 1)?;
    let scalar_ref =
        |restriction| Nodes::plain(Data::Active, restriction, shape).scalar(0, Quantity::Value, 0);
    let mut form = FormBuilder::new("slice", Domain::new(elements, shape));
    let x = form.read(scalar_ref(own.embedded(range.start, len)), "x");
    form.write(scalar_ref(own), "y", x);
    Ok(form.finish())
}

/// The form that copies each vector to its range of an output of `len` entries.
pub(crate) fn stacked(parts: &[StackedPart], len: usize) -> Result<Form> {
    checked_product("the length of a vector with constraints", &[len], Restriction::MAX_NODES)?;
    let longest = parts.iter().map(|(_, range)| range.len()).max().unwrap_or(0);
    let elements = longest.div_ceil(WIDEST);
    let shape = [WIDEST, 1, 1];
    let scalar_ref =
        |data, restriction| Nodes::plain(data, restriction, shape).scalar(0, Quantity::Value, 0);
    let mut form = FormBuilder::new("stack", Domain::new(elements, shape));
    for (data, range) in parts {
        let mut offsets = Vec::from_iter(0..range.len() as u32);
        offsets.resize(elements * WIDEST, Restriction::ABSENT);
        let own = Restriction::new(offsets, WIDEST, Layout::scalar(range.len()))?;
        let x = form.read(scalar_ref(data.clone(), own.clone()), "x");
        form.write(scalar_ref(Data::Active, own.embedded(range.start, len)), "y", x);
    }
    Ok(form.finish())
}

/// The operator from a side's vector to one of `len` entries, with each of the `rows` at its place. It
/// heeds the side's fixed entries, and not its ties. Collective, if the numbering spans ranks.
pub(crate) fn rows(
    backend: &Backend,
    side: &ActiveVector,
    numbering: &GlobalNumbering,
    places: &[usize],
    rows: &[Terms],
    len: usize,
) -> Result<Operator> {
    let entries = places.iter().zip(rows);
    let entries = entries.flat_map(|(&row, terms)| terms.iter().map(move |&(n, w)| (row, n, w)));
    let (near, far): (Vec<_>, Vec<_>) = entries.partition(|entry| numbering.own.contains(&entry.1));
    let ghosts = distinct(far.iter().map(|entry| entry.1));
    let ghost_layout = match &numbering.world {
        Some(world) => GhostLayout::to_nodes(world, side.len, &ghosts)?,
        None => None,
    };
    let form = |entries: &[(usize, usize, f64)], columns| {
        let rows = listed(entries.iter().map(|entry| entry.0), len)?;
        let weights = Vec::from_iter(entries.iter().map(|entry| entry.2));
        product(backend, "ties", rows, (Data::Active, columns), &weights)
    };
    let mut forms = Vec::new();
    if !near.is_empty() {
        let columns = near.iter().map(|entry| entry.1 - numbering.own.start);
        forms.push(form(&near, listed(columns, side.len)?)?);
    }
    if let Some(ghost_layout) = ghost_layout.as_ref().filter(|_| !far.is_empty()) {
        let columns = far.iter().map(|entry| ghosts.partition_point(|&ghost| ghost < entry.1));
        forms.push(form(&far, listed(columns, ghost_layout.len())?.marked(true))?);
    }
    let Constraints { fixed, prescribed, .. } = &*side.constraints;
    let constraints = Constraints::new(fixed.clone(), prescribed.clone(), BTreeMap::new())?;
    let constraints = Arc::new(constraints.with_ghost_layout(ghost_layout.map(Arc::new)));
    Ok(operator(backend, forms, ActiveVector { len: side.len, constraints }, len))
}

/// The operator that copies a side's vector, with zero in its fixed and tied entries.
pub(crate) fn unconstrained_entries(backend: &Backend, side: &ActiveVector) -> Result<Operator> {
    let bulk = side.len / WIDEST * WIDEST;
    let mut forms = Vec::new();
    for range in [0..bulk, bulk..side.len].into_iter().filter(|range| !range.is_empty()) {
        let in_place = |scalar_ref: &ScalarRef| {
            scalar_ref.with_restriction(|own| Ok(own.embedded(range.start, side.len)))
        };
        forms.push(
            slice(range.clone(), side.len)?
                .map_active(|scalar_ref| Ok(scalar_ref.clone()), in_place)?,
        );
    }
    let constraints =
        Constraints::new(side.constraints.entries().collect(), None, BTreeMap::new())?;
    Ok(operator(
        backend,
        forms,
        ActiveVector { len: side.len, constraints: Arc::new(constraints) },
        side.len,
    ))
}

fn operator(backend: &Backend, forms: Vec<Form>, input: ActiveVector, len: usize) -> Operator {
    let output = Some(ActiveVector::free(len));
    let sides =
        ActiveVectors { input: Some(input), output, zero_rows: true, ..ActiveVectors::default() };
    Operator::from_forms(backend, forms, sides).with_factors(Factors::Recomputed)
}

/// The rows of the constrained entries that are kept: x less the prescribed value, where there is one.
pub(crate) fn identity_rows(
    constraints: &Constraints,
    len: usize,
    is_kept: impl Fn(usize) -> bool,
) -> Result<Vec<Form>> {
    let mut groups = [
        (constraints.fixed.clone(), constraints.prescribed.clone()),
        (constraints.ties.keys().copied().collect(), None),
    ];
    for (entries, _) in &mut groups {
        entries.retain(|&entry| is_kept(entry));
    }
    let form = |(entries, prescribed): (Vec<usize>, Option<Data>)| {
        let mut form = FormBuilder::new("constrained_rows", Domain::new(entries.len(), [1; 3]));
        let scalar_ref =
            Nodes::plain(Data::Active, listed(entries, len)?, [1; 3]).scalar(0, Quantity::Value, 0);
        let mut y = form.read(scalar_ref.clone(), "x");
        if let Some(data) = prescribed {
            let value = form.read(scalar_ref.with_data(&data), "prescribed");
            y = form.ir.sub(y, value);
        }
        form.write(scalar_ref, "y", y);
        Ok(form.finish())
    };
    groups.into_iter().filter(|(entries, _)| !entries.is_empty()).map(form).collect()
}
