//! Every rank gets the whole of a reduction, and the message of a point that spoils it.

use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::field::{Grad, Max, Position, Sum, Uniform, Value};
use quadrille::{Backend, Cell, Communicator, Operator, Shared, Vector, qfunction};

use super::assert_alike;
use crate::harness::{Outcome, assert_refused};

on_every_backend!(reductions_span_ranks, a_refused_point_spoils_a_reduction_on_every_rank);

#[qfunction]
fn measure(u: Value, shift: Uniform, peak: &mut Max) -> Sum {
    peak.0 = u.0 - shift.0;
    Sum(u.0 * shift.0)
}

#[qfunction]
fn energy(u: Grad<2>) -> Sum {
    Sum(u.0.norm_squared().powi(2))
}

fn reductions_span_ranks(backend: &Backend) -> Outcome {
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 4)?;
    assert_alike(backend.resource(), &[3], |backend| {
        let space = &FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 2)?;
        let u = Shared::new(space.interpolate(|[x, y, _]| (2.0 * x + y).sin())?);
        let shift = Shared::new(Vector::from_slice(backend, &[5.0])?);
        let peak = Shared::new(Vector::zeros(backend, 1)?);
        let total = Shared::new(Vector::zeros(backend, 1)?);
        let mut numbers = Vec::new();
        // Some rank has none of these faces.
        for part in [space.space(), &space.on_faces("xmin")?] {
            let active =
                measure::Fields { u: part, shift: &part.field(&shift), peak: part, out: part };
            numbers.extend(Operator::new(backend, active)?.applied(&*u.read()?)?.to_vec()?);
            let passive =
                measure::Fields { peak: &part.field(&peak), out: &part.field(&total), ..active };
            Operator::new(backend, passive)?.applied(&*u.read()?)?;
            numbers.extend([peak.read()?.to_vec()?, total.read()?.to_vec()?].concat());
        }
        let force = energy::on(space)?.gradient()?;
        for operator in [&force, &force.linearize(&u)?] {
            numbers.push(operator.applied(&*u.read()?)?.dot(&*u.read()?)?);
        }
        Ok(numbers)
    })
}

#[qfunction]
fn bounded(u: Value, x: Position<1>) -> Max {
    assert!(x.0.x < 0.98, "u is {:.3} beyond {:.1}", u.0, x.0.x);
    Max(u.0)
}

fn a_refused_point_spoils_a_reduction_on_every_rank(backend: &Backend) -> Outcome {
    for outcome in Communicator::run_on_threads(3, |world| {
        let backend = &Backend::new(backend.resource())?.across(world)?;
        let mesh = Mesh::unit_box(Cell::Line, 9)?.distributed(backend, 0)?;
        let space = &FunctionSpace::h1(backend, &mesh, 1)?;
        let u = space.interpolate(|_| 7.0)?;
        let peak = Shared::new(Vector::zeros(backend, 1)?);
        let fields = bounded::Fields { u: space, x: space, out: &space.field(&peak) };
        Operator::new(backend, fields)?.applied(&u)?;
        let passive = peak.read()?.to_vec();
        Ok::<_, fem::Error>([passive, bounded::on(space)?.applied(&u)?.to_vec()])
    }) {
        for peak in outcome? {
            assert_refused(peak, &["u is 7.000 beyond 1.0"]);
        }
    }
    Ok(())
}
