//! A task means the same on each of the executor's paths: alone in the loop, inline, or on a lane.
//! Which one it takes depends on whether the run is traced or streamed, and the node has a policy.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use fastrand::Rng;
use serde_json::Value;
use stategraph::{Error, prelude::*, stream::EventStream, transfer::Export};
use tracing::{
    Dispatch, Subscriber,
    dispatcher::set_default,
    span::{Attributes, Id},
    subscriber::NoSubscriber,
};
use tracing_subscriber::{Layer, layer::Context, prelude::*};

use super::{
    random_graph::{RandomGraph, Trail},
    rig::{Echo, Rig, STEP_LIMIT, Trouble},
};

const SEEDS: u64 = 90;
const MAX_CALLS: usize = 12;
const DURABILITIES: [Durability; 3] = [Durability::Sync, Durability::Async, Durability::Exit];
const TROUBLES: [Trouble; 6] = [
    Trouble::Questions,
    Trouble::Failure,
    Trouble::Panic,
    Trouble::ChangedType,
    Trouble::Stop,
    Trouble::Cancel,
];

#[derive(Clone, Copy, Debug, Default)]
struct Variant {
    is_traced: bool,
    is_streamed: bool,
    has_policy: bool,
}

/// Every combination but the plain one.
fn other_variants() -> impl Iterator<Item = Variant> {
    (1..8).map(|bits| Variant {
        is_traced: bits & 1 != 0,
        is_streamed: bits & 2 != 0,
        has_policy: bits & 4 != 0,
    })
}

#[derive(Debug, PartialEq)]
enum Ending {
    Done(Trail),
    Paused(PauseReason),
    Failed(ErrorKind, String),
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        Self::Failed(error.kind(), error.to_string())
    }
}

async fn last_event(mut events: EventStream<RandomGraph>) -> Ending {
    loop {
        match events.next().await.expect("a stream says how it ended") {
            Ok(Event::Done(state)) => return Ending::Done(state.into_owned()),
            Ok(Event::Paused(pause)) => return Ending::Paused(pause.reason()),
            Ok(_) => {}
            Err(error) => return error.into(),
        }
    }
}

/// With `TASKS`, no task runs in the loop itself.
fn modes(seed: u64) -> StreamMode {
    let modes =
        StreamMode::VALUES | StreamMode::UPDATES | StreamMode::CHECKPOINTS | StreamMode::SUBGRAPHS;
    if seed.is_multiple_of(2) {
        return modes | StreamMode::TASKS;
    }
    modes
}

struct SpanCounter(Arc<AtomicUsize>);

impl<S: Subscriber> Layer<S> for SpanCounter {
    fn on_new_span(&self, _: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        self.0.fetch_add(1, Relaxed);
    }
}

impl Variant {
    /// Runs `work` under a subscriber if this variant is traced. The runtime must have one thread.
    async fn observe<T>(self, work: impl Future<Output = T>) -> T {
        if !self.is_traced {
            return work.await;
        }
        // With a lone subscriber, tracing would ask some other test's thread whether a span is
        // wanted.
        let _second = Dispatch::new(NoSubscriber::new());
        let spans = Arc::<AtomicUsize>::default();
        let subscriber = tracing_subscriber::registry().with(SpanCounter(spans.clone()));
        let _default = set_default(&Dispatch::new(subscriber));
        let result = work.await;
        assert!(spans.load(Relaxed) > 0, "the run was not traced");
        result
    }

    /// One call without a thread, with its tasks side by side.
    async fn alone(self, seed: u64, troubles: &[(String, Trouble)]) -> Ending {
        let rig = Rig::new(None, troubles.to_vec());
        let graph = RandomGraph::with_policies(seed, 2, self.has_policy);
        let run = graph
            .invoke(Trail::update())
            .control(&rig.fresh_control())
            .context(rig)
            .recursion_limit(STEP_LIMIT);
        if self.is_streamed {
            return last_event(run.stream(modes(seed))).await;
        }
        run.await
            .map_or_else(Ending::from, |state| Ending::Done(state.into_owned()))
    }

