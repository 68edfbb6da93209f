//! Entries of element matrices as the nodes of a plan's output.
//!
//! The entry for test node i and trial node j is Σ B[q, i] D(q) B'[q, j] over the points q. That is a
//! transposed basis again, whose nodes are the pairs (i, j) and whose tables are products of columns.
//! It keeps the tensor structure, so an element's matrix costs O(p⁷) in three dimensions.

use std::sync::Arc;

use quadrille_base::{Result, ensure_host_memory};
use quadrille_ir::{Entry, Value};

use super::coupling::{Bilinear, Coupling, Product, Run};
use crate::operator::{Form, FormBuilder, Nodes, Sweeps};
use crate::plugin::{Evaluation, Step, Table};
use crate::space::Data;
use crate::{Quantity, Restriction};

/// About how many times over a table is held, while a backend lays it out for a kernel.
const TABLE_COPIES: u128 = 6;

/// Some pairs of a coupling's nodes, and the sweeps that give their entries.
pub(super) struct Pairing {
    /// The test and trial node of each pair.
    pub pairs: Vec<(usize, usize)>,
    evaluation: Evaluation,
    /// What each channel sums.
    sums: Vec<Vec<(f64, Entry)>>,
}

impl Pairing {
    fn new(pairs: Vec<(usize, usize)>) -> Self {
        Self { pairs, evaluation: Evaluation::default(), sums: Vec::new() }
    }

    /// The number of pairs in [`Pairing::all`].
    pub(super) fn count(coupling: &Coupling) -> usize {
        runs(coupling).iter().map(|(test, trial)| test.len() * trial.len()).sum()
    }

    /// The pairs of [`Pairing::all`], in order.
    pub(super) fn pairs(coupling: &Coupling) -> impl Iterator<Item = (usize, usize)> + use<> {
        runs(coupling).into_iter().flat_map(|(test, trial)| {
            (0..test.len() * trial.len()).map(move |pair| split(pair, test, trial))
        })
    }

    /// Every pair that can have an entry.
    pub(super) fn all(coupling: &Coupling) -> Result<Self> {
        // At a high order one element is too much: its pairs, or their tables if the basis is dense.
        let tables =
            coupling.products.iter().flat_map(|p| p.test.tables.iter().zip(&p.trial.tables));
        let entries =
            tables.map(|(test, trial)| test.entries().len() as u128 * trial.columns() as u128);
        ensure_host_memory(
            TABLE_COPIES * 8 * (entries.sum::<u128>() + 2 * Self::count(coupling) as u128),
        )?;
        let mut pairing = Self::new(Self::pairs(coupling).collect());
        let mut first = 0;
        for (test, trial) in runs(coupling) {
            let run = Run { first, shape: [0, 1, 2].map(|d| test.shape[d] * trial.shape[d]) };
            first += run.len();
            for product in coupling
                .products
                .iter()
                .filter(|product| (product.test.run, product.trial.run) == (test, trial))
            {
                pairing.add(product, run, |d, pair| (pair / trial.shape[d], pair % trial.shape[d]));
            }
        }
        Ok(pairing)
    }

    /// Each node with itself, unless the test and trial nodes are arranged differently.
    pub(super) fn diagonal(coupling: &Coupling) -> Option<Self> {
        let nodes = coupling.test.nodes();
        let is_aligned =
            runs(coupling).iter().all(|(test, trial)| test == trial || !test.overlaps(*trial));
        let mut pairing = Self::new((0..nodes).map(|node| (node, node)).collect());
        for product in
            coupling.products.iter().filter(|product| product.test.run == product.trial.run)
        {
            pairing.add(product, product.test.run, |_, node| (node, node));
        }
        (is_aligned && nodes == coupling.trial.nodes()).then_some(pairing)
    }

    /// The pairs that a tridiagonal transform can take to the diagonal, if the nodes are one dense run.
    pub(super) fn band(coupling: &Coupling) -> Option<Self> {
        let nodes = coupling.test.nodes();
        let all = Run { first: 0, shape: [nodes, 1, 1] };
        if runs(coupling) != [(all, all)] {
            return None;
        }
        let row = |i: usize| (i.saturating_sub(2)..nodes.min(i + 3)).map(move |j| (i, j));
        let pairs: Vec<_> = (0..nodes).flat_map(row).collect();
        let mut pairing = Self::new(pairs.clone());
        for product in &coupling.products {
            let run = Run { first: 0, shape: [pairs.len(), 1, 1] };
            pairing.add(product, run, |_, pair| pairs[pair]);
        }
        Some(pairing)
    }

