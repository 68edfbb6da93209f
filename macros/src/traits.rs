//! Traits, and their `impl` blocks.
//!
//! A trait gains a hidden associated function for the twin of each of its own, and so does each `impl`.
//! rustc then picks among impls and defaults exactly as it does for the original.
//!
//! A twin calls `value.method()` by the original's name, so a second trait gives each twin methods that
//! forward to those functions. rustc finds them through a bound, or where that trait is in scope. Where
//! only the original has been imported, it finds them through `Method`; see `trace::lookup`.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    GenericParam, ImplItem, ItemImpl, ItemTrait, ItemUse, ReceiverKind, Signature, TraitItem,
    TraitItemFn, UseTree, parse_quote,
};

use crate::context::{Context, Owner, allow_lints, conditions, hidden, is_capitalised, text};
use crate::function::Twin;
use crate::generics::{Bounds, arguments, closures};
use crate::names::{associated_name, hash};
use crate::types::{has_token, twin_name, with_lifetime};

/// An item that only the macro supplies, so that rustc's message about an unmarked half is its name.
fn seal() -> TokenStream {
    quote!(const MARK_BOTH_THE_TRAIT_AND_ITS_IMPL_WITH_QFUNCTION: ())
}

/// The type that implements the trait, within the twin's trait.
fn plain() -> Ident {
    Ident::new("__Plain", Span::call_site())
}

