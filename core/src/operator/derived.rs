//! Operators made from operators.

use std::sync::Arc;

use quadrille_base::{Error, Result, ensure_size};
use quadrille_ir as ir;

use super::form::{Form, FormBuilder, Nodes, ScalarRef, Source, Sweeps};
use super::run::schedule::{ActiveVector, ActiveVectors};
use super::run::stage::ensure_fits;
use super::{GhostCopy, Operator, merge, recipe};
use crate::space::Data;
use crate::{ParameterSource, Precision, Shared, Vector};

impl Operator {
    /// The sum of operators between the same vectors, such as volume and boundary terms. An entry that
    /// any of them constrains in the input, or in the output, is so in all. A row of the identity counts once.
    ///
    /// Terms run in the order given. If one reads a passive output of another, the sum can be applied, but
    /// not assembled, transposed, linearised or coarsened.
    pub fn sum<'a>(operators: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let mut operators = operators.into_iter().peekable();
        let first =
            *operators.peek().ok_or_else(|| Error::invalid("a sum needs at least one operator"))?;
        let mut forms = Vec::new();
        let mut planned = Vec::new();
        let mut recipes = Vec::new();
        let mut precision = Precision::Single;
        let mut sides = ActiveVectors { zero_rows: true, ..ActiveVectors::default() };
        for operator in operators {
            let name = operator.name();
            first.backend.ensure_owns(format_args!("operator `{name}`"), &operator.backend)?;
            for (side, other) in [
                (&mut sides.input, &operator.sides.input),
                (&mut sides.output, &operator.sides.output),
            ] {
                if let Some(other) = other {
                    merge(side, other, format_args!("a vector length of operator `{name}`"))?;
                }
            }
            let earlier: Vec<_> = written_at_points(&forms).collect();
            if let Some(data) = written_at_points(&operator.forms).find(|own| earlier.contains(own))
            {
                return Err(Error::bad_binding(format!(
                    "two terms of a sum write {data:?}, so one would be lost; give each its own data"
                )));
            }
            sides.ghost_copies.extend_from_slice(&operator.sides.ghost_copies);
            sides.spaces.extend_from_slice(&operator.sides.spaces);
            for rows in &operator.sides.combinations {
                if !sides.combinations.iter().any(|other| Arc::ptr_eq(other, rows)) {
                    sides.combinations.push(rows.clone());
                }
            }
            sides.zero_rows &= operator.sides.zero_rows;
            if operator.precision == Precision::Double {
                precision = Precision::Double;
            }
            forms.extend_from_slice(&operator.forms);
            planned.extend_from_slice(operator.planned());
            recipes.push(operator.recipe.clone());
        }
        sides.is_ordered = passed_between(&forms).is_some();
        let recipe = recipe::of_sum(recipes);
        Ok(Self { planned: planned.into(), precision, recipe, ..first.sibling(forms, sides) })
    }

    pub(super) fn sibling(&self, forms: Vec<Form>, sides: ActiveVectors) -> Self {
        let Self { factors, precision, .. } = *self;
        let floats = self.floats.clone();
        Self { factors, precision, floats, ..Self::from_forms(&self.backend, forms, sides) }
    }

    /// An operator that runs `change` of each of this one's planned forms, and so shares what it stores.
    fn sharing(
        &self,
        sides: ActiveVectors,
        change: impl FnMut(&Form) -> Result<Form>,
    ) -> Result<Self> {
        let forms: Vec<_> = self.planned().iter().map(change).collect::<Result<_>>()?;
        Ok(self.with_planned(forms, sides))
    }

    pub(crate) fn with_planned(&self, forms: Vec<Form>, sides: ActiveVectors) -> Self {
        Self { planned: forms.clone().into(), ..self.sibling(forms, sides) }
    }

    /// The input and output sides, which `purpose` needs. It also needs terms that can be taken one by one.
    pub(crate) fn both_sides(&self, purpose: &str) -> Result<(&ActiveVector, &ActiveVector)> {
        self.ensure_no_maximum(purpose)?;
        if let Some(data) = self.sides.is_ordered.then(|| passed_between(&self.forms)).flatten() {
            return Err(Error::bad_binding(format!(
                "{purpose} cannot follow {data:?} from the term of a sum that writes it to one that reads \
                 it; bind the reader's field to an `Expression` of the writer, or apply the writer on its own first"
            )));
        }
        self.sides.input.as_ref().zip(self.sides.output.as_ref()).ok_or_else(|| {
            Error::bad_binding(format!(
                "{purpose} needs an active input and an active output, and `{}` lacks one",
                self.name()
            ))
        })
    }

    /// Says that `purpose` needs a linear operator, and that a term of this one is not.
    pub(crate) fn not_linear(form: &Form, purpose: &str) -> Error {
        let name = form.function.name();
        Error::not_linear(format!(
            "{purpose} needs a linear operator, and `{name}` is not; call `linearize` on it first"
        ))
    }

    /// The transpose of a linear operator. It shares this one's stored factors, and has no passive outputs.
    pub fn transpose(&self) -> Result<Self> {
        let (input, output) = self.both_sides("a transpose")?;
        let sides = ActiveVectors {
            input: Some(output.homogeneous()),
            output: Some(input.homogeneous()),
            ..self.sides.clone()
        };
        let transpose = self.sharing(sides, |form| {
            let form = form.active_part();
            let active = form.active_inputs();
            let adjoint = form.function.adjoint(&active)?;
            let results =
                active.iter().map(|&input| (&form.inputs[input], &form.function.inputs()[input]));
            form.state_free(&adjoint, &form.outputs, results, ["transposed", "a transpose"])
        })?;
        Ok(transpose.derived_by(self, Self::transpose))
    }

    /// The gradient of an operator that gives one number, such as the force of an energy. It maps the space of the
    /// active input to itself, so it can be solved, linearised or added to other terms. It has no passive outputs.
    ///
    /// That number is a QFunction's `Sum`, as in `energy::on(&space, &mu)?.gradient()`, or a `Value` that is bound to
    /// `constants(1)` of the space.
    pub fn gradient(&self) -> Result<Self> {
        let (input, output) = self.both_sides("a gradient")?;
        if output.len != 1 {
            return Err(Error::bad_binding(format!(
                "`{}` gives {} numbers, and only a single one has a gradient; return a `Sum` of one scalar",
                self.name(),
                output.len
            )));
        }
        let one = Data::Shared(
            Shared::new(Vector::from_slice(&self.backend, &[1.0])?),
            "the seed".into(),
        );
        let forms = self.forms.iter().map(|form| form.active_part().gradient(&one));
        let sides = ActiveVectors { output: Some(input.clone()), ..self.sides.clone() };
        Ok(self.sibling(forms.collect::<Result<_>>()?, sides).derived_by(self, Self::gradient))
    }

    /// x ↦ A(x) − A(0), for an operator that is linear but for a source or prescribed values. It shares
    /// this one's stored factors, and has no passive outputs.
    pub fn linear_part(&self) -> Result<Self> {
        let (input, output) = self.both_sides("a linear part")?;
        let input = Some(input.homogeneous());
        let output = Some(output.homogeneous());
        let linear =
            self.sharing(ActiveVectors { input, output, ..self.sides.clone() }, |whole| {
                let form = whole.active_part();
                let active = form.active_inputs();
                if form.function.is_linear_in(&active) {
                    return Ok(if whole.outputs.iter().all(ScalarRef::is_active) {
                        whole.clone()
                    } else {
                        form
                    });
                }
                let tangent = form.function.tangent(&active, &[])?;
                let directions = active.iter().map(|&input| &form.inputs[input]);
                let results = form.outputs.iter().zip(form.function.outputs());
                form.state_free(&tangent, directions, results, ["linear", "a linear part"])
            })?;
        Ok(linear.derived_by(self, Self::linear_part))
    }

    /// The Jacobian dA/dx at `state`, derived from the QFunctions. It follows `state` as that changes,
    /// storing or recomputing the pointwise tangent as [`Operator::with_factors`] says, and has no
    /// passive outputs.
    pub fn linearize(&self, state: &Shared<Vector>) -> Result<Self> {
        self.linearize_with(state, &[])
    }

    /// dA/dx + Σ weight · dA/dv at `state`, over the `(v, weight)` pairs, where each `v` is the vector
    /// of a passive field in the input's space. For an implicit time step, `v` is the rate of change
    /// and the weight is the shift. Weights may change between applies.
    pub fn linearize_with(
        &self,
        state: &Shared<Vector>,
        passive: &[(&Shared<Vector>, &Shared<f64>)],
    ) -> Result<Self> {
        let (input, output) = self.both_sides("a linearisation")?;
        ensure_fits(&self.backend, "the state", &*state.read()?, input.len)?;
        for (vector, _) in passive {
            let what = "the length of a passive field to differentiate by";
            let reason = "it must lie in the space of the active input, which has";
            ensure_size(what, vector.read()?.len(), reason, input.len)?;
            let mut scalars = self.forms.iter().flat_map(|form| &form.inputs);
            let is_spread =
                self.sides.ghost_copies.iter().any(|ghost_copy| ghost_copy.source.is(vector));
            if !is_spread && !scalars.any(|scalar| reads(scalar, vector, &[])) {
                return Err(Error::bad_binding(format!(
                    "`{}` has no passive field with that vector to differentiate by",
                    self.name()
                )));
            }
        }
        let ghost_copy =
            GhostCopy::of_input(&self.backend, state, input, &self.sides.combinations)?;
        let at = |scalar: &ScalarRef| ghost_copy.scalar(&self.backend, scalar);
        let forms = self
            .forms
            .iter()
            .map(|form| tangent(&form.active_part(), at, passive, &self.sides.ghost_copies))
            .collect::<Result<_>>()?;
        let ghost_copy = Some(ghost_copy).filter(|ghost_copy| !ghost_copy.is_idle());
        let jacobian = self.sibling(
            forms,
            ActiveVectors {
                input: Some(input.homogeneous()),
                output: Some(output.homogeneous()),
                ghost_copies: self.sides.ghost_copies.iter().cloned().chain(ghost_copy).collect(),
                ..self.sides.clone()
            },
        );
        let state = state.clone();
        let passive: Vec<_> =
            passive.iter().map(|&(vector, weight)| (vector.clone(), weight.clone())).collect();
        Ok(jacobian.derived_by(self, move |other| {
            other.linearize_with(
                &state,
                &Vec::from_iter(passive.iter().map(|(vector, weight)| (vector, weight))),
            )
        }))
    }
}

