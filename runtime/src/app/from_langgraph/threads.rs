//! The options of an import of threads.

use std::{fmt, sync::Arc};

use serde_json::{Map, Value};

use super::{
    mapping::{Mapped, QuestionType},
    pass::Pass,
    report::ImportReport,
    tables::SourceThread,
};
use crate::{
    engine::ctx::question::Question,
    error::{Error, NodeError},
    util::future::BoxFuture,
};

/// An import of one graph's threads, from [`LangGraphDb::threads_into`](super::LangGraphDb::threads_into).
/// Await it for its report.
///
/// Fields and nodes are named as LangGraph has them, and a name stands for itself at any depth. Each
/// thread is stored whole or not at all, and one that fails does not end the pass.
///
/// For a field or a node that you no longer have, use `#[removed]` on the state or on the graph, or
/// [`drop_field`](Self::drop_field) for a field. [The module](crate::from_langgraph) says how
/// values are read, and what does not carry over.
///
/// A thread that an earlier import has stored is skipped. If it has since gone on in LangGraph it is
/// stored anew, unless it has gone on here too, which is a [`Problem`](super::Problem).
///
/// # Errors
/// If either database is down. [`ErrorKind::InvalidImport`](crate::ErrorKind::InvalidImport), before
/// anything is stored, if an option is about a field or a node that the graph does not have.
#[derive(Clone)]
#[must_use = "an import does nothing until it is awaited"]
pub struct ThreadImport(pub(super) Pass);

impl ThreadImport {
    /// Converts and checks every thread, and stores nothing.
    pub fn dry_run(mut self) -> Self {
        self.0.is_dry = true;
        self
    }

    /// Also replaces the threads that an earlier import has stored, as after a correction of the
    /// options. A thread that has gone on here still stays.
    pub fn redo(mut self) -> Self {
        self.0.is_redo = true;
        self
    }

    /// Calls `show` after each thread of the source, with the report so far.
    pub fn on_progress(mut self, show: impl Fn(&ImportReport) + Send + Sync + 'static) -> Self {
        self.0.on_progress = Arc::new(show);
        self
    }

    /// Stores each thread under the id that `id_for` gives, and not under its own. It must give the
    /// same in every run of the import.
    pub fn map_id(
        mut self,
        id_for: impl Fn(&SourceThread) -> String + Send + Sync + 'static,
    ) -> Self {
        self.0.id_for = Arc::new(id_for);
        self
    }

    /// Gives each thread this [metadata](crate::Thread::set_metadata), by which lists find it.
    pub fn thread_metadata<K: Into<String>, V: Into<Value>, I: IntoIterator<Item = (K, V)>>(
        mut self,
        metadata_for: impl Fn(&SourceThread) -> I + Send + Sync + 'static,
    ) -> Self {
        let entry = |(key, value): (K, V)| (key.into(), value.into());
        self.0.metadata_for =
            Arc::new(move |thread| Map::from_iter(metadata_for(thread).into_iter().map(entry)));
        self
    }

    /// The field `theirs` is stored as `ours` here.
    pub fn rename_field(mut self, theirs: &str, ours: &str) -> Self {
        self.0.mapping.fields.insert(theirs.into(), ours.into());
        self
    }

    /// Leaves a field's values behind.
    pub fn drop_field(mut self, theirs: &str) -> Self {
        self.0.mapping.dropped_fields.insert(theirs.into());
        self
    }

    /// The node `theirs` is called `ours` here.
    pub fn rename_node(mut self, theirs: &str, ours: &str) -> Self {
        self.0.mapping.nodes.insert(theirs.into(), ours.into());
        self
    }

    /// Leaves behind what an unfinished task of this node has done so far: its subgraph's steps, its
    /// question, its answers and the results of its `@task`s. A resume runs it from its start.
    pub fn restart_node(mut self, theirs: &str) -> Self {
        self.0.mapping.restarted_nodes.insert(theirs.into());
        self
    }

    /// The node asks a `Q`. For a node that asks several questions, call this for each in their order.
    /// The last type also stands for any further ones.
    ///
    /// An interrupt's value is read as the `Q`, and an answer as its `Answer`. A text is read as an
    /// [`AskText`](crate::AskText) or an [`AskYesNo`](crate::AskYesNo).
    pub fn question<Q: Question>(mut self, node: &str) -> Self {
        let types = self.0.mapping.questions.entry(node.into()).or_default();
        types.push(QuestionType::of::<Q>());
        self
    }

    fn map(
        mut self,
        mapped: Mapped,
        name: &str,
        convert: impl Fn(Value) -> Result<Value, NodeError> + Send + Sync + 'static,
    ) -> Self {
        self.0
            .mapping
            .functions
            .insert((mapped, name.into()), Arc::new(convert));
        self
    }

    /// Converts a field before it is read as its type. `convert` gets each value that the field has
    /// had, and what nodes have written to it.
    pub fn map_field(
        self,
        theirs: &str,
        convert: impl Fn(Value) -> Result<Value, NodeError> + Send + Sync + 'static,
    ) -> Self {
        self.map(Mapped::Field, theirs, convert)
    }

    /// Converts what a `Send` has given the node.
    pub fn map_payload(
        self,
        node: &str,
        convert: impl Fn(Value) -> Result<Value, NodeError> + Send + Sync + 'static,
    ) -> Self {
        self.map(Mapped::Payload, node, convert)
    }

    /// Converts the value of the node's open interrupt.
    pub fn map_question(
        self,
        node: &str,
        convert: impl Fn(Value) -> Result<Value, NodeError> + Send + Sync + 'static,
    ) -> Self {
        self.map(Mapped::Question, node, convert)
    }

    /// Converts each answer that the node has had.
    pub fn map_answer(
        self,
        node: &str,
        convert: impl Fn(Value) -> Result<Value, NodeError> + Send + Sync + 'static,
    ) -> Self {
        self.map(Mapped::Answer, node, convert)
    }
}

impl IntoFuture for ThreadImport {
    type Output = Result<ImportReport, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.0.run())
    }
}

impl fmt::Debug for ThreadImport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadImport")
            .field("graph", &self.0.wiring.topology.name)
            .finish_non_exhaustive()
    }
}
