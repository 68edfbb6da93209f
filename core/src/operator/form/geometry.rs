//! Quadrature weights and element maps, as scalars.

use std::sync::Arc;

use quadrille_element::map::frame::adjugate;
use quadrille_ir::{Builder, Port, Value};

use super::{Domain, Form, FormBuilder, Nodes, ScalarRef, Source, Sweeps, determinant};
use crate::operator::run::stage::Computed;
use crate::plugin::{Evaluation, Profile, Step};
use crate::space::Data;
use crate::{Basis, Geometry, Quadrature, Quantity};

/// The quadrature weight. On tensor points it is a product, so that a line of points shares the rest of it.
pub(super) fn weight(form: &mut FormBuilder, rule: &Quadrature) -> Value {
    if form.domain.points != rule.shape() || !rule.is_tensor() {
        return axis(form, 0, rule.weights(), true);
    }
    let factors = [0, 1, 2].map(|d| axis(form, d, rule.line_weights(d).unwrap_or(&[1.0]), true));
    let plane = form.ir.mul(factors[0], factors[1]);
    let weight = form.ir.mul(plane, factors[2]);
    form.ir.name(weight, "weight");
    weight
}

pub(super) fn reference_coordinate(
    form: &mut FormBuilder,
    rule: &Quadrature,
    direction: usize,
) -> Value {
    match rule.line_points(direction).filter(|_| form.domain.points == rule.shape()) {
        Some(points) => axis(form, direction, points, false),
        None => axis(
            form,
            0,
            &rule.points().iter().map(|point| point[direction]).collect::<Vec<_>>(),
            false,
        ),
    }
}

fn axis(form: &mut FormBuilder, direction: usize, values: &[f64], is_weight: bool) -> Value {
    if values.iter().all(|&value| value == values[0]) {
        return form.ir.float(values[0]);
    }
    let name = format!("{}_{direction}", if is_weight { "weight" } else { "reference" });
    form.read(Source::Axis { direction, values: values.into(), is_weight }.scalar(0), &name)
}

/// The sweeps by which each of an element's nodes is a channel of one point.
pub(crate) fn each_node(nodes: usize) -> Sweeps {
    let steps = (0..nodes).map(|first| Step::Nodes { first, shape: [1; 3] }).collect();
    Sweeps::Channels(Arc::new(Evaluation { steps, channels: (0..nodes).collect() }))
}

pub(crate) fn coordinates(geometry: &Geometry) -> Data {
    Data::Shared(geometry.coordinates().clone(), "the coordinates".into())
}

/// The position or the Jacobian at the points of `basis`, with a row for each coordinate of space.
pub(crate) fn read_map(
    form: &mut FormBuilder,
    geometry: &Geometry,
    basis: &Basis,
    quantity: Quantity,
    name: &str,
) -> Vec<Vec<Value>> {
    let source = Source::Geometry { geometry: geometry.clone(), basis: basis.clone() };
    let entries = basis.terms(quantity).map_or(0, <[_]>::len);
    let row = |component| {
        let scalar = |index| ScalarRef { component, quantity, index, source: source.clone() };
        (0..entries)
            .map(|index| form.read(scalar(index), &format!("{name}_{component}{index}")))
            .collect()
    };
    (0..geometry.dimension()).map(row).collect()
}

/// How a multilinear map reaches the points.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    /// From the nodes by sweeps, as any map can.
    Sweeps,
    /// From a polynomial that is kept for each element.
    Polynomial,
}

impl Route {
    /// The route for the terms of an apply.
    pub(crate) fn of_terms(profile: Profile) -> Self {
        if profile.runs_plain_functions { Self::Sweeps } else { Self::Polynomial }
    }
}

/// The form with each scalar of a geometry replaced by scalars of real data.
pub(crate) fn expand(form: &Form, route: Route) -> Form {
    if !form.inputs.iter().any(|scalar| matches!(scalar.source, Source::Geometry { .. })) {
        return form.clone();
    }
    let mut builder = FormBuilder::like(form);
    let ports = form.inputs.iter().zip(form.function.inputs());
    // The determinant's own polynomial takes as much memory as the map's, which a load is too seldom applied to repay.
    let needs_jacobian = needs_jacobian(form) || !form.reads_active();
    let input = |(scalar, port): (&ScalarRef, &Port)| match &scalar.source {
        Source::Geometry { geometry, basis } if scalar.quantity == determinant::QUANTITY => {
            if needs_jacobian || geometry.is_affine() || route == Route::Sweeps {
                determinant_of_jacobian(&mut builder, scalar, route)
            } else {
                determinant::evaluate(&mut builder, geometry, basis)
            }
        }
        _ => read(&mut builder, scalar, &port.name, route),
    };
    let inputs: Vec<_> = ports.map(input).collect();
    let values = builder.splice(&form.function, &inputs);
    for ((scalar, port), value) in form.outputs.iter().zip(form.function.outputs()).zip(values) {
        builder.write(scalar.clone(), &port.name, value);
    }
    builder.finish()
}

