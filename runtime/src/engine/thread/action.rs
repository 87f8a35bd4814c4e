//! What a call does to its thread.

use super::jump::{Onward, refuse_workers, start_without_input};
use crate::{
    engine::{ctx::answer::Answer, graph::topology::Topology},
    error::Error,
    state::GraphState,
    storage::record::{StoredTask, call::RunKind},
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
    /// Resumes, after it has changed the state or what is due.
    Amend(Box<Amendment<S>>),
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

/// Unlike an update, this keeps the begun step with its questions, and it is part of a run.
#[derive(Clone)]
pub(crate) struct Amendment<S: GraphState> {
    pub(crate) update: S::Update,
    /// These run beside the tasks that are due.
    pub(crate) tasks: Vec<StoredTask>,
    /// Drops all that is due instead.
    pub(crate) goes_to_end: bool,
    /// The checkpoint to start from, if that is not the newest.
    pub(crate) at: Option<u64>,
    pub(crate) answers: Vec<Answer>,
}

/// What an [`Action`] means, without the types of what it brings.
#[derive(Clone, Copy)]
pub(super) struct Intent {
    pub(super) kind: RunKind,
    pub(super) resumes: bool,
    /// Whether it resumes, and brings nothing new.
    pub(super) only_resumes: bool,
    pub(super) is_input: bool,
    /// Whether it would pass a breakpoint at which the thread has paused.
    pub(super) passes_pause: bool,
}

impl<S: GraphState> Action<S> {
    pub(super) fn intent(&self) -> Intent {
        let kind = match self {
            Self::Input { .. } | Self::Update { .. } => RunKind::Input,
            Self::Resume(_) | Self::Amend(_) | Self::GoOn => RunKind::Resume,
            Self::Recover => RunKind::Recovery,
            Self::Replay(_) => RunKind::Replay,
        };
        let only_resumes = match self {
            Self::Resume(answers) => answers.is_empty(),
            _ => matches!(self, Self::Recover | Self::GoOn),
        };
        Intent {
            kind,
            resumes: self.resumes(),
            only_resumes,
            is_input: matches!(self, Self::Input { .. }),
            passes_pause: matches!(self, Self::Resume(_) | Self::Update { at: None, .. }),
        }
    }

    pub(super) fn resumes(&self) -> bool {
        match self {
            Self::Amend(amendment) => !amendment.goes_to_end && amendment.at.is_none(),
            _ => matches!(self, Self::Resume(_) | Self::Recover | Self::GoOn),
        }
    }

    pub(super) fn answers(&self) -> &[Answer] {
        match self {
            Self::Resume(answers) => answers,
            Self::Amend(amendment) => &amendment.answers,
            _ => &[],
        }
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
