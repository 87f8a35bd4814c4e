//! The attributes of a graph and of its nodes.

use std::collections::HashSet;

use quote::ToTokens;
use syn::{
    Attribute, Error, ExprPath, Ident, LitStr, Meta, Path, Result, Token, parse::ParseStream,
    spanned::Spanned,
};

use super::{
    fields, former,
    recovery::{eat, expect},
    settings,
};
use crate::{
    errors::{Errors, closest},
    graph::{
        lint::{Allowed, Lint},
        syntax::{Header, NodeOptions},
    },
};

const OF_NODES: [&str; 10] = [
    "defer", "retry", "timeout", "cache", "on_error", "silent", "input", "output", "alias", "allow",
];
const OF_GRAPHS: [&str; 8] = [
    "inputs",
    "outputs",
    "removed",
    "allow",
    "non_exhaustive",
    "deprecated",
    "cfg",
    "cfg_attr",
];

/// Reads the graph's attributes into `header`. Unknown ones are refused rather than passed on, so
/// that a later release is free to give them a meaning.
pub fn of_graph(attributes: Vec<Attribute>, header: &mut Header, errors: &mut Errors) {
    for attribute in attributes {
        let name = name_of(&attribute);
        let span = attribute.path().span();
        match name.as_str() {
            "doc" | "cfg" | "cfg_attr" | "deprecated" => header.attributes.push(attribute),
            "allow" => allow(&attribute, &mut header.allowed, errors),
            "non_exhaustive" if matches!(attribute.meta, Meta::Path(_)) => {
                header.is_non_exhaustive = true
            }
            "non_exhaustive" => errors.at(span, "`#[non_exhaustive]` takes no arguments"),
            "inputs" | "outputs" => {
                if let Err(error) = fields::list(&name, &attribute, header) {
                    header.list_error = Some(error.to_compile_error());
                    errors.push(error);
                }
            }
            "input" | "output" => errors.at(
                span,
                format!(
                    "`#[{name}]` belongs on a subgraph in `nodes {{ .. }}`\nhelp: to list this \
                     graph's own {name}s, write `#[{name}s(..)]`"
                ),
            ),
            "removed" => {
                let removals = errors.report(former::removals(&attribute));
                header.removed.extend(removals.unwrap_or_default());
            }
            _ if OF_NODES.contains(&&*name) => {
                errors.at(
                    span,
                    format!("`#[{name}]` belongs on a node\nhelp: move it into `nodes {{ .. }}`"),
                );
            }
            _ => errors.at(span, unknown("graph", &name, &OF_GRAPHS)),
        }
    }
}

fn unknown(owner: &str, name: &str, known: &[&str]) -> String {
    let help = match closest(name, known.iter().copied()) {
        Some(meant) => format!("did you mean `#[{meant}]`?"),
        None => format!(
            "a {owner} may have doc comments and `{}`",
            known.join("`, `")
        ),
    };
    format!("unknown {owner} attribute `#[{name}]`\nhelp: {help}")
}

pub fn of_node(attributes: Vec<Attribute>, errors: &mut Errors) -> NodeOptions {
    let mut options = NodeOptions::default();
    let mut seen = HashSet::new();
    for attribute in attributes {
        let name = name_of(&attribute);
        match name.as_str() {
            "doc" => options.docs.push(attribute),
            "allow" => allow(&attribute, &mut options.allowed, errors),
            _ if !seen.insert(name.clone()) => {
                errors.at(
                    attribute.path().span(),
                    format!("this node already has `#[{name}]`\nhelp: keep one"),
                );
            }
            _ => {
                let parsed = option(&name, &attribute, &mut options, errors);
                errors.report(parsed);
            }
        }
    }
    options
}

fn name_of(attribute: &Attribute) -> String {
    let path = attribute.path().to_token_stream();
    path.to_string().replace(' ', "")
}

/// Reads one attribute that a node may have only once into `options`.
fn option(
    name: &str,
    attribute: &Attribute,
    options: &mut NodeOptions,
    errors: &mut Errors,
) -> Result<()> {
    let span = attribute.path().span();
    match name {
        "defer" if matches!(attribute.meta, Meta::Path(_)) => options.defer = Some(span),
        "defer" => return Err(Error::new(span, "`#[defer]` takes no arguments")),
        "silent" if matches!(attribute.meta, Meta::Path(_)) => options.is_silent = true,
        "silent" => return Err(Error::new(span, "`#[silent]` takes no arguments")),
        "retry" => options.retry = Some(settings::retry(attribute, errors)?),
        "timeout" => options.timeout = Some(settings::timeout(attribute)?),
        "cache" => {
            options.cache = Some(settings::cache(attribute, &mut options.cache_key, errors)?)
        }
        "on_error" => options.on_error = Some(function(name, attribute)?),
        "input" => options.input = Some(function(name, attribute)?),
        "output" => options.output = Some(function(name, attribute)?),
        "alias" => options.aliases = former::aliases(attribute)?,
        "removed" => {
            let message = "`#[removed]` belongs on the graph\nhelp: delete the node, and write \
                           `#[removed(old -> next)]` before the graph's name";
            return Err(Error::new(span, message));
        }
        "inputs" | "outputs" => {
            let message = format!(
                "`#[{name}]` belongs on a graph\nhelp: write it before the graph's name; a \
                 subgraph's node takes a function, in `#[input(f)]` or `#[output(g)]`"
            );
            return Err(Error::new(span, message));
        }
        "cfg" | "cfg_attr" => {
            let message = format!(
                "a node cannot have `#[{name}]`\nhelp: put it on the whole `graph!`, or on the \
                 function"
            );
            return Err(Error::new(span, message));
        }
        _ => return Err(Error::new(span, unknown("node", name, &OF_NODES))),
    }
    Ok(())
}

fn function(name: &str, attribute: &Attribute) -> Result<ExprPath> {
    let message =
        format!("`#[{name}]` takes the path of one function\nhelp: write `#[{name}(my_function)]`");
    attribute
        .parse_args()
        .map_err(|_| Error::new(attribute.path().span(), message))
}

/// Sorts the lints of an `#[allow(..)]` into the macro's own and those for rustc.
fn allow(attribute: &Attribute, allowed: &mut Allowed, errors: &mut Errors) {
    let parsed = attribute.parse_args_with(|input: ParseStream| {
        while !input.is_empty() {
            let path: Path = expect(input, "expected the name of a lint")?;
            if path.is_ident("reason") && eat::<Token![=]>(input) {
                input.parse::<LitStr>()?;
            } else {
                match path.get_ident().and_then(|name| own_lint(name, errors)) {
                    Some(lint) => allowed.lints.push(lint),
                    None => allowed.others.push(path),
                }
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(())
    });
    errors.report(parsed);
}

/// The macro's lint that `name` stands for. A misspelling is reported, and counts as that lint.
fn own_lint(name: &Ident, errors: &mut Errors) -> Option<Lint> {
    if name == Lint::UnsetFields.name() {
        return Some(Lint::UnsetFields);
    }
    let meant = closest(&name.to_string(), Lint::SUGGESTED.map(Lint::name))?;
    if name != meant {
        errors.at(
            name.span(),
            format!("unknown lint `{name}`\nhelp: did you mean `{meant}`?"),
        );
    }
    Lint::SUGGESTED
        .into_iter()
        .find(|lint| lint.name() == meant)
}
