//! A ReAct agent wired by hand: the model reasons, the tools act, and the loop ends when a reply
//! calls no tool.
//!
//! It runs on a scripted model unless `MODEL` names a real one, such as `openai:gpt-6-sol`.

use std::error::Error;

use serde_json::json;
use stategraph::{
    model::{ModelReply, ToolSpec},
    prelude::*,
};
use stategraph_examples::model::{Model, Scene, real_or_scripted};

/// Gives the temperature in a city, in degrees Celsius.
#[tool]
fn temperature(
    /// Its English name.
    city: &str,
) -> Result<f64, String> {
    match city {
        "Lisbon" => Ok(20.0),
        "Oslo" => Ok(-5.0),
        _ => Err(format!("there is no station in {city}; try Lisbon or Oslo")),
    }
}

/// Converts degrees Celsius to Fahrenheit.
#[tool]
fn to_fahrenheit(celsius: f64) -> f64 {
    celsius * 1.8 + 32.0
}

struct CallModel {
    model: Model,
    tools: Vec<ToolSpec>,
}

impl Node<MessagesState> for CallModel {
    type Output = MessagesStateUpdate;

    async fn run(&self, chat: &MessagesState, _: &Ctx) -> Result<Self::Output, NodeError> {
        let reply = self
            .model
            .chat(ModelRequest::new(&chat.messages).with_tools(&self.tools))
            .await?;
        Ok(MessagesState::update().messages(reply))
    }
}

graph! {
    pub ReAct<MessagesState> {
        nodes { agent: CallModel, tools: ToolNode }

        START -> agent -> if tools_condition { tools } else { END };
        tools -> agent;
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let tools = ToolNode::new(tools![temperature, to_fahrenheit])?;
    let agent = CallModel {
        model: real_or_scripted(script)?,
        tools: tools.specs().to_vec(),
    };

    let question = Message::user("How warm is Lisbon, in Fahrenheit?");
    for message in &ReAct::new(agent, tools)
        .invoke(question)
        .recursion_limit(20)
        .await?
        .messages
    {
        println!("{message}");
    }
    Ok(())
}

pub fn script(scene: &Scene<'_>) -> ModelReply {
    match scene.result_of() {
        None => scene.call("temperature", json!({ "city": "Lisbon" })),
        Some("temperature") => scene.call(
            "to_fahrenheit",
            json!({ "celsius": scene.last.parse::<f64>().ok() }),
        ),
        Some(_) => format!("It is {} degrees Fahrenheit.", scene.last).into(),
    }
}
