//! An apply under ties, TᵀAT, and with nodes that are combinations of entries.
//!
//! Kernels know of neither. The few elements that read a tied entry are left out of their term, and run
//! as a piece on a small vector of their own. Terms add to tied entries as to any other, and those sums
//! are then moved to the entries that they are tied to.

use std::sync::Arc;

use quadrille_base::Result;
use quadrille_element::restriction::{Combinations, Terms};

use super::schedule::{ActiveVector, ActiveVectors};
use crate::operator::Operator;
use crate::operator::form::piece::Replacements;
use crate::operator::form::{Form, ScalarRef, sparse};
use crate::plugin::Access;
use crate::space::{Constraints, Data, GlobalNumbering};
use crate::{Backend, Shared, Vector};

/// Pieces that read more than one part in so many of the input cost more than a copy of it.
const COPY_RATIO: usize = 16;

/// What is computed from a vector under the constraints of its side.
#[derive(Clone)]
pub(super) enum Wanted {
    /// Every entry, with the fixed and tied ones filled in.
    Completion,
    /// The same for some entries.
    Entries(Vec<usize>),
    Combinations(Combinations),
}

impl Wanted {
    /// Whether it takes messages between ranks.
    pub(super) fn is_collective(&self, constraints: &Constraints) -> bool {
        match self {
            Self::Combinations(_) => constraints.ghost_layout.is_some(),
            _ => !constraints.remote.is_empty(),
        }
    }

    /// Its rows in terms of untied entries, each with its place in the result. A completion has
    /// rows for the constrained entries only.
    fn rows(&self, side: &ActiveVector) -> Result<(GlobalNumbering, Vec<usize>, Vec<Terms>)> {
        let ActiveVector { len, constraints } = side;
        let numbering = match self {
            Self::Combinations(_) => {
                GlobalNumbering::new(*len, constraints.ghost_layout.as_deref())?
            }
            _ => constraints.tie_numbering(*len)?,
        };
        let mut rows = match self {
            Self::Completion => numbering.unit_rows(constraints.entries()),
            Self::Entries(entries) => numbering.unit_rows(entries.iter().copied()),
            Self::Combinations(rows) => rows.to_vec(),
        };
        constraints.substitute_ties(&numbering, &mut rows)?;
        let places = match self {
            Self::Completion => constraints.entries().collect(),
            _ => (0..rows.len()).collect(),
        };
        Ok((numbering, places, rows))
    }
}

/// A small product with a side's vector. Its kernels are made by the first run, which all ranks make together.
pub(super) struct Gather {
    pub wanted: Wanted,
    pub values: Shared<Vector>,
    side: ActiveVector,
    terms: Vec<Operator>,
}

impl Gather {
    pub(super) fn new(backend: &Backend, side: &ActiveVector, wanted: Wanted) -> Result<Self> {
        let len = match &wanted {
            Wanted::Completion => side.len,
            Wanted::Entries(entries) => entries.len(),
            Wanted::Combinations(rows) => rows.len(),
        };
        let values = Shared::new(Vector::zeros(backend, len)?);
        Ok(Self { wanted, values, side: side.clone(), terms: Vec::new() })
    }

    pub(super) fn data(&self) -> Data {
        Data::Shared(self.values.clone(), "the tied values".into())
    }

    /// Computes the values from `x`.
    #[track_caller]
    pub(super) fn run(&mut self, backend: &Backend, x: &Vector) -> Result<()> {
        let mut values = self.values.write()?;
        if self.terms.is_empty() {
            let (numbering, places, rows) = self.wanted.rows(&self.side)?;
            let product =
                sparse::rows(backend, &self.side, &numbering, &places, &rows, values.len())?;
            if matches!(self.wanted, Wanted::Completion) {
                self.terms.push(sparse::unconstrained_entries(backend, &self.side)?);
            }
            self.terms.push(product);
        }
        let mut access = Access::Overwrite;
        for term in &self.terms {
            term.run(Some(x), Some(&mut values), access)?;
            access = Access::Update;
        }
        Ok(())
    }
}

/// Adds a small vector to a side's, by the transpose of its [`Gather`].
struct Scatter {
    wanted: Wanted,
    values: Shared<Vector>,
    side: ActiveVector,
    product: Option<Operator>,
}

impl Scatter {
    fn new(backend: &Backend, side: &ActiveVector, wanted: Wanted) -> Result<Self> {
        let Gather { wanted, values, side, .. } = Gather::new(backend, side, wanted)?;
        Ok(Self { wanted, values, side, product: None })
    }

