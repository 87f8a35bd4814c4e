//! The graphs that `suite/GRAPHS.md` describes.

mod chats;
mod graphs;

use std::time::Duration;

use schemars::schema_for;
use stategraph_server::Server;

use self::graphs::*;

pub fn add_graphs(server: Server, lease: Duration) -> Server {
    server
        .graph_with("counter", Counter::new(), |app| {
            app.with_lease(lease)
                .json()
                .with_state_schema(schema_for!(Count))
        })
        .graph_with("chat", chats::Chat::new(), |app| {
            app.with_lease(lease).json()
        })
        .graph_with("agent", chats::agent(), |app| app.with_lease(lease).json())
        .graph_with("survey", Survey::new(), |app| {
            app.with_question::<Side>()
                .json()
                .with_answer_schema::<Side>(schema_for!(String))
        })
        .graph_with("nested", Nested::new(Child::new()), |app| {
            app.with_question::<Review>()
                .json()
                .with_answer_schema::<Review>(schema_for!(Reviewed))
        })
        .graph_with("worker", Worker::new(), |app| {
            app.with_lease(lease)
                .json_with(async |caller: Caller, _| Ok(caller))
                .with_state_schema(schema_for!(Job))
                .with_context_schema(schema_for!(Caller))
        })
        .graph("notes", Notes::new())
}

pub fn as_the_suite_expects(server: Server) -> Server {
    server
        .allow_origin("http://localhost:3000")
        .allow_webhooks_to("http://127.0.0.1:*")
        .show_errors()
}
