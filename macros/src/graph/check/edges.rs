//! Turns statements into the edges, joins and branchings of nodes.

use std::collections::HashSet;

use proc_macro2::Span;

use crate::{
    errors::{Errors, closest},
    graph::{
        syntax::{
            Arm, BranchKind, Branching, Condition, Gaps, NodeRef, Payload, Statement, unraw_name,
        },
        wiring::{Destination, Edge, Exits, Graph, Join, Target},
    },
};

/// Adds the edges of `statements` to `graph`, and records in `gaps` whether any were lost to
/// errors.
pub fn connect(
    graph: &mut Graph,
    statements: Vec<Statement>,
    gaps: &mut Gaps,
    errors: &mut Errors,
) {
    let mut builder = EdgeBuilder {
        graph,
        gaps,
        errors,
        reported: HashSet::new(),
    };
    for statement in statements {
        builder.statement(statement);
    }
}

/// What a name in an edge stands for.
#[derive(Clone, Copy, PartialEq)]
enum Vertex {
    Start,
    End,
    Node(usize),
}

/// A [`NodeRef`] whose name is resolved.
struct ResolvedRef {
    vertex: Vertex,
    span: Span,
    payload: Option<Payload>,
}

/// Where edges begin. Several nodes are a join.
enum EdgeSource {
    One(Vertex),
    Join(Vec<usize>, Span),
    /// The source had an error, so the edges from it are dropped.
    Unknown,
}

struct EdgeBuilder<'a> {
    graph: &'a mut Graph,
    gaps: &'a mut Gaps,
    errors: &'a mut Errors,
    /// The unknown names that were reported already, so that each is reported once.
    reported: HashSet<String>,
}

