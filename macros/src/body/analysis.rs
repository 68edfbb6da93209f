//! What can be told about code from its syntax alone.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, Lifetime, Macro, Stmt};

use crate::context::{Context, is_capitalised};

/// Looks through the invisible groups and parentheses around an expression.
pub fn peel(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => peel(&group.expr),
        Expr::Paren(paren) => peel(&paren.expr),
        _ => expr,
    }
}

/// The last name in the path of a macro call.
pub fn macro_name(call: &Macro) -> String {
    call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

/// Whether control certainly never reaches the end of `expr`. Such code says nothing about the
/// type of the construct that it is an arm of.
pub fn diverges(expr: &Expr) -> bool {
    match peel(expr) {
        Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) => true,
        Expr::Macro(call) => panics(&call.mac),
        Expr::Block(block) => block.label.is_none() && block_diverges(&block.block),
        Expr::If(branch) => {
            block_diverges(&branch.then_branch)
                && branch.else_branch.as_ref().is_some_and(|(_, otherwise)| diverges(otherwise))
        }
        Expr::Match(choice) => choice.arms.iter().all(|arm| diverges(&arm.body)),
        Expr::Loop(repeat) => {
            let label = repeat.label.as_ref().map(|label| &label.name);
            let mut search = Breaks { label, depth: 0, found: false };
            search.visit_block(&repeat.body);
            !search.found
        }
        _ => false,
    }
}

pub fn block_diverges(block: &Block) -> bool {
    block.stmts.iter().any(|statement| match statement {
        Stmt::Expr(expr, _) => diverges(expr),
        Stmt::Macro(call) => panics(&call.mac),
        Stmt::Local(_) | Stmt::Item(_) => false,
    })
}

fn panics(call: &Macro) -> bool {
    matches!(&*macro_name(call), "panic" | "unreachable" | "unimplemented" | "todo")
}

/// The variable from which `call` takes one item, if it is spelt as a call that does.
fn stepped_variable(call: &syn::ExprMethodCall) -> Option<&Ident> {
    let Expr::Path(receiver) = peel(&call.receiver) else { return None };
    receiver
        .path
        .get_ident()
        .filter(|_| ["next", "peek", "next_if"].iter().any(|it| call.method == it))
}

/// Whether `statements` have such a call on the variable `name`.
pub fn is_stepped(name: &Ident, statements: &[Stmt]) -> bool {
    struct Steps<'a> {
        name: &'a Ident,
        found: bool,
    }
    impl Visit<'_> for Steps<'_> {
        fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
            self.found |= stepped_variable(call) == Some(self.name);
            visit::visit_expr_method_call(self, call);
        }
    }
    let mut search = Steps { name, found: false };
    for statement in statements {
        search.visit_stmt(statement);
    }
    search.found
}

/// Looks for a `break` out of one loop.
struct Breaks<'a> {
    label: Option<&'a Lifetime>,
    /// How many inner loops surround the current point.
    depth: usize,
    found: bool,
}

impl Visit<'_> for Breaks<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        if let Expr::Break(exit) = expr {
            self.found |= exit.label.as_ref().map_or(self.depth == 0, |l| Some(l) == self.label);
        }
        let inner = usize::from(matches!(expr, Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_)));
        self.depth += inner;
        visit::visit_expr(self, expr);
        self.depth -= inner;
    }
}

/// Whether `expr`, which does not diverge, certainly has type `()`.
pub fn is_unit(expr: &Expr) -> bool {
    match peel(expr) {
        Expr::Assign(_) | Expr::ForLoop(_) | Expr::While(_) => true,
        Expr::Binary(binary) => is_compound_assignment(binary.op),
        Expr::Block(block) => block.label.is_none() && block_is_unit(&block.block),
        Expr::If(branch) => branch.else_branch.is_none(),
        _ => false,
    }
}

pub fn block_is_unit(block: &Block) -> bool {
    match block.stmts.last() {
        Some(Stmt::Expr(expr, None)) => is_unit(expr),
        Some(Stmt::Macro(call)) => call.semi_token.is_some(),
        _ => true,
    }
}

pub fn is_compound_assignment(op: BinOp) -> bool {
    use BinOp::*;
    matches!(
        op,
        AddAssign(_)
            | SubAssign(_)
            | MulAssign(_)
            | DivAssign(_)
            | RemAssign(_)
            | BitXorAssign(_)
            | BitAndAssign(_)
            | BitOrAssign(_)
            | ShlAssign(_)
            | ShrAssign(_)
    )
}

