//! A subgraph whose type is one of the graph's parameters.
//!
//! Whether a graph has an exit value is a hidden part of `Graph`, which users cannot bound. The
//! wiring says what it must be.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Generics, Ident, Type, WherePredicate, parse_quote};

use crate::{
    crate_path,
    errors::Errors,
    graph::{syntax::Body, wiring::Graph},
    tokens::mentions,
};

/// Bounds each such subgraph to have no exit value, unless a `match` follows it.
pub fn bound_subgraphs(graph: &mut Graph, errors: &mut Errors) {
    let generics = &mut graph.header.generics;
    for node in graph.nodes.iter_mut().filter(|node| !node.tainted) {
        let Body::Value(ty) = &node.entry.body else {
            continue;
        };
        let Some(parameter) = as_parameter(ty, generics) else {
            continue;
        };
        let bounds = bounds_of(&parameter, generics);
        let says = |word: &str| mentions(bounds.clone(), &|it| it == word);
        if !says("Graph") || says("Node") || says("EndsWith") || says("Route") {
            continue;
        }
        if let Some(branching) = node.exits.returned() {
            let message = format!(
                "this `match` is on the exit of `{parameter}`, whose type is not known\nhelp: add \
                 the bound `{parameter}: stategraph::EndsWith<Exit>`"
            );
            errors.at(branching.span, message);
            node.tainted = true;
        } else {
            let runtime = crate_path::runtime();
            let bound =
                parse_quote!(#parameter: #runtime::Graph<Route = #runtime::__private::NoRoute>);
            generics.make_where_clause().predicates.push(bound);
        }
    }
}

fn as_parameter(ty: &Type, generics: &Generics) -> Option<Ident> {
    let text = ty.to_token_stream().to_string();
    let mut parameters = generics.type_params().map(|parameter| &parameter.ident);
    parameters.find(|&parameter| *parameter == text).cloned()
}

/// The bounds that are written beside the parameter and in the `where` clause.
fn bounds_of(parameter: &Ident, generics: &Generics) -> TokenStream {
    let mut bounds = TokenStream::new();
    for declared in generics.type_params().filter(|it| it.ident == *parameter) {
        declared.bounds.to_tokens(&mut bounds);
    }
    for predicate in generics.where_clause.iter().flat_map(|it| &it.predicates) {
        if let WherePredicate::Type(predicate) = predicate
            && *parameter == predicate.bounded_ty.to_token_stream().to_string()
        {
            predicate.bounds.to_tokens(&mut bounds);
        }
    }
    bounds
}
