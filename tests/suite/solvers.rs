//! Krylov methods, preconditioners and Newton's method.

use quadrille::fem::mesh::CellBlock;
use quadrille::fem::solve::{
    self, BlockJacobi, Chebyshev, Jacobi, Krylov, LinearOperator, Multigrid, Newton, Preconditioner,
};
use quadrille::fem::{self, FunctionSpace, Mesh};
use quadrille::field::{Grad, State, Value, VectorGrad};
use quadrille::gpu::Gpu;
use quadrille::nalgebra::{Matrix2, Vector2};
use quadrille::{
    Backend, Cell, Operator, PointState, Shared, Space, Tie, Vector, gallery, qfunction,
};

use crate::harness::{Outcome, assert_close, assert_refused, seeded};

on_every_backend!(
    conjugate_gradients_end_within_the_number_of_distinct_eigenvalues,
    conjugate_gradients_report_a_failed_preconditioner_and_go_on,
    gmres_solves_what_conjugate_gradients_refuse,
    block_jacobi_inverts_a_matrix_of_blocks,
    multigrid_finds_a_solution_with_prescribed_values,
    smoothers_ignore_sources_and_prescribed_values,
    multigrid_of_order_one_keeps_its_large_levels_on_the_device,
    multigrid_only_smooths_where_nothing_is_coupled,
    newton_cuts_a_step_at_which_a_point_fails,
);

/// A matrix that is applied on the host, from a function that gives each entry of the product.
struct Rows<F>(F);

impl<F: Fn(&[f64], usize) -> f64> LinearOperator for Rows<F> {
    fn apply(&self, x: &Vector, y: &mut Vector) -> fem::Result<()> {
        let x = x.read()?;
        for (row, y) in y.write()?.iter_mut().enumerate() {
            *y = self.0(&x, row);
        }
        Ok(())
    }
}

/// A vector, and its image under `a`.
fn manufactured(backend: &Backend, a: &dyn LinearOperator, len: usize) -> Outcome<[Vector; 2]> {
    let x = seeded(backend, len, 3)?;
    let mut b = Vector::zeros(backend, len)?;
    a.apply(&x, &mut b)?;
    Ok([x, b])
}

#[qfunction]
fn diffuse<const D: usize>(u: Grad<D>, conductivity: &f64) -> Grad<D> {
    Grad(u.0 * *conductivity)
}

fn laplace<const D: usize>(space: &FunctionSpace) -> fem::Result<Operator> {
    let fields = diffuse::Fields::<D> { u: space, conductivity: &1.0, out: space };
    Ok(Operator::new(space.backend(), fields)?)
}

fn conjugate_gradients_end_within_the_number_of_distinct_eigenvalues(backend: &Backend) -> Outcome {
    let a = Rows(|x: &[f64], row| (1 + row % 6) as f64 * x[row]);
    let m = Rows(|x: &[f64], row| x[row] / (1 + row % 6 / 2 * 2) as f64);
    let [exact, b] = manufactured(backend, &a, 70)?;
    let mut cg = Krylov::cg().tolerance(1e-11);
    let mut x = Vector::zeros(backend, 70)?;
    // One more iteration shows that the correction has vanished too.
    assert_eq!(cg.solve_plain(&a, &b, &mut x)?.iterations(), 6 + 1);
    assert_close(&x.read()?, &exact.read()?, 1e-12);
    assert_eq!(cg.solve_plain(&a, &b, &mut x)?.iterations(), 1);
    x.fill(1.0)?;
    assert_eq!(cg.solve(&a, &m, &b, &mut x)?.iterations(), 4 + 1);
    assert_close(&x.read()?, &exact.read()?, 1e-11);

    // Steps beyond the solution, where the residual underflows, do no harm.
    x.fill(0.0)?;
    assert_eq!(cg.iterate(&a, None, &b, &mut x, 20)?.iterations(), 20);
    assert_close(&x.read()?, &exact.read()?, 1e-12);
    assert_eq!(cg.solve_plain(&a, &Vector::zeros(backend, 70)?, &mut x)?.residual(), 0.0);
    let mut cg = cg.max_iterations(2);
    assert_refused(cg.solve_plain(&a, &b, &mut x), &["did not converge: 2 iter"]);

    // The squares of this residual are zero, though it is as far from the target as ever.
    let tiny = Vector::from_slice(backend, &[1e-170; 70])?;
    x.fill(0.0)?;
    assert_refused(cg.solve_plain(&a, &tiny, &mut x), &["did not converge"]);
    Ok(())
}

