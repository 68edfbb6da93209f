//! What every stage shares: where the library is, and the refusals found so far.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

/// The state of one expansion.
pub struct Context {
    /// The name under which the user's crate knows the library.
    library: String,
    refusals: Vec<syn::Error>,
    pub parameters: Parameters,
}

/// The generic parameters that are in scope.
#[derive(Clone, Default)]
pub struct Parameters {
    /// Each type, and the parameter for its twin.
    pub types: Vec<(Ident, Ident)>,
    pub constants: Vec<Ident>,
    /// The name of the type that `Self` has been replaced by.
    pub owner: Option<Ident>,
}

impl Context {
    pub fn new() -> Self {
        let found =
            ["quadrille-core", "quadrille", "quadrille-language"].into_iter().find_map(|package| {
                crate_name(package).ok().map(|found| match found {
                    FoundCrate::Itself => package.replace('-', "_"),
                    FoundCrate::Name(name) => name,
                })
            });
        Self {
            library: found.unwrap_or_else(|| "quadrille".into()),
            refusals: Vec::new(),
            parameters: Parameters::default(),
        }
    }

    /// The path of the twin's run-time support. It takes `span`, so that rustc reports a fault in
    /// a generated call on the user's own tokens.
    pub fn runtime(&self, span: Span) -> TokenStream {
        let library = Ident::new(&self.library, span);
        quote_spanned!(span=> ::#library::__private)
    }

    /// Records that `tokens` are outside the language, and returns a placeholder for them.
    pub fn refuse(&mut self, tokens: impl ToTokens, message: &str) -> TokenStream {
        self.refusals.push(syn::Error::new_spanned(tokens, message));
        self.placeholder()
    }

    /// A type or an expression that rustc will say nothing more about, wherever it leads. Its length
    /// is the latest refusal again, and rustc prints equal errors once.
    pub fn placeholder(&self) -> TokenStream {
        let error = self.refusals.last().map(syn::Error::to_compile_error);
        quote!([(); #error])
    }

    /// Records a fault that a parser found.
    pub fn report(&mut self, error: syn::Error) {
        self.refusals.push(error);
    }

    /// Whether anything has been refused. Twins then get empty bodies, so that one mistake yields
    /// one error.
    pub fn has_refused(&self) -> bool {
        !self.refusals.is_empty()
    }

    pub fn into_errors(self) -> TokenStream {
        self.refusals.into_iter().map(syn::Error::into_compile_error).collect()
    }
}

/// Silences lints in generated code: the user's own copy already gets them.
pub fn allow_lints() -> TokenStream {
    quote! {
        #[allow(
            unused, nonstandard_style, private_interfaces, private_bounds, unreachable_pub,
            missing_debug_implementations, missing_copy_implementations, unused_qualifications,
            unused_results, non_shorthand_field_patterns,
            clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction
        )]
    }
}

/// The `#[cfg]`s among an item's attributes, which its twin must share.
pub fn conditions(attrs: &[syn::Attribute]) -> TokenStream {
    let conditions = attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    quote!(#(#conditions)*)
}

/// A variable of generated code, which the user's code cannot see or shadow.
pub fn hidden(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// Whether a name is spelt as types, variants and constants are.
pub fn is_capitalised(name: &Ident) -> bool {
    text(name).trim_start_matches('_').starts_with(char::is_uppercase)
}

/// A name without its `r#`.
pub fn text(name: &Ident) -> String {
    syn::ext::IdentExt::unraw(name).to_string()
}

/// What a function belongs to.
#[derive(Clone, Copy)]
pub enum Owner {
    /// A module. It may not call itself.
    Module,
    /// A type, whose twin has the method's twin.
    Type,
    /// A trait, or its `impl`. `Self` stays the plain type, so the receiver becomes an argument.
    Trait,
}
