//! A linear form as a sum of couplings, each between one test and one trial component.

use quadrille_base::Result;
use quadrille_ir::{Entry, Function};
use quadrille_sparse::Meeting;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::operator::{Form, ScalarRef, Sweeps};
use crate::plugin::{Step, Table, Transform};
use crate::space::{Constraints, distinct};
use crate::{Operator, Restriction};

/// A form whose pointwise matrix is known.
#[derive(Clone)]
pub(super) struct Bilinear {
    /// It has only active outputs.
    pub form: Form,
    /// Computes the distinct entries of the matrix from the form's inputs.
    pub function: Function,
    /// A row for each output of the form, with an entry for each active input.
    pub entries: Vec<Vec<Entry>>,
    /// Whether its nodes may be tied, or be combinations of entries.
    pub is_tied: bool,
}

impl Bilinear {
    pub(super) fn new(form: &Form) -> Result<Self> {
        let form = form.active_part();
        let active = form.active_inputs();
        let jacobian = form.function.jacobian(&active)?;
        let used = jacobian.function.inlined().used_inputs();
        if active.iter().any(|&input| used[input]) || !form.function.is_affine_in(&active) {
            return Err(Operator::not_linear(&form, "assembly"));
        }
        // A message may still show the input, which a matrix takes to be zero.
        let function = crate::operator::with_inputs(&jacobian.function, &active, 0.0);
        Ok(Self { form, function, entries: jacobian.entries, is_tied: false })
    }

    /// Each term of an operator, with its fixed entries marked. A few elements that have ties are a term
    /// of their own, so that the rest cost what they would with none.
    pub(super) fn terms(operator: &Operator) -> Result<Vec<Self>> {
        let (input, output) = operator.both_sides("assembly")?;
        if operator.ghost_layout().is_some() {
            return Err(quadrille_base::Error::wrong_ranks(
                "this matrix spans ranks; assemble each one's term of it, from `Operator::rank_part`",
            ));
        }
        let term = |form: &Form, is_tied| -> Result<_> {
            Ok(Self { is_tied, ..Self::new(&operator.sides().constrain(form)?)? })
        };
        if !input.constraints.has_ties() && !output.constraints.has_ties() {
            return operator
                .planned()
                .iter()
                .map(|form| term(form, form.has_combinations()))
                .collect();
        }
        let columns = input.constraints.tied_flags(input.len)?;
        let rows = output.constraints.tied_flags(output.len)?;
        let mut terms = Vec::new();
        for form in operator.planned().iter().map(Form::active_part) {
            if form.has_combinations() {
                terms.push(term(&form, true)?);
                continue;
            }
            let read = form.elements_at(&form.inputs, |_, entry| columns[entry]);
            let written = form.elements_at(&form.outputs, |_, entry| rows[entry]);
            let tied = distinct(read.into_iter().chain(written));
            let are_few = 2 * tied.len() < form.domain.elements;
            if !tied.is_empty() && are_few && form.can_be_cut(operator.backend()) {
                terms.push(term(&form.without(&tied), false)?);
                terms.push(term(&form.piece(operator.backend(), &tied)?, true)?);
            } else {
                terms.push(term(&form, !tied.is_empty())?);
            }
        }
        Ok(terms)
    }

    /// The pairs of components that the matrix joins, in an order that depends on nothing else.
    pub(super) fn couplings(&self) -> Vec<Coupling> {
        let trials: Vec<_> =
            self.form.inputs.iter().filter(|scalar| scalar.is_active()).map(Channel::of).collect();
        let mut couplings: Vec<Coupling> = Vec::new();
        for (test, row) in self.form.outputs.iter().map(Channel::of).zip(&self.entries) {
            for (trial, &entry) in
                trials.iter().zip(row).filter(|(_, entry)| **entry != Entry::Zero)
            {
                let is_same = |other: &Coupling| {
                    other.test.is(&test.restriction) && other.trial.is(&trial.restriction)
                };
                let place = couplings.iter().position(is_same).unwrap_or_else(|| {
                    let test = test.restriction.clone();
                    let trial = trial.restriction.clone();
                    couplings.push(Coupling {
                        test,
                        trial,
                        products: Vec::new(),
                        is_tied: self.is_tied,
                    });
                    couplings.len() - 1
                });
                let pairs = test
                    .factors
                    .iter()
                    .flat_map(|a| trial.factors.iter().map(move |b| (a.clone(), b.clone())));
                couplings[place].products.extend(pairs.map(|(test, trial)| Product {
                    test,
                    trial,
                    entry,
                }));
            }
        }
        couplings
    }
}

/// A run of nodes, taken to the points by one table in each direction.
#[derive(Clone)]
pub(super) struct Factor {
    pub sign: f64,
    pub run: Run,
    pub tables: [Table; 3],
}

/// Consecutive nodes, in a shape.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Run {
    pub first: usize,
    pub shape: [usize; 3],
}

impl Run {
    pub(super) fn len(self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        self.first < other.first + other.len() && other.first < self.first + self.len()
    }
}

/// An active scalar: the one component that it reads, and how.
struct Channel {
    restriction: Restriction,
    factors: Vec<Factor>,
}

