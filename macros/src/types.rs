//! Types: from the user's spelling to the twin's.

use proc_macro2::{Delimiter, Group, Ident, Literal, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{GenericArgument, Lifetime, PathArguments, ReturnType, Type};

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
        "char" => "a QFunction cannot read text; use a field-less enum or an integer",
        "Box" | "Rc" | "Arc" => "a QFunction cannot allocate; hold the value itself",
        "DMatrix" | "DVector" => {
            "a QFunction cannot allocate; use `SMatrix` or `SVector`, or a `Vec` in a parameter"
        }
        "HashMap" | "BTreeMap" | "HashSet" | "BTreeSet" | "VecDeque" => {
            "the only collection in a QFunction is a table; put a `Vec` in a parameter"
        }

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
            Type::Reference(_) if is_text(ty) => quote_spanned!(span=> #rt::Text<&'static str>),
 Type::Reference(reference) => { let lifetime = &reference.lifetime;
                let mutability = &reference.mutability;
                let target = self.twin_type(&reference.elem);
                quote_spanned!(reference.elem.span()=> &#lifetime #mutability #target)
            }
            Type::Tuple(tuple) => {
                let elements: Vec<_> = tuple.elems.iter().map(|ty| self.twin_type(ty)).collect();
                quote_spanned!(span=> (#(#elements,)*))
            }
            Type::Path(path) if let Some(twin) = self.twin_by_parts(path) => twin,
Type::Path(path) => { let mut check = Check { context: self, refused: false };
                check.visit_type_path(path);
                if check.refused {
                    self.placeholder()
                } else {
                    quote_spanned!(span=> <#path as #rt::Traceable>::Twin)
                }
            }
            Type::ImplTrait(bounds) => self.twin_impl(&bounds.bounds),
            // A twin's calls are all made while it is traced, so the kernel has no indirect one.
            Type::TraitObject(object) if let Some(bounds) = self.dyn_closure_bounds(&object.bounds) => {
                quote_spanned!(span=> (dyn #bounds))
            }
            Type::FnPtr(function) => {
                let binder = &function.lifetimes;
                let inputs: Vec<_> = function.inputs.iter().map(|it| self.twin_type(&it.ty)).collect();
                let output = self.twin_output(&function.output);
                quote_spanned!(span=> (#binder fn(#(#inputs),*) -> #output))
            }
            Type::TraitObject(_) => self.refuse(
                ty,
                "a QFunction makes no indirect calls; write `impl` for `dyn`, or `match` on an enum",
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

    /// The twin of a type parameter, or of a standard type that holds others. Spelling these out lets them
    /// hold references, and lets rustc infer type parameters from them.
    fn twin_by_parts(&mut self, ty: &syn::TypePath) -> Option<TokenStream> {
        let last = ty.path.segments.last().filter(|_| ty.qself.is_none())?;
        let mut parameters = self.parameters.types.iter().rev();
        if let Some((_, twin)) = parameters.find(|(plain, _)| ty.path.is_ident(plain)) {
            return Some(twin.to_token_stream());
        }
        let parts = type_arguments(last);
        let ranges = ["Range", "RangeInclusive", "RangeFrom"];
        let kind = ranges.iter().position(|name| last.ident == name).map(Literal::usize_unsuffixed);
        let name = match (&*text(&last.ident), parts.len()) {
            ("Option", 1) => quote!(Maybe),
            ("Result", 2) => quote!(Outcome),
            (_, 1) if kind.is_some() => quote!(Range),
            ("Vec", 1) if !self.parameters.types.is_empty() => quote!(Table),
            _ => return None,
        };
        let rt = self.runtime(ty.span());
        let parts: Vec<_> = parts.into_iter().map(|part| self.twin_type(part)).collect();
        Some(quote_spanned!(ty.span()=> #rt::#name<#(#parts,)* #kind>))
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

/// A function that has been refused, without the `dyn` arguments that rustc would refuse again at each call.
pub fn without_trait_objects(context: &Context, function: &syn::ItemFn) -> syn::ItemFn {
    let mut function = function.clone();
    for argument in &mut function.sig.inputs {
        if let syn::FnArg::Typed(argument) = argument
            && has_token(argument.ty.to_token_stream(), "dyn")
        {
            *argument.ty = Type::Verbatim(context.placeholder());
        }
    }
    function
}

/// The arguments of a function, but for `self`.
pub fn typed_arguments(signature: &syn::Signature) -> impl Iterator<Item = &syn::PatType> {
    signature.inputs.iter().filter_map(|argument| match argument {
        syn::FnArg::Typed(typed) => Some(typed),
        syn::FnArg::Receiver(_) => None,
    })
}

/// The types between a name's angle brackets.
pub fn type_arguments(name: &syn::PathSegment) -> Vec<&Type> {
    let PathArguments::AngleBracketed(generics) = &name.arguments else { return Vec::new() };
    let types = generics.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    types.collect()
}

/// Whether `ty` is `&str`.
pub fn is_text(ty: &Type) -> bool {
    matches!(peel(ty), Type::Reference(to) if matches!(peel(&to.elem), Type::Path(it) if it.path.is_ident("str")))
}

/// Whether `code` holds a token that is spelt `wanted`, at any depth.
pub fn has_token(code: TokenStream, wanted: &str) -> bool {
    code.into_iter().any(|token| match token {
        TokenTree::Group(group) => has_token(group.stream(), wanted),
        other => other.to_string() == wanted,
    })
}

/// A type in which each `&` that names no lifetime has `lifetime`.
pub fn with_lifetime(ty: TokenStream, lifetime: &Lifetime) -> TokenStream {
    let mut tokens = ty.into_iter().peekable();
    let mut named = TokenStream::new();
    let is =
        |token: &TokenTree, sign| matches!(token, TokenTree::Punct(it) if it.as_char() == sign);
    while let Some(token) = tokens.next() {
        named.extend(match token {
            TokenTree::Group(group) if group.delimiter() != Delimiter::Brace => {
                Group::new(group.delimiter(), with_lifetime(group.stream(), lifetime))
                    .into_token_stream()
            }
            _ if is(&token, '&') && !tokens.peek().is_some_and(|next| is(next, '\'')) => {
                quote!(&#lifetime)
            }
            _ => token.into(),
        });
    }
    named
}
