//! Commits and replaces.
//!
//! A usual one is a whole transaction in one message, so it takes one round trip, and a worker that stalls holds no
//! lock. The session's `@thread` is the id of the head if the swap won, and NULL if it lost.

use std::fmt::Write;

use mysql_async::{Conn, Error as MyError, prelude::Queryable};

use super::text::{Hex, NOW, run, take};
use crate::{
    backend::{
        server::Settings,
        sql::heads::{Change, Swap},
    },
    checkpoint::Committed,
};

/// Far below any server's `max_allowed_packet`.
const PART_BYTES: usize = 1 << 20;
/// A larger part is sent by itself in binary, at half the size.
const INLINE_BYTES: usize = 256 << 10;
/// Statements are sent once they are this long.
const MESSAGE_BYTES: usize = 1 << 20;

pub(super) async fn write(connection: &mut Conn, settings: &Settings, swap: &Swap<'_>) -> Result<Committed, MyError> {
    let prefix = &settings.prefix;
    let (mut sql, mut epilogue) = (begin(prefix, swap), "");
    let parts = (swap.preceding() + 1..).zip(&swap.records).flat_map(|(sequence, record)| {
        let parts = record.chunks(PART_BYTES).chain(record.is_empty().then_some(*record));
        (0u32..).zip(parts).map(move |(part, bytes)| (sequence, part, bytes))
    });
    for (sequence, part, bytes) in parts.collect::<Vec<_>>() {
        let is_large = bytes.len() > INLINE_BYTES;
        if !sql.is_empty() && (is_large || sql.len() > MESSAGE_BYTES) {
            // The transaction outlasts this message, and a worker that stalls must not keep the head locked.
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
            connection.exec_drop(insert, (sequence, part, bytes)).await?;
        } else {
            _ = write!(
                sql,
                "INSERT INTO {prefix}_records SELECT @thread, {sequence}, {part}, {} FROM DUAL WHERE @thread IS NOT NULL;",
                Hex(bytes)
            );
        }
    }
    _ = write!(sql, "COMMIT; {epilogue} SELECT @thread IS NOT NULL");
    let is_stored = is_true(connection, &sql).await? || {
        let is_repeat = format!("SELECT TRUE FROM {prefix}_threads WHERE {}", is_at(swap.name, Some(swap.version)));
        is_true(connection, &is_repeat).await?
    };
    Ok(if is_stored { Committed::Stored } else { Committed::Conflict })
}

/// Opens the transaction, swaps the head and sets `@thread`.
fn begin(prefix: &str, swap: &Swap<'_>) -> String {
    let (name, [incarnation, epoch, sequence], base, status) = (Hex(swap.name), swap.version, swap.base, swap.status);
    let (times, clear) = match swap.change {
        Change::Append { lease_ms } => {
            let first = if swap.expected.is_none() { "first = 1," } else { "" };
            (format!("{first} lease_ends_ms = {NOW} + {lease_ms}, updated_ms = {NOW}"), String::new())
        }
        Change::Replace { first, updated_ms } => (
            format!("first = {first}, lease_ends_ms = 0, updated_ms = {updated_ms}"),
            format!("DELETE FROM {prefix}_records WHERE thread = @thread;"),
        ),
    };
    let head = format!(
        "incarnation = {incarnation}, epoch = {epoch}, sequence = {sequence}, base = {base}, status = '{status}', {times}"
    );
    let swap_head = match swap.expected {
        // `IGNORE` would also cut a value that is too long, but each of these fits its column.
        None => format!("INSERT IGNORE INTO {prefix}_threads SET name = {name}, {head}"),
        expected => format!("UPDATE {prefix}_threads SET {head} WHERE {}", is_at(swap.name, expected)),
    };
    format!(
        "START TRANSACTION; {swap_head};
         SET @thread = IF(ROW_COUNT() > 0, (SELECT id FROM {prefix}_threads WHERE name = {name}), NULL); {clear}"
    )
}

/// The condition that a head is the thread's, with this version or any.
pub(super) fn is_at(name: &[u8], version: Option<[i64; 3]>) -> String {
    let name = Hex(name);
    match version {
        None => format!("name = {name}"),
        Some([incarnation, epoch, sequence]) => {
            format!("name = {name} AND incarnation = {incarnation} AND epoch = {epoch} AND sequence = {sequence}")
        }
    }
}

async fn is_true(connection: &mut Conn, sql: &str) -> Result<bool, MyError> {
    run(connection, sql).await?.last_mut().map_or(Ok(false), |row| take(row, 0))
}
