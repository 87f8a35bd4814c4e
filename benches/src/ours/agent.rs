//! An agent's turn on a new thread: the model calls a tool, reads its result and answers.

use anyhow::Result;
use stategraph::{
    Graph,
    agent::Agent,
    message::{Role, ToolCall},
    model::ScriptedModel,
    prelude::*,
};

use super::count_updates;
use crate::{
    measure::{Figures, Scratch, figures, sample, time},
    work::AGENT_TURNS,
};

/// Adds two numbers.
#[tool]
async fn add(a: i64, b: i64) -> i64 {
    a + b
}

fn agent() -> Result<Agent> {
    let script = |model: ScriptedModel, _| {
        model
            .reply(ToolCall::new("1", "add", r#"{"a":2,"b":3}"#))
            .reply("It is 5.")
    };
    let model = (0..AGENT_TURNS).fold(ScriptedModel::new(), script);
    Ok(create_agent(model).tools(tools![add]).build()?)
}

/// As in the peers, two nodes stand in for the model and the tool.
async fn model(chat: &MessagesState) -> MessagesStateUpdate {
    let reply = match chat.messages.len() {
        1 => {
            Message::new(Role::Assistant).with_block(ToolCall::new("1", "add", r#"{"a":2,"b":3}"#))
        }
        _ => Message::assistant("It is 5."),
    };
    MessagesState::update().messages(reply)
}

async fn run_tool(_: &MessagesState) -> MessagesStateUpdate {
    MessagesState::update().messages(Message::tool("1", "5"))
}

fn calls_tool(chat: &MessagesState) -> bool {
    chat.messages.len() == 2
}

graph! {
    ToolLoop<MessagesState> {
        nodes { model, run_tool }

        START -> model -> if calls_tool { run_tool } else { END };
        run_tool -> model;
    }
}

fn question() -> MessagesStateUpdate {
    MessagesState::update().messages(Message::user("2 + 3?"))
}

pub async fn turn() -> Result<Figures> {
    Ok(figures([("turn, µs", sample(turn_time).await?)]))
}

async fn turn_time() -> Result<f64> {
    let app = agent()?.with_checkpointer(Memory::new());
    let turns = async {
        let mut right = 0;
        for id in 0..AGENT_TURNS {
            let chat = app
                .thread(id.to_string())
                .invoke(question())
                .await?
                .done()?;
            right += usize::from(chat.messages.len() == 4 && chat.messages[2].text() == "5");
        }
        Ok(right)
    };
    Ok(time(AGENT_TURNS, turns).await? / AGENT_TURNS as f64)
}

pub async fn stored_turn() -> Result<Figures> {
    let by_hand = || stored_turn_time(Ok(ToolLoop::new()), 3);
    // It also has a step before each call of the model, for its middleware.
    let prebuilt = || stored_turn_time(agent(), 5);
    Ok(figures([
        ("turn, µs", sample(by_hand).await?),
        ("turn of the prebuilt agent, µs", sample(prebuilt).await?),
    ]))
}

async fn stored_turn_time<G>(graph: Result<G>, steps: u64) -> Result<f64>
where
    G: Graph<State = MessagesState, Context = ()>,
{
    let file = Scratch::warm()?;
    let app = graph?.with_checkpointer(Sqlite::open(file.path()).await?);
    let turns = async {
        let mut updates = 0;
        for id in 0..AGENT_TURNS {
            let turn = app.thread(id.to_string()).invoke(question());
            updates += count_updates(turn.stream(StreamMode::UPDATES)).await?;
        }
        Ok(updates)
    };
    Ok(time(steps * AGENT_TURNS as u64, turns).await? / AGENT_TURNS as f64)
}
