//! A log as steps, each with what happened while it ran and the subgraphs that it visited. It needs
//! none of the user's types. The names of the serialized fields are read by the page's script.

use std::{
    collections::{BTreeMap, HashMap},
    mem,
    ops::Not,
};

use serde::Serialize;
use serde_json::{Map, Value};

use super::changes::{FoldRule, StateChanges};
use crate::{
    error::Error,
    storage::{
        checkpoint::Record,
        record::{
            Checkpoint, DecodedRecord, Fact, Name, PartKind, PathSegment, START_NAME, Source,
            StoredFrontier, StoredJoin,
            journal::Journal,
            mark::{Mark, StopMark},
        },
    },
    util::codec::{Blob, to_json},
};

pub(super) struct Timeline {
    /// The root graph's steps, in the order of the log.
    pub(super) steps: Vec<TimelineStep>,
    pub(super) checkpoints: BTreeMap<u64, Box<Checkpoint>>,
    /// The ids of the questions that wait for an answer.
    pub(super) open: Vec<String>,
    /// The last record, if that says how a call ended.
    pub(super) stop: Option<StopMark>,
}

/// A checkpoint, or a step that began after one and led to none.
#[derive(Default, Serialize)]
pub(super) struct TimelineStep {
    /// Only the root graph's steps have an `id` or a `parent`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) id: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<u64>,
    step: i64,
    /// `None` if the step is unfinished.
    source: Option<Source>,
    /// When the checkpoint was made, in milliseconds since 1970.
    at: Option<u64>,
    writes: Vec<Vec<NodeWrite>>,
    /// The tasks that are due after the step. For an unfinished step, these are its own tasks.
    next: Vec<DueTask>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiting: Vec<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    joins: Vec<StoredJoin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    events: Vec<StepEvent>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    visits: Vec<SubgraphVisit>,
    #[serde(flatten)]
    pub(super) changes: StateChanges,
}

#[derive(Serialize)]
struct NodeWrite {
    node: Name,
    update: Value,
}

#[derive(Serialize)]
struct DueTask {
    node: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<Value>,
    /// Only a task of an unfinished step can be.
    #[serde(skip_serializing_if = "Not::not")]
    finished: bool,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum StepEvent {
    Failed {
        node: Name,
        message: Option<String>,
    },
    Asked {
        node: Name,
        id: String,
        name: Name,
        value: Value,
    },
    Answered {
        id: String,
        value: Value,
    },
    /// The question or the sleep with this id ends at this time.
    Timer {
        id: String,
        at: u64,
    },
    Fired {
        id: String,
    },
    Once {
        node: Name,
        key: String,
        value: Value,
    },
    Refused,
    Restarted,
}

/// One run of a subgraph, under the task `task` of the step.
#[derive(Serialize)]
struct SubgraphVisit {
    node: Name,
    task: usize,
    steps: Vec<TimelineStep>,
}

/// Collects the steps of one graph's run while the log is read.
#[derive(Default)]
struct StepsBuilder {
    steps: Vec<TimelineStep>,
    /// This, `step` and `next` describe the latest checkpoint. A subgraph's checkpoints have no id.
    id: Option<u64>,
    step: i64,
    next: StoredFrontier,
    /// This and the fields below describe the step in progress after that checkpoint.
    events: Vec<StepEvent>,
    /// The updates of the finished tasks, by task.
    finished: BTreeMap<usize, Blob>,
    /// The updates of the finished parts of tasks, by task, key and position.
    parts: BTreeMap<(usize, String, usize), Blob>,
    /// The runs of subgraphs with their tasks, in the order in which they began.
    visits: Vec<(usize, StepsBuilder)>,
    /// The index in `visits`, by task and key of the visit.
    visit_indices: HashMap<(usize, String), usize>,
}

impl Timeline {
    pub(super) fn of(records: Vec<Record>) -> Result<Self, Error> {
        let mut root = StepsBuilder::default();
        let mut checkpoints = BTreeMap::new();
        let mut journal = Journal::default();
        for record in records {
            match DecodedRecord::decode(&record)? {
                DecodedRecord::Checkpoint(checkpoint) => {
                    let id = checkpoint.path.is_empty().then_some(record.sequence);
                    root.at(&checkpoint.path).add_checkpoint(id, &checkpoint)?;
                    journal.add_checkpoint(checkpoint.header());
                    if let Some(id) = id {
                        checkpoints.insert(id, checkpoint);
                    }
                }
                DecodedRecord::Note(note) => {
                    if Mark::of(&note.fact).is_none() {
                        root.at(&note.path).add_fact(note.fact.clone())?;
                    }
                    journal.add_note(*note);
                }
            }
        }
        let questions = journal.open_questions();
        let open = questions.iter().map(|open| open.question.id.clone());
        Ok(Self {
            steps: root.into_steps()?,
            checkpoints,
            open: open.collect(),
            stop: journal.stop.clone(),
        })
    }