/// A passive vector that one of the forms writes and another reads, if there is one.
fn passed_between(forms: &[Form]) -> Option<&Data> {
    fn passive(scalar: &ScalarRef) -> Option<&Data> {
        match &scalar.source {
            Source::Nodes(Nodes { data, .. }) | Source::Stored { data, .. } => {
                matches!(data, Data::Shared(..)).then_some(data)
            }
            _ => None,
        }
    }
    let is_read = |data: &&Data| {
        forms.iter().flat_map(|form| &form.inputs).any(|scalar| match (&scalar.source, data) {
            (Source::Geometry { geometry, .. }, Data::Shared(vector, _)) => {
                geometry.coordinates().is(vector)
            }
            _ => passive(scalar) == Some(data),
        })
    };
    forms.iter().flat_map(|form| &form.outputs).filter_map(passive).find(is_read)
}

/// The user's point data and states that some forms write.
fn written_at_points(forms: &[Form]) -> impl Iterator<Item = &Data> {
    forms.iter().flat_map(|form| &form.outputs).filter_map(|scalar| match &scalar.source {
        Source::Stored { data: data @ Data::Shared(..), .. } => Some(data),
        _ => None,
    })
}

impl Form {
    /// The form that gives the derivative of this one's single output by its active input. `one` holds a 1.
    fn gradient(&self, one: &Data) -> Result<Self> {
        let active = self.active_inputs();
        let adjoint = self.function.adjoint(&active)?;
        let mut builder =
            FormBuilder::named_like(&format!("{}_gradient", self.function.name()), self);
        let mut arguments = builder.read_all(&self.inputs, &self.function);
        for scalar in &self.outputs {
            arguments.push(match is_plain_sum(scalar) {
                true => builder.ir.float(1.0),
                false => builder.read(scalar.with_data(one), "seed"),
            });
        }
        for (&input, value) in active.iter().zip(builder.splice(&adjoint, &arguments)) {
            builder.write(self.inputs[input].clone(), &self.function.inputs()[input].name, value);
        }
        Ok(builder.finish())
    }

