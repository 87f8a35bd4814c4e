//! The state of one call while it runs.
//!
//! There are three levels. A [`Call`] is shared by everything in the call. A [`scope::Scope`] is
//! one graph's run within it: the root graph's, or one visit to a subgraph. A [`task::TaskRef`] is
//! one task's place in a scope, and is what a node's `Ctx` holds.
//!
//! Each level holds an `Arc` of the one above. A node can keep its `Ctx` for as long as it likes,
//! so nothing here is cleaned up by being dropped. Instead a scope refuses records from a task
//! whose step has ended.

mod control;
pub(crate) mod nesting;
mod options;
pub(crate) mod scope;
mod settings;
pub(crate) mod task;
pub(crate) mod unit_test;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use self::control::cancelled;
pub(crate) use self::settings::CallSettings;
pub use self::{control::Control, settings::Durability};
use super::event::{
    Meter,
    sink::{Emitter, Sink},
};
use crate::{
    error::Error,
    storage::{
        log::writer::LogWriter,
        record::{journal::Journal, mark::GraphPath},
    },
};

/// What all the tasks of one call share, at every depth.
pub(crate) struct Call {
    pub(crate) settings: CallSettings,
    /// Present if the call is on a thread.
    pub(crate) log: Option<Arc<LogWriter>>,
    /// Present if the call is streamed.
    pub(crate) sink: Option<Sink>,
    /// What the root graph's current step has done so far, its subgraphs included. The lock also
    /// orders the call's records: see [`scope::Scope::record`].
    pub(crate) journal: Mutex<Journal>,
    /// The graphs that have paused at a breakpoint in this call.
    pub(crate) breakpoints: Mutex<Vec<GraphPath>>,
    /// The ids of the messages that `#[silent]` nodes have written, for a cache around them.
    pub(crate) silent_messages: Mutex<BTreeSet<String>>,
}

impl Call {
    /// Fails if no more nodes may start, because the call was cancelled or a commit has failed.
    #[inline(always)]
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.settings.is_cancelled() {
            return Err(cancelled());
        }
        match &self.log {
            Some(log) => log.check(),
            None => Ok(()),
        }
    }

    /// Runs `work` until it ends or the call has lost its thread. Spawned work needs this of its
    /// own, because the run that would abort it may have a reader who is not polling.
    pub(crate) async fn unless_lost<T>(
        &self,
        work: impl Future<Output = T> + Unpin,
    ) -> Result<T, Error> {
        match &self.log {
            Some(log) => log.unless_lost(work).await,
            None => Ok(work.await),
        }
    }

    /// Commits the records that are queued, as soon as the call's durability asks.
    pub(crate) async fn save(&self) -> Result<(), Error> {
        match (&self.log, self.settings.durability) {
            (Some(log), Durability::Sync) => log.flush().await.map(drop),
            (Some(log), Durability::Async) => log.flush_soon().await,
            (None, _) | (_, Durability::Exit) => Ok(()),
        }
    }
}

/// Gives `work`, which is about to be spawned, the stream, the meter and the nesting depth of the
/// current task.
pub(crate) fn inherit<F: Future>(work: F) -> impl Future<Output = F::Output> {
    nesting::inherit(Meter::inherit(Emitter::scope(Emitter::current(), work)))
}
