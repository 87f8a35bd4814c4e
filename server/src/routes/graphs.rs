//! The graph of an assistant: its nodes and edges, its schemas, and its subgraphs.

use std::collections::HashMap;

use axum::Json;
use serde_json::{Value, json};
use stategraph::{
    json::{JsonApp, Outline},
    limits::{MAX_NESTING, MAX_OPEN_DIAGRAM_PARTS},
};

use super::{api::Api, assistants};
use crate::{
    base::refusal::ApiResult,
    wire::{
        Object,
        state::{END, START},
    },
};

async fn app(api: &Api) -> ApiResult<&JsonApp> {
    api.shared
        .app(&assistants::find(api).await?.current.graph_id)
}

#[derive(Default)]
struct Drawing {
    nodes: Vec<String>,
    edges: Vec<Arrow>,
}

struct Arrow {
    source: String,
    target: String,
    is_conditional: bool,
}

impl Drawing {
    /// Adds a graph whose nodes' ids start with `prefix`, and opens `depth` levels of its
    /// subgraphs. Returns the ids of the nodes at which it is entered and left.
    fn add(&mut self, graph: Outline, prefix: &str, depth: usize) -> (String, String) {
        let mut doors = HashMap::new();
        for node in graph.nodes() {
            let id = format!("{prefix}{}", node.name);
            let has_room = self.nodes.len() < MAX_OPEN_DIAGRAM_PARTS;
            let own = match node.subgraph.filter(|_| depth > 0 && has_room) {
                Some(inside) => self.add(inside, &format!("{id}:"), depth - 1),
                None => {
                    self.nodes.push(id.clone());
                    (id.clone(), id)
                }
            };
            doors.insert(node.name, own);
        }
        let (start, end) = (format!("{prefix}{START}"), format!("{prefix}{END}"));
        let mut edges = Vec::new();
        for edge in graph.edges() {
            edges.push(Arrow {
                source: edge.from.map_or(&start, |node| &doors[node].1).clone(),
                target: edge.to.map_or(&end, |node| &doors[node].0).clone(),
                is_conditional: edge.is_conditional,
            });
        }

        // A subgraph shows its start and its end only where the way forks.
        let is_subgraph = !prefix.is_empty();
        let first = take_only(&mut edges, |edge| is_subgraph && edge.source == start);
        let last = take_only(&mut edges, |edge| is_subgraph && edge.target == end);
        if first.is_none() {
            self.nodes.push(start.clone());
        }
        if last.is_none() {
            self.nodes.push(end.clone());
        }
        self.edges.append(&mut edges);
        (
            first.map_or(start, |edge| edge.target),
            last.map_or(end, |edge| edge.source),
        )
    }

    fn json(&self) -> Value {
        let node = |id| json!({ "id": id, "type": "runnable", "data": { "name": id } });
        let edge = |arrow: &Arrow| {
            let mut edge = json!({ "source": arrow.source, "target": arrow.target });
            if arrow.is_conditional {
                edge["conditional"] = true.into();
            }
            edge
        };
        json!({
            "nodes": Vec::from_iter(self.nodes.iter().map(node)),
            "edges": Vec::from_iter(self.edges.iter().map(edge)),
        })
    }
}

/// Removes the edge that is wanted, if there is only one and it is always taken.
fn take_only(edges: &mut Vec<Arrow>, is_wanted: impl Fn(&Arrow) -> bool) -> Option<Arrow> {
    let place = edges.iter().position(&is_wanted)?;
    let is_only = edges.iter().rposition(&is_wanted) == Some(place);
    (is_only && !edges[place].is_conditional).then(|| edges.remove(place))
}

pub(super) async fn graph(api: Api) -> ApiResult<Json<Value>> {
    let depth = match api.number("xray") {
        Ok(depth) => depth.unwrap_or(0),
        Err(_) => usize::from(api.flag("xray")?) * MAX_NESTING,
    };
    let mut drawing = Drawing::default();
    drawing.add(app(&api).await?.outline(), "", depth);
    Ok(Json(drawing.json()))
}

fn schemas_of(app: &JsonApp, input: &Value, state: &Value) -> Value {
    json!({
        "graph_id": app.name(),
        "input_schema": input,
        "output_schema": state,
        "state_schema": state,
        "config_schema": app.context_schema(),
        "context_schema": app.context_schema(),
    })
}

pub(super) async fn schemas(api: Api) -> ApiResult<Json<Value>> {
    let app = app(&api).await?;
    Ok(Json(schemas_of(
        app,
        &app.input_schema(),
        &app.state_schema(),
    )))
}

pub(super) async fn subgraphs(api: Api) -> ApiResult<Json<Object>> {
    let app = app(&api).await?;
    let wanted = api.part("namespace");
    let recurses = api.flag("recurse")?;
    let mut found = Object::new();
    let mut graphs = vec![(String::new(), app.outline())];
    while let Some((prefix, graph)) = graphs.pop()
        && found.len() < MAX_OPEN_DIAGRAM_PARTS
    {
        for node in graph.nodes() {
            let Some(inside) = node.subgraph else {
                continue;
            };
            let name = format!("{prefix}{}", node.name);
            if recurses {
                graphs.push((format!("{name}|"), inside));
            }
            if wanted.is_none_or(|wanted| name == wanted || name.starts_with(&format!("{wanted}|")))
            {
                let state = inside.state_schema();
                found.insert(name, schemas_of(app, &state, &state));
            }
        }
    }
    Ok(Json(found))
}
