//! Two workers on one thread take turns, however busy one of them is.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use stategraph::prelude::*;
use tokio::time::sleep;

use crate::rig::*;

async fn reply(_: &Trace) {
    sleep(Duration::from_secs(1)).await;
}

graph! {
    Slow<Trace> {
        nodes { reply }
        START -> reply -> END;
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_whose_calls_leave_no_gap_lets_another_in() {
    for (callers, delay) in [(1, 2_300), (2, 3_100), (5, 4_700)] {
        let database = Memory::new();
        let busy = Slow::new().with_checkpointer(database.clone()).thread("t");
        let mut rivals = tokio::task::JoinSet::new();
        for thread in vec![busy; callers] {
            rivals.spawn(async move {
                while thread.invoke(Trace::update().log("rival")).await.is_ok() {}
            });
        }
        sleep(Duration::from_millis(delay)).await;

        let link = Watched::over(std::sync::Arc::new(database));
        link.is_slow.store(true, SeqCst);
        let thread = Slow::new().with_checkpointer(link).thread("t");
        let before = thread.state().await.unwrap().values().log.len();
        let after = thread.invoke(input()).await.unwrap().values().log.len();
        let went_first = after - before - 1;
        assert!(went_first <= 4, "{went_first} turns of {callers} callers");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_call_that_had_to_wait_leaves_the_thread_as_it_was() {
    let database = Memory::new();
    let busy = Slow::new().with_checkpointer(database.clone()).thread("t");
    let turns = async {
        for _ in 0..2 {
            busy.invoke(input()).await.unwrap().done().unwrap();
        }
    };
    let other = Slow::new().with_checkpointer(database).thread("t");
    let stale_answer = async {
        sleep(Duration::from_millis(10)).await;
        other.answer(Answer::new::<Ask>("gone", "yes".into())).await
    };
    let ((), refused) = tokio::join!(turns, stale_answer);
    fails(refused, ErrorKind::UnknownQuestion, "gone");
    assert_eq!(other.status().await.unwrap(), Some(Status::Done));
}

#[tokio::test(start_paused = true)]
async fn an_update_that_waits_is_stored_although_the_app_is_cancelled() {
    let (script, control) = (Script::with(&[("b", Act::Hang)]), Control::new());
    let app = app(Chain::new(), &script).with_control(&control);
    let thread = app.thread("t");
    let running = tokio::spawn(thread.invoke(input()));
    script.until_begun("b").await;
    let waiting = tokio::spawn(thread.update(Trace::update().log("edit")).into_future());
    sleep(Duration::from_secs(1)).await;
    control.cancel();

    fails(running.await.unwrap(), ErrorKind::Cancelled, "resume");
    waiting.await.unwrap().unwrap();
    let state = thread.state().await.unwrap();
    assert_eq!(state.values().log, ["in", "a", "edit"]);
}
