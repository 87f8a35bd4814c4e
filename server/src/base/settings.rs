//! What a server is told before it starts.

use std::{sync::Arc, time::Duration};

use axum::http::request::Parts;
use futures_util::future::BoxFuture;
use reqwest::Url;

use super::{refusal::ApiResult, user::User};

/// The most entries in a page, and the most ids or runs in one request.
pub(crate) const MAX_PAGE: usize = 1_000;
/// A run's metadata and context are stored with each of its checkpoints.
pub(crate) const MAX_RUN_METADATA_BYTES: usize = 64 << 10;
pub(crate) const MAX_RECURSION_LIMIT: usize = 100_000;
pub(crate) const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// How much a server takes on. Change it with [`Server::limits`](crate::Server::limits).
///
/// A run is also a 429 if its thread has as many unfinished runs as
/// [`App::with_max_queued_runs`](stategraph::App::with_max_queued_runs) allows.
///
/// These limits are fixed:
///
/// | What | Limit | Beyond it |
/// |---|---|---|
/// | The time to send a body | One minute | 408 |
/// | The nesting of a body | 128 levels | 422 |
/// | A page of results, or the ids or runs in one request | 1,000 | 422 |
/// | A run's `metadata` and `context` together | 64 KiB | 422 |
/// | A thread's metadata | 64 keys, of which the server uses five | 422 |
/// | A run's `recursion_limit` | 100,000 | 422 |
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// A larger request is a 413. The default is 15 MiB, which is also the most that a run can
    /// store.
    pub body_bytes: usize,
    /// How many streams and waits may be open on this server: 10,000. One more is a 429.
    pub open_streams: usize,
    /// How many of those one authenticated user may have: 1,000.
    pub open_streams_per_user: usize,
    /// How many runs of all servers may be pending or running: 10,000. One more is a 429. Other
    /// servers' runs are counted once a second.
    pub queued_runs: usize,
    /// How many runs this server carries out at once: 1,000. Further runs wait. With 0 it only
    /// takes requests, and leaves the runs to other servers.
    pub concurrent_runs: usize,
    /// How long running steps have to finish in a shutdown: 20 seconds.
    pub shutdown_grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: stategraph::limits::MAX_QUEUED_BYTES,
            open_streams: 10_000,
            open_streams_per_user: 1_000,
            queued_runs: 10_000,
            concurrent_runs: 1_000,
            shutdown_grace: Duration::from_secs(20),
        }
    }
}

pub(crate) type Authenticate = dyn Fn(Parts) -> BoxFuture<'static, ApiResult<User>> + Send + Sync;

#[derive(Default)]
pub(crate) struct Settings {
    pub(crate) limits: Limits,
    pub(crate) authenticate: Option<Arc<Authenticate>>,
    pub(crate) may_be_open: bool,
    /// Each as a browser sends it.
    pub(crate) origins: Vec<String>,
    /// In lower case, beside those of loopback.
    pub(crate) hosts: Vec<String>,
    pub(crate) webhook_targets: Vec<WebhookTarget>,
    pub(crate) shows_errors: bool,
    pub(crate) has_open_metrics: bool,
    pub(crate) has_ui: bool,
}

pub(crate) struct WebhookTarget {
    url: Url,
    takes_any_port: bool,
}

impl WebhookTarget {
    /// Reads a scheme and a host, with a port or with `:*` for any.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let without_port = text.strip_suffix(":*");
        Some(Self {
            url: origin(without_port.unwrap_or(text))?,
            takes_any_port: without_port.is_some(),
        })
    }

    pub(crate) fn admits(&self, url: &Url) -> bool {
        url.scheme() == self.url.scheme()
            && url.host() == self.url.host()
            && (self.takes_any_port || url.port() == self.url.port())
    }
}

/// Reads a URL that is only an origin on the web.
pub(crate) fn origin(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let is_bare = url.as_str() == url.origin().ascii_serialization() + "/";
    (is_bare && ["http", "https"].contains(&url.scheme()) && !text.contains('*')).then_some(url)
}
