//! `#[node]`: parse a function that names its fields, and wrap it in an ordinary node.

mod arguments;
mod body;
mod declaration;
mod docs;
mod lifetimes;
mod lower;
#[cfg(test)]
mod tests;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ItemFn;

use crate::errors::Errors;

pub fn expand(declaration: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Ok(mut function) = syn::parse2::<ItemFn>(item.clone()) else {
        errors.at(
            Span::call_site(),
            "`#[node]` goes on a function\nhelp: write `#[node(State -> field)] fn name(other: &T) \
             -> U`",
        );
        let errors = errors.into_bare_tokens();
        return quote!(#item #errors);
    };
    let declaration = errors.report(declaration::parse(declaration));
    let state = declaration.as_ref().map(|declaration| &declaration.state);
    let arguments = arguments::parse(&mut function.sig, state, &mut errors);
    match declaration {
        Some(declaration) if errors.is_empty() => lower::node(&declaration, &arguments, function),
        _ => lower::rejected(function, errors),
    }
}
