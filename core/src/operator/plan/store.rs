//! Deciding what an operator stores at its points, and what it works out again in each apply.
//!
//! An apply is bound either by arithmetic or by memory, and storing a value trades the one for the other.
//! Reading a double takes as long as `8 * flops_per_byte` operations, so a value is worth storing only
//! if it costs more than that to recompute from what is read anyway. That is why a trilinear cell's
//! Jacobian, a few multiply-adds from 21 numbers that all its points share, is seldom stored, while a
//! curved cell's, which takes sweeps, or a material's tangent usually is. On affine cells nothing but
//! the weight varies, so one copy serves the whole element and is nearly free.

use quadrille_ir::{Builder, Function, Split, Supply, Value};

use crate::operator::form::geometry::needs_jacobian;
use crate::operator::form::{Form, FormBuilder, ScalarRef, Source, Sweeps, determinant};
use crate::operator::run::stage::Computed;
use crate::plugin::{Profile, Step};
use crate::space::Data;
use crate::{Geometry, Quantity};

/// What an operator does with the part of its work that its input does not affect: geometric factors,
/// coefficients, and the state of a linearisation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Factors {
    /// Whichever a model of the backend says is faster, factor by factor.
    #[default]
    Auto,
    /// Compute it once, and again only when what it depends on changes.
    Stored,
    /// Work it out in each apply, which takes the least memory.
    Recomputed,
}

/// Storing must promise at least this much of a gain, since it costs memory and a kernel.
const WORTHWHILE: f64 = 0.9;

/// The form that an apply runs. What it stores is computed on first use.
pub(crate) fn plan(form: &Form, factors: Factors, profile: Profile) -> Form {
    if is_opaque(form, profile) || factors == Factors::Recomputed || !form.reads_active() {
        return form.clone();
    }
    let planner = Planner::new(form, factors, profile);
    let is_geometric = |scalar_ref: &ScalarRef| {
        matches!(scalar_ref.source, Source::Geometry { .. } | Source::Axis { .. })
    };
    let per_point = || {
        let is_left_to_shortcut = factors != Factors::Stored
            && form
                .inputs
                .iter()
                .all(|scalar_ref| scalar_ref.is_active() || is_geometric(scalar_ref))
            && flat_geometry(form).is_some();
        if is_left_to_shortcut { None } else { planner.per_point() }
    };
    planner.per_element().or_else(per_point).unwrap_or_else(|| form.clone())
}

/// Whether the user's function must be left whole.
fn is_opaque(form: &Form, profile: Profile) -> bool {
    profile.runs_plain_functions || form.function.host_closure().is_some()
}

/// With fewer points than this, a second kernel costs more to compile than it can save.
const FEWEST_FOR_SHORTCUT: usize = 100_000;

/// The geometry that a form works out in each apply, if it is worth noticing that its cells are affine.
fn flat_geometry(form: &Form) -> Option<&Geometry> {
    let used = form.inputs.iter().zip(form.function.used_inputs()).filter(|(_, used)| *used);
    let geometry = used.into_iter().find_map(|(scalar_ref, _)| match &scalar_ref.source {
        Source::Geometry { geometry, .. } => Some(geometry),
        _ => None,
    })?;
    let points = form.domain.elements.saturating_mul(form.domain.points.iter().product());
    // Coordinates that cannot be read now will give their error in the apply.
    (points >= FEWEST_FOR_SHORTCUT && form.reads_active() && geometry.is_flat().unwrap_or(false))
        .then_some(geometry)
}

/// A faster form than a planned one, which is right for as long as the geometry stays flat.
pub(crate) fn shortcut(form: &Form, profile: Profile) -> Option<(Geometry, Form)> {
    if is_opaque(form, profile) {
        return None;
    }
    let geometry = flat_geometry(form)?;
    let flattened = geometry.flattened();
    let mut flat = form.clone();
    for scalar_ref in &mut flat.inputs {
        if let Source::Geometry { geometry, .. } = &mut scalar_ref.source {
            *geometry = flattened.clone();
        }
    }
    Some((
        geometry.clone(),
        Planner::new(&flat, Factors::Auto, profile).per_element().unwrap_or(flat),
    ))
}

struct Planner<'a> {
    form: &'a Form,
    factors: Factors,
    /// The flops that reading one scalar from memory is worth.
    price: f64,
}

impl<'a> Planner<'a> {
    fn new(form: &'a Form, factors: Factors, profile: Profile) -> Self {
        Self { form, factors, price: size_of::<f64>() as f64 * profile.flops_per_byte }
    }

    fn points(&self) -> f64 {
        self.form.domain.points.iter().product::<usize>() as f64
    }

    /// What it costs to have a passive scalar at one point in each apply.
    fn cost(&self, scalar_ref: &ScalarRef) -> f64 {
        match &scalar_ref.source {
            Source::Axis { .. } => 0.0,
            Source::Stored { per_element: true, .. } => self.price / self.points(),
            Source::Stored { per_element: false, .. } => self.price,
            Source::Nodes(_) | Source::Geometry { .. } if self.factors == Factors::Stored => {
                f64::INFINITY
            }
            Source::Geometry { .. } if scalar_ref.quantity == determinant::QUANTITY => {
                if needs_jacobian(self.form) {
                    return 5.0;
                }
                let line = self.form.domain.points[2] as f64;
                2.0 + 17.0 / line + determinant::TERMS as f64 * self.price / self.points()
            }
            Source::Geometry { geometry, .. } if geometry.is_multilinear() => {
                2.0 + 3.0 * self.price / self.points()
            }
            Source::Geometry { geometry, basis } => self.nodal_cost(
                &Sweeps::Basis(basis.clone()),
                geometry.restriction().nodes(),
                scalar_ref,
            ),
            Source::Nodes(nodes) => {
                self.nodal_cost(&nodes.sweeps, nodes.restriction.nodes(), scalar_ref)
            }
        }
    }

