//! Where in a run something happened.

use std::{
    any::TypeId,
    borrow::Cow,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use serde::{Serialize, Serializer};

use crate::storage::catalog::events::StoredOrigin;

/// Node names from the root graph downwards. It displays as `outer/inner`, and serializes as a
/// list.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct NodePath(pub(crate) Arc<[Cow<'static, str>]>);

impl NodePath {
    /// The names, outermost first.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        self.0.iter().map(|name| &**name)
    }

    pub(crate) fn join(&self, node: &'static str) -> Self {
        Self(self.0.iter().cloned().chain([node.into()]).collect())
    }
}

impl fmt::Display for NodePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.join("/"))
    }
}

impl Serialize for NodePath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.nodes())
    }
}

impl fmt::Debug for NodePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Names one task. It is the same in every retry and resume, and new in another visit to the node
/// or a replay. It serializes as the text that it displays as.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TaskId(pub(crate) u64);

impl TaskId {
    /// The task at place `index` of step `step`, in the run or subgraph visit `scope`.
    pub(crate) fn derive(scope: u64, step: i64, index: usize) -> Self {
        Self(crate::util::id::derive(
            crate::util::id::derive(scope, step as u64),
            index as u64,
        ))
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for TaskId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Debug for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The ids of the tool calls that something runs in, outermost first.
#[derive(Clone, Debug, Default)]
pub(crate) struct ToolCalls(Option<Arc<[String]>>);

impl ToolCalls {
    fn ids(&self) -> &[String] {
        self.0.as_deref().unwrap_or_default()
    }

    pub(crate) fn join(&self, id: &str) -> Self {
        Self(Some(
            self.ids().iter().cloned().chain([id.to_owned()]).collect(),
        ))
    }
}

/// The task that an event came from. Two origins are equal if they name the same task.
#[derive(Clone, Debug)]
pub struct Origin {
    pub(crate) path: NodePath,
    pub(crate) task: TaskId,
    pub(crate) step: i64,
    pub(crate) tool_calls: ToolCalls,
    /// Whether it lies in a graph whose messages stay out of the stream.
    pub(crate) is_silent: bool,
    /// For a task that leads to a subgraph, the type of that graph.
    pub(crate) subgraph: Option<TypeId>,
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        self.task == other.task && self.step == other.step && self.path == other.path
    }
}

impl Eq for Origin {}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.task.hash(hasher);
    }
}

impl Origin {
    pub(crate) fn to_stored(&self) -> StoredOrigin {
        StoredOrigin {
            nodes: self.path.0.to_vec(),
            task: self.task.0,
            step: self.step,
            tool_calls: self.tool_calls.ids().to_vec(),
        }
    }

    pub(crate) fn from_stored(stored: StoredOrigin) -> Self {
        Self {
            path: NodePath(stored.nodes.into()),
            task: TaskId(stored.task),
            step: stored.step,
            tool_calls: ToolCalls(Some(stored.tool_calls.into())),
            is_silent: false,
            subgraph: None,
        }
    }

    /// The subgraph nodes that lead to the task's node, and then that node.
    pub fn path(&self) -> &NodePath {
        &self.path
    }

    /// Tells apart the tasks of one worker.
    pub fn task_id(&self) -> TaskId {
        self.task
    }

    /// The step in the task's own graph, numbered like the checkpoint that it leads to.
    pub fn step(&self) -> i64 {
        self.step
    }

    /// The ids of the tool calls that the event happened in, outermost first. For the tokens of an
    /// agent that a tool runs, that is the one call of that tool.
    pub fn tool_call_ids(&self) -> &[String] {
        self.tool_calls.ids()
    }
}
