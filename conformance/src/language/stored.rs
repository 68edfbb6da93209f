//! What the numbers of a field mean depends on their types alone.

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::{PerElement, Stored, Value, unflatten};
use quadrille::{Backend, Cell, Operator, PointData, qfunction};

use super::apply;
use crate::harness::{Outcome, assert_close, assert_refused};

#[qfunction]
#[derive(Clone, Copy, Debug)]
enum Phase {
    Solid,
    Liquid,
}

type Whole = (usize, i8, u32, i64, bool, Phase);

#[qfunction]
fn copied(x: Stored<Whole>) -> Stored<Whole> {
    x
}

pub fn a_number_that_its_type_cannot_hold_refuses_the_point(backend: &Backend) -> Outcome {
    let function = &copied::qfunction()?;
    let good = [2.0_f64.powi(53), -128.0, u32::MAX.into(), -2.0_f64.powi(63), 1.0, 1.0];
    assert_eq!(apply(backend, function, &[], &good)?, good);
    assert_eq!(apply(backend, function, &[], &[-0.0; 6])?, [0.0; 6]);
    for (place, beyond) in [-1.0, 128.0, 2.0_f64.powi(32), 1e19, 2.0, -0.5].into_iter().enumerate()
    {
        let words =
            if place == 4 { "neither 0 nor 1" } else { "a fraction, a NaN, or one out of range" };
        for bad in [beyond, 0.5, f64::NAN, f64::INFINITY] {
            let mut points = [good; 3].concat();
            points[6 + place] = bad;
            assert_refused(apply(backend, function, &[], &points), &["point 1", words]);
            assert_refused(unflatten::<Whole>(&points), &["value 1", words]);
        }
    }
    Ok(())
}

#[qfunction]
fn mass(u: Value, id: PerElement<usize>, density: &[f64]) -> Value {
    Value(density[id.0] * u.0)
}

pub fn a_material_number_is_checked_in_an_operator(backend: &Backend) -> Outcome {
    let space = &FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Line, 4)?, 1)?;
    let one = space.interpolate(|_| 1.0)?;
    let total = |second: f64| {
        let id = &PointData::per_element(backend, space.space(), &[0.0, second, 1.0, 2.0])?;
        let fields = mass::Fields { u: space, id, density: &vec![1.0, 10.0, 100.0], out: space };
        Operator::new(backend, fields)?.applied(&one)?.dot(&one)
    };
    assert_close(&[total(1.0)?], &[30.25], 1e-14);
    for bad in [-1.0, 0.5, f64::NAN] {
        assert_refused(total(bad), &["`mass`", "element 1", "integer"]);
    }
    Ok(())
}

#[qfunction]
#[derive(Clone, Copy)]
struct Pair {
    re: f64,
    im: f64,
}

#[qfunction]
fn second_scalar(u: Value<[Pair; 2]>) -> Value {
    Value(u.0[0].im)
}

/// Real components of H(curl) follow one another whole, where the parts of a complex one alternate.
pub fn the_names_of_members_mean_nothing(backend: &Backend) -> Outcome {
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 2)?;
    let space = &FunctionSpace::hcurl(backend, &mesh, 1)?.with_components(2)?;
    let u = space.interpolate(|_| [[1.0, 2.0], [3.0, 4.0]])?;
    let integral = Operator::new(
        backend,
        second_scalar::Fields { u: space, out: &space.space().constants(1)? },
    )?;
    assert_close(&integral.applied(&u)?.to_vec()?, &[2.0], 1e-14);
    Ok(())
}
