//! Threads. Their metadata, order and graph are the library's own, so the server stores nothing
//! beside them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use stategraph::{
    CheckpointId, ErrorKind, RunStatus, Status, ThreadInfo, ThreadList,
    json::{JsonApp, Snapshot},
};
use uuid::Uuid;

use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        shared::Shared,
        user::{Owner, public_id},
    },
    wire::{Object, checkpoint, interrupt, search, shown_metadata, state::Audience, time},
};

/// The keys of a thread's metadata that are the server's. The first lists an owner's threads.
const OWNER_KEY: &str = "stategraph.owner";
const CREATED_KEY: &str = "stategraph.about.created_micros";
pub(crate) const TITLE_KEY: &str = "stategraph.about.title";

pub(crate) const STATUSES: [&str; 4] = ["idle", "busy", "interrupted", "error"];

pub(crate) struct Thread {
    pub(crate) id: Uuid,
    pub(crate) info: ThreadInfo,
}

/// The metadata that makes a thread one that `owner` has just created.
pub(crate) fn creation_metadata(owner: &Owner) -> Object {
    let since_1970 = UNIX_EPOCH.elapsed().unwrap_or_default();
    Object::from_iter([
        (OWNER_KEY.into(), owner.id().into()),
        (CREATED_KEY.into(), (since_1970.as_micros() as u64).into()),
    ])
}

/// Says whether it was new.
pub(crate) async fn create(
    shared: &Shared,
    owner: &Owner,
    id: Uuid,
    mut metadata: Object,
) -> ApiResult<bool> {
    metadata.extend(creation_metadata(owner));
    Ok(shared
        .directory
        .create(&owner.thread(id), &metadata)
        .await?)
}

/// The owner's threads, newest first. It may have some that do not contain `metadata`.
pub(crate) fn list(shared: &Shared, owner: &Owner, metadata: &Object) -> ThreadList {
    let mut list = shared.directory.threads().newest_first();
    // The first entry is looked up. Without users, the owner narrows nothing down.
    if owner.0.is_some() {
        list = list.metadata(OWNER_KEY, owner.id());
    }
    for (key, value) in search::scalars(metadata) {
        list = list.metadata(key, value.clone());
    }
    list.metadata(OWNER_KEY, owner.id())
}

/// One graph's threads, newest first. Without users it also has those that are not the `owner`'s,
/// because then a list by graph and status is the shorter one to read.
pub(crate) fn list_of_graph(shared: &Shared, owner: &Owner, graph: &str) -> ThreadList {
    let list = shared.directory.threads().newest_first().app(graph);
    match owner.0 {
        Some(_) => list.metadata(OWNER_KEY, owner.id()),
        None => list,
    }
}

impl Thread {
    pub(crate) async fn look_up(
        shared: &Shared,
        owner: &Owner,
        id: Uuid,
    ) -> ApiResult<Option<Self>> {
        let info = shared.directory.thread(&owner.thread(id)).await?;
        Ok(info.map(|info| Self { id, info }))
    }

    pub(crate) async fn find(shared: &Shared, owner: &Owner, id: Uuid) -> ApiResult<Self> {
        let found = Self::look_up(shared, owner, id).await?;
        found.ok_or_else(|| Refusal::not_found("thread", id))
    }

    pub(crate) fn listed(info: ThreadInfo) -> Option<Self> {
        let id = public_id(info.id())?;
        Some(Self { id, info })
    }

    /// The id under which it is stored.
    pub(crate) fn key(&self) -> &str {
        self.info.id()
    }

    /// Whether searches find it. They do not find one that other code has made.
    pub(crate) fn is_listed(&self) -> bool {
        self.info.metadata().contains_key(OWNER_KEY)
    }

    pub(crate) fn belongs_to(&self, owner: &Owner) -> bool {
        self.text_at(OWNER_KEY) == Some(owner.id())
    }

    pub(crate) fn title(&self) -> Option<&str> {
        self.text_at(TITLE_KEY)
    }

    fn text_at(&self, key: &str) -> Option<&str> {
        self.info.metadata().get(key)?.as_str()
    }

