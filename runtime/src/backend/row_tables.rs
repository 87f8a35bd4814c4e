//! The tables for rows, which a database of the first release lacks.
//!
//! They do not raise the version of the layout, so that release can go on sharing the database. Nor
//! does opening depend on them, since a worker's user may have no right to create tables.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::{Error, ErrorKind};

pub(super) struct RowTables {
    may_create: bool,
    are_known_to_exist: AtomicBool,
}

impl RowTables {
    pub(super) fn new(may_create: bool) -> Self {
        Self {
            may_create,
            are_known_to_exist: AtomicBool::new(false),
        }
    }

    /// Fails unless the tables exist or can be created. It looks again each time until they do,
    /// because another process may set them up. `create` must be safe to run in many at once.
    ///
    /// Tables that this user may not read do not `exist`, so a user with the rights that the first
    /// release needed can still do all that it did.
    pub(super) async fn require<F: Future<Output = Result<bool, Error>>>(
        &self,
        exist: impl Fn() -> F,
        create: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        if self.are_known_to_exist.load(Relaxed) {
            return Ok(());
        }
        if !exist().await? {
            if !self.may_create {
                return Err(not_set_up());
            }
            create
                .await
                .map_err(|cause| not_set_up().caused_by(cause))?;
            if !exist().await? {
                return Err(not_set_up());
            }
        }
        self.are_known_to_exist.store(true, Relaxed);
        Ok(())
    }

    /// Runs `require` for a database that is being opened. A failure is only a warning.
    pub(super) async fn add_on_opening(&self, require: impl Future<Output = Result<(), Error>>) {
        if self.may_create
            && let Err(error) = require.await
        {
            tracing::warn!(target: "stategraph", "{error}");
        }
    }
}

fn not_set_up() -> Error {
    let message = "the database is not set up for queued runs, timers, call ids, names or threads' \
                   metadata; run this release's `setup` on it as a user who may create tables, and \
                   grant this user the new ones";
    Error::new(ErrorKind::Unsupported, message)
}
