//! The query for stored runs.

use std::{fmt, sync::Arc};

use crate::{
    error::Error,
    storage::{
        catalog::{Catalog, run::RunStatus},
        checkpoint::ThreadId,
        runs::list::{RunInfo, RunQuery, list},
    },
    util::future::BoxFuture,
};

/// Stored runs, from [`App::runs`](crate::App::runs) or [`Thread::runs`](crate::Thread::runs). Await
/// it for them, newest first.
///
#[doc = super::example::post!()]
/// let app = Post::new().with_checkpointer(Memory::new());
/// let run = app.thread("a").invoke(Letter::update()).enqueue().await?;
/// let queued = app.runs().status(stategraph::RunStatus::Queued).limit(20).await?;
/// assert_eq!((queued[0].thread_id(), queued[0].id()), ("a", run.id()));
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use = "a query does nothing until it is awaited"]
pub struct RunList {
    catalog: Arc<Catalog>,
    /// It is not validated until the query is awaited.
    thread: Option<String>,
    query: RunQuery,
}

impl RunList {
    pub(super) fn new(catalog: Arc<Catalog>, thread: Option<String>) -> Self {
        let query = RunQuery {
            app: catalog.name.clone(),
            ..RunQuery::default()
        };
        Self {
            catalog,
            thread,
            query,
        }
    }

    /// Only those with this status.
    pub fn status(mut self, status: RunStatus) -> Self {
        self.query.status = Some(status);
        self
    }

    /// Those of the app with this [name](RunInfo::app), in place of this app's.
    pub fn app(mut self, name: impl Into<String>) -> Self {
        self.query.app = Some(name.into());
        self
    }

    /// Those of all apps.
    pub fn all_apps(mut self) -> Self {
        self.query.app = None;
        self
    }

    /// Returns at most this many runs.
    pub fn limit(mut self, runs: usize) -> Self {
        self.query.limit = Some(runs);
        self
    }

    /// Only those after the one with this [`cursor`](RunInfo::cursor). Pass that of the last of a
    /// page to get the next.
    pub fn after(mut self, cursor: impl AsRef<str>) -> Self {
        self.query.after = Some(cursor.as_ref().to_owned()).filter(|cursor| !cursor.is_empty());
        self
    }
}

impl IntoFuture for RunList {
    type Output = Result<Vec<RunInfo>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(mut self) -> Self::IntoFuture {
        Box::pin(async move {
            self.query.thread = self.thread.as_deref().map(ThreadId::new).transpose()?;
            list(&self.catalog, &self.query).await
        })
    }
}

impl fmt::Debug for RunList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunList")
            .field("thread", &self.thread)
            .field("query", &self.query)
            .finish_non_exhaustive()
    }
}
