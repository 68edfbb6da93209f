//! Type parameters and their bounds.
//!
//! A twin keeps each type parameter with its bounds, so that `L::Item`, `L::CONSTANT` and a turbofish
//! mean what they do in the original. It gains a parameter for that type's twin, which its values have.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{
    GenericArgument, GenericParam, Generics, PathArguments, Token, Type, TypeParamBound,
    WherePredicate, parse_quote,
};

use crate::context::{Context, text};
use crate::names::is_operator;
use crate::types::twin_name;

pub type Bounds = Punctuated<TypeParamBound, Token![+]>;

/// The generics of a twin.
#[derive(Clone)]
pub struct TwinGenerics {
    /// The original's parameters. The `where` clause also ties each type to its twin.
    pub own: Generics,
    /// The parameter for each type's twin.
    pub twins: Vec<Ident>,
}

impl TwinGenerics {
    /// Both kinds of parameter. A twin defaults to that of its type, so a struct's can be left out.
    pub fn all(&self, context: &Context) -> Generics {
        let rt = context.runtime(Span::call_site());
        let mut all = self.own.clone();
        for parameter in self.own.type_params() {
            let plain = &parameter.ident;
            let twin = twin_name(plain);
            if self.twins.contains(&twin) {
                all.params.push(parse_quote!(#twin = <#plain as #rt::Traceable>::Twin));
            }
        }
        all
    }
}

/// The names of the type and const parameters, as a turbofish lists them.
pub fn arguments(generics: &Generics) -> Vec<&Ident> {
    let names = generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some(&parameter.ident),
        GenericParam::Const(parameter) => Some(&parameter.ident),
        GenericParam::Lifetime(_) => None,
    });
    names.collect()
}

/// The last name of a bound's trait, with its arguments.
fn trait_name(bound: &TypeParamBound) -> Option<&syn::PathSegment> {
    let TypeParamBound::Trait(bound) = bound else { return None };
    bound.path.segments.last()
}

/// Whether one of `bounds` is like `Fn(A) -> B`.
pub fn is_callable(bounds: &Bounds) -> bool {
    let mut names = bounds.iter().filter_map(trait_name);
    names.any(|name| matches!(name.arguments, PathArguments::Parenthesized(_)))
}

/// The bound that is like `Iterator<Item = T>`, if there is one, and its `T`.
fn iterator(bounds: &Bounds) -> Option<(&Ident, &Type)> {
    const NAMES: [&str; 4] =
        ["Iterator", "IntoIterator", "ExactSizeIterator", "DoubleEndedIterator"];
    bounds.iter().filter_map(trait_name).find_map(|name| {
        let PathArguments::AngleBracketed(generics) = &name.arguments else { return None };
        let GenericArgument::AssocType(item) = generics.args.first()? else { return None };
        NAMES.iter().any(|it| name.ident == it).then_some((&name.ident, &item.ty))
    })
}

/// The type parameters that stand for closures. A closure in a twin is its own twin.
pub fn closures(generics: &Generics) -> Vec<&Ident> {
    let is_bounded_later = |name: &Ident| {
        let mut predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        predicates.any(|predicate| {
            matches!(predicate, WherePredicate::Type(it) if is_callable(&it.bounds)
                && matches!(&it.bounded_ty, Type::Path(ty) if ty.path.is_ident(name)))
        })
    };
    let parameters = generics.type_params();
    let closures = parameters.filter(|it| is_callable(&it.bounds) || is_bounded_later(&it.ident));
    closures.map(|parameter| &parameter.ident).collect()
}

