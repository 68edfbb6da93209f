//! An apply across ranks: the ghost vector's values travel while the other elements run.

use std::ops::Range;
use std::sync::Arc;

use quadrille_base::{Error, Reduction, Result};
use quadrille_comm::{GhostLayout, HaloDirection};
use quadrille_device::vector::HaloExchange;

use super::schedule::{ActiveVector, ActiveVectors, sum};
use super::stage::Stage;
use crate::operator::form::geometry::Route;
use crate::operator::form::sparse::listed;
use crate::operator::form::{Domain, Form, FormBuilder, Nodes, ScalarRef};
use crate::plugin::Access;
use crate::space::Data;
use crate::{Backend, Quantity, Vector};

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

    /// Waits for the messages of other ranks, and for its own to leave.
    ///
    /// # Safety
    /// No work that was queued since the send may use the ghost vector.
    unsafe fn receive(&mut self) -> Result<()> {
        // SAFETY: the caller vouches for it.
        unsafe { self.halo.receive() }?;
        self.halo.finish()
    }

    /// Starts the ghosts' sums on their way. An integral, which every rank gets, takes the `outcome` too.
    /// If no term wrote them they are zeros, and after a failure NaNs.
    fn send_sums(&mut self, is_written: bool, mut outcome: InStep) -> Result<InStep> {
        if is_written {
            outcome = outcome.and_then(|()| self.halo.values().check());
        }
        if outcome.is_err() {
            self.halo.values_mut()?.fill(f64::NAN)?;
        } else if !is_written {
            self.halo.values_mut()?.fill(0.0)?;
        }
        if self.ghost_layout.first.is_some() {
            return self.halo.send().map(|()| outcome);
        }
        let mut sums = self.halo.values_mut()?.read_write()?;
        Ok(self.ghost_layout.world.reduce(&mut sums, Reduction::Sum, outcome))
    }
}

/// Whether a term's active inputs, and its active outputs, lie in a ghost vector.
#[derive(Clone, Copy)]
struct GhostUse {
    reads_ghosts: bool,
    writes_ghosts: bool,
}

impl GhostUse {
    fn of(form: &Form) -> Self {
        let is_ghost = |scalar: &ScalarRef| scalar.is_active() && scalar.is_in_ghost_vector();
        Self {
            reads_ghosts: form.inputs.iter().any(is_ghost),
            writes_ghosts: form.outputs.iter().any(is_ghost),
        }
    }

    fn is_interior(self) -> bool {
        !self.reads_ghosts && !self.writes_ghosts
    }
}

/// One apply that is under way.
struct Apply<'a, 'y> {
    backend: &'a Backend,
    stages: &'a mut [Stage],
    x: Option<&'a Vector>,
    /// The output, and what the next term that writes it does.
    y: Option<(&'y mut Vector, Access)>,
    /// What the next term that writes the output's ghost vector does.
    ghost_access: Access,
}

/// What an apply needs beyond its terms when a side spans ranks.
pub(super) struct Exchange {
    input: Option<Packed>,
    output: Option<Packed>,
    terms: Vec<GhostUse>,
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
            return Err(Error::wrong_ranks(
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
            let is_interior = |form: &&Form| GhostUse::of(form).is_interior();
            forms.sort_by_key(is_interior);
            0..forms.partition_point(|form| !is_interior(form))
        } else {
            forms.sort_by_key(|form| GhostUse::of(form).reads_ghosts);
            forms.partition_point(|form| !GhostUse::of(form).reads_ghosts)..forms.len()
        };
        let terms = forms.iter().map(|form| GhostUse::of(form)).collect();
        Ok((input.is_some() || output.is_some()).then_some(Self { input, output, terms, between }))
    }

    /// Runs the terms in three groups, around two exchanges:
    ///
    /// 1. Owners send their shared values. The terms that read no ghost run meanwhile.
    /// 2. The ghosts arrive, and the terms on the partition's boundary run.
    /// 3. The sums at ghosts go back to their owners. The remaining terms run meanwhile.
    ///
    /// Once `outcome` is an error, no further term runs. Every message is still sent and received, so that the
    /// ranks stay in step.
    #[track_caller]
    pub(super) fn run(
        &mut self,
        backend: &Backend,
        stages: &mut [Stage],
        x: Option<&Vector>,
        y: Option<(&mut Vector, Access)>,
        mut outcome: InStep,
    ) -> Result<()> {
        let Range { start, end } = self.between;
        let mut apply = Apply { backend, stages, x, y, ghost_access: Access::Overwrite };

        if let Some(input) = &mut self.input {
            outcome = outcome.and(input.send(backend, x)?);
        }
        outcome = outcome.and_then(|()| self.run_terms(&mut apply, 0..start));

        if let Some(input) = &mut self.input {
            // SAFETY: the terms that were queued since the send do not read the ghost vector.
            unsafe { input.receive() }?;
        }
        outcome = outcome.and_then(|()| self.run_terms(&mut apply, start..end));

        if let Some(output) = &mut self.output {
            let is_written = self.terms.iter().any(|term| term.writes_ghosts);
            outcome = output.send_sums(is_written, outcome)?;
        }
        outcome = outcome.and_then(|()| self.run_terms(&mut apply, end..self.terms.len()));

        if let Some(output) = &mut self.output {
            // SAFETY: the terms that were queued since the send do not write the ghost vector.
            unsafe { output.receive() }?;
        }
        outcome?;
        self.add_received_sums(apply)
    }

    /// Runs each term on the vectors that it addresses: the operator's own, or the ghost vectors.
    #[track_caller]
    fn run_terms(&mut self, apply: &mut Apply, terms: Range<usize>) -> Result<()> {
        for term in terms {
            let stage = &mut apply.stages[term];
            let GhostUse { reads_ghosts, writes_ghosts } = self.terms[term];
            let source = match &self.input {
                Some(input) if reads_ghosts => Some(input.halo.values()),
                _ => apply.x,
            };
            let target = match (&mut self.output, &mut apply.y) {
                _ if stage.output_len().is_none() => None,
                (Some(sums), _) if writes_ghosts => {
                    Some((sums.halo.values_mut()?, &mut apply.ghost_access))
                }
                (_, Some((y, access))) => Some((&mut **y, access)),
                (_, None) => None,
            };
            // The first term to write a vector starts it, and later ones add to it.
            let target = target.map(|(y, access)| (y, std::mem::replace(access, Access::Update)));
            stage.run(apply.backend, source, target)?;
        }
        Ok(())
    }

    /// Adds to the output what other ranks, and this one's boundary terms, have summed in the ghost vector.
    #[track_caller]
    fn add_received_sums(&mut self, apply: Apply) -> Result<()> {
        let Some((y, access)) = apply.y else { return Ok(()) };
        if access == Access::Overwrite {
            y.fill(0.0)?;
        }
        let Some(Packed { stages, halo, .. }) = &mut self.output else { return Ok(()) };
        sum(apply.backend, stages, Some(halo.values()), y, Access::Update)
    }
}
