//! The edges that are known before a run.

use proc_macro2::TokenStream;
use quote::quote;

use super::codegen::Codegen;
use crate::graph::{
    syntax::{Body, unraw_name},
    wiring::{Exits, Join, Node},
};

pub fn topology(cx: &Codegen) -> TokenStream {
    let Codegen {
        graph,
        private,
        node_enum,
        ..
    } = cx;
    let mut joins_of = vec![Vec::new(); graph.nodes.len()];
    for (index, join) in graph.joins.iter().enumerate() {
        for &source in &join.sources {
            joins_of[source].push(index);
        }
    }
    let exits = |exits: &Exits, joins: &[usize]| {
        let edges = exits.edges.iter().filter_map(|edge| edge.to);
        let has_router = exits.has_router();
        let returns_route = exits.returned().is_some();
        quote! {
            #private::Exits {
                edges: &[#(#edges),*],
                joins: &[#(#joins),*],
                has_router: #has_router,
                returns_route: #returns_route,
            }
        }
    };
    let nodes = graph.nodes.iter().zip(&joins_of).map(|(node, joins)| {
        let Node { name, worker, .. } = node;
        let exits = exits(&node.exits, joins);
        let deferred = node.entry.options.defer.is_some();
        let has_policy = node.entry.options.has_policy();
        let is_value = matches!(node.entry.body, Body::Value(_));
        quote! {
            #private::NodeSpec {
                name: #name, exits: #exits, deferred: #deferred, worker: #worker,
                has_policy: #has_policy, is_value: #is_value
            }
        }
    });
    let joins = graph.joins.iter().map(|join| {
        let Join {
            sources, target, ..
        } = join;
        quote!(#private::JoinSpec { sources: &[#(#sources),*], target: #target })
    });
    let removed = graph.former.removed.iter().map(|(name, _)| name);
    let name = unraw_name(&graph.header.name);
    let start = exits(&graph.start, &[]);
    quote! {
        static __TOPOLOGY: #private::Topology = #private::Topology {
            name: #name,
            nodes: &[#(#nodes,)* #(#private::NodeSpec::removed(#removed),)*],
            start: #start,
            joins: &[#(#joins),*],
            former: <#node_enum as #private::NodeName>::FORMER,
        };
    }
}
