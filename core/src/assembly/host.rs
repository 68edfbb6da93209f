//! A matrix that is wanted on the host, as by a direct solver.
//!
//! The backend computes the element matrices, and the host adds them up a row at a time. That holds more
//! values at once than a [`CsrMatrix`](super::CsrMatrix) does, but it need not search for the place of each
//! entry and hand those to the backend, which is most of the time that one takes to make.

use quadrille_base::{Result, checked_product, ensure_host_memory};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::coupling::{Bilinear, unknowns};
use super::pairing::{MatrixForm, Pairing};
use crate::operator::{ActiveVector, ActiveVectors};
use crate::space::Constraints;
use crate::{Operator, Restriction};

/// The rows that one thread takes at a time.
const CHUNK: usize = 256;

const NO_PAIR: u32 = u32::MAX;

/// The pattern of a linear operator's matrix, and the means to compute its values again and again.
#[doc(hidden)]
pub struct HostMatrix {
    /// Where each row starts among the entries, and then where the last one ends.
    pub starts: Vec<usize>,
    /// The column of each entry, rising within a row.
    pub columns: Vec<u32>,
    width: usize,
    /// Computes the matrices of every coupling's elements, one after another.
    elements: Operator,
    couplings: Vec<MatrixLocation>,
    /// For each distinct trial restriction, by element, the unknowns that its nodes are made of.
    trials: Vec<Lists<HostTerm>>,
    /// By row, the test nodes that add to it.
    sources: Lists<ValueSource>,
    /// The rows of the identity, in rising order.
    ones: Vec<usize>,
}

/// Where a coupling's element matrices lie.
struct MatrixLocation {
    first: usize,
    /// The values for each element.
    len: usize,
    /// The place among those for each test node and then trial node, or [`NO_PAIR`].
    places: Vec<u32>,
    trial_nodes: usize,
    trial: usize,
}

#[derive(Clone, Copy, Default)]
struct HostTerm {
    node: u32,
    unknown: u32,
    weight: f64,
}

#[derive(Clone, Copy, Default)]
struct ValueSource {
    coupling: u32,
    element: u32,
    node: u32,
    weight: f64,
}

/// Lists that lie end to end.
struct Lists<T> {
    starts: Vec<usize>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// `each` gives every item with its list, and is called twice.
    fn new(count: usize, each: impl Fn(&mut dyn FnMut(usize, T))) -> Result<Self> {
        let mut starts = vec![0; count + 1];
        each(&mut |list, _| starts[list + 1] += 1);
        for list in 0..count {
            starts[list + 1] += starts[list];
        }
        ensure_host_memory(starts[count] as u128 * size_of::<T>() as u128)?;
        let mut items = vec![T::default(); starts[count]];
        let mut next = starts.clone();
        each(&mut |list, item| {
            items[next[list]] = item;
            next[list] += 1;
        });
        Ok(Self { starts, items })
    }

    fn of(&self, list: usize) -> &[T] {
        &self.items[self.starts[list]..self.starts[list + 1]]
    }
}

/// Gives `visit` each element of a scalar restriction with each term of each of its nodes.
fn each_term(
    restriction: &Restriction,
    constraints: &Constraints,
    mut visit: impl FnMut(usize, HostTerm),
) {
    for element in 0..restriction.elements() {
        for node in 0..restriction.nodes() {
            unknowns(restriction, constraints, element, node, |unknown, weight| {
                visit(element, HostTerm { node: node as u32, unknown: unknown as u32, weight });
            });
        }
    }
}

