//! Structs and enums: their twins, and their encoding as words.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Fields, ItemEnum, ItemStruct, Member, Type, parse_quote};

use crate::context::{Context, allow_lints, hidden, text};
use crate::types::{peel, twin_name};

pub fn expand_struct(context: &mut Context, item: &ItemStruct) -> TokenStream {
    context.check_generics(&item.generics);
    if let Some(lifetime) = item.generics.lifetimes().next() {
        context
            .refuse(lifetime, "a struct in a QFunction cannot borrow; hold the values themselves");
    }
    let mut types = Vec::new();
    for field in &item.fields {
        if let Some(attribute) =
            field.attrs.iter().find(|attribute| attribute.path().is_ident("cfg"))
        {
            context.refuse(attribute, "`#[cfg]` cannot select a field; put it on the whole struct");
        }
        if matches!(peel(&field.ty), Type::Reference(_)) && !context.has_refused() {
            context.refuse(
                &field.ty,
                "a struct in a QFunction cannot borrow; hold an array or a `Vec`",
            );
        }
        types.push(context.twin_type(&field.ty));
    }
    if context.has_refused() {
        return stand_in(context, &item.ident, &item.generics);
    }
    let definition = Struct { item, rt: context.runtime(Span::call_site()), types };
    let twin = definition.twin();
    let plain = definition.plain();
    let parts = definition.parts();
    let declaration = definition.declare(&twin_name(&item.ident), &item.generics, &quote!());
    let allow = allow_lints();
    quote! {
        #[doc(hidden)]
        #allow
        #[derive(Clone, Copy)]
        #declaration

        #allow
        const _: () = { #twin #plain #parts };
    }
}

/// Lets the rest of the program go on after a type has been refused, with no further errors.
fn stand_in(context: &Context, name: &syn::Ident, generics: &syn::Generics) -> TokenStream {
    let rt = context.runtime(Span::call_site());
    let placeholder = context.placeholder();
    let (generics, arguments, _) = generics.split_for_impl();
    quote! {
        impl #generics #rt::Traceable for #name #arguments where Self: 'static {
            type Twin = #placeholder;
            const WORDS: usize = 0;

            fn encode(&self, _: &mut #rt::Sink<'_>) {}

            fn decode(_: &mut #rt::Source<'_>) -> Self {
                ::core::unreachable!()
            }
        }

        impl #generics #rt::Data for #name #arguments where Self: 'static {}
    }
}

struct Struct<'a> {
    item: &'a ItemStruct,
    rt: TokenStream,
    /// The twin of each field's type.
    types: Vec<TokenStream>,
}

