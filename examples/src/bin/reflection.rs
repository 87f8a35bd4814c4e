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
    prelude::*,
};
use stategraph_examples::model::{Model, Scene, real_or_scripted};

#[derive(GraphState, Clone, Debug, Default)]
pub struct Essay {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    #[reducer(add)]
    drafts: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Critique {
    /// The one change that would help most, if the text needs any.
    objection: Option<String>,
}

async fn write(essay: &Essay, ctx: &Ctx<Model>) -> Result<EssayUpdate, NodeError> {
    let request = ModelRequest::new(&essay.messages)
        .with_system_prompt("Write one sentence. Heed any critique.");
    Ok(Essay::update()
        .messages(ctx.context().chat(request).await?)
        .drafts(1))
}

/// Returns whether it objects, as its route.
async fn reflect(essay: &Essay, ctx: &Ctx<Model>) -> Result<(EssayUpdate, bool), NodeError> {
    let request =
        ModelRequest::new(Message::user(essay.last_text())).with_system_prompt("Review this text.");
    let Critique { objection } = ctx.context().chat_as(request).await?;
    let objects = objection.is_some();
    Ok((
        Essay::update().messages(objection.map(|text| Message::user(text).with_name("critic"))),
        objects,
    ))
}

fn is_last_draft(essay: &Essay) -> bool {
    essay.drafts >= 3
}

graph! {
    pub Reflection<Essay, Model> {
        nodes { write, reflect }

        START -> write -> if is_last_draft { END } else { reflect };
        reflect -> match { true => write, false => END };
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let topic = Message::user("Why are there tides?");
    for message in &Reflection::new()
        .invoke(topic)
        .context(real_or_scripted(script)?)
        .await?
        .messages
    {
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
