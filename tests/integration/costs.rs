//! What a step costs, in counts that no clock can disturb.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use stategraph::{Graph, prelude::*, stream::EventStream};

use crate::rig::Watched;

#[derive(GraphState, Clone, Debug, Default)]
struct Tally {
    #[reducer(add)]
    count: usize,
    goal: usize,
}

async fn add_one(_: &Tally) -> TallyUpdate {
    Tally::update().count(1)
}

fn has_arrived(tally: &Tally) -> bool {
    tally.count >= tally.goal
}

graph! {
    Counter<Tally> {
        nodes { add_one }
        START -> add_one -> if has_arrived { END } else { add_one };
    }
}

/// The allocations that each of 5,000 more steps or tasks adds to `run`, which returns its count.
fn allocations_for_each(run: impl AsyncFn(TallyUpdate) -> usize) -> f64 {
    // With a running clock, a step whose process is held up for 2 ms takes its lanes for blocked,
    // and spawns each task.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    let [few, many] = [1_000, 6_000].map(|goal| {
        allocation_counter::measure(|| {
            assert_eq!(runtime.block_on(run(Tally::update().goal(goal))), goal)
        })
        .count_total
    });
    many.saturating_sub(few) as f64 / 5_000.0
}

async fn count_updates<G: Graph>(mut events: EventStream<G>) -> usize {
    let mut updates = 0;
    while let Some(event) = events.next().await {
        updates += usize::from(matches!(event.unwrap(), Event::Update(_)));
    }
    updates
}

#[test]
fn a_step_without_a_checkpointer_allocates_nothing() {
    let each =
        allocations_for_each(async |input| Counter::new().invoke(input).await.unwrap().count);
    // The runtime allocates when a run first yields, and the shorter one may never.
    assert!(each < 0.001, "{each}");
}

#[test]
fn a_step_in_memory_allocates_its_update_its_record_and_two_futures() {
    let each = allocations_for_each(async |input| {
        let thread = Counter::new().with_checkpointer(Memory::new()).thread("a");
        thread.invoke(input).await.unwrap().done().unwrap().count
    });
    assert_eq!(each.round(), 4.0, "{each}");
}

#[test]
fn a_streamed_step_allocates_only_its_event() {
    let each = allocations_for_each(async |input| {
        count_updates(Counter::new().invoke(input).stream(StreamMode::UPDATES)).await
    });
    assert_eq!(each.round(), 1.0, "{each}");
}

#[test]
fn a_step_with_a_retry_and_a_timeout_allocates_two_futures() {
    graph! {
        Guarded<Tally> {
            nodes { #[retry] #[timeout(std::time::Duration::from_secs(60))] add_one }
            START -> add_one -> if has_arrived { END } else { add_one };
        }
    }

    let each =
        allocations_for_each(async |input| Guarded::new().invoke(input).await.unwrap().count);
    assert_eq!(each.round(), 2.0, "{each}");
}

#[test]
fn a_sent_task_that_never_waits_allocates_one_future_and_if_streamed_its_event() {
    fn numbers(tally: &Tally) -> std::ops::Range<usize> {
        0..tally.goal
    }

    async fn worker(_: usize) -> writes!(Tally) {
        Tally::update_only().count(1)
    }

    graph! {
        Spread<Tally> {
            nodes { worker }
            START -> match numbers { numbers => worker(each numbers) };
            worker -> END;
        }
    }

    let each = allocations_for_each(async |input| Spread::new().invoke(input).await.unwrap().count);
    assert_eq!(each.round(), 1.0, "{each}");

    // The event is in two parts, since its origin is shared.
    let each = allocations_for_each(async |input| {
        count_updates(Spread::new().invoke(input).stream(StreamMode::UPDATES)).await
    });
    assert_eq!(each.round(), 3.0, "{each}");
}

#[tokio::test]
async fn a_step_is_one_commit_of_under_a_hundred_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("threads.db");
    let store = Watched::over(Arc::new(
        Sqlite::options()
            .full_sync(false)
            .open(&path)
            .await
            .unwrap(),
    ));
    let thread = Counter::new().with_checkpointer(store.clone()).thread("a");
    assert_eq!(
        thread
            .invoke(Tally::update().goal(1_000))
            .await
            .unwrap()
            .done()
            .unwrap()
            .count,
        1_000
    );

    // The one more is the claim, with the input.
    assert_eq!(store.commits.load(SeqCst), 1_001);
    let sql = "SELECT sum(length(body)) FROM stategraph_records";
    let bytes: i64 = rusqlite::Connection::open(&path)
        .unwrap()
        .query_row(sql, [], |row| row.get(0))
        .unwrap();
    assert!((90_000..100_000).contains(&bytes), "{bytes}");
}
