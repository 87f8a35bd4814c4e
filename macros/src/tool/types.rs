//! What a tool's signature says, as far as its spelling shows.

use proc_macro2::{Span, TokenTree};
use quote::ToTokens;
use syn::{Type, parse_quote};

use crate::{
    tokens::find,
    types::{arguments_of, bare},
};

/// The `S` of a `ToolOutput<S>` or a `Result` of one.
pub fn state_of_output(ty: &Type) -> Option<&Type> {
    let output = arguments_of(ty, "Result")
        .and_then(|arguments| arguments.first().copied())
        .unwrap_or(ty);
    arguments_of(output, "ToolOutput")?.first().copied()
}

/// The type that is decoded for an argument that borrows a `borrowed`.
pub fn owner_of(borrowed: &Type) -> Type {
    match bare(borrowed) {
        Type::Path(path) if path.path.is_ident("str") => parse_quote!(::std::string::String),
        Type::Slice(slice) => {
            let item = &slice.elem;
            parse_quote!(::std::vec::Vec<#item>)
        }
        other => other.clone(),
    }
}

/// Where `ty` has a reference or an `impl Trait`, neither of which can be decoded.
pub fn undecodable_part(ty: &Type) -> Option<Span> {
    let is_undecodable = |token: &TokenTree| match token {
        TokenTree::Punct(punct) => punct.as_char() == '&',
        token => matches!(token, TokenTree::Ident(word) if word == "impl"),
    };
    find(ty.to_token_stream(), &is_undecodable).map(|token| token.span())
}

/// Whether `ty` has an `impl Trait`, or a macro that may expand to one. Such a type cannot be
/// written anywhere but in the signature.
pub fn may_be_opaque(ty: &Type) -> bool {
    let is_opaque = |token: &TokenTree| match token {
        TokenTree::Punct(punct) => punct.as_char() == '!',
        token => matches!(token, TokenTree::Ident(word) if word == "impl"),
    };
    find(ty.to_token_stream(), &is_opaque).is_some()
}
