//! The MCP client, against the server in `tests/mcp-server`.

mod content;
mod headers;
mod http;
mod live;
mod process;
mod progress;
mod tokens;
mod tools;

use std::{
    fmt::Debug,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use serde_json::Value;
use stategraph::{Error, ErrorKind, mcp::Mcp};

const SERVER: &str = env!("CARGO_BIN_EXE_mcp-test-server");

/// A server process that has printed its origin. Dropping this ends it.
struct Listening {
    process: Child,
    origin: String,
}

impl Listening {
    fn ours() -> Self {
        Self::start(Command::new(SERVER).arg("http"))
    }

    fn start(command: &mut Command) -> Self {
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let origin = BufReader::new(process.stdout.as_mut().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self { process, origin }
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

async fn text_of(server: &Mcp, tool: &str, arguments: Value) -> String {
    server
        .call(tool, arguments)
        .await
        .unwrap()
        .to_text()
        .into_owned()
}

/// Returns the whole message.
#[track_caller]
fn assert_fails<T: Debug>(result: Result<T, Error>, advice: &str) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Mcp);
    assert!(error.to_string().contains(advice), "{error}");
    format!("{error:?}")
}
