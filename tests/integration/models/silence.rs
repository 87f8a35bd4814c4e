//! Which messages reach the stream, and how those of an agent inside another are told apart.

use std::collections::BTreeMap;

use stategraph::{
    agent::{AgentNode, tool},
    prelude::*,
    stream::{EventStream, silenced},
};

use crate::rig::collect;

fn saying(text: &str) -> Agent {
    create_agent(ScriptedModel::new().reply(text))
        .build()
        .unwrap()
}

/// All the text that a stream carries.
async fn heard<G: Graph>(events: EventStream<G>) -> String {
    let mut text = String::new();
    for event in collect(events).await {
        if let Event::Message(event) = event.unwrap() {
            text += &event.chunk().text();
        }
    }
    text
}

fn note(_: &MessagesState) -> MessagesStateUpdate {
    MessagesState::update().messages(Message::assistant("A note. "))
}

async fn draft(chat: &MessagesState) -> Result<MessagesStateUpdate, NodeError> {
    let reply = ScriptedModel::new()
        .reply("A draft. ")
        .chat(ModelRequest::new(&chat.messages))
        .await?;
    Ok(MessagesState::update().messages(reply))
}

fn confirm(_: &MessagesState, ctx: &Ctx) -> Result<MessagesStateUpdate, NodeError> {
    ctx.interrupt(AskYesNo::new("Send?"))?;
    Ok(MessagesState::update().messages(Message::assistant("Sent.")))
}

graph! {
    Backstage<MessagesState> {
        nodes { #[silent] draft, #[silent] helper: Agent, note, confirm }
        START -> draft -> helper -> note -> confirm -> END;
    }
}

graph! {
    Stage<MessagesState> {
        nodes { backstage: Backstage }
        START -> backstage -> END;
    }
}

#[tokio::test]
async fn a_silent_node_writes_its_messages_and_streams_none_at_any_depth() {
    let thread = Stage::new(Backstage::new(saying("Help. ")))
        .with_checkpointer(Memory::new())
        .thread("t");
    assert_eq!(
        heard(
            thread
                .invoke(Message::user("Go"))
                .stream(StreamMode::MESSAGES)
        )
        .await,
        "A note. "
    );

    let state = thread.state().await.unwrap();
    let answer = state.question::<AskYesNo>().unwrap().answer(true);
    assert_eq!(
        heard(thread.answer(answer).stream(StreamMode::MESSAGES)).await,
        "Sent."
    );
    assert_eq!(thread.state().await.unwrap().values().messages.len(), 5);
}

async fn detach(_: &MessagesState, ctx: &Ctx) -> Result<MessagesStateUpdate, NodeError> {
    let visit = saying("Hidden. ").invoke_within(ctx, Message::user("Go"));
    let chat = tokio::spawn(visit).await??;
    Ok(MessagesState::update().messages(chat.messages.last().cloned()))
}

fn same_key(_: &MessagesState) -> u8 {
    0
}

graph! {
    Wings<MessagesState> {
        nodes { #[silent] detach, note }
        START -> detach -> note -> END;
    }
}

graph! {
    Replayed<MessagesState> {
        nodes { #[cache(key = same_key)] wings: Wings }
        START -> wings -> END;
    }
}

#[tokio::test]
async fn silence_holds_in_a_spawned_task_and_in_a_cached_result() {
    let graph = Replayed::new(Wings::new());
    for _ in 0..2 {
        let events = graph
            .invoke(Message::user("Go"))
            .stream(StreamMode::MESSAGES);
        assert_eq!(heard(events).await, "A note. ");
    }
}

graph! {
    Child<MessagesState> {
        nodes { note, helper: Agent }
        START -> note -> helper -> END;
    }
}

async fn consult(_: &MessagesState, ctx: &Ctx) -> Result<MessagesStateUpdate, NodeError> {
    silenced(Child::new(saying("Apart. ")).invoke(Message::user("Go"))).await?;
    let chat =
        silenced(Child::new(saying("An answer.")).invoke_within(ctx, Message::user("Go"))).await?;
    Ok(MessagesState::update().messages(chat.messages.last().cloned()))
}

graph! {
    Parent<MessagesState> {
        nodes { consult }
        START -> consult -> END;
    }
}

#[tokio::test]
async fn of_a_silenced_graph_only_what_its_caller_writes_is_heard() {
    let events = collect(
        Parent::new()
            .invoke(Message::user("Go"))
            .stream(StreamMode::MESSAGES),
    )
    .await;
    let [Ok(Event::Message(only)), Ok(Event::Done(_))] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!(
        (&*only.chunk().text(), only.origin().path().to_string()),
        ("An answer.", "consult".into())
    );
}

/// Has an agent say `words`.
#[tool]
async fn delegate(
    words: String,
    is_within: bool,
    runtime: ToolRuntime,
) -> Result<String, NodeError> {
    runtime.emit(words.clone()).await;
    if is_within {
        saying(&words)
            .invoke_within(&runtime, Message::user("Go"))
            .await?;
    } else {
        saying(&words).invoke(Message::user("Go")).await?;
    }
    Ok(String::new())
}

fn delegating(calls: &[(&str, bool)]) -> Agent {
    let calls = calls.iter().map(|(id, is_within)| {
        let arguments =
            serde_json::json!({ "words": format!("from {id}"), "is_within": is_within });
        ToolCall::new(*id, "delegate", arguments).into()
    });
    let model = ScriptedModel::new()
        .reply(Message::new(Role::Assistant).with_blocks(calls))
        .reply("Done.");
    create_agent(model).tools(tools![delegate]).build().unwrap()
}

#[tokio::test]
async fn the_events_of_a_tools_agent_carry_the_id_of_its_call() {
    for calls in [
        &[("a", true)][..],
        &[("a", true), ("b", true), ("c", false)],
    ] {
        let run = delegating(calls).invoke(Message::user("Go"));
        let mut by_call = BTreeMap::<String, String>::new();
        for event in collect(run.stream(StreamMode::MESSAGES | StreamMode::CUSTOM)).await {
            let (origin, text) = match &event.unwrap() {
                Event::Message(event) => {
                    (event.origin().clone(), event.chunk().text().into_owned())
                }
                Event::Custom(event) => (
                    event.origin().clone(),
                    format!("{}: ", event.downcast_ref::<String>().unwrap()),
                ),
                _ => continue,
            };
            *by_call.entry(origin.tool_call_ids().join("/")).or_default() += &text;
        }
        assert_eq!(by_call.remove("").unwrap(), "Done.");
        let expected = calls
            .iter()
            .map(|(id, _)| (id.to_string(), format!("from {id}: from {id}")));
        assert_eq!(by_call, expected.collect());
    }
}

#[tokio::test]
async fn the_events_of_a_called_graph_have_its_types() {
    let run = delegating(&[("a", true)]).invoke(Message::user("Go"));
    let mut updates = Vec::new();
    for event in collect(run.stream(StreamMode::UPDATES | StreamMode::SUBGRAPHS)).await {
        let Event::Subgraph(event) = event.unwrap() else {
            continue;
        };
        // It has the same state, and is another graph.
        assert!(event.of_graph::<Child>().is_none());
        let Some(Event::Update(update)) = event.of_graph::<Agent>() else {
            panic!("{event:?}")
        };
        updates.push((update.node(), event.origin().tool_call_ids().concat()));
    }
    assert_eq!(
        updates,
        [
            (AgentNode::BeforeModel, "a".into()),
            (AgentNode::Model, "a".into())
        ]
    );
}