impl Struct<'_> {
    /// A struct of the same shape whose fields are twins, each behind `reference`.
    fn declare(
        &self,
        name: &syn::Ident,
        generics: &syn::Generics,
        reference: &TokenStream,
    ) -> TokenStream {
        let visibility = &self.item.vis;
        let bounds = &generics.where_clause;
        let fields = self.item.fields.iter().zip(&self.types).map(|(field, ty)| {
            let visibility = &field.vis;
            let name = field.ident.iter();
            quote!(#visibility #(#name:)* #reference #ty)
        });
        match self.item.fields {
            Fields::Unnamed(_) => quote!(#visibility struct #name #generics(#(#fields),*) #bounds;),
            _ => quote!(#visibility struct #name #generics #bounds { #(#fields),* }),
        }
    }

    fn twin(&self) -> TokenStream {
        let rt = &self.rt;
        let name = twin_name(&self.item.ident);
        let (generics, sizes, bounds) = self.item.generics.split_for_impl();
        let members: Vec<_> = self.item.fields.members().collect();
        let labels = members.iter().map(|member| match member {
            Member::Named(name) => text(name),
            Member::Unnamed(index) => index.index.to_string(),
        });
        quote! {
            impl #generics #rt::Traced for #name #sizes #bounds {
                fn visit(&self, visitor: &mut dyn ::core::ops::FnMut(&#rt::Leaf)) {
                    #(#rt::Traced::visit(&self.#members, visitor);)*
                }

                fn build(factory: &mut #rt::Factory<'_>) -> Self {
                    Self { #(#members: factory.part(&#labels)),* }
                }
            }

            impl #generics #rt::Place for #name #sizes #bounds {}
        }
    }

    fn plain(&self) -> TokenStream {
        let rt = &self.rt;
        let name = &self.item.ident;
        let twin = twin_name(&self.item.ident);
        let (generics, sizes, bounds) = self.item.generics.split_for_impl();
        let members: Vec<_> = self.item.fields.members().collect();
        let plain: Vec<_> = self.item.fields.iter().map(|field| &field.ty).collect();
        let stages: Vec<_> =
            plain.iter().map(|ty| quote_spanned!(ty.span()=> <#ty as #rt::Traceable>)).collect();
        let predicates = bounds.iter().flat_map(|bounds| &bounds.predicates);
        let constructor = self.constructor();
        quote! {
            impl #generics #rt::Traceable for #name #sizes #bounds {
                type Twin = #twin #sizes;
                const WORDS: usize = 0 #(+ #stages::WORDS)*;

                fn encode(&self, sink: &mut #rt::Sink<'_>) {
                    #(#stages::encode(&self.#members, sink);)*
                }

                fn decode(source: &mut #rt::Source<'_>) -> Self {
                    Self { #(#members: #stages::decode(source)),* }
                }
            }

            // The binder puts off the check until the struct is used in a field.
            impl #generics #rt::Data for #name #sizes where #(#predicates,)* #(for<'a> #plain: #rt::Data,)* {}

            #constructor
        }
    }

    /// The twin of a tuple struct's constructor.
    fn constructor(&self) -> Option<TokenStream> {
        let name = &self.item.ident;
        let twin = twin_name(&self.item.ident);
        let types = &self.types;
        let (generics, sizes, bounds) = self.item.generics.split_for_impl();
        let values: Vec<_> =
            (0..types.len()).map(|index| hidden(&format!("field{index}"))).collect();
        matches!(self.item.fields, Fields::Unnamed(_)).then(|| {
            quote! {
                impl #generics #name #sizes #bounds {
                    #[doc(hidden)]
                    pub fn traced_tuple(#(#values: #types),*) -> #twin #sizes {
                        #twin(#(#values),*)
                    }
                }
            }
        })
    }

    /// What a pattern sees of the twin: its fields, or references to them.
    fn parts(&self) -> TokenStream {
        let rt = &self.rt;
        let twin = twin_name(&self.item.ident);
        let (generics, sizes, bounds) = self.item.generics.split_for_impl();
        let mut borrowing = self.item.generics.clone();
        borrowing.params.insert(0, parse_quote!('a));
        let (with_lifetime, lifetime_and_sizes, _) = borrowing.split_for_impl();
        let views = [("Shared", quote!()), ("Exclusive", quote!(mut))].map(|(name, mutability)| {
            let view = hidden(name);
            let members = self.item.fields.members();
            let declaration = self.declare(&view, &borrowing, &quote!(&'a #mutability));
            quote! {
                #declaration

                impl #with_lifetime #rt::Parts for &'a #mutability #twin #sizes #bounds {
                    type Parts = #view #lifetime_and_sizes;

                    fn traced_parts(self) -> Self::Parts {
                        #view { #(#members: &#mutability self.#members),* }
                    }
                }
            }
        });
        let views = if self.types.is_empty() { &[][..] } else { &views };
        quote! {
            impl #generics #rt::Parts for #twin #sizes #bounds {
                type Parts = Self;

                fn traced_parts(self) -> Self {
                    self
                }
            }

            #(#views)*
        }
    }
}

pub fn expand_enum(context: &mut Context, item: &ItemEnum) -> TokenStream {
    for variant in item.variants.iter().filter(|variant| !matches!(variant.fields, Fields::Unit)) {
        context.refuse(
            &variant.fields,
            "an enum in a QFunction has no fields; put a field-less enum and the data in a struct",
        );
    }
    if item.variants.is_empty() || !item.generics.params.is_empty() {
        context.refuse(
            &item.ident,
            "an enum in a QFunction has at least one variant, and no generics",
        );
    }
    if context.has_refused() {
        return stand_in(context, &item.ident, &item.generics);
    }
    let rt = context.runtime(Span::call_site());
    let allow = allow_lints();
    let visibility = &item.vis;
    let name = &item.ident;
    let twin = twin_name(&item.ident);
    let variants: Vec<_> = item.variants.iter().map(|variant| &variant.ident).collect();
    let first = variants[0];
    quote! {
        #[doc(hidden)]
        #allow
        #[derive(Clone, Copy)]
        #visibility struct #twin(#rt::Leaf);

        #allow
        const _: () = {
            impl #rt::Traceable for #name {
                type Twin = #twin;
                const WORDS: usize = 1;

                fn encode(&self, sink: &mut #rt::Sink<'_>) {
                    #rt::Traceable::encode(&match self { #(Self::#variants => Self::#variants as i64,)* }, sink);
                }

                fn decode(source: &mut #rt::Source<'_>) -> Self {
                    match <i64 as #rt::Traceable>::decode(source) {
                        #(found if found == Self::#variants as i64 => Self::#variants,)*
                        _ => {
                            source.reject();
                            Self::#first
                        }
                    }
                }
            }

            impl #rt::Primitive for #twin {
                const KIND: #rt::Kind = #rt::Kind::Variant(&[#(#name::#variants as i64),*]);
            }

            impl #rt::Traced for #twin {
                fn visit(&self, visitor: &mut dyn ::core::ops::FnMut(&#rt::Leaf)) {
                    visitor(&self.0);
                }

                fn build(factory: &mut #rt::Factory<'_>) -> Self {
                    Self(factory.leaf(<Self as #rt::Primitive>::KIND))
                }
            }

            impl #rt::Data for #name {}
            impl #rt::Place for #twin {}
            impl #rt::Equal for #twin {}
        };
    }
}
