//! Structs, whose twins have the same members.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Field, Fields, Generics, ItemStruct, Member, Type};

use super::{Data, derives, label, member_type, stand_in};
use crate::context::{Context, hidden};
use crate::fields::is_field;
use crate::generics::arguments;
use crate::types::{has_token, is_scalar, twin_name};

/// Standard types that a QFunction could never read, so that a member with one needs no attribute.
const HOST_TYPES: &[&str] =
    &["PathBuf", "Cow", "char", "HashMap", "BTreeMap", "HashSet", "BTreeSet", "dyn"];

/// The struct without the attributes of its members, and its twin.
pub fn expand_struct(context: &mut Context, original: &ItemStruct) -> TokenStream {
    let mut item = original.clone();
    let data = Data::new(context, &original.attrs, &original.ident, &original.generics);
    let rt = &data.rt;
    let mut types = Vec::new();
    let mut kept = Vec::new();
    for (member, field) in original.fields.members().zip(&mut item.fields) {
        if take_skip(context, field) {
            types.push(quote!(#rt::SkippedMember));
        } else {
            let twin = member_type(context, field);
            types.push(match probed(&data, &field.ty) {
                Some(member) => quote!(#member::Twin),
                None => twin,
            });
            kept.push((member, field.ty.clone()));
        }
    }
    if context.has_refused() {
        let stand_in = stand_in(context, &item.ident, &item.generics);
        return quote!(#item #stand_in);
    }
    let members: Vec<_> = original.fields.members().collect();
    let labels: Vec<_> = members.iter().map(label).collect();
    let mut others = data.traced(&members, &quote!(Self { #(#members: factory.part(&#labels)),* }));
    let definition = Struct { data, item: original, members, types, kept };
    others.extend([definition.plain(), definition.parts()]);
    others.extend(
        [definition.constructor(), definition.equality(), definition.order(), definition.outputs()]
            .into_iter()
            .flatten(),
    );
    let twin = twin_name(&original.ident);
    let declaration = definition.declare(&twin, &definition.data.generics, &quote!());
    let twin = definition.data.items(&declaration, &others);
    quote!(#item #twin)
}

/// `<ty as Member<..>>`, unless the type is generic or certain to be in the language; see `trace::member`.
fn probed(data: &Data, ty: &Type) -> Option<TokenStream> {
    let rt = &data.rt;
    let has = |name: &str| has_token(ty.to_token_stream(), name);
    let is_generic =
        has("Self") || arguments(&data.generics).iter().any(|name| has(&name.to_string()));
    let is_traceable = quote!({ use #rt::Untraceable as _; <#rt::Probe<#ty>>::IS_TRACEABLE });
    let is_certain = is_scalar(&ty.to_token_stream().to_string());
    (!is_generic && !is_certain).then(|| quote!(<#ty as #rt::Member<#is_traceable>>))
}

/// Whether a member stays on the host. Removes the attribute that says so.
fn take_skip(context: &mut Context, field: &mut Field) -> bool {
    let mut is_skipped = HOST_TYPES.iter().any(|name| has_token(field.ty.to_token_stream(), name));
    for attribute in field.attrs.extract_if(.., |it| it.path().is_ident("qfunction")) {
        is_skipped = true;
        if !attribute.parse_args::<Ident>().is_ok_and(|option| option == "skip") {
            context.refuse(attribute, "the only option of a member is `#[qfunction(skip)]`");
        }
    }
    is_skipped
}

struct Struct<'a> {
    data: Data<'a>,
    item: &'a ItemStruct,
    members: Vec<Member>,
    /// The twin of each member's type.
    types: Vec<TokenStream>,
    /// The members that are not skipped.
    kept: Vec<(Member, Type)>,
}

impl Struct<'_> {
    /// A struct of the same shape whose fields are twins, each behind `reference`.
    fn declare(&self, name: &Ident, generics: &Generics, reference: &TokenStream) -> TokenStream {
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

    fn plain(&self) -> TokenStream {
        let Data { rt, plain, twin, .. } = &self.data;
        let (kept, types): (Vec<_>, Vec<_>) =
            self.kept.iter().map(|(member, ty)| (member, ty)).unzip();
        let direct = |ty: &Type| quote_spanned!(ty.span()=> <#ty as #rt::Traceable>);
        let stages: Vec<_> =
            types.iter().map(|ty| probed(&self.data, ty).unwrap_or_else(|| direct(ty))).collect();
        let checks: Vec<_> = types
            .iter()
            .filter(|ty| probed(&self.data, ty).is_some())
            .map(|ty| direct(ty))
            .collect();
        let skipped =
            self.members.iter().zip(&self.item.fields).filter(|(member, _)| !kept.contains(member));
        let skipped = skipped.map(|(member, Field { ty, .. })| {
            quote_spanned!(ty.span()=> #member: <#ty as #rt::Skipped>::blank())
        });
        let items = quote! {
            type Twin = #twin;
            const WORDS: usize = 0 #(+ #stages::WORDS)*;

            fn encode(&self, sink: &mut #rt::Sink<'_>) {
                #(#stages::encode(&self.#kept, sink);)*
            }

            fn decode(source: &mut #rt::Source<'_>) -> Self {
                Self { #(#kept: #stages::decode(source),)* #(#skipped,)* }
            }
        };
        let traceable = self.data.implement(&quote!(#rt::Traceable for #plain), &items);
        let data = self.data.implement_if(
            types,
            &quote!(#rt::Data),
            &quote!(#rt::Data for #plain),
            &quote!(),
        );
        quote!(#traceable #data #(let _ = #checks::decode;)*)
    }

    /// The twin of a tuple struct's constructor.
    fn constructor(&self) -> Option<TokenStream> {
        let Data { name, plain, twin, .. } = &self.data;
        let name = twin_name(name);
        let types = &self.types;
        let values: Vec<_> =
            (0..types.len()).map(|index| hidden(&format!("field{index}"))).collect();
        let items = quote! {
            #[doc(hidden)]
            pub fn traced_tuple(#(#values: #types),*) -> #twin {
                #name(#(#values),*)
            }
        };
        matches!(self.item.fields, Fields::Unnamed(_)).then(|| self.data.implement(plain, &items))
    }

    fn equality(&self) -> Option<TokenStream> {
        let Data { rt, twin, has_equality, .. } = &self.data;
        let members = &self.members;
        let items = quote! {
            fn equals(&self, other: &Self) -> #rt::Bool {
                #rt::lift(&true) #(& #rt::eq(self.#members, other.#members))*
            }
        };
        let header = quote!(#rt::Equal for #twin);
        has_equality
            .then(|| self.data.implement_if(&self.types, &quote!(#rt::Equal), &header, &items))
    }

    /// The order that is derived: by the first member that differs.
    fn order(&self) -> Option<TokenStream> {
        let Data { rt, twin, .. } = &self.data;
        let attrs = &self.item.attrs;
        let (last, others) = self.members.split_last().filter(|_| derives(attrs, "PartialOrd"))?;
        let last = quote!(#rt::PartlyOrdered::precedes(&self.#last, &other.#last, or_equals));
        let all = others.iter().rfold(
            last,
            |rest, member| quote!(#rt::in_sequence(self.#member, other.#member, #rest)),
        );
        let precedes =
            quote!(fn precedes(&self, other: &Self, or_equals: bool) -> #rt::Bool { #all });
        let implement = |name: TokenStream, items| {
            self.data.implement_if(&self.types, &name, &quote!(#name for #twin), &items)
        };
        let partly = implement(quote!(#rt::PartlyOrdered), precedes);
        let wholly = derives(attrs, "Ord").then(|| implement(quote!(#rt::Ordered), quote!()));
        Some(quote!(#partly #wholly))
    }

    /// Lets a function return the struct as its outputs, if the members are spelt like fields.
    fn outputs(&self) -> Option<TokenStream> {
        let Data { rt, plain, .. } = &self.data;
        let types: Vec<_> = self.item.fields.iter().map(|field| &field.ty).collect();
        if !matches!(self.item.fields, Fields::Named(_))
            || !types.iter().all(|ty| is_field(ty, &self.item.generics))
        {
            return None;
        }
        let members = &self.members;
        let labels = members.iter().map(label);
        let items = quote! {
            fn output(ports: &mut #rt::Ports, twin: Self::Twin) {
                #(ports.member::<#types>(#labels, &twin.#members);)*
            }
        };
        let bound = quote!(#rt::field::OutputField);
        Some(self.data.implement_if(&types, &bound, &quote!(#rt::Outputs for #plain), &items))
    }

    /// What a pattern sees of the twin: its members, or references to them.
    fn parts(&self) -> TokenStream {
        let Data { rt, twin, .. } = &self.data;
        let members = &self.members;
        let by_value = quote! {
            type Parts = Self;

            fn traced_parts(self) -> Self {
                self
            }
        };
        let mut items = self.data.implement(&quote!(#rt::Parts for #twin), &by_value);
        if members.is_empty() {
            return items;
        }
        let borrowing = self.data.borrowing();
        let (_, arguments, _) = borrowing.split_for_impl();
        for (name, mutability) in [("Shared", quote!()), ("Exclusive", quote!(mut))] {
            let view = hidden(name);
            let parts = quote! {
                type Parts = #view #arguments;

                fn traced_parts(self) -> Self::Parts {
                    #view { #(#members: &#mutability self.#members),* }
                }
            };
            items.extend(self.declare(&view, &borrowing, &quote!(&'a #mutability)));
            let header = quote!(#rt::Parts for &'a #mutability #twin);
            items.extend(self.data.implement_borrowing(&header, &parts));
        }
        items
    }
}
