//! A probe finds every point of a mesh, and those just beside a curved one.

use quadrille::Quantity;

use super::*;
use crate::harness::{assert_close, assert_refused};
use crate::spaces::host;

/// Checks that the probes at the nodes, and at random points of each cell, read their own positions.
fn assert_finds_all(mesh: &Mesh, tolerance: f64) -> Outcome {
    let block = &mesh.blocks()[0];
    let d = mesh.space_dimension();
    let element = block.element()?;
    let mut rng = fastrand::Rng::with_seed(2);
    let node = |node: u32| &mesh.coordinates()[node as usize * d..][..d];
    let mut points: Vec<_> = mesh.coordinates().chunks(d).step_by(3).map(Vec::from).collect();
    for nodes in block.nodes().chunks(block.nodes_per_cell()) {
        let shares: Vec<_> = block.cell().vertices().iter().map(|_| rng.f64().powi(3)).collect();
        let terms = || block.cell().vertices().iter().zip(&shares);
        let mean =
            |i: usize| terms().map(|(x, w)| w * x[i]).sum::<f64>() / shares.iter().sum::<f64>();
        let weights = element.tabulate(Quantity::Value, &[[0, 1, 2].map(mean)])?;
        let terms = || nodes.iter().zip(weights.row(0, 0));
        let origin = node(nodes[0]);
        let at =
            |i: usize| origin[i] + terms().map(|(&n, w)| w * (node(n)[i] - origin[i])).sum::<f64>();
        points.push((0..d).map(at).collect());
    }
    let space = FunctionSpace::h1(&host(), mesh, block.order())?.with_components(3)?;
    let found = space.probe(&points)?.values(&space.interpolate(|x| x)?)?;
    for (found, point) in found.chunks(3).zip(&points) {
        assert!(
            found.iter().zip(point).all(|(a, b)| (a - b).abs() <= tolerance),
            "{found:?} {point:?}"
        );
    }
    Ok(())
}

#[test]
fn every_point_of_a_thin_curved_layer_is_found() -> Outcome {
    for cell in &SHAPES[1..] {
        let d = cell.dimension();
        let grid = Mesh::cuboid(*cell, &[2, 4, 1][..d], &[0.0; 3][..d], &[1.0; 3][..d])?;
        // A simplex follows a curve only roughly, so a thinner one is sheared rather than bent round.
        let ring =
            |[s, t, z]: [f64; 3]| [(1.0 + 1e-2 * s) * t.cos(), (1.0 + 1e-2 * s) * t.sin(), z];
        assert_finds_all(&grid.mapped(3, ring)?, 1e-13)?;
        let sheet = |[s, t, z]: [f64; 3]| [1e-7 * s + t * t - 0.5 * z * t, t, z];
        assert_finds_all(&grid.mapped(2, sheet)?, 1e-12)?;
        assert_finds_all(&grid.mapped(2, |x| sheet(x).map(|x| 5e6 + 1e2 * x))?, 1e-8)?;
    }
    Ok(())
}

#[test]
fn every_point_of_much_curved_cells_and_surfaces_is_found() -> Outcome {
    let square = Mesh::unit_box(Cell::Quadrilateral, 1)?;
    let hook = |[s, t, _]: [f64; 3]| [(1.0 + s) * (5.5 * t).cos(), (1.0 + s) * (5.5 * t).sin(), s];
    assert_finds_all(&square.mapped(7, hook)?, 1e-12)?;
    assert_finds_all(&square.embedded(3)?.mapped(7, hook)?.refined(1)?, 1e-12)?;
    assert_finds_all(&square.embedded(3)?.mapped(7, hook)?.part("xmax")?.reordered(), 1e-12)
}

#[test]
fn a_point_just_outside_is_read_from_the_nearest_cell() -> Outcome {
    let polar = |r: f64, t: f64| [r * (1.5 * t).cos(), r * (1.5 * t).sin(), 0.0];
    for unit in [1.0, 1e-9] {
        let ring = Mesh::unit_box(Cell::Quadrilateral, 4)?
            .mapped(2, |[s, t, _]| polar(unit * (1.0 + s), t))?;
        let space = FunctionSpace::h1(&host(), &ring, 2)?;
        let u = space.interpolate(|[x, _, _]| x)?;
        let rims: Vec<_> =
            (0..50).map(|i| polar(unit * f64::from(1 + i % 2), f64::from(i) / 49.0)).collect();
        assert_close(
            &space.probe(&rims)?.values(&u)?,
            &Vec::from_iter(rims.iter().map(|x| x[0])),
            1e-4,
        );
        let beyond = [polar(2.05 * unit, 0.375)];
        assert_refused(space.probe(beyond), &["no cell", "probe_within"]);
        assert_refused(space.probe_within(beyond, 0.04 * unit), &["no cell"]);
        let nearest = space.probe_within(beyond, 0.06 * unit)?.values(&u)?;
        assert_close(&nearest, &polar(2.0 * unit, 0.375)[..1], 1e-9);
        assert_refused(space.probe_within(beyond, f64::NAN), &["finite"]);
    }
    let square = linear_space(&Mesh::unit_box(Cell::Triangle, 2)?)?;
    assert_refused(square.probe([[0.5, 1.0 + 1e-7]]), &["no cell"]);
    Ok(())
}

#[test]
fn a_point_between_cells_gets_their_mean() -> Outcome {
    let space = FunctionSpace::discontinuous(&host(), &Mesh::unit_box(Cell::Quadrilateral, 2)?, 0)?;
    let u = space.import(&[1.0, 2.0, 4.0, 8.0])?;
    let probe = space.probe([[0.5, 0.5], [0.5, 0.2], [0.5 + 1e-10, 0.2]])?;
    assert_close(&probe.values(&u)?, &[3.75, 1.5, 2.0], 1e-15);
    assert!(probe.space()?.element_numbers().eq([0, 0, 1]));
    Ok(())
}
