//! The agent's graph and its nodes.

use std::{fmt, sync::Arc};

use super::{
    config::AgentConfig,
    debug::debug_fields,
    ending,
    kept_reply::KeptReply,
    marks::INVALID_ROUNDS,
    middleware::{Flow, Turn},
    run_hooks::keep_ended,
    tool_node::ToolNode,
    transcript::{error_result, has_ended_run, invalid_rounds, may_end_run, tool_ended_run},
};
use crate::{
    engine::{
        ctx::Ctx,
        graph::node::Node,
        subtask::{PartKind, Subtask},
    },
    error::NodeError,
    message::{HasMessages, Message, MessagesState},
    model::ModelError,
};

stategraph_macros::graph! {
    /// A model that calls tools until it has an answer, from [`create_agent`](super::create_agent).
    /// It is a graph like any other: run it, give it a checkpointer and a store, or make it a node
    /// of another.
    ///
    /// Its three nodes are all that it will have, since threads store their names. New hooks run
    /// inside them. Only `create_agent` has the arguments of `new`.
    ///
    /// Set breakpoints with [`AgentNode`]. A round of tool calls takes three steps, so the default
    /// recursion limit allows over 3,000 model calls. A [`ModelCallLimit`](super::ModelCallLimit)
    /// bounds the cost.
    ///
    /// A run stores only its new messages, and does not copy the state. As a node of another graph,
    /// an agent copies the state once for each visit. It hands its messages to that graph only when
    /// its run ends, so the parent's state lacks them while an approval is open.
    ///
    /// # How a reply ends
    /// A stored reply's `finish_reason()` says why it ended, even if a hook has replaced the reply.
    ///
    /// - A reply that has text, but was cut off or refused, is stored and ends the run.
    /// - The tool calls of a refused reply are dropped, with a warning in the log. The agent then
    ///   acts on the rest of the reply.
    /// - A reply with no text and no calls fails the run if it was cut off or refused, or if it
    ///   follows a user's message. An `after_model` hook can prevent that by filling the reply,
    ///   ending the run or asking again.
    /// - An empty reply is stored and ends the run, with a warning in the log, if it stopped
    ///   normally after tool results or after the work of a provider's own tool. The same holds for
    ///   an empty reply that records no reason, as in a script.
    /// - A reply that the provider reports as failed, as with `MALFORMED_FUNCTION_CALL` or
    ///   `schema_enforcement_failed`, is discarded. None of its calls runs, and the run fails.
    /// - A reply that the provider paused, with `pause_turn`, is stored, and the model is called
    ///   again. The eleventh such reply in a row fails the run.
    ///
    /// Each of these failures is a `ModelError` of the kind `InvalidReply`, and a resume calls the
    /// model again. [`ModelFallback`](super::ModelFallback) acts on a reply that is discarded or
    /// that fails for being empty. [`ModelRetry`](super::ModelRetry) does too, unless the reply was
    /// refused.
    pub impl<S: HasMessages = MessagesState, C = ()> Agent<S, C> {
        nodes {
            /// Runs the middleware's `before_model` hooks.
            before_model: BeforeModel<S, C>,
            /// Calls the model, and runs the `after_model` hooks.
            model: CallModel<S, C>,
            /// Runs the calls of the reply.
            tools: RunTools<S, C>,
        }

        START -> before_model -> match { Proceed::Call => model, Proceed::End => END };
        model -> match { Next::Tools => tools, Next::AskAgain => before_model, Next::End => END };
        tools -> if tool_ended_run { END } else { before_model };
    }
}

pub(super) fn agent_of<S: HasMessages, C: Send + Sync + 'static>(
    config: AgentConfig<S, C>,
) -> Agent<S, C> {
    let config = Arc::new(config);
    Agent::new(
        BeforeModel(config.clone()),
        CallModel(config.clone()),
        RunTools(config),
    )
}

/// The `before_model` node of an [`Agent`].
pub struct BeforeModel<S: HasMessages, C>(Arc<AgentConfig<S, C>>);

/// Where an agent goes from `before_model`. Diagrams show these names.
#[derive(Debug)]
pub enum Proceed {
    Call,
    End,
}

impl<S: HasMessages, C: Send + Sync + 'static> Node<S, C> for BeforeModel<S, C> {
    type Output = (S::Update, Proceed);

    async fn run(&self, state: &S, ctx: &Ctx<C>) -> Result<Self::Output, NodeError> {
        let hooks = self.0.run_hooks(state, ctx);
        let mut turn = Turn::new(state, ctx, &*self.0);
        if hooks.has_before() && Subtask::of(ctx).is_in_first_step() {
            hooks.before_agent(&mut turn).await?;
        }
        for layer in self.0.tools.layers.iter() {
            if turn.flow == Flow::End {
                break;
            }
            layer.before_model(&mut turn).await?;
        }
        if turn.flow != Flow::End {
            return Ok((turn.update, Proceed::Call));
        }
        // A hook may have swallowed its own pause, and then the run has not ended.
        if Subtask::of(ctx).has_paused() {
            return Err(NodeError::paused());
        }
        if hooks.has_after() {
            hooks.after_agent(&mut turn).await?;
        }
        Ok((turn.update, Proceed::End))
    }
}

/// The `model` node of an [`Agent`].
pub struct CallModel<S: HasMessages, C>(Arc<AgentConfig<S, C>>);

/// Where an agent goes from `model`. Diagrams show these names.
#[derive(Debug)]
pub enum Next {
    Tools,
    AskAgain,
    End,
}

