//! Turns a run's events into the frames of `runs/stream`.

use std::collections::HashMap;

use serde_json::{Value, json};
use stategraph::{
    CheckpointId, TaskId,
    json::{Event, Snapshot, Values},
    message::Delta,
    stream::{MessageEvent, Origin, StreamMode, TaskPhase},
};

use super::{
    chunks::Reply,
    namespaces::{self, Namespace, Namespaces, node_of, segment_of},
};
use crate::{
    base::refusal::Answer,
    resources::run::Run,
    wire::{
        Object, interrupt,
        mode::{self, Mode},
        run::{Note, error_json},
        shown_metadata,
        state::{Audience, INTERRUPT, segment},
        time,
    },
};

pub(super) struct Frame {
    pub(super) mode: Mode,
    pub(super) name: String,
    pub(super) data: Value,
}

pub(super) struct Translator {
    run: Run,
    note: Note,
    shows_errors: bool,
    namespaces: Namespaces,
    /// The latest state of each graph that runs, which is its tasks' input.
    inputs: HashMap<Namespace, Values>,
    /// The replies that each running task has streamed, by their ids.
    replies: HashMap<TaskId, HashMap<String, Reply>>,
    frames: Vec<Frame>,
}

impl Translator {
    pub(super) fn new(run: Run, shows_errors: bool) -> Self {
        Self {
            note: Note::of(&run.metadata),
            run,
            shows_errors,
            namespaces: Namespaces::default(),
            inputs: HashMap::new(),
            replies: HashMap::new(),
            frames: Vec::new(),
        }
    }

    pub(super) fn needed_modes(&self) -> StreamMode {
        mode::needed(&self.note.modes, self.note.subgraphs)
    }

    fn has(&self, mode: Mode) -> bool {
        self.note.modes.contains(&mode)
    }

    fn shows_tasks(&self) -> bool {
        self.has(Mode::Tasks) || self.has(Mode::Debug)
    }

    fn push(&mut self, mode: Mode, name: &str, namespace: &[String], data: Value) {
        if !self.has(mode) {
            return;
        }
        let mut name = name.to_owned();
        for segment in namespace.iter().filter(|_| self.note.subgraphs) {
            name = format!("{name}|{segment}");
        }
        self.frames.push(Frame { mode, name, data });
    }

    /// An event of `mode`, and the same in the mode `debug`.
    fn push_with_debug(
        &mut self,
        mode: Mode,
        kind: &str,
        namespace: &[String],
        step: i64,
        payload: Value,
    ) {
        let name = if mode == Mode::Tasks {
            "tasks"
        } else {
            "checkpoints"
        };
        if self.has(Mode::Debug) {
            let now = time(std::time::SystemTime::now());
            let debug = json!({ "type": kind, "step": step, "timestamp": now, "payload": payload });
            self.push(Mode::Debug, "debug", namespace, debug);
        }
        self.push(mode, name, namespace, payload);
    }

    /// Takes note of an event that the client has had, or does not want.
    pub(super) fn skip(&mut self, event: &Event) {
        if let Event::Message(message) = event {
            self.message(message);
            self.frames.clear();
        }
        self.remember(event);
    }

    fn remember(&mut self, event: &Event) {
        match event {
            Event::Values {
                ancestors, values, ..
            } if self.shows_tasks() => {
                self.inputs
                    .insert(namespaces::of_ancestors(ancestors), values.clone());
            }
            Event::Task {
                ancestors,
                origin,
                phase: TaskPhase::Started,
                ..
            } => {
                self.namespaces.remember(ancestors, origin);
            }
            Event::Update { origin, .. } => _ = self.replies.remove(&origin.task_id()),
            _ => {}
        }
    }

    pub(super) async fn translate(&mut self, event: Event) -> Answer<Vec<Frame>> {
        self.remember(&event);
        match event {
            Event::Values {
                ancestors, values, ..
            } if self.has(Mode::Values) => {
                let namespace = namespaces::of_ancestors(&ancestors);
                self.push(Mode::Values, "values", &namespace, values.to_json()?.into());
            }
            Event::Update {
                ancestors,
                origin,
                update,
                ..
            } => {
                let namespace = namespaces::of_ancestors(&ancestors);
                self.finished(
                    &namespace,
                    node_of(&origin),
                    origin.task_id(),
                    origin.step(),
                    update,
                );
            }
            Event::Task {
                ancestors,
                origin,
                phase,
                ..
            } if self.shows_tasks() => {
                self.task(&namespaces::of_ancestors(&ancestors), &origin, &phase)?;
            }
            Event::Checkpoint(id) if self.has(Mode::Checkpoints) || self.has(Mode::Debug) => {
                self.checkpoint(id).await?;
            }
            Event::Message(message) => self.message(&message),
            Event::Custom(custom) => {
                let namespace = self.namespaces.of(custom.origin());
                if namespace.is_empty() || self.note.subgraphs {
                    self.push(Mode::Custom, "custom", &namespace, custom.to_json()?);
                }
            }
            Event::End(snapshot) => self.paused(&[], &snapshot)?,
            _ => {}
        }
        Ok(std::mem::take(&mut self.frames))
    }

