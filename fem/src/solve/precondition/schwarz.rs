//! Overlapping Schwarz, with each element inverted by fast diagonalisation.

use parking_lot::Mutex;
use quadrille_core::field::{State, Stored};
use quadrille_core::{Assembler, Operator, Pointwise, Precision, Vector, qfunction};
use quadrille_levels::{ElementInverse, Stiffness};

use crate::solve::{LinearOperator, Preconditioner, ensure_lengths, ensure_on};
use crate::{Error, FunctionSpace, Result};

/// The sum of the approximate inverses of the elements' matrices, for a symmetric positive definite operator on an H¹
/// space of lines, quadrilaterals or hexahedra.
///
/// Each component on each element is modelled by a mass term and a stiffness along each reference direction, which
/// are measured from the operator. That model is inverted exactly, at less than the cost of an apply, and scaled to the
/// operator's own diagonal. So stretched cells, anisotropy along their axes and jumps between them do it no harm, as
/// the first two do to [`Jacobi`](crate::solve::Jacobi). [`Multigrid`](crate::solve::Multigrid) smooths with it where they occur.
pub struct Schwarz {
    /// Absent where its owner measures the stiffness, which several orders share.
    stiffness: Option<Stiffness>,
    pub(super) inverse: ElementInverse,
    diagonal: Assembler,
    /// W, where the preconditioner is W (Σ inverses) W.
    pub(super) scale: Vector,
    weigh: Pointwise,
    rescale: Pointwise,
    /// Gets the sum of the inverses.
    pub(super) sum: Mutex<Vector>,
}

impl Schwarz {
    /// The preconditioner of a linear operator on `space`.
    pub fn new(operator: &Operator, space: &FunctionSpace) -> Result<Self> {
        if !Self::suits(space) {
            return Err(Error::bad_space(
                "`Schwarz` needs an H¹ space on lines, quadrilaterals or hexahedra; use `Jacobi`",
            ));
        }
        ensure_on(operator, space)?;
        let space = space.constrained_as(operator)?;
        let stiffness =
            Stiffness::new(&operator.linear_part()?, space.space(), space.mesh().dimension())?;
        let mut schwarz = Self::before_update(
            &space,
            Assembler::diagonal(operator)?,
            &stiffness,
            Precision::Double,
        )?;
        schwarz.stiffness = Some(stiffness);
        schwarz.update().map(|()| schwarz)
    }

    pub(super) fn suits(space: &FunctionSpace) -> bool {
        space.is_continuous() && space.mesh().blocks().iter().all(|block| block.cell().is_tensor())
    }

    /// One that has no values until it is updated, after its owner has refilled the `stiffness`.
    pub(super) fn before_update(
        space: &FunctionSpace,
        diagonal: Assembler,
        stiffness: &Stiffness,
        precision: Precision,
    ) -> Result<Self> {
        let backend = space.backend();
        Ok(Self {
            stiffness: None,
            inverse: ElementInverse::new(stiffness, backend, space.space(), precision)?,
            diagonal,
            scale: Vector::blank(backend, space.len())?,
            weigh: Pointwise::new(backend, &weigh::qfunction()?)?,
            rescale: Pointwise::new(backend, &rescale::qfunction()?)?,
            sum: Mutex::new(Vector::blank(backend, space.len())?),
        })
    }

    /// y = `weight` W x
    pub(super) fn weigh(&self, weight: f64, x: &Vector, y: &mut Vector) -> Result<()> {
        Ok(self.weigh.apply(weigh::Vectors { scale: &self.scale, x, weight: &weight, out: y })?)
    }
}

impl LinearOperator for Schwarz {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        ensure_lengths(self.scale.len(), x, y)?;
        let sum = &mut *self.sum.lock();
        self.weigh(1.0, x, y)?;
        self.inverse.operator.apply(y, sum)?;
        self.weigh(1.0, sum, y)
    }
}

impl Preconditioner for Schwarz {
    fn update(&mut self) -> Result<()> {
        if let Some(stiffness) = &self.stiffness {
            stiffness.refill()?;
        }
        self.diagonal.assemble(&mut self.scale)?;
        let model = self.sum.get_mut();
        self.inverse.inverse_diagonal.evaluate_into(model)?;
        Ok(self.rescale.apply(rescale::Vectors { model, diagonal: &mut self.scale })?)
    }
}

/// Turns the operator's diagonal into W.
#[qfunction]
fn rescale(model: Stored<f64>, diagonal: &mut State<f64>) {
    let product = model.0 * diagonal.0;
    diagonal.0 = if product == 0.0 { 1.0 } else { product.sqrt().recip() };
}

#[qfunction]
fn weigh(scale: Stored<f64>, x: Stored<f64>, weight: &f64) -> Stored<f64> {
    Stored(*weight * scale.0 * x.0)
}

impl std::fmt::Debug for Schwarz {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Schwarz").field("len", &self.scale.len()).finish_non_exhaustive()
    }
}
