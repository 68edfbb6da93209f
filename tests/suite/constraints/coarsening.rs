//! A coarse operator is PᵀAP under any constraints, and multigrid converges with them.

use quadrille::{Basis, Element, Layout, Mapping, Quadrature, Quantity, Restriction};

use super::*;
use crate::spaces::scrambled_box;

on_every_backend!(constraints_that_only_the_operator_has_are_kept);

/// Asserts that the coarse operator is the product, in the rows that `coarse` leaves free.
fn assert_galerkin(operator: &Operator, fine: &Space, coarse: &Space) -> fem::Result<Operator> {
    let backend = operator.backend();
    let small = operator.coarsen(fine, coarse)?;
    let prolong = Operator::interpolation(backend, coarse, fine)?;
    let x = noise(extent(backend, coarse.len())?.1, 5);
    let mut expected =
        product(&prolong.transpose()?, &product(operator, &product(&prolong, &x)?)?)?;
    let found = product(&small, &x)?;
    let constrained = coarse.fixed_entries().iter().copied().chain(coarse.tied_entries());
    for entry in global(backend, coarse.len(), constrained)? {
        expected[entry] = found[entry];
    }
    assert_close(&found, &expected, 1e-11);
    assert_one_matrix(&small.linear_part()?)?;
    Ok(small)
}

/// The space with some entries fixed, some tied, and perhaps values prescribed.
fn constrained(
    space: &FunctionSpace,
    base: &Space,
    seed: u64,
    prescribes: bool,
) -> fem::Result<Space> {
    let backend = space.backend();
    let total = space.total_len();
    let mut entries = Vec::from_iter(0..total);
    fastrand::Rng::with_seed(seed).shuffle(&mut entries);
    let first = extent(backend, space.len())?.0;
    let own = entries[..2].iter().filter_map(|entry| entry.checked_sub(first));
    let fixed = base.with_fixed(&Vec::from_iter(own.filter(|&entry| entry < space.len())))?;
    let ties =
        (2..4).map(|k| Tie::new(entries[k], [(entries[k + 2], 0.7), (entries[k - 2], -0.4)]));
    let tied = fixed.with_global_ties(&Vec::from_iter(ties))?;
    let values = Shared::new(share(backend, space.len(), &noise(total, seed))?);
    Ok(if prescribes { tied.with_prescribed(&values)? } else { tied })
}

fn constraints_that_only_the_operator_has_are_kept(backend: &Backend) -> Outcome {
    on_ranks(backend, &[2], |backend| {
        let mesh = Mesh::unit_box(Cell::Quadrilateral, 3)?.distributed(backend, 0)?;
        let fine = FunctionSpace::h1(backend, &mesh, 2)?.with_components(2)?;
        let operator = drift_on(backend, &constrained(&fine, fine.space(), 1, true)?)?;
        assert_galerkin(&operator, fine.space(), fine.with_order(1)?.space()).map(drop)
    })
}

#[test]
fn any_constraints_on_either_space_or_the_operator_give_the_product() -> Outcome {
    for (seed, cell) in (0..8).zip([Cell::Quadrilateral, Cell::Triangle].into_iter().cycle()) {
        let mesh = scrambled_box(cell, 3)?;
        on_ranks(&Backend::new("/cpu/self/ref")?, &[3], |backend| {
            let high = FunctionSpace::h1(backend, &mesh.distributed(backend, 0)?, 3)?
                .with_components(2)?;
            let middle = high.with_order(2)?;
            let low = high.with_order(1)?;
            let fine = constrained(&high, high.space(), seed, false)?;
            let own = match seed % 4 {
                0 => fine.clone(),
                1 => high.space().clone(),
                _ => constrained(&high, high.space(), seed + 10, seed > 3)?,
            };
            let coarse = constrained(&middle, middle.space(), seed + 20, seed % 3 == 0)?;
            let small = assert_galerkin(&drift_on(backend, &own)?, &fine, &coarse)?;
            let smaller = assert_galerkin(&small, &coarse, low.space())?;
            let x = noise(low.total_len(), 1);
            let jacobian = smaller.linearize(&Shared::new(low.zeros()?))?;
            assert_close(&product(&jacobian, &x)?, &product(&smaller.linear_part()?, &x)?, 1e-12);
            Ok(())
        })?;
    }
    Ok(())
}

