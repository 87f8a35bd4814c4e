//! `#[tool]`: parse and check a function, then describe it to the runtime.

mod conditional;
mod lower;
mod parse;
#[cfg(test)]
mod tests;
mod types;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ItemFn;

use crate::{crate_path, errors::Errors};

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Ok(mut function) = syn::parse2::<ItemFn>(item.clone()) else {
        errors.at(
            Span::call_site(),
            "`#[tool]` goes on a function\nhelp: write `#[tool] fn name(argument: Type) -> Output`",
        );
        let errors = errors.into_tokens();
        return quote!(#item #errors);
    };
    if let Some(forms) = conditional::split(&options, &function) {
        return forms;
    }
    let tool = parse::tool(options, &mut function, &mut errors);
    let runtime = crate_path::runtime();
    let private = quote!(#runtime::agent::__private);

    // A function with a receiver is in an `impl`, where neither a struct nor an unnamed constant
    // can stand.
    if function.sig.receiver().is_some() {
        let errors = errors.into_bare_tokens();
        return quote!(#function #errors);
    }
    let declaration = if errors.is_empty() {
        lower::tool(&tool, &function, &private)
    } else {
        lower::stub(&function, &private)
    };
    let errors = errors.into_tokens();
    quote!(#function #declaration #errors)
}
