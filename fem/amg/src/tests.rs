use quadrille_base::Result;
use quadrille_device::vector::noise;
use quadrille_sparse::{Pattern, Rows};

use crate::block::dot;
use crate::{GaussSeidel, Hierarchy, Matrix, Modes, Packed, Precision};

/// Five-point diffusion of `size` coupled components on a square of `side` × `side` nodes, held all round.
/// `conductance` is that between two nodes.
fn grid(
    side: usize,
    size: usize,
    conductance: impl Fn(usize, usize) -> f64 + Sync,
) -> Result<Matrix> {
    let block = |factor: f64| {
        (0..size * size).map(move |at| factor * if at % (size + 1) == 0 { 1.3 } else { 0.1 })
    };
    let fill = |(): &mut (), range: std::ops::Range<usize>, rows: &mut Rows<f64>| {
        for node in range {
            let neighbours = [
                (node % side > 0).then(|| node - 1),
                (node % side + 1 < side).then(|| node + 1),
                node.checked_sub(side),
                (node / side + 1 < side).then(|| node + side),
            ];
            let link = |other: usize| conductance(node.min(other), node.max(other));
            rows.columns.push(node as u32);
            rows.values
                .extend(block(neighbours.iter().map(|other| link(other.unwrap_or(node))).sum()));
            for other in neighbours.into_iter().flatten() {
                rows.columns.push(other as u32);
                rows.values.extend(block(-link(other)));
            }
            rows.end_row();
        }
    };
    Ok(Matrix::new([size; 2], Pattern::from_rows([side * side; 2], size * size, || (), fill)?))
}

fn constants(matrix: &Matrix) -> Result<Modes> {
    let size = matrix.block[0];
    let constant = |own| (0..matrix.unknowns()).map(|row| f64::from(row % size == own)).collect();
    Modes::new(&Vec::from_iter((0..size).map(constant)))
}

fn seeded(len: usize, seed: usize) -> Vec<f64> {
    (0..len).map(|row| noise(row + (seed << 32))).collect()
}

/// A x, entry by entry.
fn image(matrix: &Matrix, x: &[f64]) -> Vec<f64> {
    let [r, c] = matrix.block;
    let entry = |row: usize| {
        matrix.row(row / r).map(|(at, block)| dot(&block[row % r * c..][..c], &x[at * c..])).sum()
    };
    (0..matrix.unknowns()).map(entry).collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let size = expected.iter().fold(0.0, |most, x| x.abs().max(most));
    assert!(found.len() == expected.len() && size > 0.0);
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * size));
}

#[test]
fn a_coarse_matrix_is_the_galerkin_product_for_blocks_of_any_size() -> Result<()> {
    for size in [1, 3, 4, 6] {
        let fine = grid(20, size, |a, b| 2.0 + noise(a + 1000 * b))?;
        let step = &Hierarchy::new(&fine, &constants(&fine)?)?.steps[0];
        let x = seeded(step.coarse.unknowns(), 1);
        let expected = image(&step.restriction()?, &image(&fine, &image(&step.prolongation, &x)));
        assert_close(&image(&step.coarse, &x), &expected, 1e-13);
        assert!(5 * step.coarse.height() < fine.height());
    }
    Ok(())
}

#[test]
fn single_precision_holds_a_matrix_in_any_units() -> Result<()> {
    for (size, unit) in [(1, 1e-200), (2, 1.0), (3, 1e200), (5, 1e60)] {
        let matrix = grid(20, size, |a, b| unit * (2.0 + noise(a + 1000 * b)))?;
        let x = seeded(matrix.unknowns(), 1);
        let mut y = vec![f64::NAN; x.len()];
        for (precision, tolerance) in [(Precision::Single, 1e-6), (Precision::Double, 1e-14)] {
            Packed::new(&matrix, precision)?.apply(&x, &mut y, false);
            assert_close(&y, &image(&matrix, &x), tolerance);
        }
    }
    Ok(())
}

