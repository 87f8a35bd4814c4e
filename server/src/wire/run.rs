//! A stored run as clients know it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stategraph::{Error, ErrorKind, RunInfo, RunStatus};

use super::{Object, mode::Mode, run_request::Strategy, shown_metadata, time};
use crate::base::user::public_id;

/// The key of a run's metadata that holds its [`RunOptions`].
pub(crate) const OPTIONS_KEY: &str = "stategraph.server";

pub(crate) const HIDDEN_ERROR: &str = "the run failed; the server's log says why";

/// What the server remembers of a run beside what the queue does. This is a stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunOptions {
    pub(crate) strategy: Strategy,
    pub(crate) modes: Vec<Mode>,
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) subgraphs: bool,
    /// Whether the command protocol has started it.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) is_command: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) has_webhook: bool,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl RunOptions {
    /// A run that other code has queued has the default.
    pub(crate) fn of(metadata: &Object) -> Self {
        let options = metadata.get(OPTIONS_KEY).map(Self::deserialize);
        options.and_then(Result::ok).unwrap_or_else(|| Self {
            modes: vec![Mode::Values],
            ..Self::default()
        })
    }
}

pub(crate) const STATUSES: [&str; 6] = [
    "pending",
    "running",
    "success",
    "error",
    "timeout",
    "interrupted",
];

pub(crate) fn status(run: &RunInfo) -> &'static str {
    match run.status() {
        RunStatus::Queued => "pending",
        RunStatus::Done | RunStatus::Paused => "success",
        RunStatus::Failed => "error",
        status if status.has_ended() => "interrupted",
        _ => "running",
    }
}

/// A run that was rolled back is gone for clients.
pub(crate) fn is_shown(run: &RunInfo) -> bool {
    run.status() != RunStatus::RolledBack
}

pub(crate) fn json(run: &RunInfo) -> Value {
    let stored = run.metadata();
    let options = RunOptions::of(&stored);
    let mut metadata = shown_metadata(stored);
    let assistant = metadata.get("assistant_id").cloned();
    metadata.remove("run_id");
    json!({
        "run_id": run.id(),
        "thread_id": public_id(run.thread_id()),
        "assistant_id": assistant.unwrap_or_else(|| run.app().into()),
        "status": status(run),
        "metadata": metadata,
        "multitask_strategy": options.strategy,
        "created_at": time(run.created_at()),
        "updated_at": time(run.ended_at().unwrap_or(run.created_at())),
    })
}

/// The kind and the text of a failed run's error.
pub(crate) fn failure(run: &RunInfo, shows_errors: bool) -> Option<Value> {
    let error = run.error().filter(|_| run.status() == RunStatus::Failed)?;
    Some(error_json(&error, shows_errors))
}

pub(crate) fn error_json(error: &Error, shows_errors: bool) -> Value {
    let text = error_text(error, shows_errors);
    // Clients know two of them by LangGraph's names.
    let (kind, text) = match error.kind() {
        ErrorKind::RecursionLimit => ("GraphRecursionError".into(), text),
        ErrorKind::UnknownThread if error.node().is_none() => (
            "EmptyInputError".into(),
            "the thread has nothing to go on with; send an `input`".into(),
        ),
        kind => (format!("{kind:?}"), text),
    };
    json!({ "error": kind, "message": text })
}

/// Only errors that are about the client's own request are safe to show unasked.
fn error_text(error: &Error, shows_errors: bool) -> String {
    use ErrorKind as Kind;
    let is_about_request = matches!(
        error.kind(),
        Kind::RecursionLimit
            | Kind::UnknownQuestion
            | Kind::UnknownCheckpoint
            | Kind::InvalidInput
            | Kind::MissingInput
            | Kind::WrongApp
    );
    if shows_errors || (is_about_request && error.node().is_none()) {
        error.message()
    } else {
        HIDDEN_ERROR.into()
    }
}
