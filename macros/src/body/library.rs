//! Calls of free functions of the standard library and of nalgebra; see `twin::library` in the tensor crate.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Path;
use syn::spanned::Spanned;

use super::Translator;
use super::call::takes_closure;
use super::name::last_two;

/// Generic arguments for one instance of the function with this name and number of arguments, if it has a twin.
fn instance(name: &str, arguments: usize) -> Option<TokenStream> {
    Some(match (name, arguments) {
        ("distance" | "distance_squared" | "center", 2) => quote!(f64, 1),
        ("clamp", 3)
        | ("min" | "max" | "swap" | "replace", 2)
        | ("identity" | "take" | "from_ref" | "from_mut", 1) => quote!(u8),
        _ => return None,
    })
}

impl Translator<'_> {
    /// The twin of a call of `cmp::max_by` or its like. A marked function of that name comes first.
    ///
    /// The check of the name stands apart, as a closure gets its types only where the callee is a plain path.
    pub(super) fn choice_call(&mut self, path: &Path, call: &syn::ExprCall) -> Option<TokenStream> {
        let name = &path.segments.last()?.ident;
        let instance = match (&*last_two(path).1, call.args.len()) {
            _ if path.segments.iter().any(|segment| !segment.arguments.is_none()) => return None,
            ("min_by" | "max_by", 3) => quote!(u8, fn(&u8, &u8) -> ::core::cmp::Ordering),
            ("min_by_key" | "max_by_key", 3) => quote!(u8, fn(&u8) -> u8, u8),
            _ => return None,
        };
        let arguments = self.arguments(call);
        Some(quote_spanned!(path.span()=> ({
            use __library::{#name as __helper, marked as __identified};
            use #path as __constant;
            {
                use #path as __helper;
                {
                    use __helper::*;
                    let () = __identified((__constant, __library::#name::original::<#instance>), ());
                }
                __helper::Twin::call #arguments
            }
        })))
    }

    /// The twin of a function whose name or path is a library's. A marked function of that name comes first.
    pub(super) fn library_function(
        &mut self,
        path: &Path,
        call: &syn::ExprCall,
    ) -> Option<TokenStream> {
        let span = path.span();

        let (owner, name) = last_two(path);
        let is_plain = path.segments.iter().all(|segment| segment.arguments.is_none());
        let is_namesake =
            owner == "array" || owner == "nalgebra" && matches!(&*name, "min" | "max");
        if let Some(instance) = instance(&name, call.args.len())
            && is_plain
            && !is_namesake
            && !takes_closure(call)
        {
            let name = &path.segments.last()?.ident;
            return Some(quote_spanned!(span=> ({
                use __library::{#name as __helper, marked as __identified};
                use #path as __constant;
                {
                    use #path as __helper;
                    {
                        use __helper::*;
                        __identified((__constant, __library::#name::original::<#instance>), __helper::Twin::call)
                    }
                }
            })));
        }
        let is_library =
            owner == "nalgebra" || !owner.is_empty() && path.segments[0].ident == "std";
        let advice = "this function is not part of the QFunction language; write what it computes \
                      as a helper of your own, or pass its result in a parameter";
        is_library.then(|| self.refuse(path, advice))
    }
}
