//! `{ name, name = path, name: Type }`

use syn::{Attribute, ExprPath, Ident, Result, Token, ext::IdentExt, parse::ParseStream, parse_quote};

use super::{
    attributes,
    recovery::{attempt, expect, here, skip_past},
};
use crate::{
    errors::Errors,
    graph::syntax::{Body, Gaps, NodeEntry},
};

pub fn list(input: ParseStream, nodes: &mut Vec<NodeEntry>, gaps: &mut Gaps, errors: &mut Errors) -> Result<()> {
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
    // The list reads like a statement, and like a field.
    input.parse::<Option<Token![;]>>()?;
    input.parse::<Option<Token![,]>>()?;
    Ok(())
}

fn entry(input: ParseStream, errors: &mut Errors) -> Result<NodeEntry> {
    let options = attributes::of_node(input.call(Attribute::parse_outer)?, errors);
    if input.peek2(Token![::]) {
        return Err(here(input, "a node's name is one word, not a path\nhelp: write `name = path::to::function`"));
    }
    if !input.peek(Ident) && input.peek(Ident::peek_any) {
        let keyword = input.call(Ident::parse_any)?;
        let message = format!("`{keyword}` is a keyword, so it cannot name a node\nhelp: choose another name");
        return Err(syn::Error::new(keyword.span(), message));
    }
    let name: Ident =
        expect(input, "expected a node's name\nhelp: a node is `name`, `name = path::to::function` or `name: Type`")?;
    let body = if input.parse::<Option<Token![=]>>()?.is_some() {
        let message = format!(
            "expected the path of a function\nhelp: write a closure as a function; a value is declared as `{name}: Type` \
             and passed to `new`"
        );
        Body::Function(expect::<ExprPath>(input, message)?)
    } else if input.parse::<Option<Token![:]>>()?.is_some() {
        Body::Value(expect(input, format!("expected the type of `{name}`\nhelp: a `Node`, or another graph"))?)
    } else {
        Body::Function(parse_quote!(#name))
    };
    if input.peek(syn::token::Paren) {
        let message = format!(
            "a node is named here, not called\nhelp: remove the parentheses; a value is declared as `{name}: Type` and \
             passed to `new`"
        );
        return Err(here(input, message));
    }
    if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
        let error = here(input, format!("expected `,` after the node `{name}`"));
        if input.parse::<Option<Token![;]>>()?.is_none() && !input.peek(Ident) && !input.peek(Token![#]) {
            return Err(error);
        }
        errors.push(error);
    }
    Ok(NodeEntry { name, body, options })
}
