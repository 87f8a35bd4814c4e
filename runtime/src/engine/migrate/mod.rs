//! Fits what an earlier deploy stored to this graph, or refuses it.
//!
//! All of it happens in memory, on every load until the thread's next checkpoint. Tasks keep their
//! places, so the notes that a resume adds still name the right ones, and their ids stay the same.

pub(crate) mod fields;
mod joins;
pub(crate) mod queued;
pub(crate) mod versions;
mod writes;

use std::{mem, sync::Arc};

use self::versions::{check_version, upgrade_input, upgrade_visit};
use crate::{
    engine::{
        batch::{decode_update, replay},
        ctx::answer::QuestionTypes,
        graph::{
            node_types::{AnyState, GraphTypes, SubgraphTypes},
            targets::PayloadValue,
        },
    },
    error::{Error, ErrorKind},
    state::{GraphState, ops::Tracked},
    storage::record::{
        DECLARED, Name, PartKind, Source, StoredFrontier, StoredTask,
        journal::{Journal, TaskJournal, Visit},
    },
    util::{codec, codec::Blob},
};

/// One pass over a begun step and the subgraphs inside it.
pub(crate) struct Migration<'a> {
    questions: &'a QuestionTypes,
    /// The number of graphs around the one at hand.
    depth: usize,
    /// Whether it has met a value whose type only a running node knows.
    pub(crate) met_untyped: bool,
}

impl<'a> Migration<'a> {
    pub(crate) fn new(questions: &'a QuestionTypes, depth: usize) -> Self {
        Self {
            questions,
            depth,
            met_untyped: false,
        }
    }

    /// Fits the root graph's step, whose `state` and writes have been converted already.
    pub(crate) fn root<S: GraphState>(
        &mut self,
        graph: &dyn GraphTypes,
        state: Arc<S>,
        next: &mut StoredFrontier,
        journal: &mut Journal,
    ) -> Result<(), Error> {
        check_pending::<S>(journal)?;
        self.step(graph, &(state as AnyState), next, journal)
    }

    /// Fits the visit to a graph that a node calls with `invoke_within`.
    pub(crate) fn called<S: GraphState>(
        &mut self,
        graph: &dyn GraphTypes,
        visit: &mut Visit,
    ) -> Result<(), Error> {
        let state = fit_state::<S>(visit, None)?;
        let Some(latest) = visit.steps.checkpoints_mut().last_mut() else {
            return Ok(());
        };
        self.step(graph, &state, &mut latest.next, &mut visit.journal)
    }

    fn step(
        &mut self,
        graph: &dyn GraphTypes,
        state: &AnyState,
        next: &mut StoredFrontier,
        journal: &mut Journal,
    ) -> Result<(), Error> {
        let topology = graph.tables();
        for (index, task) in next.tasks.iter_mut().enumerate() {
            let node = topology.stored_node(&task.node)?;
            let stored_name = mem::replace(&mut task.node, topology.name_of(node).into());
            let mut unbegun = TaskJournal::default();
            let journal = journal.tasks.get_mut(&index).unwrap_or(&mut unbegun);
            if stored_name != task.node {
                rename_in_questions(journal, self.depth, &task.node);
            }
            match &mut journal.result {
                Some(result)
                    if result.routed != topology.exits(node).returns_route
                        && topology.removed(node).is_none() =>
                {
                    let what = "it finished in a begun step, and has since started or stopped \
                                returning its route";
                    return Err(reshaped(what).in_node(&task.node));
                }
                Some(result) => {
                    for target in &mut result.targets {
                        fit_task(graph, target)?;
                    }
                }
                None if topology.removed(node).is_some() => withdraw(journal),
                None => {
                    fit_task(graph, task)?;
                    let subgraph = graph.types_of(node).subgraph;
                    self.progress(subgraph, state, journal)
                        .map_err(|error| error.in_node(&task.node))?;
                }
            }
        }
        for waiting in &mut next.waiting {
            let mut task = StoredTask::of(waiting.clone());
            fit_task(graph, &mut task)?;
            *waiting = task.node;
        }
        joins::fit(next, topology)
    }

    /// Fits what an unfinished task has done so far: its questions, and its subgraph.
    fn progress(
        &mut self,
        subgraph: Option<SubgraphTypes<'_>>,
        state: &AnyState,
        journal: &mut TaskJournal,
    ) -> Result<(), Error> {
        for (question, answer) in &journal.questions {
            self.met_untyped |= !self.questions.check_stored(question, answer.as_ref())?;
        }
        self.met_untyped |=
            !journal.once.is_empty() || journal.visits.keys().any(|key| key != DECLARED);
        let Some(visit) = journal.visits.get_mut(DECLARED) else {
            return Ok(());
        };
        let Some(first) = visit.steps.checkpoints().first() else {
            return Ok(());
        };
        let inside = subgraph.ok_or_else(|| {
            reshaped("it was paused inside this node, which is no longer a subgraph")
        })?;
        if inside.takes_input != (first.source == Source::Input) {
            return Err(reshaped(
                "it was paused inside this subgraph, which has since gained or lost its input",
            ));
        }
        let shared = (!inside.takes_input).then(|| state.clone());
        let state = (inside.fit_state)(visit, shared)?;
        let Some(latest) = visit.steps.checkpoints_mut().last_mut() else {
            return Ok(());
        };
        let results = visit.journal.tasks.values().flat_map(|task| &task.result);
        let exits = results.flat_map(|result| &result.exits);
        for exit in exits.chain(&latest.next.exit) {
            (inside.check_exit)(exit)?;
        }
        self.depth += 1;
        let fitted = self.step(inside.graph, &state, &mut latest.next, &mut visit.journal);
        self.depth -= 1;
        fitted
    }
}

