//! The tools of a [Model Context Protocol](https://modelcontextprotocol.io) server. Needs the
//! feature `mcp`.
//!
//!
//! The client speaks protocol 2026-07-28, and falls back to the `initialize` handshake of earlier
//! versions.
//!
//! # Results
//! | The server sends | The model gets |
//! |---|---|
//! | text, or an embedded text resource | the text; several are joined by line breaks |
//! | a PNG, JPEG, GIF or WebP image | an image block |
//! | an embedded PDF | a file block |
//! | audio or other binary data | a note such as `[audio/wav content left out]` |
//! | a link to a resource | `[name](uri)` |
//! | structured content | its JSON after the text, unless the text already says the same |
//! | `isError`, or a protocol error | an error result |
//! | a malformed answer, an answer over 16 MiB, or none in time | an error result |
//!
//! # Images and PDFs
//! A result stays in its thread, so an attachment that a provider refuses would fail every later
//! request. The model therefore gets a note with the reason, and a warning is logged, in place of:
//!
//! - an image or a PDF over [`max_attachment_bytes`](McpBuilder::max_attachment_bytes);
//! - an image over [`max_image_side`](McpBuilder::max_image_side);
//! - data that does not start as an image or a PDF does, and an encrypted PDF.
//!
//! The defaults suit Claude, which takes less than OpenAI's models. An image with the wrong media
//! type gets the right one. No image is scaled. Limits on a whole request are not checked: its
//! size, its number of images, and the pages of its PDFs.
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
///
/// # Calls
/// Calls run concurrently. A call that times out, or whose run is cancelled or dropped, is
/// cancelled on the server, but may have taken effect. An HTTP server that answers in plain JSON
/// may finish the call anyway, and cannot report progress.
///
/// Calls that fail with a lost connection are not repeated, and whatever the server kept in its
/// session is gone. A call is sent twice in only one case. A tool may want arguments mirrored into
/// HTTP headers, and the server refuses wrong headers before the tool runs. The client then lists
/// the tools afresh and sends the call once more.
///
/// # A child process
/// The child's standard error goes to yours. When the connection closes, the child's input is
/// closed. On Unix, its process group gets `SIGTERM` if it is still there after 3 seconds, and is
/// killed after 3 more. If the tokio runtime ends first, the child is killed at once.
///
/// # Secrets
/// Errors and `Debug` name a server only by its program or its origin. A protocol error may repeat
/// a header, a token, a part of the URL or a variable that you set. Such a value is hidden if it
/// has 8 bytes or more. Nothing is hidden in a tool's own result.
#[derive(Clone)]
pub struct Mcp(Arc<McpConnection>);

impl Mcp {
    /// The tools that the server offers now. Their failures go back to the model as error results.
    ///
    /// The [`annotations`](crate::model::ToolSpec::annotations) of each hold its `title`, if it has
    /// one, and `readOnlyHint`, `destructiveHint`, `idempotentHint` and `openWorldHint`. A hint
    /// that the server leaves out has the protocol's default, so such a tool counts as destructive
    /// for [`Review::destructive`](crate::agent::Review::destructive).
    /// The defaults are `false` for `readOnlyHint` and `idempotentHint`, and `true` for
    /// `openWorldHint`. `destructiveHint` is `true` unless the tool is read-only.
    ///
    /// A tool keeps the server's name for it, such as `shop.price`, after any prefix, in the
    /// conversation and for approvals. The model clients translate a name that their provider would
    /// refuse, and translate it back.
    ///
    /// Outside an agent, name the types, as in `tools::<MessagesState, ()>()`.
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
    /// The name does not include the `name_prefix`.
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
