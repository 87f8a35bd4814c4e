//! A segment, which is the records that one write moved out of a head, as documents called chunks.
//! This is a stored format.
//!
//! | Field | Holds |
//! |---|---|
//! | `thread`, `log`, `segment` | What the chunk belongs to |
//! | `start`, `previous` | The number of the segment's first record, and the segment that ends before it |
//! | `first`, `last`, `records` | Some whole records and their numbers, or a part of one large record |
//! | `part`, `parts` | Which part that is, from 0, and of how many |

use std::mem;

use mongodb::bson::{Document, doc, oid::ObjectId};

use super::{
    collections::Collections,
    fault::MongoError,
    head::LogLayout,
    values::{binary, number, take_byte_strings},
};
use crate::{backend::convert::signed, storage::checkpoint::ThreadId};

/// The most bytes of whole records in a chunk. It is small, so that reading one record fetches few
/// others.
const CHUNK_BYTES: usize = 64 << 10;
/// A larger record is split into parts of this size, well within a document's 16 MiB.
const PART_BYTES: usize = 4 << 20;
/// Chunks are sent once they add up to this.
const INSERT_BYTES: usize = 32 << 20;
/// What an element of a BSON list adds to its bytes, at most.
const RECORD_OVERHEAD: usize = 16;
/// The most records that fit in a chunk.
pub(super) const MAX_RECORDS: u64 = (CHUNK_BYTES / RECORD_OVERHEAD) as u64;

/// The bytes that a record takes in a document, at most.
pub(super) fn weight(record: &[u8]) -> usize {
    record.len() + RECORD_OVERHEAD
}

/// The content of one chunk that is to be inserted.
struct Slice<'a> {
    /// The index of its first record in the segment.
    offset: usize,
    part: usize,
    parts: usize,
    records: Vec<&'a [u8]>,
    weight: usize,
}

/// Packs small records together, and splits large ones.
fn slices<'a>(records: &[&'a [u8]]) -> Vec<Slice<'a>> {
    let mut slices: Vec<Slice<'a>> = Vec::new();
    for (offset, &record) in records.iter().enumerate() {
        match slices.last_mut() {
            Some(open) if open.parts == 1 && open.weight + weight(record) <= CHUNK_BYTES => {
                open.records.push(record);
                open.weight += weight(record);
            }
            _ => {
                let parts = record.len().div_ceil(PART_BYTES).max(1);
                for part in 0..parts {
                    let end = record.len().min((part + 1) * PART_BYTES);
                    let bytes = &record[part * PART_BYTES..end];
                    slices.push(Slice {
                        offset,
                        part,
                        parts,
                        records: vec![bytes],
                        weight: weight(bytes),
                    });
                }
            }
        }
    }
    slices
}

/// Inserts the records that follow the log's latest segment. Nobody reads them until a head names
/// `segment`.
pub(super) async fn insert(
    db: &Collections,
    thread: &ThreadId,
    log: &LogLayout,
    segment: ObjectId,
    records: &[&[u8]],
) -> Result<(), MongoError> {
    let start = log.sealed + 1;
    let mut batch = Vec::new();
    let mut batch_weight = 0;
    for slice in slices(records) {
        let first = start + slice.offset as u64;
        batch.push(doc! {
            "thread": thread.as_str(), "log": log.id, "segment": segment,
            "start": signed(start), "previous": log.segment,
            "first": signed(first), "last": signed(first + slice.records.len() as u64 - 1),
            "part": slice.part as i64, "parts": slice.parts as i64,
            "records": slice.records.into_iter().map(binary).collect::<Vec<_>>(),
        });
        batch_weight += slice.weight;
        if batch_weight >= INSERT_BYTES {
            db.chunks.insert_many(mem::take(&mut batch)).await?;
            batch_weight = 0;
        }
    }
    if !batch.is_empty() {
        db.chunks.insert_many(batch).await?;
    }
    Ok(())
}

/// A chunk as it was read.
pub(super) struct Chunk {
    pub(super) segment: ObjectId,
    pub(super) previous: Option<ObjectId>,
    pub(super) first: u64,
    pub(super) part: u64,
    pub(super) parts: u64,
    pub(super) records: Vec<Vec<u8>>,
}

impl Chunk {
    pub(super) fn parse(mut document: Document) -> Option<Self> {
        Some(Self {
            segment: document.get_object_id("segment").ok()?,
            previous: document.get_object_id("previous").ok(),
            first: number(&document, "first")?,
            part: number(&document, "part")?,
            parts: number(&document, "parts")?,
            records: take_byte_strings(&mut document, "records")?,
        })
    }
}
