//! The shortcuts that keep long threads fast change no result. Two workers that keep the thread hot
//! take random turns, and must agree at each with one that loads it anew for every call.

use serde::{Deserialize, Serialize};
use stategraph::{Snapshot, checkpoint::Checkpointer, prelude::*};

use crate::rig::Watched;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Act {
    Add(String),
    /// The number picks among the messages.
    Rewrite(usize),
    Remove(usize),
    Ask,
}

#[derive(GraphState, Clone, Debug, Default, PartialEq)]
struct Desk {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    /// How many messages each step saw, which shows a wrong state inside a subgraph.
    #[reducer(append)]
    seen: Vec<usize>,
    acts: Vec<Act>,
}

fn message(id: &str, text: &str) -> Message {
    Message::user(text).with_id(id)
}

fn act(desk: &Desk, ctx: &Ctx) -> Result<DeskUpdate, NodeError> {
    let Some((act, later)) = desk.acts.split_first() else {
        return Ok(Desk::update());
    };
    let id_at = |number: usize| desk.messages[number % desk.messages.len()].id().unwrap();
    let update = Desk::update()
        .acts(later.to_vec())
        .seen(desk.messages.len());
    Ok(match act {
        Act::Add(id) => update.messages(message(id, "added")),
        Act::Rewrite(number) => update.messages(message(id_at(*number), "rewritten")),
        Act::Remove(number) => update.messages(MessageOp::remove(id_at(*number))),
        Act::Ask => ctx.interrupt(AskYesNo::new("More?")).map(|_| update)?,
    })
}

fn has_more(desk: &Desk) -> bool {
    !desk.acts.is_empty()
}

graph! {
    Acts<Desk> {
        nodes { act }
        START -> act -> if has_more { act } else { END };
    }
}

graph! {
    Around<Desk> {
        nodes { before = act, inner: Acts, after = act }
        START -> before -> inner -> after -> END;
    }
}

graph! {
    Outermost<Desk> {
        nodes { inner: Around, after = act }
        START -> inner -> after -> END;
    }
}

fn random_acts(rng: &mut fastrand::Rng) -> Vec<Act> {
    let act = |rng: &mut fastrand::Rng| match rng.u8(..10) {
        // Some ids come back after they were removed.
        0..4 => Act::Add(rng.u8(..).to_string()),
        4..6 => Act::Rewrite(rng.usize(..1_000)),
        6..9 => Act::Remove(rng.usize(..1_000)),
        _ => Act::Ask,
    };
    (0..rng.usize(..30)).map(|_| act(rng)).collect()
}

fn values<G: Graph<State = Desk>>(snapshots: Vec<Snapshot<G>>) -> Vec<Desk> {
    Vec::from_iter(snapshots.iter().map(|snapshot| snapshot.values().clone()))
}

async fn hot_workers_agree<G: Graph<State = Desk, Context = ()>>(
    graph: G,
    seed: u64,
    repeats_ids: bool,
) {
    fn thread<G: Graph>(graph: &G, database: impl Checkpointer) -> stategraph::Thread<G> {
        graph.clone().with_checkpointer(database).thread("t")
    }

    let mut rng = fastrand::Rng::with_seed(seed);
    let database = Watched::memory();
    let hot = [
        thread(&graph, database.clone()),
        thread(&graph, database.clone()),
    ];
    let cold = thread(&graph, Memory::new());
    let ids = (0..80).map(|number| if repeats_ids { number % 50 } else { number });
    let first = Vec::from_iter(ids.map(|id| message(&id.to_string(), "first")));
    for thread in [&hot[0], &cold] {
        _ = thread
            .invoke(Desk::update().overwrite_messages(first.clone()))
            .await
            .unwrap();
    }

    let mut worker = &hot[0];
    for turn in 0..25 {
        if rng.u8(..3) == 0 {
            worker = &hot[rng.usize(..2)];
        }
        let acts = random_acts(&mut rng);
        let goes_back = rng.u8(..8) == 0;
        let mut results = Vec::new();
        for thread in [worker, &cold] {
            let question = thread.state().await.unwrap().question::<AskYesNo>();
            let outcome = match question {
                _ if goes_back => {
                    let earlier = thread.history().limit(5).await.unwrap().pop().unwrap();
                    thread.replay(earlier.id()).await
                }
                Ok(question) => thread.answer(question.answer(true)).await,
                Err(_) => thread.invoke(Desk::update().acts(acts.clone())).await,
            };
            drop(outcome.unwrap());
            results.push(thread.state().await.unwrap().values().clone());
        }
        assert_eq!(results[0], results[1], "seed {seed}, turn {turn}");
    }

    let history = hot[0].history().limit(70).await.unwrap();
    let mut one_by_one = Vec::new();
    for snapshot in &history {
        one_by_one.push(cold.state_at(snapshot.id()).await.unwrap());
    }
    assert_eq!(values(history), values(one_by_one), "seed {seed}");
}

#[tokio::test]
async fn in_the_root_graph() {
    for seed in 0..8 {
        hot_workers_agree(Acts::new(), seed, seed % 2 == 0).await;
    }
}

#[tokio::test]
async fn in_subgraphs() {
    for seed in 0..8 {
        hot_workers_agree(Outermost::new(Around::new(Acts::new())), seed, false).await;
    }
}
