//! The check that a type has no other method with the name of a marked trait's.
//!
//! Rust and the twin choose between two such methods alike only if both are marked, and take `self` in the same way.
//! Otherwise a kernel could call one, and plain Rust the other. `trace::shadowing` has the types that are used here.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{ImplItem, ImplItemFn, ItemImpl, Type};

use crate::context::{Context, conditions};
use crate::methods::built_in_twin;
use crate::names::{marker_name, receiver_code};
use crate::types::{has_token, peel};

/// Whether `ty` is spelt as a built-in type, which has no bounds on its parameters.
fn is_built_in(context: &Context, ty: &Type) -> bool {
    match peel(ty) {
        Type::Array(_) => true,
        Type::Path(path) if path.path.segments.first().is_some_and(|it| it.ident == "Vec") => true,
        Type::Path(path) if path.path.segments.first().is_some_and(|it| it.ident == "Option") => {
            true
        }
        _ => built_in_twin(context, ty).is_some(),
    }
}

/// A check for each function of a trait's `impl` block, on one instance of its type: sizes are 3, and types `f64`.
///
/// The names are looked up in a module of their own, where no other trait is in scope. What is not inherent is then
/// found in `Fallback`.
pub fn check(context: &Context, block: &ItemImpl) -> Option<TokenStream> {
    let ty = &block.self_ty;
    let generics = &block.generics;
    let is_built_in = is_built_in(context, ty);
    let is_used = |name: &Ident| has_token(quote!(#ty), &name.to_string());
    let types: Vec<_> =
        generics.type_params().map(|it| &it.ident).filter(|it| is_used(it)).collect();
    let constants: Vec<_> = generics.const_params().filter(|it| is_used(&it.ident)).collect();
    let is_size =
        |it: &&syn::ConstParam| matches!(&it.ty, Type::Path(ty) if ty.path.is_ident("usize"));
    let may_have_bounds =
        !types.is_empty() || !constants.is_empty() && generics.where_clause.is_some();
    if may_have_bounds && !is_built_in
        || !constants.iter().all(is_size)
        || generics.lifetimes().next().is_some()
    {
        return None;
    }
    let checks = block.items.iter().filter_map(|item| match item {
        ImplItem::Fn(function) if !is_built_in || function.sig.receiver().is_some() => {
            Some(check_function(context, function))
        }
        _ => None,
    });
    let rt = context.runtime(Span::call_site());
    let sizes = constants.iter().map(|it| &it.ident);
    let conditions = conditions(&block.attrs);
    Some(quote! {
        #conditions
        #[allow(warnings, clippy::all)]
        const _: () = {
            #(type #types = f64;)*
            #(const #sizes: usize = 3;)*

            impl __apart::Instance for __apart::Key {
                type Type = #ty;
            }

            #[no_implicit_prelude]
            mod __apart {
                use #rt::shadowing::*;

                pub(super) trait Instance {
                    type Type: ?::core::marker::Sized;
                }

                pub(super) struct Key;
                type Plain = <Key as Instance>::Type;
                type Twin = <Plain as TwinIf<{ <Probe<Plain>>::HAS_TWIN }>>::Type;
                type Target = <Twin as TargetIf<{ <Probe<Twin>>::HAS_TARGET }>>::Type;
                type Elements = Only<Entries, { <Probe<Twin>>::HAS_ENTRIES }>;
                #(#checks)*
            }
        };
    })
}

fn check_function(context: &Context, function: &ImplItemFn) -> TokenStream {
    let name = &function.sig.ident;
    let rt = context.runtime(name.span());
    let marker = marker_name(name);
    let code = receiver_code(&function.sig);
    let conditions = conditions(&function.attrs);
    let message = format!(
        "the type's own `{name}` takes `self` in another way than this one; make them agree, or rename one"
    );
    let checks = quote_spanned! {name.span()=>
        const RECEIVER: u8 = <Plain>::#marker;
        type Unmarked<T> = Only<T, { RECEIVER == 0 }>;
        ::core::assert!(RECEIVER == 0 || RECEIVER == #code, #message);

        fn check() {
            #rt::shadowing::is_unique((
                <Unmarked<Plain>>::#name,
                <Unmarked<Twin>>::#name,
                <Unmarked<Target>>::#name,
                <Unmarked<Elements>>::#name,
            ));
        }
    };
    quote! {
        #conditions
        const _: () = {
            trait Fallback {
                const #name: Absent = Absent;
                const #marker: u8 = 0;
            }

            impl<T: ?::core::marker::Sized> Fallback for T {}
            #checks
        };
    }
}
