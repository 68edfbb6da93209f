//! PᵀAP: an operator on a space of lower order.
//!
//! Each active scalar reads the coarse space's nodes in place of the fine one's. That is the whole product
//! on an element where the interpolant meets the fine constraints. The other elements run as a piece
//! that also reads what the constraints change at the fine nodes, as combinations of coarse entries.

use std::collections::BTreeMap;
use std::sync::Arc;

use quadrille_base::{Result, ensure_size};
use quadrille_element::restriction::{Combinations, Terms};

use super::coarse_reads::lowering;
use super::interpolant::Interpolant;
use crate::operator::form::piece::Replacements;
use crate::operator::form::{Form, ScalarRef, sparse};
use crate::operator::run::schedule::{ActiveVector, ActiveVectors};
use crate::operator::{GhostCopy, Operator, transfer};
use crate::space::{Constraints, merged};
use crate::{Restriction, Shared, Space, Vector};

/// A change with no more weight than this in all does not slow multigrid if it is left out.
const SLIGHT: f64 = 0.1;

impl Operator {
    /// The Galerkin restriction Pᵀ A P of this operator to a space of lower order, where P is
    /// [`Operator::interpolation`] from `coarse` to `fine`. It keeps this operator's points and shares
    /// its stored factors. Every active field must be in `fine`, or on a part of it, and every
    /// function of `coarse`, constraints aside, must be one of `fine`. Collective.
    ///
    /// The entries that `coarse` constrains get rows of the identity. The two spaces and the operator may
    /// have any constraints. Where the coarse ones do not imply the others, elements cost as on `fine`.
    pub fn coarsen(&self, fine: &Space, coarse: &Space) -> Result<Self> {
        self.galerkin_product(fine, coarse, 0.0)
    }

    /// As [`Operator::coarsen`], leaving out what constraints change only slightly, as a wall that curves
    /// between coarse nodes does. That is near enough for multigrid.
    #[doc(hidden)]
    pub fn coarsen_nearly(&self, fine: &Space, coarse: &Space) -> Result<Self> {
        self.galerkin_product(fine, coarse, SLIGHT)
    }

    fn galerkin_product(&self, fine: &Space, coarse: &Space, negligible: f64) -> Result<Self> {
        let mut sides = self.coarse_sides(fine, coarse)?;
        let (input, output) = self.both_sides("a coarse operator")?;
        let galerkin =
            Galerkin { interpolant: Interpolant::new(coarse, fine)?, fine, coarse, negligible };
        let mut pieces = PieceBuilder::new(self, &galerkin, input)?;
        let changes =
            [galerkin.changes(&input.constraints)?, galerkin.changes(&output.constraints)?];
        let mut forms = Vec::new();
        for form in self.planned().iter().map(Form::active_part) {
            let elements = pieces.elements(&form, &changes);
            if elements.len() + form.skipped.len() < form.domain.elements || elements.is_empty() {
                let rest = form.without(&elements);
                forms.push(rest.rewritten(lowering(&rest, fine, coarse), |_| Ok(None))?);
            }
            if !elements.is_empty() {
                forms.push(pieces.form(&form.piece(&self.backend, &elements)?, &changes)?);
            }
        }
        forms.extend(pieces.identity_rows()?);
        pieces.finish(&mut forms, &mut sides)?;
        galerkin.interpolant.ensure_exact()?;
        Ok(self.with_planned(forms, sides))
    }

    /// As [`Operator::coarsen`], under the constraints of `coarse` alone. That is the product if they
    /// imply this operator's, and near enough for multigrid if they are the same conditions at a lower order.
    #[doc(hidden)]
    pub fn with_coarse_basis(&self, fine: &Space, coarse: &Space) -> Result<Self> {
        if !self.sides.combinations.is_empty() {
            return self.coarsen(fine, coarse);
        }
        let sides = self.coarse_sides(fine, coarse)?;
        let forms = self.planned().iter().map(Form::active_part);
        let forms = forms.map(|form| form.rewritten(lowering(&form, fine, coarse), |_| Ok(None)));
        Ok(self.with_planned(forms.collect::<Result<_>>()?, sides))
    }

    fn coarse_sides(&self, fine: &Space, coarse: &Space) -> Result<ActiveVectors> {
        let (input, output) = self.both_sides("a coarse operator")?;
        let what = "the vector length of the fine space";
        ensure_size(what, fine.len(), "the operator's input has", input.len)?;
        ensure_size(what, fine.len(), "the operator's output has", output.len)?;
        transfer::ensure_alike(coarse, fine)?;
        let side = ActiveVector { len: coarse.len(), constraints: coarse.constraints.clone() };
        Ok(ActiveVectors {
            input: Some(side.clone()),
            output: Some(side),
            combinations: Vec::new(),
            ..self.sides.clone()
        })
    }
}

