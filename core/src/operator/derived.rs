//! Operators made from operators.

use std::sync::Arc;

use super::form::{Data, Form, FormBuilder, Nodes, Source, Sweeps, Tap};
use super::schedule::{Side, Sides};
use super::stage::{Computed, ensure_fits};
use super::{Image, Operator, merge, sparse};
use crate::error::ensure_size;
use crate::space::Block;
use crate::{Basis, Error, ParameterSource, Result, Shared, Space, Vector, ir};

impl Operator {
    /// The sum of operators between the same vectors, such as volume and boundary terms. An entry that
    /// any of them constrains in the input, or in the output, is so in all. A row of the identity counts once.
    pub fn sum<'a>(operators: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let mut operators = operators.into_iter().peekable();
        let first =
            *operators.peek().ok_or_else(|| Error::invalid("a sum needs at least one operator"))?;
        let (mut forms, mut planned) = (Vec::new(), Vec::new());
        let mut sides = Sides { zero_rows: true, ..Sides::default() };
        for operator in operators {
            let name = operator.name();
            first.backend.ensure_owns(format_args!("operator `{name}`"), &operator.backend)?;
            for (side, other) in [
                (&mut sides.input, &operator.sides.input),
                (&mut sides.output, &operator.sides.output),
            ] {
                other.iter().try_for_each(|other| {
                    merge(side, other, format_args!("a vector length of operator `{name}`"))
                })?;
            }
            let earlier: Vec<_> = written_at_points(&forms).collect();
            if let Some(data) = written_at_points(&operator.forms).find(|own| earlier.contains(own))
            {
                return Err(Error::invalid(format!(
                    "two terms of a sum write {data:?}, so one would be lost; give each its own data"
                )));
            }
            sides.images.extend_from_slice(&operator.sides.images);
            sides.zero_rows &= operator.sides.zero_rows;
            forms.extend_from_slice(&operator.forms);
            planned.extend_from_slice(operator.planned());
        }
        Ok(Self { planned: planned.into(), ..first.sibling(forms, sides) })
    }

    pub(super) fn sibling(&self, forms: Vec<Form>, sides: Sides) -> Self {
        Self::from_forms(&self.backend, forms, sides).with_factors(self.factors)
    }

    /// An operator that runs `change` of each of this one's planned forms, and so shares what it stores.
    fn sharing(&self, sides: Sides, change: impl FnMut(&Form) -> Result<Form>) -> Result<Self> {
        let forms: Vec<_> = self.planned().iter().map(change).collect::<Result<_>>()?;
        Ok(self.with_planned(forms, sides))
    }

    pub(crate) fn with_planned(&self, forms: Vec<Form>, sides: Sides) -> Self {
        Self { planned: forms.clone().into(), ..self.sibling(forms, sides) }
    }

    /// The input and output sides, which `purpose` needs.
    pub(crate) fn both_sides(&self, purpose: &str) -> Result<(&Side, &Side)> {
        self.sides.input.as_ref().zip(self.sides.output.as_ref()).ok_or_else(|| {
            Error::invalid(format!(
                "{purpose} needs an active input and an active output, and `{}` lacks one",
                self.name()
            ))
        })
    }

    /// Says that `purpose` needs a linear operator, and that a term of this one is not.
    pub(crate) fn not_linear(form: &Form, purpose: &str) -> Error {
        let name = form.function.name();
        Error::invalid(format!(
            "{purpose} needs a linear operator, and `{name}` is not; call `linearize` on it first"
        ))
    }

    /// The transpose of a linear operator. It shares this one's stored factors, and has no passive outputs.
    pub fn transpose(&self) -> Result<Self> {
        let (input, output) = self.both_sides("a transpose")?;
        let sides = Sides {
            input: Some(output.homogeneous()),
            output: Some(input.homogeneous()),
            ..self.sides.clone()
        };
        self.sharing(sides, |form| {
            let form = form.active_part();
            let active = form.active_inputs();
            let adjoint = form.function.adjoint(&active)?;
            let results =
                active.iter().map(|&input| (&form.inputs[input], &form.function.inputs()[input]));
            form.state_free(&adjoint, &form.outputs, results, ["transposed", "a transpose"])
        })
    }

    /// x ↦ A(x) − A(0), for an operator that is linear but for a source or prescribed values. It shares
    /// this one's stored factors, and has no passive outputs.
    pub fn linear_part(&self) -> Result<Self> {
        let (input, output) = self.both_sides("a linear part")?;
        let (input, output) = (Some(input.homogeneous()), Some(output.homogeneous()));
        self.sharing(Sides { input, output, ..self.sides.clone() }, |whole| {
            let form = whole.active_part();
            let active = form.active_inputs();
            if form.function.is_linear_in(&active) {
                return Ok(if whole.outputs.iter().all(Tap::is_active) {
                    whole.clone()
                } else {
                    form
                });
            }
            let tangent = form.function.tangent(&active, &[])?;
            let directions = active.iter().map(|&input| &form.inputs[input]);
            let results = form.outputs.iter().zip(form.function.outputs());
            form.state_free(&tangent, directions, results, ["linear", "a linear part"])
        })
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
        let mut at = Data::Shared(state.clone(), "the state".into());
        if !input.constraints.ties.is_empty() {
            let ties = sparse::ties(&self.backend, &input.constraints, input.len, false)?;
            at = Computed::of(ties.map_active(
                |tap| tap.with_data(&at).constrained(&input.constraints),
                |tap| Ok(tap.clone()),
            )?);
        }
        for (vector, _) in passive {
            let what = "the length of a passive field to differentiate by";
            let reason = "it must lie in the space of the active input, which has";
            ensure_size(what, vector.read()?.len(), reason, input.len)?;
            let mut taps = self.forms.iter().flat_map(|form| &form.inputs);
            let is_spread = self.sides.images.iter().any(|image| image.source.is(vector));
            if !is_spread && !taps.any(|tap| reads(tap, vector, &[])) {
                return Err(Error::invalid(format!(
                    "`{}` has no passive field with that vector to differentiate by",
                    self.name()
                )));
            }
        }
        let image = Image::new(state, input.clone());
        let border = image.as_ref().map(|image| image.data(&self.backend)).transpose()?;
        let at = |tap: &Tap| {
            let data = border.as_ref().filter(|_| tap.is_on_border()).unwrap_or(&at);
            tap.with_data(data).constrained(&input.constraints)
        };
        let forms = self
            .forms
            .iter()
            .map(|form| tangent(&form.active_part(), at, passive, &self.sides.images))
            .collect::<Result<_>>()?;
        Ok(self.sibling(
            forms,
            Sides {
                input: Some(input.homogeneous()),
                output: Some(output.homogeneous()),
                images: self.sides.images.iter().cloned().chain(image).collect(),
                ..self.sides.clone()
            },
        ))
    }

    /// The Galerkin restriction Pᵀ A P of this operator to a space of lower order, where P is
    /// [`Operator::interpolation`] from `coarse` to `fine`. It keeps this operator's points and shares
    /// its stored factors. Every active field must be in `fine`, or on a part of it, and every
    /// function of `coarse` must be one of `fine`.
    ///
    /// The result has the constraints of `coarse` alone, so it is that product only if the functions which
    /// they allow also meet this operator's.
    pub fn coarsen(&self, fine: &Space, coarse: &Space) -> Result<Self> {
        let (input, output) = self.both_sides("a coarse operator")?;
        ensure_size(
            "the vector length of the fine space",
            fine.len(),
            "the operator's input has",
            input.len,
        )?;
        ensure_size(
            "the vector length of the fine space",
            fine.len(),
            "the operator's output has",
            output.len,
        )?;
        super::transfer::ensure_alike(coarse, fine)?;
        let side = Side { len: coarse.len(), constraints: coarse.constraints.clone() };
        self.sharing(
            Sides { input: Some(side.clone()), output: Some(side), ..self.sides.clone() },
            |form| {
                let form = form.active_part();
                let mut known: Vec<(Source, Nodes)> = Vec::new();
                let mut lower = |tap: &Tap| {
                    let found = known.iter().position(|(source, _)| *source == tap.source);
                    if found.is_none() {
                        known.push((tap.source.clone(), coarse_nodes(&form, tap, fine, coarse)?));
                    }
                    Ok(known[found.unwrap_or(known.len() - 1)].1.tap(
                        tap.component,
                        tap.quantity,
                        tap.index,
                    ))
                };
                form.map_active(&mut lower, |tap| Ok(tap.clone()))?
                    .map_active(|tap| Ok(tap.clone()), &mut lower)
            },
        )
    }
}

