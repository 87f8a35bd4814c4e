//! Tells which subgraph an event is from.

use std::collections::HashMap;

use stategraph::{TaskId, stream::Origin};

use crate::wire::state::segment;

/// The tasks that lead from the root graph to a subgraph, each as `node:task`.
pub(super) type Namespace = Vec<String>;

pub(super) fn node_of(origin: &Origin) -> &str {
    origin.path().nodes().next_back().unwrap_or_default()
}

pub(super) fn segment_of(origin: &Origin) -> String {
    segment(node_of(origin), origin.task_id())
}

pub(super) fn of_ancestors(ancestors: &[Origin]) -> Namespace {
    ancestors.iter().map(segment_of).collect()
}

/// What a node emits names only its own task, so the start of each task is remembered.
#[derive(Default)]
pub(super) struct Namespaces(HashMap<TaskId, Namespace>);

impl Namespaces {
    pub(super) fn remember(&mut self, ancestors: &[Origin], origin: &Origin) {
        if !ancestors.is_empty() {
            self.0.insert(origin.task_id(), of_ancestors(ancestors));
        }
    }

    /// A run that keeps no subgraph's tasks gives only the names of the nodes.
    pub(super) fn of(&self, origin: &Origin) -> Namespace {
        self.0.get(&origin.task_id()).cloned().unwrap_or_else(|| {
            let outer = origin.path().nodes().len().saturating_sub(1);
            origin
                .path()
                .nodes()
                .take(outer)
                .map(str::to_owned)
                .collect()
        })
    }
}
