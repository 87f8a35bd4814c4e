//! Cuts off the start of a thread's log.
//!
//! The records that stay keep their numbers, and with them their checkpoints' ids. A step's notes
//! and subgraphs follow its checkpoint, so all that a kept checkpoint needs stays too, except for
//! the state that its writes build on. A checkpoint that loses its parent therefore gets a
//! snapshot.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::{ATTEMPTS, changed_meanwhile, refuse_running};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{Catalog, unless_unsupported},
        checkpoint::{Checkpointer, Committed, Head, Record, Replace, ThreadId},
        log::pages::RecordPages,
        record::{Checkpoint, DecodedRecord, StoredSnapshot, damaged},
        runs::removal::oldest_needed_record,
    },
};

/// Makes snapshots, which takes the user's types.
#[async_trait]
pub(crate) trait Snapshots: Sync {
    /// Whether the writes that follow `checkpoint` would apply to a snapshot made now.
    fn fit(&self, checkpoint: &Checkpoint) -> bool;

    /// A snapshot of the state at the checkpoint with this number.
    async fn at(
        &self,
        thread: &ThreadId,
        head: Head,
        checkpoint: u64,
    ) -> Result<StoredSnapshot, Error>;
}

/// Keeps the last `keep` checkpoints and all that the thread's remembered runs need, and further
/// back to a snapshot where none can be made. Returns the number of records removed.
pub(crate) async fn prune(
    catalog: &Catalog,
    thread: &ThreadId,
    keep: usize,
    snapshots: Option<&dyn Snapshots>,
) -> Result<u64, Error> {
    let checkpointer = &*catalog.db;
    for _ in 0..ATTEMPTS {
        let Some(head) = checkpointer.head(thread).await? else {
            return Ok(0);
        };
        refuse_running(head)?;
        let pruned = async {
            let mut tail = Tail::new(checkpointer, thread, head);
            tail.needed = unless_unsupported(oldest_needed_record(catalog, thread, head).await)?;
            tail.pruned(keep.max(1), snapshots).await
        };
        let replace = match pruned.await {
            Ok(Some(replace)) => replace,
            Ok(None) => return Ok(0),
            Err(error) if error.kind() == ErrorKind::Storage => return Err(error),
            Err(error) => {
                // A log that changed while it was read can look damaged.
                let current = checkpointer.head(thread).await?;
                if current.is_some_and(|current| current.version == head.version) {
                    return Err(error);
                }
                continue;
            }
        };
        if checkpointer.replace(&replace).await? == Committed::Stored {
            return Ok(replace.head.first - head.first);
        }
    }
    Err(changed_meanwhile())
}

/// The end of a log, read backwards as far as it is needed.
struct Tail<'a> {
    checkpointer: &'a dyn Checkpointer,
    thread: &'a ThreadId,
    head: Head,
    /// A record that must stay, with the checkpoint that it follows.
    needed: Option<u64>,
    pages: RecordPages,
    /// Newest first.
    records: Vec<Record>,
    /// The root graph's checkpoints among `records`, without their writes.
    checkpoints: BTreeMap<u64, Checkpoint>,
}

impl<'a> Tail<'a> {
    fn new(checkpointer: &'a dyn Checkpointer, thread: &'a ThreadId, head: Head) -> Self {
        Self {
            checkpointer,
            thread,
            head,
            needed: None,
            pages: RecordPages::new(thread, head),
            records: Vec::new(),
            checkpoints: BTreeMap::new(),
        }
    }

    async fn read_until(
        &mut self,
        is_enough: impl Fn(&BTreeMap<u64, Checkpoint>) -> bool,
    ) -> Result<(), Error> {
        while !is_enough(&self.checkpoints) {
            let page = self.pages.backward(self.checkpointer).await?;
            if page.is_empty() {
                break;
            }
            for record in page {
                if let Some(checkpoint) = DecodedRecord::decode(&record)?.into_root_checkpoint() {
                    self.checkpoints
                        .insert(record.sequence, checkpoint.into_header());
                }
                self.records.push(record);
            }
        }
        Ok(())
    }