/// Replaces each `impl Trait` in `types` that is no closure or iterator by a new type parameter, and gives their names.
pub fn name_impl_types<'a>(
    generics: &mut Generics,
    types: impl Iterator<Item = &'a mut Type>,
) -> Vec<Ident> {
    struct Replace<'a>(&'a mut Generics, Vec<Ident>);
    impl VisitMut for Replace<'_> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            syn::visit_mut::visit_type_mut(self, ty);
            if let Type::ImplTrait(syn::TypeImplTrait { bounds, .. }) = ty
                && !is_callable(bounds)
                && iterator(bounds).is_none()
            {
                let name = format_ident!("Impl{}", self.1.len());
                let bounds = bounds
                    .iter()
                    .filter(|it| !matches!(it, TypeParamBound::Trait(it) if it.maybe.is_some()));
                self.0.params.push(parse_quote!(#name));
                self.0.make_where_clause().predicates.push(parse_quote!(#name: #(#bounds)+*));
                *ty = parse_quote!(#name);
                self.1.push(name);
            }
        }
    }
    let mut replace = Replace(generics, Vec::new());
    for ty in types {
        replace.visit_type_mut(ty);
    }
    replace.1
}

impl Context {
    /// Runs `translate`, then forgets the parameters that it brought into scope.
    pub fn scoped<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.parameters.clone();
        let result = translate(self);
        self.parameters = outer;
        result
    }

    /// Brings an item's parameters into scope, and gives those of its twin.
    pub fn enter(&mut self, generics: &Generics) -> TwinGenerics {
        let rt = self.runtime(Span::call_site());
        let closures = closures(generics);
        let mut own = generics.clone();
        let mut twins = Vec::new();
        let mut added: Vec<WherePredicate> = Vec::new();
        self.parameters.constants.extend(generics.const_params().map(|it| it.ident.clone()));
        for plain in generics.type_params().map(|parameter| &parameter.ident) {
            let twin = if closures.contains(&plain) { plain.clone() } else { twin_name(plain) };
            if twin != *plain {
                added.push(parse_quote! {
                    #plain: #rt::Traceable<Twin = #twin> + ::core::marker::Send + ::core::marker::Sync
                });
                added.push(parse_quote!(#twin: #rt::Mirror<Plain = #plain>));
                twins.push(twin.clone());
            }
            self.parameters.types.push((plain.clone(), twin));
        }
        for parameter in own.type_params_mut() {
            let name = &parameter.ident;
            added.extend(self.twin_predicate(
                &quote!(),
                &parse_quote!(#name),
                &mut parameter.bounds,
            ));
        }
        for predicate in own.where_clause.iter_mut().flat_map(|clause| &mut clause.predicates) {
            if let WherePredicate::Type(it) = predicate {
                let binder = it.lifetimes.to_token_stream();
                added.extend(self.twin_predicate(&binder, &it.bounded_ty, &mut it.bounds));
            }
        }
        if !added.is_empty() {
            own.make_where_clause().predicates.extend(added);
        }
        TwinGenerics { own, twins }
    }

    /// What `ty: bounds` asks of `ty`'s twin. A closure's bounds are translated in place.
    fn twin_predicate(
        &mut self,
        binder: &TokenStream,
        ty: &Type,
        bounds: &mut Bounds,
    ) -> Option<WherePredicate> {
        if is_callable(bounds) {
            *bounds = self.closure_bounds(bounds);
            return None;
        }
        let bounds = self.twin_bounds(bounds);
        let twin = (!bounds.is_empty()).then(|| self.twin_type(ty))?;
        syn::parse2(quote!(#binder #twin: #(#bounds)+*)).ok()
    }

    /// The bounds of a closure's twin.
    pub fn closure_bounds(&mut self, bounds: &Bounds) -> Bounds {
        let mut twin = bounds.clone();
        for bound in &mut twin {
            if let TypeParamBound::Trait(bound) = bound
                && let Some(last) = bound.path.segments.last_mut()
                && let PathArguments::Parenthesized(call) = &mut last.arguments
            {
                for input in &mut call.inputs {
                    input.ty = Type::Verbatim(self.twin_type(&input.ty));
                }
                let output = Type::Verbatim(self.twin_output(&call.output));
                call.output =
                    syn::ReturnType::Type(syn::token::RArrow::default(), Box::new(output));
            }
        }
        twin
    }

    /// What `bounds` ask of a twin: operators, conversions and comparisons. A marked trait says so itself.
    pub fn twin_bounds(&mut self, bounds: &Bounds) -> Vec<TokenStream> {
        let rt = self.runtime(Span::call_site());
        let mut twins = Vec::new();
        for bound in bounds {
            let Some(last) = trait_name(bound) else { continue };
            match &*text(&last.ident) {
                "PartialEq" | "Eq" => twins.push(quote!(#rt::Equal)),
                "PartialOrd" => twins.push(quote!(#rt::PartlyOrdered + #rt::Equal)),
                "Ord" => twins.push(quote!(#rt::Ordered + #rt::Equal)),
                "RealField" | "ComplexField" | "Float" | "SimdRealField" => drop(self.refuse(
                    bound,
                    "a QFunction computes in `f64`, and gets its derivatives with no other scalar; \
                     write `f64` for this type",
                )),
                "Iterator" | "IntoIterator" | "ExactSizeIterator" | "AsRef" => drop(self.refuse(
                    bound,
                    "a type parameter of a QFunction cannot be a sequence; take `impl Iterator<Item = T>` or a slice, `&[T]`",
                )),
                name if is_operator(name) || name == "Into" => {
                    twins.push(self.twin_operator(bound))
                }
                _ => {}
            }
        }
        twins
    }

    fn twin_operator(&mut self, bound: &TypeParamBound) -> TokenStream {
        let mut bound = bound.clone();
        if let TypeParamBound::Trait(bound) = &mut bound
            && let Some(last) = bound.path.segments.last_mut()
            && let PathArguments::AngleBracketed(generics) = &mut last.arguments
        {
            for argument in &mut generics.args {
                if let GenericArgument::Type(ty)
                | GenericArgument::AssocType(syn::AssocType { ty, .. }) = argument
                {
                    *ty = Type::Verbatim(self.twin_type(ty));
                }
            }
        }
        bound.into_token_stream()
    }

    /// The bounds of the twin of `dyn Bounds`, if that is a closure.
    pub fn dyn_closure_bounds(&mut self, bounds: &Bounds) -> Option<TokenStream> {
        is_callable(bounds).then(|| self.closure_bounds(bounds).into_token_stream())
    }

    /// The twin of `impl Bounds`, as a closure, an iterator or a return type.
    pub fn twin_impl(&mut self, bounds: &Bounds) -> TokenStream {
        if is_callable(bounds) {
            let bounds = self.closure_bounds(bounds);
            return quote!((impl #bounds));
        }
        let rt = self.runtime(Span::call_site());
        if let Some((name, item)) = iterator(bounds) {
            let item = self.twin_type(item);
            let mut sequence = quote!(#rt::Fresh<Item = #item>);
            if name == "IntoIterator" {
                sequence = quote!(#rt::IntoSequence<Sequence: #sequence>);
            }
            let lifetimes = bounds.iter().filter(|it| matches!(it, TypeParamBound::Lifetime(_)));
            return quote!((impl #sequence #(+ #lifetimes)*));
        }
        let twins = self.twin_bounds(bounds);
        let plain = bounds.iter().filter(|bound| match bound {
            TypeParamBound::Trait(bound) => bound.maybe.is_none(),
            _ => false,
        });
        quote! {
            (impl #rt::Mirror<Plain: #(#plain +)* ::core::marker::Send + ::core::marker::Sync> #(+ #twins)*)
        }
    }
}
