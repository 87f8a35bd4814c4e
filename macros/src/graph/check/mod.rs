//! Resolves a declaration's names, and checks its wiring.

mod edges;
mod former;
mod generic;
mod names;
mod rules;

use super::{syntax::Declaration, wiring::Graph};
use crate::errors::Errors;

/// Returns a graph even if there are errors, so that its types are still defined.
pub fn wire(declaration: Declaration, errors: &mut Errors) -> Graph {
    let Declaration {
        header,
        nodes,
        statements,
        mut gaps,
    } = declaration;
    let nodes = names::nodes(nodes, &mut gaps, errors);
    let mut graph = Graph {
        header,
        nodes,
        start: Default::default(),
        joins: Vec::new(),
        former: Default::default(),
        complete: true,
        is_accepted: false,
    };
    edges::connect(&mut graph, statements, &mut gaps, errors);
    graph.complete = !gaps.statements && !gaps.edges && !gaps.nodes;
    for node in &mut graph.nodes {
        node.tainted |= gaps.words.contains(&node.name);
    }

    rules::workers_are_only_sent_to(&mut graph, errors);
    rules::workers_are_not_deferred(&graph, errors);
    rules::only_subgraphs_convert(&graph, errors);
    generic::bound_subgraphs(&mut graph, errors);
    rules::routes_stand_alone(&graph, errors);
    graph.former = former::resolve(&graph, &gaps, errors);
    rules::has_entry(&graph, errors);
    // Where any edge may be missing, a fault in the paths could be a mere echo of that error.
    if !gaps.edges && !gaps.nodes {
        rules::paths_are_sound(&graph, errors);
    }
    graph.is_accepted = errors.is_empty();
    graph
}
