//! The one gate through which vectors reach a backend's kernels.

use std::sync::Arc;

use quadrille_base::{Error, Result, ensure_host_memory};
use quadrille_element::plan::{Fault, Input, Map, Output, Plan};
use quadrille_ir::{Failure, Function, Parameters, Refusal};
use smallvec::SmallVec;

use super::PendingErrors;
use crate::device::{Access, Kernel, Launch, Serving, Started, Verdict};
use crate::{Backend, Restriction, Vector};

/// A vector that one run borrows. The borrows prove that what is written is no other operand.
#[doc(hidden)]
pub enum Operand<'a> {
    Read(&'a Vector),
    Write(&'a mut Vector, Access),
}

impl Operand<'_> {
    fn vector(&self) -> &Vector {
        match self {
            Self::Read(vector) => vector,
            Self::Write(vector, _) => vector,
        }
    }
}

/// How a plan's elements are numbered for the user.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub enum ElementNumbers {
    From(usize),
    Listed(Arc<[usize]>),
}

impl ElementNumbers {
    /// Whether two blocks of as many elements can be the same ones. Those that were cut from no other
    /// space are numbered by their place in a join, which says nothing.
    #[doc(hidden)]
    pub fn agree(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::From(_), Self::From(_)) => true,
            (Self::Listed(listed), any) | (any, Self::Listed(listed)) => {
                listed.iter().enumerate().all(|(element, &number)| any.get(element) == number)
            }
        }
    }

    #[doc(hidden)]
    pub fn get(&self, element: usize) -> usize {
        match self {
            Self::From(first) => first + element,
            Self::Listed(numbers) => numbers[element],
        }
    }
}

enum Work {
    Plan(Plan),
    Map(Map),
}

/// A plan or a map, compiled when it first runs.
#[doc(hidden)]
pub struct Launcher {
    work: Work,
    kernel: Option<Box<dyn Kernel>>,
    started: Option<Started>,
    explainer: Arc<Explainer>,
}

impl Launcher {
    #[doc(hidden)]
    pub fn plan(plan: Plan, elements: ElementNumbers) -> Self {
        let explainer = Arc::new(Explainer { failures: plan.function.failures().into(), elements });
        Self { work: Work::Plan(plan), kernel: None, started: None, explainer }
    }

    pub(crate) fn map(map: Map) -> Self {
        let explainer = Explainer {
            failures: map.function.failures().into(),
            elements: ElementNumbers::From(0),
        };
        Self { work: Work::Map(map), kernel: None, started: None, explainer: Arc::new(explainer) }
    }

    #[doc(hidden)]
    pub fn as_plan(&self) -> Option<&Plan> {
        match &self.work {
            Work::Plan(plan) => Some(plan),
            Work::Map(_) => None,
        }
    }

    /// Lets the backend compile it in the background, if it can. Any error is left for the first run.
    #[doc(hidden)]
    pub fn prepare(&mut self, backend: &Backend) {
        let is_new = self.kernel.is_none() && self.started.is_none();
        if is_new && backend.capabilities().compiles_ahead && self.work.check().is_ok() {
            self.started = match &self.work {
                Work::Plan(plan) => backend.device().start_plan(plan),
                Work::Map(map) => backend.device().start_map(map),
            };
        }
    }

    /// Compiles it, unless that has been done.
    #[doc(hidden)]
    pub fn compile(&mut self, backend: &Backend) -> Result<&mut dyn Kernel> {
        Ok(match &mut self.kernel {
            Some(kernel) => &mut **kernel,
            empty => {
                let kernel = self
                    .started
                    .take()
                    .map_or_else(|| self.work.compile(backend), |finish| finish());
                &mut **empty.insert(kernel?)
            }
        })
    }

