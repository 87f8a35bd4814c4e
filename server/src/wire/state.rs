//! A thread's state as clients know it.

use serde_json::{Value, json};
use stategraph::{
    CheckpointId,
    json::{Snapshot, Task},
};
use uuid::Uuid;

use super::{Object, checkpoint, interrupt, run::HIDDEN_ERROR, shown_metadata, time};
use crate::base::refusal::ApiResult;

pub(crate) const START: &str = "__start__";
pub(crate) const END: &str = "__end__";
pub(crate) const INTERRUPT: &str = "__interrupt__";

/// What a state is written for.
#[derive(Clone, Copy)]
pub(crate) struct Audience {
    pub(crate) thread: Uuid,
    pub(crate) shows_errors: bool,
    pub(crate) wants_subgraphs: bool,
}

/// The state of a thread without a checkpoint.
pub(crate) fn empty() -> Value {
    json!({
        "values": {},
        "next": [],
        "tasks": [],
        "interrupts": [],
        "checkpoint": null,
        "parent_checkpoint": null,
        "metadata": {},
        "created_at": null,
    })
}

/// The part of a namespace that stands for one task.
pub(crate) fn segment(node: &str, task: impl std::fmt::Display) -> String {
    format!("{node}:{task}")
}

pub(crate) fn next(snapshot: &Snapshot) -> Vec<&str> {
    if snapshot.is_before_input {
        return vec![START];
    }
    let unfinished = snapshot.tasks.iter().filter(|task| !task.is_finished);
    unfinished.map(|task| task.node.as_str()).collect()
}

pub(crate) fn metadata(snapshot: &Snapshot) -> Object {
    let mut metadata = shown_metadata(snapshot.metadata.clone());
    metadata.insert("step".into(), snapshot.step.into());
    metadata.insert("source".into(), json!(snapshot.source));
    metadata.insert("parents".into(), json!({}));
    metadata
}

/// The values, with the open questions if there are any.
pub(crate) fn values_at_rest(snapshot: Snapshot) -> ApiResult<Object> {
    let interrupts = interrupt::list(&interrupt::of_snapshot(&snapshot))?;
    let mut values = snapshot.values;
    if !interrupts.is_empty() {
        values.insert(INTERRUPT.into(), interrupts.into());
    }
    Ok(values)
}

impl Audience {
    pub(crate) fn state(self, snapshot: Snapshot) -> ApiResult<Value> {
        match snapshot.id {
            Some(id) => self.level(snapshot, "", id),
            None => Ok(empty()),
        }
    }

    /// The state of the subgraph with this namespace, unless that is not under way.
    pub(crate) fn state_within(
        self,
        mut snapshot: Snapshot,
        namespace: &str,
    ) -> ApiResult<Option<Value>> {
        let Some(root) = snapshot.id else {
            return Ok(None);
        };
        for part in namespace.split('|') {
            let is_named = |task: &Task| part == task.node || part == segment(&task.node, task.id);
            match snapshot
                .tasks
                .into_iter()
                .find(is_named)
                .and_then(|task| task.subgraph)
            {
                Some(inside) => snapshot = *inside,
                None => return Ok(None),
            }
        }
        self.level(snapshot, namespace, root).map(Some)
    }

    /// A subgraph's checkpoints have no ids, so its state has that of the `root` graph's.
    fn level(self, snapshot: Snapshot, namespace: &str, root: CheckpointId) -> ApiResult<Value> {
        let checkpoint_at = |id| checkpoint::json(self.thread, namespace, id);
        let mut state = json!({
            "next": next(&snapshot),
            "interrupts": interrupt::list(&interrupt::of_snapshot(&snapshot))?,
            "checkpoint": checkpoint_at(root),
            "parent_checkpoint": snapshot.parent.map(checkpoint_at),
            "checkpoint_id": checkpoint::id(root),
            "parent_checkpoint_id": snapshot.parent.map(checkpoint::id),
            "metadata": metadata(&snapshot),
            "created_at": time(snapshot.created_at),
        });
        let mut tasks = Vec::new();
        if snapshot.is_before_input {
            let mut input = blank_task(json!(checkpoint::id(root)), START);
            input["result"] = snapshot.input.into();
            tasks.push(input);
        }
        for task in snapshot.tasks {
            tasks.push(self.task(task, &snapshot.values, namespace, root)?);
        }
        state["tasks"] = tasks.into();
        state["values"] = snapshot.values.into();
        Ok(state)
    }

    fn task(
        self,
        task: Task,
        values: &Object,
        namespace: &str,
        root: CheckpointId,
    ) -> ApiResult<Value> {
        let mut json = blank_task(json!(task.id), &task.node);
        json["interrupts"] = interrupt::list(&interrupt::of_task(&task, values))?.into();
        let shown = |error| {
            if self.shows_errors {
                error
            } else {
                HIDDEN_ERROR.into()
            }
        };
        json["error"] = task.error.map(shown).into();
        json["result"] = task.update.into();
        if let Some(inside) = task.subgraph {
            let own = segment(&task.node, task.id);
            let namespace = if namespace.is_empty() {
                own
            } else {
                format!("{namespace}|{own}")
            };
            if self.wants_subgraphs {
                json["state"] = self.level(*inside, &namespace, root)?;
            } else {
                json["checkpoint"] =
                    json!({ "thread_id": self.thread, "checkpoint_ns": namespace });
            }
        }
        Ok(json)
    }
}

fn blank_task(id: Value, name: &str) -> Value {
    json!({
        "id": id,
        "name": name,
        "error": null,
        "interrupts": [],
        "checkpoint": null,
        "state": null,
        "result": null,
    })
}
