//! Accounts for every chunk that is not part of a log, so that no crash leaves one for good.
//!
//! Before a writer inserts a segment, it adds the segment's id to the head's `drafts`, and its swap
//! needs the id to be there still. An id that leaves `drafts` any other way can never be committed.
//! It goes to `trash`, as does that of a deleted or replaced log, and stays there until its chunks
//! are gone. While either list has an id, `untidy` is the time at which the last was added.

use std::{sync::Arc, time::Duration};

use mongodb::{
    bson::{Bson, Document, doc, oid::ObjectId},
    options::ReturnDocument,
};

use super::{
    collections::Collections,
    fault::{MongoError, unless_duplicate},
    head::at,
    values::{all, update},
};
use crate::{
    backend::convert::millis,
    storage::checkpoint::{ThreadId, Version},
};

/// A draft this old is taken to belong to a dead writer. If the writer is alive, its swap fails and
/// it starts again.
const DRAFT_TTL: Duration = Duration::from_hours(1);
/// How many heads one call of [`tidy_some`] handles.
const BATCH: usize = 64;

/// An expression for a list field, which is empty if the field is missing.
fn list(field: &str) -> Document {
    doc! { "$ifNull": [field, []] }
}

/// The last stage of an update of `drafts` or `trash`, which keeps `untidy` in step with them.
fn mark_untidy() -> Document {
    let is_tidy = doc! { "$eq": [{ "$concatArrays": [list("$drafts"), list("$trash")] }, []] };
    let since = doc! { "$ifNull": ["$untidy", "$$NOW"] };
    doc! { "$set": { "untidy": { "$cond": [is_tidy, "$$REMOVE", since] } } }
}

/// An expression for the trash with all drafts added. With `ends_log` it also has the log's id, if
/// the log has chunks.
fn all_to_trash(ends_log: bool) -> Document {
    let log = if ends_log {
        doc! { "$cond": ["$segment", ["$log"], []] }.into()
    } else {
        Bson::Array(Vec::new())
    };
    doc! { "$setUnion": [list("$trash"), list("$drafts"), log] }
}

/// Registers the segment `draft` and returns the head, if that has the expected version. This comes
/// before the first chunk is inserted, so that a crash leaves no chunk that no head accounts for.
pub(super) async fn begin(
    db: &Collections,
    thread: &ThreadId,
    expected: Option<Version>,
    draft: ObjectId,
) -> Result<Option<Document>, MongoError> {
    let update = doc! { "$push": { "drafts": draft }, "$currentDate": { "untidy": true } };
    let action = db
        .threads
        .find_one_and_update(at(thread, expected), update)
        .upsert(expected.is_none());
    Ok(unless_duplicate(action.return_document(ReturnDocument::After).await)?.flatten())
}

/// The point of commit: sets the head's fields, if it has the expected version and still lists the
/// draft, and says whether it did. All other drafts go to the trash, since they expect the old
/// version.
pub(super) async fn finish(
    db: &Collections,
    thread: &ThreadId,
    expected: Option<Version>,
    draft: ObjectId,
    mut fields: Document,
    ends_log: bool,
) -> Result<bool, MongoError> {
    let mut filter = at(thread, expected);
    filter.insert("drafts", draft);
    let trash = doc! { "$setDifference": [all_to_trash(ends_log), [draft]] };
    fields.extend(doc! { "drafts": "$$REMOVE", "trash": trash });
    let Some(head) = change(db, filter, doc! { "$set": fields }).await? else {
        discard(db, thread, draft).await?;
        return Ok(false);
    };
    tidy_or_leave(db, &head).await;
    Ok(true)
}

/// Removes the chunks of a draft that lost. It puts the draft in the trash itself, creating a
/// vacant head if need be, because another writer may have emptied the trash, or deleted the head,
/// before the draft's last chunk arrived.
async fn discard(db: &Collections, thread: &ThreadId, draft: ObjectId) -> Result<(), MongoError> {
    let update = doc! {
        "$pull": { "drafts": draft }, "$addToSet": { "trash": draft },
        "$currentDate": { "untidy": true },
    };
    let action = db
        .threads
        .find_one_and_update(doc! { "_id": thread.as_str() }, update)
        .upsert(true);
    let head = action.return_document(ReturnDocument::After).await?;
    tidy(db, &head.unwrap_or_default()).await
}

