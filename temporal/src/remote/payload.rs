//! Carries a task's input, result or error: through Temporal if it may, and else through the store.

use std::time::Duration;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use stategraph::{limits::MAX_ITEM_BYTES, store::StoreHandle};
use uuid::Uuid;

use crate::error::{Error, ErrorKind};

/// Bytes of JSON in a remote task's input or result, above which it goes through the
/// [store](crate::Temporal::with_store).
pub const MAX_INLINE_BYTES: usize = 256 << 10;

/// Bytes of JSON in a remote task's input or result.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;

/// An item holds a part as a JSON string, in which it may be twice as long.
const PART_BYTES: usize = MAX_ITEM_BYTES / 4;
const NAMESPACE: &str = "stategraph-temporal";

/// What Temporal is given for a JSON text. This is a stored format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Payload {
    Inline(String),
    /// Its parts are the items `key/0`, `key/1` and so on.
    Stored {
        key: String,
        parts: usize,
    },
}

#[derive(Clone)]
pub(crate) struct Payloads {
    pub(crate) store: Option<StoreHandle>,
    pub(crate) ttl: Duration,
}

impl Default for Payloads {
    fn default() -> Self {
        Self {
            store: None,
            ttl: Duration::from_hours(7 * 24),
        }
    }
}

impl Payloads {
    pub(crate) fn are_encrypted(&self) -> bool {
        self.store.as_ref().is_some_and(StoreHandle::is_encrypted)
    }

    pub(crate) async fn pack(&self, json: String) -> Result<Payload, Error> {
        if json.len() <= MAX_INLINE_BYTES && !self.are_encrypted() {
            return Ok(Payload::Inline(json));
        }
        if json.len() > MAX_PAYLOAD_BYTES {
            let message = format!(
                "a payload has {} bytes, and the limit is {MAX_PAYLOAD_BYTES}; keep it in a file or \
                 a bucket, and send its address",
                json.len()
            );
            return Err(Error::new(ErrorKind::Payload, message));
        }
        let store = self.store()?;
        // A new key each time, so that a late attempt cannot write into what is being read.
        let key = Uuid::new_v4().simple().to_string();
        let mut rest = json.as_str();
        let mut parts = 0;
        while !rest.is_empty() {
            let (part, later) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
            let put = store.put([NAMESPACE], format!("{key}/{parts}"), part);
            put.unindexed()
                .ttl(self.ttl)
                .await
                .map_err(Error::storage)?;
            rest = later;
            parts += 1;
        }
        Ok(Payload::Stored { key, parts })
    }

    /// Returns `None` if the store does not have it.
    pub(crate) async fn unpack(&self, payload: Payload) -> Result<Option<String>, Error> {
        let (key, parts) = match payload {
            Payload::Inline(json) => return Ok(Some(json)),
            Payload::Stored { key, parts } => (key, parts),
        };
        let store = self.store()?;
        let mut json = String::new();
        for number in 0..parts {
            let part = store.get::<String>([NAMESPACE], format!("{key}/{number}"));
            match part.await.map_err(Error::storage)? {
                Some(part) => json.push_str(&part),
                None => return Ok(None),
            }
        }
        Ok(Some(json))
    }

    fn store(&self) -> Result<&StoreHandle, Error> {
        self.store.as_ref().ok_or_else(|| {
            let message = format!(
                "a payload that is encrypted or has more than {MAX_INLINE_BYTES} bytes goes through \
                 a store; give the same one to the task's callers and workers, with \
                 `Temporal::with_store`"
            );
            Error::new(ErrorKind::Payload, message)
        })
    }
}

/// The keys of maps are sorted, so that equal inputs give one text and so find the same task.
pub(crate) fn encode(what: &str, value: &impl Serialize) -> Result<String, Error> {
    let refused = || Error::new(ErrorKind::Payload, format!("JSON cannot hold {what}"));
    let mut json = serde_json::to_value(value).map_err(|cause| refused().caused_by(cause))?;
    // serde_json writes such a number as null, which an `Option` would read without complaint.
    if rmpv::ext::to_value(value).is_ok_and(|tree| !is_finite(&tree)) {
        return Err(refused().caused_by("it has a number that is infinite or NaN"));
    }
    json.sort_all_objects();
    Ok(json.to_string())
}

fn is_finite(tree: &rmpv::Value) -> bool {
    match tree {
        rmpv::Value::Array(items) => items.iter().all(is_finite),
        rmpv::Value::Map(entries) => entries.iter().all(|(_, value)| is_finite(value)),
        other => other.as_f64().is_none_or(f64::is_finite),
    }
}

pub(crate) fn decode<T: DeserializeOwned>(what: &str, json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|cause| {
        let message = format!("{what} does not fit its type; declare the task alike on both sides");
        Error::new(ErrorKind::Payload, message).caused_by(cause)
    })
}
