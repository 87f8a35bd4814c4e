//! An agent whose threads are in PostgreSQL. Each run is one turn, and any later run on any machine
//! goes on from it.
//!
//! ```sh
//! export STATEGRAPH_POSTGRES_URL=postgres://me:secret@localhost/app
//! cargo run --features postgres --bin postgres -- "Who am I?"
//! ```
//!
//! It runs on a scripted model unless `MODEL` names a real one, such as `openai:gpt-6-sol`.

use std::{env, error::Error, process::ExitCode};

use clap::Parser;
use serde_json::json;
use stategraph::{model::ModelReply, prelude::*};
use stategraph_examples::model::{Scene, real_or_scripted};

/// Says one thing to an agent, on a thread in the database at STATEGRAPH_POSTGRES_URL.
#[derive(Parser)]
struct Arguments {
    #[arg(default_value = "Hello")]
    text: String,
    #[arg(long, default_value = "thread-001")]
    thread: String,
    /// Who speaks. The thread keeps it, so once is enough.
    #[arg(long)]
    user: Option<String>,
}

#[derive(GraphState, Clone, Debug, Default)]
struct Account {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    user_id: Option<String>,
}

/// Looks up the id of the user who is speaking.
#[tool]
fn current_user(runtime: ToolRuntime<Account>) -> String {
    runtime
        .state()
        .user_id
        .clone()
        .unwrap_or_else(|| "a guest".to_owned())
}

async fn take_turn(Arguments { text, thread, user }: Arguments) -> Result<(), Box<dyn Error>> {
    let url = env::var("STATEGRAPH_POSTGRES_URL")
        .map_err(|_| "set STATEGRAPH_POSTGRES_URL, as in postgres://me:secret@localhost/app")?;
    // This also creates the tables, the first time.
    let database = Postgres::open(&url).await?;
    let agent = create_agent(real_or_scripted(script)?)
        .state::<Account>()
        .tools(tools![current_user])
        .build()?;

    let mut input = Account::update().messages(Message::user(text));
    if user.is_some() {
        input = input.user_id(user);
    }
    let account = agent
        .with_checkpointer(database)
        .thread(&thread)
        .invoke(input)
        .await?
        .done()?;
    println!("{}", account.last_text());
    println!("({} messages on {thread})", account.messages.len());
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    match take_turn(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

pub fn script(scene: &Scene<'_>) -> ModelReply {
    match scene.last {
        user if scene.result_of().is_some() => format!("You are {user}.").into(),
        "Who am I?" => scene.call("current_user", json!({})),
        _ => "Hello.".into(),
    }
}
