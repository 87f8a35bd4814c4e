//! `{ name, path::to::name, name = path, name: Type }`

use quote::ToTokens;
use syn::{
    Attribute, ExprPath, Ident, Result, Token, Type, ext::IdentExt, parse::ParseStream, parse_quote,
};

use super::{
    attributes,
    recovery::{attempt, eat, expect, here, skip_past},
};
use crate::{
    errors::Errors,
    graph::syntax::{Body, Gaps, NodeEntry, unraw_name},
    types::last_segment,
};

pub fn list(
    input: ParseStream,
    nodes: &mut Vec<NodeEntry>,
    gaps: &mut Gaps,
    errors: &mut Errors,
) -> Result<()> {
    let content;
    syn::braced!(content in input);
    while !content.is_empty() {
        match attempt(&content, |input| entry(input, errors)) {
            Ok(entry) => nodes.push(entry),
            Err(error) => {
                errors.push(error);
                skip_past(&content, ',', &mut gaps.words);
            }
        }
    }
    // Users may end the list like a statement or like a field, so both marks are accepted.
    eat::<Token![;]>(input);
    eat::<Token![,]>(input);
    Ok(())
}

fn entry(input: ParseStream, errors: &mut Errors) -> Result<NodeEntry> {
    let options = attributes::of_node(input.call(Attribute::parse_outer)?, errors);
    let (name, body) = if input.peek(Token![::]) || input.peek2(Token![::]) {
        function_at_path(input)?
    } else {
        let name = name(input)?;
        let body = body(input, &name, errors)?;
        (name, body)
    };
    if input.peek(syn::token::Paren) {
        let message = format!(
            "a node is named here, not called\nhelp: remove the parentheses; a value is declared \
             as `{name}: Type` and passed to `new`"
        );
        return Err(here(input, message));
    }
    if !input.is_empty() && !eat::<Token![,]>(input) {
        let error = here(input, format!("expected `,` after the node `{name}`"));
        if !eat::<Token![;]>(input) && !input.peek(Ident) && !input.peek(Token![#]) {
            return Err(error);
        }
        errors.push(error);
    }
    Ok(NodeEntry {
        name,
        body,
        options,
    })
}

fn name(input: ParseStream) -> Result<Ident> {
    if !input.peek(Ident) && input.peek(Ident::peek_any) {
        let keyword = input.call(Ident::parse_any)?;
        let message = format!(
            "`{keyword}` is a keyword, so it cannot name a node\nhelp: choose another name"
        );
        return Err(syn::Error::new(keyword.span(), message));
    }
    expect(
        input,
        "expected a node's name\nhelp: a node is `name`, `name = path::to::function` or `name: \
         Type`",
    )
}

/// `path::to::function`, which the node is named after.
fn function_at_path(input: ParseStream) -> Result<(Ident, Body)> {
    let function: ExprPath = expect(input, "expected the path of a function")?;
    let last = function.path.segments.last().map(|last| last.ident.clone());
    let name = last.filter(|name| syn::parse2::<Ident>(name.to_token_stream()).is_ok());
    let message = match name {
        Some(_) if input.peek(Token![=]) || input.peek(Token![:]) => {
            "a node's name is one word, not a path\nhelp: write `name = path::to::function`"
                .to_owned()
        }
        Some(ty) if looks_like_type(&ty) => format!(
            "`{ty}` is spelt like a type, but a path on its own is a function\nhelp: for a \
             subgraph or a `Node`, write `name: {ty}` and pass the value to `new`"
        ),
        Some(name) => return Ok((name, Body::Function(function))),
        None => "expected the path of a function".to_owned(),
    };
    Err(syn::Error::new_spanned(function, message))
}

/// Parses what follows a node's name. Where `=` and `:` are mixed up, it reports that and goes on
/// with what the capitalization suggests, so that calls of `new` still fit.
fn body(input: ParseStream, name: &Ident, errors: &mut Errors) -> Result<Body> {
    if let Some(sign) = input.parse::<Option<Token![=]>>()? {
        if let Some(ty) = path_ahead(input).filter(looks_like_type) {
            let message = format!(
                "`{ty}` is spelt like a type, but `=` names a function\nhelp: for a subgraph or a \
                 `Node`, write `{name}: {ty}` and pass the value to `new`"
            );
            errors.at(sign.span, message);
            return input.parse().map(Body::Value);
        }
        let message = format!(
            "expected the path of a function\nhelp: write a closure as a function; a value is \
             declared as `{name}: Type` and passed to `new`"
        );
        expect(input, message).map(Body::Function)
    } else if let Some(sign) = input.parse::<Option<Token![:]>>()? {
        if let Some(function) =
            path_ahead(input).filter(|word| unraw_name(word).starts_with(char::is_lowercase))
        {
            let message = format!(
                "`{function}` is spelt like a function, but `:` names a type\nhelp: write `{name} \
                 = {function}`; a type's name begins with a capital"
            );
            errors.at(sign.span, message);
            return input.parse().map(Body::Function);
        }
        expect(
            input,
            format!("expected the type of `{name}`\nhelp: a `Node`, or another graph"),
        )
        .map(Body::Value)
    } else if looks_like_type(name) && !input.peek(syn::token::Paren) {
        let message = format!(
            "`{name}` is spelt like a type, but a name on its own is a function\nhelp: for a \
             subgraph or a `Node`, write `name: {name}` and pass the value to `new`"
        );
        Err(syn::Error::new(name.span(), message))
    } else {
        Ok(Body::Function(parse_quote!(#name)))
    }
}

/// The last word of the path that makes up the rest of the entry.
fn path_ahead(input: ParseStream) -> Option<Ident> {
    let ahead = input.fork();
    let ty: Type = ahead.parse().ok()?;
    let ends_entry = ahead.is_empty() || ahead.peek(Token![,]);
    ends_entry.then_some(last_segment(&ty)?.ident.clone())
}

/// Whether `word` is capitalized like `Research` or `G`, and not like the constant `HANDLER`.
fn looks_like_type(word: &Ident) -> bool {
    let word = unraw_name(word);
    word.starts_with(char::is_uppercase)
        && (word.chars().count() == 1 || word.contains(char::is_lowercase))
}