pub fn expand_trait(context: &mut Context, original: &ItemTrait) -> TokenStream {
    let rt = context.runtime(Span::call_site());
    let allow = allow_lints();
    let ItemTrait { vis, ident: name, generics, .. } = original;
    let twin = twin_name(name);
    let plain = plain();
    let lifetimes: Vec<_> = generics.lifetimes().map(|it| &it.lifetime).collect();
    let sizes = arguments(generics);
    let sizes = quote!(#(#lifetimes,)* #(#sizes,)*);
    let path = quote!(#name<#sizes>);
    context.parameters.constants.extend(generics.const_params().map(|it| it.ident.clone()));

    let mut item = original.clone();
    let mut added = Vec::new();
    let mut forwards = Vec::new();
    let mut lookups = Vec::new();
    for member in &mut item.items {
        match member {
            TraitItem::Fn(function) => {
                let TraitItemFn { attrs, default, .. } = &*function;
                let signature = with_trait_bounds(context, original, &function.sig);
                let label = format!("{name}::{}", signature.ident);
                let body = Twin::new(context, &signature, default.as_ref(), &label, Owner::Trait);
                let body = body.item(context, &associated_name(&signature.ident));
                let conditions = conditions(attrs);
                added.push(TraitItem::Verbatim(quote!(#conditions #[doc(hidden)] #allow #body)));
                if signature.receiver().is_some() {
                    let method = Method::new(context, &signature, &path);
                    let forward = method.forward(context);
                    forwards.push(quote!(#conditions #forward));
                    lookups
                        .extend(method.lookup(context, original).map(|it| quote!(#conditions #it)));
                }
            }
            TraitItem::Type(ty) => {
                ty.colon_token.get_or_insert_default();
                require_twin(context, &mut ty.bounds, None);
            }
            TraitItem::Const(_) => {}
            _ => {
                drop(context.refuse(
                    member,
                    "a QFunction cannot see inside this macro; write the items out",
                ))
            }
        }
    }
    let seal = seal();
    item.items.extend(added);
    item.items.push(TraitItem::Verbatim(quote!(#[doc(hidden)] #seal;)));
    item.colon_token.get_or_insert_default();
    require_twin(context, &mut item.supertraits, Some(quote!(#twin<#sizes Self>)));

    let declared = on_plain(quote!(#generics));
    let mut declared: syn::Generics = syn::parse2(declared).unwrap_or_default();
    for parameter in &mut declared.params {
        match parameter {
            GenericParam::Type(parameter) => parameter.default = None,
            GenericParam::Const(parameter) => parameter.default = None,
            GenericParam::Lifetime(_) => {}
        }
    }
    let declared: Vec<_> = declared.params.iter().collect();
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let predicates = on_plain(quote!(#(#predicates,)*));
    quote! {
        #item

        #[doc(hidden)]
        #allow
        #vis trait #twin<#(#declared,)* #plain>: ::core::marker::Sized
        where #plain: #path + #rt::Traceable<Twin = Self>, #predicates
        {
            #(#forwards)*
        }

        #allow
        const _: () = {
            impl<#(#declared,)* #plain, __Twin> #twin<#sizes #plain> for __Twin
            where
                __Twin: #rt::Mirror<Plain = #plain>,
                <__Twin as #rt::Mirror>::Plain: #path,
                #plain: #path + #rt::Traceable<Twin = __Twin>,
                #predicates
            {}

            #vis struct __Trait<T>(T);

            #(#lookups)*
        };
    }
}

/// Adds to the bounds of a type that it has a twin, which has its operators and the trait `also`.
fn require_twin(context: &mut Context, bounds: &mut Bounds, also: Option<TokenStream>) {
    let rt = context.runtime(Span::call_site());
    let mut twins = context.twin_bounds(bounds);
    twins.extend(also);
    bounds.push(parse_quote!(#rt::Generic));
    if !twins.is_empty() {
        bounds.push(parse_quote!(#rt::Traceable<Twin: #(#twins)+*>));
    }
}

/// A function's signature, with what its twin needs of the trait's own type parameters.
fn with_trait_bounds(context: &mut Context, item: &ItemTrait, signature: &Signature) -> Signature {
    let mut signature = signature.clone();
    for parameter in item.generics.type_params() {
        let name = &parameter.ident;
        let mut bounds = parameter.bounds.clone();
        require_twin(context, &mut bounds, None);
        let added = bounds.iter().skip(parameter.bounds.len());
        signature.generics.make_where_clause().predicates.push(parse_quote!(#name: #(#added)+*));
    }
    signature
}

/// `tokens` with the implementing type in place of `Self`.
fn on_plain(tokens: TokenStream) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(name) if name == "Self" => plain().into(),
        TokenTree::Group(group) => Group::new(group.delimiter(), on_plain(group.stream())).into(),
        other => other,
    };
    tokens.into_iter().map(replace).collect()
}

/// A trait's method, as a twin calls it.
struct Method {
    signature: Signature,
    twin: Twin,
    /// The hidden function that it stands for.
    function: TokenStream,
    path: TokenStream,
}

impl Method {
    fn new(context: &mut Context, signature: &Signature, path: &TokenStream) -> Self {
        let signature: Signature =
            syn::parse2(on_plain(signature.to_token_stream())).expect("a name replaces a name");
        let twin = Twin::new(context, &signature, None, "", Owner::Type);
        let plain = plain();
        let name = associated_name(&signature.ident);
        let all = twin.generics.all(context);
        let generics = arguments(&all);
        let function = quote!(<#plain as #path>::#name::<#(#generics),*>);
        Self { signature, twin, function, path: path.clone() }
    }

    fn forward(&self, context: &Context) -> TokenStream {
        let function = &self.function;
        let receiver = self.signature.receiver().map(|receiver| receiver.self_token);
        let twin = self.twin.forwarding(|values| quote!(#function(#receiver, #(#values),*)));
        twin.item(context, &self.signature.ident)
    }

    /// Its `Method`, if it only reads its receiver and its signature can be spelt as associated types.
    fn lookup(&self, context: &Context, item: &ItemTrait) -> Option<TokenStream> {
        let Self { signature, twin, function, path } = self;
        let receiver = hidden("receiver");
        let passed = match signature.receiver()?.kind {
            ReceiverKind::Value => quote!(*#receiver),
            ReceiverKind::Reference(_, _, None) => quote!(#receiver),
            _ => return None,
        };
        let types = twin.types();
        let output = &twin.output;
        let mut generics = twin.generics.all(context);
        generics.params.extend(item.generics.params.iter().cloned());
        let is_size = |it: &syn::ConstParam| it.ty.to_token_stream().to_string() == "usize";
        if context.has_refused()
            || has_token(quote!(#(#types)* #output), "impl")
            || has_token(output.clone(), "&")
            || !closures(&signature.generics).is_empty()
            || generics.lifetimes().next().is_some()
            || !generics.const_params().all(is_size)
        {
            return None;
        }
        let rt = context.runtime(Span::call_site());
        let plain = plain();
        let parameters = generics.type_params().map(|it| &it.ident);
        let sizes = generics.const_params().map(|it| &it.ident);
        let marker = quote!(__Trait<(&'__a (), #(#parameters,)* #(#rt::Extent<#sizes>,)*)>);
        generics.params.push(parse_quote!('__a));
        generics.params.push(parse_quote!(#plain: #path));
        let predicates = item.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        generics.make_where_clause().predicates.extend(predicates.cloned());
        let (generics, _, bounds) = generics.split_for_impl();
        let header = on_plain(quote!(#generics));
        let bounds = on_plain(quote!(#bounds));
        let name = hash(&signature.ident);
        let values = twin.numbered("value");
        let types = with_lifetime(quote!((#(#types,)*)), &parse_quote!('__a));
        Some(quote! {
            #[diagnostic::do_not_recommend]
            impl #header #rt::Method<#marker, #plain, #name> for #rt::Host #bounds {
                type Arguments = #types;
                type Output = #output;

                fn call(#receiver: &#rt::Twin<#plain>, (#(#values,)*): #types) -> #output {
                    #function(#passed, #(#values),*)
                }
            }
        })
    }
}

/// The `impl` of a marked trait, with the twin of each function added.
pub fn expand_impl(context: &mut Context, original: &ItemImpl) -> TokenStream {
    let allow = allow_lints();
    let mut block = original.clone();
    block.generics = context.enter(&original.generics).all(context);
    for parameter in block.generics.type_params_mut() {
        parameter.default = None;
    }
    let owner = original.self_ty.to_token_stream().to_string().replace(' ', "");
    for item in &original.items {
        match item {
            ImplItem::Fn(function) => {
                let label = format!("{owner}::{}", function.sig.ident);
                let body = crate::methods::with_associated_types(&function.block, original);
                let twin = Twin::new(context, &function.sig, Some(&body), &label, Owner::Trait);
                let twin = twin.item(context, &associated_name(&function.sig.ident));
                let conditions = conditions(&function.attrs);
                block.items.push(ImplItem::Verbatim(quote!(#conditions #allow #[cold] #twin)));
            }
            ImplItem::Type(_) | ImplItem::Const(_) => {}
            _ => drop(
                context
                    .refuse(item, "a QFunction cannot see inside this macro; write the items out"),
            ),
        }
    }
    let seal = seal();
    block.items.push(ImplItem::Verbatim(quote!(#seal = ();)));
    let check = crate::shadowing::check(context, original);
    quote!(#block #check)
}

/// Imports the twin of each trait and type that a `use` names.
pub fn expand_use(item: &ItemUse) -> TokenStream {
    let ItemUse { vis, leading_colon, tree, .. } = item;
    let twins = twin_imports(tree);
    quote!(#[doc(hidden)] #[allow(unused_imports)] #vis use #leading_colon #twins;)
}

fn twin_imports(tree: &UseTree) -> TokenStream {
    let is_type = |name: &Ident| {
        is_capitalised(name)
            && (text(name).contains(char::is_lowercase) || !text(name).contains('_'))
    };
    match tree {
        UseTree::Path(syn::UsePath { ident, tree, .. }) => {
            let inner = twin_imports(tree);
            quote!(#ident::#inner)
        }
        UseTree::Group(group) => {
            let items = group.items.iter().map(twin_imports);
            quote!({ #(#items),* })
        }
        UseTree::Name(it) if is_type(&it.ident) => twin_name(&it.ident).into_token_stream(),
        UseTree::Rename(it) if is_type(&it.ident) => {
            let twin = twin_name(&it.ident);
            let alias = if it.rename == "_" { it.rename.clone() } else { twin_name(&it.rename) };
            quote!(#twin as #alias)
        }
        _ => quote!({}),
    }
}
