//! Plan and execute: a model lists the steps, an agent does the first, and the model then answers
//! or plans again.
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
pub struct Task {
    goal: String,
    steps: Vec<String>,
    #[reducer(append)]
    findings: Vec<String>,
    answer: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Next {
    /// The steps that are left, in order.
    Steps(Vec<String>),
    /// The answer, if the findings are enough for one.
    Answer(String),
}

async fn plan(task: &Task, ctx: &Ctx<Model>) -> Result<TaskUpdate, NodeError> {
    let Task {
        goal,
        steps,
        findings,
        ..
    } = task;
    let brief = Message::user(format!(
        "Goal: {goal}\nLast plan: {steps:?}\nFindings: {findings:?}"
    ));
    let request =
        ModelRequest::new(brief).with_system_prompt("Answer, or plan the steps that are left.");
    Ok(match ctx.context().chat_as(request).await? {
        Next::Steps(steps) => Task::update().steps(steps),
        Next::Answer(answer) => Task::update().steps(Vec::new()).answer(answer),
    })
}

fn has_steps(task: &Task) -> bool {
    !task.steps.is_empty()
}

fn first_step(task: &Task) -> MessagesStateUpdate {
    MessagesState::update().messages(task.steps.first().map(Message::user))
}

fn finding(chat: &MessagesState) -> TaskUpdate {
    Task::update().findings(chat.last_text().into_owned())
}

graph! {
    pub PlanAndExecute<Task, Model> {
        nodes { plan, #[input(first_step)] #[output(finding)] execute: Agent }

        START -> plan -> if has_steps { execute } else { END };
        execute -> plan;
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

    let goal = Task::update().goal("What is the capital of the country where the Danube rises?");
    let task = PlanAndExecute::new(executor)
        .invoke(goal)
        .context(model)
        .recursion_limit(20)
        .await?;
    task.findings
        .iter()
        .for_each(|finding| println!("found: {finding}"));
    println!("answer: {}", task.answer);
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
