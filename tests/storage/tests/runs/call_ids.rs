//! A call with an id applies once, however it is repeated.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use stategraph::{RunStatus, prelude::*};
use tokio::task::JoinSet;

use super::shop::*;
use crate::rig::{Backend, Meddled, Meddling, on_backends};

on_backends!(all =>
    racing_repeats_apply_once_whether_direct_or_queued,
    a_repeat_has_the_first_outcome_after_other_calls_and_pruning,
    a_caller_who_froze_before_its_claim_applies_nothing,
);
on_backends!(memory =>
    a_direct_repeat_of_a_queued_run_leaves_its_input_and_its_place,
    a_resume_under_another_id_does_not_cancel_a_sleeping_run,
    a_copy_does_not_remember_the_last_call_id,
    a_repeat_passes_no_breakpoint,
    a_repeat_finishes_a_call_that_was_dropped,
    a_repeated_answer_is_used_once,
    a_call_whose_row_was_never_written_is_still_remembered,
    a_refused_call_leaves_a_sleeping_run_alone,
    an_id_is_free_once_its_run_has_expired,
);

async fn racing_repeats_apply_once_whether_direct_or_queued(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    for round in 1..=4 {
        let mut repeats = JoinSet::new();
        for repeat in 0..6 {
            let call = place
                .thread("t")
                .invoke(order("a", ""))
                .call_id(format!("call {round}"));
            match repeat % 2 {
                0 => repeats.spawn(call),
                _ => repeats.spawn(async { call.enqueue().await?.wait().await }),
            };
        }
        for outcome in repeats.join_all().await {
            assert_eq!(
                outcome.unwrap().values().log,
                ["a", "shipped"].repeat(round)
            );
        }
    }
    assert_eq!(place.thread("t").runs().await.unwrap().len(), 4);
}

async fn a_repeat_has_the_first_outcome_after_other_calls_and_pruning(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("t");
    let call = |name, job| thread.invoke(order(name, job));
    call("old", "").await.unwrap().done().unwrap();
    call("a", "").call_id("done").await.unwrap().done().unwrap();
    call("b", "fail").call_id("failed").await.unwrap_err();
    call("c", "").await.unwrap().done().unwrap();
    assert!(thread.prune(1).await.unwrap());

    let repeat = call("other input", "").call_id("done").await.unwrap();
    assert_eq!(repeat.values().log.join(" "), "old shipped a shipped");
    fails(
        call("b", "").call_id("failed").await,
        ErrorKind::Node,
        "out of stock",
    );
    assert_eq!(log(&thread).await, "old shipped a shipped b c shipped");

    place.clock.advance(24 * HOUR);
    assert!(thread.prune(1).await.unwrap());
    assert_eq!(thread.history().await.unwrap().len(), 1);
}

async fn a_caller_who_froze_before_its_claim_applies_nothing(backend: Backend) {
    let place = Place::new(backend).await;
    let retry = place.thread("t");
    let has_frozen = AtomicBool::new(false);
    let frozen = Meddled::new(&place.database, move |operation, _| {
        if operation != "commit" || has_frozen.swap(true, SeqCst) {
            return Meddling::Pass;
        }
        let retry = retry.clone();
        Meddling::After(Box::pin(async move {
            retry
                .invoke(order("a", ""))
                .call_id("one")
                .await
                .unwrap()
                .done()
                .unwrap();
            retry.invoke(order("b", "")).await.unwrap().done().unwrap();
        }))
    });
    let first = place
        .app_on(frozen)
        .thread("t")
        .invoke(order("a", ""))
        .call_id("one");
    assert_eq!(first.await.unwrap().values().log, ["a", "shipped"]);
    assert_eq!(log(&place.thread("t")).await, "a shipped b shipped");
}

async fn a_repeat_passes_no_breakpoint(backend: Backend) {
    let place = Place::new(backend).await;
    let app = place
        .app()
        .with_interrupt_before([ShopNode::Work, ShopNode::Ship]);
    let thread = app.thread("t");
    for _ in 0..2 {
        let pause = thread
            .invoke(order("a", ""))
            .call_id("input")
            .await
            .unwrap()
            .paused()
            .unwrap();
        assert_eq!(pause.next(), [ShopNode::Work]);
    }
    for _ in 0..2 {
        let pause = thread
            .resume()
            .call_id("resume")
            .await
            .unwrap()
            .paused()
            .unwrap();
        assert_eq!(
            (pause.reason(), pause.next()),
            (PauseReason::Before, &[ShopNode::Ship][..])
        );
    }
    assert_eq!(log(&thread).await, "a");
}

