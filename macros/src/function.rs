//! Functions: the twin of a signature and a body, and the module that holds a free function's twin.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Block, ItemFn, Path, ReceiverKind, Safety, Signature, Type, Visibility};

use crate::body::Translator;
use crate::context::{Context, allow_lints, hidden, text};
use crate::names::twin_path;
use crate::types::typed_arguments;
use crate::{fields, types};

/// The arguments of the attribute.
#[derive(Default)]
pub struct Options {
    /// The function that gives this one's tangent.
    derivative: Option<Path>,
    /// Whether the arguments are fields, where the user has said.
    has_fields: Option<bool>,
}

impl Options {
    pub fn parse(context: &mut Context, tokens: TokenStream) -> Self {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| {
            if option.path.is_ident("derivative") {
                options.derivative = Some(option.value()?.parse()?);
            } else if option.path.is_ident("fields") || option.path.is_ident("helper") {
                options.has_fields = Some(option.path.is_ident("fields"));
            } else {
                return Err(
                    option.error("the options are `derivative = rule`, `fields` and `helper`")
                );
            }
            Ok(())
        });
        if let Err(error) = parser.parse2(tokens) {
            context.report(error);
        }
        options
    }
}

/// The parts of a function's twin.
pub struct Twin {
    receiver: Option<TokenStream>,
    /// The pattern and the type of each other argument.
    arguments: Vec<(TokenStream, TokenStream)>,
    output: TokenStream,
    body: TokenStream,
}

impl Twin {
    /// Translates a function. `label` names it in errors; `own_name` is a name that it may not call.
    pub fn new(
        context: &mut Context,
        signature: &Signature,
        block: &Block,
        label: &str,
        own_name: Option<&Ident>,
    ) -> Self {
        check_qualifiers(context, signature);
        let receiver = signature.receiver().map(|receiver| {
            if let ReceiverKind::Typed(_, ty) = &receiver.kind {
                context.refuse(ty, "write `self`, `&self` or `&mut self`");
            }
            receiver.to_token_stream()
        });
        let typed: Vec<_> = typed_arguments(signature).collect();
        let types: Vec<_> = typed.iter().map(|argument| context.twin_type(&argument.ty)).collect();
        let output = context.twin_output(&signature.output);
        let rt = context.runtime(Span::call_site());
        let mut translator = Translator::new(context, own_name);
        let (shapes, steps): (Vec<_>, Vec<_>) =
            typed.iter().map(|argument| translator.argument(&argument.pat)).unzip();
        let body = translator.function_body(block, &output);
        let call = hidden("call");
        if context.has_refused() {
            let arguments = vec![(quote!(_), context.placeholder()); typed.len()];
            return Self {
                receiver,
                arguments,
                output: context.placeholder(),
                body: quote!(loop {}),
            };
        }
        let body = quote! {
            use #rt::prelude::*;
            let #call = #rt::Call::enter(#label);
            #(#steps)*
            #call.leave(#body)
        };
        Self { receiver, arguments: shapes.into_iter().zip(types).collect(), output, body }
    }

