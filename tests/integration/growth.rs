//! Work that must not grow faster than its job, in bytes allocated at one size and at ten times that.

use std::sync::Arc;

use allocation_counter::AllocationInfo;
use stategraph::prelude::*;
use tokio::runtime::{Builder, Runtime};

use crate::rig::Watched;

#[derive(GraphState, Clone, Default)]
struct Desk {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    draft: String,
    job: String,
    left: usize,
}

fn line() -> Message {
    Message::user("x".repeat(200))
}

fn work(desk: &Desk, ctx: &Ctx) -> Result<DeskUpdate, NodeError> {
    let update = Desk::update().left(desk.left.saturating_sub(1));
    Ok(match desk.job.as_str() {
        "slide" => {
            let oldest = desk.messages[1].id().ok_or("it has no id")?;
            update.messages(MessageOp::remove(oldest)).messages(line())
        }
        "ask" => {
            ctx.interrupt(AskYesNo::new("More?"))?;
            update.messages(line())
        }
        "redraft" => update.draft("x".repeat(100_000)),
        _ => update.messages(line()),
    })
}

fn has_more(desk: &Desk) -> bool {
    desk.left > 0
}

graph! {
    Rounds<Desk> {
        nodes { work }
        START -> work -> if has_more { work } else { END };
    }
}

graph! {
    Outer<Desk> {
        nodes { inner: Rounds }
        START -> inner -> END;
    }
}

/// Everything runs on the measuring thread. Behind `Watched`, apps keep threads hot in `Memory` too.
struct Bench {
    runtime: Runtime,
    database: Arc<Watched>,
}

impl Bench {
    fn thread<G: Graph>(&self, graph: G) -> stategraph::Thread<G> {
        graph.with_checkpointer(self.database.clone()).thread("t")
    }

    fn run<T>(&self, work: impl IntoFuture<Output = Result<T, stategraph::Error>>) -> T {
        self.runtime.block_on(work.into_future()).unwrap()
    }

    fn measure<T>(&self, work: impl IntoFuture<Output = Result<T, stategraph::Error>>) -> u64 {
        allocation_counter::measure(|| drop(self.run(work))).bytes_total
    }
}

/// By how much `cost` grows from `size` to ten times that.
fn growth(size: usize, cost: impl Fn(&Bench, usize) -> u64) -> f64 {
    let [small, large] = [size, 10 * size].map(|size| {
        let bench = Bench {
            runtime: Builder::new_current_thread().enable_time().build().unwrap(),
            database: Watched::memory(),
        };
        cost(&bench, size)
    });
    large as f64 / small as f64
}

/// The log's own lists grow now and then, which the least of a few tries leaves out.
fn least_of_three(mut cost: impl FnMut() -> u64) -> u64 {
    cost().min(cost()).min(cost())
}

#[test]
fn a_turn_after_another_workers_turn_is_flat() {
    let growth = growth(500, |bench, size| {
        let workers = [bench.thread(Rounds::new()), bench.thread(Rounds::new())];
        drop(bench.run(workers[0].invoke(vec![line(); size])));
        least_of_three(|| {
            drop(bench.run(workers[1].invoke(line())));
            bench.measure(workers[0].invoke(line()))
        })
    });
    assert!(growth < 1.2, "{growth}");
}

#[test]
fn loading_a_chat_that_drops_a_message_at_each_step_is_linear() {
    let growth = growth(200, |bench, size| {
        let thread = bench.thread(Rounds::new());
        drop(bench.run(thread.invoke(vec![line(); size])));
        drop(bench.run(thread.invoke(Desk::update().job("slide").left(size / 2))));
        bench.measure(bench.thread(Rounds::new()).state())
    });
    assert!(growth < 15.0, "{growth}");
}

#[test]
fn an_answer_inside_a_subgraph_is_flat() {
    let growth = growth(50, |bench, size| {
        let thread = bench.thread(Outer::new(Rounds::new()));
        let yes = |outcome: Outcome<_>| {
            let pause = outcome.paused().unwrap();
            pause.question::<AskYesNo>().unwrap().answer(true)
        };
        let mut answer = yes(bench.run(thread.invoke(Desk::update().job("ask").left(usize::MAX))));
        let mut cost_of_next = || {
            let next = || answer = yes(bench.run(thread.answer(answer.clone())));
            allocation_counter::measure(next).bytes_total
        };
        for _ in 0..size {
            cost_of_next();
        }
        least_of_three(cost_of_next)
    });
    assert!(growth < 1.2, "{growth}");
}

#[test]
fn a_long_visit_to_a_subgraph_does_not_hold_what_it_has_overwritten() {
    graph! {
        Retried<Desk> {
            nodes { #[retry] inner: Rounds }
            START -> inner -> END;
        }
    }

    // A retry has the visit recorded as a thread does, without a log that would count too.
    let growth = growth(20, |bench, size| {
        let input = Desk::update().job("redraft").left(size);
        let visit = || drop(bench.run(Retried::new(Rounds::new()).invoke(input)));
        allocation_counter::measure(visit).bytes_max
    });
    assert!(growth < 1.2, "{growth}");
}

#[test]
fn a_turn_of_a_subgraph_does_not_copy_the_chat() {
    let growth = growth(500, |bench, size| {
        let thread = bench.thread(Outer::new(Rounds::new()));
        drop(bench.run(thread.invoke(vec![line(); size])));
        least_of_three(|| bench.measure(thread.invoke(line())))
    });
    assert!(growth < 1.2, "{growth}");
}

#[test]
fn a_history_is_linear_and_walking_it_holds_one_state_at_a_time() {
    let walk = |bench: &Bench, turns: usize, reads_values: bool| -> AllocationInfo {
        let thread = bench.thread(Rounds::new());
        for _ in 0..turns {
            drop(bench.run(thread.invoke(line())));
        }
        allocation_counter::measure(|| {
            for (age, snapshot) in bench.run(thread.history()).into_iter().enumerate() {
                if reads_values {
                    assert_eq!(snapshot.values().messages.len(), 2 * turns + age / 3 - age);
                }
            }
        })
    };
    let unread = growth(20, |bench, turns| walk(bench, turns, false).bytes_total);
    assert!(unread < 15.0, "{unread}");
    let walked = growth(20, |bench, turns| walk(bench, turns, true).bytes_max);
    assert!(walked < 15.0, "{walked}");
}