#[qfunction]
fn halve(r: Value, is_sound: &bool) -> Value {
    assert!(*is_sound, "it broke");
    Value(0.5 * r.0)
}

/// A preconditioner that fails once, on the host or at a point.
struct Failing {
    halve: quadrille::Pointwise,
    calls_left: std::cell::Cell<isize>,
    on_host: bool,
}

impl LinearOperator for Failing {
    fn apply(&self, r: &Vector, out: &mut Vector) -> fem::Result<()> {
        let is_sound = &(self.calls_left.replace(self.calls_left.get() - 1) != 0);
        self.halve.apply(halve::Vectors { r, is_sound, out })?;
        Ok(if self.on_host { out.check() } else { Ok(()) }?)
    }
}

/// Iterations that the host does not look at run in batches, and the failure falls among them.
fn conjugate_gradients_report_a_failed_preconditioner_and_go_on(backend: &Backend) -> Outcome {
    let space = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Line, 40)?, 1)?;
    let a = laplace::<1>(&space.with_fixed(["xmin"])?)?;
    let [exact, b] = manufactured(backend, &a, 41)?;
    let mut cg = Krylov::cg().tolerance(1e-13);
    for on_host in [false, true] {
        let halve = quadrille::Pointwise::new(backend, &halve::qfunction()?)?;
        let m = Failing { halve, calls_left: 15.into(), on_host };
        let mut x = Vector::zeros(backend, 41)?;
        assert_refused(cg.iterate(&a, Some(&m), &b, &mut x, 30), &["`halve`", "it broke"]);
        x.fill(0.0)?;
        cg.solve(&a, &m, &b, &mut x)?;
        assert_close(&x.read()?, &exact.read()?, 1e-9);
    }
    Ok(())
}

fn gmres_solves_what_conjugate_gradients_refuse(backend: &Backend) -> Outcome {
    let a = Rows(|x: &[f64], row| x[(row + 1) % 20] - 3.0 * x[row]);
    let [exact, b] = manufactured(backend, &a, 20)?;
    let mut x = Vector::zeros(backend, 20)?;
    assert_refused(Krylov::cg().solve_plain(&a, &b, &mut x), &["not positive definite"]);
    let calls = std::cell::Cell::new(0);
    let changing =
        Rows(|x: &[f64], row| x[row] * (1.0 + 0.1 * f64::from(calls.replace(calls.get() + 1) % 7)));
    for m in [None, Some(&changing)] {
        x.fill(0.0)?;
        let mut gmres = Krylov::gmres(5).tolerance(1e-13);
        let report = match m {
            Some(m) => gmres.solve(&a, m, &b, &mut x)?,
            None => gmres.solve_plain(&a, &b, &mut x)?,
        };
        assert!(report.iterations() > 5 && report.history.len() == report.iterations() + 1);
        assert_close(&x.read()?, &exact.read()?, 1e-11);
    }
    Ok(())
}

#[qfunction]
fn couple(u: Value<Vector2<f64>>) -> Value<Vector2<f64>> {
    Value(Matrix2::new(1.0, 2.0, 3.0, 4.0) * u.0)
}

fn block_jacobi_inverts_a_matrix_of_blocks(backend: &Backend) -> Outcome {
    let space =
        FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Line, 3)?, 1)?.with_components(2)?;
    let space = space.with_integration(fem::Integration::Lobatto(2))?;
    let space = space.with_fixed_component(["xmin"], 1)?;
    let a = Operator::new(backend, couple::Fields { u: &space, out: &space })?;
    let [exact, b] = manufactured(backend, &a, space.len())?;
    let mut x = space.zeros()?;
    BlockJacobi::new(&a, &space)?.apply(&b, &mut x)?;
    assert_close(&x.read()?, &exact.read()?, 1e-13);
    Ok(())
}

fn multigrid_finds_a_solution_with_prescribed_values(backend: &Backend) -> Outcome {
    let harmonic = |[x, y, _]: [f64; 3]| x * x - y * y + x * y;
    let space = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 3)?, 2)?;
    let space = space.with_prescribed(["boundary"], harmonic)?;
    let a = laplace::<2>(&space)?;
    let zero = space.zeros()?;
    assert!(space.l2_error(&solve::linear(&a, &space, &zero)?, harmonic)? < 1e-9);
    assert_refused(
        Krylov::cg().solve_plain(&a, &zero, &mut space.zeros()?),
        &["prescribed values"],
    );
    Ok(())
}

