//! What cannot be queued or carried out is a clear error, and holds up no other thread.

use std::time::Duration;

use serde_json::json;
use stategraph::{RunStatus, limits, prelude::*};

use super::shop::*;
use crate::rig::{Backend, on_backends};

on_backends!(all =>
    a_full_queue_refuses_only_its_own_thread,
    the_largest_input_ids_and_metadata_fit,
    an_input_that_no_longer_fits_fails_its_run_alone,
);
on_backends!(memory =>
    what_a_worker_could_not_have_is_refused,
    an_input_of_another_version_is_converted_or_left,
);

async fn a_full_queue_refuses_only_its_own_thread(backend: Backend) {
    let place = Place::new(backend).await;
    let app = place.app().with_max_queued_runs(2);
    let call = |id, call_id| {
        app.thread(id)
            .invoke(order("a", ""))
            .call_id(call_id)
            .enqueue()
    };
    let first = call("t", "1").await.unwrap();
    call("t", "2").await.unwrap();
    fails(
        call("t", "3").await,
        ErrorKind::QueueFull,
        "2 unfinished runs",
    );
    call("t", "2").await.unwrap();
    call("other", "3").await.unwrap();
    first.cancel().await.unwrap();
    call("t", "3").await.unwrap();
}

async fn the_largest_input_ids_and_metadata_fit(backend: Backend) {
    let place = Place::new(backend).await;
    let name = "é".repeat(limits::MAX_NAME_BYTES / 2);
    let app = place.app().with_name(&name);
    let thread = app.thread("\u{10ffff}".repeat(limits::MAX_THREAD_ID_BYTES / 4));
    let entries = |keys| (0..keys).map(|key: usize| (key.to_string(), "x".repeat(1_000)));
    thread
        .set_metadata(entries(limits::MAX_THREAD_METADATA_KEYS))
        .await
        .unwrap();
    fails(
        thread.set_metadata([("more", 1)]).await,
        ErrorKind::Encode,
        "would have 65 keys",
    );
    let long = [("0", "x".repeat(limits::MAX_THREAD_METADATA_BYTES))];
    fails(
        app.thread("new").set_metadata(long).await,
        ErrorKind::Encode,
        "the limits are",
    );
    assert_eq!(app.threads().all_apps().await.unwrap().len(), 1);
    let listed = app.threads().newest_first().await.unwrap();
    assert!(
        app.threads()
            .newest_first()
            .after(listed[0].cursor())
            .await
            .unwrap()
            .is_empty()
    );

    let call = |bytes| {
        thread
            .invoke(order(&"x".repeat(bytes), ""))
            .call_id(&name)
            .enqueue()
    };
    fails(
        call(limits::MAX_QUEUED_BYTES).await,
        ErrorKind::Encode,
        "the limit for a queued one",
    );
    let run = call(limits::MAX_QUEUED_BYTES - 1_000).await.unwrap();
    assert_eq!(run.cancel().await.unwrap(), RunStatus::Cancelled);
    assert!(
        app.runs()
            .after(run.info().await.unwrap().cursor())
            .await
            .unwrap()
            .is_empty()
    );

    for id in [String::new(), format!("{name}x")] {
        let call = || thread.invoke(order("a", "")).call_id(&id);
        fails(call().await, ErrorKind::InvalidOption, "the call id has");
        fails(
            call().enqueue().await,
            ErrorKind::InvalidOption,
            "the call id has",
        );
        let misnamed = place
            .app()
            .with_name(id)
            .thread("t")
            .invoke(order("a", ""))
            .await;
        fails(misnamed, ErrorKind::InvalidOption, "the app's name has");
    }
}

/// A run that does not fit waits this long for a worker of another deploy.
const SHORT_LEASE: Duration = Duration::from_millis(500);

fn nothing<S: GraphState>(_: &S) -> S::Update {
    S::update()
}

/// What an earlier deploy had for an [`Order`].
#[derive(GraphState, Clone, Debug, Default)]
struct Numbered {
    job: u32,
    gone: u32,
    #[serde(skip)]
    secret: String,
}

graph! {
    OldShop<Numbered> {
        nodes { work = nothing::<Numbered> }
        START -> work -> END;
    }
}

