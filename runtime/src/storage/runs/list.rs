//! Lists runs, newest first.

use std::{collections::HashMap, time::SystemTime};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::standing::Standing;
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{
            Catalog,
            pages::RowPages,
            row::Found,
            run::{RunStatus, Stage, StoredRun},
            tags,
        },
        checkpoint::{ThreadId, rows::FoundRow},
        record::{
            call::{RunKind, RunOutcome, RunReport, StoredError},
            metadata,
        },
    },
    util::clock,
};

/// A run as it stood when it was read. It serializes as `{"id", "thread", "app", "kind", "status",
/// "created_ms", "metadata"}`, with `"due_ms"`, `"ended_ms"` and `"error"` where it has them. Later
/// releases may add keys.
#[derive(Clone, Debug)]
pub struct RunInfo {
    thread: ThreadId,
    status: RunStatus,
    /// It has no request, which may be large.
    run: StoredRun,
    cursor: String,
}

impl RunInfo {
    pub(crate) fn new(thread: &ThreadId, run: &StoredRun, has_begun: bool) -> Self {
        let status = match run.status() {
            RunStatus::Queued if has_begun => RunStatus::Running,
            status => status,
        };
        Self {
            thread: thread.clone(),
            status,
            cursor: run.place(thread),
            run: StoredRun {
                id: run.id.clone(),
                graph: run.graph.clone(),
                metadata: run.metadata.clone(),
                options: run.options.clone(),
                stage: run.stage.clone(),
                request: None,
                ..*run
            },
        }
    }

    /// Reads from the log whether the run has begun, if its row cannot tell.
    pub(crate) async fn read(
        catalog: &Catalog,
        thread: &ThreadId,
        run: &StoredRun,
    ) -> Result<Self, Error> {
        let is_open = run.status() == RunStatus::Queued;
        let has_begun = is_open && last_run(catalog, thread).await?.as_ref() == Some(&run.id);
        Ok(Self::new(thread, run, has_begun))
    }

    /// The run's id, which is its call id if it was given one. It is empty for a run whose row
    /// cannot be read, which is listed as failed with that error.
    pub fn id(&self) -> &str {
        &self.run.id
    }

    /// The id of its thread.
    pub fn thread_id(&self) -> &str {
        self.thread.as_str()
    }

    /// The [name](crate::App::with_name) of its app, or else that of the graph's type.
    pub fn app(&self) -> &str {
        &self.run.graph
    }

    /// Its number among the runs of its thread, from 1, in the order in which they were stored. The
    /// count starts again once all of them have expired.
    pub fn number(&self) -> u64 {
        self.run.position
    }

    /// What it does.
    pub fn kind(&self) -> RunKind {
        self.run.kind
    }

    /// Where it stands.
    pub fn status(&self) -> RunStatus {
        self.status
    }

    /// What its call was given with [`metadata`](crate::ThreadRun::metadata).
    pub fn metadata(&self) -> Map<String, Value> {
        metadata::of_user(self.run.metadata.as_deref())
    }

    /// When it was queued. A direct call counts from when it first slept or ended.
    pub fn created_at(&self) -> SystemTime {
        clock::from_ms(self.run.created_micros / 1_000)
    }

    /// From when on a queued run may begin, or when a sleeping one wakes.
    pub fn due_at(&self) -> Option<SystemTime> {
        match (self.status, &self.run.stage) {
            (RunStatus::Queued, _) => Some(clock::from_ms(self.run.ready_ms)),
            (_, Stage::Sleeping { until_ms }) => Some(clock::from_ms(*until_ms)),
            _ => None,
        }
    }

    /// When it ended.
    pub fn ended_at(&self) -> Option<SystemTime> {
        self.run.end().map(|end| clock::from_ms(end.ended_ms))
    }

    /// The error of a run that failed or was cancelled. It has the kind, the node and the first
    /// 2,000 bytes of the message, but no cause to downcast.
    pub fn error(&self) -> Option<Error> {
        Some(self.run.error()?.on_thread(self.thread_id()))
    }

    /// What to pass to [`RunList::after`](crate::RunList::after) for the runs after this one.
    pub fn cursor(&self) -> &str {
        &self.cursor
    }
}

