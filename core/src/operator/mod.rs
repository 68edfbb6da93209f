//! Operators: y = Gᵀ Bᵀ D(B G x), summed over blocks of elements.
//!
//! A QFunction and its bindings are composed into a [`Form`] for each block. On first use each form
//! is split into what is stored and what is applied, lowered to a plan, and compiled.

pub(crate) mod bind;
#[allow(missing_docs, reason = "it is hidden, and what needs words has them")]
pub mod custom;
mod density;
mod derived;
mod describe;
mod field;
pub(crate) mod form;
mod plan;
mod recipe;
mod reduction;
mod run;
mod stack;
mod transfer;
mod unknowns;

use std::sync::{Arc, OnceLock};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use quadrille_base::{Error, Result, ensure_size};

use run::schedule::Schedule;

use bind::Bound;

pub use bind::{Bind, Binding, Fields, Parameter};
pub use describe::{Cost, Delegation};
pub use field::Field;
pub(crate) use form::piece::Replacements;
pub(crate) use form::{Form, FormBuilder, Nodes, ScalarRef, Source, Sweeps};
pub use plan::store::Factors;
pub(crate) use plan::store::with_inputs;
pub(crate) use run::ghost_copy::GhostCopy;
pub(crate) use run::schedule::{ActiveVector, ActiveVectors};
pub(crate) use run::stage::Computed;
pub use unknowns::{UnknownField, Unknowns};

use crate::plugin::Access;
use crate::space::{Constraints, Data};
use crate::{Backend, Precision, QFunction, Role, Vector};
use form::{compose, geometry, sites};
use plan::single::{Floats, Single};
use plan::store;
use run::stage;

/// A finite-element operator, applied without forming its matrix.
///
/// Fields that are bound to a [`Space`](crate::Space) are active: all active inputs read the vector that
/// is passed to [`Operator::apply`], and all active outputs are summed into its result. Every other
/// field, and each parameter, is held by a handle, so an operator borrows nothing and sees each change
/// to its data at the next apply. Kernels are compiled on first use.
///
/// Physical fields use the geometry of the operator's spaces, whose coordinates must agree.
pub struct Operator {
    // Declared first, so that the kernels are dropped before their device.
    schedule: Mutex<Option<Box<Schedule>>>,
    /// The forms that applies run, which may read stored factors.
    planned: OnceLock<Vec<Form>>,
    forms: Vec<Form>,
    sides: ActiveVectors,
    factors: Factors,
    precision: Precision,
    recipe: Option<recipe::Recipe>,
    floats: Floats,
    backend: Backend,
}

impl Operator {
    /// The operator of a QFunction on the given data.
    pub fn new(backend: &Backend, fields: impl Fields) -> Result<Self> {
        let (function, bindings) = fields.bind()?;
        Self::bound(backend, &function, &bindings)
    }

    /// The same, on the backend that holds the mesh of `space`.
    #[doc(hidden)]
    pub fn on(space: &dyn Bind, fields: impl Fields) -> Result<Self> {
        let binding = space.binding();
        let Some(backend) = binding.space().and_then(|space| space.backend.as_ref()) else {
            return Err(Error::bad_binding(
                "`on` takes a space that has a geometry; for anything else, use `Operator::new` and the \
                 function's `Fields`",
            ));
        };
        Self::new(backend, fields)
    }

    fn bound(backend: &Backend, function: &QFunction, bindings: &[Binding]) -> Result<Self> {
        let takes = format_args!("`{}` takes", function.name());
        ensure_size("the number of bindings", bindings.len(), takes, function.arguments().len())?;
        let bindings = &reduction::rebound(function, bindings)?;
        let mut sides = ActiveVectors::default();
        sides.include(function, bindings, true)?;
        let sites = sites::sites(function, &sites::spaces(function, bindings))?;
        let forms = sites.iter().map(|site| compose::compose(backend, site, function, bindings));
        let mut forms = forms.collect::<Result<Vec<_>>>()?;
        if sites.is_empty() {
            forms = compose::cleared_outputs(function, bindings)?;
        }
        let recipe = recipe::of_function(backend, function, bindings);
        let operator = Self { recipe, ..Self::from_forms(backend, forms, sides) };
        operator.check_data()?;
        Ok(operator)
    }

