//! Running one plan on the current state of its data, and keeping computed data up to date.

use std::sync::Arc;

use parking_lot::Mutex;
use quadrille_base::{Result, ensure_size};
use quadrille_device::vector::launch::{Launcher, Operand};
use quadrille_ir::{Op, Parameters};
use smallvec::SmallVec;

use crate::operator::form::geometry::Route;
use crate::operator::form::sparse::{self};
use crate::operator::form::{Form, screen};
use crate::operator::plan::lower::{Extent, PlanVector, lower};
use crate::operator::plan::single::Single;
use crate::operator::plan::store;
use crate::plugin::{Access, Plan};
use crate::space::{Data, GeometryCheck, Refresh, StackedPart};
use crate::{Backend, Geometry, ParameterSource, Shared, SharedMut, SharedRef, Vector};

/// A plan, tied to the data that it reads and writes.
pub(crate) struct Stage {
    launcher: Launcher,
    arguments: Vec<BoundVector>,
    parameters: Vec<BoundParameter>,
    runs: u64,
    /// A stage that does the same faster, while this geometry's cells stay affine.
    shortcut: Option<(Geometry, Box<Stage>)>,
    fallback: Option<Box<Fallback>>,
    /// What must hold of the geometry, and the name of the function that fails otherwise.
    check: Option<(Arc<GeometryCheck>, String)>,
}

/// What a stage in single precision is made again from, in double, once one of some geometries has
/// moved to where it is not well conditioned.
struct Fallback {
    geometries: Vec<Geometry>,
    form: Form,
    route: Route,
}

struct BoundVector {
    data: Data,
    len: usize,
    /// What is done to a passive vector, or whether an active one is written at all.
    access: Access,
}

struct BoundParameter {
    source: Arc<dyn ParameterSource>,
    encoded: Parameters,
    is_used: bool,
}

/// Numbers that differ whenever a stage's passive inputs or parameters do.
type Fingerprint = SmallVec<[u64; 32]>;

