//! Agent workflows as graphs that rustc checks.
//!
//! Declare a state with [`GraphState`](macro@GraphState), write nodes as plain functions, and wire
//! them with [`graph!`]. Run the graph as it is, or give it a checkpointer for threads that
//! remember, pause and resume. With [`#[node]`](macro@node), rustc also proves that each field is
//! set before it is read.
//!
//! ```
//! use stategraph::prelude::*;
//!
//! #[derive(GraphState, Clone, Debug, Default)]
//! struct Tally {
//!     #[reducer(add)]
//!     count: u32,
//! }
//!
//! fn increment(_: &Tally) -> TallyUpdate {
//!     Tally::update().count(1)
//! }
//!
//! fn is_round(tally: &Tally) -> bool {
//!     tally.count % 5 == 0
//! }
//!
//! graph! {
//!     Counter<Tally> {
//!         nodes { increment }
//!
//!         START -> increment -> if is_round { END } else { increment };
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
//! assert_eq!(Counter::new().invoke(Tally::update()).await?.count, 5);
//!
//! let thread = Counter::new().with_checkpointer(Memory::new()).thread("a");
//! assert_eq!(thread.invoke(Tally::update()).await?.done()?.count, 5);
//! assert_eq!(thread.invoke(Tally::update()).await?.done()?.count, 10);
//! # Ok(()) }
//! ```
//!
//! Runs need a tokio runtime with its timers enabled, as `#[tokio::main]` gives.
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlite` | `Sqlite`, a checkpointer and a store in one file |
//! | `postgres`, `mysql` | `Postgres` and `MySql` (MariaDB too), each a checkpointer and a store |
//! | `redis`, `mongodb` | `Redis` (Valkey and clusters too) and `MongoDb`, each a checkpointer and a store |
//! | `agent` | `#[tool]`, `ToolNode`, `create_agent` and middleware |
//! | `schemars` | A JSON schema for `Message`, so that a state can derive one |
//! | `openai`, `anthropic` | Clients for those APIs, in [`model`] |
//! | `mcp` | The tools of an MCP server |
//! | `encryption` | Encryption of threads and items in any database |
//! | `svg` | `Diagram::to_svg` |
//! | `from-langgraph` | `from_langgraph`, which imports a LangGraph database. Add `postgres` for a source on PostgreSQL. |
//! | `inspect` | `Thread::inspect`, a thread's history as one HTML page |
//! | `cli` | The `stategraph` command, with every backend |
//! | `conformance` | The test suite for a backend of your own |

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(missing_docs)]

// The derive names this crate as its users do.
extern crate self as stategraph;

#[cfg(feature = "agent")]
pub mod agent;
mod app;
mod backend;
mod codegen;
mod devtools;
mod engine;
mod error;
pub mod limits;
#[cfg(feature = "mcp")]
pub mod mcp;
pub mod message;
pub mod model;
mod state;
mod storage;
mod util;

/// What generated code and the `stategraph` binary name. It is no public API.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "cli")]
    pub use crate::devtools::cli::command;
    pub use crate::{app::call::call, codegen::private::*};
}

/// For implementing this crate's traits that have `async` methods and work as `dyn`.
#[doc(no_inline)]
pub use async_trait::async_trait;
pub use stategraph_macros::{GraphState, graph, node, writes};

