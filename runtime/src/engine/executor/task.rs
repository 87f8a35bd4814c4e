//! One task from start to end, with its node's cache, timeout, retries and error handler around it.

use std::{pin::pin, sync::Arc, time::Duration};

use tokio::time::sleep;
use tracing::{Instrument, Span, field::debug};

use super::{
    attempt::{Halt, conclude},
    dispatch::Dispatch,
    output::TaskOutput,
    spans,
    stop::Stop,
};
use crate::{
    engine::{
        batch::decode_update,
        call::{Call, task::TaskRef},
        ctx::Ctx,
        event::{silenced, withhold_message, written_ids},
        graph::{
            Job,
            policy::Policy,
            targets::{Payload, Targets, Task},
        },
    },
    error::{Error, ErrorKind, Failure, NodeError},
    state::{GraphState, encoding::encode_as_key, ops},
    storage::record::journal::TaskJournal,
    util::{
        codec::Blob,
        future::BoxFuture,
        panic::{catch, catch_node},
        spans::record_failure,
        sync::lock,
        timeout::lazy_timeout,
    },
};

/// All that the tasks of one step need, owned so that they can be spawned.
pub(super) struct TaskSetting<S: GraphState, C> {
    pub(super) graph: Arc<dyn Dispatch<S, C>>,
    pub(super) state: Arc<S>,
    pub(super) ctx: Ctx<C>,
}

impl<S: GraphState, C> TaskSetting<S, C> {
    pub(super) fn runner(&mut self) -> TaskRunner<'_, S, C> {
        TaskRunner {
            graph: &*self.graph,
            state: &self.state,
            ctx: &mut self.ctx,
        }
    }
}

/// Runs tasks of one step, one after the other.
pub(super) struct TaskRunner<'a, S: GraphState, C> {
    pub(super) graph: &'a dyn Dispatch<S, C>,
    pub(super) state: &'a Arc<S>,
    pub(super) ctx: &'a mut Ctx<C>,
}

impl<S: GraphState, C: Send + Sync + 'static> TaskRunner<'_, S, C> {
    fn call(&self) -> &Call {
        self.ctx.task.call()
    }

    /// Runs the task at `index` of its step. `output` is filled in place, since it is large, and
    /// counts only if the task does not halt.
    pub(super) async fn run(
        &mut self,
        index: usize,
        task: &Task,
        output: &mut TaskOutput<S>,
    ) -> Result<(), Halt> {
        let topology = self.graph.topology();
        let spec = &topology.nodes[task.node];
        self.ctx.task.become_task(index, spec.name);
        self.ctx.task.take_emitter();
        // The rarer ways are boxed, to keep the future of a plain task small.
        if topology.removed(task.node).is_some() {
            output.update = removed_node_update::<S>(&self.ctx.task)?;
        } else if self.call().settings.is_traced {
            Box::pin(self.run_traced(task, output)).await?;
        } else if spec.has_policy {
            Box::pin(self.run_with_policy(task, output)).await?;
        } else {
            self.attempt(task, None, None, output).await?;
        }
        ops::prepare::<S>(&mut output.update);
        Ok(())
    }

    async fn run_traced(&mut self, task: &Task, output: &mut TaskOutput<S>) -> Result<(), Halt> {
        let span = spans::node(&self.ctx.task);
        let ended = self
            .run_with_policy(task, output)
            .instrument(span.clone())
            .await;
        span.record("stategraph.attempts", i64::from(self.ctx.task.attempt));
        match &ended {
            Ok(()) => spans::record_stop(&span, Ok(Stop::Done)),
            Err(Halt::Paused(reason)) => spans::record_stop(&span, Ok(Stop::Paused(*reason))),
            Err(Halt::Failed(NodeError(Failure::Typed(error)))) => {
                spans::record_stop(&span, Err(error))
            }
            Err(Halt::Failed(error)) => {
                record_failure(&span, &format_args!("{:?}", error.kind()), error)
            }
        }
        ended
    }

    pub(super) async fn run_with_policy(
        &mut self,
        task: &Task,
        output: &mut TaskOutput<S>,
    ) -> Result<(), Halt> {
        let policy = catch("one of its attributes", || self.graph.policy(task.node))?;
        if !policy.is_silent {
            return self.follow_policy(task, &policy, output).await;
        }
        self.ctx.task.is_silent = true;
        silenced(Box::pin(self.follow_policy(task, &policy, output))).await?;
        // The messages need their ids to be withheld.
        ops::prepare::<S>(&mut output.update);
        withhold(self.call(), &written_ids::<S>(&output.update)).await;
        Ok(())
    }

