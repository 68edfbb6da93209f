//! Very low and very high orders, odd counts, and sizes past 32 bits.

use quadrille::fem::{FunctionSpace, Integration, Mesh};
use quadrille::nalgebra::SVector;
use quadrille::{Factors, PointData};

use super::*;
use crate::harness::skip;
use crate::stand_in::Vendor;

on_every_backend!(
    mass_is_right_at_any_order_points_components_and_cells,
    a_gradient_needs_no_more_points_than_nodes,
    a_large_local_array_fits_an_operator,
    counts_do_not_wrap_at_32_bits,
    a_field_of_over_two_billion_values_ends_right,
    no_basis_is_delegated_up_to_order_four,
    an_operator_says_when_it_is_not_fused,
);

fn is_real_gpu(backend: &Backend) -> bool {
    Vendor::of(backend.resource()).is_some_and(|vendor| vendor.has_hardware())
}

#[qfunction]
fn vector_mass<const N: usize>(u: Value<SVector<f64, N>>) -> Value<SVector<f64, N>> {
    u
}

fn cube(
    backend: &Backend,
    divisions: [usize; 3],
    order: usize,
    points: usize,
) -> Outcome<FunctionSpace> {
    let mesh = Mesh::cuboid(Cell::Hexahedron, &divisions, &[0.0; 3], &[1.0; 3])?;
    Ok(FunctionSpace::h1(backend, &mesh, order)?.with_integration(Integration::Gauss(points))?)
}

/// A real GPU, where launch shapes have limits, gets every order with every number of points. Elsewhere
/// a few corners do, since each case is a kernel to compile or an interpreted run.
fn mass_is_right_at_any_order_points_components_and_cells(backend: &Backend) -> Outcome {
    let corners =
        [(1, 1, 1, 3), (1, 7, 2, 1), (2, 2, 1, 2), (3, 6, 0, 2), (10, 10, 0, 0), (10, 16, 2, 0)];
    let every = (1..=10).flat_map(|order| {
        (0..7).map(move |extra| (order, order + extra, (order + extra) % 3, (order + extra) % 4))
    });
    for (order, points, components, cells) in
        corners.into_iter().chain(every.filter(|_| is_real_gpu(backend)))
    {
        let components = [1, 3, 5][components];
        let divisions = [[1, 1, 1], [7, 3, 3], [13, 5, 1], [10, 10, 10]][cells];
        let s = &cube(backend, divisions, order, points)?.with_components(components)?;
        let operator = match components {
            1 => Operator::new(backend, vector_mass::Fields::<1> { u: s, out: s })?,
            3 => Operator::new(backend, vector_mass::Fields::<3> { u: s, out: s })?,
            _ => Operator::new(backend, vector_mass::Fields::<5> { u: s, out: s })?,
        };
        assert_close(
            &[total(&operator.with_factors(Factors::Recomputed))?],
            &[components as f64],
            1e-11,
        );
    }
    Ok(())
}

fn a_gradient_needs_no_more_points_than_nodes(backend: &Backend) -> Outcome {
    let space = cube(backend, [1; 3], 3, 3)?;
    let operator = Operator::new(backend, laplace::Fields::<3> { u: &space, out: &space })?;
    let u = space.interpolate(|x| x[0].powi(3))?;
    assert_close(&[operator.applied(&u)?.dot(&u)?], &[1.8], 1e-13);
    Ok(())
}

#[qfunction]
fn through_a_large_array(u: Value, x: Position<3>) -> Value {
    let mut multiples = [0.0; 1024];
    for i in 0..1024 {
        multiples[i] = (i + 1) as f64 * u.0;
    }
    let index = (x.0[0] * 1023.0) as usize;
    Value(multiples[index] / (index + 1) as f64)
}

fn a_large_local_array_fits_an_operator(backend: &Backend) -> Outcome {
    let s = &cube(backend, [2, 1, 1], 2, 4)?;
    let operator = Operator::new(backend, through_a_large_array::Fields { u: s, x: s, out: s })?;
    assert_close(&[total(&operator.with_factors(Factors::Recomputed))?], &[1.0], 1e-13);
    Ok(())
}

#[qfunction]
fn couple(u: Value<SVector<f64, 5>>, w: Weight) -> RefValue<SVector<f64, 5>> {
    let sum = w.0 * (u.0[0] + u.0[1] + u.0[2] + u.0[3] + u.0[4]);
    RefValue(SVector::<f64, 5>::new(sum, sum, sum, sum, sum))
}

