//! An operator on one block, before it is planned.
//!
//! A [`Form`] is a function whose every input and output is a [`ScalarRef`]: one scalar of some [`Source`].
//! Transposing, linearising, storing factors and assembling all just rearrange scalars around an IR pass.

pub(crate) mod compose;
pub(crate) mod determinant;
pub(crate) mod geometry;
pub(crate) mod piece;
mod reader;
mod scattered;
pub(crate) mod screen;
pub(crate) mod sites;
pub(crate) mod sparse;

use std::sync::Arc;

use quadrille_base::{Error, Result};
use quadrille_device::vector::launch::ElementNumbers;
use quadrille_element::restriction::Combinations;
use quadrille_ir::{Block, Builder, Function, Outcome, Type, Value};

use crate::plugin::Evaluation;
use crate::space::{Constraints, Data, GeometryCheck, Total};
use crate::{Basis, Geometry, ParameterSource, Quantity, Restriction};

/// How nodes reach the points.
#[derive(Clone, PartialEq)]
pub(crate) enum Sweeps {
    /// A scalar names a component of one of the basis's quantities.
    Basis(Basis),
    /// A scalar names a channel.
    Channels(Arc<Evaluation>),
}

#[derive(Clone)]
pub(crate) struct Nodes {
    pub data: Data,
    pub restriction: Restriction,
    pub sweeps: Sweeps,
    pub prescribed: Option<Data>,
    /// Whether its values are about 1 in any units.
    pub is_unitless: bool,
}

impl Nodes {
    pub(crate) fn new(data: Data, restriction: Restriction, sweeps: Sweeps) -> Self {
        Self { data, restriction, sweeps, prescribed: None, is_unitless: false }
    }

    /// The nodes themselves, as points of the given shape.
    pub(crate) fn plain(data: Data, restriction: Restriction, shape: [usize; 3]) -> Self {
        Self::new(data, restriction, Sweeps::Channels(Arc::new(Evaluation::identity(shape))))
    }

    pub(crate) fn scalar(&self, component: usize, quantity: Quantity, index: usize) -> ScalarRef {
        ScalarRef { component, quantity, index, source: Source::Nodes(self.clone()) }
    }
}

#[derive(Clone)]
pub(crate) enum Source {
    Nodes(Nodes),
    /// Values in the device's layout, at each point or on each element.
    Stored {
        data: Data,
        scalars: usize,
        per_element: bool,
    },
    /// A number for each index of the points in one direction.
    Axis {
        direction: usize,
        values: Arc<[f64]>,
        is_weight: bool,
    },
    /// The position (the value), the Jacobian (the gradient) and its determinant (the divergence),
    /// in whichever way is cheapest.
    Geometry {
        geometry: Geometry,
        basis: Basis,
    },
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Nodes(a), Self::Nodes(b)) => {
                let same_prescribed = a.prescribed.is_some() == b.prescribed.is_some();
                a.data == b.data
                    && a.restriction.is(&b.restriction)
                    && same_prescribed
                    && a.sweeps == b.sweeps
            }
            (Self::Stored { data: a, .. }, Self::Stored { data: b, .. }) => a == b,
            (
                Self::Axis { direction: d, values: a, is_weight: v },
                Self::Axis { direction: e, values: b, is_weight: w },
            ) => (d, a, v) == (e, b, w),
            (Self::Geometry { geometry: a, .. }, Self::Geometry { geometry: b, .. }) => a.is(b),
            _ => false,
        }
    }
}

impl Source {
    /// One scalar of a source that has no components or quantities.
    pub(crate) fn scalar(&self, index: usize) -> ScalarRef {
        ScalarRef { component: 0, quantity: Quantity::Value, index, source: self.clone() }
    }
}

/// One scalar at each point.
#[derive(Clone, PartialEq)]
pub(crate) struct ScalarRef {
    pub component: usize,
    pub quantity: Quantity,
    /// The entry of the quantity, the channel, or the stored scalar.
    pub index: usize,
    pub source: Source,
}

impl ScalarRef {
    pub(crate) fn nodes(&self) -> Option<&Nodes> {
        match &self.source {
            Source::Nodes(nodes) => Some(nodes),
            _ => None,
        }
    }

    pub(crate) fn is_active(&self) -> bool {
        self.nodes().is_some_and(|nodes| nodes.data == Data::Active)
    }

    pub(crate) fn total(&self) -> Option<&Arc<Total>> {
        if let Data::Total(total) = &self.nodes()?.data { Some(total) } else { None }
    }

