//! Walls that a field slides along.

use quadrille::Norm;
use quadrille::nalgebra::{Rotation3, SVector, Vector3};

use super::*;
use crate::spaces::scrambled_box;

on_every_backend!(a_sector_of_a_pipe_slides_on_its_cuts);

#[qfunction]
fn pressure<const D: usize>(n: Normal<D>) -> Value<SVector<f64, D>> {
    Value(-1e8 * n.0)
}

/// A sector between the radii 0.1 and 0.2, of cells that grow with the angle. Along z it is 0.1 long.
fn sector(mesh: &Mesh, order: usize, angle: f64) -> fem::Result<Mesh> {
    mesh.mapped(order, |[x, y, z]| {
        let radius = 0.1 + 0.1 * x;
        let angle = angle * y * (0.7 + 0.3 * y);
        [radius * angle.cos(), radius * angle.sin(), 0.1 * z]
    })
}

/// Lamé's solution in plane strain.
fn a_sector_of_a_pipe_slides_on_its_cuts(backend: &Backend) -> Outcome {
    let mesh = sector(&scrambled_box(Cell::Quadrilateral, 6)?, 2, 1.0)?;
    on_ranks(backend, &[2], |backend| {
        let space = FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 2)?;
        let space = space.with_vector_components()?.with_slip(["ymin", "ymax"])?;
        let bore = &space.on_faces("xmin")?;
        let load =
            Operator::new(backend, pressure::Fields::<2> { n: bore, out: bore })?.evaluate()?;
        let (u, iterations) = solved(&stiffness::<2>(backend, space.space())?, &space, &load)?;
        assert!(iterations < 20, "{iterations}");
        let radial = 1.3 / 210e9 * 1e8 / 3.0 * (0.4 * 0.15 + 0.04 / 0.15);
        let (sine, cosine) = 1_f64.sin_cos();
        let found = space.probe([[0.15 * cosine, 0.15 * sine]])?.values(&u)?;
        assert_close(&found, &[radial * cosine, radial * sine], 1e-3);
        assert!((found[1] * cosine - found[0] * sine).abs() < 1e-12 * radial);
        Ok(())
    })
}

fn tied_count(space: &FunctionSpace) -> fem::Result<usize> {
    Ok(global(space.backend(), space.len(), space.space().tied_entries())?.len())
}

