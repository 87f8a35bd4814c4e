//! A graph and its open subgraphs as flat lists of shapes, frames and links.

#![cfg_attr(
    not(feature = "svg"),
    allow(dead_code, reason = "only SVG names its parts")
)]

use std::collections::HashMap;

use super::{fields, label};
use crate::{
    engine::graph::{topology::NodeSpec, wiring::Wiring},
    limits::MAX_OPEN_DIAGRAM_PARTS,
};

/// What every format draws. Its parts refer to each other by their index in these lists.
#[derive(Default)]
pub(super) struct Figure {
    pub(super) title: &'static str,
    pub(super) shapes: Vec<FigureShape>,
    /// A frame comes after the frame that contains it.
    pub(super) frames: Vec<Frame>,
    pub(super) links: Vec<Link>,
    shows_fields: bool,
}

pub(super) struct FigureShape {
    pub(super) kind: ShapeKind,
    pub(super) caption: Caption,
    /// The node's path, as in `research/search`. It is empty for a join.
    pub(super) path: String,
    /// The innermost frame around it.
    pub(super) frame: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ShapeKind {
    /// `START` or `END` of the outermost graph.
    Terminal,
    /// `START` of an open subgraph, where the arrows to that node end. It has its frame's caption.
    Entry,
    /// `END` of an open subgraph, where the arrows from that node begin.
    Exit,
    Join,
    Node,
    ClosedSubgraph,
}

#[derive(Clone, Default)]
pub(super) struct Caption {
    pub(super) name: &'static str,
    /// The graph that the node runs.
    pub(super) graph: Option<&'static str>,
    pub(super) is_worker: bool,
    pub(super) is_deferred: bool,
    /// What the node reads and sets, if that is shown.
    fields: Vec<String>,
}

/// The border around an open subgraph.
pub(super) struct Frame {
    pub(super) caption: Caption,
    pub(super) path: String,
    pub(super) parent: Option<usize>,
}

pub(super) struct Link {
    pub(super) kind: LinkKind,
    /// The shapes at its two ends.
    pub(super) ends: (usize, usize),
    /// The lines of its label.
    pub(super) lines: Vec<String>,
    /// The paths of the nodes that it leads from and to. Those of a join's sources are separated by
    /// spaces.
    pub(super) nodes: (String, String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LinkKind {
    Plain,
    /// An arrow that a router may or may not take.
    Chosen,
    IntoJoin,
    OutOfJoin,
}

/// One line of the nested declarations in a text format, with the index of its shape or frame.
pub(super) enum Declaration {
    Shape(usize),
    OpenFrame(usize),
    CloseFrame,
}

/// The shapes at which arrows reach and leave a node.
#[derive(Clone, Copy, Default)]
struct Ports {
    entry: usize,
    exit: usize,
}

impl Caption {
    fn named(name: &'static str) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    fn of(node: &NodeSpec, inside: Option<&Wiring>) -> Self {
        Self {
            name: node.name,
            graph: inside.map(|inside| inside.topology.name),
            is_worker: node.worker,
            is_deferred: node.deferred,
            fields: Vec::new(),
        }
    }

    /// The lines of smaller text under the name.
    pub(super) fn notes(&self) -> Vec<String> {
        self.note().into_iter().chain(self.fields.clone()).collect()
    }

    /// What kind of node it is, unless it is an ordinary one.
    fn note(&self) -> Option<String> {
        let notes = [
            self.graph,
            self.is_worker.then_some("worker"),
            self.is_deferred.then_some("deferred"),
        ];
        let note = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
        (!note.is_empty()).then_some(note)
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.name.to_owned()];
        lines.extend(self.note().map(|note| format!("({note})")));
        lines.extend(self.fields.clone());
        lines
    }
}

impl Figure {
    pub(super) fn of(wiring: &Wiring, depth: usize, shows_fields: bool) -> Self {
        let mut figure = Self {
            title: wiring.topology.name,
            shows_fields,
            ..Self::default()
        };
        let mut room = MAX_OPEN_DIAGRAM_PARTS.saturating_sub(parts(wiring));
        figure.add_graph(wiring, None, depth, &mut room);
        figure
    }

    /// The shapes and frames in the order in which a text format declares them, each with its level
    /// of indentation.
    pub(super) fn declarations(&self) -> Vec<(usize, Declaration)> {
        let mut declarations = Vec::new();
        self.declare(None, 1, &mut declarations);
        declarations
    }

    /// Appends the declarations of all that is inside the frame `outer`. Each frame scans both
    /// lists, which stay short because subgraphs are open only in small figures.
    fn declare(&self, outer: Option<usize>, level: usize, into: &mut Vec<(usize, Declaration)>) {
        for (index, shape) in self.shapes.iter().enumerate() {
            if shape.frame == outer {
                into.push((level, Declaration::Shape(index)));
            }
        }
        for (index, frame) in self.frames.iter().enumerate() {
            if frame.parent == outer {
                into.push((level, Declaration::OpenFrame(index)));
                self.declare(Some(index), level + 1, into);
                into.push((level, Declaration::CloseFrame));
            }
        }
    }

