//! Bases as sums of Kronecker products, and the sweeps that apply them.

use std::borrow::Cow;

use super::element::TensorProduct;
use super::{Part, line};
use crate::plan::{Evaluation, Step, Table};

/// A run of consecutive nodes, taken to the points by one table in each direction.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct Term {
    /// 1 or -1.
    pub sign: f64,
    /// The first node of the run, whose shape is the numbers of the tables' columns.
    pub first_node: usize,
    /// Points × nodes. A dense term has its matrix first, then two 1 × 1 identities.
    pub tables: [Table; 3],
    /// For a derivative, another way to the same numbers.
    detour: Option<Detour>,
}

/// Interpolating to the points, then differentiating there. A value and its derivatives then share
/// all their sweeps but the last.
#[derive(Clone, Debug, PartialEq)]
struct Detour {
    direction: usize,
    /// Points × nodes, in place of the term's own table for the direction.
    values: Table,
    /// Points × points.
    slopes: Table,
}

/// One component of a quantity: the sum of some channels of an evaluation, each times its sign.
#[doc(hidden)]
pub type SignedChannels = Vec<(f64, usize)>;

impl Term {
    pub(super) fn new(sign: f64, first_node: usize, tables: [Table; 3]) -> Self {
        Self { sign, first_node, tables, detour: None }
    }

    /// The term that applies one matrix to all the nodes.
    pub(super) fn dense(table: Table) -> Self {
        Self::new(1.0, 0, [table, unit_table(), unit_table()])
    }

    /// One part of a block's functions, on a grid of points.
    pub(super) fn product(block: &TensorProduct, part: Part, points: [&[f64]; 3]) -> Self {
        let tables =
            [0, 1, 2].map(|d| line_table(&block.lines[d], points[d], part.derivative == Some(d)));
        let detour = part.derivative.and_then(|d| Detour::new(d, &block.lines[d], points[d]));
        Self { sign: part.sign, first_node: block.first_node, tables, detour }
    }

    /// The shape of the run of nodes.
    pub fn node_shape(&self) -> [usize; 3] {
        self.tables.each_ref().map(Table::columns)
    }

    /// The entry for a point and a node of the whole element, sign included.
    pub fn entry(&self, mut point: usize, node: usize) -> f64 {
        let Some(mut node) = node.checked_sub(self.first_node) else { return 0.0 };
        let mut product = self.sign;
        for table in &self.tables {
            product *= table[(point % table.rows(), node % table.columns())];
            (point, node) = (point / table.rows(), node / table.columns());
        }
        if node == 0 { product } else { 0.0 }
    }

    /// Adds the term of `fields` interleaved functions to their values at the points.
    pub(super) fn add_product(&self, nodal: &[f64], fields: usize, sums: &mut [f64]) {
        let count: usize = self.node_shape().iter().product();
        let mut tensor = Cow::Borrowed(&nodal[self.first_node * fields..][..count * fields]);
        let mut stride = fields;
        for table in self.tables.iter().filter(|table| table.entries() != [1.0]) {
            tensor = Cow::Owned(sweep(table, &tensor, stride));
            stride *= table.rows();
        }
        for (sum, value) in sums.iter_mut().zip(tensor.iter()) {
            *sum += self.sign * value;
        }
    }

    /// Adds the term's sweeps to `evaluation`, and returns its channel.
    fn record(&self, evaluation: &mut Evaluation, route: Route) -> usize {
        let mut sweeps: Vec<_> = self.tables.iter().enumerate().collect();
        let detour = self.detour.as_ref().filter(|_| route == Route::Detour);
        if let Some(detour) = detour {
            sweeps[detour.direction].1 = &detour.values;
        }
        // On a face, going across first leaves the other sweeps one layer to work on.
        sweeps.sort_by_key(|(_, table)| table.rows() > 1);
        sweeps.extend(detour.map(|detour| (detour.direction, &detour.slopes)));

        let mut source =
            evaluation.intern(Step::Nodes { first: self.first_node, shape: self.node_shape() });
        for (direction, table) in sweeps.into_iter().filter(|(_, table)| !table.is_identity()) {
            source = evaluation.intern(Step::Sweep { source, direction, table: table.clone() });
        }
        let channels = &mut evaluation.channels;
        channels.iter().position(|&step| step == source).unwrap_or_else(|| {
            channels.push(source);
            channels.len() - 1
        })
    }
}

impl Detour {
    /// The detour, if the points determine the polynomial and differentiate it stably.
    fn new(direction: usize, nodes: &[f64], points: &[f64]) -> Option<Self> {
        if nodes.len() < 2 || points.len() < nodes.len() || !line::are_distinct(points) {
            return None;
        }
        let slopes = line_table(points, points, true);
        // Gauss and Gauss-Lobatto points stay well below this; equally spaced ones soon pass it.
        let bound = 4.0 * points.len().pow(2) as f64;
        let is_stable = slopes.entries().iter().all(|entry| entry.abs() <= bound);
        is_stable.then(|| Self { direction, values: line_table(nodes, points, false), slopes })
    }
}

/// Which way derivatives go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// Through each term's own tables.
    Direct,
    /// By way of the values at the points, wherever a term can.
    Detour,
}

/// The sweeps for some quantities, each a list of components, and the channels of each component.
pub(super) fn evaluation(
    quantities: &[&[Vec<Term>]],
    route: Route,
) -> (Evaluation, Vec<Vec<SignedChannels>>) {
    let mut evaluation = Evaluation::default();
    let mut component = |terms: &Vec<Term>| -> SignedChannels {
        terms.iter().map(|term| (term.sign, term.record(&mut evaluation, route))).collect()
    };
    let channels =
        quantities.iter().map(|components| components.iter().map(&mut component).collect());
    let channels = channels.collect();
    (evaluation, channels)
}

/// Applies `table` to each line of `tensor`, along which entries lie `stride` apart.
fn sweep(table: &Table, tensor: &[f64], stride: usize) -> Vec<f64> {
    let rows = table.rows();
    let columns = table.columns();
    let entries = table.entries();
    let mut result = vec![0.0; tensor.len() / columns * rows];
    for (from, to) in tensor.chunks(columns * stride).zip(result.chunks_mut(rows * stride)) {
        for (row, sums) in entries.chunks(columns).zip(to.chunks_mut(stride)) {
            for (offset, sum) in sums.iter_mut().enumerate() {
                let mut total = 0.0;
                for column in 0..columns {
                    total += row[column] * from[column * stride + offset];
                }
                *sum = total;
            }
        }
    }
    result
}

/// The table whose rows, of `columns` entries each, follow one another in `entries`.
pub(super) fn table(entries: &[f64], columns: usize) -> Table {
    Table::from_fn(entries.len() / columns, columns, |row, column| entries[row * columns + column])
}

pub(super) fn unit_table() -> Table {
    table(&[1.0], 1)
}

fn line_table(nodes: &[f64], points: &[f64], differentiate: bool) -> Table {
    table(&line::table(nodes, points, differentiate), nodes.len())
}
