//! The lines of an export: a header, and each record and row with its fields by name.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    printable::push_printable,
    value::{blob_from_json, blob_to_json, is_tagged, try_map},
};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::row::Row,
        checkpoint::{Record, Status},
        record::DecodedRecord,
    },
    util::codec::{Blob, Tree},
};

pub(super) const FORMAT: &str = "stategraph-thread";
/// The version of an export that has rows. One without keeps the version 1.
pub(super) const VERSION: u64 = 2;

/// The fields of a record that hold a user's value, or for `exits` a list of them.
const VALUE_FIELDS: [&str; 8] = [
    "answer", "exit", "exits", "payload", "update", "value", "values", "whole",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) format: String,
    pub(super) version: u64,
    pub(super) thread: String,
    pub(super) status: Status,
    pub(super) updated_ms: u64,
    /// The numbers of the first and the last record, which is how a file that lacks some is
    /// noticed.
    pub(super) first: u64,
    pub(super) last: u64,
    /// How many rows follow the records.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) rows: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

pub(super) fn push_line(out: &mut String, line: &impl Serialize) -> Result<(), Error> {
    push_printable(out, &serde_json::to_string(line).map_err(cannot_export)?);
    out.push('\n');
    Ok(())
}

fn cannot_export(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::Encode, "cannot export a record").caused_by(cause)
}

pub(super) fn record_to_json(record: &Record) -> Result<Tree, Error> {
    let (kind, fields) = match DecodedRecord::decode(record)? {
        DecodedRecord::Checkpoint(checkpoint) => ("checkpoint", named_fields(&checkpoint)?),
        DecodedRecord::Note(note) => ("note", named_fields(&note)?),
    };
    let number = Tree::Int(record.sequence.into());
    Ok(Tree::Map(vec![
        (Tree::Text("record".into()), number),
        (Tree::Text(kind.into()), fields_to_json(fields, false)),
    ]))
}

pub(super) fn row_to_json(row: &Row) -> Result<Tree, Error> {
    Ok(fields_to_json(named_fields(row)?, false))
}

pub(super) fn row_from_json(line: Tree) -> Result<Row, String> {
    read_fields(line)
}

/// A record's body as a map from the names of its fields to their values.
fn named_fields(body: &impl Serialize) -> Result<Tree, Error> {
    rmp_serde::from_slice(&rmp_serde::to_vec_named(body).map_err(cannot_export)?)
        .map_err(cannot_export)
}

fn holds_value(field: &Tree) -> bool {
    field
        .as_text()
        .is_some_and(|name| VALUE_FIELDS.contains(&name))
}

/// Converts a record's fields. With `is_value`, bytes are an encoded value of the user's, and are
/// decoded.
fn fields_to_json(tree: Tree, is_value: bool) -> Tree {
    match tree {
        Tree::Bytes(bytes) if is_value => blob_to_json(&Blob(bytes)),
        Tree::List(items) => {
            let convert = |item| fields_to_json(item, is_value);
            Tree::List(items.into_iter().map(convert).collect())
        }
        Tree::Map(fields) => {
            let convert = |(name, field)| {
                let json = fields_to_json(field, holds_value(&name));
                (name, json)
            };
            Tree::Map(fields.into_iter().map(convert).collect())
        }
        scalar => scalar.into_json(),
    }
}

/// The record's number and content, or what is wrong with the line.
pub(super) fn record_from_json(line: Tree) -> Result<(u64, DecodedRecord), String> {
    let no_record = || {
        "it is no record, which has the keys `record` and either `checkpoint` or `note`".to_owned()
    };
    let Some(Ok(Tree::Int(number @ 0..))) = line.get("record").cloned().map(Tree::untag) else {
        return Err(no_record());
    };
    let Tree::Map(mut keys) = line else {
        return Err(no_record());
    };
    keys.retain(|(key, _)| key.as_text() != Some("record"));
    let [(kind, fields)] = <[_; 1]>::try_from(keys).map_err(|_| no_record())?;
    let entry = match kind.as_text() {
        Some("checkpoint") => DecodedRecord::Checkpoint(read_fields(fields)?),
        Some("note") => DecodedRecord::Note(read_fields(fields)?),
        _ => return Err(no_record()),
    };
    Ok((number as u64, entry))
}

fn read_fields<T: Serialize + DeserializeOwned>(json: Tree) -> Result<T, String> {
    let given = fields_from_json(json)?;
    let bytes = rmp_serde::to_vec(&given).map_err(|cause| cause.to_string())?;
    let body = rmp_serde::from_slice(&bytes)
        .map_err(|cause| format!("the record is malformed: {cause}"))?;
    let read = named_fields(&body).map_err(|cause| cause.to_string())?;
    match unknown_field(&given, &read) {
        Some(name) => Err(format!("a record has no field {name:?}")),
        None => Ok(body),
    }
}

/// Undoes [`fields_to_json`].
fn fields_from_json(json: Tree) -> Result<Tree, String> {
    let value = |json| blob_from_json(json).map(Tree::Bytes);
    let field = |(name, json): (Tree, Tree)| {
        let field = match json {
            Tree::List(items) if name.as_text() == Some("exits") => {
                Tree::List(try_map(items, value)?)
            }
            json if holds_value(&name) && json != Tree::Null => value(json)?,
            json => fields_from_json(json)?,
        };
        Ok((name, field))
    };
    match json {
        Tree::List(items) => try_map(items, fields_from_json).map(Tree::List),
        Tree::Map(fields) if !is_tagged(&fields) => try_map(fields, field).map(Tree::Map),
        scalar => scalar.untag(),
    }
}

/// A field of `given` that is missing from `read`. Decoding has ignored it, so its content would be
/// lost.
fn unknown_field<'a>(given: &'a Tree, read: &Tree) -> Option<&'a str> {
    match (given, read) {
        (Tree::List(given), Tree::List(read)) => given
            .iter()
            .zip(read)
            .find_map(|(a, b)| unknown_field(a, b)),
        (Tree::Map(given), Tree::Map(_)) => given.iter().find_map(|(name, field)| {
            let name = name.as_text()?;
            read.get(name)
                .map_or(Some(name), |read| unknown_field(field, read))
        }),
        _ => None,
    }
}
