//! Taking entries of element matrices to their places among a matrix's values.

use std::sync::Arc;

use quadrille_base::{Error, Result, checked_product, ensure_host_memory};
use rayon::prelude::*;

use super::coupling::{Bilinear, Coupling};
use super::pairing::{MatrixForm, Pairing};
use crate::operator::form::sparse;
use crate::operator::{ActiveVector, ActiveVectors, Computed, Form};
use crate::plugin::Transform;
use crate::space::Constraints;
use crate::{Backend, Layout, Operator, Restriction};

/// The most that the core and a backend hold for a term that a sparse matrix spreads.
pub(super) const TERM_BYTES: usize = 192;

/// Where the values of a matrix go.
#[derive(Clone, Copy)]
pub(super) enum Places<'a> {
    /// At the place for each row and column. Entries that have none are left out.
    Found(&'a (dyn Fn(usize, usize) -> Result<Option<usize>> + Sync)),
    /// One after another, as they come.
    InTurn,
}

/// Collects the forms that compute a matrix's values.
pub(super) struct Router<'a> {
    backend: &'a Backend,
    sides: &'a ActiveVectors,
    /// Those of the rows and of the columns.
    pub constraints: [&'a Constraints; 2],
    places: Places<'a>,
    len: usize,
    /// The next place, if they are given in turn.
    next: usize,
    /// Whether every entry has a place, not only those near the diagonal.
    is_whole: bool,
    forms: Vec<Form>,
}

impl<'a> Router<'a> {
    pub(super) fn new(operator: &'a Operator, places: Places<'a>, len: usize) -> Result<Self> {
        let (input, output) = operator.both_sides("assembly")?;
        let backend = operator.backend();
        let sides = operator.sides();
        Ok(Self {
            backend,
            sides,
            constraints: [&output.constraints, &input.constraints],
            places,
            len,
            next: 0,
            is_whole: false,
            forms: Vec::new(),
        })
    }

    /// Routes every entry of a term.
    pub(super) fn add_whole(&mut self, bilinear: &Bilinear) -> Result<()> {
        self.is_whole = true;
        super::by_rows(bilinear.couplings()).iter().try_for_each(|row| {
            let parts = row.iter().map(|coupling| Ok((coupling, Pairing::all(coupling)?)));
            self.add(bilinear, "matrix", &parts.collect::<Result<Vec<_>>>()?)
        })
    }

    /// Routes some pairs of each of some couplings, in one kernel as far as they are direct.
    pub(super) fn add(
        &mut self,
        bilinear: &Bilinear,
        suffix: &str,
        parts: &[(&Coupling, Pairing)],
    ) -> Result<()> {
        let mut form = MatrixForm::new(bilinear, suffix);
        let mut is_needed = false;
        for (coupling, pairing) in parts.iter().filter(|(_, pairing)| !pairing.is_void()) {
            let restriction = match coupling.is_direct() {
                true => self.direct(coupling, pairing)?,
                false => self.mixed(bilinear, coupling, pairing)?,
            };
            form.write(pairing, restriction);
            is_needed = true;
        }
        self.forms.extend(is_needed.then(|| form.finish()));
        Ok(())
    }

    /// Adds a form that has found its own places.
    pub(super) fn push(&mut self, form: Form) {
        self.forms.push(form);
    }

    /// The operator that computes the values, with the constrained rows' ones last.
    pub(super) fn finish(mut self) -> Result<Operator> {
        if let Some(side) = self.sides.identity_rows().filter(|side| !side.constraints.is_empty()) {
            let mut places = Vec::new();
            for entry in side.constraints.entries() {
                places.extend(self.locate(entry, entry)?.map(|place| self.claim(place)));
            }
            self.forms.push(sparse::ones(sparse::listed(places, self.len)?));
        }
        let ghost_copies = self.sides.ghost_copies.clone();
        Ok(self.operator(ActiveVectors { ghost_copies, ..ActiveVectors::default() }))
    }

    /// The operator that adds to what a finished one has just computed. It exchanges nothing between
    /// ranks, which may each have another number of pieces.
    pub(super) fn finish_piece(self) -> Operator {
        self.operator(ActiveVectors::default())
    }

    fn operator(self, sides: ActiveVectors) -> Operator {
        let sides = ActiveVectors { output: Some(ActiveVector::free(self.len)), ..sides };
        Operator::from_forms(self.backend, self.forms, sides)
    }

    /// An entry's place, which must still go through [`Router::claim`].
    fn locate(&self, row: usize, column: usize) -> Result<Option<usize>> {
        match self.places {
            Places::Found(locate) => locate(row, column),
            Places::InTurn => Ok(Some(0)),
        }
    }

    fn claim(&mut self, place: usize) -> usize {
        self.next += 1;
        if matches!(self.places, Places::InTurn) { self.next - 1 } else { place }
    }

