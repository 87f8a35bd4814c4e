//! `State [-> [Other:] field[?], ..] [=> Route]`

use proc_macro2::{Span, TokenStream};
use syn::{
    Error, Ident, Result, Token, Type,
    ext::IdentExt,
    parse::{ParseStream, Parser},
};

use crate::{
    listed_field::ListedField,
    types::{is_named, is_number, last_segment},
};

pub struct Declaration {
    /// The state that the function reads.
    pub state: Type,
    /// The state that it writes, if that is another.
    pub other: Option<Type>,
    pub writes: Vec<ListedField>,
    pub route: Option<Type>,
}

const EXAMPLE: &str = "help: write `#[node(State -> first, second)]`";

pub fn parse(tokens: TokenStream) -> Result<Declaration> {
    if tokens.is_empty() {
        let message = format!("name the state, and the fields that the node sets\n{EXAMPLE}");
        return Err(Error::new(Span::call_site(), message));
    }
    declaration.parse2(tokens)
}

fn declaration(input: ParseStream) -> Result<Declaration> {
    let start = input.span();
    let state = input
        .parse()
        .map_err(|_| expected(start, "the state's type"))?;
    let mut declaration = Declaration {
        state,
        other: None,
        writes: Vec::new(),
        route: None,
    };
    if input.parse::<Option<Token![->]>>()?.is_some() {
        declaration.other = other_state(input)?;
        declaration.writes = writes(input)?;
    }
    if let Some(arrow) = input.parse::<Option<Token![=>]>>()? {
        let route = input.parse().map_err(|_| {
            let message = "expected the route's type\nhelp: write `#[node(State => Route)]`";
            Error::new_spanned(arrow, message)
        })?;
        if let Some(word) = field_name_in(&route) {
            let message = "`=>` is followed by the route's type, and this is spelt like a \
                           field\nhelp: the fields that a node sets follow `->`";
            return Err(Error::new(word.span(), message));
        }
        declaration.route = Some(route);
    }
    if !input.is_empty() {
        let what = if declaration.route.is_some() {
            "nothing after the route's type"
        } else {
            "`->` and the fields that the node sets"
        };
        return Err(expected(input.span(), what));
    }
    Ok(declaration)
}

/// The last word of `ty`, if that is in lower case and is not one of the types that are.
fn field_name_in(ty: &Type) -> Option<&Ident> {
    let word = &last_segment(ty)?.ident;
    let is_primitive = is_number(ty) || is_named(ty, &["bool", "char"]);
    let is_lower_case = word.unraw().to_string().starts_with(char::is_lowercase);
    (is_lower_case && !is_primitive).then_some(word)
}

/// The `Other:` before the fields.
fn other_state(input: ParseStream) -> Result<Option<Type>> {
    let ahead = input.fork();
    let is_named = ahead.parse::<Type>().is_ok() && ahead.peek(Token![:]);
    if !is_named {
        return Ok(None);
    }
    let other: Type = input.parse()?;
    let colon: Token![:] = input.parse()?;
    if field_name_in(&other).is_some() {
        let message = "a field is listed without its type\nhelp: the function's return type gives \
                       the values, as in `#[node(State -> count)] fn name() -> u32`";
        return Err(Error::new(colon.span, message));
    }
    Ok(Some(other))
}

fn writes(input: ParseStream) -> Result<Vec<ListedField>> {
    let mut writes = Vec::new();
    loop {
        let start = input.span();
        let listed: ListedField = input
            .parse()
            .map_err(|_| expected(start, "the name of a field"))?;
        listed.add_to(&mut writes)?;
        let has_comma = input.parse::<Option<Token![,]>>()?.is_some();
        if input.is_empty() || input.peek(Token![=>]) {
            return Ok(writes);
        }
        if !has_comma {
            return Err(expected(input.span(), "`,` between fields"));
        }
    }
}

fn expected(span: Span, what: &str) -> Error {
    Error::new(span, format!("expected {what}\n{EXAMPLE}"))
}
