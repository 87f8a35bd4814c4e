//! The kinds of event that a stream can carry.

use std::{
    fmt,
    ops::{BitOr, BitOrAssign},
};

/// Which events a stream carries; combine them with `|`. How the run ended, unfilled joins and
/// dropped questions are always reported.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StreamMode(pub(crate) u32);

// A run that keeps events stores these bits.
impl StreamMode {
    /// The whole state: at the start, and after each step.
    pub const VALUES: Self = Self(1);
    /// What each task wrote.
    pub const UPDATES: Self = Self(1 << 1);
    /// Messages piece by piece as models write them, and whole if a node wrote them at once. From
    /// any depth.
    ///
    /// A node that is `#[silent]` sends neither its pieces nor the messages that it writes.
    /// [`silenced`](crate::stream::silenced) keeps the pieces of a single call out.
    pub const MESSAGES: Self = Self(1 << 2);
    /// The values that nodes [`emit`](crate::Ctx::emit). From any depth.
    pub const CUSTOM: Self = Self(1 << 3);
    /// The start and the end of each task.
    pub const TASKS: Self = Self(1 << 4);
    /// Each checkpoint that the thread gains.
    pub const CHECKPOINTS: Self = Self(1 << 5);
    /// The chosen values, updates and tasks from inside subgraphs too.
    pub const SUBGRAPHS: Self = Self(1 << 6);
    /// The tokens of each call to a model, once it has ended. From any depth.
    pub const USAGE: Self = Self(1 << 7);

    /// What a stream must ask for to get this mode's events from the root graph, or from a
    /// subgraph.
    #[inline]
    pub(crate) fn needed_at(self, is_root: bool) -> Self {
        if is_root {
            self
        } else {
            self | Self::SUBGRAPHS
        }
    }

    /// Whether all of `modes` are chosen.
    pub fn contains(self, modes: Self) -> bool {
        self.0 & modes.0 == modes.0
    }

    /// Those of these modes whose events the log does not give.
    pub(crate) fn beyond_the_log(self) -> Self {
        let mut derived = Self::CHECKPOINTS;
        if !self.contains(Self::SUBGRAPHS) {
            derived |= Self::VALUES | Self::UPDATES;
        }
        self.without(derived)
    }

    pub(super) fn without(self, modes: Self) -> Self {
        Self(self.0 & !modes.0)
    }
}

impl BitOr for StreamMode {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for StreamMode {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl fmt::Debug for StreamMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = [
            (Self::VALUES, "VALUES"),
            (Self::UPDATES, "UPDATES"),
            (Self::MESSAGES, "MESSAGES"),
            (Self::CUSTOM, "CUSTOM"),
            (Self::TASKS, "TASKS"),
            (Self::CHECKPOINTS, "CHECKPOINTS"),
            (Self::SUBGRAPHS, "SUBGRAPHS"),
            (Self::USAGE, "USAGE"),
        ];
        let chosen: Vec<_> = all
            .into_iter()
            .filter_map(|(mode, name)| self.contains(mode).then_some(name))
            .collect();
        f.write_str(&chosen.join(" | "))
    }
}
