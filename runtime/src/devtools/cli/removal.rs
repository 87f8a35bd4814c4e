//! `stategraph prune` and `stategraph delete`.

use serde_json::{Value, json};

use super::{
    args::ThreadFilter,
    connect::{DynCheckpointer, find_head},
    console::{Console, ProgressLine, counted, report_errors},
    error::{CliError, CliResult, Exit},
};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{Catalog, unless_unsupported},
        checkpoint::{Head, Status, ThreadId},
        runs::removal,
        upkeep::{self, Report},
    },
};

/// The threads to work on, found before anything is asked or changed.
#[derive(Default)]
struct Selection {
    /// A thread has no head here if its head is damaged or lost.
    threads: Vec<(ThreadId, Option<Head>)>,
    /// Whether the user named the threads one by one. If so, skipping one fails the command.
    are_named: bool,
    /// The errors of the heads that the filter could not read. Those threads are left alone: only a
    /// named thread is worked on without a head.
    unreadable: Vec<Error>,
}

impl Selection {
    /// Selects the `named` threads, or those that pass `filter` if none is named.
    async fn find(
        checkpointer: &DynCheckpointer,
        mut named: Vec<ThreadId>,
        filter: ThreadFilter,
    ) -> CliResult<Self> {
        let mut selection = Self::default();
        if named.is_empty() {
            let add = async |thread, head| {
                selection.threads.push((thread, Some(head)));
                Ok(true)
            };
            selection.unreadable = filter
                .scan(checkpointer, None, ProgressLine::new(), add)
                .await?;
            return Ok(selection);
        }
        selection.are_named = true;
        named.sort();
        named.dedup();
        for thread in named {
            let head = match find_head(checkpointer, &thread).await {
                Err(error) if error.kind() == ErrorKind::Decode => None,
                Err(error) if error.kind() == ErrorKind::UnknownThread => {
                    // A thread whose first run is still queued has no head.
                    let catalog = Catalog::new(checkpointer.clone());
                    if unless_unsupported(catalog.open_runs(&thread).await)?.is_empty() {
                        return Err(error.into());
                    }
                    None
                }
                head => Some(head?),
            };
            selection.threads.push((thread, head));
        }
        Ok(selection)
    }

    /// Asks the user to agree. `question` words the question, given a description of the threads.
    fn confirm(&self, console: &Console, question: impl Fn(String) -> String) -> CliResult {
        let mut which = match &self.threads[..] {
            [] => return Ok(()),
            [(thread, _)] => format!("the thread {:?}", thread.as_str()),
            several => counted(several.len(), "thread"),
        };
        let warnings = [
            (Some(Status::Waiting), "waiting for an answer"),
            (None, "only queued, damaged, or stored by a later release"),
        ];
        for (status, what) in warnings {
            let count = self
                .threads
                .iter()
                .filter(|(_, head)| head.map(|head| head.status) == status)
                .count();
            if count > 0 {
                which += &format!(" ({count} {what})");
            }
        }
        console.confirm(&question(which))
    }

    /// Does `work` to each thread. `work` says whether it changed the thread, and `verb` is for the
    /// progress line.
    async fn each(
        &self,
        checkpointer: &DynCheckpointer,
        verb: &str,
        mut work: impl AsyncFnMut(&ThreadId, Option<Head>) -> Result<bool, Error>,
    ) -> Result<Report, Error> {
        let mut report = Report::default();
        let progress = ProgressLine::new();
        for error in &self.unreadable {
            report.count(Err(error.clone()));
        }
        let total = self.threads.len();
        for (number, (thread, head)) in (1..).zip(&self.threads) {
            progress.show(format_args!("{verb} thread {number} of {total}"));
            let result = work(thread, *head).await;
            report.count_or_stop(checkpointer, thread, result).await?;
        }
        Ok(report)
    }

    /// Prints the result: `text`, or with `--json`, `summary`, each with the skipped threads added.
    /// Fails if a thread failed, or if a named thread was skipped because a call was running on it.
    /// Those failures come before one of printing.
    fn finish(
        &self,
        report: &Report,
        mut summary: Value,
        mut text: String,
        console: &mut Console,
    ) -> CliResult {
        let busy = counted(report.skipped(), "thread");
        if report.skipped() > 0 {
            text += &format!(" Left {busy} in use alone.");
        }
        summary["skipped"] = report.skipped().into();
        summary["failed"] = report.errors().len().into();
        let printed = console.json_or_line(&summary, &text);
        report_errors(report.errors())?;
        if self.are_named && report.skipped() > 0 {
            let message = format!("a call had {busy}; try again later");
            return Err(CliError::new(Exit::Refused, message));
        }
        printed
    }
}

/// Prunes the `named` threads, or all threads if none is named.
pub(super) async fn prune(
    checkpointer: &DynCheckpointer,
    named: Vec<ThreadId>,
    keep: usize,
    console: &mut Console,
) -> CliResult {
    let selection = Selection::find(checkpointer, named, ThreadFilter::default()).await?;
    selection.confirm(console, |which| {
        format!("Prune {which} to the last {}?", counted(keep, "checkpoint"))
    })?;
    let catalog = Catalog::new(checkpointer.clone());
    let mut records = 0;
    let prune = async |thread: &ThreadId, _| {
        let removed = upkeep::prune(&catalog, thread, keep, None).await?;
        records += removed;
        Ok(removed > 0)
    };
    let report = selection.each(checkpointer, "pruning", prune).await?;

    let text = format!(
        "Removed {} from {}.",
        counted(records, "record"),
        counted(report.changed(), "thread")
    );
    let summary = json!({ "pruned": report.changed(), "records": records });
    selection.finish(&report, summary, text, console)
}

/// Deletes the `named` threads, or those that pass `filter` if none is named.
pub(super) async fn delete(
    checkpointer: &DynCheckpointer,
    named: Vec<ThreadId>,
    filter: ThreadFilter,
    console: &mut Console,
) -> CliResult {
    let selection = Selection::find(checkpointer, named, filter).await?;
    selection.confirm(console, |which| format!("Delete {which} with all history?"))?;
    let catalog = Catalog::new(checkpointer.clone());
    let delete = async |thread: &ThreadId, head| match head {
        Some(head) if !selection.are_named => {
            upkeep::expire(&catalog, thread, head).await.map(|()| true)
        }
        _ => delete_named(&catalog, thread, head).await,
    };
    let report = selection.each(checkpointer, "deleting", delete).await?;
    let text = format!("Deleted {}.", counted(report.changed(), "thread"));
    let summary = json!({ "deleted": report.changed() });
    selection.finish(&report, summary, text, console)
}

/// Deletes a thread with all its runs, unless it has changed since it was selected with `head`. Says
/// whether it did.
async fn delete_named(
    catalog: &Catalog,
    thread: &ThreadId,
    head: Option<Head>,
) -> Result<bool, Error> {
    if let Some(head) = head {
        upkeep::delete_unchanged(catalog, thread, head).await?;
        unless_unsupported(removal::delete_runs(catalog, thread).await)?;
        return Ok(true);
    }
    // The head was damaged or missing, but that may have changed while the user was asked.
    match catalog.db.head(thread).await {
        Ok(Some(_)) => Err(upkeep::changed_meanwhile()),
        Err(error) if error.kind() != ErrorKind::Decode => Err(error),
        _ => removal::delete_thread(catalog, thread).await,
    }
}
