//! `Graph::policy` and `Graph::cache_key`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::codegen::{Codegen, local, local_at, span_of};
use crate::{graph::syntax::Setting, tokens::optional};

/// `Graph::policy`, if any node has a policy.
pub fn policy(cx: &Codegen) -> Option<TokenStream> {
    let private = &cx.private;
    let node = local("node");
    let settings = |ty: TokenStream, settings: &Option<Vec<Setting>>| {
        optional(settings.as_ref().map(|settings| {
            let fields = settings
                .iter()
                .map(|Setting { name, value }| quote!(#name: #value));
            quote!(#private::#ty { #(#fields,)* ..#private::#ty::DEFAULT })
        }))
    };
    let mut arms = Vec::new();
    for (index, node) in cx.graph.nodes.iter().enumerate() {
        let options = &node.entry.options;
        if !options.has_policy() {
            continue;
        }
        let retry = settings(quote!(Retry), &options.retry);
        let cache = settings(quote!(Caching), &options.cache);
        let timeout = optional(options.timeout.as_ref());
        let has_handler = options.on_error.is_some();
        let is_silent = options.is_silent;
        arms.push(quote! {
            #index => #private::Policy {
                retry: #retry, timeout: #timeout, cache: #cache, has_handler: #has_handler,
                is_silent: #is_silent
            },
        });
    }
    (!arms.is_empty()).then(|| {
        quote! {
            fn policy(&self, #node: ::core::primitive::usize) -> #private::Policy {
                match #node {
                    #(#arms)*
                    _ => ::core::default::Default::default(),
                }
            }
        }
    })
}

/// `Graph::cache_key`, if any node has a key function.
pub fn cache_key(cx: &Codegen) -> Option<TokenStream> {
    let Codegen {
        graph,
        private,
        state,
        context,
        ..
    } = cx;
    let [job, function, ctx] = ["job", "function", "ctx"].map(local);
    let mut arms = Vec::new();
    for (index, node) in graph.untainted() {
        let Some(key) = &node.entry.options.cache_key else {
            continue;
        };
        let span = span_of(key);
        let resolved = cx.with_arguments_of(node, key);
        let payload = cx.payload(node);
        let value = local_at("value", span);
        let result = local_at("key", span);
        let at_key = cx.private_at(span);
        let encoded = quote_spanned!(span=> #at_key::cache_key(#result));
        arms.push(quote! {
            #index => ::core::option::Option::Some((|| {
                let #function = #resolved;
                let #value = #payload;
                let #ctx = #function.lend(#job.ctx);
                let #result = #function.call(&**#job.state, #value, &#ctx);
                #encoded
            })()),
        });
    }
    let result = quote!(::core::result::Result<#private::Blob, #private::NodeError>);
    (!arms.is_empty()).then(|| {
        quote! {
            fn cache_key(
                &self,
                #job: #private::Job<'_, #state, #context>,
            ) -> ::core::option::Option<#result> {
                match #job.node {
                    #(#arms)*
                    _ => ::core::option::Option::None,
                }
            }
        }
    })
}
