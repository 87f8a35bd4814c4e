//! The lines under a node's name that say what it reads and sets.

use super::label;
use crate::{engine::graph::wiring::Wiring, state::flow::Uses};

pub(super) fn lines(wiring: &Wiring, node: usize) -> Vec<String> {
    let flow = &wiring.flows[node];
    let mut reads = Vec::new();
    let mut writes = Vec::new();
    for (index, field) in wiring.schema.fields.iter().enumerate() {
        if flow.reads.contains(index) {
            reads.push(field.name.to_owned());
        }
        if flow.writes.contains(index) {
            // A subgraph's output that is no `Option` is given, although nothing is proved of it.
            let is_given = match flow.writes {
                Uses::Listed(ports) => ports.iter().any(|it| it.index == index && it.is_required),
                writes => writes.is_certain(index),
            };
            let mark = if is_given { "" } else { "?" };
            writes.push(format!("{}{mark}", field.name));
        }
    }
    let mut lines = Vec::new();
    for (verb, fields) in [("reads", reads), ("sets", writes)] {
        if !fields.is_empty() {
            let mut wrapped = Vec::new();
            label::add(&mut wrapped, &format!("{verb} {}", fields.join(", ")));
            lines.extend(wrapped);
        }
    }
    lines
}
