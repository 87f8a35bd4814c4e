//! The assertions that the nodes which can share a step write different plain fields.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::codegen::{Codegen, local};
use crate::graph::{analysis, lint::Lint, wiring::Graph};

/// The associated constant that the assertions read, and the assertions.
pub fn check(cx: &Codegen) -> (Option<TokenStream>, Vec<TokenStream>) {
    let Codegen {
        graph,
        private,
        state,
        ..
    } = cx;
    let assertions = assertions(cx);
    let words_per_row = graph.nodes.len().div_ceil(64);
    let writers = (!assertions.is_empty()).then(|| {
        quote! {
            const __WRITERS: &'static #private::Writers<#words_per_row> =
                &#private::Writers::new::<#state>(__NAMES, Self::__WRITES);
        }
    });
    (writers, assertions)
}

/// For each node with step mates, an expression that panics at compile time if their writes
/// collide.
fn assertions(cx: &Codegen) -> Vec<TokenStream> {
    let graph = cx.graph;
    let self_type = &cx.self_type;
    let text = local("text");
    let assertion = |(index, row): (usize, Vec<u64>)| {
        let span = graph.nodes[index].entry.name.span();
        let fail = quote_spanned!(span=> ::core::panic!("{}", #text.as_str()));
        let conflict = quote!(<#self_type>::__WRITERS.conflict(#index, [#(#row),*]));
        quote!(if let ::core::option::Option::Some(#text) = #conflict { #fail })
    };
    mates_to_check(graph).into_iter().map(assertion).collect()
}

/// For each node that has any, a bitset of its step mates. A pair is listed at the node that is
/// declared later.
fn mates_to_check(graph: &Graph) -> Vec<(usize, Vec<u64>)> {
    if !graph.complete || graph.allows(Lint::ParallelWrites, &[]) {
        return Vec::new();
    }
    let mates = analysis::step_mates(&graph.shape());
    let mut rows = Vec::new();
    for (index, node) in graph.declared() {
        let mut row = vec![0_u64; graph.nodes.len().div_ceil(64)];
        for &mate in &mates[index] {
            if graph.nodes[mate].position <= node.position
                && !graph.allows(Lint::ParallelWrites, &[index, mate])
            {
                row[mate / 64] |= 1 << (mate % 64);
            }
        }
        if row.iter().any(|&word| word != 0) {
            rows.push((index, row));
        }
    }
    rows
}
