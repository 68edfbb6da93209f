//! Operators in single precision agree with those in double, in any units.

use quadrille::fem::solve::Solver;
use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::*;
use quadrille::gallery::{self, Elastic};
use quadrille::{
    Backend, Cell, Communicator, Factors, Operator, Precision, Shared, Space, Vector, qfunction,
};

use crate::harness::{self, Outcome, assert_close, assert_refused, seeded};

on_every_backend!(
    single_precision_holds_in_any_units,
    single_precision_holds_on_every_element,
    stored_floats_follow_their_data,
    each_element_has_its_own_scale,
    derived_operators_inherit_the_precision,
    what_floats_cannot_hold_stays_double,
    thin_tilted_cells_keep_their_digits,
    messages_keep_their_values,
    single_precision_spans_ranks,
    a_solver_refuses_single_precision,
);

const TOLERANCE: f64 = 3e-6;

#[qfunction]
fn seepage(u: (Value, Grad<3>), storage: &f64, permeability: &f64) -> (Value, Grad<3>) {
    assert!(*permeability > 0.0, "the permeability must be positive");
    (Value(*storage * u.0.0), Grad(u.1.0 * *permeability))
}

#[qfunction]
fn conduction(u: Grad<3>, temperature: Value) -> Grad<3> {
    let excess = temperature.0 - 1e9;
    if excess > 0.0 {
        Grad(u.0 * (1e-40 * excess.exp()))
    } else {
        Grad(u.0 / (1e40 - 1e40 * excess))
    }
}

#[qfunction]
fn graded(u: Value, x: Position<3>) -> Value {
    Value(u.0 * (x.0[0] - 1e6))
}

/// A bent box of some size, whose corner is `offset` times that from the origin.
fn bent(cell: Cell, divisions: [usize; 3], size: f64, offset: f64) -> Outcome<Mesh> {
    let mesh = Mesh::cuboid(cell, &divisions, &[0.0; 3], &[1.0; 3])?;
    let moved = mesh.coordinates().chunks(3).flat_map(|x| {
        [0, 1, 2]
            .map(|d| size * (offset + x[d] + 0.1 * (3.0 * x[(d + 1) % 3] * x[(d + 2) % 3]).sin()))
    });
    Ok(mesh.with_coordinates(&Vec::from_iter(moved))?)
}

fn single(operator: &Operator) -> Operator {
    operator.clone().with_precision(Precision::Single)
}

fn noise(backend: &Backend, len: usize, size: f64) -> Outcome<Vector> {
    let values = seeded(backend, len, 7)?;
    let values = values.read()?;
    Ok(Vector::from_fn(backend, len, |entry| size * values[entry])?)
}

/// Checks that `rough` runs in single precision where the backend has that, and agrees with `exact`.
#[track_caller]
fn assert_agree(rough: &Operator, exact: &Operator, size: f64) -> Outcome {
    let backend = exact.backend();
    let is_claimed = backend.capabilities().single_precision;
    assert_eq!(rough.precision()? == Precision::Single, is_claimed, "{rough}");
    assert_eq!(exact.precision()?, Precision::Double);
    let x = noise(backend, exact.input_len(), size)?;
    let [mut found, mut expected] = [rough.applied(&x)?, exact.applied(&x)?];
    assert!(expected.read()?.iter().any(|&entry| entry.is_normal()));
    assert_close(&found.read()?, &expected.read()?, TOLERANCE);
    rough.apply_add(&x, &mut found)?;
    exact.apply_add(&x, &mut expected)?;
    assert_close(&found.read()?, &expected.read()?, TOLERANCE);
    Ok(())
}

fn laplacian(u: &FunctionSpace) -> Outcome<Operator> {
    Ok(Operator::new(u.backend(), gallery::laplace::Fields::<3> { u, out: u })?)
}

