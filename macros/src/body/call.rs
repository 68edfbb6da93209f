//! Names and calls. The macro knows no types, so the spelling of a path decides what it is.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, GenericArgument, Lit, Path, PathArguments};

use super::Translator;
use super::analysis::peel;
use crate::context::{is_capitalised, text};
use crate::names::{associated_name, is_field_name, twin_path};
use crate::types;

/// The most arguments of a call for which a missing attribute gets a message of our own.
const MOST_ARGUMENTS: usize = 12;

/// Whether `path` is this variant of `Option`, and not one of the user's with the same name.
pub fn is_option(path: &Path, variant: &str) -> bool {
    let (owner, name) = last_two(path);
    name == variant && matches!(&*owner, "" | "Option")
}

/// Whether `expr` is `Default::default()`.
pub fn is_untyped_default(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(call) if matches!(&*call.func, Expr::Path(function)
        if last_two(&function.path) == ("Default".into(), "default".into())))
}

/// The last two names of a path. The first is empty if there is only one.
fn last_two(path: &Path) -> (String, String) {
    let mut names = path.segments.iter().rev().map(|segment| text(&segment.ident));
    let name = names.next().unwrap_or_default();
    (names.next().unwrap_or_default(), name)
}

/// Why a standard method is outside the language, if it is.
fn method_refusal(call: &syn::ExprMethodCall) -> Option<&'static str> {
    Some(match &*text(&call.method) {
        "collect" | "to_vec" => "a QFunction cannot allocate; build an array with `array::from_fn`",
        "to_string" => "a QFunction has no text; use a field-less enum or an integer",
        "to_bits" => "a QFunction cannot see the bits of a float; use `as`, `floor` or `signum`",
        "clone_from" => "a QFunction must see every write; assign with `=`",
        _ => return None,
    })
}

