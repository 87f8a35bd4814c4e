//! The graph's struct.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Type, parse_quote};

use super::{
    checks,
    codegen::{Codegen, allow},
    diagram,
};
use crate::graph::{
    syntax::{Body, unraw_name},
    wiring::{Graph, Node},
};

/// The nodes that are values, in the order of `new`'s arguments.
fn values(graph: &Graph) -> Vec<(&Node, &Type)> {
    let declared = graph.declared().into_iter();
    declared
        .filter_map(|(_, node)| match &node.entry.body {
            Body::Value(ty) => Some((node, &**ty)),
            Body::Function(_) => None,
        })
        .collect()
}

pub fn definition(cx: &Codegen) -> TokenStream {
    let Codegen {
        graph,
        private,
        types_argument,
        ..
    } = cx;
    let header = &graph.header;
    let mut generics = cx.generics.clone();
    let attributes = &header.attributes;
    let visibility = &header.visibility;
    let name = &header.name;
    if let Some(types_argument) = types_argument {
        generics.params.push(parse_quote!(__Over = #types_argument));
    }
    let parameters = generics.type_params().map(|parameter| &parameter.ident);
    let lifetimes = generics.lifetimes().map(|parameter| &parameter.lifetime);
    let types = values(graph).into_iter().map(|(_, ty)| ty);
    let wiring = diagram::documentation(graph);
    let allowed = allow(&header.allowed);
    // The documentation links to the nodes' functions, which are often private.
    let links_allowed = header
        .lists_fields()
        .then(|| quote!(#[allow(rustdoc::private_intra_doc_links)]));
    let bounds = &generics.where_clause;
    quote! {
        #(#attributes)*
        #(#[doc = #wiring])*
        #allowed
        #links_allowed
        #[allow(private_interfaces, clippy::type_complexity, clippy::multiple_bound_locations)]
        #visibility struct #name #generics #bounds {
            __shared: #private::GraphData<(#(#types,)*)>,
            __types: ::core::marker::PhantomData<fn() -> (#(&#lifetimes (),)* #(#parameters,)*)>,
        }
    }
}

pub fn impls(cx: &Codegen) -> TokenStream {
    let Codegen {
        graph,
        private,
        self_type,
        ..
    } = cx;
    let (generics, _, bounds) = cx.generics.split_for_impl();
    let visibility = &graph.header.visibility;
    let name = unraw_name(&graph.header.name);
    let values = values(graph);
    let names: Vec<_> = values.iter().map(|(node, _)| &node.entry.name).collect();
    let types = values.iter().map(|(_, ty)| ty);
    let slots = values.iter().map(|(Node { name, slot, .. }, ty)| {
        let doc = format!(" The node `{name}`, for reaching into it if it is a subgraph.");
        quote! {
            #[doc = #doc]
            #visibility const #slot: #private::Slot<Self, #ty> = #private::Slot::new(#name);
        }
    });
    let marker = quote!(__types: ::core::marker::PhantomData);
    let checks = checks::at_build(cx);
    let default = values.is_empty().then(|| {
        quote! {
            #[automatically_derived]
            impl #generics ::core::default::Default for #self_type #bounds {
                fn default() -> Self {
                    Self::new()
                }
            }
        }
    });
    quote! {
        #[allow(dead_code)]
        impl #generics #self_type #bounds {
            #(#slots)*

            /// Makes the graph from its value nodes, in the order of their declaration.
            #[must_use]
            #visibility fn new(#(#names: #types),*) -> Self {
                #checks
                Self { __shared: #private::GraphData::new((#(#names,)*)), #marker }
            }
        }

        #default

        #[automatically_derived]
        impl #generics ::core::clone::Clone for #self_type #bounds {
            fn clone(&self) -> Self {
                Self { __shared: ::core::clone::Clone::clone(&self.__shared), #marker }
            }
        }

        #[automatically_derived]
        impl #generics ::core::fmt::Debug for #self_type #bounds {
            fn fmt(&self, __formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __formatter.debug_struct(#name).finish_non_exhaustive()
            }
        }
    }
}
