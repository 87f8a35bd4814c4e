//! `Graph::node_types`: the types of each worker's payload and of each subgraph.

use proc_macro2::TokenStream;
use quote::quote;

use super::{
    access,
    codegen::{Codegen, allow, is_converted, local},
};
use crate::graph::syntax::Body;

pub fn method(cx: &Codegen) -> Option<TokenStream> {
    let Codegen { graph, private, .. } = cx;
    let index = local("node");
    let mut arms = Vec::new();
    for (number, node) in graph.untainted() {
        let mut node_types = match &node.entry.body {
            Body::Function(_) if !node.worker => continue,
            Body::Function(_) => {
                quote!(<#private::NodeTypes<'_> as ::core::default::Default>::default())
            }
            Body::Value(ty) => {
                let value = cx.stored_value(node);
                if is_converted(node) {
                    let resolved = cx.subgraph(ty);
                    let converts = |side: &str, is_known: bool| {
                        let crossing = cx.crossing(side, ty);
                        if is_known {
                            quote!(true)
                        } else {
                            quote!(#crossing.converts)
                        }
                    };
                    let options = &node.entry.options;
                    let takes_input = converts("entry", node.worker || options.input.is_some());
                    let has_output = converts("exit", options.output.is_some());
                    quote!(#resolved.node_types(#value, #takes_input, #has_output))
                } else {
                    let description = access::description(number);
                    quote!(Self::#description.node_types(#value))
                }
            }
        };
        if node.worker {
            let worker = cx.worker(node);
            node_types = quote!(#worker.add_to(#node_types));
        }
        let allowed = allow(&node.entry.options.allowed);
        arms.push(quote!(#allowed #number => #node_types,));
    }
    (!arms.is_empty()).then(|| {
        quote! {
            fn node_types(&self, #index: ::core::primitive::usize) -> #private::NodeTypes<'_> {
                match #index {
                    #(#arms)*
                    _ => ::core::default::Default::default(),
                }
            }
        }
    })
}
