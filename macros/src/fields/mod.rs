//! Functions whose arguments are fields and parameters, and so can be run by a backend.

mod definition;
mod module;
mod signature;

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{GenericParam, Generics, ItemFn, Signature, Type};

pub use signature::is_field;

use crate::context::Context;
use crate::generics::name_impl_types;
use signature::{DeclaredArgument, Role, arguments, literal_members};

/// A function with fields.
pub struct Entry<'a> {
    signature: &'a Signature,
    arguments: Vec<(Ident, DeclaredArgument)>,
    /// Its type and const parameters, and then a type for each `impl Trait` among its arguments.
    generics: Generics,
    /// The struct that it returns, if the members of that are its outputs.
    outputs: Option<Type>,
    /// If not, it is a helper that returns a field. It gets the same names, which say when they are
    /// used why it cannot be run.
    is_runnable: bool,
}

impl<'a> Entry<'a> {
    /// The function's entry, unless it is only a helper. The last two arguments are the user's options.
    pub fn new(
        context: &mut Context,
        function: &'a ItemFn,
        has_fields: Option<bool>,
        members: Option<&[Ident]>,
    ) -> Option<Self> {
        let signature = &function.sig;
        let mut declared = arguments(signature);
        let is_field = |argument: &DeclaredArgument| is_field(&argument.ty, &signature.generics);
        let result = declared.pop_if(|last| last.role == Role::Result);
        let all_fit =
            has_fields.unwrap_or_else(|| declared.iter().all(|it| it.fits(&signature.generics)));
        // Only rustc can tell whether a struct holds fields. Until it does, nothing about it is an error.
        let mut is_guess = false;
        let members = members.map(<[_]>::to_vec).or_else(|| {
            is_guess = all_fit && (has_fields.is_some() || declared.iter().any(is_field));
            let result = result.as_ref().filter(|result| is_guess && !is_field(result));
            let members = result.and_then(|result| literal_members(function, &result.ty));
            is_guess = members.is_some();
            members
        });
        let mut is_runnable = all_fit;
        let mut outputs = None;
        match (result, members) {
            (Some(result), Some(members)) => {
                declared.extend(members.into_iter().map(|name| DeclaredArgument {
                    pattern: quote!(#name),
                    name: Some(name),
                    role: Role::Member,
                    ty: result.ty.clone(),
                }));
                outputs = Some(result.ty);
            }
            (None, Some(_)) => drop(context.refuse(
                &signature.ident,
                "`outputs(..)` lists the members of a returned struct; return one, or remove the option",
            )),
            (result, None) => {
                is_runnable &= has_fields.is_some() || result.as_ref().is_none_or(is_field);
                declared.extend(result);
            }
        }
        let writes_a_field =
            outputs.is_some() || declared.iter().any(|it| it.is_written() && is_field(it));
        if !has_fields.unwrap_or(writes_a_field) {
            return None;
        }
        let mut generics = signature.generics.clone();
        let parameters = generics.params.into_iter();
        generics.params =
            parameters.filter(|it| !matches!(it, GenericParam::Lifetime(_))).collect();
        let given = declared.iter_mut().filter(|it| it.role != Role::Result);
        name_impl_types(&mut generics, given.map(|argument| &mut argument.ty));
        let (arguments, faults) = with_names(declared);
        if is_guess {
            is_runnable = faults.is_empty();
        } else if is_runnable {
            for (tokens, message) in faults {
                context.refuse(tokens, message);
            }
        }
        Some(Self { signature, arguments, generics, outputs, is_runnable })
    }

    /// Whether its module belongs in the documentation.
    pub fn is_documented(&self) -> bool {
        self.is_runnable
    }

    /// The generic parameters without their bounds, as they are declared and as they are used.
    fn generics(&self) -> (TokenStream, TokenStream) {
        let declared = self.generics.params.iter().filter_map(|parameter| match parameter {
            GenericParam::Type(syn::TypeParam { ident, .. }) => Some(quote!(#ident)),
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                Some(quote!(const #ident: #ty))
            }
            GenericParam::Lifetime(_) => None,
        });
        let names = crate::generics::arguments(&self.generics);
        (quote!(#(#declared,)*), quote!(#(#names,)*))
    }

    fn has_type_parameters(&self) -> bool {
        self.generics.type_params().next().is_some()
    }

    /// The number and the type of each parameter argument.
    fn parameters(&self) -> impl Iterator<Item = (usize, &Type)> {
        let arguments = self.arguments.iter().map(|(_, argument)| argument).enumerate();
        arguments.filter(|(_, it)| it.role == Role::Parameter).map(|(index, it)| (index, &it.ty))
    }
}

/// The arguments that have a name of their own, and what is wrong with the others.
#[allow(clippy::type_complexity)]
fn with_names(
    declared: Vec<DeclaredArgument>,
) -> (Vec<(Ident, DeclaredArgument)>, Vec<(TokenStream, &'static str)>) {
    let mut named: Vec<(Ident, DeclaredArgument)> = Vec::new();
    let mut faults = Vec::new();
    for argument in declared {
        let Some(name) = argument.name.clone() else {
            faults.push((argument.pattern, "a field needs a name to be bound by; write `_name`"));
            continue;
        };
        match named.iter().find(|(other, _)| *other == name) {
            Some((_, other)) if argument.role == Role::Result => {
                faults.push((
                    other.pattern.clone(),
                    "the return value is the field `out`; rename this",
                ));
            }
            Some(_) => faults.push((argument.pattern, "two fields have this name; rename one")),
            None => named.push((name, argument)),
        }
    }
    (named, faults)
}
