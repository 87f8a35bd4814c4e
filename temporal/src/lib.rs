//! Runs [stategraph] on a fleet, with [Temporal](https://temporal.io) as the dispatcher.
//!
//! Temporal decides which worker takes which thread, and when. Runs, states and events stay in your
//! database, so no conversation meets Temporal's limits on payloads and history.
//!
//! ```no_run
//! use stategraph::prelude::*;
//! use stategraph_temporal::Temporal;
//! # fn reply(_: &MessagesState) {}
//! # graph! { Chat<MessagesState> { nodes { reply } START -> reply -> END; } }
//!
//! # async fn serve(database: Memory) -> Result<(), Box<dyn std::error::Error>> {
//! let temporal = Temporal::connect("http://127.0.0.1:7233").await?;
//! let app = Chat::new().with_checkpointer(database).with_name("chat").with_dispatcher(temporal);
//!
//! // In any process.
//! app.thread("ada").invoke(Message::user("Hi")).enqueue().await?;
//! // In any number of others.
//! app.worker().run_until(std::future::pending::<()>()).await?;
//! # Ok(()) }
//! ```
//!
//! A [`RemoteTask`] spreads the work of a node over other machines, and a [`Schedule`] begins runs
//! by the clock. The feature `tls` is for a server at an `https` address.

#![warn(missing_docs)]

mod connection;
mod error;
mod names;
mod polling;
mod remote;
mod temporal;
mod threads;

/// The version whose options [`Temporal::connect_with`] takes.
#[doc(no_inline)]
pub use temporalio_client as client;

pub use crate::{
    error::{Error, ErrorKind},
    remote::{
        activity::TaskInfo,
        payload::{MAX_INLINE_BYTES, MAX_PAYLOAD_BYTES},
        task::RemoteTask,
        worker::TaskWorker,
    },
    temporal::Temporal,
    threads::schedule::Schedule,
};
