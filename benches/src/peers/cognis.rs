//! cognis-graph, whose state is typed and whose nodes return their route.

use std::{mem, sync::Arc};

use anyhow::{Result, bail};
use cognis_graph::{
    CompiledGraph, Goto, Graph, GraphState, InMemoryCheckpointer, NodeOut, SqliteCheckpointer,
    StreamMode, StreamModes,
    cognis_core::{Runnable, RunnableConfig},
    node_fn,
};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{agent_message, agent_turns, converse, count_events};
use crate::{
    measure::{Figures, Scratch, time},
    work::{Reading, STEP_LIMIT, Storage, TASKS, message_text},
};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Tally {
    count: u64,
}

impl GraphState for Tally {
    type Update = u64;

    fn apply(&mut self, count: u64) {
        self.count = count;
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct List<T> {
    items: Vec<T>,
    gathered: usize,
}

#[derive(Clone, Default)]
enum Change<T> {
    #[default]
    None,
    Push(T),
    Gathered(usize),
}

impl<T: Clone + Default + Send + Sync + 'static> GraphState for List<T> {
    type Update = Change<T>;

    fn apply(&mut self, change: Change<T>) {
        match change {
            Change::None => {}
            Change::Push(item) => self.items.push(item),
            Change::Gathered(count) => self.gathered = count,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Said {
    role: String,
    content: String,
}

fn config() -> RunnableConfig {
    RunnableConfig {
        recursion_limit: STEP_LIMIT as _,
        ..RunnableConfig::default()
    }
}

/// Its events name the node, and leave out the update.
async fn count_updates<S: GraphState<Update: Clone> + Clone>(
    graph: &CompiledGraph<S>,
    input: S,
) -> u64 {
    let modes = StreamModes::only(StreamMode::Updates);
    match graph.stream_mode(input, modes, config()).await {
        Ok(events) => count_events(events, |_| true).await,
        Err(_) => 0,
    }
}

/// In WAL mode, with SQLite's default of full sync.
fn url(file: &Scratch) -> Result<String> {
    file.connect()
        .map(|_| format!("sqlite://{}", file.path().display()))
}

pub async fn count(storage: Storage, file: &Scratch, reading: Reading) -> Result<f64> {
    let goal = storage.steps();
    let add = node_fn::<Tally, _, _>("add", move |tally, _| {
        let update = tally.count + 1;
        async move {
            Ok(NodeOut {
                update,
                goto: if update >= goal {
                    Goto::End
                } else {
                    Goto::node("add")
                },
            })
        }
    });
    let graph = Graph::new().node("add", add).start_at("add").compile()?;
    let graph = match storage {
        Storage::None => graph,
        Storage::Memory => graph.with_checkpointer(Arc::new(InMemoryCheckpointer::new())),
        Storage::Sqlite { full_sync: true } => {
            graph.with_checkpointer(Arc::new(SqliteCheckpointer::connect(&url(file)?).await?))
        }
        _ => bail!("it has no such store"),
    };
    time(goal, async {
        Ok(match reading {
            Reading::Awaited => graph.invoke(Tally::default(), config()).await?.count,
            Reading::Streamed => count_updates(&graph, Tally::default()).await,
        })
    })
    .await
}

/// It has no threads, so the caller keeps the state and appends. Resuming at the turn's number
/// keeps the history.
pub async fn chat(file: &Scratch) -> Result<Figures> {
    let said_by = |role: &str| Said {
        role: role.into(),
        content: message_text(),
    };
    let reply = node_fn::<List<Said>, _, _>("reply", move |_, _| async move {
        Ok(NodeOut {
            update: Change::Push(said_by("assistant")),
            goto: Goto::End,
        })
    });
    let graph = Graph::new()
        .node("reply", reply)
        .start_at("reply")
        .compile()?;
    let graph = &graph.with_checkpointer(Arc::new(SqliteCheckpointer::connect(&url(file)?).await?));
    let config = &config();
    let kept = &Mutex::new(List::default());
    converse(file, |turn| async move {
        let mut chat = kept.lock().await;
        chat.items.push(said_by("user"));
        *chat = graph
            .resume(config.run_id, turn, mem::take(&mut *chat), config.clone())
            .await?;
        Ok(chat.items.len())
    })
    .await
}

/// Each run has an id of its own, which stands for the thread.
pub async fn agent(file: &Scratch) -> Result<f64> {
    let said_at = |place| {
        let (role, content) = agent_message(place);
        Said {
            role: role.into(),
            content: content.into(),
        }
    };
    let speaker = |name: &'static str| {
        node_fn::<List<Said>, _, _>(name, move |chat, _| {
            let place = chat.items.len();
            let goto = match place {
                1 => Goto::node("tools"),
                2 => Goto::node("model"),
                _ => Goto::End,
            };
            let update = Change::Push(said_at(place));
            async { Ok(NodeOut { update, goto }) }
        })
    };
    let graph = Graph::new()
        .node("model", speaker("model"))
        .node("tools", speaker("tools"));
    let saver = Arc::new(SqliteCheckpointer::connect(&url(file)?).await?);
    let graph = graph.start_at("model").compile()?.with_checkpointer(saver);
    agent_turns(|_| {
        let chat = List {
            items: vec![said_at(0)],
            gathered: 0,
        };
        count_updates(&graph, chat)
    })
    .await
}

/// Routes to one node do not merge, so only the first task leads on.
pub async fn fan_out(reading: Reading) -> Result<f64> {
    let scatter = node_fn::<List<String>, _, _>("scatter", |_, _| async {
        let sends = (0..TASKS).map(|number| ("name".into(), number.into()));
        Ok(NodeOut {
            update: Change::None,
            goto: Goto::Send(sends.collect()),
        })
    });
    let name = node_fn::<List<String>, _, _>("name", |_, node| {
        let number = node
            .payload()
            .and_then(|payload| payload.as_u64())
            .unwrap_or_default();
        let goto = if number == 0 {
            Goto::node("gather")
        } else {
            Goto::Halt
        };
        async move {
            Ok(NodeOut {
                update: Change::Push(number.to_string()),
                goto,
            })
        }
    });
    let gather = node_fn::<List<String>, _, _>("gather", |list, _| {
        let update = Change::Gathered(list.items.len());
        async {
            Ok(NodeOut {
                update,
                goto: Goto::End,
            })
        }
    });
    let graph = Graph::new()
        .node("scatter", scatter)
        .node("name", name)
        .node("gather", gather);
    let graph = graph.start_at("scatter").compile()?;
    if reading == Reading::Streamed {
        let updates = async { Ok(count_updates(&graph, List::default()).await) };
        return time(TASKS as u64 + 2, updates).await;
    }
    time(TASKS, async {
        Ok(graph.invoke(List::default(), config()).await?.gathered)
    })
    .await
}
