//! Function spaces under operators: rates of convergence, and the exact sequence.

use quadrille::fem::solve::{Jacobi, Krylov};
use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::{Curl, Div, Grad, Position, Value};
use quadrille::nalgebra::SVector;
use quadrille::tensor::Sym;
use quadrille::{Backend, Cell, Fields, Norm, Operator, Vector, gallery, qfunction};

use crate::harness::{Outcome, assert_close, assert_refused, seeded};
use crate::spaces::{Family, host, mixed_solid, scrambled, scrambled_box};

on_every_backend!(
    a_derivative_into_a_discontinuous_space_is_physical,
    the_sequence_is_exact,
    boundary_and_material_terms_go_by_name
);

/// Each component of the exact field is `sin(1 + k · x)`, for one of these k.
#[qfunction]
fn wave_vector(component: usize, axis: usize) -> f64 {
    [[1.0, 1.5, -0.5], [-1.2, 0.6, 1.0], [0.7, -1.0, 1.3]][component][axis]
}

#[qfunction]
fn phase<const D: usize>(x: &SVector<f64, D>, component: usize) -> f64 {
    1.0 + SVector::<f64, D>::from_fn(|axis, _| wave_vector(component, axis)).dot(x)
}

#[qfunction]
fn value<const D: usize>(x: &SVector<f64, D>) -> SVector<f64, D> {
    SVector::<f64, D>::from_fn(|component, _| phase(x, component).sin())
}

#[qfunction]
fn partial<const D: usize>(x: &SVector<f64, D>, component: usize, axis: usize) -> f64 {
    wave_vector(component, axis) * phase(x, component).cos()
}

#[qfunction]
fn gradient<const D: usize>(x: &SVector<f64, D>) -> SVector<f64, D> {
    SVector::<f64, D>::from_fn(|axis, _| partial(x, 0, axis))
}

/// The last `N` components of the curl.
#[qfunction]
fn curl<const D: usize, const N: usize>(x: &SVector<f64, D>) -> SVector<f64, N> {
    SVector::<f64, N>::from_fn(|row, _| {
        let a = (row + 4 - N) % 3;
        let b = (row + 5 - N) % 3;
        partial(x, b, a) - partial(x, a, b)
    })
}

#[qfunction]
fn divergence<const D: usize>(x: &SVector<f64, D>) -> f64 {
    (0..D).map(|axis| partial(x, axis, axis)).sum::<f64>()
}

// Each residual is zero at the best approximation of the exact field in the space's own norm.

#[qfunction]
fn in_l2<const D: usize>(u: Value, x: Position<D>) -> Value {
    Value(u.0 - value(&x.0)[0])
}

#[qfunction]
fn in_h1<const D: usize>(u: (Value, Grad<D>), x: Position<D>) -> (Value, Grad<D>) {
    (Value(u.0.0 - value(&x.0)[0]), Grad(u.1.0 - gradient(&x.0)))
}

#[qfunction]
fn in_hcurl<const D: usize, const N: usize>(
    u: (Value<SVector<f64, D>>, Curl<N>),
    x: Position<D>,
) -> (Value<SVector<f64, D>>, Curl<N>) {
    (Value(u.0.0 - value(&x.0)), Curl(u.1.0 - curl::<D, N>(&x.0)))
}

#[qfunction]
fn in_hdiv<const D: usize>(
    u: (Value<SVector<f64, D>>, Div),
    x: Position<D>,
) -> (Value<SVector<f64, D>>, Div) {
    (Value(u.0.0 - value(&x.0)), Div(u.1.0 - divergence(&x.0)))
}

fn solution(space: &FunctionSpace, fields: impl Fields) -> Outcome<Vector> {
    let residual = Operator::new(space.backend(), fields)?;
    let mut u = space.zeros()?;
    let matrix = residual.linearize(&quadrille::Shared::new(space.zeros()?))?;
    Krylov::cg().solve(&matrix, &Jacobi::new(&matrix)?, &residual.applied(&u)?, &mut u)?;
    u.scale(-1.0)?;
    Ok(u)
}

fn at<const D: usize>(x: [f64; 3]) -> SVector<f64, D> {
    SVector::from_column_slice(&x[..D])
}