impl Translator<'_> {
    fn is_local(&self, path: &ExprPath) -> bool {
        path.qself.is_none()
            && path.path.get_ident().is_some_and(|name| self.locals.contains(&text(name)))
    }

    /// A path that is not called: a variable, a constant, or a function passed to `map`.
    pub(super) fn path(&mut self, path: &ExprPath) -> TokenStream {
        let last = &path.path.segments.last().expect("a path has a segment").ident;
        if self.is_local(path) {
            path.to_token_stream()
        } else if is_option(&path.path, "None") {
            let rt = self.runtime(path.span());
            quote_spanned!(path.span()=> #rt::none())
        } else if let Some(message) = types::refusal(&last_two(&path.path).0) {
            self.refuse(path, message)
        } else if is_capitalised(last) {
            self.lift(path)
        } else {
            self.function(path).unwrap_or_else(|| twin_path(&path.path))
        }
    }

    pub(super) fn call(&mut self, call: &syn::ExprCall) -> TokenStream {
        let function = match peel(&call.func) {
            _ if is_untyped_default(&Expr::Call(call.clone())) => {
                return self.refuse(call, "name the type here, as in `Material::default()`");
            }
            Expr::Path(path) if self.is_local(path) => path.to_token_stream(),
            Expr::Path(path) if last_two(&path.path).1 == "default" && call.args.is_empty() => {
                return self.lift(call);
            }
            Expr::Path(path) => match self.function(path) {
                Some(function) => function,
                None => return self.helper_call(&path.path, call),
            },
            _ => self.expr(&call.func),
        };
        let arguments = self.arguments(call);
        quote!(#function #arguments)
    }

    fn arguments(&mut self, call: &syn::ExprCall) -> TokenStream {
        let arguments = self.exprs(&call.args);
        quote_spanned!(call.paren_token.span.join()=> (#(#arguments),*))
    }

    /// The twin of the function at `path`, unless it is a free function of the user's.
    fn function(&mut self, path: &ExprPath) -> Option<TokenStream> {
        let span = path.span();
        let rt = self.runtime(path.span());
        let (owner, name) = last_two(&path.path);
        let last = path.path.segments.last().expect("a path has a segment");
        let function = &last.ident;
        if let Some(message) = types::refusal(&owner) {
            return Some(self.refuse(path, message));
        }
        Some(match (&*owner, &*name) {
            ("" | "Option", "Some") => quote_spanned!(span=> #rt::some),
            (_, "Ok" | "Err") => self.refuse(path, types::refusal("Result").unwrap_or_default()),
            ("Vec", _) => self.refuse(
                path,
                "a QFunction cannot allocate; use an array, or a `Vec` in a parameter",
            ),
            ("array" | "", "from_fn") => {
                let generics = self.twin_first_argument(&last.arguments);
                quote_spanned!(span=> #rt::from_fn #generics)
            }
            ("mem", "swap" | "replace") | ("iter", "zip" | "once" | "repeat" | "repeat_n") => {
                quote_spanned!(span=> #rt::#function)
            }
            ("cmp", "min" | "max") => quote_spanned!(span=> #rt::Int::#function),
            _ if types::is_scalar(&owner) => {
                let owner = format_ident!("{owner}", span = span);
                quote_spanned!(span=> <#rt::Twin<#owner>>::#function)
            }
            _ if is_capitalised(function) => constructor(path),
            _ if path.qself.is_some() || owner.starts_with(char::is_uppercase) => associated(path),
            _ if self.function.is_some_and(|own| path.path.is_ident(own)) => {
                self.refuse(path, "a QFunction cannot call itself; write a loop")
            }
            _ => return None,
        })
    }

    /// A free function's twin is in the module of the same name. Where there is no such module,
    /// the name resolves to an outer one, whose function fails with advice.
    fn helper_call(&mut self, path: &Path, call: &syn::ExprCall) -> TokenStream {
        let span = path.span();
        let rt = self.runtime(path.span());
        let arguments = self.arguments(call);
        let has_generics = path.segments.iter().any(|segment| !segment.arguments.is_none());
        if has_generics || call.args.len() > MOST_ARGUMENTS {
            let function = twin_path(path);
            return quote!(#function #arguments);
        }
        // Outside the block, the arguments' temporaries live as long as in the original. But rustc
        // gives a closure the types of its arguments only where the callee is a plain path.
        let takes_closure = call.args.iter().any(|argument| match peel(argument) {
            Expr::Reference(reference) => matches!(peel(&reference.expr), Expr::Closure(_)),
            argument => matches!(argument, Expr::Closure(_)),
        });
        let (inside, outside) =
            if takes_closure { (arguments, quote!()) } else { (quote!(), arguments) };
        let missing = format_ident!("with{}", call.args.len(), span = span);
        quote_spanned!(span=> ({
            use #rt::missing::#missing as __helper;
            { use #path as __helper; __helper::Twin::call #inside }
        }) #outside)
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> TokenStream {
        let method = &call.method;
        let name = text(&call.method);
        if let Some(message) = method_refusal(call) {
            self.refuse(method, message);
        }
        let mut indices = TokenStream::new();
        let receiver = self.place(&call.receiver, Some(&mut indices));
        let generics = match &call.turbofish {
            Some(generics) if name == "sum" || name == "product" => {
                self.twin_first_argument(&PathArguments::AngleBracketed(generics.clone()))
            }
            generics => generics.to_token_stream(),
        };
        let arguments = match call.args.first() {
            Some(message @ Expr::Lit(syn::ExprLit { lit: Lit::Str(_), .. }))
                if name == "expect" =>
            {
                vec![message.to_token_stream()]
            }
            _ => self.exprs(&call.args),
        };
        let call = quote_spanned!(method.span()=> #receiver.#method #generics(#(#arguments),*));
        if indices.is_empty() { call } else { quote!(({ #indices #call })) }
    }

    /// A turbofish whose first argument is a type.
    fn twin_first_argument(&mut self, arguments: &PathArguments) -> TokenStream {
        if let PathArguments::AngleBracketed(generics) = arguments
            && let Some(GenericArgument::Type(ty)) = generics.args.first()
        {
            let ty = self.context.twin_type(ty);
            let others = generics.args.iter().skip(1);
            return quote!(::<#ty #(, #others)*>);
        }
        arguments.to_token_stream()
    }
}

/// The twin of a tuple struct's constructor.
fn constructor(path: &ExprPath) -> TokenStream {
    let mut path = path.path.clone();
    let last = path.segments.last_mut().expect("a path has a segment");
    // All field types share one twin, which one instance of each constructs.
    if is_field_name(&text(&last.ident)) {
        last.arguments = PathArguments::None;
    }
    quote_spanned!(path.span()=> #path::traced_tuple)
}

/// The twin of `Type::function`: a hidden function of the plain type, which leaves the type's
/// generic arguments to inference.
fn associated(path: &ExprPath) -> TokenStream {
    let mut path = path.clone();
    let last = path.path.segments.last_mut().expect("a path has a segment");
    last.ident = associated_name(&last.ident);
    path.into_token_stream()
}
