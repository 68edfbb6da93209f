//! The library's error type.

use std::any::Any;
use std::sync::Arc;

/// The result of a fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, with the facts that are needed to mend it.
///
/// `Debug` prints what `Display` does, since that is what a `main` that returns an error shows.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No registered backend matches a resource string.
    #[error("no backend matches `{resource}`; did you mean `{nearest}`?")]
    #[non_exhaustive]
    UnknownResource {
        /// What was asked for.
        resource: String,
        /// The registered name that is spelt most like it.
        nearest: String,
    },

    /// A backend is registered, but this machine cannot run it.
    #[error("`{resource}` is not available: {reason}")]
    Unavailable {
        /// The backend's name.
        resource: String,
        /// What is missing, and how to supply it.
        reason: String,
    },

    /// A resource option or an environment variable has a name or value that is not understood.
    #[error("bad setting `{setting}`: expected {expected}")]
    BadSetting {
        /// The setting as it was written, `name=value`.
        setting: String,
        /// What is accepted.
        expected: String,
    },

    /// Two sizes that must agree do not.
    #[error("{what} is {found}, but {reason} {expected}")]
    SizeMismatch {
        /// The size at fault, as in "the length of field `u`".
        what: String,
        /// Its value.
        found: usize,
        /// What asks for another, as in "its restriction reads".
        reason: String,
        /// The value that is asked for.
        expected: usize,
    },

    /// A restriction addresses an entry beyond the end of its L-vector.
    #[error(
        "node {node} of element {element} reaches entry {entry}, but the vector has {len} entries; \
         offsets count from 0, and component c lies c component strides beyond its offset"
    )]
    #[non_exhaustive]
    OffsetOutOfRange {
        /// The first element at fault.
        element: usize,
        /// The node within that element.
        node: usize,
        /// The entry of its last component.
        entry: usize,
        /// The length of the L-vector.
        len: usize,
    },

    /// Data made on one backend was given to another.
    #[error(
        "{what} belongs to another backend (`{found}`) than the one in use (`{expected}`); \
         make both from one `Backend`, or copy it over with `Vector::to_backend`"
    )]
    WrongBackend {
        /// The data at fault.
        what: String,
        /// Its backend.
        found: String,
        /// The backend that was asked to use it.
        expected: String,
    },

    /// A QFunction refused at a point. The lowest failing element and point are given, of the first
    /// block or term of an operator that has one.
    #[error(
        "`{function}` failed at point {point} of element {element}{}: {message}",
        rank.map(|rank| format!(" on rank {rank}")).unwrap_or_default()
    )]
    #[non_exhaustive]
    PointFailure {
        /// The QFunction's name.
        function: String,
        /// Its message.
        message: String,
        /// The element, counted through the space's blocks; 0 for a QFunction applied alone.
        element: usize,
        /// The point within the element.
        point: usize,
        /// The rank that has the element, once the ranks have shared the failure.
        rank: Option<usize>,
    },

    /// A backend that watches for it found an entry that was never given a value.
    #[error(
        "entry {entry} of {what} was left unwritten; a write-only view does not keep the old values, \
         so fill it whole, or use `read_write`"
    )]
    Unwritten {
        /// The field or vector that was about to be read.
        what: String,
        /// The first such entry.
        entry: usize,
    },

    /// A QFunction could not be traced or differentiated.
    #[error("cannot translate `{function}`: {reason}")]
    #[non_exhaustive]
    Translation {
        /// The function's name.
        function: String,
        /// The cause, and what to write instead.
        reason: String,
    },

    /// A backend cannot run something that others can.
    #[error("`{resource}` cannot run `{function}`: {reason}")]
    Unsupported {
        /// The backend's name.
        resource: String,
        /// The kernel's name.
        function: String,
        /// The cause, and what to use instead.
        reason: String,
    },

    /// The device compiler rejected a kernel.
    #[error("compiling `{kernel}` with {options:?} failed:\n{log}")]
    Compilation {
        /// The kernel's name.
        kernel: String,
        /// The compiler's options.
        options: Vec<String>,
        /// The compiler's output.
        log: String,
        /// The text that was compiled.
        text: Arc<str>,
    },

    /// Memory could not be had. The backend stays usable.
    #[error(
        "cannot allocate {bytes} bytes of {place} memory; free some, or make the problem smaller"
    )]
    OutOfMemory {
        /// The size of the request.
        bytes: u128,
        /// `host`, or the device's name.
        place: String,
    },

    /// A size is beyond what the library handles.
    #[error("{what} is {found}, over the limit of {limit}")]
    Limit {
        /// The size at fault.
        what: String,
        /// Its value.
        found: u128,
        /// The largest value that is allowed.
        limit: u128,
    },

    /// A call into a vendor's library failed.
    #[error("{call} failed: {message}")]
    Driver {
        /// The vendor's function.
        call: String,
        /// The vendor's description of the fault.
        message: String,
    },

    /// Another rank of a parallel run has failed and stopped.
    #[error("on rank {rank}: {message}")]
    OnRank {
        /// The rank.
        rank: usize,
        /// Its error.
        message: String,
    },

    /// A check of the library's own work failed, before any of it ran.
    #[error(
        "Quadrille made a faulty kernel for `{function}`: {rule}; please report this, with the QFunction"
    )]
    #[non_exhaustive]
    Internal {
        /// The kernel's name.
        function: String,
        /// The rule that it breaks.
        rule: String,
    },

    /// A field or a parameter is bound to something that does not suit it, or is not bound.
    #[error("{message}")]
    #[non_exhaustive]
    BadBinding {
        /// The cause and the fix.
        message: String,
    },

    /// An element, a basis or a quadrature rule cannot be made as asked, or lacks what is asked of it.
    #[error("{message}")]
    #[non_exhaustive]
    BadElement {
        /// The cause and the fix.
        message: String,
    },

    /// A restriction or a space cannot be made as asked, or does not suit its use.
    #[error("{message}")]
    #[non_exhaustive]
    BadSpace {
        /// The cause and the fix.
        message: String,
    },

    /// Fixed entries, prescribed values or ties contradict each other, or do not suit their space.
    #[error("{message}")]
    #[non_exhaustive]
    BadConstraint {
        /// The cause and the fix.
        message: String,
    },

    /// Coordinates are missing, tangle a cell, or do not describe the cells that they are given for.
    #[error("{message}")]
    #[non_exhaustive]
    BadGeometry {
        /// The cause and the fix.
        message: String,
    },

    /// One space cannot be interpolated in another, or be its coarse space.
    #[error("{message}")]
    #[non_exhaustive]
    BadTransfer {
        /// The cause and the fix.
        message: String,
    },

    /// A sparsity pattern, or the structure of a matrix, is not what a call needs.
    #[error("{message}")]
    #[non_exhaustive]
    BadMatrix {
        /// The cause and the fix.
        message: String,
    },

    /// A call does not suit the way in which its data is spread over ranks, or the ranks disagree.
    #[error("{message}")]
    #[non_exhaustive]
    WrongRanks {
        /// The cause and the fix.
        message: String,
    },

    /// A call needs a linear operator, and was given an affine or a nonlinear one.
    #[error("{message}")]
    #[non_exhaustive]
    NotLinear {
        /// The cause and the fix.
        message: String,
    },

    /// A function's derivatives disagree with its differences.
    #[error("{message}")]
    #[non_exhaustive]
    WrongDerivative {
        /// The cause and the fix.
        message: String,
    },

    /// A `Shared` value is borrowed. The same call succeeds once that guard is dropped.
    #[error("{message}")]
    #[non_exhaustive]
    InUse {
        /// The cause and the fix.
        message: String,
    },

    /// An argument makes no sense, for a reason that no other variant covers.
    #[error("{message}")]
    Invalid {
        /// The cause and the fix.
        message: String,
    },

    /// An error of the `fem` layer, which `?` has brought here. `?` takes it back unchanged.
    #[error(transparent)]
    Other(OtherError),
}

impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// An error of a type that the core does not know.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct OtherError(Arc<dyn AnyError>);

trait AnyError: std::error::Error + Any + Send + Sync {}

impl<E: std::error::Error + Any + Send + Sync> AnyError for E {}

impl OtherError {
    /// Wraps an error.
    #[doc(hidden)]
    pub fn new(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self(Arc::new(error))
    }

    /// The error that was wrapped, if it has this type and no clone shares it.
    #[doc(hidden)]
    pub fn downcast<E: std::error::Error + Send + Sync + 'static>(self) -> Result<E, Self> {
        let any: Arc<dyn Any + Send + Sync> = self.0.clone();
        let Ok(own) = any.downcast::<E>() else { return Err(self) };
        drop(self);
        Arc::try_unwrap(own).map_err(|shared| Self(shared))
    }
}

// The crates above cannot write these variants as literals, since fields may be added to them.
#[doc(hidden)]
impl Error {
    pub fn point_failure(
        function: String,
        message: String,
        element: usize,
        point: usize,
        rank: Option<usize>,
    ) -> Self {
        Self::PointFailure { function, message, element, point, rank }
    }

    pub fn internal(function: &str, rule: String) -> Self {
        Self::Internal { function: function.into(), rule }
    }

    pub fn translation(function: String, reason: String) -> Self {
        Self::Translation { function, reason }
    }

    pub fn unknown_resource(resource: String, nearest: String) -> Self {
        Self::UnknownResource { resource, nearest }
    }

    pub fn offset_out_of_range(element: usize, node: usize, entry: usize, len: usize) -> Self {
        Self::OffsetOutOfRange { element, node, entry, len }
    }
}

/// Defines a constructor for each variant of an error type that holds only a message.
#[doc(hidden)]
#[macro_export]
macro_rules! message_constructors {
    ($($name:ident: $Variant:ident,)*) => {
        #[doc(hidden)]
        impl Error {$(
            pub fn $name(message: impl Into<String>) -> Self {
                Self::$Variant { message: message.into() }
            }
        )*}
    };
}

message_constructors! {
    bad_binding: BadBinding,
    bad_element: BadElement,
    bad_space: BadSpace,
    bad_constraint: BadConstraint,
    bad_geometry: BadGeometry,
    bad_transfer: BadTransfer,
    bad_matrix: BadMatrix,
    wrong_ranks: WrongRanks,
    not_linear: NotLinear,
    wrong_derivative: WrongDerivative,
    in_use: InUse,
    invalid: Invalid,
}

/// Checks that two sizes agree; the error reads "{what} is {found}, but {reason} {expected}".
pub fn ensure_size(
    what: impl std::fmt::Display,
    found: usize,
    reason: impl std::fmt::Display,
    expected: usize,
) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(Error::SizeMismatch { what: what.to_string(), found, reason: reason.to_string(), expected })
}

/// The product of `factors`, which `what` names if it exceeds `limit`.
#[doc(hidden)]
pub fn checked_product(
    what: impl std::fmt::Display,
    factors: &[usize],
    limit: usize,
) -> Result<usize> {
    let found =
        factors.iter().fold(1_u128, |product, &factor| product.saturating_mul(factor as u128));
    if found > limit as u128 {
        return Err(Error::Limit { what: what.to_string(), found, limit: limit as u128 });
    }
    Ok(found as usize)
}
