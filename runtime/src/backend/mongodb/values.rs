//! Our values in BSON, and two shorthands for the driver.

use std::time::{Duration, SystemTime};

use mongodb::{
    Collection,
    action::Find,
    bson::{Binary, Bson, Document, doc, spec::BinarySubtype},
};

use super::fault::MongoError;
use crate::backend::convert::{millis, time_at};

pub(super) fn binary(bytes: impl Into<Vec<u8>>) -> Bson {
    Bson::Binary(Binary {
        subtype: BinarySubtype::Generic,
        bytes: bytes.into(),
    })
}

pub(super) fn into_bytes(value: Bson) -> Option<Vec<u8>> {
    match value {
        Bson::Binary(binary) => Some(binary.bytes),
        _ => None,
    }
}

/// Reads an unsigned number of either width, because a dump to JSON and back narrows small numbers
/// to 32 bits.
pub(super) fn number(document: &Document, field: &str) -> Option<u64> {
    let value = document.get(field)?;
    let number = value.as_i64().or_else(|| value.as_i32().map(i64::from))?;
    number.try_into().ok()
}

/// Takes a list of binary values out of the document.
pub(super) fn take_byte_strings(document: &mut Document, field: &str) -> Option<Vec<Vec<u8>>> {
    let Bson::Array(values) = document.remove(field)? else {
        return None;
    };
    values.into_iter().map(into_bytes).collect()
}

pub(super) fn time(document: &Document, field: &str) -> Option<SystemTime> {
    let time = document.get(field)?.as_datetime()?;
    Some(time_at(time.timestamp_millis()))
}

/// An expression for a time by the server's clock.
pub(super) fn from_now(duration: Duration) -> Document {
    doc! { "$add": ["$$NOW", millis(duration)] }
}

/// Updates one document with a pipeline of one stage, which unlike a plain update can read `$$NOW`.
/// Says whether a document fit the filter.
pub(super) async fn update(
    collection: &Collection<Document>,
    filter: Document,
    stage: Document,
) -> Result<bool, MongoError> {
    let result = collection.update_one(filter, vec![stage]).await?;
    Ok(result.matched_count > 0)
}

/// Runs the query, and reads its cursor to the end.
pub(super) async fn all(find: Find<'_, Document>) -> Result<Vec<Document>, MongoError> {
    let mut cursor = find.await?;
    let mut documents = Vec::new();
    while cursor.advance().await? {
        documents.push(cursor.deserialize_current()?);
    }
    Ok(documents)
}
