//! What a worker that goes down leaves to the others.

use std::time::Duration;

use stategraph::{StopReason, prelude::*, stream::EventStream};
use tokio::time::sleep;

use crate::rig::*;

/// Streams a call on the thread "t", and hurries a shutdown while the reader rests.
async fn rest_through_a_shutdown(app: &Scripted<Chain>) -> EventStream<Chain> {
    let shutdown = Control::new();
    let run = app.thread("t").invoke(input()).control(&shutdown);
    let mut events = run.stream(StreamMode::UPDATES);
    events.next().await.unwrap().unwrap();
    shutdown.hand_over();
    shutdown.cancel();
    sleep(Duration::from_secs(2)).await;
    events
}

/// A database whose thread "t" was handed over before its first node.
async fn handed_over() -> Memory {
    let (database, shutdown) = (Memory::new(), Control::new());
    shutdown.hand_over();
    let thread = worker(&database, &Script::default()).thread("t");
    let outcome = thread.invoke(input()).control(&shutdown).await.unwrap();
    assert_eq!(outcome.paused().unwrap().reason(), PauseReason::HandedOver);
    database
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_hands_over_only_if_it_comes_from_the_shutdown() {
    for (is_shutdowns, status, reason) in [
        (true, Status::Abandoned, StopReason::HandedOver),
        (false, Status::Paused, StopReason::Cancelled),
    ] {
        let script = Script::with(&[("b", Act::Hang)]);
        let (shutdown, own) = (Control::new(), Control::new());
        let thread = app(Chain::new(), &script)
            .with_control(&shutdown)
            .thread("t");
        let run = tokio::spawn(thread.invoke(input()).control(&own));
        script.until_begun("b").await;
        shutdown.hand_over();
        if is_shutdowns { &shutdown } else { &own }.cancel();
        fails(run.await.unwrap(), ErrorKind::Cancelled, "resume");
        assert_eq!(thread.status().await.unwrap(), Some(status));
        assert_eq!(thread.state().await.unwrap().stop_reason(), Some(reason));
    }
}

#[test]
fn a_runtime_that_shuts_down_leaves_its_calls_to_a_recovery() {
    let runtime = || tokio::runtime::Runtime::new().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let script = Script::with(&[("b", Act::Hang)]);
    let app = runtime().block_on(async {
        let database = Sqlite::open(folder.path().join("threads.db"))
            .await
            .unwrap();
        let app = Chain::new()
            .with_checkpointer(database)
            .with_context(script.clone());
        let app = app.with_lease(Duration::from_millis(50));
        tokio::spawn(app.thread("t").invoke(input()));
        script.until_begun("b").await;
        app
    });
    script.set("b", Act::Pass);
    runtime().block_on(async {
        while app.thread("t").status().await.unwrap() == Some(Status::Running) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        assert_eq!(app.recover().await.unwrap().changed(), 1);
    });
}

#[tokio::test]
async fn a_stop_hands_over_only_if_it_comes_from_the_shutdown() {
    for (is_shutdowns, reason) in [
        (true, PauseReason::HandedOver),
        (false, PauseReason::Stopped),
    ] {
        let (shutdown, own) = (Control::new(), Control::new());
        shutdown.hand_over();
        if is_shutdowns { &shutdown } else { &own }.stop();
        let app = app(Chain::new(), &Script::default()).with_control(&shutdown);
        let outcome = app.thread("t").invoke(input()).control(&own).await;
        assert_eq!(outcome.unwrap().paused().unwrap().reason(), reason);
    }
}

#[tokio::test(start_paused = true)]
async fn new_input_does_not_drop_the_rest_of_a_run_that_was_handed_over() {
    let database = handed_over().await;
    let app = worker(&database, &Script::default());
    let shutdown = Control::new();
    shutdown.hand_over();
    let refused = app.thread("t").invoke(input()).control(&shutdown).await;
    fails(refused, ErrorKind::Busy, "send it to another worker");

    let next_turn = tokio::spawn(app.thread("t").invoke(input()));
    sleep(Duration::from_secs(5)).await;
    assert_eq!(app.recover().await.unwrap().changed(), 1);
    let done = next_turn.await.unwrap().unwrap().done().unwrap();
    assert_eq!(done.log.join(" "), "in a b c in a b c");
}

#[tokio::test]
async fn new_input_goes_on_if_nobody_recovers_the_run_within_a_lease() {
    let app = worker(&handed_over().await, &Script::default());
    let thread = app.with_lease(Duration::from_millis(50)).thread("t");
    let done = thread.invoke(input()).await.unwrap().done().unwrap();
    assert_eq!(done.log.join(" "), "in in a b c");
}

#[tokio::test(start_paused = true)]
async fn a_resting_reader_does_not_hold_up_a_hand_over() {
    let database = Memory::new();
    let events = rest_through_a_shutdown(&worker(&database, &Script::default())).await;

    let other = worker(&database, &Script::default());
    assert_eq!(other.recover().await.unwrap().changed(), 1);
    let last = collect(events).await.pop().unwrap();
    assert_eq!(last.err().unwrap().kind(), ErrorKind::TakenOver);
    let state = other.thread("t").state().await.unwrap();
    assert_eq!(state.values().log.join(" "), "in a b c");
}

#[tokio::test(start_paused = true)]
async fn a_recovery_is_logged_and_an_ordinary_call_is_not() {
    let thread = worker(&handed_over().await, &Script::default()).thread("t");
    let (outcome, lines) = logged(tracing::Level::INFO, thread.resume()).await;
    assert!(outcome.unwrap().done().is_ok());
    assert!(lines.contains("runner is gone"), "{lines}");

    let (outcome, lines) = logged(tracing::Level::INFO, thread.invoke(input())).await;
    assert!(outcome.unwrap().done().is_ok());
    assert_eq!(lines, "");
}

#[tokio::test(start_paused = true)]
async fn a_recovery_that_the_shutdown_cancels_has_not_failed() {
    let (database, shutdown) = (handed_over().await, Control::new());
    let script = Script::with(&[("b", Act::Hang)]);
    let app = worker(&database, &script).with_control(&shutdown);
    let recovery = tokio::spawn(app.recover().into_future());
    script.until_begun("b").await;
    shutdown.hand_over();
    shutdown.cancel();

    let report = recovery.await.unwrap().unwrap();
    assert!(report.errors().is_empty(), "{report}");
    let status = app.thread("t").status().await.unwrap();
    assert_eq!(status, Some(Status::Abandoned));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_cancelled_while_it_waits_says_that_nothing_was_stored() {
    for (is_shutdown, kind, advice) in [
        (true, ErrorKind::Busy, "send it to another worker"),
        (false, ErrorKind::Cancelled, "nothing of it was stored"),
    ] {
        let (script, control) = (Script::with(&[("b", Act::Hang)]), Control::new());
        let thread = app(Chain::new(), &script)
            .with_control(&control)
            .thread("t");
        let running = tokio::spawn(thread.invoke(input()));
        script.until_begun("b").await;
        let waiting = tokio::spawn(thread.invoke(input()));
        sleep(Duration::from_secs(1)).await;
        if is_shutdown {
            control.hand_over();
        }
        control.cancel();

        fails(running.await.unwrap(), ErrorKind::Cancelled, "resume");
        fails(waiting.await.unwrap(), kind, advice);
        assert_eq!(thread.state().await.unwrap().values().log, ["in", "a"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_resting_reader_keeps_a_run_that_is_stored_only_at_its_end() {
    let app = app(Chain::new(), &Script::default()).with_durability(Durability::Exit);
    let events = rest_through_a_shutdown(&app).await;
    collect(events).await;

    assert_eq!(app.recover().await.unwrap().changed(), 1);
    let state = app.thread("t").state().await.unwrap();
    assert_eq!(state.values().log.join(" "), "in a b c");
}
