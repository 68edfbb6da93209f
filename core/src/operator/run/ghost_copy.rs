//! A passive vector as an apply must read it: with its ghosts, and under the constraints of a side.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use quadrille_base::Result;
use quadrille_comm::HaloDirection;
use quadrille_device::vector::HaloExchange;
use quadrille_element::restriction::Combinations;

use super::exchange::{InStep, Packed, packing};
use super::schedule::ActiveVector;
use super::stage::ensure_fits;
use super::ties::{Gather, Wanted};
use crate::operator::form::ScalarRef;
use crate::space::Data;
use crate::{Backend, Shared, Vector};

/// What is derived from a passive vector, which each apply brings up to date.
pub(crate) struct GhostCopy {
    pub source: Shared<Vector>,
    side: ActiveVector,
    /// The ghost vector's values.
    values: OnceLock<Shared<Vector>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Combinations of the source's entries, and last its completed copy if it has ties.
    gathers: Vec<Gather>,
    /// The versions of the source and the prescribed values when those were last computed.
    gathered: Option<[u64; 2]>,
    ghost_layout: Option<GhostState>,
}

struct GhostState {
    packed: Packed,
    /// Zero but for the ghosts, which packing would wipe.
    ghosts: HaloExchange,
    /// The versions of the source and the prescribed values when they were last packed.
    seen: Option<[u64; 2]>,
}

impl GhostCopy {
    /// The copy of `source`, if `side` spans ranks.
    pub(crate) fn new(source: &Shared<Vector>, side: ActiveVector) -> Option<Arc<Self>> {
        let spans_ranks = side.constraints.ghost_layout.is_some();
        spans_ranks.then(|| Self::with_gathers(source, side, Vec::new()))
    }

    /// The copy that stands in for an operator's input, whose scalars may have `combinations`.
    pub(crate) fn of_input(
        backend: &Backend,
        source: &Shared<Vector>,
        side: &ActiveVector,
        combinations: &[Combinations],
    ) -> Result<Arc<Self>> {
        let wanted = combinations.iter().cloned().map(Wanted::Combinations);
        let wanted = wanted.chain(side.constraints.has_ties().then_some(Wanted::Completion));
        let gathers = wanted.map(|wanted| Gather::new(backend, side, wanted));
        Ok(Self::with_gathers(source, side.clone(), gathers.collect::<Result<_>>()?))
    }

    fn with_gathers(
        source: &Shared<Vector>,
        side: ActiveVector,
        gathers: Vec<Gather>,
    ) -> Arc<Self> {
        let state = Mutex::new(State { gathers, ..State::default() });
        Arc::new(Self { source: source.clone(), side, values: OnceLock::new(), state })
    }

    /// Whether scalars read the source itself, so that there is nothing to bring up to date.
    pub(crate) fn is_idle(&self) -> bool {
        self.side.constraints.ghost_layout.is_none() && self.state.lock().gathers.is_empty()
    }

    /// The scalar that reads from the source what an `active` one reads from the input.
    pub(crate) fn scalar(&self, backend: &Backend, active: &ScalarRef) -> Result<ScalarRef> {
        if active.is_in_ghost_vector() {
            return Ok(active.with_data(&self.data(backend)?));
        }
        let serves = |gather: &&Gather| match &gather.wanted {
            Wanted::Combinations(rows) => active.combines(rows),
            _ => true,
        };
        match self.state.lock().gathers.iter().find(serves) {
            Some(gather) => Ok(active.with_data(&gather.data())),
            None => {
                let source = Data::Shared(self.source.clone(), "the state".into());
                active.with_data(&source).constrained(&self.side.constraints)
            }
        }
    }

    /// What scalars in the ghost vector read.
    pub(crate) fn data(&self, backend: &Backend) -> Result<Data> {
        Ok(Data::Shared(self.values(backend)?.clone(), "a field's ghosts".into()))
    }

    pub(crate) fn holds(&self, vector: &Shared<Vector>) -> bool {
        self.values.get().is_some_and(|values| values.is(vector))
            || self.state.lock().gathers.iter().any(|gather| gather.values.is(vector))
    }

    fn values(&self, backend: &Backend) -> Result<&Shared<Vector>> {
        if let Some(values) = self.values.get() {
            return Ok(values);
        }
        let len = self
            .side
            .constraints
            .ghost_layout
            .as_ref()
            .map_or(0, |ghost_layout| ghost_layout.len());
        let zeros = Shared::new(Vector::zeros(backend, len)?);
        Ok(self.values.get_or_init(|| zeros))
    }

    /// Collective.
    pub(super) fn refresh(&self, backend: &Backend) -> Result<InStep> {
        let source = self.source.read()?;
        ensure_fits(backend, "a passive field", &source, self.side.len)?;
        let constraints = &self.side.constraints;
        let prescribed =
            constraints.prescribed.as_ref().map(|data| data.read(backend)).transpose()?;
        let versions = [source.version(), prescribed.map_or(0, |values| values.version())];
        let State { gathers, gathered, ghost_layout } = &mut *self.state.lock();

        let mut is_changed = [f64::from(gathered.take() != Some(versions))];
        if let Some(ghost_layout) = &constraints.ghost_layout
            && gathers.iter().any(|gather| gather.wanted.is_collective(constraints))
        {
            ghost_layout.world.max(&mut is_changed)?;
        }
        if is_changed != [0.0] {
            for gather in gathers.iter_mut() {
                gather.run(backend, &source)?;
            }
        }
        *gathered = Some(versions);

        match gathers.last().filter(|gather| matches!(gather.wanted, Wanted::Completion)) {
            Some(copy) => {
                let copy = copy.values.read()?;
                self.refresh_ghosts(backend, ghost_layout, &copy, [copy.version(), versions[1]])
            }
            None => self.refresh_ghosts(backend, ghost_layout, &source, versions),
        }
    }

    /// A rank whose vector has not changed sends empty messages.
    fn refresh_ghosts(
        &self,
        backend: &Backend,
        state: &mut Option<GhostState>,
        source: &Vector,
        versions: [u64; 2],
    ) -> Result<InStep> {
        if state.is_none() {
            let forms = packing(Some(&self.side), HaloDirection::ToGhosts)?;
            if let Some(packed) =
                Packed::new(backend, Some(&self.side), HaloDirection::ToGhosts, &forms)?
            {
                let ghosts = HaloExchange::new(
                    backend,
                    packed.ghost_layout.clone(),
                    HaloDirection::ToGhosts,
                )?;
                *state = Some(GhostState { packed, ghosts, seen: None });
            }
        }
        let Some(GhostState { packed, ghosts, seen }) = state else { return Ok(Ok(())) };
        let is_changed = seen.take() != Some(versions);
        let outcome = if is_changed {
            packed.send(backend, Some(source))
        } else {
            packed.halo.send_no_change().map(Ok)
        }?;
        backend.synchronize()?;
        // SAFETY: the backend has just finished its work.
        let is_changed = unsafe { ghosts.receive() }? || is_changed;
        packed.halo.finish()?;
        if is_changed {
            let mut values = self.values(backend)?.write()?;
            values.copy_from(packed.halo.values())?;
            values.axpy(1.0, ghosts.values())?;
        }
        *seen = outcome.is_ok().then_some(versions);
        Ok(outcome)
    }
}

impl std::fmt::Debug for GhostCopy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("GhostCopy").finish_non_exhaustive()
    }
}
