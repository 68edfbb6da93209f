//! From a form to a plan in single precision, and the floats that it reads.
//!
//! The floats are computed from what the form stores, which stays as it is for diagonals and matrices.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use quadrille_base::Result;
use quadrille_ir::{Function, Normalized, Origin, StoredFloat};

use super::lower::{Extent, PlanVector, lower};
use crate::operator::form::geometry::{self, Route};
use crate::operator::form::{Domain, Form, FormBuilder, Nodes, ScalarRef, Source, Sweeps};
use crate::operator::run::stage::Computed;
use crate::plugin::{Evaluation, Plan, Profile, Scaling};
use crate::space::Data;
use crate::{Factors, Geometry, Quantity, Restriction};

/// The floats that a point may store beyond the room of the values that they replace.
const SPARE_FLOATS: usize = 12;

/// The floats of operators that are made from one another, so that they can share them.
pub(crate) type Floats = Arc<Mutex<Vec<Weak<Computed>>>>;

/// What the terms of an operator in single precision are lowered with.
#[derive(Clone, Copy)]
pub(crate) struct Single<'a> {
    pub floats: &'a Floats,
    pub factors: Factors,
}

impl Single<'_> {
    /// Whether a form maps one field to one, so that one scale suits all its active scalars, and reads no
    /// position, whose digits a float would lose far from the origin.
    pub(crate) fn suits(form: &Form) -> bool {
        let used = form.inputs.iter().zip(form.function.used_inputs()).filter(|(_, used)| *used);
        let (active, passive): (Vec<_>, Vec<_>) =
            used.map(|pair| pair.0).partition(|s| s.is_active());
        let is_position = |scalar: &&ScalarRef| {
            matches!(scalar.source, Source::Geometry { .. }) && scalar.quantity == Quantity::Value
        };
        let is_one_field = |scalars: &[&ScalarRef]| {
            !scalars.is_empty()
                && scalars.iter().all(|s| s.is_active() && s.source == scalars[0].source)
        };
        is_one_field(&active)
            && is_one_field(&Vec::from_iter(&form.outputs))
            && !passive.iter().any(is_position)
    }

    /// Whether the cells, as they are now, let floats hold the Jacobians that a form's kernel computes.
    /// Coordinates that cannot be read will give their error in the apply.
    pub(crate) fn suits_cells(form: &Form) -> bool {
        Self::geometries(form).iter().all(|geometry| geometry.is_well_conditioned().unwrap_or(true))
    }

    /// The geometries whose Jacobians the kernel would compute. Those of any other are stored.
    pub(crate) fn geometries(form: &Form) -> Vec<Geometry> {
        let mut found: Vec<Geometry> = Vec::new();
        for (scalar, used) in form.inputs.iter().zip(form.function.used_inputs()) {
            if let Source::Geometry { geometry, .. } = &scalar.source
                && used
                && scalar.quantity == Quantity::Gradient
                && geometry.is_multilinear()
                && !geometry.is_affine()
                && !found.iter().any(|other| other.is(geometry))
            {
                found.push(geometry.clone());
            }
        }
        found
    }

    /// As [`lower`], for a form that suits. There is no plan if it cannot be scaled, or would store too much.
    pub(crate) fn lower(
        self,
        form: &Form,
        profile: Profile,
    ) -> Result<Option<(Plan, Vec<PlanVector>)>> {
        let expanded = geometry::expand(form, Route::Polynomial);
        let origins = Vec::from_iter(expanded.inputs.iter().map(|s| origin(s, form, &expanded)));
        let Some(parts) = expanded.function.normalized(&origins) else { return Ok(None) };
        if parts.per_point.outputs().len() * 2 > self.most_floats(&expanded, &origins) {
            return Ok(None);
        }
        let [per_element, per_point] = self.store(&expanded, &parts)?;
        let source = |data: &Data, words: &Function, per_element| Source::Stored {
            data: data.clone(),
            scalars: 2 * words.outputs().len(),
            per_element,
        };
        let float = |float: &StoredFloat| match *float {
            StoredFloat::Element(at) => source(&per_element, &parts.per_element, true).scalar(at),
            StoredFloat::Point(at) => source(&per_point, &parts.per_point, false).scalar(at),
        };
        let inputs =
            expanded.inputs.iter().cloned().chain(parts.floats.iter().map(float)).collect();
        let kernel = Form { inputs, parameters: Vec::new(), function: parts.kernel, ..expanded };
        let (mut plan, mut vectors) = lower(&kernel, Route::Polynomial, profile)?;
        for vector in &mut vectors {
            if let Extent::Stored { scalars, .. } = &mut vector.extent {
                *scalars /= 2;
            }
        }
        let is_input = |vector: &PlanVector| vector.data == Data::Active && !vector.is_written;
        let Some(input) = vectors.iter().position(is_input) else { return Ok(None) };
        let words = parts.per_element.outputs().len();
        let factors =
            vectors.iter().position(|vector| vector.data == per_element).unwrap_or_else(|| {
                let extent = Extent::Stored { points: [1; 3], scalars: words };
                vectors.push(PlanVector { data: per_element, is_written: false, extent });
                vectors.len() - 1
            });
        plan.scaling = Some(Scaling { input, factors, words });
        Ok(Some((plan, vectors)))
    }

    fn most_floats(self, form: &Form, origins: &[Origin]) -> usize {
        let used = form.inputs.iter().zip(origins).zip(form.function.used_inputs());
        let read = used.filter(|&((_, &origin), used)| used && origin == Origin::Point);
        match self.factors {
            Factors::Recomputed => {
                2 * read.filter(|((scalar, _), _)| scalar.nodes().is_none()).count()
            }
            _ => 2 * read.count() + SPARE_FLOATS,
        }
    }

    /// The data for each element and for each point.
    fn store(self, form: &Form, parts: &Normalized) -> Result<[Data; 2]> {
        let Domain { elements, points, .. } = form.domain;
        let groups = parts.sizes.outputs().len();
        let each = Restriction::elementwise(elements, 1, groups.max(1))?;
        let means = Nodes::new(
            Data::Active,
            each,
            Sweeps::Channels(Evaluation::constant(points, |n| 1.0 / n as f64).into()),
        );
        let write = |group| means.scalar(group, Quantity::Value, 0);
        let sizes = self.shared(part(form, "sizes", &form.domain, &parts.sizes, None, write));
        let each = sizes.form.outputs.first().and_then(ScalarRef::active_restriction);
        let store = |name, domain: &Domain, function: &Function| {
            let sweeps = Sweeps::Channels(Evaluation::constant(domain.points, |_| 1.0).into());
            let sizes =
                each.map(|each| Nodes::new(Data::Computed(sizes.clone()), each.clone(), sweeps));
            let scalars = function.outputs().len();
            let target = Source::Stored { data: Data::Active, scalars, per_element: false };
            Data::Computed(
                self.shared(part(form, name, domain, function, sizes.as_ref(), |at| {
                    target.scalar(at)
                })),
            )
        };
        Ok([
            store("scales", &form.domain.per_element(), &parts.per_element),
            store("floats", &form.domain, &parts.per_point),
        ])
    }

    /// The output of a form, which another operator may have already.
    fn shared(self, form: Form) -> Arc<Computed> {
        let mut known = self.floats.lock();
        known.retain(|computed| computed.strong_count() > 0);
        let same = known.iter().filter_map(Weak::upgrade).find(|other| is_same(&other.form, &form));
        same.unwrap_or_else(|| {
            let computed = Computed::new(form, Vec::new());
            known.push(Arc::downgrade(&computed));
            computed
        })
    }
}

