//! `if`, `match` and the short-circuit operators, all as chains of two-way branches.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Block, Expr, ExprIf, ExprMatch, Pat};

use super::analysis::{block_diverges, block_is_unit, diverges, is_unit, peel};
use super::pattern::Names;
use super::{Translator, arm};
use crate::context::{hidden, text};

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
        let (bind, test) = self.refutable(&binding.pat, &subject, &conditions[1..]);
        setup.extend(bind);
        Case { setup, test: Some(test), body: self.block_body(&link.then_branch) }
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
            // rustc has checked on the original that the arms are exhaustive.
            let is_certain = index + 1 == expr.arms.len() && guards.is_empty();
            cases.push(self.scoped(|this| {
                let (setup, test) = this.refutable(pat, &subject, &guards);
                Case { setup, test: (!is_certain).then_some(test), body: this.body(&arm.body) }
            }));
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
            && let Some(name) = path.path.get_ident()
            && self.locals.contains(&text(name))
        {
            return (name.to_token_stream(), TokenStream::new());
        }
        let name = self.fresh("subject");
        let value = self.expr(expr);
        (name.to_token_stream(), quote!(let #name = #value;))
    }

    /// Statements that bind `pat`, and the test that it matches and that its guards hold.
    fn refutable(
        &mut self,
        pat: &Pat,
        subject: &TokenStream,
        guards: &[&Expr],
    ) -> (TokenStream, TokenStream) {
        let pattern = self.pattern(pat, Names::Match);
        let bind = pattern.bind(subject);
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

/// Whether a condition starts with `let`.
pub fn starts_with_let(condition: &Expr) -> bool {
    let mut conditions = Vec::new();
    conjuncts(condition, &mut conditions);
    matches!(conditions[0], Expr::Let(_))
}
