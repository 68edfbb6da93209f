//! Names. The macro knows no types, so the spelling of a path decides what it is, and rustc where that is
//! not enough; see `trace::lookup`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, Path};

use super::Translator;
use super::analysis::peel;
use crate::context::{is_capitalised, text};
use crate::names::{associated_name, twin_path};
use crate::types;

/// Whether `path` is this variant of `Option` or `Result`, and not one of the user's with the same name.
pub fn is_standard_variant(path: &Path, variant: &str) -> bool {
    let (owner, name) = last_two(path);
    name == variant && matches!(&*owner, "" | "Option" | "Result")
}

/// Whether the path of a literal or a pattern is spelt as `Enum::Variant`.
pub fn is_variant(path: &Path) -> bool {
    last_two(path).0.starts_with(char::is_uppercase)
}

/// Whether `expr` is `Default::default()`.
pub fn is_untyped_default(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(call) if matches!(&*call.func, Expr::Path(function)
        if last_two(&function.path) == ("Default".into(), "default".into())))
}

/// The last two names of a path. The first is empty if there is only one.
pub fn last_two(path: &Path) -> (String, String) {
    let mut names = path.segments.iter().rev().map(|segment| text(&segment.ident));
    let name = names.next().unwrap_or_default();
    (names.next().unwrap_or_default(), name)
}

/// The twin of `Type::function`: a hidden function of the plain type, which leaves the type's
/// generic arguments to inference.
pub fn associated(path: &ExprPath) -> TokenStream {
    let mut path = path.clone();
    let last = path.path.segments.last_mut().expect("a path has a segment");
    last.ident = associated_name(&last.ident);
    path.into_token_stream()
}

impl Translator<'_> {
    pub(super) fn is_local(&self, path: &ExprPath) -> bool {
        path.qself.is_none()
            && path.path.get_ident().is_some_and(|name| self.locals.contains(&text(name)))
    }

    /// An argument or the value of a `let`, which alone may name a function.
    pub(super) fn passed(&mut self, expr: &Expr) -> TokenStream {
        match peel(expr) {
            Expr::Path(path) => self.path(path, true),
            Expr::Reference(syn::ExprReference { expr: target, mutability: None, .. })
                if let Expr::Path(path) = peel(target)
                    && !self.is_local(path)
                    && !last_two(&path.path).1.starts_with(char::is_uppercase) =>
            {
                let rt = self.runtime(path.span());
                let value = self.path(path, true);
                quote_spanned!(expr.span()=> &*#rt::keep(#value))
            }
            _ => self.expr(expr),
        }
    }

    /// A path that is not called: a variable, a constant, or a function that is passed to another.
    pub(super) fn path(&mut self, path: &ExprPath, may_be_function: bool) -> TokenStream {
        let last = path.path.segments.last().expect("a path has a segment");
        let (owner, name) = last_two(&path.path);
        let span = path.span();
        let rt = self.runtime(span);
        if self.is_local(path) {
            return match &self.receiver {
                Some(receiver) if name == "self" => {
                    let mut receiver = receiver.clone();
                    receiver.set_span(receiver.span().located_at(span));
                    receiver.into_token_stream()
                }
                _ => path.to_token_stream(),
            };
        }
        if is_standard_variant(&path.path, "None") {
            return quote_spanned!(span=> #rt::none());
        }
        if let Some(message) = types::refusal(&owner) {
            return self.refuse(path, message);
        }
        let is_size = self.context.parameters.constants.iter().any(|it| path.path.is_ident(it));
        let is_associated = path.qself.is_some() || is_variant(&path.path);
        if !may_be_function
            || is_size
            || is_capitalised(&last.ident)
            || is_associated && name.contains(char::is_uppercase)
        {
            return self.lift(path);
        }
        if let Some(function) = self.function(path) {
            return function;
        }
        if !last.arguments.is_none() {
            return twin_path(&path.path);
        }
        // A function has a module, whose `__constant` hides the import of the function itself.
        quote_spanned!(span=> ({
            use #rt::constant as __helper;
            use #path as __constant;
            {
                use #path as __helper;
                { use __helper::*; #rt::Item(__helper::Twin::call).traced_item(&__constant) }
            }
        }))
    }
}
