//! [`create_agent`], and the builder that it returns.

use std::{
    fmt,
    marker::PhantomData,
    sync::{Arc, OnceLock},
};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    config::{AgentConfig, Prompt},
    graph::{Agent, agent_of},
    middleware::{Middleware, check_layers},
    response::TypedResponse,
    tool::{Tool, ToolFor},
    tool_node::{ErrorPredicate, ToolNode},
};
use crate::{
    engine::ctx::Ctx,
    error::{Error, NodeError},
    message::{HasMessages, MessagesState},
    model::ChatModel,
    util::future::BoxFuture,
};

/// Starts an [`Agent`] around `model`, over a [`MessagesState`] and with no context.
///
/// ```
/// use stategraph::prelude::*;
///
/// #[derive(GraphState, Clone, Default)]
/// struct Chat {
///     #[reducer(add_messages)]
///     messages: Vec<Message>,
///     language: String,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let model = ScriptedModel::new().reply("Hallo.");
/// let app = create_agent(model.clone())
///     .state::<Chat>()
///     .system_prompt_with(|chat, _| format!("Answer in {}.", chat.language))
///     .middleware(Summarization::new(model.clone(), Size::Tokens(4000)))
///     .build()?
///     .with_checkpointer(Memory::new());
///
/// let input = Chat::update().language("German").messages(Message::user("Hi"));
/// app.thread("a").invoke(input).await?.done()?;
/// assert_eq!(model.requests()[0].system_prompt(), Some("Answer in German."));
/// # Ok(()) }
/// ```
pub fn create_agent(model: impl ChatModel + 'static) -> AgentBuilder<MessagesState, (), TypesOpen> {
    AgentBuilder::with_settings(AgentSettings::new(Box::new(model)))
}

/// An [`AgentBuilder`] whose state and context can still be chosen.
#[derive(Debug)]
pub enum TypesOpen {}

/// An [`AgentBuilder`] that holds something which depends on its state and context. Choose those
/// first.
#[derive(Debug)]
pub enum TypesFixed {}

/// The settings of an [`Agent`], from [`create_agent`]. The checkpointer and the store go on the
/// built agent, as on any graph.
#[must_use = "call `build` for the agent"]
pub struct AgentBuilder<S: HasMessages = MessagesState, C = (), Types = TypesFixed> {
    settings: AgentSettings<S, C>,
    types: PhantomData<Types>,
}

struct AgentSettings<S: HasMessages, C> {
    model: Box<dyn ChatModel>,
    name: Option<String>,
    is_fatal: Option<Arc<ErrorPredicate>>,
    prompt: Option<Prompt<S, C>>,
    tools: Vec<Tool<S, C>>,
    layers: Vec<Arc<dyn Middleware<S, C>>>,
    response: Option<TypedResponse<S, C>>,
}

impl<S: HasMessages, C> AgentSettings<S, C> {
    fn new(model: Box<dyn ChatModel>) -> Self {
        Self {
            model,
            name: None,
            is_fatal: None,
            prompt: None,
            tools: Vec::new(),
            layers: Vec::new(),
            response: None,
        }
    }
}

impl<S: HasMessages, C, Types> AgentBuilder<S, C, Types> {
    fn with_settings(settings: AgentSettings<S, C>) -> Self {
        Self {
            settings,
            types: PhantomData,
        }
    }
}

impl<S: HasMessages, C> AgentBuilder<S, C, TypesOpen> {
    /// Changes the types. No setting is lost, because each one that depends on the types makes the
    /// builder [`TypesFixed`].
    fn retyped<State: HasMessages, Context>(self) -> AgentBuilder<State, Context, TypesOpen> {
        let mut settings = AgentSettings::new(self.settings.model);
        settings.name = self.settings.name;
        settings.is_fatal = self.settings.is_fatal;
        if let Some(Prompt::Fixed(text)) = self.settings.prompt {
            settings.prompt = Some(Prompt::Fixed(text));
        }
        AgentBuilder::with_settings(settings)
    }

    /// Runs over a state of your own. Call it before adding tools or middleware.
    pub fn state<State: HasMessages>(self) -> AgentBuilder<State, C, TypesOpen> {
        self.retyped()
    }