    /// A scalar's share of gathering and sweeping its quantity.
    fn nodal_cost(&self, sweeps: &Sweeps, nodes: usize, scalar_ref: &ScalarRef) -> f64 {
        let evaluation = match sweeps {
            Sweeps::Basis(basis) => {
                basis.evaluation(&[scalar_ref.quantity]).map(|found| found.0).unwrap_or_default()
            }
            Sweeps::Channels(evaluation) => (**evaluation).clone(),
        };
        // Beside its arithmetic, a sweep moves each value through cache or shared memory twice.
        let sweep = |step| match &evaluation.steps[step] {
            Step::Sweep { table, .. } => {
                evaluation.shape(step).iter().product::<usize>() * (2 * table.columns() + 8)
            }
            Step::Nodes { .. } => 0,
        };
        let flops: usize = (0..evaluation.steps.len()).map(sweep).sum();
        (flops as f64 + 1.5 * self.price * nodes as f64)
            / self.points()
            / evaluation.channels.len().max(1) as f64
    }

    fn split(&self, function: &Function, price: f64) -> Option<Split> {
        let supply = |scalar_ref: &ScalarRef| {
            if scalar_ref.is_active() {
                Supply::Varying
            } else {
                Supply::Fixed { cost: self.cost(scalar_ref) }
            }
        };
        let split = function.split(&self.form.inputs.iter().map(supply).collect::<Vec<_>>(), price);
        (!split.before.outputs().is_empty() && split.cost < WORTHWHILE * split.unsplit_cost)
            .then_some(split)
    }

    fn per_point(&self) -> Option<Form> {
        Some(self.rebuild(&self.split(&self.form.function, self.price)?, &[], false))
    }

    /// On affine cells with nothing else that varies within one, the weight is all that points do not share.
    fn per_element(&self) -> Option<Form> {
        let Form { inputs, function, .. } = self.form;
        let used = function.used_inputs();
        let is_weight = |scalar_ref: &ScalarRef| {
            matches!(scalar_ref.source, Source::Axis { is_weight: true, .. })
        };
        let is_constant = |scalar_ref: &ScalarRef| match &scalar_ref.source {
            Source::Stored { per_element, .. } => *per_element,
            Source::Geometry { geometry, .. } => {
                geometry.is_affine() && scalar_ref.quantity != Quantity::Value
            }
            _ => false,
        };
        if !inputs.iter().zip(&used).all(|(scalar_ref, used)| {
            !used || scalar_ref.is_active() || is_weight(scalar_ref) || is_constant(scalar_ref)
        }) {
            return None;
        }
        let weights: Vec<_> =
            (0..inputs.len()).filter(|&input| used[input] && is_weight(&inputs[input])).collect();
        if !weights.iter().all(|&weight| function.is_linear_in(&[weight]))
            || function.shows(&weights)
        {
            return None;
        }
        // Such a value is nearly free to read, but it holds a register.
        let split =
            self.split(&with_inputs(function, &weights, 1.0), 1.0 + self.price / self.points());
        Some(split.map_or_else(|| self.form.clone(), |split| self.rebuild(&split, &weights, true)))
    }

    /// The form that reads what `split` stores, and multiplies its outputs by the inputs at `weights`.
    fn rebuild(&self, split: &Split, weights: &[usize], per_element: bool) -> Form {
        let form = self.form;
        let scalars = split.before.outputs().len();
        let mut before =
            FormBuilder::named_like(&format!("{}_factors", form.function.name()), form);
        if per_element {
            before.domain = form.domain.per_element();
        }
        let arguments = before.read_all(&form.inputs, &split.before);
        let target = Source::Stored { data: Data::Active, scalars, per_element: false };
        for (scalar, value) in before.splice(&split.before, &arguments).into_iter().enumerate() {
            before.write(target.scalar(scalar), &format!("factor_{scalar}"), value);
        }
        let stored = Source::Stored { data: Computed::of(before.finish()), scalars, per_element };

        let mut after = FormBuilder::like(form);
        let mut arguments = after.read_all(&form.inputs, &split.after);
        arguments.extend(
            (0..scalars)
                .map(|scalar| after.read(stored.scalar(scalar), &format!("factor_{scalar}"))),
        );
        let one = after.ir.float(1.0);
        let weight =
            weights.iter().fold(one, |product, &weight| after.ir.mul(product, arguments[weight]));
        let values = after.splice(&split.after, &arguments);
        let values = values.into_iter().map(|value| after.ir.dot([(value, weight)])).collect();
        self.write(&mut after, values);
        after.finish()
    }

    fn write(&self, builder: &mut FormBuilder, values: Vec<Value>) {
        for ((scalar_ref, port), value) in
            self.form.outputs.iter().zip(self.form.function.outputs()).zip(values)
        {
            builder.write(scalar_ref.clone(), &port.name, value);
        }
    }
}

/// The function with `value` in place of some inputs, which it still declares.
pub(crate) fn with_inputs(function: &Function, inputs: &[usize], value: f64) -> Function {
    let mut builder = Builder::like(function);
    let mut arguments: Vec<_> =
        function.inputs().iter().map(|port| builder.input(&port.name, port.ty)).collect();
    for &input in inputs {
        arguments[input] = builder.float(value);
    }
    let outcome = builder.inline(function, &arguments, &function.block_numbers());
    for (port, value) in function.outputs().iter().zip(outcome.outputs) {
        builder.output(&port.name, value);
    }
    builder.fail_on(outcome.status);
    builder.finish()
}
