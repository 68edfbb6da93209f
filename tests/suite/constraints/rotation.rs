//! Fields across a periodic link that rotates.

use std::f64::consts::TAU;
use std::fmt::Write;

use quadrille::fem::mesh::GmshReader;
use quadrille::nalgebra::{Rotation2, SVector};

use super::*;

on_every_backend!(a_sector_behaves_as_the_whole_ring);

/// One of the `parts` sectors of a ring between the radii `size` and twice that, with four cells along the
/// radius and some `across`. Its cuts are periodic, unless it is the whole.
fn sector(parts: usize, across: usize, dimension: usize, size: f64) -> Outcome<Mesh> {
    let layers = dimension - 1;
    let rows = if parts == 1 { across } else { across + 1 };
    let node = |i: usize, j: usize, k: usize| 1 + i + 5 * (j % rows + rows * k);
    let mut text = format!("$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{}\n", 5 * rows * layers);
    for (i, j, k) in (0..5 * rows * layers).map(|n| (n % 5, n / 5 % rows, n / 5 / rows)) {
        let radius = size * (1.0 + i as f64 / 4.0);
        let (sine, cosine) = (TAU * j as f64 / (parts * across) as f64 + 0.3).sin_cos();
        writeln!(
            text,
            "{} {} {} {}",
            node(i, j, k),
            radius * cosine,
            radius * sine,
            size * k as f64 / 3.0
        )?;
    }
    writeln!(text, "$EndNodes\n$Elements\n{}", 4 * across)?;
    for (i, j) in (0..4 * across).map(|n| (n % 4, n / 4)) {
        write!(text, "{} {} 2 1 1", 1 + i + 4 * j, 2 * dimension - 1)?;
        for k in 0..layers {
            write!(
                text,
                " {} {} {} {}",
                node(i, j, k),
                node(i + 1, j, k),
                node(i + 1, j + 1, k),
                node(i, j + 1, k)
            )?;
        }
        text += "\n";
    }
    text += "$EndElements\n";
    let mut reader = GmshReader::new();
    if parts > 1 {
        writeln!(text, "$Periodic\n1\n{} 2 1\n{}", dimension - 1, 5 * layers)?;
        for (i, k) in (0..5 * layers).map(|n| (n % 5, n / 5)) {
            writeln!(text, "{} {}", node(i, across, k), node(i, 0, k))?;
        }
        text += "$EndPeriodic\n";
        reader = reader.periodic();
    }
    let mesh = reader.parse("ring.msh", text.as_bytes())?;
    let mesh = mesh.with_boundary_group("hub", |[x, y, _]| x.hypot(y) < 1.01 * size)?;
    Ok(mesh.with_boundary_group("rim", |[x, y, _]| x.hypot(y) > 1.9 * size)?)
}

/// A force with a swirl, which repeats six times round the z axis.
#[qfunction]
fn swirl<const D: usize>(x: Position<D>) -> Value<SVector<f64, D>> {
    let wave = (6.0 * x.0[1].atan2(x.0[0])).sin();
    let mut force = x.0 * (1.0 + wave);
    force[0] -= x.0[1] * (0.5 - wave);
    force[1] += x.0[0] * (0.5 - wave);
    Value(force)
}

/// The displacement at some points of the sector, on both of its cuts too, and the iterations.
fn spun<const D: usize>(
    backend: &Backend,
    mesh: &Mesh,
    order: usize,
    size: f64,
) -> fem::Result<(Vec<f64>, usize)> {
    let space = FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, order)?;
    let space = &space.with_fixed(["hub"])?.with_vector_components()?.with_slip(["rim"])?;
    let load = Operator::new(backend, swirl::Fields::<D> { x: space, out: space })?.evaluate()?;
    let (u, iterations) = solved(&stiffness::<D>(backend, space.space())?, space, &load)?;
    let point = |(radius, angle): (f64, f64)| {
        let (sine, cosine) = (angle * TAU / 6.0 + 0.3).sin_cos();
        [radius * cosine, radius * sine, 0.1].map(|x| x * size)[..D].to_vec()
    };
    let points = [(1.3, 1e-9), (1.9, 1.0 - 1e-9), (1.6, 0.37), (1.95, 0.95)].map(point);
    Ok((space.probe(points)?.values(&u)?, iterations))
}

fn a_sector_behaves_as_the_whole_ring(backend: &Backend) -> Outcome {
    let (expected, usual) =
        spun::<2>(&Backend::new("/cpu/self")?, &sector(1, 24, 2, 1.0)?, 2, 1.0)?;
    let mesh = sector(6, 4, 2, 1.0)?;
    on_ranks(backend, &[3], |backend| {
        let (found, iterations) = spun::<2>(backend, &mesh, 2, 1.0)?;
        assert_close(&found, &expected, 1e-7);
        assert!(iterations <= usual + 3, "{iterations} iterations, not {usual}");
        Ok(())
    })
}

