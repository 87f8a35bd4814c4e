//! Reads a long log, or a long list of threads, a page at a time.

use std::ops::RangeInclusive;

use crate::{
    error::{Error, ErrorKind},
    storage::{
        checkpoint::{Checkpointer, Head, List, Read, Record, ThreadId, first_missing},
        record::damaged,
    },
};

/// The size that a page aims for. The number of records in it adapts to their size.
const PAGE_BYTES: u64 = 4 << 20;
const FIRST_PAGE_RECORDS: u64 = 16;
const MAX_PAGE_RECORDS: u64 = 4_096;
const PAGE_THREADS: usize = 256;

/// The records of one thread as of one head, from either end.
pub(crate) struct RecordPages {
    thread: ThreadId,
    incarnation: u64,
    unread: RangeInclusive<u64>,
    page_records: u64,
}

impl RecordPages {
    pub(crate) fn new(thread: &ThreadId, head: Head) -> Self {
        let incarnation = head.version.incarnation;
        let unread = head.first.max(1)..=head.version.sequence;
        Self {
            thread: thread.clone(),
            incarnation,
            unread,
            page_records: FIRST_PAGE_RECORDS,
        }
    }

    /// Makes the first page small, for a reader who may need only the last record or two.
    pub(crate) fn beginning_small(mut self) -> Self {
        self.page_records = 2;
        self
    }

    /// The oldest unread records, or none at the end.
    pub(crate) async fn forward(
        &mut self,
        checkpointer: &dyn Checkpointer,
    ) -> Result<Vec<Record>, Error> {
        let (first, last) = self.unread.clone().into_inner();
        let end = last.min(first.saturating_add(self.page_records - 1));
        let records = self.read(checkpointer, first..=end).await?;
        self.unread = end.saturating_add(1)..=last;
        Ok(records)
    }

    /// The bytes of all unread records.
    pub(crate) async fn all(
        mut self,
        checkpointer: &dyn Checkpointer,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let mut records = Vec::new();
        while let page = self.forward(checkpointer).await?
            && !page.is_empty()
        {
            records.extend(page.into_iter().map(|record| record.bytes));
        }
        Ok(records)
    }

    /// The newest unread records, newest first, or none at the start.
    pub(crate) async fn backward(
        &mut self,
        checkpointer: &dyn Checkpointer,
    ) -> Result<Vec<Record>, Error> {
        let (first, last) = self.unread.clone().into_inner();
        let start = first.max(last.saturating_sub(self.page_records - 1));
        let mut records = self.read(checkpointer, start..=last).await?;
        self.unread = first..=start - 1;
        records.reverse();
        Ok(records)
    }

    async fn read(
        &mut self,
        checkpointer: &dyn Checkpointer,
        sequences: RangeInclusive<u64>,
    ) -> Result<Vec<Record>, Error> {
        if sequences.is_empty() {
            return Ok(Vec::new());
        }
        let read = Read {
            thread: self.thread.clone(),
            incarnation: self.incarnation,
            sequences,
        };
        let records = checkpointer.read(&read).await?;
        if let Some(missing) = first_missing(read.sequences(), &records) {
            let now = checkpointer
                .head(&self.thread)
                .await?
                .map(|head| head.version.incarnation);
            return Err(if now == Some(self.incarnation) {
                damaged(missing, "is missing")
            } else {
                replaced()
            });
        }
        let bytes: u64 = records.iter().map(|record| record.bytes.len() as u64).sum();
        let fitting = PAGE_BYTES * records.len() as u64 / bytes.max(1);
        self.page_records = fitting.clamp(1, MAX_PAGE_RECORDS.min(self.page_records * 2));
        Ok(records)
    }
}

fn replaced() -> Error {
    Error::new(
        ErrorKind::TakenOver,
        "it was pruned, replaced or deleted while it was read; try again",
    )
}

/// All the threads that a list asks for.
pub(crate) struct ThreadPages(List);

/// A thread, and its head unless that cannot be read.
pub(crate) type ListedThread = (ThreadId, Result<Head, Error>);

impl ThreadPages {
    pub(crate) fn new(list: List) -> Self {
        Self(list)
    }

    /// Returns `None` at the end.
    pub(crate) async fn next(
        &mut self,
        checkpointer: &dyn Checkpointer,
    ) -> Result<Option<Vec<ListedThread>>, Error> {
        let mut limit = self.0.limit.unwrap_or(usize::MAX).min(PAGE_THREADS);
        if limit == 0 {
            return Ok(None);
        }
        // A damaged head fails its whole page, so the page is cut down until it ends before that
        // head or is only it.
        let page: Vec<ListedThread> = loop {
            match checkpointer
                .list(&List {
                    limit: Some(limit),
                    ..self.0.clone()
                })
                .await
            {
                Ok(page) => {
                    break page
                        .into_iter()
                        .map(|(thread, head)| (thread, Ok(head)))
                        .collect();
                }
                Err(error) => match damaged_thread(&error)
                    .filter(|thread| Some(thread) > self.0.after.as_ref())
                {
                    None => return Err(error),
                    Some(thread) if limit == 1 => break vec![(thread, Err(error))],
                    Some(_) => limit /= 2,
                },
            }
        };
        let Some((last, _)) = page.last() else {
            return Ok(None);
        };
        self.0.after = Some(last.clone());
        self.0.limit = self.0.limit.map(|left| left.saturating_sub(page.len()));
        Ok(Some(page))
    }
}

fn damaged_thread(error: &Error) -> Option<ThreadId> {
    ThreadId::new(
        error
            .thread_id()
            .filter(|_| error.kind() == ErrorKind::Decode)?,
    )
    .ok()
}

/// Fails if the database is down. A pass asks this after one thread's storage error, before it goes
/// on.
pub(crate) async fn probe(checkpointer: &dyn Checkpointer) -> Result<(), Error> {
    ThreadPages::new(List {
        limit: Some(1),
        ..List::default()
    })
    .next(checkpointer)
    .await
    .map(drop)
}
