//! Where a router or a returned route leads, with the payloads that go along.

use std::{any::Any, iter, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    error::{Error, NodeError},
    util::{codec, codec::Blob},
};

/// What a payload's type must be, so that its task can be retried and resumed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a payload",
    label = "a payload is stored with the thread until its task has run",
    note = "a payload is an owned value that implements `Clone`, `Serialize` and `Deserialize`"
)]
pub trait PayloadValue: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> PayloadValue for T {}

/// The payloads that were sent together, which share an allocation.
trait SentPayloads: Send + Sync {
    fn get(&self, place: usize) -> &dyn Any;
    fn encode(&self, place: usize) -> Result<Blob, Error>;
}

impl<T: PayloadValue> SentPayloads for Vec<T> {
    fn get(&self, place: usize) -> &dyn Any {
        &self[place]
    }

    fn encode(&self, place: usize) -> Result<Blob, Error> {
        codec::encode("a payload", &self[place])
    }
}

/// A worker's input or a graph's exit value. Only the code that takes it knows its type.
#[derive(Clone)]
pub struct Payload {
    value: PayloadData,
    /// If it is a subgraph's input, the version of that subgraph's state; otherwise 0.
    pub(crate) version: u32,
}

#[derive(Clone)]
enum PayloadData {
    /// A place in a list that was sent during this call.
    Live(Arc<dyn SentPayloads>, usize),
    /// Bytes that were loaded, and are decoded when the worker runs.
    Stored(Arc<Blob>),
}

impl Payload {
    pub fn new(value: impl PayloadValue) -> Self {
        Self {
            value: PayloadData::Live(Arc::new(vec![value]), 0),
            version: 0,
        }
    }

    pub(crate) fn stored(blob: Blob) -> Self {
        Self {
            value: PayloadData::Stored(Arc::new(blob)),
            version: 0,
        }
    }

    pub(crate) fn of_version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    pub fn get<T: PayloadValue>(&self) -> Result<T, NodeError> {
        if let PayloadData::Live(sent, place) = &self.value
            && let Some(value) = sent.get(*place).downcast_ref::<T>()
        {
            return Ok(value.clone());
        }
        let blob = self.encode().map_err(NodeError::typed)?;
        codec::decode("a payload", &blob).map_err(NodeError::typed)
    }

    pub(crate) fn encode(&self) -> Result<Blob, Error> {
        match &self.value {
            PayloadData::Live(sent, place) => sent.encode(*place),
            PayloadData::Stored(blob) => Ok(Blob::clone(blob)),
        }
    }
}

/// A node that is due, with its payload if it is a worker.
#[derive(Clone)]
pub(crate) struct Task {
    pub(crate) node: usize,
    pub(crate) payload: Option<Payload>,
}

impl Task {
    /// A task of an ordinary node.
    #[inline]
    pub(crate) fn of(node: usize) -> Self {
        Self {
            node,
            payload: None,
        }
    }

    /// Adds such a task. `push` would make it on the stack and copy it, which stalls the processor
    /// in each step.
    #[inline]
    pub(crate) fn add(tasks: &mut Vec<Self>, node: usize) {
        tasks.extend(iter::once(node).map(Self::of));
    }
}

/// The targets that one task chose. Plain `END` needs no entry.
#[derive(Clone, Default)]
pub struct Targets {
    pub(crate) tasks: Vec<Task>,
    pub(crate) exits: Vec<Payload>,
}

impl Targets {
    #[inline]
    pub fn go(&mut self, node: usize) {
        Task::add(&mut self.tasks, node);
    }

    /// If the payloads are a subgraph's input, `version` is that of its state, and otherwise 0.
    pub fn send(&mut self, worker: usize, payloads: Vec<impl PayloadValue>, version: u32) {
        let count = payloads.len();
        let sent: Arc<dyn SentPayloads> = Arc::new(payloads);
        self.tasks.extend((0..count).map(|place| {
            let value = PayloadData::Live(sent.clone(), place);
            Task {
                node: worker,
                payload: Some(Payload { value, version }),
            }
        }));
    }

    /// `END(value)`.
    pub fn exit(&mut self, value: impl PayloadValue) {
        self.exits.push(Payload::new(value));
    }
}
