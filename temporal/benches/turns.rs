//! Chat turns through Temporal, with the worker in this process. `benches/temporal` runs it, and reads
//! what the turns have cost from the two servers.

use std::{env, error::Error, future::pending, time::Instant};

use futures::{StreamExt, TryStreamExt, stream};
use stategraph::{Database, prelude::*};
use stategraph_temporal::Temporal;

const THREADS: usize = 200;
const TURNS: usize = 10;
const CLIENTS: usize = 16;

fn text() -> String {
    "m".repeat(200)
}

fn reply(_: &MessagesState) -> MessagesStateUpdate {
    MessagesState::update().messages(Message::assistant(text()))
}

graph! {
    Chat<MessagesState> {
        nodes { reply }

        START -> reply -> END;
    }
}

/// Returns the milliseconds from `enqueue` until the outcome.
async fn turn(app: &App<Chat>, thread: usize, number: usize) -> Result<f64, stategraph::Error> {
    let start = Instant::now();
    let call = app.thread(thread.to_string()).invoke(Message::user(text()));
    let chat = call.enqueue().await?.wait().await?.done()?;
    assert_eq!(chat.messages.len(), 2 * number);
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let temporal = Temporal::connect(&env::var("STATEGRAPH_TEMPORAL_URL")?).await?;
    let app = Chat::new()
        .with_checkpointer(Database::open(&env::var("STATEGRAPH_POSTGRES_URL")?).await?)
        .with_name("chat")
        .with_dispatcher(temporal);
    tokio::spawn(app.worker().run_until(pending::<()>()));

    let mut times = Vec::new();
    for thread in 0..THREADS {
        times.push(turn(&app, thread, 1).await?);
    }
    times.sort_by(f64::total_cmp);
    println!("a turn with one client: {:.1} ms", times[THREADS / 2]);

    let start = Instant::now();
    // A thread's turns are a round apart, so that each has a mailbox of its own, as in a real chat.
    for number in 2..=TURNS {
        let turns = stream::iter(0..THREADS).map(|thread| turn(&app, thread, number));
        let _: Vec<f64> = turns.buffer_unordered(CLIENTS).try_collect().await?;
    }
    let rate = (THREADS * (TURNS - 1)) as f64 / start.elapsed().as_secs_f64();
    println!("with {CLIENTS} clients: {rate:.0} turns a second");
    Ok(())
}
