//! Calls of functions, constructors and methods.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, GenericArgument, Lit, Path, PathArguments};

use super::Translator;
use super::analysis::peel;
use super::name::{associated, is_untyped_default, last_two};
use crate::context::{Context, hidden, is_capitalised, text};
use crate::names::{
    MOST_CONSTRUCTOR_ARGUMENTS, call_name, hash, is_field_name, is_operator, twin_path,
};
use crate::types;

/// The most arguments of a call for which a missing attribute gets a message of our own.
const MOST_ARGUMENTS: usize = 12;

/// Why a standard method is outside the language, if it is.
fn method_refusal(call: &syn::ExprMethodCall) -> Option<&'static str> {
    Some(match &*text(&call.method) {
        "collect" | "to_vec" => "a QFunction cannot allocate; build an array with `array::from_fn`",
        "to_bits" => "a QFunction cannot see the bits of a float; use `as`, `floor` or `signum`",
        "clone_from" => "a QFunction must see every write; assign with `=`",
        _ => return None,
    })
}

impl Translator<'_> {
    pub(super) fn call(&mut self, call: &syn::ExprCall) -> TokenStream {
        let function = match peel(&call.func) {
            _ if is_untyped_default(&Expr::Call(call.clone())) => {
                let rt = self.runtime(call.span());
                return quote_spanned!(call.span()=> #rt::default());
            }
            Expr::Path(path) if self.is_local(path) => path.to_token_stream(),
            Expr::Path(path) if last_two(&path.path).1 == "default" && call.args.is_empty() => {
                return self.lift(call);
            }
            Expr::Path(path)
                if let Some(function) = capitalised(self.context, path, call.args.len()) =>
            {
                function
            }
            Expr::Path(path) => match self.function(path) {
                Some(function) => function,
                None if let Some(choice) = self.choice_call(&path.path, call) => return choice,
                None => match self.library_function(&path.path, call) {
                    Some(function) => function,
                    None => return self.helper_call(&path.path, call),
                },
            },
            _ => self.expr(&call.func),
        };
        let arguments = self.arguments(call);
        quote!(#function #arguments)
    }

    pub(super) fn arguments(&mut self, call: &syn::ExprCall) -> TokenStream {
        let arguments: Vec<_> = call.args.iter().map(|argument| self.passed(argument)).collect();
        quote_spanned!(call.paren_token.span.join()=> (#(#arguments),*))
    }

    /// The twin of the function at `path`, unless it is a free function of the user's.
    pub(super) fn function(&mut self, path: &ExprPath) -> Option<TokenStream> {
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
            ("" | "Result", "Ok" | "Err") => {
                let function = format_ident!("{}", name.to_lowercase(), span = span);
                let types = path.path.segments.iter().flat_map(types::type_arguments);
                let types: Vec<_> = types.map(|ty| self.context.twin_type(ty)).collect();
                quote_spanned!(span=> #rt::#function::<#(#types),*>)
            }
            ("String", "new") => quote_spanned!(span=> (|| #rt::text("").to_string())),
            ("Vec", _) => self.refuse(
                path,
                "a QFunction cannot allocate; use an array, or a `Vec` in a parameter",
            ),
            ("array" | "", "from_fn") => {
                let generics = self.twin_first_argument(&last.arguments);
                quote_spanned!(span=> #rt::from_fn #generics)
            }
            ("mem", "swap" | "replace")
            | ("iter", "zip" | "once" | "repeat" | "repeat_n" | "successors") => {
                quote_spanned!(span=> #rt::#function)
            }
            ("cmp" | "Ord", "min" | "max") if path.qself.is_none() => {
                quote_spanned!(span=> __library::#function::Twin::call)
            }
            _ if is_operator_function(&owner, &name) => {
                let mut path = path.clone();
                let arguments = path.path.segments.iter_mut().filter_map(|segment| {
                    match &mut segment.arguments {
                        PathArguments::AngleBracketed(generics) => Some(&mut generics.args),
                        _ => None,
                    }
                });
                let operands = arguments.flatten().filter_map(|argument| match argument {
                    GenericArgument::Type(ty) => Some(ty),
                    _ => None,
                });
                for ty in operands.chain(path.qself.as_mut().map(|qself| &mut *qself.ty)) {
                    *ty = syn::Type::Verbatim(self.context.twin_type(ty));
                }
                path.into_token_stream()
            }
            _ if types::is_scalar(&owner) => {
                let owner = format_ident!("{owner}", span = span);
                quote_spanned!(span=> <#rt::Twin<#owner>>::#function)
            }
            _ if path.qself.is_some() || owner.starts_with(char::is_uppercase) => associated(path),
            _ if is_capitalised(function) => constructor(path),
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
        let (inside, outside) =
            if takes_closure(call) { (arguments, quote!()) } else { (quote!(), arguments) };
        let missing = format_ident!("with{}", call.args.len(), span = span);
        quote_spanned!(span=> ({
            use #rt::missing::#missing as __helper;
            { use #path as __helper; __helper::Twin::call #inside }
        }) #outside)
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> TokenStream {
        let method = &call.method;
        let name = text(&call.method);
        if is_cast_of_literals(call) {
            return self.lift(call);
        }
        if let Some(message) = method_refusal(call) {
            self.refuse(method, message);
        }
        let mut indices = TokenStream::new();
        let receiver = self.place(&call.receiver, Some(&mut indices));
        let generics = match &call.turbofish {
            Some(generics) if name == "sum" || name == "product" => {
                self.twin_first_argument(&PathArguments::AngleBracketed(generics.clone()))
            }
            // A marked method's twin has one more parameter for each type.
            Some(generics) if name != "cast" => {
                let arguments = generics.args.iter();
                let twins = generics.args.iter().filter(|it| self.is_type(it)).map(|_| quote!(_));
                quote!(::<#(#arguments,)* #(#twins),*>)
            }
            generics => generics.to_token_stream(),
        };
        let arguments = match call.args.first() {
            Some(message @ Expr::Lit(syn::ExprLit { lit: Lit::Str(_), .. }))
                if name == "expect" =>
            {
                vec![message.to_token_stream()]
            }
            Some(Expr::Path(function)) if is_mapped(call, function) && !self.is_local(function) => {
                let value = hidden("mapped");
                vec![
                    self.expr(
                        &syn::parse_quote_spanned!(function.span()=> |#value| #function(#value)),
                    ),
                ]
            }
            _ => call.args.iter().map(|argument| self.passed(argument)).collect(),
        };
        if call.turbofish.is_none() && self.methods.iter().all(|(known, _)| known != method) {
            self.methods.push((method.clone(), call.args.len()));
        }
        let call = quote_spanned!(method.span()=> #receiver.#method #generics(#(#arguments),*));
        if indices.is_empty() { call } else { quote!(({ #indices #call })) }
    }

    /// Whether a generic argument is spelt as a type is, and not as a size.
    fn is_type(&self, argument: &GenericArgument) -> bool {
        match argument {
            GenericArgument::Type(syn::Type::Path(ty)) => {
                let parameters = &self.context.parameters;
                parameters.types.iter().any(|(plain, _)| ty.path.is_ident(plain))
                    || last_two(&ty.path).1.contains(char::is_lowercase)
                        && !parameters.constants.iter().any(|size| ty.path.is_ident(size))
            }
            GenericArgument::Type(ty) => !matches!(ty, syn::Type::Infer(_)),
            _ => false,
        }
    }

    /// Declares each method that has been called where rustc looks last; see `trace::lookup`.
    pub fn method_fallbacks(&self) -> Option<TokenStream> {
        let rt = self.runtime(Span::call_site());
        let methods = self.methods.iter().map(|(method, count)| {
            let name = hash(method);
            let mut method = method.clone();
            method.set_span(Span::call_site());
            let types: Vec<_> = (0..*count).map(|index| format_ident!("A{index}")).collect();
            let values: Vec<_> = (0..*count).map(|index| hidden(&format!("value{index}"))).collect();
            quote! {
                fn #method<T, R, #(#types),*>(&self, #(#values: #types),*) -> R
                where #rt::Host: #rt::Method<T, P, #name, Arguments = (#(#types,)*), Output = R>
                {
                    <#rt::Host as #rt::Method<T, P, #name>>::call(self.traced_receiver(), (#(#values,)*))
                }
            }
        });
        (!self.methods.is_empty()).then(|| {
            quote! {
                trait NotInTheQFunctionLanguage<P: #rt::Traceable>: #rt::Receiver<P> { #(#methods)* }
                impl<P: #rt::Traceable> NotInTheQFunctionLanguage<P> for dyn #rt::Receiver<P> {}
            }
        })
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

pub(super) fn takes_closure(call: &syn::ExprCall) -> bool {
    call.args.iter().any(|argument| match peel(argument) {
        Expr::Reference(reference) => matches!(peel(&reference.expr), Expr::Closure(_)),
        argument => matches!(argument, Expr::Closure(_)),
    })
}

/// Whether `owner::name` is spelt as `Add::add` or `MulAssign::mul_assign` is. Twins have those traits too.
fn is_operator_function(owner: &str, name: &str) -> bool {
    is_operator(owner) && owner.to_lowercase() == name.replace('_', "")
}

/// Whether a call is like `Vector2::new(1, -1).cast::<f64>()`, a constant that only starts as a matrix of integers.
fn is_cast_of_literals(call: &syn::ExprMethodCall) -> bool {
    let is_literal = |argument: &Expr| match argument {
        Expr::Unary(unary) => matches!(*unary.expr, Expr::Lit(_)),
        _ => matches!(argument, Expr::Lit(_)),
    };
    let Expr::Call(new) = peel(&call.receiver) else { return false };
    call.method == "cast"
        && call.turbofish.is_some()
        && call.args.is_empty()
        && matches!(&*new.func, Expr::Path(function) if last_two(&function.path).1 == "new")
        && new.args.iter().all(is_literal)
}

/// Whether `function` is a name with a capital that is passed to `map`, and so is no constant.
fn is_mapped(call: &syn::ExprMethodCall, function: &ExprPath) -> bool {
    matches!(&*text(&call.method), "map" | "map_err" | "and_then")
        && last_two(&function.path).1.starts_with(char::is_uppercase)
}

/// The twin of `Name` in `Name(..)`, where that could be a tuple struct or a function.
fn capitalised(context: &Context, path: &ExprPath, arguments: usize) -> Option<TokenStream> {
    let (owner, name) = last_two(&path.path);
    let last = path.path.segments.last()?;
    let is_known = is_field_name(&name) || matches!(&*name, "Some" | "Ok" | "Err");
    if !is_capitalised(&last.ident)
        || is_known
        || path.qself.is_some()
        || owner.starts_with(char::is_uppercase)
    {
        return None;
    }
    // With generic arguments only one form compiles, and the spelling must decide: `W::<3>`, `Pair::<3>`.
    if !last.arguments.is_none() || arguments > MOST_CONSTRUCTOR_ARGUMENTS {
        let is_self = context.parameters.owner.as_ref() == Some(&last.ident);
        let is_function = !is_self && (name.len() == 1 || name.contains('_'));
        return is_function.then(|| twin_path(&path.path));
    }
    let call = call_name(arguments, path.span());
    Some(quote_spanned!(path.span()=> #path::traced_tuple.#call))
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
