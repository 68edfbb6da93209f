//! What solvers ask of a matrix, and of a preconditioner.

use quadrille_core::{Operator, Vector};

use crate::Result;

/// A linear map between vectors of one length: a matrix, or an approximation of its inverse.
pub trait LinearOperator {
    /// y = A x
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()>;

    /// An operator with the same fields and constraints, if there is one. A Krylov method then judges each
    /// component in its own scale. Otherwise it takes all the unknowns to have the same units.
    fn unknowns_of(&self) -> Option<&Operator> {
        None
    }

    /// A number that changes if an apply turns it into another operator. Conjugate gradients then starts afresh.
    #[doc(hidden)]
    fn revision(&self) -> usize {
        0
    }
}

/// An approximate inverse of an operator that may change, as a Jacobian does.
///
/// For a [`LinearOperator`] of your own that keeps nothing of the operator, an empty `impl` will do.
pub trait Preconditioner: LinearOperator {
    /// Catches up with the operator's present values.
    fn update(&mut self) -> Result<()> {
        Ok(())
    }
}

impl LinearOperator for Operator {
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        Ok(Operator::apply(self, x, y)?)
    }

    fn unknowns_of(&self) -> Option<&Operator> {
        Some(self)
    }
}

impl Preconditioner for Operator {}

macro_rules! operator_through {
    ($($pointer:ty),*) => {$(
        impl<A: LinearOperator + ?Sized> LinearOperator for $pointer {
            fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
                A::apply(self, x, y)
            }

            fn unknowns_of(&self) -> Option<&Operator> {
                A::unknowns_of(self)
            }

            fn revision(&self) -> usize {
                A::revision(self)
            }
        }
    )*};
}

operator_through!(&A, &mut A, Box<A>);

impl<A: Preconditioner + ?Sized> Preconditioner for &mut A {
    fn update(&mut self) -> Result<()> {
        A::update(self)
    }
}

impl<A: Preconditioner + ?Sized> Preconditioner for Box<A> {
    fn update(&mut self) -> Result<()> {
        A::update(self)
    }
}
