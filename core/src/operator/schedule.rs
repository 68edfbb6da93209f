//! The kernels of one apply, in order.

use std::sync::Arc;

use super::exchange::{Exchange, Image};
use super::form::Form;
use super::geometry::Route;
use super::sparse;
use super::stage::Stage;
use crate::plugin::Access;
use crate::space::Constraints;
use crate::vector::Doubts;
use crate::{Backend, Error, Result, Vector};

/// An operator's input or output vector.
#[derive(Clone)]
pub(crate) struct Side {
    pub len: usize,
    pub constraints: Arc<Constraints>,
}

impl Side {
    pub(crate) fn free(len: usize) -> Self {
        Self { len, constraints: Arc::default() }
    }

    pub(super) fn homogeneous(&self) -> Self {
        Self { len: self.len, constraints: self.constraints.homogeneous() }
    }
}

/// The vectors that an operator maps between. Either may be absent.
#[derive(Clone, Default)]
pub(crate) struct Sides {
    pub input: Option<Side>,
    pub output: Option<Side>,
    /// Whether constrained rows are zero even if both sides are alike.
    pub zero_rows: bool,
    /// The passive vectors that span ranks, in the same order on each.
    pub images: Vec<Arc<Image>>,
}

impl Sides {
    /// The side whose constrained rows are the identity's, if they are.
    pub(crate) fn identity_rows(&self) -> Option<&Side> {
        let (input, output) = self.input.as_ref().zip(self.output.as_ref())?;
        (!self.zero_rows && input.len == output.len && input.constraints == output.constraints)
            .then_some(input)
    }

    pub(crate) fn has_ties(&self) -> bool {
        self.input.iter().chain(&self.output).any(|side| !side.constraints.ties.is_empty())
    }

    /// A form whose active taps skip the fixed entries.
    pub(crate) fn constrain(&self, form: &Form) -> Result<Form> {
        let apply = |side: &Option<Side>, tap: &super::Tap| match side {
            Some(side) => tap.constrained(&side.constraints),
            None => Ok(tap.clone()),
        };
        form.map_active(|tap| apply(&self.input, tap), |tap| apply(&self.output, tap))
    }
}

/// The multiplication by T or Tᵀ that ties need, and the vector on the far side of it.
struct Tied {
    stage: Stage,
    scratch: Vector,
}

impl Tied {
    fn new(backend: &Backend, sides: &Sides, transposed: bool) -> Result<Option<Self>> {
        let side = if transposed { &sides.output } else { &sides.input };
        let Some(Side { len, constraints }) =
            side.as_ref().filter(|side| !side.constraints.ties.is_empty())
        else {
            return Ok(None);
        };
        let (fix, keep) =
            (|tap: &super::Tap| tap.constrained(constraints), |tap: &super::Tap| Ok(tap.clone()));
        let form = sparse::ties(backend, constraints, *len, transposed)?;
        let form =
            if transposed { form.map_active(keep, fix)? } else { form.map_active(fix, keep)? };
        let stage = Stage::new(backend, &form, Route::Sweeps, &mut Vec::new())?;
        Ok(Some(Self { stage, scratch: Vector::blank(backend, *len)? }))
    }
}

pub(super) struct Schedule {
    before: Option<Tied>,
    pub terms: Vec<Stage>,
    after: Option<Tied>,
    identity_rows: Vec<Stage>,
    exchange: Option<Exchange>,
    images: Vec<Arc<Image>>,
}

impl Schedule {
    pub(super) fn new(backend: &Backend, forms: &[Form], sides: &Sides) -> Result<Self> {
        let route = Route::of_terms(backend.device().profile());
        let mut forms: Vec<_> = forms.iter().collect();
        let exchange = Exchange::new(backend, sides, &mut forms)?;
        let mut written = Vec::new();
        let mut stage = |form: &Form| Stage::new(backend, form, route, &mut written);
        let rows = sides
            .identity_rows()
            .map(|side| sparse::identity_rows(&side.constraints, side.len))
            .transpose()?;
        Ok(Self {
            exchange,
            images: sides.images.clone(),
            before: Tied::new(backend, sides, false)?,
            terms: forms
                .iter()
                .map(|form| stage(&sides.constrain(form)?))
                .collect::<Result<_>>()?,
            after: Tied::new(backend, sides, true)?,
            identity_rows: rows.iter().flatten().map(stage).collect::<Result<_>>()?,
        })
    }

    /// Applies the operator. `x` and `y` have been checked. Its outputs stand or fall together: if any
    /// kernel refuses a point, or the apply stops half way, none of them reads as valid.
    #[track_caller]
    pub(super) fn run(
        &mut self,
        backend: &Backend,
        x: Option<&Vector>,
        mut y: Option<&mut Vector>,
        access: Access,
    ) -> Result<()> {
        let runs = |terms: &[Stage]| terms.iter().map(Stage::runs).sum::<u64>();
        let before = runs(&self.terms);
        let outcome = self.run_stages(backend, x, y.as_deref_mut(), access);
        let passive = || self.terms.iter().flat_map(Stage::passive_outputs);
        let mut doubts = Doubts::default();
        let outcome = match outcome {
            Ok(()) if passive().next().is_none() => return Ok(()),
            Ok(()) => (y.iter().try_for_each(|y| y.pass_doubts(&mut doubts))).and_then(|()| {
                passive().try_for_each(|output| output.read()?.pass_doubts(&mut doubts))
            }),
            Err(error @ Error::PointFailure { .. }) => Err(error),
            Err(error) if runs(&self.terms) == before => return Err(error),
            Err(error) => Err(error),
        };
        if let Err(error) = &outcome {
            doubts.condemn(error.clone());
        }
        // An output that cannot be borrowed is why the apply failed, and was not written.
        for mut output in passive().filter_map(|output| output.write().ok()) {
            output.set_doubts(doubts.clone());
        }
        y.into_iter().for_each(|y| y.set_doubts(doubts.clone()));
        backend.postponed(outcome)
    }

    #[track_caller]
    fn run_stages(
        &mut self,
        backend: &Backend,
        x: Option<&Vector>,
        y: Option<&mut Vector>,
        access: Access,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for image in &self.images {
            outcome = outcome.and(image.refresh(backend)?);
        }
        if let Some(exchange) = &mut self.exchange {
            let mut y = y;
            let target = y.as_deref_mut().map(|y| (y, access));
            exchange.run(backend, &mut self.terms, x, target, outcome)?;
            return y
                .map_or(Ok(()), |y| sum(backend, &mut self.identity_rows, x, y, Access::Update));
        }
        outcome?;
        let mut input = x;
        if let Some(Tied { stage, scratch }) = &mut self.before {
            stage.run(backend, x, Some((scratch, Access::Overwrite)))?;
            input = Some(scratch);
        }
        let Some(y) = y else {
            return self.terms.iter_mut().try_for_each(|stage| stage.run(backend, input, None));
        };
        match &mut self.after {
            None => sum(backend, &mut self.terms, input, y, access)?,
            Some(Tied { stage, scratch }) => {
                sum(backend, &mut self.terms, input, scratch, Access::Overwrite)?;
                stage.run(backend, Some(scratch), Some((y, access)))?;
            }
        }
        sum(backend, &mut self.identity_rows, x, y, Access::Update)
    }
}

/// Runs stages that all add into `y`. Under `Access::Overwrite`, the first to write it starts it from zero.
#[track_caller]
fn sum(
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
