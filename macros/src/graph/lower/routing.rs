//! `Graph::route`, and the `match`es and `if`s that choose targets.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{ExprPath, spanned::Spanned};

use super::codegen::{Codegen, allow, local, local_at, span_of, span_of_type};
use crate::{
    graph::{
        syntax::{Arm, BranchKind, Branching, Condition, Payload},
        wiring::{Destination, Target},
    },
    tokens::or_return,
};

/// Returns `Graph::route`, and the inherent function that it calls for each node with a router.
pub fn route(cx: &Codegen) -> (TokenStream, TokenStream) {
    let Codegen {
        graph,
        private,
        state: state_type,
        context,
        ..
    } = cx;
    let [node, state, ctx, targets] = ["node", "state", "ctx", "targets"].map(local);
    let parameters = quote! {
        #state: &#state_type, #ctx: &#private::Ctx<#context>, #targets: &mut #private::Targets
    };
    let result = quote!(::core::result::Result<(), #private::NodeError>);
    let mut sources = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        let allowed = allow(&node.entry.options.allowed);
        sources.push((quote!(#index), &node.exits, allowed));
    }
    sources.push((quote!(#private::START), &graph.start, TokenStream::new()));
    sources.retain(|(_, exits, _)| exits.has_router());
    let mut arms = Vec::new();
    let mut helpers = TokenStream::new();
    for (number, (index, exits, allowed)) in sources.into_iter().enumerate() {
        let name = format_ident!("__route_{number}");
        let routers = exits.routers().map(|router| branching(cx, router));
        arms.push(quote!(#index => Self::#name(#state, #ctx, #targets),));
        helpers.extend(quote!(#allowed #[inline] fn #name(#parameters) -> #result {
            #({ #routers })*
            ::core::result::Result::Ok(())
        }));
    }
    let method = quote! {
        #[inline]
        fn route(&self, #node: ::core::primitive::usize, #parameters) -> #result {
            match #node {
                #(#arms)*
                _ => ::core::result::Result::Ok(()),
            }
        }
    };
    (method, helpers)
}

/// The `match` on a router, or the chain of `if`s, that adds the chosen targets.
fn branching(cx: &Codegen, branching: &Branching<Target>) -> TokenStream {
    if let BranchKind::Router(router) = &branching.kind {
        let (statements, route) = call_router(cx, router);
        let arms = matching(cx, &route, branching);
        return quote!(#statements #arms);
    }
    let arms = branching.arms.iter().map(|arm| {
        let targets = targets(cx, arm);
        let Condition::Test { negated, function } = &arm.condition else {
            return quote!({ #targets });
        };
        let span = span_of(function);
        let (statements, answer) = call_router(cx, function);
        let private = cx.private_at(span);
        let not = negated.then(|| quote!(!));
        let holds = quote_spanned!(span=> #private::IfCondition::holds(#answer));
        quote!(if #not { #statements #holds } { #targets } else)
    });
    quote!(#(#arms)*)
}

/// The statements that call a router, and the expression for its route.
fn call_router(cx: &Codegen, router: &ExprPath) -> (TokenStream, TokenStream) {
    let span = span_of(router);
    let resolved = cx.function("router", router);
    let [state, ctx, function, lent] = ["state", "ctx", "function", "lent"].map(local);
    let result = local_at("result", span);
    let private = &cx.private;
    let at_router = cx.private_at(span);
    let route = local_at("route", span);
    let checked = quote_spanned! {span=>
        #at_router::router_result(#at_router::RouterProbe::of(&#result).kind(), #result)
    };
    let checked = or_return(&checked);
    let statements = quote! {
        let #function = #resolved;
        let #lent = #function.lend(#ctx);
        let #result = #function.call(#state, #private::Absent, &#lent);
        let #route = #checked;
    };
    (statements, quote!(#route))
}

/// A real `match`, so that rustc checks the patterns.
pub fn matching(
    cx: &Codegen,
    scrutinee: &TokenStream,
    branching: &Branching<Target>,
) -> TokenStream {
    let arms = branching.arms.iter().filter_map(|arm| {
        let Condition::Pattern(pattern) = &arm.condition else {
            return None;
        };
        let targets = targets(cx, arm);
        Some(quote_spanned!(arm.span=> #pattern => { #targets }))
    });
    quote!(match #scrutinee { #(#arms)* })
}

/// The statements that add the arm's targets, with their payloads, to the next step.
fn targets(cx: &Codegen, arm: &Arm<Target>) -> TokenStream {
    let targets = local("targets");
    let one = |target: &Target| match &target.destination {
        Destination::End(None) => TokenStream::new(),
        Destination::End(Some(value)) => {
            let Some(ty) = &cx.graph.header.exit else {
                return TokenStream::new();
            };
            // The call has the span of the header's type, so that a type which cannot be stored is
            // reported once.
            let span = span_of_type(ty);
            let exit = local_at("exit", span);
            let store = quote_spanned!(span=> .exit(#exit));
            quote!({ let #exit: #ty = #value; #targets #store; })
        }
        Destination::Node(node) => quote!(#targets.go(#node);),
        Destination::Worker(node, _) if cx.graph.nodes[*node].tainted => TokenStream::new(),
        Destination::Worker(node, payload) => {
            let worker = local_at("worker", target.span);
            let resolved = cx.worker(&cx.graph.nodes[*node]);
            let send = match payload {
                Payload::One(value) => {
                    quote_spanned!(target.span=> #worker.send(#value, #targets, #node))
                }
                Payload::Each(values) => {
                    let span = values.span();
                    let items =
                        quote_spanned!(span=> ::core::iter::IntoIterator::into_iter(#values));
                    quote_spanned!(target.span=> #worker.send_each(#items, #targets, #node))
                }
            };
            quote!({ let #worker = #resolved; #send; })
        }
    };
    arm.targets.iter().map(one).collect()
}
