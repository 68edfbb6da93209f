//! How generated items are named, and which of the user's names the macro knows.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::spanned::Spanned;
use syn::{Path, ReceiverKind, Signature};

use crate::context::text;

/// The field types whose generic arguments may be left out.
pub const WITH_DEFAULTS: &[&str] =
    &["Value", "Curl", "Div", "RefValue", "RefCurl", "RefDiv", "Weight", "Uniform", "Sum", "Max"];
/// Those that take a size.
const WITH_SIZES: &[&str] =
    &["Grad", "VectorGrad", "RefGrad", "RefVectorGrad", "Position", "Normal"];
/// Those that take a type.
pub const WITH_DATA: &[&str] = &["Stored", "PerElement", "State"];

pub fn is_field_name(name: &str) -> bool {
    [WITH_DEFAULTS, WITH_SIZES, WITH_DATA].iter().any(|names| names.contains(&name))
}

/// The path of the twin of the free function at `path`.
pub fn twin_path(path: &Path) -> TokenStream {
    let mut module = path.clone();
    let last = module.segments.last_mut().expect("a path has a segment");
    let generics = std::mem::take(&mut last.arguments);
    quote_spanned!(path.span()=> #module::Twin::call #generics)
}

/// The name of the twin of the associated function `name`.
pub fn associated_name(name: &Ident) -> Ident {
    format_ident!("traced_{}", text(name), span = name.span())
}

/// A name as a const argument: its FNV-1a hash.
pub fn hash(name: &Ident) -> u64 {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    text(name).bytes().fold(0xcbf2_9ce4_8422_2325, mix)
}

/// Whether a standard trait is one that twins implement too.
pub fn is_operator(name: &str) -> bool {
    const OPERATORS: &[&str] = &[
        "Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr", "Neg", "Not",
        "Index", "IndexMut", "From",
    ];
    OPERATORS.contains(&name.trim_end_matches("Assign"))
}

/// The most arguments of a function whose name starts with a capital.
pub const MOST_CONSTRUCTOR_ARGUMENTS: usize = 8;

/// The method through which a name with a capital is called; see `trace::lookup`.
pub fn call_name(arguments: usize, span: proc_macro2::Span) -> Ident {
    format_ident!("traced_call{arguments}", span = span)
}

/// The name of the constant which says that the inherent function `name` is marked.
pub fn marker_name(name: &Ident) -> Ident {
    format_ident!("traced_receiver_of_{}", text(name))
}

/// How a function takes `self`, as a number other than 0.
pub fn receiver_code(signature: &Signature) -> u8 {
    match signature.receiver().map(|receiver| &receiver.kind) {
        None => 1,
        Some(ReceiverKind::Reference(_, _, None)) => 2,
        Some(ReceiverKind::Reference(..)) => 3,
        Some(_) => 4,
    }
}