impl Serialize for RunInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename = "RunInfo")]
        struct Fields<'a> {
            id: &'a str,
            thread: &'a str,
            app: &'a str,
            kind: RunKind,
            status: RunStatus,
            created_ms: u64,
            metadata: Map<String, Value>,
            #[serde(skip_serializing_if = "Option::is_none")]
            due_ms: Option<u64>,
            #[serde(skip_serializing_if = "Option::is_none")]
            ended_ms: Option<u64>,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<String>,
        }
        let fields = Fields {
            id: self.id(),
            thread: self.thread_id(),
            app: self.app(),
            kind: self.kind(),
            status: self.status,
            created_ms: clock::to_ms(self.created_at()),
            metadata: self.metadata(),
            due_ms: self.due_at().map(clock::to_ms),
            ended_ms: self.ended_at().map(clock::to_ms),
            error: self.run.error().map(|error| error.to_string()),
        };
        fields.serialize(serializer)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RunQuery {
    pub(crate) thread: Option<ThreadId>,
    pub(crate) app: Option<String>,
    pub(crate) status: Option<RunStatus>,
    pub(crate) after: Option<String>,
    pub(crate) limit: Option<usize>,
}

pub(crate) async fn list(catalog: &Catalog, query: &RunQuery) -> Result<Vec<RunInfo>, Error> {
    let limit = query.limit.unwrap_or(usize::MAX);
    let mut pages = pages(query, limit)?;
    let now_ms = catalog.clock.now_ms();
    let mut last_runs = HashMap::new();
    let mut runs = Vec::new();
    while runs.len() < limit
        && let page = pages.next(&*catalog.db).await?
        && !page.is_empty()
    {
        for row in page {
            let (thread, _) = tags::split_key(&row.key)?;
            let run = match Found::<StoredRun>::decode(&row) {
                Ok(run) => run.content,
                Err(error) if error.kind() == ErrorKind::Decode => {
                    runs.push(damaged(catalog, query, &thread, &row, &error));
                    continue;
                }
                Err(error) => return Err(error),
            };
            if run.has_expired(now_ms)
                || run.is_deleted
                || query.app.as_ref().is_some_and(|app| *app != run.graph)
            {
                continue;
            }
            if run.status() == RunStatus::Queued && !last_runs.contains_key(&thread) {
                last_runs.insert(thread.clone(), last_run(catalog, &thread).await?);
            }
            let has_begun = last_runs.get(&thread).and_then(Option::as_ref) == Some(&run.id);
            let info = RunInfo::new(&thread, &run, has_begun);
            if query.status.is_none_or(|status| status == info.status) {
                runs.push(info);
            }
        }
    }
    runs.truncate(limit);
    Ok(runs)
}

fn pages(query: &RunQuery, limit: usize) -> Result<RowPages, Error> {
    let mut after = query.after.as_deref();
    after.map(tags::check_cursor).transpose()?;
    let lists = match (&query.thread, query.status) {
        (Some(thread), _) => {
            // A cursor ends with the run's place in its thread.
            after = after.and_then(|cursor| cursor.get(cursor.len() - tags::NUMBER..));
            vec![tags::of_thread(tags::RUNS, thread)]
        }
        (None, Some(RunStatus::Running)) => vec![tags::runs_in(RunStatus::Queued.name())],
        (None, Some(status)) => vec![tags::runs_in(status.name())],
        // A run moves on through these lists, so it is not missed between the reads of two.
        (None, None) => {
            let stored = RunStatus::ALL
                .into_iter()
                .filter(|status| *status != RunStatus::Running);
            stored.map(|status| tags::runs_in(status.name())).collect()
        }
    };
    Ok(RowPages::new(lists, limit).with_bytes().after(after))
}

/// The id of the run that the thread's log ends with. A log that cannot be read tells of none.
async fn last_run(catalog: &Catalog, thread: &ThreadId) -> Result<Option<String>, Error> {
    match Standing::read(&*catalog.db, thread).await {
        Err(error) if error.kind() == ErrorKind::Storage => Err(error),
        standing => Ok(standing
            .ok()
            .flatten()
            .and_then(|standing| Some(standing.header.run?.id))),
    }
}

/// The entry for a row that cannot be read.
fn damaged(
    catalog: &Catalog,
    query: &RunQuery,
    thread: &ThreadId,
    row: &FoundRow,
    error: &Error,
) -> RunInfo {
    let mut run = StoredRun::new(String::new(), String::new(), RunKind::Input, 0);
    let report = RunReport {
        end: Some(catalog.end_with(RunOutcome::Failed(StoredError::new(error)))),
        ..RunReport::default()
    };
    run.stage = Stage::Ended { report, last: None };
    let mut info = RunInfo::new(thread, &run, false);
    info.cursor = match query.thread {
        Some(_) => tags::number(0) + &row.tag,
        None => row.tag.clone(),
    };
    info
}
