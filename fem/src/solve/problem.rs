//! An equation and the settings for solving it, which [`Solver`](super::Solver) and [`Newton`](super::Newton) share.

use quadrille_core::{Operator, Precision, Space, Vector};
use quadrille_mesh::error::ensure_size;

use super::choice::LinearSolver;
use super::convergence::{Tolerance, on_all_ranks};
use super::ensure_on;
use super::monitor::Monitor;
use crate::{Error, FunctionSpace, Result};

/// Where the unknowns of a problem lie: in a `&FunctionSpace`, in an array of the function spaces that were
/// [stacked](Space::stack), or in a `&Space` of the core, stacked or not. Multigrid needs the first.
#[derive(Clone, Debug)]
pub struct Unknowns<'a>(Spaces<'a>);

#[derive(Clone, Debug)]
enum Spaces<'a> {
    Single(&'a FunctionSpace),
    /// Only the length of their vector.
    Other(usize),
}

impl<'a> From<&'a FunctionSpace> for Unknowns<'a> {
    fn from(space: &'a FunctionSpace) -> Self {
        Self(Spaces::Single(space))
    }
}

impl<'a, const N: usize> From<[&'a FunctionSpace; N]> for Unknowns<'a> {
    fn from(spaces: [&'a FunctionSpace; N]) -> Self {
        match spaces[..] {
            [space] => space.into(),
            _ => Self::of_length(spaces.iter().map(|space| space.len()).sum()),
        }
    }
}

impl From<&Space> for Unknowns<'_> {
    fn from(space: &Space) -> Self {
        Self::of_length(space.len())
    }
}

impl<'a> Unknowns<'a> {
    pub(super) fn of_length(len: usize) -> Self {
        Self(Spaces::Other(len))
    }

    pub(super) fn function_space(&self) -> Option<&'a FunctionSpace> {
        match self.0 {
            Spaces::Single(space) => Some(space),
            Spaces::Other(_) => None,
        }
    }
}

/// `operator`(u) = b
pub(super) struct Problem<'a> {
    pub operator: &'a Operator,
    pub unknowns: Unknowns<'a>,
    pub b: Option<&'a Vector>,
    pub tolerance: Tolerance,
    pub linear: LinearSolver<'a>,
    pub monitor: Monitor<'a>,
}

impl<'a> Problem<'a> {
    pub fn new(operator: &'a Operator, unknowns: Unknowns<'a>) -> Self {
        let linear = LinearSolver::new(unknowns.function_space());
        Self {
            operator,
            unknowns,
            b: None,
            tolerance: Tolerance::default(),
            linear,
            monitor: Monitor::default(),
        }
    }

    /// Checks that the operator, the space and the settings go together. Collective.
    pub fn check(&self) -> Result<()> {
        self.tolerance.check()?;
        ensure_double(self.operator)?;
        match self.unknowns.0 {
            Spaces::Single(space) => {
                ensure_on(self.operator, space)?;
                ensure_solvable(self.operator, self.b)?;
                ensure_same_values(self.operator, space)
            }
            Spaces::Other(len) => {
                let what = "the number of unknowns in the solver's spaces";
                ensure_size(what, len, "the operator's input has", self.operator.input_len())?;
                ensure_solvable(self.operator, self.b)
            }
        }
    }
}

/// Refuses an operator whose rounding would stall the solve. Collective.
fn ensure_double(operator: &Operator) -> Result<()> {
    let is_single = operator.precision().map(|precision| precision == Precision::Single);
    if on_all_ranks(operator.backend(), [f64::from(matches!(is_single, Ok(true)))])? != [0.0] {
        return Err(Error::invalid(
            "an operator in single precision is too rough to solve with; give the solver \
             `with_precision(Precision::Double)`, and it will use single precision where that is safe",
        ));
    }
    Ok(is_single.map(drop)?)
}

/// Checks that an operator is square, with rows of the identity for its constraints. Collective.
pub(super) fn ensure_solvable(operator: &Operator, b: Option<&Vector>) -> Result<()> {
    let len = operator.input_len();
    let faults = [
        operator.output_len() != len,
        !operator.has_identity_rows(),
        b.is_some_and(|b| b.len() != len),
    ];
    let anywhere = on_all_ranks(operator.backend(), faults.map(f64::from))?;
    let what = "the length of the output of an operator to solve with";
    ensure_size(what, operator.output_len(), "its input has", len)?;
    let what = "the length of the right-hand side";
    ensure_size(what, b.map_or(len, Vector::len), "the operator's unknowns are", len)?;
    match anywhere {
        [0.0, 0.0, 0.0] => Ok(()),
        [0.0, _, 0.0] => Err(Error::bad_constraint(
            "the operator's input and output have different constraints, so it has no single solution; \
             bind every active field to spaces with the same conditions",
        )),
        _ => Err(Error::wrong_ranks(
            "on another rank, the operator's or the right-hand side's lengths differ",
        )),
    }
}

/// Refuses an operator that was built before its space was given the values that it has now. Collective.
fn ensure_same_values(operator: &Operator, space: &FunctionSpace) -> Result<()> {
    let Some(values) = space.prescribed().filter(|values| !operator.heeds(values)) else {
        return Ok(());
    };
    let mut own = space.zeros()?;
    operator.complete(&mut own)?;
    let own = own.read()?;
    let values = values.read()?;
    let values = values.read()?;
    let differs = space.fixed_entries().iter().any(|&entry| own[entry] != values[entry]);
    if on_all_ranks(operator.backend(), [f64::from(differs)])? == [0.0] {
        return Ok(());
    }
    Err(Error::bad_constraint(
        "the operator does not have the space's prescribed values; build it on the space that \
         `with_prescribed` returned",
    ))
}

/// b − `operator`(0), which is the right-hand side for the linear part of an affine operator.
pub(super) fn constant_part(operator: &Operator, b: Option<&Vector>) -> Result<Vector> {
    let mut load = Vector::zeros(operator.backend(), operator.input_len())?;
    if !operator.is_linear()? {
        load = operator.applied(&load)?;
        load.scale(-1.0)?;
    }
    if let Some(b) = b {
        load.axpy(1.0, b)?;
    }
    Ok(load)
}
