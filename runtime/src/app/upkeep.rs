//! Pruning and expiry.

use std::time::{Duration, SystemTime};

use super::{App, Thread, ThreadList};
use crate::{
    engine::graph::Graph,
    error::Error,
    storage::upkeep::{Report, each_thread, expire, is_idle},
};

impl<G: Graph, X: Clone> Thread<G, X> {
    /// Removes all but the last `keep` checkpoints, and says whether there were any. It keeps at
    /// least one.
    ///
    /// The state, a step in progress and the ids of the checkpoints that stay are unchanged. If an
    /// earlier version of the state wrote the checkpoints that stay, those back to the snapshot
    /// that they build on stay too. So do those of the runs that the thread still
    /// [remembers](App::with_run_retention).
    ///
    /// Pruning never converts a state, so checkpoints that were written with other fields are kept
    /// in the same way as those of an earlier version.
    ///
    /// - The last checkpoints count whichever branch they are on. A thread made by `fork` never
    ///   depends on its origin.
    /// - A step in progress keeps its finished tasks, subgraphs, questions, `once` results, task
    ///   ids and idempotency keys.
    /// - A pruned id gives `ErrorKind::UnknownCheckpoint`, and is never used again.
    /// - A checkpoint whose parent is removed gets a snapshot of the state, and has no `parent()`
    ///   from then on.
    /// - Pruning does not count as a write, so it does not put off [expiry](ThreadList::expire).
    ///
    /// Pruning holds all that it keeps in memory, and replaces the thread's history in one atomic
    /// write. It starts again if a call got in first. Most databases reuse the freed space but do
    /// not hand it back. To shrink a SQLite file, run `VACUUM`.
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
    /// [`ErrorKind::Busy`](crate::ErrorKind::Busy) if a call is running on it. After any error it
    /// is as it was, or wholly pruned.
    pub async fn prune(&self, keep: usize) -> Result<bool, Error> {
        self.target
            .run(move |core, id| async move { core.threads.prune::<G::State>(&id, keep).await })
            .await
    }
}

impl<G: Graph, X: Clone> App<G, X> {
    /// Does [`Thread::prune`] to each of the app's [threads](Self::threads), and skips those that are
    /// running.
    ///
    /// # Errors
    /// If the database fails. The errors of single threads are in the [`Report`].
    pub async fn prune(&self, keep: usize) -> Result<Report, Error> {
        let threads = &self.core.threads;
        let query = self.threads().query;
        each_thread(&threads.catalog, &query, |id, _| async move {
            threads.prune::<G::State>(&id, keep).await
        })
        .await
    }
}

impl ThreadList {
    /// Deletes those of the listed threads that nothing has written for `idle`. One that is
    /// running or is written meanwhile stays, and so does one with an unfinished run or a timer.
    ///
    /// The time of the last write is by the database's clock, and is compared with this process's
    /// clock. The items of a store have their own expiry.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stategraph::prelude::*;
    /// # fn reply(_: &MessagesState) -> MessagesStateUpdate { MessagesState::update() }
    /// # graph! { Chat<MessagesState> { nodes { reply } START -> reply -> END; } }
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// # let app = Chat::new().with_checkpointer(Memory::new());
    /// let month = Duration::from_hours(30 * 24);
    /// let expired = app.threads().status(Status::Done).expire(month).await?;
    /// println!("{} threads deleted", expired.changed());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the database fails. The errors of single threads are in the [`Report`].
    pub async fn expire(self, idle: Duration) -> Result<Report, Error> {
        let catalog = &*self.catalog;
        let now = SystemTime::now();
        each_thread(catalog, &self.query, |thread, head| async move {
            if !is_idle(head, idle, now) {
                return Ok(false);
            }
            expire(catalog, &thread, head).await?;
            Ok(true)
        })
        .await
    }
}
