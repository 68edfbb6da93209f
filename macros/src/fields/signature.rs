//! What a function's signature says about its fields, going by the names of their types.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{GenericArgument, Generics, ItemFn, Member, PathArguments, ReturnType, Signature, Type};

use crate::context::text;
use crate::generics::{closures, is_callable};
use crate::names::{WITH_DATA, WITH_DEFAULTS, is_field_name};
use crate::types::{is_text, peel, type_arguments, typed_arguments};

/// Whether `ty` is spelt like a field. Users have a `State` or a `State<D>` of their own.
pub fn is_field(ty: &Type, parameters: &Generics) -> bool {
    let last = match peel(ty) {
        Type::Tuple(tuple) => {
            return !tuple.elems.is_empty()
                && tuple.elems.iter().all(|ty| is_field(ty, parameters));
        }
        Type::Path(path) => path.path.segments.last().expect("a path has a segment"),
        _ => return false,
    };
    let name = &*text(&last.ident);
    let PathArguments::AngleBracketed(generics) = &last.arguments else {
        return WITH_DEFAULTS.contains(&name);
    };
    let is_size = match generics.args.first() {
        Some(GenericArgument::Type(Type::Path(ty))) => {
            parameters.const_params().any(|size| ty.path.is_ident(&size.ident))
        }
        first => matches!(first, Some(GenericArgument::Const(_))),
    };
    is_field_name(name) && !(is_size && WITH_DATA.contains(&name))
}

/// Whether a field lives at the points or on the elements, so that no space can supply it.
pub fn holds_data(ty: &Type) -> bool {
    let Type::Path(path) = peel(ty) else { return false };
    path.path.segments.last().is_some_and(|last| WITH_DATA.contains(&&*text(&last.ident)))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Input,
    Parameter,
    Mutable,
    Result,
    /// A member of the struct that is returned.
    Member,
}

pub struct DeclaredArgument {
    /// What `Fields` calls it, unless its pattern names nothing.
    pub name: Option<Ident>,
    pub pattern: TokenStream,
    pub role: Role,
    /// Its type, without the reference. A parameter that is taken as a slice is given as a `Vec`.
    pub ty: Type,
}

impl DeclaredArgument {
    pub fn is_written(&self) -> bool {
        matches!(self.role, Role::Mutable | Role::Result | Role::Member)
    }

    /// Whether it is a field, or could be a parameter.
    pub fn fits(&self, generics: &Generics) -> bool {
        match (self.role, peel(&self.ty)) {
            (Role::Parameter, Type::ImplTrait(ty)) => !is_callable(&ty.bounds),
            (Role::Parameter, Type::Path(_) | Type::Array(_) | Type::Tuple(_)) => {
                !is_field(&self.ty, generics) && closures(generics).is_empty()
            }
            (Role::Parameter, _) => false,
            _ => is_field(&self.ty, generics),
        }
    }
}

pub fn arguments(signature: &Signature) -> Vec<DeclaredArgument> {
    let arguments = typed_arguments(signature).map(|argument| {
        let (role, ty) = match peel(&argument.ty) {
            ty if is_text(ty) => (Role::Input, ty.clone()),
            Type::Reference(to) if to.mutability.is_some() => (Role::Mutable, (*to.elem).clone()),
            Type::Reference(to) => (Role::Parameter, owned(&to.elem)),
            ty => (Role::Input, ty.clone()),
        };
        DeclaredArgument {
            name: first_name(&argument.pat),
            pattern: argument.pat.to_token_stream(),
            role,
            ty,
        }
    });
    let result = match &signature.output {
        ReturnType::Type(_, ty)
            if let ty = success(ty).unwrap_or(ty)
                && !matches!(peel(ty), Type::Tuple(unit) if unit.elems.is_empty()) =>
        {
            let name = Some(Ident::new("out", Span::call_site()));
            Some(DeclaredArgument {
                name,
                pattern: ty.to_token_stream(),
                role: Role::Result,
                ty: ty.clone(),
            })
        }
        _ => None,
    };
    arguments.chain(result).collect()
}

/// The `T` of a `Result<T, ..>`.
pub fn success(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = peel(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Result")?;
    type_arguments(last).first().copied()
}

/// The members of the struct `ty`, as the first whole literal of it in the function names them.
pub fn literal_members(function: &ItemFn, ty: &Type) -> Option<Vec<Ident>> {
    struct Search<'a>(&'a Ident, Option<Vec<Ident>>);
    impl Visit<'_> for Search<'_> {
        fn visit_expr_struct(&mut self, literal: &syn::ExprStruct) {
            let is_it = literal.path.segments.last().is_some_and(|last| last.ident == *self.0);
            if is_it && literal.rest.is_none() && self.1.is_none() {
                let names = literal.fields.iter().map(|field| match &field.member {
                    Member::Named(name) => Some(name.clone()),
                    Member::Unnamed(_) => None,
                });
                self.1 = names.collect();
            }
            syn::visit::visit_expr_struct(self, literal);
        }
    }
    let Type::Path(path) = peel(ty) else { return None };
    let mut search = Search(&path.path.segments.last()?.ident, None);
    search.visit_block(&function.block);
    search.1.filter(|members| !members.is_empty())
}

fn owned(ty: &Type) -> Type {
    match peel(ty) {
        Type::Slice(syn::TypeSlice { elem, .. }) if !matches!(**elem, Type::Reference(_)) => {
            syn::parse_quote_spanned!(ty.span()=> ::std::vec::Vec<#elem>)
        }
        _ => ty.clone(),
    }
}

/// The first variable of a pattern, without the underscore that marks it as unused.
fn first_name(pat: &syn::Pat) -> Option<Ident> {
    struct First(Option<Ident>);
    impl Visit<'_> for First {
        fn visit_pat_ident(&mut self, pat: &syn::PatIdent) {
            self.0.get_or_insert_with(|| pat.ident.clone());
        }
    }
    let mut first = First(None);
    first.visit_pat(pat);
    let name = first.0?;
    let bare = text(&name).strip_prefix('_').and_then(|bare| syn::parse_str::<Ident>(bare).ok());
    Some(bare.map_or(name.clone(), |bare| Ident::new(&bare.to_string(), name.span())))
}
