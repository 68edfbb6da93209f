//! The neo-Hookean Jacobian operator on trilinear hexahedra, with p + 2 Gauss points a direction.

use quadrille::fem::{FunctionSpace, Integration, Mesh};
use quadrille::gallery::{Elastic, neo_hookean, neo_hookean_energy};
use quadrille::{Backend, Bind, Cell, Factors, Norm, Operator, PointData, Shared, Vector};

use crate::by_hand::*;
use crate::{Outcome, Work, race};

const LAW: Elastic = Elastic { young: 1.0, poisson: 0.3 };

pub fn compare(backend: &Backend, order: usize, unknowns: f64) -> Outcome {
    let cells = (((unknowns / 3.0).cbrt() - 1.0) / order as f64).round().max(1.0) as usize;
    let space = FunctionSpace::h1(backend, &bent_box(cells)?, order)?
        .with_components(3)?
        .with_integration(Integration::Gauss(order + 2))?;
    let wave = |[x, y, z]: [f64; 3]| [0.1 * (x + 2.0 * y).sin(), 0.1 * x * z, 0.1 * (y - z).cos()];
    let state = Shared::new(space.interpolate(wave)?);
    let operators = operators(&space, &state)?;

    let x = Vector::from_fn(backend, space.len(), |i| (i as f64).sin())?;
    let expected = operators[0].1.applied(&x)?;
    let mut works = Vec::new();
    for (name, operator) in &operators {
        let mut y = operator.applied(&x)?;
        y.axpy(-1.0, &expected)?;
        if y.norm(Norm::Max)? > 1e-11 * expected.norm(Norm::Max)? {
            return Err(format!("\"{name}\" disagrees with the first operator").into());
        }
        let x = &x;
        works.push(move || Ok(operator.apply(x, &mut y)?));
    }
    let seconds = race(backend, &mut Vec::from_iter(works.iter_mut().map(|work| work as Work)))?;

    let points = (cells * (order + 2)).pow(3) as f64;
    println!(
        "\nneo-Hookean Jacobian, p = {order}, {} unknowns; flops and bytes a point",
        space.len()
    );
    println!(
        "{:<32}{:>9}{:>7}{:>7}{:>13}{:>12}",
        "", "ms", "flops", "bytes", "/ material", "/ spatial"
    );
    for ((name, operator), time) in operators.iter().zip(&seconds) {
        let cost = operator.cost()?;
        let flops = cost.flops / points;
        let bytes = cost.bytes / points;
        let ms = 1e3 * time;
        let material = time / seconds[0];
        let spatial = time / seconds[1];
        println!("{name:<32}{ms:>9.3}{flops:>7.0}{bytes:>7.0}{material:>13.2}{spatial:>12.2}");
    }
    Ok(())
}

/// A box with its vertices moved, so that no cell is affine.
fn bent_box(cells: usize) -> Outcome<Mesh> {
    let bend = |[x, y, z]: [f64; 3]| {
        [
            x + 0.05 * (3.0 * y + 2.0 * z).sin(),
            y + 0.04 * (2.0 * x - z).sin(),
            z + 0.06 * (x * y).cos(),
        ]
    };
    Ok(Mesh::unit_box(Cell::Hexahedron, cells)?.mapped(1, bend)?)
}

fn operators(
    space: &FunctionSpace,
    state: &Shared<Vector>,
) -> Outcome<Vec<(&'static str, Operator)>> {
    let backend = space.backend();
    let u = &space.field(state);
    let jacobian = &space.space().coordinates()?;
    let [material, spatial] =
        [20, 17].map(|scalars| PointData::zeros(backend, space.space(), scalars));
    let material = &material?;
    let spatial = &spatial?;
    let weight = space;
    let law = &LAW;
    Operator::new(backend, store_material::Fields { u, jacobian, weight, law, out: material })?
        .evaluate()?;
    Operator::new(backend, store_spatial::Fields { u, jacobian, weight, law, out: spatial })?
        .evaluate()?;

    let from_stress =
        || Operator::new(backend, neo_hookean::Fields::<3> { u: space, material: law, out: space });
    let stress = neo_hookean_energy::qfunction::<3>()?.gradient(&["u"])?;
    let from_energy = Operator::new(backend, (&stress, &[space as &dyn Bind, law, space][..]))?;
    let du = space;
    let out = space;
    Ok(vec![
        (
            "by hand, material form",
            Operator::new(backend, material_form::Fields { du, state: material, law, out })?,
        ),
        (
            "by hand, spatial form",
            Operator::new(backend, spatial_form::Fields { du, state: spatial, out })?,
        ),
        ("derived from the stress", from_stress()?.linearize(state)?),
        (
            "the same, Factors::Stored",
            from_stress()?.with_factors(Factors::Stored).linearize(state)?,
        ),
        (
            "the same, Factors::Recomputed",
            from_stress()?.with_factors(Factors::Recomputed).linearize(state)?,
        ),
        ("derived from the energy", from_energy.linearize(state)?),
    ])
}
