//! What a worker takes on, with which settings, and how it leaves.

use std::time::Duration;

use stategraph::{RunKind, RunStatus, StopReason, prelude::*};

use super::shop::*;
use crate::rig::{Backend, on_backends};

on_backends!(all =>
    a_shutdown_hands_runs_over,
    an_abandoned_direct_call_is_recovered_with_its_settings,
    a_worker_leaves_other_graphs_runs_queued,
);
on_backends!(memory =>
    no_more_threads_run_than_the_limit,
    the_runs_of_a_dropped_worker_go_on_elsewhere,
    each_run_gets_its_own_context,
    a_recovery_by_hand_has_the_dead_calls_settings_too,
    a_worker_ends_with_its_apps_control,
    two_apps_of_one_graph_need_names,
);

async fn a_shutdown_hands_runs_over(backend: Backend) {
    let place = Place::new(backend).await;
    let leaving = Working::start(
        place
            .app()
            .worker()
            .shutdown_grace(Duration::from_millis(50)),
    );
    let thread = place.thread("t");
    let run = enqueue(&thread, "a", "hang").await;
    let next = enqueue(&thread, "b", "").await;
    place.gate.until_begun(1).await;

    leaving.shut_down().await;
    assert_eq!(place.gate.waiting(), 0);
    assert_eq!(
        thread.state().await.unwrap().stop_reason(),
        Some(StopReason::HandedOver)
    );
    assert_eq!(run.status().await.unwrap(), RunStatus::Running);
    assert_eq!(next.status().await.unwrap(), RunStatus::Queued);

    place.gate.let_pass(1);
    let _worker = place.worker();
    assert_eq!(finished(&run).await, "a shipped");
    assert_eq!(finished(&next).await, "a shipped b shipped");
}

/// Leaves the thread `t` abandoned by a resume that has settings of its own and no checkpoint.
async fn abandon_a_resume(place: &Place) -> ShopThread {
    let thread = place.thread("t");
    let first = thread.invoke(order("a", "")).metadata("user", "bob");
    first
        .interrupt_before(ShopNode::Work)
        .await
        .unwrap()
        .paused()
        .unwrap();
    let shutdown = Control::new();
    shutdown.hand_over();
    let resume = thread.resume().control(&shutdown).metadata("user", "ada");
    let pause = resume
        .interrupt_before(ShopNode::Ship)
        .await
        .unwrap()
        .paused()
        .unwrap();
    assert_eq!(pause.reason(), PauseReason::HandedOver);
    thread
}

async fn an_abandoned_direct_call_is_recovered_with_its_settings(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = abandon_a_resume(&place).await;
    let _workers = [place.worker(), place.worker()];
    until(async || !thread.runs().await.unwrap().is_empty()).await;
    let runs = thread.runs().await.unwrap();
    assert_eq!(runs[0].kind(), RunKind::Recovery);
    let pause = thread
        .run(runs[0].id())
        .wait()
        .await
        .unwrap()
        .paused()
        .unwrap();
    assert_eq!(pause.next(), [ShopNode::Ship]);
    assert_eq!(pause.values().log, ["a", "ada"]);
}

async fn a_recovery_by_hand_has_the_dead_calls_settings_too(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = abandon_a_resume(&place).await;
    assert_eq!(place.app().recover().await.unwrap().changed(), 1);
    assert_eq!(log(&thread).await, "a ada");

    let place = Place::new(backend).await;
    let thread = abandon_a_resume(&place).await;
    let recovery = thread
        .recover()
        .metadata("user", "eve")
        .without_breakpoints();
    assert_eq!(
        recovery.await.unwrap().values().log,
        ["a", "eve", "shipped"]
    );
}

