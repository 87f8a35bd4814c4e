//! What a stored stop means for the calls after it.

use std::sync::atomic::Ordering::SeqCst;

use stategraph::{
    HasContext, StopReason, Thread,
    prelude::*,
    transfer::{Export, Import},
};

use crate::rig::*;

type ChainThread = Thread<Chain, HasContext<Script>>;

fn guarded(database: &Memory, script: &Script) -> Scripted<Chain> {
    worker(database, script).with_interrupt_before(ChainNode::B)
}

/// Drops a stream once `a` has run, before the pause at `b` is reported.
async fn drop_before_the_breakpoint(thread: &ChainThread) {
    let mut events = thread.invoke(input()).stream(StreamMode::VALUES);
    while !matches!(events.next().await, Some(Ok(Event::Values(state))) if state.log.len() == 2) {}
}

async fn pauses_at_b(thread: &ChainThread) {
    let pause = thread.resume().await.unwrap().paused().unwrap();
    assert_eq!(pause.next(), [ChainNode::B]);
    assert_eq!(pause.stop_reason(), Some(StopReason::Breakpoint));
}

async fn export(database: &Memory) -> String {
    let mut export = Export::open(database.clone(), "t").await.unwrap();
    let mut file = String::new();
    while let Some(page) = export.next_page().await.unwrap() {
        file.push_str(&page);
    }
    file
}

#[tokio::test]
async fn marks_are_stored_as_the_format_says() {
    let database = Memory::new();
    let thread = guarded(&database, &Script::default()).thread("t");
    assert!(thread.invoke(input()).await.unwrap().paused().is_some());
    thread.resume().await.unwrap().done().unwrap();
    let file = export(&database).await;
    for mark in [
        r#"{"stopped":{"reason":"breakpoint","breakpoints":[[]]}}"#,
        r#"{"resumed":{"passed":[[]],"recoveries":0}}"#,
    ] {
        let note = format!(r#"{{"once":{{"task":0,"key":"stategraph.mark","value":{mark}}}}}"#);
        assert!(file.contains(&note), "{file}");
    }
}

#[tokio::test]
async fn an_update_keeps_whether_the_breakpoint_was_reported() {
    let thread = guarded(&Memory::new(), &Script::default()).thread("t");
    drop_before_the_breakpoint(&thread).await;
    thread.update(Trace::update().log("edit")).await.unwrap();
    let reason = thread.state().await.unwrap().stop_reason();
    assert_eq!(reason, Some(StopReason::Dropped));
    pauses_at_b(&thread).await;

    thread.update(Trace::update().log("again")).await.unwrap();
    let reason = thread.state().await.unwrap().stop_reason();
    assert_eq!(reason, Some(StopReason::Breakpoint));
    let done = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(done.log, ["in", "a", "edit", "again", "b", "c"]);
}

#[tokio::test(start_paused = true)]
async fn a_read_after_a_drop_sees_all_that_the_dropped_call_stores() {
    let slow = Watched::memory();
    slow.is_slow.store(true, SeqCst);
    let app = Chain::new().with_checkpointer(slow);
    let thread = app.with_context(Script::default()).thread("t");
    // The call is dropped while its first commit is on its way.
    tokio::select! {
        biased;
        _ = thread.invoke(input()) => unreachable!(),
        () = std::future::ready(()) => {}
    }
    let state = thread.state().await.unwrap();
    assert_eq!(state.values().log, ["in"]);
    assert_eq!(state.stop_reason(), Some(StopReason::Dropped));
}

#[tokio::test]
async fn a_replay_and_a_fork_pass_a_breakpoint_that_was_not_reported() {
    let thread = guarded(&Memory::new(), &Script::default()).thread("t");
    drop_before_the_breakpoint(&thread).await;
    let at = thread.state().await.unwrap().id();
    let fork = thread.fork(at, "fork").await.unwrap();
    for run in [fork.resume(), thread.replay(at)] {
        assert_eq!(
            run.await.unwrap().done().unwrap().log,
            ["in", "a", "b", "c"]
        );
    }
}

#[tokio::test]
async fn a_breakpoint_that_was_passed_stays_passed() {
    let script = Script::with(&[("b", Act::Hang)]);
    let thread = guarded(&Memory::new(), &script).thread("t");
    assert!(thread.invoke(input()).await.unwrap().paused().is_some());
    tokio::select! {
        _ = thread.resume() => unreachable!(),
        () = script.until_begun("b") => {}
    }
    script.set("b", Act::Pass);
    thread.resume().await.unwrap().done().unwrap();
}

#[tokio::test]
async fn pruning_and_an_export_keep_that_it_was_not_reported() {
    let database = Memory::new();
    let app = guarded(&database, &Script::default());
    let script = Script::default();
    let thread = guarded(&database, &script).thread("t");
    let copy = async |id| {
        let import = Import::read(export(&database).await).unwrap().with_id(id);
        import.store(database.clone()).await.unwrap();
        app.thread(id)
    };

    let mut events = thread.invoke(input()).stream(StreamMode::VALUES);
    while !matches!(events.next().await, Some(Ok(Event::Values(state))) if state.log.len() == 2) {}
    pauses_at_b(&copy("while it ran").await).await;
    drop(events);
    assert_eq!(thread.status().await.unwrap(), Some(Status::Paused));
    pauses_at_b(&copy("after the drop").await).await;
    assert!(thread.prune(1).await.unwrap());
    pauses_at_b(&thread).await;
}

#[tokio::test]
async fn the_newest_of_the_history_has_the_questions_of_the_state() {
    let thread = app(Diamond::new(), &Script::with(&[("right", Act::Ask)])).thread("t");
    assert!(thread.invoke(input()).await.unwrap().paused().is_some());
    let state = thread.state().await.unwrap();
    let history = thread.history().await.unwrap();
    assert_eq!(state.questions().len(), 1);
    assert_eq!(history[0].questions()[0].id(), state.questions()[0].id());
    assert_eq!(history[0].stop_reason(), Some(StopReason::Question));
    assert_eq!(history[0].values().log, ["in"]);
    assert!(history[1].questions().is_empty());
    assert_eq!(history[1].stop_reason(), None);
}
