//! The source of an import.

use std::{fmt, sync::Arc};

use serde_json::Map;

use super::{
    items::ItemImport,
    mapping::Mapping,
    pass::{Destination, Pass},
    tables::{SourceThread, Tables},
    threads::ThreadImport,
};
use crate::{
    app::{App, thread_ref::AppCore},
    backend::Memory,
    engine::{
        graph::{Graph, node_types::GraphTypes},
        thread::erased::blank_state,
    },
    error::Error,
    state::GraphState,
    storage::{catalog::Catalog, checkpoint::ThreadId, store::StoreHandle},
    util::future::BoxFuture,
};

/// The database of LangGraph's `SqliteSaver` or `PostgresSaver`, or of its stores on those, opened
/// read-only. LangGraph may go on using it. Clones are cheap.
#[derive(Clone)]
pub struct LangGraphDb(Arc<Tables>);

impl LangGraphDb {
    /// Opens the path of a SQLite file, or with the feature `postgres` a `postgres://` URL.
    ///
    /// # Errors
    /// If it cannot be read. [`ErrorKind::InvalidImport`](crate::ErrorKind::InvalidImport) if it has
    /// none of LangGraph's tables, or those of the shallow saver.
    pub async fn open(url: &str) -> Result<Self, Error> {
        Ok(Self(Arc::new(Tables::open(url).await?)))
    }

    /// Imports into `app` the threads for which `belongs` is true. LangGraph does not store which
    /// graph a thread is of.
    pub fn threads_into<G: Graph, X>(
        &self,
        app: &App<G, X>,
        belongs: impl Fn(&SourceThread) -> bool + Send + Sync + 'static,
    ) -> ThreadImport {
        ThreadImport(Pass {
            tables: self.0.clone(),
            app: app.core.clone(),
            wiring: G::WIRING,
            blank_state: blank_state::<G::State>,
            mapping: Mapping::default(),
            belongs: Arc::new(belongs),
            id_for: Arc::new(|thread| thread.id().into()),
            metadata_for: Arc::new(|_| Map::new()),
            on_progress: Arc::new(|_| {}),
            is_dry: false,
            is_redo: false,
        })
    }

    /// Imports the items of LangGraph's store.
    pub fn items_into(&self, store: impl Into<StoreHandle>) -> ItemImport {
        ItemImport::new(self.0.clone(), store.into())
    }
}

impl<S: GraphState, C: Send + Sync + 'static> Destination for AppCore<S, C> {
    fn catalog(&self) -> &Catalog {
        &self.threads.catalog
    }

    fn types(&self) -> &dyn GraphTypes {
        self.program.types()
    }

    fn check<'a>(&'a self, db: Memory, thread: &'a ThreadId) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(self.threads.check_in::<S>(Arc::new(db), thread))
    }
}

impl fmt::Debug for LangGraphDb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LangGraphDb").finish_non_exhaustive()
    }
}
