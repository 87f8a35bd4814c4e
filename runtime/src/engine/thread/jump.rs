//! The nodes that a caller chooses with `start_at` and `go_to`, and the choices that are refused.
//!
//! Such a jump is stored as one checkpoint, an update whose due tasks are the chosen nodes. No
//! checkpoint announces its input, because a replay of that one would route from `START`.

use crate::{
    engine::graph::topology::Topology,
    error::{Error, ErrorKind},
};

/// Where an update was told that the run goes on. At most one of the fields may be set.
#[derive(Clone, Default)]
pub(crate) struct Onward {
    pub(crate) as_node: Option<usize>,
    pub(crate) go_to: Vec<usize>,
    pub(crate) goes_to_end: bool,
}

impl Onward {
    /// Whether the update follows no node's edges.
    pub(super) fn is_jump(&self) -> bool {
        self.goes_to_end || !self.go_to.is_empty()
    }

    pub(super) fn check(&self, topology: &Topology) -> Result<(), Error> {
        let is_mixed = self.as_node.is_some() && self.is_jump();
        let ends_and_goes_on = self.goes_to_end && !self.go_to.is_empty();
        if is_mixed || ends_and_goes_on {
            let message = "`as_node`, `go_to` and `go_to_end` each say where the run goes on; \
                           give the update only one of them";
            return Err(Error::new(ErrorKind::AmbiguousUpdate, message));
        }
        refuse_workers(&self.go_to, topology)
    }
}

/// A worker cannot run without a payload, and only the edges into it know that payload's type.
pub(super) fn refuse_workers(nodes: &[usize], topology: &Topology) -> Result<(), Error> {
    let Some(&worker) = nodes.iter().find(|&&node| topology.nodes[node].worker) else {
        return Ok(());
    };
    let message = "it is a worker, and has no payload to start with; choose the node that sends it \
                   one";
    Err(Error::new(ErrorKind::InvalidStart, message).in_node(topology.name_of(worker)))
}

pub(super) fn start_without_input() -> Error {
    let message = "`start_at` is for `invoke`, and this call goes on from a checkpoint; to choose \
                   its next node, first await `update(..).go_to(node)`";
    Error::new(ErrorKind::InvalidStart, message)
}
