//! The types behind a node, as far as loading needs them to check what a thread has stored for it.

use std::{any::Any, sync::Arc};

use super::topology::Topology;
use crate::{
    error::Error,
    storage::record::{StoredTask, journal::Visit},
    util::codec::Blob,
};

pub(crate) type AnyState = Arc<dyn Any + Send + Sync>;
pub(crate) type FitPayload = fn(&mut StoredTask) -> Result<(), Error>;

#[derive(Default)]
pub struct NodeTypes<'a> {
    /// For a worker, checks and converts a stored payload.
    pub(crate) payload: Option<FitPayload>,
    pub(crate) subgraph: Option<SubgraphTypes<'a>>,
    /// For a [`Node`](super::node::Node), its `revise_stand_in`.
    pub(crate) revise_stand_in: Option<fn(&mut dyn Any, &str)>,
    #[cfg(feature = "from-langgraph")]
    pub(crate) runs_tool_calls: bool,
}

pub(crate) struct SubgraphTypes<'a> {
    pub(crate) graph: &'a dyn GraphTypes,
    /// Whether it starts from an input, and not from its parent's state.
    pub(crate) takes_input: bool,
    /// Whether an `#[output]` stands between its writes and its parent. If none does, both graphs
    /// have the same state.
    pub(crate) has_output: bool,
    /// Fits a visit to the subgraph's state, and returns that state. It is given the parent's if it
    /// shares it.
    pub(crate) fit_state: fn(&mut Visit, Option<AnyState>) -> Result<AnyState, Error>,
    /// Encodes what `fit_state` has given.
    pub(crate) encode_state: fn(&AnyState) -> Result<Blob, Error>,
    pub(crate) check_exit: fn(&Blob) -> Result<(), Error>,
    #[cfg(feature = "from-langgraph")]
    pub(crate) blank_state: fn() -> Box<dyn super::erased::ErasedState>,
}

/// A graph's tables and the checks for its nodes' stored values, with all its types erased.
pub(crate) trait GraphTypes: Send + Sync {
    fn tables(&self) -> &'static Topology;
    fn types_of(&self, node: usize) -> NodeTypes<'_>;
}
