//! What runs cost in writes and reads. These counts need no clock.

use std::{
    mem,
    sync::{Arc, Mutex},
};

use stategraph::{RunStatus, prelude::*};

use super::shop::*;
use crate::rig::{Backend, Meddled, Meddling, on_backends};

on_backends!(memory =>
    a_queued_turn_takes_two_writes_more_than_a_direct_one,
    sleeping_threads_and_the_runs_behind_them_cost_an_idle_worker_nothing,
);

/// The operations that an app has sent, each with its thread, key or tag.
#[derive(Clone, Default)]
struct Sent(Arc<Mutex<Vec<(String, String)>>>);

impl Sent {
    fn app(&self, place: &Place) -> ShopApp {
        let sent = self.clone();
        place.app_on(Meddled::new(&place.database, move |operation, subject| {
            sent.0
                .lock()
                .unwrap()
                .push((operation.into(), subject.into()));
            Meddling::Pass
        }))
    }

    fn take(&self) -> Vec<(String, String)> {
        mem::take(&mut self.0.lock().unwrap())
    }

    fn take_writes(&self) -> usize {
        let is_write = |operation: &str| ["commit", "replace", "write_row"].contains(&operation);
        self.take()
            .iter()
            .filter(|(operation, _)| is_write(operation))
            .count()
    }
}

async fn a_queued_turn_takes_two_writes_more_than_a_direct_one(backend: Backend) {
    let place = Place::new(backend).await;
    let sent = Sent::default();
    let plain = sent.app(&place).thread("plain");
    for _ in 0..2 {
        plain
            .invoke(order("a", ""))
            .metadata("user", "ada")
            .await
            .unwrap()
            .done()
            .unwrap();
        assert!(
            sent.take()
                .iter()
                .map(|(operation, _)| operation)
                .eq(["head", "commit", "commit", "commit"])
        );
    }

    for (app, direct_writes) in [
        (sent.app(&place), 3),
        (sent.app(&place).with_name("shop"), 4),
    ] {
        let thread = app.thread(direct_writes.to_string());
        thread.invoke(order("a", "")).await.unwrap().done().unwrap();
        sent.take();
        thread.invoke(order("a", "")).await.unwrap().done().unwrap();
        assert_eq!(sent.take_writes(), direct_writes);
        thread
            .invoke(order("a", ""))
            .call_id("one")
            .await
            .unwrap()
            .done()
            .unwrap();
        assert_eq!(sent.take_writes(), direct_writes + 1);

        let worker = Working::start(app.worker());
        finished(&enqueue(&thread, "a", "").await).await;
        worker.shut_down().await;
        assert_eq!(sent.take_writes(), direct_writes + 2);
    }
}

async fn sleeping_threads_and_the_runs_behind_them_cost_an_idle_worker_nothing(backend: Backend) {
    let place = Place::new(backend).await;
    let sent = Sent::default();
    let app = sent.app(&place).with_name("shop");
    let _worker = Working::start(app.worker());
    for number in 0..100 {
        let thread = app.thread(number.to_string());
        let sleeper = enqueue(&thread, "a", "sleep").await;
        enqueue(&thread, "b", "").await;
        until_status(&sleeper, RunStatus::Sleeping).await;
    }
    // It comes to rest: 150 looks at what is due, longer than any thread rests, touch no thread.
    let mut looks = 0;
    until(async || {
        for (operation, subject) in sent.take() {
            match (operation.as_str(), subject.chars().next()) {
                ("find_rows", Some('d')) => looks += 1,
                ("find_rows", Some('x')) | ("list", _) => {}
                _ => looks = 0,
            }
        }
        looks >= 150
    })
    .await;

    let idle = Sent::default();
    let app = idle.app(&place).with_name("shop");
    assert_eq!(
        app.threads().newest_first().limit(5).await.unwrap().len(),
        5
    );
    assert_eq!(idle.take().len(), 1 + 2 * 5);
    assert!(
        app.threads()
            .newest_first()
            .status(Status::Waiting)
            .await
            .unwrap()
            .is_empty()
    );
    assert_eq!(idle.take().len(), 2);
}
