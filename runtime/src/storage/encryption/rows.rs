//! Seals rows, and hides the tags that would give a thread's metadata away.
//!
//! The list of the threads with one value of metadata is named by a hash, which anyone could make
//! from a guess. So each key has its own name for that list, and a search looks under all of them.

use super::{
    envelope::{KeyRing, Location},
    key::Key,
};
use crate::{
    error::Error,
    storage::{
        catalog::tags,
        checkpoint::{
            Checkpointer,
            rows::{FindRows, FoundRow, WriteRow},
        },
    },
};

pub(super) fn seal(keys: &KeyRing, write: &WriteRow) -> Result<WriteRow, Error> {
    if write.revision().is_none() {
        return Ok(write.clone());
    }
    let mut sealed = write.with_bytes(keys.seal(Location::Row(write.key()), write.bytes())?);
    for tag in &mut sealed.tags {
        *tag = hidden(tag, Some(&keys.writing));
    }
    Ok(sealed)
}

pub(super) async fn find(
    database: &dyn Checkpointer,
    keys: &KeyRing,
    find: &FindRows,
) -> Result<Vec<FoundRow>, Error> {
    let mut rows = match split(find.start()) {
        Some((list, _)) => find_under_each_key(database, keys, find, list).await?,
        None => database.find_rows(find).await?,
    };
    if find.wants_bytes() {
        for row in &mut rows {
            row.failure = keys.open(Location::Row(&row.key), &mut row.bytes).err();
        }
    }
    Ok(rows)
}

async fn find_under_each_key(
    database: &dyn Checkpointer,
    keys: &KeyRing,
    find: &FindRows,
    list: u64,
) -> Result<Vec<FoundRow>, Error> {
    // A rotation moves rows to the key that writes, so that one is searched last.
    let unencrypted = keys.reads_unencrypted.then_some(None);
    let all_keys = keys.reading.iter().chain([&keys.writing]).map(Some);
    let mut rows = Vec::new();
    for key in unencrypted.into_iter().chain(all_keys) {
        let under_key = FindRows {
            tags: hidden(find.start(), key)..hidden(find.end(), key),
            ..*find
        };
        for mut row in database.find_rows(&under_key).await? {
            if let Some((_, place)) = split(&row.tag) {
                row.tag = join(list, place);
            }
            rows.push(row);
        }
    }
    rows.sort_by(|one, other| one.tag.cmp(&other.tag));
    rows.dedup_by(|one, other| one.tag == other.tag);
    rows.truncate(find.limit());
    Ok(rows)
}

/// The tag as it is stored under `key`.
fn hidden(tag: &str, key: Option<&Key>) -> String {
    match split(tag).zip(key) {
        Some(((list, place), key)) => join(key.hide(list), place),
        None => tag.to_owned(),
    }
}

/// The number of a list by metadata and the place in it, if the tag is in such a list.
fn split(tag: &str) -> Option<(u64, &str)> {
    tags::split_number(tag.strip_prefix(tags::METADATA)?)
}

fn join(list: u64, place: &str) -> String {
    format!("{}{}{place}", tags::METADATA, tags::number(list))
}
