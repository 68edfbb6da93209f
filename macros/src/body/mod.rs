//! Translates a function's body into its twin's.
//!
//! The twin has the shape of the original, and differs in three ways. Literals and constants are
//! lifted to traced values. What Rust does not let a type overload (assignment, comparison, `as`)
//! becomes a call. And control flow asks the tracer which arms to run.
//!
//! Every arm, loop body and function body is a block labelled `'arm`. An exit tells the tracer its
//! target and leaves the innermost such block; each construct around it then asks the tracer
//! whether any path is still alive, and leaves its own block if none is.

mod analysis;
mod branch;
mod call;
mod expression;
mod library;
mod loops;
mod macros;
mod matrix;
mod message;
mod name;
mod pattern;

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Expr, Lifetime, Local, Pat, Stmt};

use crate::context::{Context, Owner, hidden, text};
use crate::types::has_token;
use pattern::{Names, Pattern};

/// The state of the translation of one function.
pub struct Translator<'a> {
    context: &'a mut Context,
    /// The free function that is being translated, which may not call itself.
    function: Option<&'a Ident>,
    /// What stands for `self`, if that is an ordinary argument in the twin.
    receiver: Option<Ident>,
    /// The name and the number of arguments of each method that it calls.
    methods: Vec<(Ident, usize)>,
    /// The variables in scope. Any other name is an item.
    locals: Vec<String>,
    /// The loops and labelled blocks around the current point, innermost last.
    targets: Vec<Target>,
    /// How many exits have been translated in this function or closure.
    exits: usize,
    /// How many hidden variables have been numbered.
    variables: usize,
    /// Whether the code is part of a value that is declared to be a slice.
    gives_slice: bool,
}

/// Something that `break` can leave.
struct Target {
    label: Option<Lifetime>,
    is_loop: bool,
    /// The tracer's handle to it.
    scope: Ident,
    /// The variable that collects the value of each `break`.
    result: Ident,
    is_broken: bool,
    has_value: bool,
}

/// The label of every block that an exit can leave, until [`number_arms`] tells them apart.
fn arm() -> Lifetime {
    Lifetime::new("'__arm", Span::mixed_site())
}

/// Numbers each label by its depth, since rustc warns of one that shadows another.
fn number_arms(code: TokenStream, depth: usize) -> TokenStream {
    let mut tokens = code.into_iter().peekable();
    let mut inner = depth;
    let number = || {
        Some(match tokens.next()? {
            TokenTree::Ident(label) if label == "__arm" => {
                let opens =
                    matches!(tokens.peek(), Some(TokenTree::Punct(p)) if p.as_char() == ':');
                inner = depth + usize::from(opens);
                Ident::new(&format!("arm{inner}"), label.span()).into()
            }
            TokenTree::Group(group) => {
                let code = number_arms(group.stream(), std::mem::replace(&mut inner, depth));
                let mut numbered = Group::new(group.delimiter(), code);
                numbered.set_span(group.span());
                numbered.into()
            }
            other => other,
        })
    };
    std::iter::from_fn(number).collect()
}

impl<'a> Translator<'a> {
    pub fn new(context: &'a mut Context, owner: Owner, name: &'a Ident) -> Self {
        Self {
            context,
            function: matches!(owner, Owner::Module).then_some(name),
            receiver: matches!(owner, Owner::Trait).then(|| hidden("self")),
            methods: Vec::new(),
            locals: vec!["self".into()],
            targets: Vec::new(),
            exits: 0,
            variables: 0,
            gives_slice: false,
        }
    }

