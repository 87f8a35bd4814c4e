//! The [`Checkpointer`] half of [`RedisBackend`].
//!
//! Each write is one call of a script, which the server runs atomically. A dropped future has
//! either sent that call or not, so it leaves no write half done.

use async_trait::async_trait;

use super::{
    RedisBackend, fault,
    heads::{parse_version, version_text},
    keys::Group,
    rows,
    script::{Request, THREADS},
};
use crate::{
    backend::convert::{millis, millis_since_1970},
    error::Error,
    storage::{
        checkpoint::{
            Checkpointer, Commit, Committed, Delete, Head, List, Read, Record, Renew, Replace,
            ThreadId,
            rows::{FindRows, FoundRow, WriteRow},
        },
        record::damaged,
    },
};

/// Records that one command reads.
const PAGE: u64 = 512;

#[async_trait]
impl Checkpointer for RedisBackend {
    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
        let mut heads = self.heads(Group::of(thread), vec![thread.clone()]).await?;
        heads.pop().map(|(_, head)| head).transpose()
    }

    async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
        let (mut next, mut last) = read.sequences().into_inner();
        let mut records = Vec::new();
        while next <= last {
            let page: Vec<_> = (next..=last.min(next.saturating_add(PAGE - 1))).collect();
            let Some((first, sequence, found)) = self.read_page(read, &page).await? else {
                return Ok(Vec::new());
            };
            for (number, bytes) in page.into_iter().zip(found) {
                if (first..=sequence).contains(&number) {
                    let bytes = bytes.ok_or_else(|| damaged(number, "is missing"))?;
                    records.push(Record::new(number, bytes));
                }
            }
            // Skip what lies outside the log. `next` saturates, so `last` must stay below that.
            next = next.saturating_add(PAGE).max(first);
            last = last.min(sequence).min(u64::MAX - 1);
        }
        Ok(records)
    }

    async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
        let request = self
            .on_thread(commit.thread(), "commit")
            .arg(version_text(commit.expected()))
            .arg(version_text(Some(commit.version())))
            .arg((commit.base(), commit.status().name()))
            // The number of the first record, if the thread is new, and the lease.
            .arg((1, millis(commit.lease())));
        self.router
            .swap(commit.records().fold(request, Request::arg))
            .await
    }

    async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
        let head = replace.head();
        let request = self
            .on_thread(replace.thread(), "replace")
            .arg(version_text(replace.expected()))
            .arg(version_text(Some(head.version)))
            .arg((head.base, head.status.name()))
            .arg((head.first, millis_since_1970(head.updated_at)));
        self.router
            .swap(replace.records().fold(request, Request::arg))
            .await
    }

    async fn renew(&self, renew: &Renew) -> Result<bool, Error> {
        let request = self.on_thread(renew.thread(), "renew");
        let args = (renew.epoch(), millis(renew.lease()));
        self.router.query(request.arg(args)).await
    }

    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        self.list_all_groups(list).await
    }

    async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
        let request = self.on_thread(delete.thread(), "delete");
        let expected = version_text(delete.expected());
        self.router.query(request.arg(expected)).await
    }

    async fn write_row(&self, write: &WriteRow) -> Result<Committed, Error> {
        rows::write(self, write).await
    }

    async fn find_rows(&self, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
        rows::find(self, find).await
    }
}

/// The numbers of the log's first and last record, and the records that were asked for.
type Page = (u64, u64, Vec<Option<Vec<u8>>>);

impl RedisBackend {
    /// A call of an operation in `lua/threads.lua`, to add the arguments to.
    fn on_thread(&self, thread: &ThreadId, operation: &str) -> Request {
        let group = Group::of(thread);
        let keys = [self.keys.index(group), self.keys.thread(thread)];
        THREADS.call(group, &keys, operation).arg(thread.as_str())
    }

    /// Reads the records with these numbers, or `None` if the thread is gone or has another
    /// incarnation. The same command reads the version, so the records cannot be another log's. It
    /// is no script, because a script would copy every record twice.
    async fn read_page(&self, read: &Read, numbers: &[u64]) -> Result<Option<Page>, Error> {
        let request = Request::new(Group::of(read.thread()), "HMGET")
            .arg(self.keys.thread(read.thread()))
            .arg((numbers, "version", "first"));
        let mut fields: Vec<Option<Vec<u8>>> = self.router.query(request).await?;
        let mut pop_text = || Some(String::from_utf8(fields.pop()??).unwrap_or_default());
        let first = pop_text().and_then(|first| first.parse().ok());
        let Some(version) = pop_text() else {
            return Ok(None);
        };
        let (Some(version), Some(first)) = (parse_version(&version), first) else {
            return Err(fault::damaged(&self.router.label));
        };
        let is_same_log = version.incarnation == read.incarnation();
        Ok(is_same_log.then_some((first, version.sequence, fields)))
    }
}