    /// Runs it, always on the same backend. Callers have checked the operands, with messages for users.
    #[track_caller]
    #[doc(hidden)]
    pub fn run(
        &mut self,
        backend: &Backend,
        operands: &mut [Operand<'_>],
        parameters: &[&Parameters],
        points: usize,
    ) -> Result<()> {
        assert!(
            self.work.fits(backend, operands, parameters, points),
            "a kernel's operands were not checked"
        );
        let _serving = Serving::caller();
        let mut errors = PendingErrors::default();
        let is_map = matches!(self.work, Work::Map(_));
        let mut read = operands
            .iter()
            .filter(|operand| !matches!(operand, Operand::Write(_, Access::Overwrite)));
        let outcome = match read.try_for_each(|operand| operand.vector().pass_pending(&mut errors))
        {
            Err(error) if is_map && backend.postpones(&error) => Err(error),
            Err(error) => return Err(error),
            // A rank that owns no entry may still have cells, and a point that failed in them.
            Ok(()) if is_map && points == 0 => Ok(()),
            Ok(()) => {
                let verdict = self.start(backend, operands, parameters, points)?;
                verdict.and_then(|verdict| self.explainer.judge(verdict, &mut errors))
            }
        };
        if let Err(error) = &outcome {
            errors.invalidate(error.clone());
        }
        for operand in operands {
            if let Operand::Write(vector, _) = operand {
                vector.set_pending(errors.clone());
            }
        }
        // A plan is one step of an apply, which settles the outcome of all its steps together.
        if is_map { backend.postponed(outcome) } else { outcome }
    }

    /// Starts the kernel on operands that fit it. After the outer error the outputs are as they were.
    #[track_caller]
    fn start(
        &mut self,
        backend: &Backend,
        operands: &mut [Operand<'_>],
        parameters: &[&Parameters],
        points: usize,
    ) -> Result<Result<Verdict>> {
        let kernel = self.compile(backend)?;
        // Every step that can fail comes before any output gives up its old values.
        for operand in operands
            .iter()
            .filter(|operand| !matches!(operand, Operand::Write(_, Access::Overwrite)))
        {
            operand.vector().argument()?;
        }
        let mut arguments = SmallVec::<[_; 8]>::new();
        for operand in operands.iter_mut() {
            arguments.push(match operand {
                Operand::Read(vector) => vector.argument()?,
                Operand::Write(vector, access) => vector.argument_mut(*access)?,
            });
        }
        // SAFETY: `fits` proved the lengths, accesses, backend and parameters; each written vector is
        // borrowed exclusively, so it overlaps no other; and every later use of these vectors is
        // either work on this device or a transfer that waits for it.
        Ok(unsafe { kernel.run(&Launch { arguments: &arguments, parameters, points }) })
    }
}

/// About the most that a backend takes on the host for its own form of a plan's offsets, and for the
/// order in which it zeroes the outputs.
fn table_bytes(plan: &Plan) -> u128 {
    let mut restrictions: Vec<&Restriction> = Vec::new();
    let mut bytes = 0;
    for input in &plan.inputs {
        if let Input::Nodal(nodal) = input {
            restrictions.push(&nodal.restriction);
        }
    }
    for output in &plan.outputs {
        if let Output::Nodal(nodal) = output {
            restrictions.push(&nodal.restriction);
            bytes = bytes.max(4 * nodal.restriction.vector_len() as u128);
        }
    }
    for (index, restriction) in restrictions.iter().enumerate() {
        if restrictions[..index].iter().all(|earlier| !earlier.is(restriction)) {
            let offsets = restriction.addressing().offsets.map_or(0, |offsets| offsets.len());
            bytes += 12 * offsets as u128 + 16 * plan.elements as u128;
        }
    }
    bytes
}

impl Work {
    fn function(&self) -> &Function {
        match self {
            Self::Plan(plan) => &plan.function,
            Self::Map(map) => &map.function,
        }
    }

    fn check(&self) -> Result<()> {
        match self {
            Self::Plan(plan) => {
                plan.validate().and_then(|()| ensure_host_memory(table_bytes(plan)))
            }
            Self::Map(map) => map.validate(),
        }
    }

    fn compile(&self, backend: &Backend) -> Result<Box<dyn Kernel>> {
        self.check()?;
        match self {
            Self::Plan(plan) => backend.device().compile_plan(plan),
            Self::Map(map) => backend.device().compile_map(map),
        }
    }

    /// Whether a run would stay within its operands.
    fn fits(
        &self,
        backend: &Backend,
        operands: &[Operand<'_>],
        parameters: &[&Parameters],
        points: usize,
    ) -> bool {
        let reads = |argument: usize, len: usize| operands[argument].vector().len() == len;
        let writes = |argument: usize, len| {
            reads(argument, len) && matches!(operands[argument], Operand::Write(..))
        };
        let vectors_fit = match self {
            Self::Plan(plan) => plan_fits(plan, backend, reads, writes),
            Self::Map(map) => {
                let len = |components: usize, single| {
                    components.saturating_mul(if single { 1 } else { points })
                };
                map.inputs
                    .iter()
                    .all(|input| reads(input.argument, len(input.components, input.uniform)))
                    && map.outputs.iter().all(|out| {
                        writes(out.argument, len(out.components, out.reduction.is_some()))
                    })
            }
        };
        let words = self.function().blocks().iter().map(|block| block.words.len());
        vectors_fit
            && words.eq(parameters.iter().map(|parameters| parameters.words.len()))
            && operands.iter().all(|operand| operand.vector().backend() == backend)
    }
}

fn plan_fits(
    plan: &Plan,
    backend: &Backend,
    reads: impl Fn(usize, usize) -> bool,
    writes: impl Fn(usize, usize) -> bool,
) -> bool {
    let stored =
        |points, components| backend.device().point_layout(points, components).len(plan.elements);
    let input_fits = |input: &Input| match *input {
        Input::Nodal(ref nodal) => {
            let mut arguments = nodal.prescribed.iter().chain([&nodal.argument]);
            nodal.restriction.elements() == plan.elements
                && arguments.all(|&argument| reads(argument, nodal.restriction.vector_len()))
        }
        Input::Points { argument, components } => {
            reads(argument, stored(plan.points, plan.stored_words(components)))
        }
        Input::Element { argument, components } => {
            reads(argument, stored([1; 3], plan.stored_words(components)))
        }
        Input::Axis { .. } => true,
    };
    let output_fits = |output: &Output| match *output {
        Output::Nodal(ref nodal) => {
            nodal.restriction.elements() == plan.elements
                && writes(nodal.argument, nodal.restriction.vector_len())
        }
        Output::Points { argument, components } => {
            writes(argument, stored(plan.points, components))
        }
    };
    plan.inputs.iter().all(input_fits)
        && plan.outputs.iter().all(output_fits)
        && plan.scaling.is_none_or(|scaling| reads(scaling.factors, stored([1; 3], scaling.words)))
}

/// Turns a backend's fault into the user's terms.
struct Explainer {
    failures: Box<[Failure]>,
    elements: ElementNumbers,
}

impl Explainer {
    fn judge(self: &Arc<Self>, verdict: Verdict, errors: &mut PendingErrors) -> Result<()> {
        match verdict {
            Verdict::Passed => Ok(()),
            Verdict::Failed(fault) => Err(self.explain(fault)),
            Verdict::Pending(mut pending) => {
                let explainer = self.clone();
                errors.defer(move || {
                    pending.wait()?.map_or(Ok(()), |fault| Err(explainer.explain(fault)))
                });
                Ok(())
            }
        }
    }

    fn explain(&self, fault: Fault) -> Error {
        let failure = match &fault.refusal {
            Refusal::Status(status) => &self.failures[*status as usize - 1],
            Refusal::Panic(failure) => failure,
        };
        Error::point_failure(
            failure.function.to_string(),
            failure.message.to_string(),
            self.elements.get(fault.element),
            fault.point,
            None,
        )
    }
}
