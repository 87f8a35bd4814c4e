//! A graph's edges as tables.

/// Stands for `START` where a node's index is expected.
pub const START: usize = usize::MAX;

#[derive(Debug)]
pub struct Topology {
    pub name: &'static str,
    /// In byte order of name, so that sorting indexes gives the order in which writes apply.
    pub nodes: &'static [NodeSpec],
    pub start: Exits,
    pub joins: &'static [JoinSpec],
}

#[derive(Debug)]
pub struct NodeSpec {
    pub name: &'static str,
    pub exits: Exits,
    pub deferred: bool,
    /// Reached only with a payload.
    pub worker: bool,
    /// Has a `#[retry]`, `#[timeout]`, `#[cache]` or `#[on_error]`.
    pub has_policy: bool,
}

/// What follows a node.
#[derive(Debug)]
pub struct Exits {
    /// The targets of plain edges, without `END`.
    pub edges: &'static [usize],
    /// The joins that it is a source of.
    pub joins: &'static [usize],
    /// Has a `match router` or an `if`. A route that the node returns does not count.
    pub has_router: bool,
}

#[derive(Debug)]
pub struct JoinSpec {
    /// Ascending and distinct.
    pub sources: &'static [usize],
    pub target: usize,
}

impl Topology {
    #[inline]
    pub(crate) fn exits(&self, node: usize) -> &Exits {
        self.nodes.get(node).map_or(&self.start, |spec| &spec.exits)
    }

    pub(crate) fn name_of(&self, node: usize) -> &'static str {
        self.nodes.get(node).map_or("START", |spec| spec.name)
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        match name {
            "START" => Some(START),
            _ => self.nodes.binary_search_by_key(&name, |spec| spec.name).ok(),
        }
    }
}
