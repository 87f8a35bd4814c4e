//! A call as `call` and `prepare` see it. They are compiled once, and reach all that has the user's
//! types through these traits, which `typed_call` implements.

use std::{any::Any, sync::Arc};

use super::{
    HotThreads,
    action::Intent,
    request::{Assignment, Terms},
};
use crate::{
    engine::{
        call::{Call, CallSettings, task::TaskRef},
        ctx::question::PendingQuestion,
        event::UsageByModel,
        executor::{Stop, outbox::Outbox},
    },
    error::Error,
    storage::{
        checkpoint::{Head, Status, ThreadId, Version},
        log::writer::LogWriter,
        record::{Checkpoint, journal::Journal, mark::StopMark},
    },
    util::future::BoxFuture,
};

pub(super) struct Request<'a> {
    pub(super) thread: &'a ThreadId,
    pub(super) intent: Intent,
    pub(super) settings: &'a CallSettings,
    pub(super) terms: &'a Terms,
    pub(super) typed: &'a dyn AnyCall,
}

impl Request<'_> {
    pub(super) fn id(&self) -> Option<&str> {
        self.terms.id.as_deref()
    }

    pub(super) fn assignment(&self) -> Option<&Assignment> {
        self.terms.assignment.as_ref()
    }
}

pub(super) trait AnyCall: Sync {
    /// Takes the thread as it stands at `head`.
    fn load(&self, head: Option<Head>) -> BoxFuture<'_, Result<Box<dyn AnyLoaded + '_>, Error>>;
}

/// A call with its thread.
pub(super) trait AnyLoaded: Send + Sync {
    fn latest(&self) -> &Checkpoint;

    fn journal(&self) -> &Journal;

    /// Puts a run where the call starts, and queues the call's first records in `log`. The last two
    /// arguments are those that the call was admitted with.
    fn build<'a>(
        self: Box<Self>,
        log: &'a Arc<LogWriter>,
        head: Option<Head>,
        settings: &'a CallSettings,
        finishes_repeat: bool,
    ) -> BoxFuture<'a, Result<Built, Error>>
    where
        Self: 'a;
}

pub(super) struct Built {
    pub(super) run: Box<dyn AnyRun>,
    /// The open questions that the call does away with.
    pub(super) dropped: Vec<PendingQuestion>,
    /// For an update, the mark to leave after it.
    pub(super) kept_stop: Option<StopMark>,
}

/// The root graph's run.
pub(super) trait AnyRun: Send + Sync {
    fn task(&self) -> &TaskRef;

    fn is_finished(&self) -> bool;

    fn outbox(&mut self) -> &mut Outbox;

    /// Runs steps until there is a reason to stop.
    fn drive(&mut self) -> BoxFuture<'_, Result<Stop, Error>>;

    /// Queues the checkpoint that `Durability::Exit` has postponed, if there is one.
    fn queue_postponed(&mut self) -> Result<(), Error>;

    /// Moves the thread into `hot`, and returns a `CheckpointView` of it.
    fn keep_hot(
        &mut self,
        hot: &HotThreads,
        thread: &ThreadId,
        version: Version,
        status: Status,
        journal: Journal,
    ) -> Result<Box<dyn Any + Send>, Error>;
}

impl dyn AnyRun + '_ {
    pub(super) fn call(&self) -> &Call {
        self.task().call()
    }

    pub(super) fn usage(&self) -> UsageByModel {
        self.task().scope.meter.read()
    }
}
