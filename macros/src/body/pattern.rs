//! Patterns. The twin cannot branch on a traced value, so a pattern becomes one that always
//! matches, and a list of traced conditions.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Member, Pat, RangeLimits, Token};

use super::Translator;
use crate::context::{is_capitalised, text};

/// What a lone capitalised name in a pattern means.
#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    /// A variable, as in `let F = ..`.
    Bind,
    /// A constant or a variant, as in an arm of a `match`.
    Match,
}

/// A variable that a pattern declares.
pub struct Binding {
    pub name: Ident,
    pub mutability: Option<Token![mut]>,
}

/// A translated pattern.
#[derive(Default)]
pub struct Pattern {
    /// An irrefutable pattern for the traced value.
    pub shape: TokenStream,
    /// Statements that take apart what `shape` has bound.
    pub steps: TokenStream,
    /// The conditions under which the original matches.
    pub tests: Vec<TokenStream>,
    pub bindings: Vec<Binding>,
}

impl Pattern {
    /// Statements that bind this pattern to `subject`.
    pub fn bind(&self, subject: &impl ToTokens) -> TokenStream {
        let Self { shape, steps, .. } = self;
        quote!(let #shape = #subject; #steps)
    }

    /// Whether the pattern matches, once it is bound.
    pub fn test(&self, translator: &Translator) -> TokenStream {
        let rt = translator.runtime(Span::call_site());
        let tests = &self.tests;
        quote!((#rt::lift(&true) #(& #tests)*))
    }
}

impl Translator<'_> {
    pub(super) fn pattern(&mut self, pat: &Pat, names: Names) -> Pattern {
        let mut pattern = Pattern::default();
        pattern.shape = self.shape(pat, names, &mut pattern);
        pattern
    }

    /// The irrefutable form of `pat`. Everything else that it needs is added to `out`.
    fn shape(&mut self, pat: &Pat, names: Names, out: &mut Pattern) -> TokenStream {
        match pat {
            Pat::Wild(_) | Pat::Rest(_) => pat.to_token_stream(),
            Pat::Paren(inner) => self.shape(&inner.pat, names, out),
            Pat::Ident(name) => self.name_shape(name, names, out),
            Pat::Reference(reference) => {
                let mutability = reference.mutability;
                let inner = self.shape(&reference.pat, names, out);
                quote_spanned!(pat.span()=> &#mutability (#inner))
            }
            Pat::Tuple(tuple) => {
                let parts: Vec<_> = tuple.elems.iter().map(|p| self.shape(p, names, out)).collect();
                quote_spanned!(pat.span()=> (#(#parts,)*))
            }
            Pat::Slice(slice) => self.array_shape(slice, names, out),
            Pat::Struct(fields) => {
                let fields = fields.fields.iter().map(|field| (field.member.clone(), &*field.pat));
                self.struct_shape(fields.collect(), pat.span(), names, out)
            }
            Pat::TupleStruct(fields) => self.tuple_struct_shape(fields, names, out),
            Pat::Lit(literal) => self.equal_shape(&Expr::Lit(literal.clone()), out),
            Pat::Path(path) => self.equal_shape(&Expr::Path(path.clone()), out),
            Pat::Range(range) => self.range_shape(range, out),
            Pat::Or(alternatives) => self.alternatives_shape(alternatives, out),
            _ => self.refuse(pat, "a QFunction cannot use this pattern; bind a name and test it"),
        }
    }

    fn name_shape(&mut self, pat: &syn::PatIdent, names: Names, out: &mut Pattern) -> TokenStream {
        let syn::PatIdent { by_ref, mutability, ident, subpat, .. } = pat;
        if by_ref.is_some() {
            self.refuse(
                by_ref,
                "a QFunction has no `ref` patterns; match on `&value` or `&mut value`",
            );
        }
        // Where a variable has this name, no constant can.
        let is_constant = is_capitalised(ident) && !self.locals.contains(&text(ident));
        if names == Names::Match && is_constant && mutability.is_none() && subpat.is_none() {
            return self.equal_shape(&syn::parse_quote!(#ident), out);
        }
        out.bindings.push(Binding { name: ident.clone(), mutability: *mutability });
        if let Some((_, inner)) = subpat {
            self.step(inner, ident.to_token_stream(), names, out);
        }
        quote!(#mutability #ident)
    }

    /// Adds a statement that binds `pat` to `value`, ahead of those that its parts need.
    fn step(&mut self, pat: &Pat, value: TokenStream, names: Names, out: &mut Pattern) {
        let inner = self.pattern(pat, names);
        out.steps.extend(inner.bind(&value));
        out.tests.extend(inner.tests);
        out.bindings.extend(inner.bindings);
    }

    fn array_shape(&mut self, pat: &syn::PatSlice, names: Names, out: &mut Pattern) -> TokenStream {
        let whole = self.fresh("array");
        let mut inner = Pattern::default();
        let mut parts = Vec::new();
        for element in &pat.elems {
            if let Pat::Ident(syn::PatIdent { subpat: Some((_, rest)), .. }) = element
                && matches!(**rest, Pat::Rest(_))
            {
                self.refuse(element, "a QFunction cannot name the rest of an array; index it");
            }
            parts.push(self.shape(element, names, &mut inner));
        }
        let steps = inner.steps;
        out.steps
            .extend(quote_spanned!(pat.span()=> let [#(#parts),*] = #whole.traced_parts(); #steps));
        out.tests.extend(inner.tests);
        out.bindings.extend(inner.bindings);
        whole.into_token_stream()
    }

    /// The twin's type cannot be named without its generic arguments, so its fields are reached
    /// through `traced_parts`, which hands them out by value or by reference as a pattern would.
    fn struct_shape(
        &mut self,
        fields: Vec<(Member, &Pat)>,
        span: Span,
        names: Names,
        out: &mut Pattern,
    ) -> TokenStream {
        let whole = self.fresh("struct");
        out.steps.extend(quote_spanned!(span=> let #whole = #whole.traced_parts();));
        for (member, pat) in fields {
            let is_shorthand =
                matches!((&member, pat), (Member::Named(a), Pat::Ident(b)) if *a == b.ident);
            let names = if is_shorthand { Names::Bind } else { names };
            self.step(pat, quote!(#whole.#member), names, out);
        }
        whole.into_token_stream()
    }

    fn tuple_struct_shape(
        &mut self,
        pat: &syn::PatTupleStruct,
        names: Names,
        out: &mut Pattern,
    ) -> TokenStream {
        if let (true, Some(inner)) = (super::call::is_option(&pat.path, "Some"), pat.elems.first())
        {
            let rt = self.runtime(pat.span());
            let is_some = self.fresh("is_some");
            out.tests.push(quote!(#is_some.traced_copy()));
            let value = self.shape(inner, names, out);
            return quote_spanned!(pat.span()=> #rt::Maybe { is_some: #is_some, value: #value });
        }
        let mut fields = Vec::new();
        for (index, field) in pat.elems.iter().enumerate() {
            match field {
                Pat::Rest(_) if index + 1 == pat.elems.len() => {}
                Pat::Rest(_) => {
                    drop(self.refuse(field, "write `_` for each field that is skipped"))
                }
                _ => fields.push((Member::from(index), field)),
            }
        }
        self.struct_shape(fields, pat.span(), names, out)
    }

    fn equal_shape(&mut self, constant: &Expr, out: &mut Pattern) -> TokenStream {
        let rt = self.runtime(constant.span());
        let value = self.fresh("value");
        out.tests.push(match constant {
            Expr::Path(path) if super::call::is_option(&path.path, "None") => {
                quote!(#value.is_none())
            }
            _ => {
                let constant = self.expr(constant);
                quote_spanned!(constant.span()=> #rt::eq(#value.traced_copy(), #constant))
            }
        });
        value.into_token_stream()
    }

    fn range_shape(&mut self, range: &syn::ExprRange, out: &mut Pattern) -> TokenStream {
        let rt = self.runtime(range.span());
        let value = self.fresh("value");
        let below = match range.limits {
            RangeLimits::HalfOpen(_) => quote!(lt),
            RangeLimits::Closed(_) => quote!(le),
        };
        for (bound, compare) in [(&range.start, quote!(ge)), (&range.end, below)] {
            if let Some(bound) = bound {
                let bound = self.expr(bound);
                out.tests.push(quote!(#rt::#compare(#value.traced_copy(), #bound)));
            }
        }
        value.into_token_stream()
    }

    fn alternatives_shape(&mut self, pat: &syn::PatOr, out: &mut Pattern) -> TokenStream {
        let value = self.fresh("value");
        let mut tests = Vec::new();
        for case in &pat.cases {
            let case = self.pattern(case, Names::Match);
            if let (Some(binding), true) = (case.bindings.first(), tests.is_empty()) {
                let advice =
                    "a QFunction cannot bind a name inside `|`; write one arm for each case";
                self.refuse(&binding.name, advice);
            }
            let bind = case.bind(&quote!(#value.traced_copy()));
            let test = case.test(self);
            tests.push(quote!(({ #bind #test })));
        }
        out.tests.push(quote!((#(#tests)|*)));
        value.into_token_stream()
    }
}