fn single_precision_holds_in_any_units(backend: &Backend) -> Outcome {
    let material = Elastic { young: 2e11, poisson: 0.3 };
    for (size, offset, values) in [(1e-9, 0.0, 1e-30), (1.0, 1e6, 1e30), (1e20, -1e3, 1e-100)] {
        for cell in [Cell::Hexahedron, Cell::Tetrahedron] {
            let u = &FunctionSpace::h1(backend, &bent(cell, [3, 2, 2], size, offset)?, 2)?;
            let storage = 1e-18 / (size * size);
            let fields = seepage::Fields { u, storage: &storage, permeability: &1e-20, out: u };
            let flow = Operator::new(backend, fields)?;
            for factors in [Factors::Stored, Factors::Recomputed] {
                let flow = flow.clone().with_factors(factors);
                assert_agree(&single(&flow), &flow, values)?;
            }
            let u = &u.clone().with_vector_components()?;
            let fields = gallery::linear_elasticity::Fields::<3> { u, material: &material, out: u };
            let solid = Operator::new(backend, fields)?;
            assert_agree(&single(&solid), &solid, values)?;
            let fields = gallery::neo_hookean::Fields::<3> { u, material: &material, out: u };
            let state = Shared::new(noise(backend, u.len(), 5e-3 * size)?);
            let tangent = Operator::new(backend, fields)?.linearize(&state)?;
            let rough = single(&tangent);
            assert_agree(&rough, &tangent, values)?;
            *state.write()? = noise(backend, u.len(), size)?;
            let inverted = rough.applied(&u.zeros()?).and_then(|y| y.read().map(drop));
            assert_refused(inverted, &["element"]);
        }
    }
    Ok(())
}

fn single_precision_holds_on_every_element(backend: &Backend) -> Outcome {
    let cases = [(Cell::Hexahedron, 1), (Cell::Hexahedron, 4), (Cell::Hexahedron, 7)];
    for (cell, order) in cases.into_iter().chain([1, 4].map(|order| (Cell::Tetrahedron, order))) {
        let divisions = if order == 1 { [5, 3, 3] } else { [3, 1, 1] };
        let u = &FunctionSpace::h1(backend, &bent(cell, divisions, 1e-3, 0.0)?, order)?;
        assert_agree(&single(&laplacian(u)?), &laplacian(u)?, 1.0)?;
    }
    let mesh = bent(Cell::Hexahedron, [3, 3, 1], 1e-3, 0.0)?;
    let u = &FunctionSpace::h1(backend, &mesh, 3)?.with_vector_components()?;
    let vector = Operator::new(backend, gallery::vector_laplace::Fields::<3, 3> { u, out: u })?;
    assert_agree(&single(&vector), &vector, 1.0)?;
    let u = &FunctionSpace::hcurl(backend, &bent(Cell::Tetrahedron, [2, 1, 1], 1e-3, 0.0)?, 2)?;
    let mass = Operator::new(backend, gallery::vector_mass::Fields::<3> { u, out: u })?;
    assert_agree(&single(&mass), &mass, 1.0)
}

fn stored_floats_follow_their_data(backend: &Backend) -> Outcome {
    let u = &FunctionSpace::h1(backend, &bent(Cell::Hexahedron, [3, 2, 2], 1.0, 0.0)?, 2)?;
    let permeability = Shared::new(1e-20);
    let fields = seepage::Fields { u, storage: &1.0, permeability: &permeability, out: u };
    let flow = Operator::new(backend, fields)?;
    let rough = single(&flow);
    for value in [1e-20, 1e60] {
        *permeability.write()? = value;
        assert_agree(&rough, &flow, 1.0)?;
    }
    *permeability.write()? = -1.0;
    let outcome = rough.applied(&u.zeros()?).and_then(|y| y.read().map(drop));
    assert_refused(outcome, &["the permeability must be positive"]);

    let temperature = Shared::new(u.zeros()?);
    let fields = conduction::Fields { u, temperature: &u.field(&temperature), out: u };
    let heat = Operator::new(backend, fields)?;
    let rough = single(&heat);
    for step in [0.1, -0.03] {
        *temperature.write()? =
            Vector::from_fn(backend, u.len(), |i| 1e9 + step * (i % 7) as f64 - 0.2)?;
        assert_agree(&rough, &heat, 1.0)?;
    }
    Ok(())
}

fn each_element_has_its_own_scale(backend: &Backend) -> Outcome {
    let mesh = bent(Cell::Hexahedron, [19, 1, 1], 1.0, 0.0)?;
    let u = &FunctionSpace::discontinuous(backend, &mesh, 3)?;
    let exact = laplacian(u)?;
    let values = seeded(backend, u.len(), 3)?.read()?.to_vec();
    let size = |entry: usize| [1e-200, 1.0, 0.0, 1e200][entry / 64 % 4];
    let x = Vector::from_fn(backend, u.len(), |entry| size(entry) * values[entry])?;
    let [found, expected] = [single(&exact).applied(&x)?, exact.applied(&x)?];
    for (found, expected) in found.read()?.chunks(64).zip(expected.read()?.chunks(64)) {
        assert_close(found, expected, TOLERANCE);
    }
    Ok(())
}

