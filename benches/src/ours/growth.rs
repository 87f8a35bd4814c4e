//! Work that grows with a thread if it is done in the plain way. All of it is on SQLite with normal
//! sync, so that the disk hides nothing.

use anyhow::{Context, Result};
use stategraph::{
    Thread, async_trait,
    model::{ModelError, ModelReply},
    prelude::*,
};

use crate::{
    measure::{Figures, Scratch, figures, median, resident_bytes, sample, time},
    work::message_text,
};

/// How many turns or answers a time is the median of.
const SAMPLES: usize = 51;

#[derive(GraphState, Clone, Debug, Default)]
struct Desk {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    steps_left: usize,
    asks: bool,
}

fn line() -> Message {
    Message::user(message_text())
}

/// With steps left it drops the oldest message, unless it asks.
fn reply(desk: &Desk, ctx: &Ctx) -> Result<DeskUpdate, NodeError> {
    let mut update = Desk::update().steps_left(desk.steps_left.saturating_sub(1));
    if desk.asks {
        ctx.interrupt(AskYesNo::new("More?"))?;
    } else if desk.steps_left > 0 {
        let oldest = desk.messages[0].id().ok_or("it has no id")?;
        update = update.messages(MessageOp::remove(oldest));
    }
    Ok(update.messages(line()))
}

fn goes_on(desk: &Desk) -> bool {
    desk.steps_left > 0
}

graph! {
    Chat<Desk> {
        nodes { reply }

        START -> reply -> if goes_on { reply } else { END };
    }
}

graph! {
    Outer<Desk> {
        nodes { inner: Chat }

        START -> inner -> END;
    }
}

graph! {
    Host<MessagesState> {
        nodes { agent: Agent }

        START -> agent -> END;
    }
}

/// Each is of a new app, which has nothing in its cache.
async fn thread<G: Graph>(graph: G, file: &Scratch) -> Result<Thread<G>> {
    let database = Sqlite::options().full_sync(false).open(file.path()).await?;
    Ok(graph.with_checkpointer(database).thread("a"))
}

pub async fn long_threads() -> Result<Figures> {
    let (history, history_megabytes) = history(1_000).await?;
    Ok(figures([
        ("history of 1,000 turns, µs", history),
        ("history of 1,000 turns, MB", history_megabytes),
        ("alternating at 1,000, µs", alternating(1_000).await?),
        ("alternating at 100,000, µs", alternating(100_000).await?),
        ("window of 1,000, µs", window(1_000).await?),
        ("window of 10,000, µs", window(10_000).await?),
        ("answer 100, µs", answer(100).await?),
        ("answer 10,000, µs", answer(10_000).await?),
        ("agent at 10,000, µs", agent_turn(agent()?).await?),
        (
            "agent as a subgraph, µs",
            agent_turn(Host::new(agent()?)).await?,
        ),
    ]))
}

/// Two workers take turns on a thread that has the messages of so many turns.
async fn alternating(turns: usize) -> Result<f64> {
    let file = Scratch::new()?;
    let workers = [
        thread(Chat::new(), &file).await?,
        thread(Chat::new(), &file).await?,
    ];
    let filled = workers[0].invoke(vec![line(); 2 * turns - 1]);
    drop(filled.await?.done()?);
    let mut times = Vec::new();
    for number in 1..=SAMPLES {
        let call = workers[number % 2].invoke(line());
        let turn = async { Ok(call.await?.done()?.messages.len()) };
        times.push(time(2 * (turns + number), turn).await?);
    }
    Ok(median(times))
}

/// A first load of so many messages, after half as many steps that each dropped the oldest.
async fn window(messages: usize) -> Result<f64> {
    let file = Scratch::new()?;
    let writer = thread(Chat::new(), &file).await?;
    drop(writer.invoke(vec![line(); messages - 1]).await?.done()?);
    let sliding = writer.invoke(Desk::update().steps_left(messages / 2));
    drop(sliding.await?.done()?);
    sample(|| async {
        let reader = thread(Chat::new(), &file).await?;
        let load = async { Ok(reader.state().await?.values().messages.len()) };
        time(messages, load).await
    })
    .await
}

/// The last of so many answers inside one visit to a subgraph.
async fn answer(answers: usize) -> Result<f64> {
    let file = Scratch::new()?;
    let thread = thread(Outer::new(Chat::new()), &file).await?;
    let yes = |outcome: Outcome<Outer>| {
        let pause = outcome.paused().context("it did not ask")?;
        anyhow::Ok(pause.question::<AskYesNo>()?.answer(true))
    };
    let input = Desk::update().asks(true).steps_left(usize::MAX);
    let mut next = yes(thread.invoke(input).await?)?;
    let mut times = Vec::new();
    for _ in 0..answers {
        let call = thread.answer(next.clone());
        let answering = async {
            next = yes(call.await?)?;
            Ok(())
        };
        times.push(time((), answering).await?);
    }
    Ok(median(times.split_off(answers - SAMPLES)))
}

/// The scripted model would copy each request.
struct Terse;

#[async_trait]
impl ChatModel for Terse {
    async fn chat(&self, _: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
        Ok(message_text().into())
    }
}

fn agent() -> Result<Agent> {
    Ok(create_agent(Terse).build()?)
}

async fn agent_turn(graph: impl Graph<State = MessagesState, Context = ()>) -> Result<f64> {
    const TURNS: usize = 10_000;
    let file = Scratch::new()?;
    let thread = thread(graph, &file).await?;
    drop(thread.invoke(vec![line(); 2 * TURNS - 1]).await?.done()?);
    let mut times = Vec::new();
    for number in 1..=SAMPLES {
        let turn = async { Ok(thread.invoke(line()).await?.done()?.messages.len()) };
        times.push(time(2 * (TURNS + number), turn).await?);
    }
    Ok(median(times))
}

/// The time to get the history, and the memory that it holds.
async fn history(turns: usize) -> Result<(f64, f64)> {
    let file = Scratch::new()?;
    let thread = thread(Chat::new(), &file).await?;
    for _ in 0..turns {
        drop(thread.invoke(line()).await?.done()?);
    }
    let before = resident_bytes()?;
    let mut snapshots = Vec::new();
    let reading = async {
        snapshots = thread.history().await?;
        Ok(snapshots.len())
    };
    let took = time(3 * turns, reading).await?;
    Ok((took, (resident_bytes()? - before) / 1e6))
}
