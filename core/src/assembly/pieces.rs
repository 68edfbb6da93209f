//! Computing a matrix's values a few elements at a time.
//!
//! The map from the entries of all element matrices to their places can be as large as the matrix.
//! Here each piece's part of it is made, used and dropped in turn.

use std::ops::Range;

use quadrille_base::Result;

use super::coupling::Bilinear;
use super::pairing::Pairing;
use super::routing::{Places, Router, TERM_BYTES};
use crate::plugin::Access;
use crate::{Operator, Vector};

/// A smaller piece would cost more to compile than its memory is worth.
const LEAST_BYTES: usize = 1 << 20;

/// The most that the core and a backend hold for an entry of an element's matrix, while they prepare its kernel.
const ENTRY_BYTES: usize = 32;

/// How the elements of an operator's terms are cut up.
pub(super) struct Pieces<'a> {
    operator: &'a Operator,
    /// Each term, with the elements of its pieces.
    terms: Vec<(Bilinear, Vec<Range<usize>>)>,
}

impl<'a> Pieces<'a> {
    /// Pieces that take about `bytes` each, or `None` if the whole operator takes no more.
    pub(super) fn new(operator: &'a Operator, bytes: usize) -> Result<Option<Self>> {
        let bytes = bytes.max(LEAST_BYTES);
        let mut whole = 0_usize;
        let mut terms = Vec::new();
        let (input, output) = operator.both_sides("assembly")?;
        let constraints = [&*output.constraints, &*input.constraints];
        for term in Bilinear::terms(operator)? {
            let mut mixed = term.couplings();
            let elements = term.form.domain.elements;
            let mut entries: usize = mixed.iter().map(Pairing::count).sum();
            mixed.retain(|coupling| !coupling.is_direct());
            entries += mixed.iter().map(Pairing::count).sum::<usize>();
            let size = |element| {
                let terms =
                    mixed.iter().map(|coupling| coupling.further_terms(constraints, element));
                ENTRY_BYTES * entries + TERM_BYTES * terms.sum::<usize>()
            };
            let grain = term.form.grain(operator.backend());
            let mut pieces = Vec::<Range<usize>>::new();
            let mut held = 0;
            for first in (0..elements).step_by(grain) {
                let next = first..elements.min(first + grain);
                let more: usize = next.clone().map(size).sum();
                match pieces.last_mut() {
                    Some(piece) if held + more <= bytes => {
                        (piece.end, held) = (next.end, held + more)
                    }
                    _ => {
                        pieces.push(next);
                        held = more;
                    }
                }
                whole = whole.saturating_add(more);
            }
            terms.push((term, pieces));
        }
        Ok((whole > bytes).then_some(Self { operator, terms }))
    }

    /// The `len` values of the matrix.
    #[track_caller]
    pub(super) fn values(&self, places: Places<'_>, len: usize) -> Result<Vector> {
        let backend = self.operator.backend();
        let router = || Router::new(self.operator, places, len);
        let mut values = router()?.finish()?.evaluate()?;
        for (term, pieces) in &self.terms {
            for elements in pieces {
                let form = term.form.piece(backend, &Vec::from_iter(elements.clone()))?;
                let mut router = router()?;
                router.add_whole(&Bilinear { form, ..term.clone() })?;
                router.finish_piece().run(None, Some(&mut values), Access::Update)?;
            }
        }
        Ok(values)
    }
}