/// Where a scalar of `expanded` comes from. What `form` did not store are the coefficients of its geometry.
fn origin(scalar: &ScalarRef, form: &Form, expanded: &Form) -> Origin {
    let first = |form: &Form| form.inputs.iter().position(|other| other.source == scalar.source);
    match &scalar.source {
        _ if scalar.is_active() => Origin::Active,
        Source::Axis { .. } | Source::Nodes(Nodes { is_unitless: true, .. }) => Origin::Unitless,
        Source::Stored { per_element: true, .. } if first(form).is_some() => Origin::Element,
        Source::Stored { per_element: true, .. } => Origin::Family(first(expanded).unwrap_or(0)),
        _ => Origin::Point,
    }
}

/// The form of a function that takes the inputs of `form`, and then the components of `sizes`.
fn part(
    form: &Form,
    name: &str,
    domain: &Domain,
    function: &Function,
    sizes: Option<&Nodes>,
    target: impl Fn(usize) -> ScalarRef,
) -> Form {
    let mut builder = FormBuilder::named_like(name, form);
    builder.domain = domain.clone();
    let sizes =
        sizes.into_iter().flat_map(|sizes| (0..).map(|c| sizes.scalar(c, Quantity::Value, 0)));
    let zero = builder.ir.float(0.0);
    let scalars = function.used_inputs().into_iter().zip(form.inputs.iter().cloned().chain(sizes));
    let read = |(used, scalar)| if used { builder.read(scalar, "x") } else { zero };
    let arguments: Vec<_> = scalars.map(read).collect();
    for (index, value) in builder.splice(function, &arguments).into_iter().enumerate() {
        builder.write(target(index), "y", value);
    }
    builder.finish()
}

/// Whether two forms that [`part`] has made give the same output.
fn is_same(a: &Form, b: &Form) -> bool {
    (a.domain.elements, a.domain.points) == (b.domain.elements, b.domain.points)
        && a.function.does_the_same_as(&b.function)
        && a.inputs == b.inputs
        && a.parameters.iter().zip(&b.parameters).all(|(x, y)| Arc::ptr_eq(x, y))
}
