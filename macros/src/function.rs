//! Functions: the twin of a signature and a body, and the module that holds a free function's twin.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Block, Generics, ItemFn, Path, ReceiverKind, Safety, Signature, Type, Visibility};

use crate::body::Translator;
use crate::context::{Context, Owner, allow_lints, hidden, is_capitalised, text};
use crate::generics::{TwinGenerics, name_impl_types};
use crate::names::{call_name, twin_path};
use crate::types::typed_arguments;
use crate::{fields, types};

/// The arguments of the attribute.
#[derive(Default)]
pub struct Options {
    /// The function that gives this one's tangent.
    derivative: Option<Path>,
    /// Whether the arguments are fields, where the user has said.
    has_fields: Option<bool>,
    /// The members of the struct that it returns, where the user has listed them.
    outputs: Option<Vec<Ident>>,
}

impl Options {
    pub fn parse(context: &mut Context, tokens: TokenStream) -> Self {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| {
            if option.path.is_ident("derivative") {
                options.derivative = Some(option.value()?.parse()?);
            } else if option.path.is_ident("fields") || option.path.is_ident("helper") {
                options.has_fields = Some(option.path.is_ident("fields"));
            } else if option.path.is_ident("outputs") {
                let outputs = options.outputs.insert(Vec::new());
                option.parse_nested_meta(|member| {
                    outputs.push(member.path.require_ident()?.clone());
                    Ok(())
                })?;
            } else {
                return Err(option.error(
                    "the options are `derivative = rule`, `fields`, `helper` and `outputs(..)`",
                ));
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
#[derive(Clone)]
pub struct Twin {
    pub generics: TwinGenerics,
    /// Those of them that stand for an `impl Trait`.
    anonymous: Vec<Ident>,
    receiver: Option<TokenStream>,
    /// The pattern and the type of each other argument.
    arguments: Vec<(TokenStream, TokenStream)>,
    pub output: TokenStream,
    body: Option<TokenStream>,
}

impl Twin {
    /// Translates a function. `label` names it in errors.
    pub fn new(
        context: &mut Context,
        signature: &Signature,
        block: Option<&Block>,
        label: &str,
        owner: Owner,
    ) -> Self {
        context.scoped(|context| {
            let mut twin = Self::declare(context, signature, owner);
            if let Some(block) = block {
                twin.translate(context, signature, block, label, owner);
            }
            if context.has_refused() {
                twin.arguments.fill((quote!(_), context.placeholder()));
                twin.output = context.placeholder();
                twin.body = Some(quote!(loop {}));
            }
            twin
        })
    }

    fn declare(context: &mut Context, signature: &Signature, owner: Owner) -> Self {
        check_qualifiers(context, signature);
        let mut own = signature.generics.clone();
        let mut types: Vec<_> = typed_arguments(signature).map(|it| (*it.ty).clone()).collect();
        let anonymous = name_impl_types(&mut own, types.iter_mut());
        let mut generics = context.enter(&own);
        let arguments = types.iter().map(|ty| (quote!(_), context.twin_type(ty))).collect();
        let mut output = context.twin_output(&signature.output);
        let rt = context.runtime(Span::call_site());
        let name = hidden("self");
        let receiver = signature.receiver().map(|receiver| match (&receiver.kind, owner) {
            (ReceiverKind::Value, Owner::Trait) => quote!(mut #name: #rt::Twin<Self>),
            (ReceiverKind::Reference(_, lifetime, mutability), Owner::Trait) => {
                // Only `self` itself lends its lifetime to the result.
                let lifetime = lifetime.clone().unwrap_or_else(|| {
                    generics.own.params.insert(0, syn::parse_quote!('__self));
                    syn::parse_quote!('__self)
                });
                output = types::with_lifetime(output.clone(), &lifetime);
                quote!(#name: &#lifetime #mutability #rt::Twin<Self>)
            }
            (ReceiverKind::Typed(_, ty), _) => {
                context.refuse(ty, "write `self`, `&self` or `&mut self`");
                quote!(_: ())
            }
            _ => receiver.to_token_stream(),
        });
        // An `impl` that lacks the original is an error already, so its twin need not be one too.
        let body =
            (!types::has_token(output.clone(), "impl")).then(|| quote!(::core::unreachable!()));
        Self { generics, anonymous, receiver, arguments, output, body }
    }

    fn translate(
        &mut self,
        context: &mut Context,
        signature: &Signature,
        block: &Block,
        label: &str,
        owner: Owner,
    ) {
        let rt = context.runtime(Span::call_site());
        let mut translator = Translator::new(context, owner, &signature.ident);
        let mut steps = Vec::new();
        for (argument, (shape, _)) in typed_arguments(signature).zip(&mut self.arguments) {
            let (translated, step) = translator.argument(&argument.pat);
            *shape = translated;
            steps.push(step);
        }
        let is_opaque = types::has_token(self.output.clone(), "impl");
        let body = translator
            .function_body(block, &if is_opaque { quote!(_) } else { self.output.clone() });
        let methods = translator.method_fallbacks();
        let call = hidden("call");
        self.body = Some(quote! {
            use #rt::prelude::*;
            #methods
            let #call = #rt::Call::enter(#label);
            #(#steps)*
            #call.leave(#body)
        });
    }

    /// The twin as an item of an `impl` block or a trait.
    pub fn item(&self, context: &Context, name: &Ident) -> TokenStream {
        self.item_with(&self.generics.all(context), name)
    }

    fn item_with(&self, generics: &Generics, name: &Ident) -> TokenStream {
        let output = &self.output;
        let (generics, _, bounds) = generics.split_for_impl();
        let arguments = self.arguments.iter().map(|(shape, ty)| quote!(#shape: #ty));
        let arguments = self.receiver.iter().cloned().chain(arguments);
        let body = self.body.as_ref().map_or(quote!(;), |body| quote!({ #body }));
        quote!(fn #name #generics(#(#arguments),*) -> #output #bounds #body)
    }

    /// The type of each argument but `self`.
    pub fn types(&self) -> Vec<&TokenStream> {
        self.arguments.iter().map(|(_, ty)| ty).collect()
    }

    /// A variable for each of them.
    pub fn numbered(&self, name: &str) -> Vec<Ident> {
        (0..self.arguments.len()).map(|index| hidden(&format!("{name}{index}"))).collect()
    }

    /// A function with the same signature, which passes its arguments to `call`.
    pub fn forwarding(&self, call: impl FnOnce(&[Ident]) -> TokenStream) -> Self {
        let values = self.numbered("value");
        let arguments =
            values.iter().zip(self.types()).map(|(value, ty)| (quote!(#value), ty.clone()));
        Self { arguments: arguments.collect(), body: Some(call(&values)), ..self.clone() }
    }

    /// Keeps the function whole in the IR, with `rule` as its derivative.
    fn with_rule(self, context: &Context, label: &str, rule: &Path) -> Self {
        let span = rule.span();
        let rt = context.runtime(rule.span());
        let values = self.numbered("value");
        let tangents = self.numbered("tangent");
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
        Self { arguments, output, body: Some(body), ..self }
    }
}

fn check_qualifiers(context: &mut Context, signature: &Signature) {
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
    let entry =
        fields::Entry::new(context, function, options.has_fields, options.outputs.as_deref());
    if options.derivative.is_some() {
        check_differentiable(context, sig);
    }
    let mut twin = Twin::new(context, sig, Some(block), &label, Owner::Module);
    if let (Some(rule), false) = (&options.derivative, context.has_refused()) {
        twin = twin.with_rule(context, &label, rule);
    }
    let rule = options
        .derivative
        .as_ref()
        .filter(|_| !context.has_refused())
        .map(|rule| plain_rule(sig, rule));
    // The added type parameters are those of the `impl`, so that a turbofish lists only the user's.
    let twins: Vec<_> = twin.anonymous.iter().chain(&twin.generics.twins).collect();
    let mut own = twin.generics.own.clone();
    own.params = own.params.into_iter().take(sig.generics.params.len()).collect();
    let call = twin.item_with(&own, &Ident::new("call", name.span()));
    let (callee, capitalised) = as_constructor(context, function, &twin).unzip();
    let allow = allow_lints();
    let (doc, names, definition) = match entry {
        Some(entry) => {
            let doc = format!(" The ways to use the QFunction [`{label}()`].");
            let doc =
                if entry.is_documented() { quote!(#[doc = #doc]) } else { quote!(#[doc(hidden)]) };
            (doc, entry.names(context, &inner_vis), entry.definition(context))
        }
        None => (quote!(#[doc(hidden)]), TokenStream::new(), TokenStream::new()),
    };
    quote! {
        #doc
        #allow
        #vis mod #name {
            #[doc(hidden)]
            #inner_vis struct Twin<#(#twins),*>(#(#twins),*);
            #[doc(hidden)]
            pub const __constant: () = ();
            #callee
            #names
        }

        #allow
        impl<#(#twins),*> #name::Twin<#(#twins),*> {
            #[doc(hidden)]
            #[cold]
            #vis #call
            #rule
        }

        #capitalised
        #definition
    }
}

/// Lets a function whose name has a capital be called as a tuple struct's constructor is, since a caller
/// cannot tell them apart. Gives items for the function's module, and items to go beside it.
fn as_constructor(
    context: &Context,
    function: &ItemFn,
    twin: &Twin,
) -> Option<(TokenStream, TokenStream)> {
    let ItemFn { vis, sig, .. } = function;
    let name = Some(&sig.ident).filter(|name| is_capitalised(name))?;
    let inner_vis = from_child_module(vis);
    let generics = crate::generics::arguments(&sig.generics);
    let mut call =
        twin.forwarding(|values| quote!(#name::Twin::call::<#(#generics),*>(#(#values),*)));
    call.receiver = Some(quote!(self));
    let call = call.item(context, &call_name(twin.arguments.len(), name.span()));
    let allow = allow_lints();
    let inside = quote! {
        #[doc(hidden)]
        #inner_vis struct Callee;
        #[doc(hidden)]
        #inner_vis const traced_tuple: Callee = Callee;
    };
    Some((inside, quote!(#allow impl #name::Callee { #[doc(hidden)] #vis #call })))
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
                reference.mutability.is_none()
                    && !matches!(
                        types::peel(&reference.elem),
                        Type::Slice(_) | Type::TraitObject(_)
                    )
            }
            ty => !matches!(ty, Type::ImplTrait(_) | Type::FnPtr(_)),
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
