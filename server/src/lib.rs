//! Serves [`stategraph`] graphs to LangGraph's clients: `useStream`, `langgraph-sdk` and
//! `RemoteGraph`. Runs are stored before they are accepted, so they survive a crash, and any number
//! of servers can share a database.
//!
//! ```no_run
//! use stategraph::prelude::*;
//! use stategraph_server::Server;
//!
//! fn reply(_: &MessagesState) -> MessagesStateUpdate {
//!     MessagesState::update().messages(Message::assistant("Hello"))
//! }
//!
//! graph! {
//!     Chat<MessagesState> {
//!         nodes { reply }
//!         START -> reply -> END;
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), stategraph_server::Error> {
//!     Server::open("chat.db").await?
//!         .graph("chat", Chat::new())
//!         .allow_origin("http://localhost:3000")
//!         .serve("127.0.0.1:2024")
//!         .await
//! }
//! ```
//!
//! The features `sqlite` (the default), `postgres`, `mysql`, `redis` and `mongodb` say which URLs
//! [`Server::open`] takes.
//!
//! # Routes
//!
//! The routes are those of LangGraph's server. A thread's id is a UUID, and a graph's name serves
//! as an assistant's id. States and inputs are [the graph's JSON view](stategraph::json), and
//! messages and approvals have LangChain's form.
//!
//! | Under | Routes |
//! |---|---|
//! | `/assistants` | itself, `/search`, `/count`, `/{id}` |
//! | `/assistants/{id}` | `/versions`, `/latest`, `/graph`, `/schemas` |
//! | `/assistants/{id}/subgraphs` | itself, `/{namespace}` |
//! | `/threads` | itself, `/search`, `/count`, `/prune`, `/{id}` |
//! | `/threads/{id}` | `/copy`, `/history`, `/stream` |
//! | `/threads/{id}`, for the command protocol over SSE | `/commands`, `/stream/events` |
//! | `/threads/{id}/state` | itself, `/checkpoint`, `/{checkpoint}` |
//! | `/threads/{id}/runs` | itself, `/wait`, `/stream`, `/crons`, `/{run}` |
//! | `/threads/{id}/runs/{run}` | `/join`, `/stream`, `/cancel` |
//! | `/runs` | itself, `/wait`, `/stream`, `/batch`, `/cancel` |
//! | `/runs/crons` | itself, `/search`, `/count`, `/{id}` |
//! | `/store` | `/items`, `/items/search`, `/namespaces` |
//!
//! A search for threads gives the most recently used first, unless it has `sort_by`.
//!
//! # Answers
//!
//! A run's `command.resume` is `{interrupt_id: answer}`, or the bare answer if one question is
//! open. Prefer the id, because a bare answer goes to whichever question is open when it arrives.
//! If several are open, a bare answer fails its run, as on LangGraph's server, and they stay open.
//! A second answer to a question is a 409. An interrupt that has a deadline has the key `deadline`.
//! If its approvals have several, that is the first. An approval whose deadline passes leaves the
//! interrupt, so the others then need fewer decisions.
//!
//! The approvals that an agent waits for are one interrupt, with `action_requests` in the order of
//! the calls. Its answer has one decision for each request:
//!
//! ```json
//! {"decisions": [
//!   {"type": "approve"},
//!   {"type": "edit", "edited_action": {"name": "refund", "args": {"cents": 500}}},
//!   {"type": "reject", "message": "Too much"},
//!   {"type": "respond", "message": "It was paid by hand"}
//! ]}
//! ```
//!
//! # Refusals
//!
//! A refusal's JSON has a `detail` for people. If it stems from a [`stategraph::Error`], it also has
//! that error's [kind](stategraph::ErrorKind) as `error`, which tells the 409s apart:
//!
//! | `error` | Meaning |
//! |---|---|
//! | `UnknownQuestion` | The question is closed, and the answer was not used |
//! | `GraphChanged` | The thread does not fit this server's graph. In a rolling deploy, try another. |
//! | `Busy` | Another run has the thread, and the request's `multitask_strategy` is `reject` |
//!
//! # Streams
//!
//! A client can rejoin any stream on any server with the header `Last-Event-ID`, where `-1` asks
//! for all of it. A rejoined stream has the modes that its run was created with, so name
//! `stream_mode` for a background run too. A finished run and its events are kept for as long as
//! [`App::with_run_retention`](stategraph::App::with_run_retention) says.
//!
//! # Crons
//!
//! Each tick of a cron makes one run, however many servers there are. If several ticks pass while
//! all servers are down, only the first of them runs.
//!
//! # Monitoring
//!
//! - `/ok` answers 200 while the process lives.
//! - `/ready` answers 503 during a shutdown, or if the database takes more than two seconds.
//! - `/info` gives the server's name and version.
//! - `/metrics` has these metrics for Prometheus, each with the prefix `stategraph_`:
//!
//! | Metric | Labels | Measures |
//! |---|---|---|
//! | `requests_total` | `method`, `route`, `status` | Requests that were answered |
//! | `request_seconds` | `route` | The time until a response's headers |
//! | `runs_accepted_total` | `graph` | Runs that this server has stored |
//! | `runs_ended_total` | `graph`, `status` | Runs that have ended in this server |
//! | `run_seconds` | `graph` | The time from accepting a run until its end |
//! | `webhooks_total` | `outcome` | Attempts: `delivered`, `retried` or `given_up` |
//! | `open_streams` | | Streams and waits that are open |
//! | `queued_runs` | | Pending and running runs of all servers |
//!
//! Each request has a `tracing` span named `request` under the target `stategraph_server`. Its
//! fields are `method`, `route`, `status`, and `run` for the run that the request has made.
//!
//! # Differences from LangGraph's server
//!
//! These are the differences from its version 0.16.7:
//!
//! - Input, a context or an answer that does not fit is a 422 that names the field, and makes no
//!   run. LangGraph fails the run, or accepts the value.
//! - An answer to no open question is a 409. LangGraph ignores it.
//! - A thread belongs to the graph of its first run, and a run of another graph is a 409. LangGraph
//!   lets any graph run on it.
//! - A field that was never written has its default. LangGraph leaves it out.
//! - A command's `update` or `goto` adds a checkpoint. In LangGraph it adds none.
//! - An older checkpoint has no interrupts, and asks again when it is replayed. LangGraph shows the
//!   interrupts that were answered.
//! - A subgraph has a state only until it ends, and that state can be read but not updated. In
//!   LangGraph a subgraph has a history.
//! - A null in a thread's metadata removes its key. LangGraph stores the null.
//! - The stream modes `events` and `tools`, the channel `custom:NAME` and the thread stream's mode
//!   `state_update` are accepted and send nothing. LangGraph's `events` has LangChain's callbacks.
//! - The command protocol sends `tool-started` just before the tool's result. LangGraph sends it
//!   when the tool starts.
//! - There is no WebSocket, MCP or A2A endpoint, and there are no access rules for single
//!   resources.

#![warn(missing_docs)]

mod base;
mod resources;
mod routes;
mod server;
mod service;
mod streams;
mod upkeep;
mod wire;

/// The version whose `Router` and requests this crate names.
#[doc(no_inline)]
pub use axum;

pub use crate::{
    base::{error::Error, refusal::Refusal, settings::Limits, user::User},
    server::Server,
    service::Service,
};