/// A uniform pressure on the walls then does no work on any field of the space.
#[test]
fn nothing_crosses_curved_walls_or_their_edges() -> Outcome {
    for (cell, order) in [
        (Cell::Hexahedron, 1),
        (Cell::Hexahedron, 3),
        (Cell::Tetrahedron, 1),
        (Cell::Tetrahedron, 3),
    ] {
        let mesh = sector(&scrambled_box(cell, 3)?, order, 1.2)?;
        on_ranks(&Backend::new("/cpu/self/ref")?, &[3], |backend| {
            let free = FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, order)?
                .with_components(3)?;
            let space = free.clone().with_slip(["boundary"])?;
            assert_eq!(tied_count(&space)?, 6 * (3 * order + 1).pow(2));
            let force = |space: &FunctionSpace| -> fem::Result<f64> {
                let walls = &space.on_boundary()?;
                Ok(Operator::new(backend, pressure::Fields::<3> { n: walls, out: walls })?
                    .evaluate()?
                    .norm(Norm::Max)?)
            };
            assert!(force(&space)? < 1e-12 * force(&free)?, "{cell} {order}");
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn a_ring_turns_freely_between_its_walls() -> Outcome {
    let backend = &Backend::new("/cpu/self/ref")?;
    let mesh = Mesh::unit_box(Cell::Triangle, 5)?
        .mapped(2, |[x, y, _]| [(1.0 + x) * y.cos(), (1.0 + x) * y.sin(), 0.0])?;
    let space = FunctionSpace::h1(backend, &mesh, 2)?.with_components(2)?;
    let spin = |[x, y, _]: [f64; 3]| [-y, x];
    let space = space.with_slip(["xmin", "xmax"])?.with_prescribed(["ymin", "ymax"], spin)?;
    let (u, _) = solved(&stiffness::<2>(backend, space.space())?, &space, &space.zeros()?)?;
    assert!(space.l2_error(&u, spin)? < 1e-8);
    Ok(())
}

/// A block between frictionless walls is squeezed by one of them, so its strain is uniform.
#[test]
fn flat_walls_are_exact_in_any_units_and_orientation() -> Outcome {
    let backend = &Backend::new("/cpu/self")?;
    let mut rng = fastrand::Rng::with_seed(3);
    for (cell, size, offset) in [
        (Cell::Tetrahedron, 1e-9, 0.0),
        (Cell::Hexahedron, 10.0, 5e6),
        (Cell::Tetrahedron, 1e6, 0.0),
    ] {
        let turn = Rotation3::from_euler_angles(6.0 * rng.f64(), 6.0 * rng.f64(), 6.0 * rng.f64());
        let place = |x: [f64; 3]| (turn * Vector3::from(x) * size).add_scalar(offset).into();
        let space = FunctionSpace::h1(backend, &scrambled_box(cell, 2)?.mapped(1, place)?, 2)?;
        let space =
            space.with_components(3)?.with_slip(["xmin", "xmax", "ymin", "ymax", "zmin"])?;
        let lid = &space.on_faces("zmax")?;
        let load =
            Operator::new(backend, pressure::Fields::<3> { n: lid, out: lid })?.evaluate()?;
        let (u, _) = solved(&stiffness::<3>(backend, space.space())?, &space, &load)?;
        let axis = turn * Vector3::z();
        let strain = -1e8 / (STEEL.lambda() + 2.0 * STEEL.mu());
        let exact = space.interpolate(|x| {
            <[f64; 3]>::from(axis * (strain * axis.dot(&Vector3::from(x).add_scalar(-offset))))
        })?;
        assert_close(&u.read()?, &exact.read()?, 1e-7);
    }
    Ok(())
}

#[test]
fn a_prescribed_component_drives_a_node_along_its_wall() -> Outcome {
    on_ranks(&Backend::new("/cpu/self/ref")?, &[3], |backend| {
        let mesh =
            Mesh::unit_box(Cell::Quadrilateral, 3)?.mapped(1, |[x, y, _]| [x, y + 3.0 * x, 0.0])?;
        let space =
            FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 2)?.with_components(2)?;
        let space = space.with_slip(["ymin"])?.with_prescribed_component(["xmax"], 1, |_| 0.6)?;
        let (u, _) = solved(&stiffness::<2>(backend, space.space())?, &space, &space.zeros()?)?;
        assert!(space.l2_error(&u, |_| [0.2, 0.6])? < 1e-8);
        assert_eq!(tied_count(&space.with_order(4)?)?, 13);
        Ok(())
    })
}

#[test]
fn multigrid_converges_with_curved_walls() -> Outcome {
    let mesh = sector(&Mesh::unit_box(Cell::Hexahedron, 4)?, 2, 1.2)?;
    for order in [1, 4] {
        on_ranks(&Backend::new("/cpu/self")?, &[2], |backend| {
            let free = FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, order)?
                .with_components(3)?;
            let iterations = |own: &FunctionSpace, given: &FunctionSpace| -> fem::Result<usize> {
                let load = own.interpolate(|[x, y, z]| [x + z, y, 0.1])?;
                Ok(solved(&stiffness::<3>(backend, own.space())?, given, &load)?.1)
            };
            let clamped = &free.clone().with_fixed(["zmin"])?;
            let sliding = &free.clone().with_slip(["xmax", "ymax", "zmin"])?;
            let usual = iterations(clamped, clamped)?;
            // From the free space, multigrid sees only the ties that slip has made.
            for found in [iterations(sliding, sliding)?, iterations(sliding, &free)?] {
                assert!(found <= usual * 3 / 2 + 2, "{found} iterations, not {usual}");
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn slip_and_single_components_need_a_fitting_space() -> Outcome {
    let backend = &Backend::new("/cpu/self/ref")?;
    let mesh = Mesh::unit_box(Cell::Triangle, 1)?;
    let scalar = FunctionSpace::h1(backend, &mesh, 1)?;
    assert_refused(scalar.clone().with_slip(["xmin"]), &["`with_vector_components`"]);
    assert_refused(FunctionSpace::hdiv(backend, &mesh, 1)?.with_slip(["xmin"]), &["`with_fixed`"]);
    assert_refused(
        scalar.clone().with_prescribed_component(["xmin"], 1, |_| 0.0),
        &["no component 1"],
    );
    assert_refused(scalar.with_prescribed_component(["xmin"], 0, |_| [0.0; 2]), &["one component"]);
    Ok(())
}