    /// The form of a `derivative` of this one that does not depend on the active input, as `purpose`
    /// needs. It reads `seeds` after this one's inputs, writes `results`, and is named with `suffix`.
    fn state_free<'a>(
        &'a self,
        derivative: &ir::Function,
        seeds: impl IntoIterator<Item = &'a ScalarRef>,
        results: impl Iterator<Item = (&'a ScalarRef, &'a ir::Port)>,
        [suffix, purpose]: [&str; 2],
    ) -> Result<Self> {
        let active = self.active_inputs();
        let used = derivative.inlined().used_inputs();
        if active.iter().any(|&input| used[input]) || !self.function.is_affine_in(&active) {
            return Err(Operator::not_linear(self, purpose));
        }
        let mut builder =
            FormBuilder::named_like(&format!("{}_{suffix}", self.function.name()), self);
        let zero = builder.ir.float(0.0);
        let argument = |(place, (scalar, port)): (usize, (&ScalarRef, &ir::Port))| {
            if active.contains(&place) { zero } else { builder.read(scalar.clone(), &port.name) }
        };
        let scalars = self.inputs.iter().chain(seeds);
        let arguments: Vec<_> =
            scalars.zip(derivative.inputs()).enumerate().map(argument).collect();
        let values = builder.splice(derivative, &arguments);
        for ((scalar, port), value) in results.zip(values) {
            builder.write(scalar.clone(), &port.name, value);
        }
        Ok(builder.finish())
    }
}

