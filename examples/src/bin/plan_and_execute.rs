//! Plan and execute: a model lists the steps, an agent does the first, and the model then answers
//! or plans again.
//!
//! It runs on a scripted model unless `MODEL` names a real one, such as `openai:gpt-6-sol`.

use std::error::Error;

use serde::Deserialize;
use serde_json::json;
use stategraph::{
    agent::schemars::{self, JsonSchema},
    model::{ModelError, ModelReply},
    node,
    prelude::*,
};
use stategraph_examples::model::{Model, Scene, real_or_scripted};

#[derive(GraphState, Clone, Debug, Default)]
pub struct Task {
    goal: String,
    steps: Vec<String>,
    step: Option<String>,
    #[reducer(append)]
    findings: Vec<String>,
    answer: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Next {
    /// The steps that are left, in order.
    Steps(Vec<String>),
    /// The answer, if the findings are enough for one.
    Answer(String),
}

#[node(Task => Next)]
async fn plan(
    goal: &str,
    steps: &[String],
    findings: &[String],
    ctx: &Ctx<Model>,
) -> Result<Next, ModelError> {
    let brief = Message::user(format!(
        "Goal: {goal}\nLast plan: {steps:?}\nFindings: {findings:?}"
    ));
    let request =
        ModelRequest::new(brief).with_system_prompt("Answer, or plan the steps that are left.");
    ctx.context().chat_as(request).await
}

#[node(Task -> step, steps)]
fn adopt(#[payload] steps: Vec<String>) -> Result<(String, Vec<String>), NodeError> {
    let first = steps.first().ok_or("the plan has no steps")?;
    Ok((first.clone(), steps))
}

#[node(Task -> answer)]
fn conclude(#[payload] answer: String) -> String {
    answer
}

#[node(Task -> MessagesState: messages)]
fn brief(step: &str) -> Message {
    Message::user(step)
}

fn finding(chat: &MessagesState) -> TaskUpdate {
    Task::update().findings(chat.last_text().into_owned())
}

graph! {
    #[inputs(goal)]
    #[outputs(findings, answer)]
    pub PlanAndExecute<Task, Model> {
        nodes { plan, adopt, #[input(brief)] #[output(finding)] execute: Agent, conclude }

        START -> plan -> match {
            Next::Steps(steps) => adopt(steps),
            Next::Answer(answer) => conclude(answer),
        };
        adopt -> execute -> plan;
        // Only this node sets `answer`, so no other edge to `END` would compile.
        conclude -> END;
    }
}

/// Looks a subject up in an atlas.
#[tool]
fn look_up(subject: &str) -> Option<&'static str> {
    let atlas = [
        ("Danube", "The Danube rises in Germany."),
        ("Germany", "The capital of Germany is Berlin."),
    ];
    atlas
        .into_iter()
        .find_map(|(entry, fact)| subject.contains(entry).then_some(fact))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let model = real_or_scripted(script)?;
    let executor = create_agent(model.clone()).tools(tools![look_up]).build()?;

    let (findings, answer) = PlanAndExecute::new(executor)
        .call("What is the capital of the country where the Danube rises?")
        .context(model)
        .recursion_limit(30)
        .await?;
    for finding in findings {
        println!("found: {finding}");
    }
    println!("answer: {answer}");
    Ok(())
}

pub fn script(scene: &Scene<'_>) -> ModelReply {
    let next = match scene.last {
        fact if scene.result_of().is_some() => return fact.into(),
        step if scene.system.is_empty() => {
            return scene.call("look_up", json!({ "subject": step }));
        }
        brief if brief.contains("Berlin") => json!({ "answer": "Berlin." }),
        brief if brief.contains("Germany") => json!({ "steps": ["Find the capital of Germany."] }),
        _ => json!({ "steps": ["Find where the Danube rises.", "Find that country's capital."] }),
    };
    json!({ "value": next }).into()
}
