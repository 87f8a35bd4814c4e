//! Tools whose signatures use `#[cfg]`, aliases or errors of other types.

use std::{borrow::Cow, error::Error as StdError};

use serde_json::json;
use stategraph::prelude::*;

use super::rig::calls;

#[derive(GraphState, Clone, Debug, Default)]
struct Chat {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    #[reducer(append)]
    notes: Vec<String>,
}

fn agent(tools: Vec<Tool<Chat>>, round: &[(&str, &str)]) -> Agent<Chat> {
    let model = ScriptedModel::new().reply(calls(round)).reply("done");
    let builder = create_agent(model).state::<Chat>().tools(tools);
    builder.build().unwrap()
}

/// Runs one round of calls, and returns the state.
async fn run(tools: Vec<Tool<Chat>>, round: &[(&str, &str)]) -> Chat {
    let chat = agent(tools, round).invoke(Message::user("Go")).await;
    chat.unwrap().into_owned()
}

fn results(chat: &Chat) -> Vec<Cow<'_, str>> {
    let last = chat.messages.len() - 1;
    chat.messages[2..last].iter().map(Message::text).collect()
}

/// Is off before the macro.
#[cfg(false)]
#[tool]
fn off_before() -> Missing {}

/// Is off after the macro.
#[tool]
#[cfg(false)]
fn off_after() -> Missing {}

#[cfg_attr(true, doc = "Before.")]
#[cfg_attr(true, tool(name = "find"))]
#[cfg_attr(true, doc = "After.")]
#[cfg_attr(false, doc = "Never.")]
fn search(
    #[cfg(false)] path: Missing,
    #[cfg(true)]
    #[cfg_attr(false, serde(rename = "q"))]
    query: &str,
    #[cfg_attr(true, serde(default), cfg_attr(true, doc = "At most."))] limit: u8,
    #[cfg(false)] runtime: ToolRuntime<Missing>,
    #[cfg(true)] runtime: ToolRuntime<Chat>,
) -> String {
    format!("{query} {limit} {}", runtime.state().messages.len())
}

#[tokio::test]
async fn conditions_choose_the_tools_and_their_arguments() {
    let tools: Vec<Tool<Chat>> = tools![
        #[cfg(false)]
        off_before,
        #[cfg(true)]
        search,
        #[cfg(false)]
        off_after,
    ];
    let [tool] = &tools[..] else {
        panic!("{tools:?}")
    };
    let schema = tool.spec().parameters();
    assert_eq!(tool.spec().description(), "Before.\nAfter.");
    assert_eq!(schema["properties"].as_object().unwrap().len(), 2);
    assert_eq!(schema["properties"]["limit"]["description"], "At most.");
    assert_eq!(schema["required"], json!(["query"]));

    let chat = run(tools, &[("find", r#"{"query":"tea"}"#)]).await;
    assert_eq!(results(&chat), ["tea 0 2"]);
}

#[test]
fn conditions_may_leave_no_tool() {
    let node = ToolNode::<Chat>::new(tools![
        #[cfg(false)]
        off_before
    ]);
    assert!(node.unwrap().specs().is_empty());
}

type AppResult<T> = Result<T, String>;
type Output = ToolOutput<Chat>;
type Note = Option<String>;

fn noted(note: &str) -> Output {
    ToolOutput::text(note).with_update(Chat::update().notes(note))
}

/// Hides the `Result`.
#[tool]
fn in_result(note: Note) -> AppResult<ToolOutput<Chat>> {
    Ok(noted(&note.ok_or("no note")?))
}

/// Hides the `ToolOutput`.
#[tool]
async fn bare() -> Output {
    noted("bare")
}

/// Hides both.
#[tool]
fn both(_runtime: ToolRuntime) -> anyhow::Result<Output> {
    Ok(noted("both"))
}

#[tokio::test]
async fn aliases_of_outputs_update_the_state() {
    let round = [
        ("in_result", r#"{"note":"first"}"#),
        ("in_result", "{}"),
        ("bare", "{}"),
        ("both", "{}"),
    ];
    let chat = run(tools![in_result, bare, both], &round).await;
    assert_eq!(chat.notes, ["first", "bare", "both"]);
    assert!(chat.messages[3].is_error() && chat.messages[3].text().contains("no note"));
}

/// Borrows its result.
#[tool]
fn trim(text: &str) -> AppResult<&str> {
    Ok(text.trim())
}

/// Does not name its result.
#[tool]
fn opaque() -> impl serde::Serialize {
    7
}

mod library {
    #[derive(serde::Serialize)]
    struct Hidden(u8);

    /// Returns a type that its callers cannot name.
    #[stategraph::agent::tool]
    #[allow(private_interfaces)]
    pub fn hidden() -> Hidden {
        Hidden(8)
    }
}

#[tokio::test]
async fn other_results_fit_any_state() {
    let plain: Vec<Tool<MessagesState>> = tools![trim, opaque, library::hidden];
    assert_eq!(plain.len(), 3);

    let round = [
        ("trim", r#"{"text":" a "}"#),
        ("opaque", "{}"),
        ("hidden", "{}"),
    ];
    let chat = run(tools![trim, opaque, library::hidden], &round).await;
    assert_eq!(results(&chat), ["a", "7", "8"]);
}

fn confirm(ctx: &Ctx) -> Result<bool, Box<dyn StdError + Send + Sync>> {
    let answer = ctx.interrupt(AskYesNo::new("Send it?"));
    Ok(answer.map_err(stategraph::Error::from)?)
}

/// Asks first.
#[tool]
async fn send(runtime: ToolRuntime) -> Result<bool, Box<dyn StdError + Send + Sync>> {
    confirm(&runtime)
}

fn review(_: &Chat, ctx: &Ctx) -> Result<ChatUpdate, NodeError> {
    Ok(Chat::update().notes(confirm(ctx)?.to_string()))
}

graph! {
    Review<Chat> {
        nodes { review }

        START -> review -> END;
    }
}

#[tokio::test]
async fn a_pause_in_a_boxed_error_pauses_a_tool() {
    let app = agent(tools![send], &[("send", "{}")]).with_checkpointer(Memory::new());
    let thread = app.thread("a");
    let outcome = thread.invoke(Message::user("Go")).await.unwrap();
    let asked = outcome.paused().unwrap().question::<AskYesNo>().unwrap();
    let outcome = thread.answer(asked.answer(true)).await.unwrap();
    assert_eq!(results(&outcome.done().unwrap()), ["true"]);
}

#[tokio::test]
async fn a_pause_in_a_boxed_error_pauses_a_node() {
    let thread = Review::new().with_checkpointer(Memory::new()).thread("a");
    let outcome = thread.invoke(Chat::update()).await.unwrap();
    let asked = outcome.paused().unwrap().question::<AskYesNo>().unwrap();
    let outcome = thread.answer(asked.answer(true)).await.unwrap();
    assert_eq!(outcome.done().unwrap().notes, ["true"]);
}
