//! `writes!(State: field, ..)`: the type of an update that may write only those fields.

use std::collections::BTreeMap;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{
    Attribute, Error, Ident, Meta, Token, Type,
    ext::IdentExt,
    parse::{Parse, ParseStream},
};

use crate::{crate_path, key::key, tokens::find};

pub fn expand(input: TokenStream) -> TokenStream {
    match syn::parse2(input).and_then(|list: WriteList| lower(&list)) {
        Ok(ty) => ty,
        // An array whose length is an error is a type that rustc makes no further complaints about.
        Err(errors) => {
            let errors = errors.into_iter().map(Error::into_compile_error);
            quote!((#([(); #errors],)*))
        }
    }
}

struct WriteList {
    state: Type,
    fields: Vec<Entry>,
}

/// A field in the list, with the predicates of its `#[cfg]` attributes.
#[derive(Clone)]
struct Entry {
    conditions: Vec<TokenStream>,
    name: Ident,
}

impl ToTokens for Entry {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { conditions, name } = self;
        tokens.extend(quote!(#(#[cfg(#conditions)])* #name));
    }
}

/// Parses the attributes before a field, and returns their predicates.
fn conditions(input: ParseStream<'_>) -> syn::Result<Vec<TokenStream>> {
    let predicate = |attribute: Attribute| match attribute.meta {
        Meta::List(list) if list.path.is_ident("cfg") => Ok(list.tokens),
        _ => Err(Error::new_spanned(
            attribute,
            "a field in `writes!` takes no attribute but `#[cfg(..)]`; remove this one",
        )),
    };
    let attributes = input.call(Attribute::parse_outer)?;
    attributes.into_iter().map(predicate).collect()
}

impl Parse for WriteList {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let expected = |span, what| {
            Error::new(
                span,
                format!("expected {what}, as in `writes!(Chat: topic, summary)`"),
            )
        };
        let start = input.span();
        let state = input
            .parse()
            .map_err(|_| expected(start, "the state's type"))?;
        let mut fields = Vec::new();
        if !input.is_empty() {
            input
                .parse::<Token![:]>()
                .map_err(|error| expected(error.span(), "the state's type and then `:`"))?;
        }
        while !input.is_empty() {
            let conditions = conditions(input)?;
            let name = input
                .parse()
                .map_err(|error| expected(error.span(), "the name of a field"))?;
            fields.push(Entry { conditions, name });
            if !input.is_empty() {
                input
                    .parse::<Token![,]>()
                    .map_err(|error| expected(error.span(), "`,` between fields"))?;
            }
        }
        Ok(Self { state, fields })
    }
}

fn lower(list: &WriteList) -> syn::Result<TokenStream> {
    if let Some(choice) = split_at_condition(list) {
        return Ok(choice);
    }
    let WriteList { state, fields } = list;
    let runtime = crate_path::runtime();
    let private = quote!(#runtime::__private);
    let mut keys = Vec::new();
    for (name, field) in sorted(fields)? {
        keys.push(if may_be_generic(state.to_token_stream()) {
            key(&name).into_token_stream()
        } else {
            quote!({ <#state as #private::GraphState>::PLAIN_KEYS.#field })
        });
    }
    let set = balanced(&keys, &private);
    Ok(quote!(<#state as #private::GraphState>::Only<#set>))
}

/// Has rustc choose between the list with its first conditional field and the list without it. A
/// macro cannot evaluate a condition, and a field that is off must leave no trace in the type.
fn split_at_condition(WriteList { state, fields }: &WriteList) -> Option<TokenStream> {
    let place = fields
        .iter()
        .position(|field| !field.conditions.is_empty())?;
    let mut with = fields.clone();
    let predicate = with[place].conditions.remove(0);
    let mut without = fields.clone();
    without.remove(place);
    let runtime = crate_path::runtime();
    Some(quote! {
        ::core::cfg_select! {
            all(#predicate) => { #runtime::writes!(#state: #(#with),*) }
            _ => { #runtime::writes!(#state: #(#without),*) }
        }
    })
}

/// The fields by name, so that two lists of the same fields give the same type.
fn sorted(fields: &[Entry]) -> syn::Result<BTreeMap<String, &Ident>> {
    let mut sorted = BTreeMap::new();
    let mut errors: Option<Error> = None;
    for Entry { name: field, .. } in fields {
        if sorted.insert(field.unraw().to_string(), field).is_some() {
            let message = format!("`{field}` is listed twice; remove one");
            let error = Error::new(field.span(), message);
            match &mut errors {
                Some(errors) => errors.combine(error),
                None => errors = Some(error),
            }
        }
    }
    errors.map_or(Ok(sorted), Err)
}

/// Whether the type may mention generic parameters. A const argument may not, so the names of such
/// a state's fields are hashed unchecked.
fn may_be_generic(ty: TokenStream) -> bool {
    let is_generic = |token: &TokenTree| match token {
        TokenTree::Punct(punct) => punct.as_char() == '<',
        token => matches!(token, TokenTree::Ident(word) if word == "Self"),
    };
    find(ty, &is_generic).is_some()
}

/// A tree of pairs, so that a long list stays within rustc's recursion limit.
fn balanced(keys: &[TokenStream], private: &TokenStream) -> TokenStream {
    match keys.len() {
        0 => quote!(()),
        count @ 1..=8 => {
            let alias = format_ident!("Fields{count}");
            quote!(#private::field_lists::#alias<#(#keys),*>)
        }
        count => {
            let (left, right) = keys.split_at(count / 2);
            let left = balanced(left, private);
            let right = balanced(right, private);
            quote!((#left, #right))
        }
    }
}

#[cfg(test)]
mod tests {
    use quote::quote;

    use super::expand;
    use crate::mutate::assert_never_panics;

    #[test]
    fn mutated_lists_expand_or_fail_cleanly() {
        let samples = [
            quote!(Chat: topic, r#type, summary,),
            quote!(jobs::Job<Vec<T>, 2>: a, b),
            quote!(Chat: topic, #[cfg(unix)] path),
            quote!(Chat),
        ];
        assert_never_panics(&samples, 4000, expand, |output| {
            syn::parse2::<syn::Type>(output).is_ok()
        });
    }
}
