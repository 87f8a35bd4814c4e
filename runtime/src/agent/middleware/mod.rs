//! Hooks before, after and around an agent's calls.
//!
//! [`Middleware`], [`NextModel`] and [`NextTool`] share this file because they call each other: a
//! hook runs its `next`, which runs the next layer's hook.

mod model_call;
mod setup;
mod tool_call;
mod turn;

use std::{
    fmt,
    future::ready,
    pin::Pin,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use async_trait::async_trait;

use self::setup::no_such_tool;
pub(super) use self::turn::{Flow, Host};
pub use self::{model_call::ModelCall, setup::Setup, tool_call::ToolRequest, turn::Turn};
use super::{
    debug::debug_fields,
    ending::check_failure,
    tool::{InvalidCall, Tool, ToolOutput},
};
use crate::{
    engine::subtask::Subtask,
    error::{Error, ErrorKind, NodeError},
    message::{HasMessages, Message, MessagesState},
    model::{ChatModel, ModelErrorKind, ModelReply, ToolSpec, counted::counted_chat},
};

/// Changes what an agent over the state `S` and the context `C` does. Implement the hooks that you
/// need, under [`#[async_trait]`](macro@crate::async_trait).
///
/// The middleware added first is outermost: its `before` hooks run first and its `after` hooks
/// last. An error from a model hook fails the run, and one from a tool hook goes to the model as
/// that call's result. An `Arc` of one can serve several agents.
///
/// Any hook may ask a question. After a question in `after_model`, the resume uses the same reply
/// and does not call the model again. A hook sees what earlier hooks wrote. If a hook writes a
/// message in the user's role, mark it `with_source(name)`, so that limits and summaries do not
/// take it for the user's.
///
/// ```
/// use stategraph::{agent::Turn, async_trait, prelude::*};
///
/// struct OfficeHours;
///
/// #[async_trait]
/// impl Middleware for OfficeHours {
///     async fn before_model(&self, turn: &mut Turn<'_, MessagesState>) -> Result<(), NodeError> {
///         turn.write(MessagesState::update().messages(Message::assistant("We are closed.")));
///         turn.end();
///         Ok(())
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let agent = create_agent(ScriptedModel::new()).middleware(OfficeHours).build()?;
/// let chat = agent.invoke(Message::user("Hello?")).await?;
/// assert_eq!(chat.messages[1].text(), "We are closed.");
/// # Ok(()) }
/// ```
#[async_trait]
pub trait Middleware<S: HasMessages = MessagesState, C: Send + Sync + 'static = ()>:
    Send + Sync + 'static
{
    /// Runs once, when the agent is built.
    ///
    /// # Errors
    /// Why this middleware does not fit the agent, which is then not built.
    fn check(&self, _setup: &Setup<'_>) -> Result<(), String> {
        Ok(())
    }

    /// Runs once at the start of each run, ahead of every `before_model`, and not again on a
    /// resume. Write it as an `async fn`, like that hook.
    ///
    /// A run starts with each new input, and with each visit to the agent as a subgraph. A resume
    /// repeats this hook only if the hook itself paused, failed or was cut short.
    // This hook and the next are spelled as `async_trait` would expand them, so that they can act
    // before their first poll. An agent learns in that way whether it has any such hook.
    fn before_agent<'life0, 'life1, 'life2, 'async_trait>(
        &'life0 self,
        turn: &'life1 mut Turn<'life2, S, C>,
    ) -> Pin<Box<dyn Future<Output = Result<(), NodeError>> + Send + 'async_trait>>
    where
        'life0: 'async_trait,
        'life1: 'async_trait,
        'life2: 'async_trait,
        Self: 'async_trait,
    {
        turn.ran_default_hook = true;
        Box::pin(ready(Ok(())))
    }

    /// Runs once at the end of each run that does not fail, and sees all that the run wrote. Write
    /// it as an `async fn`, like `before_model`.
    ///
    /// It runs after an answer, a tool that ends the run, a limit that ends it, or [`Turn::end`].
    /// It does not run if new input or an `update` ends the run from outside. If it pauses, fails
    /// or is cut short, a resume repeats it, but not the reply or the tools before it. After a tool
    /// has ended the run, this hook must leave at least one message in the state.
    fn after_agent<'life0, 'life1, 'life2, 'async_trait>(
        &'life0 self,
        turn: &'life1 mut Turn<'life2, S, C>,
    ) -> Pin<Box<dyn Future<Output = Result<(), NodeError>> + Send + 'async_trait>>
    where
        'life0: 'async_trait,
        'life1: 'async_trait,
        'life2: 'async_trait,
        Self: 'async_trait,
    {
        turn.ran_default_hook = true;
        Box::pin(ready(Ok(())))
    }

    /// Runs before each call to the model. What it writes is stored before that call.
    async fn before_model(&self, _turn: &mut Turn<'_, S, C>) -> Result<(), NodeError> {
        Ok(())
    }

    /// Stands in for each call to the model. It may change the request, and run `next` any number
    /// of times.
    async fn wrap_model_call(
        &self,
        call: ModelCall<'_, S, C>,
        next: NextModel<'_, S, C>,
    ) -> Result<ModelReply, NodeError> {
        next.run(call).await
    }

    /// Runs on each reply, which is not in the state yet. What it writes follows the reply.
    async fn after_model(
        &self,
        _turn: &mut Turn<'_, S, C>,
        _reply: &mut Message,
    ) -> Result<(), NodeError> {
        Ok(())
    }

    /// Runs before each tool call whose arguments are a whole JSON object.
    async fn before_tool(&self, _request: &mut ToolRequest<S, C>) -> Result<(), NodeError> {
        Ok(())
    }

    /// Stands in for each such call. It may run `next` any number of times, on clones of the
    /// request.
    async fn wrap_tool_call(
        &self,
        request: ToolRequest<S, C>,
        next: NextTool<'_, S, C>,
    ) -> Result<ToolOutput<S>, NodeError> {
        next.run(request).await
    }

    /// Runs on the output of each call that did not end in an `Err`.
    async fn after_tool(
        &self,
        _request: &ToolRequest<S, C>,
        _output: &mut ToolOutput<S>,
    ) -> Result<(), NodeError> {
        Ok(())
    }

    /// Whether `wrap_model_call` also stands around the calls for a summary.
    #[doc(hidden)]
    fn __covers_summaries(&self) -> bool {
        false
    }
}

macro_rules! forward_through {
    ($($pointer:ident),*) => {$(
        #[async_trait]
        impl<S: HasMessages, C: Send + Sync + 'static, T: Middleware<S, C> + ?Sized>
            Middleware<S, C> for $pointer<T>
        {
            fn check(&self, setup: &Setup<'_>) -> Result<(), String> {
                T::check(self, setup)
            }

            fn before_agent<'life0, 'life1, 'life2, 'async_trait>(
                &'life0 self,
                turn: &'life1 mut Turn<'life2, S, C>,
            ) -> Pin<Box<dyn Future<Output = Result<(), NodeError>> + Send + 'async_trait>>
            where
                'life0: 'async_trait,
                'life1: 'async_trait,
                'life2: 'async_trait,
                Self: 'async_trait,
            {
                T::before_agent(self, turn)
            }

            fn after_agent<'life0, 'life1, 'life2, 'async_trait>(
                &'life0 self,
                turn: &'life1 mut Turn<'life2, S, C>,
            ) -> Pin<Box<dyn Future<Output = Result<(), NodeError>> + Send + 'async_trait>>
            where
                'life0: 'async_trait,
                'life1: 'async_trait,
                'life2: 'async_trait,
                Self: 'async_trait,
            {
                T::after_agent(self, turn)
            }

            async fn before_model(&self, turn: &mut Turn<'_, S, C>) -> Result<(), NodeError> {
                T::before_model(self, turn).await
            }

            async fn wrap_model_call(
                &self,
                call: ModelCall<'_, S, C>,
                next: NextModel<'_, S, C>,
            ) -> Result<ModelReply, NodeError> {
                T::wrap_model_call(self, call, next).await
            }

            async fn after_model(
                &self,
                turn: &mut Turn<'_, S, C>,
                reply: &mut Message,
            ) -> Result<(), NodeError> {
                T::after_model(self, turn, reply).await
            }

            async fn before_tool(&self, request: &mut ToolRequest<S, C>) -> Result<(), NodeError> {
                T::before_tool(self, request).await
            }

            async fn wrap_tool_call(
                &self,
                request: ToolRequest<S, C>,
                next: NextTool<'_, S, C>,
            ) -> Result<ToolOutput<S>, NodeError> {
                T::wrap_tool_call(self, request, next).await
            }

            async fn after_tool(
                &self,
                request: &ToolRequest<S, C>,
                output: &mut ToolOutput<S>,
            ) -> Result<(), NodeError> {
                T::after_tool(self, request, output).await
            }

            fn __covers_summaries(&self) -> bool {
                T::__covers_summaries(self)
            }
        }
    )*};
}

forward_through!(Arc, Box);

/// A stack of middleware, outermost first.
pub(super) type Layers<S, C> = [Arc<dyn Middleware<S, C>>];

/// Runs the [`check`](Middleware::check) of each layer. A lone `ToolNode` has no `model`.
pub(super) fn check_layers<S: HasMessages, C: Send + Sync + 'static>(
    layers: &Layers<S, C>,
    model: Option<&dyn ChatModel>,
    tools: &[ToolSpec],
) -> Result<(), Error> {
    for (index, layer) in layers.iter().enumerate() {
        if let Err(reason) = layer.check(&Setup { model, tools }) {
            let message = format!("middleware {} does not fit: {reason}", index + 1);
            return Err(Error::new(ErrorKind::InvalidAgent, message));
        }
    }
    Ok(())
}

