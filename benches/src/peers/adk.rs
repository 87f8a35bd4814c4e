//! adk-graph, whose state is a map of JSON values.

use std::sync::Arc;

use adk_graph::{
    child::RunNodeOptions,
    prelude::{
        CompiledGraph, END, ExecutionConfig, GraphError, MemoryCheckpointer, NodeContext,
        NodeOutput, START, SqliteCheckpointer, State, StateGraph, StateSchema, StreamEvent,
        StreamMode,
    },
};
use anyhow::{Result, bail};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{agent_message, agent_turns, converse, count_events, pool};
use crate::{
    measure::{Figures, Scratch, time},
    work::{Reading, STEP_LIMIT, Storage, TASKS, message_text},
};

fn config() -> ExecutionConfig {
    ExecutionConfig::new("a").with_recursion_limit(STEP_LIMIT)
}

fn number(state: &State, field: &str) -> u64 {
    state.get(field).and_then(Value::as_u64).unwrap_or_default()
}

fn length(state: &State, field: &str) -> usize {
    state
        .get(field)
        .and_then(Value::as_array)
        .map(Vec::len)
        .unwrap_or_default()
}

fn writing(field: &str, value: impl Into<Value>) -> Result<NodeOutput, GraphError> {
    Ok(NodeOutput::new().with_update(field, value))
}

async fn count_updates(graph: &CompiledGraph, input: State, config: ExecutionConfig) -> u64 {
    let events = graph.stream(input, config, StreamMode::Updates);
    count_events(events, |event| {
        matches!(event, Ok(StreamEvent::StepComplete { .. }))
    })
    .await
}

async fn sqlite(file: &Scratch, full_sync: bool) -> Result<Arc<SqliteCheckpointer>> {
    Ok(Arc::new(
        SqliteCheckpointer::from_pool(pool(file, full_sync).await?).await?,
    ))
}

pub async fn count(storage: Storage, file: &Scratch, reading: Reading) -> Result<f64> {
    let goal = storage.steps();
    let route = move |state: &State| {
        String::from(if number(state, "count") >= goal {
            END
        } else {
            "add"
        })
    };
    let graph = StateGraph::new(StateSchema::builder().channel("count").build())
        .add_node_fn("add", |node| async move {
            writing("count", number(&node.state, "count") + 1)
        })
        .add_edge(START, "add")
        .add_conditional_edges("add", route, [(END, END), ("add", "add")])
        .compile()?
        .with_recursion_limit(STEP_LIMIT);
    let graph = match storage {
        Storage::None => graph,
        Storage::Memory => graph.with_checkpointer_arc(Arc::new(MemoryCheckpointer::new())),
        Storage::Sqlite { full_sync } => {
            graph.with_checkpointer_arc(sqlite(file, full_sync).await?)
        }
        Storage::Server(_) => bail!("it has no such store"),
    };
    time(goal, async {
        Ok(match reading {
            Reading::Awaited => number(&graph.invoke(State::new(), config()).await?, "count"),
            Reading::Streamed => count_updates(&graph, State::new(), config()).await,
        })
    })
    .await
}

/// A finished thread does not run again, so the node loops and the graph pauses after each reply.
pub async fn chat(file: &Scratch) -> Result<Figures> {
    let said_by = |role| json!([{ "role": role, "content": message_text() }]);
    let graph = &StateGraph::new(StateSchema::builder().list_channel("messages").build())
        .add_node_fn("reply", move |_| async move {
            writing("messages", said_by("assistant"))
        })
        .add_edge(START, "reply")
        .add_conditional_edges(
            "reply",
            |_| "reply".into(),
            [(END, END), ("reply", "reply")],
        )
        .compile()?
        .with_recursion_limit(STEP_LIMIT)
        .with_checkpointer_arc(sqlite(file, true).await?)
        .with_interrupt_after(&["reply"]);
    converse(file, |_| async move {
        match graph
            .invoke([("messages".into(), said_by("user"))].into(), config())
            .await
        {
            Err(GraphError::Interrupted(pause)) => Ok(length(&pause.state, "messages")),
            ended => bail!("it did not pause: {:?}", ended.err()),
        }
    })
    .await
}

pub async fn agent(file: &Scratch) -> Result<f64> {
    fn said_at(place: usize) -> Value {
        let (role, content) = agent_message(place);
        json!([{ "role": role, "content": content }])
    }
    async fn speak(node: NodeContext) -> Result<NodeOutput, GraphError> {
        writing("messages", said_at(length(&node.state, "messages")))
    }
    let route = |state: &State| match length(state, "messages") {
        2 => "tools".to_owned(),
        _ => END.to_owned(),
    };
    let graph = StateGraph::new(StateSchema::builder().list_channel("messages").build())
        .add_node_fn("model", speak)
        .add_node_fn("tools", speak)
        .add_edge(START, "model")
        .add_conditional_edges("model", route, [(END, END), ("tools", "tools")])
        .add_edge("tools", "model")
        .compile()?
        .with_checkpointer_arc(sqlite(file, true).await?);
    agent_turns(|id| {
        let input = [("messages".into(), said_at(0))].into();
        count_updates(&graph, input, ExecutionConfig::new(&id))
    })
    .await
}

/// It cannot send, so one node calls the worker for each item. That is a hundred times faster than
/// a node for each, and its stream has an event for each step only.
pub async fn fan_out(reading: Reading) -> Result<f64> {
    async fn scatter(node: NodeContext) -> Result<NodeOutput, GraphError> {
        let call = |n: usize| {
            node.run_node_with(
                "name",
                json!({ "number": n }),
                RunNodeOptions::with_run_id(n.to_string()),
            )
        };
        writing("items", try_join_all((0..TASKS).map(call)).await?)
    }
    let graph = StateGraph::new(
        StateSchema::builder()
            .list_channel("items")
            .channel("gathered")
            .build(),
    )
    .add_node_fn("scatter", scatter)
    .add_node_fn("name", |node| async move {
        writing("item", number(&node.state, "number").to_string())
    })
    .add_node_fn("gather", |node| async move {
        writing("gathered", length(&node.state, "items"))
    })
    .add_edge(START, "scatter")
    .add_edge("scatter", "gather")
    .add_edge("gather", END)
    .compile()?;
    if reading == Reading::Streamed {
        let updates = async { Ok(count_updates(&graph, State::new(), config()).await) };
        return time(2, updates).await;
    }
    time(TASKS as u64, async {
        Ok(number(
            &graph.invoke(State::new(), config()).await?,
            "gathered",
        ))
    })
    .await
}