    pub(crate) fn is_in_ghost_vector(&self) -> bool {
        self.nodes().is_some_and(|nodes| nodes.restriction.in_ghost_vector)
    }

    pub(crate) fn active_restriction(&self) -> Option<&Restriction> {
        self.nodes().filter(|nodes| nodes.data == Data::Active).map(|nodes| &nodes.restriction)
    }

    /// Whether its nodes are among these sums of a vector's entries.
    pub(crate) fn combines(&self, rows: &Combinations) -> bool {
        let own = self.nodes().and_then(|nodes| nodes.restriction.combinations.as_ref());
        own.is_some_and(|own| Arc::ptr_eq(own, rows))
    }

    /// The same scalar, with `change` of its restriction.
    pub(crate) fn with_restriction(
        &self,
        change: impl FnOnce(&Restriction) -> Result<Restriction>,
    ) -> Result<Self> {
        let mut scalar = self.clone();
        if let Source::Nodes(nodes) = &mut scalar.source {
            nodes.restriction = change(&nodes.restriction)?;
        }
        Ok(scalar)
    }

    /// The same scalar of another vector.
    pub(crate) fn with_data(&self, data: &Data) -> Self {
        let mut scalar = self.clone();
        if let Source::Nodes(nodes) = &mut scalar.source {
            nodes.data = data.clone();
        }
        scalar
    }

    /// The same nodal scalar, heeding the fixed entries and prescribed values of `constraints`. A ghost vector's
    /// values heed them already, and so do combinations.
    pub(crate) fn constrained(&self, constraints: &Constraints) -> Result<Self> {
        let is_plain =
            |nodes: &&Nodes| !self.is_in_ghost_vector() && nodes.restriction.combinations.is_none();
        let Some(nodes) = self.nodes().filter(is_plain).filter(|_| !constraints.fixed.is_empty())
        else {
            return Ok(self.clone());
        };
        let (restriction, component) = match &constraints.apply(&nodes.restriction)?[..] {
            [whole] => (whole.clone(), self.component),
            parts => (parts[self.component].clone(), 0),
        };
        let prescribed = constraints.prescribed.clone();
        if prescribed.is_some() && nodes.restriction.has_absent() {
            return Err(Error::bad_constraint(
                "a space with absent nodes cannot have prescribed values; fix those nodes instead",
            ));
        }
        Ok(Nodes { restriction, prescribed, ..nodes.clone() }.scalar(
            component,
            self.quantity,
            self.index,
        ))
    }
}

/// The elements and points that a form runs over.
#[derive(Clone)]
pub(crate) struct Domain {
    pub elements: usize,
    pub points: [usize; 3],
    pub numbers: ElementNumbers,
    /// What must hold of the elements' geometry, if the form or what it stores reads that.
    pub check: Option<Arc<GeometryCheck>>,
}

impl Domain {
    pub(crate) fn new(elements: usize, points: [usize; 3]) -> Self {
        Self { elements, points, numbers: ElementNumbers::From(0), check: None }
    }

    /// The same elements, with one point each.
    pub(crate) fn per_element(&self) -> Self {
        Self { points: [1; 3], ..self.clone() }
    }
}

#[derive(Clone)]
pub(crate) struct Form {
    pub domain: Domain,
    /// A scalar for each of the function's inputs.
    pub inputs: Vec<ScalarRef>,
    /// A scalar for each of its outputs. Those that share a nodal scalar are summed.
    pub outputs: Vec<ScalarRef>,
    /// A value for each of its blocks.
    pub parameters: Vec<Arc<dyn ParameterSource>>,
    pub function: Function,
    /// The elements that add nothing to the active output, in rising order. Another form stands in for them.
    pub skipped: Arc<[usize]>,
}

impl Form {
    /// The places of the active inputs.
    pub(crate) fn active_inputs(&self) -> Vec<usize> {
        (0..self.inputs.len()).filter(|&input| self.inputs[input].is_active()).collect()
    }

    /// Whether the function reads any active input.
    pub(crate) fn reads_active(&self) -> bool {
        self.inputs
            .iter()
            .zip(self.function.used_inputs())
            .any(|(scalar, used)| used && scalar.is_active())
    }

    /// Whether any active scalar's nodes are sums of entries.
    pub(crate) fn has_combinations(&self) -> bool {
        let mut active =
            self.inputs.iter().chain(&self.outputs).filter_map(ScalarRef::active_restriction);
        active.any(|restriction| restriction.combinations.is_some())
    }

