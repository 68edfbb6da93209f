//! Quadrature weights and element maps, as taps.

use std::sync::Arc;

use super::form::{Data, Domain, Form, FormBuilder, Nodes, Source, Sweeps, Tap};
use super::stage::Computed;
use crate::ir::{Builder, Value};
use crate::plugin::{Evaluation, Step};
use crate::{Geometry, Quadrature, Quantity};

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

fn reference_coordinate(form: &mut FormBuilder, rule: &Quadrature, direction: usize) -> Value {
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
pub(super) fn each_node(nodes: usize) -> Sweeps {
    let steps = (0..nodes).map(|first| Step::Nodes { first, shape: [1; 3] }).collect();
    Sweeps::Channels(Arc::new(Evaluation { steps, channels: (0..nodes).collect() }))
}

pub(super) fn coordinates(geometry: &Geometry) -> Data {
    Data::Shared(geometry.coordinates().clone(), "the coordinates".into())
}

/// How a multilinear map reaches the points.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// From the nodes by sweeps, as any map can.
    Sweeps,
    /// From a polynomial that is kept for each element.
    Polynomial,
}

/// The form with each tap of a geometry replaced by taps of real data.
pub(super) fn expand(form: &Form, route: Route) -> Form {
    if !form.inputs.iter().any(|tap| matches!(tap.source, Source::Geometry { .. })) {
        return form.clone();
    }
    let mut builder = FormBuilder::like(form);
    let ports = form.inputs.iter().zip(form.function.inputs());
    let inputs: Vec<_> =
        ports.map(|(tap, port)| read(&mut builder, tap, &port.name, route)).collect();
    let values = builder.splice(&form.function, &inputs);
    for ((tap, port), value) in form.outputs.iter().zip(form.function.outputs()).zip(values) {
        builder.write(tap.clone(), &port.name, value);
    }
    builder.finish()
}

fn read(form: &mut FormBuilder, tap: &Tap, name: &str, route: Route) -> Value {
    let Source::Geometry { geometry, basis } = &tap.source else {
        return form.read(tap.clone(), name);
    };
    if !(geometry.is_affine() || geometry.is_multilinear() && route == Route::Polynomial) {
        let nodes = Nodes::new(
            coordinates(geometry),
            geometry.restriction().clone(),
            Sweeps::Basis(basis.clone()),
        );
        return form.read(nodes.tap(tap.component, tap.quantity, tap.index), name);
    }
    let (vertices, dimension) = (basis.nodes(), basis.cell().dimension());
    let data = geometry.coefficients(|| coefficients(geometry)).clone();
    let source =
        Source::Stored { data, scalars: geometry.dimension() * vertices, per_element: true };
    // Monomials are numbered by the set of coordinates in them, as the vertices of a cube are.
    let mut monomials = vec![form.ir.float(0.0); 1 << dimension];
    for (vertex, corner) in basis.cell().vertices().iter().enumerate() {
        if geometry.is_affine() && corner_bits(corner).count_ones() > 1 {
            continue;
        }
        let tap = source.scalar(tap.component * vertices + vertex);
        monomials[corner_bits(corner)] = form.read(tap, &format!("map_{}", vertex));
    }
    for direction in 0..dimension {
        let is_differentiated = tap.quantity == Quantity::Gradient && tap.index == direction;
        let t = reference_coordinate(form, basis.quadrature(), direction);
        let fold =
            |pair: &[Value]| if is_differentiated { pair[1] } else { line(&mut form.ir, pair, t) };
        monomials = monomials.chunks(2).map(fold).collect();
    }
    form.ir.name(monomials[0], name);
    monomials[0]
}

fn line(ir: &mut Builder, coefficients: &[Value], t: Value) -> Value {
    let one = ir.float(1.0);
    ir.dot([(coefficients[0], one), (coefficients[1], t)])
}

fn corner_bits(corner: &[f64; 3]) -> usize {
    (0..3).filter(|&d| corner[d] == 1.0).map(|d| 1 << d).sum()
}

/// For each coordinate and vertex of a multilinear map, the coefficient of the monomial that is 1 there.
fn coefficients(geometry: &Geometry) -> Data {
    let corners: Vec<_> = geometry.element().cell().vertices().iter().map(corner_bits).collect();
    let nodes =
        Nodes::new(coordinates(geometry), geometry.restriction().clone(), each_node(corners.len()));
    let scalars = geometry.dimension() * corners.len();
    let target = Source::Stored { data: Data::Active, scalars, per_element: false };
    let mut form = FormBuilder::new("element_map", Domain::new(geometry.elements(), [1; 3]));
    for component in 0..geometry.dimension() {
        let read = |vertex| form.read(nodes.tap(component, Quantity::Value, vertex), "x");
        let mut values: Vec<_> = (0..corners.len()).map(read).collect();
        for bit in [1, 2, 4] {
            for (high, corner) in
                corners.iter().enumerate().filter(|(_, corner)| *corner & bit != 0)
            {
                let low = corners.iter().position(|other| *other == corner - bit).unwrap_or(0);
                values[high] = form.ir.sub(values[high], values[low]);
            }
        }
        for (vertex, value) in values.into_iter().enumerate() {
            form.write(target.scalar(component * corners.len() + vertex), "map", value);
        }
    }
    Computed::of(form.finish())
}