    pub(crate) fn from_forms(backend: &Backend, forms: Vec<Form>, sides: ActiveVectors) -> Self {
        Self {
            schedule: Default::default(),
            planned: Default::default(),
            forms,
            sides,
            factors: Factors::Auto,
            precision: Precision::Double,
            recipe: None,
            floats: Floats::default(),
            backend: backend.clone(),
        }
    }

    /// Finds now what would otherwise stop the first apply.
    fn check_data(&self) -> Result<()> {
        let passive = |scalar: &ScalarRef| match &scalar.source {
            Source::Nodes(Nodes { data: data @ Data::Shared(..), restriction, .. }) => {
                Some((data.clone(), Some(restriction.vector_len())))
            }
            Source::Nodes(Nodes { data: Data::Total(total), .. })
                if total.target != Data::Active =>
            {
                Some((total.target.clone(), Some(total.len)))
            }
            Source::Geometry { geometry, .. } => {
                Some((geometry::coordinates(geometry), Some(geometry.restriction().vector_len())))
            }
            Source::Stored { data: data @ Data::Shared(..), .. } => Some((data.clone(), None)),
            _ => None,
        };
        for form in &self.forms {
            self.backend.device().accepts(&form.function)?;
            let read: Vec<_> = form.inputs.iter().filter_map(passive).collect();
            let written: Vec<_> = form.outputs.iter().filter_map(passive).collect();
            for (data, len) in read.iter().chain(&written) {
                if let (Data::Shared(vector, label), Some(len)) = (data, len) {
                    stage::ensure_fits(&self.backend, label, &*vector.read()?, *len)?;
                }
            }
            if let Some((Data::Shared(_, label), _)) =
                written.iter().find(|(data, _)| read.iter().any(|(other, _)| other == data))
            {
                return Err(Error::bad_binding(format!(
                    "{label} is written while another field reads the same data; use a `PointState`, or a copy"
                )));
            }
        }
        Ok(())
    }

    /// The same operator, with another choice of what it stores.
    #[must_use]
    pub fn with_factors(self, factors: Factors) -> Self {
        let recipe = self
            .recipe
            .map(|recipe| Arc::new(move |order| Ok(recipe(order)?.with_factors(factors))) as _);
        Self {
            factors,
            recipe,
            floats: Floats::default(),
            planned: OnceLock::new(),
            schedule: Mutex::default(),
            ..self
        }
    }

