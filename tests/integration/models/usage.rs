//! The tokens of a whole call.

use serde_json::json;
use stategraph::{
    Values,
    agent::{ModelRetry, tool},
    async_trait,
    message::Usage,
    model::{ModelError, ModelReply, UsageByModel, trace_chat},
    prelude::*,
};

use super::{
    frames::{anthropic, saying},
    server::{Play, Server, Wire},
};
use crate::rig::collect;

/// `reply`, from a model that takes 10 tokens in and 1 out for each call.
fn from(model: &str, reply: impl Into<ModelReply>) -> Message {
    reply
        .into()
        .into_message()
        .with_model(model)
        .with_usage(Usage::new(10, 1))
}

fn always(model: &'static str, text: &'static str) -> ScriptedModel {
    ScriptedModel::from_fn(move |_| Ok(from(model, text)))
}

/// How many calls each model had.
fn calls(usage: &UsageByModel) -> Vec<(&str, u64)> {
    assert_eq!(usage.total().input_tokens, 10 * usage.total().output_tokens);
    usage
        .iter()
        .map(|(model, usage)| (model, usage.output_tokens))
        .collect()
}

fn helper(model: &'static str) -> Agent {
    create_agent(always(model, "Found.")).build().unwrap()
}

/// Runs a helper in each way that a tool can.
#[tool]
async fn research(runtime: ToolRuntime) -> Result<String, NodeError> {
    let question = || Message::user("Find it.");
    let within = helper("within").invoke_within(&runtime, question()).await?;
    assert_eq!(calls(Values::usage(&within)), [("within", 1)]);
    helper("apart").invoke(question()).await?;
    collect(
        helper("streamed")
            .invoke(question())
            .stream(StreamMode::USAGE),
    )
    .await;
    let ctx = Ctx::clone(&runtime);
    tokio::spawn(async move { helper("spawned").invoke_within(&ctx, question()).await }).await??;
    Ok("Done.".into())
}

