//! A thread's state and history.

use axum::{Json, http::StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use stategraph::{
    CheckpointId, ErrorKind,
    json::{HistoryQuery, Update},
};

use super::api::{Api, Body};
use crate::{
    base::refusal::{ApiResult, Refusal},
    resources::{assistant, thread::Thread},
    wire::{
        Object, check_metadata, checkpoint, config,
        search::{self, check_limit, has_all},
        state::{self, END, START},
    },
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StateUpdate {
    values: Value,
    as_node: Option<String>,
    checkpoint: Value,
    checkpoint_id: Value,
    command: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AtCheckpoint {
    checkpoint: Value,
    subgraphs: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HistoryRequest {
    limit: Option<usize>,
    before: Value,
    metadata: Object,
    checkpoint: Value,
}

async fn show(
    api: &Api,
    at: Option<CheckpointId>,
    wants_subgraphs: bool,
) -> ApiResult<Json<Value>> {
    let thread = api.thread().await?;
    match thread.state(&api.shared, at).await? {
        Some(snapshot) => thread
            .audience(&api.shared, wants_subgraphs)
            .state(snapshot)
            .map(Json),
        None => Ok(Json(state::empty())),
    }
}

/// A subgraph has a state only until it ends.
async fn within(api: &Api, namespace: &str, wants_subgraphs: bool) -> ApiResult<Option<Value>> {
    let thread = api.thread().await?;
    let audience = thread.audience(&api.shared, wants_subgraphs);
    match thread.state(&api.shared, None).await? {
        Some(snapshot) => audience.state_within(snapshot, namespace),
        None => Ok(None),
    }
}

pub(super) async fn get(api: Api) -> ApiResult<Json<Value>> {
    let at = api.part("checkpoint").map(checkpoint::parse).transpose()?;
    show(&api, at, api.flag("subgraphs")?).await
}

pub(super) async fn at_checkpoint(api: Api, body: Body) -> ApiResult<Json<Value>> {
    let request: AtCheckpoint = body.read()?;
    if let Some(namespace) = checkpoint::namespace_in(&request.checkpoint) {
        let state = within(&api, namespace, request.subgraphs).await?;
        return state
            .map(Json)
            .ok_or_else(|| Refusal::not_found("unfinished subgraph", namespace));
    }
    show(
        &api,
        checkpoint::read(&request.checkpoint)?,
        request.subgraphs,
    )
    .await
}

pub(super) async fn update(api: Api, body: Body) -> ApiResult<Json<Value>> {
    let update = body.read()?;
    let thread = api.thread().await?;
    let made = apply(&api, &thread, update).await?;
    let checkpoint = checkpoint::json(thread.id, "", made);
    Ok(Json(json!({
        "checkpoint": checkpoint,
        "configurable": checkpoint,
        "checkpoint_id": checkpoint::id(made),
    })))
}

pub(super) async fn apply(
    api: &Api,
    thread: &Thread,
    request: StateUpdate,
) -> ApiResult<CheckpointId> {
    let Api { shared, owner, .. } = api;
    if request.command.is_some() {
        return Err(Refusal::invalid(
            "command: an update takes `values`; start a run for a command",
        ));
    }
    let graph = thread
        .graph()
        .filter(|graph| shared.apps.contains_key(*graph));
    let graph = graph.ok_or_else(|| {
        Refusal::bad("the thread has no graph yet; run one, or set `graph_id` in its metadata")
    })?;
    if thread.is_busy(shared).await? {
        return Err(Refusal::conflict(
            "the thread is busy with a run; wait for it, or cancel it",
        ));
    }

    let mut update = Update::default();
    update.values = request.values;
    update.as_node = request.as_node.map(|node| match node.as_str() {
        START | "__input__" => "START".into(),
        END => "END".into(),
        _ => node,
    });
    update.at = checkpoint::first_of(&[&request.checkpoint, &request.checkpoint_id])?;
    // At the newest checkpoint, an update keeps what the tasks have finished.
    if update.at.is_some()
        && update.at == thread.state(shared, None).await?.and_then(|state| state.id)
    {
        update.at = None;
    }
    update.context = context_of(api, thread, graph).await?;
    owner.sign(&mut update.metadata);
    let made = shared.app(graph)?.update(thread.key(), update).await;
    made.map_err(|error| match error.kind() {
        ErrorKind::InvalidInput => Refusal::new(StatusCode::BAD_REQUEST, error.message()),
        _ => error.into(),
    })
}

/// The graph's routers get the context of the assistant that last ran on the thread.
async fn context_of(api: &Api, thread: &Thread, graph: &str) -> ApiResult<Object> {
    let name = thread.assistant().unwrap_or(graph);
    match assistant::find(&api.shared, &api.owner, name).await {
        Ok(found) => {
            config::context(&[(&found.value.current.config, &found.value.current.context)])
        }
        Err(refusal) if refusal.is_transient() => Err(refusal),
        Err(_) => Ok(Object::new()),
    }
}

pub(super) async fn history(api: Api, body: Body) -> ApiResult<Json<Vec<Value>>> {
    read_history(&api, body.read()?).await.map(Json)
}

pub(super) async fn history_by_query(api: Api) -> ApiResult<Json<Vec<Value>>> {
    let request = HistoryRequest {
        limit: api.number("limit")?,
        before: api.param("before").into(),
        ..HistoryRequest::default()
    };
    read_history(&api, request).await.map(Json)
}

async fn read_history(api: &Api, request: HistoryRequest) -> ApiResult<Vec<Value>> {
    let limit = request.limit.unwrap_or(10);
    check_limit(limit)?;
    let mut query = HistoryQuery::default();
    query.before = checkpoint::read(&request.before)?;
    if let Some(namespace) = checkpoint::namespace_in(&request.checkpoint) {
        let state = within(api, namespace, false).await?;
        return Ok(Vec::from_iter(state.filter(|_| query.before.is_none())));
    }
    let only = checkpoint::read(&request.checkpoint)?;
    let thread = api.thread().await?;
    let audience = thread.audience(&api.shared, false);
    if only.is_some() {
        let state = thread.state(&api.shared, only).await?;
        return state
            .map(|state| audience.state(state))
            .into_iter()
            .collect();
    }
    let Some(app) = thread.app(&api.shared)? else {
        return Ok(Vec::new());
    };

    check_metadata(&request.metadata)?;
    let stored = search::scalars(&request.metadata)
        .filter(|(key, _)| !["step", "source"].contains(&key.as_str()));
    query.metadata = stored
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    query.limit = Some(limit);
    let mut states = Vec::new();
    loop {
        let page = app.history(thread.key(), query.clone()).await?;
        let is_last = page.len() < limit;
        for snapshot in page {
            query.before = snapshot.id;
            if states.len() < limit && has_all(&state::metadata(&snapshot), &request.metadata) {
                states.push(audience.state(snapshot)?);
            }
        }
        if is_last || states.len() == limit {
            return Ok(states);
        }
    }
}
