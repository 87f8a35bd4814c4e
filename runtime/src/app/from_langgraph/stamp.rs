//! Tells a thread that an import has left from one that has moved on, and stores a thread whole.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{Catalog, card::Card, unless_unsupported},
        checkpoint::{Committed, Head, Replace, ThreadId},
        log::pages::RecordPages,
        record::{Checkpoint, DecodedRecord, call::CallHeader},
    },
    util::clock::to_micros,
};

/// The key of the first checkpoint's metadata that holds the stamp.
const KEY: &str = "stategraph.langgraph";

/// What an imported thread was made from. This is a stored format.
#[derive(Serialize, Deserialize)]
pub(super) struct Stamp {
    pub(super) thread: String,
    pub(super) fingerprint: String,
    /// How many records the import has stored.
    pub(super) records: u64,
}

/// What the destination has under a thread's id.
pub(super) enum Found {
    /// Nothing, or only what an earlier import has stored.
    Replaceable(Option<Head>),
    /// The thread as LangGraph has it, whatever has happened to it here since.
    Imported,
}

impl Stamp {
    pub(super) fn add_to(&self, first: &mut Checkpoint, header: &CallHeader) {
        let mut metadata = first.decoded_metadata();
        metadata.insert(KEY.into(), json!(self));
        first.metadata = header.store_with(&metadata);
    }

    async fn of(catalog: &Catalog, thread: &ThreadId, head: Head) -> Result<Option<Self>, Error> {
        let mut pages = RecordPages::new(thread, head).beginning_small();
        let records = pages.forward(&*catalog.db).await?;
        let first = records.first().filter(|first| first.sequence == 1);
        let first = first.map(DecodedRecord::decode).transpose()?;
        let stamp = first
            .and_then(DecodedRecord::into_root_checkpoint)
            .and_then(|first| first.decoded_metadata().remove(KEY));
        Ok(stamp.and_then(|stamp| Self::deserialize(stamp).ok()))
    }
}

fn exists(why: &str) -> Error {
    let message =
        format!("{why}, so it was left as it is; to import it, delete it here or use `map_id`");
    Error::new(ErrorKind::ThreadExists, message)
}

pub(super) fn taken(id: &str) -> Error {
    let message = format!(
        "another of LangGraph's threads has the id {id:?} here; `map_id` must give each its own"
    );
    Error::new(ErrorKind::ThreadExists, message)
}

/// A fingerprint begins with the id of the newest checkpoint, and those ids grow with time.
fn newest_checkpoint(fingerprint: &str) -> Option<&str> {
    fingerprint.split(' ').next()
}

/// `source` is the thread's id in LangGraph, and `fingerprint` that of its data there.
/// `is_redo` says to replace whatever an import has stored, unless the thread has gone on here.
pub(super) async fn look(
    catalog: &Catalog,
    thread: &ThreadId,
    source: &str,
    fingerprint: &str,
    is_redo: bool,
) -> Result<Found, Error> {
    let head = catalog.db.head(thread).await?;
    let mut is_untouched = true;
    if let Some(head) = head.filter(|head| head.version.sequence > 0) {
        let Some(stamp) = Stamp::of(catalog, thread, head).await? else {
            return Err(exists(
                "a thread with its id is here, which no import has stored or which was pruned since",
            ));
        };
        if stamp.thread != source {
            return Err(taken(thread.as_str()));
        }
        if !is_redo && stamp.fingerprint == fingerprint {
            return Ok(Found::Imported);
        }
        if !is_redo && newest_checkpoint(fingerprint) < newest_checkpoint(&stamp.fingerprint) {
            let message = "the source is older than the one that it was imported from; to go back \
                           to it, use `redo`";
            return Err(Error::new(ErrorKind::ThreadExists, message));
        }
        is_untouched = stamp.records == head.version.sequence;
    }
    let is_claimed = head.is_some_and(|head| head.status.is_claimed());
    if !is_untouched
        || is_claimed
        || !unless_unsupported(catalog.open_runs(thread).await)?.is_empty()
    {
        return Err(exists(match is_redo {
            true => "it has gone on here",
            false => "it has gone on both here and in LangGraph",
        }));
    }
    catalog.check_card(thread).await?;
    Ok(Found::Replaceable(head))
}

/// Stores the thread in one commit, and says whether it could: it may have changed since it was
/// looked at.
pub(super) async fn store(
    catalog: &Catalog,
    replace: &Replace,
    head: Head,
    metadata: &Map<String, Value>,
) -> Result<bool, Error> {
    let thread = replace.thread();
    let has_card = catalog.name.is_some() || !metadata.is_empty();
    // The card goes first. One without a thread is in no list, while a thread without its card would
    // be skipped by the next import.
    if has_card {
        let edit = |card: &mut Card| {
            card.active_micros = to_micros(head.updated_at);
            card.status = head.status;
            card.merge_metadata(metadata)
        };
        catalog.edit_own_card(thread, edit).await?;
    }
    if catalog.db.replace(replace).await? == Committed::Stored {
        return Ok(true);
    }
    if has_card {
        catalog.align_card(thread).await?;
    }
    Ok(false)
}