#[qfunction]
fn heated(u: Grad<2>, source: &f64) -> (Value, Grad<2>) {
    (Value(-*source), u)
}

fn smoothers_ignore_sources_and_prescribed_values(backend: &Backend) -> Outcome {
    let free = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 3)?, 2)?;
    let fixed = free.clone().with_fixed(["xmin"])?;
    let source = Shared::new(0.0);
    let prescribed = free.clone().with_prescribed(["xmin"], |_| 7.0)?;
    let on = |space: &FunctionSpace| {
        Operator::new(backend, heated::Fields { u: space, source: &source, out: space })
    };
    let b = seeded(backend, free.len(), 1)?;
    let image = |m: &dyn LinearOperator| -> Outcome<Vec<f64>> {
        let mut x = free.zeros()?;
        m.apply(&b, &mut x)?;
        Ok(x.to_vec()?)
    };
    let multigrid = Multigrid::new(&on(&fixed)?, &fixed)?;
    let expected = image(&multigrid)?;
    assert_close(&image(&Multigrid::new(&on(&prescribed)?, &prescribed)?)?, &expected, 1e-11);
    *source.write()? = 50.0;
    assert_close(&image(&multigrid)?, &expected, 1e-11);
    Ok(())
}

fn multigrid_of_order_one_keeps_its_large_levels_on_the_device(backend: &Backend) -> Outcome {
    // The second level of this mesh is still too large for the host.
    let space = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 52)?, 1)?;
    let space = space.with_integration(fem::Integration::Gauss(2))?;
    let space = space.with_components(2)?.with_fixed(["xmin"])?;
    let a = Operator::new(backend, hooke::Fields { u: &space, out: &space })?;
    let multigrid = Multigrid::new(&a, &space)?;
    let mut x = space.zeros()?;
    // The error of a smooth solution is the coarse levels' to remove.
    let exact = space.interpolate(|[x, y, _]| [x * y, x * x])?;
    let b = a.applied(&exact)?;
    Krylov::cg().tolerance(1e-5).max_iterations(8).solve(&a, &multigrid, &b, &mut x)?;
    assert_close(&x.read()?, &exact.read()?, 1e-4);
    if let Ok(gpu) = Gpu::new(backend) {
        let before = gpu.statistics();
        multigrid.apply(&b, &mut x)?;
        let moved = gpu.statistics().since(&before);
        assert!(moved.uploaded_bytes + moved.downloaded_bytes < space.len(), "{moved:?}");
    }
    Ok(())
}

fn multigrid_only_smooths_where_nothing_is_coupled(backend: &Backend) -> Outcome {
    let space = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Line, 7000)?, 1)?;
    let space = space.with_integration(fem::Integration::Lobatto(2))?;
    let a = Operator::new(backend, gallery::mass::Fields { u: &space, out: &space })?;
    assert!(iterations(&a, &Multigrid::new(&a, &space)?)? <= 2);
    Ok(())
}

/// The residual of ln(1 + u) = −4. The state counts the loads that have converged.
#[qfunction]
fn logarithm(u: Value, commits: &mut State<f64>) -> Value {
    assert!(u.0 > -1.0, "the logarithm needs a positive number");
    commits.0 += 1.0;
    Value((1.0 + u.0).ln() + 4.0)
}

fn newton_cuts_a_step_at_which_a_point_fails(backend: &Backend) -> Outcome {
    let space = FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Line, 2)?, 1)?;
    let commits = PointState::zeros(backend, space.space(), 1)?;
    let fields = logarithm::Fields { u: &space, commits: &commits, out: &space };
    let residual = Operator::new(backend, fields)?;
    let u = Shared::new(space.zeros()?);
    let mut newton = Newton::new(&residual, &space, &u)?.committing(&commits).max_iterations(2);
    assert_refused(newton.solve(), &["Newton's method did not converge"]);
    assert_eq!(u.read()?.to_vec()?, [0.0; 3]);
    newton.max_iterations(20).tolerance(1e-13).solve()?;
    assert_close(&u.read()?.read()?, &[(-4.0_f64).exp() - 1.0; 3], 1e-12);
    assert_eq!(commits.committed().to_vec()?, [1.0; 6]);
    Ok(())
}