#[test]
fn a_solid_sector_behaves_as_the_whole_in_any_units() -> Outcome {
    let backend = &Backend::new("/cpu/self")?;
    for (order, size) in [(1, 1e5), (3, 1e-9)] {
        let (expected, _) = spun::<3>(backend, &sector(1, 24, 3, size)?, order, size)?;
        let mesh = sector(6, 4, 3, size)?;
        on_ranks(backend, &[2, 5], |backend| {
            assert_close(&spun::<3>(backend, &mesh, order, size)?.0, &expected, 1e-7);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn components_turn_only_if_they_are_a_vector() -> Outcome {
    let mesh = sector(4, 4, 2, 1.0)?;
    on_ranks(&Backend::new("/cpu/self/ref")?, &[3], |backend| {
        let space = FunctionSpace::h1(backend, &mesh.distributed(backend, 1)?, 2)?;
        assert_refused(
            space.clone().with_components(2),
            &["with_vector_components", "with_scalar_components(2)"],
        );
        assert_eq!(space.clone().with_components(3)?.total_len(), 3 * 17 * 16);
        let start = Rotation2::new(0.3) * Vector2::new(1.4, 0.0);
        let quarter = Rotation2::new(TAU / 4.0);
        let cuts = [<[f64; 2]>::from(start), (quarter * start).into()];
        let scalars = space.clone().with_scalar_components(2)?;
        let vectors = space.with_vector_components()?.unconstrained()?;
        assert_eq!([scalars.total_len(), vectors.total_len()], [2 * 17 * 16, 2 * 17 * 17]);
        for (space, turn) in [(&scalars, Rotation2::identity()), (&vectors, quarter)] {
            let mut u = share(backend, space.len(), &noise(space.total_len(), 1))?;
            space.space().complete(&mut u)?;
            let values = space.probe(cuts)?.values(&u)?;
            assert_close(
                &values[2..],
                (turn * Vector2::new(values[0], values[1])).as_slice(),
                1e-9,
            );
        }
        let spiral = |[x, y, _]: [f64; 3]| [x - 2.0 * y, y + 2.0 * x];
        let mut u = vectors.interpolate(spiral)?;
        vectors.space().complete(&mut u)?;
        assert!(vectors.l2_error(&vectors.import(&vectors.export(&u)?)?, spiral)? < 1e-13);
        Ok(())
    })
}

#[test]
fn a_vector_on_the_axis_has_no_part_across_it() -> Outcome {
    let text = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n4\n1 0 0 0\n2 1 0 0\n3 0.8 0.8 0\n4 0 1 0\n$EndNodes\n\
        $Elements\n2\n1 2 2 1 1 1 2 3\n2 2 2 1 1 1 3 4\n$EndElements\n\
        $Periodic\n1\n1 2 1\n2\n1 1\n4 2\n$EndPeriodic\n";
    let mesh = GmshReader::new().periodic().parse("disc.msh", text.as_bytes())?;
    let backend = &Backend::new("/cpu/self/ref")?;
    let space = FunctionSpace::h1(backend, &mesh, 2)?.with_vector_components()?;
    let mut u = Vector::from_slice(backend, &noise(space.len(), 1))?;
    space.space().complete(&mut u)?;
    let values = space.probe([[0.0, 0.0], [0.3, 0.0], [0.0, 0.3]])?.values(&u)?;
    assert_close(&values, &[0.0, 0.0, values[2], values[3], -values[3], values[2]], 1e-12);
    Ok(())
}

#[test]
fn a_straight_seam_of_a_bent_surface_does_not_show_its_turn() -> Outcome {
    let backend = &Backend::new("/cpu/self/ref")?;
    let sheet = |height: fn(f64) -> f64| -> fem::Result<FunctionSpace> {
        let flat = Mesh::unit_box(Cell::Quadrilateral, 4)?.embedded(3)?;
        let mesh = flat.mapped(1, |[x, y, _]| [x, y, height(x)])?.with_periodic("xmax", "xmin")?;
        FunctionSpace::h1(backend, &mesh, 1)
    };
    assert_eq!(sheet(|x| 0.3 * x)?.with_components(3)?.len(), 3 * 20);
    let arch = sheet(|x| x * (1.0 - x))?;
    assert_refused(
        arch.clone().with_vector_components(),
        &["straight", "`with_scalar_components`"],
    );
    assert_eq!(arch.with_scalar_components(3)?.len(), 3 * 20);
    Ok(())
}
