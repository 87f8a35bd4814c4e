//! `Graph::run`: a `match` on the node's index.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{ExprPath, Ident, Type};

use super::{
    codegen::{Codegen, allow, is_converted, local, local_at, span_of},
    routing,
};
use crate::graph::{syntax::Body, wiring::Node};

/// rustc's work on an `async` body grows with the square of its size, so a large graph gets
/// several.
const NODES_PER_BODY: usize = 16;

/// Returns `Graph::run`, and the inherent methods that it calls in a large graph.
pub fn run(cx: &Codegen) -> (TokenStream, TokenStream) {
    let Codegen {
        graph,
        private,
        state,
        context,
        ..
    } = cx;
    let job = local("job");
    // It is borrowed once for all the arms, since rustc takes long over each dereference.
    let borrowed = borrowed_state();
    let update = quote!(<#state as #private::GraphState>::Update);
    let output = quote!(::core::result::Result<#update, #private::NodeError>);
    let method = |name: &Ident, index: TokenStream, arms: &[TokenStream]| {
        quote! {
            fn #name<'__job>(&'__job self, #job: #private::Job<'__job, #state, #context>)
                -> impl ::core::future::Future<Output = #output,> + ::core::marker::Send + '__job
            {
                async move {
                    let #borrowed = &**#job.state;
                    match #index {
                        #(#arms)*
                        _ => #private::no_such_node(#job.node),
                    }
                }
            }
        }
    };
    let mut arms = Vec::new();
    for (index, node) in graph.untainted() {
        let allowed = allow(&node.entry.options.allowed);
        let body = arm(cx, node);
        arms.push(quote!(#allowed #index => { #body }));
    }
    let run = format_ident!("run");
    if arms.len() <= NODES_PER_BODY {
        return (method(&run, quote!(#job.node), &arms), TokenStream::new());
    }
    let mut calls = Vec::new();
    let mut helpers = TokenStream::new();
    for (number, arms) in arms.chunks(NODES_PER_BODY).enumerate() {
        let name = format_ident!("__run_{number}");
        calls.push(quote!(#number => self.#name(#job).await,));
        helpers.extend(method(&name, quote!(#job.node), arms));
    }
    let body_number = quote!(#job.node / #NODES_PER_BODY);
    (method(&run, body_number, &calls), helpers)
}

/// The graph's state, as each body of `run` borrows it.
fn borrowed_state() -> TokenStream {
    local("borrowed").into_token_stream()
}

/// The statements that run one node, follow the route that it returns, and give its update.
fn arm(cx: &Codegen, node: &Node) -> TokenStream {
    let job = local("job");
    let update = local("update");
    // The `Ctx` variables, which are declared first because the route may borrow from them.
    let mut ctx_variables = Vec::new();
    let mut result = match &node.entry.body {
        Body::Function(function) => {
            let ctx = local_at("node_ctx", span_of(function));
            ctx_variables.push(ctx.clone());
            let updater = cx.node_updater(node, &cx.with_arguments_of(node, function), function);
            call(&updater, &ctx, &borrowed_state(), &cx.payload(node))
        }
        Body::Value(ty) if is_converted(node) => subgraph(cx, node, ty),
        Body::Value(ty) => {
            let resolved = cx.value(node, ty);
            let value = cx.stored_value(node);
            let payload = cx.payload(node);
            let node = local("node");
            let ctx = local("ctx");
            quote!({
                let #node = #resolved;
                let #ctx = #node.lend(#job.ctx);
                #node.run(#value, #job.state, #payload, &#ctx).await
            })
        }
    };
    if let Some(handler) = &node.entry.options.on_error {
        let ctx = local_at("handler_ctx", span_of(handler));
        result = with_handler(cx, node, &result, handler, &ctx);
        ctx_variables.push(ctx);
    }
    let span = node
        .exits
        .returned()
        .map_or(node.entry.name.span(), |branching| branching.span);
    let route = local_at("route", span);
    let finished = local_at("finished", span);
    let private = cx.private_at(span);
    // A `?` costs rustc several times what a call or a `match` does, and each node would have one.
    let follow = match node.exits.returned() {
        Some(branching) => {
            let scrutinee = quote_spanned!(span=> #private::returned_route(#route));
            let [targets, error] = ["targets", "error"].map(local);
            let arms = routing::matching(cx, &scrutinee, branching);
            quote! {
                match #finished {
                    ::core::result::Result::Ok((#update, #route)) => {
                        let #targets = #job.targets;
                        #arms
                        ::core::result::Result::Ok(#update)
                    }
                    ::core::result::Result::Err(#error) => ::core::result::Result::Err(#error),
                }
            }
        }
        None => quote_spanned!(span=> #private::without_match(#finished)),
    };
    quote! {
        #(let #ctx_variables;)*
        let #finished = #result;
        #follow
    }
}

/// The expression that runs an `Updater` and gives a `Result` of its update and route. The caller
/// declares the variable `ctx` with the function's span, and in a scope that outlives the route,
/// which may borrow from it.
fn call(
    updater: &TokenStream,
    ctx: &Ident,
    state: &TokenStream,
    value: &TokenStream,
) -> TokenStream {
    let job = local("job");
    let finish = local("finish");
    let output = local("output");
    let span = ctx.span();
    let [function, argument, borrowed] =
        ["function", "value", "state"].map(|name| local_at(name, span));
    let future = quote_spanned!(span=> #function.run(#borrowed, #argument, &#ctx).await);
    quote!({
        let #function = #updater;
        let #borrowed = #state;
        let #argument = #value;
        #ctx = #function.lend(#job.ctx);
        let #finish = #function.finish();
        let #output = #future;
        #finish.call(#output)
    })
}

/// The expression that gives the node's `result`, or runs its `handler` if the job has an error.
fn with_handler(
    cx: &Codegen,
    node: &Node,
    result: &TokenStream,
    handler: &ExprPath,
    ctx: &Ident,
) -> TokenStream {
    let job = local("job");
    let error = local("error");
    let span = span_of(handler);
    let output = local_at("output", span);
    let private = cx.private_at(span);
    let updater = cx.node_updater(node, &cx.function("handler", handler), handler);
    let handled = call(&updater, ctx, &borrowed_state(), &quote!(#error));
    let either = quote_spanned!(span=> #private::node_or_handler(#output));
    quote!({
        let #output = match #job.error {
            ::core::option::Option::None => ::core::result::Result::Ok(#result?),
            ::core::option::Option::Some(#error) => ::core::result::Result::Err(#handled?),
        };
        #either
    })
}

/// The expression that runs a subgraph which [`is_converted`], and gives what [`call`] does.
fn subgraph(cx: &Codegen, node: &Node, ty: &Type) -> TokenStream {
    let value = cx.stored_value(node);
    let [job, start, visited, output] = ["job", "start", "visited", "output"].map(local);
    let private = &cx.private;
    let options = &node.entry.options;
    let resolved = cx.subgraph(ty);
    // Calls an `#[input]` or `#[output]` function, which must return only an update.
    let converted =
        |updater: TokenStream, function: &ExprPath, state: TokenStream, value: TokenStream| {
            let span = span_of(function);
            let result = local_at("result", span);
            let ctx = local_at("ctx", span);
            let private = cx.private_at(span);
            let call = call(&updater, &ctx, &state, &value);
            let checked = quote_spanned!(span=> #private::converted(#result));
            quote!({ let #ctx; let #result = #call?; #checked })
        };
    let starting = match &options.input {
        Some(input) => {
            let updater = cx.input_updater(node, ty, input);
            let update = converted(updater, input, borrowed_state(), cx.payload(node));
            quote!(#private::Start::Input(#update))
        }
        None if node.worker => {
            let payload = cx.payload(node);
            quote!(#private::Start::Input(#payload))
        }
        None => {
            let entry = cx.crossing("entry", ty);
            quote!((#entry.start)(#job.state)?)
        }
    };
    let update = match &options.output {
        Some(output) => converted(
            cx.output_updater(ty, output),
            output,
            quote!(&*#visited.state),
            quote!(#visited.writes),
        ),
        None => {
            let exit = cx.crossing("exit", ty);
            quote!((#exit.update)(&#visited.state, #visited.writes, #resolved.inside.inputs)?)
        }
    };
    quote!({
        let #start = #starting;
        let #visited = #resolved.visit(#value, #start, #job.ctx).await?;
        let #output = (#update, (#resolved.route)(#visited.exit)?);
        ::core::result::Result::<_, #private::NodeError>::Ok(#output)
    })
}
