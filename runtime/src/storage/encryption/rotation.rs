//! Rewrites what is not sealed with the key that writes.
//!
//! Each thread or item is one compare-and-swap, so a rotation overwrites no concurrent write, and
//! may be stopped at any point.

use super::{
    envelope::{KeyRing, Location},
    rows,
};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{document::StoredDocument, pages::RowPages, row::Row, tags, unless_unsupported},
        checkpoint::{Checkpointer, Committed, Head, List, Replace, ThreadId, rows::FoundRow},
        log::pages::{RecordPages, ThreadPages},
        store::{
            Address, Namespace, Scan, Span, Store, Swap,
            pages::{PAGE, Pages},
            request::EntryParts,
        },
        upkeep::{ATTEMPTS, Report, changed_meanwhile, refuse_running},
    },
};

pub(super) async fn threads(database: &dyn Checkpointer, keys: &KeyRing) -> Result<Report, Error> {
    let mut report = Report::default();
    let mut pages = ThreadPages::new(List::default());
    while let Some(page) = pages.next(database).await? {
        for (id, head) in page {
            let result = match head {
                Ok(_) => thread(database, keys, &id).await,
                Err(damaged) => Err(damaged),
            };
            report.count_or_stop(database, &id, result).await?;
        }
    }
    for list in [tags::CARDS, tags::RUNS, tags::EVENTS] {
        let mut pages = RowPages::new([list.to_owned()], 64).with_bytes();
        while let page = unless_unsupported(pages.next(database).await)?
            && !page.is_empty()
        {
            for found in page {
                let (id, _) = tags::split_key(&found.key)?;
                let result = row(database, keys, Some(&id), found).await;
                report.count_or_stop(database, &id, result).await?;
            }
        }
    }
    let mut pages = RowPages::new([tags::DOCUMENTS.to_owned()], 64).with_bytes();
    while let page = unless_unsupported(pages.next(database).await)?
        && !page.is_empty()
    {
        for found in page {
            report.count(row(database, keys, None, found).await);
        }
    }
    Ok(report)
}

/// Reseals one row, and says whether that changed it.
///
/// A row without a `thread` is a document.
async fn row(
    database: &dyn Checkpointer,
    keys: &KeyRing,
    thread: Option<&ThreadId>,
    mut found: FoundRow,
) -> Result<bool, Error> {
    if keys.open(Location::Row(&found.key), &mut found.bytes)? {
        return Ok(false);
    }
    // The tags are hidden anew too, and only the content tells them.
    let expected = Some(found.revision);
    let write = match thread {
        Some(thread) => Row::decode(&found)?.to_write(thread, expected)?,
        None => StoredDocument::decode(&found)?.to_write(expected)?,
    };
    match database.write_row(&rows::seal(keys, &write)?).await? {
        Committed::Stored => Ok(true),
        Committed::Conflict => Err(changed_meanwhile()),
    }
}

/// Reseals one thread, and says whether that changed it.
async fn thread(database: &dyn Checkpointer, keys: &KeyRing, id: &ThreadId) -> Result<bool, Error> {
    for _ in 0..ATTEMPTS {
        let Some(head) = database.head(id).await? else {
            return Ok(false);
        };
        let records = match resealed(database, keys, id, head).await {
            Ok(None) => return Ok(false),
            Ok(Some(records)) => records,
            Err(error) if error.kind() == ErrorKind::TakenOver => continue,
            Err(error) => return Err(error),
        };
        refuse_running(head)?;
        let replace = Replace::new(id.clone(), Some(head.version), head, records);
        if database.replace(&replace).await? == Committed::Stored {
            return Ok(true);
        }
    }
    Err(changed_meanwhile())
}

/// The whole log sealed with the key that writes, or `None` if it already is.
async fn resealed(
    database: &dyn Checkpointer,
    keys: &KeyRing,
    id: &ThreadId,
    head: Head,
) -> Result<Option<Vec<Vec<u8>>>, Error> {
    let mut pages = RecordPages::new(id, head);
    let mut opened = Vec::new();
    let mut is_current = true;
    while let page = pages.forward(database).await?
        && !page.is_empty()
    {
        for mut record in page {
            is_current &= keys.open(Location::Record(id, record.sequence), &mut record.bytes)?;
            opened.push(record);
        }
    }
    if is_current {
        return Ok(None);
    }
    let sealed = opened
        .into_iter()
        .map(|record| keys.seal(Location::Record(id, record.sequence), &record.bytes));
    sealed.collect::<Result<_, _>>().map(Some)
}

pub(super) async fn items(database: &dyn Store, keys: &KeyRing) -> Result<Report, Error> {
    let all = Span::under(&Namespace::root())?;
    let mut report = Report::default();
    let mut pages = Pages::new(database, all, EntryParts::Address);
    while let Some(entries) = pages.next(PAGE).await? {
        for entry in entries {
            let result = match item(database, keys, &entry.address).await {
                // If the database still answers, the trouble is this item's.
                Err(cause) if cause.kind() == ErrorKind::Storage => {
                    let probe = Scan::only(entry.address.clone(), EntryParts::Address);
                    database.scan(&probe).await?;
                    Err(match entry.address.describe() {
                        Ok(name) => Error::storage(format!("{name} could not be rewritten"), cause),
                        Err(damaged) => damaged,
                    })
                }
                result => result,
            };
            report.count(result);
        }
    }
    Ok(report)
}

/// Reseals one item, and says whether that changed it.
async fn item(database: &dyn Store, keys: &KeyRing, address: &Address) -> Result<bool, Error> {
    let location = Location::Item(address);
    let scan = Scan::only(address.clone(), EntryParts::Bytes);
    for _ in 0..ATTEMPTS {
        let Some(stored) = database.scan(&scan).await?.pop() else {
            return Ok(false);
        };
        let mut plain = stored.bytes.clone();
        if keys.open(location, &mut plain)? {
            return Ok(false);
        }
        let swap = Swap {
            address: address.clone(),
            expected: stored.bytes,
            bytes: keys.seal(location, &plain)?,
        };
        if database.swap(&swap).await? {
            return Ok(true);
        }
    }
    Err(changed_meanwhile())
}
