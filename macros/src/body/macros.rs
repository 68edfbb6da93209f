//! The macros of the language: those that fail at a point, `matches!`, `cfg!` and nalgebra's.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Lit, Macro, Token, parse_quote};

use super::Translator;
use super::analysis::{macro_name, peel};

const FORMATTED: &str = "a GPU cannot format a message; give a string literal with no `{}` in it, \
                         as the error already names the element and the point";

impl Translator<'_> {
    pub(super) fn macro_call(&mut self, call: &Macro) -> TokenStream {
        let name = macro_name(call);
        let translated = match &*name {
            "panic" | "unreachable" | "unimplemented" | "todo" => self.panic(call, &name),
            "assert" | "assert_eq" | "assert_ne" => self.assertion(call, &name),
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => self
                .assertion(call, &name["debug_".len()..])
                .map(|check| quote!((if ::core::cfg!(debug_assertions) { #check; }))),
            "matches" => call.parse_body_with(matches_as_match).map(|choice| self.expr(&choice)),
            "cfg" => Ok(self.lift(call)),
            "vector" | "point" | "matrix" => self.matrix_literal(call, &name),
            _ => Ok(self.refuse(&call.path, refusal(&name))),
        };
        translated.unwrap_or_else(|error| {
            self.context.report(error);
            quote!(())
        })
    }

    fn panic(&mut self, call: &Macro, name: &str) -> syn::Result<TokenStream> {
        let standard = match name {
            "unreachable" => "internal error: entered unreachable code",
            "unimplemented" => "not implemented",
            "todo" => "not yet implemented",
            _ => "explicit panic",
        };
        let message = match message(&arguments(call)?)? {
            Some(message) if name == "panic" => message,
            Some(message) => format!("{standard}: {message}"),
            None => standard.into(),
        };
        let rt = self.runtime(Span::call_site());
        let leave = self.leave();
        Ok(quote!(({ #rt::fail(#message); #leave })))
    }

    fn assertion(&mut self, call: &Macro, name: &str) -> syn::Result<TokenStream> {
        let (condition, message) = match (name, &arguments(call)?[..]) {
            ("assert", [condition, rest @ ..]) => {
                let standard =
                    quote!(::core::concat!("assertion failed: ", ::core::stringify!(#condition)));
                (condition.clone(), message(rest)?.map_or(standard, |message| quote!(#message)))
            }
            (_, [left, right, rest @ ..]) => {
                let op = if name == "assert_eq" { quote!(==) } else { quote!(!=) };
                let detail =
                    message(rest)?.map(|message| format!(": {message}")).unwrap_or_default();
                let message = format!("assertion `left {op} right` failed{detail}");
                (parse_quote!((#left) #op (#right)), quote!(#message))
            }
            // rustc reports the missing arguments on the original.
            _ => return Ok(quote!(())),
        };
        let rt = self.runtime(call.span());
        let condition = self.expr(&condition);
        Ok(quote_spanned!(call.span()=> #rt::require(#condition, #message)))
    }
}

fn arguments(call: &Macro) -> syn::Result<Vec<Expr>> {
    let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
    Ok(arguments.into_iter().collect())
}

/// The text of a failure's message, which must be the same at every point.
fn message(arguments: &[Expr]) -> syn::Result<Option<String>> {
    let Some(first) = arguments.first() else {
        return Ok(None);
    };
    if let Expr::Lit(syn::ExprLit { lit: Lit::Str(literal), .. }) = peel(first) {
        let text = literal.value();
        if !text.replace("{{", "").contains('{') {
            return Ok(Some(text.replace("{{", "{").replace("}}", "}")));
        }
    }
    Err(syn::Error::new_spanned(first, FORMATTED))
}

fn matches_as_match(input: ParseStream) -> syn::Result<Expr> {
    let subject: Expr = input.parse()?;
    input.parse::<Token![,]>()?;
    let pat = syn::Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    let guard = guard.into_iter();
    Ok(parse_quote!(match (#subject) { #pat #(if #guard)* => true, _ => false }))
}

fn refusal(name: &str) -> &'static str {
    match name {
        "println" | "print" | "eprintln" | "eprint" | "dbg" | "write" | "writeln" => {
            "a QFunction cannot print; write the value to an output field, such as `&mut Stored<f64>`"
        }
        "vec" => "a QFunction cannot allocate; use an array, or a `Vec` in a parameter",
        "format" => "a QFunction has no text; use a field-less enum or an integer",
        _ => "a QFunction cannot see inside this macro; write a `#[qfunction]` helper instead",
    }
}
