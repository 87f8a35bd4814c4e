//! The rules that span several statements, one function each.

use proc_macro2::Span;
use syn::spanned::Spanned;

use crate::{
    errors::Errors,
    graph::{
        analysis::{self, Fault},
        lint::Lint,
        syntax::Body,
        wiring::{Exits, Graph, Node},
    },
};

/// A node that is sent payloads cannot also be reached without one.
pub fn workers_are_only_sent_to(graph: &mut Graph, errors: &mut Errors) {
    let mut arrivals = Vec::new();
    for join in &graph.joins {
        arrivals.push((join.target, join.span));
    }
    for node in &graph.nodes {
        arrivals.extend(node.exits.plain_targets());
    }
    arrivals.extend(graph.start.plain_targets());
    arrivals.retain(|&(node, _)| graph.nodes[node].worker && !graph.nodes[node].tainted);
    for (node, span) in arrivals {
        let Node { name, tainted, .. } = &mut graph.nodes[node];
        let message = format!(
            "`{name}` is sent payloads elsewhere, but this edge brings none\nhelp: send one here \
             too, as in `{name}(payload)`, or lead this edge to another node"
        );
        errors.at(span, message);
        *tainted = true;
        graph.complete = false;
    }
}

pub fn workers_are_not_deferred(graph: &Graph, errors: &mut Errors) {
    for node in graph.nodes.iter().filter(|node| node.worker) {
        if let Some(span) = node.entry.options.defer {
            let name = &node.name;
            let message = format!(
                "`{name}` is sent payloads, so it cannot be deferred\nhelp: put `#[defer]` on the \
                 node that sends them"
            );
            errors.at(span, message);
        }
    }
}

pub fn only_subgraphs_convert(graph: &Graph, errors: &mut Errors) {
    for Node { entry, name, .. } in &graph.nodes {
        let options = &entry.options;
        let conversion = options.input.as_ref().or(options.output.as_ref());
        if let Some(conversion) = conversion
            && let Body::Function(_) = entry.body
        {
            let message = format!(
                "`#[input]` and `#[output]` convert the state of a subgraph, but `{name}` is a \
                 function\nhelp: remove them, or declare a subgraph, as in `{name}: MyGraph`"
            );
            errors.at(conversion.span(), message);
        }
    }
}

/// A node that returns its route must not also have edges that always fire.
pub fn routes_stand_alone(graph: &Graph, errors: &mut Errors) {
    for (index, node) in graph.declared() {
        let Node { name, exits, .. } = node;
        if exits.returned().is_none() || node.tainted || graph.allows(Lint::RouteAndEdges, &[index])
        {
            continue;
        }
        let edge = exits.edges.iter().find(|edge| edge.to.is_some());
        let join = graph.joins.iter().find(|it| it.sources.contains(&index));
        let send = exits.branchings.iter().find(|it| it.is_certain());
        let span = edge
            .map(|edge| edge.span)
            .or(join.map(|join| join.span))
            .or(send.map(|send| send.span));
        if let Some(span) = span {
            let message = format!(
                "`{name}` returns its route, but this edge fires too, whichever route it \
                 returns\nhelp: move the edge into the arms of `{name} -> match {{ .. }}` that \
                 should take it\n{}",
                allow_note("if both should fire", Lint::RouteAndEdges, name)
            );
            errors.at(span, message);
        }
    }
}

pub fn has_entry(graph: &Graph, errors: &mut Errors) {
    let has_entry = !graph.start.edges.is_empty() || !graph.start.branchings.is_empty();
    if !has_entry && graph.complete {
        let first = graph
            .declared()
            .first()
            .map_or("END", |(_, node)| node.name.as_str());
        let name = &graph.header.name;
        errors.at(
            name.span(),
            format!(
                "`{name}` has no entry\nhelp: say where a run begins, as in `START -> {first};`"
            ),
        );
    }
}

pub fn paths_are_sound(graph: &Graph, errors: &mut Errors) {
    let faults = analysis::faults(&graph.shape());
    for fault in &faults {
        if (graph.complete || survives_lost_edges(graph, fault))
            && let Some((span, message)) = explain(graph, fault)
        {
            errors.at(span, message);
        }
    }
}

/// Whether the fault stands whatever the missing edges between tainted nodes are.
fn survives_lost_edges(graph: &Graph, fault: &Fault) -> bool {
    let leads_to = |node: usize| {
        graph.joins.iter().any(|join| join.target == node)
            || graph.nodes[node].worker
            || graph
                .nodes
                .iter()
                .any(|from| arrival(&from.exits, node).is_some())
    };
    match *fault {
        Fault::NoWayOut { node } => !graph.nodes[node].tainted,
        Fault::Unreachable { node } => !graph.nodes[node].tainted && !leads_to(node),
        _ => false,
    }
}

