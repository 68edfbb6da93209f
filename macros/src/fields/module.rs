//! The items of a function's module: `Fields`, `Vectors`, `on` and `qfunction`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};

use super::Entry;
use super::signature::{DeclaredArgument, Role, holds_data};
use crate::context::{Context, hidden, text};

impl Entry<'_> {
    fn with_role(&self, wanted: impl Fn(&DeclaredArgument) -> bool) -> Vec<&Ident> {
        let arguments = self.arguments.iter();
        arguments.filter(|(_, argument)| wanted(argument)).map(|(name, _)| name).collect()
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
                Role::Member => "output field that is a member of the result,",
            };
            let doc = format!(" The {kind} of type `{}`.", argument.ty.to_token_stream())
                .replace(" <", "<");
            let doc = doc.replace("< ", "<").replace(" >", ">");
            let mut ty = self.member_type(rt, index, argument, field_type(argument));
            // A type parameter may belong to no argument, and a struct must use each.
            if self.has_type_parameters() && argument.is_written() {
                let (_, sizes) = self.generics();
                ty = quote!(<Instance<#sizes> as #rt::Using<#ty>>::Type);
            }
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
                argument.role == Role::Parameter
                    || argument.role != Role::Member && holds_data(&argument.ty)
            });
        let declared = given.iter().map(|(index, (name, argument))| {
            let ty = self.member_type(&rt, *index, argument, quote!(&'a dyn #rt::Bind));
            quote!(#name: #ty)
        });
        let given = given.iter().map(|(_, (name, _))| name);
        let on_space = on_space.iter().map(|(_, (name, _))| name);
        let space = hidden("space");
        let types = self.generics.type_params().map(|parameter| &parameter.ident);
        // The types of the parameters may need bounds, which this module cannot name.
        let indices = self.parameters().map(|(index, _)| index);
        let indices = indices.filter(|_| self.has_type_parameters() && self.is_runnable);
        let is_typed = quote!(where #(Instance<#sizes>: #rt::ParameterAt<#indices>,)*);
        let is_defined = quote!(#is_typed for<'later> Instance<#sizes>: #rt::Definition);
        let function = quote!(qfunction::<#sizes>()?);
        // The members of a returned struct are listed here in any order, and the function has the struct's.
        let list = |names: &[&Ident], suffix: TokenStream| {
            if self.outputs.is_none() {
                return quote!([#(self.#names #suffix),*]);
            }
            let labels = names.iter().map(|name| text(name));
            quote!(#rt::in_order(&#function, ::std::vec![#((#labels, self.#names #suffix)),*])?)
        };
        let bindings = list(&all, quote!(.binding()));
        let outputs = list(&outputs, quote!());
        quote! {
            #[doc(hidden)]
            #visibility struct Instance<#generics>(#(::core::marker::PhantomData<#types>),*);

            /// The data of each argument, for `Operator::new`.
            #visibility struct Fields<'a, #generics> #is_typed { #fields }

            impl<#generics> ::core::marker::Copy for Fields<'_, #sizes> #is_typed {}

            impl<#generics> ::core::clone::Clone for Fields<'_, #sizes> #is_typed {
                fn clone(&self) -> Self {
                    *self
                }
            }

            /// The vector or the value of each argument, for `Pointwise::apply`.
            #visibility struct Vectors<'a, #generics> #is_typed { #vectors }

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
                    ::core::result::Result::Ok((#function, ::std::vec::Vec::from(#bindings)))
                }
            }

            impl<#generics> #rt::Vectors for Vectors<'_, #sizes> #is_defined {
                fn qfunction() -> #rt::Result<#rt::QFunction> {
                    qfunction::<#sizes>()
                }

                fn apply(self, pointwise: &#rt::Pointwise) -> #rt::Result<()> {
                    pointwise.apply_slices(&[#(self.#inputs),*], &[#(self.#parameters),*], &mut #outputs)
                }
            }
        }
    }
}
