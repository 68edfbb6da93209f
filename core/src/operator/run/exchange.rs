//! An apply across ranks: the ghost vector's values travel while the other elements run.

use std::ops::Range;
use std::sync::Arc;

use super::form::{Domain, Form, FormBuilder, Nodes, ScalarRef};
use super::geometry::Route;
use super::schedule::{ActiveVector, ActiveVectors, sum};
use super::sparse::listed;
use super::stage::Stage;
use crate::parallel::{GhostLayout, HaloDirection};
use crate::plugin::{Access, Reduction};
use crate::space::Data;
use crate::vector::HaloExchange;
use crate::{Backend, Error, Quantity, Result, Vector};

/// The outcome of work that has sent and received all its messages, even if it failed. The ranks can
/// then go on.
pub(super) type InStep = Result<()>;

/// The form that fills a ghost vector's copies from a side's vector, or adds them to it, if the side has a ghost vector.
pub(super) fn packing(side: Option<&ActiveVector>, direction: HaloDirection) -> Result<Vec<Form>> {
    let Some((side, ghost_layout)) =
        side.and_then(|side| Some((side, side.constraints.ghost_layout.as_ref()?)))
    else {
        return Ok(Vec::new());
    };
    let entries = ghost_layout.entries(ghost_layout.components);
    let scalar =
        |restriction| Nodes::plain(Data::Active, restriction, [1; 3]).scalar(0, Quantity::Value, 0);
    let near =
        scalar(listed(entries.clone().map(|[place, _]| place), ghost_layout.len())?.marked(true));
    let far = scalar(listed(entries.map(|[_, entry]| entry), side.len)?);
    let (name, from, to) = match direction {
        HaloDirection::ToGhosts => ("pack", far, near),
        HaloDirection::ToOwners => ("unpack", near, far),
    };
    let count = ghost_layout.copies.len() * ghost_layout.components;
    let mut form = FormBuilder::new(name, Domain::new(count, [1; 3]));
    let value = form.read(from, "x");
    form.write(to, "y", value);
    Ok(vec![form.finish()])
}

/// A ghost vector, and the kernels of its [`packing`].
pub(super) struct Packed {
    pub ghost_layout: Arc<GhostLayout>,
    stages: Vec<Stage>,
    pub halo: HaloExchange,
}

impl Packed {
    /// Constraints act here, so that ghosts need not know of them.
    pub(super) fn new(
        backend: &Backend,
        side: Option<&ActiveVector>,
        direction: HaloDirection,
        forms: &[Form],
    ) -> Result<Option<Self>> {
        let Some(ghost_layout) = side.and_then(|side| side.constraints.ghost_layout.clone()) else {
            return Ok(None);
        };
        let sides = ActiveVectors {
            input: side.cloned(),
            output: side.cloned(),
            ..ActiveVectors::default()
        };
        let stage =
            |form| Stage::new(backend, &sides.constrain(form)?, Route::Sweeps, &mut Vec::new());
        let stages = forms.iter().map(stage).collect::<Result<_>>()?;
        Ok(Some(Self {
            stages,
            halo: HaloExchange::new(backend, ghost_layout.clone(), direction)?,
            ghost_layout,
        }))
    }

    /// Fills the copies from `x`, and starts those that are sent on their way. If a refused point
    /// has spoilt `x`, NaNs go instead.
    pub(super) fn send(&mut self, backend: &Backend, x: Option<&Vector>) -> Result<InStep> {
        let values = self.halo.values_mut()?;
        let packed = sum(backend, &mut self.stages, x, values, Access::Overwrite);
        let outcome = match packed.and_then(|()| values.check()) {
            Err(error @ Error::PointFailure { .. }) => values.fill(f64::NAN).map(|()| Err(error)),
            other => other.map(Ok),
        }?;
        self.halo.send().map(|()| outcome)
    }

    /// Starts the ghosts' sums on their way. An integral, which every rank gets, takes the `outcome` too.
    fn send_sums(&mut self, outcome: InStep) -> Result<InStep> {
        if self.ghost_layout.first.is_some() {
            return self.halo.send().map(|()| outcome);
        }
        let mut sums = self.halo.values_mut()?.read_write()?;
        Ok(self.ghost_layout.world.reduce(&mut sums, Reduction::Sum, outcome))
    }
}

/// Whether a form's active inputs, and its active outputs, are in a ghost vector.
fn crossings(form: &Form) -> [bool; 2] {
    let crosses = |scalar: &ScalarRef| scalar.is_active() && scalar.is_in_ghost_vector();
    [&form.inputs, &form.outputs].map(|scalars| scalars.iter().any(crosses))
}

/// What an apply needs beyond its terms when a side spans ranks.
pub(super) struct Exchange {
    input: Option<Packed>,
    output: Option<Packed>,
    /// The [`crossings`] of each term.
    terms: Vec<[bool; 2]>,
    /// The terms that run once the ghosts have come, and before the sums leave. No others read the
    /// ghost vector, and no later ones write it.
    between: Range<usize>,
}

