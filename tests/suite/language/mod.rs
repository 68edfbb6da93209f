//! What tracing makes of a QFunction. The conformance crate tests what the language means.

mod messages;
#[allow(dead_code, reason = "the conformance crate uses the rest")]
#[path = "../../../conformance/src/language/points.rs"]
mod points;
mod tracing;

use points::*;