#[qfunction]
fn maxwell(
    e: (Value<quadrille::nalgebra::Vector3<f64>>, Curl<3>),
) -> (Value<quadrille::nalgebra::Vector3<f64>>, Curl<3>) {
    e
}

#[test]
fn oriented_elements_give_the_product() -> Outcome {
    let backend = &Backend::new("/cpu/self/ref")?;
    let mesh = scrambled_box(Cell::Tetrahedron, 1)?;
    let fine = FunctionSpace::hcurl(backend, &mesh, 3)?.with_fixed(["xmin"])?;
    let own = &constrained(&fine, fine.space(), 1, false)?;
    let operator = Operator::new(backend, maxwell::Fields { e: own, out: own })?;
    assert_galerkin(&operator, fine.space(), FunctionSpace::hcurl(backend, &mesh, 2)?.space())?;
    Ok(())
}

#[qfunction]
fn weighted(u: (RefValue, RefGrad<1>), w: Weight) -> (RefValue, RefGrad<1>) {
    (RefValue(u.0.0 * w.0), RefGrad(u.1.0 * w.0))
}

#[test]
fn joined_spaces_points_and_tables_have_coarse_operators() -> Outcome {
    let backend = &Backend::new("/cpu/self")?;
    let rule = Quadrature::gauss(Cell::Line, 5)?;
    let on =
        |space: &Space| Operator::new(backend, weighted::Fields { u: space, w: space, out: space });
    let segment = |order: usize, index: usize, is_tables: bool| -> Outcome<Space> {
        let mut basis = Basis::new(&Element::lagrange(Cell::Line, order)?, &rule)?;
        if is_tables {
            let [values, slopes] =
                [basis.tabulate(Quantity::Value)?, basis.tabulate(Quantity::Gradient)?];
            basis = Basis::from_tables(
                &rule,
                Mapping::Identity,
                order + 1,
                values.as_slice(),
                Some(slopes.as_slice()),
            )?;
        }
        let nodes = Vec::from_iter((0..=order).map(|node| (index * order + node) as u32));
        Ok(Space::new(Restriction::new(nodes, order + 1, Layout::scalar(2 * order + 1))?, basis)?)
    };
    let mut matrices = Vec::new();
    for is_tables in [false, true] {
        let parts = [segment(3, 0, is_tables)?, segment(3, 1, is_tables)?];
        let fine = Space::join(parts.clone())?;
        let coarse = Space::join([segment(2, 0, is_tables)?, segment(2, 1, is_tables)?])?;
        let sum = Operator::sum(&[on(&parts[1].with_fixed(&[4])?)?, on(&parts[0])?])?;
        matrices.push(matrix(&assert_galerkin(&sum, &fine, &coarse)?)?);
        if !is_tables {
            let points = fine.at_points(&[
                (1, [0.2, 0.0, 0.0]),
                (0, [0.9, 0.0, 0.0]),
                (1, [0.5, 0.0, 0.0]),
            ])?;
            assert_galerkin(&on(&points)?, &fine, &coarse)?;
            assert_galerkin(&on(&points.with_ties(&[Tie::new(1, [(5, 2.0)])])?)?, &fine, &coarse)?;
        }
    }
    assert_close(matrices[1].as_slice(), matrices[0].as_slice(), 1e-12);
    Ok(())
}

