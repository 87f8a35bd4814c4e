//! A call from end to end: wait for the thread, claim it, run, and release it. None of this knows
//! the user's types.
//!
//! The future of [`Threads::run_untyped`] owns all that a call has: its place in the app's queue, its
//! `GraphRun`, and its [`Lease`]. If the future is dropped, the run's tasks are aborted, and the
//! lease spawns one last task that commits what was queued and releases the thread.

use std::{any::Any, mem, pin::pin, sync::Arc};

use super::{
    Threads,
    admission::{wait_for_queued, wait_for_repeated},
    busy::{self, BusyWait, WhenBusy},
    ending,
    prepare::{Prepared, PreparedCall},
    queue::QueueTicket,
    report::{CallEnd, add_report, settle_own, stage_after},
    resume::RecoveryTry,
    untyped::{AnyRun, Request},
};
use crate::{
    engine::{
        call::scope::PauseReason, ctx::question::PendingQuestion, event::UsageByModel,
        executor::Stop,
    },
    error::{Error, ErrorKind},
    storage::{
        catalog::{check_name, run::StoredRun},
        checkpoint::{Status, Version},
        log::{
            lease::Lease,
            writer::{LogWriter, Release},
        },
        runs::removal::undo_if_deleted,
    },
    util::{future::BoxFuture, sync::lock},
};

/// How a call has ended.
pub(super) enum Ended {
    Ran {
        stop: Stop,
        /// What [`AnyRun::keep_hot`] gave.
        view: Box<dyn Any + Send>,
        dropped: Vec<PendingQuestion>,
        usage: UsageByModel,
    },
    /// It repeats this run.
    Repeat(Box<StoredRun>),
}

