//! A worker that dies before any one of its writes loses nothing, and applies nothing twice.

use std::{
    sync::{
        Arc,
        atomic::{AtomicIsize, Ordering::SeqCst},
    },
    time::Duration,
};

use stategraph::{RunStatus, prelude::*};

use super::shop::*;
use crate::rig::{Backend, Meddled, Meddling, on_backends};

on_backends!(memory => a_death_before_each_write_is_survived, a_lost_answer_to_each_write_does_no_harm);

const LEASE: Duration = Duration::from_millis(60);

/// Queues runs that sleep, time out and are rolled back, and moves the clock until all have ended.
async fn see_through(place: &Place, case: &str) {
    let app = place.app().with_name("shop");
    let thread = app.thread("t");
    let call = |name, job| thread.invoke(order(name, job)).enqueue();
    let first = call("a", "sleep").await.unwrap();
    let second = call("b", "ask")
        .keep_events(StreamMode::TASKS)
        .await
        .unwrap();
    until_status(&first, RunStatus::Sleeping).await;
    place.clock.advance(HOUR);
    assert_eq!(finished(&first).await, "a shipped", "{case}");
    assert!(second.wait().await.unwrap().paused().is_some(), "{case}");

    let regretted = call("c", "hang").await.unwrap();
    place.gate.until_begun(1).await;
    let last = thread
        .invoke(order("d", "ask"))
        .when_busy(WhenBusy::RollBack)
        .enqueue();
    assert!(
        last.await.unwrap().wait().await.unwrap().paused().is_some(),
        "{case}"
    );
    assert_eq!(
        regretted.status().await.unwrap(),
        RunStatus::RolledBack,
        "{case}"
    );

    place.clock.advance(HOUR);
    until(async || {
        let runs = thread.runs().await.unwrap();
        runs.len() == 5 && runs.iter().all(|run| run.status().has_ended())
    })
    .await;
    assert_eq!(
        log(&thread).await,
        "a shipped b d no answer shipped",
        "{case}"
    );
    let done = app
        .threads()
        .newest_first()
        .status(Status::Done)
        .await
        .unwrap();
    assert_eq!(done.len(), 1, "{case}");
}

fn is_write(operation: &str) -> bool {
    ["commit", "replace", "write_row"].contains(&operation)
}

async fn a_death_before_each_write_is_survived(backend: Backend) {
    for writes in 0.. {
        let place = Place::new(backend).await;
        let left = Arc::new(AtomicIsize::new(writes));
        let counter = left.clone();
        let dying = Meddled::new(&place.database, move |operation, _| {
            let left = counter.fetch_sub(is_write(operation).into(), SeqCst);
            if left < isize::from(is_write(operation)) {
                Meddling::Fail
            } else {
                Meddling::Pass
            }
        });
        let _dying = Working::start(
            place
                .app_on(dying)
                .with_name("shop")
                .with_lease(LEASE)
                .worker(),
        );

        let case = format!("dead after {writes} writes");
        let successor = async {
            until(async || left.load(SeqCst) < 0).await;
            let worker = place.app().with_name("shop").worker();
            let worker = worker.poll_interval(Duration::from_millis(10));
            worker.run_until(std::future::pending::<()>()).await
        };
        tokio::select! {
            () = see_through(&place, &case) => {}
            ended = successor => panic!("the worker ended with {ended:?}"),
        }
        if left.load(SeqCst) >= 0 {
            assert!(writes > 25, "there were only {writes} writes");
            break;
        }
    }
}

async fn a_lost_answer_to_each_write_does_no_harm(backend: Backend) {
    let place = Place::new(backend).await;
    let repeating = Meddled::new(&place.database, |operation, _| match is_write(operation) {
        true => Meddling::Repeat,
        false => Meddling::Pass,
    });
    let _worker = Working::start(place.app_on(repeating).with_name("shop").worker());
    see_through(&place, "every write repeated").await;
}
