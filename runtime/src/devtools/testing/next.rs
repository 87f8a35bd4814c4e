//! Where a fake leads, and whether the real node could have led there.

use std::{fmt, marker::PhantomData};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    engine::graph::{
        Graph, NodeName,
        targets::{Targets, Task},
    },
    error::{Error, ErrorKind},
    limits::MAX_TASKS_PER_STEP,
    storage::record::StoredTask,
};

/// The targets that a fake chooses where its node has `-> match { .. }`. It stands for the right
/// side of one arm. `N` is the graph's node enum, and a lone node converts into this.
///
/// | In `graph!` | From a fake |
/// |---|---|
/// | `b` | `ShopNode::B`, or `Next::to(ShopNode::B)` |
/// | `END`, `END(value)` | `Next::end()`, `Next::end_with(value)` |
/// | `worker(each items)` | `Next::send(ShopNode::Worker, items)` |
/// | `[b, c]` | `Next::to(ShopNode::B).and(ShopNode::C)` |
#[derive(Clone)]
#[must_use = "a fake must return its choice beside its update"]
pub struct Next<N> {
    targets: Targets,
    nodes: PhantomData<N>,
}

impl<N: NodeName> Next<N> {
    /// Leads to `node`, which is no worker.
    pub fn to(node: N) -> Self {
        let mut next = Self::end();
        next.targets.go(node.index());
        next
    }

    /// Gives `worker` one task for each of the `payloads`.
    pub fn send<P>(worker: N, payloads: impl IntoIterator<Item = P>) -> Self
    where
        P: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        // One more than the limit is enough to be refused, and stops an endless iterator.
        let payloads = payloads.into_iter().take(MAX_TASKS_PER_STEP + 1).collect();
        let mut next = Self::end();
        next.targets.send(worker.index(), payloads, 0);
        next
    }

    /// Ends this branch.
    pub fn end() -> Self {
        Self {
            targets: Targets::default(),
            nodes: PhantomData,
        }
    }

    /// Ends this branch, and makes `value` the graph's exit.
    pub fn end_with<Exit>(value: Exit) -> Self
    where
        Exit: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let mut next = Self::end();
        next.targets.exit(value);
        next
    }

    /// Leads to the targets of `other` too.
    pub fn and(mut self, other: impl Into<Self>) -> Self {
        other.into().add_to(&mut self.targets);
        self
    }

    pub(super) fn add_to(mut self, targets: &mut Targets) {
        targets.tasks.append(&mut self.targets.tasks);
        targets.exits.append(&mut self.targets.exits);
    }
}

impl<N: NodeName> From<N> for Next<N> {
    fn from(node: N) -> Self {
        Self::to(node)
    }
}

impl<N: NodeName> fmt::Debug for Next<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes = self.targets.tasks.iter().map(|task| N::ALL[task.node]);
        f.debug_list().entries(nodes).finish()
    }
}

/// Checks at run time what rustc checks for a real `node`, so that no test passes on a path that
/// the graph does not have.
pub(super) fn check<G: Graph>(
    graph: &G,
    node: usize,
    next: Option<&Next<G::Node>>,
) -> Result<(), Error> {
    let returns_route = graph.topology().exits(node).returns_route;
    match next {
        None if returns_route => Err(invalid(
            "it returns its route, and its fake chose none; return `(update, node)`, or \
             `(update, Next::end())`",
        )),
        None => Ok(()),
        Some(_) if !returns_route => Err(invalid(
            "its fake chose a route, and its edges or routers do that; return only the update",
        )),
        Some(next) => {
            let mut tasks = next.targets.tasks.iter();
            tasks.try_for_each(|task| check_task(graph, node, task))
        }
    }
}

fn check_task<G: Graph>(graph: &G, from: usize, task: &Task) -> Result<(), Error> {
    let target = &graph.topology().nodes[task.node];
    let name = target.name;
    let mut arrows = G::WIRING.arrows.iter();
    if !arrows.any(|arrow| arrow.from == from && arrow.to == task.node) {
        return Err(invalid(format!(
            "its fake chose `{name}`, to which it has no edge; choose a target of its `match`"
        )));
    }
    let payload = match &task.payload {
        None if target.worker => {
            return Err(invalid(format!(
                "its fake chose the worker `{name}` without a payload; use `Next::send`"
            )));
        }
        None => return Ok(()),
        Some(payload) => payload,
    };
    let Some(fit) = graph.node_types(task.node).payload else {
        return Err(invalid(format!(
            "its fake sent a payload to `{name}`, which is no worker; use `Next::to`"
        )));
    };
    let mut stored = StoredTask {
        node: name.into(),
        payload: Some(payload.encode()?),
        version: payload.version,
    };
    // The cause is left out, because its advice is for a type that has changed in a deploy.
    fit(&mut stored).map_err(|_| {
        invalid(format!(
            "its fake sent `{name}` a payload of another type; send what that worker takes"
        ))
    })
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidFake, message)
}