/// The span and the message for a fault, or `None` if an `#[allow]` covers it.
fn explain(graph: &Graph, fault: &Fault) -> Option<(Span, String)> {
    let name = |node: usize| &graph.nodes[node].name;
    let declaration = |node: usize| graph.nodes[node].entry.name.span();
    let denied = |lint, nodes: &[usize]| (!graph.allows(lint, nodes)).then_some(lint);
    // The node of a loop that is declared first, and the note on how to allow the loop there.
    let denied_loop = |nodes: &[usize]| {
        let lint = denied(Lint::EndlessLoop, nodes)?;
        let &first = nodes.iter().min_by_key(|&&it| graph.nodes[it].position)?;
        let condition = "if only a pause or the step limit should stop it";
        Some((first, allow_note(condition, lint, name(first))))
    };
    Some(match *fault {
        Fault::Unreachable { node } => {
            let name = name(node);
            let message = format!(
                "no path from `START` reaches `{name}`\nhelp: lead an edge to it, as in `START -> \
                 {name};`, or remove it"
            );
            (declaration(node), message)
        }
        Fault::NoWayOut { node } => {
            let name = name(node);
            let message = format!(
                "no edge leaves `{name}`\nhelp: say what follows it; if nothing does, write \
                 `{name} -> END;`"
            );
            (declaration(node), message)
        }
        Fault::NoPathToEnd { ref nodes } => {
            let (first, note) = denied_loop(nodes)?;
            let message = format!(
                "no path leads from {} to `END`\nhelp: give the loop a way out, such as an arm \
                 `=> END`\n{note}",
                listed(graph, nodes)
            );
            (declaration(first), message)
        }
        Fault::PlainCycle { ref nodes } => {
            let (first, note) = denied_loop(nodes)?;
            let closing = nodes
                .iter()
                .flat_map(|&node| &graph.nodes[node].exits.edges)
                .find(|edge| edge.to == Some(first));
            let message = format!(
                "the loop through {} never stops, because its edges always fire\nhelp: make one \
                 of them conditional, as in `-> if done {{ END }} else {{ {} }}`\n{note}",
                listed(graph, nodes),
                name(first)
            );
            let span = closing.map_or(declaration(first), |edge| edge.span);
            (span, message)
        }
        Fault::UnevenBranches { meeting, late } => {
            let lint = denied(Lint::UnevenBranches, &[meeting])?;
            let span = arrival(&graph.nodes[late].exits, meeting).unwrap_or(declaration(meeting));
            let leads_there = |&node: &usize| {
                node != late && arrival(&graph.nodes[node].exits, meeting).is_some()
            };
            let others: Vec<_> = (0..graph.nodes.len()).filter(leads_there).collect();
            let other = if let [only] = others[..] {
                name(only)
            } else {
                ".."
            };
            let meeting = name(meeting);
            let late = name(late);
            let message = format!(
                "`{meeting}` would run twice, because the branch through `{late}` reaches it \
                 later than another\nhelp: wait for both with a join, as in `[{late}, {other}] -> \
                 {meeting};`, or mark `{meeting}` `#[defer]`\n{}",
                allow_note("if it should run once for each branch", lint, meeting)
            );
            (span, message)
        }
        Fault::UnfillableJoin {
            join,
            sources: (one, other),
        } => {
            let join = &graph.joins[join];
            let lint = denied(Lint::UnfillableJoin, &[join.target, one, other])?;
            let one = name(one);
            let other = name(other);
            let target = name(join.target);
            let message = format!(
                "this join never fires, because `{one}` and `{other}` never both arrive at \
                 it\nhelp: to go on after either, write `{one} -> {target}; {other} -> \
                 {target};`\n{}",
                allow_note("if an update from outside fills it", lint, target)
            );
            (join.span, message)
        }
    })
}

/// Where an edge or an arm names `node`.
fn arrival(exits: &Exits, node: usize) -> Option<Span> {
    let (_, span) = exits.plain_targets().find(|&(to, _)| to == node)?;
    Some(span)
}

fn allow_note(condition: &str, lint: Lint, node: &str) -> String {
    format!(
        "note: {condition}, put `#[allow({})]` on `{node}`",
        lint.name()
    )
}

/// The names of `nodes` in the order of their declaration, shortened if they are many.
fn listed(graph: &Graph, nodes: &[usize]) -> String {
    const SHOWN: usize = 5;
    let mut nodes: Vec<_> = nodes.iter().map(|&node| &graph.nodes[node]).collect();
    nodes.sort_by_key(|node| node.position);
    let mut names: Vec<_> = nodes
        .iter()
        .take(SHOWN)
        .map(|node| format!("`{}`", node.name))
        .collect();
    if nodes.len() > SHOWN {
        names.push(format!("{} more", nodes.len() - SHOWN));
    }
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}