impl HostMatrix {
    /// Finds the pattern. A matrix too large for the memory is refused before it is allocated.
    pub fn new(operator: &Operator) -> Result<Self> {
        let (input, output) = operator.both_sides("assembly")?;
        checked_product(
            "the size of a matrix",
            &[input.len.max(output.len)],
            Restriction::MAX_NODES,
        )?;
        let terms = Bilinear::terms(operator)?;
        let terms: Vec<_> =
            terms.iter().map(|term| (term, super::by_rows(term.couplings()))).collect();
        let all = || terms.iter().flat_map(|(_, rows)| rows.iter().flatten());
        let len: u128 =
            all().map(|own| own.test.elements() as u128 * Pairing::count(own) as u128).sum();
        // The element matrices, and at most as many entries again with their columns.
        ensure_host_memory(20 * len)?;

        let mut forms = Vec::new();
        let mut couplings: Vec<MatrixLocation> = Vec::new();
        let mut distinct: Vec<&Restriction> = Vec::new();
        let mut first = 0;
        for (term, row) in
            terms.iter().flat_map(|(term, rows)| rows.iter().map(move |row| (term, row)))
        {
            let mut form = MatrixForm::new(term, "element_matrix");
            for coupling in row {
                let pairing = Pairing::all(coupling)?;
                let own =
                    Restriction::elementwise(coupling.test.elements(), pairing.pairs.len(), 1)?;
                form.write(&pairing, own.embedded(first, len as usize));
                let trial_nodes = coupling.trial.nodes();
                let mut places = vec![NO_PAIR; coupling.test.nodes() * trial_nodes];
                for (place, &(test, trial)) in (0..).zip(&pairing.pairs) {
                    places[test * trial_nodes + trial] = place;
                }
                let trial = distinct
                    .iter()
                    .position(|other| other.is(&coupling.trial))
                    .unwrap_or_else(|| {
                        distinct.push(&coupling.trial);
                        distinct.len() - 1
                    });
                couplings.push(MatrixLocation {
                    first,
                    len: pairing.pairs.len(),
                    places,
                    trial_nodes,
                    trial,
                });
                first += own.vector_len();
            }
            forms.push(form.finish());
        }
        let ghost_copies = operator.sides().ghost_copies.clone();
        let sides = ActiveVectors {
            output: Some(ActiveVector::free(first)),
            ghost_copies,
            ..ActiveVectors::default()
        };
        let trial = |own: &Restriction| {
            Lists::new(own.elements(), |visit| each_term(own, &input.constraints, visit))
        };
        let sources = Lists::new(output.len, |visit| {
            for (coupling, own) in (0..).zip(all()) {
                each_term(
                    &own.test,
                    &output.constraints,
                    |element, HostTerm { node, unknown, weight }| {
                        visit(
                            unknown as usize,
                            ValueSource { coupling, element: element as u32, node, weight },
                        );
                    },
                );
            }
        })?;
        let sides_with_ones = operator.sides().identity_rows().into_iter();
        let mut ones: Vec<_> =
            sides_with_ones.flat_map(|side| side.constraints.entries()).collect();
        ones.sort_unstable();
        let mut matrix = Self {
            starts: vec![0],
            columns: Vec::new(),
            width: input.len,
            elements: Operator::from_forms(operator.backend(), forms, sides),
            couplings,
            trials: distinct.into_iter().map(trial).collect::<Result<_>>()?,
            sources,
            ones,
        };
        matrix.find_pattern(output.len).map(|()| matrix)
    }

    /// Rows that the same elements add to have the same columns, as those of one face or one node do.
    fn find_pattern(&mut self, height: usize) -> Result<()> {
        let mut first_rows: FxHashMap<Vec<(usize, u32)>, usize> = FxHashMap::default();
        let mut seen = vec![usize::MAX; self.width];
        let mut ones = self.ones.iter().peekable();
        for row in 0..height {
            let start = self.columns.len();
            let blocks = self
                .sources
                .of(row)
                .iter()
                .map(|own| (self.couplings[own.coupling as usize].trial, own.element));
            let blocks: Vec<_> = blocks.collect();
            if ones.next_if_eq(&&row).is_some() {
                self.columns.push(row as u32);
            } else if let Some(&like) = first_rows.get(&blocks) {
                self.columns.extend_from_within(self.starts[like]..self.starts[like + 1]);
            } else {
                for term in blocks
                    .iter()
                    .flat_map(|&(trial, element)| self.trials[trial].of(element as usize))
                {
                    if std::mem::replace(&mut seen[term.unknown as usize], row) != row {
                        self.columns.push(term.unknown);
                    }
                }
                self.columns[start..].sort_unstable();
                first_rows.insert(blocks, row);
            }
            self.starts.push(self.columns.len());
            checked_product(
                "the number of entries in a matrix",
                &[self.columns.len()],
                Restriction::MAX_NODES,
            )?;
        }
        Ok(())
    }

    /// The value of each entry, from the operator's data as it is now.
    #[track_caller]
    pub fn values(&self) -> Result<Vec<f64>> {
        ensure_host_memory(self.columns.len() as u128 * size_of::<f64>() as u128)?;
        let elements = self.elements.evaluate()?;
        let elements = &*elements.read()?;
        let mut values = vec![0.0; self.columns.len()];
        let height = self.starts.len() - 1;
        let mut rest = &mut values[..];
        let chunk = |first: usize| {
            let rows = first..height.min(first + CHUNK);
            let own = rest.split_off_mut(..self.starts[rows.end] - self.starts[first]);
            (rows, own.expect("the rows cover the entries"))
        };
        let chunks: Vec<_> = (0..height).step_by(CHUNK).map(chunk).collect();
        self.elements.backend().threads().install(|| {
            chunks.into_par_iter().for_each_init(
                || vec![0.0; self.width],
                |sums, (rows, own)| {
                    let first = self.starts[rows.start];
                    for row in rows {
                        self.add_row(row, elements, sums);
                        for entry in self.starts[row]..self.starts[row + 1] {
                            own[entry - first] =
                                std::mem::take(&mut sums[self.columns[entry] as usize]);
                        }
                    }
                },
            );
        });
        for &row in &self.ones {
            values[self.starts[row]] = 1.0;
        }
        Ok(values)
    }

    /// Adds a row of the matrix to `sums`, which has an entry for each column.
    fn add_row(&self, row: usize, elements: &[f64], sums: &mut [f64]) {
        for source in self.sources.of(row) {
            let MatrixLocation { first, len, places, trial_nodes, trial } =
                &self.couplings[source.coupling as usize];
            let matrix = &elements[first + source.element as usize * len..][..*len];
            let places = &places[source.node as usize * trial_nodes..][..*trial_nodes];
            for term in self.trials[*trial].of(source.element as usize) {
                if let Some(value) = matrix.get(places[term.node as usize] as usize) {
                    sums[term.unknown as usize] += source.weight * term.weight * value;
                }
            }
        }
    }
}
