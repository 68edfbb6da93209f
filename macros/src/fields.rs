//! Functions whose arguments are fields and parameters, and so can be run by a backend.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{ConstParam, GenericArgument, PathArguments, ReturnType, Signature, Type};

use crate::context::{Context, allow_lints, hidden, text};
use crate::names::{WITH_DATA, WITH_DEFAULTS, is_field_name};
use crate::types::{peel, typed_arguments};

/// Whether `ty` is spelt like a field. Users have a `State` or a `State<D>` of their own.
fn is_field(ty: &Type, signature: &Signature) -> bool {
    let last = match peel(ty) {
        Type::Tuple(tuple) => {
            return !tuple.elems.is_empty() && tuple.elems.iter().all(|ty| is_field(ty, signature));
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
            signature.generics.const_params().any(|size| ty.path.is_ident(&size.ident))
        }
        first => matches!(first, Some(GenericArgument::Const(_))),
    };
    is_field_name(name) && !(is_size && WITH_DATA.contains(&name))
}

/// Whether a field lives at the points or on the elements, so that no space can supply it.
fn holds_data(ty: &Type) -> bool {
    let Type::Path(path) = peel(ty) else { return false };
    path.path.segments.last().is_some_and(|last| WITH_DATA.contains(&&*text(&last.ident)))
}

/// Whether the function writes a field.
pub fn writes_a_field(signature: &Signature) -> bool {
    arguments(signature)
        .iter()
        .any(|argument| argument.is_written() && is_field(&argument.ty, signature))
}

/// Whether every argument is a field or could be a parameter.
pub fn has_only_fields(signature: &Signature) -> bool {
    let fits = |argument: &DeclaredArgument| match argument.role {
        Role::Parameter => {
            matches!(peel(&argument.ty), Type::Path(_) | Type::Array(_) | Type::Tuple(_))
                && !is_field(&argument.ty, signature)
        }
        _ => is_field(&argument.ty, signature),
    };
    arguments(signature).iter().all(fits)
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Input,
    Parameter,
    Mutable,
    Result,
}

struct DeclaredArgument {
    /// What `Fields` calls it, unless its pattern names nothing.
    name: Option<Ident>,
    pattern: TokenStream,
    role: Role,
    /// Its type, without the reference. A parameter that is taken as a slice is given as a `Vec`.
    ty: Type,
}

impl DeclaredArgument {
    fn is_written(&self) -> bool {
        matches!(self.role, Role::Mutable | Role::Result)
    }
}