async fn a_repeat_finishes_a_call_that_was_dropped(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("t");
    let call = || thread.invoke(order("a", "hang")).call_id("one");
    tokio::select! {
        ended = call() => panic!("it ended with {ended:?}"),
        () = place.gate.until_begun(1) => {}
    }
    place.gate.let_pass(1);
    assert_eq!(call().await.unwrap().values().log, ["a", "shipped"]);

    // If another call has come in between, the first is over.
    let call = || thread.invoke(order("b", "hang")).call_id("two");
    tokio::select! {
        ended = call() => panic!("it ended with {ended:?}"),
        () = place.gate.until_begun(3) => {}
    }
    thread.invoke(order("c", "")).await.unwrap().done().unwrap();
    fails(
        call().await,
        ErrorKind::Cancelled,
        "the steps that it had finished are kept",
    );
    assert_eq!(log(&thread).await, "a shipped b c shipped");
}

async fn a_repeated_answer_is_used_once(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    let thread = place.thread("t");
    let pause = thread
        .invoke(order("a", "ask"))
        .await
        .unwrap()
        .paused()
        .unwrap();
    let answer = pause.question::<AskText>().unwrap().answer("red".into());
    let call = || thread.answer(answer.clone()).call_id("click");
    for _ in 0..2 {
        assert_eq!(
            finished(&call().enqueue().await.unwrap()).await,
            "a red shipped"
        );
        assert_eq!(
            call().await.unwrap().values().log.join(" "),
            "a red shipped"
        );
    }
}

async fn a_call_whose_row_was_never_written_is_still_remembered(backend: Backend) {
    let place = Place::new(backend).await;
    let without_rows = Meddled::new(&place.database, move |operation, _| match operation {
        "write_row" => Meddling::Fail,
        _ => Meddling::Pass,
    });
    let first = place
        .app_on(without_rows)
        .thread("t")
        .invoke(order("a", ""))
        .call_id("one");
    first.await.unwrap().done().unwrap();

    let thread = place.thread("t");
    assert!(thread.runs().await.unwrap().is_empty());
    thread
        .update(order("by hand", ""))
        .go_to_end()
        .await
        .unwrap();
    let repeat = thread.invoke(order("a", "")).call_id("one").await.unwrap();
    assert_eq!(repeat.values().log, ["a", "shipped"]);
    assert_eq!(log(&thread).await, "a shipped by hand");
}

async fn a_refused_call_leaves_a_sleeping_run_alone(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("t");
    let asleep = thread
        .invoke(order("a", "sleep"))
        .call_id("one")
        .await
        .unwrap();
    fails(asleep.done(), ErrorKind::Paused, "leave it to a worker");
    let refused = thread.invoke(order("b", "")).refuse_if_paused().await;
    fails(refused, ErrorKind::ThreadPaused, "steps left");
    assert_eq!(
        thread.run("one").status().await.unwrap(),
        RunStatus::Sleeping
    );

    place.clock.advance(HOUR);
    let _worker = place.worker();
    assert_eq!(finished(&thread.run("one")).await, "a shipped");
}

async fn an_id_is_free_once_its_run_has_expired(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.app().with_run_retention(2 * HOUR).thread("t");
    let mut lengths = Vec::new();
    for _ in 0..5 {
        let outcome = thread.invoke(order("a", "")).call_id("one").await.unwrap();
        lengths.push(outcome.values().log.len() / 2);
        place.clock.advance(HOUR);
    }
    assert_eq!(lengths, [1, 1, 2, 2, 3]);
}

async fn a_direct_repeat_of_a_queued_run_leaves_its_input_and_its_place(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("t");
    let call = |name| thread.invoke(order(name, "")).call_id("second");
    enqueue(&thread, "a", "").await;
    call("b").enqueue().await.unwrap();
    let impatient = call("other").when_busy(WhenBusy::Refuse);
    fails(impatient.await, ErrorKind::Busy, "is queued");

    let repeat = tokio::spawn(call("other"));
    let _worker = place.worker();
    let outcome = repeat.await.unwrap().unwrap();
    assert_eq!(outcome.values().log.join(" "), "a shipped b shipped");
}

async fn a_resume_under_another_id_does_not_cancel_a_sleeping_run(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    let thread = place.thread("t");
    let sleeper = enqueue(&thread, "a", "sleep").await;
    until_status(&sleeper, RunStatus::Sleeping).await;
    fails(
        thread.resume().call_id("x").await,
        ErrorKind::Busy,
        "sleeps",
    );
    place.clock.advance(HOUR);
    assert_eq!(finished(&sleeper).await, "a shipped");
}

async fn a_copy_does_not_remember_the_last_call_id(backend: Backend) {
    let place = Place::new(backend).await;
    for (job, expected) in [("", "a shipped b shipped"), ("sleep", "a b shipped")] {
        let thread = place.thread(&format!("original {job}"));
        let _ = thread.invoke(order("a", job)).call_id("x").await.unwrap();
        let copy = thread.copy(format!("copy {job}")).await.unwrap();
        fails(
            copy.run("x").status().await,
            ErrorKind::UnknownRun,
            "no run",
        );
        let reason = async |thread: &ShopThread| thread.state().await.unwrap().stop_reason();
        assert_eq!(reason(&copy).await, reason(&thread).await);
        let outcome = copy.invoke(order("b", "")).call_id("x").await.unwrap();
        assert_eq!(outcome.values().log.join(" "), expected);
    }
}