fn derived_operators_inherit_the_precision(backend: &Backend) -> Outcome {
    let mesh = bent(Cell::Hexahedron, [3, 3, 2], 1.0, 0.0)?;
    let fine = &FunctionSpace::h1(backend, &mesh, 3)?.with_fixed(["boundary"])?;
    let coarse = &fine.with_order(2)?;
    let exact = laplacian(fine)?.with_factors(Factors::Stored);
    let rough = single(&exact);
    let derived = |a: &Operator| -> Outcome<[Operator; 4]> {
        let state = Shared::new(fine.zeros()?);
        let sum = Operator::sum([a, &a.transpose()?])?;
        Ok([a.linear_part()?, a.linearize(&state)?, a.coarsen(fine.space(), coarse.space())?, sum])
    };
    for (rough, exact) in derived(&rough)?.iter().zip(&derived(&exact)?) {
        assert_agree(rough, exact, 1.0)?;
    }
    assert_close(&rough.diagonal()?.read()?, &exact.diagonal()?.read()?, 1e-14);
    let prolongation = Operator::interpolation(backend, coarse.space(), fine.space())?;
    assert_agree(&single(&prolongation), &prolongation, 1e-60)?;
    assert_agree(&single(&prolongation).transpose()?, &prolongation.transpose()?, 1e60)
}

fn what_floats_cannot_hold_stays_double(backend: &Backend) -> Outcome {
    let mesh = bent(Cell::Hexahedron, [2, 1, 1], 1.0, 1e6)?;
    let u = &FunctionSpace::h1(backend, &mesh, 1)?;
    let position = Operator::new(backend, graded::Fields { u, x: u, out: u })?;
    let [a, b] = &Space::stack([u.space(), u.space()])?;
    let [first, second] =
        [a, b].map(|u| Operator::new(backend, gallery::mass::Fields { u, out: u }));
    // Each term has one field, so this one does run in single precision.
    let uncoupled = Operator::sum([&first?, &second?])?;
    assert_agree(&single(&uncoupled), &uncoupled, 1.0)?;
    let u = &u.clone().with_vector_components()?;
    let material = Elastic { young: 1.0, poisson: 0.3 };
    let fields = gallery::neo_hookean::Fields::<3> { u, material: &material, out: u };
    for exact in [position.with_factors(Factors::Recomputed), Operator::new(backend, fields)?] {
        let rough = single(&exact);
        assert_eq!(rough.precision()?, Precision::Double);
        let x = noise(backend, exact.input_len(), 1e-2)?;
        assert_close(&rough.applied(&x)?.read()?, &exact.applied(&x)?.read()?, 1e-14);
    }
    Ok(())
}

fn thin_tilted_cells_keep_their_digits(backend: &Backend) -> Outcome {
    let mesh = bent(Cell::Hexahedron, [3, 2, 2], 1.0, 0.0)?;
    let squashed = |angle: f64| {
        let (sin, cos) = angle.sin_cos();
        let turn =
            |x: &[f64]| [x[0] * cos - 1e-6 * x[2] * sin, x[1], x[0] * sin + 1e-6 * x[2] * cos];
        Vec::from_iter(mesh.coordinates().chunks(3).flat_map(turn))
    };
    let u = &FunctionSpace::h1(backend, &mesh, 2)?;
    let exact = laplacian(u)?.with_factors(Factors::Recomputed);
    let moved = single(&exact);
    assert_agree(&moved, &exact, 1.0)?;
    FunctionSpace::move_to([u], &squashed(0.0))?;
    assert_agree(&moved, &exact, 1.0)?;

    FunctionSpace::move_to([u], &squashed(0.6))?;
    let x = noise(backend, u.len(), 1.0)?;
    for rough in [moved, single(&exact), single(&laplacian(u)?)] {
        assert_close(&rough.applied(&x)?.read()?, &exact.applied(&x)?.read()?, TOLERANCE);
    }
    assert_agree(&single(&laplacian(u)?.with_factors(Factors::Stored)), &exact, 1.0)
}

