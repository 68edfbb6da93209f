//! From an operator to an answer.
//!
//! [`Solver`] solves a linear or a nonlinear problem in one call, and chooses how. The rest are its parts,
//! for those who want to choose. A [`Krylov`] method solves with any [`LinearOperator`], given another that
//! approximates its inverse: [`Jacobi`], [`BlockJacobi`], [`Chebyshev`], [`Multigrid`], a sparse [`Direct`]
//! solver, or a [`FieldSplit`] of those. [`Newton`] wraps both for a nonlinear operator, and steps through
//! loads.

mod amg;
mod choice;
mod convergence;
mod cost;
mod direct;
mod krylov;
mod monitor;
mod newton;
mod precondition;
mod problem;
pub(crate) mod recover;
mod solver;
mod traits;

use quadrille_core::{Operator, Vector};
use quadrille_mesh::error::ensure_size;

pub use choice::Method;
pub use direct::Direct;
pub use krylov::Krylov;
pub use newton::{LoadStep, Newton};

pub use precondition::{BlockJacobi, Chebyshev, FieldSplit, Jacobi, Multigrid, Schwarz};
pub use problem::Unknowns;
pub use quadrille_mesh::error::{Progress, Report};
pub use solver::{Solver, linear};
pub use traits::{LinearOperator, Preconditioner};

use crate::{Error, FunctionSpace, Result};

/// Checks that `space` is the operator's own, as far as its length and fixed entries show.
fn ensure_on(operator: &Operator, space: &FunctionSpace) -> Result<()> {
    let from = operator.input_len();
    let to = operator.output_len();
    let len = space.len();
    let is_free = |entry: &&usize| operator.fixed_entries().binary_search(entry).is_err();
    Err(Error::bad_space(if [from, to] != [len; 2] {
        format!(
            "an operator from {from} entries to {to} is not on a space of {len} unknowns; give the \
             space of its active fields, or for stacked unknowns give `Solver::new` an array of all \
             their spaces, or make a `FieldSplit` from an operator on each"
        )
    } else if space.fixed_entries() != operator.fixed_entries()
        && let Some(entry) = space.fixed_entries().iter().find(is_free)
    {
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
