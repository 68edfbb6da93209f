//! Entries that are not unknowns.

pub mod ties;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use quadrille_base::{Error, Result, ensure_host_memory, ensure_size};
use quadrille_comm::GhostLayout;
use quadrille_device::Vector;
use quadrille_device::plugin::Threads;
use quadrille_element::restriction::Terms;
use quadrille_element::{Restriction, parallel};

use self::ties::{RemoteTerms, insert_tie, resolve_chains, shifted};
use crate::Data;

/// The constraints on one vector.
#[derive(Debug, Default)]
pub struct Constraints {
    /// Sorted, and distinct.
    pub fixed: Vec<usize>,
    pub prescribed: Option<Data>,
    /// Whether values were prescribed, and have been left out for a derivative or a transpose.
    pub has_dropped_values: bool,
    /// No tied entry is fixed, or appears among the terms. The terms are whole only if `remote` is empty.
    pub ties: BTreeMap<usize, Terms>,
    /// The ties as they were given. Fixing an entry later cuts the chains that ran through it.
    pub stated: BTreeMap<usize, Terms>,
    /// Their terms on other ranks, by rising id.
    pub remote: Vec<RemoteTerms>,
    /// How the vector continues on other ranks, if it does.
    pub ghost_layout: Option<Arc<GhostLayout>>,
    /// What restrictions have become under these constraints, so that operators share their offsets.
    applied: Mutex<Vec<(Restriction, Vec<Restriction>)>>,
    /// The threads that mark those: the backend's, once that is known.
    pub threads: Threads,
}

impl PartialEq for Constraints {
    fn eq(&self, other: &Self) -> bool {
        let ids = |of: &Self| Vec::from_iter(of.remote.iter().map(|set| set.id));
        self.fixed == other.fixed && self.ties == other.ties && ids(self) == ids(other)
    }
}

impl Constraints {
    pub fn new(
        mut fixed: Vec<usize>,
        prescribed: Option<Data>,
        mut ties: BTreeMap<usize, Terms>,
    ) -> Result<Self> {
        fixed.sort_unstable();
        fixed.dedup();
        ties.retain(|entry, _| fixed.binary_search(entry).is_err());
        Ok(Self {
            fixed,
            prescribed,
            has_dropped_values: false,
            ties: resolve_chains(ties.clone())?,
            stated: ties,
            remote: Vec::new(),
            ghost_layout: None,
            applied: Mutex::default(),
            threads: Threads::default(),
        })
    }

