//! The QFunction language means what Rust means.

pub mod alone;
pub mod control;
pub mod failure;
mod points;
pub mod stored;
pub mod translating;
pub mod types;

use points::{agrees, apply};

/// Defines behaviours that check one function each with [`agrees`].
macro_rules! agree_with_plain_rust {
    ($($behaviour:ident: $function:expr $(, $parameter:expr)*;)*) => {
        $(pub fn $behaviour(backend: &quadrille::Backend) -> crate::harness::Outcome {
            super::agrees(backend, &$function?, &[$(&$parameter),*])
        })*
    };
}

use agree_with_plain_rust;
