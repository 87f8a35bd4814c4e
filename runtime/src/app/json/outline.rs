//! A graph's nodes and edges as data.

use std::fmt;

use serde_json::{Map, Value, json};

use crate::{
    engine::graph::wiring::{OUTSIDE, Wiring},
    state::schema::{ADD_MESSAGES, Storage},
};

/// The shape of a graph, from [`JsonApp::outline`](super::JsonApp::outline).
#[derive(Clone, Copy)]
pub struct Outline(pub(super) &'static Wiring);

/// A node of an [`Outline`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Node {
    /// Its name.
    pub name: &'static str,
    /// The graph that it runs, if it is a subgraph.
    pub subgraph: Option<Outline>,
}

/// An edge of an [`Outline`]. A join has one from each of its sources.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Edge {
    /// `None` is `START`.
    pub from: Option<&'static str>,
    /// `None` is `END`.
    pub to: Option<&'static str>,
    /// Whether a run may or may not take it.
    pub is_conditional: bool,
}

impl Outline {
    /// The name of the graph's type.
    fn name(self) -> &'static str {
        self.0.topology.name
    }

    /// In the order of their declaration.
    pub fn nodes(self) -> Vec<Node> {
        let node = |&node: &usize| Node {
            name: self.0.topology.name_of(node),
            subgraph: self.0.subgraph(node).map(Self),
        };
        self.0.declared.iter().map(node).collect()
    }

    /// All edges.
    pub fn edges(self) -> Vec<Edge> {
        let name = |node| (node != OUTSIDE).then(|| self.0.topology.name_of(node));
        let edge = |from, to, is_conditional| Edge {
            from: name(from),
            to: name(to),
            is_conditional,
        };
        let mut edges = Vec::new();
        for arrow in self.0.arrows {
            edges.push(edge(arrow.from, arrow.to, arrow.is_chosen));
        }
        for join in self.0.topology.joins {
            edges.extend(
                join.sources
                    .iter()
                    .map(|&from| edge(from, join.target, false)),
            );
        }
        edges
    }

    /// A JSON schema that names the state's stored fields, and says nothing of their types.
    pub fn state_schema(self) -> Value {
        let fields = self.0.schema.fields.iter();
        let stored = fields.filter(|field| field.storage != Storage::Transient);
        let any = stored.map(|field| (field.stored_name.to_owned(), json!({})));
        json!({ "type": "object", "properties": Map::from_iter(any) })
    }

    /// The field that holds the conversation, which is the first with `add_messages`.
    pub fn messages_field(self) -> Option<&'static str> {
        let mut fields = self.0.schema.fields.iter();
        let found = fields.find(|field| field.reducer == ADD_MESSAGES);
        found.map(|field| field.stored_name)
    }

    /// The fields that a run's input may write, each with whether a thread's first run must.
    pub fn inputs(self) -> Vec<(&'static str, bool)> {
        let mut inputs = Vec::new();
        for (index, field) in self.0.schema.fields.iter().enumerate() {
            let port = self.0.inputs.iter().find(|port| port.index == index);
            if field.storage != Storage::Transient && (port.is_some() || self.0.inputs.is_empty()) {
                inputs.push((field.stored_name, port.is_some_and(|port| port.is_required)));
            }
        }
        inputs
    }
}

impl fmt::Debug for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Outline").field(&self.name()).finish()
    }
}
