//! `/assistants`.

use std::time::SystemTime;

use axum::{Json, http::StatusCode, response::Response};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::api::{Api, Body};
use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        settings::MAX_RUN_METADATA_BYTES,
    },
    resources::{
        assistant::{self, Assistant, Versions},
        cron,
        expiry::Pruning,
        thread::{self, Thread},
    },
    wire::{
        IfExists, Object, check_metadata, config,
        search::{Paging, has_all},
    },
};

const SORTABLE: [&str; 5] = [
    "created_at",
    "updated_at",
    "assistant_id",
    "graph_id",
    "name",
];

/// What a new assistant or a new version is given.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    graph_id: Option<String>,
    name: Option<String>,
    description: Option<String>,
    config: Option<Object>,
    context: Option<Object>,
    metadata: Object,
    assistant_id: Option<Uuid>,
    if_exists: IfExists,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    graph_id: Option<String>,
    name: String,
    metadata: Object,
}

#[derive(Deserialize)]
struct Latest {
    version: u64,
}

impl Fields {
    fn apply(&self, api: &Api, assistant: &mut Assistant) -> ApiResult<()> {
        check_metadata(&self.metadata)?;
        if let Some(graph) = &self.graph_id {
            assistant::check_graph(&api.shared, graph)
                .map_err(|unknown| Refusal::new(StatusCode::NOT_FOUND, unknown.detail))?;
            assistant.graph_id.clone_from(graph);
        }
        if let Some(name) = &self.name {
            assistant.name.clone_from(name);
        }
        if self.description.is_some() {
            assistant.description.clone_from(&self.description);
        }
        if let Some(config) = &self.config {
            config::recursion_limit(config)?;
            assistant.config.clone_from(config);
            // `configurable` is an older spelling of the context.
            if config.contains_key("configurable") {
                assistant.context = config::context(&[(config, &Object::new())])?;
            }
        }
        if let Some(context) = &self.context {
            assistant.context.clone_from(context);
            if self.config.is_none() {
                assistant
                    .config
                    .insert("configurable".into(), context.clone().into());
            }
        }
        assistant.metadata.extend(self.metadata.clone());
        let bytes = json!(assistant).to_string().len();
        if bytes > 2 * MAX_RUN_METADATA_BYTES {
            return Err(Refusal::invalid(format!(
                "the assistant has {bytes} bytes, and the limit is {}",
                2 * MAX_RUN_METADATA_BYTES
            )));
        }
        Ok(())
    }
}

fn name(api: &Api) -> &str {
    api.part("assistant").unwrap_or_default()
}

pub(super) async fn find(api: &Api) -> ApiResult<Versions> {
    Ok(assistant::find(&api.shared, &api.owner, name(api))
        .await?
        .value)
}

pub(super) async fn create(api: Api, body: Body) -> ApiResult<Json<Assistant>> {
    let fields: Fields = body.read()?;
    let graph = fields
        .graph_id
        .as_deref()
        .ok_or_else(|| Refusal::invalid("missing field `graph_id`"))?;
    let id = fields.assistant_id.unwrap_or_else(Uuid::now_v7);
    let mut new = Assistant::new(id, graph, "Untitled", SystemTime::now());
    fields.apply(&api, &mut new)?;
    if assistant::create(&api.shared, &api.owner, new.clone()).await? {
        return Ok(Json(new));
    }
    if fields.if_exists == IfExists::Raise {
        return Err(Refusal::conflict(format!("the assistant {id} exists")));
    }
    let existing = assistant::find(&api.shared, &api.owner, &id.to_string()).await?;
    Ok(Json(existing.value.current))
}

pub(super) async fn get(api: Api) -> ApiResult<Json<Assistant>> {
    Ok(Json(find(&api).await?.current))
}

pub(super) async fn patch(api: Api, body: Body) -> ApiResult<Json<Assistant>> {
    let fields: Fields = body.read()?;
    let add_version = |versions: &mut Versions| {
        let mut next = versions.current.clone();
        fields.apply(&api, &mut next)?;
        next.version = versions.all().map(|each| each.version).max().unwrap_or(0) + 1;
        versions.make_current(next);
        Ok(())
    };
    assistant::change(&api.shared, &api.owner, name(&api), add_version)
        .await
        .map(Json)
}

pub(super) async fn set_latest(api: Api, body: Body) -> ApiResult<Json<Assistant>> {
    let Latest { version } = body.read()?;
    let go_back = |versions: &mut Versions| {
        let chosen = versions.all().find(|each| each.version == version).cloned();
        versions.make_current(chosen.ok_or_else(|| Refusal::not_found("version", version))?);
        Ok(())
    };
    assistant::change(&api.shared, &api.owner, name(&api), go_back)
        .await
        .map(Json)
}

pub(super) async fn versions(api: Api, body: Body) -> ApiResult<Response> {
    let (filter, paging): (Filter, Paging) = (body.peek()?, body.read()?);
    let versions = find(&api).await?;
    let matching = versions
        .all()
        .filter(|each| has_all(&each.metadata, &filter.metadata));
    paging.page_of(matching.map(|each| json!(each)).collect(), &["version"])
}

pub(super) async fn delete(api: Api) -> ApiResult<StatusCode> {
    let Api { shared, owner, .. } = &api;
    let deletes_threads = api.flag("delete_threads")?;
    let id = find(&api).await?.current.assistant_id;
    if assistant::is_built_in(shared, id) {
        return Err(Refusal::conflict(
            "a graph's own assistant stays for as long as the graph is served",
        ));
    }
    // The assistant goes last, so that a request which fails halfway can be repeated.
    cron::delete_where(shared, owner, |cron| cron.assistant_id == id).await?;
    let its_own = Object::from_iter([("assistant_id".into(), json!(id))]);
    while deletes_threads
        && let page = thread::list(shared, owner, &its_own).limit(100).await?
        && !page.is_empty()
    {
        for thread in page.into_iter().filter_map(Thread::listed) {
            Pruning::Delete.apply(shared, &thread).await?;
        }
    }
    assistant::delete(shared, owner, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn matching(api: &Api, filter: Filter) -> ApiResult<Vec<Value>> {
    let mut all = assistant::all(&api.shared, &api.owner).await?;
    let name = filter.name.to_lowercase();
    all.retain(|each| {
        filter
            .graph_id
            .as_ref()
            .is_none_or(|graph| *graph == each.graph_id)
            && each.name.to_lowercase().contains(&name)
            && has_all(&each.metadata, &filter.metadata)
    });
    Ok(all.iter().map(|each| json!(each)).collect())
}

pub(super) async fn search(api: Api, body: Body) -> ApiResult<Response> {
    let paging: Paging = body.peek()?;
    paging.page_of(matching(&api, body.read()?).await?, &SORTABLE)
}

pub(super) async fn count(api: Api, body: Body) -> ApiResult<Json<usize>> {
    Ok(Json(matching(&api, body.read()?).await?.len()))
}