    /// The same operator, applied in another precision. Operators that are made from it inherit that,
    /// and a sum is single if all its terms are. Diagonals and matrices are always double.
    ///
    /// A term stays in double if the backend has no single precision, or if it cannot be scaled to fit;
    /// [`Operator::precision`] tells what runs.
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, schedule: Default::default(), ..self }
    }

    /// The backend that it runs on.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The length of its input, or 0 if it has no active input.
    pub fn input_len(&self) -> usize {
        self.sides.input.as_ref().map_or(0, |side| side.len)
    }

    /// The length of its output, or 0 if it has no active output.
    pub fn output_len(&self) -> usize {
        self.sides.output.as_ref().map_or(0, |side| side.len)
    }

    /// The entries of its input that any of its active spaces fixes, in rising order.
    pub fn fixed_entries(&self) -> &[usize] {
        self.sides.input.as_ref().map_or(&[], |side| &side.constraints.fixed)
    }

    /// The same for the entries that are tied.
    pub fn tied_entries(&self) -> impl Iterator<Item = usize> {
        self.sides.input.iter().flat_map(|side| side.constraints.ties.keys().copied())
    }

    /// Gives the fixed and tied entries of an input vector the values that an apply reads there, where
    /// the backend computes. Collective.
    #[track_caller]
    pub fn complete(&self, x: &mut Vector) -> Result<()> {
        self.ensure_fits("input", x, self.input_len())?;
        let Some(side) = &self.sides.input else { return Ok(()) };
        side.complete(x)
    }

    /// Whether its input and output have the same constraints, with rows of the identity for them.
    #[doc(hidden)]
    pub fn has_identity_rows(&self) -> bool {
        let mut sides = self.sides.input.iter().chain(&self.sides.output);
        self.sides.identity_rows().is_some() || sides.all(|side| side.constraints.is_empty())
    }

    /// Lets the backend compile its kernels in the background, ahead of the first apply. Collective.
    #[doc(hidden)]
    pub fn prepare(&self) -> Result<()> {
        self.schedule().map(|mut schedule| schedule.prepare(&self.backend))
    }

    /// y = A(x). Passive outputs are overwritten.
    #[track_caller]
    pub fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.run(Some(x), Some(y), Access::Overwrite)
    }

    /// y += A(x). Passive outputs are overwritten.
    #[track_caller]
    pub fn apply_add(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.run(Some(x), Some(y), Access::Update)
    }

    /// A(x) in a new vector, which is empty if all the outputs are passive.
    #[track_caller]
    pub fn applied(&self, x: &Vector) -> Result<Vector> {
        let mut y = Vector::blank(&self.backend, self.output_len())?;
        self.apply(x, &mut y).map(|()| y)
    }

    /// The output of an operator with no active input, such as a load or an integral, in a new vector.
    /// That is empty if all the outputs are passive.
    #[track_caller]
    pub fn evaluate(&self) -> Result<Vector> {
        let mut y = Vector::blank(&self.backend, self.output_len())?;
        self.evaluate_into(&mut y).map(|()| y)
    }

    /// As [`Operator::evaluate`], overwriting `y`.
    #[track_caller]
    pub fn evaluate_into(&self, y: &mut Vector) -> Result<()> {
        self.run(None, Some(y), Access::Overwrite)
    }

    #[track_caller]
    pub(crate) fn run(
        &self,
        x: Option<&Vector>,
        y: Option<&mut Vector>,
        access: Access,
    ) -> Result<()> {
        let name = self.name();
        match (x, &self.sides.input) {
            (Some(x), Some(side)) => self.ensure_fits("input", x, side.len)?,
            (None, Some(_)) => {
                return Err(Error::bad_binding(format!(
                    "`{name}` has an active input; use `apply`, or bind that field to `Space::field`"
                )));
            }
            (Some(_), None) => {
                return Err(Error::bad_binding(format!(
                    "`{name}` has no active input; use `evaluate`"
                )));
            }
            (None, None) => {}
        }
        if let Some(y) = &y {
            self.ensure_fits("output", y, self.output_len())?;
        }
        self.schedule()?.run(&self.backend, x, y.filter(|_| self.sides.output.is_some()), access)
    }

    fn ensure_fits(&self, side: &str, vector: &Vector, len: usize) -> Result<()> {
        self.backend
            .ensure_owns(format_args!("the {side} of `{}`", self.name()), vector.backend())?;
        ensure_size(
            format_args!("the length of the {side} of `{}`", self.name()),
            vector.len(),
            "its spaces have",
            len,
        )
    }

    /// The name of its first QFunction.
    pub(crate) fn name(&self) -> &str {
        self.forms.first().map_or("the empty operator", |form| form.function.name())
    }

    pub(crate) fn sides(&self) -> &ActiveVectors {
        &self.sides
    }

    pub(crate) fn planned(&self) -> &[Form] {
        let profile = self.backend.device().profile();
        self.planned.get_or_init(|| {
            self.forms.iter().map(|form| store::plan(form, self.factors, profile)).collect()
        })
    }

    fn single(&self) -> Option<Single<'_>> {
        (self.precision == Precision::Single && self.backend.capabilities().single_precision)
            .then_some(Single { floats: &self.floats, factors: self.factors })
    }

    fn schedule(&self) -> Result<MappedMutexGuard<'_, Schedule>> {
        let mut schedule = self.schedule.lock();
        if schedule.is_none() {
            let new = Schedule::new(&self.backend, self.planned(), &self.sides, self.single())?;
            *schedule = Some(Box::new(new));
        }
        Ok(MutexGuard::map(schedule, |schedule| schedule.as_deref_mut().expect("it was just made")))
    }
}

