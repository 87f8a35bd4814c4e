//! Removes runs that have expired, and the rows of threads that are deleted.

use super::standing::Standing;
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{
            Catalog, card::Card, pages::RowPages, row::Found, run::StoredRun, tags,
            unless_unsupported,
        },
        checkpoint::{Delete, Head, ThreadId, Version, rows::FoundRow},
    },
    util::signal::{self, Topic},
};

/// How long after it began a deletion that has left a card behind is taken to have died.
const DELETION_MS: u64 = 60_000;

/// Deletes the thread with all its rows, whatever its state, and says whether there was any of it.
pub(crate) async fn delete_thread(catalog: &Catalog, thread: &ThreadId) -> Result<bool, Error> {
    // The runs go first, so that none of them creates the thread again.
    let had_runs = unless_unsupported(delete_runs(catalog, thread).await)?;
    expire_card(catalog, thread).await?;
    let delete = Delete {
        thread: thread.clone(),
        expected: None,
    };
    let had_head = catalog.db.delete(&delete).await?;
    // Until the head went, a worker could make a row again for the last run in the log.
    unless_unsupported(delete_remains(catalog, thread).await)?;
    Ok(had_head || had_runs)
}

/// Deletes the thread that a worker has just created for `run`, if that run has been deleted since
/// the worker read it, and says whether it has. A version cannot show this, because a deleted thread
/// has none. If the run is still there, its deletion has yet to come to the thread.
pub(crate) async fn undo_if_deleted(
    catalog: &Catalog,
    thread: &ThreadId,
    created: Version,
    run: &StoredRun,
) -> Result<bool, Error> {
    let now = catalog.run_at(thread, run.position).await?;
    if now.is_some_and(|now| now.created_micros == run.created_micros) {
        return Ok(false);
    }
    let delete = Delete {
        thread: thread.clone(),
        expected: Some(created),
    };
    catalog.db.delete(&delete).await?;
    catalog.align_card(thread).await?;
    Ok(true)
}

/// Says whether the thread had any.
pub(crate) async fn delete_runs(catalog: &Catalog, thread: &ThreadId) -> Result<bool, Error> {
    let runs = tags::of_thread(tags::RUNS, thread);
    let has_runs = !RowPages::new([runs.clone()], 1)
        .next(&*catalog.db)
        .await?
        .is_empty();
    // Only a run leads a sweep to its events, so those go before it.
    catalog
        .delete_list(&tags::of_thread(tags::EVENTS, thread))
        .await?;
    if has_runs {
        catalog.delete_list(&runs).await?;
        signal::raise(Topic::thread(thread.as_str()));
    }
    Ok(has_runs)
}

/// Hides a run that has ended, and removes its events.
pub(crate) async fn hide_run(catalog: &Catalog, thread: &ThreadId, id: &str) -> Result<(), Error> {
    while let Some(mut row) = catalog.run(thread, id).await?
        && row.end().is_some()
    {
        row.content.is_deleted = true;
        let stored = catalog.store_run(thread, row.content, Some(row.revision));
        if let Some(run) = stored.await? {
            let events = tags::events_of(thread, run.position);
            return catalog.delete_list(&events).await;
        }
    }
    Ok(())
}

/// Leaves the card to a sweep, in case this process dies between deleting the head and the card.
pub(crate) async fn expire_card(catalog: &Catalog, thread: &ThreadId) -> Result<(), Error> {
    let expires_ms = Some(catalog.clock.now_ms() + DELETION_MS);
    match catalog
        .edit_card(thread, |card| card.expires_ms = expires_ms)
        .await
    {
        Err(error) if error.kind() == ErrorKind::Storage => Err(error),
        // A card that cannot be read must not keep its thread from being deleted.
        _ => Ok(()),
    }
}

/// Deletes the card and the finished runs of a thread that is gone. A run that has been queued
/// meanwhile stays, and starts the thread anew.
pub(crate) async fn delete_remains(catalog: &Catalog, thread: &ThreadId) -> Result<(), Error> {
    let runs = RowPages::new([tags::of_thread(tags::RUNS, thread)], 256)
        .all(&*catalog.db)
        .await?;
    let open = catalog.open_runs(thread).await?;
    for row in runs {
        let position = tags::split_number(&row.tag).map(|(place, _)| !place);
        if !open.iter().any(|run| Some(run.position) == position) {
            delete_run(catalog, row).await?;
        }
    }
    catalog.delete_list(&Card::key(thread)).await
}

async fn delete_run(catalog: &Catalog, row: FoundRow) -> Result<(), Error> {
    if let Ok((thread, rest)) = tags::split_key(&row.key)
        && let Some((position, _)) = tags::split_number(rest)
    {
        catalog
            .delete_list(&tags::events_of(&thread, position))
            .await?;
    }
    catalog.delete_row(row.key, row.revision).await.map(drop)
}

/// Removes at most `limit` of the rows that have expired, in any thread.
pub(crate) async fn sweep(catalog: &Catalog, limit: usize) -> Result<(), Error> {
    let mut pages = RowPages::new([tags::EXPIRIES.to_owned()], limit).up_to(catalog.clock.now_ms());
    let mut left = limit;
    while left > 0
        && let page = pages.next(&*catalog.db).await?
        && !page.is_empty()
    {
        left = left.saturating_sub(page.len());
        for row in page {
            if row.key.starts_with(tags::RUNS) {
                delete_run(catalog, row).await?;
                continue;
            }
            let (thread, _) = tags::split_key(&row.key)?;
            match catalog.db.head(&thread).await? {
                None => _ = catalog.delete_row(row.key, row.revision).await?,
                Some(_) => {
                    catalog
                        .edit_card(&thread, |card| card.expires_ms = None)
                        .await?
                }
            }
        }
    }
    Ok(())
}

/// Whether a worker has yet to do something on the thread: a run, a sleep or a deadline.
pub(crate) async fn has_work_ahead(
    catalog: &Catalog,
    thread: &ThreadId,
    head: Head,
) -> Result<bool, Error> {
    if !catalog.open_runs(thread).await?.is_empty() {
        return Ok(true);
    }
    // Without the key, or if the card is damaged, the timers cannot be told. Deleting needs no key.
    let card = match catalog.card(thread).await {
        Err(error) if error.kind() != ErrorKind::Storage => None,
        card => card?,
    };
    if card.is_none_or(|card| card.wake_ms.is_none()) {
        return Ok(false);
    }
    Ok(Standing::at(&*catalog.db, thread, head)
        .await?
        .wake_ms()
        .is_some())
}

/// The earliest record that a remembered run builds on. Its outcome, its events and its rollback
/// need the log from there on.
pub(crate) async fn oldest_needed_record(
    catalog: &Catalog,
    thread: &ThreadId,
    head: Head,
) -> Result<Option<u64>, Error> {
    let now_ms = catalog.clock.now_ms();
    let mut pages = RowPages::new([tags::of_thread(tags::RUNS, thread)], 64).with_bytes();
    let mut needed = Vec::new();
    let mut has_open_run = false;
    while let page = pages.next(&*catalog.db).await?
        && !page.is_empty()
    {
        for row in &page {
            let run = Found::<StoredRun>::decode(row)?;
            has_open_run |= run.end().is_none();
            needed.extend(run.after.filter(|_| !run.has_expired(now_ms)));
        }
    }
    if has_open_run {
        let standing = Standing::at(&*catalog.db, thread, head).await?;
        needed.extend(standing.header.run.map(|run| run.after));
    }
    Ok(needed.into_iter().min())
}
