//! Tools that record what they did, and short ways to write and read a conversation.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use stategraph::{
    agent::{is_summary, tool_ended_run},
    message::ToolCall,
    model::{ScriptedModel, repair_transcript},
    prelude::*,
};
use tokio::sync::Notify;

/// The context of the tools: what they have done so far.
#[derive(Clone, Default)]
pub struct Effects {
    done: Arc<Mutex<Vec<String>>>,
    pub hanging: Arc<Notify>,
}

impl Effects {
    /// Says how often this effect has now happened.
    pub fn record(&self, effect: impl Into<String>) -> usize {
        let effect = effect.into();
        let mut done = self.done.lock().unwrap();
        done.push(effect.clone());
        done.iter().filter(|earlier| **earlier == effect).count()
    }

    pub fn sorted(&self) -> Vec<String> {
        let mut done = self.done.lock().unwrap().clone();
        done.sort();
        done
    }
}

#[derive(Serialize, Deserialize)]
pub struct Ask(pub String);

impl Question for Ask {
    const NAME: &str = "ask";
    type Answer = String;
}

/// Sends mail.
#[tool]
pub async fn mail(to: String, runtime: ToolRuntime<(), Effects>) -> String {
    runtime.context().record(format!("mail {to}"));
    format!("sent to {to}")
}

/// Never ends.
#[tool]
pub async fn hang(runtime: ToolRuntime<(), Effects>) {
    // With the clock paused, this ends only once everything else has come to rest.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    runtime.context().hanging.notify_one();
    std::future::pending().await
}

/// A reply with these calls, whose ids are `c0`, `c1` and so on.
pub fn calls(calls: &[(&str, &str)]) -> Message {
    let calls = calls
        .iter()
        .enumerate()
        .map(|(at, (name, arguments))| ToolCall::new(format!("c{at}"), *name, arguments));
    calls.fold(Message::new(Role::Assistant), Message::with_block)
}

pub const MAIL: (&str, &str) = ("mail", r#"{"to":"x"}"#);

pub fn mail_to(to: &str) -> Message {
    calls(&[("mail", &format!(r#"{{"to":"{to}"}}"#))])
}

pub fn say(text: &str) -> MessagesStateUpdate {
    MessagesState::update().messages(Message::user(text))
}

/// A model that mails forever.
pub fn restless() -> ScriptedModel {
    ScriptedModel::from_fn(|_| Ok(mail_to("a")))
}

pub fn outline(messages: &[Message]) -> Vec<String> {
    let line = |message: &Message| match (message.role(), message.tool_call_id()) {
        _ if is_summary(message) => format!("summary: {}", message.text().lines().last().unwrap()),
        (_, Some(id)) if message.is_error() => format!("{id} failed"),
        (_, Some(id)) => format!("{id}: {}", message.text()),
        _ if message.tool_calls().next().is_some() => {
            format!(
                "calls {}",
                message
                    .tool_calls()
                    .map(ToolCall::name)
                    .collect::<Vec<_>>()
                    .join(" ")
            )
        }
        _ => message.text().into_owned(),
    };
    messages.iter().map(line).collect()
}

/// Every call has its result right behind it and no result is an orphan, with no help from a
/// client.
#[track_caller]
pub fn assert_sound(messages: &[Message]) {
    let shape = |message: &Message| (message.role(), message.id().map(str::to_owned));
    let repaired: Vec<_> = repair_transcript(messages)
        .iter()
        .map(|message| shape(message))
        .collect();
    assert_eq!(
        messages.iter().map(shape).collect::<Vec<_>>(),
        repaired,
        "{:?}",
        outline(messages)
    );
}

pub struct AskModel(ScriptedModel);

impl Node<MessagesState> for AskModel {
    type Output = MessagesStateUpdate;

    async fn run(&self, chat: &MessagesState, _: &Ctx) -> Result<Self::Output, NodeError> {
        Ok(MessagesState::update().messages(self.0.chat(ModelRequest::new(&chat.messages)).await?))
    }
}

graph! {
    pub ByHand<MessagesState, Effects> {
        nodes { agent: AskModel, tools: ToolNode<MessagesState, Effects> }

        START -> agent -> if tools_condition { tools } else { END };
        tools -> if tool_ended_run { END } else { agent };
    }
}

pub type Tools = Vec<Tool<MessagesState, Effects>>;

pub fn by_hand(model: &ScriptedModel, tools: Tools) -> ByHand {
    by_hand_with(model, ToolNode::new(tools).unwrap())
}

pub fn by_hand_with(model: &ScriptedModel, tools: ToolNode<MessagesState, Effects>) -> ByHand {
    ByHand::new(AskModel(model.clone()), tools)
}

pub fn builder(
    model: &ScriptedModel,
    tools: Tools,
) -> stategraph::agent::AgentBuilder<MessagesState, Effects> {
    create_agent(model.clone())
        .context::<Effects>()
        .tools(tools)
}

pub fn ready_made(model: &ScriptedModel, tools: Tools) -> Agent<MessagesState, Effects> {
    builder(model, tools).build().unwrap()
}

pub trait Loop: Graph<State = MessagesState, Context = Effects> {}

impl<G: Graph<State = MessagesState, Context = Effects>> Loop for G {}

pub fn thread<G: Loop>(
    graph: G,
) -> (
    stategraph::Thread<G, stategraph::HasContext<Effects>>,
    Effects,
) {
    let effects = Effects::default();
    (
        graph
            .with_checkpointer(Memory::new())
            .with_context(effects.clone())
            .thread("t"),
        effects,
    )
}

/// Runs each scenario on a graph written by hand and on `create_agent`.
macro_rules! on_both_graphs {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            #[tokio::test(start_paused = true)]
            async fn by_hand() {
                super::$scenario(crate::agent::rig::by_hand).await;
            }

            #[tokio::test(start_paused = true)]
            async fn ready_made() {
                super::$scenario(crate::agent::rig::ready_made).await;
            }
        }
    )*};
}

pub(super) use on_both_graphs;

pub type Make<G> = fn(&ScriptedModel, Tools) -> G;
