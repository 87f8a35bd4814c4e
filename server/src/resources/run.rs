//! Runs that are stored: finding, awaiting and cancelling them.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use stategraph::{
    ErrorKind, RunInfo,
    json::{Cancel, JsonApp},
};
use uuid::Uuid;

use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        shared::Shared,
        user::{Owner, public_id},
    },
    wire::{self, state},
};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

/// The handle of a run.
#[derive(Clone)]
pub(crate) struct Run {
    pub(crate) app: JsonApp,
    /// The id of its thread for clients, and as it is stored.
    pub(crate) thread: Uuid,
    pub(crate) key: String,
    pub(crate) id: String,
    /// As it is stored.
    pub(crate) metadata: wire::Object,
}

pub(crate) async fn stored(shared: &Shared, key: &str, id: &str) -> ApiResult<Option<RunInfo>> {
    match shared.directory.run(key, id).await {
        Err(error) if error.kind() == ErrorKind::UnknownRun => Ok(None),
        run => Ok(Some(run?)),
    }
}

/// `None` if the run is unknown, or gone for clients.
pub(crate) async fn look_up(shared: &Shared, key: &str, id: &str) -> ApiResult<Option<RunInfo>> {
    Ok(stored(shared, key, id).await?.filter(wire::run::is_shown))
}

pub(crate) async fn find(
    shared: &Shared,
    owner: &Owner,
    thread: Uuid,
    id: &str,
) -> ApiResult<RunInfo> {
    for key in owner.thread_keys(thread) {
        if let Some(run) = look_up(shared, &key, id).await? {
            return Ok(run);
        }
    }
    Err(Refusal::not_found(
        "run",
        format_args!("{id} on the thread {thread}"),
    ))
}

/// The thread's runs that are pending or running, newest first.
pub(crate) async fn unfinished(shared: &Shared, key: &str) -> ApiResult<Vec<RunInfo>> {
    let mut runs = shared.directory.runs(key).await?;
    runs.retain(|run| !run.status().has_ended());
    Ok(runs)
}

/// Stops the node that is running. The newest run goes first, so that none begins in its place.
pub(crate) async fn cancel_unfinished(shared: &Shared, key: &str) -> ApiResult<()> {
    for run in unfinished(shared, key).await? {
        // A run of a graph that is not served here is left to the deletion.
        if let Ok(run) = Run::of(shared, &run) {
            run.cancel(Cancel::KeepSteps).await?;
        }
    }
    Ok(())
}

impl Run {
    pub(crate) fn of(shared: &Shared, run: &RunInfo) -> ApiResult<Self> {
        Ok(Self {
            app: shared.app(run.app())?.clone(),
            thread: public_id(run.thread_id()).unwrap_or_default(),
            key: run.thread_id().into(),
            id: run.id().into(),
            metadata: run.metadata(),
        })
    }

    pub(crate) fn path(&self) -> String {
        let id = utf8_percent_encode(&self.id, ESCAPED_IN_PATHS);
        format!("/threads/{}/runs/{id}", self.thread)
    }

    /// What `error`, from waiting for the run or following it, says of the run: its failure, or
    /// `None` if it was cancelled or deleted. Any other error is the reader's own.
    pub(crate) async fn failure(
        &self,
        shared: &Shared,
        error: stategraph::Error,
    ) -> ApiResult<Option<Value>> {
        match look_up(shared, &self.key, &self.id).await? {
            None => Ok(None),
            Some(run) if run.error().is_some() => {
                Ok(wire::run::failure(&run, shared.settings.shows_errors))
            }
            Some(_) => Err(error.into()),
        }
    }

    /// The failure to tell a client of, if `refusal` says that this server cannot read what one with
    /// a later graph has stored. Coming back here would not help that client, and one that lost its
    /// connection might send its input again. Any other refusal is passed on.
    pub(crate) fn unreadable(&self, refusal: Refusal) -> ApiResult<Value> {
        if !refusal.is_mismatch() {
            return Err(refusal);
        }
        tracing::warn!(
            target: "stategraph_server",
            thread = self.key,
            run = self.id,
            "a client cannot follow its run here, because the thread does not fit this graph"
        );
        let message = "the run is stored, but its thread does not fit this server's graph; do not \
                       send it again, and read the thread from another server";
        Ok(json!({ "error": "GraphChanged", "message": message }))
    }

    /// Waits until the run has ended, and returns its values or its error.
    pub(crate) async fn outcome(&self, shared: &Shared) -> ApiResult<Value> {
        let error = match self.app.wait(&self.key, &self.id).await {
            Ok(snapshot) => return Ok(state::values_at_rest(snapshot)?.into()),
            Err(error) => error,
        };
        match self.failure(shared, error).await? {
            Some(failure) => Ok(json!({ "__error__": failure })),
            None => self.thread_values().await,
        }
    }

    pub(crate) async fn thread_values(&self) -> ApiResult<Value> {
        let state = self.app.state(&self.key, None).await?;
        Ok(if state.id.is_some() {
            state.values.into()
        } else {
            json!({})
        })
    }

    /// Returns once the run has ended.
    pub(crate) async fn cancel(&self, how: Cancel) -> ApiResult<()> {
        self.app.cancel(&self.key, &self.id, how).await?;
        Ok(())
    }

    /// Returns once the request is stored.
    pub(crate) async fn request_cancel(self, shared: &Shared, how: Cancel) -> ApiResult<()> {
        let ask = self.app.request_cancel(&self.key, &self.id, how);
        ask.await?;
        self.cancel_in_background(shared, how);
        Ok(())
    }

    /// A worker would see to a pending run only once it has room for it.
    pub(crate) fn cancel_in_background(self, shared: &Shared, how: Cancel) {
        shared.tasks.spawn(async move { self.cancel(how).await });
    }
}
