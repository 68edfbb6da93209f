//! Expressions without control flow of their own.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Lit, Pat, RangeLimits, ReturnType, UnOp};

use super::Translator;
use super::analysis::{diverges, is_compound_assignment, is_constant, macro_name, peel};
use super::name::{associated, is_untyped_default, is_variant};
use crate::context::hidden;
use crate::names::hash;
use crate::types;

impl Translator<'_> {
    /// The twin of `expr`. It can be an operand wherever the original can.
    pub(super) fn expr(&mut self, expr: &Expr) -> TokenStream {
        match expr {
            Expr::Lit(literal) => self.literal(&literal.lit, None),
            Expr::Path(path) => self.path(path, false),
            // Code that has been translated already.
            Expr::Verbatim(code) => code.clone(),
            Expr::Paren(_) | Expr::Group(_) => {
                let inner = self.expr(peel(expr));
                quote_spanned!(expr.span()=> (#inner))
            }
            Expr::Unary(unary) => self.unary(unary),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Cast(cast) => self.cast(cast),
            Expr::Assign(assign) => {
                let value = self.expr(&assign.right);
                self.assign(&assign.left, value)
            }
            Expr::Field(_) | Expr::Index(_) => self.place(expr, None),
            Expr::Reference(reference) => self.reference(reference),
            Expr::Tuple(tuple) => {
                let elements = self.exprs(&tuple.elems);
                quote_spanned!(expr.span()=> (#(#elements,)*))
            }
            Expr::Array(array) => {
                let rt = self.runtime(expr.span());
                let elements = self.exprs(&array.elems);
                quote_spanned!(expr.span()=> #rt::Array([#(#elements),*]))
            }
            Expr::Repeat(repeat) => {
                let rt = self.runtime(expr.span());
                let element = self.expr(&repeat.expr);
                let len = &repeat.len;
                match *repeat.expr {
                    // A call would cut short the life of a temporary that is borrowed here.
                    Expr::Reference(_) => {
                        quote_spanned!(expr.span()=> #rt::Array([#element; #len]))
                    }
                    _ => quote_spanned!(expr.span()=> #rt::repeated([#element; #len])),
                }
            }
            Expr::Struct(literal) => self.struct_literal(literal),
            Expr::Range(range) => self.range(range),
            Expr::Const(_) => self.lift(expr),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Closure(closure) => self.scoped(|this| this.closure(closure)),
            Expr::Macro(call) => self.any_macro(&call.mac),
            _ => self.control_flow(expr),
        }
    }

    fn control_flow(&mut self, expr: &Expr) -> TokenStream {
        match expr {
            Expr::Block(block) if block.label.is_some() => self.labelled_block(block),
            Expr::Block(block) => {
                let block = self.block(&block.block);
                quote_spanned!(expr.span()=> (#block))
            }
            Expr::If(branch) => self.if_else(branch),
            Expr::Match(choice) => self.match_arms(choice),
            Expr::ForLoop(repeat) => self.for_loop(repeat),
            Expr::While(repeat) => self.while_loop(repeat),
            Expr::Loop(repeat) => self.endless_loop(&repeat.label, &repeat.body),
            Expr::Break(exit) => self.break_out(exit),
            Expr::Continue(exit) => self.continue_loop(exit),
            Expr::Return(exit) => self.return_from(exit.expr.as_deref()),
            Expr::Try(attempt) => self.attempt(attempt),
            Expr::Let(_) => self.refuse(
                expr,
                "`let` belongs in the condition of an `if` or a `while`; move it there",
            ),
            Expr::Unsafe(block) => self.refuse(
                block.unsafe_token,
                "a QFunction has no `unsafe` code; write it safely, as known indices cost nothing",
            ),
            Expr::Async(_) | Expr::Await(_) => {
                self.refuse(expr, "a QFunction has no `async` code; compute the value directly")
            }
            Expr::RawAddr(_) => {
                self.refuse(expr, "a QFunction has no raw pointers; use a reference")
            }
            _ => self.refuse(expr, "a QFunction cannot use this kind of expression"),
        }
    }

    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Vec<TokenStream> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// A macro call. Text is never read, so that of `format!` is its template, with no values filled in.
    pub(super) fn any_macro(&mut self, call: &syn::Macro) -> TokenStream {
        let template = call.tokens.clone().into_iter().next();
        if macro_name(call) != "format" {
            return self.macro_call(call);
        }
        let rt = self.runtime(call.span());
        quote_spanned!(call.span()=> #rt::text(#template).to_string())
    }

    /// Evaluates `constant` as plain Rust, and hands its value to the tracer.
    pub(super) fn lift(&self, constant: &impl ToTokens) -> TokenStream {
        let rt = self.runtime(constant.span());
        quote_spanned!(constant.span()=> #rt::lift(&#constant))
    }

    fn literal(&mut self, literal: &Lit, sign: Option<UnOp>) -> TokenStream {
        if let Some(message) = types::refusal(literal.suffix()) {
            return self.refuse(literal, message);
        }
        let span = literal.span();
        let rt = self.runtime(literal.span());
        match literal {
            Lit::Int(_) if literal.suffix() != "f64" => {
                quote_spanned!(span=> #rt::int(#sign #literal))
            }
            Lit::Int(_) | Lit::Float(_) => quote_spanned!(span=> #rt::real(#sign #literal)),
            Lit::Bool(_) | Lit::Byte(_) => self.lift(literal),
            Lit::Str(_) => quote_spanned!(span=> #rt::text(#literal)),
            _ => self.refuse(
                literal,
                "a QFunction cannot read text; use a field-less enum or an integer",
            ),
        }
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> TokenStream {
        if let (UnOp::Neg(_), Expr::Lit(literal)) = (unary.op, &*unary.expr) {
            return self.literal(&literal.lit, Some(unary.op));
        }
        let op = unary.op;
        let operand = self.expr(&unary.expr);
        quote!(#op #operand)
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> TokenStream {
        let op = binary.op;
        if is_compound_assignment(op) {
            // Rust evaluates the right side first, and lets it read the place.
            let name = hidden("value");
            let value = self.expr(&binary.right);
            let mut indices = TokenStream::new();
            let place = self.place(&binary.left, Some(&mut indices));
            return quote!(({ let #name = #value; #indices #place #op #name; }));
        }
        let left = self.expr(&binary.left);
        let comparison = match op {
            BinOp::And(_) | BinOp::Or(_) => return self.short_circuit(left, op, &binary.right),
            BinOp::Eq(_) => "eq",
            BinOp::Ne(_) => "ne",
            BinOp::Lt(_) => "lt",
            BinOp::Le(_) => "le",
            BinOp::Gt(_) => "gt",
            BinOp::Ge(_) => "ge",
            _ => {
                let right = self.expr(&binary.right);
                return quote!(#left #op #right);
            }
        };
        let rt = self.runtime(op.span());
        let right = self.expr(&binary.right);
        let comparison = Ident::new(comparison, op.span());
        quote_spanned!(op.span()=> #rt::#comparison(#left, #right))
    }

    fn cast(&mut self, cast: &syn::ExprCast) -> TokenStream {
        let ty = self.context.twin_type(&cast.ty);
        // The cast decides the type of a literal, as in `4_000_000_000 as u64`.
        let operand = match peel(&cast.expr) {
            Expr::Unary(unary) => peel(&unary.expr),
            operand => operand,
        };
        if matches!(operand, Expr::Lit(_)) {
            return self.lift(&quote_spanned!(cast.span()=> (#cast)));
        }
        let rt = self.runtime(cast.span());
        let value = self.expr(&cast.expr);
        quote_spanned!(cast.span()=> #rt::cast::<#ty, _>(#value))
    }

    /// Assigns a translated value to a place, or to a tuple or array of places.
    fn assign(&mut self, target: &Expr, value: TokenStream) -> TokenStream {
        let span = target.span();
        let rt = self.runtime(target.span());
        let (targets, is_array) = match peel(target) {
            Expr::Infer(_) => return quote!(({ let _ = #value; })),
            Expr::Tuple(tuple) => (&tuple.elems, false),
            Expr::Array(array) => (&array.elems, true),
            Expr::Struct(_) | Expr::Call(_) | Expr::Range(_) => {
                return self.refuse(target, "a QFunction cannot assign to this pattern; use `let`");
            }
            _ => {
                let mut indices = TokenStream::new();
                let place = self.place(target, Some(&mut indices));
                return quote_spanned!(span=> #rt::Assign::assign(#value, { #indices &mut #place }));
            }
        };
        let names: Vec<_> = targets.iter().map(|_| self.fresh("part")).collect();
        let parts = targets.iter().zip(&names);
        let parts: Vec<_> = parts.map(|(part, name)| self.assign(part, quote!(#name))).collect();
        let shape =
            if is_array { quote!(#rt::Array([#(#names),*])) } else { quote!((#(#names,)*)) };
        quote!(({ let #shape = #value; #(#parts;)* }))
    }

    /// Translates a chain of fields and indices. For a place that may be written, the statements
    /// in `indices` evaluate its indices beforehand: `v[largest(v)] = 0.0` is legal for an array,
    /// but not for a type that overloads indexing, as its twin does.
    pub(super) fn place(
        &mut self,
        expr: &Expr,
        mut indices: Option<&mut TokenStream>,
    ) -> TokenStream {
        match peel(expr) {
            Expr::Field(field) => {
                let base = self.place(&field.base, indices);
                let dot = field.dot_token;
                let member = &field.member;
                quote!(#base #dot #member)
            }
            Expr::Index(element) => {
                let base = self.place(&element.expr, indices.as_deref_mut());
                let mut index = match peel(&element.index) {
                    Expr::Range(range) if range.start.is_none() => self.range(&syn::ExprRange {
                        start: Some(syn::parse_quote!(0)),
                        ..range.clone()
                    }),
                    _ => self.expr(&element.index),
                };
                if let (Some(indices), true) = (indices, is_variable(&element.expr)) {
                    let name = self.fresh("index");
                    indices.extend(quote!(let #name = #index;));
                    index = name.into_token_stream();
                }
                quote_spanned!(element.bracket_token.span.join()=> #base[#index])
            }
            // A constant outlives the statement that borrows it.
            Expr::Path(path) if !self.is_local(path) => self.kept(expr),
            _ => self.expr(expr),
        }
    }

    /// A place that holds a value until the trace ends.
    fn kept(&mut self, expr: &Expr) -> TokenStream {
        let rt = self.runtime(expr.span());
        let value = self.expr(expr);
        quote_spanned!(expr.span()=> (*#rt::keep(#value)))
    }

    fn reference(&mut self, reference: &syn::ExprReference) -> TokenStream {
        let and = reference.and_token;
        let mutability = reference.mutability;
        if mutability.is_none() && is_constant(&reference.expr, &|path| self.is_local(path)) {
            let place = self.kept(&reference.expr);
            return quote!(#and #place);
        }
        let mut indices = TokenStream::new();
        let place = self.place(&reference.expr, mutability.map(|_| &mut indices));
        if indices.is_empty() {
            quote!(#and #mutability #place)
        } else {
            quote!(({ #indices &mut #place }))
        }
    }

    /// The twin's type cannot be named without its generic arguments, so a hidden function of the
    /// plain type makes a blank one, and its fields are filled in.
    fn struct_literal(&mut self, literal: &syn::ExprStruct) -> TokenStream {
        let path = &literal.path;
        let whole = self.fresh("struct");
        let members = literal.fields.iter().map(|field| &field.member);
        let names: Vec<_> = literal.fields.iter().map(|_| self.fresh("field")).collect();
        let values = self.exprs(literal.fields.iter().map(|field| &field.expr));
        if is_variant(path) {
            let blank =
                associated(&syn::ExprPath { attrs: Vec::new(), qself: None, path: path.clone() });
            let name = hash(&path.segments.last().expect("a path has a segment").ident);
            let parts = self.fresh("parts");
            return quote_spanned!(literal.span()=> ({
                #(let #names = #values;)*
                let mut #whole = #blank();
                let (_, #parts) = (&mut #whole).traced_parts().traced_variant::<#name>();
                #(*#parts.#members = #names;)*
                #whole
            }));
        }
        let base = match literal.rest.as_deref() {
            Some(rest) if is_untyped_default(rest) => self.lift(&quote!(#path::default())),
            Some(rest) => self.expr(rest),
            None => quote_spanned!(path.span()=> #path::traced_blank()),
        };
        quote_spanned!(literal.span()=> ({
            #(let #names = #values;)*
            let mut #whole = #base;
            #(#whole.#members = #names;)*
            #whole
        }))
    }

    fn range(&mut self, range: &syn::ExprRange) -> TokenStream {
        let Some(start) = &range.start else {
            return self.refuse(range, "a range in a QFunction needs a start, as in `0..n`");
        };
        let span = range.span();
        let rt = self.runtime(range.span());
        let start = self.expr(start);
        match (range.end.as_deref().map(|end| self.expr(end)), range.limits) {
            (None, _) => quote_spanned!(span=> #rt::range_from(#start)),
            (Some(end), RangeLimits::HalfOpen(_)) => {
                quote_spanned!(span=> #rt::range(#start, #end))
            }
            (Some(end), RangeLimits::Closed(_)) => {
                quote_spanned!(span=> #rt::range_inclusive(#start, #end))
            }
        }
    }

    fn closure(&mut self, closure: &syn::ExprClosure) -> TokenStream {
        let mut inputs = Vec::new();
        let mut setup = TokenStream::new();
        for input in &closure.inputs {
            let (pat, ty) = match input {
                Pat::Type(typed) => (&*typed.pat, Some(self.context.twin_type(&typed.ty))),
                pat => (pat, None),
            };
            let (shape, steps) = self.argument(pat);
            let ty = ty.into_iter();
            inputs.push(quote!(#shape #(: #ty)*));
            setup.extend(steps);
        }
        let output = match &closure.output {
            ReturnType::Default => quote!(_),
            ReturnType::Type(_, ty) => self.context.twin_type(ty),
        };
        let body =
            self.returning(&output, diverges(&closure.body), |this| this.expr(&closure.body));
        let capture = closure.capture;
        quote_spanned!(closure.span()=> #capture |#(#inputs),*| -> #output { #setup #body })
    }
}

/// Whether `expr` is a variable or a part of one, so that evaluating it has no effect.
fn is_variable(expr: &Expr) -> bool {
    match peel(expr) {
        Expr::Path(_) => true,
        Expr::Field(field) => is_variable(&field.base),
        Expr::Index(element) => is_variable(&element.expr),
        Expr::Unary(unary) => is_variable(&unary.expr),
        _ => false,
    }
}
