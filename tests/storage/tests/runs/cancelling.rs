//! Cancelling and rolling back, by a handle or by a later run.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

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
    a_direct_call_is_found_and_cancelled_by_its_id,
    a_rollback_that_another_finishes_first_succeeds,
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

/// A direct call looks for no cancellation, so it loses the thread.
async fn a_direct_call_is_found_and_cancelled_by_its_id(backend: Backend) {
    let place = Place::new(backend).await;
    let call = tokio::spawn(place.thread("t").invoke(order("a", "hang")).call_id("x"));
    place.gate.until_begun(1).await;
    let run = place.thread("t").run("x");
    assert_eq!(run.status().await.unwrap(), RunStatus::Running);
    assert_eq!(run.cancel().await.unwrap(), RunStatus::Cancelled);
    place.gate.let_pass(1);
    assert_eq!(
        call.await.unwrap().unwrap_err().kind(),
        ErrorKind::TakenOver
    );
    assert_eq!(log(&place.thread("t")).await, "a");
}

/// The other rollback gets in before each read of the log in turn.
async fn a_rollback_that_another_finishes_first_succeeds(backend: Backend) {
    let place = Place::new(backend).await;
    for moment in 0..4 {
        let thread = place.thread(&moment.to_string());
        thread.invoke(order("a", "")).await.unwrap().done().unwrap();
        let sleeper = thread.invoke(order("b", "sleep")).call_id("x");
        sleeper.await.unwrap().paused().unwrap();
        let (reads, other) = (AtomicUsize::new(0), thread.run("x"));
        let meddled = Meddled::new(&place.database, move |operation, _| {
            if operation != "read" || reads.fetch_add(1, SeqCst) != moment {
                return Meddling::Pass;
            }
            let other = other.clone();
            Meddling::After(Box::pin(
                async move { _ = other.roll_back().await.unwrap() },
            ))
        });
        let run = place.app_on(meddled).thread(thread.id()).run("x");
        assert_eq!(run.roll_back().await.unwrap(), RunStatus::RolledBack);
        assert_eq!(log(&thread).await, "a shipped");
    }
}