#[cfg(feature = "from-langgraph")]
pub use crate::app::from_langgraph;
#[cfg(feature = "mongodb")]
pub use crate::backend::MongoDb;
#[cfg(feature = "mysql")]
pub use crate::backend::MySql;
#[cfg(feature = "postgres")]
pub use crate::backend::Postgres;
#[cfg(feature = "redis")]
pub use crate::backend::Redis;
#[cfg(feature = "conformance")]
pub use crate::devtools::conformance;
#[cfg(feature = "encryption")]
pub use crate::storage::encryption;
pub use crate::{
    app::{
        App, CallInputs, CheckpointId, Configured, Enqueue, HasContext, HasInputs, HasOutputs,
        History, NoContext, Outcome, Pause, QueuedRun, Recovery, Run, RunList, Runnable, Snapshot,
        Supplies, TaskSnapshot, Thread, ThreadCheck, ThreadInfo, ThreadInput, ThreadList,
        ThreadRun, ThreadUpdate, Values, WithOutputs, Worker, dispatch, json,
    },
    backend::{Database, Memory, ServerOptions},
    devtools::{diagram::Diagram, testing},
    engine::{
        call::{Control, Durability, scope::PauseReason},
        ctx::{
            Ctx, Provides,
            answer::{Answer, IntoAnswers},
            question::{Asked, PendingQuestion, Question},
            ready::{AskText, AskYesNo},
        },
        event::{NodePath, TaskId},
        graph::{
            EndsWith, Graph, NodeName,
            node::{Node, WorkerNode},
            slot::{Breakpoints, IntoBreakpoints, Slot},
        },
        thread::busy::WhenBusy,
    },
    error::{Error, ErrorKind, NodeError},
    state::{
        GraphState, Input, items::IntoItems, output::NodeOutput, produced::Produced,
        reducers::ReducerError, writes::Writes,
    },
    storage::{
        catalog::run::RunStatus,
        checkpoint,
        checkpoint::head::Status,
        documents,
        record::{Source, call::RunKind, mark::StopReason},
        runs::list::RunInfo,
        store, transfer,
        upkeep::Report,
    },
    util::spans::trace_content,
};
#[cfg(feature = "sqlite")]
pub use crate::{backend::Sqlite, backend::SqliteOptions};

/// A run's events, from [`Run::stream`], [`ThreadRun::stream`] and [`QueuedRun::follow`], and what a model calls to send
/// its reply there.
pub mod stream {
    pub use crate::{
        app::{
            CheckpointEvent, Event, EventStream, Follow, SubgraphEvent, TaskEvent, UnfilledJoin,
            UpdateEvent,
        },
        engine::{
            event::{
                CustomEvent, MessageEvent, Origin, StreamMode, UsageEvent, emit_message, silenced,
                withhold_message,
            },
            executor::event::TaskPhase,
        },
        storage::catalog::events::EventId,
    };
}

/// What most programs need: `use stategraph::prelude::*;`.
pub mod prelude {
    #[cfg(feature = "mongodb")]
    #[doc(no_inline)]
    pub use crate::MongoDb;
    #[cfg(feature = "mysql")]
    #[doc(no_inline)]
    pub use crate::MySql;
    #[cfg(feature = "postgres")]
    #[doc(no_inline)]
    pub use crate::Postgres;
    #[cfg(feature = "redis")]
    #[doc(no_inline)]
    pub use crate::Redis;
    #[cfg(feature = "sqlite")]
    #[doc(no_inline)]
    pub use crate::Sqlite;
    #[cfg(feature = "agent")]
    #[doc(no_inline)]
    pub use crate::model::ChatModelExt;
    #[doc(no_inline)]
    pub use crate::{
        Answer, App, AskText, AskYesNo, Control, Ctx, Durability, ErrorKind, Graph, GraphState,
        Memory, Node, NodeError, NodeName, Outcome, PauseReason, Provides, Question, Runnable,
        Status, WhenBusy, message::HasMessages, message::Message, message::MessageOp,
        message::MessagesState, message::MessagesStateUpdate, message::Role, message::ToolCall,
        model::ChatModel, model::ModelRequest, model::ScriptedModel, storage::store::StoreHandle,
        stream::Event, stream::StreamMode,
    };
    #[cfg(feature = "agent")]
    #[doc(no_inline)]
    pub use crate::{
        agent::Agent, agent::Approval, agent::Decision, agent::Middleware, agent::Size,
        agent::Summarization, agent::Tool, agent::ToolApproval, agent::ToolNode, agent::ToolOutput,
        agent::ToolRuntime, agent::create_agent, agent::tool, agent::tools, agent::tools_condition,
    };
    #[doc(no_inline)]
    pub use stategraph_macros::{graph, writes};
}
