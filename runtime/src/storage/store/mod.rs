//! Memory across threads: JSON values under a namespace and a key, found by prefix, filter or
//! meaning.
//!
//! Programs call a [`StoreHandle`], which nodes get from [`Ctx::store`](crate::Ctx::store). A
//! database implements the [`Store`] trait, which moves opaque bytes.
//!
//! ```
//! use stategraph::{Memory, store::{Field, StoreHandle}};
//! use serde_json::json;
//!
//! # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
//! let store = StoreHandle::new(Memory::new());
//! store.put(["users", "ada"], "name", "Ada").await?;
//! store.put(["users", "ada", "orders"], "17", json!({"total": 40})).await?;
//!
//! assert_eq!(store.get::<String>(["users", "ada"], "name").await?.as_deref(), Some("Ada"));
//! let large = store.search(["users", "ada"]).filter(Field::new("total").gt(25)).await?;
//! assert_eq!(large[0].key(), "17");
//! # Ok(()) }
//! ```
//!
//! # Writing a store
//!
//! A backend keeps each item as an [`Entry`], in byte order of its [`Address`], which is the
//! namespace and the key as one string. It knows nothing of namespaces, JSON or filters.
//!
//! This store has every required method, and passes the suite of the feature `conformance`.
//! [`Store`] has the rules that every backend must keep.
//!
//! ```
//! use std::{collections::BTreeMap, sync::{Mutex, MutexGuard}, time::SystemTime};
//!
//! use stategraph::{Error, async_trait, store::*};
//!
//! #[derive(Default)]
//! struct Drawer(Mutex<BTreeMap<Address, Entry>>);
//!
//! impl Drawer {
//!     fn live(&self) -> (MutexGuard<'_, BTreeMap<Address, Entry>>, SystemTime) {
//!         let mut entries = self.0.lock().unwrap();
//!         let now = SystemTime::now();
//!         entries.retain(|_, entry| entry.is_live(now));
//!         (entries, now)
//!     }
//! }
//!
//! #[async_trait]
//! impl Store for Drawer {
//!     async fn write(&self, write: &Write) -> Result<(), Error> {
//!         let (mut entries, now) = self.live();
//!         let entry = write.entry(entries.get(write.address()), now);
//!         entries.insert(write.address().clone(), entry);
//!         Ok(())
//!     }
//!
//!     async fn swap(&self, swap: &Swap) -> Result<bool, Error> {
//!         let (mut entries, _) = self.live();
//!         let found = entries
//!             .get_mut(swap.address())
//!             .filter(|entry| entry.bytes() == swap.expected());
//!         let bytes = swap.bytes().to_vec();
//!         Ok(found.map(|entry| *entry = entry.clone().with_bytes(bytes)).is_some())
//!     }
//!
//!     async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, Error> {
//!         let (entries, _) = self.live();
//!         let span = scan.span();
//!         let first = entries.range(span.start()..span.end()).take(scan.limit());
//!         Ok(first.map(|(_, entry)| entry.clone()).collect())
//!     }
//!
//!     async fn remove(&self, remove: &Remove) -> Result<u64, Error> {
//!         let span = remove.span();
//!         Ok(self.live().0.extract_if(.., |address, _| span.contains(address)).count() as u64)
//!     }
//!
//!     async fn set_ttl(&self, set: &SetTtl) -> Result<bool, Error> {
//!         let (mut entries, now) = self.live();
//!         let Some(entry) = entries.get_mut(set.address()) else { return Ok(false) };
//!         *entry = entry.clone().with_expires_at(set.ttl().map(|ttl| now + ttl));
//!         Ok(true)
//!     }
//!
//!     async fn sweep(&self) -> Result<(), Error> {
//!         drop(self.live());
//!         Ok(())
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() {
//! #   #[cfg(feature = "conformance")]
//!     stategraph::conformance::check_store(Drawer::default()).await.unwrap();
//! }
//! ```
//!
//! # Writing a wrapper
//!
//! A wrapper implements [`Store`] and passes each request on to another backend. To change the
//! bytes, as `Encrypted` does, use [`Write::with_bytes`] on the way in and [`Entry::with_bytes`] on
//! the way out. For a swap, read the stored bytes with [`Swap::scan`]. If they decode to the
//! expected bytes, send [`Swap::with_bytes`].
//!
//! A wrapper that leaves out [`Store::nearest`] is still correct. Semantic searches then scan the
//! entries.

mod address;
mod embeddings;
mod entry;
mod filter;
mod handle;
pub(crate) mod item;
mod listing;
mod namespace;
pub(crate) mod pages;
mod put;
mod ranking;
pub(crate) mod request;
mod search;
mod value;
mod within;

use std::sync::Arc;

use async_trait::async_trait;

pub use self::{
    address::{Address, Span},
    embeddings::{Embed, Embeddings},
    entry::Entry,
    filter::{Field, Filter},
    handle::StoreHandle,
    item::Item,
    listing::NamespaceList,
    namespace::Namespace,
    put::Put,
    request::{Nearest, Remove, Scan, SetTtl, Swap, Write},
    search::Search,
};
use crate::{error::Error, storage::checkpoint::Internal};

/// A database of entries in byte order of their [`Address`]. Implement it under
/// [`#[async_trait]`](macro@crate::async_trait), and report failures with [`Error::storage`].
///
/// An entry that has expired, by the database's clock, is absent for every method. Callers may drop
/// any of these futures. Each entry must then be changed wholly or not at all.
///
/// Compare addresses by their bytes, never by a collation. Keep a vector in any form that leaves
/// its `f32`s exact. The [module's documentation](crate::store) has a complete implementation.
///
/// Later releases add to this trait only by the
/// [rules](crate::storage::checkpoint::Checkpointer#what-later-releases-may-add) for a
/// checkpointer, so a backend or a wrapper that is right today stays right.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a store",
    label = "not a store",
    note = "pass `Memory::new()`, or a database once it is open, as in `Sqlite::open(path).await?`"
)]
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Adds an entry, or replaces all of one but its time of creation.
    async fn write(&self, write: &Write) -> Result<(), Error>;

    /// Replaces the entry's bytes if they are the expected ones, atomically, and says whether they
    /// were. Nothing else of it changes, not even its times. After a lost answer it may be sent
    /// again.
    async fn swap(&self, swap: &Swap) -> Result<bool, Error>;

    /// The first entries of a span, in order. Fewer than the limit means that there are no more.
    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, Error>;

    /// Removes the entries of a span, and counts them.
    async fn remove(&self, remove: &Remove) -> Result<u64, Error>;

    /// Changes when the entry expires, and says whether there is one. Nothing else of it changes.
    async fn set_ttl(&self, set: &SetTtl) -> Result<bool, Error>;

    /// Frees the space of all expired entries.
    async fn sweep(&self) -> Result<(), Error>;

    /// For a database that can rank vectors itself. With `None`, the default, the span is scanned
    /// instead.
    async fn nearest(&self, _nearest: &Nearest) -> Result<Option<Vec<Entry>>, Error> {
        Ok(None)
    }

    /// Whether the database gets only ciphertext.
    #[doc(hidden)]
    fn encrypts_items(&self, _: Internal) -> bool {
        false
    }
}

macro_rules! forward_through {
    ($($pointer:ident),*) => {$(
        #[async_trait]
        impl<T: Store + ?Sized> Store for $pointer<T> {
            async fn write(&self, write: &Write) -> Result<(), Error> {
                T::write(self, write).await
            }

            async fn swap(&self, swap: &Swap) -> Result<bool, Error> {
                T::swap(self, swap).await
            }

            async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, Error> {
                T::scan(self, scan).await
            }

            async fn remove(&self, remove: &Remove) -> Result<u64, Error> {
                T::remove(self, remove).await
            }

            async fn set_ttl(&self, set: &SetTtl) -> Result<bool, Error> {
                T::set_ttl(self, set).await
            }

            async fn sweep(&self) -> Result<(), Error> {
                T::sweep(self).await
            }

            async fn nearest(&self, nearest: &Nearest) -> Result<Option<Vec<Entry>>, Error> {
                T::nearest(self, nearest).await
            }

            fn encrypts_items(&self, _: Internal) -> bool {
                T::encrypts_items(self, Internal)
            }
        }
    )*};
}

forward_through!(Arc, Box);