fn cpu() -> Outcome<Backend> {
    Ok(Backend::new("/cpu/self")?)
}

fn iterations(a: &Operator, m: &dyn LinearOperator) -> Outcome<usize> {
    let [exact, b] = manufactured(a.backend(), a, a.input_len())?;
    let mut x = Vector::zeros(a.backend(), b.len())?;
    let report = Krylov::cg().solve(a, m, &b, &mut x)?;
    assert_close(&x.read()?, &exact.read()?, 1e-5);
    Ok(report.iterations())
}

#[qfunction]
fn hooke(u: VectorGrad<2, 2>) -> VectorGrad<2, 2> {
    VectorGrad(u.0 + u.0.transpose() + Matrix2::identity() * u.0.trace())
}

#[test]
fn multigrid_iterations_hardly_grow_with_the_mesh_or_the_order() -> Outcome {
    for (cell, order, cells) in
        [(Cell::Quadrilateral, 4, 4), (Cell::Quadrilateral, 1, 96), (Cell::Triangle, 3, 20)]
    {
        let mesh = Mesh::unit_box(cell, cells)?;
        let space = FunctionSpace::h1(&cpu()?, &mesh, order)?.with_fixed(["xmin"])?;
        let a = laplace::<2>(&space)?;
        assert!(iterations(&a, &Multigrid::new(&a, &space)?)? <= 16, "{cell} of order {order}");
        assert!(iterations(&a, &Multigrid::rediscretized(&a, &space, laplace::<2>)?)? <= 16);
    }
    Ok(())
}

#[test]
fn multigrid_does_not_mind_stretched_cells() -> Outcome {
    let mesh = Mesh::cuboid(Cell::Quadrilateral, &[60, 60], &[0.0, 0.0], &[1.0, 0.02])?;
    let space = FunctionSpace::h1(&cpu()?, &mesh, 1)?.with_fixed(["xmin"])?;
    let a = laplace::<2>(&space)?;
    let mut u = space.zeros()?;
    let exact = space.interpolate(|[x, y, _]| x * (1.0 + x * y))?;
    let mut cg = Krylov::cg().tolerance(1e-8).max_iterations(16);
    cg.solve(&a, &Multigrid::new(&a, &space)?, &a.applied(&exact)?, &mut u)?;
    assert_close(&u.read()?, &exact.read()?, 1e-4);
    Ok(())
}

#[test]
fn multigrid_keeps_the_rotations_of_a_slender_beam() -> Outcome {
    let mesh = Mesh::cuboid(Cell::Quadrilateral, &[160, 8], &[0.0, 0.0], &[20.0, 1.0])?;
    let space = FunctionSpace::h1(&cpu()?, &mesh, 1)?.with_components(2)?.with_fixed(["xmin"])?;
    let a = Operator::new(space.backend(), hooke::Fields { u: &space, out: &space })?;
    assert!(iterations(&a, &Multigrid::new(&a, &space)?)? <= 20);
    Ok(())
}

#[test]
fn a_problem_with_too_little_fixed_says_so() -> Outcome {
    let space = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Quadrilateral, 20)?, 1)?;
    assert_refused(Multigrid::new(&laplace::<2>(&space)?, &space), &["nothing is fixed"]);
    let sliding = space.with_components(2)?.with_fixed_component(["ymin"], 1)?;
    let a = Operator::new(sliding.backend(), hooke::Fields { u: &sliding, out: &sliding })?;
    assert_refused(Multigrid::new(&a, &sliding), &["too little"]);
    Ok(())
}

/// The group `wall` touches only the square, which has `n` × `n` cells.
pub fn square_and_loose_cell(n: u32) -> fem::Result<Mesh> {
    let square = Mesh::unit_box(Cell::Quadrilateral, n as usize)?;
    let first = (n + 1).pow(2);
    let coordinates = [square.coordinates(), &[2.0, 0.0, 3.0, 0.0, 2.0, 1.0, 3.0, 1.1]].concat();
    let nodes = square.blocks()[0].nodes().iter().copied().chain(first..first + 4).collect();
    let mesh = Mesh::new(2, coordinates, vec![CellBlock::new(Cell::Quadrilateral, 1, nodes)?])?;
    mesh.with_boundary_group("wall", |x| x[0] == 0.0)
}

