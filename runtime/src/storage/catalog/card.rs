//! A thread's card: whose the thread is, its metadata, its place in the lists, and its next timer.
//!
//! A call writes the card *before* the commit that the card speaks of, while it holds the thread.
//! After a crash in between, the card only makes a list or a worker look at the thread in vain.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::tags;
use crate::{
    error::{Error, ErrorKind},
    limits::{MAX_THREAD_METADATA_BYTES, MAX_THREAD_METADATA_KEYS},
    storage::{
        checkpoint::{Status, ThreadId},
        record::metadata,
    },
    util::clock,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Card {
    /// The name of the app that has taken the thread.
    pub(crate) name: Option<String>,
    /// The graph whose workers fire the thread's timers.
    pub(crate) graph: String,
    /// A JSON object.
    pub(crate) metadata: Option<String>,
    /// When a call of a named app last left the thread.
    pub(crate) active_micros: u64,
    /// The status that it left the thread in. `Running` means that only the head can tell, so the
    /// lists of every status look at such a thread.
    pub(crate) status: Status,
    /// No timer of the thread is due before this.
    pub(crate) wake_ms: Option<u64>,
    /// Present while the thread is being deleted. From then on, a card without a thread is swept.
    pub(crate) expires_ms: Option<u64>,
}

impl Card {
    pub(crate) fn new() -> Self {
        Self {
            name: None,
            graph: String::new(),
            metadata: None,
            active_micros: clock::to_micros(SystemTime::now()),
            status: Status::Running,
            wake_ms: None,
            expires_ms: None,
        }
    }

    /// The card of a thread whose head has this status.
    pub(crate) fn with_status(mut self, status: Status) -> Self {
        self.status = if status.is_claimed() {
            Status::Running
        } else {
            status
        };
        self
    }

    pub(crate) fn key(thread: &ThreadId) -> String {
        tags::of_thread(tags::CARDS, thread)
    }

    pub(super) fn tags(&self, thread: &ThreadId) -> Vec<String> {
        let mut lists = Vec::new();
        if let Some(name) = &self.name {
            lists.push(tags::threads_of(name));
            lists.push(tags::threads_in(name, self.status));
        }
        for (key, value) in &self.decoded_metadata() {
            lists.extend(tags::threads_with(key, value));
        }
        let place = tags::thread_place(self.active_micros, thread);
        let mut all: Vec<_> = lists
            .iter()
            .map(|list| [list.as_str(), &place].concat())
            .collect();

        let key = Self::key(thread);
        if let Some(wake_ms) = self.wake_ms {
            // The time 0 is kept for cancellations.
            let time = tags::number(wake_ms.max(1));
            all.push(format!(
                "{}{time}{}",
                tags::due(&self.graph),
                tags::text(thread.as_str())
            ));
        }
        if let Some(expires_ms) = self.expires_ms {
            all.push(format!(
                "{}{}{key}",
                tags::EXPIRIES,
                tags::number(expires_ms)
            ));
        }
        all.push(key);
        all.sort();
        all.dedup();
        all
    }

    pub(crate) fn decoded_metadata(&self) -> Map<String, Value> {
        metadata::of_user(self.metadata.as_deref())
    }

    /// Refuses metadata that no card could hold.
    pub(crate) fn check_metadata(metadata: &Map<String, Value>) -> Result<(), Error> {
        Self::new().merge_metadata(metadata)
    }

    /// Sets the keys of `changes`, and removes those whose value is null.
    pub(crate) fn merge_metadata(&mut self, changes: &Map<String, Value>) -> Result<(), Error> {
        metadata::check(changes)?;
        let mut merged = self.decoded_metadata();
        merged.extend(changes.clone());
        merged.retain(|_, value| !value.is_null());
        let encoded = metadata::encode(&merged);
        let keys = merged.len();
        let bytes = encoded.as_ref().map_or(0, String::len);
        if keys > MAX_THREAD_METADATA_KEYS || bytes > MAX_THREAD_METADATA_BYTES {
            let message = format!(
                "its metadata would have {keys} keys and {bytes} bytes, and the limits are \
                 {MAX_THREAD_METADATA_KEYS} and {MAX_THREAD_METADATA_BYTES}; keep the rest in the \
                 state or in the store"
            );
            return Err(Error::new(ErrorKind::Encode, message));
        }
        self.metadata = encoded;
        Ok(())
    }

    /// Has a worker look at the thread at `due_ms` at the latest.
    pub(crate) fn wake_by(&mut self, due_ms: Option<u64>) {
        self.wake_ms = [self.wake_ms, due_ms].into_iter().flatten().min();
    }
}