async fn an_input_that_no_longer_fits_fails_its_run_alone(backend: Backend) {
    let place = Place::new(backend).await;
    let old = OldShop::new()
        .with_checkpointer(place.database.clone())
        .with_name("shop");
    let old = old.with_clock(&place.clock);
    let app = place.app().with_name("shop");
    let mut runs = Vec::new();
    for input in [Numbered::update().job(7), Numbered::update().gone(7)] {
        runs.push(old.thread("t").invoke(input).enqueue().await.unwrap());
    }
    let next = enqueue(&app.thread("t"), "a", "").await;
    let _worker = Working::start(app.clone().with_lease(SHORT_LEASE).worker());
    assert_eq!(finished(&next).await, "a shipped");
    for (run, field) in runs.iter().zip(["`job`", "`gone`"]) {
        fails(
            run.wait().await,
            ErrorKind::GraphChanged,
            "queued input no longer fits",
        );
        fails(run.wait().await, ErrorKind::GraphChanged, field);
    }
}

async fn what_a_worker_could_not_have_is_refused(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.app().with_store(Memory::new()).thread("t");
    let call = || thread.invoke(order("a", ""));
    for (refused, words) in [
        (call().context(place.gate.clone()).enqueue(), "own context"),
        (call().store(Memory::new()).enqueue(), "own store"),
        (call().control(&Control::new()).enqueue(), "own control"),
        (thread.recover().enqueue(), "a recovery cannot be queued"),
    ] {
        fails(refused.await, ErrorKind::InvalidOption, words);
    }
    fails(
        call().when_busy(WhenBusy::RollBack).await,
        ErrorKind::InvalidOption,
        "for queued runs",
    );
    let forged = || call().metadata("stategraph.call", json!({ "name": "bank" }));
    fails(forged().await, ErrorKind::Encode, "stategraph's own");
    fails(
        forged().enqueue().await,
        ErrorKind::Encode,
        "stategraph's own",
    );
    let old = OldShop::new()
        .with_checkpointer(place.database.clone())
        .thread("t");
    let unstored = old.invoke(Numbered::update().secret("key")).enqueue().await;
    fails(unstored, ErrorKind::Encode, "`secret`, which is not stored");
    assert!(thread.runs().await.unwrap().is_empty());

    let _worker = place.worker();
    let resume = thread.resume().enqueue().await.unwrap();
    fails(
        resume.wait().await,
        ErrorKind::UnknownThread,
        "start the thread with `invoke`",
    );
}

#[derive(GraphState, Clone, Debug, Default)]
#[state(version = 2, from = Order)]
struct Priced {
    #[reducer(append)]
    log: Vec<String>,
    task: String,
}

impl From<Order> for Priced {
    fn from(order: Order) -> Self {
        Self {
            log: order.log,
            task: order.job,
        }
    }
}

graph! {
    NewShop<Priced> {
        nodes { work = nothing::<Priced>, ship = nothing::<Priced> }
        START -> work -> ship -> END;
    }
}

async fn an_input_of_another_version_is_converted_or_left(backend: Backend) {
    let place = Place::new(backend).await;
    let old = place.app().with_name("shop");
    let new = NewShop::new()
        .with_checkpointer(place.database.clone())
        .with_name("shop");
    let new = new.with_clock(&place.clock);
    let of_new = new
        .thread("new")
        .invoke(Priced::update().task("x"))
        .enqueue()
        .await
        .unwrap();
    let old_worker = Working::start(old.worker());
    catch_up(&old).await;
    assert_eq!(of_new.status().await.unwrap(), RunStatus::Queued);
    old_worker.shut_down().await;

    let thread = old.thread("t");
    let on_new_thread = enqueue(&thread, "a", "wrap").await;
    let unchanged = thread
        .invoke(Order::update().log("b"))
        .enqueue()
        .await
        .unwrap();
    let renamed = enqueue(&thread, "c", "unwrap").await;
    let _worker = Working::start(new.clone().with_lease(SHORT_LEASE).worker());
    let outcome = async |run: &str| new.thread("t").run(run).wait().await;
    assert_eq!(of_new.wait().await.unwrap().values().task, "x");
    assert_eq!(
        outcome(on_new_thread.id()).await.unwrap().values().task,
        "wrap"
    );
    assert_eq!(
        outcome(unchanged.id()).await.unwrap().values().log,
        ["a", "b"]
    );
    fails(
        outcome(renamed.id()).await,
        ErrorKind::GraphChanged,
        "#[state(writes = ..)]",
    );
}
