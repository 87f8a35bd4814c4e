//! `#[derive(GraphState)]`.

mod check;
mod history_attr;
mod lower;
mod model;
mod parse;
mod reducer_attr;
mod serde_attr;
#[cfg(test)]
mod tests;
mod thread_safety;

use proc_macro2::TokenStream;

use crate::errors::Errors;

/// A state with mistakes is lowered all the same, so that its uses still compile.
pub fn expand(input: TokenStream) -> TokenStream {
    let input = match syn::parse2(input) {
        Ok(input) => input,
        Err(error) => return error.into_compile_error(),
    };
    let mut errors = Errors::default();
    let mut state = parse::state(input, &mut errors);
    check::state(&mut state, &mut errors);
    let mut output = errors.into_tokens();
    output.extend(lower::state(&state));
    output
}