#[test]
fn a_loose_cell_beside_a_fixed_mesh_is_noticed() -> Outcome {
    let space = FunctionSpace::h1(&cpu()?, &square_and_loose_cell(20)?, 1)?.with_fixed(["wall"])?;
    assert_refused(Multigrid::new(&laplace::<2>(&space)?, &space), &["every part"]);
    let solid = space.with_components(2)?;
    let a = Operator::new(solid.backend(), hooke::Fields { u: &solid, out: &solid })?;
    assert_refused(Multigrid::new(&a, &solid), &["every part"]);
    Ok(())
}

#[test]
fn smoothers_follow_their_operator_when_updated() -> Outcome {
    let space = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Quadrilateral, 6)?, 2)?;
    let space = space.with_fixed(["boundary"])?;
    let conductivity = Shared::new(1.0);
    let fields = diffuse::Fields::<2> { u: &space, conductivity: &conductivity, out: &space };
    let a = Operator::new(space.backend(), fields)?;
    let mut chebyshev = Chebyshev::new(&a, 4)?;
    let mut multigrid = Multigrid::new(&a, &space)?;
    *conductivity.write()? = 100.0;
    chebyshev.update()?;
    multigrid.update()?;
    assert!(2 * iterations(&a, &chebyshev)? < iterations(&a, &Jacobi::new(&a)?)?);
    assert!(iterations(&a, &multigrid)? <= 10);
    Ok(())
}

#[qfunction]
fn arctangent(u: Value) -> Value {
    Value((u.0 - 3.0).atan())
}

#[test]
fn newton_takes_back_a_step_that_leads_away() -> Outcome {
    let space = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Line, 1)?, 1)?;
    let residual = Operator::new(space.backend(), arctangent::Fields { u: &space, out: &space })?;
    let u = Shared::new(space.zeros()?);
    let history = Newton::new(&residual, &space, &u)?.solve()?.report.history;
    assert!(history[1].residual > history[0].residual && history.len() < 12, "{history:?}");
    assert_close(&u.read()?.read()?, &[3.0; 2], 1e-10);
    Ok(())
}

#[qfunction]
fn unsolvable(u: Value<Vector2<f64>>) -> Value<Vector2<f64>> {
    Value(Vector2::new(u.0.x / 1e7 - 1.0, u.0.y * u.0.y + 1.0))
}

/// Beside the first step's, every later one is short, and none lowers the residual.
#[test]
fn newton_does_not_take_a_stall_for_rounding() -> Outcome {
    let space =
        &FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Line, 1)?, 1)?.with_components(2)?;
    let residual = Operator::new(space.backend(), unsolvable::Fields { u: space, out: space })?;
    let u = Shared::new(space.interpolate(|_| [0.0, 1.5])?);
    let mut newton = Newton::preconditioned(&residual, &u, Jacobi::new)?.krylov(Krylov::gmres(9));
    assert_refused(newton.solve(), &["Newton's method did not converge"]);
    Ok(())
}

/// A pressure in pascals, and a concentration of 2e-9.
#[qfunction]
fn two_sizes(p: Grad<1>, c: Value, k: &f64, q: &mut Value) -> Grad<1> {
    let scaled = 1e9 * c.0;
    q.0 = scaled + scaled.powi(3) - 10.0;
    Grad(p.0 * *k)
}

#[test]
fn a_large_unknown_does_not_hide_the_correction_of_a_small_one() -> Outcome {
    let free = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Line, 2)?, 1)?;
    let backend = free.backend();
    let held = free.clone().with_prescribed(["xmin"], |_| 1e5)?;
    let [p, c] = &Space::stack([held.space(), free.space()])?;
    for k in &[1e-5, 1.0, 1e4, 1e6] {
        let residual = Operator::new(backend, two_sizes::Fields { p, c, k, q: c, out: p })?;
        let u = Shared::new(Vector::from_slice(backend, &[1e5, 1e5, 1e5, 0.0, 0.0, 0.0])?);
        Newton::preconditioned(&residual, &u, Jacobi::new)?.solve()?;
        assert_close(&u.read()?.read()?[c.range()], &[2e-9; 3], 1e-8);
    }
    Ok(())
}