enum Guard<'a> {
    Active(Access),
    Read(SharedRef<'a, Vector>),
    Write(SharedMut<'a, Vector>, Access),
}

impl Stage {
    /// `written` lists the passive vectors that earlier stages of the same apply write, which this one
    /// must add to.
    pub(super) fn new(
        backend: &Backend,
        form: &Form,
        route: Route,
        written: &mut Vec<Data>,
    ) -> Result<Self> {
        Self::in_precision(backend, form, route, written, None)
    }

    /// The same, in single precision if that is asked for and can be had.
    pub(super) fn in_precision(
        backend: &Backend,
        form: &Form,
        route: Route,
        written: &mut Vec<Data>,
        single: Option<Single>,
    ) -> Result<Self> {
        let device = backend.device();
        let shortcut = match store::shortcut(form, device.profile()) {
            Some((geometry, flat)) => {
                let stage =
                    Self::in_precision(backend, &flat, route, &mut written.clone(), single)?;
                Some((geometry, Box::new(stage)))
            }
            None => None,
        };
        // While there is a shortcut, the cells do not matter.
        let single = single.filter(|_| shortcut.is_some() || Single::suits_cells(form));
        let lowered = single.and_then(|single| single.lower(form, device.profile()).transpose());
        let geometries = if lowered.is_some() { Single::geometries(form) } else { Vec::new() };
        let fallback = (!geometries.is_empty())
            .then(|| Box::new(Fallback { geometries, form: form.clone(), route }));
        let (plan, slots) = lowered.unwrap_or_else(|| lower(form, route, device.profile()))?;
        device.accepts(&plan.function)?;
        let argument = |PlanVector { data, is_written, extent }| {
            let access = match (is_written, extent) {
                (false, _) => Access::Read,
                (true, Extent::Restricted(_)) if written.contains(&data) => Access::Update,
                (true, _) => {
                    written.push(data.clone());
                    Access::Overwrite
                }
            };
            BoundVector {
                data,
                len: extent
                    .len(plan.elements, |points, scalars| device.point_layout(points, scalars)),
                access,
            }
        };
        let arguments = slots.into_iter().map(argument).collect();
        let parameter = |(block, source): (u32, &Arc<dyn ParameterSource>)| {
            let reads = |op: &Op| match op {
                Op::Parameter { block: read, .. } | Op::Lookup { block: read, .. } => {
                    *read == block
                }
                Op::Call(call) => call.blocks.contains(&block),
                _ => false,
            };
            let is_used = plan.function.nodes().iter().any(|node| reads(&node.op));
            BoundParameter { source: source.clone(), encoded: Parameters::default(), is_used }
        };
        let parameters =
            (0..plan.function.blocks().len() as u32).zip(&form.parameters).map(parameter).collect();
        Ok(Self {
            launcher: Launcher::plan(plan, form.domain.numbers.clone()),
            arguments,
            parameters,
            runs: 0,
            shortcut,
            fallback,
            check: form.domain.check.clone().map(|check| (check, form.function.name().into())),
        })
    }

    /// Lets the backend compile its kernel and those of its inputs, in the background.
    pub(super) fn prepare(&mut self, backend: &Backend) {
        for argument in &self.arguments {
            if let Data::Computed(computed) = &argument.data {
                computed.prepare(backend);
            }
        }
        self.launcher.prepare(backend);
        if let Some((geometry, shortcut)) = &mut self.shortcut
            && geometry.is_flat().unwrap_or(false)
        {
            shortcut.prepare(backend);
        }
    }

    pub(crate) fn plan(&self) -> Option<&Plan> {
        self.current().launcher.as_plan()
    }

    /// The stage that the last run used, or that the first will.
    fn current(&self) -> &Self {
        self.shortcut.as_ref().map_or(self, |(_, shortcut)| shortcut)
    }

    /// The length of the active vector that it writes, if it writes one.
    pub(super) fn output_len(&self) -> Option<usize> {
        let is_output = |argument: &&BoundVector| {
            argument.data == Data::Active && argument.access != Access::Read
        };
        self.arguments.iter().find(is_output).map(|argument| argument.len)
    }

    /// The passive vectors that it writes.
    pub(super) fn passive_outputs(&self) -> impl Iterator<Item = &Shared<Vector>> {
        let written = self.arguments.iter().filter(|argument| argument.access != Access::Read);
        written.filter_map(|argument| argument.data.vector())
    }

    /// How often it has run to its end.
    pub(super) fn runs(&self) -> u64 {
        self.runs + self.shortcut.as_ref().map_or(0, |(_, shortcut)| shortcut.runs)
    }

    /// The number of values in the passive vectors that it reads or writes.
    pub(crate) fn passive_len(&self) -> usize {
        self.current()
            .arguments
            .iter()
            .filter(|argument| argument.data != Data::Active)
            .map(|argument| argument.len)
            .sum()
    }

    /// Runs it. `x` and `y` have been checked.
    #[track_caller]
    pub(super) fn run(
        &mut self,
        backend: &Backend,
        x: Option<&Vector>,
        y: Option<(&mut Vector, Access)>,
    ) -> Result<()> {
        if let Some((geometry, shortcut)) = &mut self.shortcut {
            if geometry.is_flat()? {
                // Compiled now, it is ready whenever the mesh moves.
                self.launcher.compile(backend)?;
                return shortcut.run(backend, x, y);
            }
            // A mesh that has bent once will go on moving, and need not be looked at each time.
            self.runs += shortcut.runs;
            self.shortcut = None;
        }
        if let Some(Fallback { geometries, form, route }) = self.fallback.as_deref()
            && !geometries.iter().all(|geometry| geometry.is_well_conditioned().unwrap_or(true))
        {
            // A term in single precision has no passive outputs.
            *self = Self { runs: self.runs, ..Self::new(backend, form, *route, &mut Vec::new())? };
            return self.run(backend, x, y);
        }
        self.refresh(backend)?;
        self.launch(backend, x, y).inspect(|()| self.runs += 1)
    }

    /// Brings computed inputs and parameters up to date.
    #[track_caller]
    fn refresh(&mut self, backend: &Backend) -> Result<()> {
        if let Some((check, function)) = &self.check {
            check.before_apply(function, screen::signs)?;
        }
        for argument in &self.arguments {
            if let Data::Computed(computed) = &argument.data {
                computed.refresh(backend)?;
            }
        }
        self.parameters
            .iter_mut()
            .try_for_each(|parameter| parameter.source.encode(&mut parameter.encoded))
    }

    fn fingerprint(&self) -> Result<Fingerprint> {
        let mut numbers = SmallVec::new();
        for vector in self.arguments.iter().filter_map(|argument| argument.data.vector()) {
            numbers.push(vector.read()?.version());
        }
        for parameter in self.parameters.iter().filter(|parameter| parameter.is_used) {
            numbers
                .extend(parameter.encoded.words.iter().copied().chain([parameter.encoded.stamp]));
        }
        Ok(numbers)
    }

    #[track_caller]
    fn launch(
        &mut self,
        backend: &Backend,
        x: Option<&Vector>,
        mut y: Option<(&mut Vector, Access)>,
    ) -> Result<()> {
        let guards = self.arguments.iter().map(|argument| argument.borrow(backend));
        let mut guards = guards.collect::<Result<SmallVec<[_; 8]>>>()?;
        let operands = guards.iter_mut().map(|guard| match guard {
            Guard::Read(vector) => Operand::Read(vector),
            Guard::Write(vector, access) => Operand::Write(vector, *access),
            Guard::Active(Access::Read) => {
                Operand::Read(x.expect("an active input was checked to be given"))
            }
            Guard::Active(_) => {
                let (y, access) = y.take().expect("an active output was checked to be given");
                Operand::Write(y, access)
            }
        });
        let parameters: SmallVec<[_; 4]> =
            self.parameters.iter().map(|parameter| &parameter.encoded).collect();
        self.launcher.run(backend, &mut operands.collect::<SmallVec<[_; 8]>>(), &parameters, 0)
    }
}

impl BoundVector {
    /// Borrows a passive vector, which its owner may have replaced by any other.
    fn borrow(&self, backend: &Backend) -> Result<Guard<'_>> {
        let Some(shared) = self.data.vector() else { return Ok(Guard::Active(self.access)) };
        let check = |vector: &Vector| match &self.data {
            Data::Shared(_, label) => ensure_fits(backend, label, vector, self.len),
            _ => Ok(()),
        };
        if self.access == Access::Read {
            let vector = shared.read()?;
            return check(&vector).map(|()| Guard::Read(vector));
        }
        let vector = shared.write()?;
        check(&vector).map(|()| Guard::Write(vector, self.access))
    }
}