async fn classify(chat: &MessagesState) -> Result<(), NodeError> {
    let model = always("typed", r#"{"value":true}"#);
    assert!(
        model
            .chat_as::<bool>(ModelRequest::new(&chat.messages))
            .await?
    );
    Ok(())
}

graph! {
    Research<MessagesState> {
        nodes { classify, lead: Agent }
        START -> [classify, lead];
        classify -> END;
        lead -> END;
    }
}

fn research_graph() -> Research {
    let two_calls = ["a", "b"].map(|id| ToolCall::new(id, "research", "{}").into());
    let calling = Message::new(Role::Assistant).with_blocks(two_calls);
    let model = ScriptedModel::new()
        .reply(from("lead", calling))
        .reply(from("lead", "All found."));
    let summaries =
        Summarization::new(always("summary", "So far."), Size::Messages(3)).keep(Size::Messages(1));
    Research::new(
        create_agent(model)
            .tools(tools![research])
            .middleware(summaries)
            .build()
            .unwrap(),
    )
}

fn input() -> [Message; 3] {
    [
        Message::user("Hi"),
        Message::assistant("Hello"),
        Message::user("Research it."),
    ]
}

const ALL_CALLS: [(&str, u64); 7] = [
    ("apart", 2),
    ("lead", 2),
    ("spawned", 2),
    ("streamed", 2),
    ("summary", 1),
    ("typed", 1),
    ("within", 2),
];

#[tokio::test(flavor = "multi_thread")]
async fn every_call_is_counted_with_or_without_a_thread() {
    let alone = research_graph().invoke(input()).await.unwrap();
    assert_eq!(calls(Values::usage(&alone)), ALL_CALLS);

    let thread = research_graph()
        .with_checkpointer(Memory::new())
        .thread("t");
    let outcome = thread
        .invoke(input())
        .select(|chat| chat.messages.len())
        .await
        .unwrap();
    assert_eq!(calls(outcome.usage()), ALL_CALLS);
}

#[tokio::test]
async fn the_stream_has_an_event_for_each_call_and_the_sum_at_its_end() {
    let mut events = collect(research_graph().invoke(input()).stream(StreamMode::USAGE)).await;
    let Some(Ok(Event::Done(chat))) = events.pop() else {
        panic!()
    };
    assert_eq!(calls(Values::usage(&chat)), ALL_CALLS);
    let events: Vec<_> = events
        .into_iter()
        .map(|event| match event.unwrap() {
            Event::Usage(event) => event,
            other => panic!("{other:?}"),
        })
        .collect();
    for (model, usage) in Values::usage(&chat).iter() {
        let own = events.iter().filter(|event| event.model() == model);
        assert_eq!(
            own.map(|event| event.usage()).sum::<Usage>(),
            usage,
            "{model}"
        );
    }
}

#[tokio::test]
async fn a_pause_and_its_resume_each_count_their_own() {
    let model = ScriptedModel::new()
        .reply(from("lead", ToolCall::new("a", "missing", "{}")))
        .reply(from("lead", "Done."));
    let app = create_agent(model)
        .build()
        .unwrap()
        .with_checkpointer(Memory::new());
    let thread = app
        .with_interrupt_before(stategraph::agent::AgentNode::Tools)
        .thread("t");
    let mut usage = thread
        .invoke(Message::user("Hi"))
        .await
        .unwrap()
        .paused()
        .unwrap()
        .usage()
        .clone();
    assert_eq!(calls(&usage), [("lead", 1)]);
    usage += thread.resume().await.unwrap().usage();
    assert_eq!(
        serde_json::to_value(&usage).unwrap(),
        json!({ "lead": { "input_tokens": 20, "output_tokens": 2 } })
    );
}

#[tokio::test]
async fn an_attempt_that_broke_off_is_counted_too() {
    let broken = Play::stream(anthropic::opening([anthropic::text(&["Hel"])]));
    let server = Server::playing([broken, saying(Wire::Anthropic, "Hello")]).await;
    let retry = ModelRetry::new(2).backoff(Default::default());
    let agent = create_agent(server.model(Wire::Anthropic))
        .middleware(retry)
        .build()
        .unwrap();
    let chat = agent.invoke(Message::user("Hi")).await.unwrap();
    let total = Values::usage(&chat).total();
    assert_eq!(
        (
            total.input_tokens,
            total.output_tokens,
            total.cache_write_tokens
        ),
        (40, 8, 4)
    );
}

enum Own {
    Plain,
    Traced,
    Wrapping,
    /// It asks one model, and answers with the reply of another.
    Routing,
}

#[async_trait]
impl ChatModel for Own {
    async fn chat(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
        let reply = Message::assistant("Hi")
            .with_usage(Usage::new(10, 1))
            .into();
        match self {
            Self::Plain => Ok(reply),
            Self::Traced => trace_chat("acme", "traced", &request, async { Ok(reply) }).await,
            Self::Routing => {
                always("router", "Go on.").chat(request).await?;
                Ok(Message::assistant("Hi")
                    .with_usage(Usage::new(20, 2))
                    .into())
            }
            Self::Wrapping => {
                let inner = always("inner", "Hi");
                trace_chat("acme", "outer", &request, inner.chat(request.borrowed())).await
            }
        }
    }
}

#[tokio::test]
async fn a_model_of_the_users_own_is_counted_once() {
    for (model, name) in [
        (Own::Plain, "unknown"),
        (Own::Traced, "traced"),
        (Own::Wrapping, "inner"),
    ] {
        let chat = create_agent(model)
            .build()
            .unwrap()
            .invoke(Message::user("Hi"))
            .await
            .unwrap();
        assert_eq!(calls(Values::usage(&chat)), [(name, 1)]);
    }
}

#[tokio::test]
async fn a_model_that_asks_another_first_has_both_counted() {
    let agent = create_agent(Own::Routing).build().unwrap();
    let chat = agent.invoke(Message::user("Hi")).await.unwrap();
    assert_eq!(calls(Values::usage(&chat)), [("router", 1), ("unknown", 2)]);
}

#[test]
fn a_sum_does_not_overflow() {
    assert_eq!(
        Usage::new(u64::MAX, 1) + Usage::new(1, 1),
        Usage::new(u64::MAX, 2)
    );
}
