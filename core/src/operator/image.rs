//! A passive vector as an apply must read it: with its ghosts, and under the constraints of a side.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::exchange::{InStep, Packed, packing};
use super::form::{Data, Tap};
use super::schedule::Side;
use super::stage::ensure_fits;
use super::ties::{Gather, Wanted};
use crate::parallel::{Courier, Direction};
use crate::restriction::Combinations;
use crate::{Backend, Result, Shared, Vector};

/// What is derived from a passive vector, which each apply brings up to date.
pub(crate) struct Image {
    pub source: Shared<Vector>,
    side: Side,
    /// The border's values.
    values: OnceLock<Shared<Vector>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Combinations of the source's entries, and last its completed copy if it has ties.
    gathers: Vec<Gather>,
    /// The stamps of the source and the prescribed values when those were last computed.
    gathered: Option<[u64; 2]>,
    border: Option<BorderState>,
}

struct BorderState {
    packed: Packed,
    /// Zero but for the ghosts, which packing would wipe.
    ghosts: Courier,
    /// The stamps of the source and the prescribed values when they were last packed.
    seen: Option<[u64; 2]>,
}

impl Image {
    /// The image of `source`, if `side` spans ranks.
    pub(crate) fn new(source: &Shared<Vector>, side: Side) -> Option<Arc<Self>> {
        let spans_ranks = side.constraints.border.is_some();
        spans_ranks.then(|| Self::with_gathers(source, side, Vec::new()))
    }

    /// The image that stands in for an operator's input, whose taps may have `combinations`.
    pub(super) fn of_input(
        backend: &Backend,
        source: &Shared<Vector>,
        side: &Side,
        combinations: &[Combinations],
    ) -> Result<Arc<Self>> {
        let wanted = combinations.iter().cloned().map(Wanted::Combinations);
        let wanted = wanted.chain(side.constraints.has_ties().then_some(Wanted::Completion));
        let gathers = wanted.map(|wanted| Gather::new(backend, side, wanted));
        Ok(Self::with_gathers(source, side.clone(), gathers.collect::<Result<_>>()?))
    }

    fn with_gathers(source: &Shared<Vector>, side: Side, gathers: Vec<Gather>) -> Arc<Self> {
        let state = Mutex::new(State { gathers, ..State::default() });
        Arc::new(Self { source: source.clone(), side, values: OnceLock::new(), state })
    }

    /// Whether taps read the source itself, so that there is nothing to bring up to date.
    pub(super) fn is_idle(&self) -> bool {
        self.side.constraints.border.is_none() && self.state.lock().gathers.is_empty()
    }

    /// The tap that reads from the source what an `active` one reads from the input.
    pub(super) fn tap(&self, backend: &Backend, active: &Tap) -> Result<Tap> {
        if active.is_on_border() {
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

    /// What taps on the border read.
    pub(crate) fn data(&self, backend: &Backend) -> Result<Data> {
        Ok(Data::Shared(self.values(backend)?.clone(), "a field's border".into()))
    }

    pub(super) fn holds(&self, vector: &Shared<Vector>) -> bool {
        self.values.get().is_some_and(|values| values.is(vector))
            || self.state.lock().gathers.iter().any(|gather| gather.values.is(vector))
    }

    fn values(&self, backend: &Backend) -> Result<&Shared<Vector>> {
        if let Some(values) = self.values.get() {
            return Ok(values);
        }
        let len = self.side.constraints.border.as_ref().map_or(0, |border| border.len());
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
        let stamps = [source.stamp(), prescribed.map_or(0, |values| values.stamp())];
        let State { gathers, gathered, border } = &mut *self.state.lock();

        let mut is_changed = [f64::from(gathered.take() != Some(stamps))];
        if let Some(border) = &constraints.border
            && gathers.iter().any(|gather| gather.wanted.is_collective(constraints))
        {
            border.world.max(&mut is_changed)?;
        }
        if is_changed != [0.0] {
            for gather in gathers.iter_mut() {
                gather.run(backend, &source)?;
            }
        }
        *gathered = Some(stamps);

        match gathers.last().filter(|gather| matches!(gather.wanted, Wanted::Completion)) {
            Some(copy) => {
                let copy = copy.values.read()?;
                self.refresh_border(backend, border, &copy, [copy.stamp(), stamps[1]])
            }
            None => self.refresh_border(backend, border, &source, stamps),
        }
    }

    /// A rank whose vector has not changed sends empty messages.
    fn refresh_border(
        &self,
        backend: &Backend,
        state: &mut Option<BorderState>,
        source: &Vector,
        stamps: [u64; 2],
    ) -> Result<InStep> {
        if state.is_none() {
            let forms = packing(Some(&self.side), Direction::ToGhosts)?;
            if let Some(packed) =
                Packed::new(backend, Some(&self.side), Direction::ToGhosts, &forms)?
            {
                let ghosts = Courier::new(backend, packed.border.clone(), Direction::ToGhosts)?;
                *state = Some(BorderState { packed, ghosts, seen: None });
            }
        }
        let Some(BorderState { packed, ghosts, seen }) = state else { return Ok(Ok(())) };
        let is_changed = seen.take() != Some(stamps);
        let outcome = if is_changed {
            packed.lend(backend, Some(source))
        } else {
            packed.courier.send_no_change().map(Ok)
        }?;
        backend.synchronize()?;
        // SAFETY: the backend has just finished its work.
        let is_changed = unsafe { ghosts.receive() }? || is_changed;
        packed.courier.finish()?;
        if is_changed {
            let mut values = self.values(backend)?.write()?;
            values.copy_from(packed.courier.values())?;
            values.axpy(1.0, ghosts.values())?;
        }
        *seen = outcome.is_ok().then_some(stamps);
        Ok(outcome)
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Image").finish_non_exhaustive()
    }
}