    /// Whether all its entries are zero.
    pub(super) fn is_void(&self) -> bool {
        self.sums.is_empty()
    }

    /// Adds a product's sweeps. `columns` gives the test and trial column behind each of a direction's.
    fn add(
        &mut self,
        product: &Product,
        run: Run,
        columns: impl Fn(usize, usize) -> (usize, usize),
    ) {
        let mut source = self.evaluation.intern(Step::Nodes { first: run.first, shape: run.shape });
        for direction in 0..3 {
            let test = &product.test.tables[direction];
            let trial = &product.trial.tables[direction];
            let table = Table::from_fn(test.rows(), run.shape[direction], |point, column| {
                let (i, j) = columns(direction, column);
                test[(point, i)] * trial[(point, j)]
            });
            if !table.is_identity() {
                source = self.evaluation.intern(Step::Sweep { source, direction, table });
            }
        }
        let channel =
            self.evaluation.channels.iter().position(|&step| step == source).unwrap_or_else(|| {
                self.evaluation.channels.push(source);
                self.sums.push(Vec::new());
                self.sums.len() - 1
            });
        self.sums[channel].push((product.test.sign * product.trial.sign, product.entry));
    }
}

fn runs(coupling: &Coupling) -> Vec<(Run, Run)> {
    let mut runs = Vec::new();
    for product in &coupling.products {
        if !runs.contains(&(product.test.run, product.trial.run)) {
            runs.push((product.test.run, product.trial.run));
        }
    }
    runs
}

/// The test and trial node of a pair, whose index in each direction counts trial nodes fastest.
fn split(mut pair: usize, test: Run, trial: Run) -> (usize, usize) {
    let mut nodes = (test.first, trial.first);
    let mut strides = (1, 1);
    for (rows, columns) in test.shape.into_iter().zip(trial.shape) {
        let index = pair % (rows * columns);
        nodes = (nodes.0 + strides.0 * (index / columns), nodes.1 + strides.1 * (index % columns));
        strides = (strides.0 * rows, strides.1 * columns);
        pair /= rows * columns;
    }
    nodes
}

/// Records a form that computes a bilinear form's pointwise matrix, and writes things made of it.
pub(super) struct MatrixForm {
    pub builder: FormBuilder,
    distinct: Vec<Value>,
}

impl MatrixForm {
    pub(super) fn new(bilinear: &Bilinear, suffix: &str) -> Self {
        let Bilinear { form, function, .. } = bilinear;
        let mut builder =
            FormBuilder::named_like(&format!("{}_{suffix}", form.function.name()), form);
        let arguments = builder.read_all(&form.inputs, function);
        Self { distinct: builder.splice(function, &arguments), builder }
    }

    /// A signed sum of entries.
    pub(super) fn sum(&mut self, entries: &[(f64, Entry)]) -> Value {
        let ir = &mut self.builder.ir;
        let term = |&(sign, entry): &(f64, Entry)| match entry {
            Entry::Zero => (ir.float(sign), ir.float(0.0)),
            Entry::Constant(value) => (ir.float(sign), ir.float(value)),
            Entry::Output { index, negated } => {
                (ir.float(if negated { -sign } else { sign }), self.distinct[index])
            }
        };
        let terms: Vec<_> = entries.iter().map(term).collect();
        ir.dot(terms)
    }

    /// Adds each pair's entry to the output, where `restriction` puts it.
    pub(super) fn write(&mut self, pairing: &Pairing, restriction: Restriction) {
        let nodes = Nodes::new(
            Data::Active,
            restriction,
            Sweeps::Channels(Arc::new(pairing.evaluation.clone())),
        );
        for (channel, entries) in pairing.sums.iter().enumerate() {
            let value = self.sum(entries);
            self.builder.write(nodes.scalar(0, Quantity::Value, channel), "entry", value);
        }
    }

    pub(super) fn finish(self) -> Form {
        self.builder.finish()
    }
}
