//! From tokens to a [`Declaration`], going on after each error.

mod attributes;
mod edges;
mod fields;
mod former;
mod header;
mod nodes;
mod recovery;
mod settings;

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use syn::{
    Ident, Token,
    parse::{ParseStream, Parser},
    token::Brace,
};

use self::recovery::{attempt, skip_past};
use super::syntax::{Declaration, Gaps};
use crate::errors::{Errors, closest};

/// `None` if not even the graph's name can be made out.
pub fn declaration(input: TokenStream, errors: &mut Errors) -> Option<Declaration> {
    let (head, body, rest) = split_at_body(input);
    let header = header::header(head, body.as_ref().map(Group::span_open), errors)?;
    if let Some(token) = rest {
        errors.at(
            token.span(),
            "nothing may follow the graph's body\nhelp: give each graph a `graph! { .. }` of its \
             own",
        );
    }
    let mut declaration = Declaration {
        header,
        nodes: Vec::new(),
        statements: Vec::new(),
        gaps: Gaps::default(),
    };
    let Some(body) = body else {
        declaration.gaps.nodes = true;
        declaration.gaps.edges = true;
        return Some(declaration);
    };
    let parser = |input: ParseStream| {
        let content;
        syn::braced!(content in input);
        contents(&content, &mut declaration, errors);
        Ok(())
    };
    let parsed = parser.parse2(TokenTree::Group(body).into());
    errors.report(parsed);
    Some(declaration)
}

/// The tokens before the body, the body, and the first token after it.
fn split_at_body(input: TokenStream) -> (TokenStream, Option<Group>, Option<TokenTree>) {
    let mut head = TokenStream::new();
    let mut tokens = input.into_iter().peekable();
    while let Some(token) = tokens.next() {
        // Braces before a `>` or a `,` are a const argument.
        let in_brackets = matches!(
            tokens.peek(),
            Some(TokenTree::Punct(next)) if matches!(next.as_char(), '>' | ',')
        );
        match token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace && !in_brackets => {
                return (head, Some(group), tokens.next());
            }
            token => head.extend([token]),
        }
    }
    (head, None, None)
}

/// Parses the graph's body: its list of nodes, and its statements.
fn contents(input: ParseStream, declaration: &mut Declaration, errors: &mut Errors) {
    let Declaration {
        header,
        nodes,
        statements,
        gaps,
    } = declaration;
    let mut lists = 0;
    while !input.is_empty() {
        if let Some(keyword) = node_list_keyword(input, errors) {
            lists += 1;
            if lists > 1 {
                errors.at(
                    keyword,
                    "a graph has one list of nodes\nhelp: move these into the first `nodes { .. }`",
                );
            }
            let parsed = nodes::list(input, nodes, gaps, errors);
            errors.report(parsed);
            continue;
        }
        match attempt(input, |input| edges::statement(input, errors)) {
            Ok(statement) => statements.push(statement),
            Err(error) => {
                errors.push(error);
                gaps.statements = true;
                skip_past(input, ';', &mut gaps.words);
            }
        }
    }
    if lists == 0 {
        gaps.nodes = true;
        if !gaps.words.contains("nodes") {
            errors.at(
                header.name.span(),
                "this graph lists no nodes\nhelp: begin its body with `nodes { first, second }`",
            );
        }
    }
}

/// Takes `nodes`, or a misspelling of it, if braces follow.
fn node_list_keyword(input: ParseStream, errors: &mut Errors) -> Option<Span> {
    let keyword = attempt(input, |input| {
        let keyword: Ident = input.parse()?;
        let colon: Option<Token![:]> = input.parse()?;
        if !input.peek(Brace) || closest(&keyword.to_string(), ["nodes"]).is_none() {
            return Err(input.error("no list of nodes"));
        }
        if keyword != "nodes" {
            errors.at(
                keyword.span(),
                format!("unknown section `{keyword}`\nhelp: did you mean `nodes`?"),
            );
        } else if let Some(colon) = colon {
            errors.at(
                colon.span,
                "`nodes` takes no colon\nhelp: write `nodes { first, second }`",
            );
        }
        Ok(keyword.span())
    });
    keyword.ok()
}
