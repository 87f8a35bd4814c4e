//! The node that runs the calls of a model's reply.

use std::{
    collections::HashSet,
    fmt,
    pin::pin,
    sync::{Arc, Mutex},
};

use tokio::task::JoinSet;

use super::{
    builtin::approval::{ToolApproval, skipped::SkippedApproval},
    debug::debug_fields,
    marks::{INVALID_CALL, INVALID_ROUNDS},
    middleware::{Layers, Middleware, NextTool, ToolRequest, check_layers},
    tool::{InvalidCall, Tool, ToolOutput, ToolRuntime, argument_object},
    transcript::{
        WrittenResult, error_result, invalid_rounds, may_end_run, pending_calls, results_in,
        reworded, rounds, stored_count,
    },
};
use crate::{
    engine::{
        ctx::{Ctx, question::Question},
        graph::node::Node,
        subtask::{self, PartKind, Subtask},
    },
    error::{Error, ErrorKind, NodeError},
    limits::MAX_INVALID_TOOL_ROUNDS,
    message::{HasMessages, Message, MessagesState, ToolCall},
    model::ToolSpec,
    util::{panic::catch_node, spans::spawn, sync::lock},
};

/// The result that a call gets if new input ends the step before the call has ended.
const GIVEN_UP: &str =
    "This call was given up before it had a result. It may or may not have taken effect.";
/// The result that it gets instead if it was still waiting for its approval.
const NOT_APPROVED: &str = "This call was never approved, so it was not run.";

pub(super) type ErrorPredicate = dyn Fn(&NodeError) -> bool + Send + Sync;

