//! Constants with what each node reads and writes, which its type says.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Ident, Type};

use super::codegen::{Codegen, allow, is_converted};
use crate::graph::{syntax::Body, wiring::Node};

/// The associated constants: one for each node and each error handler, and the lists of them.
pub fn constants(cx: &Codegen) -> TokenStream {
    let Codegen { graph, private, .. } = cx;
    let mut constants = TokenStream::new();
    let mut names = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        let allowed = allow(&node.entry.options.allowed);
        if let Body::Value(ty) = &node.entry.body
            && !node.tainted
            && !is_converted(node)
        {
            let name = description(index);
            let value = cx.value(node, ty);
            constants
                .extend(quote!(#allowed const #name: #private::Description = #value.description;));
        }
        let mut define = |name: &Ident, value: TokenStream| {
            constants.extend(quote!(#allowed const #name: #private::Access = #value;));
        };
        let name = format_ident!("__ACCESS_{index}");
        match &node.entry.options.on_error {
            _ if node.tainted => define(&name, quote!(#private::Access::NONE)),
            None => define(&name, own(cx, index, node)),
            Some(function) => {
                let unhandled = format_ident!("__UNHANDLED_{index}");
                let handler = handler(index);
                let handling = cx.node_access(node, &cx.function("handler", function), function);
                define(&unhandled, own(cx, index, node));
                define(&handler, handling);
                define(
                    &name,
                    quote!(Self::#unhandled.handled(
                        const { &[Self::#unhandled.plain, Self::#handler.plain] },
                        const { &[Self::#unhandled.flow.writes, Self::#handler.flow.writes] },
                    )),
                );
            }
        }
        names.push(name);
    }
    let count = names.len();
    quote! {
        #constants
        const __ACCESS: &'static [#private::Access; #count] = &[#(Self::#names),*];
        const __WRITES: &'static [#private::WriteSet] = &#private::Access::plain_of(Self::__ACCESS);
        const __FLOWS: &'static [#private::Flow] = &#private::Access::flows_of(Self::__ACCESS);
    }
}

/// The name of the constant for the error handler of the node with this index.
pub fn handler(index: usize) -> Ident {
    format_ident!("__HANDLER_{index}")
}

/// The name of the constant for the value node with this index, which has no conversions.
pub fn description(index: usize) -> Ident {
    format_ident!("__VALUE_{index}")
}

/// The expression for what the node itself does, without its handler.
fn own(cx: &Codegen, index: usize, node: &Node) -> TokenStream {
    match &node.entry.body {
        Body::Function(function) => {
            cx.node_access(node, &cx.with_arguments_of(node, function), function)
        }
        Body::Value(ty) if is_converted(node) => converted(cx, node, ty),
        Body::Value(_) => {
            let description = description(index);
            quote!(Self::#description.access)
        }
    }
}

/// A subgraph reads what its way in reads, and writes what its way out writes.
fn converted(cx: &Codegen, node: &Node, ty: &Type) -> TokenStream {
    let private = &cx.private;
    let options = &node.entry.options;
    let reads = match &options.input {
        Some(input) => {
            let updater = cx.input_updater(node, ty, input);
            quote!(#updater.access.flow.reads)
        }
        None if node.worker => quote!(#private::Uses::NONE),
        None => {
            let entry = cx.crossing("entry", ty);
            quote!(#entry.reads)
        }
    };
    let way_out = match &options.output {
        Some(output) => cx.output_updater(ty, output),
        None => cx.crossing("exit", ty),
    };
    quote!((#way_out).access.reading(#reads))
}
