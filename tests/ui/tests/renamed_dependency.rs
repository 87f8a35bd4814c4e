//! A library that knows us by another name, inherited from its workspace, and denies every warning.

use std::{fs, path::Path, process::Command};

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
    let repository = super::repository();
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scratch/renamed-dependency");
    let workspace = format!(
        "[workspace]\nresolver = '3'\nmembers = ['user']\n\n[workspace.dependencies]\nflow-chart \
         = {{ package = 'stategraph', path = {:?} }}\n",
        repository.join("runtime")
    );
    let package = "[package]\nname = 'user'\nedition = \
                   '2021'\n\n[dependencies]\nflow-chart.workspace = true\n";
    fs::create_dir_all(root.join("user/src")).unwrap();
    fs::write(root.join("Cargo.toml"), workspace).unwrap();
    fs::write(root.join("user/Cargo.toml"), package).unwrap();
    fs::write(root.join("user/src/lib.rs"), LIBRARY).unwrap();
    fs::copy(repository.join("Cargo.lock"), root.join("Cargo.lock")).unwrap();

    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo
        .args(["check", "--offline", "--target-dir", "../target"])
        .current_dir(&root)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
