//! Enums. One with no data is an integer; the twin of any other holds the members of every variant.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Fields, ItemEnum, Member, Type};

use super::{Data, label, member_type, stand_in};
use crate::context::{Context, hidden, text};
use crate::names::{associated_name, hash};
use crate::types::twin_name;

pub fn expand_enum(context: &mut Context, item: &ItemEnum) -> TokenStream {
    if item.variants.is_empty() {
        context.refuse(&item.ident, "an enum in a QFunction has at least one variant; add one");
    }
    let data = Data::new(context, &item.attrs, &item.ident, &item.generics);
    let mut slots = Vec::new();
    for (variant, definition) in item.variants.iter().enumerate() {
        for (member, field) in definition.fields.members().zip(&definition.fields) {
            let position = slots.len() + 1;
            slots.push(Slot {
                variant,
                member,
                position: position.into(),
                value: hidden(&format!("member{position}")),
                plain: &field.ty,
                twin: member_type(context, field),
            });
        }
    }
    if context.has_refused() {
        return stand_in(context, &item.ident, &item.generics);
    }
    if item.variants.iter().all(|variant| matches!(variant.fields, Fields::Unit)) {
        return without_data(&data, item);
    }
    Enum { data, item, slots }.expand()
}

fn without_data(data: &Data, item: &ItemEnum) -> TokenStream {
    let Data { rt, name, twin, .. } = data;
    let visibility = &item.vis;
    let variants: Vec<_> = item.variants.iter().map(|variant| &variant.ident).collect();
    let labels = variants.iter().map(|variant| format!("{name}::{variant}"));
    let names = variants.iter().map(|variant| text(variant));
    let tag = hidden("tag");
    let first = variants[0];
    let others = quote! {
        impl #rt::Traceable for #name {
            type Twin = #twin;
            const WORDS: usize = 1;
            const VARIANTS: &'static [(i64, &'static str)] = &[#((Self::#variants as i64, #labels)),*];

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
                factory.cue(#rt::Cue::Tag);
                let #tag = factory.leaf(<Self as #rt::Primitive>::KIND);
                #(factory.cue(#rt::Cue::Variant(#name::#variants as i64, #names));)*
                factory.cue(#rt::Cue::End);
                Self(#tag)
            }
        }

        impl #rt::Data for #name {}
        impl #rt::Equal for #twin where for<'later> #name: ::core::cmp::PartialEq {
            fn equals(&self, other: &Self) -> #rt::Bool {
                #rt::variants_equal(&[#(#name::#variants),*], self.0, other.0)
            }
        }

        impl #twin {
            pub fn traced_matches(self, constant: Self) -> #rt::Bool {
                #rt::eq(#rt::cast::<#rt::Int<i64>, _>(self), #rt::cast::<#rt::Int<i64>, _>(constant))
            }
        }
    };
    data.items(&quote!(#visibility struct #twin(#rt::Leaf);), &others)
}

/// A member of a variant.
struct Slot<'a> {
    /// The variant's number.
    variant: usize,
    member: Member,
    /// Where the twin holds it.
    position: Member,
    /// A variable for it.
    value: Ident,
    plain: &'a Type,
    twin: TokenStream,
}

struct Enum<'a> {
    data: Data<'a>,
    item: &'a ItemEnum,
    slots: Vec<Slot<'a>>,
}

