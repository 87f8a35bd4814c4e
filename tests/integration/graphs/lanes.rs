//! Steps whose tasks share a few spawned futures until one of them waits.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use stategraph::{
    Graph,
    message::{Delta, MessageChunk},
    prelude::*,
    stream::EventStream,
};
use tokio::{runtime::Builder, sync::Barrier, time::sleep};

use crate::rig::*;

fn numbers(trace: &Trace) -> std::ops::Range<u8> {
    0..trace.total
}

/// Declares `Crowd`, which sends `$work` a task for each of the [`numbers`].
macro_rules! crowd {
    ($work:ident, $context:ty) => {
        graph! {
            Crowd<Trace, $context> {
                nodes { $work }
                START -> match numbers { numbers => $work(each numbers) };
                $work -> END;
            }
        }
    };
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tasks_that_wait_all_run_at_once_also_after_many_that_did_not() {
    async fn meet(number: u8, ctx: &Ctx<Barrier>) -> writes!(Trace) {
        if number >= 100 {
            ctx.context().wait().await;
        }
        Trace::update_only().log(number.to_string())
    }

    crowd!(meet, Barrier);

    let trace = Crowd::new()
        .invoke(Trace::update().total(200))
        .context(Barrier::new(100))
        .await
        .unwrap();
    assert_eq!(
        trace.log,
        (0..200)
            .map(|number| number.to_string())
            .collect::<Vec<_>>()
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tasks_that_block_in_place_all_run_at_once() {
    fn meet(_: u8, ctx: &Ctx<std::sync::Barrier>) -> writes!(Trace) {
        tokio::task::block_in_place(|| ctx.context().wait());
        Trace::update_only().total(1)
    }

    crowd!(meet, std::sync::Barrier);

    let trace = Crowd::new()
        .invoke(Trace::update().total(9))
        .context(std::sync::Barrier::new(9))
        .await
        .unwrap();
    assert_eq!(trace.total, 18);
}

#[tokio::test]
async fn short_runs_in_a_row_let_other_tasks_run() {
    fn idle(_: &Trace) {}

    graph! {
        Short<Trace> {
            nodes { idle }
            START -> idle -> END;
        }
    }

    let other = tokio::spawn(async {});
    for _ in 0..200 {
        Short::new().invoke(Trace::update()).await.unwrap();
    }
    assert!(other.is_finished());
}

#[tokio::test]
async fn no_task_starts_after_the_run_is_cancelled() {
    fn cancel_at_five(number: u8, ctx: &Ctx<(Control, Arc<AtomicUsize>)>) -> writes!(Trace) {
        let (control, begun) = ctx.context();
        begun.fetch_add(1, SeqCst);
        if number == 5 {
            control.cancel();
        }
        Trace::update_only()
    }

    crowd!(cancel_at_five, (Control, Arc<AtomicUsize>));

    let (control, begun) = (Control::new(), Arc::<AtomicUsize>::default());
    let run = Crowd::new()
        .invoke(Trace::update().total(200))
        .context((control.clone(), begun.clone()));
    fails(
        run.control(&control).await,
        ErrorKind::Cancelled,
        "cancelled",
    );
    tokio::task::yield_now().await;
    assert_eq!(begun.load(SeqCst), 6);
}

#[tokio::test(start_paused = true)]
async fn a_task_inherits_nothing_from_the_one_before_it() {
    fn flaky(number: u8, ctx: &Ctx) -> Logged {
        if number == 0 && ctx.attempt() == 1 {
            return Err(std::io::Error::other("not yet").into());
        }
        Ok(Trace::update_only().log(format!("{number} try {}", ctx.attempt())))
    }

    graph! {
        Row<Trace> {
            nodes { #[retry] flaky }
            START -> match numbers { numbers => flaky(each numbers) };
            flaky -> END;
        }
    }

    let trace = Row::new()
        .invoke(Trace::update().total(3))
        .max_concurrency(1)
        .await
        .unwrap();
    assert_eq!(trace.log, ["0 try 2", "1 try 1", "2 try 1"]);
}

/// Keeps `seen` at the number of tasks whose updates have been read.
async fn count_tasks<G: Graph>(mut events: EventStream<G>, seen: &AtomicUsize) {
    let mut tasks = HashSet::new();
    while let Some(event) = events.next().await {
        if let Event::Update(update) = event.unwrap() {
            tasks.insert(update.origin().task_id());
            seen.store(tasks.len(), SeqCst);
        }
    }
}

/// Task 150 holds its thread of the runtime until the reader has had the updates of all the others.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_task_that_blocks_holds_back_no_result_of_a_large_step() {
    fn work(number: u8, ctx: &Ctx<Arc<AtomicUsize>>) -> writes!(Trace) {
        while number == 150 && ctx.context().load(SeqCst) < 199 {
            std::thread::yield_now();
        }
        Trace::update_only().log(number.to_string())
    }

    crowd!(work, Arc<AtomicUsize>);

    let seen = Arc::<AtomicUsize>::default();
    let run = Crowd::new().invoke(Trace::update().total(200));
    let events = run.context(seen.clone()).stream(StreamMode::UPDATES);
    count_tasks(events, &seen).await;
    assert_eq!(seen.load(SeqCst), 200);
}

/// The tasks from 150 on hold every thread of the runtime, until the reader has had the updates of
/// those before them.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tasks_that_block_hold_back_no_result_of_a_large_step() {
    fn work(number: u8, ctx: &Ctx<Arc<AtomicUsize>>) -> writes!(Trace) {
        while number >= 150 && ctx.context().load(SeqCst) < 150 {
            std::thread::yield_now();
        }
        Trace::update_only().log(number.to_string())
    }

    crowd!(work, Arc<AtomicUsize>);

    let seen = Arc::<AtomicUsize>::default();
    let run = Crowd::new().invoke(Trace::update().total(200));
    let events = run.context(seen.clone()).stream(StreamMode::UPDATES);
    count_tasks(events, &seen).await;
    assert_eq!(seen.load(SeqCst), 200);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_tasks_of_a_large_step_emit_in_their_own_names() {
    async fn work(_: u8, ctx: &Ctx) -> writes!(Trace) {
        let id = ctx.task_id().to_string();
        let piece = MessageChunk::new(&id, Delta::Text(id.clone()));
        stategraph::stream::emit_message(piece).await;
        Trace::update_only()
    }

    crowd!(work, ());

    let run = Crowd::new().invoke(Trace::update().total(200));
    let mut events = run.stream(StreamMode::MESSAGES);
    let mut pieces = 0;
    while let Some(event) = events.next().await {
        if let Event::Message(piece) = event.unwrap() {
            assert_eq!(
                piece.origin().task_id().to_string(),
                piece.chunk().message_id()
            );
            pieces += 1;
        }
    }
    assert_eq!(pieces, 200);
}

/// Tasks that compute leave the runtime no thread for a timer.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn slow_tasks_of_a_large_step_are_reported_before_many_more_have_run() {
    fn work(_: u8, ctx: &Ctx<Arc<AtomicUsize>>) -> writes!(Trace) {
        std::thread::sleep(Duration::from_millis(20));
        ctx.context().fetch_add(1, SeqCst);
        Trace::update_only()
    }

    crowd!(work, Arc<AtomicUsize>);

    let finished = Arc::<AtomicUsize>::default();
    let run = Crowd::new().invoke(Trace::update().total(200));
    let mut events = run.context(finished.clone()).stream(StreamMode::UPDATES);
    assert!(matches!(events.next().await, Some(Ok(Event::Update(_)))));
    let finished = finished.load(SeqCst);
    assert!(finished < 60, "{finished}");
}

/// The most tasks that had finished and were not yet reported, in a step of tasks that compute.
async fn greatest_lag(is_on_thread: bool) -> usize {
    fn work(_: u8, ctx: &Ctx<Arc<AtomicUsize>>) -> writes!(Trace) {
        std::thread::sleep(Duration::from_millis(10));
        ctx.context().fetch_add(1, SeqCst);
        Trace::update_only()
    }

    crowd!(work, Arc<AtomicUsize>);

    let finished = Arc::<AtomicUsize>::default();
    let input = Trace::update().total(100);
    let mut events = if is_on_thread {
        let database = Sqlite::open(":memory:").await.unwrap();
        let run = Crowd::new()
            .with_checkpointer(database)
            .thread("a")
            .invoke(input);
        run.context(finished.clone()).stream(StreamMode::UPDATES)
    } else {
        let run = Crowd::new().invoke(input);
        run.context(finished.clone()).stream(StreamMode::UPDATES)
    };
    let mut reported = 0;
    let mut lag = 0;
    while let Some(event) = events.next().await {
        if let Event::Update(_) = event.unwrap() {
            reported += 1;
            lag = lag.max(finished.load(SeqCst) - reported);
        }
    }
    assert_eq!(reported, 100);
    lag
}

/// With one thread in the runtime, the order does not depend on how the system schedules threads.
#[test]
fn tasks_that_compute_are_stored_and_reported_before_many_more_have_run() {
    let mut pool = Builder::new_multi_thread();
    pool.worker_threads(1);
    for mut builder in [pool, Builder::new_current_thread()] {
        let runtime = builder.enable_all().build().unwrap();
        for is_on_thread in [false, true] {
            let reader = runtime.spawn(greatest_lag(is_on_thread));
            let lag = runtime.block_on(reader).unwrap();
            assert!(lag < 30, "{lag}, on a thread: {is_on_thread}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn tasks_that_finish_while_the_reader_rests_are_stored_when_it_leaves() {
    async fn work(number: u8, ctx: &Ctx<Arc<AtomicUsize>>) -> writes!(Trace) {
        sleep(Duration::from_secs(number.into())).await;
        ctx.context().fetch_add(1, SeqCst);
        Trace::update_only().log(number.to_string())
    }

    crowd!(work, Arc<AtomicUsize>);

    let finished = Arc::<AtomicUsize>::default();
    let thread = Crowd::new().with_checkpointer(Memory::new()).thread("a");
    let run = thread.invoke(Trace::update().total(5));
    let mut events = run.context(finished.clone()).stream(StreamMode::UPDATES);
    assert!(matches!(events.next().await, Some(Ok(Event::Update(_)))));
    sleep(Duration::from_secs(10)).await;
    assert_eq!(finished.load(SeqCst), 5);
    drop(events);

    let resumed = thread.resume().context(finished.clone()).await;
    assert_eq!(
        resumed.unwrap().done().unwrap().log,
        ["0", "1", "2", "3", "4"]
    );
    assert_eq!(finished.load(SeqCst), 5);
}