/// The user's point data and states that some forms write.
fn written_at_points(forms: &[Form]) -> impl Iterator<Item = &Data> {
    forms.iter().flat_map(|form| &form.outputs).filter_map(|tap| match &tap.source {
        Source::Stored { data: data @ Data::Shared(..), .. } => Some(data),
        _ => None,
    })
}

impl Form {
    /// The form of a `derivative` of this one that does not depend on the active input, as `purpose`
    /// needs. It reads `seeds` after this one's inputs, writes `results`, and is named with `suffix`.
    fn state_free<'a>(
        &'a self,
        derivative: &ir::Function,
        seeds: impl IntoIterator<Item = &'a Tap>,
        results: impl Iterator<Item = (&'a Tap, &'a ir::Port)>,
        [suffix, purpose]: [&str; 2],
    ) -> Result<Self> {
        let (active, used) = (self.active_inputs(), derivative.used_inputs());
        if active.iter().any(|&input| used[input]) || !self.function.is_affine_in(&active) {
            return Err(Operator::not_linear(self, purpose));
        }
        let mut builder =
            FormBuilder::named_like(&format!("{}_{suffix}", self.function.name()), self);
        let zero = builder.ir.float(0.0);
        let argument = |(place, (tap, port)): (usize, (&Tap, &ir::Port))| {
            if active.contains(&place) { zero } else { builder.read(tap.clone(), &port.name) }
        };
        let taps = self.inputs.iter().chain(seeds);
        let arguments: Vec<_> = taps.zip(derivative.inputs()).enumerate().map(argument).collect();
        let values = builder.splice(derivative, &arguments);
        for ((tap, port), value) in results.zip(values) {
            builder.write(tap.clone(), &port.name, value);
        }
        Ok(builder.finish())
    }
}

