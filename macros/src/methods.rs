//! Inherent `impl` blocks, and those of operators. A method's twin is a method of the type's twin; an associated function's twin is a
//! hidden function of the plain type.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{GenericArgument, ImplItem, ImplItemFn, ItemImpl, Path, PathArguments, Type, Visibility};

use crate::context::{Context, Owner, allow_lints, conditions, hidden, text};
use crate::function::Twin;
use crate::names::{associated_name, is_operator, marker_name, receiver_code};
use crate::types::{is_scalar, peel, twin_name, type_arguments};

/// Standard traits whose functions run only on the host, so that the attribute has nothing to add.
const ON_THE_HOST: &[&str] =
    &["Default", "Debug", "Display", "Error", "FromStr", "Hash", "Copy", "Eq"];
/// Standard traits that a twin cannot follow.
const WITHOUT_TWINS: &[&str] = &[
    "PartialOrd",
    "Ord",
    "Clone",
    "Drop",
    "Deref",
    "DerefMut",
    "AsRef",
    "Into",
    "TryFrom",
    "Iterator",
    "IntoIterator",
    "Sum",
];

fn trait_name(block: &ItemImpl) -> Option<String> {
    Some(text(&block.trait_.as_ref()?.0.segments.last()?.ident))
}

/// Whether the block implements a trait that is not a standard one.
pub fn is_of_own_trait(block: &ItemImpl) -> bool {
    trait_name(block).is_some_and(|name| {
        let name = &*name;
        !(is_operator(name)
            || name == "PartialEq"
            || ON_THE_HOST.contains(&name)
            || WITHOUT_TWINS.contains(&name))
    })
}

