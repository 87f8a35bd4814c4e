//! A server that has started, and how it ends.

use std::{fmt, io, sync::Arc, time::Duration};

use axum::{Router, http::StatusCode, serve::ListenerExt};
use tokio::{net::TcpListener, signal, task::JoinHandle, time::timeout};

use crate::{
    base::{error::Error, refusal::Refusal, shared::Shared},
    routes, upkeep,
};

/// How long requests and chores have to end once the runs are handed over.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// A started [`Server`](crate::Server). Dropping this stops nothing.
///
/// ```no_run
/// use stategraph_server::{Server, axum};
///
/// # async fn nest(server: Server) -> Result<(), stategraph_server::Error> {
/// let service = server.start().await?;
/// let routes = axum::Router::new().nest("/agents", service.router()).into_make_service();
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
/// let shutdown = async {
///     _ = tokio::signal::ctrl_c().await;
///     _ = service.shut_down().await;
/// };
/// axum::serve(listener, routes).with_graceful_shutdown(shutdown).await?;
/// # Ok(()) }
/// ```
pub struct Service {
    shared: Arc<Shared>,
    work: JoinHandle<Result<(), stategraph::Error>>,
}

impl Service {
    pub(crate) fn start(shared: Arc<Shared>) -> Self {
        let work = tokio::spawn(work(shared.clone()));
        Self { shared, work }
    }

    /// The protocol's routes, to serve or to nest under a path.
    pub fn router<S>(&self) -> Router<S>
    where
        S: Clone + Send + Sync + 'static,
    {
        routes::router(self.shared.clone())
    }

    /// What `/metrics` has, for a route or a port of your own.
    pub fn metrics(&self) -> String {
        self.shared.metrics.text()
    }

    /// Makes `/ready` fail, lets the running steps finish, and leaves the rest of their runs to
    /// other servers. It then breaks off the open streams, whose clients come back to another
    /// server.
    ///
    /// # Errors
    /// If the worker had failed.
    pub async fn shut_down(self) -> Result<(), Error> {
        let Self { shared, work } = self;
        shared.stopping.cancel();
        let ended = work.await;
        shared.closing.cancel();
        shared.tasks.close();
        _ = timeout(DRAIN_TIMEOUT, shared.tasks.wait()).await;
        Ok(ended.map_err(io::Error::other)??)
    }

    pub(crate) async fn serve(
        self,
        listener: TcpListener,
        shutdown: impl Future,
    ) -> Result<(), Error> {
        // An event must not wait for the next.
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let unknown = async || Refusal::new(StatusCode::NOT_FOUND, "there is no such route");
        // A bare router would be copied for every connection.
        let routes = self.router().fallback(unknown).into_make_service();
        let serving = axum::serve(listener, routes);
        let closing = self.shared.closing.clone().cancelled_owned();
        let mut serving = tokio::spawn(serving.with_graceful_shutdown(closing).into_future());
        tokio::select! {
            _ = shutdown => {}
            () = self.shared.stopping.cancelled() => {}
        }
        let ended = self.shut_down().await;
        // A client that does not read must not keep the process alive.
        if timeout(DRAIN_TIMEOUT, &mut serving).await.is_err() {
            serving.abort();
        }
        ended
    }
}

async fn work(shared: Arc<Shared>) -> Result<(), stategraph::Error> {
    let stopping = || shared.stopping.clone().cancelled_owned();
    let runs = async {
        let Some(worker) = upkeep::worker(&shared) else {
            return Ok(());
        };
        let ended = worker.run_until(stopping()).await;
        // A server whose worker has ended is not to be sent requests.
        shared.stopping.cancel();
        ended
    };
    let chores = async {
        tokio::select! {
            () = stopping() => {}
            () = upkeep::attend_to_what_is_due(&shared) => {}
            () = upkeep::count_queued_runs(&shared) => {}
        }
    };
    tokio::join!(runs, chores).0
}

/// Ends on Ctrl-C or `SIGTERM`.
pub(crate) fn termination() -> io::Result<impl Future> {
    #[cfg(unix)]
    let mut terminate = signal::unix::signal(signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = signal::windows::ctrl_shutdown()?;
    Ok(async move {
        tokio::select! {
            _ = signal::ctrl_c() => {}
            _ = terminate.recv() => {}
        }
    })
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graphs = self.shared.apps.keys();
        f.debug_struct("Service")
            .field("graphs", &graphs)
            .finish_non_exhaustive()
    }
}