    /// The restriction that scatters each pair straight to its place.
    fn direct(&mut self, coupling: &Coupling, pairing: &Pairing) -> Result<Restriction> {
        let elements = coupling.test.elements();
        let pairs = pairing.pairs.len();
        let is_free =
            !coupling.test.addressing().constrained && !coupling.trial.addressing().constrained;
        let restriction = if is_free && matches!(self.places, Places::InTurn) {
            self.next += elements * pairs;
            Restriction::elementwise(elements, pairs, 1)?
                .embedded(self.next - elements * pairs, self.len)
        } else {
            let mut offsets = scatter_map(
                self.backend,
                elements,
                &pairing.pairs,
                self.len,
                |element, (test, trial)| {
                    let entries = coupling
                        .test
                        .entry(element, test, 0)
                        .zip(coupling.trial.entry(element, trial, 0));
                    entries.map_or(Ok(None), |(row, column)| self.locate(row, column))
                },
            )?;
            if matches!(self.places, Places::InTurn) {
                for offset in offsets.iter_mut().filter(|offset| **offset != Restriction::ABSENT) {
                    *offset = self.claim(0) as u32;
                }
            }
            Restriction::new(offsets, pairs, Layout::scalar(self.len))?
        };
        Ok(restriction.with_transform(signs(coupling, pairing)))
    }

    /// Where pairs may make several entries, or weighted ones: the restriction that scatters each to
    /// its first place of weight ±1. Only the pairs that have others are stored, for a sparse matrix to spread.
    fn mixed(
        &mut self,
        bilinear: &Bilinear,
        coupling: &Coupling,
        pairing: &Pairing,
    ) -> Result<Restriction> {
        let elements = coupling.test.elements();
        let pairs = pairing.pairs.len();
        ensure_map_fits(elements, 3 * pairs, self.len)?;
        if self.is_whole {
            let terms = (0..elements).map(|e| coupling.further_terms(self.constraints, e) as u128);
            ensure_host_memory(terms.sum::<u128>() * (TERM_BYTES / 2) as u128)?;
        }
        let mut offsets = vec![Restriction::ABSENT; elements * pairs];
        let mut slots = offsets.clone();
        let mut signs = vec![1; offsets.len()];
        let mut places = Vec::new();
        let mut sources = Vec::new();
        let mut weights = Vec::new();
        let mut found = Vec::new();
        let mut stored = 0;
        for (index, (offset, slot)) in offsets.iter_mut().zip(&mut slots).enumerate() {
            let element = index / pairs;
            let pair = pairing.pairs[index % pairs];
            coupling.entries(self.constraints, element, pair, |row, column, weight| {
                found.push((row, column, weight))
            });
            for (row, column, weight) in found.drain(..) {
                let Some(place) = self.locate(row, column)? else { continue };
                if *offset == Restriction::ABSENT && weight.abs() == 1.0 {
                    (*offset, signs[index]) = (self.claim(place) as u32, weight as i8);
                    continue;
                }
                if *slot == Restriction::ABSENT {
                    (*slot, stored) = (stored as u32, stored + 1);
                }
                places.push(self.claim(place));
                sources.push(*slot as usize);
                weights.push(weight);
            }
        }
        if stored > 0 {
            let rows = sparse::listed(places, self.len)?;
            let columns = sparse::listed(sources, stored)?;
            let mut form = MatrixForm::new(bilinear, "element_matrix");
            form.write(pairing, Restriction::new(slots, pairs, Layout::scalar(stored))?);
            let entries = (Computed::of(form.finish()), columns);
            self.forms.push(sparse::product(
                self.backend,
                "spread_entries",
                rows,
                entries,
                &weights,
            )?);
        }
        let signs = signs.contains(&-1).then(|| Transform::Signs(Arc::new(signs)));
        Ok(Restriction::new(offsets, pairs, Layout::scalar(self.len))?.with_transform(signs))
    }
}

/// Checks that `len` values can be reached by offsets, and that each element can have so many of those.
fn ensure_map_fits(elements: usize, offsets: usize, len: usize) -> Result<()> {
    checked_product("the number of values in a matrix", &[len], Restriction::MAX_NODES)?;
    // A backend keeps a copy in a form of its own.
    ensure_host_memory(2 * elements as u128 * offsets as u128 * size_of::<u32>() as u128)
}

/// The offsets that send each pair of each element to `place(element, pair)` among `len` values.
pub(super) fn scatter_map(
    backend: &Backend,
    elements: usize,
    pairs: &[(usize, usize)],
    len: usize,
    place: impl Fn(usize, (usize, usize)) -> Result<Option<usize>> + Sync,
) -> Result<Vec<u32>> {
    ensure_map_fits(elements, pairs.len(), len)?;
    let mut offsets = vec![0; elements * pairs.len()];
    let fill = |(element, offsets): (usize, &mut [u32])| -> Result<()> {
        for (offset, &pair) in offsets.iter_mut().zip(pairs) {
            *offset = place(element, pair)?.map_or(Restriction::ABSENT, |place| place as u32);
        }
        Ok(())
    };
    let first_error: Option<Error> = backend.threads().install(|| {
        offsets.par_chunks_mut(pairs.len()).enumerate().find_map_first(|chunk| fill(chunk).err())
    });
    first_error.map_or(Ok(offsets), Err)
}

/// The products of the pairs' signs, if either side has any.
fn signs(coupling: &Coupling, pairing: &Pairing) -> Option<Transform> {
    let sides = [&coupling.test, &coupling.trial];
    let sign = |restriction: &Restriction, element, node| match restriction.addressing().transform {
        Some(Transform::Signs(signs)) => signs[element * restriction.nodes() + node],
        _ => 1,
    };
    let of = |element| {
        pairing
            .pairs
            .iter()
            .map(move |&(i, j)| sign(sides[0], element, i) * sign(sides[1], element, j))
    };
    let is_signed = sides.iter().any(|restriction| restriction.addressing().transform.is_some());
    is_signed
        .then(|| Transform::Signs(Arc::new((0..coupling.test.elements()).flat_map(of).collect())))
}