impl Channel {
    fn of(scalar: &ScalarRef) -> Self {
        let nodes = scalar.nodes().expect("an active scalar is nodal");
        let factors = match &nodes.sweeps {
            Sweeps::Basis(basis) => {
                let terms =
                    &basis.terms(scalar.quantity).expect("the quantity was checked")[scalar.index];
                let run = |term: &quadrille_element::basis::Term| Run {
                    first: term.first_node,
                    shape: term.node_shape(),
                };
                terms
                    .iter()
                    .map(|term| Factor {
                        sign: term.sign,
                        run: run(term),
                        tables: term.tables.clone(),
                    })
                    .collect()
            }
            Sweeps::Channels(evaluation) => {
                let Step::Nodes { first, shape } =
                    evaluation.steps[evaluation.channels[scalar.index]]
                else {
                    unreachable!("an active field with no basis has no sweeps")
                };
                let tables =
                    shape.map(|n| Table::from_fn(n, n, |row, column| f64::from(row == column)));
                vec![Factor { sign: 1.0, run: Run { first, shape }, tables }]
            }
        };
        Self { restriction: nodes.restriction.component(scalar.component), factors }
    }
}

/// One entry of the pointwise matrix, between a test factor and a trial factor.
pub(super) struct Product {
    pub test: Factor,
    pub trial: Factor,
    pub entry: Entry,
}

/// The part of each element's matrix that joins one test component to one trial component.
pub(super) struct Coupling {
    pub test: Restriction,
    pub trial: Restriction,
    pub products: Vec<Product>,
    is_tied: bool,
}

impl Coupling {
    /// Whether each pair of nodes makes at most one entry of the matrix, perhaps negated.
    pub(super) fn is_direct(&self) -> bool {
        !self.is_tied && !self.mixes_nodes()
    }

    /// Whether a transform mixes neighbouring nodes.
    pub(super) fn mixes_nodes(&self) -> bool {
        let mixes = |restriction: &Restriction| {
            matches!(restriction.addressing().transform, Some(Transform::Tridiagonal(_)))
        };
        mixes(&self.test) || mixes(&self.trial)
    }

    /// Which nodes have unknowns that `site` takes to the same place, before any transform.
    pub(super) fn meeting(
        &self,
        [rows, columns]: [&Constraints; 2],
        site: &(dyn Fn(usize) -> usize + Sync),
    ) -> Meeting {
        let sites = |restriction: &Restriction,
                     constraints,
                     element,
                     node,
                     visit: &mut dyn FnMut(usize)| {
            match restriction.entry(element, node, 0) {
                Some(entry) if self.is_tied => {
                    expand(restriction, constraints, entry, &mut |unknown, _| visit(site(unknown)))
                }
                Some(entry) => visit(site(entry)),
                None => {}
            }
        };
        let in_element = |seen: &mut FxHashMap<usize, Option<usize>>, element| {
            seen.clear();
            for node in 0..self.trial.nodes() {
                sites(&self.trial, columns, element, node, &mut |site| {
                    let only = seen.entry(site).or_insert(Some(node));
                    *only = only.filter(|&other| other == node);
                });
            }
            let mut meeting = Meeting::None;
            for node in 0..self.test.nodes() {
                sites(&self.test, rows, element, node, &mut |site| {
                    meeting = meeting.max(match seen.get(&site) {
                        None => Meeting::None,
                        Some(&Some(other)) if other == node => Meeting::Same,
                        Some(_) => Meeting::Any,
                    });
                });
            }
            meeting
        };
        let elements = (0..self.test.elements()).into_par_iter().with_min_len(256);
        elements.map_init(FxHashMap::default, in_element).max().unwrap_or(Meeting::None)
    }

    /// How many terms an element's pairs add to the matrix, beyond one of weight ±1 for each.
    pub(super) fn further_terms(
        &self,
        [rows, columns]: [&Constraints; 2],
        element: usize,
    ) -> usize {
        let count = |restriction: &Restriction, constraints| {
            let mut terms = 0;
            let mut plain = 0;
            for node in 0..restriction.nodes() {
                let mut is_plain = false;
                unknowns(restriction, constraints, element, node, |_, weight| {
                    terms += 1;
                    is_plain |= weight.abs() == 1.0;
                });
                plain += usize::from(is_plain);
            }
            (terms, plain)
        };
        let test = count(&self.test, rows);
        let trial = count(&self.trial, columns);
        test.0 * trial.0 - test.1 * trial.1
    }

    /// Calls `visit(row, column, weight)` for each entry of the matrix that a pair of nodes adds to.
    pub(super) fn entries(
        &self,
        [rows, columns]: [&Constraints; 2],
        element: usize,
        (test, trial): (usize, usize),
        mut visit: impl FnMut(usize, usize, f64),
    ) {
        unknowns(&self.test, rows, element, test, |row, a| {
            unknowns(&self.trial, columns, element, trial, |column, b| visit(row, column, a * b));
        });
    }
}

/// Calls `visit(entry, weight)` for each unknown that a node of a scalar restriction is made of.
pub(super) fn unknowns(
    restriction: &Restriction,
    constraints: &Constraints,
    element: usize,
    node: usize,
    mut visit: impl FnMut(usize, f64),
) {
    for (entry, weight) in restriction.weighted_entries(element, node, 0) {
        expand(restriction, constraints, entry, &mut |unknown, factor| {
            visit(unknown, factor * f64::from(weight))
        });
    }
}

/// The same for one of a restriction's entries.
#[inline]
fn expand(
    restriction: &Restriction,
    constraints: &Constraints,
    entry: usize,
    visit: &mut impl FnMut(usize, f64),
) {
    let is_free = |term: &&(usize, f64)| constraints.fixed.binary_search(&term.0).is_err();
    let mut untie = |entry: usize, weight: f64| {
        let Some(terms) = constraints.ties.get(&entry) else { return visit(entry, weight) };
        for &(other, factor) in terms.iter().filter(is_free) {
            visit(other, weight * factor);
        }
    };
    let Some(combinations) = &restriction.combinations else { return untie(entry, 1.0) };
    for &(entry, weight) in combinations[entry].iter().filter(is_free) {
        untie(entry, weight);
    }
}