/// Whether `code` holds one of `names`.
pub fn mentions(code: TokenStream, names: &[&Ident]) -> bool {
    code.into_iter().any(|token| match token {
        TokenTree::Ident(name) => names.contains(&&name),
        TokenTree::Group(group) => mentions(group.stream(), names),
        _ => false,
    })
}

/// Whether `code` reads a variable called `name`.
pub fn reads(code: TokenStream, name: &Ident) -> bool {
    let tokens: Vec<_> = code.into_iter().collect();
    let is_path = |at: usize| matches!(&tokens[at], TokenTree::Punct(it) if it.as_char() == ':');
    tokens.iter().enumerate().any(|(at, token)| match token {
        TokenTree::Ident(it) => it == name && !(at >= 2 && is_path(at - 1) && is_path(at - 2)),
        TokenTree::Group(group) => reads(group.stream(), name),
        _ => false,
    })
}

/// Whether `name` is next to an arithmetic operator in `code`, or has a member, a method or an index taken.
pub fn computes_with(code: TokenStream, name: &Ident) -> bool {
    let tokens: Vec<_> = code.into_iter().collect();
    let is_sign = |at: usize, signs: &str| matches!(tokens.get(at), Some(TokenTree::Punct(it)) if signs.contains(it.as_char()));
    let is_index = |at| matches!(tokens.get(at), Some(TokenTree::Group(it)) if it.delimiter() == Delimiter::Bracket);
    tokens.iter().enumerate().any(|(at, token)| match token {
        TokenTree::Ident(it) if it == name => {
            is_sign(at + 1, "+-*/%<>.") || is_index(at + 1) || at > 0 && is_sign(at - 1, "+-*/%<")
        }
        TokenTree::Group(group) => {
            // A function's argument counts, and a variant's or a tuple's does not.
            let is_call = group.delimiter() == Delimiter::Parenthesis
                && matches!(tokens[..at].last(), Some(TokenTree::Ident(it)) if !is_capitalised(it) && it != "return");
            if is_call { reads(group.stream(), name) } else { computes_with(group.stream(), name) }
        }
        _ => false,
    })
}

/// Whether `expr` is made of literals and constants alone, so that Rust lets a reference to it live on.
pub fn is_constant(expr: &Expr, is_local: &impl Fn(&syn::ExprPath) -> bool) -> bool {
    let is = |expr| is_constant(expr, is_local);
    match peel(expr) {
        Expr::Lit(_) | Expr::Const(_) => true,
        Expr::Path(path) => !is_local(path),
        Expr::Unary(unary) => is(&unary.expr),
        Expr::Binary(binary) => is(&binary.left) && is(&binary.right),
        Expr::Repeat(repeat) => is(&repeat.expr),
        Expr::Array(array) => array.elems.iter().all(is),
        Expr::Tuple(tuple) => tuple.elems.iter().all(is),
        Expr::Struct(literal) => {
            literal.rest.is_none() && literal.fields.iter().all(|it| is(&it.expr))
        }
        _ => false,
    }
}

/// Whether one of `names` is part of an index in `block`.
pub fn indexes_with(block: &Block, names: &[&Ident]) -> bool {
    struct Search<'a>(&'a [&'a Ident], bool);
    impl Visit<'_> for Search<'_> {
        fn visit_expr_index(&mut self, expr: &syn::ExprIndex) {
            self.1 |= mentions(expr.index.to_token_stream(), self.0);
            visit::visit_expr_index(self, expr);
        }
    }
    let mut search = Search(names, false);
    search.visit_block(block);
    search.1
}

/// Refuses `#[cfg]` within a body: the twin would keep what the original drops.
pub fn refuse_conditional_compilation(context: &mut Context, block: &Block) {
    struct Search<'a>(&'a mut Context);
    impl Visit<'_> for Search<'_> {
        fn visit_item(&mut self, _: &syn::Item) {}
        fn visit_attribute(&mut self, attribute: &syn::Attribute) {
            if attribute.path().is_ident("cfg") {
                let advice = "`#[cfg]` cannot select code inside a QFunction; write `if cfg!(..)`";
                self.0.refuse(attribute, advice);
            }
        }
    }
    Search(context).visit_block(block);
}
