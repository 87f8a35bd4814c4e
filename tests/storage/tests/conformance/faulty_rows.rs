//! Rows made from the public API alone, with at most one fault, beside another checkpointer's
//! threads.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use stategraph::{
    Error, async_trait,
    checkpoint::{
        Checkpointer, Commit, Committed, Delete, Head, List, Read, Record, Renew, Replace,
        ThreadId,
        rows::{FindRows, FoundRow, WriteRow},
    },
};
use tokio::task::yield_now;

use super::faulty::Faulty;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowFault {
    IgnoresTheRevision,
    KeepsOldTags,
    FoldsCase,
    CutsBytes,
    RemovesTagsFirst,
}

pub struct FaultyRows {
    threads: Faulty,
    fault: Option<RowFault>,
    /// The write that gave each tag its row.
    tags: Mutex<BTreeMap<String, Arc<WriteRow>>>,
}

impl Faulty {
    pub fn with_rows(self, fault: Option<RowFault>) -> FaultyRows {
        FaultyRows {
            threads: self,
            fault,
            tags: Mutex::default(),
        }
    }
}

impl FaultyRows {
    fn has(&self, fault: RowFault) -> bool {
        self.fault == Some(fault)
    }

    /// Removes the row's tags, unless the write is not to be made.
    fn clear(&self, write: &WriteRow) -> Option<Committed> {
        let is_its_row = |row: &WriteRow| {
            row.key() == write.key()
                || self.has(RowFault::FoldsCase) && row.key().eq_ignore_ascii_case(write.key())
        };
        let mut tags = self.tags.lock().unwrap();
        let current = tags
            .values()
            .find(|row| is_its_row(row))
            .and_then(|row| row.revision());
        let refusal = write
            .outcome_without_writing(current)
            .filter(|_| !self.has(RowFault::IgnoresTheRevision));
        if refusal.is_none() && !(self.has(RowFault::KeepsOldTags) && write.revision().is_some()) {
            tags.retain(|_, row| !is_its_row(row));
        }
        refusal
    }
}

#[async_trait]
impl Checkpointer for FaultyRows {
    async fn write_row(&self, write: &WriteRow) -> Result<Committed, Error> {
        yield_now().await;
        if let Some(refusal) = self.clear(write) {
            return Ok(refusal);
        }
        if self.has(RowFault::RemovesTagsFirst) {
            yield_now().await;
        }
        let limit = if self.has(RowFault::CutsBytes) {
            1 << 16
        } else {
            usize::MAX
        };
        let stored =
            Arc::new(write.with_bytes(write.bytes()[..limit.min(write.bytes().len())].to_vec()));
        for tag in write.tags() {
            self.tags
                .lock()
                .unwrap()
                .insert(tag.clone(), stored.clone());
        }
        Ok(Committed::Stored)
    }

    async fn find_rows(&self, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
        yield_now().await;
        let tags = self.tags.lock().unwrap();
        let found = tags
            .range(find.start().to_owned()..find.end().to_owned())
            .map(|(tag, row)| {
                FoundRow::new(
                    tag.clone(),
                    row.key().into(),
                    row.revision().unwrap(),
                    row.bytes().into(),
                )
            });
        Ok(found.take(find.limit()).collect())
    }

    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
        self.threads.head(thread).await
    }

    async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
        self.threads.read(read).await
    }

    async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
        self.threads.commit(commit).await
    }

    async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
        self.threads.replace(replace).await
    }

    async fn renew(&self, renew: &Renew) -> Result<bool, Error> {
        self.threads.renew(renew).await
    }

    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        self.threads.list(list).await
    }

    async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
        self.threads.delete(delete).await
    }
}