    /// The form with its active scalars changed.
    pub(crate) fn map_active(
        &self,
        mut input: impl FnMut(&ScalarRef) -> Result<ScalarRef>,
        mut output: impl FnMut(&ScalarRef) -> Result<ScalarRef>,
    ) -> Result<Self> {
        let mut form = self.clone();
        for scalar in form.inputs.iter_mut().filter(|scalar| scalar.is_active()) {
            *scalar = input(scalar)?;
        }
        for scalar in form.outputs.iter_mut().filter(|scalar| scalar.is_active()) {
            *scalar = output(scalar)?;
        }
        Ok(form)
    }

    /// The form without its passive outputs.
    pub(crate) fn active_part(&self) -> Self {
        let mut builder = FormBuilder::like(self);
        let inputs = builder.read_all(&self.inputs, &self.function);
        let values = builder.splice(&self.function, &inputs);
        for ((scalar, port), value) in self.outputs.iter().zip(self.function.outputs()).zip(values)
        {
            if scalar.is_active() {
                builder.write(scalar.clone(), &port.name, value);
            }
        }
        builder.finish()
    }
}

/// Records a [`Form`].
pub(crate) struct FormBuilder {
    pub ir: Builder,
    pub domain: Domain,
    inputs: Vec<(ScalarRef, Value)>,
    outputs: Vec<ScalarRef>,
    parameters: Vec<Arc<dyn ParameterSource>>,
    skipped: Arc<[usize]>,
}

impl FormBuilder {
    pub(crate) fn new(name: &str, domain: Domain) -> Self {
        Self {
            ir: Builder::new(name),
            domain,
            inputs: Vec::new(),
            outputs: Vec::new(),
            parameters: Vec::new(),
            skipped: Arc::default(),
        }
    }

    /// Starts a form with the name, domain and parameters of `model`.
    pub(crate) fn like(model: &Form) -> Self {
        Self::named_like(model.function.name(), model)
    }

    pub(crate) fn named_like(name: &str, model: &Form) -> Self {
        let mut builder = Self::new(name, model.domain.clone());
        builder.skipped = model.skipped.clone();
        for (source, block) in model.parameters.iter().zip(model.function.blocks()) {
            builder.parameter(source.clone(), block.clone());
        }
        builder
    }

    pub(crate) fn parameter(&mut self, source: Arc<dyn ParameterSource>, block: Block) -> u32 {
        self.parameters.push(source);
        self.ir.block(block)
    }

    /// The value of a scalar, which is read once however often it is asked for.
    pub(crate) fn read(&mut self, scalar: ScalarRef, name: &str) -> Value {
        if let Some((_, value)) = self.inputs.iter().find(|(other, _)| *other == scalar) {
            return *value;
        }
        let value = self.ir.input(name, Type::Float);
        self.inputs.push((scalar, value));
        value
    }

    /// The scalar that a value was read from, if it was.
    pub(crate) fn read_from(&self, value: Value) -> Option<&ScalarRef> {
        self.inputs.iter().find(|(_, other)| *other == value).map(|(scalar, _)| scalar)
    }

    /// The values of `scalars`, named as the first inputs of `function` are.
    pub(crate) fn read_all(&mut self, scalars: &[ScalarRef], function: &Function) -> Vec<Value> {
        scalars
            .iter()
            .zip(function.inputs())
            .map(|(scalar, port)| self.read(scalar.clone(), &port.name))
            .collect()
    }

    pub(crate) fn write(&mut self, scalar: ScalarRef, name: &str, value: Value) {
        self.ir.output(name, value);
        self.outputs.push(scalar);
    }

    /// Repeats a function whose blocks are this form's first ones, failing where it does.
    pub(crate) fn splice(&mut self, function: &Function, arguments: &[Value]) -> Vec<Value> {
        let blocks: Vec<_> = (0..function.blocks().len() as u32).collect();
        let outcome = self.ir.inline(function, arguments, &blocks);
        self.accept(outcome)
    }

    /// The outputs of a call, failing where it does.
    pub(crate) fn accept(&mut self, outcome: Outcome) -> Vec<Value> {
        self.ir.fail_on(outcome.status);
        outcome.outputs
    }

    pub(crate) fn finish(self) -> Form {
        Form {
            domain: self.domain,
            inputs: self.inputs.into_iter().map(|(scalar, _)| scalar).collect(),
            outputs: self.outputs,
            parameters: self.parameters,
            function: self.ir.finish(),
            skipped: self.skipped,
        }
    }
}
