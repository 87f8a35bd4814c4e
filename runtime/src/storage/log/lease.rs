//! Keeps a call's claim on its thread alive, and ends it if the call is dropped.
//!
//! A node may block the caller's runtime, so with our own backends this work is done on the
//! [background](crate::util::background) thread. A user's checkpointer may block, or depend on its
//! runtime, so its work stays on the caller's.

use std::{
    future::{pending, poll_fn},
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::{runtime::Handle, sync::Notify, task::JoinHandle, time::sleep};

use super::writer::{LogWriter, Release};
use crate::{
    error::Error,
    storage::checkpoint::Internal,
    util::{background, future::BoxFuture, spans::spawn},
};

/// How long a call that must hand its thread over has to do so by itself.
const TIME_TO_RELEASE: Duration = Duration::from_secs(1);

/// Says how to leave a thread whose call was dropped. It is called in the drop, and is itself
/// dropped only once the thread is released.
pub(crate) type IfDropped = Box<dyn Fn() -> Release + Send + Sync>;

/// A guard that the call's future owns from just before its first commit until its last.
///
/// While it lives, a spawned heartbeat task renews the lease and makes the commits of
/// `Durability::Async`. Dropping it stops that task and, unless it was [disarmed](Self::disarm),
/// releases the thread.
pub(crate) struct Lease {
    /// The call's runtime. The call may be dropped outside it.
    caller: Handle,
    /// Where the heartbeat and the release run.
    home: Handle,
    heartbeat: JoinHandle<()>,
    /// Only `Memory` has a second heartbeat.
    backstop: Option<JoinHandle<()>>,
    /// The task of [`Self::abandon_after`].
    watchdog: Option<JoinHandle<()>>,
    release_on_drop: Option<(Arc<LogWriter>, IfDropped)>,
}

impl Lease {
    pub(crate) fn start(log: &Arc<LogWriter>, if_dropped: IfDropped) -> Result<Self, Error> {
        let caller = Handle::current();
        let renewals = || renew_regularly(Arc::downgrade(log), log.lease, caller.clone());

        // `Memory` measures leases on the caller's clock, which a test may pause and move on. So it
        // is renewed by that clock, and by the real one too in case the caller is blocked.
        let mut home = &caller;
        let mut backstop = None;
        if log.catalog.db.is_memory(Internal) {
            // It can do without that on a platform that has no threads.
            let runtime = background::runtime().ok();
            backstop = runtime.map(|runtime| runtime.spawn(renewals()));
        } else if log.catalog.db.is_built_in(Internal) {
            home = background::runtime()?;
        }

        // A slow commit must not hold up a renewal, so the two go on side by side.
        let renewals = renewals();
        let commits = commit_on_request(Arc::downgrade(log), log.on_flush_soon.clone());
        let heartbeat = spawn!(home, async {
            tokio::join!(renewals, commits);
        });
        Ok(Self {
            home: home.clone(),
            caller,
            heartbeat,
            backstop,
            watchdog: None,
            release_on_drop: Some((log.clone(), if_dropped)),
        })
    }

    /// Leaves the thread to a recovery if the call still holds it a while after `signal`. A call
    /// that is polled releases it long before, but a stream's reader may be resting.
    pub(crate) fn abandon_after(&mut self, signal: BoxFuture<'static, ()>, log: &Arc<LogWriter>) {
        let log = Arc::downgrade(log);
        self.watchdog = Some(spawn!(self.home, async move {
            signal.await;
            sleep(TIME_TO_RELEASE).await;
            if let Some(log) = log.upgrade() {
                Box::pin(log.abandon()).await;
            }
        }));
    }

    /// Stops the heartbeat of a claim that was released, or never won.
    pub(crate) fn disarm(mut self) {
        self.release_on_drop = None;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.heartbeat.abort();
        for task in [&self.backstop, &self.watchdog].into_iter().flatten() {
            task.abort();
        }
        let Some((log, if_dropped)) = self.release_on_drop.take() else {
            return;
        };
        // A runtime that shuts down drops calls which nobody meant to stop. Their leases run out,
        // as after a crash, so that a recovery finds them.
        if has_shut_down(&self.caller) {
            return;
        }
        // A destructor cannot wait, so the last commit is spawned.
        let release = if_dropped();
        spawn!(self.home, async move {
            _ = log.release(release).await;
            drop(log);
            drop(if_dropped);
        });
    }
}

/// Renews three times in each lease, so that one renewal may be lost.
///
/// An aborted task lingers for a moment. The reference is weak, so that the checkpointer can close
/// as soon as its app is dropped.
async fn renew_regularly(log: Weak<LogWriter>, lease: Duration, caller: Handle) {
    let mut interval = pin!(sleep(lease / 3));
    loop {
        interval.as_mut().await;
        interval.set(sleep(lease / 3));
        let Some(log) = log.upgrade() else { return };
        if has_shut_down(&caller) {
            return;
        }
        // This is boxed, because every waiting run has one of these tasks.
        let mut renewal = Box::pin(log.renew());
        poll_fn(|cx| {
            // This is how `Memory` gets to read the caller's clock.
            let _context = caller.enter();
            renewal.as_mut().poll(cx)
        })
        .await;
    }
}

async fn commit_on_request(log: Weak<LogWriter>, requests: Arc<Notify>) {
    loop {
        requests.notified().await;
        let Some(log) = log.upgrade() else { return };
        // The writer keeps a failure for the run to find.
        _ = Box::pin(log.flush()).await;
    }
}

/// Tokio has no direct way to ask. But a runtime that has shut down ends a new task at once.
fn has_shut_down(runtime: &Handle) -> bool {
    let probe = runtime.spawn(pending::<()>());
    let has_ended = probe.is_finished();
    probe.abort();
    has_ended
}
