//! Iterative solvers whose vectors stay where the backend computes.
//!
//! A [`Krylov`] method solves with any [`LinearOperator`], given another that approximates its
//! inverse: [`Jacobi`], [`BlockJacobi`], [`Chebyshev`], [`Multigrid`], or a [`FieldSplit`] of those.
//! [`Newton`] wraps both for a nonlinear operator. [`linear()`] chooses for you.

mod algebraic;
mod cg;
mod chebyshev;
mod choice;
mod fixed;
mod gmres;
mod inner;
mod jacobi;
mod krylov;
mod level;
mod linear;
mod multigrid;
mod newton;
mod report;
mod rounding;
mod spectrum;
mod split;
mod traits;

use quadrille_core::{Operator, Vector};

pub use chebyshev::Chebyshev;
pub use jacobi::{BlockJacobi, Jacobi};
pub use krylov::Krylov;
pub use linear::linear;
pub use multigrid::Multigrid;
pub use newton::{LoadStep, Newton};
pub use report::{Progress, Report};
pub use split::FieldSplit;
pub use traits::{LinearOperator, Preconditioner};

use crate::error::ensure_size;
use crate::{Error, FunctionSpace, Result};

/// Checks that `space` is the operator's own, as far as its length and fixed entries show.
fn ensure_on(operator: &Operator, space: &FunctionSpace) -> Result<()> {
    let (from, to, len) = (operator.input_len(), operator.output_len(), space.len());
    let is_free = |entry: &&usize| operator.fixed_entries().binary_search(entry).is_err();
    Err(Error::invalid(if [from, to] != [len; 2] {
        format!(
            "an operator from {from} entries to {to} is not on a space of {len} unknowns; give the \
             space of its active fields, or for stacked unknowns make a `FieldSplit` from an operator \
             on each unstacked space"
        )
    } else if let Some(entry) = space.fixed_entries().iter().find(is_free) {
        format!(
            "the space fixes unknown {entry} and the operator does not; build the operator on the space \
             that has the conditions"
        )
    } else {
        return Ok(());
    }))
}

/// Checks the vectors of a preconditioner on `len` unknowns.
fn ensure_lengths(len: usize, input: &Vector, output: &Vector) -> Result<()> {
    let reason = "the operator that it was made from has";
    ensure_size("the length of a preconditioner's input", input.len(), reason, len)?;
    ensure_size("the length of a preconditioner's output", output.len(), reason, len)
}

fn usual_preconditioner(a: &Operator, space: &FunctionSpace) -> Result<Box<dyn Preconditioner>> {
    if space.is_continuous() {
        Ok(Box::new(Multigrid::new(a, space)?))
    } else {
        Ok(Box::new(Jacobi::new(a)?))
    }
}
