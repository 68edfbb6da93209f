//! The message of a failure: a format string, and the values that it shows.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Lit, LitStr};

use super::Translator;
use super::analysis::peel;
use crate::context::{hidden, text};

const NO_LITERAL: &str = "the message of a QFunction's failure starts with a string literal; \
                          write `\"J = {j}\"` or `\"J = {}\", j`";

/// A message, in the parts that are written one after another.
#[derive(Default)]
pub(super) struct Message {
    /// What it says with each placeholder left as it is.
    pub text: String,
    /// Whether it has a placeholder, so that `text` is not all.
    pub is_formatted: bool,
    /// Whether a value takes work, or can fail, and so must be left alone at a point that passes.
    pub computes: bool,
    /// An expression that can be displayed, for each part.
    parts: Vec<TokenStream>,
    /// The twin's expression for each value that is shown.
    values: Vec<TokenStream>,
}

impl Message {
    pub fn push_text(&mut self, text: &str) {
        self.text.push_str(text);
        self.parts.push(quote!(#text));
    }

    /// Adds a value of the twin's, which `text` calls `name`.
    pub fn push_value(&mut self, name: &str, value: TokenStream) {
        self.text.push_str(&format!("{{{name}}}"));
        self.is_formatted = true;
        let shown = self.shown(value);
        self.parts.push(quote!(::core::format_args!("{:?}", #shown)));
    }

    /// What stands for a value where the message is written.
    fn shown(&mut self, value: TokenStream) -> TokenStream {
        let index = self.values.len();
        self.values.push(value);
        let shown = hidden("shown");
        quote!(#shown[#index])
    }

    /// The last arguments of `require_showing` and `fail_showing`.
    pub fn arguments(&self, rt: &TokenStream) -> TokenStream {
        let Self { text, parts, values, .. } = self;
        let values = values.iter().map(|value| quote_spanned!(value.span()=> #rt::show(&(#value))));
        let shown = hidden("shown");
        let template = "{}".repeat(parts.len());
        quote!(#text, &[#(#values),*], |#shown| ::std::format!(#template, #(#parts),*))
    }
}

impl Translator<'_> {
    /// Adds the user's part of a message: a format string, and its arguments.
    pub(super) fn format(&mut self, message: &mut Message, arguments: &[Expr]) -> syn::Result<()> {
        let Some((first, arguments)) = arguments.split_first() else { return Ok(()) };
        let Expr::Lit(syn::ExprLit { lit: Lit::Str(literal), .. }) = peel(first) else {
            return Err(syn::Error::new_spanned(first, NO_LITERAL));
        };
        let template = Template::parse(&literal.value());
        let mut arguments: Vec<_> = arguments.iter().map(named).collect();
        // rustc reports arguments that do not fit, and would do so again for a second `format!`.
        if template.names.is_empty() || !template.fits(&arguments) {
            message.push_text(&template.text);
            return Ok(());
        }
        for name in template.names.iter().chain(&template.counts) {
            let is_given = arguments.iter().flat_map(|(own, _)| own).any(|own| text(own) == *name);
            // Any other name is a constant, which `format!` finds by itself.
            if !is_given && self.locals.contains(name) {
                let name = captured(name, literal);
                let path =
                    syn::ExprPath { attrs: Vec::new(), qself: None, path: name.clone().into() };
                arguments.push((Some(name), Expr::Path(path)));
            }
        }
        let mut passed = Vec::new();
        for (position, (name, value)) in arguments.into_iter().enumerate() {
            let is_count = template.counts.iter().any(|count| refers_to(count, position, &name));
            let value = if self.is_known_to_the_host(&value) {
                value.to_token_stream()
            } else {
                message.computes |= !is_place(&value);
                let shown = message.shown(self.expr(&value));
                if is_count { quote!(#shown.count()) } else { shown }
            };
            let name = name.iter();
            passed.push(quote!(#(#name =)* #value));
        }
        message.text.push_str(&template.text);
        message.is_formatted = true;
        message.parts.push(quote!(::core::format_args!(#literal, #(#passed),*)));
        Ok(())
    }

    /// Whether an argument is a literal or a constant, which may be of any type, text included.
    fn is_known_to_the_host(&self, value: &Expr) -> bool {
        match peel(value) {
            Expr::Lit(_) => true,
            Expr::Path(path) => {
                path.path.get_ident().is_some_and(|name| !self.locals.contains(&text(name)))
            }
            _ => false,
        }
    }
}

/// An argument of `format!`, and its name if it has one.
fn named(argument: &Expr) -> (Option<Ident>, Expr) {
    if let Expr::Assign(assign) = argument
        && let Expr::Path(left) = &*assign.left
        && let Some(name) = left.path.get_ident()
    {
        return (Some(name.clone()), (*assign.right).clone());
    }
    (None, argument.clone())
}

/// Whether a name or a number in a format string stands for the argument at `position`.
fn refers_to(reference: &str, position: usize, name: &Option<Ident>) -> bool {
    reference.parse() == Ok(position) || name.as_ref().is_some_and(|name| text(name) == reference)
}

/// The variable that a format string names.
fn captured(name: &str, literal: &LitStr) -> Ident {
    let is_keyword = name != "self" && syn::parse_str::<Ident>(name).is_err();
    if is_keyword { Ident::new_raw(name, literal.span()) } else { Ident::new(name, literal.span()) }
}

/// Whether an expression only names a variable, or a part of one.
fn is_place(value: &Expr) -> bool {
    match peel(value) {
        Expr::Path(_) => true,
        Expr::Field(field) => is_place(&field.base),
        Expr::Reference(reference) => is_place(&reference.expr),
        Expr::Unary(unary) => matches!(unary.op, syn::UnOp::Deref(_)) && is_place(&unary.expr),
        _ => false,
    }
}

/// What a format string asks for. rustc reports one that is malformed, on the original.
#[derive(Debug, Default, PartialEq)]
struct Template {
    /// The string, with each doubled brace made single.
    text: String,
    /// The arguments that it shows by name or by number.
    names: Vec<String>,
    /// Those that it takes as a width or a precision, likewise.
    counts: Vec<String>,
}

impl Template {
    fn parse(mut rest: &str) -> Self {
        let mut template = Self::default();
        let mut position = 0;
        while let Some(start) = rest.find(['{', '}']) {
            template.text.push_str(&rest[..=start]);
            let (brace, after) = rest[start..].split_at(1);
            if brace == "}" || after.starts_with('{') {
                rest = after.strip_prefix(brace).unwrap_or(after);
                continue;
            }
            let (name, spec) = after.split_at(after.find([':', '}']).unwrap_or(after.len()));
            let spec = without_fill(spec);
            let (spec, beyond) = spec.split_once('}').unwrap_or((spec, ""));
            template.text.push_str(&after[..after.len() - beyond.len()]);
            template.counts.extend(spec.rsplit('$').skip(1).map(count));
            if spec.contains(".*") {
                template.counts.push(position.to_string());
                position += 1;
            }
            match name.trim() {
                "" => {
                    template.names.push(position.to_string());
                    position += 1;
                }
                name => template.names.push(name.into()),
            }
            rest = beyond;
        }
        template.text.push_str(rest);
        template
    }

    /// Whether each argument is used, and each number stands for one.
    fn fits(&self, arguments: &[(Option<Ident>, Expr)]) -> bool {
        let references = || self.names.iter().chain(&self.counts);
        let is_used = |(position, (name, _)): (usize, &(Option<Ident>, Expr))| {
            references().any(|reference| refers_to(reference, position, name))
        };
        let mut numbers = references().filter_map(|reference| reference.parse::<usize>().ok());
        arguments.iter().enumerate().all(is_used) && numbers.all(|number| number < arguments.len())
    }
}

/// What follows the colon and the fill of a placeholder. A fill may be any character, even a brace.
fn without_fill(spec: &str) -> &str {
    let Some(spec) = spec.strip_prefix(':') else { return spec };
    let mut characters = spec.chars();
    characters.next();
    characters.as_str().strip_prefix(['<', '^', '>']).unwrap_or(spec)
}

/// The name or the number that ends the text before a `$`, without the flag `0`.
fn count(before: &str) -> String {
    let word = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(before);
    match word.trim_start_matches('0') {
        "" => "0".into(),
        word => word.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_string_names_its_values_and_counts() {
        let template = Template::parse("{{{}}} {j:}>+0width$.3e} {:.*} {σ:1$.p$?} }}");
        assert_eq!(template.text, "{{}} {j:}>+0width$.3e} {:.*} {σ:1$.p$?} }");
        assert_eq!(template.names, ["0", "j", "2", "σ"]);
        assert_eq!(template.counts, ["width", "1", "p", "1"]);
        assert_eq!(
            Template::parse("{{a}}"),
            Template { text: "{a}".into(), ..Template::default() }
        );
    }
}
