//! `impl` blocks. A method's twin is a method of the type's twin; an associated function's twin is a
//! hidden function of the plain type.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{GenericArgument, ImplItem, ImplItemFn, ItemImpl, Path, PathArguments, Type, Visibility};

use crate::context::{Context, allow_lints, text};
use crate::function::Twin;
use crate::names::associated_name;
use crate::types::{is_scalar, peel, twin_name};

/// The traits that have twins.
const OPERATORS: &[&str] = &[
    "Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr", "Neg", "Not",
    "Index", "IndexMut", "From",
];

pub fn expand(context: &mut Context, block: &ItemImpl) -> TokenStream {
    context.check_generics(&block.generics);
    let implemented = block.trait_.as_ref().map(|(path, _)| path);
    if let Some(path) = implemented {
        let name = text(&path.segments.last().expect("a path has a segment").ident);
        if !OPERATORS.contains(&name.trim_end_matches("Assign")) {
            let advice = "a QFunction can implement only the operator traits and `From`; \
                          write these as inherent methods, or drop the attribute if they run on the host";
            context.refuse(path, advice);
        }
    }
    if context.has_refused() {
        return TokenStream::new();
    }
    let mut on_twin = Vec::new();
    let mut on_plain = Vec::new();
    for item in &block.items {
        match syn::parse2(without_self(item.to_token_stream(), block)) {
            Ok(ImplItem::Fn(function)) => {
                let is_method = function.sig.receiver().is_some() || implemented.is_some();
                let twin = method(context, block, &function, is_method);
                if is_method { on_twin.push(twin) } else { on_plain.push(twin) }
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
    let (generics, _, bounds) = block.generics.split_for_impl();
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
    let twin = Twin::new(context, sig, body, &format!("{owner}::{}", sig.ident), None);
    let name = if is_method { sig.ident.clone() } else { associated_name(&sig.ident) };
    let conditions = attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    let hide = (!matches!(vis, Visibility::Inherited)).then(|| quote!(#[doc(hidden)]));
    let twin = twin.item(&name, sig);
    quote!(#(#conditions)* #hide #[cold] #vis #twin)
}

/// What stands between `impl<..>` and the body of the twin's block.
///
/// rustc takes no generic arguments from `Twin<T>` here, so the twin of the user's own type is
/// named directly. It is the implementing type, unless that is built in, as in `Mul<Own> for f64`.
fn header(context: &mut Context, block: &ItemImpl, implemented: Option<&Path>) -> TokenStream {
    let is_own = built_in_twin(context, &block.self_ty).is_none();
    let twin = header_type(context, &block.self_ty, is_own);
    let Some(path) = implemented else { return twin };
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
    let PathArguments::AngleBracketed(generics) = &path.segments.last()?.arguments else {
        return None;
    };
    match generics.args.first()? {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    }
}

/// The twin of a built-in type, named directly: coherence does not look through `Twin<T>`.
fn built_in_twin(context: &Context, ty: &Type) -> Option<TokenStream> {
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