/// The error of each family's solution, with the rate at which it should fall.
fn errors<const D: usize, const N: usize>(mesh: &Mesh, order: usize) -> Outcome<Vec<(f64, usize)>> {
    let backend = &Backend::new("/cpu/self")?;
    let scalar = |x| value(&at::<D>(x))[0];
    let vector = |x| <[f64; D]>::from(value(&at(x)));
    let mut errors = Vec::new();

    let s = &FunctionSpace::h1(backend, mesh, order)?;
    let u = solution(s, in_h1::Fields::<D> { u: s, x: s, out: s })?;
    errors.push((s.l2_error(&u, scalar)?, order + 1));
    errors.push((s.derivative_error(&u, |x| <[f64; D]>::from(gradient(&at(x))))?, order));

    let s = &FunctionSpace::discontinuous(backend, mesh, order - 1)?;
    let u = solution(s, in_l2::Fields::<D> { u: s, x: s, out: s })?;
    errors.push((s.l2_error(&u, scalar)?, order));
    if mesh.blocks().iter().any(|block| block.cell() == Cell::Prism) {
        return Ok(errors);
    }

    let s = &FunctionSpace::hcurl(backend, mesh, order)?;
    let u = solution(s, in_hcurl::Fields::<D, N> { u: s, x: s, out: s })?;
    errors.push((s.l2_error(&u, vector)?, order));
    errors.push((s.derivative_error(&u, |x| <[f64; N]>::from(curl::<D, N>(&at(x))))?, order));

    let s = &FunctionSpace::hdiv(backend, mesh, order)?;
    let u = solution(s, in_hdiv::Fields::<D> { u: s, x: s, out: s })?;
    errors.push((s.l2_error(&u, vector)?, order));
    errors.push((s.derivative_error(&u, |x| divergence(&at::<D>(x)))?, order));
    Ok(errors)
}

fn bend([x, y, z]: [f64; 3]) -> [f64; 3] {
    [x + 0.1 * y * y + 0.05 * y * z, y - 0.1 * x * y, z + 0.1 * x * x]
}

/// Solves on a mesh and on one twice as fine, both renumbered at random and curved.
fn assert_rates(coarse: &Mesh, fine: &Mesh, orders: &[usize]) -> Outcome {
    let errors = if coarse.dimension() == 2 { errors::<2, 1> } else { errors::<3, 3> };
    for &order in orders {
        let on = |mesh| errors(&scrambled(mesh, order as u64)?.mapped(order.min(2), bend)?, order);
        for (norm, ((before, expected), (after, _))) in
            on(coarse)?.iter().zip(on(fine)?).enumerate()
        {
            let rate = (before / after).log2();
            assert!(rate > *expected as f64 - 0.25, "order {order}, norm {norm}: rate {rate}");
        }
    }
    Ok(())
}

fn assert_rates_on_boxes(cell: Cell, n: usize, orders: &[usize]) -> Outcome {
    assert_rates(&Mesh::unit_box(cell, n)?, &Mesh::unit_box(cell, 2 * n)?, orders)
}

#[test]
fn every_space_converges_on_triangles() -> Outcome {
    assert_rates_on_boxes(Cell::Triangle, 3, &[1, 4])
}

#[test]
fn every_space_converges_on_quadrilaterals() -> Outcome {
    assert_rates_on_boxes(Cell::Quadrilateral, 3, &[1, 4])
}

#[test]
fn every_space_converges_on_tetrahedra() -> Outcome {
    assert_rates_on_boxes(Cell::Tetrahedron, 3, &[1])?;
    assert_rates_on_boxes(Cell::Tetrahedron, 2, &[3])
}

#[test]
fn every_space_converges_on_hexahedra() -> Outcome {
    assert_rates_on_boxes(Cell::Hexahedron, 2, &[1, 3])
}

#[test]
fn scalar_spaces_converge_on_mixed_shapes() -> Outcome {
    let mesh = mixed_solid()?.refined(1)?;
    assert_rates(&mesh, &mesh.refined(1)?, &[1, 3])
}

fn the_sequence_is_exact(backend: &Backend) -> Outcome {
    for cell in [Cell::Tetrahedron, Cell::Hexahedron] {
        let mesh = scrambled_box(cell, 2)?.mapped(2, bend)?;
        let new = |family: Family| family(backend, &mesh, 2);
        let h1 = new(FunctionSpace::h1)?;
        let hcurl = &new(FunctionSpace::hcurl)?;
        let hdiv = &new(FunctionSpace::hdiv)?;
        let curls = gallery::curl_curl::Fields::<3> {
            u: hcurl,
            permeability: &Sym::<3>::identity(),
            out: hcurl,
        };
        let divergences = gallery::div_div::Fields { u: hdiv, coefficient: &1.0, out: hdiv };
        let steps = [
            (&h1, hcurl, Operator::new(backend, curls)?),
            (hcurl, hdiv, Operator::new(backend, divergences)?),
        ];
        for (from, to, next) in steps {
            let derivative = Operator::derivative(backend, from.space(), to.space())?;
            let field = derivative.applied(&seeded(backend, from.len(), 1)?)?;
            let typical = next.applied(&seeded(backend, to.len(), 2)?)?.norm(Norm::Two)?;
            assert!(field.norm(Norm::Two)? > 1.0, "{cell}");
            assert!(next.applied(&field)?.norm(Norm::Two)? < 1e-13 * typical, "{cell}: {to:?}");
        }
    }
    Ok(())
}

