//! What a call does to its thread.

use super::jump::{Onward, refuse_workers, start_without_input};
use crate::{
    engine::{ctx::answer::Answer, graph::topology::Topology},
    error::Error,
    state::GraphState,
};

#[derive(Clone)]
pub(crate) enum Action<S: GraphState> {
    Input {
        input: S::Update,
        refuse_if_paused: bool,
        /// The checkpoint to start from, in place of the newest.
        at: Option<u64>,
    },
    Resume(Vec<Answer>),
    Recover,
    /// Resumes for somebody who has seen no pause, and so passes no breakpoint.
    GoOn,
    /// Runs again from the checkpoint with this id.
    Replay(u64),
    Update {
        update: S::Update,
        onward: Onward,
        at: Option<u64>,
    },
}

impl<S: GraphState> Action<S> {
    pub(super) fn resumes(&self) -> bool {
        matches!(self, Self::Resume(_) | Self::Recover | Self::GoOn)
    }

    /// Whether it resumes, and brings nothing new.
    pub(super) fn only_resumes(&self) -> bool {
        self.resumes() && !matches!(self, Self::Resume(answers) if !answers.is_empty())
    }

    /// Refuses a `start_at` or a `go_to` that cannot be followed. That does not depend on the
    /// thread, so the call need not wait for it first.
    pub(super) fn check_jump(&self, topology: &Topology, start_at: &[usize]) -> Result<(), Error> {
        match self {
            Self::Input { .. } => refuse_workers(start_at, topology),
            Self::Update { onward, .. } => onward.check(topology),
            _ if start_at.is_empty() => Ok(()),
            _ => Err(start_without_input()),
        }
    }
}
