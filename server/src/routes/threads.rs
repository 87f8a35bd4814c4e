//! `/threads`, but for states and searches.

use axum::{Json, http::StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    api::{Api, Body},
    states::{self, StateUpdate},
};
use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        settings::MAX_PAGE,
    },
    resources::{
        expiry::{Expiry, Pruning},
        thread::{self, Thread},
    },
    wire::{IfExists, Object, check_metadata},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    thread_id: Option<Uuid>,
    metadata: Object,
    if_exists: IfExists,
    ttl: Option<Expiry>,
    supersteps: Vec<Superstep>,
}

#[derive(Deserialize)]
struct Superstep {
    updates: Vec<StateUpdate>,
}

#[derive(Deserialize)]
struct Prune {
    thread_ids: Vec<Uuid>,
    #[serde(default)]
    strategy: Pruning,
}

impl Fields {
    fn read(body: Body) -> ApiResult<Self> {
        let fields: Self = body.read()?;
        check_metadata(&fields.metadata)?;
        fields.ttl.as_ref().map(Expiry::idle).transpose()?;
        Ok(fields)
    }
}

async fn show(api: &Api, id: Uuid) -> ApiResult<Json<Value>> {
    let thread = Thread::find(&api.shared, &api.owner, id).await?;
    thread.json(&api.shared, true).await.map(Json)
}

pub(super) async fn create(api: Api, body: Body) -> ApiResult<Json<Value>> {
    let Api { shared, owner, .. } = &api;
    let fields = Fields::read(body)?;
    let updates: Vec<_> = fields
        .supersteps
        .into_iter()
        .flat_map(|step| step.updates)
        .collect();
    if updates.len() > MAX_PAGE {
        return Err(Refusal::invalid(format!(
            "supersteps: at most {MAX_PAGE} updates"
        )));
    }
    let id = fields.thread_id.unwrap_or_else(Uuid::now_v7);
    if !thread::create(shared, owner, id, fields.metadata).await? {
        return match fields.if_exists {
            IfExists::DoNothing => show(&api, id).await,
            IfExists::Raise => Err(Refusal::conflict(format!("the thread {id} exists"))),
        };
    }
    for update in updates {
        let thread = Thread::find(shared, owner, id).await?;
        if let Err(refusal) = states::apply(&api, &thread, update).await {
            shared.directory.delete(thread.key()).await?;
            return Err(refusal);
        }
    }
    if let Some(expiry) = fields.ttl {
        expiry.set(shared, &owner.thread(id)).await?;
    }
    show(&api, id).await
}

pub(super) async fn get(api: Api) -> ApiResult<Json<Value>> {
    show(&api, api.id("thread")?).await
}

pub(super) async fn patch(api: Api, body: Body) -> ApiResult<Json<Value>> {
    let fields = Fields::read(body)?;
    let thread = api.thread().await?;
    api.shared
        .directory
        .set_metadata(thread.key(), &fields.metadata)
        .await?;
    if let Some(expiry) = fields.ttl {
        expiry.set(&api.shared, thread.key()).await?;
    }
    show(&api, thread.id).await
}

pub(super) async fn delete(api: Api) -> ApiResult<StatusCode> {
    Pruning::Delete
        .apply(&api.shared, &api.thread().await?)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn copy(api: Api) -> ApiResult<Json<Value>> {
    let Api { shared, owner, .. } = &api;
    let id = Uuid::now_v7();
    let key = owner.thread(id);
    shared
        .directory
        .copy(api.thread().await?.key(), &key)
        .await?;
    shared
        .directory
        .set_metadata(&key, &thread::creation_metadata(owner))
        .await?;
    show(&api, id).await
}

pub(super) async fn prune(api: Api, body: Body) -> ApiResult<Json<Value>> {
    let Prune {
        thread_ids,
        strategy,
    } = body.read()?;
    if thread_ids.len() > MAX_PAGE {
        return Err(Refusal::invalid(format!("thread_ids: at most {MAX_PAGE}")));
    }
    let mut count = 0;
    for id in thread_ids {
        let Some(thread) = Thread::look_up(&api.shared, &api.owner, id).await? else {
            continue;
        };
        strategy.apply(&api.shared, &thread).await?;
        count += 1;
    }
    Ok(Json(json!({ "pruned_count": count })))
}
