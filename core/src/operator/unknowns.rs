//! What a solver needs to know of an operator: whether it is linear, and what its input is made of.

use std::ops::Range;
use std::sync::Arc;

use quadrille_base::{Error, Result};

use super::Operator;
use super::form::{Form, FormBuilder, ScalarRef, sparse};
use super::run::schedule::{ActiveVector, ActiveVectors};
use crate::space::{Constraints, Data, NullModes};
use crate::{Backend, Mapping, Shared, Space, Vector};

/// The fields and the constraints of an operator's input.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Unknowns {
    /// In the order of their stack, on every rank.
    pub fields: Vec<UnknownField>,
    constraints: Arc<Constraints>,
}

/// One field of an operator's input, as far as this rank has it.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct UnknownField {
    pub range: Range<usize>,
    pub components: usize,
    /// The distance between two components of a node.
    pub component_stride: usize,
    /// The dimension of its cells.
    pub dimension: usize,
    /// Whether it lies in H(curl) or H(div).
    pub is_vector_element: bool,
    /// The sum over its elements of the squares of their numbers of unknowns.
    pub element_entries: f64,
    pub null_modes: Option<NullModes>,
    origin: u64,
}

impl UnknownField {
    /// `parts` are the spaces of one field in the terms of an operator.
    fn new(parts: &[&Space]) -> Self {
        let blocks = || parts.iter().flat_map(|space| space.blocks.iter());
        let first = parts[0];
        let is_uniform = parts.iter().all(|space| space.components() == first.components());
        let entries = |space: &&Space| -> f64 {
            let squares = space.blocks.iter().map(|block| {
                let size = (block.restriction.nodes() * space.components()) as f64;
                block.elements() as f64 * size * size
            });
            squares.sum()
        };
        let bases = || blocks().filter_map(|block| block.basis());
        let strides = blocks().map(|block| block.restriction.addressing().component_stride);
        Self {
            range: first.range(),
            components: if is_uniform { first.components() } else { 1 },
            component_stride: strides.max().unwrap_or(1).max(1),
            dimension: bases().map(|basis| basis.cell().dimension()).max().unwrap_or(0),
            is_vector_element: bases().any(|basis| basis.mapping() != Mapping::Identity),
            element_entries: parts.iter().map(entries).fold(0.0, f64::max),
            null_modes: parts.iter().find_map(|space| space.identity.null_modes.clone()),
            origin: first.identity.origin,
        }
    }

    /// The component that an entry of its range holds.
    pub fn component(&self, entry: usize) -> usize {
        (entry - self.range.start) / self.component_stride % self.components
    }

    /// Whether it is `space`, a part of it, or that space in a stack.
    pub fn is(&self, space: &Space) -> bool {
        self.origin == space.identity.origin
    }
}

impl Unknowns {
    /// Whether both have the same layout and the same constrained entries.
    pub fn is_like(&self, other: &Self) -> bool {
        let layout =
            |field: &UnknownField| (field.range.clone(), field.components, field.component_stride);
        self.fields.iter().map(layout).eq(other.fields.iter().map(layout))
            && (Arc::ptr_eq(&self.constraints, &other.constraints)
                || self.constraints == other.constraints)
    }

    /// The entries that are fixed or tied.
    pub fn constrained(&self) -> impl Iterator<Item = usize> {
        self.constraints.entries()
    }

    /// Whether an entry is among those.
    pub fn is_constrained(&self, entry: usize) -> bool {
        self.constraints.contains(entry)
    }

    /// A vector of `len` entries that is 1 at those and 0 elsewhere, made where the backend computes.
    pub fn constrained_mask(&self, backend: &Backend, len: usize) -> Result<Vector> {
        if self.constrained().next().is_none() {
            return Vector::zeros(backend, len);
        }
        sparse::sum(backend, vec![sparse::ones(sparse::listed(self.constrained(), len)?)], len)
    }
}

impl Operator {
    /// Whether it is linear but for a source and prescribed values, by the way that its QFunctions are
    /// written: they only add and scale their active inputs, and test nothing that depends on them. Collective.
    pub fn is_affine(&self) -> Result<bool> {
        self.holds_for_every_term(|whole| {
            let form = whole.active_part();
            let active = form.active_inputs();
            form.function.is_affine_in(&active) && !form.function.may_fail_on(&active)
        })
    }

    /// Whether it is affine, with no source and no prescribed values. Collective.
    #[doc(hidden)]
    pub fn is_linear(&self) -> Result<bool> {
        let is_linear = |whole: &Form| {
            let form = whole.active_part();
            form.function.is_linear_in(&form.active_inputs())
        };
        Ok(!self.has_prescribed_values() && self.holds_for_every_term(is_linear)?)
    }

