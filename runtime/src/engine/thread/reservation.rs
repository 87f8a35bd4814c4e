//! Claims a thread before loading it.
//!
//! A call usually loads first, so that one which is refused writes nothing. But a rival that has
//! the thread hot needs no load, and would win every time. So a call that has been overtaken holds
//! the thread with an empty commit while it loads. So does one that ends a sleep.

use std::{sync::Arc, time::Duration};

use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::Catalog,
        checkpoint::{Head, ThreadId},
        log::{
            lease::Lease,
            writer::{LogRole, LogWriter, Release},
        },
        runs::{cancel::stop_record, settle::unpark, standing::Standing},
    },
};

/// Dropping this gives the thread its status back, unless the call has claimed it since.
pub(super) struct Reservation {
    log: Arc<LogWriter>,
    lease: Lease,
    /// The head as it was found, with the version that the call's own claim must expect.
    pub(super) head: Head,
}

impl Reservation {
    /// Returns `None` if another call was faster.
    pub(super) async fn take(
        catalog: Arc<Catalog>,
        thread: ThreadId,
        head: Head,
        lease: Duration,
    ) -> Result<Option<Self>, Error> {
        let log = LogWriter::new(catalog, LogRole::Plain, thread, Some(head), lease);
        let lease = Lease::start(&log, Box::new(move || Release::unmarked(head.status)))?;
        match log.flush().await {
            Ok(version) => {
                let head = Head { version, ..head };
                Ok(Some(Self { log, lease, head }))
            }
            Err(error) if error.kind() == ErrorKind::TakenOver => {
                lease.disarm();
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Cancels the thread's sleep, and keeps the thread. If it were free for a moment, a run that
    /// has waited behind the sleep would go before the call that ends it.
    pub(super) async fn end_sleep(&mut self, standing: &Standing) -> Result<(), Error> {
        let catalog = &self.log.catalog;
        // This comes first, so that no run stays parked if the process dies here.
        unpark(catalog, self.log.thread()).await?;
        self.log.append(stop_record(catalog, standing)?);
        self.head.version = self.log.flush().await?;
        Ok(())
    }

    /// Frees the thread for a call that was refused. If that fails, the call's own error matters
    /// more.
    pub(super) async fn give_back(self) {
        _ = self.log.release(Release::unmarked(self.head.status)).await;
        self.lease.disarm();
    }

    /// Ends a reservation that the call's own first commit has replaced.
    pub(super) fn end(self) {
        self.lease.disarm();
    }
}