    /// Has each call supply a `Context`. Call it before adding tools or middleware.
    pub fn context<Context>(self) -> AgentBuilder<S, Context, TypesOpen> {
        self.retyped()
    }
}

impl<S: HasMessages, C: Send + Sync + 'static, Types> AgentBuilder<S, C, Types> {
    /// Rules out a later choice of state or context.
    fn fix_types(self) -> AgentBuilder<S, C> {
        AgentBuilder::with_settings(self.settings)
    }

    /// Puts `name` on the agent's replies, so that a conversation which several agents share shows
    /// who spoke.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.settings.name = Some(name.into());
        self
    }

    /// Sets the instructions that go ahead of each request. They are not stored.
    pub fn system_prompt(mut self, prompt: impl Into<String>) -> Self {
        self.settings.prompt = Some(Prompt::Fixed(prompt.into()));
        self
    }

    /// Computes the instructions for each request. If that must await, use
    /// [`system_prompt_async`](Self::system_prompt_async).
    pub fn system_prompt_with(
        mut self,
        compose: impl Fn(&S, &Ctx<C>) -> String + Send + Sync + 'static,
    ) -> AgentBuilder<S, C> {
        self.settings.prompt = Some(Prompt::Computed(Box::new(compose)));
        self.fix_types()
    }

    /// Computes the instructions for each request with an `async` function, which can read the
    /// store. Its error fails the run. [`Summarization`](super::Summarization) calls it once more
    /// before each request, to count its tokens, if the model's input window is known.
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let store = StoreHandle::new(Memory::new());
    /// store.put(["profile"], "language", "German").await?;
    ///
    /// let model = ScriptedModel::new().reply("Hallo.");
    /// let agent = create_agent(model.clone())
    ///     .system_prompt_async(async |_, ctx| {
    ///         let language = ctx.store()?.get::<String>(["profile"], "language").await?;
    ///         Ok(format!("Answer in {}.", language.as_deref().unwrap_or("English")))
    ///     })
    ///     .build()?;
    /// agent.invoke(Message::user("Hi")).store(store).await?;
    /// assert_eq!(model.requests()[0].system_prompt(), Some("Answer in German."));
    /// # Ok(()) }
    /// ```
    pub fn system_prompt_async<F>(mut self, compose: F) -> AgentBuilder<S, C>
    where
        F: AsyncFn(&S, &Ctx<C>) -> Result<String, NodeError> + Send + Sync + 'static,
        F: for<'a> SendPrompt<'a, S, C>,
    {
        let fetch = Prompt::Fetched(Box::new(move |state, ctx| compose.boxed(state, ctx)));
        self.settings.prompt = Some(fetch);
        self.fix_types()
    }

    /// Adds [`Tool`]s: a [`tools!`](super::tools) list, or any made at run time.
    pub fn tools(mut self, tools: impl IntoIterator<Item: ToolFor<S, C>>) -> AgentBuilder<S, C> {
        let tools = tools.into_iter().map(ToolFor::into_tool);
        self.settings.tools.extend(tools);
        self.fix_types()
    }

    /// Adds middleware, inside that added before.
    pub fn middleware(mut self, middleware: impl Middleware<S, C>) -> AgentBuilder<S, C> {
        self.settings.layers.push(Arc::new(middleware));
        self.fix_types()
    }

    /// Has each run end with a `T`, which `write` puts into the state. The model gives it by
    /// calling one more tool, `final_answer`, so this works with any model that calls tools. A `T`
    /// that is no struct travels as `{"value": ..}`.
    ///
    /// The model must call a tool in every reply. A reply that gives no response gets a reminder,
    /// and after two reminders the run fails with [`NoResponse`](super::NoResponse). A reply that
    /// was cut off or refused does not count as a response, even if it parses. If middleware ends
    /// the run first, `write` is not called, so the state keeps its earlier value.
    ///
    /// ```
    /// use serde::{Deserialize, Serialize};
    /// use stategraph::{agent::schemars::{self, JsonSchema}, prelude::*};
    ///
    /// #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    /// struct Plan {
    ///     days: u8,
    /// }
    ///
    /// #[derive(GraphState, Clone, Default)]
    /// struct Trip {
    ///     #[reducer(add_messages)]
    ///     messages: Vec<Message>,
    ///     plan: Option<Plan>,
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let model = ScriptedModel::new().reply(ToolCall::new("1", "final_answer", r#"{"days":3}"#));
    /// let agent = create_agent(model)
    ///     .state::<Trip>()
    ///     .response(|plan| Trip::update().plan(Some(plan)))
    ///     .build()?;
    /// let trip = agent.invoke(Message::user("Plan Rome.")).await?;
    /// assert_eq!(trip.plan, Some(Plan { days: 3 }));
    /// # Ok(()) }
    /// ```
    pub fn response<T: DeserializeOwned + JsonSchema + 'static>(
        mut self,
        write: impl Fn(T) -> S::Update + Send + Sync + 'static,
    ) -> AgentBuilder<S, C> {
        self.settings.response = Some(TypedResponse::by_tool(write));
        self.fix_types()
    }

    /// Like [`response`](Self::response), but through the provider's own structured output.
    /// This also suits a model that refuses a forced tool call.
    pub fn native_response<T: DeserializeOwned + JsonSchema + 'static>(
        mut self,
        write: impl Fn(T) -> S::Update + Send + Sync + 'static,
    ) -> AgentBuilder<S, C> {
        self.settings.response = Some(TypedResponse::native(write));
        self.fix_types()
    }

    /// See [`ToolNode::fail_on_tool_error`].
    pub fn fail_on_tool_error(
        mut self,
        is_fatal: impl Fn(&NodeError) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.settings.is_fatal = Some(Arc::new(is_fatal));
        self
    }

    /// Makes the agent.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidAgent`](crate::ErrorKind::InvalidAgent) if two tools have one name, or a
    /// middleware does not fit: an [`Approval`](super::Approval) that names no tool of this agent,
    /// say.
    pub fn build(self) -> Result<Agent<S, C>, Error> {
        let mut settings = self.settings;
        if let Some(TypedResponse::ByTool(tool)) = &settings.response {
            settings.tools.push(tool.clone());
        }
        let mut tools = ToolNode::new(settings.tools)?;
        check_layers(&settings.layers, Some(&*settings.model), tools.specs())?;
        if let Some(response) = settings.response {
            // It goes outermost, so that it reads the reply as the other hooks leave it.
            settings.layers.insert(0, Arc::new(response));
        }
        let layers = settings.layers.iter();
        let summary_layers = layers
            .filter(|layer| layer.__covers_summaries())
            .cloned()
            .collect();
        tools.layers = settings.layers.into();
        tools.is_fatal = settings.is_fatal;
        let config = AgentConfig {
            model: settings.model,
            name: settings.name,
            prompt: settings.prompt,
            tools,
            summary_layers,
            run_hooks: OnceLock::new(),
        };
        Ok(agent_of(config))
    }
}

impl<S: HasMessages, C, Types> fmt::Debug for AgentBuilder<S, C, Types> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder")
            .field("tools", &self.settings.tools)
            .finish_non_exhaustive()
    }
}

/// An `async` function for a prompt whose future is `Send`, which `AsyncFn` cannot say.
#[diagnostic::on_unimplemented(
    message = "this function cannot make an agent's prompt",
    note = "write `async fn(&State, &Ctx<Context>) -> Result<String, NodeError>`",
    note = "a closure must not borrow from what it captures; put such values in the context"
)]
pub trait SendPrompt<'a, S, C> {
    fn boxed(&self, state: &'a S, ctx: &'a Ctx<C>) -> BoxFuture<'a, Result<String, NodeError>>;
}

impl<'a, S: 'a, C: 'a, F, Work> SendPrompt<'a, S, C> for F
where
    F: Fn(&'a S, &'a Ctx<C>) -> Work,
    Work: Future<Output = Result<String, NodeError>> + Send + 'a,
{
    fn boxed(&self, state: &'a S, ctx: &'a Ctx<C>) -> BoxFuture<'a, Result<String, NodeError>> {
        Box::pin(self(state, ctx))
    }
}
