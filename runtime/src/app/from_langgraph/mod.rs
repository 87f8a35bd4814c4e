//! Imports the threads and the long-term memory of a LangGraph database.
//!
//! ```no_run
//! use stategraph::{from_langgraph::LangGraphDb, prelude::*};
//! # fn reply(_: &MessagesState) {}
//! # graph! { Chat<MessagesState> { nodes { reply } START -> reply -> END; } }
//!
//! # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
//! let ours = Sqlite::open("chat.db").await?;
//! let app = Chat::new().with_checkpointer(ours.clone());
//! let theirs = LangGraphDb::open("checkpoints.sqlite").await?;
//!
//! let threads = theirs.threads_into(&app, |thread| thread.id().starts_with("chat-"));
//! println!("{}", threads.rename_node("call_model", "reply").await?);
//! println!("{}", theirs.items_into(ours).await?);
//! # Ok(()) }
//! ```
//!
//! A thread arrives with its history and branches, and with all that its unfinished step has done:
//! finished and sent tasks, half-full joins, questions, answers and paused subgraphs. Give the
//! import the app as you will run it, with its name if it has one. [`ThreadImport`] and
//! [`ItemImport`] have the options.
//!
//! **An import never deletes.** What LangGraph's users delete between two imports stays here. An
//! import into a database that is already in use brings back what your users have deleted from it.
//!
//! # How values are read
//!
//! No Python class is ever loaded.
//!
//! | In Python | Is read as |
//! |---|---|
//! | A dataclass or a Pydantic model | The map of its fields |
//! | An enum | Its value |
//! | A set or a tuple | A list |
//! | A date, a time, a UUID, a decimal or a path | Text |
//! | A `timedelta` | A `Duration` |
//! | A message | A [`Message`](crate::message::Message), with null for a NaN or an infinity |
//!
//! A key that your type has no place for is reported as a problem. The exceptions are keys in a
//! `Send`'s payload, and keys below `flatten` or a tagged or untagged enum, where serde does not
//! tell.
//!
//! LangGraph stores no defaults, so a field that was never written gets your state's `Default`.
//! Make that equal to the default in Python.
//!
//! # Agents
//!
//! A thread of LangChain's `create_agent` can be imported into our `create_agent`, even where the
//! agent is a subgraph. An open approval becomes a `ToolApproval` for each call, and a decision
//! that was made holds. Tools that had finished do not run again, and their results come first.
//! Fields that a middleware adds, such as the counts of a call limit, need
//! [`drop_field`](ThreadImport::drop_field).
//!
//! A middleware's hook that was due after the model does not run. If a hook waits for an answer
//! other than an approval, the thread is refused.
//!
//! # For the server
//!
//! For `stategraph-server`, import into an app whose `with_name` is the name under which you serve
//! the graph. Then set these options:
//!
//! - [`map_id`](ThreadImport::map_id) must give a UUID that is the same in every run of the import.
//!   If the server has users, it must give `{user}/{uuid}`, where `{user}` is the user's id.
//! - [`thread_metadata`](ThreadImport::thread_metadata) must set `stategraph.owner` to the user's
//!   id, or to `""` if the server has no users.
//! - It should also set `graph_id` to the graph's name, because clients search by that, and
//!   `stategraph.about.title` to a short text. Without a title, the server's page lists the thread
//!   by its id.
//! - If the server has users, [`ItemImport::map`] must put `"stategraph.user"` and the user's id
//!   before each item's namespace.
//!
//! The assistants, runs and crons of LangGraph's server are not imported. Create them again.
//!
//! # What is refused
//!
//! A thread that has any of these is left out whole, and the report names the cause:
//!
//! - Pickled or encrypted values, numpy arrays, or checkpoints from before LangGraph 0.5. Have
//!   LangGraph write them again, or drop the field. The shallow saver's tables cannot be read at
//!   all.
//! - Results of an unfinished node's `@task`s, the progress of a graph that a plain node calls, or
//!   what a subgraph with `checkpointer=True` remembers.
//!   [`restart_node`](ThreadImport::restart_node) gives these up.
//! - A question in a `ToolNode` that runs several calls, because LangGraph does not store which
//!   call asked. With `restart_node`, the calls ask again.
//! - A node that has just sent tasks, if either its router or its `Command` could have sent them.
//!   Finish that step in LangGraph.
//! - An edit that has turned a call into a call of another tool, which has yet to run. Let that
//!   call run in LangGraph.
//!
//! # What does not carry over
//!
//! - The steps inside a finished subgraph are left behind. The parent's history has their result.
//! - The questions and errors of earlier steps are left behind.
//! - LangGraph stores the answers of an unfinished node, but not their questions. So these answers
//!   are matched by position, and with `with_exact_answers()` the node asks again.
//! - If a node was killed after it got an answer and before it ended, its question is open again.
//! - Checkpoints and questions get new ids.
//! - An item's times are those of the import, and its vectors are computed again.

mod agent;
mod approvals;
mod begun;
mod db;
mod diff;
mod due;
mod history;
mod items;
mod level;
mod mapping;
mod pass;
mod python;
mod report;
mod saved;
mod stamp;
mod standing;
mod tables;
mod task;
mod threads;
mod writes;

pub use self::{
    db::LangGraphDb,
    items::{ItemImport, SourceItem},
    report::{ImportReport, Problem},
    tables::SourceThread,
    threads::ThreadImport,
};
