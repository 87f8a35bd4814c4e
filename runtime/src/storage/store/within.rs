//! A store that is one folder of another.

use std::sync::Arc;

use async_trait::async_trait;

use super::{
    Address, Entry, Namespace, Nearest, Remove, Scan, SetTtl, Span, Store, StoreHandle, Swap, Write,
};
use crate::{error::Error, storage::checkpoint::Internal};

impl StoreHandle {
    /// A handle whose root is `folder`. It sees only the items under that, and without those
    /// labels. They still count towards the limits of a namespace.
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let store = StoreHandle::new(Memory::new());
    /// store.within(["users", "ada"]).put(["notes"], "drink", "tea").await?;
    /// assert!(store.item(["users", "ada", "notes"], "drink").await?.is_some());
    /// assert!(store.within(["users", "bob"]).search(["notes"]).await?.is_empty());
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn within(&self, folder: impl Into<Namespace>) -> Self {
        let mut config = (*self.0).clone();
        config.backend = Arc::new(Within {
            start: Address::start_of(folder.into().labels()),
            whole: config.backend,
        });
        Self(Arc::new(config))
    }
}

struct Within {
    whole: Arc<dyn Store>,
    /// What every address in the folder starts with.
    start: String,
}

impl Within {
    fn outer(&self, address: &Address) -> Result<Address, Error> {
        let (namespace, key) = address.behind(&self.start).split()?;
        Address::of(&namespace, &key)
    }

    fn outer_span(&self, span: &Span) -> Span {
        span.behind(&self.start)
    }

    fn inner(&self, mut entries: Vec<Entry>) -> Vec<Entry> {
        for entry in &mut entries {
            let rest = entry.address.as_str().strip_prefix(&self.start);
            entry.address = Address::new(rest.unwrap_or_default());
        }
        entries
    }
}

#[async_trait]
impl Store for Within {
    async fn write(&self, write: &Write) -> Result<(), Error> {
        let address = self.outer(&write.address)?;
        let write = write.clone();
        self.whole.write(&Write { address, ..write }).await
    }

    async fn swap(&self, swap: &Swap) -> Result<bool, Error> {
        let address = self.outer(&swap.address)?;
        let swap = swap.clone();
        self.whole.swap(&Swap { address, ..swap }).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, Error> {
        let span = self.outer_span(&scan.span);
        Ok(self.inner(self.whole.scan(&Scan { span, ..*scan }).await?))
    }

    async fn remove(&self, remove: &Remove) -> Result<u64, Error> {
        let span = self.outer_span(&remove.span);
        self.whole.remove(&Remove { span }).await
    }

    async fn set_ttl(&self, set: &SetTtl) -> Result<bool, Error> {
        let address = self.outer(&set.address)?;
        self.whole.set_ttl(&SetTtl { address, ..*set }).await
    }

    async fn sweep(&self) -> Result<(), Error> {
        self.whole.sweep().await
    }

    async fn nearest(&self, nearest: &Nearest) -> Result<Option<Vec<Entry>>, Error> {
        let span = self.outer_span(&nearest.span);
        let nearest = nearest.clone();
        let found = self.whole.nearest(&Nearest { span, ..nearest }).await?;
        Ok(found.map(|entries| self.inner(entries)))
    }

    fn encrypts_items(&self, _: Internal) -> bool {
        self.whole.encrypts_items(Internal)
    }
}