/// The stiff layer's rounding is far above the tolerance. A load this small is nearly linear.
#[test]
fn newton_settles_where_a_stiff_layer_lies_under_a_soft_one() -> Outcome {
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 4)?;
    let mesh = mesh.with_cell_group("base", 0..8)?.with_cell_group("cover", 8..16)?;
    let space = FunctionSpace::h1(&cpu()?, &mesh, 2)?.with_components(2)?.with_fixed(["ymin"])?;
    let backend = space.backend();
    let top = &space.on_faces("ymax")?;
    for (stiff, soft, pull) in [(2e11, 1e6, 1e3), (7e10, 1e4, 1e1), (2e11, 2e11, 1e5)] {
        let mut finite = Vec::new();
        let mut small = Vec::new();
        for (name, young) in [("base", stiff), ("cover", soft)] {
            let u = &space.on_cells(name)?;
            let material = &gallery::Elastic { young, poisson: 0.3 };
            let fields = gallery::neo_hookean::Fields::<2> { u, material, out: u };
            finite.push(Operator::new(backend, fields)?);
            let fields = gallery::linear_elasticity::Fields::<2> { u, material, out: u };
            small.push(Operator::new(backend, fields)?);
        }
        let load = gallery::vector_load::Fields::<2> { force: &Vector2::new(0.0, pull), out: top };
        let b = Operator::new(backend, load)?.evaluate()?;
        let u = Shared::new(space.zeros()?);
        let step =
            Newton::new(&Operator::sum(&finite)?, &space, &u)?.right_hand_side(&b).solve()?;
        assert!(step.report.iterations() <= 7, "{}", step.report);
        let expected = b.dot(&solve::linear(&Operator::sum(&small)?, &space, &b)?)?;
        assert_close(&[b.dot(&*u.read()?)?], &[expected], 2.0 * pull / soft);
    }
    Ok(())
}

#[qfunction]
fn membrane(u: (Value, Grad<1>)) -> (Value, Grad<1>) {
    (Value(1e6 * (u.0.0 - 1000.001).max(0.0) - 0.032), u.1)
}

/// The membrane rises by 0.001, and then lies on the obstacle over the middle half.
#[test]
fn newton_does_not_take_a_kink_for_rounding() -> Outcome {
    let space = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Line, 8)?, 2)?;
    let space = &space.with_prescribed(["boundary"], |_| 1e3)?;
    let residual = Operator::new(space.backend(), membrane::Fields { u: space, out: space })?;
    let u = Shared::new(space.interpolate(|_| 1e3)?);
    Newton::new(&residual, space, &u)?.solve()?;
    let exact = |[x, ..]: [f64; 3]| 1000.001 - 0.016 * (x.min(1.0 - x).min(0.25) - 0.25).powi(2);
    assert!(space.l2_error(&*u.read()?, exact)? < 1e-7);
    Ok(())
}

#[qfunction]
fn warm(u: Grad<1>) -> (Value, Grad<1>) {
    (Value(-1.0), u)
}

#[qfunction]
fn quench(u: Value, transfer: &f64) -> Value {
    Value(*transfer * (u.0 - 300.0))
}

/// The arithmetic at the wall is exact, but no number near 300 zeroes its residual.
#[test]
fn newton_settles_where_the_spacing_of_u_limits_the_residual() -> Outcome {
    let space = &FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Line, 4)?, 2)?;
    let backend = space.backend();
    let wall = &space.on_faces("xmin")?;
    for transfer in &[1e4, 1e6, 1e10] {
        let residual = Operator::sum(&[
            Operator::new(backend, warm::Fields { u: space, out: space })?,
            Operator::new(backend, quench::Fields { u: wall, transfer, out: wall })?,
        ])?;
        let u = Shared::new(space.interpolate(|_| 300.0)?);
        Newton::new(&residual, space, &u)?.solve()?;
        let exact = |[x, ..]: [f64; 3]| 300.0 + 1.0 / transfer + x - 0.5 * x * x;
        assert!(space.l2_error(&*u.read()?, exact)? < 1e-11);
    }
    Ok(())
}

#[qfunction]
fn soak(u: (Value, Grad<2>), before: Value, range: &[f64; 2]) -> (Value, Grad<2>) {
    assert!(range[0] <= u.0.0 && u.0.0 <= range[1], "the saturation is out of range");
    (Value(u.0.0 - before.0), Grad(u.1.0 * (1.0 + u.0.0 * u.0.0)))
}

