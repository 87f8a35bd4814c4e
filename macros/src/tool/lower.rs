//! The code beside a tool's function: a type of the same name, through which `tools!` finds it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Ident, ItemFn, ReturnType, Type, spanned::Spanned};

use super::{
    parse::{Parameter, ParameterKind, Tool},
    types::may_be_opaque,
};
use crate::tokens::{as_generated, checked_alias, covering, respan};

pub fn tool(tool: &Tool, function: &ItemFn, private: &TokenStream) -> TokenStream {
    let Tool {
        name,
        description,
        ends_run,
        context,
        ..
    } = tool;
    let state_alias = tool.state.as_ref().map(|state| state_alias(state, private));
    let (state_parameter, state) = match &tool.state {
        Some(state) => (None, covering(quote!(#private::Same<__State>), state)),
        None => (Some(quote!(__S: #private::HasMessages,)), quote!(__S)),
    };
    let mut bounds = Vec::new();

    // The state behind an alias is tied to `__S` by a bound. In the signature it would name the
    // return type, which may be private to the tool's module.
    let mut own_state = state.clone();
    if tool.state.is_none()
        && let Some(hidden) = state_behind_alias(&function.sig.output, private)
    {
        bounds.push(quote!(#private::Tool<#hidden, __C>: #private::ToolFor<__S, __C>));
        own_state = hidden;
    }

    // `__How` is inferred. It says whether the tool takes the whole context or a part of it.
    let how = context.is_some().then(|| quote!(__How));
    if let Some(context) = context {
        bounds.push(quote!(__C: #private::Offers<#context, __How>));
    }
    let arguments = arguments(tool, private);
    let body = body(tool, function, private);
    // The bounds may name private types. rustc does not lint an item that is all the macro's, while
    // an `allow` would be an error in a crate that forbids the lint.
    let visibility = as_generated(function.vis.to_token_stream());
    let constructor = quote! {
        #visibility fn __tool<
            #state_parameter __C: ::core::marker::Send + ::core::marker::Sync + 'static, #how
        >() -> #private::Tool<#state, __C> where #(#bounds),* {
            #arguments
            #private::ToolFor::<#state, __C>::into_tool(#private::declare(
                #name,
                &[#(#description),*],
                #ends_run,
                |__arguments: __Arguments, __runtime: #private::ToolRuntime<#own_state, __C>| #body,
            ))
        }
    };
    declaration(function, state_alias, &constructor)
}

/// Defines `__State`, so that a type which is no state gives one error and not one for each use.
fn state_alias(state: &Type, private: &TokenStream) -> TokenStream {
    let check = quote!(#private::check_state::<#state>());
    checked_alias(&format_ident!("__State"), state, &check, private)
}

/// The state of the `ToolOutput` that the return type turns out to be or to hold, or else `__S`.
fn state_behind_alias(output: &ReturnType, private: &TokenStream) -> Option<TokenStream> {
    let ReturnType::Type(_, ty) = output else {
        return None;
    };
    if may_be_opaque(ty) {
        return None;
    }
    let ty = as_generated(ty.to_token_stream());
    let returning = quote!(fn(&'static ()) -> #ty);
    let names_state = probe(&returning, &quote!(NAMES_STATE), private);
    Some(quote!(<#returning as #private::StateOr<__S, #names_state>>::State))
}

/// The block that reads a constant of the runtime's `Probe` for `ty`.
fn probe(ty: &dyn ToTokens, constant: &TokenStream, private: &TokenStream) -> TokenStream {
    quote!({
        #[allow(unused_imports)]
        use #private::Ordinary as _;
        #private::Probe::<#ty>::#constant
    })
}

/// The declaration of a tool that had errors. It keeps the uses of the tool from failing too.
pub fn stub(function: &ItemFn, private: &TokenStream) -> TokenStream {
    let visibility = &function.vis;
    let constructor = quote! {
        #visibility fn __tool<__S: #private::HasMessages, __C>() -> #private::Tool<__S, __C> {
            ::core::unreachable!()
        }
    };
    declaration(function, None, &constructor)
}

/// A struct with braces names only a type, so the function keeps its name and one `use` imports
/// both.
fn declaration(
    function: &ItemFn,
    state_alias: Option<TokenStream>,
    constructor: &TokenStream,
) -> TokenStream {
    let visibility = &function.vis;
    let ident = &function.sig.ident;
    quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code, missing_debug_implementations)]
        #visibility struct #ident {}

        const _: () = {
            #state_alias

            impl #ident {
                #[doc(hidden)]
                #constructor
            }
        };
    }
}

/// The struct that the model's arguments are decoded into, and that gives the tool its schema.
fn arguments(tool: &Tool, private: &TokenStream) -> TokenStream {
    let mut aliases = Vec::new();
    let mut fields = Vec::new();
    for (place, parameter) in tool.parameters.iter().enumerate() {
        let ParameterKind::Argument {
            name,
            ty,
            attributes,
        } = &parameter.kind
        else {
            continue;
        };
        let alias = format_ident!("__Argument{place}");
        let check = argument_check(ty, parameter.span, private);
        aliases.push(checked_alias(&alias, ty, &check, private));
        let checked = covering(quote!(#private::Same<#alias>), ty);
        fields.push(quote!(#(#attributes)* #name: #checked));
    }
    let serde = quote!(#private::serde).to_string();
    let schemars = quote!(#private::schemars).to_string();
    quote! {
        #(#aliases)*

        #[derive(#private::serde::Deserialize, #private::schemars::JsonSchema)]
        #[serde(crate = #serde, deny_unknown_fields)]
        #[schemars(crate = #schemars)]
        struct __Arguments { #(#fields),* }
    }
}

/// A constant that is 0, and fails to compile if `ty` is an alias of `ToolRuntime` or `Ctx`. The
/// derives would report such an argument several times, and with no cure.
fn argument_check(ty: &Type, span: Span, private: &TokenStream) -> TokenStream {
    let refusal = probe(ty, &quote!(REFUSAL), private);
    let text = Ident::new("__refusal", span);
    let fail = quote_spanned!(span=> ::core::panic!("{}", #text));
    quote!(match #refusal {
        ::core::option::Option::Some(#text) => #fail,
        ::core::option::Option::None => 0,
    })
}

/// The future that calls the function. A sync function runs on a thread that may block.
fn body(tool: &Tool, function: &ItemFn, private: &TokenStream) -> TokenStream {
    let ident = &function.sig.ident;
    let values = tool
        .parameters
        .iter()
        .map(|parameter| value(parameter, private));
    let span = match &function.sig.output {
        ReturnType::Type(_, output) => output.span(),
        ReturnType::Default => ident.span(),
    };
    let finish = respan(quote!(#private::finish), span);
    let finish = quote_spanned!(span=> #finish(__returned.into_result()));
    let awaited = function.sig.asyncness.map(|_| quote!(.await));
    let returned = respan(quote!(__returned), span);
    let call = quote! {
        #[allow(unused_imports)]
        use #private::{NotAReport as _, NotAResult as _};
        let #returned = #private::FunctionReturn(#ident(#(#values),*) #awaited).open_report();
        #finish
    };
    if awaited.is_some() {
        quote!(async move { #call })
    } else {
        quote!(#private::off_thread(move || { #call }))
    }
}

/// The expression that is passed for the parameter.
fn value(parameter: &Parameter, private: &TokenStream) -> TokenStream {
    let value = match &parameter.kind {
        ParameterKind::Argument { name, .. } => quote!(__arguments.#name),
        ParameterKind::Runtime { state, context } => {
            let state = state.is_none().then(|| quote!(.without_state()));
            let context = match context {
                Some(part) => quote!(.with_part::<#part, __How>()),
                None => quote!(.without_context()),
            };
            quote!(#private::Narrowing(__runtime) #state #context .0)
        }
    };
    if parameter.is_borrowed {
        quote_spanned!(parameter.span=> &#value)
    } else {
        value
    }
}
