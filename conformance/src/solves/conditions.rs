//! Fixed and prescribed values mean the same wherever they go.

use quadrille::fem::solve::{self, Jacobi, Krylov, Newton};
use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::gallery::{laplace, load};
use quadrille::{Backend, Cell, Operator, Shared, Space, Vector};

use crate::harness::{Outcome, assert_close, assert_refused};

fn square(backend: &Backend, order: usize) -> Outcome<FunctionSpace> {
    Ok(FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 3)?, order)?)
}

pub fn transfers_read_prescribed_values(backend: &Backend) -> Outcome {
    let ramp = |[x, ..]: [f64; 3]| 1.0 + x;
    let from = square(backend, 1)?.with_prescribed(["boundary"], ramp)?;
    let edges = FunctionSpace::hcurl(backend, from.mesh(), 1)?;
    let finer = square(backend, 2)?;
    let u = from.interpolate(ramp)?;
    let gradient = Operator::derivative(backend, from.space(), edges.space())?.applied(&u)?;
    assert!(edges.l2_error(&gradient, |_| [1.0, 0.0])? < 1e-14);
    let prolongation = Operator::interpolation(backend, from.space(), finer.space())?;
    assert!(finer.l2_error(&prolongation.applied(&u)?, ramp)? < 1e-14);
    assert_eq!(prolongation.linear_part()?.applied(&from.zeros()?)?.to_vec()?, [0.0; 49]);
    Ok(())
}

pub fn the_last_condition_on_a_node_counts(backend: &Backend) -> Outcome {
    let corners = |space: &FunctionSpace, expected: [f64; 4]| -> Outcome {
        let mut u = space.zeros()?;
        space.space().complete(&mut u)?;
        assert_close(&space.probe([[0.0, 1.0], [1.0, 1.0]])?.values(&u)?, &expected, 1e-14);
        Ok(())
    };
    let lid = square(backend, 2)?.with_components(2)?.with_prescribed(["ymax"], |_| [5.0, 7.0])?;
    let cavity = lid.clone().with_fixed(["xmin"])?.with_fixed_component(["xmax"], 1)?;
    corners(&cavity, [0.0, 0.0, 5.0, 0.0])?;
    corners(&lid, [5.0, 7.0, 5.0, 7.0])?;
    corners(&cavity.with_prescribed(["ymax"], |_| [1.0, 2.0])?, [1.0, 2.0, 1.0, 2.0])
}

pub fn a_stack_keeps_values_for_entries_that_are_fixed_later(backend: &Backend) -> Outcome {
    let given = |order, first: f64| -> Outcome<_> {
        let space = square(backend, order)?;
        let values = Vector::from_fn(backend, space.len(), |entry| first + entry as f64)?;
        Ok(space.space().with_prescribed(&Shared::new(values))?.with_fixed(&[0])?)
    };
    let [u, p] = Space::stack([&given(2, 100.0)?, &given(1, 200.0)?])?;
    let mut x = Vector::zeros(backend, u.len())?;
    u.with_fixed(&[48])?.complete(&mut x)?;
    p.with_fixed(&[64])?.complete(&mut x)?;
    let x = x.read()?;
    assert_eq!([0, 1, 48, 49, 64].map(|entry| x[entry]), [100.0, 0.0, 148.0, 200.0, 215.0]);
    Ok(())
}

pub fn solvers_refuse_sides_with_different_constraints(backend: &Backend) -> Outcome {
    let u = &square(backend, 1)?.with_prescribed(["xmin"], |_| 5.0)?;
    let out = &square(backend, 1)?.with_fixed(["xmax"])?;
    let stiffness = Operator::new(backend, laplace::Fields::<2> { u, out: u })?;
    let a =
        Operator::sum([&stiffness, &Operator::new(backend, load::Fields { source: &1.0, out })?])?;
    let b = u.zeros()?;
    let mut x = u.zeros()?;
    let words = ["different constraints"];
    assert_refused(Krylov::cg().solve_affine(&a, &Jacobi::new(&stiffness)?, &b, &mut x), &words);
    assert_refused(solve::linear(&a, u, &b), &words);
    assert_refused(Newton::new(&a, u, &Shared::new(x)), &words);
    Ok(())
}
