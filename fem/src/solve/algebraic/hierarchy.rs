//! The levels of smoothed aggregation, and the cycle through them.

use super::aggregate::{self, Unknowns, dot};
use super::dense::Factors;
use super::inverse;
use super::smoother::Smoother;
use super::sparse::Sparse;
use crate::Result;
use crate::solve::spectrum::noise;

/// A matrix with no more rows than this is factored.
const DIRECT: usize = 300;

pub(super) enum Hierarchy {
    Direct(Factors),
    Level(Box<Level>),
}

pub(super) struct Level {
    matrix: Sparse,
    smoother: Smoother,
    prolongation: Sparse,
    restriction: Sparse,
    coarse: Hierarchy,
    /// How often the coarse level is visited in one cycle.
    visits: usize,
    scratch: Vec<f64>,
    coarse_b: Vec<f64>,
    coarse_x: Vec<f64>,
}

impl Hierarchy {
    pub(super) fn new(matrix: Sparse, unknowns: &Unknowns) -> Result<Self> {
        if matrix.height() <= DIRECT {
            return Factors::new(&matrix).map(Self::Direct);
        }
        let (piecewise, coarse_unknowns) = aggregate::coarsen(&matrix, unknowns);
        let prolongation = smoothed(&matrix, &piecewise);
        let restriction = prolongation.transposed();
        // Transposing twice sorts each row, as the smoother needs.
        let coarse = restriction.times(&matrix.times(&prolongation)).transposed().transposed();
        // A W-cycle keeps the rate independent of the depth, and is cheap where levels shrink fast.
        let shrinks = 3 * coarse.values.len() < matrix.values.len();
        Ok(Self::Level(Box::new(Level {
            visits: if shrinks && coarse.height() > DIRECT { 2 } else { 1 },
            smoother: Smoother::new(&matrix),
            scratch: vec![0.0; matrix.height()],
            coarse_b: vec![0.0; coarse.height()],
            coarse_x: vec![0.0; coarse.height()],
            coarse: Self::new(coarse, &coarse_unknowns)?,
            matrix,
            prolongation,
            restriction,
        })))
    }

    /// Sets `x` to the result of some cycles that start from zero.
    pub(super) fn solve(&mut self, b: &[f64], x: &mut [f64], cycles: usize) {
        match self {
            Self::Direct(factors) => factors.solve(b, x),
            Self::Level(level) => {
                x.fill(0.0);
                (0..cycles).for_each(|_| level.cycle(b, x));
            }
        }
    }
}

impl Level {
    fn cycle(&mut self, b: &[f64], x: &mut [f64]) {
        self.smoother.smooth(&self.matrix, b, x, &mut self.scratch);
        self.matrix.apply(x, &mut self.scratch, |row, product, rest| *rest = b[row] - product);
        self.restriction.apply(&self.scratch, &mut self.coarse_b, |_, product, b| *b = product);
        self.coarse.solve(&self.coarse_b, &mut self.coarse_x, self.visits);
        self.prolongation.apply(&self.coarse_x, x, |_, product, x| *x += product);
        self.smoother.smooth(&self.matrix, b, x, &mut self.scratch);
    }
}

/// (I − ω D⁻¹A) P, with the ω that damps the upper two thirds of the spectrum best.
fn smoothed(matrix: &Sparse, piecewise: &Sparse) -> Sparse {
    let scales: Vec<_> = matrix.diagonal().into_iter().map(inverse).collect();
    let damping = 4.0 / 3.0 * inverse(spectral_radius(matrix, &scales));
    Sparse::from_sums(matrix.height(), piecewise.width, |row, sum| {
        sum.add_row(1.0, piecewise, row);
        for (column, value) in matrix.row(row).filter(|entry| entry.1 != 0.0) {
            sum.add_row(-damping * scales[row] * value, piecewise, column);
        }
    })
}

/// That of D⁻¹A, from below, by the power method on its symmetric form.
fn spectral_radius(matrix: &Sparse, scales: &[f64]) -> f64 {
    let roots: Vec<_> = scales.iter().map(|scale| scale.abs().sqrt()).collect();
    let mut x: Vec<_> = (0..roots.len()).map(noise).collect();
    let (mut scaled, mut length) = (x.clone(), dot(&x, &x).sqrt());
    for _ in 0..10 {
        (0..x.len()).for_each(|row| scaled[row] = x[row] * roots[row] * inverse(length));
        matrix.apply(&scaled, &mut x, |row, product, x| *x = product * roots[row]);
        length = dot(&x, &x).sqrt();
    }
    length
}