impl Exchange {
    /// It puts `forms` in the order in which they will run. The input's [`packing`] is `pack`.
    pub(super) fn new(
        backend: &Backend,
        sides: &ActiveVectors,
        forms: &mut [&Form],
        pack: &[Form],
    ) -> Result<Option<Self>> {
        let input = Packed::new(backend, sides.input.as_ref(), HaloDirection::ToGhosts, pack)?;
        let unpack = packing(sides.output.as_ref(), HaloDirection::ToOwners)?;
        let output = Packed::new(backend, sides.output.as_ref(), HaloDirection::ToOwners, &unpack)?;
        let straddles = |scalars: &[ScalarRef]| {
            let has = |in_ghost_vector| {
                scalars.iter().any(|scalar| {
                    scalar.is_active() && scalar.is_in_ghost_vector() == in_ghost_vector
                })
            };
            has(true) && has(false)
        };
        if forms.iter().any(|form| straddles(&form.inputs) || straddles(&form.outputs)) {
            return Err(Error::invalid(
                "a block has ghost nodes in one of an operator's stacked spaces and none in another; \
                 give the spaces a vector each",
            ));
        }
        // A device runs the interior while the ghosts come. A host that computes moves no message
        // meanwhile, so its neighbours' terms with ghosts would wait for its whole interior: it runs that
        // while the sums travel instead.
        let returns_sums =
            output.as_ref().is_some_and(|output| output.ghost_layout.first.is_some());
        let between = if sides.is_ordered {
            0..forms.len()
        } else if returns_sums && backend.device().memory().is_none() {
            let is_interior = |form: &&Form| crossings(form) == [false; 2];
            forms.sort_by_key(is_interior);
            0..forms.partition_point(|form| !is_interior(form))
        } else {
            forms.sort_by_key(|form| crossings(form)[0]);
            forms.partition_point(|form| !crossings(form)[0])..forms.len()
        };
        let terms = forms.iter().map(|form| crossings(form)).collect();
        Ok((input.is_some() || output.is_some()).then_some(Self { input, output, terms, between }))
    }

    /// Runs the terms, unless the `outcome` so far is an error. Then, or if one fails, the exchange is
    /// still completed, so that the ranks stay in step.
    #[track_caller]
    pub(super) fn run(
        &mut self,
        backend: &Backend,
        stages: &mut [Stage],
        x: Option<&Vector>,
        mut y: Option<(&mut Vector, Access)>,
        mut outcome: InStep,
    ) -> Result<()> {
        let Range { start, end } = self.between;
        let mut sums_access = Access::Overwrite;
        let mut run = |own: &mut Self,
                       terms: Range<usize>,
                       y: &mut Option<(&mut Vector, Access)>|
         -> Result<()> {
            for term in terms {
                let stage = &mut stages[term];
                let [reads_ghosts, writes_ghosts] = own.terms[term];
                let ghosts = own.input.as_ref().filter(|_| reads_ghosts);
                let target = match (&mut own.output, &mut *y) {
                    _ if stage.output_len().is_none() => None,
                    (Some(sums), _) if writes_ghosts => {
                        Some((sums.halo.values_mut()?, &mut sums_access))
                    }
                    (_, y) => y.as_mut().map(|(y, access)| (&mut **y, access)),
                };
                // The first term to write a vector starts it.
                let target =
                    target.map(|(y, access)| (y, std::mem::replace(access, Access::Update)));
                stage.run(backend, ghosts.map(|input| input.halo.values()).or(x), target)?;
            }
            Ok(())
        };
        if let Some(input) = &mut self.input {
            outcome = outcome.and(input.send(backend, x)?);
        }
        outcome = outcome.and_then(|()| run(self, 0..start, &mut y));
        if let Some(Packed { halo, .. }) = &mut self.input {
            // SAFETY: the terms that were queued since the send do not read the ghost vector.
            unsafe { halo.receive() }?;
            halo.finish()?;
        }
        outcome = outcome.and_then(|()| run(self, start..end, &mut y));
        if let Some(output) = &mut self.output {
            let is_written = self.terms.iter().any(|&[_, writes_ghosts]| writes_ghosts);
            outcome = outcome
                .and_then(|()| if is_written { output.halo.values().check() } else { Ok(()) });
            if outcome.is_err() || !is_written {
                output.halo.values_mut()?.fill(if outcome.is_ok() { 0.0 } else { f64::NAN })?;
            }
            outcome = output.send_sums(outcome)?;
        }
        outcome = outcome.and_then(|()| run(self, end..self.terms.len(), &mut y));
        if let Some(Packed { halo, .. }) = &mut self.output {
            // SAFETY: the terms that were queued since the send do not write the ghost vector.
            unsafe { halo.receive() }?;
            halo.finish()?;
        }
        outcome?;
        let Some((y, access)) = y else { return Ok(()) };
        if access == Access::Overwrite {
            y.fill(0.0)?;
        }
        let Some(Packed { stages, halo, .. }) = &mut self.output else { return Ok(()) };
        sum(backend, stages, Some(halo.values()), y, Access::Update)
    }
}