/// Whether an output into a vector of one entry adds its value at every point as it is, as an integral does.
/// Its seed is then a literal, so a gradient reads and stores no more than a force that is written out.
fn is_plain_sum(scalar: &ScalarRef) -> bool {
    let Some(Nodes { restriction, sweeps: Sweeps::Basis(basis), .. }) = scalar.nodes() else {
        return false;
    };
    let is_one = |values: Vec<f64>| values.iter().all(|&value| value == 1.0);
    basis.nodes() == 1
        && !restriction.has_absent()
        && restriction.addressing().transform.is_none()
        && basis.apply(scalar.quantity, &[1.0]).is_ok_and(is_one)
}

/// A number that may change between applies.
struct Weight(Shared<f64>);

impl FormBuilder {
    /// A new parameter that follows `weight`.
    pub(super) fn weight(&mut self, weight: &Shared<f64>) -> ir::Value {
        let source = Arc::new(Weight(weight.clone()));
        let block = self.parameter(source.clone(), source.block());
        self.ir.parameter(block, 0)
    }
}

impl ParameterSource for Weight {
    fn block(&self) -> ir::Block {
        ir::Block {
            name: "weight".into(),
            words: vec![ir::Port { name: "value".into(), ty: ir::Type::Float }],
        }
    }

    fn encode(&self, encoded: &mut ir::Parameters) -> Result<()> {
        encoded.words.clear();
        encoded.words.push(self.0.read()?.to_bits());
        Ok(())
    }

    fn handle(&self) -> Arc<dyn ParameterSource> {
        Arc::new(Self(self.0.clone()))
    }
}

/// Whether a scalar reads `vector`, or one of the `ghost_copies` of it.
fn reads(scalar: &ScalarRef, vector: &Shared<Vector>, ghost_copies: &[Arc<GhostCopy>]) -> bool {
    let Some(Nodes { data: Data::Shared(own, _), .. }) = scalar.nodes() else { return false };
    own.is(vector)
        || ghost_copies
            .iter()
            .any(|ghost_copy| ghost_copy.source.is(vector) && ghost_copy.holds(own))
}

/// The derivative of a form along its active input. `at` gives the scalar of the state behind an active one.
fn tangent(
    form: &Form,
    at: impl Fn(&ScalarRef) -> Result<ScalarRef>,
    passive: &[(&Shared<Vector>, &Shared<f64>)],
    ghost_copies: &[Arc<GhostCopy>],
) -> Result<Form> {
    let mut builder = FormBuilder::named_like(&format!("{}_jacobian", form.function.name()), form);
    let weights: Vec<_> = passive.iter().map(|(_, weight)| builder.weight(weight)).collect();
    let mut arguments = Vec::new();
    let mut varied = Vec::new();
    let mut directions = Vec::new();
    for (input, (scalar, port)) in form.inputs.iter().zip(form.function.inputs()).enumerate() {
        arguments.push(
            builder.read(if scalar.is_active() { at(scalar)? } else { scalar.clone() }, &port.name),
        );
        let own = passive
            .iter()
            .zip(&weights)
            .filter(|((vector, _), _)| reads(scalar, vector, ghost_copies))
            .map(|(_, &weight)| weight);
        let factors: Vec<_> =
            own.chain(scalar.is_active().then(|| builder.ir.float(1.0))).collect();
        if !factors.is_empty() {
            let direction =
                builder.read(scalar.with_data(&Data::Active), &format!("d{}", port.name));
            directions.push(builder.ir.dot(factors.into_iter().map(|factor| (factor, direction))));
            varied.push(input);
        }
    }
    arguments.extend(directions);
    let values = builder.splice(&form.function.tangent(&varied, &[])?, &arguments);
    for ((scalar, port), value) in form.outputs.iter().zip(form.function.outputs()).zip(values) {
        builder.write(scalar.clone(), &format!("d{}", port.name), value);
    }
    Ok(builder.finish())
}
