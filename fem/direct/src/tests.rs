//! Each kind of factors gives back the vector that a right-hand side was made from.

use std::collections::BTreeMap;

use crate::analysis::Analysis;
use crate::matrix::Pattern;
use crate::{Error, Inverse, Kind, Matrix, Solver, Summary};

#[derive(Default)]
struct Sparse {
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
    groups: Vec<u32>,
}

impl Sparse {
    fn new(groups: Vec<u32>, entries: impl IntoIterator<Item = (usize, usize, f64)>) -> Self {
        let mut rows = vec![BTreeMap::new(); groups.len()];
        for (row, column, value) in entries {
            *rows[row].entry(column as u32).or_insert(0.0) += value;
        }
        let mut matrix = Self { starts: vec![0], groups, ..Self::default() };
        for row in rows {
            matrix.columns.extend(row.keys());
            matrix.values.extend(row.values());
            matrix.starts.push(matrix.values.len());
        }
        matrix
    }

    fn view(&self) -> Matrix<'_> {
        let Self { starts, columns, values, groups } = self;
        Matrix { starts, columns, values: values.clone(), groups }
    }

    fn times(&self, x: &[f64]) -> Vec<f64> {
        let term = |entry: usize| self.values[entry] * x[self.columns[entry] as usize];
        self.starts.windows(2).map(|ends| (ends[0]..ends[1]).map(term).sum()).collect()
    }

    /// Solves for a known vector whose entries in each group have these sizes.
    fn check(&self, solver: &mut Solver, sizes: &[f64]) -> Summary {
        let summary = solver.factor(self.view(), 0.0, &|_| true).unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        let exact: Vec<_> = self.groups.iter().map(|&at| sizes[at as usize] * rng.f64()).collect();
        let mut x = self.times(&exact);
        solver.solve(&mut x, Inverse::Exact);
        for ((found, exact), &group) in x.iter().zip(exact).zip(&self.groups) {
            assert!((found - exact).abs() < 1e-8 * sizes[group as usize], "{found} for {exact}");
        }
        summary
    }
}

/// The pairs of neighbours in a cube of n³ points.
fn edges(n: usize) -> Vec<(usize, usize)> {
    let along = |step: usize| {
        (0..n * n * n).filter(move |at| at / step % n + 1 < n).map(move |at| (at, at + step))
    };
    [1, n, n * n].into_iter().flat_map(along).collect()
}

/// Finite differences for −Δ + `shift`, with a drift along the edges.
fn stencil(n: usize, shift: f64, drift: f64) -> Vec<(usize, usize, f64)> {
    let pairs = edges(n).into_iter().flat_map(|(a, b)| [(a, b, drift - 1.0), (b, a, -drift - 1.0)]);
    (0..n * n * n).map(|at| (at, at, 6.0 + shift)).chain(pairs).collect()
}

#[test]
fn the_kind_of_factors_follows_the_values_on_one_pattern() {
    let n = 12;
    let mut solver = Solver::default();
    let mut check = |shift, drift| {
        Sparse::new(vec![0; n * n * n], stencil(n, shift, drift)).check(&mut solver, &[1.0])
    };
    assert_eq!(check(0.0, 0.0).kind, Kind::Cholesky);
    assert_eq!(check(-5.9, 30.0).kind, Kind::Lu);
    for shift in [-0.5, -3.1, -5.999] {
        let line = |k: usize| {
            2.0 - 2.0 * (std::f64::consts::PI * (k % n + 1) as f64 / (n + 1) as f64).cos()
        };
        let negative =
            (0..n * n * n).filter(|k| line(*k) + line(k / n) + line(k / n / n) + shift < 0.0);
        let summary = check(shift, 0.0);
        assert_eq!((summary.kind, summary.negative), (Kind::Indefinite, Some(negative.count())));
    }
}