/// By global number, what constraints add to the interpolant at the constrained entries of the fine
/// vector that this rank's elements can reach.
type Changes = BTreeMap<usize, Terms>;

/// Rows of P and of what is made from it, in global numbers of the coarse vector. All is collective.
struct Galerkin<'a> {
    interpolant: Interpolant<'a>,
    fine: &'a Space,
    coarse: &'a Space,
    /// The sum of weights up to which a change is dropped.
    negligible: f64,
}

impl Galerkin<'_> {
    /// The values of a coarse function at some of this rank's fine entries.
    fn interpolated(&self, entries: &[usize]) -> Result<Vec<Terms>> {
        let numbering = &self.interpolant.from.numbering;
        let constraints = &self.coarse.constraints;
        let mut rows = self.interpolant.rows(entries)?;
        constraints.substitute_ties(numbering, &mut rows)?;
        if constraints.prescribed.is_none() {
            constraints.drop_fixed(numbering, &mut rows)?;
        }
        Ok(rows)
    }

    /// Multiplies `rows` over the fine vector by P.
    fn times_prolongation(&self, rows: &mut [Terms]) -> Result<()> {
        self.interpolant.to.numbering.substitute(rows, |entries| {
            let row = |(row, &entry): (Terms, &usize)| {
                Some(if self.fine.constraints.contains(entry) { Vec::new() } else { row })
            };
            Ok(self.interpolated(entries)?.into_iter().zip(entries).map(row).collect())
        })
    }

    /// What `rows` give for P x, where an operator reads that under these `constraints`.
    fn as_read(&self, constraints: &Constraints, rows: &mut [Terms]) -> Result<()> {
        constraints.eliminate(&self.interpolant.to.numbering, rows)?;
        self.times_prolongation(rows)
    }

    fn changes(&self, constraints: &Constraints) -> Result<Changes> {
        let fine = &self.interpolant.to;
        let is_constrained =
            |entry: &usize| constraints.contains(*entry) || self.fine.constraints.contains(*entry);
        let own = constraints.entries().chain(self.fine.constraints.entries());
        let own = own.map(|entry| fine.numbering.own.start + entry);
        fine.numbering.fetch(own.chain(fine.ghost_layout.iter().copied()), |asked| {
            let entries = Vec::from_iter(asked.iter().copied().filter(is_constrained));
            let mut read = fine.numbering.unit_rows(entries.iter().copied());
            self.as_read(constraints, &mut read)?;
            let mut changes =
                read.into_iter().zip(self.interpolated(&entries)?).map(|(mut read, plain)| {
                    read.extend(plain.into_iter().map(|(number, weight)| (number, -weight)));
                    let change = merged(read);
                    let size: f64 = change.iter().map(|term| term.1.abs()).sum();
                    if size <= self.negligible { Vec::new() } else { change }
                });
            Ok(asked
                .iter()
                .map(|e| if is_constrained(e) { changes.next() } else { None })
                .collect())
        })
    }
}

/// Builds the forms of the elements on which constraints matter.
struct PieceBuilder<'a> {
    operator: &'a Operator,
    galerkin: &'a Galerkin<'a>,
    /// The combinations that their scalars read, as far as they are known.
    rows: Vec<Terms>,
    /// It stands for `rows` in their restrictions until all are known.
    marker: Combinations,
    /// Where each of the operator's own combinations starts in `rows`, for its input and its output.
    inherited: Vec<[usize; 2]>,
    /// What the operator reads from an input of zeros, if it has prescribed values.
    prescribed: Option<Arc<GhostCopy>>,
}

impl<'a> PieceBuilder<'a> {
    fn new(
        operator: &'a Operator,
        galerkin: &'a Galerkin<'a>,
        input: &ActiveVector,
    ) -> Result<Self> {
        let Operator { backend, sides, .. } = operator;
        let mut rows = Vec::new();
        let mut inherited = Vec::new();
        for old in &sides.combinations {
            let mut starts = [0; 2];
            for (start, side) in starts.iter_mut().zip(sides.input.iter().chain(&sides.output)) {
                *start = rows.len();
                rows.extend_from_slice(old);
                galerkin.as_read(&side.constraints, &mut rows[*start..])?;
            }
            inherited.push(starts);
        }
        let of_zeros = |_| {
            let zeros = Shared::new(Vector::zeros(backend, input.len)?);
            GhostCopy::of_input(backend, &zeros, input, &sides.combinations)
        };
        let prescribed = input.constraints.prescribed.as_ref().map(of_zeros).transpose()?;
        Ok(Self { operator, galerkin, rows, marker: Arc::default(), inherited, prescribed })
    }

