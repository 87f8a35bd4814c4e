//! Small operations on tokens that the macros share.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{GenericArgument, GenericParam, Generics, Ident, PathArguments, PathSegment, Type};

pub fn mentions(tokens: TokenStream, wanted: &dyn Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => wanted(&ident),
        TokenTree::Group(group) => mentions(group.stream(), wanted),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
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
    let mut spans = original.to_token_stream().into_iter().map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    let last = spans.last().unwrap_or(first);
    let mut tokens: Vec<_> = tokens.into_iter().collect();
    let count = tokens.len();
    for (at, token) in tokens.iter_mut().enumerate() {
        token.set_span(if at + 1 == count { last } else { first });
    }
    tokens.into_iter().collect()
}

pub fn is_string(ty: &Type) -> bool {
    last_segment(ty).is_some_and(|segment| segment.ident == "String" && segment.arguments.is_none())
}

/// The `T` of a type that is written `Option<T>`.
pub fn option_content(ty: &Type) -> Option<&Type> {
    let segment = last_segment(ty).filter(|segment| segment.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(content) => Some(content),
        _ => None,
    }
}

pub fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match ty {
        Type::Group(group) => last_segment(&group.elem),
        Type::Paren(paren) => last_segment(&paren.elem),
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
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

/// Defines `name` as `ty`, unless `check`, a constant that is 0, fails to compile. Then rustc says no more about
/// the uses of `name`, so that one mistake gives one error. Neither `ty` nor `check` can be generic.
pub fn checked_alias(name: &Ident, ty: &Type, check: &TokenStream, private: &TokenStream) -> TokenStream {
    quote! {
        #[cfg(doc)]
        type #name = #ty;
        #[cfg(not(doc))]
        type #name = <[(); #check] as #private::IfCompiles<#ty>>::Type;
    }
}
