//! Reads the table of heads, which has the same columns in every SQL database.

use super::convert::time_at;
use crate::{
    error::{Error, ErrorKind},
    storage::checkpoint::{Head, Status, StoredHead, ThreadId, Version},
};

/// The columns to select for a [`HeadRow`]. `now` is the SQL for the current time.
pub(super) fn columns(now: &str) -> String {
    format!(
        "name, status, incarnation, epoch, sequence, first, base, updated_ms, lease_ends_ms, {now}"
    )
}

/// The SQL condition that a head has `status`. `Abandoned` is never stored: it is `Running` with a
/// lease that has ended.
pub(super) fn reads_as(status: Option<Status>, now: &str) -> String {
    match status {
        None => "TRUE".into(),
        Some(Status::Running) => format!("status = 'running' AND lease_ends_ms > {now}"),
        Some(Status::Abandoned) => format!("status = 'running' AND lease_ends_ms <= {now}"),
        Some(status) => format!("status = '{}'", status.name()),
    }
}

/// A thread's id as the column `name` holds it: as bytes, so that no collation applies.
pub(super) fn name(thread: &ThreadId) -> &[u8] {
    thread.as_str().as_bytes()
}

/// A row of [`columns`], not yet validated.
pub(super) struct HeadRow {
    pub(super) name: Vec<u8>,
    pub(super) status: String,
    /// The columns after `status`, in the order of [`columns`].
    pub(super) numbers: [i64; 8],
}

impl HeadRow {
    pub(super) fn decode(self) -> Result<(ThreadId, Head), Error> {
        let [
            incarnation,
            epoch,
            sequence,
            first,
            base,
            updated_ms,
            lease_ends_ms,
            now_ms,
        ] = self.numbers;
        let decoded = || {
            let unsigned = |number| u64::try_from(number).ok();
            let head = StoredHead {
                version: Version {
                    incarnation: unsigned(incarnation)?,
                    epoch: unsigned(epoch)?,
                    sequence: unsigned(sequence)?,
                },
                first: unsigned(first)?,
                base: unsigned(base)?,
                status: Status::from_name(&self.status)?,
                updated_at: time_at(updated_ms),
                lease_ends_at: time_at(lease_ends_ms),
            };
            let thread = ThreadId::new(str::from_utf8(&self.name).ok()?).ok()?;
            Some((thread, head.as_of(time_at(now_ms))))
        };
        decoded().ok_or_else(|| {
            let message = "its head is damaged, or is a later release's; restore its row, or \
                           delete the thread";
            let error = Error::new(ErrorKind::Decode, message);
            match str::from_utf8(&self.name) {
                Ok(name) => error.on_thread(name),
                Err(_) => error,
            }
        })
    }

    pub(super) fn into_head(self) -> Result<Head, Error> {
        Ok(self.decode()?.1)
    }
}
