//! A swap writes only over the entry that it expects.

use std::{sync::Arc, time::Duration};

use tokio::task::JoinSet;

use super::{Checked, Sandbox};
use crate::{
    error::Error,
    limits::MAX_ITEM_BYTES,
    store::{Address, Entry, Scan, Store, Swap, Write, request::Parts},
};

const HOUR: Duration = Duration::from_hours(1);

/// The entry of the key `k`, below the handle.
#[derive(Clone)]
struct Cell {
    backend: Arc<dyn Store>,
    address: Address,
}

impl Cell {
    fn of(sandbox: &Sandbox) -> Result<Self, Error> {
        Ok(Self { backend: sandbox.store.backend().clone(), address: Address::of(&sandbox.root(), "k")? })
    }

    async fn read(&self) -> Result<Option<Entry>, Error> {
        Ok(self.backend.scan(&Scan::only(self.address.clone(), Parts::BytesAndVector)).await?.pop())
    }

    fn write(&self, bytes: &[u8], ttl: Option<Duration>) -> Write {
        Write { address: self.address.clone(), bytes: bytes.to_vec(), vector: None, ttl }
    }

    /// The swap must take place. Returns the new entry.
    async fn store(&self, expected: Option<&Entry>, write: Write) -> Result<Entry, Error> {
        let swap = Swap { write, expected: expected.cloned() };
        assert!(self.backend.swap(&swap).await?, "a swap was refused, though the entry was as it expected");
        let (stored, Write { bytes, vector, ttl, .. }) = (self.read().await?.expect("it was stored"), swap.write);
        assert!(stored.bytes == bytes && stored.vector == vector, "a swap stored other bytes or another vector");
        assert_eq!(stored.expires_at.is_some(), ttl.is_some(), "whether the entry expires after a swap");
        Ok(stored)
    }

    async fn refuse(&self, expected: Option<&Entry>, what: &str) -> Checked {
        let (before, swap) =
            (self.read().await?, Swap { write: self.write(b"late", None), expected: expected.cloned() });
        assert!(!self.backend.swap(&swap).await?, "a swap succeeded over {what}");
        assert_eq!(self.read().await?, before, "a swap that was refused over {what} must not write");
        Ok(())
    }
}

pub(super) async fn a_swap_writes_only_over_what_it_expects(sandbox: Sandbox) -> Checked {
    let (cell, here) = (Cell::of(&sandbox)?, &sandbox.root());
    let first = cell.store(None, cell.write(b"a\xff", None)).await?;
    cell.refuse(None, "an entry where it expected none").await?;

    let mut current = first.clone();
    // Bytes that a collation or a conversion to text would confuse.
    for bytes in [&b"A\xff"[..], b"A\xfe", b"A\xfe ", b"A\xfe \0"] {
        let next = cell.store(Some(&current), cell.write(bytes, None)).await?;
        cell.refuse(Some(&current), "other bytes").await?;
        current = next;
    }
    current =
        cell.store(Some(&current), Write { vector: Some(vec![3.0, 4.0]), ..cell.write(b"b", Some(HOUR)) }).await?;
    assert_eq!(current.created_at, first.created_at, "a swap keeps the time of creation");
    for ttl in [Some(2 * HOUR), None, Some(HOUR)] {
        sandbox.store.set_ttl(here, "k", ttl).await?;
        cell.refuse(Some(&current), "another expiry").await?;
        current = cell.read().await?.expect("it has not expired");
    }
    current = cell.store(Some(&current), cell.write(b"b", None)).await?;
    // One that changes nothing is still stored.
    current = cell.store(Some(&current), cell.write(b"b", None)).await?;
    sandbox.store.delete(here, "k").await?;
    cell.refuse(Some(&current), "a deleted entry").await
}

pub(super) async fn a_swap_takes_an_expired_entry_for_none(sandbox: Sandbox) -> Checked {
    let (cell, moment) = (Cell::of(&sandbox)?, Duration::from_millis(100));
    cell.backend.write(&cell.write(b"brief", Some(moment))).await?;
    let brief = cell.read().await?;
    tokio::time::sleep(2 * moment).await;
    // A slow database does not get to show it.
    if let Some(brief) = &brief {
        cell.refuse(Some(brief), "an expired entry").await?;
    }
    let anew = cell.store(None, cell.write(b"anew", None)).await?;
    assert_eq!(anew.created_at, anew.updated_at, "an expired entry's `created_at` lived on");
    Ok(())
}

pub(super) async fn one_of_racing_swaps_wins(sandbox: Sandbox) -> Checked {
    let cell = Cell::of(&sandbox)?;
    for round in 0..12 {
        if round % 3 == 0 {
            sandbox.store.delete(sandbox.root(), "k").await?;
        }
        let expected = cell.read().await?;
        let race = |racer| {
            let swap = Swap { write: cell.write(&[round, racer], None), expected: expected.clone() };
            let backend = cell.backend.clone();
            async move { backend.swap(&swap).await.map(|has_won| has_won.then_some(swap.write.bytes)) }
        };
        let answers = (0..6).map(race).collect::<JoinSet<_>>().join_all().await;
        let winners = answers.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
        assert_eq!(winners, [cell.read().await?.expect("a swap was stored").bytes], "the winners, and the entry");
    }
    Ok(())
}

pub(super) async fn the_largest_value_is_swapped(sandbox: Sandbox) -> Checked {
    let (cell, mut bytes) = (Cell::of(&sandbox)?, vec![b'x'; MAX_ITEM_BYTES]);
    let first = cell.store(None, cell.write(&bytes, None)).await?;
    bytes.push(b'y');
    cell.store(Some(&first), cell.write(&bytes, None)).await.map(drop)
}
