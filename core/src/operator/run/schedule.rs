//! The kernels of one apply, in order.

use std::sync::Arc;

use quadrille_base::{Error, Result};
use quadrille_comm::HaloDirection;
use quadrille_device::vector::PendingErrors;
use quadrille_element::restriction::Combinations;

use super::exchange::{Exchange, packing};
use super::ghost_copy::GhostCopy;
use super::stage::Stage;
use super::ties::Ties;
use super::totals::{self, Reduced};
use crate::operator::form::geometry::Route;
use crate::operator::form::piece::Replacements;
use crate::operator::form::{Form, ScalarRef, sparse};
use crate::operator::plan::single::Single;
use crate::plugin::Access;
use crate::space::Constraints;
use crate::{Backend, Shared, Vector};

/// An operator's input or output vector.
#[derive(Clone)]
pub(crate) struct ActiveVector {
    pub len: usize,
    pub constraints: Arc<Constraints>,
}

impl ActiveVector {
    pub(crate) fn free(len: usize) -> Self {
        Self { len, constraints: Arc::default() }
    }

    pub(crate) fn homogeneous(&self) -> Self {
        Self { len: self.len, constraints: self.constraints.homogeneous() }
    }
}

/// The vectors that an operator maps between. Either may be absent.
#[derive(Clone, Default)]
pub(crate) struct ActiveVectors {
    pub input: Option<ActiveVector>,
    pub output: Option<ActiveVector>,
    /// The spaces of the active inputs, as they were bound.
    pub spaces: Vec<crate::Space>,
    /// Whether constrained rows are zero even if both sides are alike.
    pub zero_rows: bool,
    /// Whether a term reads what another writes, so that they must run in the order given.
    pub is_ordered: bool,
    /// The passive vectors that span ranks or have ties, in the same order on each rank.
    pub ghost_copies: Vec<Arc<GhostCopy>>,
    /// The sums of entries that active scalars address, likewise.
    pub combinations: Vec<Combinations>,
}

impl ActiveVectors {
    /// The side whose constrained rows are the identity's, if they are.
    pub(crate) fn identity_rows(&self) -> Option<&ActiveVector> {
        let (input, output) = self.input.as_ref().zip(self.output.as_ref())?;
        (!self.zero_rows && input.len == output.len && input.constraints == output.constraints)
            .then_some(input)
    }

    /// A form whose active scalars leave out the fixed entries, and the elements that it skips.
    pub(crate) fn constrain(&self, form: &Form) -> Result<Form> {
        let apply = |side: &Option<ActiveVector>, scalar: &ScalarRef| match side {
            Some(side) => scalar.constrained(&side.constraints),
            None => Ok(scalar.clone()),
        };
        let mut form = form.map_active(
            |scalar| apply(&self.input, scalar),
            |scalar| apply(&self.output, scalar),
        )?;
        let skipped = std::mem::take(&mut form.skipped);
        if skipped.is_empty() {
            return Ok(form);
        }
        // Where it does no harm the inputs are masked too, and so go on sharing the outputs' offsets.
        let inputs = if form.takes_any_input() { &mut form.inputs[..] } else { &mut [] };
        let mut masked = Replacements::default();
        for scalar in inputs.iter_mut().chain(&mut form.outputs).filter(|scalar| scalar.is_active())
        {
            *scalar = scalar.with_restriction(|old| masked.of(old, || old.without(&skipped)))?;
        }
        Ok(form)
    }
}

pub(crate) struct Schedule {
    pub terms: Vec<Stage>,
    ties: Ties,
    identity_rows: Vec<Stage>,
    totals: Vec<Reduced>,
    exchange: Option<Exchange>,
    ghost_copies: Vec<Arc<GhostCopy>>,
    is_prepared: bool,
}

impl Schedule {
    pub(crate) fn new(
        backend: &Backend,
        forms: &[Form],
        sides: &ActiveVectors,
        single: Option<Single>,
    ) -> Result<Self> {
        let route = Route::of_terms(backend.device().profile());
        let mut forms = forms.to_vec();
        let totals = totals::prepare(backend, &mut forms, sides)?;
        let mut pack = packing(sides.input.as_ref(), HaloDirection::ToGhosts)?;
        let ties = Ties::new(backend, sides, &mut forms, &mut pack)?;
        let mut forms: Vec<_> = forms.iter().collect();
        let exchange = Exchange::new(backend, sides, &mut forms, &pack)?;
        let mut written = Vec::new();
        let mut stage =
            |form: &Form, single| Stage::in_precision(backend, form, route, &mut written, single);
        let rows = sides
            .identity_rows()
            .map(|side| sparse::identity_rows(&side.constraints, side.len, |_| true))
            .transpose()?;
        Ok(Self {
            is_prepared: false,
            exchange,
            ghost_copies: sides.ghost_copies.clone(),
            ties,
            totals,
            terms: forms
                .iter()
                .map(|form| stage(&sides.constrain(form)?, single.filter(|_| Single::suits(form))))
                .collect::<Result<_>>()?,
            identity_rows: rows
                .iter()
                .flatten()
                .map(|form| stage(form, None))
                .collect::<Result<_>>()?,
        })
    }

