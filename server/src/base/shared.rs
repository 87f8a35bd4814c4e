//! What all requests and background tasks of a server share.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use axum::http::StatusCode;
use stategraph::{
    documents::Documents,
    json::{Directory, JsonApp},
    prelude::StoreHandle,
};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    load::OpenStreams,
    metrics::Metrics,
    refusal::{ApiResult, Refusal},
    settings::Settings,
};

pub(crate) struct Shared {
    pub(crate) settings: Settings,
    pub(crate) apps: BTreeMap<String, JsonApp>,
    pub(crate) directory: Directory,
    pub(crate) documents: Documents,
    pub(crate) store: StoreHandle,
    pub(crate) http: reqwest::Client,
    pub(crate) metrics: Metrics,
    pub(crate) open_streams: Arc<OpenStreams>,
    pub(crate) new_runs: NewRuns,
    /// The work that a shutdown waits for.
    pub(crate) tasks: TaskTracker,
    /// The shutdown has begun.
    pub(crate) stopping: CancellationToken,
    /// The runs are handed over, so streams are to end.
    pub(crate) closing: CancellationToken,
}

impl Shared {
    /// The app of a graph that something stored belongs to.
    pub(crate) fn app(&self, graph: &str) -> ApiResult<&JsonApp> {
        self.apps.get(graph).ok_or_else(|| {
            let detail =
                format!("it belongs to the graph {graph:?}, which this server does not have");
            Refusal::new(StatusCode::CONFLICT, detail)
        })
    }
}

/// Wakes those who follow a thread when this server has stored a run there. Threads share a few
/// channels, so that nothing has to be cleaned up, and a stray wake-up only costs a look.
pub(crate) struct NewRuns {
    channels: Vec<watch::Sender<()>>,
    hasher: RandomState,
}

impl NewRuns {
    pub(crate) fn new() -> Self {
        Self {
            channels: (0..4_096).map(|_| watch::Sender::default()).collect(),
            hasher: RandomState::new(),
        }
    }

    pub(crate) fn of(&self, thread: &str) -> &watch::Sender<()> {
        &self.channels[self.hasher.hash_one(thread) as usize % self.channels.len()]
    }
}