fn messages_keep_their_values(backend: &Backend) -> Outcome {
    #[qfunction]
    fn uniform(u: Value, k: &f64) -> Value {
        assert!(*k > 0.0, "k is {} at u = {}", *k, u.0);
        Value(u.0 * *k)
    }
    #[qfunction]
    fn varying(u: Grad<3>, k: Value, limit: &f64) -> Grad<3> {
        assert!(*limit > 0.0, "k is {:.1} under a limit of {}", k.0, *limit);
        Grad(u.0 * k.0)
    }
    let u = &FunctionSpace::h1(backend, &bent(Cell::Hexahedron, [2, 1, 1], 1.0, 0.0)?, 2)?;
    let k = &u.field(&Shared::new(Vector::from_fn(backend, u.len(), |_| 2.0)?));
    let first = Operator::new(backend, uniform::Fields { u, k: &-1.0, out: u })?;
    let second = Operator::new(backend, varying::Fields { u, k, limit: &-3.0, out: u })?;
    for (exact, text) in [(first, "k is -1 at u = 0"), (second, "k is 2.0 under a limit of -3")] {
        for factors in [Factors::Stored, Factors::Recomputed] {
            let rough = single(&exact.clone().with_factors(factors));
            assert_refused(rough.applied(&u.zeros()?).and_then(|y| y.read().map(drop)), &[text]);
        }
    }
    Ok(())
}

fn single_precision_spans_ranks(backend: &Backend) -> Outcome {
    let mesh = bent(Cell::Hexahedron, [6, 2, 2], 1e-9, 0.0)?;
    let run = |world: &Communicator| -> Outcome {
        let backend = &Backend::new(backend.resource())?.across(world)?;
        let u =
            &FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 2)?.with_fixed(["xmin"])?;
        let exact = laplacian(u)?;
        assert_agree(&single(&exact), &exact, 1e-40)
    };
    for outcome in Communicator::run_on_threads(2, |world| {
        run(world).unwrap_or_else(|error| panic!("{error}"));
        Ok::<_, quadrille::Error>(())
    }) {
        outcome?;
    }
    Ok(())
}

#[test]
fn avx2_has_single_precision() {
    if let Some(backend) = harness::open_exactly("/cpu/self:isa=avx2") {
        assert!(backend.capabilities().single_precision);
        single_precision_holds_in_any_units(&backend).unwrap();
        single_precision_holds_on_every_element(&backend).unwrap();
        each_element_has_its_own_scale(&backend).unwrap();
        derived_operators_inherit_the_precision(&backend).unwrap();
    }
}

fn a_solver_refuses_single_precision(backend: &Backend) -> Outcome {
    let space = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 3)?, 2)?;
    let rough = gallery::mass::on(&space)?.with_precision(Precision::Single);
    let b = gallery::load::on(&space, &2.0)?.evaluate()?;
    let solve = |a: &Operator| Solver::new(a, &space).right_hand_side(&b).solve();
    if rough.precision()? == Precision::Single {
        assert_refused(solve(&rough), &["single precision", "`with_precision(Precision::Double)`"]);
    }
    let u = solve(&rough.with_precision(Precision::Double))?;
    assert_close(&u.to_vec()?, &vec![2.0; space.len()], 1e-9);
    Ok(())
}

#[test]
fn every_launch_shape_has_single_precision() {
    let shapes = [
        "tiling=element",
        "tiling=planes,block_elements=1",
        "tiling=lines,components=split,zero_ahead=true",
        "tiling=lines,components=held,block_threads=32",
        "tiling=points,reproducible=true",
    ];
    for shape in shapes {
        let behaviour = |backend: &Backend| {
            let mesh = bent(Cell::Hexahedron, [5, 2, 1], 1e-9, 0.0)?;
            let u = &FunctionSpace::h1(backend, &mesh, 2)?.with_vector_components()?;
            let fields = gallery::vector_laplace::Fields::<3, 3> { u, out: u };
            let exact = Operator::new(backend, fields)?;
            assert_agree(&single(&exact), &exact, 1e40)
        };
        harness::run(&format!("/gpu/cuda/gen:{shape}"), behaviour);
    }
}
