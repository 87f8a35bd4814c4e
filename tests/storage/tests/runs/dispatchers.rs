//! What an app asks of a dispatcher, and what it offers one. The tests are the dispatcher here.

use std::{
    mem,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use stategraph::{
    Error, RunStatus, StopReason, async_trait,
    dispatch::{AppWorker, Dispatcher},
    prelude::*,
};

use super::shop::*;
use crate::rig::{Backend, on_backends};

on_backends!(all => what_is_overdue_is_posted_once_in_a_round);
on_backends!(memory =>
    an_advance_does_what_is_due_and_says_when_more_will_be,
    a_run_is_stored_although_its_post_fails,
    a_shutdown_hands_the_run_over_and_asks_for_another_advance,
    a_worker_takes_no_mix_of_apps_with_and_without_a_dispatcher,
    a_worker_refuses_two_unnamed_apps_of_one_graph,
    a_copy_of_a_sleeping_thread_is_posted,
    a_run_is_delayed_until_a_time,
    a_run_that_does_not_fit_is_left_to_another_deploy_for_a_lease,
);

#[derive(Default)]
struct ByHand {
    posts: Mutex<Vec<String>>,
    is_down: AtomicBool,
    worker: Mutex<Option<AppWorker>>,
}

#[async_trait]
impl Dispatcher for ByHand {
    async fn post(&self, app: &str, thread: &str) -> Result<(), Error> {
        assert_eq!(app, "shop");
        if self.is_down.load(SeqCst) {
            return Err(Error::storage("cannot post", "it is down"));
        }
        self.posts.lock().unwrap().push(thread.into());
        Ok(())
    }

    async fn serve(&self, worker: AppWorker) -> Result<(), Error> {
        *self.worker.lock().unwrap() = Some(worker.clone());
        worker.stopping().await;
        // The tests' own calls of `advance` may be under way.
        std::future::pending().await
    }
}

impl ByHand {
    fn take_posts(&self) -> Vec<String> {
        mem::take(&mut self.posts.lock().unwrap())
    }

    async fn worker(&self) -> AppWorker {
        until(async || self.worker.lock().unwrap().is_some()).await;
        self.worker.lock().unwrap().take().unwrap()
    }
}

fn dispatched(place: &Place) -> (ShopApp, Arc<ByHand>) {
    let dispatcher = Arc::<ByHand>::default();
    let app = place.app().with_dispatcher(dispatcher.clone());
    (app.with_name("shop"), dispatcher)
}

async fn an_advance_does_what_is_due_and_says_when_more_will_be(backend: Backend) {
    let place = Place::new(backend).await;
    let (app, dispatcher) = dispatched(&place);
    let _working = Working::start(app.worker());
    let worker = dispatcher.worker().await;
    let thread = app.thread("t");
    assert_eq!(worker.advance("t").await.unwrap(), None);

    let sleeper = enqueue(&thread, "a", "sleep").await;
    let delayed = thread.invoke(order("b", "")).enqueue().delay(3 * HOUR);
    let delayed = delayed.await.unwrap();
    assert_eq!(dispatcher.take_posts(), ["t", "t"]);
    assert_eq!(sleeper.status().await.unwrap(), RunStatus::Queued);

    for (wait, log_then) in [(HOUR, "a"), (2 * HOUR, "a shipped")] {
        until(async || worker.advance("t").await.unwrap() == Some(wait)).await;
        assert_eq!(log(&thread).await, log_then);
        place.clock.advance(wait);
    }
    until(async || worker.advance("t").await.unwrap().is_none()).await;
    assert_eq!(finished(&delayed).await, "a shipped b shipped");
}

async fn a_run_is_stored_although_its_post_fails(backend: Backend) {
    let place = Place::new(backend).await;
    let (app, dispatcher) = dispatched(&place);
    dispatcher.is_down.store(true, SeqCst);
    let run = enqueue(&app.thread("t"), "a", "").await;
    assert_eq!(run.status().await.unwrap(), RunStatus::Queued);
}

async fn what_is_overdue_is_posted_once_in_a_round(backend: Backend) {
    let place = Place::new(backend).await;
    let (app, dispatcher) = dispatched(&place);
    let unposted = place.app().with_name("shop");
    // A worker looks out when it starts. Its document shows when that look has ended.
    let look_after = async |time: Duration, thread: &str| {
        enqueue(&unposted.thread(thread), "a", "").await;
        place.clock.advance(time);
        let working = Working::start(app.worker());
        let documents = app.json().documents("stategraph");
        let now = place.clock.now().duration_since(std::time::UNIX_EPOCH);
        let end_ms = now.unwrap().as_millis() as u64 + 2_500;
        until(async || {
            let progress = documents.get::<serde_json::Value>("lookouts", "shop").await;
            progress
                .unwrap()
                .is_some_and(|progress| progress.value["next_look_ms"] == end_ms)
        })
        .await;
        working.drop_its_future().await;
        let mut posts = dispatcher.take_posts();
        posts.sort();
        posts
    };
    let seconds = Duration::from_secs;
    assert_eq!(look_after(seconds(6), "a").await, ["a"]);
    assert_eq!(look_after(seconds(6), "b").await, ["b"]);
    assert!(look_after(seconds(3), "c").await.is_empty());

    dispatcher.is_down.store(true, SeqCst);
    assert!(look_after(seconds(6), "d").await.is_empty());
    dispatcher.is_down.store(false, SeqCst);
    assert_eq!(look_after(seconds(6), "e").await, ["c", "d", "e"]);
    assert_eq!(
        look_after(seconds(300), "f").await,
        ["a", "b", "c", "d", "e", "f"]
    );
}

async fn a_shutdown_hands_the_run_over_and_asks_for_another_advance(backend: Backend) {
    let place = Place::new(backend).await;
    let (app, dispatcher) = dispatched(&place);
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let working = app.worker().shutdown_grace(Duration::from_millis(50));
    tokio::spawn(working.run_until(stopped));
    let worker = dispatcher.worker().await;
    let thread = app.thread("t");
    enqueue(&thread, "a", "hang").await;

    let shut_down = async {
        place.gate.until_begun(1).await;
        drop(stop);
    };
    let (wait, ()) = tokio::join!(worker.advance("t"), shut_down);
    assert_eq!(wait.unwrap(), Some(Duration::ZERO));
    let reason = thread.state().await.unwrap().stop_reason();
    assert_eq!(reason, Some(StopReason::HandedOver));
}

async fn a_worker_takes_no_mix_of_apps_with_and_without_a_dispatcher(backend: Backend) {
    let place = Place::new(backend).await;
    let mixed = dispatched(&place).0.worker().and(place.app().worker());
    let result = mixed.run_until(async {}).await;
    fails(result, ErrorKind::InvalidOption, "a worker of their own");
}

async fn a_worker_refuses_two_unnamed_apps_of_one_graph(backend: Backend) {
    let place = Place::new(backend).await;
    let unnamed = || place.app().with_dispatcher(ByHand::default()).worker();
    let result = unnamed().and(unnamed()).run_until(async {}).await;
    fails(result, ErrorKind::InvalidOption, "`with_name`");

    let named = place
        .app()
        .with_name("Shop")
        .with_dispatcher(ByHand::default());
    let result = unnamed().and(named.worker()).run_until(async {}).await;
    fails(result, ErrorKind::InvalidOption, "`with_name`");
}

async fn a_copy_of_a_sleeping_thread_is_posted(backend: Backend) {
    let place = Place::new(backend).await;
    let (app, dispatcher) = dispatched(&place);
    let thread = app.thread("t");
    let outcome = thread.invoke(order("a", "sleep")).await.unwrap();
    assert_eq!(outcome.paused().unwrap().reason(), PauseReason::Sleeping);
    thread.copy("copy").await.unwrap();
    assert_eq!(dispatcher.take_posts(), ["t", "copy"]);
}

async fn a_run_is_delayed_until_a_time(backend: Backend) {
    let place = Place::new(backend).await;
    let (app, dispatcher) = dispatched(&place);
    let _working = Working::start(app.worker());
    let worker = dispatcher.worker().await;
    let run = app.thread("t").invoke(order("a", "")).enqueue();
    let run = run.delay_until(place.clock.now() + HOUR).await.unwrap();
    assert_eq!(worker.advance("t").await.unwrap(), Some(HOUR));

    place.clock.advance(HOUR);
    until(async || worker.advance("t").await.unwrap().is_none()).await;
    assert_eq!(finished(&run).await, "a shipped");
}

fn step(_: &Order) {}

graph! {
    Before<Order> {
        nodes { clerk = step }
        START -> clerk -> END;
    }
}

graph! {
    After<Order> {
        nodes { #[alias(clerk)] assistant = step }
        START -> assistant -> END;
    }
}

async fn a_run_that_does_not_fit_is_left_to_another_deploy_for_a_lease(backend: Backend) {
    let place = Place::new(backend).await;
    let dispatcher = Arc::<ByHand>::default();
    let old = Before::new().with_checkpointer(place.database.clone());
    let old = old
        .with_name("shop")
        .with_clock(&place.clock)
        .with_dispatcher(dispatcher.clone());
    let new = After::new().with_checkpointer(place.database.clone());
    let new = new.with_name("shop").with_clock(&place.clock);
    let _working = Working::start(old.worker());
    let old_worker = dispatcher.worker().await;
    let queue_resume = async |id: &str| {
        let thread = new.thread(id);
        let call = thread
            .invoke(Order::update())
            .interrupt_before(AfterNode::Assistant);
        assert!(call.await.unwrap().paused().is_some());
        thread.resume().enqueue().await.unwrap()
    };

    let taken = queue_resume("taken").await;
    // The time that it has spent in a backlog does not count.
    place.clock.advance(HOUR);
    fails(
        old_worker.advance("taken").await,
        ErrorKind::GraphChanged,
        "`assistant`",
    );
    let new_worker = Working::start(new.worker());
    assert!(taken.wait().await.unwrap().done().is_ok());
    new_worker.shut_down().await;

    let left = queue_resume("left").await;
    let _working = Working::start(old.with_lease(Duration::from_millis(50)).worker());
    let impatient = dispatcher.worker().await;
    until(async || impatient.advance("left").await.is_ok()).await;
    fails(left.wait().await, ErrorKind::GraphChanged, "`assistant`");

    // A new thread of the same name does not inherit that wait.
    new.thread("left").delete().await.unwrap();
    queue_resume("left").await;
    fails(
        impatient.advance("left").await,
        ErrorKind::GraphChanged,
        "`assistant`",
    );
}
