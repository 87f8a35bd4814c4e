//! Where in a run something happened.

use std::{
    any::TypeId,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use serde::{Serialize, Serializer};

use crate::{
    storage::{catalog::events::StoredOrigin, record::Name},
    util::id::{derive, hash_text},
};

/// Node names from the root graph downwards. It displays as `outer/inner`, and serializes as a
/// list.
#[derive(Clone, Default)]
pub struct NodePath {
    /// The tasks of one graph share these, so that naming a task allocates nothing.
    outer: Option<Arc<[Name]>>,
    last: Option<&'static str>,
}

impl NodePath {
    pub(crate) fn of(nodes: impl Into<Arc<[Name]>>) -> Self {
        Self {
            outer: Some(nodes.into()),
            last: None,
        }
    }

    /// The names, outermost first.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        let outer = self.outer.as_deref().unwrap_or_default();
        let count = outer.len() + usize::from(self.last.is_some());
        (0..count).map(|place| match outer.get(place) {
            Some(name) => name,
            None => self.last.unwrap_or_default(),
        })
    }

    pub(crate) fn to_names(&self) -> Vec<Name> {
        let outer = self.outer.as_deref().unwrap_or_default().iter().cloned();
        outer.chain(self.last.map(Name::from)).collect()
    }

    /// It is free of cost for a path that came from [`Self::of`], or is empty.
    #[inline]
    pub(crate) fn join(&self, node: &'static str) -> Self {
        let outer = match self.last {
            None => self.outer.clone(),
            Some(_) => Some(self.to_names().into()),
        };
        Self {
            outer,
            last: Some(node),
        }
    }
}

impl PartialEq for NodePath {
    fn eq(&self, other: &Self) -> bool {
        self.nodes().eq(other.nodes())
    }
}

impl Eq for NodePath {}

impl Hash for NodePath {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.to_names().hash(hasher);
    }
}

impl fmt::Display for NodePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.to_names().join("/"))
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
    /// The id of the run of the subgraph that this task visits under the key `visit`.
    pub(crate) fn visit_id(self, visit: &str) -> u64 {
        derive(self.0, hash_text(visit))
    }

    /// The task at place `index` of step `step`, in the run or subgraph visit `scope`.
    #[inline]
    pub(crate) fn derive(scope: u64, step: i64, index: usize) -> Self {
        Self(derive(derive(scope, step as u64), index as u64))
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
#[derive(Clone)]
pub struct Origin(pub(crate) Arc<OriginData>);

/// It is behind a pointer because every event has one, and events are moved often.
#[derive(Clone)]
pub(crate) struct OriginData {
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
        self.0.task == other.0.task && self.0.step == other.0.step && self.0.path == other.0.path
    }
}

impl Eq for Origin {}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.task.hash(hasher);
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Origin")
            .field("path", self.path())
            .field("task", &self.task_id())
            .field("step", &self.step())
            .field("tool_calls", &self.tool_call_ids())
            .finish()
    }
}

impl Origin {
    pub(crate) fn to_stored(&self) -> StoredOrigin {
        StoredOrigin {
            nodes: self.0.path.to_names(),
            task: self.0.task.0,
            step: self.0.step,
            tool_calls: self.0.tool_calls.ids().to_vec(),
        }
    }

    pub(crate) fn from_stored(stored: StoredOrigin) -> Self {
        Self(Arc::new(OriginData {
            path: NodePath::of(stored.nodes),
            task: TaskId(stored.task),
            step: stored.step,
            tool_calls: ToolCalls(Some(stored.tool_calls.into())),
            is_silent: false,
            subgraph: None,
        }))
    }

    /// The subgraph nodes that lead to the task's node, and then that node.
    pub fn path(&self) -> &NodePath {
        &self.0.path
    }

    /// Tells apart the tasks of one worker.
    pub fn task_id(&self) -> TaskId {
        self.0.task
    }

    /// The step in the task's own graph, numbered like the checkpoint that it leads to.
    pub fn step(&self) -> i64 {
        self.0.step
    }

    /// The ids of the tool calls that the event happened in, outermost first. For the tokens of an
    /// agent that a tool runs, that is the one call of that tool.
    pub fn tool_call_ids(&self) -> &[String] {
        self.0.tool_calls.ids()
    }
}
