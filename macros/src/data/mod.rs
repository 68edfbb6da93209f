//! Structs and enums: their twins, and their encoding as words.

mod enums;
mod structs;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, Field, Fields, Generics, ItemEnum, Member, Type};

pub use structs::expand_struct;

use crate::context::{Context, allow_lints};
use crate::generics::closures;
use crate::types::{has_token, is_text, peel, twin_name, type_arguments};

/// What the twins of all structs and enums have in common.
struct Data<'a> {
    rt: TokenStream,
    name: &'a Ident,
    /// The plain type, with its generic arguments.
    plain: TokenStream,
    /// Its twin, likewise.
    twin: TokenStream,
    /// The twin's parameters and bounds.
    generics: Generics,
    /// Whether the original derives `PartialEq`.
    has_equality: bool,
}

impl<'a> Data<'a> {
    fn new(context: &mut Context, attrs: &[Attribute], name: &'a Ident, own: &Generics) -> Self {
        if let Some(lifetime) = own.lifetimes().next() {
            context.refuse(
                lifetime,
                "a type in a QFunction cannot borrow; hold the values themselves",
            );
        }
        if let Some(closure) = closures(own).first() {
            context.refuse(
                closure,
                "a type in a QFunction cannot hold a closure; bound this by a trait marked `#[qfunction]`",
            );
        }
        let generics = context.enter(own).all(context);
        let twin = twin_name(name);
        let (_, plain_arguments, _) = own.split_for_impl();
        let (_, twin_arguments, _) = generics.split_for_impl();
        Self {
            rt: context.runtime(Span::call_site()),
            name,
            plain: quote!(#name #plain_arguments),
            twin: quote!(#twin #twin_arguments),
            has_equality: derives(attrs, "PartialEq"),
            generics,
        }
    }

    /// An `impl` block with the twin's generics.
    fn implement(&self, header: &TokenStream, items: &TokenStream) -> TokenStream {
        let (generics, _, bounds) = self.generics.split_for_impl();
        quote!(impl #generics #header #bounds { #items })
    }

    /// The same, where each of `types` has `bound`. The binder puts off that check until the block is used.
    fn implement_if(
        &self,
        types: impl IntoIterator<Item = impl ToTokens>,
        bound: &TokenStream,
        header: &TokenStream,
        items: &TokenStream,
    ) -> TokenStream {
        let (generics, _, bounds) = self.generics.split_for_impl();
        let predicates = bounds.iter().flat_map(|bounds| &bounds.predicates);
        let types = types.into_iter();
        quote!(impl #generics #header where #(#predicates,)* #(for<'later> #types: #bound,)* { #items })
    }

    /// The same as `implement`, for `header`s that name the lifetime `'a`.
    fn implement_borrowing(&self, header: &TokenStream, items: &TokenStream) -> TokenStream {
        let generics = self.borrowing();
        let (generics, _, bounds) = generics.split_for_impl();
        quote!(impl #generics #header #bounds { #items })
    }

    fn borrowing(&self) -> Generics {
        let mut generics = self.generics.clone();
        generics.params.insert(0, syn::parse_quote!('a));
        generics
    }

    /// The twin's `declaration`, with what every twin implements and `others`.
    fn items(&self, declaration: &TokenStream, others: &TokenStream) -> TokenStream {
        let Self { rt, plain, twin, .. } = self;
        let allow = allow_lints();
        let nothing = TokenStream::new();
        let common = [
            self.implement(&quote!(::core::marker::Copy for #twin), &nothing),
            self.implement(
                &quote!(::core::clone::Clone for #twin),
                &quote!(
                    fn clone(&self) -> Self {
                        *self
                    }
                ),
            ),
            self.implement(&quote!(#rt::Place for #twin), &nothing),
            self.implement(&quote!(#rt::Mirror for #twin), &quote!(type Plain = #plain;)),
            self.implement(
                &quote!(::core::ops::Deref for #twin),
                &quote! {
                    type Target = dyn #rt::Receiver<#plain>;

                    fn deref(&self) -> &Self::Target {
                        self
                    }
                },
            ),
        ];
        quote! {
            #[doc(hidden)]
            #allow
            #declaration

            #allow
            const _: () = { #(#common)* #others };
        }
    }

    /// `Traced`, for a twin with these members, which the body of `build` takes from a `factory`.
    fn traced(&self, members: &[Member], build: &TokenStream) -> TokenStream {
        let Self { rt, twin, .. } = self;
        let items = quote! {
            fn visit(&self, visitor: &mut dyn ::core::ops::FnMut(&#rt::Leaf)) {
                #(#rt::Traced::visit(&self.#members, visitor);)*
            }

            fn build(factory: &mut #rt::Factory<'_>) -> Self {
                #build
            }
        };
        self.implement(&quote!(#rt::Traced for #twin), &items)
    }
}

fn derives(attrs: &[Attribute], name: &str) -> bool {
    let mut lists = attrs.iter().filter(|attribute| attribute.path().is_ident("derive"));
    lists.any(|list| has_token(list.to_token_stream(), name))
}

/// An enum's twin. One with no fields has the order of its discriminant, if it derives that.
pub fn expand_enum(context: &mut Context, item: &ItemEnum) -> TokenStream {
    let mut items = enums::expand_enum(context, item);
    let is_number = item.variants.iter().all(|variant| matches!(variant.fields, Fields::Unit));
    if is_number && derives(&item.attrs, "PartialOrd") && !context.has_refused() {
        let rt = context.runtime(Span::call_site());
        let twin = twin_name(&item.ident);
        items.extend(quote!(impl #rt::PartlyOrdered for #twin {}));
        items.extend(derives(&item.attrs, "Ord").then(|| quote!(impl #rt::Ordered for #twin {})));
    }
    items
}

/// The twin of a member's type.
fn member_type(context: &mut Context, field: &Field) -> TokenStream {
    if let Some(attribute) = field.attrs.iter().find(|attribute| attribute.path().is_ident("cfg")) {
        context.refuse(attribute, "`#[cfg]` cannot select a field; put it on the whole type");
    }
    if matches!(peel(&field.ty), Type::Reference(_))
        && !is_text(&field.ty)
        && !context.has_refused()
    {
        context.refuse(&field.ty, "a type in a QFunction cannot borrow; hold an array or a `Vec`");
    }
    if matches!(peel(&field.ty), Type::FnPtr(_)) {
        context.refuse(
            &field.ty,
            "a type in a QFunction cannot hold a function; hold an enum, and `match` on it",
        );
    }
    if let Type::Path(ty) = peel(&field.ty)
        && let Some(last) = ty.path.segments.last()
        && (last.ident == "Range" || last.ident == "RangeInclusive")
        && type_arguments(last).len() == 1
    {
        context.refuse(ty, "a type in a QFunction cannot hold a range; hold its two ends");
    }
    context.twin_type(&field.ty)
}

/// What names the scalars of a member in the IR.
fn label(member: &Member) -> String {
    match member {
        Member::Named(name) => crate::context::text(name),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

/// Lets the rest of the program go on after a type has been refused, with no further errors.
fn stand_in(context: &Context, name: &syn::Ident, generics: &syn::Generics) -> TokenStream {
    let rt = context.runtime(Span::call_site());
    let placeholder = context.placeholder();
    let (generics, arguments, bounds) = generics.split_for_impl();
    let predicates: Vec<_> = bounds.iter().flat_map(|bounds| &bounds.predicates).collect();
    quote! {
        impl #generics #rt::Traceable for #name #arguments where Self: 'static, #(#predicates),* {
            type Twin = #placeholder;
            const WORDS: usize = 0;

            fn encode(&self, _: &mut #rt::Sink<'_>) {}

            fn decode(_: &mut #rt::Source<'_>) -> Self {
                ::core::unreachable!()
            }
        }

        impl #generics #rt::Data for #name #arguments where Self: 'static, #(#predicates),* {}
    }
}
