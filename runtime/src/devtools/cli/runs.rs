//! `stategraph runs` and `stategraph cancel`.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    connect::DynCheckpointer,
    console::{Console, time},
    error::{CliError, CliResult, Exit},
};
use crate::{
    error::Error,
    storage::{
        catalog::{Catalog, run::RunStatus, unless_unsupported},
        checkpoint::ThreadId,
        record::call::RunKind,
        runs::{
            self,
            list::{RunInfo, RunQuery},
        },
    },
};

const PAGE_RUNS: usize = 256;

#[derive(Serialize)]
struct RunSummary<'a> {
    run: &'a str,
    thread: &'a str,
    app: &'a str,
    kind: RunKind,
    status: RunStatus,
    created_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    due_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ended_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    metadata: Map<String, Value>,
}

pub(super) async fn list(
    checkpointer: &DynCheckpointer,
    mut query: RunQuery,
    console: &mut Console,
) -> CliResult {
    if !console.is_json {
        console
            .line("STATUS       CREATED               DUE                   GRAPH  THREAD  RUN")?;
    }
    let catalog = Catalog::new(checkpointer.clone());
    let mut remaining = query.limit.unwrap_or(usize::MAX);
    while remaining > 0 {
        query.limit = Some(remaining.min(PAGE_RUNS));
        let page = unless_unsupported(runs::list::list(&catalog, &query).await)?;
        let Some(last) = page.last() else { break };
        query.after = Some(last.cursor().to_owned());
        remaining -= page.len();
        for run in &page {
            print(run, console)?;
        }
    }
    Ok(())
}

fn print(run: &RunInfo, console: &mut Console) -> CliResult {
    let summary = RunSummary {
        run: run.id(),
        thread: run.thread_id(),
        app: run.app(),
        kind: run.kind(),
        status: run.status(),
        created_at: time(run.created_at()),
        due_at: run.due_at().map(time),
        ended_at: run.ended_at().map(time),
        error: run.error().map(|error| error.to_string()),
        metadata: run.metadata(),
    };
    let RunSummary {
        status,
        created_at,
        app,
        thread,
        run: id,
        ..
    } = &summary;
    let due = summary.due_at.as_deref().unwrap_or("-");
    let mut text = format!("{status:11}  {created_at:20}  {due:20}  {app}  {thread:?}  {id:?}");
    if let Some(error) = summary
        .error
        .as_ref()
        .filter(|_| *status == RunStatus::Failed)
    {
        text += &format!("  {error}");
    }
    console.json_or_line(&summary, &text)
}

pub(super) async fn cancel(
    checkpointer: &DynCheckpointer,
    thread: &ThreadId,
    id: &str,
    rolls_back: bool,
    console: &mut Console,
) -> CliResult {
    let catalog = Catalog::new(checkpointer.clone());
    let on_thread = |error: Error| error.on_thread(thread.as_str());
    let mut run = runs::find(&catalog, thread, id).await.map_err(on_thread)?;
    if run.end().is_none() {
        if rolls_back {
            console.confirm(&format!(
                "Remove the run {id:?} with its input and checkpoints?"
            ))?;
        }
        run = runs::cancel::cancel(&catalog, thread, id, rolls_back)
            .await
            .map_err(on_thread)?;
    }
    let status = run.status();
    let summary = json!({ "run": id, "thread": thread.as_str(), "status": status });
    let words = status.name().replace('_', " ");
    console.json_or_line(&summary, &format!("The run {id:?} is {words}."))?;
    if matches!(status, RunStatus::Cancelled | RunStatus::RolledBack) {
        return Ok(());
    }
    Err(CliError::new(
        Exit::Refused,
        "the run had ended before it could be cancelled",
    ))
}
