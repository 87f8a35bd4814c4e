//! Small operations on tokens that the macros share.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, GenericParam, Generics, Ident, Type};

/// The attributes that are called `name`.
pub fn attrs_named<'a>(attrs: &'a [Attribute], name: &str) -> impl Iterator<Item = &'a Attribute> {
    attrs.iter().filter(move |attr| attr.path().is_ident(name))
}

/// The first token, at any depth, that `is_wanted` accepts.
pub fn find(tokens: TokenStream, is_wanted: &dyn Fn(&TokenTree) -> bool) -> Option<TokenTree> {
    tokens.into_iter().find_map(|token| match token {
        TokenTree::Group(group) => find(group.stream(), is_wanted),
        token => Some(token).filter(is_wanted),
    })
}

/// Whether `tokens` hold an identifier that `wanted` accepts.
pub fn mentions(tokens: TokenStream, wanted: &dyn Fn(&Ident) -> bool) -> bool {
    let is_wanted = |token: &TokenTree| matches!(token, TokenTree::Ident(ident) if wanted(ident));
    find(tokens, &is_wanted).is_some()
}

/// Spells out `Self`, which would mean another type in most generated items.
pub fn replace_self(tokens: TokenStream, state: &TokenStream) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(ident) if ident == "Self" => covering(state.clone(), &ident),
        TokenTree::Group(group) => {
            let mut replaced = Group::new(group.delimiter(), replace_self(group.stream(), state));
            replaced.set_span(group.span());
            replaced.into_token_stream()
        }
        token => token.into(),
    };
    tokens.into_iter().map(replace).collect()
}

/// Makes rustc underline all of `original` when it complains about `tokens`.
pub fn covering(tokens: TokenStream, original: &dyn ToTokens) -> TokenStream {
    let mut spans = original
        .to_token_stream()
        .into_iter()
        .map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    let last = spans.last().unwrap_or(first);
    let mut tokens: Vec<_> = tokens.into_iter().collect();
    let count = tokens.len();
    for (at, token) in tokens.iter_mut().enumerate() {
        token.set_span(if at + 1 == count { last } else { first });
    }
    tokens.into_iter().collect()
}

/// Gives every token the `span`, so that rustc shows a bound that fails in them at the user's code.
pub fn respan(tokens: TokenStream, span: Span) -> TokenStream {
    let respan_one = |mut token: TokenTree| {
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), respan(group.stream(), span)).into();
        }
        token.set_span(span);
        token
    };
    tokens.into_iter().map(respan_one).collect()
}

/// Has lints take the user's tokens for the macro's. Errors still point at them.
pub fn as_generated(tokens: TokenStream) -> TokenStream {
    let adopt = |mut token: TokenTree| {
        let span = Span::call_site().located_at(token.span());
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), as_generated(group.stream())).into();
        }
        token.set_span(span);
        token
    };
    tokens.into_iter().map(adopt).collect()
}

/// The parameters as arguments, each followed by a comma, so that one more can be added.
pub fn generic_arguments(generics: &Generics) -> TokenStream {
    let arguments = generics.params.iter().map(|parameter| match parameter {
        GenericParam::Lifetime(parameter) => parameter.lifetime.to_token_stream(),
        GenericParam::Type(parameter) => parameter.ident.to_token_stream(),
        GenericParam::Const(parameter) => parameter.ident.to_token_stream(),
    });
    quote!(#(#arguments,)*)
}

/// An expression of type `Option`.
pub fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

/// Defines `name` as `ty`, unless `check`, a constant that is 0, fails to compile. Then rustc says
/// no more about the uses of `name`, so that one mistake gives one error. Neither `ty` nor `check`
/// can be generic.
pub fn checked_alias(
    name: &Ident,
    ty: &Type,
    check: &TokenStream,
    private: &TokenStream,
) -> TokenStream {
    quote! {
        #[cfg(doc)]
        type #name = #ty;
        #[cfg(not(doc))]
        type #name = <[(); #check] as #private::IfCompiles<#ty>>::Type;
    }
}

/// `()`, the only item, or a tree of pairs, which keeps a long list within rustc's recursion limit.
pub fn pairs(items: &[TokenStream]) -> TokenStream {
    match items {
        [] => quote!(()),
        [only] => only.clone(),
        _ => {
            let (left, right) = items.split_at(items.len() / 2);
            let left = pairs(left);
            let right = pairs(right);
            quote!((#left, #right))
        }
    }
}

/// `result?`, for an error that needs no conversion. rustc checks this several times faster, which
/// counts where each of hundreds of nodes has one.
pub fn or_return(result: &TokenStream) -> TokenStream {
    let value = local("value");
    quote! {
        match #result {
            ::core::result::Result::Ok(#value) => #value,
            ::core::result::Result::Err(#value) => return ::core::result::Result::Err(#value),
        }
    }
}

/// A variable that the user's patterns and expressions can neither see nor shadow.
pub fn local(name: &str) -> Ident {
    format_ident!("__{name}", span = Span::mixed_site())
}