    /// Lets the backend compile all the kernels at once, in the background.
    pub(crate) fn prepare(&mut self, backend: &Backend) {
        if !std::mem::replace(&mut self.is_prepared, true) && backend.capabilities().compiles_ahead
        {
            for stage in self.terms.iter_mut().chain(&mut self.identity_rows) {
                stage.prepare(backend);
            }
        }
    }

    /// Applies the operator. `x` and `y` have been checked. Its outputs stand or fall together: if any
    /// kernel refuses a point, or the apply stops half way, none of them reads as valid.
    #[track_caller]
    pub(crate) fn run(
        &mut self,
        backend: &Backend,
        x: Option<&Vector>,
        mut y: Option<&mut Vector>,
        access: Access,
    ) -> Result<()> {
        self.prepare(backend);
        let runs_before = self.runs();
        let mut outcome = self.run_stages(backend, x, y.as_deref_mut(), access);
        for total in &mut self.totals {
            outcome = total.run(backend, y.as_deref_mut(), outcome);
        }
        let needs_sharing = match &outcome {
            // With one output, each kernel has already left its verdict there.
            Ok(()) => self.passive_outputs().next().is_some(),
            Err(Error::PointFailure { .. }) => true,
            // An error before any term has run leaves every output as it was.
            Err(_) => self.runs() != runs_before,
        };
        if !needs_sharing {
            return outcome;
        }
        backend.postponed(self.share_outcome(y, outcome))
    }

    /// Makes every output as valid as the least valid of them. A GPU's verdicts may still be pending.
    fn share_outcome(&self, y: Option<&mut Vector>, outcome: Result<()>) -> Result<()> {
        let mut errors = PendingErrors::default();
        let outcome = outcome.and_then(|()| self.collect_pending(y.as_deref(), &mut errors));
        if let Err(error) = &outcome {
            errors.invalidate(error.clone());
        }
        // An output that cannot be borrowed is why the apply failed, and was not written.
        for mut output in self.passive_outputs().filter_map(|output| output.write().ok()) {
            output.set_pending(errors.clone());
        }
        if let Some(y) = y {
            y.set_pending(errors);
        }
        outcome
    }

    fn collect_pending(&self, y: Option<&Vector>, errors: &mut PendingErrors) -> Result<()> {
        if let Some(y) = y {
            y.pass_pending(errors)?;
        }
        for output in self.passive_outputs() {
            output.read()?.pass_pending(errors)?;
        }
        Ok(())
    }

    fn passive_outputs(&self) -> impl Iterator<Item = &Shared<Vector>> {
        let totals = self.totals.iter().map(|total| &total.result);
        self.terms.iter().flat_map(Stage::passive_outputs).chain(totals)
    }

    /// How many terms have run to their end, in all applies.
    fn runs(&self) -> u64 {
        self.terms.iter().map(Stage::runs).sum()
    }

    #[track_caller]
    fn run_stages(
        &mut self,
        backend: &Backend,
        x: Option<&Vector>,
        mut y: Option<&mut Vector>,
        access: Access,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for ghost_copy in &self.ghost_copies {
            outcome = outcome.and(ghost_copy.refresh(backend)?);
        }
        let Self { terms, ties, exchange, identity_rows, .. } = self;
        // No closures here: they would hide the user's line from a trace of the transfers.
        let copy = ties.before_terms(backend, x, y.as_deref_mut(), access)?;
        let copy = copy.as_ref().map(Shared::read).transpose()?;
        let read = copy.as_deref().or(x);
        match (exchange, y.as_deref_mut()) {
            (Some(exchange), y) => {
                outcome = exchange.run(backend, terms, read, y.map(|y| (y, access)), outcome);
            }
            (None, Some(y)) if outcome.is_ok() => outcome = sum(backend, terms, read, y, access),
            (None, Some(_)) => {}
            (None, None) => {
                outcome.clone()?;
                for stage in terms {
                    stage.run(backend, read, None)?;
                }
            }
        }
        let Some(y) = y else { return outcome };
        ties.after_terms(backend, y, access, outcome)?;
        sum(backend, identity_rows, x, y, Access::Update)
    }
}

/// Runs stages that all add into `y`. Under `Access::Overwrite`, the first to write it starts it from zero.
#[track_caller]
pub(super) fn sum(
    backend: &Backend,
    stages: &mut [Stage],
    x: Option<&Vector>,
    y: &mut Vector,
    mut access: Access,
) -> Result<()> {
    for stage in stages {
        stage.run(backend, x, Some((y, access)))?;
        if stage.output_len().is_some() {
            access = Access::Update;
        }
    }
    if access == Access::Overwrite { y.fill(0.0) } else { Ok(()) }
}
