//! `if`, `match` and the short-circuit operators, all as chains of two-way branches.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{BinOp, Block, Expr, ExprIf, ExprMatch, Pat, parse_quote};

use super::analysis::{block_diverges, block_is_unit, diverges, is_unit, peel};
use super::pattern::Names;
use super::{Translator, arm};
use crate::context::{hidden, is_capitalised};

/// One link of a chain.
struct Case {
    /// Statements that the test and the body need, and that later cases must not see.
    setup: TokenStream,
    /// When the case is taken. The last case of a `match` needs no test.
    test: Option<TokenStream>,
    body: Body,
}

/// A translated arm.
struct Body {
    code: TokenStream,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Diverging,
    Unit,
    Value,
}

impl Kind {
    fn of(diverges: bool, is_unit: bool) -> Self {
        match (diverges, is_unit) {
            (true, _) => Self::Diverging,
            (false, true) => Self::Unit,
            (false, false) => Self::Value,
        }
    }
}

impl Case {
    fn new(test: Option<TokenStream>, body: Body) -> Self {
        Self { setup: TokenStream::new(), test, body }
    }
}

impl Translator<'_> {
    pub(super) fn if_else(&mut self, expr: &ExprIf) -> TokenStream {
        let exits = self.exits;
        let mut cases = Vec::new();
        let mut next = Some(expr);
        while let Some(link) = next.take() {
            if has_late_let(&link.cond) {
                let kind = Kind::of(diverges(&Expr::If(link.clone())), link.else_branch.is_none());
                cases.push(Case::new(None, Body { code: self.let_chain(link), kind }));
                break;
            }
            cases.push(self.scoped(|this| this.if_case(link)));
            match link.else_branch.as_ref().map(|(_, otherwise)| &**otherwise) {
                Some(Expr::If(inner)) => next = Some(inner),
                Some(otherwise) => cases.push(Case::new(None, self.body(otherwise))),
                None => cases.push(Case::new(None, Body { code: quote!(()), kind: Kind::Unit })),
            }
        }
        self.chain(cases, exits, expr.span())
    }

    fn if_case(&mut self, link: &ExprIf) -> Case {
        let mut conditions = Vec::new();
        conjuncts(&link.cond, &mut conditions);
        let Expr::Let(binding) = conditions[0] else {
            let test = self.expr(&link.cond);
            return Case::new(Some(test), self.block_body(&link.then_branch));
        };
        let (subject, mut setup) = self.subject(&binding.expr);
        let guards = &conditions[1..];
        let body = &link.then_branch;
        let scope = quote!(#(#guards;)* #body);
        let (bind, test) = self.refutable(
            &binding.pat,
            Names::of_case(&scope, !guards.is_empty()),
            &subject,
            guards,
        );
        setup.extend(bind);
        Case { setup, test: Some(test), body: self.block_body(&link.then_branch) }
    }

    /// An `if` with a `let` after `&&`, as one `if` within another for each condition.
    fn let_chain(&mut self, link: &ExprIf) -> TokenStream {
        let mut conditions = Vec::new();
        conjuncts(&link.cond, &mut conditions);
        let label = self.fresh("chain");
        let label = syn::Lifetime::new(&format!("'{label}"), label.span());
        let body = &link.then_branch;
        let otherwise = link.else_branch.as_ref().map(|(_, otherwise)| otherwise);
        let gives_value = otherwise.is_some() && !block_diverges(body);
        let mut code = if gives_value { quote!(break #label (#body)) } else { quote!(#body) };
        for condition in conditions.iter().rev() {
            code = quote!(if #condition { #code; });
        }
        self.expr(&parse_quote!(#label: { #code; #otherwise }))
    }

    /// `value?`, on an `Option` or a `Result`.
    pub(super) fn attempt(&mut self, attempt: &syn::ExprTry) -> TokenStream {
        let [is_fine, value, failure] =
            ["is_fine", "value", "failure"].map(|name| self.fresh(name));
        let span = attempt.question_token.span();
        let subject = self.expr(&attempt.expr);
        let mut exit: syn::ExprReturn = parse_quote!(return);
        exit.expr = Some(Box::new(Expr::Verbatim(quote_spanned!(span=> #failure.returned()))));
        let check = self.unless(quote!(#is_fine), &Expr::Return(exit));
        quote_spanned!(span=> ({ let (#is_fine, #value, #failure) = #subject.traced_try(); #check #value }))
    }

    pub(super) fn match_arms(&mut self, expr: &ExprMatch) -> TokenStream {
        let (subject, evaluate) = self.subject(&expr.expr);
        let exits = self.exits;
        let mut cases = Vec::new();
        for (index, arm) in expr.arms.iter().enumerate() {
            let (pat, guards) = match &arm.pat {
                Pat::Guard(guarded) => (&*guarded.pat, vec![&*guarded.guard]),
                pat => (pat, Vec::new()),
            };
            let is_last = index + 1 == expr.arms.len();
            let body = &arm.body;
            let scope = quote!(#(#guards;)* #body);
            let names = Names::of_case(&scope, is_last || !guards.is_empty());
            let alternatives = alternatives(pat);
            for (position, pat) in alternatives.iter().enumerate() {
                // rustc has checked on the original that the arms are exhaustive.
                let is_certain = is_last && position + 1 == alternatives.len() && guards.is_empty();
                cases.push(self.scoped(|this| {
                    let (setup, test) = this.refutable(pat, names, &subject, &guards);
                    Case { setup, test: (!is_certain).then_some(test), body: this.body(body) }
                }));
            }
        }
        let chain = self.chain(cases, exits, expr.span());
        quote!(({ #evaluate #chain }))
    }

    /// `left && right` or `left || right`, from a translated left side.
    pub(super) fn short_circuit(
        &mut self,
        left: TokenStream,
        op: BinOp,
        right: &Expr,
    ) -> TokenStream {
        let rt = self.runtime(op.span());
        let exits = self.exits;
        let is_or = matches!(op, BinOp::Or(_));
        let evaluated = self.body(right);
        let skipped = Body { code: quote!(#rt::lift(&#is_or)), kind: Kind::Value };
        let (then, otherwise) = if is_or { (skipped, evaluated) } else { (evaluated, skipped) };
        let left_value = self.fresh("left");
        let cases = vec![Case::new(Some(quote!(#left_value)), then), Case::new(None, otherwise)];
        let chain = self.chain(cases, exits, op.span());
        quote!(({ let #left_value = #left; #chain }))
    }

    /// A statement that runs `otherwise` where `test` is false.
    pub(super) fn unless(&mut self, test: TokenStream, otherwise: &Expr) -> TokenStream {
        let exits = self.exits;
        let body = Body { kind: Kind::Diverging, ..self.body(otherwise) };
        let nothing = Body { code: quote!(()), kind: Kind::Unit };
        let cases = vec![Case::new(Some(quote!(!(#test))), body), Case::new(None, nothing)];
        let chain = self.chain(cases, exits, otherwise.span());
        quote!(#chain;)
    }

    /// Names the value that patterns are matched against, with the statement that evaluates it.
    fn subject(&mut self, expr: &Expr) -> (TokenStream, TokenStream) {
        // A variable is used as it is, since a copy would move a `&mut`.
        if let Expr::Path(path) = peel(expr)
            && self.is_local(path)
        {
            return (self.expr(peel(expr)), TokenStream::new());
        }
        let name = self.fresh("subject");
        let value = self.expr(expr);
        (name.to_token_stream(), quote!(let #name = #value;))
    }

    /// Statements that bind `pat`, and the test that it matches and that its guards hold.
    fn refutable(
        &mut self,
        pat: &Pat,
        names: Names,
        subject: &TokenStream,
        guards: &[&Expr],
    ) -> (TokenStream, TokenStream) {
        let pattern = self.pattern(pat, names);
        // These bind the whole subject to a variable, which would move a `&mut` away from the later cases.
        let is_moved =
            matches!(pat, Pat::Struct(_) | Pat::TupleStruct(_) | Pat::Path(_) | Pat::Or(_))
                || matches!(pat, Pat::Ident(_) if pattern.bindings.is_empty());
        let bind = if is_moved {
            pattern.bind(&quote!(#subject.traced_reborrow()))
        } else {
            pattern.bind(subject)
        };
        let names = self.declare(&pattern.bindings);
        let and = BinOp::And(syn::token::AndAnd::default());
        let matches = pattern.test(self);
        let test = guards.iter().fold(matches, |test, guard| self.short_circuit(test, and, guard));
        (quote!(#bind #names), test)
    }

    fn body(&mut self, expr: &Expr) -> Body {
        Body { code: self.expr(expr), kind: Kind::of(diverges(expr), is_unit(expr)) }
    }

    fn block_body(&mut self, block: &Block) -> Body {
        Body {
            code: self.block(block),
            kind: Kind::of(block_diverges(block), block_is_unit(block)),
        }
    }

    /// The expression that takes the first case whose test holds.
    fn chain(&mut self, cases: Vec<Case>, exits: usize, span: Span) -> TokenStream {
        let has = |kind| cases.iter().any(|case| case.body.kind == kind);
        let has_unit = has(Kind::Unit);
        let has_value = has(Kind::Value);
        let result = (has_value && !has_unit).then(|| self.fresh("result"));
        let mut code = TokenStream::new();
        for case in cases.into_iter().rev() {
            code = self.link(case, &code, result.as_ref(), exits);
        }
        let rt = self.runtime(span);
        match result {
            // rustc meets the declared type before the arms, and so turns an array of any size into a slice.
            Some(result) if self.gives_slice => quote_spanned!(span=> ({
                let #result = #rt::Join::new();
                if false { #result.get() } else { #code #result.get() }
            })),
            Some(result) => {
                quote_spanned!(span=> ({ let #result = #rt::Join::new(); #code #result.get() }))
            }
            None if has_unit => quote!(({ #code })),
            None => {
                let leave = self.leave();
                quote!(({ #code #leave }))
            }
        }
    }

    /// Statements that take `case` if its test holds, and `rest` if not.
    fn link(
        &mut self,
        case: Case,
        rest: &TokenStream,
        result: Option<&Ident>,
        exits: usize,
    ) -> TokenStream {
        let Case { setup, test, body: Body { code, kind } } = case;
        let body = match result {
            Some(result) if kind == Kind::Value => {
                quote_spanned!(code.span()=> #result.set(#code);)
            }
            _ => quote!(#code;),
        };
        let Some(test) = test else {
            return quote!({ #setup #body });
        };
        let rt = self.runtime(test.span());
        let branch = hidden("branch");
        let arm = arm();
        let end = self.end(quote!(#branch.end()), exits);
        quote! {
            let mut #branch;
            {
                #setup
                #branch = #rt::Branch::new(#test);
                if #branch.then() { #arm: { #body } }
            }
            if #branch.otherwise() { #arm: { #rest } }
            #end
        }
    }
}

/// Splits `a && b && c`.
fn conjuncts<'a>(expr: &'a Expr, out: &mut Vec<&'a Expr>) {
    match expr {
        Expr::Binary(binary) if matches!(binary.op, BinOp::And(_)) => {
            conjuncts(&binary.left, out);
            out.push(&binary.right);
        }
        _ => out.push(expr),
    }
}

/// Whether a condition has a `let` anywhere.
pub fn has_let(condition: &Expr) -> bool {
    let mut conditions = Vec::new();
    conjuncts(condition, &mut conditions);
    conditions.iter().any(|condition| matches!(condition, Expr::Let(_)))
}

/// Whether it has one after `&&`.
fn has_late_let(condition: &Expr) -> bool {
    let mut conditions = Vec::new();
    conjuncts(condition, &mut conditions);
    conditions[1..].iter().any(|condition| matches!(condition, Expr::Let(_)))
}

/// The patterns of an arm that each need the body to themselves, since they bind its variables.
fn alternatives(pat: &Pat) -> Vec<&Pat> {
    struct Binds(bool);
    impl Visit<'_> for Binds {
        fn visit_pat_ident(&mut self, pat: &syn::PatIdent) {
            self.0 |= !is_capitalised(&pat.ident) || pat.subpat.is_some();
        }

        fn visit_pat_tuple_struct(&mut self, _: &syn::PatTupleStruct) {
            self.0 = true;
        }

        fn visit_pat_struct(&mut self, _: &syn::PatStruct) {
            self.0 = true;
        }
    }
    let mut binds = Binds(false);
    binds.visit_pat(pat);
    match pat {
        Pat::Or(alternatives) if binds.0 => alternatives.cases.iter().collect(),
        _ => vec![pat],
    }
}
