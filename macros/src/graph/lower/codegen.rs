//! The names and expressions that all parts of the generated code share.
//!
//! Whatever rustc may refuse carries the span of the user's token, and is spelt the same wherever
//! it is needed, because rustc reports identical errors once.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{ExprPath, Generics, Ident, Index, Type, Visibility, parse_quote, spanned::Spanned};

pub use crate::tokens::local;
use crate::{
    crate_path,
    graph::{
        lint::Allowed,
        syntax::Body,
        wiring::{Graph, Node},
    },
    tokens::{attrs_named, checked_alias, generic_arguments, respan},
    types::last_segment,
};

/// A graph, with the names and types that its generated code mentions.
pub struct Codegen<'a> {
    pub graph: &'a Graph,
    /// The path of the runtime's `__private`.
    pub private: TokenStream,
    pub state: TokenStream,
    pub context: TokenStream,
    pub node_enum: Ident,
    /// The generics of the header, with the bounds that every graph needs.
    pub generics: Generics,
    /// The tuple of the header's types, which a public graph takes as a last, defaulted type
    /// parameter. An `impl` is only as public as its type, so this lets the state be private.
    pub types_argument: Option<TokenStream>,
    pub self_type: TokenStream,
}

impl<'a> Codegen<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let header = &graph.header;
        let runtime = crate_path::runtime();
        let name = &header.name;
        let state = header.state.to_token_stream();
        let context = header
            .context
            .as_ref()
            .map_or(quote!(()), ToTokens::to_token_stream);

        let parameters: Vec<_> = header.generics.type_params().map(|it| &it.ident).collect();
        let mut generics = header.generics.clone();
        for &parameter in &parameters {
            let predicates = &mut generics.make_where_clause().predicates;
            predicates.push(
                parse_quote!(#parameter: ::core::marker::Send + ::core::marker::Sync + 'static),
            );
            if *parameter == state.to_string() {
                predicates.push(parse_quote!(#parameter: #runtime::__private::GraphState));
            }
        }

        let is_parameter = |ty: &Type| {
            let text = ty.to_token_stream().to_string();
            parameters.iter().any(|&parameter| *parameter == text)
        };
        let named: Vec<_> = [&header.state]
            .into_iter()
            .chain(&header.context)
            .chain(&header.exit)
            .collect();
        let may_leak = !matches!(header.visibility, Visibility::Inherited)
            && !named.iter().all(|ty| is_parameter(ty));
        let types_argument = may_leak.then(|| quote!((#(#named,)*)));
        let arguments = generic_arguments(&generics);
        let self_type = quote!(#name<#arguments #types_argument>);
        // If the state's type is no state, the uses of a `checked_alias` add no further errors.
        // Such an alias cannot be generic.
        let state = if generics.params.is_empty() {
            quote!(__State)
        } else {
            state
        };
        let node_enum = format_ident!("{}Node", name, span = name.span());
        Self {
            graph,
            private: quote!(#runtime::__private),
            state,
            context,
            node_enum,
            generics,
            types_argument,
            self_type,
        }
    }

    /// The graph's `#[cfg]`s, which hold for all of its items.
    pub fn cfg_attributes(&self) -> TokenStream {
        let cfg_attributes = attrs_named(&self.graph.header.attributes, "cfg");
        quote!(#(#cfg_attributes)*)
    }

    /// The definition of `__State`, unless the graph is generic.
    pub fn state_alias(&self) -> Option<TokenStream> {
        let state = &self.graph.header.state;
        let span = span_of_type(state);
        let private = &self.private;
        let at_state = self.private_at(span);
        let check = quote_spanned!(span=> #at_state::is_state::<#state>());
        self.generics
            .params
            .is_empty()
            .then(|| checked_alias(&format_ident!("__State"), state, &check, private))
    }

    /// The path of `__private` with `span`, so that rustc shows a failed bound there.
    pub fn private_at(&self, span: Span) -> TokenStream {
        respan(self.private.clone(), span)
    }

    /// `function` resolved as a `node`, `worker`, `router` or `handler`.
    pub fn function(&self, role: &str, function: &ExprPath) -> TokenStream {
        let span = span_of(function);
        let role = Ident::new(role, span);
        quote_spanned!(span=> Self::__RESOLVER.#role(#function))
    }

    /// `function` resolved with the arguments of `node`.
    pub fn with_arguments_of(&self, node: &Node, function: &ExprPath) -> TokenStream {
        self.function(if node.worker { "worker" } else { "node" }, function)
    }

    /// A `resolved` function whose result is an update of the graph's state.
    pub fn updater(&self, resolved: &TokenStream, function: &ExprPath) -> TokenStream {
        let span = span_of(function);
        let private = self.private_at(span);
        quote_spanned!(span=> #private::returns_update(Self::__RESOLVER.state(), #resolved))
    }

    /// The resolved function of `node`, or its error handler. If a `match` follows the node, the
    /// function may return its route alone.
    pub fn node_updater(
        &self,
        node: &Node,
        resolved: &TokenStream,
        function: &ExprPath,
    ) -> TokenStream {
        if node.exits.returned().is_none() {
            return self.updater(resolved, function);
        }
        let span = span_of(function);
        quote_spanned! {span=> {
            let __resolved = #resolved;
            __resolved.probe().awaited().unwrapped().kind().updater(__resolved)
        }}
    }

    /// The runtime's `Access` for what [`Self::node_updater`] resolves, for a constant.
    pub fn node_access(
        &self,
        node: &Node,
        resolved: &TokenStream,
        function: &ExprPath,
    ) -> TokenStream {
        if node.exits.returned().is_none() {
            let updater = self.updater(resolved, function);
            return quote!(#updater.access);
        }
        quote_spanned! {span_of(function)=>
            #resolved.access_by(|__probe| __probe.awaited().unwrapped().kind())
        }
    }

    /// The resolved value `node` of type `ty`, which has no conversions.
    pub fn value(&self, node: &Node, ty: &Type) -> TokenStream {
        let span = span_of_type(ty);
        let role = Ident::new(if node.worker { "value_worker" } else { "value" }, span);
        let is_same = self.has_same_state(ty);
        quote_spanned! {span=>
            Self::__RESOLVER.#role(::core::marker::PhantomData::<#ty>, #is_same).in_context()
        }
    }

    /// An expression whose type says whether `ty` is a graph over this graph's state.
    fn has_same_state(&self, ty: &Type) -> TokenStream {
        let span = span_of_type(ty);
        let private = self.private_at(span);
        let state = &self.state;
        quote_spanned!(span=> &<#private::StateProbe<#state, #ty>>::IS_SAME)
    }

    /// The `entry` or the `exit` of the subgraph `ty`, on a side where no function converts.
    pub fn crossing(&self, side: &str, ty: &Type) -> TokenStream {
        let span = span_of_type(ty);
        let side = Ident::new(side, span);
        let subgraph = self.subgraph(ty);
        let is_same = self.has_same_state(ty);
        quote_spanned!(span=> #subgraph.#side(Self::__RESOLVER.state(), #is_same))
    }

    /// The resolved value node of type `ty`, which [`is_converted`].
    pub fn subgraph(&self, ty: &Type) -> TokenStream {
        let span = span_of_type(ty);
        quote_spanned!(span=> Self::__RESOLVER.subgraph(::core::marker::PhantomData::<#ty>))
    }

    /// The `#[input]` of `node`, which is the subgraph `ty`.
    pub fn input_updater(&self, node: &Node, ty: &Type, input: &ExprPath) -> TokenStream {
        let span = span_of(input);
        let subgraph = self.subgraph(ty);
        let function = self.with_arguments_of(node, input);
        let private = self.private_at(span);
        quote_spanned!(span=> #private::returns_update(#subgraph.state(), #function))
    }

    /// The `#[output]` of the subgraph `ty`.
    pub fn output_updater(&self, ty: &Type, output: &ExprPath) -> TokenStream {
        let subgraph = self.subgraph(ty);
        let span = span_of(output);
        let bound = local_at("subgraph", span);
        let updater = self.updater(&quote_spanned!(span=> #bound.output(#output)), output);
        quote!({ let #bound = #subgraph; #updater })
    }

    /// A reference to what `new` was given for a value node.
    pub fn stored_value(&self, node: &Node) -> TokenStream {
        let earlier = |other: &&Node| {
            other.position < node.position && matches!(other.entry.body, Body::Value(_))
        };
        let field = Index::from(self.graph.nodes.iter().filter(earlier).count());
        quote!(&self.__shared.values().#field)
    }

    /// The runtime's `WorkerPayload` for the node, which sends and takes payloads of its type.
    pub fn worker(&self, node: &Node) -> TokenStream {
        match (&node.entry.body, &node.entry.options.input) {
            (Body::Function(function), _) | (Body::Value(_), Some(function)) => {
                let span = span_of(function);
                let resolved = self.function("worker", function);
                let private = self.private_at(span);
                quote_spanned!(span=> #private::takes_payload(#resolved.payload().ownership()))
            }
            (Body::Value(ty), None) if is_converted(node) => {
                let subgraph = self.subgraph(ty);
                quote_spanned!(span_of_type(ty)=> #subgraph.takes_update())
            }
            (Body::Value(ty), None) => {
                let value = self.value(node, ty);
                quote_spanned!(span_of_type(ty)=> #value.payload())
            }
        }
    }

    /// The value that is passed beside the state: the job's payload, or nothing.
    pub fn payload(&self, node: &Node) -> TokenStream {
        let private = &self.private;
        let job = local("job");
        if node.worker {
            let worker = self.worker(node);
            quote!(#worker.take(#job.payload)?)
        } else {
            quote!(#private::Absent)
        }
    }
}

/// Whether a value node must be a graph, and is run with conversions.
pub fn is_converted(node: &Node) -> bool {
    node.entry.options.input.is_some() || node.entry.options.output.is_some()
}

/// A variable whose errors are shown on the user's token.
pub fn local_at(name: &str, span: Span) -> Ident {
    format_ident!("__{name}", span = span)
}

/// The span of the last segment of the path, which is where errors about the function are shown.
pub fn span_of(function: &ExprPath) -> Span {
    function
        .path
        .segments
        .last()
        .map_or_else(|| function.span(), |segment| segment.ident.span())
}

pub fn span_of_type(ty: &Type) -> Span {
    last_segment(ty).map_or_else(|| ty.span(), |segment| segment.ident.span())
}

/// An `#[allow]` attribute for each allowed lint that is rustc's or clippy's.
pub fn allow(allowed: &Allowed) -> TokenStream {
    let lints = &allowed.others;
    quote!(#(#[allow(#lints)])*)
}
