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
//!
//! # Writing a `#[tool]`
//! - A tool that is not `async` runs on tokio's blocking pool. Cancelling the run does not stop it.
//! - The text of an `Err` goes to the model, so keep secrets out of it.
//! - Only a [`ToolOutput`] changes the state. Any other value goes to the model, even an update.
//! - `#[cfg]` and `#[cfg_attr]` work on the function and on its arguments.
//! - The return type and the types of arguments may be aliases, but [`ToolRuntime`] must be written
//!   by that name.
//! - To derive `JsonSchema` for an argument's type, depend on `schemars` 1, or write
//!   `use stategraph::agent::schemars::{self, JsonSchema};`.
//!
//! # How arguments are checked
//! The model may leave out an `Option`. An argument that the tool does not have is refused. Only
//! serde checks the values, so a `range` in the schema is no more than advice to the model.
//!
//! Values that do not fit are converted if the schema leaves them only one meaning. This holds at
//! any depth, and for typed responses too.
//!
//! - `3.0` is taken for an integer. `3.5` is refused, and so is a float too large to be exact.
//! - A number, a boolean, `null`, a list or an object in quotes is taken where the schema allows no
//!   string. `"3 kg"`, `"yes"`, a number for a string and one item for a list are refused.
//! - A typed response that is one Markdown code block is taken. JSON with words around it is
//!   refused.
//! - Nothing is converted if a key is repeated, or if a value could become either of two variants.
//!
//! Middleware, including an [`Approval`], sees the values that the tool will get. The model's own
//! message is not changed, and neither are arguments that fit. `ToolCall::parse_arguments` and
//! `ModelReply::parse` have no schema, so they convert nothing.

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