    /// Whether a checkpoint after the first follows one that is not among these.
    pub(super) fn branches_before_its_start(&self) -> bool {
        let mut later = self.checkpoints.values().skip(1);
        later.any(|checkpoint| !self.checkpoints.contains_key(&checkpoint.parent))
    }
}

impl TimelineStep {
    /// Takes out what the graph's code has not meant for a client: the text of errors, and
    /// journalled results.
    pub(super) fn hide_internals(&mut self) {
        self.events
            .retain(|event| !matches!(event, StepEvent::Once { .. }));
        for event in &mut self.events {
            if let StepEvent::Failed { message, .. } = event {
                *message = None;
            }
        }
        for visit in &mut self.visits {
            visit.steps.iter_mut().for_each(Self::hide_internals);
        }
    }
}

impl StepsBuilder {
    /// The builder of the subgraph run at `path`, which is added if it is new.
    fn at(&mut self, path: &[PathSegment]) -> &mut Self {
        let mut builder = self;
        for segment in path {
            let key = (segment.task, segment.visit.clone());
            let count = builder.visits.len();
            let index = *builder.visit_indices.entry(key).or_insert(count);
            if index == count {
                builder.visits.push((segment.task, Self::default()));
            }
            builder = &mut builder.visits[index].1;
        }
        builder
    }

    fn node(&self, task: usize) -> Name {
        let task = self.next.tasks.get(task);
        task.map_or("?".into(), |task| task.node.clone())
    }

    fn add_fact(&mut self, fact: Fact) -> Result<(), Error> {
        let event = match fact {
            Fact::Finished { task, result } => {
                self.finished.insert(task, result.update);
                return Ok(());
            }
            Fact::Part {
                task,
                key,
                place,
                part,
            } => {
                if part.kind == PartKind::Done {
                    self.parts.insert((task, key, place), part.update);
                }
                return Ok(());
            }
            Fact::Failed { task, message } => StepEvent::Failed {
                node: self.node(task),
                message: Some(message),
            },
            Fact::Asked { task, question } => StepEvent::Asked {
                node: self.node(task),
                id: question.id,
                name: question.name,
                value: to_json("a question", &question.value)?,
            },
            Fact::Answered { id, answer, .. } => StepEvent::Answered {
                id,
                value: to_json("an answer", &answer)?,
            },
            Fact::Once { task, key, value } => StepEvent::Once {
                node: self.node(task),
                key,
                value: to_json("a journalled result", &value)?,
            },
            Fact::Timer { id, due_ms, .. } => StepEvent::Timer { id, at: due_ms },
            Fact::Fired { id, .. } => StepEvent::Fired { id },
            Fact::Refused => StepEvent::Refused,
            Fact::Restarted { .. } => StepEvent::Restarted,
        };
        let starts_over = matches!(event, StepEvent::Refused | StepEvent::Restarted);
        self.events.push(event);
        if starts_over {
            self.add_unfinished()?;
        }
        Ok(())
    }

