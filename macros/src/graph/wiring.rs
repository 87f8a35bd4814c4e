//! A graph whose names are resolved.

use proc_macro2::Span;
use syn::{Expr, Ident};

use super::{
    analysis,
    lint::Lint,
    syntax::{BranchKind, Branching, Header, NodeEntry, Payload},
};

pub struct Graph {
    pub header: Header,
    /// In byte order of name.
    pub nodes: Vec<Node>,
    pub start: Exits,
    pub joins: Vec<Join>,
    pub former: FormerNames,
    /// Whether every edge is known, so that none was lost to an error.
    pub complete: bool,
    /// Whether the macro found no error at all.
    pub is_accepted: bool,
}

/// The names that only stored threads still use.
#[derive(Default)]
pub struct FormerNames {
    /// Each old name in an `#[alias]`, with the index of its node.
    pub aliases: Vec<(String, usize)>,
    /// Each name in `#[removed]`, with the index of its successor, where `None` is `END`.
    pub removed: Vec<(String, Option<usize>)>,
}

pub struct Node {
    pub entry: NodeEntry,
    pub name: String,
    /// The name of its variant in the node enum.
    pub variant: Ident,
    /// The name of its `Slot` constant, if it is a value.
    pub slot: Option<Ident>,
    /// Its position in the list of nodes as the user wrote it.
    pub position: usize,
    /// Whether some edge sends the node a payload.
    pub worker: bool,
    /// Whether an error leaves open how the node is used. Its types are then not checked, since
    /// more errors would only repeat the first.
    pub tainted: bool,
    pub exits: Exits,
}

/// The ways out of a node or of `START`, joins aside.
#[derive(Default)]
pub struct Exits {
    pub edges: Vec<Edge>,
    pub branchings: Vec<Branching<Target>>,
}

pub struct Edge {
    /// `None` is `END`.
    pub to: Option<usize>,
    pub span: Span,
}

/// One target of an arm.
pub struct Target {
    pub span: Span,
    pub destination: Destination,
}

pub enum Destination {
    /// `END`, perhaps with the graph's exit value.
    End(Option<Expr>),
    Node(usize),
    Worker(usize, Payload),
}

pub struct Join {
    /// The indexes of the nodes to wait for, ascending and distinct.
    pub sources: Vec<usize>,
    pub target: usize,
    /// The span of the list of sources.
    pub span: Span,
    pub target_span: Span,
}

impl Exits {
    /// The `match` on the route that the node returns.
    pub fn returned(&self) -> Option<&Branching<Target>> {
        self.branchings
            .iter()
            .find(|branching| matches!(branching.kind, BranchKind::ReturnedRoute))
    }

    /// The branchings that are decided once the node's update is applied.
    pub fn routers(&self) -> impl Iterator<Item = &Branching<Target>> {
        self.branchings
            .iter()
            .filter(|branching| !matches!(branching.kind, BranchKind::ReturnedRoute))
    }

    pub fn has_router(&self) -> bool {
        self.routers().next().is_some()
    }

    /// The nodes that an edge or an arm reaches without a payload, each with the span of its name.
    pub fn plain_targets(&self) -> impl Iterator<Item = (usize, Span)> {
        let edges = self.edges.iter().filter_map(|it| Some((it.to?, it.span)));
        let arms = self.branchings.iter().flat_map(|branching| &branching.arms);
        let targets = arms.flat_map(|arm| &arm.targets);
        edges.chain(targets.filter_map(|target| match target.destination {
            Destination::Node(node) => Some((node, target.span)),
            _ => None,
        }))
    }

    fn shape(&self) -> analysis::Exits {
        let target = |target: &Target| match target.destination {
            Destination::End(_) => analysis::Target::End,
            Destination::Node(node) => analysis::Target::Node(node),
            Destination::Worker(node, Payload::One(_)) => analysis::Target::Send(node),
            Destination::Worker(node, Payload::Each(_)) => analysis::Target::Each(node),
        };
        let mut exits = analysis::Exits::default();
        for edge in &self.edges {
            exits.edges.push(
                edge.to
                    .map_or(analysis::Target::End, analysis::Target::Node),
            );
        }
        for branching in &self.branchings {
            let arms = branching
                .arms
                .iter()
                .map(|arm| arm.targets.iter().map(target));
            if branching.is_certain() {
                exits.edges.extend(arms.flatten());
            } else {
                exits.branches.push(arms.map(Iterator::collect).collect());
            }
        }
        exits
    }
}

impl Graph {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().map(|node| node.name.as_str())
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.nodes
            .binary_search_by_key(&name, |node| &node.name)
            .ok()
    }

    /// Whether `lint` is allowed on the graph or on one of `nodes`.
    pub fn allows(&self, lint: Lint, nodes: &[usize]) -> bool {
        self.header.allowed.lints.contains(&lint)
            || nodes
                .iter()
                .any(|&node| self.nodes[node].entry.options.allowed.lints.contains(&lint))
    }

    /// The nodes with their indexes, in the order of their declaration.
    pub fn declared(&self) -> Vec<(usize, &Node)> {
        let mut nodes: Vec<_> = self.nodes.iter().enumerate().collect();
        nodes.sort_by_key(|(_, node)| node.position);
        nodes
    }

    /// The nodes whose types are checked, with their indexes.
    pub fn untainted(&self) -> impl Iterator<Item = (usize, &Node)> {
        self.nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| !node.tainted)
    }

    /// The bare wiring, for [`analysis`].
    pub fn shape(&self) -> analysis::Shape {
        let node = |node: &Node| analysis::NodeShape {
            deferred: node.entry.options.defer.is_some(),
            exits: node.exits.shape(),
        };
        let join = |join: &Join| analysis::Join {
            sources: join.sources.clone(),
            target: join.target,
        };
        analysis::Shape {
            nodes: self.nodes.iter().map(node).collect(),
            start: self.start.shape(),
            joins: self.joins.iter().map(join).collect(),
        }
    }
}