impl<S: HasMessages, C: Send + Sync + 'static> Node<S, C> for CallModel<S, C> {
    type Output = (S::Update, Next);

    async fn run(&self, state: &S, ctx: &Ctx<C>) -> Result<Self::Output, NodeError> {
        let subtask = Subtask::of(ctx);
        let kept = KeptReply(subtask.parts(0));
        let original = match kept.get()? {
            Some(reply) => reply,
            // The call has a branch of its own, so that the later hooks number their questions
            // alike whether or not it runs.
            None => self.0.call_model(state, &ctx.branch("call")).await?,
        };
        // A `wrap_model_call` hook may have swallowed its own pause.
        if subtask.has_paused() {
            return Err(NodeError::paused());
        }
        // Such a hook may also have got its reply from another model than the agent's.
        ending::check_failure(&original)?;

        let mut turn = Turn::new(state, ctx, &*self.0);
        let mut reply = original.clone();
        let reviewed = self.0.after_model(&mut turn, &mut reply).await;
        if subtask.has_paused() {
            // The answer will be about this reply, so the model must not be asked for another.
            kept.set(&original)?;
            return Err(NodeError::paused());
        }
        reviewed?;
        let (reply, next) = match decide(turn.flow, &original, reply, state.messages()) {
            Ok(decided) => decided,
            Err(error) => {
                kept.discard()?;
                return Err(error.into());
            }
        };
        let reply = self.marked(reply, state);
        // Providers refuse a call without a result, so the calls that will not run get one here.
        let mut skipped = Vec::new();
        if turn.flow != Flow::Continue {
            for call in turn.open_calls(&reply) {
                skipped.push(error_result(call, "This call was not run."));
            }
        }
        let messages = S::update_messages([reply].into_iter().chain(skipped));
        let update = S::combine(messages, turn.update);

        let hooks = self.0.run_hooks(state, ctx);
        if !matches!(next, Next::End) || !hooks.has_after() {
            return Ok((update, next));
        }
        let mut turn = Turn::new(state, ctx, &*self.0);
        turn.write(update);
        // The hooks see this reply, so a resume must not ask the model for another.
        kept.set(&original)?;
        subtask.save().await?;
        hooks.after_agent(&mut turn).await?;
        Ok((turn.update, next))
    }
}

impl<S: HasMessages, C: Send + Sync + 'static> CallModel<S, C> {
    /// `reply` with the agent's name, and with what the agent must know in later steps.
    fn marked(&self, mut reply: Message, state: &S) -> Message {
        if let (Some(name), None) = (&self.0.name, reply.name()) {
            reply = reply.with_name(name);
        }
        let invalid = invalid_rounds(state.messages());
        if invalid > 0 {
            reply = reply.with_metadata(INVALID_ROUNDS, invalid);
        }
        reply
    }
}

/// The reply to store and where to go after it, once the hooks have decided on `flow`.
fn decide(
    flow: Flow,
    original: &Message,
    reply: Message,
    earlier: &[Message],
) -> Result<(Message, Next), ModelError> {
    let reply = if flow == Flow::Continue {
        ending::without_refused_calls(reply)
    } else {
        reply
    };
    match flow {
        Flow::End => Ok((reply, Next::End)),
        Flow::AskAgain => Ok((reply, Next::AskAgain)),
        Flow::Continue if reply.tool_calls().next().is_some() => Ok((reply, Next::Tools)),
        Flow::Continue if ending::is_paused(&reply) => {
            Ok((ending::count_pause(reply, earlier)?, Next::AskAgain))
        }
        // A hook may fill an empty reply, and may have its reasons to empty a full one.
        Flow::Continue if ending::is_empty(original) && ending::is_empty(&reply) => {
            if let Some(error) = ending::missing_answer(&reply, earlier) {
                return Err(error);
            }
            tracing::warn!(target: "stategraph", "an agent's run ends with an empty reply");
            Ok((reply, Next::End))
        }
        Flow::Continue => Ok((reply, Next::End)),
    }
}

/// The `tools` node of an [`Agent`].
pub struct RunTools<S: HasMessages, C>(Arc<AgentConfig<S, C>>);

impl<S: HasMessages, C: Send + Sync + 'static> Node<S, C> for RunTools<S, C> {
    type Output = S::Update;

    async fn run(&self, state: &S, ctx: &Ctx<C>) -> Result<S::Update, NodeError> {
        self.run_shared(&Arc::new(state.clone()), ctx).await
    }

    async fn run_shared(&self, state: &Arc<S>, ctx: &Ctx<C>) -> Result<S::Update, NodeError> {
        let hooks = self.0.run_hooks(state, ctx);
        let round = self
            .0
            .tools
            .run_round(state, ctx, PartKind::Done, hooks.has_after());
        let update = round.await?;
        if !hooks.has_after() {
            return Ok(update);
        }
        // Seeing the state with the results copies it, which only the last round is worth.
        let may_end = may_end_run(&**state, &update);
        let mut turn = Turn::new(&**state, ctx, &*self.0);
        turn.write(update);
        if may_end && has_ended_run(turn.messages()) {
            hooks.after_agent(&mut turn).await?;
            keep_ended(&mut turn).await?;
        }
        Ok(turn.update)
    }

    fn revise_stand_in(stand_in: &mut S::Update, question: &str) {
        ToolNode::<S, C>::revise_stand_in(stand_in, question);
    }
}

impl<S: HasMessages, C> fmt::Debug for RunTools<S, C> {
    debug_fields!(RunTools {});
}

impl<S: HasMessages, C> fmt::Debug for BeforeModel<S, C> {
    debug_fields!(BeforeModel {});
}

impl<S: HasMessages, C> fmt::Debug for CallModel<S, C> {
    debug_fields!(CallModel {});
}