    /// Translates the pattern of an argument: the twin's pattern, and the statements that finish
    /// binding it.
    pub fn argument(&mut self, pat: &Pat) -> (TokenStream, TokenStream) {
        let Pattern { shape, steps, bindings, .. } = self.pattern(pat, Names::Bind);
        let names = self.declare(&bindings);
        (shape, quote!(#steps #names))
    }

    /// Translates the body of a function whose twin returns `output`.
    pub fn function_body(&mut self, block: &Block, output: &TokenStream) -> TokenStream {
        analysis::refuse_conditional_compilation(self.context, block);
        let diverges = analysis::block_diverges(block);
        number_arms(self.returning(output, diverges, |this| this.block(block)), 0)
    }

    /// Translates what `return` leaves: the body of a function or of a closure.
    fn returning(
        &mut self,
        output: &TokenStream,
        diverges: bool,
        body: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        let outer = (std::mem::take(&mut self.targets), std::mem::take(&mut self.exits));
        let body = self.giving(output, body);
        let exits = self.exits;
        (self.targets, self.exits) = outer;
        if exits == 0 {
            return body;
        }
        let rt = self.runtime(Span::call_site());
        let arm = arm();
        let scope = hidden("function");
        let result = hidden("returned");
        let body = if diverges { quote!(#body;) } else { quote!(#result.set(#body);) };
        quote!({
            let #result = #rt::Join::<#output>::new();
            let #scope = #rt::Scope::open();
            #arm: { #body }
            #scope.close_function();
            #result.get()
        })
    }

    /// Translates a value whose twin is declared to have the type `ty`.
    fn giving(
        &mut self,
        ty: &TokenStream,
        value: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        let outer = std::mem::replace(&mut self.gives_slice, has_token(ty.clone(), "Slice"));
        let value = value(self);
        self.gives_slice = outer;
        value
    }

    fn runtime(&self, span: Span) -> TokenStream {
        self.context.runtime(span)
    }

    fn refuse(&mut self, tokens: impl ToTokens, message: &str) -> TokenStream {
        self.context.refuse(tokens, message)
    }

    /// A hidden variable that no other shares.
    fn fresh(&mut self, name: &str) -> Ident {
        self.variables += 1;
        hidden(&format!("{name}{}", self.variables))
    }

    /// Runs `translate`, then forgets the variables that it declared.
    fn scoped<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        let result = translate(self);
        self.locals.truncate(outer);
        result
    }

    /// Brings variables into scope, and passes their names on to the values that they hold.
    fn declare(&mut self, bindings: &[pattern::Binding]) -> TokenStream {
        let rt = self.runtime(Span::call_site());
        let names = bindings.iter().map(|pattern::Binding { name, mutability }| {
            self.locals.push(text(name));
            let text = text(name);
            quote!(#rt::Named(&#mutability #name).traced_name(#text);)
        });
        names.collect()
    }

    /// Leaves the innermost arm. Whoever emits this must have told the tracer why.
    fn leave(&mut self) -> TokenStream {
        self.exits += 1;
        let arm = arm();
        quote!(break #arm)
    }

    /// Ends a construct with `call`, which says whether a path is still alive. It can only say no
    /// if the construct holds an exit, that is, if `exits` has grown beyond `exits_before`.
    fn end(&mut self, call: TokenStream, exits_before: usize) -> TokenStream {
        if self.exits == exits_before {
            return quote!(#call;);
        }
        let leave = self.leave();
        quote!(if !#call { #leave; })
    }

    fn block(&mut self, block: &Block) -> TokenStream {
        let statements = self.scoped(|this| {
            let statements = block.stmts.iter().enumerate();
            statements
                .map(|(i, stmt)| this.statement(stmt, &block.stmts[i + 1..]))
                .collect::<TokenStream>()
        });
        quote_spanned!(block.brace_token.span.join()=> { #statements })
    }

    fn statement(&mut self, statement: &Stmt, rest: &[Stmt]) -> TokenStream {
        let (value, semicolon) = match statement {
            Stmt::Local(local) => return self.local(local, rest),
            Stmt::Item(syn::Item::Fn(function)) if needs_attribute(function) => {
                let rt = self.runtime(Span::call_site());
                return quote!(#[#rt::attribute] #function);
            }
            Stmt::Item(item) => return item.to_token_stream(),
            Stmt::Expr(expr, semicolon) => (self.expr(expr), semicolon),
            Stmt::Macro(call) => (self.any_macro(&call.mac), &call.semi_token),
        };
        if rest.is_empty() && semicolon.is_none() { value } else { quote!(#value;) }
    }

    fn local(&mut self, local: &Local, rest: &[Stmt]) -> TokenStream {
        let (pat, ty) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, self.context.twin_type(&typed.ty)),
            pat => (pat, quote!(_)),
        };
        let Some(init) = &local.init else {
            return self.deferred_local(pat, &ty);
        };
        let mut value = self.giving(&ty, |this| this.passed(&init.expr));
        if let Some((_, otherwise)) = &init.diverge {
            return self.let_else(pat, &ty, &value, otherwise, &quote!(#(#rest)*));
        }
        if let Pat::Ident(syn::PatIdent { mutability: Some(_), ident, .. }) = &local.pat
            && analysis::is_stepped(ident, rest)
        {
            let rt = self.runtime(ident.span());
            value = quote_spanned!(ident.span()=> #rt::Stepped(#value).traced_start());
        }
        let (shape, steps) = self.argument(pat);
        quote!(let #shape: #ty = #value; #steps)
    }

    /// `let x;`. The twin runs every arm that assigns it, so it must be mutable and hold something.
    fn deferred_local(&mut self, pat: &Pat, ty: &TokenStream) -> TokenStream {
        let Pattern { shape, bindings, .. } = self.pattern(pat, Names::Bind);
        let names: Vec<_> = bindings.iter().map(|binding| &binding.name).collect();
        self.locals.extend(names.iter().map(|name| text(name)));
        let rt = self.runtime(pat.span());
        quote_spanned! {pat.span()=>
            let #shape: #ty = #rt::undefined();
            #(let mut #names = #names;)*
        }
    }

    fn let_else(
        &mut self,
        pat: &Pat,
        ty: &TokenStream,
        value: &TokenStream,
        otherwise: &Expr,
        scope: &TokenStream,
    ) -> TokenStream {
        let subject = self.fresh("subject");
        let pattern = self.pattern(pat, Names::of_case(scope, false));
        let bind = pattern.bind(&subject);
        let test = pattern.test(self);
        let check = self.unless(quote!({ #bind #test }), otherwise);
        let names = self.declare(&pattern.bindings);
        quote!(let #subject: #ty = #value; #check #bind #names)
    }
}

/// Whether a function within a body is a helper that the user has not marked.
fn needs_attribute(function: &syn::ItemFn) -> bool {
    let mut names = function.attrs.iter().filter_map(|attribute| attribute.path().segments.last());
    function.sig.constness.is_none() && names.all(|name| name.ident != "qfunction")
}
