//! nalgebra's `matrix!`, `vector!` and `point!`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Expr, Macro, Token};

use super::Translator;

impl Translator<'_> {
    /// The entries are evaluated column by column, as in the original.
    pub(super) fn matrix_literal(&mut self, call: &Macro, name: &str) -> syn::Result<TokenStream> {
        let rows = call.parse_body_with(rows)?;
        let columns: Vec<Vec<_>> = match (name, rows.first()) {
            ("matrix", Some(first)) => {
                let column = |j| rows.iter().filter_map(|row| row.get(j)).collect();
                (0..first.len()).map(column).collect()
            }
            _ => vec![rows.iter().flatten().collect()],
        };
        let columns = columns.into_iter().map(|column| self.exprs(column));
        let columns: Vec<_> = columns.map(|entries| quote!([#(#entries),*])).collect();
        let rt = self.runtime(call.span());
        let matrix = quote_spanned!(call.span()=> #rt::columns([#(#columns),*]));
        Ok(if name == "point" { quote!(#rt::Point::from(#matrix)) } else { matrix })
    }
}

/// Entries that commas separate, in rows that semicolons separate.
fn rows(input: ParseStream) -> syn::Result<Vec<Vec<Expr>>> {
    let mut rows = Vec::new();
    let mut row = Vec::new();
    while !input.is_empty() {
        row.push(input.parse()?);
        input.parse::<Option<Token![,]>>()?;
        if input.parse::<Option<Token![;]>>()?.is_some() || input.is_empty() {
            rows.push(std::mem::take(&mut row));
        }
    }
    Ok(rows)
}
