//! What tracing makes of a QFunction. The conformance crate tests what the language means.

mod generics;
mod messages;
mod names;
mod outputs;
#[allow(dead_code, reason = "the conformance crate uses the rest")]
#[path = "../../../conformance/src/language/points.rs"]
mod points;
mod tracing;
mod variants;

use points::*;

/// Defines behaviours that check one function each with [`agrees`].
macro_rules! agree_with_plain_rust {
    ($($behaviour:ident: $function:expr $(, $parameter:expr)*;)*) => {
        $(fn $behaviour(backend: &quadrille::Backend) -> crate::harness::Outcome {
            super::agrees(backend, &$function?, &[$(&$parameter),*])
        })*

        on_every_backend!($($behaviour),*);
    };
}

use agree_with_plain_rust;
