//! What ties a function's module to the function and to its twin.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{ReturnType, Type};

use super::Entry;
use super::signature::{DeclaredArgument, Role, success};
use crate::context::{Context, allow_lints, hidden, text};
use crate::generics::arguments;
use crate::types::peel;

impl Entry<'_> {
    /// The `impl`s that tie the module's names to the function and to its twin.
    pub fn definition(&self, context: &mut Context) -> TokenStream {
        if !self.is_runnable {
            return TokenStream::new();
        }
        let rt = context.runtime(Span::call_site());
        let (_, sizes) = self.generics();
        let name = &self.signature.ident;
        let label = text(name);
        let allow = allow_lints();
        let (generics, _, bounds) = self.generics.split_for_impl();
        let bounds = bounds.filter(|_| self.has_type_parameters());
        let parameter_types = self.parameters().map(|(index, ty)| {
            quote! {
                #allow
                impl #generics #rt::ParameterAt<#index> for #name::Instance<#sizes> #bounds {
                    type Type = #ty;
                }
            }
        });
        let (trace, prepare) = if context.has_refused() {
            (quote!(), quote!(::core::unreachable!()))
        } else {
            (self.trace(&rt), self.prepare(context))
        };
        let generics = context.scoped(|context| context.enter(&self.generics).all(context));
        let (generics, _, bounds) = generics.split_for_impl();
        let predicates = bounds.iter().flat_map(|bounds| &bounds.predicates);
        let conditions = self.conditions(&rt);
        let ports = hidden("ports");
        let parameters = hidden("parameters");
        quote! {
            #(#parameter_types)*

            #allow
            impl #generics #rt::Definition for #name::Instance<#sizes> where #(#predicates,)* #conditions {
                const NAME: &'static str = #label;

                fn trace(#ports: &mut #rt::Ports) {
                    #trace
                }

                fn prepare(#parameters: &[&#rt::Parameters]) -> #rt::Prepared<'static> {
                    #prepare
                }
            }
        }
    }

    /// That each field is one, where this depends on a type parameter or the function may be only a
    /// helper. The binder puts off the check until the function is run.
    fn conditions(&self, rt: &TokenStream) -> TokenStream {
        let mut conditions = TokenStream::new();
        if let Some(outputs) = &self.outputs {
            conditions.extend(quote!(for<'later> #outputs: #rt::Outputs,));
        } else if !self.has_type_parameters() {
            return conditions;
        }
        for (_, DeclaredArgument { role, ty, .. }) in &self.arguments {
            let bound = match role {
                Role::Input => quote!(InputField),
                Role::Mutable | Role::Result => quote!(OutputField),
                Role::Parameter | Role::Member => continue,
            };
            let parts = match peel(ty) {
                Type::Tuple(tuple) => tuple.elems.iter().collect(),
                _ => vec![ty],
            };
            conditions.extend(quote!(#(for<'later> #parts: #rt::field::#bound,)*));
        }
        conditions
    }

    /// Where the function is called. rustc reports a parameter's unmarked type there too, and prints equal
    /// errors once.
    fn call_span(&self) -> Span {
        self.parameters().last().map_or_else(Span::call_site, |(_, ty)| ty.span())
    }

    /// The return type, if it is a `Result`.
    fn fallible(&self) -> Option<&Type> {
        let ReturnType::Type(_, ty) = &self.signature.output else { return None };
        success(ty).map(|_| &**ty)
    }

    /// Statements that `start` each argument, call `function`, `accept` its `Result`, and `finish` each
    /// argument that is written. They leave the return value in `result`.
    fn call(
        &self,
        function: &TokenStream,
        accept: Option<TokenStream>,
        mut start: impl FnMut(&str, &DeclaredArgument) -> TokenStream,
        finish: impl Fn(&str, &DeclaredArgument, &Ident) -> TokenStream,
    ) -> TokenStream {
        let mut before = Vec::new();
        let mut passed = Vec::new();
        let mut after = Vec::new();
        let result = hidden("result");
        for (index, (name, argument)) in self.arguments.iter().enumerate() {
            if argument.role == Role::Member {
                continue;
            }
            let variable = hidden(&format!("argument{index}"));
            let value = start(&text(name), argument);
            before.push(quote!(let mut #variable = #value;));
            match argument.role {
                Role::Input | Role::Parameter => passed.push(quote!(#variable)),
                Role::Mutable => {
                    passed.push(quote!(&mut #variable));
                    after.push(finish(&text(name), argument, &variable));
                }
                Role::Result | Role::Member => after.push(finish(&text(name), argument, &result)),
            }
        }
        let sizes = arguments(&self.signature.generics);
        let sizes = (!sizes.is_empty()).then(|| quote!(::<#(#sizes),*>));
        let call = quote_spanned!(self.call_span()=> #function #sizes(#(#passed),*));
        quote!(#(#before)* let #result = #accept(#call); #(#after;)*)
    }

    fn trace(&self, rt: &TokenStream) -> TokenStream {
        let span = self.call_span();
        let mut function = self.signature.ident.clone();
        function.set_span(function.span().located_at(span));
        let ports = hidden("ports");
        let accept = self.fallible().map(
            |ty| quote_spanned!(ty.span()=> #rt::traced_accept::<<#ty as #rt::Fallible>::Error, _>),
        );
        let result = hidden("result");
        let members = self.outputs.iter();
        let call = self.call( &quote_spanned!(span=> #function::Twin::call), accept,
            |name, DeclaredArgument { role, ty, .. }| match role {
                Role::Input => quote_spanned!(ty.span()=> #ports.input::<#ty>(#name)),
                Role::Parameter => quote_spanned!(ty.span()=> &<#ty as #rt::Traceable>::parameter(#ports, #name)),
                Role::Mutable => quote_spanned!(ty.span()=> #ports.mutable::<#ty>(#name)),
                Role::Result | Role::Member => quote_spanned!(ty.span()=> #ports.result::<#ty>(#name)),
            },
            |name, DeclaredArgument { ty, .. }, value| quote_spanned!(ty.span()=> #ports.output::<#ty>(#name, #value)), );
        quote!(#call #(<#members as #rt::Outputs>::output(#ports, #result);)*)
    }

    fn prepare(&self, context: &Context) -> TokenStream {
        let rt = context.runtime(Span::call_site());
        let parameters = hidden("parameters");
        let source = hidden("source");
        let sink = hidden("sink");
        let mut decoded = Vec::new();
        let call = self.call(
            &self.signature.ident.to_token_stream(), self.fallible().map(|_| quote!(#rt::accept)),
            |_, DeclaredArgument { role, ty, .. }| match role {
                Role::Parameter => {
                    let index = decoded.len();
                    let value = hidden(&format!("parameter{index}"));
                    decoded.push(quote_spanned!(ty.span()=> let #value = <#ty as #rt::Traceable>::decode(&mut #rt::Source::of_parameter(#parameters[#index]));));
                    quote!(&#value)
                }
                Role::Input | Role::Mutable => quote!(<#ty as #rt::Traceable>::decode(#source)),
                Role::Result | Role::Member => quote!(()),
            },
            |_, DeclaredArgument { ty, .. }, value| quote!(<#ty as #rt::Traceable>::encode(&#value, #sink)),
        );
        let result = hidden("result");
        let members = self.outputs.iter();
        let members = quote!(#(<#members as #rt::Traceable>::encode(&#result, #sink);)*);
        quote!(#(#decoded)* ::std::boxed::Box::new(move |#source, #sink| { #call #members }))
    }
}
