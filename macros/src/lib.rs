//! The `qfunction` attribute of Quadrille.
//!
//! It keeps the item as it is written, and adds a *twin* whose values are handles into the IR. The
//! macro knows no types: rustc resolves names, checks types and instantiates generics for both copies.

mod body;
mod context;
mod data;
mod fields;
mod function;
mod generics;
mod methods;
mod names;
mod shadowing;
mod traits;
mod types;

use proc_macro2::TokenStream;
use quote::quote;
use syn::Item;

use context::Context;
use function::Options;

/// Makes a function, struct, enum, trait or `impl` block part of the QFunction language.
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
/// | `outputs(v, q)` | the members of the struct that it returns, where its body has no literal of it |
/// | `skip` | on a member of a struct: it stays on the host |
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
    let expanded = expand(&mut context, options.into(), &item, original);
    let errors = context.into_errors();
    quote!(#expanded #errors).into()
}

/// The item and its twin.
fn expand(
    context: &mut Context,
    options: TokenStream,
    item: &Item,
    original: TokenStream,
) -> TokenStream {
    if !options.is_empty() && !matches!(item, Item::Fn(_)) {
        context.refuse(&options, "only a free function takes options; write plain `#[qfunction]`");
    }
    let twin = match item {
        Item::Struct(definition) => return data::expand_struct(context, definition),
        Item::Trait(definition) => return traits::expand_trait(context, definition),
        Item::Impl(block) if methods::is_of_own_trait(block) => {
            return traits::expand_impl(context, block);
        }
        Item::Impl(block) => methods::expand(context, block),
        Item::Fn(function) => {
            let options = Options::parse(context, options);
            let twin = function::expand(context, &options, function);
            if context.has_refused() {
                let original = types::without_trait_objects(context, function);
                return quote!(#original #twin);
            }
            twin
        }
        Item::Enum(definition) => data::expand_enum(context, definition),
        Item::Use(import) => traits::expand_use(import),
        // These are evaluated on the host, and need no twin.
        Item::Const(_) | Item::Static(_) | Item::Type(_) => TokenStream::new(),
        _ => {
            context.report(syn::Error::new(
                proc_macro2::Span::call_site(),
                "`#[qfunction]` goes on each function, struct, enum, trait and `impl` block; move it there",
            ));
            TokenStream::new()
        }
    };
    quote!(#original #twin)
}
