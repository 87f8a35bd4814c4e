//! Two agents share a conversation and hand it to each other. The thread remembers who has it.
//!
//! It runs on a scripted model unless `MODEL` names a real one, such as `openai:gpt-6-sol`.

use std::error::Error;

use serde::{Deserialize, Serialize};
use serde_json::json;
use stategraph::{model::ModelReply, prelude::*};
use stategraph_examples::model::{Scene, real_or_scripted};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
enum Desk {
    #[default]
    Trains,
    Hotels,
}

#[derive(GraphState, Clone, Debug, Default)]
pub struct Chat {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    desk: Desk,
}

fn desk(chat: &Chat) -> Desk {
    chat.desk
}

graph! {
    pub Agency<Chat> {
        nodes { trains: Agent<Chat>, hotels: Agent<Chat> }

        START -> match desk { Desk::Trains => trains, Desk::Hotels => hotels };
        // An agent that still has the conversation when it stops has answered.
        trains -> match desk { Desk::Trains => END, Desk::Hotels => hotels };
        hotels -> match desk { Desk::Trains => trains, Desk::Hotels => END };
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let model = real_or_scripted(script)?;
    let agent = |own: &str, other: &str, desk| {
        let transfer = Tool::handoff(
            format!("to_{other}"),
            format!("For questions on {other}."),
            Chat::update().desk(desk),
        );
        let agent = create_agent(model.clone()).state::<Chat>().name(own);
        agent
            .system_prompt(format!("You advise on {own}."))
            .tools([transfer])
            .build()
    };
    let agency = Agency::new(
        agent("trains", "hotels", Desk::Hotels)?,
        agent("hotels", "trains", Desk::Trains)?,
    );

    let thread = agency.with_checkpointer(Memory::new()).thread("trip");
    for text in [
        "Are there hotels in Porto?",
        "Are they cheap?",
        "And trains?",
    ] {
        thread
            .invoke(Message::user(text))
            .recursion_limit(20)
            .await?
            .done()?;
    }
    thread
        .state()
        .await?
        .values()
        .messages
        .iter()
        .for_each(|message| println!("{message}"));
    Ok(())
}

pub fn script(scene: &Scene<'_>) -> ModelReply {
    let (own, other) = if scene.system.contains("trains") {
        ("trains", "hotels")
    } else {
        ("hotels", "trains")
    };
    if scene.last.contains(other) {
        scene.call(&format!("to_{other}"), json!({}))
    } else {
        format!("Yes, I know such {own}.").into()
    }
}