/// Whether a form reads any entry of a geometry's Jacobian.
pub(crate) fn needs_jacobian(form: &Form) -> bool {
    let is_entry = |scalar: &ScalarRef| {
        matches!(scalar.source, Source::Geometry { .. }) && scalar.quantity == Quantity::Gradient
    };
    form.inputs
        .iter()
        .zip(form.function.used_inputs())
        .any(|(scalar, used)| used && is_entry(scalar))
}

fn determinant_of_jacobian(form: &mut FormBuilder, scalar: &ScalarRef, route: Route) -> Value {
    let mut entry = |component, index| {
        let scalar = ScalarRef { component, quantity: Quantity::Gradient, index, ..scalar.clone() };
        read(form, &scalar, &format!("jacobian_{component}{index}"), route)
    };
    let jacobian = (0..3).map(|row| (0..3).map(|column| entry(row, column)).collect()).collect();
    adjugate(&mut form.ir, &jacobian).1
}

fn read(form: &mut FormBuilder, scalar: &ScalarRef, name: &str, route: Route) -> Value {
    let Source::Geometry { geometry, basis } = &scalar.source else {
        return form.read(scalar.clone(), name);
    };
    if !(geometry.is_affine() || geometry.is_multilinear() && route == Route::Polynomial) {
        let nodes = Nodes::new(
            coordinates(geometry),
            geometry.restriction().clone(),
            Sweeps::Basis(basis.clone()),
        );
        return form.read(nodes.scalar(scalar.component, scalar.quantity, scalar.index), name);
    }
    let vertices = basis.nodes();
    let dimension = basis.cell().dimension();
    let data = geometry.coefficients(|| coefficients(geometry)).clone();
    let source =
        Source::Stored { data, scalars: geometry.dimension() * vertices, per_element: true };
    // Monomials are numbered by the set of coordinates in them, as the vertices of a cube are.
    let mut monomials = vec![form.ir.float(0.0); 1 << dimension];
    for (vertex, corner) in basis.cell().vertices().iter().enumerate() {
        if geometry.is_affine() && corner_bits(corner).count_ones() > 1 {
            continue;
        }
        let scalar = source.scalar(scalar.component * vertices + vertex);
        monomials[corner_bits(corner)] = form.read(scalar, &format!("map_{}", vertex));
    }
    for direction in 0..dimension {
        let is_differentiated = scalar.quantity == Quantity::Gradient && scalar.index == direction;
        let t = reference_coordinate(form, basis.quadrature(), direction);
        let fold = |pair: &[Value]| {
            if is_differentiated { pair[1] } else { horner(&mut form.ir, pair, t) }
        };
        monomials = monomials.chunks(2).map(fold).collect();
    }
    form.ir.name(monomials[0], name);
    monomials[0]
}

/// The polynomial in `t` with these coefficients, the constant first.
pub(super) fn horner(ir: &mut Builder, coefficients: &[Value], t: Value) -> Value {
    let zero = ir.float(0.0);
    let one = ir.float(1.0);
    coefficients.iter().rev().fold(zero, |higher, &own| ir.dot([(own, one), (higher, t)]))
}

fn corner_bits(corner: &[f64; 3]) -> usize {
    (0..3).filter(|&d| corner[d] == 1.0).map(|d| 1 << d).sum()
}

/// For each coordinate and vertex of a multilinear map, the coefficient of the monomial that is 1 there.
fn coefficients(geometry: &Geometry) -> Data {
    let corners = geometry.element().cell().vertices();
    per_element(geometry, "element_map", |_, map| {
        map.iter().flat_map(|row| corners.iter().map(|corner| row[corner_bits(corner)])).collect()
    })
}

/// Values for each element that `make` finds from a multilinear map. It is given the coefficients
/// of each coordinate, numbered by the set of reference coordinates in their monomials.
pub(super) fn per_element(
    geometry: &Geometry,
    name: &str,
    make: impl FnOnce(&mut Builder, &[Vec<Value>]) -> Vec<Value>,
) -> Data {
    let corners: Vec<_> = geometry.element().cell().vertices().iter().map(corner_bits).collect();
    let nodes =
        Nodes::new(coordinates(geometry), geometry.restriction().clone(), each_node(corners.len()));
    let mut form = FormBuilder::new(name, Domain::new(geometry.elements(), [1; 3]));
    let mut map = vec![vec![form.ir.float(0.0); 8]; geometry.dimension()];
    for (component, row) in map.iter_mut().enumerate() {
        for (vertex, &corner) in corners.iter().enumerate() {
            row[corner] = form.read(nodes.scalar(component, Quantity::Value, vertex), "x");
        }
        for bit in [1, 2, 4] {
            for &corner in corners.iter().filter(|&corner| corner & bit != 0) {
                row[corner] = form.ir.sub(row[corner], row[corner - bit]);
            }
        }
    }
    let values = make(&mut form.ir, &map);
    let target = Source::Stored { data: Data::Active, scalars: values.len(), per_element: false };
    for (index, value) in values.into_iter().enumerate() {
        form.write(target.scalar(index), "coefficient", value);
    }
    Computed::of(form.finish())
}