    /// Looks in the cache, then tries the node, and then its error handler.
    async fn follow_policy(
        &mut self,
        task: &Task,
        policy: &Policy,
        output: &mut TaskOutput<S>,
    ) -> Result<(), Halt> {
        let mut cache_miss = None;
        if let Some(caching) = &policy.cache {
            let key = self.graph.cache().digest(&self.cache_key(task)?);
            if let Some(hit) = self.graph.cache().get(task.node, key, caching)
                && let Some(cached) = hit.downcast_ref::<Cached<S>>()
            {
                output.update = cached.update.clone();
                output.targets = cached.targets.clone();
                withhold(self.call(), &cached.silent_messages).await;
                return Ok(());
            }
            cache_miss = Some((key, caching));
        }

        match self.retry(task, policy, output).await {
            Ok(()) => {}
            Err(Halt::Failed(error)) if policy.has_handler && self.may_handle(&error) => {
                return Box::pin(self.handle(task, error, output)).await;
            }
            Err(halt) => return Err(halt),
        }

        // A result that rests on somebody's answer must not stand in for asking the next time.
        if let Some((key, caching)) = cache_miss
            && !self.ctx.task.with_journal(TaskJournal::has_asked)?
        {
            let mut silent_messages = written_ids::<S>(&output.update);
            silent_messages.retain(|id| lock(&self.call().silent_messages).contains(id));
            let result = Arc::new(Cached::<S> {
                update: output.update.clone(),
                targets: output.targets.clone(),
                silent_messages,
            });
            self.graph.cache().put(task.node, key, result, caching);
        }
        Ok(())
    }

    /// A thread that does not fit the graph is no failure of the node's, and must stay as it is.
    fn may_handle(&self, error: &NodeError) -> bool {
        error.kind() != ErrorKind::GraphChanged && self.call().check().is_ok()
    }

    async fn handle(
        &mut self,
        task: &Task,
        error: NodeError,
        output: &mut TaskOutput<S>,
    ) -> Result<(), Halt> {
        if self.call().settings.is_traced {
            Span::current().record("stategraph.handled_error", debug(error.kind()));
        }
        // On a branch, the handler's questions and `once` results are not taken for the node's.
        *self.ctx = self.ctx.branch("on_error");
        self.attempt(task, Some(error), None, output).await
    }

    async fn retry(
        &mut self,
        task: &Task,
        policy: &Policy,
        output: &mut TaskOutput<S>,
    ) -> Result<(), Halt> {
        self.ctx.task.is_retried = policy.retry.is_some();
        loop {
            let ended = self.attempt(task, None, policy.timeout, output).await;
            let (Err(Halt::Failed(error)), Some(retry)) = (&ended, &policy.retry) else {
                return ended;
            };
            let attempts = self.ctx.task.attempt;
            if attempts >= retry.attempts || !catch("its `when`", || (retry.when)(error))? {
                return ended;
            }
            self.call().check()?;
            Box::pin(sleep(retry.waits().delay(attempts - 1))).await;
            self.ctx.task.attempt += 1;
        }
    }

    /// Runs the node once, or its handler if there is an `error`.
    async fn attempt(
        &self,
        task: &Task,
        error: Option<NodeError>,
        limit: Option<Duration>,
        output: &mut TaskOutput<S>,
    ) -> Result<(), Halt> {
        let job = self.job(task, error, &mut output.targets);
        // The node's future is dropped before a timeout is concluded.
        let result = {
            let mut node = self.graph.run(job, &mut output.update);
            let node = pin!(catch_node(node.as_mut()));
            match limit {
                Some(limit) => lazy_timeout(limit, node)
                    .await
                    .unwrap_or_else(|| Err(timed_out(limit))),
                None => node.await,
            }
        };
        if result.is_err() {
            // The next attempt must not inherit a part of this one's route.
            output.targets = Targets::default();
        }
        conclude(&self.ctx.task, result)
    }

    fn job<'a>(
        &'a self,
        task: &'a Task,
        error: Option<NodeError>,
        targets: &'a mut Targets,
    ) -> Job<'a, S, C> {
        Job {
            node: task.node,
            state: self.state,
            payload: task.payload.as_ref(),
            error,
            ctx: self.ctx,
            targets,
        }
    }

    /// Without a key function, the key is all that the node is given: its payload and the state.
    fn cache_key(&self, task: &Task) -> Result<Blob, Halt> {
        let mut unused = Targets::default();
        let job = self.job(task, None, &mut unused);
        if let Some(key) = catch("its cache key", || self.graph.cache_key(job))? {
            return key.map_err(Halt::Failed);
        }
        let payload = task.payload.as_ref().map(Payload::encode).transpose()?;
        let mut key = payload.unwrap_or_default();
        key.0.append(&mut encode_as_key(&**self.state)?.0);
        Ok(key)
    }
}

/// What a node's cache keeps of a task.
struct Cached<S: GraphState> {
    update: S::Update,
    targets: Targets,
    /// The ids of those messages in the update that a `#[silent]` node of its subgraph wrote.
    silent_messages: Vec<String>,
}

/// Keeps the messages with these `ids` out of the stream, as a silent node's.
fn withhold<'a>(call: &'a Call, ids: &'a [String]) -> BoxFuture<'a, ()> {
    Box::pin(async move {
        lock(&call.silent_messages).extend(ids.iter().cloned());
        for id in ids {
            withhold_message(id).await;
        }
    })
}

/// A removed node writes the parts that new input would keep of it, so that no tool call is left
/// without a result.
#[cold]
fn removed_node_update<S: GraphState>(task: &TaskRef) -> Result<S::Update, Error> {
    let mut update = S::update();
    for part in task.with_journal(TaskJournal::public_parts)? {
        update = S::combine(update, decode_update::<S>(&part)?);
    }
    Ok(update)
}

fn timed_out(limit: Duration) -> NodeError {
    let message = format!(
        "it took longer than its timeout of {limit:?}; raise its `#[timeout]`, or add a `#[retry]`"
    );
    NodeError::typed(Error::new(ErrorKind::Timeout, message))
}
