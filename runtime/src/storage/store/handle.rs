//! The store as programs see it. `put`, `search` and `namespaces` are beside the builders that they
//! return.

use std::{fmt, sync::Arc, time::Duration};

use serde::de::DeserializeOwned;

use super::{
    Address, Embeddings, Field, Item, Namespace, Remove, Scan, SetTtl, Span, Store,
    request::EntryParts,
};
use crate::{error::Error, limits::MAX_TTL, storage::checkpoint::Internal};

/// Reads and writes the items of a [`Store`]. Clones are cheap and share it.
///
/// [`put`](Self::put) writes an item, [`search`](Self::search) finds items, and
/// [`namespaces`](Self::namespaces) lists the namespaces that hold any.
///
/// | To use a store in | Write |
/// |---|---|
/// | Every run of a graph or an app, with or without threads | `.with_store(store)` |
/// | One call | `.invoke(input).store(store)` |
/// | A unit test of a node | `Ctx::new(context).with_store(store)` |
/// | Code outside a graph | `StoreHandle::new(backend)` |
///
/// There, `store` is a backend or a `StoreHandle`.
///
/// A write takes effect at once and is not part of the step, so neither a failed step nor time
/// travel undoes it. There are no transactions: of two writes to one key, the later wins.
///
/// Any call fails with [`InvalidStoreKey`](crate::ErrorKind::InvalidStoreKey) if its namespace and
/// key are over the [limits](crate::limits), and with [`Storage`](crate::ErrorKind::Storage) if the
/// database does.
///
/// A damaged value is a [`Decode`](crate::ErrorKind::Decode) error that names the item. Embeddings
/// carry no checksum, so damage to them goes unnoticed.
#[derive(Clone)]
pub struct StoreHandle(pub(super) Arc<StoreConfig>);

#[derive(Clone)]
pub(super) struct StoreConfig {
    pub(super) backend: Arc<dyn Store>,
    pub(super) embeddings: Option<Arc<dyn Embeddings>>,
    /// The fields of a value that are embedded.
    pub(super) indexed: Vec<Field>,
    pub(super) ttl: Option<Duration>,
}

impl StoreHandle {
    /// Whether `other` is a clone of this handle.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The items in `backend`, with no expiry and no semantic search.
    pub fn new(backend: impl Store) -> Self {
        Self(Arc::new(StoreConfig {
            backend: Arc::new(backend),
            embeddings: None,
            indexed: vec![Field::whole()],
            ttl: None,
        }))
    }

    /// Embeds each item that is put, so that [`Search::query`](super::Search::query) finds it.
    ///
    /// Each put embeds one text: the whole value, the [indexed fields](Self::with_indexed_fields),
    /// or the put's [`index_text`](super::Put::index_text). A string is embedded as it is, and any
    /// other value as JSON.
    ///
    /// After a change of model, put the items again. Another number of dimensions is an
    /// [`Embedding`](crate::ErrorKind::Embedding) error, but another model of the same size cannot
    /// be detected.
    #[must_use]
    pub fn with_embeddings(mut self, embeddings: impl Embeddings) -> Self {
        Arc::make_mut(&mut self.0).embeddings = Some(Arc::new(embeddings));
        self
    }

    /// Whether it has [embeddings](Self::with_embeddings), and so can search by meaning.
    pub fn has_embeddings(&self) -> bool {
        self.0.embeddings.is_some()
    }

    /// Whether its backend is an `Encrypted`.
    pub fn is_encrypted(&self) -> bool {
        self.0.backend.encrypts_items(Internal)
    }

    /// Embeds only these fields of a value, a line each, in place of all of it.
    #[must_use]
    pub fn with_indexed_fields(
        mut self,
        fields: impl IntoIterator<Item = impl Into<Field>>,
    ) -> Self {
        Arc::make_mut(&mut self.0).indexed = fields.into_iter().map(Into::into).collect();
        self
    }

    /// The default for [`Put::ttl`](super::Put::ttl). A put with `.ttl(None)` still never expires.
    #[must_use]
    pub fn with_ttl(mut self, ttl: Duration) -> Self {
        Arc::make_mut(&mut self.0).ttl = Some(ttl);
        self
    }

    /// The value under `key`, if there is one.
    ///
    /// # Errors
    /// [`Decode`](crate::ErrorKind::Decode) if it does not fit `T`.
    pub async fn get<T: DeserializeOwned>(
        &self,
        namespace: impl Into<Namespace>,
        key: impl AsRef<str>,
    ) -> Result<Option<T>, Error> {
        let item = self.item(namespace, key).await?;
        item.map(|item| item.value_as()).transpose()
    }

    /// The item under `key` with its times, if there is one.
    ///
    /// # Errors
    /// As for [any call](StoreHandle).
    pub async fn item(
        &self,
        namespace: impl Into<Namespace>,
        key: impl AsRef<str>,
    ) -> Result<Option<Item>, Error> {
        let scan = Scan::only(
            Address::of(&namespace.into(), key.as_ref())?,
            EntryParts::Bytes,
        );
        let entries = self.0.backend.scan(&scan).await?;
        entries.first().map(Item::from_entry).transpose()
    }

    /// Removes the item, and says whether there was one.
    ///
    /// # Errors
    /// As for [any call](StoreHandle).
    pub async fn delete(
        &self,
        namespace: impl Into<Namespace>,
        key: impl AsRef<str>,
    ) -> Result<bool, Error> {
        let span = Span::only(Address::of(&namespace.into(), key.as_ref())?);
        Ok(self.0.backend.remove(&Remove { span }).await? > 0)
    }

    /// Removes all items in `prefix` and in the namespaces below it, and counts them.
    ///
    /// # Errors
    /// As for [any call](StoreHandle).
    pub async fn delete_all(&self, prefix: impl Into<Namespace>) -> Result<u64, Error> {
        let span = Span::under(&prefix.into())?;
        self.0.backend.remove(&Remove { span }).await
    }

    /// Makes the item expire `ttl` from now, or never with `None`, and says whether there is one.
    ///
    /// # Errors
    /// As for [any call](StoreHandle).
    pub async fn set_ttl(
        &self,
        namespace: impl Into<Namespace>,
        key: impl AsRef<str>,
        ttl: impl Into<Option<Duration>>,
    ) -> Result<bool, Error> {
        let address = Address::of(&namespace.into(), key.as_ref())?;
        let ttl = ttl.into().map(|ttl| ttl.min(MAX_TTL));
        self.0.backend.set_ttl(&SetTtl { address, ttl }).await
    }

    /// Frees the space of all expired items now. No call sees them in any case, and later writes
    /// free their space a little at a time.
    ///
    /// # Errors
    /// As for [any call](StoreHandle).
    pub async fn sweep(&self) -> Result<(), Error> {
        self.0.backend.sweep().await
    }

    #[cfg(feature = "conformance")]
    pub(crate) fn backend(&self) -> &Arc<dyn Store> {
        &self.0.backend
    }
}

impl<S: Store> From<S> for StoreHandle {
    fn from(backend: S) -> Self {
        Self::new(backend)
    }
}

impl From<&Self> for StoreHandle {
    fn from(store: &Self) -> Self {
        store.clone()
    }
}

impl fmt::Debug for StoreHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreHandle")
            .field("embeds", &self.0.embeddings.is_some())
            .field("ttl", &self.0.ttl)
            .finish_non_exhaustive()
    }
}
