//! The rows of a [`MongoBackend`]: a document for each, with its tags in an indexed array. So one
//! update changes a row and its tags together.

use std::sync::Arc;

use mongodb::{
    IndexModel,
    bson::{Document, doc},
    options::Hint,
};

use super::{
    MongoBackend,
    collections::Collections,
    fault::{MongoError, is_missing_collection, unless_duplicate},
    values::{all, binary, into_bytes, number},
};
use crate::{
    backend::convert::committed,
    error::Error,
    storage::checkpoint::{
        Committed,
        rows::{FindRows, FoundRow, WriteRow},
    },
};

/// The name that the server gives the index of the tags.
const INDEX: &str = "tags_1";

impl MongoBackend {
    pub(super) async fn require_row_tables(&self) -> Result<(), Error> {
        self.row_tables
            .require(|| self.run((), has_index), self.run((), create_index))
            .await
    }
}

async fn has_index(db: Arc<Collections>, _: Arc<()>) -> Result<bool, MongoError> {
    match db.rows.list_index_names().await {
        Err(cause) if is_missing_collection(&cause) => Ok(false),
        names => Ok(names?.iter().any(|name| name == INDEX)),
    }
}

async fn create_index(db: Arc<Collections>, _: Arc<()>) -> Result<(), MongoError> {
    let index = IndexModel::builder().keys(doc! { "tags": 1 }).build();
    db.rows.create_index(index).await?;
    Ok(())
}

pub(super) async fn write(db: &MongoBackend, write: &WriteRow) -> Result<Committed, Error> {
    db.require_row_tables().await?;
    db.run(write.clone(), swap).await.map(committed)
}

/// Says whether the write is stored, by this attempt or by an earlier one.
async fn swap(db: Arc<Collections>, write: Arc<WriteRow>) -> Result<bool, MongoError> {
    let expected = write.expected().map(u64::cast_signed);
    let revision = write.revision().map(u64::cast_signed);
    let filter = doc! { "_id": write.key(), "revision": expected };
    let row = doc! {
        "_id": write.key(), "revision": revision, "tags": write.tags(), "body": binary(write.bytes()),
    };
    let has_won = match (expected, revision) {
        (None, _) => unless_duplicate(db.rows.insert_one(row).await)?.is_some(),
        (_, None) => db.rows.delete_one(filter).await?.deleted_count > 0,
        _ => db.rows.replace_one(filter, row).await?.matched_count > 0,
    };
    if has_won {
        return Ok(true);
    }
    let current = db.rows.find_one(doc! { "_id": write.key() });
    let current = current.projection(doc! { "revision": 1 }).await?;
    Ok(current.and_then(|row| number(&row, "revision")) == write.revision())
}

pub(super) async fn find(db: &MongoBackend, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
    db.require_row_tables().await?;
    db.run(find.clone(), walk_index).await
}

/// A sort would order the documents by their least tag, and read them all. So this bounds the
/// index instead, and takes the documents in its order.
async fn walk_index(
    db: Arc<Collections>,
    find: Arc<FindRows>,
) -> Result<Vec<FoundRow>, MongoError> {
    let mut fields = doc! { "revision": 1, "tags": 1 };
    if find.wants_bytes() {
        fields.insert("body", 1);
    }
    let query = db
        .rows
        .find(doc! {})
        .hint(Hint::Name(INDEX.into()))
        .min(doc! { "tags": find.start() })
        .max(doc! { "tags": find.end() })
        .projection(fields)
        .limit(find.limit() as i64)
        .batch_size(find.limit() as u32);
    let documents = all(query).await?.into_iter();
    documents
        .map(|document| read_row(document, &find).ok_or(MongoError::Damaged))
        .collect()
}

fn read_row(mut document: Document, find: &FindRows) -> Option<FoundRow> {
    let bytes = document.remove("body").and_then(into_bytes);
    let mut tags = document
        .get_array("tags")
        .ok()?
        .iter()
        .filter_map(|tag| tag.as_str());
    let tag = tags.find(|tag| (find.start()..find.end()).contains(tag))?;
    Some(FoundRow::new(
        tag.to_owned(),
        document.get_str("_id").ok()?.to_owned(),
        number(&document, "revision")?,
        bytes.unwrap_or_default(),
    ))
}
