//! The error type of meshes, spaces, solvers and files.

mod report;

use std::path::{Path, PathBuf};

pub use report::{Progress, Report};

/// The result of a fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, with the facts that are needed to mend it.
///
/// `?` converts between this and the core's error, both ways. `Debug` prints what `Display` does, since
/// that is what a `main` that returns an error shows.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A vector, an operator or a backend failed, or a size is over a limit.
    #[error(transparent)]
    Core(quadrille_core::Error),

    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system reported.
        cause: std::io::Error,
    },

    /// A file is cut short, inconsistent, or not of the format asked for.
    #[error("{}{}: {cause}", path.display(), at.map(|at| format!(", {at}")).unwrap_or_default())]
    #[non_exhaustive]
    BadFile {
        /// The file.
        path: PathBuf,
        /// Where the fault shows, if it has one place.
        at: Option<FilePosition>,
        /// The fault.
        cause: String,
    },

    /// No group has a given name or tag.
    #[error("the mesh has no group `{name}`; {}", list_groups(nearest, groups))]
    #[non_exhaustive]
    UnknownGroup {
        /// What was asked for.
        name: String,
        /// The name that is spelt most like it, if any is close.
        nearest: Option<String>,
        /// A description of each group that exists.
        groups: Vec<String>,
    },

    /// The Jacobian determinant of a cell vanishes or changes sign.
    #[error(
        "cell {tag} is tangled: its Jacobian determinant runs from {least:.3e} to {greatest:.3e}; \
         check the order of its nodes, or untangle the mesh"
    )]
    #[non_exhaustive]
    TangledCell {
        /// The cell's tag in its file, or its index in the arrays that it came from.
        tag: u64,
        /// The least determinant that was found in it.
        least: f64,
        /// The greatest.
        greatest: f64,
    },

    /// An iteration ended short of its tolerance.
    #[error("{method} did not converge: {report}; {cause}")]
    #[non_exhaustive]
    NotConverged {
        /// The iteration's name.
        method: &'static str,
        /// The likely cause, and the fix.
        cause: String,
        /// Its residuals.
        report: report::Report,
    },

    /// A load could not be raised further, even in the shortest steps.
    #[error(
        "no solution was found beyond {} of the load, which may be all that the problem can bear; to go \
         on, prescribe the motion in place of the force. The last attempt ended so: {cause}",
        (reached * 1e6).round() / 1e6
    )]
    #[non_exhaustive]
    LoadLimit {
        /// The last fraction of the load that converged.
        reached: f64,
        /// Why the shortest step beyond it failed.
        cause: Box<Error>,
    },

    /// A preconditioner that needs a positive definite operator was given another.
    #[error(
        "this preconditioner needs a positive definite operator, and this one is not, or holds NaN; \
         use `Direct`, or let `Solver` choose"
    )]
    NotPositiveDefinite,

    /// An operator maps some field to zero, such as a constant or a rigid motion.
    #[error(
        "the problem has no single solution: nothing is fixed, or too little to hold every part \
         of the mesh in place; fix the field on a group of its `FunctionSpace`, or for a floating body \
         or a pressure that is known up to a constant, call `with_null_space`. Failing that, a nonlinear \
         law may have no stiffness at the first guess, or a stack's spaces may be an unstable pair"
    )]
    Singular,

    /// Cells, nodes or periodic faces do not make a mesh, or the mesh does not suit a call.
    #[error("{message}")]
    #[non_exhaustive]
    BadMesh {
        /// The cause and the fix.
        message: String,
    },

    /// A group cannot be made as asked, or holds nothing that a call can use.
    #[error("{message}")]
    #[non_exhaustive]
    BadGroup {
        /// The cause and the fix.
        message: String,
    },

    /// A point lies in no cell.
    #[error("{message}")]
    #[non_exhaustive]
    OutsideMesh {
        /// The cause and the fix.
        message: String,
    },

    /// A field, a name or a time cannot be written as asked.
    #[error("{message}")]
    #[non_exhaustive]
    BadOutput {
        /// The cause and the fix.
        message: String,
    },

    /// The load on a problem with a null space is not balanced, so it has no solution.
    #[error("{message}")]
    #[non_exhaustive]
    NoSolution {
        /// The cause and the fix.
        message: String,
    },

    /// An argument makes no sense, for a reason that no other variant covers.
    #[error("{message}")]
    #[non_exhaustive]
    Invalid {
        /// The cause and the fix.
        message: String,
    },

    /// The application's own code failed, as in its `LinearOperator`.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl From<quadrille_core::Error> for Error {
    fn from(error: quadrille_core::Error) -> Self {
        match error {
            quadrille_core::Error::Other(other) => other
                .downcast()
                .unwrap_or_else(|other| Self::Core(quadrille_core::Error::Other(other))),
            error => Self::Core(error),
        }
    }
}

