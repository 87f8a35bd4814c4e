//! A graph's edges as tables.

use crate::{
    error::{Error, ErrorKind},
    storage::record::{Name, START_NAME, StoredJoin},
};

/// Stands for `START` where a node's index is expected.
pub const START: usize = usize::MAX;

/// A graph's nodes and edges. A node is known by its index in `nodes`.
#[derive(Debug)]
pub struct Topology {
    pub name: &'static str,
    /// In byte order of name, so that sorting indexes gives the order in which writes apply. After
    /// them come the removed nodes, which `declared` leaves out.
    pub nodes: &'static [NodeSpec],
    pub start: Exits,
    pub joins: &'static [JoinSpec],
    pub former: Former,
}

/// The names that only stored threads still use.
#[derive(Debug, Default)]
pub struct Former {
    /// From `#[alias]`, each with its node.
    pub aliases: &'static [(&'static str, usize)],
    /// From `#[removed]`, in the order of the last entries of `nodes`.
    pub removed: &'static [Removed],
}

/// A node that a stored thread may still wait at. It keeps its task's place, and runs no code of
/// the user's.
#[derive(Debug)]
pub struct Removed {
    pub name: &'static str,
    /// The node that runs in its place, or `None` for `END`.
    pub successor: Option<usize>,
}

#[derive(Debug)]
pub struct NodeSpec {
    pub name: &'static str,
    pub exits: Exits,
    pub deferred: bool,
    /// Whether it takes a payload, and so is reached only by sending one.
    pub worker: bool,
    /// Whether it has a `#[retry]`, `#[timeout]`, `#[cache]` or `#[on_error]`.
    pub has_policy: bool,
    /// Whether it is a value and no function, and so may be a subgraph.
    pub is_value: bool,
}

/// What follows a node.
#[derive(Debug)]
pub struct Exits {
    /// The targets of plain edges, without `END`.
    pub edges: &'static [usize],
    /// The joins that it is a source of.
    pub joins: &'static [usize],
    /// Whether it has a `match router` or an `if`. A route that the node returns does not count.
    pub has_router: bool,
    pub returns_route: bool,
}

#[derive(Debug)]
pub struct JoinSpec {
    /// The nodes that it waits for, ascending and distinct.
    pub sources: &'static [usize],
    pub target: usize,
}

impl NodeSpec {
    /// A removed node has no code. It claims a policy so that the loop never runs it as a lone
    /// task.
    pub const fn removed(name: &'static str) -> Self {
        Self {
            name,
            exits: Exits::NONE,
            deferred: false,
            worker: false,
            has_policy: true,
            is_value: false,
        }
    }
}

impl Exits {
    pub(super) const NONE: Self = Self {
        edges: &[],
        joins: &[],
        has_router: false,
        returns_route: false,
    };
}

impl Former {
    pub(super) const NONE: Self = Self {
        aliases: &[],
        removed: &[],
    };

    pub(crate) fn renamed(&self, name: &str) -> Option<usize> {
        self.aliases
            .iter()
            .find(|(alias, _)| *alias == name)
            .map(|&(_, node)| node)
    }
}

impl Topology {
    #[inline]
    pub(crate) fn declared(&self) -> &'static [NodeSpec] {
        &self.nodes[..self.nodes.len() - self.former.removed.len()]
    }

    #[inline]
    pub(crate) fn removed(&self, node: usize) -> Option<&'static Removed> {
        self.former
            .removed
            .get(node.checked_sub(self.declared().len())?)
    }

    #[inline]
    pub(crate) fn exits(&self, node: usize) -> &Exits {
        self.nodes.get(node).map_or(&self.start, |spec| &spec.exits)
    }

    #[inline]
    pub(crate) fn name_of(&self, node: usize) -> &'static str {
        self.nodes.get(node).map_or(START_NAME, |spec| spec.name)
    }

    /// Names `node` in an error that its write or its router caused. Input has no node to blame.
    #[cold]
    pub(crate) fn blame(&self, node: usize, error: Error) -> Error {
        if node == START {
            error
        } else {
            error.in_node(self.name_of(node))
        }
    }

    /// The node that is or was called `name`.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        if name == START_NAME {
            return Some(START);
        }
        let declared = self.declared();
        let current = declared.binary_search_by_key(&name, |spec| spec.name).ok();
        let mut removed = declared.len()..self.nodes.len();
        current
            .or_else(|| self.former.renamed(name))
            .or_else(|| removed.find(|&node| self.nodes[node].name == name))
    }

    /// The node that a record names.
    pub(crate) fn stored_node(&self, name: &str) -> Result<usize, Error> {
        self.find(name)
            .filter(|&node| node != START)
            .ok_or_else(|| unknown_node(name))
    }

    pub(crate) fn stored_nodes(&self, names: &[Name]) -> Result<Vec<usize>, Error> {
        names.iter().map(|name| self.stored_node(name)).collect()
    }

    pub(crate) fn names_of(&self, nodes: &[usize]) -> Vec<Name> {
        nodes
            .iter()
            .map(|&node| self.name_of(node).into())
            .collect()
    }

    /// The join into `target` whose sources are exactly those that have arrived and those that are
    /// missing.
    pub(crate) fn find_join(
        &self,
        target: usize,
        arrived: &[usize],
        missing: &[usize],
    ) -> Option<usize> {
        let mut sources = [arrived, missing].concat();
        sources.sort_unstable();
        self.joins
            .iter()
            .position(|join| join.target == target && join.sources == sources)
    }

    pub(crate) fn stored_join(
        &self,
        target: usize,
        arrived: &[usize],
        missing: &[usize],
    ) -> StoredJoin {
        StoredJoin {
            target: self.name_of(target).into(),
            arrived: self.names_of(arrived),
            missing: self.names_of(missing),
        }
    }
}

/// The error for a stored node name that the graph lacks.
pub(crate) fn unknown_node(name: &str) -> Error {
    let message = format!(
        "the thread waits at the node `{name}`, which the graph does not have; if it was renamed, \
         write `#[alias({name})]` on it, and if it was removed, `#[removed({name} -> successor)]` \
         on the graph"
    );
    Error::new(ErrorKind::GraphChanged, message)
}
