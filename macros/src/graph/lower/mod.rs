//! From a checked graph to its struct, its node enum and its implementation of `Graph`.

mod access;
mod checks;
mod codegen;
mod conflicts;
mod dataflow;
mod diagram;
mod dispatch;
mod interface;
mod items;
mod node_enum;
mod node_types;
mod policy;
mod routing;
mod tables;

use proc_macro2::TokenStream;
use quote::quote;

use self::codegen::Codegen;
use super::wiring::Graph;

pub fn graph(graph: &Graph) -> TokenStream {
    let cx = Codegen::new(graph);
    let Codegen {
        private,
        state,
        context,
        node_enum,
        self_type,
        ..
    } = &cx;
    let (generics, _, bounds) = cx.generics.split_for_impl();

    let structure = items::definition(&cx);
    let struct_impls = items::impls(&cx);
    let enumeration = node_enum::definition(&cx);
    let enum_impls = node_enum::impls(&cx);
    let (run, run_helpers) = dispatch::run(&cx);
    let (route, route_helpers) = routing::route(&cx);
    let topology = tables::topology(&cx);
    let policy = policy::policy(&cx);
    let cache_key = policy::cache_key(&cx);
    let checks = checks::items(&cx);
    let interface = interface::items(&cx);
    let lists = interface::members(&cx);
    let node_types = node_types::method(&cx);
    let header = if graph.header.context.is_some() {
        quote!(WithContext)
    } else {
        quote!(WithoutContext)
    };
    let exit_route = match &graph.header.exit {
        Some(exit) => quote!(#private::Returned<::core::option::Option<#exit>>),
        None => quote!(#private::NoRoute),
    };
    let cfg_attributes = cx.cfg_attributes();
    let allowed = codegen::allow(&graph.header.allowed);
    // The impls name the graph's struct, which would warn if that is deprecated.
    let names_itself = graph
        .header
        .has("deprecated")
        .then(|| quote!(#[allow(deprecated)]));
    let state_alias = cx.state_alias();
    let wiring = diagram::wiring(&cx);
    quote! {
        #structure
        #enumeration

        #cfg_attributes
        #allowed
        #names_itself
        #[allow(private_interfaces, unused_qualifications,
            clippy::all, clippy::pedantic, clippy::nursery)]
        const _: () = {
            use #private::OtherState as _;
            #state_alias
            #struct_impls
            #enum_impls
            #interface
            #checks
            #topology

            impl #generics #self_type #bounds {
                const __RESOLVER: #private::Resolver<#state, #context, #private::#header> =
                    #private::Resolver::NEW;
                #run_helpers
                #route_helpers
            }

            #[automatically_derived]
            impl #generics #private::Graph for #self_type #bounds {
                type State = #state;
                type Context = #context;
                type Node = #node_enum;
                type Route = #exit_route;
                const WRITES: #private::WriteSet = #private::WriteSet::union(Self::__WRITES);

                #lists
                #wiring

                #[inline]
                fn topology(&self) -> &'static #private::Topology {
                    &__TOPOLOGY
                }

                #run
                #route
                #policy
                #cache_key
                #node_types

                fn cache(&self) -> &#private::NodeCache {
                    self.__shared.cache()
                }
            }
        };
    }
}