/// A number that may change between applies.
struct Weight(Shared<f64>);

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
}

/// Whether a tap reads `vector`, or one of the `images` of it.
fn reads(tap: &Tap, vector: &Shared<Vector>, images: &[Arc<Image>]) -> bool {
    let Some(Nodes { data: Data::Shared(own, _), .. }) = tap.nodes() else { return false };
    own.is(vector) || images.iter().any(|image| image.source.is(vector) && image.holds(own))
}

/// The derivative of a form along its active input. `at` gives the tap of the state behind an active one.
fn tangent(
    form: &Form,
    at: impl Fn(&Tap) -> Result<Tap>,
    passive: &[(&Shared<Vector>, &Shared<f64>)],
    images: &[Arc<Image>],
) -> Result<Form> {
    let mut builder = FormBuilder::named_like(&format!("{}_jacobian", form.function.name()), form);
    let mut weights = Vec::new();
    for (_, weight) in passive {
        let source = Arc::new(Weight(Shared::clone(weight)));
        let block = builder.parameter(source.clone(), source.block());
        weights.push(builder.ir.parameter(block, 0));
    }
    let (mut arguments, mut varied, mut directions) = (Vec::new(), Vec::new(), Vec::new());
    for (input, (tap, port)) in form.inputs.iter().zip(form.function.inputs()).enumerate() {
        arguments
            .push(builder.read(if tap.is_active() { at(tap)? } else { tap.clone() }, &port.name));
        let own = passive
            .iter()
            .zip(&weights)
            .filter(|((vector, _), _)| reads(tap, vector, images))
            .map(|(_, &weight)| weight);
        let factors: Vec<_> = own.chain(tap.is_active().then(|| builder.ir.float(1.0))).collect();
        if !factors.is_empty() {
            let direction = builder.read(tap.with_data(&Data::Active), &format!("d{}", port.name));
            directions.push(builder.ir.dot(factors.into_iter().map(|factor| (factor, direction))));
            varied.push(input);
        }
    }
    arguments.extend(directions);
    let values = builder.splice(&form.function.tangent(&varied, &[])?, &arguments);
    for ((tap, port), value) in form.outputs.iter().zip(form.function.outputs()).zip(values) {
        builder.write(tap.clone(), &format!("d{}", port.name), value);
    }
    Ok(builder.finish())
}

/// The nodes of `coarse` on a form's elements, at the points of one of its active taps.
fn coarse_nodes(form: &Form, tap: &Tap, fine: &Space, coarse: &Space) -> Result<Nodes> {
    let name = form.function.name();
    let Some(Nodes { sweeps: Sweeps::Basis(basis), restriction, .. }) = tap.nodes() else {
        return Err(Error::invalid(format!(
            "`{name}` cannot be coarsened: an active field of it has no basis"
        )));
    };
    let starts_alike =
        |block: &Block| block.restriction.addressing().first == restriction.addressing().first;
    if fine.range().len() < fine.len() && !fine.blocks.iter().any(starts_alike) {
        return Err(Error::invalid(format!(
            "`{name}` has an active field in another of the stacked spaces; coarsen an operator on one"
        )));
    }
    let what = format_args!("the number of components of an active field of `{name}`");
    ensure_size(what, restriction.components(), "the coarse space has", coarse.components())?;
    let part = |of: &Space| of.numbered(&form.domain.numbers, form.domain.elements, basis.cell());
    let block = part(coarse)?;
    let lower = Basis::new(block.element("a coarse operator")?, basis.quadrature())?;
    if lower.mapping() != basis.mapping() {
        return Err(Error::invalid(format!("{lower} is not of the same family as {basis}")));
    }
    if lower.nodes() > basis.nodes() {
        return Err(Error::invalid(format!(
            "{lower} is finer than {basis}; give the fine space first"
        )));
    }
    if !part(fine)?.restriction.has_entries_of(restriction) {
        return Err(Error::invalid(format!(
            "an active field of `{name}` is not in the fine space; give the space that it was bound to"
        )));
    }
    let lower = if lower.point_shape() == form.domain.points { lower } else { lower.dense()? };
    Ok(Nodes::new(Data::Active, block.restriction, Sweeps::Basis(lower)))
}