/// A flux on each edge and a pressure at each point but the first, whose diagonal is empty.
#[test]
fn a_saddle_point_is_solved_in_any_units() {
    let edges = edges(9);
    let fluxes = edges.len();
    let pressures = 9 * 9 * 9 - 1;
    for (mobility, equation, kind) in
        [(1.0, 1.0, Kind::Indefinite), (1e-20, 1.0, Kind::Indefinite), (1e15, 1e-18, Kind::Lu)]
    {
        let mut entries = Vec::new();
        for (edge, &(a, b)) in edges.iter().enumerate() {
            entries.push((edge, edge, 1.0 / mobility));
            for (point, sign) in [(a, 1.0), (b, -1.0)].into_iter().filter(|end| end.0 > 0) {
                entries.extend([
                    (edge, fluxes + point - 1, sign),
                    (fluxes + point - 1, edge, sign * equation),
                ]);
            }
        }
        let matrix = Sparse::new([vec![0; fluxes], vec![1; pressures]].concat(), entries);
        let summary = matrix.check(&mut Solver::default(), &[mobility, 1.0]);
        assert_eq!(summary.kind, kind);
        assert!(summary.negative.is_none_or(|count| count == pressures));
    }
}

#[test]
fn the_real_form_of_a_complex_matrix_is_factored_as_complex() {
    for (drift, kind) in [(0.0, Kind::Indefinite), (0.2, Kind::Lu)] {
        let real = stencil(8, -5.0, drift)
            .into_iter()
            .flat_map(|(a, b, x)| [(2 * a, 2 * b, x), (2 * a + 1, 2 * b + 1, x)]);
        let damping =
            (0..64).flat_map(|at| [(2 * at, 2 * at + 1, -0.5), (2 * at + 1, 2 * at, 0.5)]);
        let matrix = Sparse::new([0, 1].repeat(512), real.chain(damping));
        let summary = matrix.check(&mut Solver::default(), &[1.0, 1.0]);
        assert_eq!((summary.kind, summary.is_complex), (kind, true));
    }
}

#[test]
fn a_pattern_need_not_be_symmetric_or_have_a_diagonal() {
    let shifted = (0..50).flat_map(|at| [(at, (at + 1) % 50, 3.0), (at, (at + 7) % 50, 1.0)]);
    let matrix = Sparse::new(vec![0; 50], shifted);
    let mut solver = Solver::default();
    for _ in 0..2 {
        assert_eq!(matrix.check(&mut solver, &[1.0]).kind, Kind::Lu);
    }
    Sparse::new(Vec::new(), []).check(&mut solver, &[]);
}

#[test]
fn the_definite_inverse_of_an_indefinite_matrix_leads_downhill() {
    let matrix = Sparse::new(vec![0; 216], stencil(6, -5.99, 0.0));
    let mut solver = Solver::default();
    matrix.check(&mut solver, &[1.0]);
    for unknown in 0..216 {
        let mut x = vec![0.0; 216];
        x[unknown] = 1.0;
        solver.solve(&mut x, Inverse::Definite);
        assert!(x[unknown] > 0.0);
    }
}

#[test]
fn memory_is_asked_for_before_the_work_and_covers_the_factors() {
    let matrix = Sparse::new(vec![0; 1728], stencil(12, 0.0, 0.0));
    let mut solver = Solver::default();
    let taken = matrix.check(&mut solver, &[1.0]).bytes as u128;
    let refused = solver.factor(matrix.view(), 0.0, &|bytes| bytes < taken);
    assert!(matches!(refused, Err(Error::OutOfMemory(bytes)) if bytes < 4 * taken), "{refused:?}");
    let broken = Sparse::new(vec![0], [(0, 0, f64::NAN)]);
    assert_eq!(solver.factor(broken.view(), 0.0, &|_| true), Err(Error::NotFinite));
}

/// Minimum degree takes 8 n⁶ operations on this grid.
#[test]
fn a_large_cube_is_ordered_by_nested_dissection() {
    let n = 40;
    let matrix = Sparse::new(vec![0; n * n * n], stencil(n, 0.0, 0.0));
    let analysis = Analysis::new(&Pattern::new(&matrix.starts, &matrix.columns));
    let work = analysis.nodes.iter().map(|node| node.work()).sum::<f64>() / (n as f64).powi(6);
    assert!(work < 6.0, "{work}");
}
