//! Tools, the node that runs them, and a ready agent with middleware. Needs the feature `agent`.
//!
//! ```
//! use stategraph::prelude::*;
//!
//! /// Adds two numbers.
//! #[tool]
//! fn add(a: i64, b: i64) -> i64 {
//!     a + b
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
//! let call = ToolCall::new("1", "add", r#"{"a":2,"b":3}"#);
//! let model = ScriptedModel::new().reply(call).reply("It is 5.");
//! let agent = create_agent(model).system_prompt("Be brief.").tools(tools![add]).build()?;
//!
//! let chat = agent.invoke(Message::user("2 + 3?")).await?;
//! assert_eq!(chat.messages[2].text(), "5");
//! assert_eq!(add(2, 3), 5);
//! # Ok(()) }
//! ```

mod builder;
mod builtin;
mod config;
mod debug;
mod ending;
mod graph;
mod kept_reply;
mod marks;
mod middleware;
mod response;
mod run_hooks;
mod tool;
mod tool_node;
mod transcript;

pub use schemars;

#[doc(hidden)]
pub use self::tool::declared as __private;
pub use self::{
    builder::{AgentBuilder, TypesFixed, TypesOpen, create_agent},
    builtin::{
        approval::{Approval, Decision, DecisionKind, Review, ToolApproval},
        clear::ClearToolResults,
        fallback::ModelFallback,
        limit::{LimitReached, ModelCallLimit, ToolCallLimit},
        retry::{ModelRetry, ToolRetry},
        size::{Estimate, Size, TokenCounter},
        summarization::{Summarization, SummaryError},
        trim::Trim,
    },
    graph::{Agent, AgentNode},
    middleware::{Middleware, ModelCall, NextModel, NextTool, Setup, ToolRequest, Turn},
    response::NoResponse,
    tool::{InvalidCall, Tool, ToolOutput, ToolRuntime},
    tool_node::ToolNode,
    transcript::{is_summary, tool_ended_run, tools_condition},
};
#[doc(inline)]
pub use crate::__tools as tools;
pub use stategraph_macros::tool;
