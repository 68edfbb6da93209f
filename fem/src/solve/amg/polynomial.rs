//! Levels that run on a device or span ranks, smoothed by a Chebyshev polynomial.

use parking_lot::Mutex;
use quadrille_amg::Matrix;
use quadrille_core::{Operator, Relaxation, Vector};

use super::product::Product;
use crate::Result;
use crate::solve::precondition::cycle::{Level, Start};
use crate::solve::precondition::spectrum::largest_eigenvalue;
use crate::solve::{Chebyshev, LinearOperator, Preconditioner};

/// It is even, so that steps to and fro between two vectors end in the first.
const DEGREE: usize = 4;

/// How far above its estimate the largest eigenvalue is taken to be.
const SAFETY: f64 = 1.1;

pub(super) struct PolynomialLevel {
    pub smoother: Smoother,
    pub prolongation: Product,
    pub restriction: Product,
}

impl Level for PolynomialLevel {
    fn descend(
        &self,
        b: &Vector,
        x: &mut Vector,
        start: Start,
        coarse_b: &mut Vector,
    ) -> Result<()> {
        let Smoother { kind, scratch } = &self.smoother;
        let residual = &mut *scratch.lock();
        kind.smooth(b, x, start, residual)?;
        kind.residual(b, x, residual)?;
        self.restriction.apply(residual, coarse_b)
    }

    fn ascend(&self, b: &Vector, x: &mut Vector, coarse_x: &mut Vector) -> Result<()> {
        let Smoother { kind, scratch } = &self.smoother;
        self.prolongation.apply_add(coarse_x, x)?;
        kind.smooth(b, x, Start::Guess, &mut scratch.lock())
    }
}

pub(super) struct Smoother {
    kind: Kind,
    scratch: Mutex<Vector>,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each level")]
enum Kind {
    /// The finest level can apply the operator that was assembled.
    MatrixFree(Box<Chebyshev>, Operator),
    Assembled(Box<Assembled>),
}

/// The same polynomial as [`Chebyshev`]'s, with each step inside the product's kernel.
struct Assembled {
    matrix: Product,
    /// The inverse of the diagonal.
    scales: Vector,
    /// The estimate of the largest eigenvalue of D⁻¹A.
    radius: f64,
}

impl Smoother {
    pub fn matrix_free(operator: &Operator) -> Result<Self> {
        let smoother = Box::new(Chebyshev::new(operator, DEGREE)?);
        let scratch = Mutex::new(Vector::zeros(operator.backend(), operator.output_len())?);
        Ok(Self { kind: Kind::MatrixFree(smoother, operator.linear_part()?), scratch })
    }

    /// `product` is that of `matrix`.
    pub fn new(product: Product, matrix: &Matrix) -> Result<Self> {
        let zeros = || Vector::zeros(&product.backend, matrix.unknowns());
        let mut scratch = zeros()?;
        let mut assembled = Box::new(Assembled { scales: zeros()?, matrix: product, radius: 1.0 });
        assembled.measure(matrix, &mut scratch)?;
        Ok(Self { kind: Kind::Assembled(assembled), scratch: Mutex::new(scratch) })
    }

    pub fn refill(&mut self, matrix: &Matrix) -> Result<()> {
        match &mut self.kind {
            Kind::MatrixFree(smoother, _) => smoother.update(),
            Kind::Assembled(assembled) => {
                assembled.matrix.refill(matrix)?;
                assembled.measure(matrix, self.scratch.get_mut())
            }
        }
    }

    pub fn spectral_radius(&self) -> f64 {
        match &self.kind {
            Kind::MatrixFree(smoother, _) => smoother.spectral_radius(),
            Kind::Assembled(assembled) => assembled.radius,
        }
    }
}

impl Kind {
    fn smooth(&self, b: &Vector, x: &mut Vector, start: Start, scratch: &mut Vector) -> Result<()> {
        match (self, start) {
            (Self::MatrixFree(smoother, _), Start::Zero) => smoother.apply(b, x),
            (Self::MatrixFree(smoother, _), Start::Guess) => smoother.smooth(b, x),
            (Self::Assembled(assembled), _) => assembled.smooth(b, x, start, scratch),
        }
    }

    fn residual(&self, b: &Vector, x: &Vector, residual: &mut Vector) -> Result<()> {
        match self {
            Self::MatrixFree(_, operator) => {
                operator.apply(x, residual)?;
                Ok(residual.axpby(1.0, b, -1.0)?)
            }
            Self::Assembled(assembled) => {
                let terms =
                    Relaxation { weight: 1.0, x: Some(x), b: Some(b), ..Relaxation::default() };
                assembled.matrix.relax(terms, residual)
            }
        }
    }
}

impl Assembled {
    /// Finds the scales and the radius.
    fn measure(&mut self, matrix: &Matrix, scratch: &mut Vector) -> Result<()> {
        for (scale, &entry) in self.scales.write()?.iter_mut().zip(&*matrix.diagonal()?) {
            *scale = if entry == 0.0 { 0.0 } else { entry.recip() };
        }
        let zeros = || Vector::zeros(&self.matrix.backend, matrix.unknowns());
        let vectors = [scratch, &mut zeros()?, &mut zeros()?];
        self.radius = largest_eigenvalue(&self.matrix, &InverseDiagonal(self), vectors)?;
        Ok(())
    }

    /// Each step writes the next iterate over the last but one.
    fn smooth(&self, b: &Vector, x: &mut Vector, start: Start, scratch: &mut Vector) -> Result<()> {
        let mut vectors = [x, scratch];
        for step in 0..DEGREE {
            let [current, next] = &mut vectors;
            let k = step as f64;
            let momentum = (2.0 * k - 1.0).max(0.0) / (2.0 * k + 3.0);
            // From zero, the first step has no iterate to read, and the second has only one.
            let known = if start == Start::Zero { step } else { step + 1 };
            let relaxation = Relaxation {
                kept: if known > 1 { -momentum } else { 0.0 },
                own: if known > 0 { 1.0 + momentum } else { 0.0 },
                weight: (8.0 * k + 4.0) / (2.0 * k + 3.0) / (SAFETY * self.radius),
                x: (known > 0).then_some(&**current),
                b: Some(b),
                scales: Some(&self.scales),
            };
            self.matrix.relax(relaxation, next)?;
            vectors.swap(0, 1);
        }
        Ok(())
    }
}

struct InverseDiagonal<'a>(&'a Assembled);

impl LinearOperator for InverseDiagonal<'_> {
    fn apply(&self, b: &Vector, x: &mut Vector) -> Result<()> {
        let scales = Some(&self.0.scales);
        self.0
            .matrix
            .relax(Relaxation { weight: 1.0, b: Some(b), scales, ..Relaxation::default() }, x)
    }
}
