//! `/runs/crons`.

use axum::{Json, http::StatusCode, response::Response};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use stategraph::documents::Document;
use uuid::Uuid;

use super::api::{Api, Body};
use crate::{
    base::refusal::{ApiResult, Refusal},
    resources::{
        assistant,
        cron::{self, CRONS, Cron},
        launch::Launch,
    },
    wire::{
        Object,
        run_request::OnCompletion,
        search::{Paging, has_all},
    },
};

const SORTABLE: [&str; 7] = [
    "created_at",
    "updated_at",
    "cron_id",
    "assistant_id",
    "thread_id",
    "next_run_date",
    "end_time",
];

#[derive(Deserialize)]
struct Fields {
    assistant_id: Option<String>,
    schedule: Option<String>,
    timezone: Option<String>,
    end_time: Option<Timestamp>,
    enabled: Option<bool>,
    on_run_completed: Option<OnCompletion>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    assistant_id: Option<String>,
    thread_id: Option<Uuid>,
    enabled: Option<bool>,
    metadata: Object,
}

/// Gives the cron what `body` has, and checks all of it.
async fn apply(api: &Api, document: &mut Document<Cron>, body: &Body) -> ApiResult<()> {
    let fields: Fields = body.peek()?;
    let cron = &mut document.value;
    let now = Timestamp::now();
    if let Some(name) = &fields.assistant_id {
        cron.assistant_id = assistant::id_of(&api.shared, name)?;
    }
    let is_rescheduled = fields.schedule.is_some()
        || fields.timezone.is_some()
        || body.0.get("end_time").is_some()
        || (fields.enabled == Some(true) && !cron.is_enabled);
    if let Some(schedule) = fields.schedule {
        cron.schedule = schedule;
    }
    cron.timezone = fields.timezone.or(cron.timezone.take());
    // Here a null is not nothing: it takes the end away.
    if body.0.get("end_time").is_some() {
        cron.end_time = fields.end_time;
        cron.payload.remove("end_time");
    }
    cron.is_enabled = fields.enabled.unwrap_or(cron.is_enabled);
    if let Some(choice) = fields.on_run_completed {
        cron.keeps_threads = choice == OnCompletion::Keep;
    }
    for (field, value) in body.peek::<Object>()? {
        match (cron.payload.get_mut(&field), value) {
            (Some(Value::Object(old)), Value::Object(new)) if field == "metadata" => {
                old.extend(new)
            }
            (_, value) => _ = cron.payload.insert(field, value),
        }
    }
    cron.payload
        .insert("assistant_id".into(), json!(cron.assistant_id));
    // A tick that is due stays so, unless the schedule has changed.
    if is_rescheduled || cron.schedule.is_empty() {
        cron.next_tick = cron.tick_after(now)?;
    }
    cron.owner = api.owner.clone();
    cron.updated_at = now;
    let launch = Launch::new(&api.shared, &api.owner, cron.thread_id);
    launch.check(&cron.request()?).await?;
    document.due_at = cron.due_at();
    Ok(())
}

pub(super) async fn create(api: Api, body: Body) -> ApiResult<Json<Value>> {
    if body.peek::<Fields>()?.assistant_id.is_none() {
        return Err(Refusal::invalid("missing field `assistant_id`"));
    }
    let thread_id = api.thread_id()?;
    if thread_id.is_some() {
        api.thread().await?;
    }
    let now = Timestamp::now();
    let cron = Cron {
        id: Uuid::now_v7(),
        owner: api.owner.clone(),
        assistant_id: Uuid::nil(),
        thread_id,
        schedule: String::new(),
        timezone: None,
        end_time: None,
        is_enabled: true,
        keeps_threads: false,
        payload: Object::new(),
        next_tick: None,
        created_at: now,
        updated_at: now,
    };
    let mut document = Document::new(api.owner.folder(CRONS), cron.id, cron);
    apply(&api, &mut document, &body).await?;
    api.shared.documents.put(&mut document).await?;
    Ok(Json(document.value.json()))
}

async fn find(api: &Api) -> ApiResult<Document<Cron>> {
    let id = api.id("cron")?;
    let found = cron::look_up(&api.shared, &api.owner, id).await?;
    found.ok_or_else(|| Refusal::not_found("cron", id))
}

pub(super) async fn get(api: Api) -> ApiResult<Json<Value>> {
    Ok(Json(find(&api).await?.value.json()))
}

pub(super) async fn patch(api: Api, body: Body) -> ApiResult<Json<Value>> {
    loop {
        let mut document = find(&api).await?;
        apply(&api, &mut document, &body).await?;
        if api.shared.documents.put(&mut document).await? {
            return Ok(Json(document.value.json()));
        }
    }
}

pub(super) async fn delete(api: Api) -> ApiResult<StatusCode> {
    cron::delete(&api.shared, &api.owner, find(&api).await?.value.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn matching(api: &Api, filter: Filter) -> ApiResult<Vec<Value>> {
    let named = filter
        .assistant_id
        .map(|name| assistant::id_of(&api.shared, &name));
    let assistant = named.transpose()?;
    let mut found = Vec::new();
    for Document { value: cron, .. } in cron::all(&api.shared, &api.owner).await? {
        let metadata = cron.payload.get("metadata").and_then(Value::as_object);
        if assistant.is_none_or(|id| id == cron.assistant_id)
            && filter.thread_id.is_none_or(|id| Some(id) == cron.thread_id)
            && filter
                .enabled
                .is_none_or(|enabled| enabled == cron.is_enabled)
            && has_all(metadata.unwrap_or(&Object::new()), &filter.metadata)
        {
            found.push(cron.json());
        }
    }
    Ok(found)
}

pub(super) async fn search(api: Api, body: Body) -> ApiResult<Response> {
    let paging: Paging = body.peek()?;
    paging.page_of(matching(&api, body.read()?).await?, &SORTABLE)
}

pub(super) async fn count(api: Api, body: Body) -> ApiResult<Json<usize>> {
    Ok(Json(matching(&api, body.read()?).await?.len()))
}
