//! Rewrites what is not sealed with the key that now writes.

use std::time::SystemTime;

use super::envelope::{Keys, Place};
use crate::{
    checkpoint::{
        Checkpointer, Committed, Head, List, Replace, Status, ThreadId,
        pages::{RecordPages, ThreadPages, probe},
    },
    error::{Error, ErrorKind},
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
    let (mut rotation, mut pages) = (Rotation::default(), ThreadPages::new(List::default()));
    while let Some(page) = pages.next(database).await? {
        for (id, _) in page {
            match thread(database, keys, &id).await.map_err(|error| error.on_thread(id.as_str())) {
                // If the database still answers, the trouble is this thread's, such as its size.
                Err(error) if error.kind() == ErrorKind::Storage => {
                    probe(database).await?;
                    rotation.failures.push(error);
                }
                rotated => rotation.count(rotated)?,
            }
        }
    }
    Ok(rotation)
}

async fn thread(database: &dyn Checkpointer, keys: &Keys, id: &ThreadId) -> Result<bool, Error> {
    for _ in 0..ATTEMPTS {
        let Some(head) = database.head(id).await? else { return Ok(false) };
        let records = match resealed(database, keys, id, head).await {
            Ok(None) => return Ok(false),
            Ok(Some(_)) if head.status == Status::Running => break,
            Ok(Some(records)) => records,
            Err(error) if error.kind() == ErrorKind::TakenOver => continue,
            Err(error) => return Err(error),
        };
        if database.replace(&Replace::new(id.clone(), Some(head.version), head, records)).await? == Committed::Stored {
            return Ok(true);
        }
    }
    Err(Error::new(ErrorKind::Busy, "a call is running on it, so it keeps its old key; rotate again later"))
}

/// The whole log under the key that writes, unless it already is.
async fn resealed(
    database: &dyn Checkpointer,
    keys: &Keys,
    id: &ThreadId,
    head: Head,
) -> Result<Option<Vec<Vec<u8>>>, Error> {
    let (mut pages, mut opened, mut is_current) = (RecordPages::new(id, head), Vec::new(), true);
    while let page = pages.forward(database).await?
        && !page.is_empty()
    {
        for mut record in page {
            is_current &= keys.open(Place::Record(id, record.sequence), &mut record.bytes)?;
            opened.push(record);
        }
    }
    let sealed = opened.into_iter().map(|record| keys.seal(Place::Record(id, record.sequence), &record.bytes));
    (!is_current).then(|| sealed.collect()).transpose()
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
