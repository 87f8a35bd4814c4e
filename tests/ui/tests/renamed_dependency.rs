//! A library that knows us by another name, inherited from its workspace, and denies every warning.

use super::scratch::Scratch;

const LIBRARY: &str = r#"
//! A library.
#![deny(warnings, missing_docs, missing_debug_implementations, unnameable_types, unreachable_pub)]

use flow_chart::prelude::*;

/// A state.
#[derive(GraphState, Clone, Debug, Default)]
pub struct Chat {
    /// The conversation.
    #[reducer(add_messages)]
    pub messages: Vec<Message>,
    /// What it is about.
    pub topic: String,
    unused: u8,
}

/// A node.
pub fn classify(_: &Chat) -> writes!(Chat: topic) {
    Chat::update_only().topic("billing")
}

graph! {
    /// A graph.
    pub Support<Chat> {
        nodes { classify }
        START -> classify -> END;
    }
}
"#;

#[test]
fn compiles_under_another_name() {
    let workspace = format!(
        "[workspace]\nresolver = '3'\nmembers = ['user']\n\n[workspace.dependencies]\nflow-chart \
         = {{ package = 'stategraph', path = {:?} }}\n",
        super::repository().join("runtime")
    );
    let package = "[package]\nname = 'user'\nedition = \
                   '2021'\n\n[dependencies]\nflow-chart.workspace = true\n";
    let files = [
        ("Cargo.toml", workspace.as_str()),
        ("user/Cargo.toml", package),
        ("user/src/lib.rs", LIBRARY),
    ];
    Scratch::with_files("renamed-dependency", &files).passes(&["check"]);
}