    /// The first record to keep, unless all must be kept.
    async fn find_cut(
        &mut self,
        keep: usize,
        snapshots: Option<&dyn Snapshots>,
    ) -> Result<Option<u64>, Error> {
        if self.head.version.sequence.saturating_sub(self.head.first) < keep as u64 {
            return Ok(None);
        }
        self.read_until(|checkpoints| checkpoints.len() >= keep)
            .await?;
        let Some(mut cut) = self.checkpoints.keys().nth_back(keep - 1).copied() else {
            return Ok(None);
        };
        if let Some(needed) = self.needed {
            let last_up_to = |checkpoints: &BTreeMap<u64, Checkpoint>| {
                checkpoints.range(..=needed).next_back().map(|(id, _)| *id)
            };
            self.read_until(|checkpoints| last_up_to(checkpoints).is_some())
                .await?;
            cut = cut.min(last_up_to(&self.checkpoints).unwrap_or(0));
        }
        while cut > self.head.first {
            // An orphan builds on a parent that would be cut off. If no snapshot can be made for
            // it, the cut moves back to the snapshot that it builds on.
            let orphans = self
                .checkpoints
                .range(cut..)
                .filter(|(_, kept)| kept.base != 0 && kept.parent < cut);
            let stuck = orphans
                .filter(|(_, orphan)| !snapshots.is_some_and(|snapshots| snapshots.fit(orphan)));
            let Some((base, id)) = stuck.map(|(id, orphan)| (orphan.base, *id)).min() else {
                return Ok(Some(cut));
            };
            if base >= cut || base < self.head.first {
                return Err(damaged(id, "does not follow its snapshot"));
            }
            cut = base;
            if cut > self.head.first {
                self.read_until(|checkpoints| checkpoints.contains_key(&base))
                    .await?;
            }
        }
        Ok(None)
    }

    /// The write that stores the pruned log, or `None` if there is nothing to cut.
    async fn pruned(
        mut self,
        keep: usize,
        snapshots: Option<&dyn Snapshots>,
    ) -> Result<Option<Replace>, Error> {
        let Some(cut) = self.find_cut(keep, snapshots).await? else {
            return Ok(None);
        };
        // For each kept checkpoint, the snapshot at which its chain of parents ends after the cut.
        let mut bases = BTreeMap::new();
        let mut records = Vec::new();
        let oldest_first = self.records.into_iter().rev();
        for record in oldest_first.filter(|record| record.sequence >= cut) {
            let id = record.sequence;
            let Some(header) = self.checkpoints.get(&id) else {
                records.push(record.bytes);
                continue;
            };
            let parent = if header.parent < cut {
                0
            } else {
                header.parent
            };
            let base = if header.base == 0 || parent == 0 {
                0
            } else {
                *bases
                    .get(&parent)
                    .ok_or_else(|| damaged(id, "does not follow its parent"))?
            };
            bases.insert(id, if base == 0 { id } else { base });
            if parent == header.parent && base == header.base {
                records.push(record.bytes);
                continue;
            }
            let stored = DecodedRecord::decode(&record)?.into_root_checkpoint();
            let mut checkpoint = stored.ok_or_else(|| damaged(id, "is no checkpoint"))?;
            let is_orphan = base == 0 && header.base != 0;
            if is_orphan && let Some(snapshots) = snapshots {
                checkpoint.snapshot = Some(snapshots.at(self.thread, self.head, id).await?);
                checkpoint.whole = None;
            }
            checkpoint.parent = parent;
            checkpoint.base = base;
            records.push(checkpoint.encode()?);
        }
        let (_, base) = bases
            .pop_last()
            .ok_or_else(|| damaged(cut, "is no checkpoint"))?;
        let head = Head {
            first: cut,
            base,
            ..self.head
        };
        let replace = Replace::new(self.thread.clone(), Some(self.head.version), head, records);
        Ok(Some(replace))
    }
}