#[test]
fn the_smoother_is_symmetric_and_gives_the_true_residual() -> Result<()> {
    for size in [1, 3, 4] {
        let matrix = grid(70, size, |a, b| 2.0 + noise(a + 10_000 * b))?;
        let smoother = GaussSeidel::new(&matrix, Precision::Double)?;
        let len = matrix.unknowns();
        let [b, c] = [1, 2].map(|seed| seeded(len, seed));
        let [mut x, mut y, mut residual] = [(); 3].map(|()| vec![f64::NAN; len]);
        let residual_of =
            |x: &[f64]| Vec::from_iter(b.iter().zip(image(&matrix, x)).map(|(b, y)| b - y));
        smoother.start(&c, &mut y, &mut residual);
        smoother.start(&b, &mut x, &mut residual);
        assert_close(&[dot(&c, &x)], &[dot(&b, &y)], 1e-11);
        assert_close(&residual, &residual_of(&x), 1e-13);
        y.copy_from_slice(&x);
        smoother.smooth(&b, &mut y, &mut residual);
        smoother.restart(&b, &mut x, &mut residual);
        assert_eq!(x, y);
        assert_close(&residual, &residual_of(&x), 1e-13);
        assert!(dot(&residual, &residual) < 0.1 * dot(&b, &b));
    }
    Ok(())
}

#[test]
fn levels_do_not_depend_on_the_number_of_threads() -> Result<()> {
    // Aggregates are founded in two ranges of its nodes.
    let matrix = grid(520, 1, |a, b| 2.0 + noise(a + 100_000 * b))?;
    let modes = constants(&matrix)?;
    let levels = |threads| -> Result<Vec<_>> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let steps = pool.install(|| Hierarchy::new(&matrix, &modes))?.steps;
        Ok(steps
            .iter()
            .map(|step| (step.coarse.pattern.columns.to_vec(), step.coarse.values.to_vec()))
            .collect())
    };
    assert!(levels(1)? == levels(3)?);
    Ok(())
}

#[test]
fn prolongations_are_kept_until_a_jump_or_a_direction_appears() -> Result<()> {
    let matrix = grid(40, 1, |_, _| 1.0)?;
    let mut hierarchy = Hierarchy::new(&matrix, &constants(&matrix)?)?;
    let graded = grid(40, 1, |a, _| 1e6 * (1.0 + a as f64 / 200.0))?;
    assert!(hierarchy.refill(&graded)?);
    let step = &hierarchy.steps[0];
    let x = seeded(step.coarse.unknowns(), 1);
    let expected = image(&step.restriction()?, &image(&graded, &image(&step.prolongation, &x)));
    assert_close(&image(&step.coarse, &x), &expected, 1e-13);
    assert!(!hierarchy.refill(&grid(40, 1, |a, _| if a == 820 { 1e4 } else { 1.0 })?)?);
    assert!(!hierarchy.refill(&grid(40, 1, |a, b| if b == a + 1 { 1e3 } else { 1.0 })?)?);
    Ok(())
}

#[test]
fn prolongations_are_not_kept_once_unknowns_outside_them_are_coupled() -> Result<()> {
    // Two separate halves with one diagonal, whose couplings are scaled by a factor for each.
    let halves = |size, factors: [f64; 2]| -> Result<Matrix> {
        let mut matrix = grid(40, size, |_, _| 1.0)?;
        matrix.change_blocks(|row, column, block| {
            let factor = if row / 800 == column / 800 { factors[row / 800] } else { 0.0 };
            for value in block.iter_mut().filter(|_| row != column) {
                *value *= factor;
            }
        });
        Ok(matrix)
    };
    for size in [1, 2] {
        for [first, second] in [[0.0, 0.0], [1e-3, 1e-3], [1.0, 0.0], [1.0, 1e-3]] {
            let matrix = halves(size, [first, second])?;
            let mut hierarchy = Hierarchy::new(&matrix, &constants(&matrix)?)?;
            assert!(hierarchy.refill(&halves(size, [first, 2.0 * second])?)?);
            assert!(!hierarchy.refill(&halves(size, [first, 1.0])?)?);
        }
    }
    Ok(())
}

#[test]
fn precision_follows_the_contrast() -> Result<()> {
    let is_inside =
        |node: usize| (10..30).contains(&(node % 40)) && (10..30).contains(&(node / 40));
    let [single, double] = [Precision::Single, Precision::Double];
    for (contrast, expected) in [(1.0, [single, single]), (1e8, [single, double])] {
        let matrix = grid(40, 1, |a, b| if is_inside(a) && is_inside(b) { contrast } else { 1.0 })?;
        let analysis = Hierarchy::new(&matrix, &constants(&matrix)?)?.analyze(&matrix)?.unwrap();
        assert_eq!([1, 2].map(|visits| analysis.precision(visits)), expected);
    }
    Ok(())
}
