//! Polynomial smoothing.

use parking_lot::Mutex;
use quadrille_core::field::{State, Stored};
use quadrille_core::{Operator, Pointwise, Vector, qfunction};

use super::spectrum::largest_eigenvalue;
use crate::solve::{Jacobi, LinearOperator, Preconditioner, ensure_lengths};
use crate::{Error, Result};

/// How far above its estimate the largest eigenvalue is taken to be.
const SAFETY: f64 = 1.1;

/// Some steps of the Jacobi iteration, weighted so that the error is multiplied by a Chebyshev
/// polynomial of the fourth kind in D⁻¹A, for a symmetric positive definite A.
///
/// That kind needs no bound on the smallest eigenvalue; the largest comes from ten Lanczos steps.
/// Applying it takes no inner product. Of an operator with a source or prescribed values, A is the
/// linear part.
pub struct Chebyshev {
    operator: Operator,
    jacobi: Jacobi,
    degree: usize,
    largest: f64,
    start: Pointwise,
    restart: Pointwise,
    step: Pointwise,
    scratch: Mutex<Scratch>,
}

struct Scratch {
    /// A x
    image: Vector,
    /// The last change of x.
    change: Vector,
}

impl Chebyshev {
    /// The smoother of a `degree` ≥ 1, which applies the operator one time fewer.
    pub fn new(operator: &Operator, degree: usize) -> Result<Self> {
        if degree == 0 {
            return Err(Error::invalid("a Chebyshev smoother has a degree of at least 1"));
        }
        Self::with_jacobi(Jacobi::new(operator)?, operator.linear_part()?, degree)
    }

    /// For an operator that does not change, and whose diagonal is at hand.
    pub(in crate::solve) fn with_diagonal(
        operator: Operator,
        diagonal: Vector,
        degree: usize,
    ) -> Result<Self> {
        Self::with_jacobi(Jacobi::of_diagonal(diagonal)?, operator, degree)
    }

    fn with_jacobi(jacobi: Jacobi, operator: Operator, degree: usize) -> Result<Self> {
        let backend = operator.backend();
        let zeros = || Vector::zeros(backend, operator.output_len());
        let mut smoother = Self {
            jacobi,
            degree,
            largest: 1.0,
            start: Pointwise::new(backend, &start::qfunction()?)?,
            restart: Pointwise::new(backend, &restart::qfunction()?)?,
            step: Pointwise::new(backend, &step::qfunction()?)?,
            scratch: Mutex::new(Scratch { image: zeros()?, change: zeros()? }),
            operator,
        };
        smoother.estimate().map(|()| smoother)
    }

    /// Improves `x` as a solution of A x = b.
    pub fn smooth(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        ensure_lengths(self.operator.input_len(), b, x)?;
        let Scratch { image, change } = &mut *self.scratch.lock();
        self.operator.apply(x, image)?;
        let inverse = &self.jacobi.inverse;
        let weight = &self.weights(0).1;
        self.restart.apply(restart::Vectors { inverse, b, image, weight, x, out: change })?;
        self.continue_from_first(b, x, image, change)
    }

    /// The estimate of the largest eigenvalue of D⁻¹A.
    pub(in crate::solve) fn spectral_radius(&self) -> f64 {
        self.largest / SAFETY
    }

    /// y = `map` (b − A x)
    pub(super) fn map_residual(
        &self,
        b: &Vector,
        x: &Vector,
        map: &Operator,
        y: &mut Vector,
    ) -> Result<()> {
        let r = &mut self.scratch.lock().image;
        self.operator.apply(x, r)?;
        r.axpby(1.0, b, -1.0)?;
        Ok(map.apply(r, y)?)
    }

    fn estimate(&mut self) -> Result<()> {
        let Scratch { image, change } = self.scratch.get_mut();
        let mut third = Vector::zeros(image.backend(), image.len())?;
        let scratch = [&mut third, image, change];
        self.largest = SAFETY * largest_eigenvalue(&self.operator, &self.jacobi, scratch)?;
        Ok(())
    }

    /// The weights of the last change, and of the scaled residual, in a step's change.
    fn weights(&self, step: usize) -> (f64, f64) {
        let k = step as f64;
        ((2.0 * k - 1.0) / (2.0 * k + 3.0), (8.0 * k + 4.0) / (2.0 * k + 3.0) / self.largest)
    }

    fn continue_from_first(
        &self,
        b: &Vector,
        x: &mut Vector,
        image: &mut Vector,
        change: &mut Vector,
    ) -> Result<()> {
        for step in 1..self.degree {
            self.operator.apply(x, image)?;
            let inverse = &self.jacobi.inverse;
            let (kept, weight) = &self.weights(step);
            self.step.apply(step::Vectors { inverse, b, image, kept, weight, x, change })?;
        }
        Ok(())
    }
}

impl LinearOperator for Chebyshev {
    fn apply(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        ensure_lengths(self.operator.input_len(), b, x)?;
        let Scratch { image, change } = &mut *self.scratch.lock();
        let inverse = &self.jacobi.inverse;
        let weight = &self.weights(0).1;
        self.start.apply(start::Vectors { inverse, b, weight, x, out: change })?;
        self.continue_from_first(b, x, image, change)
    }
}

impl Preconditioner for Chebyshev {
    fn update(&mut self) -> Result<()> {
        self.jacobi.update()?;
        self.estimate()
    }
}

/// The first step from x = 0.
#[qfunction]
fn start(inverse: Stored<f64>, b: Stored<f64>, weight: &f64, x: &mut Stored<f64>) -> Stored<f64> {
    x.0 = *weight * inverse.0 * b.0;
    Stored(x.0)
}

/// The first step from any x.
#[qfunction]
fn restart(
    inverse: Stored<f64>,
    b: Stored<f64>,
    image: Stored<f64>,
    weight: &f64,
    x: &mut State<f64>,
) -> Stored<f64> {
    let change = *weight * inverse.0 * (b.0 - image.0);
    x.0 += change;
    Stored(change)
}

#[qfunction]
fn step(
    inverse: Stored<f64>,
    b: Stored<f64>,
    image: Stored<f64>,
    kept: &f64,
    weight: &f64,
    x: &mut State<f64>,
    change: &mut State<f64>,
) {
    change.0 = *kept * change.0 + *weight * inverse.0 * (b.0 - image.0);
    x.0 += change.0;
}

impl std::fmt::Debug for Chebyshev {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Chebyshev")
            .field("degree", &self.degree)
            .field("largest", &self.largest)
            .finish_non_exhaustive()
    }
}
