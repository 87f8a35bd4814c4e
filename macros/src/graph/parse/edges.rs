//! `a -> [b, c] -> match router { .. };`

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{
    Attribute, Error, Expr, ExprPath, Ident, Pat, Result, Token,
    ext::IdentExt,
    parse::ParseStream,
    token::{Brace, Bracket, Paren},
};

use super::recovery::{eat, expect, here};
use crate::{
    errors::Errors,
    graph::syntax::{Arm, BranchKind, Branching, Condition, NodeList, NodeRef, Payload, Statement},
    tokens::attrs_named,
};

syn::custom_keyword!(each);

const SOURCE: &str =
    "expected an edge\nhelp: an edge begins with a node, `START` or a list, as in `a -> b;`";
const TARGET: &str = "expected a target\nhelp: a target is a node, `END`, `worker(payload)` or a \
                      list such as `[a, b]`";

pub fn statement(input: ParseStream, errors: &mut Errors) -> Result<Statement> {
    refuse_attribute(input, "an edge")?;
    let mut statement = Statement {
        lists: vec![node_list(input, SOURCE)?],
        branching: None,
    };
    while statement.branching.is_none() && arrow(input, errors)? {
        if input.peek(Token![match]) {
            statement.branching = Some(match_arms(input, errors)?);
        } else if input.peek(Token![if]) {
            statement.branching = Some(if_arms(input)?);
        } else {
            statement.lists.push(node_list(input, TARGET)?);
        }
    }
    if statement.branching.is_some() {
        if input.peek(Token![->]) {
            let message = "a chain ends at its `match` or `if`\nhelp: go on from each target in a \
                           statement of its own";
            return Err(here(input, message));
        }
        eat::<Token![;]>(input);
    } else if statement.lists.len() == 1 {
        return Err(here(
            input,
            "expected `->`\nhelp: an edge is written `a -> b;`",
        ));
    } else if !input.is_empty() && !eat::<Token![;]>(input) {
        end_without_semicolon(input, &statement, errors)?;
    }
    Ok(statement)
}

