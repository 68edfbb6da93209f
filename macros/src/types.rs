//! Types: from the user's spelling to the twin's.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{GenericParam, Generics, PathArguments, ReturnType, Type, TypeParamBound};

use crate::context::{Context, text};

/// Whether `name` is a scalar type of the language.
pub fn is_scalar(name: &str) -> bool {
    matches!(
        name,
        "f64"
            | "bool"
            | "i8"
            | "i16"
            | "i32"
            | "i64"
            | "isize"
            | "u8"
            | "u16"
            | "u32"
            | "u64"
            | "usize"
    )
}

/// Why the standard type `name` is outside the language, if it is.
pub fn refusal(name: &str) -> Option<&'static str> {
    Some(match name {
        "f32" => "a QFunction computes in `f64`; write `f64`",
        "i128" | "u128" => "integers in a QFunction have at most 64 bits; write `i64` or `u64`",
        "String" | "str" | "char" => "a QFunction has no text; use a field-less enum or an integer",
        "Box" | "Rc" | "Arc" => "a QFunction cannot allocate; hold the value itself",
        "DMatrix" | "DVector" => {
            "a QFunction cannot allocate; use `SMatrix` or `SVector`, or a `Vec` in a parameter"
        }
        "HashMap" | "BTreeMap" | "HashSet" | "BTreeSet" | "VecDeque" => {
            "the only collection in a QFunction is a table; put a `Vec` in a parameter"
        }
        "Result" => "a QFunction has no `Result`; return an `Option`, or fail with `panic!`",
        _ => return None,
    })
}

/// The name of the struct that stands for the user's type `name` in twins.
pub fn twin_name(name: &Ident) -> Ident {
    format_ident!("__TwinOf{}", text(name), span = name.span())
}

/// Looks through the invisible groups and parentheses around a type.
pub fn peel(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => peel(&group.elem),
        Type::Paren(paren) => peel(&paren.elem),
        _ => ty,
    }
}

impl Context {
    /// The twin of `ty`.
    pub fn twin_type(&mut self, ty: &Type) -> TokenStream {
        let span = ty.span();
        let rt = self.runtime(span);
        match peel(ty) {
            Type::Infer(infer) => infer.to_token_stream(),
            Type::Array(array) => {
                let element = self.twin_type(&array.elem);
                let len = &array.len;
                match len {
                    syn::Expr::Infer(_) => quote_spanned!(span=> #rt::Array<#element, _>),
                    _ => quote_spanned!(span=> #rt::Array<#element, { #len }>),
                }
            }
            Type::Slice(slice) => {
                let element = self.twin_type(&slice.elem);
                quote_spanned!(span=> (dyn #rt::Slice<#element>))
            }
            Type::Reference(reference) => {
                let lifetime = &reference.lifetime;
                let mutability = &reference.mutability;
                let target = self.twin_type(&reference.elem);
                quote_spanned!(reference.elem.span()=> &#lifetime #mutability #target)
            }
            Type::Tuple(tuple) => {
                let elements: Vec<_> = tuple.elems.iter().map(|ty| self.twin_type(ty)).collect();
                quote_spanned!(span=> (#(#elements,)*))
            }
            Type::Path(path) => {
                let mut check = Check { context: self, refused: false };
                check.visit_type_path(path);
                if check.refused {
                    self.placeholder()
                } else {
                    quote_spanned!(span=> <#path as #rt::Traceable>::Twin)
                }
            }
            Type::ImplTrait(bounds) => self.closure_type(bounds),
            Type::FnPtr(_) | Type::TraitObject(_) => self.refuse(
                ty,
                "a QFunction makes no indirect calls; take `impl Fn(..)`, or `match` on an enum",
            ),
            Type::Ptr(_) => self.refuse(ty, "a QFunction has no raw pointers; use a reference"),
            _ => self.refuse(ty, "a QFunction cannot use this type; name a type of the language"),
        }
    }

    /// The twin of a return type, without its arrow.
    pub fn twin_output(&mut self, output: &ReturnType) -> TokenStream {
        match output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, ty) => self.twin_type(ty),
        }
    }

    /// The twin of `impl Fn(A) -> B`.
    fn closure_type(&mut self, ty: &syn::TypeImplTrait) -> TokenStream {
        if let Some(TypeParamBound::Trait(bound)) = ty.bounds.first()
            && let Some(last) = bound.path.segments.last()
            && let PathArguments::Parenthesized(call) = &last.arguments
        {
            let inputs: Vec<_> =
                call.inputs.iter().map(|input| self.twin_type(&input.ty)).collect();
            let name = &last.ident;
            let output = self.twin_output(&call.output);
            let others = ty.bounds.iter().skip(1);
            return quote!((impl #name(#(#inputs),*) -> #output #(+ #others)*));
        }
        self.refuse(ty, "the only `impl Trait` in a QFunction is a closure; name a concrete type")
    }

    /// Refuses type parameters.
    pub fn check_generics(&mut self, generics: &Generics) {
        for parameter in &generics.params {
            if let GenericParam::Type(parameter) = parameter {
                self.refuse(
                    &parameter.ident,
                    "a QFunction is generic over constants only; name a concrete type, \
                     or take a closure as `impl Fn(..)`",
                );
            }
        }
    }
}

/// Finds standard types that the language lacks, at any depth.
struct Check<'a> {
    context: &'a mut Context,
    refused: bool,
}

impl Visit<'_> for Check<'_> {
    fn visit_type_path(&mut self, ty: &syn::TypePath) {
        match ty.path.segments.last().and_then(|last| refusal(&text(&last.ident))) {
            Some(message) => {
                self.context.refuse(ty, message);
                self.refused = true;
            }
            None => syn::visit::visit_type_path(self, ty),
        }
    }
}

/// The arguments of a function, but for `self`.
pub fn typed_arguments(signature: &syn::Signature) -> impl Iterator<Item = &syn::PatType> {
    signature.inputs.iter().filter_map(|argument| match argument {
        syn::FnArg::Typed(typed) => Some(typed),
        syn::FnArg::Receiver(_) => None,
    })
}