    /// The elements of a form that need a piece.
    fn elements(&self, form: &Form, [input, output]: &[Changes; 2]) -> Vec<usize> {
        if form.has_combinations() {
            return Vec::from_iter(
                (0..form.domain.elements).filter(|e| form.skipped.binary_search(e).is_err()),
            );
        }
        let fine = &self.galerkin.interpolant.to;
        let is_affine = self.prescribed.is_some();
        let read = form.elements_at(&form.inputs, |restriction, entry| {
            input
                .get(&fine.number(restriction, entry))
                .is_some_and(|row| is_affine || !row.is_empty())
        });
        let written = form.elements_at(&form.outputs, |restriction, entry| {
            output.get(&fine.number(restriction, entry)).is_some_and(|row| !row.is_empty())
        });
        crate::space::distinct(read.into_iter().chain(written))
    }

    /// The coarse form of a piece of the fine operator.
    fn form(&mut self, piece: &Form, changes: &[Changes; 2]) -> Result<Form> {
        let Galerkin { fine, coarse, interpolant, .. } = self.galerkin;
        let Self { operator, rows, marker, inherited, prescribed, .. } = self;
        let mut lower = lowering(piece, fine, coarse);
        let mut known: [Replacements<Restriction, Option<Restriction>>; 2] = Default::default();
        let expand = |scalar: &ScalarRef, side: usize| {
            let old = scalar.active_restriction().expect("the scalar is active");
            if let Some(at) =
                operator.sides.combinations.iter().position(|own| scalar.combines(own))
            {
                let start = inherited[at][side];
                let moved = old.embedded(start, start + old.vector_len()).combining(marker);
                return Ok(vec![(1.0, scalar.with_restriction(|_| Ok(moved))?)]);
            }
            let mut sum = lower(scalar, side)?;
            let change = |entry| changes[side].get(&interpolant.to.number(old, entry));
            let changed = known[side].of(old, || {
                let is_changed = |entry| change(entry).is_some_and(|row| !row.is_empty());
                let (new, entries) = old.compacted(rows.len(), marker, is_changed)?;
                rows.extend(
                    entries.iter().map(|&entry| change(entry).cloned().unwrap_or_default()),
                );
                Ok((!entries.is_empty()).then_some(new))
            })?;
            if let Some(changed) = changed {
                sum.push((1.0, scalar.with_restriction(|_| Ok(changed))?));
            }
            Ok(sum)
        };
        piece.rewritten(expand, |scalar| {
            prescribed
                .as_ref()
                .map(|ghost_copy| ghost_copy.scalar(&operator.backend, scalar))
                .transpose()
        })
    }

    /// The operator's rows of the identity that P does not leave out.
    fn identity_rows(&mut self) -> Result<Vec<Form>> {
        let Galerkin { fine, interpolant, .. } = self.galerkin;
        let side = self.operator.sides.identity_rows();
        let entries = side.iter().flat_map(|side| side.constraints.entries());
        let entries = entries.filter(|&entry| !fine.constraints.contains(entry));
        let entries = crate::space::distinct(entries);
        let mut prolonged = interpolant.to.numbering.unit_rows(entries.iter().copied());
        self.galerkin.times_prolongation(&mut prolonged)?;
        let Some(ActiveVector { len, constraints }) = side else { return Ok(Vec::new()) };
        let is_kept = |entry| entries.binary_search(&entry).is_ok();
        let mut forms = Vec::new();
        for form in sparse::identity_rows(constraints, *len, is_kept)? {
            let old = form.outputs[0].active_restriction().expect("the output is active");
            let (new, own) = old.compacted(self.rows.len(), &self.marker, |_| true)?;
            let row = |entry| prolonged[entries.partition_point(|&other| other < entry)].clone();
            self.rows.extend(own.into_iter().map(row));
            let change = |scalar: &ScalarRef| scalar.with_restriction(|_| Ok(new.clone()));
            forms.push(form.map_active(change, change)?);
        }
        Ok(forms)
    }

    /// Gives the forms their combinations, and the sides what those need.
    fn finish(self, forms: &mut [Form], sides: &mut ActiveVectors) -> Result<()> {
        sides.ghost_copies.extend(self.prescribed.filter(|ghost_copy| !ghost_copy.is_idle()));
        if !self.galerkin.interpolant.to.numbering.any(!self.rows.is_empty())? {
            return Ok(());
        }
        let rows = Arc::new(self.rows);
        for form in forms {
            let scalars = form.inputs.iter_mut().chain(&mut form.outputs);
            for scalar in scalars.filter(|scalar| scalar.combines(&self.marker)) {
                *scalar = scalar
                    .with_restriction(|old| Ok(old.embedded(0, rows.len()).combining(&rows)))?;
            }
        }
        sides.combinations.push(rows);
        Ok(())
    }
}
