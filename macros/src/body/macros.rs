//! The macros of the language: those that fail at a point, `matches!`, `cfg!` and nalgebra's.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Macro, Token, parse_quote};

use super::analysis::macro_name;
use super::message::Message;
use super::{Translator, arm};
use crate::context::hidden;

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
        let arguments = arguments(call)?;
        let mut message = Message::default();
        if arguments.is_empty() {
            message.push_text(standard);
        } else if name != "panic" {
            message.push_text(&format!("{standard}: "));
        }
        self.format(&mut message, &arguments)?;
        let rt = self.runtime(Span::call_site());
        let fail = if message.is_formatted {
            let arguments = message.arguments(&rt);
            quote!(#rt::fail_showing(#arguments))
        } else {
            let text = &message.text;
            quote!(#rt::fail(#text))
        };
        let leave = self.leave();
        Ok(quote!(({ #fail; #leave })))
    }

    fn assertion(&mut self, call: &Macro, name: &str) -> syn::Result<TokenStream> {
        let rt = self.runtime(call.span());
        let mut message = Message::default();
        match (name, &arguments(call)?[..]) {
            ("assert", [condition]) => {
                let text =
                    quote!(::core::concat!("assertion failed: ", ::core::stringify!(#condition)));
                let condition = self.expr(condition);
                Ok(quote_spanned!(call.span()=> #rt::require(#condition, #text)))
            }
            ("assert", [condition, rest @ ..]) => {
                let condition = self.expr(condition);
                self.format(&mut message, rest)?;
                Ok(self.require(call.span(), &condition, &message))
            }
            (_, [left, right, rest @ ..]) => {
                let (op, compare) = if name == "assert_eq" { ("==", "eq") } else { ("!=", "ne") };
                let values = [self.expr(left), self.expr(right)];
                let [left, right] = ["left", "right"].map(|side| self.fresh(side));
                let colon = if rest.is_empty() { "" } else { ": " };
                message.push_text(&format!("assertion `left {op} right` failed{colon}"));
                self.format(&mut message, rest)?;
                message.push_text("\n  left: ");
                message.push_value("left", quote!(#left));
                message.push_text("\n right: ");
                message.push_value("right", quote!(#right));
                let compare = Ident::new(compare, call.span());
                let condition = quote_spanned!(call.span()=> #rt::#compare(#left, #right));
                let check = self.require(call.span(), &condition, &message);
                Ok(quote!(({ let (#left, #right) = (#(#values),*); #check })))
            }
            // rustc reports the missing arguments on the original.
            _ => Ok(quote!(())),
        }
    }

    /// Refuses a point with `message`, unless a translated condition holds.
    fn require(&mut self, span: Span, condition: &TokenStream, message: &Message) -> TokenStream {
        let rt = self.runtime(span);
        if !message.is_formatted {
            let text = &message.text;
            return quote_spanned!(span=> #rt::require(#condition, #text));
        }
        let arguments = message.arguments(&rt);
        if !message.computes {
            return quote_spanned!(span=> #rt::require_showing(#condition, #arguments));
        }
        let [holds, branch] = ["holds", "branch"].map(hidden);
        let arm = arm();
        quote_spanned!(span=> ({
            let #holds: #rt::Bool = #condition;
            let mut #branch = #rt::Branch::new(!#holds);
            if #branch.then() {
                #arm: { #rt::require_showing(#holds, #arguments); }
            }
            #branch.otherwise();
            #branch.end();
        }))
    }
}

fn arguments(call: &Macro) -> syn::Result<Vec<Expr>> {
    let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
    Ok(arguments.into_iter().collect())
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
