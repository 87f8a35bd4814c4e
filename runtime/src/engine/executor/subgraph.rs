//! A graph that runs as one task of another, in the same call and the same log.

use std::{any::TypeId, sync::Arc};

use super::{Erased, GraphRun, Program, RunRole, Stop, inputs::Beginning, spare};
use crate::{
    engine::{
        batch::replay,
        call::{nesting, task::TaskRef},
        ctx::{Ctx, answer::QuestionTypes},
        event::{UsageByModel, streams_messages, withhold_message, written_ids},
        graph::{Graph, node_types::GraphTypes, targets::Payload},
        migrate::Migration,
    },
    error::{Error, NodeError},
    limits::MAX_NESTING,
    state::{
        GraphState,
        ops::{self, Tracked},
    },
    storage::record::{DECLARED, Source, steps::Steps},
    util::future::BoxFuture,
};

/// What a subgraph starts from.
pub enum Start<S: GraphState> {
    /// Its parent's state, which is copied at the first write and never stored again.
    Shared(Arc<S>),
    /// The default state and this input.
    Input(S::Update),
}

/// What a finished subgraph gives to the task that ran it.
pub struct Visited<S: GraphState> {
    pub state: Arc<S>,
    /// What its nodes wrote, without its input.
    pub writes: S::Update,
    pub exit: Option<Payload>,
    pub usage: UsageByModel,
}

/// What a subgraph's steps have led to.
struct Progress<S: GraphState> {
    graph: TypeId,
    state: Tracked<S>,
    collected: S::Update,
}

type Visiting<S> = BoxFuture<'static, Result<Visited<S>, NodeError>>;

/// Runs the subgraph that the node of `ctx` is declared as, or resumes it from that task's journal.
pub(crate) fn visit<G: Graph>(
    graph: &G,
    start: Start<G::State>,
    ctx: Ctx<G::Context>,
) -> Visiting<G::State> {
    visit_program(Arc::new(Erased(graph.clone())), start, ctx, DECLARED.into())
}

/// Like [`visit`], for a graph that the node calls with `invoke_within`.
pub(crate) fn visit_called<S: GraphState, C: Send + Sync + 'static>(
    program: Arc<dyn Program<S, C>>,
    input: S::Update,
    ctx: Ctx<C>,
) -> Visiting<S> {
    let mut call = ctx.task.next_waiting_call(">", "invoke_within");
    let visit = visit_program(program, Start::Input(input), ctx, call.key.clone());
    Box::pin(async move {
        call.begin();
        visit.await
    })
}

/// `key` tells apart the graphs that the task of `owner` runs.
fn visit_program<S: GraphState, C: Send + Sync + 'static>(
    program: Arc<dyn Program<S, C>>,
    start: Start<S>,
    owner: Ctx<C>,
    key: String,
) -> Visiting<S> {
    Box::pin(async move {
        let raise = |error| owner.task.raise(error);
        let is_shared = matches!(start, Start::Shared(_));
        let mut run = prepare(program.clone(), start, &owner, key).map_err(raise)?;
        // What it wrote before a pause reaches the parent only now, and was for the stream of then.
        let earlier = run.writes().filter(|_| streams_messages());
        let earlier = earlier.map(written_ids::<S>);
        for id in earlier.unwrap_or_default() {
            withhold_message(id).await;
        }
        let stop = program.drive(&mut run).await;
        // The last events go out even after a failure, whose error then comes first.
        let published = publish(&mut run).await;
        let stop = stop.map_err(raise)?;
        published.map_err(raise)?;
        let (writes, exit) = run.take_writes_and_exit();
        let state = run.take_state();
        if let Stop::Paused(reason) = stop {
            let progress = Box::new(Progress {
                graph: program.graph_type(),
                state,
                collected: writes,
            });
            let scope = &run.task().scope;
            scope.with_steps(|steps| steps.keep_paused(progress));
            owner.task.pause(reason);
            return Err(NodeError::paused());
        }
        if is_shared {
            spare::give_back(&owner.task.scope, state);
        }
        Ok(Visited {
            state: run.state(),
            writes,
            exit,
            usage: run.usage(),
        })
    })
}