async fn a_worker_leaves_other_graphs_runs_queued(backend: Backend) {
    let place = Place::new(backend).await;
    let [north, south] = ["north", "south"].map(|name| place.app().with_name(name));
    let unnamed = enqueue(&place.thread("u"), "u", "").await;
    let of_south = enqueue(&south.thread("s"), "s", "").await;
    let shutdown = Control::new();
    shutdown.hand_over();
    let abandoned = south.thread("abandoned");
    abandoned
        .invoke(order("s", ""))
        .control(&shutdown)
        .await
        .unwrap()
        .paused()
        .unwrap();

    let worker = Working::start(north.worker());
    catch_up(&north).await;
    assert_eq!(abandoned.status().await.unwrap(), Some(Status::Abandoned));
    let queued = north
        .runs()
        .all_apps()
        .status(RunStatus::Queued)
        .await
        .unwrap();
    assert!(queued.iter().map(|run| run.app()).eq(["south", "Shop"]));
    assert!(north.runs().await.unwrap().is_empty());
    fails(
        north.thread("s").run(of_south.id()).cancel().await,
        ErrorKind::WrongApp,
        "\"south\"",
    );
    worker.shut_down().await;

    let _both = Working::start(south.worker().and(place.app().worker()));
    assert_eq!(finished(&of_south).await, "s shipped");
    assert_eq!(finished(&unnamed).await, "u shipped");
    until(async || log(&abandoned).await == "s shipped").await;
}

async fn no_more_threads_run_than_the_limit(backend: Backend) {
    let place = Place::new(backend).await;
    let mut runs = Vec::new();
    for number in 0..600 {
        runs.push(enqueue(&place.thread(&number.to_string()), "a", "hang").await);
    }
    let _worker = Working::start(place.app().worker().max_concurrent_threads(3));
    place.gate.until_begun(3).await;
    // A worker that has its hands full still hears of a cancellation.
    assert_eq!(runs.remove(0).cancel().await.unwrap(), RunStatus::Cancelled);
    for begun in 4..=600 {
        place.gate.until_begun(begun).await;
        assert_eq!(place.gate.waiting(), 3);
        place.gate.let_pass(1);
    }
    place.gate.let_pass(2);
    for run in runs {
        assert_eq!(finished(&run).await, "a shipped");
    }
}

async fn the_runs_of_a_dropped_worker_go_on_elsewhere(backend: Backend) {
    let place = Place::new(backend).await;
    let dropped = place.worker();
    let run = enqueue(&place.thread("t"), "a", "hang").await;
    place.gate.until_begun(1).await;
    dropped.drop_its_future().await;
    until(async || place.gate.waiting() == 0).await;

    place.gate.let_pass(1);
    let _worker = place.worker();
    assert_eq!(finished(&run).await, "a shipped");
}

fn greet(_: &Order, ctx: &Ctx<String>) -> Result<OrderUpdate, NodeError> {
    ctx.sleep(HOUR)?;
    Ok(Order::update().log(ctx.context().as_str()))
}

graph! {
    Door<Order, String> {
        nodes { greet }
        START -> greet -> END;
    }
}

async fn each_run_gets_its_own_context(backend: Backend) {
    let place = Place::new(backend).await;
    let app = Door::new()
        .with_checkpointer(place.database.clone())
        .with_clock(&place.clock);
    let _worker = Working::start(app.worker_with(|run| async move {
        let user = run.metadata().remove("user").ok_or("it has no user")?;
        Ok(format!(
            "{} on {}",
            user.as_str().expect("a text"),
            run.thread_id()
        ))
    }));
    let call = || app.thread("t").invoke(Order::update());
    let without = call().enqueue().await.unwrap();
    let panicking = call().metadata("user", 7).enqueue().await.unwrap();
    let with = call().metadata("user", "ada").enqueue().await.unwrap();
    fails(
        without.wait().await,
        ErrorKind::Node,
        "could not make the run's context: it has no user",
    );
    fails(panicking.wait().await, ErrorKind::Panic, "a text");

    until(async || with.status().await.unwrap() == RunStatus::Sleeping).await;
    place.clock.advance(HOUR);
    assert_eq!(with.wait().await.unwrap().values().log, ["ada on t"]);
}

async fn a_worker_ends_with_its_apps_control(backend: Backend) {
    let place = Place::new(backend).await;
    let shutdown = Control::new();
    let worker = place.app().with_control(&shutdown).worker();
    let worker = tokio::spawn(worker.run_until(std::future::pending::<()>()));
    let run = enqueue(&place.thread("t"), "a", "hang").await;
    place.gate.until_begun(1).await;
    shutdown.hand_over();
    shutdown.cancel();
    worker.await.unwrap().unwrap();
    assert_eq!(run.status().await.unwrap(), RunStatus::Running);
}

async fn two_apps_of_one_graph_need_names(backend: Backend) {
    let place = Place::new(backend).await;
    let worker = place.app().worker().and(place.app().worker());
    let ended = worker.run_until(std::future::pending::<()>()).await;
    fails(ended, ErrorKind::InvalidOption, "give each a name");
}
