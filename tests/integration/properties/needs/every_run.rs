//! A search of all the runs that a graph's wiring allows, for the readers that can lack a field.
//!
//! It shares no code with the check. It gives a worker one task in a step, and so may miss a run.

use std::collections::BTreeSet;

use super::{
    super::analysis::Target,
    marked_graph::{MarkedGraph, Reader},
};

/// Where a run stands between two steps.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Frontier {
    due: BTreeSet<usize>,
    deferred: BTreeSet<usize>,
    /// Each join, with a source that has reached it.
    arrivals: BTreeSet<(usize, usize)>,
}

pub fn can_be_unset(graph: &MarkedGraph, field: usize) -> BTreeSet<Reader> {
    let sets = |node: usize| {
        graph
            .roles()
            .get(node)
            .is_some_and(|it| it.always_sets(field))
    };
    let first = Frontier {
        due: [graph.roles().len()].into(),
        ..Frontier::default()
    };
    let mut readers = BTreeSet::new();
    let mut seen = BTreeSet::from([first.clone()]);
    let mut pending = vec![first];
    while let Some(frontier) = pending.pop() {
        if frontier.due.is_empty() {
            readers.insert(Reader::End);
        }
        for &node in &frontier.due {
            readers.extend([Reader::Node(node), Reader::Handler(node)]);
            readers.extend((!sets(node)).then_some(Reader::Router(node)));
        }
        // Once the field is set, no later reader can lack it.
        if !frontier.due.iter().any(|&node| sets(node)) {
            let next = after_step(graph, &frontier).into_iter();
            pending.extend(next.filter(|next| seen.insert(next.clone())));
        }
    }
    readers
}

fn after_step(graph: &MarkedGraph, frontier: &Frontier) -> Vec<Frontier> {
    let mut choices = BTreeSet::from([BTreeSet::new()]);
    let mut arrivals = frontier.arrivals.clone();
    for &node in &frontier.due {
        let exits = graph.exits(node);
        choices = taking(&choices, &exits.edges);
        for arms in &exits.branches {
            choices = arms.iter().flat_map(|arm| taking(&choices, arm)).collect();
        }
        for (index, join) in graph.shape().joins.iter().enumerate() {
            arrivals.extend(join.sources.contains(&node).then_some((index, node)));
        }
    }
    let settled = |due| {
        let mut next = Frontier {
            due,
            deferred: frontier.deferred.clone(),
            arrivals: arrivals.clone(),
        };
        settle(graph, &mut next);
        next
    };
    choices.into_iter().map(settled).collect()
}

/// Each of `choices` with `targets` added, and with and without each worker that may get no items.
fn taking(choices: &BTreeSet<BTreeSet<usize>>, targets: &[Target]) -> BTreeSet<BTreeSet<usize>> {
    let mut choices = choices.clone();
    for &target in targets {
        let with = |node| choices.iter().map(move |due| due | &BTreeSet::from([node]));
        choices = match target {
            Target::End => continue,
            Target::Node(node) | Target::Send(node) => with(node).collect(),
            Target::Each(node) => with(node).chain(choices.clone()).collect(),
        };
    }
    choices
}

fn settle(graph: &MarkedGraph, frontier: &mut Frontier) {
    let is_deferred = |node: &usize| graph.shape().nodes[*node].deferred;
    let fire = |frontier: &mut Frontier, into_deferred: bool| {
        for (index, join) in graph.shape().joins.iter().enumerate() {
            let has_arrived = |&source: &usize| frontier.arrivals.contains(&(index, source));
            if is_deferred(&join.target) == into_deferred && join.sources.iter().all(has_arrived) {
                frontier.arrivals.retain(|&(other, _)| other != index);
                frontier.due.insert(join.target);
            }
        }
    };
    fire(frontier, false);
    frontier
        .deferred
        .extend(frontier.due.extract_if(.., is_deferred));
    if frontier.due.is_empty() {
        frontier.due = std::mem::take(&mut frontier.deferred);
        fire(frontier, true);
    }
}
