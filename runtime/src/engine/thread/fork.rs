//! Copies one checkpoint, or a whole thread, into a new thread.

use std::time::SystemTime;

use super::{Threads, unknown_thread};
use crate::{
    engine::executor::chain::snapshot,
    error::{Error, ErrorKind},
    state::GraphState,
    storage::{
        catalog::{Catalog, row::Row},
        checkpoint::{Head, Status, ThreadId},
        log::{
            reread::retry_if_replaced,
            writer::{LogRole, LogWriter, Release},
        },
        record::{Checkpoint, Source, call::CallHeader},
        transfer::whole::WholeThread,
    },
    util::{
        clock::{now_ms, to_micros},
        id::random,
    },
};

impl Threads {
    /// Starts the thread `target` from one checkpoint of `thread`.
    pub(crate) async fn fork<S: GraphState>(
        &self,
        thread: &ThreadId,
        at: u64,
        target: ThreadId,
    ) -> Result<(), Error> {
        let (mut loaded, _) = self.peek::<S>(thread, Some(at)).await?;
        // A thread cannot stop between the arrival of input and its being applied, so the fork
        // skips to the checkpoint after the input.
        if loaded.latest.next.input {
            (loaded, _) = self.peek(thread, Some(at + 1)).await?;
        }
        let loaded = self.migrated(loaded)?;
        let status = if loaded.latest.next.tasks.is_empty() {
            Status::Done
        } else {
            Status::Paused
        };
        // The fork is no part of the run that made the checkpoint.
        let header = CallHeader {
            name: self.catalog.name.clone(),
            ..CallHeader::default()
        };
        let checkpoint = Checkpoint {
            metadata: header.store_with(&loaded.latest.decoded_metadata()),
            parent: 0,
            base: 0,
            run: random(),
            source: Source::Fork,
            created_ms: now_ms(),
            schema: S::SCHEMA.fingerprint,
            version: S::SCHEMA.version,
            snapshot: Some(snapshot(&*loaded.state.value)?),
            ..loaded.latest
        };
        let log = LogWriter::new(
            self.catalog.clone(),
            LogRole::Plain,
            target.clone(),
            None,
            self.lease,
        );
        log.append_checkpoint(checkpoint.encode()?, 0, status == Status::Done);
        match log.release(Release::unmarked(status)).await {
            Ok(_) if header.name.is_some() => {
                self.catalog.announce(&target, None, Some(status)).await
            }
            Ok(_) => Ok(()),
            // The commit expects no head, so it conflicts with any thread of that id.
            Err(error) if error.kind() == ErrorKind::TakenOver => Err(exists(&target, "fork")),
            Err(error) => Err(error),
        }
    }

    /// Stores the whole history of `thread`, its metadata and its timers as `target`.
    pub(crate) async fn copy<S: GraphState>(
        &self,
        thread: &ThreadId,
        target: &ThreadId,
    ) -> Result<(), Error> {
        self.check_loads::<S>(thread).await?;
        self.catalog.check_card(thread).await?;
        copy(&self.catalog, thread, target).await
    }
}

/// Copies a thread, whichever app's it is.
pub(crate) async fn copy(
    catalog: &Catalog,
    thread: &ThreadId,
    target: &ThreadId,
) -> Result<(), Error> {
    let read = |head: Option<Head>| async move {
        WholeThread::read(catalog, thread, head.ok_or_else(unknown_thread)?).await
    };
    let mut copy = retry_if_replaced(&*catalog.db, thread, read).await?;
    copy.head.updated_at = SystemTime::now();
    for row in &mut copy.rows {
        if let Row::Card(card) = row {
            card.active_micros = to_micros(copy.head.updated_at);
        }
    }
    if !copy.store(catalog, target, false).await? {
        return Err(exists(target, "copy"));
    }
    Ok(())
}

fn exists(target: &ThreadId, verb: &str) -> Error {
    let id = target.as_str();
    let message = format!("the thread {id:?} exists; {verb} into a new id, or delete it first");
    Error::new(ErrorKind::ThreadExists, message)
}