impl Threads {
    pub(super) fn run_untyped<'a>(
        &'a self,
        request: &'a Request<'a>,
        when_busy: WhenBusy,
    ) -> BoxFuture<'a, Result<Ended, Error>> {
        Box::pin(async move {
            let Request {
                thread, settings, ..
            } = *request;
            let mut wait = BusyWait::new(when_busy)?;
            let not_begun = |error: Error| match error.kind() {
                ErrorKind::Cancelled => busy::cancelled_before_claim(settings),
                _ => error,
            };
            // The repeat of a run that has ended need not wait for the thread.
            if let Some(id) = request.id().filter(|_| request.assignment().is_none()) {
                check_name("the call id", id)?;
                let repeated = Box::pin(wait_for_repeated(&self.catalog, thread, id, &mut wait));
                let repeated = settings.unless_cancelled(repeated).await;
                if let Some(ended) = repeated.map_err(not_begun)? {
                    return Ok(Ended::Repeat(ended));
                }
            }
            let mut ticket = self.queues.join(thread);
            let has_waited = settings
                .unless_cancelled(wait.for_own_calls(&mut ticket))
                .await
                .map_err(not_begun)?;
            // The same signal may have ended the call ahead, whose rest this one must not drop.
            if has_waited && settings.is_cancelled() {
                return Err(busy::cancelled_before_claim(settings));
            }
            let ticket = Arc::new(ticket);

            // Another process may claim the thread while this call loads it. The call then starts over.
            let mut last_try = None;
            let (call, lease) = loop {
                let prepare = self.prepare_when_free(request, &mut wait);
                let mut call = match settings
                    .unless_cancelled(prepare)
                    .await
                    .map_err(not_begun)?
                {
                    Prepared::Call(call) => call,
                    Prepared::Repeat(ended) => return Ok(Ended::Repeat(ended)),
                    Prepared::Queued => {
                        // The run's worker may be of this app, and must not find this call ahead.
                        drop(ticket);
                        let id = request.id().unwrap_or_default();
                        let ended = Box::pin(wait_for_queued(&self.catalog, thread, id, &mut wait));
                        let ended = settings.unless_cancelled(ended).await.map_err(not_begun)?;
                        return Ok(Ended::Repeat(ended));
                    }
                    Prepared::EndsSleep(_) | Prepared::Again => continue,
                };
                if call.recovery == RecoveryTry::Last && last_try.is_none() {
                    // A thread that kills its process also cuts short the recoveries beside it. Last
                    // tries take turns, so that it uses up only its own.
                    drop(call);
                    let turn = async { Ok(self.last_tries.lock().await) };
                    last_try = Some(settings.unless_cancelled(turn).await.map_err(not_begun)?);
                    continue;
                }
                match claim_thread(&mut call, ticket.clone()).await? {
                    Some(lease) => break (call, lease),
                    None => wait.note_lost_race(),
                }
            };
            if let Some(assignment) = request.assignment() {
                let claimed = call.log.flush().await?;
                _ = assignment.progress.epoch.set(claimed.epoch);
                let undo = undo_if_deleted(&self.catalog, thread, claimed, &assignment.row);
                if assignment.version.is_none() && Box::pin(undo).await? {
                    lease.disarm();
                    return Err(Error::new(ErrorKind::Cancelled, "the thread was deleted"));
                }
            }
            let PreparedCall {
                mut run,
                log,
                dropped,
                recovery,
                report,
                ..
            } = call;
            // A worker may have forgotten the timers that are still open while the thread was stopped.
            if let Some(due_ms) = lock(&run.call().journal).next_timer_ms() {
                log.add_timer(due_ms);
            }

            let stop = if recovery == RecoveryTry::TooMany {
                Err(self.too_many_recoveries())
            } else {
                if recovery != RecoveryTry::NoRecovery {
                    tracing::info!(
                        target: "stategraph",
                        thread = thread.as_str(),
                        "the thread's runner is gone, so its unfinished nodes run again here"
                    );
                }
                let steps = pin!(settings.unless_cancelled(run.drive()));
                log.unless_lost(steps).await.flatten()
            };

            // The last records are queued, and the scope is closed so that no aborted task can add one.
            // Then one commit stores them and frees the thread. Cancelling does not interrupt that.
            let mut stop = run.queue_postponed().and(stop);
            run.task().scope.close();
            if let Ok(Stop::Paused(PauseReason::Before | PauseReason::After)) = stop {
                stop = catch_up_reader(&mut *run, &log).await.and(stop);
            }
            let mut release = ending::of_call(run.call(), run.is_finished(), &stop);
            if let Some(report) = report {
                if request.assignment().is_some() {
                    Box::pin(store_kept_events(&mut *run)).await;
                }
                let end = CallEnd {
                    call: run.call(),
                    stop: &stop,
                    usage: run.usage(),
                    dropped: &dropped,
                };
                add_report(&self.catalog, &mut release, report, end);
            }
            let released = log.release(release.clone()).await;
            lease.disarm();
            let version = released?;
            let stage = log
                .is_of_run()
                .then(|| stage_after(run.call(), &release, version.sequence));

            let outcome = stop.and_then(|stop| {
                Ok(Ended::Ran {
                    stop,
                    usage: run.usage(),
                    view: self.keep_hot(request, version, release, &mut *run)?,
                    dropped,
                })
            });
            // This follows the caching, so that those whom it wakes find the thread there.
            if let Some(stage) = stage {
                let stored = run.call().settings.stored_metadata.as_deref();
                Box::pin(settle_own(
                    &self.catalog,
                    thread,
                    stored,
                    stage,
                    request.assignment(),
                ))
                .await;
            }
            // The next call need not wait for a slow reader to take the last events.
            drop(ticket);
            drop(last_try);
            // A worker finds the timers of its own runs.
            if self.catalog.post.is_some() && request.assignment().is_none() && log.has_timer() {
                Box::pin(self.catalog.post(thread)).await;
            }
            run.outbox().deliver().await;
            outcome
        })
    }

    /// An update is one commit, so it needs no lease. Returns what [`AnyRun::keep_hot`] gave.
    pub(super) fn update_untyped<'a>(
        &'a self,
        request: &'a Request<'a>,
        when_busy: WhenBusy,
    ) -> BoxFuture<'a, Result<Box<dyn Any + Send>, Error>> {
        Box::pin(async move {
            let thread = request.thread;
            let mut wait = BusyWait::new(when_busy)?;
            let mut ticket = self.queues.join(thread);
            wait.for_own_calls(&mut ticket).await?;
            loop {
                let prepare = self.prepare_when_free(request, &mut wait);
                // An update has no id, so it repeats nothing.
                let Prepared::Call(mut call) = prepare.await? else {
                    continue;
                };
                call.run.queue_postponed()?;
                let release = ending::of_update(call.run.is_finished(), call.kept_stop);
                let version = match call.log.release(release.clone()).await {
                    Ok(version) => version,
                    Err(error) if error.kind() == ErrorKind::TakenOver => {
                        wait.note_lost_race();
                        continue;
                    }
                    Err(error) => return Err(error),
                };
                if let Some(reservation) = call.reservation {
                    reservation.end();
                }
                return self.keep_hot(request, version, release, &mut *call.run);
            }
        })
    }

    /// Moves the thread out of a run that has stored all of it, and into the cache of hot threads.
    fn keep_hot(
        &self,
        request: &Request<'_>,
        version: Version,
        release: Release,
        run: &mut dyn AnyRun,
    ) -> Result<Box<dyn Any + Send>, Error> {
        let mut journal = mem::take(&mut *lock(&run.call().journal));
        if let Some(mark) = release.mark {
            journal.add_stop(mark);
        }
        run.keep_hot(&self.hot, request.thread, version, release.status, journal)
    }
}

