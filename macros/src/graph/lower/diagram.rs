//! The wiring for people: the table that the runtime draws diagrams from, and the graph's
//! documentation.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use super::{
    access,
    codegen::{Codegen, is_converted},
    interface::in_words,
};
use crate::graph::{
    syntax::{Arm, Body, BranchKind, Branching, Condition, Payload, unraw_name},
    wiring::{Destination, Exits, Graph, Target},
};

/// An edge that is no join. `None` is `START` as a source and `END` as a target.
struct Arrow {
    from: Option<usize>,
    to: Option<usize>,
    /// Whether a run may or may not take it.
    is_chosen: bool,
    /// When it is taken and what it carries.
    label: String,
}

/// `Graph::WIRING`.
pub fn wiring(cx: &Codegen) -> TokenStream {
    let Codegen {
        graph,
        private,
        state,
        ..
    } = cx;
    let end = |node: Option<usize>| node.map_or(quote!(#private::OUTSIDE), |node| quote!(#node));
    let arrows = arrows(graph).into_iter().map(|arrow| {
        let from = end(arrow.from);
        let to = end(arrow.to);
        let Arrow {
            is_chosen, label, ..
        } = arrow;
        quote!(#private::Arrow { from: #from, to: #to, is_chosen: #is_chosen, label: #label })
    });
    let declared = graph.declared().into_iter().map(|(index, _)| index);
    let values = graph.untainted().filter_map(|(index, node)| {
        let Body::Value(ty) = &node.entry.body else {
            return None;
        };
        Some(if is_converted(node) {
            let resolved = cx.subgraph(ty);
            quote!((#index, ::core::option::Option::Some(#resolved.inside)))
        } else {
            let description = access::description(index);
            quote!((#index, Self::#description.wiring))
        })
    });
    quote! {
        const WIRING: &'static #private::Wiring = &#private::Wiring {
            topology: &__TOPOLOGY,
            declared: &[#(#declared),*],
            arrows: &[#(#arrows),*],
            values: &[#(#values),*],
            schema: <#state as #private::GraphState>::SCHEMA,
            flows: Self::__FLOWS,
            inputs: Self::__INPUTS,
            outputs: Self::__OUTPUTS,
        };
    }
}

/// The lines that follow the user's own documentation of the graph.
pub fn documentation(graph: &Graph) -> Vec<String> {
    let name = |node: usize| graph.nodes[node].name.as_str();
    let mut lines = if graph.header.has("doc") {
        Vec::new()
    } else {
        vec!["A graph.".to_owned()]
    };
    lines.extend(["", "# Wiring", "", "```text"].map(str::to_owned));
    for arrow in arrows(graph) {
        let from = arrow.from.map_or("START", name);
        let to = arrow.to.map_or("END", name);
        let label = arrow.label.replace('\n', " ");
        lines.push(if label.is_empty() {
            format!("{from} -> {to}")
        } else {
            format!("{from} -> {to}  ({label})")
        });
    }
    for join in &graph.joins {
        let sources: Vec<_> = join.sources.iter().map(|&source| name(source)).collect();
        lines.push(format!("[{}] -> {}", sources.join(", "), name(join.target)));
    }
    lines.push("```".to_owned());
    if graph.header.lists_fields() {
        lines.extend(fields_section(graph));
    }
    lines.into_iter().map(|line| format!(" {line}")).collect()
}

/// The graph's inputs and outputs, and links to its nodes. The macro cannot see what a node reads
/// and sets, but `#[node]` writes that at the other end of the link.
fn fields_section(graph: &Graph) -> Vec<String> {
    let mut lines = ["", "# Fields", ""].map(str::to_owned).to_vec();
    let header = &graph.header;
    for (verb, fields) in [("Takes", &header.inputs), ("Gives", &header.outputs)] {
        lines.extend(fields.iter().map(|it| format!("{verb} {}.", in_words(it))));
    }
    let mut links = Vec::new();
    for (_, node) in graph.declared() {
        // A path that begins with a type or a parameter may be one that rustdoc cannot follow.
        if let Body::Function(function) = &node.entry.body
            && function.qself.is_none()
        {
            let segments = function.path.segments.iter();
            let words: Vec<_> = segments.map(|it| unraw_name(&it.ident)).collect();
            if !words
                .iter()
                .any(|word| word.starts_with(char::is_uppercase))
            {
                links.push(format!("[`{}()`]", words.join("::")));
            }
        }
    }
    if !links.is_empty() {
        lines.push(format!(
            "See what its nodes read and set: {}.",
            links.join(", ")
        ));
    }
    lines
}

fn arrows(graph: &Graph) -> Vec<Arrow> {
    let mut arrows = Vec::new();
    arrows_from(None, &graph.start, &mut arrows);
    for (index, node) in graph.declared() {
        arrows_from(Some(index), &node.exits, &mut arrows);
    }
    arrows
}

fn arrows_from(from: Option<usize>, exits: &Exits, arrows: &mut Vec<Arrow>) {
    arrows.extend(exits.edges.iter().map(|edge| Arrow {
        from,
        to: edge.to,
        is_chosen: false,
        label: String::new(),
    }));
    for branching in &exits.branchings {
        for arm in &branching.arms {
            let condition = condition(branching, arm);
            for target in &arm.targets {
                let (to, carried) = match &target.destination {
                    Destination::End(None) => (None, None),
                    Destination::End(Some(value)) => {
                        (None, Some(format!("END({})", text_of(value))))
                    }
                    Destination::Node(node) => (Some(*node), None),
                    Destination::Worker(node, Payload::One(_)) => {
                        (Some(*node), Some("send".to_owned()))
                    }
                    Destination::Worker(node, Payload::Each(_)) => {
                        (Some(*node), Some("each".to_owned()))
                    }
                };
                // `each` of no items starts no task.
                let is_chosen = !branching.is_certain()
                    || matches!(target.destination, Destination::Worker(_, Payload::Each(_)));
                let label: Vec<_> = condition.iter().cloned().chain(carried).collect();
                arrows.push(Arrow {
                    from,
                    to,
                    is_chosen,
                    label: label.join(" => "),
                });
            }
        }
    }
}

/// The part of a label that says when the arm is taken.
fn condition(branching: &Branching<Target>, arm: &Arm<Target>) -> Option<String> {
    let is_only_arm = branching.arms.len() == 1;
    match (&arm.condition, &branching.kind) {
        (Condition::Pattern(_), BranchKind::Router(router)) if is_only_arm => Some(text_of(router)),
        (Condition::Pattern(pattern), BranchKind::Router(router)) => {
            Some(format!("{}: {}", text_of(router), text_of(pattern)))
        }
        (Condition::Pattern(pattern), _) => Some(text_of(pattern)),
        (Condition::Test { negated, function }, _) => {
            let not = if *negated { "not " } else { "" };
            Some(format!("{not}{}", text_of(function)))
        }
        (Condition::Otherwise, _) => (!is_only_arm).then(|| "else".to_owned()),
    }
}

fn text_of(syntax: &impl ToTokens) -> String {
    source_text(syntax.to_token_stream())
}

/// Tokens with the spacing that a person would give a pattern, whichever compiler prints them.
fn source_text(tokens: TokenStream) -> String {
    const SPACED: [&str; 7] = ["||", "|", "&&", "==", "!=", "<=", ">="];
    let mut text = String::new();
    let mut after_word = false;
    for token in tokens {
        let is_word = matches!(token, TokenTree::Ident(_) | TokenTree::Literal(_));
        if is_word && after_word {
            text.push(' ');
        }
        after_word = !matches!(token, TokenTree::Punct(_));
        let ends_operator =
            matches!(&token, TokenTree::Punct(punct) if punct.spacing() == Spacing::Alone);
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
        if ends_operator && let Some(operator) = SPACED.iter().find(|it| text.ends_with(*it)) {
            text.insert(text.len() - operator.len(), ' ');
            text.push(' ');
        }
    }
    text
}
