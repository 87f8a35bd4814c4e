//! The three kinds of row that a thread has, and their bytes.

use std::ops::Deref;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{card::Card, events::EventBatch, run::StoredRun, tags};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        checkpoint::{
            ThreadId,
            rows::{FoundRow, MAX_ROW_BYTES, WriteRow},
        },
        record::frame::{self, Kind},
    },
    util::{
        codec::{self, Blob},
        id::random_63_bits,
    },
};

/// What encryption may add to a row.
const ENVELOPE_BYTES: usize = 54;

/// A row's content. It does not name its thread, so that it can be copied to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Row {
    Card(Card),
    Run(Box<StoredRun>),
    Events(EventBatch),
}

pub(crate) trait RowKind: Sized {
    fn into_row(self) -> Row;

    fn from_row(row: Row) -> Option<Self>;
}

/// A row's content as it was read or written, with the revision that the next write must expect.
#[derive(Clone, Debug)]
pub(crate) struct Found<T> {
    pub(crate) revision: u64,
    pub(crate) content: T,
}

impl<T: RowKind> Found<T> {
    pub(crate) fn decode(found: &FoundRow) -> Result<Self, Error> {
        let content = T::from_row(Row::decode(found)?);
        Ok(Self {
            revision: found.revision,
            content: content.ok_or_else(|| damaged(&found.key, "is of another kind"))?,
        })
    }
}

impl<T> Deref for Found<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.content
    }
}

impl Row {
    pub(crate) fn decode(found: &FoundRow) -> Result<Self, Error> {
        decode_body(found)
    }

    /// The write that stores this row for `thread`, under a new revision.
    pub(crate) fn to_write(
        &self,
        thread: &ThreadId,
        expected: Option<u64>,
    ) -> Result<WriteRow, Error> {
        let (key, tags) = match self {
            Self::Card(card) => (Card::key(thread), card.tags(thread)),
            Self::Run(run) => (run.key(thread), run.tags(thread)),
            Self::Events(batch) => {
                let key = batch.key(thread);
                (key.clone(), vec![key])
            }
        };
        write_body(key, tags, self, expected)
    }
}

pub(super) fn decode_body<T: DeserializeOwned>(found: &FoundRow) -> Result<T, Error> {
    if let Some(failure) = &found.failure {
        return Err(failure.clone());
    }
    let key = &found.key;
    let opened = frame::open_plain(&found.bytes, || describe(key).to_owned());
    let Some((Kind::Row, body)) = opened.map_err(|error| on_its_thread(key, error))? else {
        return Err(damaged(key, "fails its checksum"));
    };
    codec::decode("a row", &Blob(body.to_vec()))
        .map_err(|cause| damaged(key, "cannot be decoded").caused_by(cause))
}

pub(super) fn write_body(
    key: String,
    tags: Vec<String>,
    body: &impl Serialize,
    expected: Option<u64>,
) -> Result<WriteRow, Error> {
    let Blob(body) = codec::encode_unchecked("a row", body)?;
    let mut bytes = frame::begin(Kind::Row, body.len());
    frame::raise_to_format_2(&mut bytes);
    bytes.extend(body);
    if bytes.len() + ENVELOPE_BYTES > MAX_ROW_BYTES {
        let message = format!(
            "{} has {} bytes, which is too many to store; {}",
            describe(&key),
            bytes.len(),
            codec::KEEP_OUTSIDE
        );
        return Err(Error::new(ErrorKind::Encode, message));
    }
    Ok(WriteRow {
        key,
        expected,
        revision: Some(random_63_bits()),
        bytes: frame::finish(bytes),
        tags,
    })
}

impl RowKind for Row {
    fn into_row(self) -> Row {
        self
    }

    fn from_row(row: Row) -> Option<Self> {
        Some(row)
    }
}

impl RowKind for Card {
    fn into_row(self) -> Row {
        Row::Card(self)
    }

    fn from_row(row: Row) -> Option<Self> {
        match row {
            Row::Card(card) => Some(card),
            _ => None,
        }
    }
}

impl RowKind for StoredRun {
    fn into_row(self) -> Row {
        Row::Run(Box::new(self))
    }

    fn from_row(row: Row) -> Option<Self> {
        match row {
            Row::Run(run) => Some(*run),
            _ => None,
        }
    }
}

impl RowKind for EventBatch {
    fn into_row(self) -> Row {
        Row::Events(self)
    }

    fn from_row(row: Row) -> Option<Self> {
        match row {
            Row::Events(batch) => Some(batch),
            _ => None,
        }
    }
}

/// Names the row with this key in an error about its thread.
pub(crate) fn describe(key: &str) -> &'static str {
    match key.get(..1) {
        Some(tags::CARDS) => "the row of its metadata",
        Some(tags::RUNS) => "one of its runs",
        Some(tags::DOCUMENTS) => "a document",
        _ => "a batch of its kept events",
    }
}

pub(crate) fn on_its_thread(key: &str, error: Error) -> Error {
    match tags::split_key(key) {
        Ok((thread, _)) if !key.starts_with(tags::DOCUMENTS) => error.on_thread(thread.as_str()),
        _ => error,
    }
}

pub(crate) fn damaged(key: &str, how: &str) -> Error {
    let what = describe(key);
    let message = if key.starts_with(tags::DOCUMENTS) {
        format!("{what}, whose key is {key:?}, {how}; restore the database from a backup")
    } else {
        format!("{what} {how}; restore the database from a backup, or delete the thread")
    };
    on_its_thread(key, Error::new(ErrorKind::Decode, message))
}