fn arguments(signature: &Signature) -> Vec<DeclaredArgument> {
    let arguments = typed_arguments(signature).map(|argument| {
        let (role, ty) = match peel(&argument.ty) {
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
        ReturnType::Type(_, ty) if !matches!(peel(ty), Type::Tuple(unit) if unit.elems.is_empty()) =>
        {
            let name = Some(Ident::new("out", Span::call_site()));
            Some(DeclaredArgument {
                name,
                pattern: ty.to_token_stream(),
                role: Role::Result,
                ty: (**ty).clone(),
            })
        }
        _ => None,
    };
    arguments.chain(result).collect()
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

/// A function with fields.
pub struct Entry<'a> {
    signature: &'a Signature,
    arguments: Vec<(Ident, DeclaredArgument)>,
    constants: Vec<&'a ConstParam>,
    /// If not, it is a helper that returns a field. It gets the same names, which say when they are
    /// used why it cannot be run.
    is_runnable: bool,
}

impl<'a> Entry<'a> {
    pub fn new(context: &mut Context, signature: &'a Signature, is_runnable: bool) -> Self {
        let mut refuse =
            |tokens: &TokenStream, message| is_runnable.then(|| context.refuse(tokens, message));
        let mut named: Vec<(Ident, DeclaredArgument)> = Vec::new();
        for argument in arguments(signature) {
            let Some(name) = argument.name.clone() else {
                refuse(&argument.pattern, "a field needs a name to be bound by; write `_name`");
                continue;
            };
            match named.iter().find(|(other, _)| *other == name) {
                Some((_, other)) if argument.role == Role::Result => {
                    refuse(&other.pattern, "the return value is the field `out`; rename this");
                }
                Some(_) => {
                    refuse(&argument.pattern, "two fields have this name; rename one");
                }
                None => named.push((name, argument)),
            }
        }
        Self {
            signature,
            arguments: named,
            constants: signature.generics.const_params().collect(),
            is_runnable,
        }
    }

    /// The const generics, as they are declared and as they are used.
    fn generics(&self) -> (TokenStream, TokenStream) {
        let names: Vec<_> = self.constants.iter().map(|constant| &constant.ident).collect();
        let types = self.constants.iter().map(|constant| &constant.ty);
        (quote!(#(const #names: #types,)*), quote!(#(#names,)*))
    }

    fn with_role(&self, wanted: impl Fn(&DeclaredArgument) -> bool) -> Vec<&Ident> {
        self.arguments
            .iter()
            .filter(|(_, argument)| wanted(argument))
            .map(|(name, _)| name)
            .collect()
    }

    /// The type through which argument number `index` is given, which for a field is `of_field`.
    fn member_type(
        &self,
        rt: &TokenStream,
        index: usize,
        argument: &DeclaredArgument,
        of_field: TokenStream,
    ) -> TokenStream {
        let (_, sizes) = self.generics();
        match argument.role {
            Role::Parameter if !self.is_runnable => quote!(&'a dyn #rt::Bind),
            Role::Parameter => {
                quote!(&'a dyn #rt::field::Parameter<<Instance<#sizes> as #rt::ParameterAt<#index>>::Type>)
            }
            _ => of_field,
        }
    }

    /// The members of `Fields` or `Vectors`. `field_type` gives the type that holds a field's data.
    fn members(
        &self,
        rt: &TokenStream,
        field_type: impl Fn(&DeclaredArgument) -> TokenStream,
    ) -> TokenStream {
        let members = self.arguments.iter().enumerate().map(|(index, (name, argument))| {
            let kind = match argument.role {
                Role::Input => "input field",
                Role::Parameter => "parameter",
                Role::Mutable | Role::Result => "output field",
            };
            let doc = format!(" The {kind} of type `{}`.", argument.ty.to_token_stream())
                .replace(" <", "<");
            let doc = doc.replace("< ", "<").replace(" >", ">");
            let ty = self.member_type(rt, index, argument, field_type(argument));
            quote!(#[doc = #doc] pub #name: #ty,)
        });
        members.collect()
    }

    /// The items of the function's module.
    pub fn names(&self, context: &Context, visibility: &TokenStream) -> TokenStream {
        let rt = context.runtime(Span::call_site());
        let (generics, sizes) = self.generics();
        let fields = self.members(&rt, |_| quote!(&'a dyn #rt::Bind));
        let vectors = self.members(&rt, |argument| {
            if argument.is_written() {
                quote!(&'a mut #rt::Vector)
            } else {
                quote!(&'a #rt::Vector)
            }
        });
        let all = self.with_role(|_| true);
        let inputs = self.with_role(|argument| argument.role == Role::Input);
        let parameters =
            self.with_role(|argument| argument.role == Role::Parameter && self.is_runnable);
        let outputs = self.with_role(|argument| argument.is_written());
        let (given, on_space): (Vec<_>, Vec<_>) =
            self.arguments.iter().enumerate().partition(|(_, (_, argument))| {
                argument.role == Role::Parameter || holds_data(&argument.ty)
            });
        let declared = given.iter().map(|(index, (name, argument))| {
            let ty = self.member_type(&rt, *index, argument, quote!(&'a dyn #rt::Bind));
            quote!(#name: #ty)
        });
        let given = given.iter().map(|(_, (name, _))| name);
        let on_space = on_space.iter().map(|(_, (name, _))| name);
        let space = hidden("space");
        let is_defined = quote!(where for<'later> Instance<#sizes>: #rt::Definition);
        quote! {
            #[doc(hidden)]
            #visibility struct Instance<#generics>;

            /// The data of each argument, for `Operator::new`.
            #[derive(Clone, Copy)]
            #visibility struct Fields<'a, #generics> { #fields }

            /// The vector or the value of each argument, for `Pointwise::apply`.
            #visibility struct Vectors<'a, #generics> { #vectors }

            /// The operator whose fields are all active in one space. Parameters, and data at the points or on
            /// the elements, follow in the order of the function's arguments.
            #visibility fn on<'a, #generics>(#space: &'a dyn #rt::Bind, #(#declared),*) -> #rt::Result<#rt::Operator> #is_defined {
                #rt::Operator::on(#space, Fields::<#sizes> { #(#given,)* #(#on_space: #space,)* })
            }

            /// The function, with its types erased.
            #visibility fn qfunction<#generics>() -> #rt::Result<#rt::QFunction> #is_defined {
                #rt::qfunction::<Instance<#sizes>>()
            }

            impl<#generics> #rt::Fields for Fields<'_, #sizes> #is_defined {
                fn bind(self) -> #rt::Result<(#rt::QFunction, ::std::vec::Vec<#rt::Binding>)> {
                    ::core::result::Result::Ok((qfunction::<#sizes>()?, ::std::vec![#(self.#all.binding()),*]))
                }
            }

            impl<#generics> #rt::Vectors for Vectors<'_, #sizes> #is_defined {
                fn qfunction() -> #rt::Result<#rt::QFunction> {
                    qfunction::<#sizes>()
                }

                fn apply(self, pointwise: &#rt::Pointwise) -> #rt::Result<()> {
                    pointwise.apply_slices(&[#(self.#inputs),*], &[#(self.#parameters),*], &mut [#(self.#outputs),*])
                }
            }
        }
    }

    /// The `impl`s that tie the module's names to the function and to its twin.
    pub fn definition(&self, context: &Context) -> TokenStream {
        if !self.is_runnable {
            return TokenStream::new();
        }
        let rt = context.runtime(Span::call_site());
        let (generics, sizes) = self.generics();
        let name = &self.signature.ident;
        let bounds = &self.signature.generics.where_clause;
        let label = text(name);
        let allow = allow_lints();
        let parameters =
            self.arguments.iter().enumerate().filter(|(_, (_, a))| a.role == Role::Parameter);
        let parameter_types = parameters.map(|(index, (_, DeclaredArgument { ty, .. }))| {
            quote! {
                #allow
                impl<#generics> #rt::ParameterAt<#index> for #name::Instance<#sizes> {
                    type Type = #ty;
                }
            }
        });
        let (trace, prepare) = if context.has_refused() {
            (quote!(), quote!(::core::unreachable!()))
        } else {
            (self.trace(&rt), self.prepare(context))
        };
        let ports = hidden("ports");
        let parameters = hidden("parameters");
        quote! {
            #(#parameter_types)*

            #allow
            impl<#generics> #rt::Definition for #name::Instance<#sizes> #bounds {
                const NAME: &'static str = #label;

                fn trace(#ports: &mut #rt::Ports) {
                    #trace
                }

                fn prepare(#parameters: &[&#rt::Parameters]) -> #rt::Prepared<'static> {
                    #prepare
                }
            }
        }
    }

    /// Statements that `start` each argument, call `function`, and `finish` each that is written.
    fn call(
        &self,
        function: &TokenStream,
        mut start: impl FnMut(&str, &DeclaredArgument) -> TokenStream,
        finish: impl Fn(&str, &DeclaredArgument, &Ident) -> TokenStream,
    ) -> TokenStream {
        let mut before = Vec::new();
        let mut passed = Vec::new();
        let mut after = Vec::new();
        let result = hidden("result");
        for (index, (name, argument)) in self.arguments.iter().enumerate() {
            let variable = hidden(&format!("argument{index}"));
            let value = start(&text(name), argument);
            before.push(quote!(let mut #variable = #value;));
            match argument.role {
                Role::Input | Role::Parameter => passed.push(quote!(#variable)),
                Role::Mutable => {
                    passed.push(quote!(&mut #variable));
                    after.push(finish(&text(name), argument, &variable));
                }
                Role::Result => after.push(finish(&text(name), argument, &result)),
            }
        }
        let (_, sizes) = self.generics();
        quote!(#(#before)* let #result = #function::<#sizes>(#(#passed),*); #(#after;)*)
    }

    fn trace(&self, rt: &TokenStream) -> TokenStream {
        let function = &self.signature.ident;
        let ports = hidden("ports");
        self.call(
            &quote!(#function::Twin::call),
            |name, DeclaredArgument { role, ty, .. }| match role {
                Role::Input => quote_spanned!(ty.span()=> #ports.input::<#ty>(#name)),
                Role::Parameter => quote!(&<#ty as #rt::Traceable>::parameter(#ports, #name)),
                Role::Mutable => quote_spanned!(ty.span()=> #ports.mutable::<#ty>(#name)),
                Role::Result => quote_spanned!(ty.span()=> #ports.result::<#ty>(#name)),
            },
            |name, DeclaredArgument { ty, .. }, value| quote_spanned!(ty.span()=> #ports.output::<#ty>(#name, #value)),
        )
    }

    fn prepare(&self, context: &Context) -> TokenStream {
        let rt = context.runtime(Span::call_site());
        let parameters = hidden("parameters");
        let source = hidden("source");
        let sink = hidden("sink");
        let mut decoded = Vec::new();
        let call = self.call(
            &self.signature.ident.to_token_stream(),
            |_, DeclaredArgument { role, ty, .. }| match role {
                Role::Parameter => {
                    let index = decoded.len();
let value = hidden(&format!("parameter{}", decoded.len()));
                    decoded.push(quote!(let #value = <#ty as #rt::Traceable>::decode(&mut #rt::Source::of_parameter(#parameters[#index]));));
                    quote!(&#value)
                }
                Role::Input | Role::Mutable => quote!(<#ty as #rt::Traceable>::decode(#source)),
                Role::Result => quote!(()),
            },
            |_, DeclaredArgument { ty, .. }, value| quote!(<#ty as #rt::Traceable>::encode(&#value, #sink)),
        );
        quote!(#(#decoded)* ::std::boxed::Box::new(move |#source, #sink| { #call }))
    }
}