impl From<Error> for quadrille_core::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Core(error) => error,
            error => Self::Other(quadrille_core::OtherError::new(error)),
        }
    }
}

/// A place in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FilePosition {
    /// A line of a text file, counted from 1.
    Line(usize),
    /// A byte of a binary file, counted from 0.
    Byte(usize),
}

impl std::fmt::Display for FilePosition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Byte(byte) => write!(f, "byte {byte}"),
        }
    }
}

impl Error {
    /// Wraps a message or an error of your own, for a solver to hand back to its caller.
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(error.into())
    }

    // The crates above cannot write these variants as literals, since fields may be added to them.
    #[doc(hidden)]
    pub fn bad_file(path: PathBuf, at: Option<FilePosition>, cause: String) -> Self {
        Self::BadFile { path, at, cause }
    }

    #[doc(hidden)]
    pub fn load_limit(reached: f64, cause: Box<Self>) -> Self {
        Self::LoadLimit { reached, cause }
    }

    #[doc(hidden)]
    pub fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

quadrille_base::message_constructors! {
    bad_mesh: BadMesh,
    bad_group: BadGroup,
    outside_mesh: OutsideMesh,
    bad_output: BadOutput,
    no_solution: NoSolution,
    invalid: Invalid,
}

// The faults that the core has variants for.
#[doc(hidden)]
impl Error {
    pub fn bad_binding(message: impl Into<String>) -> Self {
        Self::Core(quadrille_core::Error::bad_binding(message))
    }

    pub fn bad_constraint(message: impl Into<String>) -> Self {
        Self::Core(quadrille_core::Error::bad_constraint(message))
    }

    pub fn bad_geometry(message: impl Into<String>) -> Self {
        Self::Core(quadrille_core::Error::bad_geometry(message))
    }

    pub fn bad_space(message: impl Into<String>) -> Self {
        Self::Core(quadrille_core::Error::bad_space(message))
    }

    pub fn not_linear(message: impl Into<String>) -> Self {
        Self::Core(quadrille_core::Error::not_linear(message))
    }

    pub fn wrong_ranks(message: impl Into<String>) -> Self {
        Self::Core(quadrille_core::Error::wrong_ranks(message))
    }
}

/// Checks that `found` is at most `limit`; the error reads "{what} is {found}, over the limit".
#[doc(hidden)]
pub fn ensure_limit(what: impl std::fmt::Display, found: u128, limit: usize) -> Result<()> {
    let limit = limit as u128;
    if found > limit {
        return Err(quadrille_core::Error::Limit { what: what.to_string(), found, limit }.into());
    }
    Ok(())
}

/// The core's check that two sizes agree, with this crate's error.
#[doc(hidden)]
pub fn ensure_size(
    what: &str,
    found: usize,
    reason: impl std::fmt::Display,
    expected: usize,
) -> Result<()> {
    Ok(quadrille_core::ensure_size(what, found, reason, expected)?)
}

fn list_groups(nearest: &Option<String>, groups: &[String]) -> String {
    if groups.is_empty() {
        return "it has no groups at all (in Gmsh, define physical groups before saving)".into();
    }
    const LONGEST: usize = 50;
    let (listed, rest) = groups.split_at(groups.len().min(LONGEST));
    let rest = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    let hint = nearest.as_ref().map(|name| format!("did you mean `{name}`? ")).unwrap_or_default();
    format!("{hint}its groups are {}{rest}", listed.join(", "))
}