#[test]
fn a_coarse_space_must_lie_in_the_fine_one() -> Outcome {
    let backend = &Backend::new("/cpu/self/ref")?;
    let mesh = Mesh::unit_box(Cell::Triangle, 2)?;
    let fine = FunctionSpace::h1(backend, &mesh, 2)?.with_components(2)?;
    let broken = FunctionSpace::discontinuous(backend, &mesh, 1)?.with_components(2)?;
    let operator = drift_on(backend, fine.space())?;
    assert_refused(operator.coarsen(fine.space(), broken.space()), &["jump between elements"]);

    let rule = Quadrature::gauss(Cell::Line, 4)?;
    let tables = |nodes: usize, values: &[f64]| -> Outcome<Space> {
        let basis = Basis::from_tables(&rule, Mapping::Identity, nodes, values, Some(values))?;
        Ok(Space::new(Restriction::elementwise(1, nodes, 1)?, basis)?)
    };
    let fine = &tables(2, &noise(8, 1))?;
    let operator = Operator::new(backend, weighted::Fields { u: fine, w: fine, out: fine })?;
    assert_refused(operator.coarsen(fine, &tables(1, &noise(4, 2))?), &["lies in the fine one"]);
    Ok(())
}

/// The operators are on core spaces, so that multigrid learns of their constraints from them alone.
#[test]
fn multigrid_converges_under_constraints_that_its_space_lacks() -> Outcome {
    for (cell, order, cells) in
        [(Cell::Quadrilateral, 1, 32), (Cell::Triangle, 2, 12), (Cell::Quadrilateral, 5, 6)]
    {
        on_ranks(&Backend::new("/cpu/self")?, &[3], |backend| {
            let mesh = Mesh::unit_box(cell, cells)?.distributed(backend, 0)?;
            let free = FunctionSpace::h1(backend, &mesh, order)?.with_components(2)?;
            let iterations = |space: &Space| -> fem::Result<usize> {
                let load =
                    gallery::vector_load::Fields { force: &Vector2::new(1e6, 2e6), out: space };
                Ok(solved(
                    &stiffness::<2>(backend, space)?,
                    &free,
                    &Operator::new(backend, load)?.evaluate()?,
                )?
                .1)
            };
            let clamped = free.clone().with_fixed(["xmin"])?;
            let load = clamped.interpolate(|_| [1.0, 2.0])?;
            let usual = solved(&stiffness::<2>(backend, clamped.space())?, &clamped, &load)?.1;

            let at = whole(&free.interpolate(|[x, y, _]| [x, y])?)?;
            let row = |y: f64| {
                Vec::from_iter((0..at.len()).step_by(2).filter(|&i| (at[i + 1] - y).abs() < 1e-9))
            };
            let bottom = row(0.0);
            let top = row(1.0);
            let below = |i: usize| {
                bottom
                    .iter()
                    .copied()
                    .find(|&j| (at[i] - at[j]).abs() < 1e-9)
                    .expect("it has a twin")
            };
            let periodic =
                top.iter().flat_map(|&i| [0, 1].map(|c| Tie::new(i + c, [(below(i) + c, 1.0)])));
            let skewed = top.iter().map(|&i| Tie::new(i + 1, [(i, 0.3 + at[i])]));
            let rigid = top[1..].iter().map(|&i| Tie::new(i + 1, [(top[0] + 1, 1.0)]));
            let scattered = Vec::from_iter((7..free.len()).step_by(53));
            for (name, space) in [
                ("clamped", clamped.space().clone()),
                ("periodic", clamped.space().with_global_ties(&Vec::from_iter(periodic))?),
                ("skewed", clamped.space().with_global_ties(&Vec::from_iter(skewed))?),
                (
                    "rigid",
                    free.clone()
                        .with_fixed(["ymin"])?
                        .space()
                        .with_global_ties(&Vec::from_iter(rigid))?,
                ),
                ("pinned", free.space().with_fixed(&scattered)?),
            ] {
                let found = iterations(&space)?;
                assert!(
                    found <= usual * 3 / 2 + 2,
                    "{name} at order {order}: {found} iterations, not {usual}"
                );
            }
            Ok(())
        })?;
    }
    Ok(())
}
