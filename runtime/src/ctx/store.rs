//! A node's way to the memory across threads.

use super::{Ctx, call::Settings};
use crate::{
    error::{Error, ErrorKind},
    store::StoreHandle,
};

impl<C: Send + Sync + 'static> Ctx<C> {
    /// As [`Ctx::new`], for a node that uses a store.
    pub fn with_store(context: C, store: impl Into<StoreHandle>) -> Self {
        Self::detached(context, Settings { store: Some(store.into()), ..Settings::default() })
    }
}

impl<C> Ctx<C> {
    /// The call's store, which its subgraphs share. Writes to it take effect at once, whatever becomes of the step.
    ///
    /// # Errors
    /// [`ErrorKind::NoStore`] if the call has none.
    pub fn store(&self) -> Result<&StoreHandle, Error> {
        self.task.call().settings.store.as_ref().ok_or_else(|| {
            Error::new(
                ErrorKind::NoStore,
                "this run has no store; add `.with_store(Memory::new())` to the graph or app",
            )
        })
    }
}