    /// The assistant that has last run here.
    pub(crate) fn assistant(&self) -> Option<&str> {
        self.text_at("assistant_id")
    }

    /// The graph that has run here, or else the one that the metadata names.
    pub(crate) fn graph(&self) -> Option<&str> {
        self.info.app().or_else(|| self.text_at("graph_id"))
    }

    /// `None` until the thread has had a run or an update.
    pub(crate) fn app<'a>(&self, shared: &'a Shared) -> ApiResult<Option<&'a JsonApp>> {
        self.info.app().map(|graph| shared.app(graph)).transpose()
    }

    /// `None` if the thread has no checkpoint.
    pub(crate) async fn state(
        &self,
        shared: &Shared,
        at: Option<CheckpointId>,
    ) -> ApiResult<Option<Snapshot>> {
        let Some(app) = self.app(shared)? else {
            return match at {
                Some(at) => Err(Refusal::not_found("checkpoint", checkpoint::id(at))),
                None => Ok(None),
            };
        };
        let mut state = app.state(self.key(), None).await?;
        // Only the state as it stands has the questions of the newest checkpoint.
        if at.is_some() && at != state.id {
            state = app.state(self.key(), at).await?;
        }
        Ok(Some(state).filter(|state| state.id.is_some()))
    }

    pub(crate) fn audience(&self, shared: &Shared, wants_subgraphs: bool) -> Audience {
        Audience {
            thread: self.id,
            shows_errors: shared.settings.shows_errors,
            wants_subgraphs,
        }
    }

    pub(crate) async fn is_busy(&self, shared: &Shared) -> ApiResult<bool> {
        let is_claimed = matches!(self.info.status(), Status::Running | Status::Abandoned);
        Ok(is_claimed || shared.directory.has_unfinished_runs(self.key()).await?)
    }

    pub(crate) async fn status(&self, shared: &Shared) -> ApiResult<&'static str> {
        if self.is_busy(shared).await? {
            return Ok("busy");
        }
        // A run that could not begin has left no trace in the thread. An answer that came too late
        // says nothing about it.
        let newest = shared.directory.runs(self.key()).limit(1).await?.pop();
        let could_not_begin = newest.is_some_and(|run| {
            run.status() == RunStatus::Failed
                && run.ended_at() >= Some(self.info.updated_at())
                && run
                    .error()
                    .is_some_and(|error| error.kind() != ErrorKind::UnknownQuestion)
        });
        Ok(match self.info.status() {
            Status::Failed => "error",
            _ if could_not_begin => "error",
            Status::Done => "idle",
            _ => "interrupted",
        })
    }

    pub(crate) fn created_at(&self) -> SystemTime {
        let micros = self
            .info
            .metadata()
            .get(CREATED_KEY)
            .and_then(Value::as_u64);
        let created_at =
            micros.and_then(|micros| UNIX_EPOCH.checked_add(Duration::from_micros(micros)));
        created_at.unwrap_or_else(|| self.info.active_at())
    }

    /// One thread that cannot be loaded must not fail a page, so its `error` says why it has no
    /// values.
    pub(crate) async fn json(&self, shared: &Shared, with_state: bool) -> ApiResult<Value> {
        let (mut state, mut error) = (None, None);
        if with_state {
            match self.state(shared, None).await {
                Ok(found) => state = found,
                Err(refusal) if refusal.is_outage() => return Err(refusal),
                Err(refusal) => error = Some(refusal.detail),
            }
        }
        let mut interrupts = Object::new();
        if let Some(state) = &state {
            for task in state.tasks.iter().filter(|task| !task.questions.is_empty()) {
                let asked = interrupt::list(&interrupt::of_task(task, &state.values))?;
                interrupts.insert(task.id.to_string(), asked.into());
            }
        }
        let updated_at = time(self.info.active_at());
        let mut json = json!({
            "thread_id": self.id,
            "status": self.status(shared).await?,
            "interrupts": interrupts,
            "metadata": shown_metadata(self.info.metadata().clone()),
            "config": {},
            "error": error,
            "created_at": time(self.created_at()),
            "updated_at": updated_at,
            "state_updated_at": updated_at,
        });
        json["values"] = state.map(|state| state.values).into();
        Ok(json)
    }
}
