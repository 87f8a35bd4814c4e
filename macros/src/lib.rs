//! The procedural macros of `stategraph`. Depend on that crate, which re-exports them.

mod crate_path;
mod errors;
mod graph;
#[cfg(test)]
mod mutate;
mod state;
mod writes;

use proc_macro::TokenStream;

/// Makes a struct the state of a graph.
#[proc_macro_derive(GraphState, attributes(reducer, serde))]
pub fn derive_graph_state(input: TokenStream) -> TokenStream {
    state::expand(input.into()).into()
}

/// The type of an update that may write only the listed fields.
#[proc_macro]
pub fn writes(input: TokenStream) -> TokenStream {
    writes::expand(input.into()).into()
}

/// Declares a graph.
#[proc_macro]
pub fn graph(input: TokenStream) -> TokenStream {
    graph::expand(input.into()).into()
}