/// Checks the passive vector that errors call `label`.
pub(crate) fn ensure_fits(
    backend: &Backend,
    label: &str,
    vector: &Vector,
    len: usize,
) -> Result<()> {
    backend.ensure_owns(format_args!("the vector of {label}"), vector.backend())?;
    ensure_size(
        format_args!("the length of {label}"),
        vector.len(),
        "its restriction reaches over",
        len,
    )
}

/// The output of a form with no active input, computed on first use and again when its inputs change.
pub(crate) struct Computed {
    pub form: Form,
    /// If it holds the prescribed values of stacked spaces, what it was stacked from.
    parts: Vec<StackedPart>,
    value: std::sync::OnceLock<Shared<Vector>>,
    /// The stage, and the fingerprint of the inputs that `value` was computed from.
    state: Mutex<(Option<PlacedStage>, Option<Fingerprint>)>,
}

/// A stage, and the backend that it was made for.
type PlacedStage = (Stage, Backend);

impl Computed {
    pub(crate) fn of(form: Form) -> Data {
        Data::Computed(Self::new(form, Vec::new()))
    }

    /// A vector of `len` entries, with the prescribed values of each part.
    pub(crate) fn stacked(parts: Vec<StackedPart>, len: usize) -> Result<Data> {
        Ok(Data::Computed(Self::new(sparse::stacked(&parts, len)?, parts)))
    }

    pub(crate) fn new(form: Form, parts: Vec<StackedPart>) -> Arc<Self> {
        Arc::new(Self { form, parts, value: Default::default(), state: Default::default() })
    }

    /// The stage, which may be made for another backend until there is a value.
    fn stage<'a>(
        &self,
        kept: &'a mut Option<PlacedStage>,
        backend: &Backend,
    ) -> Result<&'a mut Stage> {
        if let Some(value) = self.value.get() {
            backend.ensure_owns("a geometry that has been used", value.read()?.backend())?;
        }
        kept.take_if(|(_, own)| own != backend);
        let new = || Stage::new(backend, &self.form, Route::Sweeps, &mut Vec::new());
        Ok(match kept {
            Some((stage, _)) => stage,
            None => &mut kept.insert((new()?, backend.clone())).0,
        })
    }
}

impl Refresh for Computed {
    fn vector(&self) -> Option<&Shared<Vector>> {
        self.value.get()
    }

    fn parts(&self) -> &[StackedPart] {
        &self.parts
    }

    fn prepare(&self, backend: &Backend) {
        if let Ok(stage) = self.stage(&mut self.state.lock().0, backend) {
            stage.prepare(backend);
        }
    }

    #[track_caller]
    fn refresh(&self, backend: &Backend) -> Result<()> {
        let (stage, seen) = &mut *self.state.lock();
        let stage = self.stage(stage, backend)?;
        stage.refresh(backend)?;
        let fingerprint = Some(stage.fingerprint()?);
        if *seen == fingerprint {
            return Ok(());
        }
        *seen = None;
        let value = match self.value.get() {
            Some(value) => value,
            None => {
                let blank = Shared::new(Vector::blank(backend, stage.output_len().unwrap_or(0))?);
                self.value.get_or_init(|| blank)
            }
        };
        stage.launch(backend, None, Some((&mut *value.write()?, Access::Overwrite)))?;
        *seen = fingerprint;
        Ok(())
    }
}