impl EdgeBuilder<'_> {
    fn statement(&mut self, Statement { lists, branching }: Statement) {
        let count = lists.len();
        let mut source = EdgeSource::Unknown;
        for (position, node_list) in lists.into_iter().enumerate() {
            let written = node_list.refs.len();
            let resolved = self.resolve_all(node_list.refs);
            if position > 0 {
                self.link(&source, &resolved, node_list.span, written == 0);
            } else if let Some(sent) = resolved.iter().find(|resolved| resolved.payload.is_some()) {
                self.errors.at(
                    sent.span,
                    "the source of an edge takes no payload\nhelp: remove the parentheses",
                );
            }
            if position + 1 < count || branching.is_some() {
                source = if resolved.len() == written {
                    self.source(&resolved, node_list.span)
                } else {
                    self.drop_source(&resolved)
                };
            }
        }
        if let Some(branching) = branching {
            self.branch(&source, branching);
        }
    }

    /// Resolves the names of one list. Those that are unknown or repeated are reported and left
    /// out.
    fn resolve_all(&mut self, refs: Vec<NodeRef>) -> Vec<ResolvedRef> {
        let mut all: Vec<ResolvedRef> = Vec::new();
        for NodeRef { name, payload } in refs {
            let span = name.span();
            let name = unraw_name(&name);
            let Some(vertex) = self.vertex(&name).or_else(|| self.unknown(&name, span)) else {
                continue;
            };
            let is_same = |other: &ResolvedRef| other.vertex == vertex && other.payload.is_none();
            if payload.is_none() && all.iter().any(is_same) {
                let message = format!(
                    "`{name}` is in this list twice\nhelp: remove one; a node runs once in a step"
                );
                self.refuse(span, message);
                continue;
            }
            all.push(ResolvedRef {
                vertex,
                span,
                payload,
            });
        }
        all
    }

    fn vertex(&self, name: &str) -> Option<Vertex> {
        match name {
            "START" => Some(Vertex::Start),
            "END" => Some(Vertex::End),
            _ => self.graph.index_of(name).map(Vertex::Node),
        }
    }

    fn name(&self, vertex: Vertex) -> &str {
        match vertex {
            Vertex::Start => "START",
            Vertex::End => "END",
            Vertex::Node(node) => &self.graph.nodes[node].name,
        }
    }

    /// Reports an unknown name, and goes on with what it probably means.
    fn unknown(&mut self, name: &str, span: Span) -> Option<Vertex> {
        if self.gaps.nodes || self.gaps.words.contains(name) {
            self.gaps.edges = true;
            return None;
        }
        let nearest = |except: Option<&str>| {
            // Any single letter is near any other.
            if name.chars().count() <= 1 {
                return None;
            }
            let known = self.graph.names().chain(["START", "END"]);
            closest(
                name.trim_matches('_'),
                known.filter(|&known| Some(known) != except),
            )
        };
        let meant = nearest(None);
        let vertex = meant.and_then(|meant| self.vertex(meant));
        // `step2` beside `step1` is as likely a node that was not declared.
        let is_unsure =
            nearest(meant).is_some() || name.ends_with(|last: char| last.is_ascii_digit());
        if self.reported.insert(name.to_owned()) {
            let help = match meant {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("add `{name}` to `nodes {{ .. }}`"),
            };
            let message = format!("unknown node `{name}`\nhelp: {help}");
            self.errors.at(span, message);
        }
        match vertex {
            Some(vertex) if is_unsure => self.taint(vertex),
            Some(_) => {}
            None => self.gaps.edges = true,
        }
        vertex
    }

    /// Records that an error may have lost or misplaced edges at `vertex`.
    fn taint(&mut self, vertex: Vertex) {
        self.gaps.edges = true;
        if let Vertex::Node(node) = vertex {
            self.graph.nodes[node].tainted = true;
        }
    }

    /// Gives up on a source that had an error, and taints the nodes that it named.
    fn drop_source(&mut self, resolved: &[ResolvedRef]) -> EdgeSource {
        for one in resolved {
            self.taint(one.vertex);
        }
        self.gaps.edges = true;
        EdgeSource::Unknown
    }

    /// Reports an error that drops an edge.
    fn refuse(&mut self, span: Span, message: impl std::fmt::Display) {
        self.errors.at(span, message);
        self.gaps.edges = true;
    }

    fn source(&mut self, resolved: &[ResolvedRef], span: Span) -> EdgeSource {
        let mut nodes = Vec::new();
        for one in resolved {
            match one.vertex {
                Vertex::Node(node) => nodes.push(node),
                Vertex::Start if resolved.len() == 1 => return EdgeSource::One(Vertex::Start),
                Vertex::Start => {
                    self.refuse(
                        one.span,
                        "a join cannot wait for `START`\nhelp: remove it from the list",
                    );
                    return self.drop_source(resolved);
                }
                Vertex::End => {
                    let message = "no edge can leave `END`\nhelp: to run a node last, put it \
                                   before `END`; to run it after all other branches, mark it \
                                   `#[defer]`";
                    self.refuse(one.span, message);
                    return self.drop_source(resolved);
                }
            }
        }
        nodes.sort_unstable();
        nodes.dedup();
        match nodes[..] {
            [] => {
                self.refuse(
                    span,
                    "no edge can leave an empty list\nhelp: name the nodes to wait for, as in \
                     `[a, b] -> c;`",
                );
                EdgeSource::Unknown
            }
            [node] => EdgeSource::One(Vertex::Node(node)),
            _ => EdgeSource::Join(nodes, span),
        }
    }

    fn target(&mut self, resolved: &ResolvedRef) -> Option<Target> {
        let span = resolved.span;
        let header = &self.graph.header;
        let destination = match (resolved.vertex, resolved.payload.clone()) {
            (Vertex::Start, _) => {
                self.refuse(
                    span,
                    "no edge can lead to `START`\nhelp: to go round again, name the first node \
                     instead",
                );
                return None;
            }
            (Vertex::End, None) => Destination::End(None),
            (Vertex::End, Some(Payload::One(value))) if header.exit.is_some() => {
                Destination::End(Some(value))
            }
            (Vertex::End, Some(Payload::One(_))) => {
                let name = &header.name;
                let message = format!(
                    "`END` is given a value, but `{name}` does not declare its type\nhelp: write \
                     `{name}<..> -> Type {{` in the header"
                );
                self.errors.at(span, message);
                Destination::End(None)
            }
            (Vertex::End, Some(Payload::Each(_))) => {
                self.errors
                    .at(span, "`END` takes one value\nhelp: remove `each`");
                Destination::End(None)
            }
            (Vertex::Node(node), None) => Destination::Node(node),
            (Vertex::Node(node), Some(payload)) => {
                self.graph.nodes[node].worker = true;
                Destination::Worker(node, payload)
            }
        };
        Some(Target { span, destination })
    }

    fn targets(&mut self, resolved: &[ResolvedRef]) -> Vec<Target> {
        resolved.iter().filter_map(|one| self.target(one)).collect()
    }

    fn exits(&mut self, vertex: Vertex) -> &mut Exits {
        match vertex {
            Vertex::Node(node) => &mut self.graph.nodes[node].exits,
            Vertex::Start | Vertex::End => &mut self.graph.start,
        }
    }

    /// Adds the edges of one arrow. A list that is written `empty` ends the branch, like `END`.
    fn link(&mut self, source: &EdgeSource, resolved: &[ResolvedRef], span: Span, empty: bool) {
        let mut targets = self.targets(resolved);
        if empty {
            targets.push(Target {
                span,
                destination: Destination::End(None),
            });
        }
        match source {
            EdgeSource::One(from) => self.fan_out(*from, targets, span),
            EdgeSource::Join(sources, list) => {
                for target in &targets {
                    self.join(sources, *list, target);
                }
            }
            EdgeSource::Unknown => {}
        }
    }

    /// Adds plain edges. The targets with payloads become a branching with one arm instead, because
    /// payloads are computed at run time.
    fn fan_out(&mut self, from: Vertex, targets: Vec<Target>, span: Span) {
        let mut with_payloads = Vec::new();
        for target in targets {
            match target.destination {
                Destination::End(None) => self.edge(from, None, target.span),
                Destination::Node(node) => self.edge(from, Some(node), target.span),
                Destination::End(Some(_)) | Destination::Worker(..) => with_payloads.push(target),
            }
        }
        if !with_payloads.is_empty() {
            let arms = vec![Arm {
                span,
                condition: Condition::Otherwise,
                targets: with_payloads,
            }];
            self.exits(from).branchings.push(Branching {
                span,
                kind: BranchKind::Tests,
                arms,
            });
        }
    }

    /// Adds a plain edge, where `None` is `END`. A duplicate is not reported if either end is
    /// tainted, since it may come from a guessed name.
    fn edge(&mut self, from: Vertex, to: Option<usize>, span: Span) {
        if self.exits(from).edges.iter().all(|edge| edge.to != to) {
            self.exits(from).edges.push(Edge { to, span });
        } else if !self.is_tainted(from) && !to.is_some_and(|to| self.is_tainted(Vertex::Node(to)))
        {
            let from = self.name(from);
            let to = self.name(to.map_or(Vertex::End, Vertex::Node));
            let message = format!("the edge `{from} -> {to}` is declared twice\nhelp: remove one");
            self.errors.at(span, message);
        }
    }

    fn is_tainted(&self, vertex: Vertex) -> bool {
        matches!(vertex, Vertex::Node(node) if self.graph.nodes[node].tainted)
    }

    fn join(&mut self, sources: &[usize], span: Span, target: &Target) {
        let leads_to = |node| {
            let mut joins = self.graph.joins.iter();
            joins.any(|join| join.target == node && join.sources == sources)
        };
        match target.destination {
            Destination::End(None) => {
                for &source in sources {
                    self.edge(Vertex::Node(source), None, target.span);
                }
            }
            Destination::Node(node) if leads_to(node) => {
                let name = &self.graph.nodes[node].name;
                self.errors.at(
                    target.span,
                    format!("this join into `{name}` is declared twice\nhelp: remove one"),
                );
            }
            Destination::Node(node) => self.graph.joins.push(Join {
                sources: sources.to_vec(),
                target: node,
                span,
                target_span: target.span,
            }),
            Destination::End(Some(_)) | Destination::Worker(..) => {
                let message = "a join cannot send a value\nhelp: join into a node, and send from \
                               there: `[a, b] -> c -> ..`";
                self.refuse_join(sources, target.span, message);
            }
        }
    }

    /// Reports an error that drops a join.
    fn refuse_join(&mut self, sources: &[usize], span: Span, message: &str) {
        self.refuse(span, message);
        for &source in sources {
            self.taint(Vertex::Node(source));
        }
    }

    fn branch(&mut self, source: &EdgeSource, branching: Branching<NodeRef>) {
        let Branching { span, kind, .. } = branching;
        let mut arms = Vec::new();
        for arm in branching.arms {
            let resolved = self.resolve_all(arm.targets);
            arms.push(Arm {
                span: arm.span,
                condition: arm.condition,
                targets: self.targets(&resolved),
            });
        }
        let returned = matches!(kind, BranchKind::ReturnedRoute);
        match *source {
            EdgeSource::One(Vertex::Start) if returned => {
                self.refuse(
                    span,
                    "`START` returns no route to match on\nhelp: name a router, as in `match \
                     router { .. }`",
                );
            }
            EdgeSource::One(from) if returned && self.exits(from).returned().is_some() => {
                let name = self.name(from);
                let message = format!(
                    "the route of `{name}` is matched twice\nhelp: merge the two; an arm may list \
                     several targets"
                );
                self.refuse(span, message);
            }
            EdgeSource::One(from) => {
                let branching = Branching { span, kind, arms };
                self.exits(from).branchings.push(branching);
            }
            EdgeSource::Join(ref sources, _) => {
                let message = "a join cannot branch\nhelp: join into a node, and branch from \
                               there: `[a, b] -> c -> match ..`";
                self.refuse_join(sources, span, message);
            }
            EdgeSource::Unknown => {}
        }
    }
}
