//! An estimate of the spectral radius that is good enough to damp a Jacobi step.

use nalgebra::DMatrix;
use quadrille_base::Result;
use quadrille_device::vector::noise;
use quadrille_sparse::{Array, share};

use crate::Matrix;
use crate::block::{dot, inverse};

const STEPS: usize = 5;

/// The entries of a vector whose terms one thread sums.
const CHUNK: usize = 1 << 14;

/// That of D⁻¹A, from below, by Lanczos steps on its symmetric form. `roots` are those of D.
pub(crate) fn spectral_radius(matrix: &Matrix, roots: &[f64]) -> Result<f64> {
    let len = roots.len();
    let mut current = Array::from_fn(len, noise)?;
    let mut previous = Array::<f64>::zeros(len)?;
    let mut scaled = Array::<f64>::zeros(len)?;
    let mut image = Array::zeros(len)?;
    let mut tridiagonal = DMatrix::zeros(STEPS + 1, STEPS + 1);
    // The vectors are not normalised: these are their lengths.
    let mut length = summed(&mut current, |_, chunk| dot(chunk, chunk)).sqrt();
    let mut previous_length = 0.0;
    for step in 0..STEPS {
        let scale = inverse(length);
        summed(&mut scaled, |first, scaled| {
            for (row, scaled) in (first..).zip(scaled) {
                *scaled = current[row] * roots[row] * scale;
            }
            0.0
        });
        matrix.apply(&scaled, &mut image);
        let diagonal = summed(&mut image, |first, image| dot(image, &scaled[first..]));
        let back = length * inverse(previous_length);
        let square = summed(&mut previous, |first, next| {
            for (row, next) in (first..).zip(&mut *next) {
                *next = image[row] * roots[row] - diagonal * scale * current[row] - back * *next;
            }
            dot(next, next)
        });
        std::mem::swap(&mut current, &mut previous);
        previous_length = std::mem::replace(&mut length, square.sqrt());
        tridiagonal[(step, step)] = diagonal;
        tridiagonal[(step + 1, step)] = length;
        tridiagonal[(step, step + 1)] = length;
        // The entries settle quickly, so this one stands in for the next step's.
        tridiagonal[(step + 1, step + 1)] = diagonal;
        if length < 1e-8 {
            break;
        }
    }
    // The power method on a matrix this small costs nothing, and cannot fail on a NaN.
    for _ in 0..6 {
        tridiagonal = &tridiagonal * &tridiagonal;
    }
    Ok(tridiagonal.trace().powf(1.0 / 64.0))
}

/// The sum of what `work` gives for each chunk of a vector and its first index, in a fixed order.
fn summed(vector: &mut [f64], work: impl Fn(usize, &mut [f64]) -> f64 + Sync) -> f64 {
    let mut sums = vec![0.0; vector.len().div_ceil(CHUNK)];
    let tasks = vector.chunks_mut(CHUNK).zip(&mut sums).enumerate();
    share(tasks, || (), |(), (index, (chunk, sum))| *sum = work(index * CHUNK, chunk));
    sums.iter().sum()
}
