//! Retention and recovery.

use std::{
    panic::resume_unwind,
    time::{Duration, SystemTime},
};

use tokio::task::{JoinError, JoinSet};

use super::{App, Supplies, Thread, ThreadList, ThreadRun};
use crate::{
    checkpoint::{Checkpointer, List, Status, ThreadId, pages::ThreadPages},
    error::Error,
    future::BoxFuture,
    graph::Graph,
    limits::MAX_RECOVERIES,
    thread::{Action, call::WhenBusy},
    upkeep::{Sweep, delete_unchanged, is_idle, sweep},
};

impl<G: Graph, X: Clone> Thread<G, X> {
    /// Removes all but the last `keep` checkpoints, and says whether there were any. It keeps at least one.
    ///
    /// The state, a begun step and the ids of the checkpoints that stay are unchanged. Those that an earlier version of
    /// the state wrote are kept back to their snapshot.
    ///
    /// ```
    /// # use stategraph::prelude::*;
    /// # fn reply(_: &MessagesState) -> MessagesStateUpdate { MessagesState::update() }
    /// # graph! { Chat<MessagesState> { nodes { reply } START -> reply -> END; } }
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let thread = Chat::new().with_checkpointer(Memory::new()).thread("a");
    /// thread.invoke(MessagesState::update()).await?.done()?;
    /// assert!(thread.prune(2).await?);
    /// assert_eq!(thread.history().await?.len(), 2);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::Busy`](crate::ErrorKind::Busy) if a call is running on it. After any error it is as it was, or wholly pruned.
    pub async fn prune(&self, keep: usize) -> Result<bool, Error> {
        self.place.run(move |core, id| async move { core.threads.prune(&id, keep).await }).await
    }

    /// Resumes the thread only if its runner died, so that of several workers who try, one runs it.
    ///
    /// For the others the run fails with [`ErrorKind::Busy`](crate::ErrorKind::Busy) or
    /// [`ErrorKind::NotAbandoned`](crate::ErrorKind::NotAbandoned), and changes nothing. Unlike
    /// [`resume`](Self::resume), it pauses at a breakpoint that the runner is not known to have passed.
    pub fn recover(&self) -> ThreadRun<G, X> {
        ThreadRun::new(self, Action::Recover).when_busy(WhenBusy::Refuse)
    }
}

impl<G: Graph, X: Clone> App<G, X> {
    /// Does [`Thread::prune`] to every thread in the checkpointer, and skips those that are running.
    ///
    /// # Errors
    /// If the store fails. The errors of single threads are in the [`Sweep`].
    pub async fn prune(&self, keep: usize) -> Result<Sweep, Error> {
        let threads = &self.core.threads;
        sweep(&*threads.store, List::default(), |id, _| async move { threads.prune(&id, keep).await }).await
    }

    /// Does [`Thread::recover`] to every [abandoned](Status::Abandoned) thread in the checkpointer, up to
    /// [`MAX_RECOVERIES`] at a time, and returns when all have finished or paused. Any number of workers may call it.
    /// If it is dropped, the runs that it has started go on.
    ///
    /// # Errors
    /// If the threads cannot be listed. The errors of the runs are in the [`Sweep`].
    pub async fn recover(&self) -> Result<Sweep, Error>
    where
        X: Supplies<G::Context> + Send + Sync + 'static,
    {
        let start = |id: &ThreadId| -> Recovery {
            let run = self.thread(id.as_str()).recover().select(|_| ());
            Box::pin(async { run.await.map(|_| true) })
        };
        recover_all(&*self.core.threads.store, &start).await
    }
}

type Recovery = BoxFuture<'static, Result<bool, Error>>;

/// Lets its runs go on when it is dropped. Aborted, they would be paused, and no recovery would find them again.
struct Started(JoinSet<(ThreadId, Result<bool, Error>)>);

impl Drop for Started {
    fn drop(&mut self) {
        self.0.detach_all();
    }
}

async fn recover_all(store: &dyn Checkpointer, start: &(dyn Fn(&ThreadId) -> Recovery + Sync)) -> Result<Sweep, Error> {
    let mut pages = ThreadPages::new(List { status: Some(Status::Abandoned), ..List::default() });
    let (mut sweep, mut started) = (Sweep::default(), Started(JoinSet::new()));
    let runs = &mut started.0;
    let listed = async {
        while let Some(page) = pages.next(store).await? {
            for (thread, _) in page {
                if runs.len() >= MAX_RECOVERIES
                    && let Some(ended) = runs.join_next().await
                {
                    count(&mut sweep, ended);
                }
                let run = start(&thread);
                runs.spawn(async { (thread, run.await) });
            }
        }
        Ok(())
    };
    let listed = listed.await;
    while let Some(ended) = runs.join_next().await {
        count(&mut sweep, ended);
    }
    listed.map(|()| sweep)
}

fn count(sweep: &mut Sweep, ended: Result<(ThreadId, Result<bool, Error>), JoinError>) {
    match ended.map_err(JoinError::try_into_panic) {
        Ok((thread, result)) => sweep.count(&thread, result),
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => {}
    }
}

impl ThreadList {
    /// Deletes those of the listed threads that nothing has written for `idle`. One that is running, or is written
    /// meanwhile, stays.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stategraph::prelude::*;
    /// # fn reply(_: &MessagesState) -> MessagesStateUpdate { MessagesState::update() }
    /// # graph! { Chat<MessagesState> { nodes { reply } START -> reply -> END; } }
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// # let app = Chat::new().with_checkpointer(Memory::new());
    /// let expired = app.threads().status(Status::Done).expire(Duration::from_hours(30 * 24)).await?;
    /// println!("{} threads deleted", expired.changed());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the store fails. The errors of single threads are in the [`Sweep`].
    pub async fn expire(self, idle: Duration) -> Result<Sweep, Error> {
        let (store, now) = (&*self.store, SystemTime::now());
        sweep(store, self.request()?, |thread, head| async move {
            match is_idle(head, idle, now) {
                true => delete_unchanged(store, &thread, head).await.map(|()| true),
                false => Ok(false),
            }
        })
        .await
    }
}