/// Makes the call's first commit, which claims the thread. Returns `None` if another call was
/// faster.
async fn claim_thread(
    call: &mut PreparedCall,
    ticket: Arc<QueueTicket>,
) -> Result<Option<Lease>, Error> {
    // The lease comes first, so that the thread is released even if the call is dropped in
    // mid-commit.
    let scope = call.run.task().scope.clone();
    let place = Arc::downgrade(&ticket);
    let if_dropped = ending::if_dropped(scope, call.log.clone(), call.run.is_finished(), ticket);
    let mut lease = Lease::start(&call.log, if_dropped)?;
    if let Some(signal) = call.run.call().settings.until_cancelled_for_hand_over() {
        lease.abandon_after(signal, &call.log);
    }
    let Err(error) = call.log.flush().await else {
        if let Some(reservation) = call.reservation.take() {
            reservation.end();
        }
        // A stream that has lost the thread must not hold up the app's next calls while it rests.
        call.log.when_lost(move || {
            if let Some(ticket) = place.upgrade() {
                ticket.leave_front();
            }
        });
        return Ok(Some(lease));
    };
    if error.kind() == ErrorKind::TakenOver {
        lease.disarm();
        return Ok(None);
    }
    // The claim may have been stored although its answer was lost.
    _ = call.log.release(Release::unmarked(Status::Failed)).await;
    lease.disarm();
    Err(error)
}

/// Has a worker store the events that it keeps of the run. A follower who sees the run's end must
/// find them all.
async fn store_kept_events(run: &mut dyn AnyRun) {
    run.outbox().deliver().await;
    if let Some(sink) = &run.call().sink {
        sink.flush().await;
    }
}

/// Waits until a stream's reader has taken every event and asks for the next, which is the pause.
/// A stored pause lets a resume pass its breakpoint, so it must not be stored before that.
async fn catch_up_reader(run: &mut dyn AnyRun, log: &LogWriter) -> Result<(), Error> {
    if run.call().sink.is_some() {
        // A reader is told only of what is stored, whatever the durability.
        log.flush().await?;
        run.outbox().deliver_all().await;
    }
    Ok(())
}
