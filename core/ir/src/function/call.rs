//! What a call refers to.

use std::sync::Arc;

use crate::{Function, Parameters, Type};

/// A function of one point in Rust's own code: inputs in, outputs out. It refuses by panicking.
pub type Plain<'a> = Box<dyn FnMut(&[f64], &mut [f64]) + 'a>;

/// Writes a message from a word for each value that it shows.
pub type Formatter = Box<dyn Fn(&[u64]) -> String + Send + Sync>;

/// The user's function as rustc compiled it.
pub trait Native: Send + Sync {
    /// The function with its parameters decoded, ready to be called at many points.
    fn prepare<'a>(&'a self, parameters: &[&Parameters]) -> Plain<'a>;
}

/// Where a call's derivative comes from, in place of its body.
#[doc(hidden)]
pub enum Rule {
    /// From its inputs, its outputs and a tangent of each float input, this function gives a tangent
    /// of each float output. It has the same parameter arguments as the body.
    Tangent(Function),
    /// The call gives its first input, which changes as its second does.
    Model,
    /// The call gives its first inputs, which are a root of this function of all its inputs.
    Root(Function),
    /// The call gives its first input, which is a status. This writes its message from the others.
    Message(Formatter),
}

/// A function that is kept whole, because more is known of it than its body.
#[non_exhaustive]
pub struct Callee {
    /// The user's name for it.
    pub name: Arc<str>,
    /// The types of its outputs.
    pub outputs: Vec<Type>,
    /// Its IR. A host closure has none, and so runs only on the CPU.
    pub body: Option<Function>,
    /// Its Rust code, which an [`crate::Evaluator`] prefers. Inputs and outputs are all floats.
    #[doc(hidden)]
    pub native: Option<Box<dyn Native>>,
    /// Its own derivative.
    pub(crate) rule: Option<Rule>,
}

impl Callee {
    #[doc(hidden)]
    pub fn new(
        name: Arc<str>,
        outputs: Vec<Type>,
        body: Option<Function>,
        native: Option<Box<dyn Native>>,
        rule: Option<Rule>,
    ) -> Self {
        Self { name, outputs, body, native, rule }
    }
    /// A host closure that gives so many floats.
    #[doc(hidden)]
    pub fn of_host(name: &str, outputs: usize, native: Box<dyn Native>) -> Self {
        let outputs = vec![Type::Float; outputs];
        Self { name: name.into(), outputs, body: None, native: Some(native), rule: None }
    }
}

impl std::fmt::Debug for Callee {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Callee").field(&self.name).finish()
    }
}
