use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use stategraph::{checkpoint::Checkpointer, prelude::*};
use tokio::time::sleep;

use crate::rig::*;

#[tokio::test]
async fn a_second_call_waits_is_refused_or_takes_over() {
    on_each_store(async |store| {
        let stuck = Script::with(&[("b", Act::Hang)]);
        let free = Script::default();
        let first = worker(&store, &stuck).thread("t");
        let second = worker(&store, &free).thread("t");
        let running = tokio::spawn(first.invoke(input()));
        stuck.until_begun("b").await;
        assert_eq!(second.status().await.unwrap(), Some(Status::Running));

        for thread in [&first, &second] {
            for when_busy in [WhenBusy::Refuse, WhenBusy::Wait(Duration::from_millis(20))] {
                fails(
                    thread.invoke(input()).when_busy(when_busy).await,
                    ErrorKind::Busy,
                    "try again later",
                );
                fails(
                    thread.update(input()).when_busy(when_busy).await,
                    ErrorKind::Busy,
                    "try again later",
                );
            }
        }
        assert_eq!((stuck.runs("a"), free.runs("a")), (1, 0));

        second
            .resume()
            .when_busy(WhenBusy::TakeOver)
            .await
            .unwrap()
            .done()
            .unwrap();
        stuck.set("b", Act::Pass);
        fails(
            running.await.unwrap(),
            ErrorKind::TakenOver,
            "took the thread over",
        );
        assert_eq!(
            (
                first.state().await.unwrap().values().log.join(" "),
                stuck.runs("c")
            ),
            ("in a b c".into(), 0)
        );
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_live_runner_keeps_its_claim_however_long_a_node_takes() {
    let script = Script::with(&[("b", Act::Hang)]);
    let thread = app(Chain::new(), &script).thread("t");
    let running = tokio::spawn(thread.invoke(input()));
    sleep(Duration::from_secs(3600)).await;
    assert_eq!(thread.status().await.unwrap(), Some(Status::Running));
    script.set("b", Act::Pass);
    running.await.unwrap().unwrap().done().unwrap();
}

#[tokio::test]
async fn a_stalled_runners_claim_lapses_and_it_can_write_nothing() {
    on_each_store(async |store| {
        let stalled = Watched::over(store.clone());
        let stuck = Script::with(&[("b", Act::Hang)]);
        stalled.is_stalled.store(true, SeqCst);
        let first = worker(&(stalled as Arc<dyn Checkpointer>), &stuck)
            .with_lease(Duration::from_millis(30));
        let running = tokio::spawn(first.thread("t").invoke(input()));
        stuck.until_begun("b").await;

        let second = worker(&store, &Script::default());
        while second
            .threads()
            .status(Status::Abandoned)
            .await
            .unwrap()
            .is_empty()
        {
            sleep(Duration::from_millis(5)).await;
        }
        second
            .thread("t")
            .resume()
            .when_busy(WhenBusy::Refuse)
            .await
            .unwrap()
            .done()
            .unwrap();
        stuck.set("b", Act::Pass);
        fails(
            running.await.unwrap(),
            ErrorKind::TakenOver,
            "took the thread over",
        );
        assert_eq!(second.thread("t").history().await.unwrap().len(), 5);
    })
    .await;
}

#[tokio::test]
async fn a_runner_cannot_write_to_a_thread_that_was_deleted_and_begun_again() {
    on_each_store(async |store| {
        let stuck = Script::with(&[("b", Act::Hang)]);
        let running = tokio::spawn(worker(&store, &stuck).thread("t").invoke(input()));
        stuck.until_begun("b").await;
        let thread = worker(&store, &Script::default()).thread("t");
        thread.delete().await.unwrap();
        _ = thread
            .invoke(Trace::update().log("new"))
            .interrupt_before(ChainNode::B)
            .await
            .unwrap();
        stuck.set("b", Act::Pass);
        fails(running.await.unwrap(), ErrorKind::TakenOver, "deleted it");
        assert_eq!(thread.state().await.unwrap().values().log, ["new", "a"]);
    })
    .await;
}

#[tokio::test]
async fn dropping_a_run_stops_its_tasks_and_frees_the_thread() {
    on_each_store(async |store| {
        let script = Script::with(&[("right", Act::Hang)]);
        // With this lease, only a release lets the resume in.
        let app = Diamond::new()
            .with_checkpointer(store)
            .with_context(script.clone())
            .with_lease(Duration::from_secs(3600));
        let thread = app.thread("t");
        let mut events = thread.invoke(input()).stream(StreamMode::UPDATES);
        assert!(matches!(events.next().await, Some(Ok(Event::Update(_)))));
        drop(events);

        script.set("right", Act::Pass);
        assert_eq!(
            thread.resume().await.unwrap().done().unwrap().log.join(" "),
            "in left right meet"
        );
        assert_eq!(
            [
                script.runs("left"),
                script.runs("right"),
                script.runs("meet")
            ],
            [1, 2, 1]
        );
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_dropped_run_leaves_the_status_of_what_is_stored() {
    for (durability, status) in [
        (Durability::Sync, Status::Waiting),
        (Durability::Exit, Status::Done),
    ] {
        let script = Script::default();
        let thread = app(Diamond::new(), &script)
            .with_durability(durability)
            .thread("t");
        thread.invoke(input()).await.unwrap().done().unwrap();
        script.set("left", Act::Ask);
        script.set("right", Act::Hang);
        assert!(
            tokio::time::timeout(Duration::from_secs(1), thread.invoke(input()))
                .await
                .is_err()
        );
        sleep(Duration::from_secs(1)).await;
        assert_eq!(thread.status().await.unwrap(), Some(status));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_dropped_after_the_last_step_leaves_the_thread_done() {
    for (steps, status) in [(2, Status::Paused), (3, Status::Done)] {
        let thread = app(Chain::new(), &Script::default()).thread("t");
        let mut events = thread.invoke(input()).stream(StreamMode::UPDATES);
        for _ in 0..steps {
            assert!(matches!(events.next().await, Some(Ok(Event::Update(_)))));
        }
        drop(events);
        sleep(Duration::from_secs(1)).await;
        assert_eq!(thread.status().await.unwrap(), Some(status));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_keeps_its_claim_while_its_reader_rests_during_a_commit() {
    async fn announce(_: &Trace, ctx: &Ctx) {
        ctx.emit("working").await;
    }
    graph! { Announce<Trace> { nodes { announce, again = announce } START -> announce -> again -> END; } }

    let store = Watched::memory();
    store.is_slow.store(true, SeqCst);
    let thread = Announce::new().with_checkpointer(store).thread("t");
    let mut events = thread.invoke(input()).stream(StreamMode::CUSTOM);
    assert!(matches!(events.next().await, Some(Ok(Event::Custom(_)))));
    sleep(Duration::from_secs(3600)).await;
    assert_eq!(thread.status().await.unwrap(), Some(Status::Running));
    assert!(matches!(
        collect(events).await.pop(),
        Some(Ok(Event::Done(_)))
    ));
}

#[tokio::test(start_paused = true)]
async fn a_resting_stream_that_lost_its_thread_does_not_hold_up_its_app() {
    let thread = app(Chain::new(), &Script::default()).thread("t");
    let mut events = thread.invoke(input()).stream(StreamMode::UPDATES);
    events.next().await.unwrap().unwrap();
    let takeover = thread.resume().when_busy(WhenBusy::TakeOver);
    takeover.await.unwrap().done().unwrap();

    let done = thread.invoke(input()).await.unwrap().done().unwrap();
    assert_eq!(done.log.join(" "), "in a b c in a b c");
    let last = collect(events).await.pop().unwrap();
    assert_eq!(last.err().unwrap().kind(), ErrorKind::TakenOver);
}
