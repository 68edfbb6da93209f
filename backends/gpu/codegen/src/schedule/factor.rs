//! A plan with each channel written as a Kronecker product.
//!
//! Sweeps in different directions commute, and those in one direction multiply. So whatever forest
//! a plan came with, a channel is one table for each direction, and the generator is free to take
//! the directions in the order that suits a GPU.

use quadrille_element::plan::{Input, Nodal, Output, Plan, Step, Table};
use quadrille_ir::Function;

/// One channel of a [`Run`].
pub(crate) struct Channel {
    /// Its place among the channels of its field.
    pub index: usize,
    /// For each direction an index into [`Factored::tables`], or `None` for the identity.
    pub tables: [Option<usize>; 3],
}

/// The channels that stem from one run of a field's nodes.
pub(crate) struct Run<'a> {
    /// The field's place among the plan's inputs, or among its outputs.
    pub field: usize,
    pub nodal: &'a Nodal,
    pub first: usize,
    pub shape: [usize; 3],
    pub channels: Vec<Channel>,
}

/// A plan, ready to be scheduled.
pub(crate) struct Factored<'a> {
    pub plan: &'a Plan,
    /// The plan's function, with no calls.
    pub function: Function,
    /// The tables as they are applied: those of outputs are transposed.
    pub tables: Vec<Table>,
    /// Without the channels that the function does not read.
    pub inputs: Vec<Run<'a>>,
    pub outputs: Vec<Run<'a>>,
}

impl<'a> Factored<'a> {
    pub fn new(plan: &'a Plan, function: Function) -> Self {
        let mut tables = Vec::new();
        let mut inputs = Vec::new();
        let mut outputs = Vec::new();
        let used = function.used_inputs();
        let mut rest = used.as_slice();
        for (field, input) in plan.inputs.iter().enumerate() {
            let own = rest.split_off(..input.scalars()).expect("a plan is checked");
            if let Input::Nodal(nodal) = input {
                let count = nodal.evaluation.channels.len();
                let read =
                    (0..count).filter(|&index| own.iter().skip(index).step_by(count).any(|&is| is));
                inputs.extend(runs(field, nodal, read, |table| intern(&mut tables, table)));
            }
        }
        for (field, output) in plan.outputs.iter().enumerate() {
            if let Output::Nodal(nodal) = output {
                let all = 0..nodal.evaluation.channels.len();
                outputs.extend(runs(field, nodal, all, |table| {
                    intern(&mut tables, table.transposed())
                }));
            }
        }
        Self { plan, function, tables, inputs, outputs }
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run<'a>> {
        self.inputs.iter().chain(&self.outputs)
    }

    /// Whether every field has one component.
    pub fn is_scalar(&self) -> bool {
        self.runs().all(|run| run.components() == 1)
    }

    /// Whether every field has as many nodes as there are points.
    pub fn is_collocated(&self) -> bool {
        self.runs().all(|run| run.shape == self.plan.points)
    }

    /// The tables that are applied in one direction, with repeats.
    pub fn tables_along(&self, direction: usize) -> impl Iterator<Item = &Table> {
        let channels = self.runs().flat_map(|run| &run.channels);
        channels.filter_map(move |channel| Some(&self.tables[channel.tables[direction]?]))
    }

    /// The directions that exist, at least one, in the order in which inputs are swept.
    ///
    /// Nodes and points both lie in memory with x fastest, so x comes neither first nor last if that
    /// can be helped: threads then run along it whenever they touch global memory. A direction with
    /// a single point, as across a face, goes first and leaves the others one layer.
    pub fn directions(&self) -> Vec<usize> {
        let points = self.plan.points;
        let register_direction = (0..3).rev().find(|&d| points[d] > 1).unwrap_or(0);
        let exists = |&d: &usize| {
            d == register_direction || points[d] > 1 || self.tables_along(d).next().is_some()
        };
        let mut directions: Vec<_> = [2, 1, 0].into_iter().filter(exists).collect();
        directions.sort_by_key(|&d| (points[d] > 1, d == register_direction));
        directions
    }
}

impl Run<'_> {
    pub fn components(&self) -> usize {
        self.nodal.restriction.components()
    }
}

/// The place of `item` in a list, to which it is added unless it is there.
pub(crate) fn intern<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|other| *other == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

fn runs<'a>(
    field: usize,
    nodal: &'a Nodal,
    channels: impl Iterator<Item = usize>,
    mut number: impl FnMut(Table) -> usize,
) -> Vec<Run<'a>> {
    let mut runs: Vec<Run> = Vec::new();
    for index in channels {
        let (first, shape, tables) = factors(nodal, nodal.evaluation.channels[index]);
        let tables =
            tables.map(|table| table.filter(|table| !table.is_identity()).map(&mut number));
        let channel = Channel { index, tables };
        match runs.iter_mut().find(|run| (run.first, run.shape) == (first, shape)) {
            Some(run) => run.channels.push(channel),
            None => runs.push(Run { field, nodal, first, shape, channels: vec![channel] }),
        }
    }
    runs
}

/// The first node and the shape of the run that a step stems from, and its table in each direction.
fn factors(nodal: &Nodal, step: usize) -> (usize, [usize; 3], [Option<Table>; 3]) {
    match &nodal.evaluation.steps[step] {
        Step::Nodes { first, shape } => (*first, *shape, [None, None, None]),
        Step::Sweep { source, direction, table } => {
            let (first, shape, mut tables) = factors(nodal, *source);
            let earlier = tables[*direction].as_ref();
            tables[*direction] =
                Some(earlier.map_or(table.clone(), |earlier| product(table, earlier)));
            (first, shape, tables)
        }
    }
}

/// Terms are added in mirrored pairs, so that the product of symmetric tables is exactly symmetric.
fn product(left: &Table, right: &Table) -> Table {
    let count = left.columns();
    Table::from_fn(left.rows(), right.columns(), |row, column| {
        let term = |k: usize| left[(row, k)] * right[(k, column)];
        let pairs: f64 = (0..count / 2).map(|k| term(k) + term(count - 1 - k)).sum();
        if count % 2 == 1 { pairs + term(count / 2) } else { pairs }
    })
}