    /// How each call on a thread ends while it is resumed and answered, and what it then has
    /// stored.
    async fn on_thread(
        self,
        seed: u64,
        troubles: &[(String, Trouble)],
    ) -> (Vec<(Ending, Status)>, Vec<Value>) {
        let rig = Rig::new(None, troubles.to_vec());
        let memory = Memory::new();
        let thread = RandomGraph::with_policies(seed, 2, self.has_policy)
            .with_checkpointer(memory.clone())
            .with_context(rig.clone())
            .with_recursion_limit(STEP_LIMIT)
            .with_durability(DURABILITIES[seed as usize % DURABILITIES.len()])
            .thread("t");
        let mut endings = Vec::new();
        let mut run = thread.invoke(Trail::update());
        while endings.len() < MAX_CALLS {
            // Tasks run one at a time, because the order of parallel tasks' records is left to
            // timing.
            run = run.control(&rig.fresh_control()).max_concurrency(1);
            let ending = if self.is_streamed {
                last_event(run.stream(modes(seed))).await
            } else {
                match run.await {
                    Ok(Outcome::Done(state)) => Ending::Done(state.into_owned()),
                    Ok(Outcome::Paused(pause)) => Ending::Paused(pause.reason()),
                    Err(error) => error.into(),
                }
            };
            let is_over = matches!(
                ending,
                Ending::Done(_) | Ending::Failed(ErrorKind::RecursionLimit, _)
            );
            endings.push((ending, thread.status().await.unwrap().unwrap()));
            if is_over {
                break;
            }
            let mut answers = Vec::new();
            for question in thread.state().await.unwrap().questions() {
                let asked = question.parse::<Echo>().unwrap();
                answers.push(asked.answer(asked.0.clone()));
            }
            run = thread.answer(answers);
        }
        (endings, stored_records(memory).await)
    }
}

/// The thread's records as its export shows them, without times and random ids.
async fn stored_records(memory: Memory) -> Vec<Value> {
    let mut export = Export::open(memory, "t").await.unwrap();
    let mut text = String::new();
    while let Some(page) = export.next_page().await.unwrap() {
        text += &page;
    }
    let mut records = Vec::new();
    for line in text.lines().skip(1) {
        let mut record: Value = line.parse().unwrap();
        for field in [
            "/checkpoint/run",
            "/checkpoint/created_ms",
            "/note/fact/asked/question/id",
            "/note/fact/answered/id",
        ] {
            if let Some(value) = record.pointer_mut(field) {
                value.take();
            }
        }
        records.push(record);
    }
    records
}

/// Picks one of `kinds` for about a third of the tasks that the graph runs when it is left alone.
async fn plan_troubles(seed: u64, kinds: &[Trouble]) -> Vec<(String, Trouble)> {
    let rig = Rig::default();
    let graph = RandomGraph::new(seed, 2);
    // A graph that fails by itself is as good a case as one that finishes.
    _ = graph
        .invoke(Trail::update())
        .context(rig.clone())
        .recursion_limit(STEP_LIMIT)
        .await;
    let mut rng = Rng::with_seed(seed);
    let mut troubles = Vec::new();
    for line in rig.finished_lines() {
        if rng.u8(..3) == 0 {
            troubles.push((line, kinds[rng.usize(..kinds.len())]));
        }
    }
    troubles
}

/// Fails unless the seeds have led to several endings of each of these `kinds`.
fn assert_covers(endings: &[Ending], kinds: &[ErrorKind]) {
    assert!(
        endings
            .iter()
            .any(|ending| matches!(ending, Ending::Done(_)))
    );
    for kind in kinds {
        let failed = endings
            .iter()
            .filter(|ending| matches!(ending, Ending::Failed(failed, _) if failed == kind));
        assert!(failed.count() >= 5, "too few calls fail with {kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn results_errors_and_records_are_the_same_on_every_path() {
    let mut seen = Vec::new();
    for seed in 0..SEEDS {
        let troubles = plan_troubles(seed, &TROUBLES).await;
        let (endings, records) = Variant::default().on_thread(seed, &troubles).await;
        for variant in other_variants() {
            let other = variant.observe(variant.on_thread(seed, &troubles)).await;
            assert_eq!(other.0, endings, "seed {seed}, {variant:?}");
            assert_eq!(other.1, records, "seed {seed}, {variant:?}");
        }
        seen.extend(endings.into_iter().map(|(ending, _)| ending));
    }
    assert_covers(
        &seen,
        &[
            ErrorKind::Node,
            ErrorKind::Panic,
            ErrorKind::GraphChanged,
            ErrorKind::Cancelled,
        ],
    );
    for reason in [PauseReason::Question, PauseReason::Stopped] {
        assert!(
            seen.contains(&Ending::Paused(reason)),
            "no call pauses for {reason:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn results_and_errors_are_the_same_on_every_path_without_a_thread() {
    let kinds = [
        Trouble::Questions,
        Trouble::Failure,
        Trouble::Panic,
        Trouble::CancelAndFail,
    ];
    let mut seen = Vec::new();
    for seed in 0..SEEDS {
        let troubles = plan_troubles(seed, &kinds).await;
        let ending = Variant::default().alone(seed, &troubles).await;
        for variant in other_variants() {
            let other = variant.observe(variant.alone(seed, &troubles)).await;
            assert_eq!(other, ending, "seed {seed}, {variant:?}");
        }
        seen.push(ending);
    }
    assert_covers(
        &seen,
        &[
            ErrorKind::Node,
            ErrorKind::Panic,
            ErrorKind::Paused,
            ErrorKind::Cancelled,
        ],
    );
}
