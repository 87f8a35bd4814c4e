//! One attempt of a commit, a replace or a delete. The first two say whether their write is stored.

use std::sync::Arc;

use mongodb::bson::{DateTime, Document, doc, oid::ObjectId};

use super::{
    chunks,
    chunks::weight,
    collections::Collections,
    drafts,
    fault::{MongoError, unless_duplicate},
    head,
    head::{LogLayout, at, version_fields},
    values::{binary, from_now},
};
use crate::{
    backend::convert::{millis_since_1970, signed},
    error::{Error, ErrorKind},
    storage::checkpoint::{Commit, Committed, Delete, Replace, ThreadId, Version},
};

/// The most bytes in a head's tail. Every commit rewrites the tail, so a longer one would cost more
/// than the round trips that it saves.
const TAIL_BYTES: usize = 16 << 10;
/// A write whose swap failed starts again if the head still has the expected version, as when a
/// sweep has taken its draft. This bounds how often.
const MAX_ROUNDS: usize = 16;

pub(super) async fn commit(db: Arc<Collections>, commit: Arc<Commit>) -> Result<bool, MongoError> {
    let records: Vec<&[u8]> = commit.records().map(|(_, bytes)| bytes).collect();
    for _ in 0..MAX_ROUNDS {
        if append_to_tail(&db, &commit, &records).await?
            || append_segment(&db, &commit, &records).await?
        {
            return Ok(true);
        }
        let current = settled_version(&db, commit.thread()).await?;
        if let Some(outcome) = commit.outcome_without_writing(current) {
            return Ok(outcome == Committed::Stored);
        }
    }
    Err(keeps_refusing(&db))
}

fn commit_fields(commit: &Commit) -> Document {
    let mut fields = version_fields(commit.version());
    fields.extend(doc! {
        "base": signed(commit.base()), "status": commit.status().name(),
        "lease": from_now(commit.lease()), "updated": "$$NOW",
    });
    fields
}

/// Commits in one update, if the head has the expected version and its tail has room. Says whether
/// it did.
async fn append_to_tail(
    db: &Collections,
    commit: &Commit,
    records: &[&[u8]],
) -> Result<bool, MongoError> {
    let added: usize = records.iter().map(|record| weight(record)).sum();
    let Some(room) = TAIL_BYTES.checked_sub(added) else {
        return Ok(false);
    };
    let mut filter = at(commit.thread(), commit.expected());
    let mut fields = commit_fields(commit);
    let tail: Vec<_> = records.iter().copied().map(binary).collect();
    let is_new = commit.expected().is_none();
    if is_new {
        fields.extend(doc! {
            "first": 1_i64, "log": ObjectId::new(), "tail": tail, "tail_bytes": added as i64,
        });
    } else if added > 0 {
        filter.insert("tail_bytes", doc! { "$not": { "$gt": room as i64 } });
        fields.extend(doc! {
            "tail": { "$concatArrays": ["$tail", tail] },
            "tail_bytes": { "$add": ["$tail_bytes", added as i64] },
        });
    }
    let result = db
        .threads
        .update_one(filter, vec![doc! { "$set": fields }])
        .upsert(is_new)
        .await;
    Ok(unless_duplicate(result)?
        .is_some_and(|result| result.matched_count > 0 || result.upserted_id.is_some()))
}

/// Commits by moving the tail and the new records to a new segment, and says whether it did. The
/// tail cannot change between the two steps, since any commit that changes it also changes the
/// version.
async fn append_segment(
    db: &Collections,
    commit: &Commit,
    records: &[&[u8]],
) -> Result<bool, MongoError> {
    if records.is_empty() {
        return Ok(false);
    }
    let thread = commit.thread();
    let expected = commit.expected();
    let draft = ObjectId::new();
    let Some(head) = drafts::begin(db, thread, expected, draft).await? else {
        return Ok(false);
    };
    let log = if expected.is_some() {
        LogLayout::parse(head)?
    } else {
        LogLayout::empty(draft, 1)
    };
    let tail = log.tail.iter().map(Vec::as_slice);
    let segment: Vec<_> = tail.chain(records.iter().copied()).collect();
    chunks::insert(db, thread, &log, draft, &segment).await?;
    let fields = sealing(commit_fields(commit), &log, Some(draft));
    drafts::finish(db, thread, expected, draft, fields, false).await
}