#[test]
fn newton_settles_in_a_steady_state_at_a_bound() -> Outcome {
    let space = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Quadrilateral, 3)?, 2)?;
    let space = &space.with_prescribed(["boundary"], |_| 1.0)?;
    for (start, range) in &[(0.9, [0.0, 1.0 + 1e-12]), (1.1, [1.0 - 1e-12, 2.0])] {
        let u = Shared::new(space.interpolate(|_| *start)?);
        let last = Shared::new(space.zeros()?);
        let fields = soak::Fields { u: space, before: &space.field(&last), range, out: space };
        let residual = Operator::new(space.backend(), fields)?;
        let mut newton = Newton::new(&residual, space, &u)?;
        for _ in 0..20 {
            last.write()?.copy_from(&*u.read()?)?;
            newton.solve()?;
        }
        assert!(space.l2_error(&*u.read()?, |_| 1.0)? < 1e-14);
    }
    Ok(())
}

/// Bratu's problem, −u″ = λ eᵘ, which has no solution beyond λ = 3.5138.
#[qfunction]
fn bratu(u: (Value, Grad<1>), lambda: &f64) -> (Value, Grad<1>) {
    (Value(-*lambda * u.0.0.exp()), u.1)
}

#[test]
fn newton_converges_quadratically_and_load_steps_stop_at_a_fold() -> Outcome {
    let space = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Line, 4)?, 4)?;
    let space = space.with_fixed(["boundary"])?;
    let lambda = Shared::new(3.0);
    let fields = bratu::Fields { u: &space, lambda: &lambda, out: &space };
    let residual = Operator::new(space.backend(), fields)?;
    let u = Shared::new(space.zeros()?);
    let mut newton = Newton::new(&residual, &space, &u)?.tolerance(1e-12);
    let history = newton.solve()?.report.history;
    let relative: Vec<_> = history.iter().map(|step| step.residual / history[0].residual).collect();
    assert!(
        relative.windows(2).all(|pair| pair[1] <= (3.0 * pair[0] * pair[0]).max(1e-12)),
        "{relative:?}"
    );

    u.write()?.fill(0.0)?;
    let address = u.read()?.device_read()?.as_ptr();
    let outcome = newton.ramp(2, |load| {
        *lambda.write()? = 4.0 * load;
        Ok(())
    });
    let Err(fem::Error::LoadLimit { reached, .. }) = outcome else { panic!("{outcome:?}") };
    assert!((4.0 * reached - 3.5138).abs() < 3e-3, "{reached}");
    assert_eq!(u.read()?.device_read()?.as_ptr(), address, "it may be the application's memory");
    Ok(())
}

#[test]
fn prescribed_values_do_not_hide_a_residual_in_small_units() -> Outcome {
    let harmonic = |[x, y, _]: [f64; 3]| 300.0 + x * x - y * y;
    let space = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Quadrilateral, 4)?, 2)?;
    let space = space.with_prescribed(["boundary"], harmonic)?;
    let fields = diffuse::Fields::<2> { u: &space, conductivity: &1e-12, out: &space };
    let a = Operator::new(space.backend(), fields)?;
    let u = Shared::new(space.zeros()?);
    assert!(space.l2_error(&solve::linear(&a, &space, &space.zeros()?)?, harmonic)? < 1e-7);
    Newton::new(&a, &space, &u)?.solve()?;
    assert!(space.l2_error(&*u.read()?, harmonic)? < 1e-7);

    let mut answer = space.interpolate(|_| -4.0)?;
    let jacobi = Jacobi::new(&a)?;
    Krylov::gmres(50).solve_affine(&a, &jacobi, &space.zeros()?, &mut answer)?;
    assert!(space.l2_error(&answer, harmonic)? < 1e-7);
    u.write()?.fill(-4.0)?;
    Newton::preconditioned(&a, &u, Jacobi::new)?.solve()?;
    assert!(space.l2_error(&*u.read()?, harmonic)? < 1e-7);
    Ok(())
}

#[test]
fn tied_entries_do_not_hide_a_residual_in_small_units() -> Outcome {
    let space = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Line, 8)?, 1)?;
    let space = space.with_prescribed(["boundary"], |[x, ..]| x)?;
    let tied = &space.space().with_ties(&[Tie::new(4, [(3, 0.5), (5, 0.5)])])?;
    let fields = diffuse::Fields::<1> { u: tied, conductivity: &1e-15, out: tied };
    let a = Operator::new(space.backend(), fields)?;
    let u = Shared::new(space.interpolate(|_| 1.0)?);
    Newton::preconditioned(&a, &u, Jacobi::new)?.solve()?;
    assert!(space.l2_error(&*u.read()?, |[x, ..]| x)? < 1e-9);
    Ok(())
}

