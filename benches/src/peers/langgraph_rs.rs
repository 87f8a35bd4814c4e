//! The `langgraph` crate, whose state is a JSON value.

use std::sync::Arc;

use anyhow::{Result, bail};
use langgraph::{
    channels::{BinaryOperatorAggregate, Channel, LastValue},
    checkpoint::InMemorySaver,
    prelude::{
        CompiledStateGraph, END, Runnable, RunnableConfig, RunnableError, START, StateGraph,
        StreamMode,
    },
    sqlite::SqliteSaver,
};
use serde_json::{Value, json};

use super::{agent_message, agent_turns, converse, count_events, pool};
use crate::{
    measure::{Figures, Scratch, time},
    work::{Reading, STEP_LIMIT, Storage, TASKS, message_text},
};

/// A node or a router from a plain function.
fn plain(
    work: impl Fn(&Value) -> Value + Send + Sync + 'static,
) -> impl Fn(Value, RunnableConfig) -> std::future::Ready<Result<Value, RunnableError>>
+ Send
+ Sync
+ 'static {
    move |state, _| std::future::ready(Ok(work(&state)))
}

fn count_in(state: &Value) -> u64 {
    state["count"].as_u64().unwrap_or_default()
}

fn items_in(state: &Value) -> &[Value] {
    state["items"].as_array().map_or(&[], Vec::as_slice)
}

fn blank(with_items: bool) -> StateGraph {
    let joined = |old: &Value, new: &Value| {
        [old, new]
            .iter()
            .filter_map(|list| list.as_array())
            .flatten()
            .cloned()
            .collect()
    };
    let mut channels: Vec<(String, Box<dyn Channel>)> =
        vec![("count".into(), Box::new(LastValue::new("count")))];
    if with_items {
        channels.push((
            "items".into(),
            Box::new(BinaryOperatorAggregate::new("items", joined)),
        ));
    }
    StateGraph::new(channels.into_iter().collect())
}

async fn compile(
    mut graph: StateGraph,
    storage: Storage,
    file: &Scratch,
) -> Result<CompiledStateGraph> {
    let saver: Option<Arc<dyn langgraph::checkpoint::BaseCheckpointSaver>> = match storage {
        Storage::None => None,
        Storage::Memory => Some(Arc::new(InMemorySaver::new())),
        Storage::Sqlite { full_sync } => {
            let saver = SqliteSaver::new(pool(file, full_sync).await?);
            saver.setup().await?;
            Some(Arc::new(saver))
        }
        Storage::Server(_) => bail!("it has no such store"),
    };
    let builder = graph.compile_builder().recursion_limit(STEP_LIMIT as _);
    Ok(saver
        .into_iter()
        .fold(builder, |builder, saver| builder.checkpointer(saver))
        .build()?)
}

async fn invoke(graph: &CompiledStateGraph, input: Value) -> Result<Value> {
    Ok(graph.ainvoke(&input, &on_thread("a")).await?)
}

async fn count_updates(graph: &CompiledStateGraph, thread: String, input: Value) -> u64 {
    let events = graph.astream(&input, &on_thread(&thread), vec![StreamMode::Updates]);
    count_events(events, |_| true).await
}

fn on_thread(id: &str) -> RunnableConfig {
    [("configurable".into(), json!({ "thread_id": id }))].into()
}

pub async fn count(storage: Storage, file: &Scratch, reading: Reading) -> Result<f64> {
    let goal = storage.steps();
    let mut graph = blank(false);
    graph
        .add_node(
            "add",
            plain(|state| json!({ "count": count_in(state) + 1 })),
        )?
        .add_edge(START, "add")?;
    graph.add_conditional_edges(
        "add",
        plain(move |state| json!(if count_in(state) >= goal { END } else { "add" })),
        None,
    )?;
    let graph = compile(graph, storage, file).await?;
    let input = json!({ "count": 0 });
    time(goal, async {
        Ok(match reading {
            Reading::Awaited => count_in(&invoke(&graph, input).await?),
            Reading::Streamed => count_updates(&graph, "a".into(), input).await,
        })
    })
    .await
}

pub async fn chat(file: &Scratch) -> Result<Figures> {
    let said_by = |role| json!({ "items": [{ "role": role, "content": message_text() }] });
    let mut graph = blank(true);
    graph
        .add_node("reply", plain(move |_| said_by("assistant")))?
        .add_edge(START, "reply")?;
    let graph = &compile(graph, Storage::Sqlite { full_sync: true }, file).await?;
    converse(file, |_| async move {
        Ok(items_in(&invoke(graph, said_by("user")).await?).len())
    })
    .await
}

pub async fn agent(file: &Scratch) -> Result<f64> {
    fn said_at(place: usize) -> Value {
        let (role, content) = agent_message(place);
        json!({ "items": [{ "role": role, "content": content }] })
    }
    let speak = || plain(|state| said_at(items_in(state).len()));
    let route = plain(|state| {
        let last = items_in(state).last().unwrap_or(&Value::Null);
        json!(if last["content"] == agent_message(1).1 {
            "tools"
        } else {
            END
        })
    });
    let mut graph = blank(true);
    graph
        .add_node("model", speak())?
        .add_node("tools", speak())?
        .add_edge(START, "model")?
        .add_edge("tools", "model")?
        .add_conditional_edges("model", route, None)?;
    let graph = compile(graph, Storage::Sqlite { full_sync: true }, file).await?;
    agent_turns(|id| count_updates(&graph, id, said_at(0))).await
}

/// It cannot send, so there is a node for each item.
pub async fn fan_out(reading: Reading) -> Result<f64> {
    let mut graph = blank(true);
    graph
        .add_node("scatter", plain(|_| json!({})))?
        .add_edge(START, "scatter")?;
    graph.add_node(
        "gather",
        plain(|state| json!({ "count": items_in(state).len() })),
    )?;
    for number in 0..TASKS {
        let node = format!("name-{number}");
        graph.add_node(
            &node,
            plain(move |_| json!({ "items": [number.to_string()] })),
        )?;
        graph
            .add_edge("scatter", &node)?
            .add_edge(&node, "gather")?;
    }
    let graph = compile(graph, Storage::None, &Scratch::new()?).await?;
    if reading == Reading::Streamed {
        let updates = async { Ok(count_updates(&graph, "a".into(), json!({ "count": 0 })).await) };
        // The node that scatters writes nothing, and so has no event.
        return time(TASKS as u64 + 1, updates).await;
    }
    time(TASKS as u64, async {
        Ok(count_in(&invoke(&graph, json!({ "count": 0 })).await?))
    })
    .await
}