/// Runs the calls of the model's latest reply side by side, and writes a result for each in the
/// order of the calls.
///
/// Each result is stored when its call ends, so a call that pauses or fails never repeats another.
/// An unknown tool, bad arguments, an error and a panic all become error results for the model. If
/// new input ends the step, the finished results are kept and the other calls get error results.
///
/// ```
/// use stategraph::prelude::*;
///
/// /// Doubles a number.
/// #[tool]
/// fn double(n: u32) -> u32 {
///     n * 2
/// }
///
/// graph! {
///     RunTools<MessagesState> {
///         nodes { tools: ToolNode }
///         START -> if tools_condition { tools } else { END };
///         tools -> END;
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let call = ToolCall::new("1", "double", r#"{"n":21}"#);
/// let reply = Message::new(Role::Assistant).with_block(call);
/// let chat = RunTools::new(ToolNode::new(tools![double])?).invoke(reply).await?;
/// assert_eq!(chat.messages[1].text(), "42");
/// # Ok(()) }
/// ```
///
/// # A round
/// The calls of one reply are a *round*. What follows also holds for the tools of an agent.
///
/// At most the run's `max_concurrency` calls run at once. All of them see the state from before the
/// round. Their updates apply in the order of the calls, so of two writes to a field without a
/// reducer, the later call's wins. Results reach the state when the whole round ends, so a paused
/// thread's `state()` does not show them.
///
/// After five replies in a row that have only invalid calls, the run fails with an [`InvalidCall`].
///
/// # A round that is interrupted
/// - If calls ask questions, the other calls finish and are stored, and all the questions surface
///   together. A resume runs only the unfinished calls, each from its start.
/// - After a crash, stored results are kept. A call that was in flight runs again, so give its
///   effect an `idempotency_key`.
/// - New input after a pause, a cancellation or a failure closes the round. Finished results are
///   kept and the other calls get error results, ahead of the new message. If a call was still
///   waiting for its first approval, its result says that it was not run. Otherwise the result says
///   that it may have taken effect.
/// - `thread.update(..).as_node(..)` as this node, during a pause, keeps the finished results.
///   Calls that still lack a result stay due.
/// - If the round never began, as at a breakpoint, its calls stay without results in the state. The
///   model clients add results for them to each request.
///
/// New input also ends an agent that runs as a subgraph, at any depth. If that agent has written a
/// tool's result or begun a round, all that it has written reaches the parent, with the round
/// closed as above. Nothing is kept of a subgraph that has an `#[output]`, that `invoke_within`
/// runs, or that an `update` replaces.
pub struct ToolNode<S: HasMessages = MessagesState, C = ()> {
    tools: Arc<[Tool<S, C>]>,
    specs: Arc<[ToolSpec]>,
    pub(super) layers: Arc<Layers<S, C>>,
    pub(super) is_fatal: Option<Arc<ErrorPredicate>>,
}

impl<S: HasMessages, C: Send + Sync + 'static> ToolNode<S, C> {
    /// A node for these tools.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidAgent`] if two have one name, or the arguments of one are not an object.
    pub fn new(tools: impl IntoIterator<Item = Tool<S, C>>) -> Result<Self, Error> {
        let tools: Arc<[_]> = tools.into_iter().collect();
        let specs: Arc<[_]> = tools.iter().map(|tool| tool.spec().clone()).collect();
        check_specs(&specs).map_err(|reason| Error::new(ErrorKind::InvalidAgent, reason))?;
        Ok(Self {
            tools,
            specs,
            layers: Arc::new([]),
            is_fatal: None,
        })
    }

    /// Adds the tool hooks of `middleware`, inside those added before.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidAgent`] if it does not fit these tools, or needs a model.
    pub fn middleware(mut self, middleware: impl Middleware<S, C>) -> Result<Self, Error> {
        let mut layers = self.layers.to_vec();
        layers.push(Arc::new(middleware));
        check_layers(&layers, None, &self.specs)?;
        self.layers = layers.into();
        Ok(self)
    }

    /// Has the errors that `is_fatal` picks fail the run, once the other calls have ended, instead
    /// of going to the model. A resume then runs only the failed calls.
    #[must_use]
    pub fn fail_on_tool_error(
        mut self,
        is_fatal: impl Fn(&NodeError) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.is_fatal = Some(Arc::new(is_fatal));
        self
    }

    /// What to tell the model, with
    /// [`ModelRequest::with_tools`](crate::model::ModelRequest::with_tools).
    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    /// Runs the pending calls that have no stored result, and combines all results in call order.
    ///
    /// Results are stored as `kind`: [`PartKind::Done`] if they are updates of the graph's own
    /// state, and otherwise [`PartKind::Private`]. `has_end_hooks` says that the task goes on after
    /// a result that ends the run.
    pub(super) async fn run_round(
        &self,
        state: &Arc<S>,
        ctx: &Ctx<C>,
        kind: PartKind,
        has_end_hooks: bool,
    ) -> Result<S::Update, NodeError> {
        let subtask = Subtask::of(ctx);
        let calls = pending_calls(state.messages());
        let parts = subtask.parts(S::SCHEMA.version);
        // A call goes by its place and not by its id, since some servers give every call the same
        // id.
        let mut results = Vec::with_capacity(calls.len());
        for (place, call) in calls.iter().enumerate() {
            let stored = parts.get(place).map_err(NodeError::typed)?;
            if stored.is_none() && kind == PartKind::Done {
                // The stand-in reaches the state only if the step is given up before the real
                // result replaces it.
                let stand_in = S::update_messages(error_result(call, GIVEN_UP));
                parts
                    .set(place, PartKind::StandIn, &stand_in)
                    .map_err(NodeError::typed)?;
            }
            results.push(match stored {
                None | Some((PartKind::StandIn, _)) => None,
                Some((_, update)) => Some(Ok(update)),
            });
        }

        let start = |place: usize| {
            let branch = subtask::branch(ctx, place);
            let node = self.clone();
            let state = state.clone();
            let call = calls[place].clone();
            let answer = move |ctx| node.answer(state, ctx, call);
            subtask::in_tool_call(branch, calls[place].id(), answer)
        };
        if let [result @ None] = &mut results[..] {
            // A lone call is not spawned, and its result needs no part: the step's checkpoint
            // stores its result.
            let update = start(0).await?;
            // But a hook after it may pause or fail, which must not repeat the call.
            if has_end_hooks && may_end_run(&**state, &update) {
                parts.set(0, kind, &update).map_err(NodeError::typed)?;
                subtask.save().await?;
            }
            *result = Some(Ok(update));
        } else {
            let due: Vec<_> = (0..calls.len())
                .filter(|&place| results[place].is_none())
                .collect();
            let mut due = due.into_iter();
            // Dropping the set aborts its calls.
            let mut running = JoinSet::new();
            loop {
                let room = subtask.max_concurrency() - running.len();
                for place in due.by_ref().take(room) {
                    let answer = subtask::inherit(start(place));
                    spawn!(running, async move { (place, answer.await) });
                }
                let mut ended = running.join_next().await;
                if ended.is_none() {
                    break;
                }
                // All the calls that have ended by now share one save.
                while let Some((place, mut result)) = ended.transpose()? {
                    if let Ok(update) = &result
                        && let Err(error) = parts.set(place, kind, update)
                    {
                        result = Err(NodeError::typed(error));
                    }
                    results[place] = Some(result);
                    ended = running.try_join_next();
                }
                subtask.save().await?;
            }
        }

        // A call's error or pause is returned only here, so that the others are stored first.
        let mut update = S::update();
        for result in results.into_iter().flatten() {
            update = S::combine(update, result?);
        }
        check_progress(state.messages(), &results_in::<S>(&update))?;
        Ok(update)
    }

    /// The result of one call as an update. An error means that the call has none.
    async fn answer(
        self,
        state: Arc<S>,
        ctx: Ctx<C>,
        call: ToolCall,
    ) -> Result<S::Update, NodeError> {
        let subtask = Subtask::of(&ctx);
        subtask.check()?;
        let preface = Arc::new(Mutex::new(None));
        let work = pin!(async {
            let tool = self
                .tools
                .iter()
                .find(|tool| tool.spec.name() == call.name());
            // This comes before the middleware, so that an approval and its condition see the
            // values that the tool will get.
            let conformed = tool.and_then(|tool| tool.conformed(&call));
            let call = conformed.unwrap_or_else(|| call.clone());
            argument_object(&call)?;
            let runtime = ToolRuntime::sharing(state, ctx.clone(), call.id());
            let request = ToolRequest {
                call,
                spec: tool.map(|tool| tool.spec.clone()),
                runtime,
                preface: preface.clone(),
            };
            let layers = self.layers_for(subtask)?;
            let next = NextTool {
                layers: &layers,
                tools: &self.tools,
            };
            next.run(request).await
        });
        let result = subtask.unless_lost(pin!(catch_node(work))).await?;
        // Whatever a call returns after it has paused rests on an answer that it does not have.
        if subtask.has_paused() {
            return Err(NodeError::paused());
        }
        let mut output = result.or_else(|error| self.error_output(error, subtask))?;
        if let Some(text) = lock(&preface).take() {
            output.blocks_mut().insert(0, text.into());
        }
        Ok(output.answering(&call))
    }

    /// The middleware of a call that has yet to ask its questions again.
    fn layers_for(&self, subtask: Subtask<'_>) -> Result<Arc<Layers<S, C>>, NodeError> {
        if subtask.skipped_question::<ToolApproval>()?.is_none() {
            return Ok(self.layers.clone());
        }
        let mut layers = self.layers.to_vec();
        layers.push(Arc::new(SkippedApproval));
        Ok(layers.into())
    }

    /// Turns a call's error into a result for the model, or hands it back if it must fail the run.
    fn error_output(
        &self,
        error: NodeError,
        subtask: Subtask<'_>,
    ) -> Result<ToolOutput<S>, NodeError> {
        subtask.check()?;
        let error = subtask.schema_mismatch_or(error);
        let is_fatal = match error.kind() {
            ErrorKind::NestingLimit | ErrorKind::GraphChanged => true,
            _ => self.is_fatal.as_ref().is_some_and(|picks| picks(&error)),
        };
        if is_fatal {
            return Err(error);
        }
        let output = ToolOutput::error(format!("Error: {error}"));
        if InvalidCall::is(&error) {
            return Ok(output.marked(INVALID_CALL));
        }
        Ok(output)
    }
}