const REPLACE_NODE: &str =
    "give the node a new name and write `#[removed(old_name -> successor)]` on the graph";

fn reshaped(what: &str) -> Error {
    Error::new(
        ErrorKind::GraphChanged,
        format!("{what}; undo that, or {REPLACE_NODE}"),
    )
}

/// Fits a task that is yet to run: its node's name, and its payload.
fn fit_task(graph: &dyn GraphTypes, task: &mut StoredTask) -> Result<(), Error> {
    let topology = graph.tables();
    let node = topology.stored_node(&task.node)?;
    task.node = topology.name_of(node).into();
    let fitted = match (topology.nodes[node].worker, &task.payload) {
        _ if topology.removed(node).is_some() => Ok(()),
        (true, Some(_)) => graph.types_of(node).payload.map_or(Ok(()), |fit| fit(task)),
        (true, None) => Err(reshaped("it is due without a payload, and now takes one")),
        (false, Some(_)) => Err(reshaped("it was sent a payload, and now takes none")),
        (false, None) => Ok(()),
    };
    fitted.map_err(|error| error.in_node(&task.node))
}

pub(crate) fn fit_payload<P: PayloadValue>(task: &mut StoredTask) -> Result<(), Error> {
    task.payload
        .iter()
        .try_for_each(|payload| check_value::<P>("the payload that it was sent", payload))
}

/// Fits the payload of a subgraph without an `#[input]`.
pub(crate) fn fit_input<S: GraphState>(task: &mut StoredTask) -> Result<(), Error> {
    upgrade_input::<S>(task)?;
    task.payload
        .iter()
        .try_for_each(|input| decode_update::<S>(input).map(drop))
}

pub(crate) fn check_exit<Exit: PayloadValue>(exit: &Blob) -> Result<(), Error> {
    check_value::<Exit>("the value that it gave to `END`", exit)
}

fn check_value<T: PayloadValue>(what: &str, value: &Blob) -> Result<(), Error> {
    codec::decode::<T>(what, value).map(drop).map_err(|error| {
        error.of_changed_type(format!(
            "{what} does not fit the type `{}`; have the type read the old values, as with \
             `#[serde(default)]`, or {REPLACE_NODE}",
            std::any::type_name::<T>()
        ))
    })
}

pub(crate) fn fit_state<S: GraphState>(
    visit: &mut Visit,
    shared: Option<AnyState>,
) -> Result<AnyState, Error> {
    let start = match shared.and_then(|state| state.downcast::<S>().ok()) {
        Some(shared) => shared,
        None => {
            upgrade_visit::<S>(visit)?;
            Arc::default()
        }
    };
    for checkpoint in visit.steps.checkpoints() {
        check_version(S::SCHEMA, checkpoint.version)?;
    }
    let mut state = Tracked::new(start);
    replay(&mut state, visit.steps.checkpoints(), None)
        .map_err(|cause| fields::no_longer_apply(S::SCHEMA, cause))?;
    check_pending::<S>(&visit.journal)?;
    Ok(state.value)
}

/// Checks that the writes of a begun step can be read.
fn check_pending<S: GraphState>(journal: &Journal) -> Result<(), Error> {
    let check = |version, update| {
        check_version(S::SCHEMA, version)?;
        decode_update::<S>(update).map(drop)
    };
    for task in journal.tasks.values() {
        if let Some(result) = &task.result {
            check(result.version, &result.update)?;
            continue;
        }
        for part in task.parts.values() {
            if part.kind != PartKind::Private {
                check(part.version, &part.update)?;
            }
        }
    }
    Ok(())
}

/// A question names the nodes that lead to it. This renames the one at `depth`.
fn rename_in_questions(journal: &mut TaskJournal, depth: usize, name: &Name) {
    for (question, _) in &mut journal.questions {
        if let Some(node) = question.nodes.get_mut(depth) {
            node.clone_from(name);
        }
    }
    for visit in journal.visits.values_mut() {
        for inner in visit.journal.tasks.values_mut() {
            rename_in_questions(inner, depth, name);
        }
    }
}

/// Withdraws the open questions of a removed node, since nobody is left to take their answers.
fn withdraw(journal: &mut TaskJournal) {
    for (question, answer) in mem::take(&mut journal.questions) {
        if answer.is_none() {
            journal.withdrawn.push(question);
        }
    }
    for visit in mem::take(&mut journal.visits).values() {
        for open in visit.journal.open_questions() {
            journal.withdrawn.push(open.question.clone());
        }
    }
}
