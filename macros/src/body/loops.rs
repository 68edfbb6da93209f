//! Loops, labelled blocks, and the exits from them and from functions.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Expr, Label, Lifetime, parse_quote};

use super::analysis::{block_diverges, indexes_with, mentions};
use super::pattern::Names;
use super::{Target, Translator, arm};
use crate::context::hidden;

impl Translator<'_> {
    pub(super) fn for_loop(&mut self, expr: &syn::ExprForLoop) -> TokenStream {
        let rt = self.runtime(expr.expr.span());
        let sequence = self.fresh("sequence");
        let source = self.expr(&expr.expr);
        let source = quote_spanned!(expr.expr.span()=> #rt::sequence(#source));
        let pattern = self.pattern(&expr.pat, Names::Bind);
        let names: Vec<_> = pattern.bindings.iter().map(|binding| &binding.name).collect();
        let counter = if indexes_with(&expr.body, &names) {
            quote!(Index)
        } else if mentions(expr.body.to_token_stream(), &names) {
            quote!(Read)
        } else {
            quote!(Unused)
        };
        let start = quote!(#rt::Loop::over(&#sequence, #rt::Counter::#counter));
        let repeat = self.repeat(&expr.label, start, false, |this, scope| {
            let item = hidden("item");
            let bind = pattern.bind(&item);
            let names = this.declare(&pattern.bindings);
            let body = this.block(&expr.body);
            quote! {
                if let ::core::option::Option::Some(#item) = #scope.next(&mut #sequence) {
                    #bind #names #body;
                }
            }
        });
        quote!(({ let mut #sequence = #source; #repeat }))
    }

    pub(super) fn while_loop(&mut self, expr: &syn::ExprWhile) -> TokenStream {
        let syn::ExprWhile { label, cond, body, .. } = expr;
        if super::branch::has_let(cond) {
            return self.endless_loop(label, &parse_quote!({ if #cond #body else { break } }));
        }
        let rt = self.runtime(Span::call_site());
        self.repeat(label, quote!(#rt::Loop::new()), false, |this, scope| {
            let condition = this.expr(cond);
            let body = this.block(body);
            quote!(if #scope.proceed(#condition) { #body; })
        })
    }

    pub(super) fn endless_loop(&mut self, label: &Option<Label>, body: &Block) -> TokenStream {
        let rt = self.runtime(Span::call_site());
        self.repeat(label, quote!(#rt::Loop::new()), true, |this, _| {
            let body = this.block(body);
            quote!(#body;)
        })
    }

    /// A loop of any kind. The tracer decides how often its body runs: once for each iteration
    /// that it unrolls, and a few times to record a real loop.
    fn repeat(
        &mut self,
        label: &Option<Label>,
        start: TokenStream,
        is_endless: bool,
        body: impl FnOnce(&mut Self, &Ident) -> TokenStream,
    ) -> TokenStream {
        let exits = self.exits;
        let (body, target) = self.target(label, true, body);
        let Target { scope, result, .. } = &target;
        let rt = self.runtime(Span::call_site());
        let arm = arm();
        let end = self.end(quote!(#scope.end()), exits);
        let run = quote!(let mut #scope = #start; while #scope.begin() { #arm: { #body } } #end);
        if target.has_value {
            quote!(({ let #result = #rt::Join::new(); #run #result.get() }))
        } else if is_endless && !target.is_broken {
            let leave = self.leave();
            quote!(({ #run #leave }))
        } else {
            quote!(({ #run }))
        }
    }

    pub(super) fn labelled_block(&mut self, expr: &syn::ExprBlock) -> TokenStream {
        let exits = self.exits;
        let (body, target) = self.target(&expr.label, false, |this, _| this.block(&expr.block));
        let Target { scope, result, .. } = &target;
        if !target.is_broken {
            return quote!((#body));
        }
        let rt = self.runtime(Span::call_site());
        let arm = arm();
        let is_set = target.has_value && !block_diverges(&expr.block);
        let body = if is_set { quote!(#result.set(#body);) } else { quote!(#body;) };
        let end = self.end(quote!(#scope.close()), exits);
        let run = quote!(let #scope = #rt::Scope::open(); #arm: { #body } #end);
        if target.has_value {
            quote!(({ let #result = #rt::Join::new(); #run #result.get() }))
        } else {
            quote!(({ #run }))
        }
    }

    /// Translates `body` as something that `break` can leave, and says how it was left.
    fn target(
        &mut self,
        label: &Option<Label>,
        is_loop: bool,
        body: impl FnOnce(&mut Self, &Ident) -> TokenStream,
    ) -> (TokenStream, Target) {
        let scope = self.fresh("scope");
        let result = self.fresh("result");
        let label = label.as_ref().map(|label| label.name.clone());
        let is_broken = false;
        let has_value = false;
        self.targets.push(Target {
            label,
            is_loop,
            scope: scope.clone(),
            result,
            is_broken,
            has_value,
        });
        let body = self.scoped(|this| body(this, &scope));
        (body, self.targets.pop().expect("the target was pushed above"))
    }

    /// The target of an exit. rustc reports a missing one on the original.
    fn find_target(&mut self, label: &Option<Lifetime>) -> Option<&mut Target> {
        let mut targets = self.targets.iter_mut().rev();
        targets.find(|target| if label.is_some() { target.label == *label } else { target.is_loop })
    }

    pub(super) fn break_out(&mut self, expr: &syn::ExprBreak) -> TokenStream {
        let value = expr.expr.as_deref().map(|value| self.expr(value));
        let Some(target) = self.find_target(&expr.label) else {
            return quote!(::core::unreachable!());
        };
        target.is_broken = true;
        target.has_value |= value.is_some();
        let scope = target.scope.clone();
        let result = target.result.clone();
        self.exit(value.map(|value| quote!(#result.set(#value);)), quote!(#scope.exit()))
    }

    pub(super) fn continue_loop(&mut self, expr: &syn::ExprContinue) -> TokenStream {
        let Some(scope) = self.find_target(&expr.label).map(|target| target.scope.clone()) else {
            return quote!(::core::unreachable!());
        };
        self.exit(None, quote!(#scope.skip()))
    }

    pub(super) fn return_from(&mut self, value: Option<&Expr>) -> TokenStream {
        let scope = hidden("function");
        let result = hidden("returned");
        let set = value.map(|value| {
            let span = value.span();
            let value = self.expr(value);
            quote_spanned!(span=> #result.set(#value);)
        });
        self.exit(set, quote!(#scope.exit()))
    }

    fn exit(&mut self, set: Option<TokenStream>, tell: TokenStream) -> TokenStream {
        let leave = self.leave();
        quote!(({ #set #tell; #leave }))
    }
}