    /// The twin as an item of an `impl` block.
    pub fn item(&self, name: &Ident, signature: &Signature) -> TokenStream {
        let Self { output, body, .. } = self;
        let (generics, _, bounds) = signature.generics.split_for_impl();
        let arguments = self.arguments.iter().map(|(shape, ty)| quote!(#shape: #ty));
        let arguments = self.receiver.iter().cloned().chain(arguments);
        quote!(fn #name #generics(#(#arguments),*) -> #output #bounds { #body })
    }

    /// Keeps the function whole in the IR, with `rule` as its derivative.
    fn with_rule(self, context: &Context, label: &str, rule: &Path) -> Self {
        let span = rule.span();
        let rt = context.runtime(rule.span());
        let numbered = |name: &str| -> Vec<_> {
            (0..self.arguments.len()).map(|index| hidden(&format!("{name}{index}"))).collect()
        };
        let values = numbered("value");
        let tangents = numbered("tangent");
        let result = hidden("result");
        let (shapes, types): (Vec<_>, Vec<_>) = self.arguments.into_iter().unzip();
        let output = self.output;
        let body = self.body;
        let rule = twin_path(rule);
        let body = quote_spanned! {span=>
            #rt::with_rule(
                #label,
                (#(#values,)*),
                |(#(#shapes,)*)| -> #output { #body },
                |(#(#values,)*), #result, (#(#tangents,)*)| #rule(#(#values,)* #result, #(#tangents),*),
            )
        };
        let arguments = values.iter().map(ToTokens::to_token_stream).zip(types).collect();
        Self { receiver: None, arguments, output, body }
    }
}

fn check_qualifiers(context: &mut Context, signature: &Signature) {
    context.check_generics(&signature.generics);
    if let Some(token) = signature.asyncness {
        context.refuse(token, "a QFunction has no `async` code; compute the value directly");
    }
    if let Safety::Unsafe(token) = signature.safety {
        context.refuse(token, "a QFunction has no `unsafe` code; write it safely");
    }
}

/// A free function's twin, in a module of the same name, so that one `use` imports both.
///
/// Within a function's body a module cannot see the items around it. So it holds only names, and
/// everything that mentions the user's types is an `impl` outside it.
pub fn expand(context: &mut Context, options: &Options, function: &ItemFn) -> TokenStream {
    let ItemFn { vis, sig, block, .. } = function;
    if let Some(receiver) = sig.receiver() {
        context.refuse(receiver, "put `#[qfunction]` on the `impl` block, not on its methods");
        return TokenStream::new();
    }
    let name = &sig.ident;
    let label = text(&sig.ident);
    let inner_vis = from_child_module(vis);
    let is_runnable = options.has_fields.unwrap_or_else(|| fields::has_only_fields(sig));
    let has_names = options.has_fields.unwrap_or_else(|| fields::writes_a_field(sig));
    let entry = has_names.then(|| fields::Entry::new(context, sig, is_runnable));
    if options.derivative.is_some() {
        check_differentiable(context, sig);
    }
    let mut twin = Twin::new(context, sig, block, &label, Some(name));
    if let (Some(rule), false) = (&options.derivative, context.has_refused()) {
        twin = twin.with_rule(context, &label, rule);
    }
    let rule = options
        .derivative
        .as_ref()
        .filter(|_| !context.has_refused())
        .map(|rule| plain_rule(sig, rule));
    let twin = twin.item(&Ident::new("call", name.span()), sig);
    let allow = allow_lints();
    let (doc, names, definition) = match entry {
        Some(entry) => {
            let doc = format!(" The ways to use the QFunction [`{label}()`].");
            let doc = if is_runnable { quote!(#[doc = #doc]) } else { quote!(#[doc(hidden)]) };
            (doc, entry.names(context, &inner_vis), entry.definition(context))
        }
        None => (quote!(#[doc(hidden)]), TokenStream::new(), TokenStream::new()),
    };
    quote! {
        #doc
        #allow
        #vis mod #name {
            #[doc(hidden)]
            #inner_vis struct Twin;
            #names
        }

        #allow
        impl #name::Twin {
            #[doc(hidden)]
            #[cold]
            #vis #twin
            #rule
        }

        #definition
    }
}

/// A call of the rule as plain Rust, which nothing else makes: rustc would call it dead code.
fn plain_rule(signature: &Signature, rule: &Path) -> TokenStream {
    let (generics, _, bounds) = signature.generics.split_for_impl();
    let types: Vec<_> = typed_arguments(signature).map(|argument| &argument.ty).collect();
    let result = match &signature.output {
        syn::ReturnType::Type(_, ty) => ty.to_token_stream(),
        syn::ReturnType::Default => quote!(()),
    };
    quote_spanned! {rule.span()=>
        fn derivative #generics() #bounds {
            let _: fn(#(#types,)* #result, #(#types),*) -> #result = #rule;
        }
    }
}

fn check_differentiable(context: &mut Context, signature: &Signature) {
    for argument in typed_arguments(signature) {
        let is_value = match types::peel(&argument.ty) {
            Type::Reference(reference) => {
                reference.mutability.is_none() && !matches!(*reference.elem, Type::Slice(_))
            }
            ty => !matches!(ty, Type::ImplTrait(_)),
        };
        if !is_value {
            context.refuse(
                &argument.ty,
                "a helper with its own derivative takes values and shared references, and returns \
                 its results; it cannot take a `&mut`, a slice or a closure",
            );
        }
    }
}

/// The same visibility, as it is written one module further in.
fn from_child_module(visibility: &Visibility) -> TokenStream {
    match visibility {
        Visibility::Inherited => quote!(pub(super)),
        Visibility::Restricted(restricted) => match &restricted.path.segments[0].ident {
            first if first == "self" => quote!(pub(super)),
            first if first == "super" => {
                let path = &restricted.path;
                quote!(pub(in super::#path))
            }
            _ => visibility.to_token_stream(),
        },
        Visibility::Public(_) => visibility.to_token_stream(),
    }
}
