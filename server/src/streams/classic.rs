//! Turns a run's events into the frames of `runs/stream`.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};
use stategraph::{
    CheckpointId, TaskId,
    json::{Event, Snapshot, Values},
    message::Delta,
    stream::{MessageEvent, Origin, StreamMode, TaskPhase},
};
use uuid::Uuid;

use super::{
    chunks::Reply,
    frames::{Frame, Frames},
    namespaces::{self, Namespace, Namespaces, node_of, segment_of},
};
use crate::{
    base::refusal::ApiResult,
    resources::run::Run,
    wire::{
        Object, interrupt,
        mode::Mode,
        run::{RunOptions, error_json},
        shown_metadata,
        state::{Audience, INTERRUPT, segment},
    },
};

/// What clients get beside each piece of a message.
#[derive(Serialize)]
struct AboutMessage<'a> {
    #[serde(flatten)]
    run: &'a Object,
    thread_id: Uuid,
    langgraph_node: &'a str,
    langgraph_step: i64,
    langgraph_checkpoint_ns: String,
}

/// The other fields of [`AboutMessage`], which take the place of a run's metadata of the same name.
const ABOUT_KEYS: [&str; 4] = [
    "thread_id",
    "langgraph_node",
    "langgraph_step",
    "langgraph_checkpoint_ns",
];

pub(super) struct Translator {
    run: Run,
    shown_metadata: Object,
    shows_errors: bool,
    namespaces: Namespaces,
    /// The latest state of each graph that runs, which is its tasks' input.
    inputs: HashMap<Namespace, Values>,
    /// The replies that each running task has streamed, by their ids.
    replies: HashMap<TaskId, HashMap<String, Reply>>,
    frames: Frames,
}

impl Translator {
    pub(super) fn new(run: Run, shows_errors: bool) -> Self {
        let frames = Frames::new(RunOptions::of(&run.metadata));
        let mut shown_metadata = shown_metadata(run.metadata.clone());
        shown_metadata.retain(|key, _| !ABOUT_KEYS.contains(&key.as_str()));
        Self {
            shown_metadata,
            run,
            shows_errors,
            namespaces: Namespaces::default(),
            inputs: HashMap::new(),
            replies: HashMap::new(),
            frames,
        }
    }

    pub(super) fn needed_modes(&self) -> StreamMode {
        self.frames.needed_modes()
    }

    fn shows_tasks(&self) -> bool {
        self.frames.wants(Mode::Tasks) || self.frames.wants(Mode::Debug)
    }

