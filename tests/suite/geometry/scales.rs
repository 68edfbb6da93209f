//! Nanometres, map coordinates and very thin cells.

use quadrille::fem::Integration;
use quadrille::fem::mesh::GmshReader;
use quadrille::gallery::laplace;
use quadrille::{Factors, PointData, Quadrature};

use super::*;
use crate::harness::{assert_close, assert_refused, seeded};
use crate::spaces::host;

/// A doubly periodic 3 × 3 grid in a file, with these sides, from this corner.
fn periodic_file([width, height]: [f64; 2], corner: f64) -> String {
    let mut text = String::from("$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n16\n");
    for n in 0..16 {
        let [x, y] =
            [f64::from(n % 4) * width, f64::from(n / 4) * height].map(|x| corner + x / 3.0);
        text += &format!("{} {x:e} {y:e} 0\n", n + 1);
    }
    text += "$EndNodes\n$Elements\n9\n";
    for cell in 0..9 {
        let n = cell / 3 * 4 + cell % 3 + 1;
        text += &format!("{} 3 0 {n} {} {} {}\n", cell + 1, n + 1, n + 5, n + 4);
    }
    text + &format!(
        "$EndElements\n$Periodic\n2\n\
         1 2 4\nAffine 1 0 0 {width:e} 0 1 0 0 0 0 1 0 0 0 0 1\n4\n4 1\n8 5\n12 9\n16 13\n\
         1 3 1\nAffine 1 0 0 0 0 1 0 {height:e} 0 0 1 0 0 0 0 1\n4\n13 1\n14 2\n15 3\n16 4\n$EndPeriodic\n"
    )
}

#[test]
fn a_files_periodic_links_hold_in_any_units() -> Outcome {
    for (sides, corner) in
        [([1.0; 2], 0.0), ([5.43e-10; 2], 0.0), ([1.0, 1e-7], 5e6), ([1e-9, 1e-16], 0.0)]
    {
        let mesh = GmshReader::new()
            .periodic()
            .parse("cell.msh", periodic_file(sides, corner).as_bytes())?;
        assert_eq!(FunctionSpace::h1(&host(), &mesh, 2)?.len(), 36, "{sides:?}");
    }
    Ok(())
}

#[test]
fn a_box_is_refused_only_if_rounding_would_flatten_its_cells() -> Outcome {
    let film = |divisions| Mesh::cuboid(Cell::Line, &[divisions], &[5e6], &[5e6 + 1e-6]);
    assert_close(&[film(10)?.measure(&host())?], &[1e-6], 1e-3);
    assert_refused(film(10_000), &["rounding"]);
    Ok(())
}

#[test]
fn a_low_relief_far_from_the_origin_is_not_a_plane() -> Outcome {
    let text = periodic_file([1.0; 2], 5e6).replacen(" 0\n2 ", " 1e-7\n2 ", 1);
    assert_eq!(GmshReader::new().parse("hill.msh", text.as_bytes())?.space_dimension(), 3);
    Ok(())
}

#[test]
fn periodic_sides_pair_up_across_a_boundary_layer() -> Outcome {
    for cell in [Cell::Triangle, Cell::Hexahedron] {
        let graded = |skew: f64| {
            let layers = |[x, y, z]: [f64; 3]| {
                [x, 1e-9_f64.powf(1.0 - y) * y * (1.0 + skew * x * f64::from(y < 0.2)), z]
            };
            let d = cell.dimension();
            let grid = Mesh::cuboid(cell, &[2, 8, 1][..d], &[0.0; 3][..d], &[1.0; 3][..d])?;
            grid.mapped(1, layers)?.with_periodic("xmax", "xmin")
        };
        let mesh = graded(0.0)?;
        assert_eq!(linear_space(&mesh)?.len(), mesh.node_count() * 2 / 3);
        assert_refused(graded(0.5), &["cannot be periodic"]);
        let far = Mesh::unit_box(cell, 3)?
            .mapped(2, |[x, y, z]| [x - y, x + y, z].map(|x| 5e6 + 1e-3 * x))?;
        assert_eq!(
            linear_space(&far.with_periodic("xmax", "xmin")?)?.len(),
            3 << (2 * cell.dimension() - 2)
        );
    }
    Ok(())
}

#[test]
fn nodes_on_a_flat_wall_lie_exactly_on_it() -> Outcome {
    for cell in &SHAPES[1..] {
        let d = cell.dimension();
        let mesh = Mesh::cuboid(*cell, &[2; 3][..d], &[0.1; 3][..d], &[0.7; 3][..d])?;
        let curved = mesh.mapped(3, |[x, y, z]| [x + 0.1 * y * y, y, z])?;
        for (mesh, order) in [(&mesh, 2), (&mesh, 5), (&curved, 4), (&curved.refined(1)?, 3)] {
            let space = FunctionSpace::h1(&host(), mesh, order)?;
            let heights = space.interpolate(|[_, y, _]| y)?.to_vec()?;
            for (wall, height) in [("ymin", 0.1), ("ymax", 0.7)] {
                let fixed = space.clone().with_fixed([wall])?;
                assert!(
                    fixed.fixed_entries().iter().all(|&at| heights[at] == height),
                    "{cell} {order}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn thin_cells_far_from_the_origin_are_not_taken_for_parallelograms() -> Outcome {
    let backend = &Backend::new("/cpu/self")?;
    let wedge = |[x, y, _]: [f64; 3]| [5e6 + x, 1e-7 * y * (1.0 + 0.05 * x), 0.0];
    let mesh = Mesh::unit_box(Cell::Quadrilateral, 20)?.mapped(1, wedge)?;
    let u = &FunctionSpace::h1(backend, &mesh, 1)?.with_integration(Integration::Gauss(16))?;
    let make = || Operator::new(backend, laplace::Fields::<2> { u, out: u });
    let x = seeded(backend, u.len(), 1)?;
    let expected = make()?.with_factors(Factors::Stored).applied(&x)?;
    // At 5e6 a coordinate is rounded by 2e-8 of a cell, whose taper is 2.5e-3.
    assert_close(&make()?.applied(&x)?.read()?, &expected.read()?, 1e-6);
    Ok(())
}

#[test]
fn a_thin_strip_of_triangles_in_space_has_its_area() -> Outcome {
    let strip = |[x, y, _]: [f64; 3]| [0.6 * (x + y), 0.8 * (x + y), 1e-7 * y];
    let mesh = Mesh::unit_box(Cell::Triangle, 2)?.embedded(3)?.mapped(1, strip)?;
    assert_close(&[mesh.measure(&host())?], &[1e-7], 1e-12);
    Ok(())
}

#[test]
fn data_projects_from_a_rule_that_differs_only_in_rounding() -> Outcome {
    let space = linear_space(&Mesh::unit_box(Cell::Quadrilateral, 1)?)?;
    let space = space.with_integration(Integration::Gauss(2))?;
    let line = [0.211324865405187, 0.788675134594813];
    let typed =
        space.space().with_quadrature(|cell| Quadrature::from_line(cell, &line, &[0.5; 2]))?;
    let data = PointData::zeros(space.backend(), &typed, 1)?;
    data.set(&[1.0, 2.0, 3.0, 4.0])?;
    assert_close(&space.project(&data, 0)?.1.read()?, &[2.5], 1e-14);
    Ok(())
}
