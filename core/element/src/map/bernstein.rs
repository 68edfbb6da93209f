//! Polynomials on the unit cube in Bernstein form.
//!
//! Such a polynomial lies between its least and its greatest coefficient, and equals its corner
//! coefficients at the corners. The coefficients of its pieces close in on its values.

use nalgebra::DMatrix;

/// The highest degree along an axis at which values still give accurate coefficients.
pub(super) const MAX_DEGREE: usize = 12;

/// A polynomial with `N` components.
#[derive(Clone, Default)]
pub(super) struct Polynomial<const N: usize> {
    /// One more than the degree along each axis.
    pub shape: [usize; 3],
    /// The first axis runs fastest.
    pub coefficients: Vec<[f64; N]>,
}

/// The matrix that takes a polynomial's values at distinct `points` of a line to its coefficients.
pub(super) fn from_values(points: &[f64]) -> DMatrix<f64> {
    let degree = points.len() - 1;
    let factors = binomials(points.len());
    let value = |point: usize, k: usize| {
        factors[k] * points[point].powi(k as i32) * (1.0 - points[point]).powi((degree - k) as i32)
    };
    let values = DMatrix::from_fn(points.len(), points.len(), value);
    values.try_inverse().expect("distinct points determine a polynomial")
}

/// The row of Pascal's triangle that has `len` entries.
fn binomials(len: usize) -> Vec<f64> {
    let mut row = vec![1.0; len];
    for k in 1..len {
        row[k] = row[k - 1] * (len - k) as f64 / k as f64;
    }
    row
}

/// For each coefficient of a shape, the product of its binomial factors.
pub(super) fn binomial_grid(shape: [usize; 3]) -> Vec<f64> {
    let [x, y, z] = shape.map(binomials);
    grid(shape).map(|[i, j, k]| x[i] * y[j] * z[k]).collect()
}

/// The indices of a shape, the first fastest.
pub(super) fn grid([x, y, z]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..z).flat_map(move |k| (0..y).flat_map(move |j| (0..x).map(move |i| [i, j, k])))
}

impl<const N: usize> Polynomial<N> {
    pub fn constant(value: [f64; N]) -> Self {
        Self { shape: [1; 3], coefficients: vec![value] }
    }

    /// The distance between neighbouring coefficients along an axis.
    fn stride(&self, axis: usize) -> usize {
        self.shape[..axis].iter().product()
    }

    /// The first coefficient of each line along an axis.
    fn lines(&self, axis: usize) -> impl Iterator<Item = usize> + use<N> {
        let stride = self.stride(axis);
        let planes = (0..self.coefficients.len()).step_by(stride * self.shape[axis]);
        planes.flat_map(move |plane| plane..plane + stride)
    }

    /// Multiplies each line along an axis by a square matrix.
    pub fn sweep(&mut self, axis: usize, matrix: &DMatrix<f64>) {
        let stride = self.stride(axis);
        let len = self.shape[axis];
        let mut line = [[0.0; N]; MAX_DEGREE + 1];
        for first in self.lines(axis) {
            line[..len].fill([0.0; N]);
            for (k, column) in matrix.as_slice().chunks(len).enumerate() {
                let old = self.coefficients[first + k * stride];
                for (new, weight) in line.iter_mut().zip(column) {
                    for c in 0..N {
                        new[c] += weight * old[c];
                    }
                }
            }
            for k in 0..len {
                self.coefficients[first + k * stride] = line[k];
            }
        }
    }

    /// Makes this the derivative of `other` along an axis.
    pub fn set_derivative(&mut self, other: &Self, axis: usize) {
        let stride = other.stride(axis);
        let degree = other.shape[axis] - 1;
        self.shape = other.shape;
        self.shape[axis] = degree;
        self.coefficients.clear();
        for plane in other.coefficients.chunks_exact(stride * (degree + 1)) {
            for (low, high) in plane.iter().zip(&plane[stride..]) {
                self.coefficients.push(std::array::from_fn(|c| degree as f64 * (high[c] - low[c])));
            }
        }
    }

    /// The pieces before and after `t` along an axis, each stretched over the cube.
    pub fn split(&self, axis: usize, t: f64) -> [Self; 2] {
        let stride = self.stride(axis);
        let len = self.shape[axis];
        let [mut before, mut after] = [self.clone(), self.clone()];
        for first in self.lines(axis) {
            let line = &mut after.coefficients[first..];
            for level in 1..len {
                for k in 0..len - level {
                    let [low, high] = [line[k * stride], line[(k + 1) * stride]];
                    line[k * stride] = std::array::from_fn(|c| low[c] + t * (high[c] - low[c]));
                }
                before.coefficients[first + level * stride] = line[0];
            }
        }
        [before, after]
    }

    /// The product with `other`, where `multiply` is bilinear.
    pub fn product<const M: usize>(
        &self,
        other: &Self,
        multiply: impl Fn([f64; N], [f64; N]) -> [f64; M],
    ) -> Polynomial<M> {
        let shape = [0, 1, 2].map(|axis| self.shape[axis] + other.shape[axis] - 1);
        // With their binomial factors, coefficients multiply as those of monomials do.
        let terms = |factor: &Self| -> Vec<(usize, [f64; N])> {
            let places = grid(factor.shape).map(|[i, j, k]| i + shape[0] * (j + shape[1] * k));
            let values = factor.coefficients.iter().zip(binomial_grid(factor.shape));
            places.zip(values.map(|(value, scale)| value.map(|x| x * scale))).collect()
        };
        let mut coefficients = vec![[0.0; M]; shape.iter().product()];
        let right = terms(other);
        for (first, a) in terms(self) {
            for &(second, b) in &right {
                let term = multiply(a, b);
                for c in 0..M {
                    coefficients[first + second][c] += term[c];
                }
            }
        }
        for (value, scale) in coefficients.iter_mut().zip(binomial_grid(shape)) {
            *value = value.map(|x| x / scale);
        }
        Polynomial { shape, coefficients }
    }
}

impl Polynomial<1> {
    /// A lower bound on its values.
    pub fn floor(&self) -> f64 {
        self.coefficients.iter().fold(f64::INFINITY, |least, [x]| least.min(*x))
    }

    /// Its values at the corners of the cube.
    pub fn corners(&self) -> [f64; 8] {
        let last = [0, 1, 2].map(|axis| self.stride(axis) * (self.shape[axis] - 1));
        std::array::from_fn(|corner| {
            self.coefficients[(0..3).map(|axis| (corner >> axis & 1) * last[axis]).sum::<usize>()]
                [0]
        })
    }

    /// The axis along which it is furthest from linear.
    pub fn most_curved_axis(&self) -> usize {
        let bends = [0, 1, 2].map(|axis| {
            let stride = self.stride(axis);
            let len = self.shape[axis];
            let mut bend = 0.0_f64;
            for first in self.lines(axis) {
                let at = |k: usize| self.coefficients[first + k * stride][0];
                for k in 2..len {
                    bend = bend.max((at(k) - 2.0 * at(k - 1) + at(k - 2)).abs());
                }
            }
            bend * len as f64
        });
        (0..3).max_by(|&a, &b| bends[a].total_cmp(&bends[b])).unwrap_or(0)
    }
}
