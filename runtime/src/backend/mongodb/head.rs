//! A thread's head document. This is a stored format.
//!
//! | Field | Holds |
//! |---|---|
//! | `_id` | The thread's id. Strings compare by their bytes, NUL included. |
//! | `incarnation`, `epoch`, `sequence`, `first`, `base`, `status`, `lease`, `updated` | The [`StoredHead`] |
//! | `log` | A random id that all chunks of this incarnation carry |
//! | `segment` | The id of the latest segment, if there is one |
//! | `tail`, `tail_bytes` | The records after that segment, and their weight |
//! | `drafts`, `trash`, `untidy` | See `drafts`. A document with only these is vacant, and reads as no thread. |

use mongodb::bson::{Document, doc, oid::ObjectId};

use super::{
    fault::MongoError,
    values::{number, take_byte_strings, time},
};
use crate::{
    backend::convert::signed,
    storage::checkpoint::{Head, Status, StoredHead, ThreadId, Version},
};

pub(super) fn version_fields(version: Version) -> Document {
    doc! {
        "incarnation": signed(version.incarnation),
        "epoch": signed(version.epoch),
        "sequence": signed(version.sequence),
    }
}

/// A filter for the head at this version, or for a vacant one.
pub(super) fn at(thread: &ThreadId, version: Option<Version>) -> Document {
    let mut filter = match version {
        Some(version) => version_fields(version),
        None => doc! { "incarnation": { "$exists": false } },
    };
    filter.insert("_id", thread.as_str());
    filter
}

/// An expression for whether the lease has run out.
pub(super) fn lapsed() -> Document {
    doc! { "$lte": ["$lease", "$$NOW"] }
}

/// The projection that [`head`] reads.
pub(super) fn head_fields() -> Document {
    doc! {
        "incarnation": 1, "epoch": 1, "sequence": 1, "first": 1, "base": 1, "status": 1,
        "updated": 1, "lease": 1, "now": "$$NOW",
    }
}

/// The head's version, or `None` if the head is vacant.
pub(super) fn version(document: &Document) -> Result<Option<Version>, MongoError> {
    if !document.contains_key("incarnation") {
        return Ok(None);
    }
    let field = |name| number(document, name).ok_or(MongoError::Damaged);
    Ok(Some(Version {
        incarnation: field("incarnation")?,
        epoch: field("epoch")?,
        sequence: field("sequence")?,
    }))
}

pub(super) fn head(document: &Document) -> Result<Option<Head>, MongoError> {
    let Some(version) = version(document)? else {
        return Ok(None);
    };
    let parse = || {
        let head = StoredHead {
            version,
            first: number(document, "first")?,
            base: number(document, "base")?,
            status: Status::from_name(document.get_str("status").ok()?)?,
            updated_at: time(document, "updated")?,
            lease_ends_at: time(document, "lease")?,
        };
        Some(head.as_of(time(document, "now")?))
    };
    parse().map(Some).ok_or(MongoError::Damaged)
}

/// Where a thread's records are: those from `first` to `sealed` in the chain of segments that ends
/// with `segment`, and the rest in `tail`.
pub(super) struct LogLayout {
    pub(super) id: ObjectId,
    pub(super) first: u64,
    pub(super) segment: Option<ObjectId>,
    /// The number of the last record before the tail.
    pub(super) sealed: u64,
    pub(super) tail: Vec<Vec<u8>>,
}

impl LogLayout {
    pub(super) fn empty(id: ObjectId, first: u64) -> Self {
        Self {
            id,
            first,
            segment: None,
            sealed: first.saturating_sub(1),
            tail: Vec::new(),
        }
    }

    pub(super) fn parse(mut document: Document) -> Result<Self, MongoError> {
        let mut parse = || {
            let tail = take_byte_strings(&mut document, "tail")?;
            Some(Self {
                id: document.get_object_id("log").ok()?,
                first: number(&document, "first")?,
                segment: document.get_object_id("segment").ok(),
                sealed: number(&document, "sequence")?.checked_sub(tail.len() as u64)?,
                tail,
            })
        };
        parse().ok_or(MongoError::Damaged)
    }
}
