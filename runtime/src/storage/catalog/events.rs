//! The events that a run keeps because its log does not have them, and the numbers of all events.

use std::{fmt, num::ParseIntError, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::tags;
use crate::{
    storage::{
        checkpoint::ThreadId,
        record::{Name, call::StoredError},
    },
    util::codec::Blob,
};

/// The number of an event within its run, for [`Follow::after`](crate::stream::Follow::after). Later
/// events have greater numbers, with gaps between them, and an event has the same for every
/// follower. It displays, parses and serializes as text, because JavaScript would round it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(pub(crate) u64);

impl EventId {
    /// The events that were kept after a record come after those that the record itself gives.
    const FIRST_KEPT: u32 = 1 << 31;

    /// The event with this `index` among those that the record gives.
    pub(crate) fn derived(record: u64, index: u32) -> Self {
        Self(record << 32 | u64::from(index))
    }

    /// The `count`th event that a call has kept, which happened after `record` was stored.
    pub(crate) fn kept(record: u64, count: u32) -> Self {
        Self::derived(
            record,
            Self::FIRST_KEPT.saturating_add(count).min(u32::MAX - 1),
        )
    }

    /// The event that ends a run whose last record is this.
    pub(crate) fn last(record: u64) -> Self {
        Self::derived(record, u32::MAX)
    }

    pub(crate) fn record(self) -> u64 {
        self.0 >> 32
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<EventId> for u64 {
    fn from(id: EventId) -> Self {
        id.0
    }
}

impl FromStr for EventId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

impl Serialize for EventId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for EventId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(de::Error::custom)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EventBatch {
    /// The position of its run.
    pub(crate) run: u64,
    /// Every kept event up to this number is in this batch or an earlier one. So a batch without
    /// events still lets followers go on to the next step.
    pub(crate) through: u64,
    pub(crate) events: Vec<KeptEvent>,
}

impl EventBatch {
    pub(super) fn key(&self, thread: &ThreadId) -> String {
        tags::events_of(thread, self.run) + &tags::number(self.through)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeptEvent {
    pub(crate) number: u64,
    /// For an event of a subgraph's executor, the tasks that lead to that graph.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) ancestors: Vec<StoredOrigin>,
    /// The task that it came from. Only `values` has none.
    pub(crate) origin: Option<StoredOrigin>,
    pub(crate) content: KeptContent,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredOrigin {
    pub(crate) nodes: Vec<Name>,
    pub(crate) task: u64,
    pub(crate) step: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tool_calls: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KeptContent {
    Message { value: Blob },
    Custom { value: Blob },
    Usage { model: String, value: Blob },
    Task { phase: StoredPhase },
    // An export takes a field named `update` or `values` for a user's value, so no variant is.
    Updated { update: Blob, is_repeat: bool },
    State { values: Blob },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StoredPhase {
    Started,
    Finished,
    Paused,
    Failed(StoredError),
}

impl KeptEvent {
    /// About how many bytes it takes.
    pub(crate) fn size(&self) -> usize {
        let value = match &self.content {
            KeptContent::Message { value }
            | KeptContent::Custom { value }
            | KeptContent::Usage { value, .. }
            | KeptContent::Updated { update: value, .. }
            | KeptContent::State { values: value } => value.0.len(),
            KeptContent::Task { .. } => 0,
        };
        value + 128 * (1 + self.ancestors.len())
    }
}
