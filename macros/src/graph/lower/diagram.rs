//! The wiring for people: a Mermaid flowchart, and the graph's documentation.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;

use crate::graph::{
    syntax::{Body, Chooser, Condition, Payload},
    wiring::{Exits, Graph, Place},
};

/// An arrow between nodes. `None` is `START` as a source and `END` as a target.
struct Arrow {
    from: Option<usize>,
    to: Option<usize>,
    kind: Kind,
}

enum Kind {
    Plain,
    Join,
    /// When it is taken and what it carries.
    Chosen(String),
}

pub fn mermaid(graph: &Graph) -> String {
    let id = |node: usize| {
        const KEYWORDS: [&str; 14] = [
            "end",
            "graph",
            "flowchart",
            "subgraph",
            "style",
            "class",
            "classDef",
            "click",
            "call",
            "href",
            "linkStyle",
            "interpolate",
            "default",
            "direction",
        ];
        let name = &graph.nodes[node].name;
        // No node's name holds a hyphen, so this is nobody else's.
        if name.is_ascii() && !KEYWORDS.contains(&name.as_str()) { name.clone() } else { format!("node-{node}") }
    };
    let mut lines = vec!["START([START])".to_owned()];
    lines.extend(graph.declared().into_iter().map(|(index, node)| {
        let label = format!("\"{}{}\"", node.name, if node.entry.options.defer.is_some() { " (deferred)" } else { "" });
        match node.entry.body {
            Body::Function(_) => format!("{}[{label}]", id(index)),
            Body::Value(_) => format!("{}[[{label}]]", id(index)),
        }
    }));
    lines.push("END([END])".to_owned());
    lines.extend(arrows(graph).into_iter().map(|Arrow { from, to, kind }| {
        let line = match kind {
            Kind::Plain => "-->".to_owned(),
            Kind::Join => "==>".to_owned(),
            Kind::Chosen(label) => format!("-.->|\"{}\"|", escaped(&label)),
        };
        format!("{} {line} {}", from.map_or("START".to_owned(), id), to.map_or("END".to_owned(), id))
    }));
    format!("flowchart TD\n    {}\n", lines.join("\n    "))
}

fn escaped(label: &str) -> String {
    let escape = |c: char| if "\"#<>&|`\n".contains(c) { format!("#{};", u32::from(c)) } else { c.to_string() };
    label.chars().map(escape).collect()
}

/// The lines that follow the user's own documentation of the graph.
pub fn documentation(graph: &Graph) -> Vec<String> {
    let name = |node: usize| graph.nodes[node].name.as_str();
    let documented = graph.header.attributes.iter().any(|attribute| attribute.path().is_ident("doc"));
    let mut lines = if documented { Vec::new() } else { vec!["A graph.".to_owned()] };
    lines.extend(["", "# Wiring", "", "```text"].map(str::to_owned));
    lines.extend(arrows(graph).into_iter().filter_map(|Arrow { from, to, kind }| {
        let edge = format!("{} -> {}", from.map_or("START", name), to.map_or("END", name));
        match kind {
            Kind::Plain => Some(edge),
            Kind::Join => None,
            Kind::Chosen(label) => Some(format!("{edge}  ({})", label.replace('\n', " "))),
        }
    }));
    lines.extend(graph.joins.iter().map(|join| {
        let sources: Vec<_> = join.sources.iter().map(|&source| name(source)).collect();
        format!("[{}] -> {}", sources.join(", "), name(join.target))
    }));
    lines.push("```".to_owned());
    lines.into_iter().map(|line| format!(" {line}")).collect()
}

fn arrows(graph: &Graph) -> Vec<Arrow> {
    let mut arrows = Vec::new();
    arrows_from(None, &graph.start, &mut arrows);
    graph.declared().into_iter().for_each(|(index, node)| arrows_from(Some(index), &node.exits, &mut arrows));
    for join in &graph.joins {
        let arrow = |&source| Arrow { from: Some(source), to: Some(join.target), kind: Kind::Join };
        arrows.extend(join.sources.iter().map(arrow));
    }
    arrows
}

fn arrows_from(from: Option<usize>, exits: &Exits, arrows: &mut Vec<Arrow>) {
    arrows.extend(exits.edges.iter().map(|edge| Arrow { from, to: edge.to, kind: Kind::Plain }));
    for branching in &exits.branchings {
        for arm in &branching.arms {
            let condition = match (&arm.condition, &branching.chooser) {
                (Condition::Pattern(pattern), Chooser::Router(router)) => {
                    Some(format!("{}: {}", source_text(router.to_token_stream()), source_text(pattern.clone())))
                }
                (Condition::Pattern(pattern), _) => Some(source_text(pattern.clone())),
                (Condition::Test { negated, function }, _) => {
                    Some(format!("{}{}", if *negated { "not " } else { "" }, source_text(function.to_token_stream())))
                }
                (Condition::Otherwise, _) => (branching.arms.len() > 1).then(|| "else".to_owned()),
            };
            arrows.extend(arm.targets.iter().map(|target| {
                let (to, carried) = match &target.place {
                    Place::End(value) => (None, value.as_ref().map(|value| source_text(value.to_token_stream()))),
                    Place::Node(node) => (Some(*node), None),
                    Place::Worker(node, Payload::One(_)) => (Some(*node), Some("send".to_owned())),
                    Place::Worker(node, Payload::Each(_)) => (Some(*node), Some("each".to_owned())),
                };
                let label: Vec<_> = condition.iter().cloned().chain(carried).collect();
                Arrow { from, to, kind: Kind::Chosen(label.join(", ")) }
            }));
        }
    }
}

/// Tokens with the spacing that a person would give a pattern, whichever compiler prints them.
fn source_text(tokens: TokenStream) -> String {
    let (mut text, mut after_word) = (String::new(), false);
    for token in tokens {
        let is_word = matches!(token, TokenTree::Ident(_) | TokenTree::Literal(_));
        if is_word && after_word {
            text.push(' ');
        }
        after_word = !matches!(token, TokenTree::Punct(_));
        text += &match token {
            TokenTree::Group(group) => match (group.delimiter(), source_text(group.stream())) {
                (Delimiter::Parenthesis, inner) => format!("({inner})"),
                (Delimiter::Bracket, inner) => format!("[{inner}]"),
                (Delimiter::Brace, inner) => format!(" {{ {inner} }}"),
                (Delimiter::None, inner) => inner,
            },
            TokenTree::Punct(punct) if punct.as_char() == ',' => ", ".to_owned(),
            token => token.to_string(),
        };
    }
    text
}
