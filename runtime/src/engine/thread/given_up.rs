//! What new input and an update keep of the tasks that they give up.
//!
//! A tool call that has run has had its effect, so the conversation must not forget it. Of a tool
//! node, the finished results stay, with stand-ins for the others. Of a subgraph that has written a
//! tool's result, all the writes stay, since a result makes no sense without what led to it.

use std::sync::Arc;

use super::load::LoadedThread;
use crate::{
    engine::{
        batch::{Batch, apply, decode_update, finished, replay},
        graph::node_types::{GraphTypes, NodeTypes, SubgraphTypes},
    },
    error::Error,
    message::MessageOp,
    state::{
        GraphState,
        ops::{self, Tracked},
        undo::UndoLog,
    },
    storage::record::{
        DECLARED, PartKind, StoredFrontier,
        journal::{Journal, TaskJournal, Visit},
    },
};

/// What an update keeps: the finished parts. It needs no stand-ins, since the calls stay due.
pub(super) fn finished_parts<S: GraphState>(thread: &LoadedThread<S>) -> Result<Batch<S>, Error> {
    of_unfinished::<S>(&thread.latest.next, &thread.journal, |_, journal| {
        let parts = journal.parts.values();
        let mut updates = Vec::new();
        for part in parts.filter(|part| part.kind == PartKind::Done) {
            updates.push(decode_update::<S>(&part.update)?);
        }
        Ok(updates.into_iter().reduce(S::combine))
    })
}

/// What new input keeps of the thread's begun step.
pub(super) fn kept_writes<S: GraphState>(
    graph: &dyn GraphTypes,
    thread: &LoadedThread<S>,
) -> Result<Batch<S>, Error> {
    of_step(
        graph,
        &thread.state.value,
        &thread.latest.next,
        &thread.journal,
    )
}

/// What an update that goes to `nodes` keeps. The calls of one of those nodes stay due, and those
/// of any other are given up.
pub(super) fn kept_by_jump<S: GraphState>(
    graph: &dyn GraphTypes,
    thread: &LoadedThread<S>,
    nodes: &[usize],
) -> Result<Batch<S>, Error> {
    let chosen = graph.tables().names_of(nodes);
    let mut kept = kept_writes(graph, thread)?;
    kept.retain(|(node, _)| !chosen.contains(node));
    let mut still_due = finished_parts(thread)?;
    still_due.retain(|(node, _)| chosen.contains(node));
    kept.append(&mut still_due);
    Ok(kept)
}

/// [`kept_writes`] for the step of any graph, which began at `state`.
fn of_step<S: GraphState>(
    graph: &dyn GraphTypes,
    state: &Arc<S>,
    next: &StoredFrontier,
    journal: &Journal,
) -> Result<Batch<S>, Error> {
    of_unfinished::<S>(next, journal, |node, journal| {
        let types = graph.types_of(graph.tables().stored_node(node)?);
        match (&types.subgraph, journal.visits.get(DECLARED)) {
            (Some(subgraph), Some(visit)) => of_visit(subgraph, state, visit),
            _ => of_parts::<S>(&types, journal),
        }
    })
}

/// One update for each unfinished task of which `keep`, given its node's name, keeps anything.
fn of_unfinished<S: GraphState>(
    next: &StoredFrontier,
    journal: &Journal,
    keep: impl Fn(&str, &TaskJournal) -> Result<Option<S::Update>, Error>,
) -> Result<Batch<S>, Error> {
    let mut batch = Batch::<S>::new();
    for (&index, journal) in journal.unfinished() {
        if let Some(task) = next.tasks.get(index)
            && let Some(mut update) = keep(&task.node, journal)?
        {
            ops::prepare::<S>(&mut update);
            batch.push((task.node.clone(), update));
        }
    }
    Ok(batch)
}

fn of_parts<S: GraphState>(
    types: &NodeTypes<'_>,
    journal: &TaskJournal,
) -> Result<Option<S::Update>, Error> {
    let mut updates = Vec::new();
    for ((_, place), part) in &journal.parts {
        if part.kind == PartKind::Private {
            continue;
        }
        let mut update = decode_update::<S>(&part.update)?;
        // This is decided now, and not stored at the pause. An answer is always committed before
        // the work that it allows, while a changed stand-in could be lost in a crash.
        if part.kind == PartKind::StandIn
            && let Some(revise) = types.revise_stand_in
            && let Some(question) = first_question_if_open(journal, *place)
        {
            revise(&mut update, question);
        }
        updates.push(update);
    }
    Ok(updates.into_iter().reduce(S::combine))
}

/// The name of the question that the work for the part at `place` has asked, unless that work has
/// ever had an answer. It runs in the branch that is named by its place.
fn first_question_if_open(journal: &TaskJournal, place: usize) -> Option<&str> {
    let branch = place.to_string();
    let prefix = format!("{}:{branch}/?", branch.len());
    let mut first = None;
    for (question, answer) in &journal.questions {
        if !question.key.starts_with(&prefix) {
            continue;
        }
        if answer.is_some() {
            return None;
        }
        first.get_or_insert(&*question.name);
    }
    first
}

/// What a subgraph has written so far, if a tool's result is among it.
fn of_visit<S: GraphState>(
    subgraph: &SubgraphTypes<'_>,
    parent_state: &Arc<S>,
    visit: &Visit,
) -> Result<Option<S::Update>, Error> {
    // An `#[output]` chooses what the parent may see, and it expects a subgraph that has ended.
    let Some(latest) = visit
        .steps
        .checkpoints()
        .last()
        .filter(|_| !subgraph.has_output)
    else {
        return Ok(None);
    };
    let mut state = Tracked::new(if subgraph.takes_input {
        Arc::default()
    } else {
        parent_state.clone()
    });
    let mut writes = S::update();
    replay(&mut state, visit.steps.checkpoints(), Some(&mut writes))?;

    // The begun step is treated as the root graph's is.
    let unfinished = of_step(subgraph.graph, &state.value, &latest.next, &visit.journal)?;
    add_unless_refused(&mut state, unfinished, &mut writes);
    let mut results = Batch::<S>::new();
    for (node, result) in finished(&latest.next, &visit.journal) {
        results.push((node.clone(), decode_update::<S>(&result.update)?));
    }
    add_unless_refused(&mut state, results, &mut writes);
    Ok(has_tool_result::<S>(&writes).then_some(writes))
}

/// Applies `batch` and adds it to `writes`, or does neither.
fn add_unless_refused<S: GraphState>(
    state: &mut Tracked<S>,
    batch: Batch<S>,
    writes: &mut S::Update,
) {
    let mut undo = UndoLog::recording();
    let mut applied = S::update();
    match apply(state, batch, &mut undo, Some(&mut applied)) {
        Ok(()) => ops::append::<S>(writes, applied),
        Err(_) => state.revert(&mut undo),
    }
}

fn has_tool_result<S: GraphState>(update: &S::Update) -> bool {
    let mut is_found = false;
    ops::each_op::<S>(update, &mut |op| {
        if let Some(MessageOp::Put(message)) = op.downcast_ref() {
            is_found |= message.tool_call_id().is_some();
        }
    });
    is_found
}