    /// If the apply has failed, the ranks still exchange their messages.
    #[track_caller]
    fn run(&mut self, backend: &Backend, y: &mut Vector, outcome: Result<()>) -> Result<()> {
        if outcome.is_err() && !self.wanted.is_collective(&self.side.constraints) {
            return outcome;
        }
        let values = self.values.read()?;
        let product = match &mut self.product {
            Some(product) => product,
            empty => {
                let (numbering, places, mut rows) = self.wanted.rows(&self.side)?;
                if let Wanted::Entries(tied) = &self.wanted {
                    // What is added to the others is taken off the tied entry.
                    for (row, entry) in rows.iter_mut().zip(tied) {
                        row.push((numbering.own.start + entry, -1.0));
                    }
                }
                let gather =
                    sparse::rows(backend, &self.side, &numbering, &places, &rows, values.len())?;
                empty.insert(gather.transpose()?)
            }
        };
        let Err(error) = outcome else { return product.apply_add(&values, y) };
        let spoilt = Vector::from_fn(backend, values.len(), |_| f64::NAN)?;
        product.apply(&spoilt, &mut Vector::blank(backend, y.len())?)?;
        Err(error)
    }
}

/// Moves the sums in an output's tied entries to the entries that they are tied to.
struct Fold {
    scatter: Scatter,
    /// Copies the tied entries out of the output.
    take: Operator,
    /// Its transpose.
    put: Operator,
    /// What the tied entries held before an apply that adds.
    earlier: Vector,
}

impl Fold {
    fn new(backend: &Backend, side: &ActiveVector) -> Result<Self> {
        let tied = Vec::from_iter(side.constraints.ties.keys().copied());
        let numbering = GlobalNumbering::new(side.len, None)?;
        let rows = numbering.unit_rows(tied.iter().copied());
        let places = Vec::from_iter(0..tied.len());
        let take = sparse::rows(
            backend,
            &ActiveVector::free(side.len),
            &numbering,
            &places,
            &rows,
            tied.len(),
        )?;
        Ok(Self {
            put: take.transpose()?,
            take,
            earlier: Vector::zeros(backend, tied.len())?,
            scatter: Scatter::new(backend, side, Wanted::Entries(tied))?,
        })
    }

    /// Empties the tied entries. They have other units than the sums, and would round them away.
    #[track_caller]
    fn set_aside(&mut self, y: &mut Vector) -> Result<()> {
        self.take.apply(y, &mut self.earlier)?;
        self.earlier.scale(-1.0)?;
        self.put.apply_add(&self.earlier, y)?;
        self.earlier.scale(-1.0)
    }

    #[track_caller]
    fn run(&mut self, y: &mut Vector, access: Access, outcome: Result<()>) -> Result<()> {
        let outcome = outcome.and_then(|()| self.take.apply(y, &mut *self.scatter.values.write()?));
        let outcome = self.scatter.run(self.take.backend(), y, outcome);
        match access {
            Access::Update => outcome.and(self.put.apply_add(&self.earlier, y)),
            _ => outcome,
        }
    }
}

/// What an apply does before and after its terms.
#[derive(Default)]
pub(super) struct Ties {
    gathers: Vec<Gather>,
    scatters: Vec<Scatter>,
    fold: Option<Fold>,
}

impl Ties {
    /// It rewrites the `terms` of an apply, and the forms that `pack` its input for other ranks, so that
    /// kernels can run them.
    pub(super) fn new(
        backend: &Backend,
        sides: &ActiveVectors,
        terms: &mut Vec<Form>,
        pack: &mut Vec<Form>,
    ) -> Result<Self> {
        let mut ties = Self::default();
        for rows in &sides.combinations {
            let wanted = Wanted::Combinations(rows.clone());
            // Ranks must agree on the messages, whichever terms they have.
            let is_needed = |side: &&ActiveVector, scalars: fn(&Form) -> &Vec<ScalarRef>| {
                wanted.is_collective(&side.constraints)
                    || terms
                        .iter()
                        .flat_map(scalars)
                        .any(|scalar| scalar.is_active() && scalar.combines(rows))
            };
            let input = sides.input.as_ref().filter(|side| is_needed(side, |form| &form.inputs));
            let output = sides.output.as_ref().filter(|side| is_needed(side, |form| &form.outputs));
            if let Some(side) = input {
                let gather = Gather::new(backend, side, wanted.clone())?;
                let scalars = terms.iter_mut().flat_map(|form| &mut form.inputs);
                redirect(scalars, rows, &gather.values)?;
                ties.gathers.push(gather);
            }
            if let Some(side) = output {
                let scatter = Scatter::new(backend, side, wanted)?;
                let scalars = terms.iter_mut().flat_map(|form| &mut form.outputs);
                redirect(scalars, rows, &scatter.values)?;
                ties.scatters.push(scatter);
            }
        }
        if let Some(side) = sides.input.as_ref().filter(|side| side.constraints.has_ties()) {
            ties.gathers.push(read_ties(backend, side, [terms, pack])?);
        }
        if let Some(side) = sides.output.as_ref().filter(|side| side.constraints.has_ties()) {
            ties.fold = Some(Fold::new(backend, side)?);
        }
        Ok(ties)
    }

