//! The assertion that each needed field is set, and the tables that it reads.
//!
//! The macro cannot tell a `#[node]` from a plain function, so every graph has them. The runtime's
//! `codegen::check::tables` describes their rows.

use std::collections::HashMap;

use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ExprPath;

use super::{
    access,
    codegen::{Codegen, allow, is_converted, local, span_of},
};
use crate::{
    graph::{
        analysis::{Dataflow, Hop, HopKind, hop_table, table},
        lint::Lint,
        syntax::{Body, BranchKind, Condition, unraw_name},
        wiring::{Destination, Exits, Graph, Target},
    },
    tokens::optional,
};

/// The associated constant, and the assertion. After another error there are none, since an unmet
/// need might only echo it.
pub fn check(cx: &Codegen) -> Option<(TokenStream, TokenStream)> {
    let Codegen {
        graph,
        private,
        self_type,
        ..
    } = cx;
    if !graph.is_accepted {
        return None;
    }
    let outputs = graph.header.outputs.as_deref().unwrap_or_default();
    let checks_outputs = !outputs.is_empty() && !graph.allows(Lint::UnsetFields, &[]);
    let dataflow = Dataflow::of(&graph.shape(), checks_outputs);
    let start = graph.nodes.len();
    // The values are the nodes, `START` and the gates. The one after them has every field.
    let everything = start + dataflow.gates.len() + 1;

    let mut nodes = Vec::new();
    let mut attached = Attached::default();
    for &(node, before) in &dataflow.before {
        let own = (node != start).then_some(node);
        let is_allowed = graph.allows(Lint::UnsetFields, own.as_slice());
        // An allowed node's routers are still looked at, since they must not write.
        let before = if is_allowed { everything } else { before };
        attached.add_routers(cx, node, before);
        if own.is_some() {
            nodes.extend([node, before]);
            attached.add_value(cx, node, before);
        }
        if own.is_some() && !is_allowed {
            attached.add_attributes(cx, node, before);
        }
    }

    let literal = |bytes: Vec<u8>| {
        let bytes = Literal::byte_string(&bytes);
        quote!(#private::Table::new(#bytes))
    };
    let gates = literal(dataflow.gate_table());
    let operands = literal(dataflow.operand_table());
    let nodes = literal(table(nodes));
    let rows = literal(table(attached.rows.concat()));
    let hops = literal(hop_table(&dataflow.hops, start));
    let endings = literal(hop_table(&dataflow.endings, start));
    let at_end = optional(dataflow.at_end);
    let functions = &attached.functions;
    // The constant names the functions of many nodes, so it needs the `#[allow]`s of all.
    let allowed = graph
        .nodes
        .iter()
        .map(|node| allow(&node.entry.options.allowed));
    let tables = quote! {
        #(#allowed)*
        const __DATAFLOW: #private::Dataflow = #private::Dataflow {
            wiring: <Self as #private::Graph>::WIRING,
            gates: #gates,
            operands: #operands,
            nodes: #nodes,
            attached: #rows,
            functions: &[#(#functions),*],
            at_end: #at_end,
            hops: #hops,
            endings: #endings,
        };
    };

    let mut sites: Vec<_> = dataflow
        .hops
        .iter()
        .map(|hop| span_of_hop(graph, hop))
        .collect();
    sites.extend(attached.spans);
    sites.extend(outputs.iter().map(|output| output.field.span()));
    let unmet = local("unmet");
    let arms = sites.iter().enumerate().map(|(site, &span)| {
        let fail = quote_spanned!(span=> __fail(#unmet));
        quote!(#site => #fail,)
    });
    let size = everything + 1;
    let assertion = quote! {
        if let ::core::option::Option::Some(#unmet) = &<#self_type>::__DATAFLOW.unmet::<#size>() {
            use #private::fail as __fail;
            match #unmet.site {
                #(#arms)*
                _ => __fail(#unmet),
            }
        }
    };
    Some((tables, assertion))
}

/// Where an edge names the node that `hop` leads to.
fn span_of_hop(graph: &Graph, hop: &Hop) -> Span {
    if let HopKind::Join(join) = hop.kind {
        return graph.joins[join].target_span;
    }
    let exits = exits_of(graph, hop.from);
    let edge = exits.edges.iter().find(|edge| edge.to == hop.to);
    let arms = exits
        .branchings
        .iter()
        .flat_map(|branching| &branching.arms);
    let leads_there = |target: &&Target| match target.destination {
        Destination::Node(to) | Destination::Worker(to, _) => Some(to) == hop.to,
        Destination::End(_) => false,
    };
    let target = arms.flat_map(|arm| &arm.targets).find(leads_there);
    let span = edge.map(|edge| edge.span).or(target.map(|it| it.span));
    span.unwrap_or(graph.header.name.span())
}

/// `START` is the node after the last.
fn exits_of(graph: &Graph, node: usize) -> &Exits {
    graph
        .nodes
        .get(node)
        .map_or(&graph.start, |node| &node.exits)
}

/// The routers, error handlers and `#[output]`s, whose needs are checked beside their nodes'.
#[derive(Default)]
struct Attached {
    rows: Vec<[usize; 3]>,
    /// For each row, where its function is named.
    spans: Vec<Span>,
    functions: Vec<TokenStream>,
    /// The place in `functions` of each router, by its path. One router may serve many nodes.
    routers: HashMap<String, usize>,
}

impl Attached {
    /// Adds the node's error handler and its `#[output]`.
    fn add_attributes(&mut self, cx: &Codegen, index: usize, before: usize) {
        let private = &cx.private;
        let entry = &cx.graph.nodes[index].entry;
        if let Some(function) = &entry.options.on_error {
            let constant = access::handler(index);
            let role = quote!(#private::Role::Handler);
            let place = self.function(&role, function, &quote!(Self::#constant.flow));
            self.add_row(index, before, place, span_of(function));
        }
        if let (Some(function), Body::Value(ty)) = (&entry.options.output, &entry.body) {
            let subgraph = cx.subgraph(ty);
            let updater = cx.output_updater(ty, function);
            let role = quote!(#private::Role::Output(#subgraph.inside));
            let place = self.function(&role, function, &quote!((#updater).access.flow));
            self.add_row(index, before, place, span_of(function));
        }
    }

    fn add_routers(&mut self, cx: &Codegen, index: usize, before: usize) {
        let mut functions = Vec::new();
        for branching in exits_of(cx.graph, index).routers() {
            if let BranchKind::Router(function) = &branching.kind {
                functions.push(function);
            }
            for arm in &branching.arms {
                if let Condition::Test { function, .. } = &arm.condition {
                    functions.push(function);
                }
            }
        }
        for function in functions {
            let place = self.router(cx, function);
            self.add_row(index, before, place, span_of(function));
        }
    }

    fn add_row(&mut self, node: usize, before: usize, place: usize, span: Span) {
        self.rows.push([node, before, place]);
        self.spans.push(span);
    }

    /// Has a subgraph that is wired by name checked against its parent.
    fn add_value(&mut self, cx: &Codegen, index: usize, before: usize) {
        let private = &cx.private;
        let node = &cx.graph.nodes[index];
        if let Body::Value(_) = &node.entry.body
            && !node.worker
            && !is_converted(node)
        {
            let name = &node.name;
            let description = access::description(index);
            let role = quote!(#private::Role::Value(Self::#description.wired_by_name()));
            let place = self.functions.len();
            self.functions
                .push(quote!((#role, #name, #private::Flow::NONE)));
            self.add_row(index, before, place, node.entry.name.span());
        }
    }

    /// Adds to `functions`, and returns the place.
    fn function(&mut self, role: &TokenStream, function: &ExprPath, flow: &TokenStream) -> usize {
        let name = function
            .path
            .segments
            .last()
            .map(|last| unraw_name(&last.ident));
        self.functions.push(quote!((#role, #name, #flow)));
        self.functions.len() - 1
    }

    fn router(&mut self, cx: &Codegen, function: &ExprPath) -> usize {
        let path = function.to_token_stream().to_string();
        if let Some(&place) = self.routers.get(&path) {
            return place;
        }
        let private = &cx.private;
        let resolved = cx.function("router", function);
        let flow = quote!(#resolved.router_flow(|__probe| __probe.kind()));
        let place = self.function(&quote!(#private::Role::Router), function, &flow);
        self.routers.insert(path, place);
        place
    }
}
