//! `[attributes] [visibility] [impl<..>] Name<State[, Context]> [-> Exit] [where ..]`

use proc_macro2::{Punct, Spacing, Span, TokenStream, TokenTree};
use quote::quote;
use syn::{
    Attribute, Error, GenericParam, Generics, Ident, Result, Token, Type, Visibility,
    parse::{ParseStream, Parser},
};

use super::{
    attributes,
    recovery::{attempt, eat, expect, here},
};
use crate::{
    errors::Errors,
    graph::{lint::Allowed, syntax::Header},
    types::is_unit,
};

const EXAMPLE: &str =
    "help: a graph is declared as `Name<State> { nodes { a, b } START -> a -> b -> END; }`";

/// Parses the tokens before the graph's body, and returns `None` if they hold no name. `body` is
/// the span of the brace that follows them.
pub fn header(mut tokens: TokenStream, body: Option<Span>, errors: &mut Errors) -> Option<Header> {
    // An error at the end of the input would underline the whole macro, so a token stands for the
    // end.
    let mut end = Punct::new(';', Spacing::Alone);
    let last = tokens.clone().into_iter().last().map(|last| last.span());
    end.set_span(body.or(last).unwrap_or(end.span()));
    tokens.extend([TokenTree::Punct(end)]);

    let parser = |input: ParseStream| {
        let mut header = up_to_name(input, errors)?;
        let has_body = body.is_some();
        if let Err(error) = attempt(input, |input| after_name(input, &mut header, has_body)) {
            // rustc says no more about a type that holds an error, and it reports identical errors
            // once.
            let length = error.to_compile_error();
            header.state = Type::Verbatim(quote!([(); #length]));
            header.context = Some(header.state.clone());
            header.exit = Some(header.state.clone());
            errors.push(error);
        }
        input.parse::<TokenStream>()?;
        Ok(header)
    };
    let parsed = parser.parse2(tokens);
    errors.report(parsed)
}

fn up_to_name(input: ParseStream, errors: &mut Errors) -> Result<Header> {
    let written = input.call(Attribute::parse_outer)?;
    let visibility: Visibility = input.parse()?;
    if let Some(keyword) = input.parse::<Option<Token![struct]>>()? {
        errors.at(
            keyword.span,
            "a graph's header has no `struct`\nhelp: remove it, as in `pub Name<State> { .. }`",
        );
    }
    let mut generics = Generics::default();
    if eat::<Token![impl]>(input) {
        generics = input.parse()?;
    }
    if let Some(GenericParam::Lifetime(borrow)) = generics.params.first() {
        let message = "a graph cannot have a lifetime parameter, because its runs outlive the \
                       call that starts them\nhelp: own the data, or share it with an `Arc`";
        errors.at(borrow.lifetime.ident.span(), message);
    }
    let name: Ident = expect(input, format!("expected the graph's name\n{EXAMPLE}"))?;
    let mut header = Header {
        attributes: Vec::new(),
        is_non_exhaustive: false,
        allowed: Allowed::default(),
        removed: Vec::new(),
        inputs: None,
        outputs: None,
        list_error: None,
        visibility,
        name,
        generics,
        state: Type::Verbatim(TokenStream::new()),
        context: None,
        exit: None,
    };
    attributes::of_graph(written, &mut header, errors);
    Ok(header)
}

fn after_name(input: ParseStream, header: &mut Header, has_body: bool) -> Result<()> {
    let name = header.name.clone();
    let forms = format!("help: write `{name}<State>` or `{name}<State, Context>`");
    if !eat::<Token![<]>(input) {
        return Err(Error::new(
            name.span(),
            format!("`{name}` does not name its state\n{forms}"),
        ));
    }
    header.state = expect(
        input,
        format!("expected the type of the graph's state\n{forms}"),
    )?;
    if input.peek(Token![:]) {
        let message =
            format!("bounds go before the graph's name\nhelp: write `impl<S: Bound> {name}<S>`");
        return Err(here(input, message));
    }
    if eat::<Token![,]>(input) && !input.peek(Token![>]) {
        let context = expect(
            input,
            format!("expected the type of the graph's context\n{forms}"),
        )?;
        if !is_unit(&context) {
            header.context = Some(context);
        }
        eat::<Token![,]>(input);
    }
    expect::<Token![>]>(input, format!("expected `>`\n{forms}"))?;
    if eat::<Token![->]>(input) {
        header.exit = Some(expect(
            input,
            "expected the type of the values that `END(..)` takes",
        )?);
    }
    header.generics.where_clause = input.parse()?;
    // The `;` is the token that `header` appended to stand for the end.
    if !has_body || !eat::<Token![;]>(input) {
        return Err(here(
            input,
            format!("expected the graph's body in braces\n{EXAMPLE}"),
        ));
    }
    Ok(())
}