    /// Adds a graph inside `frame`, and returns its `START` and `END`. Subgraphs are drawn open for
    /// `depth` more levels, as long as they fit in `room`, the number of parts that subgraphs may
    /// still add.
    fn add_graph(
        &mut self,
        wiring: &Wiring,
        frame: Option<usize>,
        depth: usize,
        room: &mut usize,
    ) -> Ports {
        let nodes = wiring.topology.nodes;
        let owner = frame.map(|frame| &self.frames[frame]);
        let prefix = owner.map_or(String::new(), |owner| format!("{}/", owner.path));
        let caption = owner.map_or(Caption::named("START"), |owner| owner.caption.clone());
        let (start, end) = match owner {
            Some(_) => (ShapeKind::Entry, ShapeKind::Exit),
            None => (ShapeKind::Terminal, ShapeKind::Terminal),
        };
        // An arrow's end that is no node's index means `START` or `END`, which `terminal` names.
        let path = |node: usize, terminal: &str| {
            let name = nodes.get(node).map_or(terminal, |node| node.name);
            format!("{prefix}{name}")
        };

        let entry = self.add_shape(start, caption, format!("{prefix}START"), frame);
        let mut ports = vec![Ports::default(); nodes.len()];
        for &node in wiring.declared {
            let inside = wiring.subgraph(node);
            let mut caption = Caption::of(&nodes[node], inside);
            if self.shows_fields {
                caption.fields = fields::lines(wiring, node);
            }
            let path = path(node, "");
            ports[node] = match inside {
                Some(inside) if depth > 0 && parts(inside) <= *room => {
                    *room -= parts(inside);
                    self.frames.push(Frame {
                        caption,
                        path,
                        parent: frame,
                    });
                    self.add_graph(inside, Some(self.frames.len() - 1), depth - 1, room)
                }
                _ => {
                    let kind = inside.map_or(ShapeKind::Node, |_| ShapeKind::ClosedSubgraph);
                    let shape = self.add_shape(kind, caption, path, frame);
                    Ports {
                        entry: shape,
                        exit: shape,
                    }
                }
            };
        }
        let exit = self.add_shape(end, Caption::named("END"), format!("{prefix}END"), frame);

        // The arms that lead to the same node share a link.
        let mut links = HashMap::new();
        for arrow in wiring.arrows {
            let key = (arrow.from, arrow.to, arrow.is_chosen);
            let link = *links.entry(key).or_insert_with(|| {
                let from = ports.get(arrow.from).map_or(entry, |ports| ports.exit);
                let to = ports.get(arrow.to).map_or(exit, |ports| ports.entry);
                let kind = if arrow.is_chosen {
                    LinkKind::Chosen
                } else {
                    LinkKind::Plain
                };
                let paths = (path(arrow.from, "START"), path(arrow.to, "END"));
                self.add_link(kind, (from, to), paths)
            });
            label::add(&mut self.links[link].lines, arrow.label);
        }
        for join in wiring.topology.joins {
            let caption = Caption::named("all");
            let shape = self.add_shape(ShapeKind::Join, caption, String::new(), frame);
            let target = path(join.target, "");
            let mut sources = Vec::new();
            for &source in join.sources {
                let paths = (path(source, ""), target.clone());
                sources.push(paths.0.clone());
                self.add_link(LinkKind::IntoJoin, (ports[source].exit, shape), paths);
            }
            let ends = (shape, ports[join.target].entry);
            self.add_link(LinkKind::OutOfJoin, ends, (sources.join(" "), target));
        }
        Ports { entry, exit }
    }

    fn add_shape(
        &mut self,
        kind: ShapeKind,
        caption: Caption,
        path: String,
        frame: Option<usize>,
    ) -> usize {
        self.shapes.push(FigureShape {
            kind,
            caption,
            path,
            frame,
        });
        self.shapes.len() - 1
    }

    fn add_link(&mut self, kind: LinkKind, ends: (usize, usize), nodes: (String, String)) -> usize {
        self.links.push(Link {
            kind,
            ends,
            lines: Vec::new(),
            nodes,
        });
        self.links.len() - 1
    }
}

/// An upper bound on the number of shapes and links in a graph whose subgraphs are closed.
fn parts(wiring: &Wiring) -> usize {
    let joins = wiring.topology.joins.iter();
    let join_parts: usize = joins.map(|join| join.sources.len() + 2).sum();
    wiring.declared.len() + 2 + wiring.arrows.len() + join_parts
}
