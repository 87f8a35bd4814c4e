//! Crons: a run's body with a schedule. A cron is a document that is due at its next tick.
//!
//! The id of a tick's run follows from the cron and the time. So a tick that is tried again, or by
//! two servers, still stores one run.

use std::time::SystemTime;

use croner::parser::{CronParser, Seconds, Year};
use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stategraph::documents::Document;
use uuid::Uuid;

use super::launch::Launch;
use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        shared::Shared,
        user::Owner,
    },
    wire::{
        self, Object,
        run_request::{OnCompletion, RunRequest},
        timestamp,
    },
};

pub(crate) const CRONS: &str = "crons";

/// This is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Cron {
    pub(crate) id: Uuid,
    pub(crate) owner: Owner,
    pub(crate) assistant_id: Uuid,
    pub(crate) thread_id: Option<Uuid>,
    pub(crate) schedule: String,
    pub(crate) timezone: Option<String>,
    pub(crate) end_time: Option<Timestamp>,
    pub(crate) is_enabled: bool,
    pub(crate) keeps_threads: bool,
    pub(crate) payload: Object,
    pub(crate) next_tick: Option<Timestamp>,
    pub(crate) created_at: Timestamp,
    pub(crate) updated_at: Timestamp,
}

pub(crate) async fn all(shared: &Shared, owner: &Owner) -> ApiResult<Vec<Document<Cron>>> {
    Ok(shared.documents.list(&owner.folder(CRONS)).await?)
}

pub(crate) async fn look_up(
    shared: &Shared,
    owner: &Owner,
    id: Uuid,
) -> ApiResult<Option<Document<Cron>>> {
    Ok(shared
        .documents
        .get(&owner.folder(CRONS), &id.to_string())
        .await?)
}

pub(crate) async fn delete(shared: &Shared, owner: &Owner, id: Uuid) -> ApiResult<()> {
    let folder = owner.folder(CRONS);
    shared
        .documents
        .force_delete(&folder, &id.to_string())
        .await?;
    Ok(())
}

/// Deletes the crons of a thread or an assistant that is deleted.
pub(crate) async fn delete_where(
    shared: &Shared,
    owner: &Owner,
    is_orphan: impl Fn(&Cron) -> bool,
) -> ApiResult<()> {
    for document in all(shared, owner).await? {
        if is_orphan(&document.value) {
            delete(shared, owner, document.value.id).await?;
        }
    }
    Ok(())
}

impl Cron {
    /// The first tick after `time`, unless that is past the end.
    pub(crate) fn tick_after(&self, time: Timestamp) -> ApiResult<Option<Timestamp>> {
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .build();
        let schedule = parser.parse(&self.schedule).map_err(|cause| {
            Refusal::invalid(format!(
                "schedule: expected five fields, as in \"30 9 * * 1-5\": {cause}"
            ))
        })?;
        let name = self.timezone.as_deref().unwrap_or("UTC");
        let zone = TimeZone::get(name)
            .map_err(|_| Refusal::invalid("timezone: expected a name such as \"Europe/Oslo\""))?;
        let next = schedule.find_next_occurrence(&time.to_zoned_datetime(zone), false);
        let next = next.map_err(|_| Refusal::invalid("schedule: that time never comes"))?;
        // A tick's id depends on its time, which must not depend on when it was worked out.
        let next = Timestamp::from_second(next.timestamp().as_second()).ok();
        Ok(next.filter(|next| self.end_time.is_none_or(|end| *next <= end)))
    }

    pub(crate) fn due_at(&self) -> Option<SystemTime> {
        self.next_tick.filter(|_| self.is_enabled)?.try_into().ok()
    }

    pub(crate) fn request(&self) -> ApiResult<RunRequest> {
        let mut request: RunRequest = wire::read(self.payload.clone().into())?;
        request.assistant_id = Some(self.assistant_id.to_string());
        request.metadata.insert("cron_id".into(), json!(self.id));
        if self.keeps_threads {
            request.on_completion = OnCompletion::Keep;
        }
        // A tick is a new turn, and no resume.
        request.input.get_or_insert_with(|| json!({}));
        Ok(request)
    }

    /// Stores the run of the tick that is due. Of several that were missed, only the first runs.
    pub(crate) async fn attend(&mut self, shared: &Shared) -> ApiResult<()> {
        let now = Timestamp::now();
        let Some(tick) = self
            .next_tick
            .filter(|tick| self.is_enabled && *tick <= now)
        else {
            return Ok(());
        };
        let launch = Launch {
            run_id: Uuid::new_v5(&self.id, tick.to_string().as_bytes()),
            ..Launch::new(shared, &self.owner, self.thread_id)
        };
        match launch.start(self.request()?).await {
            Ok(_) => {}
            Err(refusal) if refusal.is_transient() => return Err(refusal),
            Err(refusal) => {
                tracing::warn!(
                    target: "stategraph_server",
                    cron = %self.id,
                    "a tick made no run: {refusal}"
                );
            }
        }
        self.next_tick = self.tick_after(now)?;
        Ok(())
    }

    pub(crate) fn json(&self) -> Value {
        let on_run_completed = if self.keeps_threads { "keep" } else { "delete" };
        json!({
            "cron_id": self.id,
            "assistant_id": self.assistant_id,
            "thread_id": self.thread_id,
            "user_id": self.owner.0.as_ref().map(|user| user.id()),
            "schedule": self.schedule,
            "timezone": self.timezone,
            "end_time": self.end_time.map(timestamp),
            "enabled": self.is_enabled,
            "on_run_completed": self.thread_id.is_none().then_some(on_run_completed),
            "payload": self.payload,
            "metadata": self.payload.get("metadata").cloned().unwrap_or_else(|| json!({})),
            "next_run_date": self.next_tick.map(timestamp),
            "created_at": timestamp(self.created_at),
            "updated_at": timestamp(self.updated_at),
        })
    }
}