    pub fn with_ghost_layout(self, ghost_layout: Option<Arc<GhostLayout>>) -> Self {
        Self { ghost_layout, ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.fixed.is_empty() && !self.has_ties()
    }

    /// The fixed entries, then the tied ones.
    pub fn entries(&self) -> impl Iterator<Item = usize> {
        self.fixed.iter().chain(self.ties.keys()).copied()
    }

    pub fn contains(&self, entry: usize) -> bool {
        self.fixed.binary_search(&entry).is_ok() || self.ties.contains_key(&entry)
    }

    /// Whether each of the vector's `len` entries is tied.
    pub fn tied_flags(&self, len: usize) -> Result<Vec<bool>> {
        flags(self.ties.keys(), len)
    }

    /// The constraints of two spaces on one vector: whatever either fixes or ties.
    ///
    /// Where one of them says it all, that very one is returned. Operators then go on sharing the restrictions
    /// that it has already marked.
    pub fn merge(a: &Arc<Self>, b: &Arc<Self>) -> Result<Arc<Self>> {
        let prescribed = a.common_prescribed(b)?;
        let ghost_layout = a.common_ghost_layout(b)?;
        if a.includes(b) {
            return Ok(a.clone());
        }
        if b.includes(a) {
            return Ok(b.clone());
        }
        let fixed = [&a.fixed[..], &b.fixed].concat();
        // Chains are resolved afresh from the ties as stated, since an entry that the other fixes cuts them.
        let mut ties = a.stated.clone();
        for (&entry, terms) in &b.stated {
            insert_tie(&mut ties, entry, terms.clone())?;
        }
        let mut remote = [&a.remote[..], &b.remote].concat();
        remote.sort_by_key(|set| set.id);
        remote.dedup_by_key(|set| set.id);
        let threads = b.threads.clone();
        Ok(Arc::new(Self { remote, ghost_layout, threads, ..Self::new(fixed, prescribed, ties)? }))
    }

    /// Whether `other` adds nothing to these, given that the two do not contradict each other.
    fn includes(&self, other: &Self) -> bool {
        (other.is_empty() || self == other)
            && (self.prescribed.is_some() || other.prescribed.is_none())
            && (self.ghost_layout.is_some() || other.ghost_layout.is_none())
    }

    /// The prescribed values of whichever has any.
    fn common_prescribed(&self, other: &Self) -> Result<Option<Data>> {
        match (&self.prescribed, &other.prescribed) {
            (Some(own), Some(others)) if own != others => Err(Error::bad_constraint(
                "two spaces on one vector take prescribed values from different vectors; give both the same one",
            )),
            (own, others) => Ok(own.as_ref().or(others.as_ref()).cloned()),
        }
    }

    /// The ghosts of whichever has any.
    fn common_ghost_layout(&self, other: &Self) -> Result<Option<Arc<GhostLayout>>> {
        match (&self.ghost_layout, &other.ghost_layout) {
            (Some(own), Some(others)) if !Arc::ptr_eq(own, others) && own != others => {
                Err(Error::wrong_ranks(
                    "two spaces on one vector were distributed apart; derive both from one distributed space",
                ))
            }
            (own, others) => Ok(own.as_ref().or(others.as_ref()).cloned()),
        }
    }

    /// The same entries, with zero prescribed at each.
    pub fn homogeneous(self: &Arc<Self>) -> Arc<Self> {
        if self.prescribed.is_none() { self.clone() } else { Arc::new(self.prescribing(None)) }
    }

    /// The same constraints, with the tied entries fixed instead.
    pub fn ties_fixed(self: &Arc<Self>) -> Result<Arc<Self>> {
        if !self.has_ties() {
            return Ok(self.clone());
        }
        let fixed = Self::new(self.entries().collect(), self.prescribed.clone(), BTreeMap::new())?;
        Ok(Arc::new(fixed.with_ghost_layout(self.ghost_layout.clone())))
    }

    pub fn prescribing(&self, prescribed: Option<Data>) -> Self {
        let applied = Mutex::new(self.applied.lock().clone());
        Self {
            fixed: self.fixed.clone(),
            has_dropped_values: prescribed.is_none(),
            prescribed,
            ties: self.ties.clone(),
            stated: self.stated.clone(),
            remote: self.remote.clone(),
            ghost_layout: self.ghost_layout.clone(),
            applied,
            threads: self.threads.clone(),
        }
    }

    /// The same constraints as those of space number `place` in a stack, where it starts at `shift`
    /// and the values are `prescribed`.
    pub fn stacked(&self, place: usize, shift: usize, prescribed: Option<Data>) -> Result<Self> {
        let ties = self.stated.iter().map(|(entry, old)| (entry + shift, shifted(old, shift)));
        let fixed = self.fixed.iter().map(|entry| entry + shift).collect();
        let mut remote = Vec::from_iter(self.remote.iter().map(|set| set.stacked(place, shift)));
        remote.sort_by_key(|set| set.id);
        Ok(Self {
            remote,
            threads: self.threads.clone(),
            ..Self::new(fixed, prescribed, ties.collect())?
        })
    }

    /// Gives the fixed and tied entries of `x` their values, if no tie reaches another rank.
    pub fn complete_on_host(&self, x: &mut Vector) -> Result<()> {
        let Self { fixed, prescribed, ties, .. } = self;
        let prescribed = prescribed.as_ref().map(|data| data.read(x.backend())).transpose()?;
        let prescribed = prescribed.as_ref().map(|values| values.read()).transpose()?;
        let len = prescribed.as_ref().map_or(x.len(), |values| values.len());
        ensure_size("the length of the prescribed values", len, "the space has", x.len())?;
        let mut x = x.read_write()?;
        for &entry in fixed {
            x[entry] = prescribed.as_ref().map_or(0.0, |values| values[entry]);
        }
        for (&entry, terms) in ties {
            x[entry] = terms.iter().map(|&(other, weight)| weight * x[other]).sum();
        }
        Ok(())
    }

    /// A restriction with the fixed entries marked: whole, or one for each component.
    pub fn apply(&self, restriction: &Restriction) -> Result<Vec<Restriction>> {
        if self.fixed.is_empty() {
            return Ok(vec![restriction.clone()]);
        }
        let mut applied = self.applied.lock();
        if let Some((_, parts)) = applied.iter().find(|(other, _)| other.is(restriction)) {
            return Ok(parts.clone());
        }
        let is_fixed = flags(&self.fixed, restriction.vector_len())?;
        let is_large = restriction.elements() * restriction.nodes() > parallel::TASK;
        let parts = self.threads.install_apart(is_large, || restriction.constrained(&is_fixed))?;
        // Spaces on faces come and go, and must not be kept alive for ever.
        if applied.len() == 64 {
            applied.remove(0);
        }
        applied.push((restriction.clone(), parts.clone()));
        Ok(parts)
    }
}

/// Whether each of `len` entries is among `entries`.
fn flags<'a>(entries: impl IntoIterator<Item = &'a usize>, len: usize) -> Result<Vec<bool>> {
    ensure_host_memory(len as u128)?;
    let mut flags = parallel::zeroed(len);
    for &entry in entries {
        flags[entry] = true;
    }
    Ok(flags)
}

pub fn ensure_entries(mut entries: impl Iterator<Item = usize>, len: usize) -> Result<()> {
    entries.find(|&entry| entry >= len).map_or(Ok(()), |entry| {
        Err(Error::bad_constraint(format!(
            "entry {entry} cannot be constrained: the space has {len}, counted from 0"
        )))
    })
}
