//! The check that no unmarked inherent function hides a marked trait's.
//!
//! Rust calls the inherent function. It has no twin, so a kernel would call the trait's, and give another value.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{GenericParam, ImplItem, ItemImpl, Signature};

use crate::context::{Context, conditions, text};
use crate::methods::built_in_twin;
use crate::names::associated_name;
use crate::types::has_token;

/// The functions of the prelude's traits, which a lookup would find beside the check's own.
const IN_THE_PRELUDE: &[&str] = &[
    "clone",
    "clone_from",
    "clone_into",
    "default",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "cmp",
    "partial_cmp",
    "min",
    "max",
    "clamp",
    "from",
    "into",
    "try_from",
    "try_into",
    "to_owned",
    "to_string",
    "as_ref",
    "as_mut",
    "drop",
];

/// Whether a function's name alone tells rustc its type.
fn is_checkable(signature: &Signature) -> bool {
    let is_lifetime = |parameter| matches!(parameter, &GenericParam::Lifetime(_));
    signature.generics.params.iter().all(is_lifetime)
        && !has_token(signature.inputs.to_token_stream(), "impl")
        && !IN_THE_PRELUDE.contains(&&*text(&signature.ident))
}

/// An assertion for each function of a trait's `impl` block.
///
/// The names are looked up in a module of their own, where no trait of the user's is in scope. What is not inherent is
/// then found in `Absent`, as a byte, while a function has no size.
pub fn check(context: &Context, block: &ItemImpl) -> Option<TokenStream> {
    let is_size = |it: &syn::ConstParam| it.ty.to_token_stream().to_string() == "usize";
    let ty = &block.self_ty;
    let sizes: Vec<_> = block.generics.const_params().filter(|it| is_size(it)).collect();
    if sizes.len() < block.generics.params.len()
        || block.generics.where_clause.is_some()
        || built_in_twin(context, ty).is_some()
    {
        return None;
    }
    let assertions = block.items.iter().filter_map(|item| {
        let ImplItem::Fn(function) = item else { return None };
        let name = is_checkable(&function.sig).then_some(&function.sig.ident)?;
        let twin = associated_name(name);
        let conditions = conditions(&function.attrs);
        let message = format!(
            "an inherent function `{name}` hides this one; mark its `impl` block `#[qfunction]` too, or rename it"
        );
        let assertion = quote_spanned!(name.span()=> ::core::assert!(is_marked, #message));
        let verdict = quote_spanned!(name.span()=> is_marked);
        Some(quote! {
            #conditions
            const _: () = {
                trait Absent {
                    const #name: u8 = 0;
                    const #twin: u8 = 0;
                }
                impl<T: ?Sized> Absent for T {}
                let #verdict = size_of_val(&<Type>::#name) == 1 || size_of_val(&<Type>::#twin) == 0;
                #assertion;
            };
        })
    });
    let names: Vec<_> = sizes.iter().map(|it| &it.ident).collect();
    let threes = sizes.iter().map(|_| quote!(3));
    let conditions = conditions(&block.attrs);
    Some(quote! {
        #conditions
        #[allow(warnings, clippy::all)]
        const _: () = {
            mod __apart {
                pub(super) trait Names<#(const #names: usize),*> {
                    type Type: ?Sized;
                }
                pub(super) struct Key;
                type Type = <Key as Names<#(#threes),*>>::Type;
                #(#assertions)*
            }
            impl<#(const #names: usize),*> __apart::Names<#(#names),*> for __apart::Key {
                type Type = #ty;
            }
        };
    })
}
