//! Reads a range of records from the chain of segments and the tail.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc};

use mongodb::bson::{doc, oid::ObjectId};

use super::{
    chunks::{Chunk, MAX_RECORDS},
    collections::Collections,
    fault::MongoError,
    head::LogLayout,
    values::all,
};
use crate::{
    backend::convert::signed,
    storage::{
        checkpoint::{Read, Record, ThreadId, first_missing},
        record::damaged,
    },
};

pub(super) async fn read(db: Arc<Collections>, read: Arc<Read>) -> Result<Vec<Record>, MongoError> {
    let thread = read.thread();
    let wanted = read.sequences();
    let filter = doc! { "_id": thread.as_str(), "incarnation": signed(read.incarnation()) };
    let Some(head) = db.threads.find_one(filter).await? else {
        return Ok(Vec::new());
    };
    let log = LogLayout::parse(head)?;

    let sealed = log.first.max(*wanted.start())..=log.sealed.min(*wanted.end());
    let mut records = from_chunks(&db, thread, &log, &sealed).await?;
    if let Some(sequence) = first_missing(sealed, &records) {
        // The log may have been deleted or replaced since its head was read.
        let same_log = doc! { "_id": thread.as_str(), "log": log.id };
        return match db.threads.find_one(same_log).await? {
            Some(_) => Err(damaged(sequence, "is missing").into()),
            None => Ok(Vec::new()),
        };
    }
    records.extend(numbered(log.sealed + 1, log.tail, &wanted));
    Ok(records)
}

/// Numbers the records from `first`, and keeps the wanted ones.
fn numbered(
    first: u64,
    records: Vec<Vec<u8>>,
    wanted: &RangeInclusive<u64>,
) -> impl Iterator<Item = Record> {
    (first..)
        .zip(records)
        .filter(|(number, _)| wanted.contains(number))
        .map(|(number, bytes)| Record::new(number, bytes))
}

/// Those of the wanted records that are in the log's chunks. The query also finds the chunks of
/// writers that lost, so only the segments on the chain of `previous` count.
async fn from_chunks(
    db: &Collections,
    thread: &ThreadId,
    log: &LogLayout,
    wanted: &RangeInclusive<u64>,
) -> Result<Vec<Record>, MongoError> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let from = *wanted.start();
    let to = *wanted.end();
    let filter = doc! {
        "thread": thread.as_str(), "log": log.id,
        "last": { "$gte": signed(from), "$lt": signed(to + MAX_RECORDS) },
        "first": { "$lte": signed(to) },
    };
    let mut segments: HashMap<ObjectId, Vec<Chunk>> = HashMap::new();
    for document in all(db.chunks.find(filter).batch_size(16_384)).await? {
        let chunk = Chunk::parse(document).ok_or(MongoError::Damaged)?;
        segments.entry(chunk.segment).or_default().push(chunk);
    }
    let mut next = match log.segment {
        Some(latest) if segments.contains_key(&latest) => Some(latest),
        _ => segment_with(db, thread, log, to).await?,
    };
    let mut chain = Vec::new();
    while let Some(chunks) = next.and_then(|segment| segments.remove(&segment)) {
        next = chunks.first().and_then(|chunk| chunk.previous);
        chain.extend(chunks);
    }
    Ok(join(chain, wanted))
}

/// The segment that holds the record `sequence`. The next segment names it as `previous`, and so
/// does any draft that lost to that one, so it does not matter which of them the query finds.
async fn segment_with(
    db: &Collections,
    thread: &ThreadId,
    log: &LogLayout,
    sequence: u64,
) -> Result<Option<ObjectId>, MongoError> {
    let later = doc! { "$gt": signed(sequence) };
    let filter = doc! { "thread": thread.as_str(), "log": log.id, "last": &later, "start": &later };
    let next = db
        .chunks
        .find_one(filter)
        .sort(doc! { "last": 1 })
        .projection(doc! { "previous": 1 })
        .await?;
    Ok(next.map_or(log.segment, |next| next.get_object_id("previous").ok()))
}

/// Puts the chunks' records in order, and joins the parts of large ones. It leaves out a record
/// that lacks a part.
fn join(mut chunks: Vec<Chunk>, wanted: &RangeInclusive<u64>) -> Vec<Record> {
    chunks.sort_unstable_by_key(|chunk| (chunk.first, chunk.part));
    let mut records = Vec::new();
    for parts in chunks.chunk_by_mut(|a, b| a.first == b.first) {
        let first = parts[0].first;
        let count = parts[0].parts;
        if !parts.iter().map(|chunk| chunk.part).eq(0..count) {
            continue;
        }
        let mut pieces = Vec::new();
        for chunk in parts {
            pieces.append(&mut chunk.records);
        }
        if count != 1 {
            pieces = vec![pieces.concat()];
        }
        records.extend(numbered(first, pieces, wanted));
    }
    records
}
