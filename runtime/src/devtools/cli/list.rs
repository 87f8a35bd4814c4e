//! `stategraph list`.

use std::time::SystemTime;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    args::ThreadFilter,
    connect::DynCheckpointer,
    console::{Console, ProgressLine, report_errors, time},
    error::CliResult,
};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{Catalog, card::Card, unless_unsupported},
        checkpoint::{Head, Status, ThreadId},
        listing::{ListPages, Listed, ThreadQuery},
        log::stops::read_stop,
        record::mark::StopReason,
        upkeep::is_idle,
    },
};

/// What `list` and `show` both say of a thread.
#[derive(Serialize)]
pub(super) struct ThreadSummary<'a> {
    pub(super) thread: &'a str,
    pub(super) status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stop_reason: Option<StopReason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stop_message: Option<String>,
    pub(super) updated_at: String,
    records: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) app: Option<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub(super) thread_metadata: Map<String, Value>,
}

impl<'a> ThreadSummary<'a> {
    pub(super) async fn read(
        checkpointer: &DynCheckpointer,
        thread: &'a ThreadId,
        head: Head,
    ) -> Result<Self, Error> {
        let stop = read_stop(checkpointer, thread, head).await?;
        // A list needs no key, so a card that cannot be read is left out.
        let card = match unless_unsupported(Catalog::new(checkpointer.clone()).card(thread).await) {
            Err(error) if error.kind() == ErrorKind::Storage => return Err(error),
            card => card.ok().flatten().map(|card| card.content),
        };
        let end = head.version.sequence.saturating_add(1);
        Ok(Self {
            thread: thread.as_str(),
            status: head.status,
            stop_reason: stop.reason,
            stop_message: stop.message,
            updated_at: time(head.updated_at),
            records: end.saturating_sub(head.first),
            thread_metadata: card
                .as_ref()
                .map(Card::decoded_metadata)
                .unwrap_or_default(),
            app: card.and_then(|card| card.name),
        })
    }
}

impl ThreadFilter {
    /// Calls `each` for the threads that pass the filter, until it returns `false`. Returns the
    /// errors of heads that cannot be read.
    pub(super) async fn scan(
        self,
        checkpointer: &DynCheckpointer,
        after: Option<ThreadId>,
        progress: ProgressLine,
        mut each: impl AsyncFnMut(ThreadId, Head) -> CliResult<bool>,
    ) -> CliResult<Vec<Error>> {
        let catalog = Catalog::new(checkpointer.clone());
        let query = ThreadQuery {
            app: self.app,
            metadata: self.metadata,
            status: self.status,
            after: after.map(|thread| thread.to_string()),
            ..ThreadQuery::default()
        };
        let mut pages = ListPages::new(&catalog, &query)?;
        let idle = self.idle.unwrap_or_default();
        let now = SystemTime::now();
        let mut seen = 0;
        let mut damaged = Vec::new();
        while let Some(page) = pages.next().await? {
            seen += page.len();
            progress.show(format_args!("looked at {seen} threads"));
            for Listed { thread, head, .. } in page {
                match head {
                    Ok(head) => {
                        if is_idle(head, idle, now) && !each(thread, head).await? {
                            return Ok(damaged);
                        }
                    }
                    Err(error) => damaged.push(error),
                }
            }
        }
        Ok(damaged)
    }
}

pub(super) async fn list(
    checkpointer: &DynCheckpointer,
    filter: ThreadFilter,
    after: Option<ThreadId>,
    limit: Option<usize>,
    console: &mut Console,
) -> CliResult {
    if !console.is_json {
        console.line("STATUS     REASON       UPDATED               RECORDS  THREAD")?;
    }
    let mut remaining = limit.unwrap_or(usize::MAX);
    if remaining == 0 {
        return Ok(());
    }
    let print = async |thread: ThreadId, head| {
        let summary = ThreadSummary::read(checkpointer, &thread, head).await?;
        let reason = summary
            .stop_reason
            .map_or("-".into(), |reason| reason.to_string());

        // An id is quoted if it starts or ends with white space, which would not be seen.
        let id = if summary.thread.trim() == summary.thread {
            thread.to_string()
        } else {
            format!("{:?}", summary.thread)
        };
        let text = format!(
            "{:9}  {reason:11}  {:20}  {:7}  {id}",
            summary.status.name(),
            summary.updated_at,
            summary.records
        );
        console.json_or_line(&summary, &text)?;
        remaining -= 1;
        Ok(remaining > 0)
    };
    let progress = ProgressLine::beside_output();
    let damaged = filter.scan(checkpointer, after, progress, print).await?;
    report_errors(&damaged)
}