/// Adds the fields of a head whose records are all in segments.
fn sealing(mut fields: Document, log: &LogLayout, segment: Option<ObjectId>) -> Document {
    fields.extend(doc! {
        "first": signed(log.first), "log": log.id, "segment": segment,
        "tail": [], "tail_bytes": 0_i64,
    });
    fields
}

pub(super) async fn replace(
    db: Arc<Collections>,
    replace: Arc<Replace>,
) -> Result<bool, MongoError> {
    let thread = replace.thread();
    let expected = replace.expected();
    let head = replace.head();
    let records: Vec<&[u8]> = replace.records().map(|(_, bytes)| bytes).collect();
    let mut fields = version_fields(head.version);
    fields.extend(doc! {
        "base": signed(head.base), "status": head.status.name(),
        "lease": DateTime::from_millis(0),
        "updated": DateTime::from_millis(millis_since_1970(head.updated_at)),
    });
    for _ in 0..MAX_ROUNDS {
        let draft = ObjectId::new();
        if drafts::begin(&db, thread, expected, draft).await?.is_some() {
            let log = LogLayout::empty(draft, head.first);
            chunks::insert(&db, thread, &log, draft, &records).await?;
            let fields = sealing(fields.clone(), &log, (!records.is_empty()).then_some(draft));
            if drafts::finish(&db, thread, expected, draft, fields, true).await? {
                return Ok(true);
            }
        }
        let current = settled_version(&db, thread).await?;
        if let Some(outcome) = replace.outcome_without_writing(current) {
            return Ok(outcome == Committed::Stored);
        }
    }
    Err(keeps_refusing(&db))
}

fn keeps_refusing(db: &Collections) -> MongoError {
    let message = format!(
        "{} keeps refusing a thread's head; drop any unique index that is not ours",
        db.label
    );
    Error::new(ErrorKind::Storage, message).into()
}

/// The head's durable version, which says why a swap failed. This also empties what an earlier
/// attempt left in the trash.
async fn settled_version(
    db: &Collections,
    thread: &ThreadId,
) -> Result<Option<Version>, MongoError> {
    let head = drafts::settled_head(db, thread.as_str()).await?;
    drafts::tidy_or_leave(db, &head).await;
    head::version(&head)
}

/// Removes the thread at once if it has no chunks. Otherwise it only makes the head vacant, which
/// deletes the thread atomically and leaves its chunks in the trash.
pub(super) async fn delete_head(
    db: Arc<Collections>,
    delete: Arc<Delete>,
) -> Result<Deleted, MongoError> {
    let thread = delete.thread();
    let any = doc! { "_id": thread.as_str(), "incarnation": { "$exists": true } };
    let filter = delete
        .expected()
        .map_or(any, |version| at(thread, Some(version)));
    let mut without_chunks = doc! { "segment": null, "untidy": { "$exists": false } };
    without_chunks.extend(filter.clone());
    if db.threads.delete_one(without_chunks).await?.deleted_count > 0 {
        return Ok(Deleted::Wholly);
    }
    if drafts::vacate(&db, filter).await? {
        return Ok(Deleted::HeadOnly);
    }
    // A writer that died while creating the thread may have left drafts in a vacant head.
    if delete.expected().is_none() {
        drafts::vacate(&db, at(thread, None)).await?;
    }
    Ok(Deleted::Nothing)
}

/// How much [`delete_head`] removed.
#[derive(PartialEq)]
pub(super) enum Deleted {
    Wholly,
    HeadOnly,
    Nothing,
}

pub(super) async fn empty_trash(
    db: Arc<Collections>,
    thread: Arc<ThreadId>,
) -> Result<(), MongoError> {
    let head = drafts::settled_head(&db, thread.as_str()).await?;
    drafts::tidy(&db, &head).await
}