/// Fails if an attribute comes next. `place` is what it would stand on.
fn refuse_attribute(input: ParseStream, place: &str) -> Result<()> {
    if !input.peek(Token![#]) {
        return Ok(());
    }
    let attributes = input
        .fork()
        .call(Attribute::parse_outer)
        .unwrap_or_default();
    let condition = ["cfg", "cfg_attr"]
        .into_iter()
        .find_map(|name| Some((name, attrs_named(&attributes, name).next()?)));
    if let Some((name, attribute)) = condition {
        let message = format!(
            "{place} cannot have `#[{name}]`, because the graph is checked as a whole\nhelp: \
             branch on a function that tests `cfg!(..)`, or write one `graph!` for each \
             configuration and put the `#[cfg]` on that"
        );
        return Err(Error::new_spanned(attribute, message));
    }
    let message = format!(
        "{place} takes no attributes or doc comments\nhelp: put it on a node or on the graph"
    );
    Err(here(input, message))
}

/// Reports the missing `;`. The statement is kept if the next one plainly begins here.
fn end_without_semicolon(
    input: ParseStream,
    statement: &Statement,
    errors: &mut Errors,
) -> Result<()> {
    let comma: Option<Token![,]> = input.parse()?;
    let next_begins =
        input.is_empty() || (input.peek(Ident) || input.peek(Bracket)) && input.peek2(Token![->]);
    match (comma, statement.lists.last()) {
        (Some(comma), _) if next_begins => {
            errors.at(comma.span, "an edge ends with `;`\nhelp: replace this `,`")
        }
        (Some(comma), _) => {
            return Err(Error::new(
                comma.span,
                "several targets go in brackets\nhelp: write `a -> [b, c];`",
            ));
        }
        (None, Some(last)) if next_begins => errors.at(last.span, "expected `;` after this edge"),
        (None, _) => return Err(here(input, "expected `->` or `;`")),
    }
    Ok(())
}

/// Consumes an arrow if one comes next, and returns whether it did. `=>` is reported, and counts.
fn arrow(input: ParseStream, errors: &mut Errors) -> Result<bool> {
    if let Some(fat) = input.parse::<Option<Token![=>]>>()? {
        errors.on(
            fat,
            "an edge is written with `->`\nhelp: `=>` is only for the arms of a `match`",
        );
        return Ok(true);
    }
    Ok(eat::<Token![->]>(input))
}

/// Parses one name, or a list in brackets. `expected` is the message for when there is neither.
fn node_list(input: ParseStream, expected: &str) -> Result<NodeList> {
    if !input.peek(Bracket) {
        let node_ref = node_ref(input, expected)?;
        return Ok(NodeList {
            span: node_ref.name.span(),
            refs: vec![node_ref],
        });
    }
    let content;
    let span = syn::bracketed!(content in input).span.join();
    let mut refs = Vec::new();
    while !content.is_empty() {
        refs.push(node_ref(
            &content,
            "expected a node\nhelp: a list is flat, as in `[a, b, c]`",
        )?);
        if !content.is_empty() {
            expect::<Token![,]>(
                &content,
                "expected `,` or `]`\nhelp: a list holds only names, as in `[a, b]`",
            )?;
        }
    }
    Ok(NodeList { span, refs })
}

fn node_ref(input: ParseStream, expected: &str) -> Result<NodeRef> {
    refuse_attribute(input, "a part of an edge")?;
    // Other keywords pass, so that one that names a node is reported only in the list of nodes.
    if input.peek(Token![if]) || input.peek(Token![else]) || input.peek(Token![match]) {
        return Err(here(input, expected));
    }
    let name = input
        .call(Ident::parse_any)
        .map_err(|_| here(input, expected))?;
    if !input.peek(Paren) {
        return Ok(NodeRef {
            name,
            payload: None,
        });
    }
    let content;
    let span = syn::parenthesized!(content in input).span.join();
    if content.is_empty() {
        let message =
            format!("the payload is missing\nhelp: write `{name}(payload)`, or just `{name}`");
        return Err(Error::new(span, message));
    }
    // `each` may also be the name of a binding.
    let is_each = content.peek(each) && !content.peek2(Token![.]) && {
        let rest = content.fork();
        rest.parse::<each>().is_ok() && !rest.is_empty()
    };
    let payload = if is_each {
        content.parse::<each>()?;
        Payload::Each(content.parse()?)
    } else {
        Payload::One(content.parse()?)
    };
    if !content.is_empty() {
        let message = format!(
            "a payload is one value\nhelp: send a tuple or a struct, or many as `{name}(each \
             items)`"
        );
        return Err(here(&content, message));
    }
    Ok(NodeRef {
        name,
        payload: Some(payload),
    })
}

/// Parses the path of the router or test after `keyword`, and checks that braces follow.
fn function(input: ParseStream, keyword: &str) -> Result<ExprPath> {
    let help =
        format!("help: write `{keyword} my_function {{ .. }}`; the function is given the state");
    let function = expect(input, format!("expected the name of a function\n{help}"))?;
    if !input.peek(Brace) {
        return Err(here(
            input,
            format!(
                "expected `{{`: `{keyword}` takes a function's name, not an expression\n{help}"
            ),
        ));
    }
    Ok(function)
}

fn match_arms(input: ParseStream, errors: &mut Errors) -> Result<Branching<NodeRef>> {
    let span = input.parse::<Token![match]>()?.span;
    let kind = if input.peek(Brace) {
        BranchKind::ReturnedRoute
    } else {
        BranchKind::Router(function(input, "match")?)
    };
    let content;
    syn::braced!(content in input);
    let mut arms = Vec::new();
    while !content.is_empty() {
        refuse_attribute(&content, "an arm")?;
        let condition = Condition::Pattern(pattern(&content)?);
        if let Some(thin) = content.parse::<Option<Token![->]>>()? {
            let message = "an arm is written with `=>`\nhelp: `Pattern => target,`";
            errors.on(thin, message);
        } else {
            let message = "expected `=>`\nhelp: an arm is `Pattern => target,`";
            expect::<Token![=>]>(&content, message)?;
        }
        let in_braces = content.peek(Brace);
        let targets = if in_braces {
            block(&content)?
        } else {
            targets(&content)?
        };
        arms.push(arm(condition, targets));
        if !eat::<Token![,]>(&content) && !content.is_empty() && !in_braces {
            return Err(here(&content, "expected `,` after this arm's target"));
        }
    }
    if arms.is_empty() {
        return Err(Error::new(
            span,
            "this `match` has no arms\nhelp: give it one for each route, as in `Route::A => a,`",
        ));
    }
    Ok(Branching { span, kind, arms })
}

fn pattern(input: ParseStream) -> Result<TokenStream> {
    let start = input.span();
    let Ok(pattern) = Pat::parse_multi_with_leading_vert(input) else {
        let message = "expected a pattern\nhelp: an arm is `Pattern => target,`";
        return Err(Error::new(start, message));
    };
    let mut tokens = pattern.into_token_stream();
    if let Some(keyword) = input.parse::<Option<Token![if]>>()? {
        keyword.to_tokens(&mut tokens);
        input.parse::<Expr>()?.to_tokens(&mut tokens);
    }
    Ok(tokens)
}

fn if_arms(input: ParseStream) -> Result<Branching<NodeRef>> {
    let span = input.span();
    let mut arms = Vec::new();
    while let Some(keyword) = input.parse::<Option<Token![if]>>()? {
        let negated = eat::<Token![!]>(input);
        let condition = Condition::Test {
            negated,
            function: function(input, "if")?,
        };
        arms.push(arm(condition, block(input)?));
        if !eat::<Token![else]>(input) {
            let message = "this `if` has no `else`\nhelp: say where the run goes otherwise, as in \
                           `else { END }`";
            return Err(Error::new(keyword.span, message));
        }
    }
    if !input.peek(Brace) {
        return Err(here(
            input,
            "expected `{` or `if` after `else`\nhelp: write `else { target }`",
        ));
    }
    arms.push(arm(Condition::Otherwise, block(input)?));
    Ok(Branching {
        span,
        kind: BranchKind::Tests,
        arms,
    })
}

fn arm(condition: Condition, NodeList { span, refs }: NodeList) -> Arm<NodeRef> {
    Arm {
        span,
        condition,
        targets: refs,
    }
}

/// Parses the targets of an arm that stand in braces.
fn block(input: ParseStream) -> Result<NodeList> {
    let content;
    let span = syn::braced!(content in input).span.join();
    let targets = targets(&content)?;
    if !content.is_empty() {
        return Err(here(
            &content,
            "expected `}` after the target\nhelp: several targets go in brackets, as in `[a, b]`",
        ));
    }
    Ok(NodeList { span, ..targets })
}

/// Parses the targets of one arm.
fn targets(input: ParseStream) -> Result<NodeList> {
    if input.peek(Token![if]) || input.peek(Token![match]) {
        return Err(here(
            input,
            "branches do not nest\nhelp: use `else if`, a guard, or one router that decides both",
        ));
    }
    let node_list = node_list(input, TARGET)?;
    if input.peek(Token![->]) {
        return Err(here(
            input,
            "an arm names its target, not a chain\nhelp: go on from the target in a statement of \
             its own",
        ));
    }
    Ok(node_list)
}
