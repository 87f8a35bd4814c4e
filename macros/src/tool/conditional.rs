//! `#[cfg]` and `#[cfg_attr]` on a tool's parameters.
//!
//! rustc settles those on the function before it calls the macro, but not those on its parameters.
//! So the function is written out once for each answer to a condition, and rustc calls the macro
//! again on the one that it keeps.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::{
    Attribute, FnArg, ItemFn, Meta, Token, parse::ParseStream, parse_quote, punctuated::Punctuated,
};

use crate::crate_path;

/// The two forms of the function for the first condition on a parameter, if there is any.
pub fn split(options: &TokenStream, function: &ItemFn) -> Option<TokenStream> {
    let mut inputs = function.sig.inputs.iter().enumerate();
    let (place, condition) = inputs.find_map(|(place, input)| Some((place, condition(input)?)))?;
    let holds = with_input(function, place, Some(condition.if_true));
    let fails = with_input(function, place, condition.if_false);
    let predicate = condition.predicate;
    let runtime = crate_path::runtime();
    Some(quote! {
        #[cfg(#predicate)]
        #[#runtime::agent::tool(#options)]
        #holds

        #[cfg(not(#predicate))]
        #[#runtime::agent::tool(#options)]
        #fails
    })
}

/// A condition on a parameter, and what each answer leaves of the parameter.
struct Condition {
    predicate: TokenStream,
    if_true: FnArg,
    if_false: Option<FnArg>,
}

/// The first condition on `input`. A malformed one is left for rustc to report.
fn condition(input: &FnArg) -> Option<Condition> {
    let FnArg::Typed(input) = input else {
        return None;
    };
    let is_conditional = |attribute: &Attribute| {
        attribute.path().is_ident("cfg") || attribute.path().is_ident("cfg_attr")
    };
    let place = input.attrs.iter().position(is_conditional)?;
    let replaced_by = |metas: Vec<Meta>| {
        let mut input = input.clone();
        let attributes = metas.into_iter().map(|meta| parse_quote!(#[#meta]));
        input.attrs.splice(place..=place, attributes);
        FnArg::Typed(input)
    };
    let attribute = &input.attrs[place];
    let (predicate, metas) = attribute.parse_args_with(arguments).ok()?;
    let keeps_parameter = attribute.path().is_ident("cfg_attr");
    if !keeps_parameter && !metas.is_empty() {
        return None;
    }
    Some(Condition {
        predicate,
        if_true: replaced_by(metas),
        if_false: keeps_parameter.then(|| replaced_by(Vec::new())),
    })
}

/// Parses a predicate, and the attributes that follow it in a `cfg_attr`.
fn arguments(input: ParseStream) -> syn::Result<(TokenStream, Vec<Meta>)> {
    let mut predicate = TokenStream::new();
    while !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
        predicate.extend([input.parse::<TokenTree>()?]);
    }
    let metas = Punctuated::<Meta, Token![,]>::parse_terminated(input)?;
    Ok((predicate, metas.into_iter().collect()))
}

/// `function` with `input` as its parameter at `place`, or without that parameter.
fn with_input(function: &ItemFn, place: usize, input: Option<FnArg>) -> ItemFn {
    let mut inputs: Vec<_> = function.sig.inputs.iter().cloned().collect();
    inputs.splice(place..=place, input);
    let mut function = function.clone();
    function.sig.inputs = inputs.into_iter().collect();
    function
}
