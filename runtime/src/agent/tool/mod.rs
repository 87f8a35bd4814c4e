//! A tool: what the model is told about it, and the function that runs.

#[allow(missing_docs, reason = "only generated code names its items")]
mod aliases;
#[allow(missing_docs, reason = "only generated code names its items")]
pub mod declared;
mod invalid_call;
mod output;
mod runtime;
mod span;

use std::{fmt, future::ready, pin::pin, sync::Arc};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tracing::Instrument;

pub(super) use self::invalid_call::argument_object;
pub use self::{invalid_call::InvalidCall, output::ToolOutput, runtime::ToolRuntime};
use crate::{
    engine::subtask::Subtask,
    error::NodeError,
    message::{HasMessages, MessagesState, ToolCall},
    model::{ToolSpec, lenient::conformed},
    util::{future::BoxFuture, panic::catch_node},
};

/// The [`Tool`]s of the listed `#[tool]` functions, as a `Vec`.
///
/// A function that names no state or context fits any. One that names a context also fits a larger
/// one that [`Provides`](crate::Provides) it. An entry may have a `#[cfg(..)]`.
///
/// ```
/// use stategraph::prelude::*;
///
/// /// Adds two numbers.
/// #[tool]
/// fn add(a: i32, b: i32) -> i32 {
///     a + b
/// }
///
/// let tools: Vec<Tool> = tools![add];
/// assert_eq!(tools[0].spec().name(), "add");
/// assert_eq!(tools[0].spec().description(), "Adds two numbers.");
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __tools {
    ($($(#[$attribute:meta])* $function:path),* $(,)?) => {{
        // The type is written out, because `#[cfg]` may leave no tool to infer it from.
        let tools: ::std::vec::Vec<$crate::agent::Tool<_, _>> =
            ::std::vec![$($(#[$attribute])* <$function>::__tool()),*];
        tools
    }};
}

type ToolFuture<S> = BoxFuture<'static, Result<ToolOutput<S>, NodeError>>;
/// Reads a call's arguments, and starts the tool's function with them.
type Handler<S, C> =
    dyn Fn(&ToolCall, ToolRuntime<S, C>) -> Result<ToolFuture<S>, InvalidCall> + Send + Sync;

/// A tool for a graph over the state `S` with the context `C`. [`tools!`](super::tools) makes them
/// from `#[tool]` functions, and [`new`](Self::new) and [`typed`](Self::typed) at run time. Clones
/// are cheap.
pub struct Tool<S: HasMessages = MessagesState, C = ()> {
    pub(super) spec: Arc<ToolSpec>,
    handler: Arc<Handler<S, C>>,
    /// Whether the handler can read these arguments.
    takes: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    ends_run: bool,
}

impl<S: HasMessages, C> Tool<S, C> {
    /// A tool whose schema is data. `run` gets any JSON object, and checks it against the schema
    /// itself. The values are as the model wrote them, with no conversion.
    ///
    /// ```
    /// use serde_json::json;
    /// use stategraph::{model::ToolSpec, prelude::*};
    ///
    /// let schema = json!({ "type": "object", "additionalProperties": true });
    /// let spec = ToolSpec::new("count", "Counts its arguments.", schema);
    /// let count: Tool = Tool::new(spec, |arguments, _| async move {
    ///     ToolOutput::json(&arguments.len())
    /// });
    /// assert_eq!(count.spec().name(), "count");
    /// ```
    pub fn new<F>(
        spec: ToolSpec,
        run: impl Fn(Map<String, Value>, ToolRuntime<S, C>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ToolOutput<S>, NodeError>> + Send + 'static,
    {
        Self::reading(spec, |json| serde_json::from_str(json), run)
    }

    /// A tool whose arguments are the fields of the struct `A`.
    ///
    /// ```
    /// use stategraph::{agent::schemars::{self, JsonSchema}, prelude::*};
    ///
    /// #[derive(serde::Deserialize, JsonSchema)]
    /// struct Price {
    ///     net: f64,
    /// }
    ///
    /// let rate = 1.2;
    /// let gross: Tool = Tool::typed("gross", "Adds the tax.", move |Price { net }, _| async move {
    ///     ToolOutput::json(&(net * rate))
    /// });
    /// assert_eq!(gross.spec().parameters()["required"][0], "net");
    /// ```
    pub fn typed<A, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        run: impl Fn(A, ToolRuntime<S, C>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<ToolOutput<S>, NodeError>> + Send + 'static,
    {
        let spec = ToolSpec::of::<A>(name, description);
        Self::reading(spec, |json| serde_json::from_str(json), run)
    }

    /// A tool without arguments that writes `update` and [ends the run](Self::ends_run). The graph
    /// around the agent then routes on what was written, as to another agent.
    ///
    /// A hand-off that takes arguments is a `#[tool(ends_run)]` that returns a [`ToolOutput`] with
    /// the update. To decide for each call, return [`ToolOutput::ends_run`] instead. With neither,
    /// the same agent goes on to answer.
    ///
    /// The reply's other calls still run, and of two hand-offs in one reply the later wins. Agents
    /// on one conversation share the counts of their limits, so a
    /// [`ModelCallLimit`](super::ModelCallLimit) on each stops them from passing it in circles.
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// #[derive(GraphState, Clone, Default)]
    /// struct Chat {
    ///     #[reducer(add_messages)]
    ///     messages: Vec<Message>,
    ///     is_escalated: bool,
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let update = Chat::update().is_escalated(true);
    /// let escalate = Tool::handoff("escalate", "Passes the chat to an expert.", update);
    /// let model = ScriptedModel::new().reply(ToolCall::new("1", "escalate", "{}"));
    /// let agent = create_agent(model).state::<Chat>().tools([escalate]).build()?;
    /// assert!(agent.invoke(Message::user("Help!")).await?.is_escalated);
    /// # Ok(()) }
    /// ```
    pub fn handoff(
        name: impl Into<String>,
        description: impl Into<String>,
        update: S::Update,
    ) -> Self {
        let output = ToolOutput::text("The conversation was handed over.").with_update(update);
        let spec = ToolSpec::new(name, description, json!({ "type": "object" }));
        Self::new(spec, move |_, _| ready(Ok(output.clone()))).ends_run()
    }

    /// A tool whose arguments `read` parses into an `A`. `read` only sees calls that passed
    /// [`argument_object`].
    pub(super) fn reading<A, F>(
        spec: ToolSpec,
        read: impl Fn(&str) -> serde_json::Result<A> + Copy + Send + Sync + 'static,
        run: impl Fn(A, ToolRuntime<S, C>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ToolOutput<S>, NodeError>> + Send + 'static,
    {
        let handler = move |call: &ToolCall, runtime| match read(call.arguments()) {
            Ok(arguments) => Ok(Box::pin(run(arguments, runtime)) as ToolFuture<S>),
            Err(error) => Err(InvalidCall::new(format!(
                "the arguments do not fit `{}`: {error}",
                call.name()
            ))),
        };
        Self {
            spec: Arc::new(spec),
            handler: Arc::new(handler),
            takes: Arc::new(move |json| read(json).is_ok()),
            ends_run: false,
        }
    }

    /// Has an agent stop once this tool has succeeded, with no further call to the model. A graph
    /// around the agent goes on. To decide for each call, see [`ToolOutput::ends_run`].
    #[must_use]
    pub fn ends_run(mut self) -> Self {
        self.ends_run = true;
        self
    }

    /// What the model is told.
    pub fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    /// `call` with arguments that this tool takes, if it does not take the model's own and those can
    /// mean only one thing.
    pub(super) fn conformed(&self, call: &ToolCall) -> Option<ToolCall> {
        if call.is_cut_off() || (self.takes)(call.arguments()) {
            return None;
        }
        let arguments = conformed(call.arguments(), self.spec.parameters())?;
        (self.takes)(&arguments).then(|| call.rewritten(call.id().into(), arguments))
    }

    /// Runs the tool in its span. A panic becomes the tool's error.
    pub(super) async fn run(
        &self,
        call: &ToolCall,
        runtime: ToolRuntime<S, C>,
    ) -> Result<ToolOutput<S>, NodeError> {
        let span = span::open(call);
        // The tool takes `runtime`, so the span needs a `Ctx` of its own to learn of a pause.
        let ctx = (!span.is_disabled()).then(|| runtime.without_context());
        let work = async { (self.handler)(call, runtime)?.await };
        let result = catch_node(pin!(work.instrument(span.clone()))).await;
        if let Some(ctx) = ctx {
            span::record(&span, Subtask::of(&ctx).has_paused(), &result);
        }
        match result {
            Ok(output) if self.ends_run && !output.is_error() => Ok(output.ends_run()),
            other => other,
        }
    }
}

/// Implemented only by `Tool<S, C>`. The trait exists so that a tool for another state gets the
/// compile error below.
#[diagnostic::on_unimplemented(
    message = "this is no tool for an agent over `{S}` with the context `{C}`",
    label = "a `{Self}`",
    note = "name the tool's state and its context before the tools, as in \
            `create_agent(model).state::<State>().context::<Context>().tools(..)`"
)]
pub trait ToolFor<S: HasMessages, C> {
    /// The tool itself.
    fn into_tool(self) -> Tool<S, C>;
}

#[diagnostic::do_not_recommend]
impl<S: HasMessages, C> ToolFor<S, C> for Tool<S, C> {
    fn into_tool(self) -> Self {
        self
    }
}

impl<S: HasMessages, C> Clone for Tool<S, C> {
    fn clone(&self) -> Self {
        Self {
            spec: self.spec.clone(),
            handler: self.handler.clone(),
            takes: self.takes.clone(),
            ends_run: self.ends_run,
        }
    }
}

impl<S: HasMessages, C> fmt::Debug for Tool<S, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.spec.name()).finish()
    }
}
