//! Stacked unknowns, solved with a preconditioner for each.

use quadrille::fem::solve::{
    self, BlockJacobi, Chebyshev, FieldSplit, Jacobi, Krylov, Multigrid, Newton,
};
use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::field::{Div, Normal, Value, VectorGrad};
use quadrille::nalgebra::{Matrix2, Vector2};
use quadrille::{Backend, Cell, Operator, Shared, Space, Vector, gallery, qfunction};

use crate::harness::{Outcome, assert_refused};

on_every_backend!(newton_solves_stokes_flow_with_one_pressure_pinned);

#[qfunction]
fn stokes(u: VectorGrad<2, 2>, p: Value, q: &mut Value) -> VectorGrad<2, 2> {
    q.0 = -u.0.trace();
    VectorGrad(u.0 - p.0 * Matrix2::identity())
}

/// A square of n × n cells, with the group `pin` at the origin.
pub fn channel(n: usize) -> fem::Result<Mesh> {
    Mesh::unit_box(Cell::Quadrilateral, n)?.with_group("pin", Cell::Point, &[0])
}

/// The errors of velocity and pressure in Poiseuille's flow, which the spaces hold exactly.
pub fn channel_flow(backend: &Backend, mesh: &Mesh) -> fem::Result<[f64; 2]> {
    let parabola = |[_, y, _]: [f64; 3]| [y * (1.0 - y), 0.0];
    let velocity = FunctionSpace::h1(backend, mesh, 2)?.with_components(2)?;
    let velocity = &velocity.with_prescribed(["boundary"], parabola)?;
    let pressure = FunctionSpace::h1(backend, mesh, 1)?.with_integration(velocity.integration())?;
    let pressure = &pressure.with_fixed(["pin"])?;
    let [u, p] = &Space::stack([velocity.space(), pressure.space()])?;
    let residual = Operator::new(backend, stokes::Fields { u, p, q: p, out: u })?;
    let viscous = gallery::vector_laplace::Fields::<2, 2> { u: velocity, out: velocity };
    let viscous = Operator::new(backend, viscous)?;
    let mass = Operator::new(backend, gallery::mass::Fields { u: pressure, out: pressure })?;
    let split = |_: &Operator| {
        FieldSplit::new(backend).with(p, Jacobi::new(&mass)?)?.with(u, Chebyshev::new(&viscous, 3)?)
    };
    let x = Shared::new(Vector::zeros(backend, u.len())?);
    Newton::preconditioned(&residual, &x, split)?.tolerance(1e-12).solve()?;
    let part = |space| Operator::unstack(backend, space)?.applied(&*x.read()?);
    Ok([velocity.l2_error(&part(u)?, parabola)?, pressure.l2_error(&part(p)?, |[x, ..]| -2.0 * x)?])
}

fn newton_solves_stokes_flow_with_one_pressure_pinned(backend: &Backend) -> Outcome {
    let errors = channel_flow(backend, &channel(2)?)?;
    assert!(errors.iter().all(|&error| error < 1e-8), "{errors:?}");
    Ok(())
}

/// σ = grad u and div σ = 2.
#[qfunction]
fn darcy(flux: (Value<Vector2<f64>>, Div), u: Value, v: &mut Value) -> (Value<Vector2<f64>>, Div) {
    v.0 = flux.1.0 - 2.0;
    (flux.0, Div(u.0))
}

#[qfunction]
fn unit_potential(n: Normal<2>) -> Value<Vector2<f64>> {
    Value(-n.0)
}

/// The source is in the rows whose diagonal is zero, and a face term is stacked apart from the cells'.
#[test]
fn mixed_poisson_takes_both_kinds_of_condition() -> Outcome {
    let backend = &Backend::new("/cpu/self")?;
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 2)?;
    let gradient = |[x, ..]: [f64; 3]| [2.0 * x + 1.0, 0.0];
    let flux = FunctionSpace::hdiv(backend, &mesh, 3)?;
    let flux = &flux.with_prescribed(["xmax", "ymin", "ymax"], gradient)?;
    let potential = FunctionSpace::discontinuous(backend, &mesh, 2)?;
    let potential = &potential.with_integration(flux.integration())?;
    let [sigma, u] = &Space::stack([flux.space(), potential.space()])?;
    let [wall, _] = &Space::stack([&flux.on_faces("xmin")?, potential.space()])?;
    let residual = Operator::sum(&[
        Operator::new(backend, darcy::Fields { flux: sigma, u, v: u, out: sigma })?,
        Operator::new(backend, unit_potential::Fields { n: wall, out: wall })?,
    ])?;
    let of_flux = Operator::new(backend, gallery::vector_mass::Fields::<2> { u: flux, out: flux })?;
    let of_u = Operator::new(backend, gallery::mass::Fields { u: potential, out: potential })?;
    let mut lent = Jacobi::new(&of_flux)?;
    let boxed: Box<dyn solve::Preconditioner> = Box::new(Jacobi::new(&of_u)?);
    let split = FieldSplit::new(backend).with(sigma, &mut lent)?.with(u, boxed)?;
    let b = Vector::zeros(backend, u.len())?;
    let mut x = Vector::zeros(backend, u.len())?;
    Krylov::gmres(200).solve_affine(&residual, &split, &b, &mut x)?;
    let found = Operator::unstack(backend, u)?.applied(&x)?;
    assert!(potential.l2_error(&found, |[x, ..]| x * x + x + 1.0)? < 1e-8);
    Ok(())
}

#[test]
fn stacked_unknowns_that_are_misused_say_what_to_do() -> Outcome {
    let backend = &Backend::new("/cpu/self")?;
    let mesh = Mesh::unit_box(Cell::Line, 2)?;
    let space = &FunctionSpace::h1(backend, &mesh, 1)?;
    let other = FunctionSpace::h1(backend, &mesh, 2)?;
    let [u, p] = &Space::stack([space.space(), other.space()])?;
    let a = Operator::new(backend, gallery::mass::Fields { u, out: u })?;
    let x = Shared::new(Vector::zeros(backend, 8)?);
    let words = ["8 entries", "`FieldSplit`"];
    assert_refused(solve::linear(&a, space, &*x.read()?), &words);
    assert_refused(Newton::new(&a, space, &x), &words);
    assert_refused(BlockJacobi::new(&a, space), &words);
    assert_refused(Multigrid::new(&a, space), &words);
    assert_refused(p.with_fixed(&[0]), &["entry 0", "3..8"]);

    let mass = Operator::new(backend, gallery::mass::Fields { u: space, out: space })?;
    let first = || FieldSplit::new(backend).with(u, Jacobi::new(&mass)?);
    let b = Vector::from_fn(backend, 8, |_| 1.0)?;
    let solve =
        |split: FieldSplit| Krylov::gmres(5).solve_affine(&a, &split, &b, &mut b.try_clone()?);
    assert_refused(first()?.with(u, Jacobi::new(&mass)?), &["once", "0..3 of 8"]);
    assert_refused(solve(first()?), &["have 3 entries", "input has 8"]);
    assert_refused(solve(first()?.with(p, Jacobi::new(&mass)?)?), &["preconditioner's input is 5"]);
    Ok(())
}