/// The middleware further in, and then the model.
pub struct NextModel<'a, S, C = ()>(pub(super) &'a Layers<S, C>);

impl<S: HasMessages, C: Send + Sync + 'static> NextModel<'_, S, C> {
    /// Makes the call.
    ///
    /// # Errors
    /// That of a middleware, or a [`ModelError`](crate::model::ModelError) to find with
    /// `downcast_ref`.
    pub async fn run(&self, call: ModelCall<'_, S, C>) -> Result<ModelReply, NodeError> {
        if let Some((layer, inner)) = self.0.split_first() {
            return layer.wrap_model_call(call, NextModel(inner)).await;
        }
        let reply = counted_chat(call.model, call.request).await;
        if let (Err(error), Some(has_overflowed)) = (&reply, call.has_overflowed)
            && error.kind() == ModelErrorKind::ContextOverflow
        {
            has_overflowed.store(true, Relaxed);
        }
        let reply = reply?;
        check_failure(reply.message())?;
        Ok(reply)
    }
}

impl<S, C> fmt::Debug for NextModel<'_, S, C> {
    debug_fields!(NextModel {});
}

/// The middleware further in, and then the tool.
pub struct NextTool<'a, S: HasMessages, C = ()> {
    pub(super) layers: &'a Layers<S, C>,
    pub(super) tools: &'a [Tool<S, C>],
}

