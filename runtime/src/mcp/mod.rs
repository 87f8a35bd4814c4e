//! The tools of a [Model Context Protocol](https://modelcontextprotocol.io) server. Needs the
//! feature `mcp`.
//!
#![cfg_attr(live_doctests, doc = "```")]
#![cfg_attr(not(live_doctests), doc = "```no_run")]
//! use stategraph::{mcp::Mcp, prelude::*};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let python = "python";
//! let script = "shop_server.py";
//! # let python = std::env::var("STATEGRAPH_MCP_PYTHON")?;
//! # let script = "../tests/mcp-server/official.py";
//! let server = Mcp::stdio(python).args([script, "stdio"]).name_prefix("shop_").connect().await?;
//! // Or `Mcp::http("http://localhost:8000/mcp").connect().await?`.
//!
//! let tools: Vec<Tool> = server.tools().await?;
//! assert!(tools.iter().any(|tool| tool.spec().name() == "shop_order"));
//! server.close().await;
//! # Ok(()) }
//! ```

mod builder;
mod connection;
mod content;
mod http;
mod options;
mod progress;
mod script;
mod spec;
mod stdio;
mod token;

use std::{collections::HashSet, fmt, sync::Arc};

use serde_json::Value;

use self::connection::McpConnection;
pub use self::{builder::McpBuilder, http::Http, stdio::Stdio};
use crate::{
    agent::{Tool, ToolOutput},
    error::Error,
    message::{HasMessages, MessagesState},
};

/// A connection to an MCP server. Clones and tools share it, and it closes when the last of them is
/// dropped.
///
/// If the connection is lost, the calls in flight fail and the next one connects again. Every error
/// has the kind [`Mcp`](crate::ErrorKind::Mcp).
#[derive(Clone)]
pub struct Mcp(Arc<McpConnection>);

impl Mcp {
    /// The tools that the server offers now. Their failures go back to the model as error results.
    ///
    /// The [`annotations`](crate::model::ToolSpec::annotations) of each hold its `title`, if it has
    /// one, and `readOnlyHint`, `destructiveHint`, `idempotentHint` and `openWorldHint`. A hint
    /// that the server leaves out has the protocol's default, so such a tool counts as destructive
    /// for [`Review::destructive`](crate::agent::Review::destructive).
    ///
    /// # Errors
    /// If the server does not answer, refuses, or gives two tools one name.
    pub async fn tools<S: HasMessages, C: Send + Sync + 'static>(
        &self,
    ) -> Result<Vec<Tool<S, C>>, Error> {
        let mut names = HashSet::new();
        let mut tools = Vec::new();
        for listed in &self.0.list_tools().await? {
            if !names.insert(&listed.name) {
                let problem = format!("lists two tools named `{}`", listed.name);
                return Err(self.0.failure(&problem));
            }
            tools.push(self.tool(listed));
        }
        Ok(tools)
    }

    fn tool<S: HasMessages, C: Send + Sync + 'static>(
        &self,
        listed: &rmcp::model::Tool,
    ) -> Tool<S, C> {
        let spec = spec::of(listed, &self.0.options.name_prefix);
        let limits = self.0.options.attachments;
        let server = self.clone();
        let name = listed.name.clone();
        Tool::new(spec, move |arguments, _| {
            let server = server.clone();
            let name = name.clone();
            async move {
                let result = server.0.call_tool(&name, arguments).await?;
                Ok(content::output(&name, result, Some(limits)))
            }
        })
    }

    /// Calls a tool by the server's own name for it, with no model involved. So its images and PDFs
    /// come as the server sent them, whatever their size.
    ///
    /// # Errors
    /// If `arguments` is no object, or the server does not answer or refuses the call. A tool that
    /// ran and failed gives an output that [`is_error`](ToolOutput::is_error).
    pub async fn call(
        &self,
        tool: &str,
        arguments: Value,
    ) -> Result<ToolOutput<MessagesState>, Error> {
        let Value::Object(arguments) = arguments else {
            return Err(self.0.failure("takes a tool's arguments as a JSON object"));
        };
        let result = self.0.call_tool(tool, arguments).await?;
        Ok(content::output(tool, result, None))
    }

    /// What the server says about how to use it, for a system prompt.
    pub fn instructions(&self) -> Option<&str> {
        self.0.instructions.as_deref()
    }

    /// Closes the connection for all clones and tools, and waits for a child process to end.
    pub async fn close(self) {
        self.0.close().await;
    }
}

impl fmt::Debug for Mcp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mcp").field(&self.0.name()).finish()
    }
}