#[test]
fn an_operator_may_fix_more_than_its_space() -> Outcome {
    let space = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Line, 2)?, 2)?;
    let space = space.with_fixed(["xmin"])?;
    let held = &space.space().with_fixed(&[space.len() - 1])?;
    let a = Operator::new(space.backend(), gallery::laplace::Fields::<1> { u: held, out: held })?;
    let b = Operator::new(space.backend(), gallery::load::Fields { source: &2.0, out: &space })?;
    let u = solve::linear(&a, &space, &b.evaluate()?)?;
    assert!(space.l2_error(&u, |[x, ..]| x * (1.0 - x))? < 1e-10);
    Ok(())
}

#[test]
fn a_load_on_fixed_unknowns_does_not_move_them() -> Outcome {
    let free = &FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Line, 3)?, 2)?;
    let space = &free.clone().with_prescribed(["boundary"], |_| 1.0)?;
    let b = Operator::new(free.backend(), gallery::load::Fields { source: &2.0, out: free })?;
    let a = laplace::<1>(space)?;
    let b = b.evaluate()?;
    let u = Shared::new(space.zeros()?);
    Newton::new(&a, space, &u)?.right_hand_side(&b).solve()?;
    for answer in [&*u.read()?, &solve::linear(&a, space, &b)?] {
        assert!(space.l2_error(answer, |[x, ..]| 1.0 + x * (1.0 - x))? < 1e-10);
    }
    let short = Vector::zeros(free.backend(), 3)?;
    assert_refused(solve::linear(&a, space, &short), &["right-hand side is 3"]);
    let mut newton = Newton::new(&a, space, &u)?.right_hand_side(&short);
    assert_refused(newton.solve(), &["right-hand side is 3"]);
    Ok(())
}

#[test]
fn an_operator_that_lacks_the_conditions_of_its_space_is_refused() -> Outcome {
    let free = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Line, 3)?, 2)?;
    let space = &free.clone().with_prescribed(["xmin"], |_| 1.0)?;
    let b = space.zeros()?;
    let u = Shared::new(space.zeros()?);
    for (other, cause) in
        [(free.clone().with_fixed(["xmin"])?, "prescribed values"), (free, "the operator does not")]
    {
        let a = laplace::<1>(&other)?;
        assert_refused(solve::linear(&a, space, &b), &[cause]);
        assert_refused(Newton::new(&a, space, &u).and_then(|mut newton| newton.solve()), &[cause]);
    }
    Ok(())
}

#[qfunction]
fn drift(u: (Value, Grad<1>)) -> (Value, Grad<1>) {
    (Value(20.0 * u.1.0[0] - 20.0), u.1)
}

#[test]
fn an_operator_that_is_not_symmetric_goes_to_gmres_unasked() -> Outcome {
    let exact = |[x, ..]: [f64; 3]| x - (20.0 * x).exp_m1() / 20.0_f64.exp_m1();
    let space = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Line, 24)?, 4)?;
    let space = space.with_fixed(["boundary"])?;
    let a = Operator::new(space.backend(), drift::Fields { u: &space, out: &space })?;
    assert!(space.l2_error(&solve::linear(&a, &space, &space.zeros()?)?, exact)? < 1e-6);
    let [u, v] = [Shared::new(space.zeros()?), Shared::new(space.zeros()?)];
    let cg = Krylov::cg().max_iterations(100);
    let mut forced = Newton::preconditioned(&a, &v, Jacobi::new)?.krylov(cg);
    assert_refused(forced.solve(), &["conjugate gradients"]);
    Newton::new(&a, &space, &u)?.solve()?;
    Newton::preconditioned(&a, &v, Jacobi::new)?.solve()?;
    for answer in [u, v] {
        assert!(space.l2_error(&*answer.read()?, exact)? < 1e-6);
    }
    Ok(())
}

#[test]
fn an_error_of_the_callers_own_comes_back_unchanged() -> Outcome {
    let space = FunctionSpace::h1(&cpu()?, &Mesh::unit_box(Cell::Line, 1)?, 1)?;
    let a = laplace::<1>(&space)?;
    let u = Shared::new(space.zeros()?);
    let outcome = Newton::new(&a, &space, &u)?.ramp(1, |_| Err(fem::Error::other(std::fmt::Error)));
    assert!(matches!(outcome, Err(fem::Error::Other(own)) if own.is::<std::fmt::Error>()));
    Ok(())
}
