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
