//! Polynomial smoothing.

use parking_lot::Mutex;
use quadrille_core::field::{State, Stored};
use quadrille_core::{Operator, Pointwise, Vector, qfunction};

use super::cycle::Start;
use super::spectrum::largest_eigenvalue;
use crate::solve::{Jacobi, LinearOperator, Preconditioner, Schwarz, ensure_lengths};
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
    relaxation: Relaxation,
    degree: usize,
    largest: f64,
    scratch: Mutex<Scratch>,
}

/// The approximate inverse in each step, with the kernels that do the step's vector work around it.
#[expect(clippy::large_enum_variant, reason = "there is one for each level")]
enum Relaxation {
    Jacobi { jacobi: Jacobi, start: Pointwise, step: Pointwise },
    Schwarz { schwarz: Schwarz, advance: Pointwise },
}

/// The residual is updated, never computed afresh. The apply then adds straight into it, with no vector to zero
/// or to subtract from, and in single precision its rounding is that of the change, not of x.
struct Scratch {
    /// b − A x, but for the last change of x.
    residual: Vector,
    /// Minus the last change of x.
    decrement: Vector,
}

impl Chebyshev {
    /// The smoother of a `degree` ≥ 1, which applies the operator one time fewer.
    pub fn new(operator: &Operator, degree: usize) -> Result<Self> {
        if degree == 0 {
            return Err(Error::invalid("a Chebyshev smoother has a degree of at least 1"));
        }
        Self::with_jacobi(Jacobi::new(operator)?, operator.linear_part()?, degree)?.estimated()
    }

    /// The smoother of a linear operator, with `schwarz` in place of the diagonal. It must be updated before it is used.
    pub(super) fn with_schwarz(
        schwarz: Schwarz,
        operator: Operator,
        degree: usize,
    ) -> Result<Self> {
        let advance = Pointwise::new(operator.backend(), &advance::qfunction()?)?;
        Self::with(Relaxation::Schwarz { schwarz, advance }, operator, degree)
    }

    /// The same with `jacobi`.
    pub(super) fn with_jacobi(jacobi: Jacobi, operator: Operator, degree: usize) -> Result<Self> {
        let start = Pointwise::new(operator.backend(), &start::qfunction()?)?;
        let step = Pointwise::new(operator.backend(), &step::qfunction()?)?;
        Self::with(Relaxation::Jacobi { jacobi, start, step }, operator, degree)
    }

    fn with(relaxation: Relaxation, operator: Operator, degree: usize) -> Result<Self> {
        let zeros = || Vector::zeros(operator.backend(), operator.output_len());
        let scratch = Mutex::new(Scratch { residual: zeros()?, decrement: zeros()? });
        Ok(Self { operator, relaxation, degree, largest: 1.0, scratch })
    }

    fn estimated(mut self) -> Result<Self> {
        self.estimate().map(|()| self)
    }

    /// Improves `x` as a solution of A x = b.
    pub fn smooth(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        self.smooth_from(Start::Guess, b, x, &mut self.scratch.lock())
    }

    /// The estimate of the largest eigenvalue of D⁻¹A.
    pub(in crate::solve) fn spectral_radius(&self) -> f64 {
        self.largest / SAFETY
    }

    /// Smooths `x`, and sets `coarse_b` to the `restriction` of the residual.
    pub(super) fn smooth_and_restrict(
        &self,
        b: &Vector,
        x: &mut Vector,
        start: Start,
        restriction: &Operator,
        coarse_b: &mut Vector,
    ) -> Result<()> {
        let scratch = &mut *self.scratch.lock();
        self.smooth_from(start, b, x, scratch)?;
        self.operator.apply_add(&scratch.decrement, &mut scratch.residual)?;
        Ok(restriction.apply(&scratch.residual, coarse_b)?)
    }

    /// Goes on from [`Self::smooth_and_restrict`]: adds the `prolongation` of `coarse_x`, which it negates, and smooths.
    pub(super) fn correct_and_smooth(
        &self,
        x: &mut Vector,
        prolongation: &Operator,
        coarse_x: &mut Vector,
    ) -> Result<()> {
        let scratch = &mut *self.scratch.lock();
        coarse_x.scale(-1.0)?;
        prolongation.apply(coarse_x, &mut scratch.decrement)?;
        self.operator.apply_add(&scratch.decrement, &mut scratch.residual)?;
        self.step(0, true, x, scratch)?;
        self.later_steps(x, scratch)
    }

    fn smooth_from(
        &self,
        from: Start,
        b: &Vector,
        x: &mut Vector,
        scratch: &mut Scratch,
    ) -> Result<()> {
        ensure_lengths(self.operator.input_len(), b, x)?;
        let Scratch { residual, decrement } = scratch;
        match (from, &self.relaxation) {
            (Start::Zero, Relaxation::Jacobi { jacobi: Jacobi { inverse, .. }, start, .. }) => {
                let weight = &self.weights(0).1;
                start.apply(start::Vectors { inverse, b, weight, x, residual, decrement })?;
            }
            (Start::Zero, _) => {
                residual.copy_from(b)?;
                x.fill(0.0)?;
                self.step(0, false, x, scratch)?;
            }
            (Start::Guess, _) => {
                self.operator.apply(x, residual)?;
                residual.axpby(1.0, b, -1.0)?;
                self.step(0, false, x, scratch)?;
            }
        }
        self.later_steps(x, scratch)
    }