    fn add_checkpoint(&mut self, id: Option<u64>, checkpoint: &Checkpoint) -> Result<(), Error> {
        let parent = (id.is_some() && checkpoint.parent != 0).then_some(checkpoint.parent);
        let mut all_writes = checkpoint.writes.iter().flatten();
        let has_input = all_writes.any(|write| write.node == START_NAME);
        // Any other checkpoint, such as new input or a branch, leaves the step in progress
        // unfinished.
        let ends_step_in_progress =
            checkpoint.source == Source::Loop && parent == self.id && !has_input;
        let has_begun =
            !(self.events.is_empty() && self.finished.is_empty() && self.visits.is_empty());
        if has_begun && !ends_step_in_progress {
            self.add_unfinished()?;
        }
        let mut writes = Vec::new();
        for batch in &checkpoint.writes {
            let decoded = batch
                .iter()
                .map(|write| node_write(write.node.clone(), &write.update));
            writes.push(decoded.collect::<Result<_, _>>()?);
        }
        // A subgraph's checkpoints store no values, and only name the fields.
        let fields = (!checkpoint.fields.is_empty()).then(|| FoldRule::of_all(&checkpoint.fields));
        let mut metadata = checkpoint.decoded_metadata();
        // Keys that begin so are ours, and not the caller's.
        metadata.retain(|key, _| !key.starts_with("stategraph."));
        let step = TimelineStep {
            id,
            parent,
            step: checkpoint.step,
            source: Some(checkpoint.source),
            at: Some(checkpoint.created_ms),
            writes,
            next: due_tasks(&checkpoint.next)?,
            waiting: checkpoint.next.waiting.clone(),
            joins: checkpoint.next.joins.clone(),
            exit: optional_json("an exit", &checkpoint.next.exit)?,
            metadata: Some(metadata).filter(|metadata| !metadata.is_empty()),
            changes: StateChanges {
                fields,
                ..Default::default()
            },
            ..self.take_step_in_progress()?
        };
        self.steps.push(step);
        self.id = id;
        self.step = checkpoint.step;
        self.next = checkpoint.next.clone();
        Ok(())
    }

    /// Ends the step in progress without a checkpoint.
    fn add_unfinished(&mut self) -> Result<(), Error> {
        let mut writes = Vec::new();
        for (&task, update) in &self.finished {
            writes.push(node_write(self.node(task), update)?);
        }
        for ((task, ..), update) in &self.parts {
            if !self.finished.contains_key(task) {
                writes.push(node_write(self.node(*task), update)?);
            }
        }
        let mut next = due_tasks(&self.next)?;
        for (index, task) in next.iter_mut().enumerate() {
            task.finished = self.finished.contains_key(&index);
        }
        let step = TimelineStep {
            parent: self.id,
            step: self.step.saturating_add(1),
            writes: vec![writes],
            next,
            ..self.take_step_in_progress()?
        };
        self.steps.push(step);
        Ok(())
    }

    /// Forgets the step in progress, and returns a step that has only its events and visits.
    fn take_step_in_progress(&mut self) -> Result<TimelineStep, Error> {
        self.finished.clear();
        self.parts.clear();
        self.visit_indices.clear();
        let mut visits = Vec::new();
        for (task, builder) in mem::take(&mut self.visits) {
            let node = self.node(task);
            let steps = builder.into_steps()?;
            visits.push(SubgraphVisit { node, task, steps });
        }
        Ok(TimelineStep {
            events: mem::take(&mut self.events),
            visits,
            ..TimelineStep::default()
        })
    }

    fn into_steps(mut self) -> Result<Vec<TimelineStep>, Error> {
        // The tasks that are still due make a last, unfinished step, unless that step has just been
        // added as refused.
        let last_event = self.steps.last().and_then(|step| step.events.last());
        let was_just_refused = matches!(last_event, Some(StepEvent::Refused))
            && self.events.is_empty()
            && self.visits.is_empty();
        if !self.next.tasks.is_empty() && !was_just_refused {
            self.add_unfinished()?;
        }
        Ok(self.steps)
    }
}

fn node_write(node: Name, update: &Blob) -> Result<NodeWrite, Error> {
    let update = to_json("an update", update)?;
    Ok(NodeWrite { node, update })
}

fn due_tasks(next: &StoredFrontier) -> Result<Vec<DueTask>, Error> {
    let mut due = Vec::new();
    for task in &next.tasks {
        due.push(DueTask {
            node: task.node.clone(),
            payload: optional_json("a payload", &task.payload)?,
            finished: false,
        });
    }
    Ok(due)
}

fn optional_json(what: &str, blob: &Option<Blob>) -> Result<Option<Value>, Error> {
    blob.as_ref().map(|blob| to_json(what, blob)).transpose()
}