    /// Whether an apply writes anything beside its result. Collective.
    #[doc(hidden)]
    pub fn has_passive_outputs(&self) -> Result<bool> {
        Ok(!self.holds_for_every_term(|form| form.outputs.iter().all(ScalarRef::is_active))?)
    }

    /// On all ranks, since a term on a face or at a point has forms on only some of them.
    fn holds_for_every_term(&self, holds: impl Fn(&Form) -> bool) -> Result<bool> {
        let mut fails = [f64::from(!self.forms.iter().all(holds))];
        self.backend.communicator().map(|world| world.max(&mut fails)).transpose()?;
        Ok(fails == [0.0])
    }

    /// Whether its fixed entries take their values from a vector.
    #[doc(hidden)]
    pub fn has_prescribed_values(&self) -> bool {
        self.sides.input.as_ref().is_some_and(|side| side.constraints.prescribed.is_some())
    }

    /// Whether it agrees with a space whose prescribed values are `values` by construction: it reads
    /// that vector, or is a derivative or a transpose, which has no use for any.
    #[doc(hidden)]
    pub fn heeds(&self, values: &Shared<Vector>) -> bool {
        self.sides.input.as_ref().is_some_and(|side| match &side.constraints.prescribed {
            Some(Data::Shared(own, _)) => own.is(values),
            Some(_) => false,
            None => side.constraints.has_dropped_values,
        })
    }

    /// The fields and the constraints of its input.
    #[doc(hidden)]
    pub fn unknowns(&self) -> Unknowns {
        let spaces = self.sides.spaces.iter().filter(|space| space.len() == self.input_len());
        let mut spaces: Vec<_> = spaces.collect();
        spaces.sort_by_key(|space| &space.identity.stack_places);
        let fields = spaces.chunk_by(|a, b| a.identity.stack_places == b.identity.stack_places);
        let constraints = self.sides.input.as_ref().map(|side| side.constraints.clone());
        Unknowns {
            fields: fields.map(UnknownField::new).collect(),
            constraints: constraints.unwrap_or_default(),
        }
    }

    /// The same operator, whose fixed entries take their values from `values`.
    #[doc(hidden)]
    pub fn prescribing(&self, values: &Shared<Vector>) -> Result<Self> {
        let (input, _) = self.both_sides("a change of prescribed values")?;
        let data = Data::Shared(values.clone(), "the prescribed values".into());
        let constraints = Arc::new(input.constraints.prescribing(Some(data)));
        let sides = ActiveVectors {
            input: Some(ActiveVector { len: input.len, constraints }),
            ..self.sides.clone()
        };
        let changed = Self {
            planned: self.planned().to_vec().into(),
            ..self.sibling(self.forms.clone(), sides)
        };
        let values = values.clone();
        Ok(changed.derived_by(self, move |other| other.prescribing(&values)))
    }

    /// The operator with no passive outputs.
    #[doc(hidden)]
    pub fn active_part(&self) -> Self {
        self.with_planned(
            self.planned().iter().map(Form::active_part).collect(),
            self.sides.clone(),
        )
    }

    /// The operator that also adds to the fixed and tied entries of its output.
    #[doc(hidden)]
    pub fn with_every_row(&self) -> Result<Self> {
        let (_, output) = self.both_sides("a reaction")?;
        let constraints = Arc::new(
            Constraints::default().with_ghost_layout(output.constraints.ghost_layout.clone()),
        );
        let output = Some(ActiveVector { len: output.len, constraints });
        let sides = ActiveVectors { output, zero_rows: true, ..self.sides.clone() };
        Ok(self.with_planned(self.planned().to_vec(), sides))
    }

    /// The operator whose active outputs are multiplied by `factor`, as when a load is subtracted from a
    /// residual. Its constrained rows and passive outputs stay as they are.
    pub fn scaled(&self, factor: f64) -> Result<Self> {
        if !factor.is_finite() {
            return Err(Error::invalid(format!("an operator cannot be scaled by {factor}")));
        }
        self.ensure_no_maximum("a multiple")?;
        let scale = |form: &Form| {
            let mut builder = FormBuilder::like(form);
            let weight = builder.weight(&Shared::new(factor));
            let inputs = builder.read_all(&form.inputs, &form.function);
            let values = builder.splice(&form.function, &inputs);
            for ((scalar, port), value) in
                form.outputs.iter().zip(form.function.outputs()).zip(values)
            {
                let value = if scalar.is_active() { builder.ir.mul(weight, value) } else { value };
                builder.write(scalar.clone(), &port.name, value);
            }
            builder.finish()
        };
        let scaled = self.sibling(self.forms.iter().map(scale).collect(), self.sides.clone());
        Ok(scaled.derived_by(self, move |other| other.scaled(factor)))
    }
}