    /// Gets ready for the terms. If they must read a completed copy of the input, it gives that.
    #[track_caller]
    pub(super) fn before_terms(
        &mut self,
        backend: &Backend,
        x: Option<&Vector>,
        y: Option<&mut Vector>,
        access: Access,
    ) -> Result<Option<Shared<Vector>>> {
        if let Some(x) = x {
            for gather in &mut self.gathers {
                gather.run(backend, x)?;
            }
        }
        if let (Some(fold), Some(y), Access::Update) = (&mut self.fold, y, access) {
            fold.set_aside(y)?;
        }
        let copy = self.gathers.last().filter(|gather| matches!(gather.wanted, Wanted::Completion));
        Ok(copy.map(|gather| gather.values.clone()))
    }

    /// Moves what the terms, which had this `outcome`, have added to tied entries.
    #[track_caller]
    pub(super) fn after_terms(
        &mut self,
        backend: &Backend,
        y: &mut Vector,
        access: Access,
        mut outcome: Result<()>,
    ) -> Result<()> {
        for scatter in &mut self.scatters {
            outcome = scatter.run(backend, y, outcome);
        }
        match &mut self.fold {
            Some(fold) => fold.run(y, access, outcome),
            None => outcome,
        }
    }
}

/// Makes the active scalars that combine entries by `rows` passive ones in `values`.
fn redirect<'a>(
    scalars: impl Iterator<Item = &'a mut ScalarRef>,
    rows: &Combinations,
    values: &Shared<Vector>,
) -> Result<()> {
    let data = Data::Shared(values.clone(), "the tied values".into());
    let len = values.read()?.len();
    for scalar in scalars.filter(|scalar| scalar.is_active() && scalar.combines(rows)) {
        *scalar = scalar.with_data(&data).with_restriction(|old| Ok(old.embedded(0, len)))?;
    }
    Ok(())
}

/// What the forms read in place of tied entries: a small vector for pieces of them, or a copy of the input.
fn read_ties(backend: &Backend, side: &ActiveVector, lists: [&mut Vec<Form>; 2]) -> Result<Gather> {
    let is_tied = side.constraints.tied_flags(side.len)?;
    let mut touching = Vec::new();
    let mut reads = 0;
    for form in lists.iter().flat_map(|forms| forms.iter()) {
        let elements =
            form.elements_at(&form.inputs, |nodes, entry| !nodes.in_ghost_vector && is_tied[entry]);
        let sizes = form.inputs.iter().filter_map(ScalarRef::active_restriction);
        reads += elements.len() * sizes.map(|r| r.nodes() * r.components()).max().unwrap_or(0);
        let can_be_cut = || form.takes_any_input() && form.can_be_cut(backend);
        if !elements.is_empty() && (reads > side.len / COPY_RATIO || !can_be_cut()) {
            return Gather::new(backend, side, Wanted::Completion);
        }
        touching.push(elements);
    }
    // It marks the pieces' scalars, until the length of their vector is known.
    let marker: Combinations = Arc::default();
    let mut touching = touching.into_iter();
    let mut entries = Vec::new();
    let lists = lists.map(|forms| -> Result<_> {
        for (form, elements) in std::mem::take(forms).into_iter().zip(touching.by_ref()) {
            forms.push(form.without(&elements));
            if elements.is_empty() {
                continue;
            }
            let mut known = Replacements::default();
            let mut compact = |scalar: &ScalarRef| {
                scalar.with_restriction(|old| {
                    known.of(old, || {
                        let (new, more) = old.compacted(entries.len(), &marker, |_| true)?;
                        entries.extend(more);
                        Ok(new)
                    })
                })
            };
            forms.push(
                form.piece(backend, &elements)?
                    .map_active(&mut compact, |scalar| Ok(scalar.clone()))?,
            );
        }
        Ok(forms)
    });
    let gather = Gather::new(backend, side, Wanted::Entries(entries))?;
    for forms in lists {
        redirect(forms?.iter_mut().flat_map(|form| &mut form.inputs), &marker, &gather.values)?;
    }
    Ok(gather)
}

impl ActiveVector {
    /// Gives the fixed and tied entries of `x` their values, where its backend computes.
    #[track_caller]
    pub(crate) fn complete(&self, x: &mut Vector) -> Result<()> {
        let backend = x.backend().clone();
        if self.constraints.remote.is_empty() && !backend.capabilities().device_memory {
            return backend.postponed(self.constraints.complete_on_host(x));
        }
        if self.constraints.is_empty() {
            return Ok(());
        }
        let mut gather = Gather::new(&backend, self, Wanted::Completion)?;
        gather.run(&backend, x)?;
        x.copy_from(&*gather.values.read()?)
    }
}