    /// Takes note of an event that the client has had, or does not want.
    pub(super) fn skip(&mut self, event: &Event) {
        if let Event::Message(message) = event
            && let delta = message.chunk().delta()
            && !matches!(delta, Delta::Whole(_))
        {
            let id = message.chunk().message_id();
            let replies = self.replies.entry(message.origin().task_id()).or_default();
            replies.entry(id.to_owned()).or_default().add(id, delta);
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

    pub(super) async fn translate(&mut self, event: Event) -> ApiResult<Vec<Frame>> {
        self.remember(&event);
        match event {
            Event::Values {
                ancestors, values, ..
            } if self.frames.wants(Mode::Values) => {
                let namespace = namespaces::of_ancestors(&ancestors);
                self.frames
                    .push(Mode::Values, "values", &namespace, values.to_json()?)?;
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
                )?;
            }
            Event::Task {
                ancestors,
                origin,
                phase,
                ..
            } if self.shows_tasks() => {
                self.task(&namespaces::of_ancestors(&ancestors), &origin, &phase)?;
            }
            Event::Checkpoint(id)
                if self.frames.wants(Mode::Checkpoints) || self.frames.wants(Mode::Debug) =>
            {
                self.checkpoint(id).await?;
            }
            Event::Message(message) => self.message(&message)?,
            Event::Custom(custom) => {
                let namespace = self.namespaces.of(custom.origin());
                if namespace.is_empty() || self.frames.wants_subgraphs() {
                    self.frames
                        .push(Mode::Custom, "custom", &namespace, custom.to_json()?)?;
                }
            }
            Event::End(snapshot) => self.paused(&[], &snapshot)?,
            _ => {}
        }
        Ok(self.frames.take())
    }

    fn finished(
        &mut self,
        namespace: &[String],
        node: &str,
        task: TaskId,
        step: i64,
        update: Object,
    ) -> ApiResult<()> {
        if self.shows_tasks() {
            let result = task_result(task, node, json!(update), Value::Null, Vec::new());
            self.frames
                .push_with_debug(Mode::Tasks, "task_result", namespace, step, result)?;
        }
        let written = Some(update).filter(|update| !update.is_empty());
        self.frames.push(
            Mode::Updates,
            "updates",
            namespace,
            json!({ node: written }),
        )
    }

    /// A task's end is told with its update, or for a pause with its questions.
    fn task(&mut self, namespace: &[String], origin: &Origin, phase: &TaskPhase) -> ApiResult<()> {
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
        self.frames
            .push_with_debug(Mode::Tasks, kind, namespace, origin.step(), payload)?;
        Ok(())
    }

    async fn checkpoint(&mut self, id: CheckpointId) -> ApiResult<()> {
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
        self.frames
            .push_with_debug(Mode::Checkpoints, "checkpoint", &[], step, payload)?;
        Ok(())
    }

    fn message(&mut self, event: &MessageEvent) -> ApiResult<()> {
        let origin = event.origin();
        let id = event.chunk().message_id();
        let namespace = self.namespaces.of(origin);
        let about = AboutMessage {
            run: &self.shown_metadata,
            thread_id: self.run.thread,
            langgraph_node: node_of(origin),
            langgraph_step: origin.step(),
            langgraph_checkpoint_ns: [&namespace[..], &[segment_of(origin)]].concat().join("|"),
        };

        let frames = &mut self.frames;
        let replies = self.replies.entry(origin.task_id()).or_default();
        if frames.wants(Mode::Messages) && !replies.contains_key(id) {
            let data = json!({ id: { "metadata": about } });
            frames.push(Mode::Messages, "messages/metadata", &namespace, data)?;
        }
        match event.chunk().delta() {
            Delta::Whole(message) => {
                let whole = message.to_langchain();
                frames.push(Mode::Messages, "messages/complete", &namespace, [&whole])?;
                frames.push(Mode::MessagesTuple, "messages", &namespace, (whole, about))
            }
            delta => {
                let reply = replies.entry(id.to_owned()).or_default();
                let piece = reply.add(id, delta);
                if frames.wants(Mode::Messages) {
                    let so_far = [reply.so_far(id)];
                    frames.push(Mode::Messages, "messages/partial", &namespace, so_far)?;
                }
                frames.push(Mode::MessagesTuple, "messages", &namespace, (piece, about))
            }
        }
    }

    /// Tells of the step at which a graph has stopped, from the innermost outwards.
    fn paused(&mut self, namespace: &[String], snapshot: &Snapshot) -> ApiResult<()> {
        if snapshot.tasks.is_empty() {
            return Ok(());
        }
        let step = snapshot.step + 1;
        for task in &snapshot.tasks {
            if let Some(inside) = task
                .subgraph
                .as_ref()
                .filter(|_| self.frames.wants_subgraphs())
            {
                let inner = [namespace, &[segment(&task.node, task.id)]].concat();
                self.paused(&inner, inside)?;
            }
            if let Some(update) = task.update.clone() {
                self.finished(namespace, &task.node, task.id, step, update)?;
            } else if !task.questions.is_empty() {
                let asked = interrupt::list(&interrupt::of_task(task, &snapshot.values))?;
                let result = task_result(task.id, &task.node, json!({}), Value::Null, asked);
                self.frames
                    .push_with_debug(Mode::Tasks, "task_result", namespace, step, result)?;
            }
        }
        let asked = interrupt::list(&interrupt::of_snapshot(snapshot))?;
        self.frames.push(
            Mode::Updates,
            "updates",
            namespace,
            json!({ INTERRUPT: asked }),
        )?;
        if !asked.is_empty() {
            let mut values = snapshot.values.clone();
            values.insert(INTERRUPT.into(), asked.into());
            self.frames
                .push(Mode::Values, "values", namespace, values)?;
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