pub fn expand(context: &mut Context, block: &ItemImpl) -> TokenStream {
    let generics = context.enter(&block.generics).all(context);
    let implemented = block.trait_.as_ref().map(|(path, _)| path);
    match trait_name(block).as_deref() {
        Some(name) if ON_THE_HOST.contains(&name) => return TokenStream::new(),
        Some("Sum") => {
            context.refuse(
                implemented,
                "a QFunction cannot implement `Sum`; drop this attribute, and write `.fold(zero, Add::add)` for `.sum()`",
            );
            // So that the calls of `sum` are not reported too.
            let rt = context.runtime(Span::call_site());
            let twin = header(context, block, None);
            let (generics, _, bounds) = generics.split_for_impl();
            return quote!(impl #generics #rt::Total for #twin #bounds {
                fn empty_sum() -> Self { ::core::unreachable!() }
                fn empty_product() -> Self { ::core::unreachable!() }
            });
        }
        Some("PartialOrd" | "Ord") => drop(context.refuse(
            implemented,
            "a QFunction follows only a derived order; write `#[derive(PartialOrd)]` below the type's \
             `#[qfunction]`, or compare with an inherent method",
        )),
        Some(name) if WITHOUT_TWINS.contains(&name) => drop(context.refuse(
            implemented,
            "of the standard traits, a QFunction can implement the operators, `From` and `PartialEq`; \
             write an inherent method, or drop the attribute if this runs on the host",
        )),
        _ => {}
    }
    if context.has_refused() {
        return TokenStream::new();
    }
    if let Type::Path(ty) = peel(&block.self_ty) {
        context.parameters.owner = ty.path.segments.last().map(|last| last.ident.clone());
    }
    let mut on_twin = Vec::new();
    let mut on_plain = Vec::new();
    for item in &block.items {
        match syn::parse2(without_self(item.to_token_stream(), block)) {
            Ok(ImplItem::Fn(function)) => {
                let is_method = function.sig.receiver().is_some() || implemented.is_some();
                let twin = method(context, block, &function, is_method);
                if is_method {
                    on_twin.push(twin)
                } else {
                    on_plain.push(twin)
                }
                if implemented.is_none() {
                    on_plain.push(marker(&function));
                }
                if is_method && implemented.is_none() && !context.has_refused() {
                    on_plain.push(by_path(context, &function));
                }
            }
            Ok(ImplItem::Type(output)) => {
                let name = &output.ident;
                let ty = context.twin_type(&output.ty);
                on_twin.push(quote!(type #name = #ty;));
            }
            Ok(ImplItem::Const(_)) => {}
            _ => drop(
                context.refuse(item, "a QFunction's `impl` holds functions and constants only"),
            ),
        }
    }
    let plain = &block.self_ty;
    let twin = header(context, block, implemented);
    let (generics, _, bounds) = generics.split_for_impl();
    let allow = allow_lints();
    let on_twin =
        (!on_twin.is_empty()).then(|| quote!(#allow impl #generics #twin #bounds { #(#on_twin)* }));
    let on_plain = (!on_plain.is_empty())
        .then(|| quote!(#allow impl #generics #plain #bounds { #(#on_plain)* }));
    quote!(#on_twin #on_plain)
}

fn method(
    context: &mut Context,
    block: &ItemImpl,
    function: &ImplItemFn,
    is_method: bool,
) -> TokenStream {
    let ImplItemFn { attrs, vis, sig, block: body, .. } = function;
    let owner = block.self_ty.to_token_stream().to_string().replace(' ', "");
    let twin = Twin::new(context, sig, Some(body), &format!("{owner}::{}", sig.ident), Owner::Type);
    let name = match trait_name(block).as_deref() {
        Some("PartialEq") if sig.ident == "eq" => Ident::new("equals", sig.ident.span()),
        Some("PartialEq") => {
            context.refuse(
                &sig.ident,
                "a QFunction's `!=` is the opposite of `==`; remove this function",
            );
            return TokenStream::new();
        }
        _ if is_method => sig.ident.clone(),
        _ => associated_name(&sig.ident),
    };
    let conditions = conditions(attrs);
    let hide = (!matches!(vis, Visibility::Inherited)).then(|| quote!(#[doc(hidden)]));
    let twin = twin.item(context, &name);
    quote!(#conditions #hide #[cold] #vis #twin)
}

/// The constant by which the check in `shadowing` knows that an inherent function is marked.
fn marker(function: &ImplItemFn) -> TokenStream {
    let ImplItemFn { attrs, vis, sig, .. } = function;
    let conditions = conditions(attrs);
    let name = marker_name(&sig.ident);
    let code = receiver_code(sig);
    quote!(#conditions #[doc(hidden)] #vis const #name: u8 = #code;)
}

/// The twin of a method as `Type::method(value)` calls it.
fn by_path(context: &mut Context, function: &ImplItemFn) -> TokenStream {
    let ImplItemFn { attrs, vis, sig, .. } = function;
    let rt = context.runtime(Span::call_site());
    let twin = Twin::new(context, sig, None, "", Owner::Trait);
    let all = twin.generics.all(context);
    let generics = crate::generics::arguments(&all);
    let name = &sig.ident;
    let receiver = hidden("self");
    let twin = twin.forwarding(
        |values| quote!(<#rt::Twin<Self>>::#name::<#(#generics),*>(#receiver, #(#values),*)),
    );
    let twin = twin.item(context, &associated_name(name));
    let conditions = conditions(attrs);
    quote!(#conditions #[doc(hidden)] #vis #twin)
}

/// What stands between `impl<..>` and the body of the twin's block.
///
/// rustc takes no generic arguments from `Twin<T>` here, so the twin of the user's own type is
/// named directly. It is the implementing type, unless that is built in, as in `Mul<Own> for f64`.
fn header(context: &mut Context, block: &ItemImpl, implemented: Option<&Path>) -> TokenStream {
    let is_own = built_in_twin(context, &block.self_ty).is_none();
    let twin = header_type(context, &block.self_ty, is_own);
    let Some(path) = implemented else { return twin };
    if trait_name(block).is_some_and(|name| name == "PartialEq") {
        let rt = context.runtime(Span::call_site());
        return quote!(#rt::Equal for #twin);
    }
    let mut bare = path.clone();
    bare.segments.last_mut().expect("a path has a segment").arguments = PathArguments::None;
    match first_type_argument(path) {
        Some(Type::Path(other)) if other.path.is_ident("Self") => quote!(#bare for #twin),
        Some(other) => {
            let other = header_type(context, other, !is_own);
            quote!(#bare<#other> for #twin)
        }
        None => quote!(#bare for #twin),
    }
}

fn first_type_argument(path: &Path) -> Option<&Type> {
    type_arguments(path.segments.last()?).first().copied()
}

/// The twin of a built-in type, named directly: coherence does not look through `Twin<T>`.
pub fn built_in_twin(context: &Context, ty: &Type) -> Option<TokenStream> {
    let last = match peel(ty) {
        Type::Path(path) => path.path.segments.last()?,
        Type::Reference(syn::TypeReference { lifetime, mutability, elem, .. }) => {
            return built_in_twin(context, elem)
                .map(|target| quote!(&#lifetime #mutability #target));
        }
        Type::Array(syn::TypeArray { elem, len, .. }) => {
            let rt = context.runtime(Span::call_site());
            let element = built_in_twin(context, elem)?;
            return Some(quote!(#rt::Array<#element, { #len }>));
        }
        _ => return None,
    };
    let rt = context.runtime(last.ident.span());
    let name = text(&last.ident);
    let arguments = match &last.arguments {
        PathArguments::AngleBracketed(generics) => generics.args.iter().collect(),
        _ => Vec::new(),
    };
    let shape = match (&*name, &arguments[..]) {
        ("f64", _) => return Some(quote!(#rt::Real)),
        ("bool", _) => return Some(quote!(#rt::Bool)),
        _ if is_scalar(&name) => return Some(quote!(#rt::Int<#last>)),
        ("Complex", _) => return Some(quote!(#rt::Complex)),
        ("SMatrix", [_, rows, columns]) => quote!(#rows, #columns),
        ("SVector", [_, rows]) => quote!(#rows, 1),
        _ => alias_shape(&name).map(|(rows, columns)| quote!(#rows, #columns))?,
    };
    let GenericArgument::Type(scalar) = arguments.first()? else { return None };
    built_in_twin(context, scalar).map(|scalar| quote!(#rt::Matrix<#scalar, #shape>))
}

/// The shape that one of nalgebra's aliases, such as `Vector3` or `Matrix2x3`, stands for.
fn alias_shape(name: &str) -> Option<(usize, usize)> {
    let (kind, size) = name.split_at(name.find(|letter: char| letter.is_ascii_digit())?);
    let (rows, columns) = size.split_once('x').unwrap_or((size, size));
    let rows = rows.parse().ok()?;
    let columns = columns.parse().ok()?;
    match kind {
        "Matrix" => Some((rows, columns)),
        "Vector" => Some((rows, 1)),
        "RowVector" => Some((1, columns)),
        _ => None,
    }
}

fn header_type(context: &mut Context, ty: &Type, is_own: bool) -> TokenStream {
    if let Some(twin) = built_in_twin(context, ty) {
        return twin;
    }
    match peel(ty) {
        Type::Reference(syn::TypeReference { lifetime, mutability, elem, .. }) => {
            let target = header_type(context, elem, is_own);
            quote!(&#lifetime #mutability #target)
        }
        Type::Path(path) => {
            let mut path = path.clone();
            let rt = context.runtime(Span::call_site());
            let last = path.path.segments.last_mut().expect("a path has a segment");
            last.ident = twin_name(&last.ident);
            match last {
                _ if last.ident == "__TwinOfSym" && !is_own => quote!(#rt::#last),
                _ if is_own => path.into_token_stream(),
                _ => context.twin_type(ty),
            }
        }
        _ => context.twin_type(ty),
    }
}

/// Spells out `Self` and `Self::Output`, which mean something else in the twin's block.
fn without_self(tokens: TokenStream, block: &ItemImpl) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut rest = &tokens[..];
    let mut out = TokenStream::new();
    while let [first, others @ ..] = rest {
        rest = others;
        match (first, others) {
            (TokenTree::Ident(name), [_, _, TokenTree::Ident(member), others @ ..])
                if name == "Self" && member == "Output" && output(block).is_some() =>
            {
                out.extend(without_self(output(block).to_token_stream(), block));
                rest = others;
            }
            (TokenTree::Ident(name), _) if name == "Self" => {
                out.extend(with_turbofish(&block.self_ty, name))
            }
            (TokenTree::Group(group), _) => {
                let mut copy = Group::new(group.delimiter(), without_self(group.stream(), block));
                copy.set_span(group.span());
                out.extend([TokenTree::Group(copy)]);
            }
            _ => out.extend([first.clone()]),
        }
    }
    out
}

/// A body in which the literal `Self::Name { .. }` of an associated type names the struct itself. It
/// would otherwise be taken for a variant.
pub fn with_associated_types(body: &syn::Block, block: &ItemImpl) -> syn::Block {
    struct Replace<'a>(&'a ItemImpl);
    impl VisitMut for Replace<'_> {
        fn visit_item_mut(&mut self, _: &mut syn::Item) {}

        fn visit_expr_struct_mut(&mut self, literal: &mut syn::ExprStruct) {
            let names: Vec<_> = literal.path.segments.iter().map(|it| it.ident.clone()).collect();
            for item in &self.0.items {
                if let ([owner, name], ImplItem::Type(it)) = (&names[..], item)
                    && (owner == "Self" && it.ident == *name)
                    && let Ok(path) = syn::parse2(with_turbofish(&it.ty, name))
                {
                    literal.path = path;
                }
            }
            syn::visit_mut::visit_expr_struct_mut(self, literal);
        }
    }
    let mut body = body.clone();
    Replace(block).visit_block_mut(&mut body);
    body
}

fn output(block: &ItemImpl) -> Option<&Type> {
    block.items.iter().find_map(|item| match item {
        ImplItem::Type(output) if output.ident == "Output" => Some(&output.ty),
        _ => None,
    })
}

/// `ty` as it can be written in an expression too, located at `place`.
fn with_turbofish(ty: &Type, place: &Ident) -> TokenStream {
    let mut ty = peel(ty).clone();
    if let Type::Path(path) = &mut ty
        && let Some(last) = path.path.segments.last_mut()
        && let PathArguments::AngleBracketed(generics) = &mut last.arguments
    {
        generics.colon2_token = Some(syn::token::PathSep::default());
    }
    let locate = |mut token: TokenTree| {
        token.set_span(token.span().located_at(place.span()));
        token
    };
    ty.into_token_stream().into_iter().map(locate).collect()
}