fn a_derivative_into_a_discontinuous_space_is_physical(backend: &Backend) -> Outcome {
    let check = |from: FunctionSpace, u: Vector, expected: f64| -> Outcome {
        let to = FunctionSpace::discontinuous(backend, from.mesh(), 1)?;
        let found = Operator::derivative(backend, from.space(), to.space())?.applied(&u)?;
        assert_close(&found.read()?, &vec![expected; to.len()], 1e-12);
        Ok(())
    };
    let line = Mesh::unit_box(Cell::Line, 4)?.mapped(1, |[x, ..]| [x + x * x, 0.0, 0.0])?;
    let h1 = FunctionSpace::h1(backend, &line, 2)?;
    check(h1.clone(), h1.interpolate(|[x, ..]| 3.0 * x)?, 3.0)?;
    let skew = |[x, y, z]: [f64; 3]| [x + x * x + 0.3 * x * y, 2.0 * y, z];
    for cell in [Cell::Triangle, Cell::Quadrilateral] {
        let mesh = scrambled_box(cell, 2)?.mapped(1, skew)?;
        let hcurl = FunctionSpace::hcurl(backend, &mesh, 3)?;
        check(hcurl.clone(), hcurl.interpolate(|[x, y, _]| [-y, x])?, 2.0)?;
        let hdiv = FunctionSpace::hdiv(backend, &mesh, 3)?;
        check(hdiv.clone(), hdiv.interpolate(|[x, y, _]| [x, y])?, 2.0)?;
    }
    let mesh = scrambled_box(Cell::Tetrahedron, 2)?.mapped(1, skew)?;
    let hdiv = FunctionSpace::hdiv(backend, &mesh, 1)?;
    check(hdiv.clone(), hdiv.interpolate(|x| x)?, 3.0)
}

#[qfunction]
fn conduct(u: Grad<2>, conductivity: &f64) -> Grad<2> {
    Grad(*conductivity * u.0)
}

/// Heat enters at the top, and crosses two layers to the bottom, which is held at 5.
fn boundary_and_material_terms_go_by_name(backend: &Backend) -> Outcome {
    let mesh = scrambled_box(Cell::Quadrilateral, 2)?;
    let mesh = mesh.with_cell_group("lower", 0..2)?.with_cell_group("upper", 2..4)?;
    let space = FunctionSpace::h1(backend, &mesh, 2)?.with_prescribed(["ymin"], |_| 5.0)?;
    let layer = |name, conductivity: f64| -> Outcome<_> {
        let part = &space.on_cells(name)?;
        Ok(Operator::new(
            backend,
            conduct::Fields { u: part, conductivity: &conductivity, out: part },
        )?)
    };
    let conduction = Operator::sum(&[layer("lower", 1.0)?, layer("upper", 4.0)?])?;
    let inflow = gallery::load::Fields { source: &2.0, out: &space.on_faces("ymax")? };
    let inflow = Operator::new(backend, inflow)?.evaluate()?;
    let exact = space.interpolate(|[_, y, _]| 5.0 + 2.0 * y.min(0.5) + 0.5 * (y - 0.5).max(0.0))?;
    assert_close(&conduction.applied(&exact)?.read()?, &inflow.read()?, 1e-13);
    Ok(())
}

#[test]
fn a_periodic_face_is_no_boundary() -> Outcome {
    let mesh = scrambled_box(Cell::Quadrilateral, 3)?.with_periodic("xmax", "xmin")?;
    assert_eq!(FunctionSpace::h1(&host(), &mesh, 1)?.on_boundary()?.elements(), 6);
    Ok(())
}

#[test]
fn a_mapped_mesh_has_the_volume_and_groups_of_its_image() -> Outcome {
    let mesh = scrambled_box(Cell::Prism, 2)?;
    let mapped = mesh.mapped(2, |[x, y, z]| [x, y, z * (1.0 + x * x)])?;
    let space = FunctionSpace::h1(&host(), &mapped, 2)?;
    let volume = |mesh: &Mesh| -> Outcome<f64> {
        let space = FunctionSpace::h1(&host(), mesh, 1)?;
        Ok(space.l2_error(&space.zeros()?, |_| 1.0)?.powi(2))
    };
    assert_close(&[volume(&mapped)?], &[4.0 / 3.0], 1e-14);
    let gaps = space.interpolate(|[x, _, z]| 1.0 + x * x - z)?.to_vec()?;
    let on_top: Vec<_> = (0..gaps.len()).filter(|&node| gaps[node] < 1e-14).collect();
    assert_eq!(space.with_fixed(["zmax"])?.fixed_entries(), on_top);
    assert_refused(mesh.mapped(1, |[x, y, z]| [y, x, z]), &["inside out"]);
    assert_refused(mesh.mapped(0, |x| x), &["geometric order is 0"]);
    Ok(())
}
