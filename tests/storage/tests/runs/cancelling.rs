//! Cancelling and rolling back, by a handle or by a later run.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use stategraph::{RunStatus, StopReason, prelude::*};

use super::shop::*;
use crate::rig::{Backend, Meddled, Meddling, on_backends};

on_backends!(all =>
    a_cancel_drops_the_node_and_keeps_what_was_stored,
    a_rollback_leaves_the_thread_as_it_was,
    a_later_run_cancels_or_rolls_back_those_ahead,
    a_run_that_is_cancelled_as_its_worker_claims_never_begins,
);
on_backends!(memory =>
    a_later_run_stops_a_direct_call,
    a_runner_that_does_not_listen_loses_the_thread,
);

async fn a_cancel_drops_the_node_and_keeps_what_was_stored(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    let thread = place.thread("t");
    let running = enqueue(&thread, "a", "hang").await;
    let queued = enqueue(&thread, "b", "").await;
    place.gate.until_begun(1).await;
    assert_eq!(running.status().await.unwrap(), RunStatus::Running);

    assert_eq!(queued.cancel().await.unwrap(), RunStatus::Cancelled);
    fails(queued.wait().await, ErrorKind::Cancelled, "before it began");
    assert_eq!(place.gate.waiting(), 1);
    assert_eq!(running.cancel().await.unwrap(), RunStatus::Cancelled);
    until(async || place.gate.waiting() == 0).await;
    fails(running.wait().await, ErrorKind::Cancelled, "are kept");
    assert_eq!(
        thread.state().await.unwrap().stop_reason(),
        Some(StopReason::Cancelled)
    );

    place.gate.let_pass(1);
    let resumed = thread.resume().enqueue().await.unwrap();
    assert_eq!(finished(&resumed).await, "a shipped");
    assert_eq!(resumed.roll_back().await.unwrap(), RunStatus::Done);
    assert_eq!(log(&thread).await, "a shipped");
}

async fn a_rollback_leaves_the_thread_as_it_was(backend: Backend) {
    let place = Place::new(backend).await;
    let app = place.app().with_name("shop");
    let _worker = Working::start(app.worker());
    let thread = app.thread("t");
    let history = async || {
        let snapshots = thread.history().await.unwrap();
        Vec::from_iter(snapshots.iter().map(|snapshot| format!("{snapshot:?}")))
    };
    enqueue(&thread, "a", "ask")
        .await
        .wait()
        .await
        .unwrap()
        .paused()
        .unwrap();
    let before = history().await;

    let run = enqueue(&thread, "b", "hang").await;
    place.gate.until_begun(1).await;
    assert_eq!(run.roll_back().await.unwrap(), RunStatus::RolledBack);
    fails(run.wait().await, ErrorKind::Cancelled, "was rolled back");
    assert_eq!(history().await, before);
    assert_eq!(
        app.threads()
            .status(Status::Waiting)
            .newest_first()
            .await
            .unwrap()
            .len(),
        1
    );

    // The question that the run had dropped is back, with its deadline.
    place.clock.advance(HOUR);
    until(async || log(&thread).await == "a no answer shipped").await;
}

async fn a_later_run_cancels_or_rolls_back_those_ahead(backend: Backend) {
    let place = Place::new(backend).await;
    let _workers = [place.worker(), place.worker()];
    let cases = [
        (WhenBusy::TakeOver, RunStatus::Cancelled, "a c shipped"),
        (WhenBusy::RollBack, RunStatus::RolledBack, "c shipped"),
    ];
    for (case, (when_busy, status, expected)) in cases.into_iter().enumerate() {
        let thread = place.thread(&case.to_string());
        let running = enqueue(&thread, "a", "hang").await;
        let queued = enqueue(&thread, "b", "").await;
        let delayed = thread
            .invoke(order("later", ""))
            .enqueue()
            .delay(HOUR)
            .await
            .unwrap();
        place.gate.until_begun(case + 1).await;

        let last = thread
            .invoke(order("c", ""))
            .when_busy(when_busy)
            .enqueue()
            .await
            .unwrap();
        assert_eq!(finished(&last).await, expected);
        assert_eq!(running.status().await.unwrap(), status);
        assert_eq!(queued.status().await.unwrap(), status);
        assert_eq!(delayed.status().await.unwrap(), RunStatus::Queued);
    }
}

async fn a_run_that_is_cancelled_as_its_worker_claims_never_begins(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("t");
    let run = enqueue(&thread, "a", "").await;
    let next = enqueue(&thread, "b", "").await;
    let has_claimed = AtomicBool::new(false);
    let stalling = Meddled::new(&place.database, move |operation, _| {
        if operation != "commit" || has_claimed.swap(true, SeqCst) {
            return Meddling::Pass;
        }
        let run = run.clone();
        Meddling::After(Box::pin(async move {
            assert_eq!(run.cancel().await.unwrap(), RunStatus::Cancelled);
        }))
    });
    let _worker = Working::start(place.app_on(stalling).worker());
    assert_eq!(finished(&next).await, "b shipped");
}

async fn a_later_run_stops_a_direct_call(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    let thread = place.thread("t");
    let direct = tokio::spawn(thread.invoke(order("a", "hang")));
    place.gate.until_begun(1).await;
    let later = |when_busy| thread.invoke(order("b", "")).when_busy(when_busy).enqueue();
    fails(
        later(WhenBusy::Refuse).await,
        ErrorKind::Busy,
        "queued or running",
    );

    assert_eq!(
        finished(&later(WhenBusy::TakeOver).await.unwrap()).await,
        "a b shipped"
    );
    place.gate.let_pass(1);
    fails(
        direct.await.unwrap(),
        ErrorKind::TakenOver,
        "took the thread over",
    );
}

/// A direct call that goes on with a queued run looks for no cancellation.
async fn a_runner_that_does_not_listen_loses_the_thread(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("t");
    let call = || thread.invoke(order("a", "hang")).call_id("one");
    let run = call().enqueue().await.unwrap();
    let direct = tokio::spawn(call());
    place.gate.until_begun(1).await;

    assert_eq!(run.cancel().await.unwrap(), RunStatus::Cancelled);
    place.gate.let_pass(1);
    fails(
        direct.await.unwrap(),
        ErrorKind::TakenOver,
        "took the thread over",
    );
    assert_eq!(thread.status().await.unwrap(), Some(Status::Paused));
    assert_eq!(log(&thread).await, "a");
}
