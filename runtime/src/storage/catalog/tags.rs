//! The keys and tags of rows. This is a stored format.
//!
//! A *list* is the start that some tags share. What follows it is a tag's *place* in that list, and
//! always begins with a digit. A text inside a tag has its length in front, so no text can pass for
//! another, and a number has a fixed width, so that it sorts as a number.

use std::fmt::Write;

use serde_json::Value;

use crate::{
    error::{Error, ErrorKind},
    storage::checkpoint::{Status, ThreadId, rows::MAX_KEY_BYTES},
    util::{codec::hex, id::hash_text},
};

/// The characters of a number.
pub(crate) const NUMBER: usize = 16;
/// The characters of the length before a text.
const LENGTH: usize = 3;

/// Every card, and as the start of a key the card of one thread.
pub(crate) const CARDS: &str = "t";
pub(crate) const RUNS: &str = "r";
pub(crate) const EVENTS: &str = "e";
/// Every document. They belong to no thread.
pub(crate) const DOCUMENTS: &str = "u";
/// The rows to remove, by the time from which on.
pub(crate) const EXPIRIES: &str = "x";
/// The start of the lists by metadata, which is followed by a number that encryption must hide.
pub(crate) const METADATA: &str = "m";
/// Ends the tag of a delayed run in the list of its thread's unfinished ones.
pub(crate) const DELAYED: &str = "+";

pub(crate) fn number(value: u64) -> String {
    hex::encode(&value.to_be_bytes())
}

/// A number that sorts with the greatest first.
pub(crate) fn descending(value: u64) -> String {
    number(!value)
}

pub(crate) fn text(value: &str) -> String {
    let mut text = String::with_capacity(LENGTH + value.len());
    _ = write!(text, "{:03}{value}", value.len());
    text
}

/// Reads the number at the start of `place`, and returns the rest too.
pub(crate) fn split_number(place: &str) -> Option<(u64, &str)> {
    let (digits, rest) = place.split_at_checked(NUMBER)?;
    let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    Some((
        u64::from_str_radix(digits, 16).ok().filter(|_| is_hex)?,
        rest,
    ))
}

/// The list of one thread's rows among `rows`.
pub(crate) fn of_thread(rows: &str, thread: &ThreadId) -> String {
    [rows, &text(thread.as_str())].concat()
}

/// The thread of the row with this key, and what follows it there.
pub(crate) fn split_key(key: &str) -> Result<(ThreadId, &str), Error> {
    let split = || {
        let (length, rest) = key.get(1..)?.split_at_checked(LENGTH)?;
        let (id, rest) = rest.split_at_checked(length.parse().ok()?)?;
        Some((ThreadId::new(id).ok()?, rest))
    };
    split().ok_or_else(|| {
        let message = format!("the key {key:?} of a row is damaged; restore a backup");
        Error::new(ErrorKind::Decode, message)
    })
}

/// What the workers of `graph` have to look at, by the time from which on.
pub(crate) fn due(graph: &str) -> String {
    format!("d{}", text(graph))
}

/// The threads of a named app, newest first.
pub(crate) fn threads_of(name: &str) -> String {
    format!("g{}", text(name))
}

pub(crate) fn threads_in(name: &str, status: Status) -> String {
    format!("s{}{}", text(name), text(status.name()))
}

/// Metadata whose key begins so only describes a thread, as the server's titles do.
const UNLISTED_PREFIX: &str = "stategraph.about.";

/// The threads that may have this metadata, newest first. Values can share a list. Every call moves
/// its thread in each list, so there is none for what only describes a thread.
pub(crate) fn threads_with(key: &str, value: &Value) -> Option<String> {
    if key.starts_with(UNLISTED_PREFIX) {
        return None;
    }
    // The text of an object depends on the features of serde_json, so it is left out.
    let entry = match value {
        Value::Array(_) | Value::Object(_) => format!("{key}="),
        scalar => format!("{key}={scalar}"),
    };
    Some([METADATA, &number(hash_text(&entry))].concat())
}

/// A thread's place in the lists of threads.
pub(crate) fn thread_place(active_micros: u64, thread: &ThreadId) -> String {
    [&descending(active_micros), thread.as_str()].concat()
}

/// The runs of a thread that have this id, newest first. All but the newest have expired.
pub(crate) fn runs_named(thread: &ThreadId, id: &str) -> String {
    [of_thread("i", thread), text(id)].concat()
}

/// The unfinished runs of a thread, in their order.
pub(crate) fn open_runs(thread: &ThreadId) -> String {
    of_thread("o", thread)
}

/// The runs of all threads with the status `name`, newest first.
pub(crate) fn runs_in(name: &str) -> String {
    format!("l{}", text(name))
}

/// The batches of events that the run at `position` has kept.
pub(crate) fn events_of(thread: &ThreadId, position: u64) -> String {
    [of_thread(EVENTS, thread), number(position)].concat()
}

/// The documents in one folder of `program`.
pub(crate) fn documents_in(program: &str, folder: &str) -> String {
    format!("{DOCUMENTS}{}{}", text(program), text(folder))
}

/// The documents of `program` that have a time, in the order of that.
pub(crate) fn due_documents(program: &str) -> String {
    format!("v{}", text(program))
}

/// A cursor is the end of a tag, so it leaves room for the name of its list.
const MAX_CURSOR_BYTES: usize = MAX_KEY_BYTES / 3 * 2;

/// Refuses a text that is no place in a list which is ordered by time.
pub(crate) fn check_cursor(cursor: &str) -> Result<(), Error> {
    if split_number(cursor).is_some() && cursor.len() <= MAX_CURSOR_BYTES {
        return Ok(());
    }
    let message =
        "`after` was given no cursor of this list; pass `cursor()` of a page's last entry";
    Err(Error::new(ErrorKind::InvalidOption, message))
}
