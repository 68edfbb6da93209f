//! Patterns. The twin cannot branch on a traced value, so a pattern becomes one that always
//! matches, and a list of traced conditions.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Member, Pat, RangeLimits, Token};

use super::Translator;
use super::analysis::{computes_with, reads};
use super::name::{is_standard_variant, is_variant};
use crate::context::{is_capitalised, text};
use crate::names::hash;

/// What a lone capitalised name in a pattern means. Only rustc knows, so the macro goes by how it is used.
/// A wrong guess does not compile: rustc takes a constant's name for the constant, in the twin too.
#[derive(Clone, Copy)]
pub enum Names<'a> {
    /// A variable, as in `let F = ..`.
    Bind,
    /// A constant or a variant, as in `Solid => ..`.
    Match,
    /// A variable if this code reads it, as in `Some(Finv) => Finv`.
    Member(&'a TokenStream),
    /// A variable if this code computes with it, as in `Re if Re < 1.0`, and unlike `(Gas, _) => Gas`.
    Operand(&'a TokenStream),
    /// `Match`, unless it is part of a pattern.
    Whole(&'a TokenStream),
}

impl<'a> Names<'a> {
    /// For a pattern whose variables `scope` can read. `may_match_all` says whether it could be just one.
    pub fn of_case(scope: &'a TokenStream, may_match_all: bool) -> Self {
        if may_match_all { Self::Operand(scope) } else { Self::Whole(scope) }
    }

    /// For the elements of a tuple or an array.
    fn of_elements(self) -> Self {
        match self {
            Self::Whole(scope) => Self::Operand(scope),
            other => other,
        }
    }

    /// For the members of a variant or a struct.
    fn of_members(self) -> Self {
        match self {
            Self::Whole(scope) | Self::Operand(scope) => Self::Member(scope),
            other => other,
        }
    }

    fn is_variable(self, name: &Ident) -> bool {
        let spelling = text(name);
        let is_like_constant = spelling.len() > 2 && !spelling.contains(char::is_lowercase);
        match self {
            _ if !is_capitalised(name) || spelling.starts_with('_') => true,
            Self::Bind => true,
            _ if name == "None" => false,
            Self::Member(scope) => reads(scope.clone(), name),
            Self::Operand(scope) => !is_like_constant && computes_with(scope.clone(), name),
            Self::Match | Self::Whole(_) => false,
        }
    }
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
            // A slice cannot be bound by value.
            Pat::Reference(reference) if matches!(*reference.pat, Pat::Slice(_)) => {
                let rt = self.runtime(pat.span());
                let pointer = self.fresh("pointer");
                self.step(&reference.pat, quote!(#rt::Pointer::pointee(#pointer)), names, out);
                pointer.into_token_stream()
            }
            Pat::Reference(reference) => {
                let mutability = reference.mutability;
                let inner = self.shape(&reference.pat, names, out);
                quote_spanned!(pat.span()=> &#mutability (#inner))
            }
            Pat::Tuple(tuple) => {
                let parts: Vec<_> =
                    tuple.elems.iter().map(|p| self.shape(p, names.of_elements(), out)).collect();
                quote_spanned!(pat.span()=> (#(#parts,)*))
            }
            Pat::Slice(slice) => self.array_shape(slice, names.of_elements(), out),
            Pat::Struct(fields) => {
                let members = fields.fields.iter().map(|field| (field.member.clone(), &*field.pat));
                self.struct_shape(&fields.path, members.collect(), names.of_members(), out)
            }
            Pat::TupleStruct(fields) => self.tuple_struct_shape(fields, names.of_members(), out),
            Pat::Lit(literal) => self.equal_shape(&Expr::Lit(literal.clone()), out),
            Pat::Path(path) => self.equal_shape(&Expr::Path(path.clone()), out),
            Pat::Range(range) => self.range_shape(range, out),
            Pat::Or(alternatives) => self.alternatives_shape(alternatives, out),
            _ => self.refuse(pat, "a QFunction cannot use this pattern; bind a name and test it"),
        }
    }

    fn name_shape(&mut self, pat: &syn::PatIdent, names: Names, out: &mut Pattern) -> TokenStream {
        let syn::PatIdent { by_ref, mutability, ident, subpat, .. } = pat;
        if by_ref.is_some() && mutability.is_some() {
            self.refuse(
                quote!(#by_ref #mutability),
                "a QFunction has no `ref mut` patterns; match on `&mut value`",
            );
        }
        // Where a variable has this name, no constant can.
        let is_constant = !names.is_variable(ident) && !self.locals.contains(&text(ident));
        if is_constant && by_ref.is_none() && mutability.is_none() && subpat.is_none() {
            return self.equal_shape(&syn::parse_quote!(#ident), out);
        }
        out.bindings.push(Binding { name: ident.clone(), mutability: *mutability });
        if let Some((_, inner)) = subpat {
            self.step(inner, ident.to_token_stream(), names, out);
        }
        if by_ref.is_some() {
            // Nothing can change a value while it is borrowed, so a copy serves.
            let rt = self.runtime(ident.span());
            out.steps.extend(quote!(let #ident = &*#rt::keep(#ident);));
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

    /// See `trace::twin::pattern`.
    fn array_shape(&mut self, pat: &syn::PatSlice, names: Names, out: &mut Pattern) -> TokenStream {
        let [whole, fits, ends, middle] =
            ["array", "fits", "ends", "middle"].map(|name| self.fresh(name));
        let mut inner = Pattern::default();
        let mut parts = Vec::new();
        let mut rest = None;
        for (position, element) in pat.elems.iter().enumerate() {
            if let Pat::Ident(name @ syn::PatIdent { subpat: Some((_, matched)), .. }) = element
                && matches!(**matched, Pat::Rest(_))
            {
                let elements = self.fresh("rest");
                let mut value = quote!(#elements);
                let mut name = syn::PatIdent { subpat: None, ..name.clone() };
                if name.mutability.is_none() && name.by_ref.take().is_some() {
                    let rt = self.runtime(pat.span());
                    value = quote!(&*#rt::keep(#value));
                }
                self.step(
                    &Pat::Ident(name),
                    quote!(#middle.traced_rest(#value)),
                    Names::Bind,
                    &mut inner,
                );
                parts.push(quote!(#elements @ ..));
                rest = Some(position);
            } else {
                parts.push(self.shape(element, names, &mut inner));
                rest = rest.or(matches!(element, Pat::Rest(_)).then_some(position));
            }
        }
        let has_rest = rest.is_some();
        let listed = parts.len() - usize::from(has_rest);
        let front = rest.unwrap_or(listed);
        let steps = inner.steps;
        out.steps.extend(quote_spanned! {pat.span()=>
            let (#fits, #ends, #middle) = #whole.traced_ends::<#front, #listed, #has_rest>();
            let [#(#parts),*] = #ends;
            #steps
        });
        out.tests.push(quote!(#fits));
        out.tests.extend(inner.tests);
        out.bindings.extend(inner.bindings);
        whole.into_token_stream()
    }

    /// The twin's type cannot be named without its generic arguments, so its fields are reached
    /// through `traced_parts`, which hands them out by value or by reference as a pattern would.
    fn struct_shape(
        &mut self,
        path: &syn::Path,
        fields: Vec<(Member, &Pat)>,
        names: Names,
        out: &mut Pattern,
    ) -> TokenStream {
        let whole = self.fresh("struct");
        let span = path.span();
        out.steps.extend(quote_spanned!(span=> let #whole = #whole.traced_parts();));
        // An imported variant is spelt like a struct, so whatever can fail to match is asked.
        if is_variant(path) || !matches!(names, Names::Bind) {
            let name = hash(&path.segments.last().expect("a path has a segment").ident);
            let is_it = self.fresh("is_it");
            out.steps.extend(
                quote_spanned!(span=> let (#is_it, #whole) = #whole.traced_variant::<#name>();),
            );
            out.tests.push(quote!(#is_it));
        }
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
        let mut standard = ["Some", "Ok", "Err"].into_iter();
        if let Some(variant) = standard.find(|variant| is_standard_variant(&pat.path, variant))
            && let Some(inner) = pat.elems.first()
        {
            let rt = self.runtime(pat.span());
            let flag = self.fresh("flag");
            let not = (variant == "Err").then(|| quote!(!));
            out.tests.push(quote!(#not #flag.traced_copy()));
            let value = if matches!(inner, Pat::Rest(_)) {
                quote!(_)
            } else {
                self.shape(inner, names, out)
            };
            return match variant {
                "Some" => quote_spanned!(pat.span()=> #rt::Maybe { is_some: #flag, value: #value }),
                "Ok" => {
                    quote_spanned!(pat.span()=> #rt::Outcome { is_ok: #flag, value: #value, .. })
                }
                _ => quote_spanned!(pat.span()=> #rt::Outcome { is_ok: #flag, error: #value, .. }),
            };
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
        self.struct_shape(&pat.path, fields, names, out)
    }

    fn equal_shape(&mut self, constant: &Expr, out: &mut Pattern) -> TokenStream {
        let rt = self.runtime(constant.span());
        let value = self.fresh("value");
        out.tests.push(match constant {
            Expr::Path(path) if is_standard_variant(&path.path, "None") => {
                quote!(#value.is_none())
            }
            Expr::Path(_) => {
                let twin = self.expr(constant);
                quote_spanned!(constant.span()=> #value.traced_copy().traced_matches(#twin))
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
                let advice = "a QFunction can bind a name inside `|` only at the top of a `match` arm; move the `|` there";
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
