//! Rewrites what is not sealed with the key that now writes.

use std::time::SystemTime;

use super::envelope::{Keys, Place};
use crate::{
    checkpoint::{Checkpointer, Committed, Head, List, Read, Replace, Status, ThreadId, Version, record::damaged},
    error::{Error, ErrorKind},
    id::random,
    store::{
        Address, Entry, Namespace, Span, Store, Write,
        pages::{PAGE, Pages},
        request::Parts,
    },
};

/// Tries at a thread that calls keep changing.
const ATTEMPTS: usize = 3;

/// What [`rotate_threads`](super::Encrypted::rotate_threads) or [`rotate_items`](super::Encrypted::rotate_items) did.
#[derive(Clone, Debug, Default)]
#[must_use = "the old key is still needed if there are failures"]
pub struct Rotation {
    rewritten: u64,
    failures: Vec<Error>,
}

impl Rotation {
    /// How many threads or items were rewritten.
    pub fn rewritten(&self) -> u64 {
        self.rewritten
    }

    /// An error for each thread or item that was left as it was: [`ErrorKind::Busy`] for a thread in use, or why it
    /// cannot be read. If there is none, all are now sealed with the key that writes.
    pub fn failures(&self) -> &[Error] {
        &self.failures
    }

    /// Only a failing database ends the rotation: one bad thread must not keep the rest on the old key.
    fn count(&mut self, was_rewritten: Result<bool, Error>) -> Result<(), Error> {
        match was_rewritten {
            Ok(was_rewritten) => self.rewritten += u64::from(was_rewritten),
            Err(error) if error.kind() == ErrorKind::Storage => return Err(error),
            Err(error) => self.failures.push(error),
        }
        Ok(())
    }
}

pub(super) async fn threads(database: &dyn Checkpointer, keys: &Keys) -> Result<Rotation, Error> {
    let (mut rotation, mut list) = (Rotation::default(), List { limit: Some(PAGE), ..List::default() });
    loop {
        let page = database.list(&list).await?;
        if page.is_empty() {
            return Ok(rotation);
        }
        for (id, _) in page {
            rotation.count(thread(database, keys, &id).await.map_err(|error| error.on_thread(id.as_str())))?;
            list.after = Some(id);
        }
    }
}

async fn thread(database: &dyn Checkpointer, keys: &Keys, id: &ThreadId) -> Result<bool, Error> {
    for _ in 0..ATTEMPTS {
        let Some(head) = database.head(id).await? else { return Ok(false) };
        let (version, sequences) = (head.version, head.first..=head.version.sequence);
        let read = Read { thread: id.clone(), incarnation: version.incarnation, sequences: sequences.clone() };
        let mut records = if sequences.is_empty() { Vec::new() } else { database.read(&read).await? };
        // A replaced log is numbered afresh, so a gap would shift all that follows it.
        let mut found = records.iter().map(|record| record.sequence);
        if let Some(missing) = sequences.into_iter().find(|&sequence| found.next() != Some(sequence)) {
            match database.head(id).await? {
                Some(now) if now.version.incarnation == version.incarnation => {
                    return Err(damaged(missing, "is missing"));
                }
                _ => continue,
            }
        }
        let mut is_current = true;
        for record in &mut records {
            is_current &= keys.open(Place::Record(id, record.sequence), &mut record.bytes)?;
        }
        if is_current {
            return Ok(false);
        }
        let status = match head.status {
            Status::Running => break,
            Status::Abandoned => Status::Running,
            status => status,
        };
        let sealed = records.into_iter().map(|record| keys.seal(Place::Record(id, record.sequence), &record.bytes));
        let replace = Replace {
            thread: id.clone(),
            expected: Some(version),
            head: Head { version: Version { incarnation: random() >> 1, ..version }, status, ..head },
            records: sealed.collect::<Result<_, _>>()?,
        };
        if database.replace(&replace).await? == Committed::Stored {
            return Ok(true);
        }
    }
    Err(Error::new(ErrorKind::Busy, "a call is running on it, so it keeps its old key; rotate again later"))
}

pub(super) async fn items(database: &dyn Store, keys: &Keys) -> Result<Rotation, Error> {
    let all = Span::under(&Namespace::default())?;
    let (mut rotation, mut pages) = (Rotation::default(), Pages::new(database, all, Parts::Address));
    while let Some(entries) = pages.next(PAGE).await? {
        for entry in entries {
            rotation.count(item(database, keys, entry.address).await)?;
        }
    }
    Ok(rotation)
}

/// A store has no compare-and-swap, so the item is read as late as can be.
async fn item(database: &dyn Store, keys: &Keys, address: Address) -> Result<bool, Error> {
    let found = Pages::new(database, Span::only(address), Parts::BytesAndVector).next(1).await?;
    let Some(Entry { address, mut bytes, vector, expires_at, .. }) = found.into_iter().flatten().next() else {
        return Ok(false);
    };
    if keys.open(Place::Item(&address), &mut bytes)? {
        return Ok(false);
    }
    let ttl = expires_at.map(|time| time.duration_since(SystemTime::now()).unwrap_or_default());
    let bytes = keys.seal(Place::Item(&address), &bytes)?;
    database.write(&Write { address, bytes, vector, ttl }).await.map(|()| true)
}
