//! Commits and replaces.
//!
//! A usual one is a whole transaction in one message, so it takes one round trip, and a worker that
//! stalls holds no lock. The transaction first locks the head at the expected version. The
//! session's `@thread` is then the head's id if the swap won, and NULL if it lost. Every later
//! write depends on `@thread`, so a swap that lost commits nothing.
//!
//! A large one takes several messages. If its future is dropped between them, the pool closes the
//! connection, and the server rolls the transaction back.

use std::fmt::Write;

use mysql_async::{Conn, Error as MyError, prelude::Queryable};

use super::text::{Hex, NOW, is_true};
use crate::backend::{
    server::ServerSettings,
    sql::change::{ChangeKind, SqlChange},
};

/// A record is stored in rows of at most this size, far below any server's `max_allowed_packet`.
const PART_BYTES: usize = 1 << 20;
/// A larger part is sent by itself in binary, at half the size.
const INLINE_BYTES: usize = 256 << 10;
/// Statements are sent once they are this long.
const MESSAGE_BYTES: usize = 1 << 20;
/// Each number in the version of a head that this transaction has just inserted, so that creating a
/// thread is a swap like any other. It is never committed.
const PLACEHOLDER: i64 = -1;

/// Says whether the change is stored, by this attempt or by an earlier one.
pub(super) async fn write(
    connection: &mut Conn,
    settings: &ServerSettings,
    change: &SqlChange<'_>,
) -> Result<bool, MyError> {
    let prefix = &settings.prefix;
    let mut sql = begin(prefix, change);
    let mut epilogue = "";
    for (sequence, part, bytes) in parts(change) {
        let is_large = bytes.len() > INLINE_BYTES;
        if !sql.is_empty() && (is_large || sql.len() > MESSAGE_BYTES) {
            // The transaction outlasts this message, and a worker that stalls must not keep the
            // head locked.
            _ = write!(
                sql,
                "SET SESSION wait_timeout = {}; SELECT @thread IS NOT NULL",
                settings.timeout.as_secs() + 1
            );
            epilogue = "SET SESSION wait_timeout = DEFAULT;";
            let has_won = is_true(connection, &sql).await?;
            sql.clear();
            if !has_won {
                break;
            }
        }
        if is_large {
            let insert = format!("INSERT INTO {prefix}_records VALUES (@thread, ?, ?, ?)");
            connection
                .exec_drop(insert, (sequence, part, bytes))
                .await?;
        } else {
            _ = write!(
                sql,
                "INSERT INTO {prefix}_records SELECT @thread, {sequence}, {part}, {} FROM DUAL \
                 WHERE @thread IS NOT NULL;",
                Hex(bytes)
            );
        }
    }
    _ = write!(sql, "COMMIT; {epilogue} SELECT @thread IS NOT NULL");
    if is_true(connection, &sql).await? {
        return Ok(true);
    }
    // The swap lost. If the head has the new version, it lost to an earlier attempt of its own.
    let is_stored = is_at(change.name, Some(change.version));
    let sql = format!("SELECT TRUE FROM {prefix}_threads WHERE {is_stored}");
    is_true(connection, &sql).await
}

/// The rows to insert: a record's number, the number of a part of it, and that part's bytes.
fn parts<'a>(change: &SqlChange<'a>) -> Vec<(i64, u32, &'a [u8])> {
    let mut parts = Vec::new();
    for (sequence, &record) in (change.preceding() + 1..).zip(&change.records) {
        if record.is_empty() {
            parts.push((sequence, 0, record));
        }
        for (part, bytes) in (0..).zip(record.chunks(PART_BYTES)) {
            parts.push((sequence, part, bytes));
        }
    }
    parts
}

/// The statements that open the transaction, set `@thread` and swap the head.
fn begin(prefix: &str, change: &SqlChange<'_>) -> String {
    let name = Hex(change.name);
    let [incarnation, epoch, sequence] = change.version;
    let SqlChange { base, status, .. } = change;
    let create = match change.expected {
        Some(_) => String::new(),
        None => format!(
            "INSERT INTO {prefix}_threads SET name = {name}, incarnation = {PLACEHOLDER}, epoch = \
             {PLACEHOLDER},
                 sequence = {PLACEHOLDER}, first = 1, base = 0, status = '{status}', \
             lease_ends_ms = 0, updated_ms = 0
             ON DUPLICATE KEY UPDATE base = base;"
        ),
    };
    let expected = change.expected.unwrap_or([PLACEHOLDER; 3]);
    let lock = lock_head(prefix, change.name, Some(expected));
    let (rest, clear) = match change.kind {
        ChangeKind::Append { lease_ms } => (
            format!("lease_ends_ms = {NOW} + {lease_ms}, updated_ms = {NOW}"),
            String::new(),
        ),
        ChangeKind::Replace { first, updated_ms } => (
            format!("first = {first}, lease_ends_ms = 0, updated_ms = {updated_ms}"),
            format!("DELETE FROM {prefix}_records WHERE thread = @thread;"),
        ),
    };
    format!(
        "START TRANSACTION; {create} {lock}
         UPDATE {prefix}_threads SET incarnation = {incarnation}, epoch = {epoch}, sequence = \
         {sequence}, base = {base},
             status = '{status}', {rest} WHERE name = {name} AND id = @thread; {clear}"
    )
}

/// The statements that lock the head and set `@thread`, if the head has `version`. `None` accepts
/// any version.
///
/// Every later write depends on `@thread` alone. `ROW_COUNT()` would not do: when the client has
/// gone, MariaDB runs the rest of its message, and counts -1 rows for a statement whose answer it
/// could not send.
pub(super) fn lock_head(prefix: &str, name: &[u8], version: Option<[i64; 3]>) -> String {
    format!(
        "SET @thread = NULL; SELECT id INTO @thread FROM {prefix}_threads WHERE {} FOR UPDATE;",
        is_at(name, version)
    )
}

fn is_at(name: &[u8], version: Option<[i64; 3]>) -> String {
    let name = Hex(name);
    match version {
        None => format!("name = {name}"),
        Some([incarnation, epoch, sequence]) => {
            format!(
                "name = {name} AND incarnation = {incarnation} AND epoch = {epoch} AND sequence = \
                 {sequence}"
            )
        }
    }
}