impl<S: HasMessages, C: Send + Sync + 'static> NextTool<'_, S, C> {
    /// Makes the call.
    ///
    /// # Errors
    /// The tool's or a middleware's error or panic, an [`InvalidCall`], or a pause.
    pub async fn run(&self, mut request: ToolRequest<S, C>) -> Result<ToolOutput<S>, NodeError> {
        // A hook that swallows its own pause must not get the tool run before the answer is in.
        if Subtask::of(&request.runtime).has_paused() {
            return Err(NodeError::paused());
        }
        let Some((layer, layers)) = self.layers.split_first() else {
            let tool = self.find(request.call.name())?;
            return tool.run(&request.call, request.runtime).await;
        };
        layer.before_tool(&mut request).await?;
        let next = NextTool { layers, ..*self };
        let mut output = layer.wrap_tool_call(request.clone(), next).await?;
        layer.after_tool(&request, &mut output).await?;
        Ok(output)
    }

    fn find(&self, name: &str) -> Result<&Tool<S, C>, InvalidCall> {
        let found = self.tools.iter().find(|tool| tool.spec().name() == name);
        found.ok_or_else(|| InvalidCall::new(no_such_tool(name, self.tools.iter().map(Tool::spec))))
    }
}

impl<S: HasMessages, C> fmt::Debug for NextTool<'_, S, C> {
    debug_fields!(NextTool {});
}