    fn finished(
        &mut self,
        namespace: &[String],
        node: &str,
        task: TaskId,
        step: i64,
        update: Object,
    ) {
        if self.shows_tasks() {
            let result = task_result(task, node, json!(update), Value::Null, Vec::new());
            self.push_with_debug(Mode::Tasks, "task_result", namespace, step, result);
        }
        let written = Some(update).filter(|update| !update.is_empty());
        self.push(
            Mode::Updates,
            "updates",
            namespace,
            json!({ node: written }),
        );
    }

    /// A task's end is told with its update, or for a pause with its questions.
    fn task(&mut self, namespace: &[String], origin: &Origin, phase: &TaskPhase) -> Answer<()> {
        let (id, node) = (origin.task_id(), node_of(origin));
        let (kind, payload) = match phase {
            TaskPhase::Started => {
                let input = self
                    .inputs
                    .get(namespace)
                    .map(Values::to_json)
                    .transpose()?;
                let triggers = [format!("branch:to:{node}")];
                (
                    "task",
                    json!({ "id": id, "name": node, "input": input, "triggers": triggers }),
                )
            }
            TaskPhase::Failed(error) => {
                let error = error_json(error, self.shows_errors);
                (
                    "task_result",
                    task_result(id, node, json!({}), error, Vec::new()),
                )
            }
            _ => return Ok(()),
        };
        self.push_with_debug(Mode::Tasks, kind, namespace, origin.step(), payload);
        Ok(())
    }

    async fn checkpoint(&mut self, id: CheckpointId) -> Answer<()> {
        let snapshot = self.run.app.state(&self.run.key, Some(id)).await?;
        let step = snapshot.step;
        let audience = Audience {
            thread: self.run.thread,
            shows_errors: self.shows_errors,
            wants_subgraphs: false,
        };
        let mut state = audience.state(snapshot)?;
        let config = |checkpoint: Value| {
            checkpoint
                .is_object()
                .then(|| json!({ "configurable": checkpoint }))
        };
        let mut payload = json!({
            "config": config(state["checkpoint"].take()),
            "parent_config": config(state["parent_checkpoint"].take()),
        });
        for field in ["values", "metadata", "next", "tasks"] {
            payload[field] = state[field].take();
        }
        self.push_with_debug(Mode::Checkpoints, "checkpoint", &[], step, payload);
        Ok(())
    }

    fn message(&mut self, event: &MessageEvent) {
        let origin = event.origin();
        let id = event.chunk().message_id();
        let namespace = self.namespaces.of(origin);
        let place = [&namespace[..], &[segment_of(origin)]].concat().join("|");
        let mut about = shown_metadata(self.run.metadata.clone());
        about.insert("thread_id".into(), json!(self.run.thread));
        about.insert("langgraph_node".into(), node_of(origin).into());
        about.insert("langgraph_step".into(), origin.step().into());
        about.insert("langgraph_checkpoint_ns".into(), place.into());

        let shows_so_far = self.has(Mode::Messages);
        let replies = self.replies.entry(origin.task_id()).or_default();
        let is_new = !replies.contains_key(id);
        let (piece, name, so_far) = match event.chunk().delta() {
            Delta::Whole(message) => {
                let whole = message.to_langchain();
                (whole.clone(), "messages/complete", Some(whole))
            }
            delta => {
                let reply = replies.entry(id.to_owned()).or_default();
                let piece = reply.add(id, delta);
                (
                    piece,
                    "messages/partial",
                    shows_so_far.then(|| reply.so_far(id)),
                )
            }
        };
        if is_new && shows_so_far {
            self.push(
                Mode::Messages,
                "messages/metadata",
                &namespace,
                json!({ id: { "metadata": about } }),
            );
        }
        self.push(Mode::Messages, name, &namespace, json!([so_far]));
        self.push(
            Mode::MessagesTuple,
            "messages",
            &namespace,
            vec![piece, about.into()].into(),
        );
    }

    /// Tells of the step at which a graph has stopped, from the innermost outwards.
    fn paused(&mut self, namespace: &[String], snapshot: &Snapshot) -> Answer<()> {
        if snapshot.tasks.is_empty() {
            return Ok(());
        }
        let step = snapshot.step + 1;
        for task in &snapshot.tasks {
            if let Some(inside) = task.subgraph.as_ref().filter(|_| self.note.subgraphs) {
                let inner = [namespace, &[segment(&task.node, task.id)]].concat();
                self.paused(&inner, inside)?;
            }
            if let Some(update) = task.update.clone() {
                self.finished(namespace, &task.node, task.id, step, update);
            } else if !task.questions.is_empty() {
                let asked = interrupt::list(&interrupt::of_task(task, &snapshot.values))?;
                let result = task_result(task.id, &task.node, json!({}), Value::Null, asked);
                self.push_with_debug(Mode::Tasks, "task_result", namespace, step, result);
            }
        }
        let asked = interrupt::list(&interrupt::of_snapshot(snapshot))?;
        self.push(
            Mode::Updates,
            "updates",
            namespace,
            json!({ INTERRUPT: asked }),
        );
        if !asked.is_empty() {
            let mut values = snapshot.values.clone();
            values.insert(INTERRUPT.into(), asked.into());
            self.push(Mode::Values, "values", namespace, values.into());
        }
        Ok(())
    }
}

fn task_result(
    id: TaskId,
    node: &str,
    result: Value,
    error: Value,
    interrupts: Vec<Value>,
) -> Value {
    json!({ "id": id, "name": node, "result": result, "error": error, "interrupts": interrupts })
}