/// Makes the head that fits the filter vacant, with all its chunks in the trash, and says whether
/// there was one.
pub(super) async fn vacate(db: &Collections, filter: Document) -> Result<bool, MongoError> {
    let vacant = doc! { "_id": "$_id", "trash": all_to_trash(true), "untidy": "$$NOW" };
    update(&db.threads, filter, doc! { "$replaceWith": vacant }).await
}

/// Applies `stage` to the head that fits the filter, and returns the new head without its tail.
async fn change(
    db: &Collections,
    filter: Document,
    stage: Document,
) -> Result<Option<Document>, MongoError> {
    let action = db
        .threads
        .find_one_and_update(filter, vec![stage, mark_untidy()]);
    Ok(action
        .projection(doc! { "tail": 0 })
        .return_document(ReturnDocument::After)
        .await?)
}

/// Reads the head in a state that no crash or failover can undo. It uses a write that changes
/// nothing, because such a write waits until those before it are durable.
pub(super) async fn settled_head(db: &Collections, thread: &str) -> Result<Document, MongoError> {
    let action = db
        .threads
        .find_one_and_update(doc! { "_id": thread }, doc! { "$unset": { "nothing": 1 } });
    Ok(action
        .projection(doc! { "tail": 0 })
        .await?
        .unwrap_or_default())
}

/// Deletes the chunks in a head's trash, and then a vacant head that has no more use.
///
/// `head` must come from a write, so that no failover can bring back a log whose chunks are gone.
/// Ids leave the trash only after their chunks, so a crash in between loses track of nothing.
pub(super) async fn tidy(db: &Collections, head: &Document) -> Result<(), MongoError> {
    let Ok(thread) = head.get_str("_id") else {
        return Ok(());
    };
    let trash = head.get_array("trash").cloned().unwrap_or_default();
    let is_vacant = !head.contains_key("incarnation");
    if !trash.is_empty() {
        let ids = doc! { "$in": &trash };
        db.chunks
            .delete_many(doc! { "thread": thread, "$or": [{ "log": &ids }, { "segment": &ids }] })
            .await?;
    }
    if is_vacant {
        let unused = doc! {
            "_id": thread, "incarnation": { "$exists": false }, "drafts.0": { "$exists": false },
            "trash": { "$not": { "$elemMatch": { "$nin": &trash } } },
        };
        if db.threads.delete_one(unused).await?.deleted_count > 0 {
            return Ok(());
        }
    }
    if !trash.is_empty() {
        let rest = doc! { "$set": { "trash": { "$setDifference": [list("$trash"), trash] } } };
        change(db, doc! { "_id": thread }, rest).await?;
    }
    Ok(())
}

/// As [`tidy`], but only warns of a failure, which must not hide the outcome of the write before
/// it.
pub(super) async fn tidy_or_leave(db: &Collections, head: &Document) {
    if tidy(db, head).await.is_err() {
        tracing::warn!(
            "{} was left with unused chunks, for a later write or sweep to remove",
            db.label
        );
    }
}

/// Clears up after some writers that died, and says whether there may be more.
pub(super) async fn tidy_some(db: Arc<Collections>, _: Arc<()>) -> Result<bool, MongoError> {
    let is_old = doc! { "$lt": ["$untidy", { "$subtract": ["$$NOW", millis(DRAFT_TTL)] }] };
    let filter = doc! {
        "untidy": { "$exists": true },
        "$or": [
            { "trash.0": { "$exists": true } },
            { "drafts.0": { "$exists": false } },
            { "$expr": &is_old },
        ],
    };
    let find = db.threads.find(filter).projection(doc! { "_id": 1 });
    let heads = all(find.limit(BATCH as i64)).await?;
    let stage = doc! { "$set": {
        "trash": { "$cond": [&is_old, all_to_trash(false), "$trash"] },
        "drafts": { "$cond": [&is_old, "$$REMOVE", "$drafts"] },
    } };
    let is_full = heads.len() == BATCH;
    for id in heads {
        let head = change(&db, id, stage.clone()).await?;
        tidy(&db, &head.unwrap_or_default()).await?;
    }
    Ok(is_full)
}
