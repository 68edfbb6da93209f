//! Derived QFunctions in operators, and what a linearisation leaves for each apply.

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::gallery::*;
use quadrille::ir::{Function, Op};
use quadrille::{Bind, Cell, Factors, Fields, Operator, PointData, PointState, Shared};

use super::*;
use crate::harness::{assert_close, open, seeded};

on_every_backend!(a_residual_has_a_derivative_by_a_parameter_and_by_a_passive_field);

const ELASTIC: Elastic = Elastic { young: 1.0, poisson: 0.3 };
const PLASTIC: Plastic =
    Plastic::new(ELASTIC, 0.1).with_hardening(0.05).with_saturation(0.04, 20.0);

fn a_residual_has_a_derivative_by_a_parameter_and_by_a_passive_field(backend: &Backend) -> Outcome {
    let scalar = &FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Triangle, 2)?, 2)?;
    let space = &scalar.clone().with_components(2)?;

    // Stress is homogeneous in the moduli, so its derivative along them is the stress itself.
    let function = j2_plasticity::qfunction::<2>()?;
    let u = seeded(backend, space.len(), 1)?;
    let history = &PointState::zeros(backend, space.space(), 7)?;
    let mut moduli = PLASTIC;
    (moduli.elastic.poisson, moduli.rate) = (0.0, 0.0);
    let residual =
        Operator::new(backend, (&function, &[space as &dyn Bind, history, &PLASTIC, space][..]))?;
    let bindings: [&dyn Bind; 5] = [space, history, &PLASTIC, &moduli, space];
    let change = Operator::new(backend, (&function.jacobian(&["material"])?, &bindings[..]))?;
    assert_close(&change.applied(&u)?.read()?, &residual.applied(&u)?.read()?, 1e-12);

    // Diffusion is linear in its conductivity, so the derivative is diffusion by the direction.
    let function = anisotropic_diffusion::qfunction::<2>()?;
    let u = seeded(backend, scalar.len(), 2)?;
    let [at, along] = [(); 2].map(|()| PointData::zeros(backend, scalar.space(), 3));
    let at = &at?;
    let along = &along?;
    along.set(&seeded(backend, along.to_vec()?.len(), 3)?.to_vec()?)?;
    let expected = Operator::new(backend, (&function, &[scalar as &dyn Bind, along, scalar][..]))?;
    let bindings: [&dyn Bind; 4] = [scalar, at, along, scalar];
    let change = Operator::new(backend, (&function.jacobian(&["conductivity"])?, &bindings[..]))?;
    assert_close(&change.applied(&u)?.read()?, &expected.applied(&u)?.read()?, 1e-13);
    Ok(())
}

/// What each apply of a law's stored Jacobian computes at a point, and how many numbers it reads.
///
/// It is planned at a fixed price for memory, since a backend's own depends on the processor.
fn applied_part(fields: impl Fields, space: &FunctionSpace) -> Outcome<(Function, usize)> {
    let residual = Operator::new(space.backend(), fields)?.with_factors(Factors::Stored);
    let function = residual
        .linearize(&Shared::new(space.zeros()?))?
        .plans_for(quadrille::plugin::Profile::default())?[0]
        .function
        .inlined();
    let stored = function.inputs().iter().filter(|port| port.name.starts_with("factor")).count();
    Ok((function, stored))
}

#[test]
fn a_stored_jacobian_is_left_with_no_loop_no_check_and_little_work() -> Outcome {
    let Some(backend) = &open("/cpu/self") else { return Ok(()) };
    let bend = |[x, y, z]: [f64; 3]| [x + 0.1 * y * z, y, z];
    let mesh = Mesh::unit_box(Cell::Hexahedron, 1)?.mapped(1, bend)?;
    let u = &FunctionSpace::h1(backend, &mesh, 2)?.with_components(3)?;
    let history = &PointState::zeros(backend, u.space(), 7)?;
    let rubber = Ogden { moduli: [0.6, -0.01], exponents: [1.3, -2.0], lambda: 10.0 };
    let ogden = ogden_energy::qfunction::<3, 2>()?.gradient(&["u"])?;
    let laws = [
        applied_part(neo_hookean::Fields::<3> { u, material: &ELASTIC, out: u }, u)?,
        applied_part(j2_plasticity::Fields::<3> { u, history, material: &PLASTIC, out: u }, u)?,
        applied_part((&ogden, &[u as &dyn Bind, &rubber, u][..]), u)?,
    ];
    for (function, stored) in &laws {
        println!("{} stores {stored}, and takes {} flops", function.name(), function.flops());
        let has_loop = function.nodes().iter().any(|node| matches!(node.op, Op::Loop(_)));
        assert!(!has_loop && function.status().is_none() && (1..=45).contains(stored));
    }
    // By hand, the mesh's factors, F⁻¹ and ln J make 20 numbers and about 240 flops.
    assert!(laws[0].1 <= 21 && laws[0].0.flops() <= 270);
    Ok(())
}