async fn publish<S: GraphState, C: Send + Sync + 'static>(
    run: &mut GraphRun<S, C>,
) -> Result<(), Error> {
    if run.has_events() {
        run.call().save().await?;
        run.outbox().deliver().await;
    }
    Ok(())
}

/// Makes the subgraph's run, at its start or where an earlier attempt left it.
fn prepare<S: GraphState, C: Send + Sync + 'static>(
    program: Arc<dyn Program<S, C>>,
    start: Start<S>,
    owner: &Ctx<C>,
    key: String,
) -> Result<Box<GraphRun<S, C>>, Error> {
    // The count in `nesting` starts again in a task that a node spawns, and a longer path than this
    // could not be read back.
    if owner.task.scope.path.len() + 1 >= MAX_NESTING {
        return Err(nesting::too_deep());
    }
    let paused = take_paused::<S>(&owner.task, &key, program.graph_type())?;
    if key != DECLARED && paused.is_none() {
        migrate_called::<S>(program.types(), &owner.task, &key)?;
    }
    let steps = owner.task.with_journal(|journal| {
        let visit = journal.visits.get(&key);
        visit.map_or_else(Steps::default, |visit| visit.steps.clone())
    })?;
    let earlier = steps.checkpoints();
    let (mut state, input, beginning, source) = match start {
        Start::Shared(shared) => {
            let state = spare::borrow(&owner.task.scope, shared);
            (state, S::update(), Beginning::Shared, Source::Loop)
        }
        Start::Input(input) => {
            let state = Tracked::new(Arc::default());
            (state, input, Beginning::Fresh, Source::Input)
        }
    };
    let mut collected = S::update();
    match paused {
        Some(progress) => {
            state = progress.state;
            collected = progress.collected;
        }
        None => replay(&mut state, earlier, Some(&mut collected))?,
    }

    let step = earlier
        .last()
        .map_or(0, |latest| latest.step.saturating_add(1));
    let ctx = owner.for_task(owner.task.inside(key, program.graph_type(), step));
    let mut run = GraphRun::new(program, state, ctx, RunRole::Subgraph(collected));
    match earlier.last() {
        Some(latest) => run.resume(latest)?,
        None => run.enter(input, beginning, source)?,
    }
    Ok(run)
}

/// What this graph had got to when it paused, if the thread has stayed in memory since. It is made
/// to look as it would after a replay.
fn take_paused<S: GraphState>(
    owner: &TaskRef,
    key: &str,
    graph: TypeId,
) -> Result<Option<Progress<S>>, Error> {
    let paused = owner.scope.with_journal(|journal| {
        let task = journal.tasks.get_mut(&owner.index)?;
        task.visits.get_mut(key)?.steps.take_paused()
    })?;
    let paused = paused.and_then(|paused| paused.downcast::<Progress<S>>().ok());
    let Some(mut progress) = paused.filter(|progress| progress.graph == graph) else {
        return Ok(None);
    };
    progress.state.reset_transient();
    ops::discard::<S>(&mut progress.collected, &|field| {
        !S::SCHEMA.is_stored(field)
    });
    Ok(Some(*progress))
}

/// Loading migrates the visits of declared subgraphs. Which graph a node calls is known only now.
fn migrate_called<S: GraphState>(
    graph: &dyn GraphTypes,
    owner: &TaskRef,
    key: &str,
) -> Result<(), Error> {
    let Some(mut visit) = owner.with_journal(|journal| journal.visits.get(key).cloned())? else {
        return Ok(());
    };
    let depth = owner.scope.path.len() + 1;
    Migration::new(&QuestionTypes::default(), depth).called::<S>(graph, &mut visit)?;
    owner.scope.with_journal(|journal| {
        journal
            .task(owner.index)
            .visits
            .insert(key.to_owned(), visit);
    })
}