    fn later_steps(&self, x: &mut Vector, scratch: &mut Scratch) -> Result<()> {
        for index in 1..self.degree {
            self.operator.apply_add(&scratch.decrement, &mut scratch.residual)?;
            self.step(index, false, x, scratch)?;
        }
        Ok(())
    }

    /// Takes step number `index`. If the last change `is_pending`, x has yet to get that too.
    fn step(
        &self,
        index: usize,
        is_pending: bool,
        x: &mut Vector,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { residual, decrement } = scratch;
        let (kept, weight) = &self.weights(index);
        match &self.relaxation {
            Relaxation::Jacobi { jacobi: Jacobi { inverse, .. }, step, .. } => {
                let is_pending = &is_pending;
                step.apply(step::Vectors {
                    inverse,
                    residual,
                    kept,
                    weight,
                    is_pending,
                    x,
                    decrement,
                })?;
            }
            // The decrement is `decay` W `sum`. With the decay kept apart, the inverses add straight into the sum.
            Relaxation::Schwarz { schwarz, advance } => {
                if is_pending {
                    x.axpy(-1.0, decrement)?;
                }
                let sum = &mut *schwarz.sum.lock();
                let decay: &f64 = &(1..=index).map(|step| self.weights(step).0).product();
                schwarz.weigh(-weight / decay, residual, decrement)?;
                match index {
                    0 => schwarz.inverse.operator.apply(decrement, sum)?,
                    _ => schwarz.inverse.operator.apply_add(decrement, sum)?,
                }
                advance.apply(advance::Vectors {
                    scale: &schwarz.scale,
                    sum,
                    decay,
                    x,
                    out: decrement,
                })?;
            }
        }
        Ok(())
    }

    /// xᵀ A x for another operator, by way of the smoother's scratch.
    pub(super) fn energy(&self, operator: &Operator, x: &Vector) -> Result<f64> {
        let image = &mut self.scratch.lock().residual;
        operator.apply(x, image)?;
        Ok(x.dot(image)?)
    }

    fn estimate(&mut self) -> Result<()> {
        let Scratch { residual, decrement } = self.scratch.get_mut();
        let mut third = Vector::blank(residual.backend(), residual.len())?;
        let scratch = [&mut third, residual, decrement];
        self.largest =
            SAFETY * largest_eigenvalue(&self.operator, self.relaxation.inverse(), scratch)?;
        Ok(())
    }

    /// The weights of the last change, and of the scaled residual, in a step's change.
    fn weights(&self, step: usize) -> (f64, f64) {
        let k = step as f64;
        let kept = (2.0 * k - 1.0).max(0.0) / (2.0 * k + 3.0);
        (kept, (8.0 * k + 4.0) / (2.0 * k + 3.0) / self.largest)
    }
}

impl Relaxation {
    fn inverse(&mut self) -> &mut dyn Preconditioner {
        match self {
            Self::Jacobi { jacobi, .. } => jacobi,
            Self::Schwarz { schwarz, .. } => schwarz,
        }
    }
}

impl LinearOperator for Chebyshev {
    fn apply(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        self.smooth_from(Start::Zero, b, x, &mut self.scratch.lock())
    }
}

impl Preconditioner for Chebyshev {
    fn update(&mut self) -> Result<()> {
        self.relaxation.inverse().update()?;
        self.estimate()
    }
}

/// The first step from x = 0.
#[qfunction]
fn start(
    inverse: Stored<f64>,
    b: Stored<f64>,
    weight: &f64,
    x: &mut Stored<f64>,
    residual: &mut Stored<f64>,
    decrement: &mut Stored<f64>,
) {
    x.0 = *weight * inverse.0 * b.0;
    residual.0 = b.0;
    decrement.0 = -x.0;
}

#[qfunction]
fn step(
    inverse: Stored<f64>,
    residual: Stored<f64>,
    kept: &f64,
    weight: &f64,
    is_pending: &bool,
    x: &mut State<f64>,
    decrement: &mut State<f64>,
) {
    if *is_pending {
        x.0 -= decrement.0;
    }
    // Before a first step the vector may hold anything.
    let momentum = if *kept == 0.0 { 0.0 } else { *kept * decrement.0 };
    decrement.0 = momentum - *weight * inverse.0 * residual.0;
    x.0 -= decrement.0;
}

#[qfunction]
fn advance(scale: Stored<f64>, sum: Stored<f64>, decay: &f64, x: &mut State<f64>) -> Stored<f64> {
    let decrement = *decay * scale.0 * sum.0;
    x.0 -= decrement;
    Stored(decrement)
}

impl std::fmt::Debug for Chebyshev {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Chebyshev")
            .field("degree", &self.degree)
            .field("largest", &self.largest)
            .finish_non_exhaustive()
    }
}
