//! What solvers ask of a matrix, and of a preconditioner.

use quadrille_core::{Operator, Vector};

use crate::Result;

/// A linear map between vectors of one length: a matrix, or an approximation of its inverse.
pub trait LinearOperator {
    /// y = A x
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()>;
}

/// An approximate inverse of an operator that may change, as a Jacobian does.
///
/// For a [`LinearOperator`] of your own that keeps nothing of the operator, an empty `impl` will do.
pub trait Preconditioner: LinearOperator {
    /// Catches up with the operator's present values.
    fn update(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether the operator may be indefinite though it is symmetric. A solver that chooses its own
    /// method then takes GMRES, with long restarts.
    #[doc(hidden)]
    fn is_for_saddle_points(&self) -> bool {
        false
    }
}

impl LinearOperator for Operator {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        Ok(Operator::apply(self, x, y)?)
    }
}

impl Preconditioner for Operator {}

impl<A: LinearOperator + ?Sized> LinearOperator for &A {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        A::apply(self, x, y)
    }
}

macro_rules! through {
    ($($pointer:ty),*) => {$(
        impl<A: LinearOperator + ?Sized> LinearOperator for $pointer {
            fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
                A::apply(self, x, y)
            }
        }

        impl<A: Preconditioner + ?Sized> Preconditioner for $pointer {
            fn update(&mut self) -> Result<()> {
                A::update(self)
            }

            fn is_for_saddle_points(&self) -> bool {
                A::is_for_saddle_points(self)
            }
        }
    )*};
}

through!(&mut A, Box<A>);