/// Another handle to the same data and stored factors, with kernels of its own.
impl Clone for Operator {
    fn clone(&self) -> Self {
        let planned = self.planned().to_vec().into();
        Self {
            planned,
            recipe: self.recipe.clone(),
            ..self.sibling(self.forms.clone(), self.sides.clone())
        }
    }
}

impl ActiveVectors {
    /// Takes in the active fields of a QFunction; its outputs only if they are the operator's.
    fn include(
        &mut self,
        function: &QFunction,
        bindings: &[Binding],
        with_outputs: bool,
    ) -> Result<()> {
        for (argument, Binding(bound)) in function.arguments().iter().zip(bindings) {
            let (side, space) = match (bound, argument.role) {
                (Bound::Expression(inner), _) => {
                    self.include(&inner.function, &inner.bindings, false)?;
                    continue;
                }
                (_, Role::Input) if argument.is_geometric() => continue,
                (Bound::Field(Field { ghost_copy: Some(ghost_copy), .. }), Role::Input) => {
                    self.ghost_copies.push(ghost_copy.clone());
                    continue;
                }
                (Bound::Field(Field { ghost_copy: Some(_), .. }), _)
                    if with_outputs && argument.is_written() =>
                {
                    return Err(Error::wrong_ranks(format!(
                        "field `{}` is a passive output in a distributed space; make it the active one",
                        argument.name
                    )));
                }
                (Bound::Space(space), Role::Input) => {
                    self.spaces.push(space.clone());
                    (&mut self.input, space)
                }
                (Bound::Space(space), Role::Output) if with_outputs => (&mut self.output, space),
                (Bound::Total(space, total), _) if with_outputs && total.target == Data::Active => {
                    (&mut self.output, space)
                }
                _ => continue,
            };
            let what = format_args!("the vector length of active field `{}`", argument.name);
            merge(
                side,
                &ActiveVector { len: space.len(), constraints: space.constraints.clone() },
                what,
            )?;
        }
        Ok(())
    }
}

/// Widens `side` to the constraints of `other`, which errors call `what`.
fn merge(
    side: &mut Option<ActiveVector>,
    other: &ActiveVector,
    what: impl std::fmt::Display,
) -> Result<()> {
    let side = side.get_or_insert_with(|| other.clone());
    let reason = "active fields share one vector (see `Space::stack`), and an earlier one has";
    ensure_size(what, other.len, reason, side.len)?;
    side.constraints = Constraints::merge(&side.constraints, &other.constraints)?;
    Ok(())
}

/// One QFunction's result, as a passive input of another. The operator that reads it works it into its
/// own kernel, and stores it or not as its [`Factors`] say. It uses that operator's geometry, so a value on
/// another one goes through [`PointData`](crate::PointData) instead.
#[derive(Clone)]
pub struct Expression {
    pub(crate) function: QFunction,
    pub(crate) bindings: Arc<[Binding]>,
}

impl Expression {
    /// The value that a QFunction returns. Bind its `out` to the space at whose points it is wanted.
    pub fn new(fields: impl Fields) -> Result<Self> {
        let (function, bindings) = fields.bind()?;
        let written: Vec<_> =
            function.arguments().iter().filter(|argument| argument.is_written()).collect();
        if !matches!(written[..], [only] if only.role == Role::Output) {
            return Err(Error::bad_binding(format!(
                "`{}` cannot be an expression: it must have one output, and no state",
                function.name()
            )));
        }
        Ok(Self { bindings: reduction::rebound(&function, &bindings)?.into(), function })
    }
}

impl std::fmt::Debug for Expression {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Expression").field(&self.function.name()).finish()
    }
}
