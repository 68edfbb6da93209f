//! Return values that are more than one field: a `Result`, and a struct of named outputs.

use std::any::{Any, TypeId, type_name};

use quadrille_base::{Error, Result};
use quadrille_ir::Parameters;

use super::entry::Ports;
use crate::QFunction;
use crate::trace::flow::require;
use crate::trace::traceable::{Traceable, leaves};
use crate::trace::twin::compare::ne;
use crate::trace::twin::integer::{Int, int};
use crate::trace::twin::result::Outcome;
use crate::trace::twin::text::texts;
use crate::trace::words::Sink;

/// A struct whose members are output fields.
#[diagnostic::on_unimplemented(
    message = "this function cannot be run, since it returns `{Self}`, whose members are not all output fields",
    label = "only a helper",
    note = "give each member a field type, such as `Value` or `Stored<f64>`"
)]
pub trait Outputs: Traceable {
    /// Declares each member, and hands its value over.
    fn output(ports: &mut Ports, twin: Self::Twin);
}

/// Puts what has been given for each of a function's arguments, by name, in their order.
pub fn in_order<T>(function: &QFunction, mut given: Vec<(&str, T)>) -> Result<Vec<T>> {
    let position = |name: &str| function.arguments().iter().position(|it| &*it.name == name);
    let refuse = |fault: String| {
        Error::bad_binding(format!(
            "`{}` {fault}; list each member of its result in `#[qfunction(outputs(..))]`",
            function.name()
        ))
    };
    if let Some((name, _)) = given.iter().find(|(name, _)| position(name).is_none()) {
        return Err(refuse(format!("has no output `{name}`")));
    }
    let mut outputs = function.arguments().iter().filter(|argument| argument.is_written());
    if let Some(output) = outputs.find(|it| given.iter().all(|(name, _)| *name != &*it.name)) {
        return Err(refuse(format!("also has the output `{}`", output.name)));
    }
    given.sort_by_key(|(name, _)| position(name));
    Ok(given.into_iter().map(|(_, value)| value).collect())
}

/// A `Result`, whatever its alias.
pub trait Fallible {
    type Error;
}

impl<T, E> Fallible for Result<T, E> {
    type Error = E;
}

/// The value of an `Ok`. An `Err` refuses the point.
pub fn accept<T, E: Traceable>(result: Result<T, E>) -> T {
    result.unwrap_or_else(|error| std::panic::panic_any(message(&error)))
}

/// The twin of [`accept`].
pub fn traced_accept<E: Traceable, T>(result: Outcome<T, E::Twin>) -> T {
    let is_text = [TypeId::of::<String>(), TypeId::of::<&str>()].contains(&TypeId::of::<E>());
    let cases = if is_text { (1..).zip(texts()).collect() } else { variant_messages::<E>() };
    let error = leaves(&result.error);
    for (number, message) in cases {
        require(result.is_ok | ne(Int::new(error[0]), int(number)), &message);
    }
    require(result.is_ok, &any_message::<E>());
    result.value
}

fn message<E: Traceable>(error: &E) -> String {
    let any: &dyn Any = error;
    let text = any.downcast_ref::<String>().map(String::as_str).or(any.downcast_ref().copied());
    if let Some(text) = text.filter(|text| !text.is_empty()) {
        return text.into();
    }
    let mut encoded = Parameters::default();
    Sink::fill(&mut encoded, &|sink| error.encode(sink));
    let mut cases = variant_messages::<E>().into_iter();
    let case = cases.find(|(number, _)| encoded.words[0] == *number as u64);
    case.map_or_else(any_message::<E>, |(_, message)| message)
}

/// For an enum, the first word and the message of each variant.
fn variant_messages<E: Traceable>() -> Vec<(i64, String)> {
    let case = |&(number, name): &(i64, &str)| (number, format!("it returned `Err({name})`"));
    E::VARIANTS.iter().map(case).collect()
}

fn any_message<E>() -> String {
    let path = type_name::<E>().split('<').next().unwrap_or_default();
    format!("it returned an `Err` of type `{}`", path.rsplit("::").next().unwrap_or(path))
}
