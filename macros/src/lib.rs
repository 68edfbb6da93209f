//! The `qfunction` attribute of Quadrille.
//!
//! It keeps the item as it is written, and adds a *twin* whose values are handles into the IR. The
//! macro knows no types: rustc resolves names, checks types and instantiates generics for both copies.

mod body;
mod context;
mod data;
mod fields;
mod function;
mod methods;
mod names;
mod types;

use proc_macro2::TokenStream;
use quote::quote;
use syn::Item;

use context::Context;
use function::Options;

/// Makes a function, struct, enum or `impl` block part of the QFunction language.
///
/// The item stays ordinary Rust, which a unit test can call. A function whose arguments are fields
/// and parameters also gets a module of its own name, with:
///
/// - `on(&space, ..)`, the operator whose fields are all in one space;
/// - `Fields`, which binds each argument to its data for `Operator::new`;
/// - `Vectors`, which does so for `Pointwise::apply`;
/// - `qfunction()`, which gives the function with its types erased.
///
/// | Option | Meaning |
/// |---|---|
/// | `derivative = rule` | `rule(arguments.., result, tangents..)` is this helper's derivative |
/// | `fields` | the arguments are fields, although their types are aliases |
/// | `helper` | they are not, although their types are named like fields |
///
/// `docs/language.md` describes the language.
#[proc_macro_attribute]
pub fn qfunction(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let original = TokenStream::from(item);
    // rustc reports a syntax error itself, on the original.
    let Ok(item) = syn::parse2::<Item>(original.clone()) else { return original.into() };
    let mut context = Context::new();
    let twin = expand(&mut context, options.into(), &item);
    let errors = context.into_errors();
    quote!(#original #errors #twin).into()
}

fn expand(context: &mut Context, options: TokenStream, item: &Item) -> TokenStream {
    if !options.is_empty() && !matches!(item, Item::Fn(_)) {
        context.refuse(&options, "only a free function takes options; write plain `#[qfunction]`");
    }
    match item {
        Item::Fn(function) => {
            let options = Options::parse(context, options);
            function::expand(context, &options, function)
        }
        Item::Struct(definition) => data::expand_struct(context, definition),
        Item::Enum(definition) => data::expand_enum(context, definition),
        Item::Impl(block) => methods::expand(context, block),
        _ => {
            context.report(syn::Error::new(
                proc_macro2::Span::call_site(),
                "`#[qfunction]` goes on a function, a struct, an enum or an `impl` block; \
                 constants and type aliases need no attribute",
            ));
            TokenStream::new()
        }
    }
}