impl<S: HasMessages, C: Send + Sync + 'static> Node<S, C> for ToolNode<S, C> {
    type Output = S::Update;

    /// Called by hand, this copies the state, and new input keeps none of its results.
    async fn run(&self, state: &S, ctx: &Ctx<C>) -> Result<S::Update, NodeError> {
        self.run_round(&Arc::new(state.clone()), ctx, PartKind::Private, false)
            .await
    }

    async fn run_shared(&self, state: &Arc<S>, ctx: &Ctx<C>) -> Result<S::Update, NodeError> {
        self.run_round(state, ctx, PartKind::Done, false).await
    }

    fn revise_stand_in(stand_in: &mut S::Update, question: &str) {
        if question == ToolApproval::NAME {
            *stand_in = reworded::<S>(stand_in, NOT_APPROVED);
        }
    }

    fn __runs_tool_calls() -> bool {
        true
    }
}

impl<S: HasMessages, C> Clone for ToolNode<S, C> {
    fn clone(&self) -> Self {
        Self {
            tools: self.tools.clone(),
            specs: self.specs.clone(),
            layers: self.layers.clone(),
            is_fatal: self.is_fatal.clone(),
        }
    }
}

impl<S: HasMessages, C> fmt::Debug for ToolNode<S, C> {
    debug_fields!(ToolNode { tools });
}

fn check_specs(specs: &[ToolSpec]) -> Result<(), String> {
    let mut names = HashSet::new();
    for spec in specs {
        let name = spec.name();
        if !names.insert(name) {
            return Err(format!(
                "two tools are called `{name}`; give one another name"
            ));
        }
        if spec.parameters()["type"] != "object" {
            return Err(format!(
                "the schema of `{name}` lacks `\"type\": \"object\"`; wrap its value in a struct"
            ));
        }
    }
    Ok(())
}

/// Stops a model that cannot write a call, long before the recursion limit would.
fn check_progress(messages: &[Message], results: &[WrittenResult]) -> Result<(), NodeError> {
    if results.is_empty() || !results.iter().all(|result| result.is_invalid) {
        return Ok(());
    }
    // The reply carries the count, unless a node other than an agent's wrote it.
    let earlier = rounds(messages).next().map_or(0, |(reply, after)| {
        let before = &messages[..messages.len() - after.len() - 1];
        stored_count(reply, INVALID_ROUNDS).unwrap_or_else(|| invalid_rounds(before))
    });
    if earlier < MAX_INVALID_TOOL_ROUNDS - 1 {
        return Ok(());
    }
    Err(InvalidCall::new(format!(
        "the model made only invalid tool calls {MAX_INVALID_TOOL_ROUNDS} times in a row; raise \
         its `max_tokens` if they were cut off, or describe the tools more clearly"
    ))
    .into())
}
