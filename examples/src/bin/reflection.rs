//! Reflection: a writer drafts and a critic objects, until the critic is content or three drafts
//! are written.
//!
//! It runs on a scripted model unless `MODEL` names a real one, such as `openai:gpt-6-sol`.

use std::error::Error;

use serde::Deserialize;
use serde_json::json;
use stategraph::{
    agent::schemars::{self, JsonSchema},
    model::ModelReply,
    node,
    prelude::*,
};
use stategraph_examples::model::{Model, Scene, real_or_scripted};

#[derive(GraphState, Clone, Debug, Default)]
pub struct Essay {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    draft: Option<String>,
    #[reducer(add)]
    drafts: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Critique {
    /// The one change that would help most, if the text needs any.
    objection: Option<String>,
}

#[node(Essay -> draft, messages, drafts)]
async fn write(
    messages: &[Message],
    ctx: &Ctx<Model>,
) -> Result<(String, Message, u32), NodeError> {
    let request =
        ModelRequest::new(messages).with_system_prompt("Write one sentence. Heed any critique.");
    let reply = ctx.context().chat(request).await?.into_message();
    Ok((reply.text().into_owned(), reply, 1))
}

/// Returns whether it objects, as its route.
#[node(Essay -> messages? => bool)]
async fn reflect(draft: &str, ctx: &Ctx<Model>) -> Result<(Option<Message>, bool), NodeError> {
    let request = ModelRequest::new(Message::user(draft)).with_system_prompt("Review this text.");
    let Critique { objection } = ctx.context().chat_as(request).await?;
    let critique = objection.map(|text| Message::user(text).with_name("critic"));
    let objects = critique.is_some();
    Ok((critique, objects))
}

fn is_last_draft(essay: &Essay) -> bool {
    essay.drafts >= 3
}

graph! {
    #[inputs(messages)]
    #[outputs(messages)]
    pub Reflection<Essay, Model> {
        nodes { write, reflect }

        START -> write -> if is_last_draft { END } else { reflect };
        reflect -> match { true => write, false => END };
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let topic = Message::user("Why are there tides?");
    let model = real_or_scripted(script)?;
    for message in Reflection::new().call(topic).context(model).await? {
        println!("{message}");
    }
    Ok(())
}

pub fn script(scene: &Scene<'_>) -> ModelReply {
    match (
        scene.system.starts_with("Review"),
        scene.last.contains("moon"),
        scene.messages.len(),
    ) {
        (true, true, _) => json!({ "objection": null }).into(),
        (true, false, _) => json!({ "objection": "Say what pulls." }).into(),
        (false, _, 1) => "The sea is pulled.".into(),
        (false, ..) => "The moon pulls the sea.".into(),
    }
}
