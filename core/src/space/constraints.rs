//! Fixing, prescribing and tying the entries of a space.

use std::collections::BTreeMap;
use std::sync::Arc;

use quadrille_base::{Error, Result, ensure_size};
use quadrille_constraints::{Constraints, Data, Tie, ensure_entries};

use super::{GlobalNumbering, Space};
use crate::{Shared, Vector};

impl Space {
    /// The space with these entries of its vector fixed too, at zero unless values are prescribed. On
    /// several ranks, each gives entries of its own part.
    ///
    /// An operator reads a fixed entry's value in place of what its input holds there, and adds nothing
    /// to that entry of its output. If input and output have the same constraints, those rows are the
    /// identity's instead: yᵢ = xᵢ - gᵢ, where g is the prescribed value. Its diagonal and matrix agree.
    #[doc(alias = "Dirichlet", alias = "essential")]
    pub fn with_fixed(&self, entries: &[usize]) -> Result<Self> {
        ensure_entries(entries.iter().copied(), self.len)?;
        if let Some(entry) = entries.iter().find(|entry| !self.range().contains(entry)) {
            return Err(Error::bad_constraint(format!(
                "entry {entry} is not among this stacked space's own, {:?}; fix it before stacking",
                self.range()
            )));
        }
        let added = Constraints::new(entries.to_vec(), None, BTreeMap::new())?;
        self.constrained_by(added)
    }

    /// The space whose fixed entries take their values from `values`, which is as long as its vectors
    /// and may change between applies. It takes the place of any earlier vector. No space on that
    /// vector may have absent nodes.
    #[doc(alias = "Dirichlet", alias = "essential")]
    pub fn with_prescribed(&self, values: &Shared<Vector>) -> Result<Self> {
        ensure_size(
            "the length of the prescribed values",
            values.read()?.len(),
            "the space has",
            self.len,
        )?;
        let values = Data::Shared(values.clone(), "the prescribed values".into());
        Ok(Self {
            constraints: Arc::new(self.constraints.prescribing(Some(values))),
            ..self.clone()
        })
    }

    /// The entries that are fixed, in rising order.
    pub fn fixed_entries(&self) -> &[usize] {
        &self.constraints.fixed
    }

    /// The entries that are tied, in rising order.
    pub fn tied_entries(&self) -> impl Iterator<Item = usize> {
        self.constraints.ties.keys().copied()
    }

    pub(super) fn constrained_by(&self, mut added: Constraints) -> Result<Self> {
        added.threads = self.backend.as_ref().map(|own| own.threads().clone()).unwrap_or_default();
        Ok(Self {
            constraints: Constraints::merge(&self.constraints, &Arc::new(added))?,
            ..self.clone()
        })
    }

    /// The space with these ties too. An operator A becomes TᵀAT, where T fills in the tied entries,
    /// with rows of the identity for them as for fixed entries. An entry that is also fixed is only fixed.
    ///
    /// On several ranks, each ties entries of its own part; see [`Space::with_global_ties`].
    #[doc(alias = "MPC", alias = "hanging node")]
    pub fn with_ties(&self, ties: &[Tie]) -> Result<Self> {
        self.constrained_by(self.constraints.stating(ties, self.len)?)
    }

    /// As [`Space::with_ties`], for entries of any rank. They are numbered through the ranks' vectors in
    /// turn, and a tie may be given by any rank, or by several. Collective.
    pub fn with_global_ties(&self, ties: &[Tie]) -> Result<Self> {
        let numbering = GlobalNumbering::new(self.len, self.constraints.ghost_layout.as_deref())?;
        let Some(world) = &numbering.world else { return self.with_ties(ties) };
        let added = self.constraints.stating_globally(ties, &numbering, world)?;
        let tied = self.constrained_by(added)?;
        // A ring is refused now, and not by the first apply.
        tied.constraints.resolved_across_ranks(&numbering)?;
        Ok(tied)
    }
}