fn counts_do_not_wrap_at_32_bits(backend: &Backend) -> Outcome {
    let cell = Cell::Hexahedron;
    let basis = Basis::new(&Element::lagrange(cell, 3)?, &Quadrature::gauss(cell, 4)?)?;
    let s = &Space::new(Restriction::elementwise(85_000, 64, 5)?, basis)?;
    let operator = Operator::new(backend, couple::Fields { u: s, w: s, out: s })?;
    assert_eq!(operator.coo_len()?, 8_704_000_000);
    Ok(())
}

#[qfunction]
fn spread(u: RefValue) -> Stored<[f64; 8]> {
    Stored([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, u.0])
}

#[qfunction]
fn last(values: Stored<[f64; 8]>, w: Weight) -> RefValue {
    RefValue(w.0 * values.0[7])
}

fn a_field_of_over_two_billion_values_ends_right(backend: &Backend) -> Outcome {
    if !is_real_gpu(backend) {
        skip(&"it needs 17 GB on a real GPU");
        return Ok(());
    }
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let cell = Cell::Hexahedron;
    let elements = (1 << 22) + 1000;
    let basis = Basis::new(&Element::discontinuous(cell, 0)?, &Quadrature::gauss(cell, 4)?)?;
    let space = Space::new(Restriction::elementwise(elements, 1, 1)?, basis)?;
    let data = PointData::zeros(backend, &space, 8)?;
    assert!(data.len() > 1 << 31);
    let numbers = Vector::from_fn(backend, elements, |element| element as f64)?;
    Operator::new(backend, spread::Fields { u: &space, out: &data })?.applied(&numbers)?;
    let means = Operator::new(backend, last::Fields { values: &data, w: &space, out: &space })?
        .evaluate()?;
    assert_close(&means.read()?, &numbers.read()?, 1e-14);
    drop(data);
    quadrille::gpu::Gpu::new(backend)?.release_idle_memory();
    Ok(())
}

#[qfunction]
fn curl_curl<const D: usize, const N: usize>(
    u: (Value<SVector<f64, D>>, Curl<N>),
) -> (Value<SVector<f64, D>>, Curl<N>) {
    u
}

#[qfunction]
fn grad_div<const D: usize>(u: (Value<SVector<f64, D>>, Div)) -> (Value<SVector<f64, D>>, Div) {
    u
}

/// An operator on the value and the derivative of each family that a cell has.
fn families<const D: usize, const N: usize>(
    backend: &Backend,
    cell: Cell,
    order: usize,
) -> Outcome<Vec<Operator>> {
    let mesh = crate::spaces::scrambled_box(cell, 1)?;
    let mut operators = Vec::new();
    for family in [FunctionSpace::h1, FunctionSpace::discontinuous] {
        let s = &family(backend, &mesh, order)?;
        operators.push(Operator::new(backend, transport::Fields::<D> { u: s, x: s, out: s })?);
    }
    if cell != Cell::Prism {
        let s = &FunctionSpace::hcurl(backend, &mesh, order)?;
        operators.push(Operator::new(backend, curl_curl::Fields::<D, N> { u: s, out: s })?);
        let s = &FunctionSpace::hdiv(backend, &mesh, order)?;
        operators.push(Operator::new(backend, grad_div::Fields::<D> { u: s, out: s })?);
    }
    Ok(operators)
}

fn no_basis_is_delegated_up_to_order_four(backend: &Backend) -> Outcome {
    for order in 1..=4 {
        for cell in
            [Cell::Triangle, Cell::Quadrilateral, Cell::Tetrahedron, Cell::Hexahedron, Cell::Prism]
        {
            let families = if cell.dimension() == 2 { families::<2, 1> } else { families::<3, 3> };
            for operator in families(backend, cell, order)? {
                assert!(operator.delegations()?.is_empty(), "{cell} of order {order}: {operator}");
            }
        }
    }
    Ok(())
}

fn an_operator_says_when_it_is_not_fused(backend: &Backend) -> Outcome {
    let s = &cube(backend, [1; 3], 30, 32)?;
    let operator = Operator::new(backend, laplace::Fields::<3> { u: s, out: s })?;
    let is_fusing = backend.resource().contains("/gen");
    assert_eq!(operator.delegations()?.len(), usize::from(is_fusing));
    assert_eq!(operator.to_string().contains("`laplace` runs in stages"), is_fusing, "{operator}");
    Ok(())
}