impl Enum<'_> {
    fn expand(&self) -> TokenStream {
        let Data { rt, name, generics, .. } = &self.data;
        let visibility = &self.item.vis;
        let twin = twin_name(name);
        let types = self.slots.iter().map(|slot| &slot.twin);
        let bounds = &generics.where_clause;
        let mut members = vec![Member::from(0)];
        members.extend(self.slots.iter().map(|slot| slot.position.clone()));
        let mut others = self.data.traced(&members, &self.build());
        others.extend([self.traceable(), self.constructors(), self.patterns()]);
        others.extend(self.data.has_equality.then(|| self.equality()));
        self.data.items(
            &quote!(#visibility struct #twin #generics(#rt::Tag, #(#types),*) #bounds;),
            &others,
        )
    }

    /// The body of `Traced::build`.
    fn build(&self) -> TokenStream {
        let rt = &self.data.rt;
        let tag = hidden("tag");
        let variants = self.item.variants.iter().enumerate().map(|(number, variant)| {
            let name = text(&variant.ident);
            let slots = self.slots_of(number);
            let values = slots.iter().map(|slot| &slot.value);
            let labels = slots.iter().map(|slot| format!("{name}_{}", label(&slot.member)));
            quote! {
                factory.cue(#rt::Cue::Variant(#number as i64, #name));
                #(let #values = factory.part(&#labels);)*
            }
        });
        let values = self.slots.iter().map(|slot| &slot.value);
        quote! {
            factory.cue(#rt::Cue::Tag);
            let #tag = factory.part(&"variant");
            #(#variants)*
            factory.cue(#rt::Cue::End);
            Self(#tag, #(#values),*)
        }
    }

    fn slots_of(&self, variant: usize) -> Vec<&Slot<'_>> {
        self.slots.iter().filter(|slot| slot.variant == variant).collect()
    }

    fn traceable(&self) -> TokenStream {
        let Data { rt, name, plain, twin, .. } = &self.data;
        let variants: Vec<_> = self.item.variants.iter().map(|variant| &variant.ident).collect();
        let numbers: Vec<_> = (0..variants.len()).collect();
        let labels = variants.iter().map(|variant| format!("{name}::{variant}"));
        let words = self.slots.iter().map(
            |Slot { plain, .. }| quote_spanned!(plain.span()=> <#plain as #rt::Traceable>::WORDS),
        );
        let tag = hidden("tag");
        let encode = self.slots.iter().map(|Slot { variant, member, value, plain, .. }| {
            let variant = variants[*variant];
            let member = quote!(match self {
                Self::#variant { #member: #value, .. } => ::core::option::Option::Some(#value),
                _ => ::core::option::Option::None,
            });
            quote!(#rt::encode_member::<#plain>(#member, sink);)
        });
        // Words of another type must still give a value, so an unknown number is the last variant.
        let last = variants.len() - 1;
        let decode = self.slots.iter().map(|Slot { variant, value, plain, .. }| {
            quote!(let #value = #rt::decode_member::<#plain>(#tag == #variant, source);)
        });
        let built = variants.iter().enumerate().map(|(number, variant)| {
            let slots = self.slots_of(number);
            let members =
                slots.iter().map(|Slot { member, value, .. }| quote!(#member: #value.unwrap()));
            quote!(Self::#variant { #(#members),* })
        });
        let items = quote! {
            type Twin = #twin;
            const WORDS: usize = 1 #(+ #words)*;
            const VARIANTS: &'static [(i64, &'static str)] = &[#((#numbers as i64, #labels)),*];

            fn encode(&self, sink: &mut #rt::Sink<'_>) {
                #rt::Traceable::encode(&match self { #(Self::#variants { .. } => #numbers,)* }, sink);
                #(#encode)*
            }

            fn decode(source: &mut #rt::Source<'_>) -> Self {
                let #tag = <usize as #rt::Traceable>::decode(source).min(#last);
                #(#decode)*
                match #tag { #(#numbers => #built,)* _ => ::core::unreachable!() }
            }
        };
        self.data.implement(&quote!(#rt::Traceable for #plain), &items)
    }

    /// The twin of each variant's constructor. One with named members is blank, for a literal to fill.
    fn constructors(&self) -> TokenStream {
        let Data { rt, plain, twin, .. } = &self.data;
        let whole = hidden("enum");
        let variants = self.item.variants.iter().enumerate();
        let functions = variants.filter_map(|(number, variant)| {
            let slots = match variant.fields {
                Fields::Unnamed(_) => self.slots_of(number),
                Fields::Named(_) => Vec::new(),
                Fields::Unit => return None,
            };
            let name = associated_name(&variant.ident);
            let values: Vec<_> = slots.iter().map(|slot| &slot.value).collect();
            let types = slots.iter().map(|slot| &slot.twin);
            let positions = slots.iter().map(|slot| &slot.position);
            Some(quote! {
                #[doc(hidden)]
                pub fn #name(#(#values: #types),*) -> #twin {
                    let mut #whole: #twin = #rt::undefined();
                    #whole.0 = #rt::int(#number);
                    #(#whole.#positions = #values;)*
                    #whole
                }
            })
        });
        self.data.implement(plain, &functions.collect())
    }

    /// What a pattern sees of the twin: each variant's members, or references to them.
    fn patterns(&self) -> TokenStream {
        let Data { rt, twin, .. } = &self.data;
        let mut with_data: Vec<_> = self.slots.iter().map(|slot| slot.variant).collect();
        with_data.dedup();
        let mut items = self.data.implement(
            twin,
            &quote! {
                pub fn traced_matches(self, constant: Self) -> #rt::Bool {
                    #rt::has_variant_of(self.0, constant.0, &[#(#with_data),*])
                }
            },
        );
        let references = [quote!(), quote!(&'a), quote!(&'a mut)];
        for reference in &references {
            let parts = quote! {
                type Parts = #rt::Variants<Self>;

                fn traced_parts(self) -> Self::Parts {
                    #rt::Variants(self)
                }
            };
            items.extend(
                self.data.implement_borrowing(&quote!(#rt::Parts for #reference #twin), &parts),
            );
        }
        for (number, variant) in self.item.variants.iter().enumerate() {
            if !matches!(variant.fields, Fields::Unit) {
                items.extend(self.variant(number, &references));
            }
        }
        items
    }

    fn variant(&self, number: usize, references: &[TokenStream; 3]) -> TokenStream {
        let Data { rt, twin, .. } = &self.data;
        let variant = &self.item.variants[number];
        let slots = self.slots_of(number);
        let name = hash(&variant.ident);
        let view = format_ident!("__Members{number}");
        let members: Vec<_> = slots.iter().map(|slot| &slot.member).collect();
        let parameters: Vec<_> = (0..slots.len()).map(|index| format_ident!("T{index}")).collect();
        let mut items = match variant.fields {
            Fields::Named(_) => {
                quote!(pub struct #view<#(#parameters),*> { #(pub #members: #parameters),* })
            }
            _ => quote!(pub struct #view<#(#parameters),*>(#(pub #parameters),*);),
        };
        for (reference, borrow) in references.iter().zip([quote!(), quote!(&), quote!(&mut)]) {
            let types = slots.iter().map(|slot| &slot.twin);
            let positions = slots.iter().map(|slot| &slot.position);
            let functions = quote! {
                type Members = #view<#(#reference #types),*>;

                fn members(self) -> (#rt::Bool, Self::Members) {
                    (#rt::is_variant(self.0, #number), #view { #(#members: #borrow self.#positions),* })
                }
            };
            let header = quote!(#rt::Variant<#name> for #reference #twin);
            items.extend(self.data.implement_borrowing(&header, &functions));
        }
        items
    }

    fn equality(&self) -> TokenStream {
        let Data { rt, twin, .. } = &self.data;
        let so_far = hidden("is_equal");
        let members = self.slots.iter().map(|Slot { variant, position, .. }| {
            quote! {
                let #so_far = #rt::choose(
                    #so_far & #rt::is_variant(self.0, #variant),
                    || #rt::eq(self.#position, other.#position),
                    || #so_far,
                );
            }
        });
        let items = quote! {
            fn equals(&self, other: &Self) -> #rt::Bool {
                let #so_far = #rt::eq(self.0, other.0);
                #(#members)*
                #so_far
            }
        };
        let types = self.slots.iter().map(|slot| &slot.twin);
        self.data.implement_if(types, &quote!(#rt::Equal), &quote!(#rt::Equal for #twin), &items)
    }
}
