//! The query for a thread's checkpoints.

use std::fmt;

use super::{CheckpointId, Snapshot, thread_ref::ThreadRef};
use crate::{
    engine::{graph::Graph, thread::history::HistoryFilter},
    error::Error,
    storage::record::Source,
    util::future::BoxFuture,
};

/// A thread's checkpoints, from [`Thread::history`](crate::Thread::history). Await it for the
/// snapshots, newest first.
///
/// A snapshot gets its own copy of the state when its values are first read. So walk a long history
/// by value, as `for snapshot in history` does, and only one copy lives at a time.
#[must_use = "a query does nothing until it is awaited"]
pub struct History<G: Graph> {
    target: ThreadRef<G::State, G::Context>,
    filter: HistoryFilter,
}

impl<G: Graph> History<G> {
    pub(super) fn new(target: ThreadRef<G::State, G::Context>) -> Self {
        let filter = HistoryFilter::default();
        Self { target, filter }
    }

    /// Returns at most this many checkpoints.
    pub fn limit(mut self, checkpoints: usize) -> Self {
        self.filter.limit = Some(checkpoints);
        self
    }

    /// Only those made before this one. Pass the last of a page to get the next.
    pub fn before(mut self, checkpoint: CheckpointId) -> Self {
        self.filter.before = Some(checkpoint.0);
        self
    }

    /// Only those from this source.
    pub fn source(mut self, source: Source) -> Self {
        self.filter.source = Some(source);
        self
    }

    /// Only those whose call had this [`metadata`](crate::ThreadRun::metadata). If this is called
    /// several times, all the entries must match.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.filter.metadata.insert(key.into(), value.into());
        self
    }
}

impl<G: Graph> IntoFuture for History<G> {
    type Output = Result<Vec<Snapshot<G>>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let views = self.target.history(self.filter);
        Box::pin(async { views.await?.into_iter().map(Snapshot::new).collect() })
    }
}

impl<G: Graph> fmt::Debug for History<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("History").field(&self.filter).finish()
    }
}
