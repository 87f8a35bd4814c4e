//! Imports the items of LangGraph's store.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde_json::Value;

use super::{
    report::{ImportReport, Outcome, Problem, damaged, refusal},
    tables::{ItemRow, Tables},
};
use crate::{
    backend::Memory,
    error::{Error, ErrorKind},
    storage::store::StoreHandle,
    util::future::BoxFuture,
};

/// An item of LangGraph's store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceItem {
    /// The labels of its namespace.
    pub namespace: Vec<String>,
    /// Its key.
    pub key: String,
    /// Its value.
    pub value: Value,
}

/// An import of long-term memory, from [`LangGraphDb::items_into`](super::LangGraphDb::items_into).
/// Await it for its report.
///
/// An item keeps what is left of its lifetime, and one that has expired is passed over. A store with
/// embeddings embeds each anew. An item that is here already is skipped, and if its value differs
/// that is a [`Problem`], unless you [`overwrite`](Self::overwrite).
///
/// # Errors
/// If either database is down, or the embeddings fail.
#[derive(Clone)]
#[must_use = "an import does nothing until it is awaited"]
pub struct ItemImport {
    tables: Arc<Tables>,
    store: StoreHandle,
    convert: Arc<dyn Fn(SourceItem) -> Option<SourceItem> + Send + Sync>,
    on_progress: Arc<dyn Fn(&ImportReport) + Send + Sync>,
    is_dry: bool,
    overwrites: bool,
}

impl ItemImport {
    pub(super) fn new(tables: Arc<Tables>, store: StoreHandle) -> Self {
        Self {
            tables,
            store,
            convert: Arc::new(Some),
            on_progress: Arc::new(|_| {}),
            is_dry: false,
            overwrites: false,
        }
    }

    /// Checks every item, and stores and embeds nothing.
    pub fn dry_run(mut self) -> Self {
        self.is_dry = true;
        self
    }

    /// Gives items that are here already the value and the lifetime that they have in LangGraph. Use
    /// it while only imports write to this store.
    pub fn overwrite(mut self) -> Self {
        self.overwrites = true;
        self
    }

    /// Calls `show` after each item of the source, with the report so far.
    pub fn on_progress(mut self, show: impl Fn(&ImportReport) + Send + Sync + 'static) -> Self {
        self.on_progress = Arc::new(show);
        self
    }

    /// Stores what `convert` makes of each item, and passes over those for which that is `None`.
    pub fn map(
        mut self,
        convert: impl Fn(SourceItem) -> Option<SourceItem> + Send + Sync + 'static,
    ) -> Self {
        self.convert = Arc::new(convert);
        self
    }

    async fn run(self) -> Result<ImportReport, Error> {
        let mut report = ImportReport::default();
        report.total = self.tables.count_items().await?;
        let mut page = self.tables.items(None).await?;
        while let Some(last) = page.last() {
            for row in &page {
                match self.import(row).await {
                    Ok(Some(outcome)) => report.count(outcome),
                    Ok(None) => report.passed_over += 1,
                    Err(error)
                        if matches!(error.kind(), ErrorKind::Storage | ErrorKind::Embedding) =>
                    {
                        return Err(error);
                    }
                    Err(error) => {
                        let subject = format!("{}/{}", row.prefix, row.key);
                        report.count(Outcome::Failed(vec![Problem::of(subject, error)]));
                    }
                }
                (self.on_progress)(&report);
            }
            page = self.tables.items(Some([&last.prefix, &last.key])).await?;
        }
        Ok(report)
    }

    /// `None` if the item has expired or is not wanted.
    async fn import(&self, row: &ItemRow) -> Result<Option<Outcome>, Error> {
        let lifetime = row
            .expires
            .map(|expires| time_at(expires).duration_since(SystemTime::now()));
        let Ok(lifetime) = lifetime.transpose() else {
            return Ok(None);
        };
        let item = SourceItem {
            namespace: row.prefix.split('.').map(str::to_owned).collect(),
            key: row.key.clone(),
            value: serde_json::from_slice(&row.json).map_err(damaged)?,
        };
        let Some(SourceItem {
            namespace,
            key,
            value,
        }) = (self.convert)(item)
        else {
            return Ok(None);
        };
        let ours = self.store.item(&namespace[..], &key).await?;
        let is_same = ours.as_ref().is_some_and(|ours| *ours.value() == value);
        if is_same {
            // A read in LangGraph makes an item live longer.
            let may_expire =
                lifetime.is_some() || ours.is_some_and(|ours| ours.expires_at().is_some());
            if self.overwrites && may_expire && !self.is_dry {
                self.store.set_ttl(namespace, key, lifetime).await?;
            }
            return Ok(Some(Outcome::Skipped));
        }
        // Times cannot tell which side has changed: LangGraph's are rounded, and of another clock.
        if ours.is_some() && !self.overwrites {
            return Err(refusal(
                "it is here with another value, which stays; to replace it, use `overwrite`",
            ));
        }
        let store = match self.is_dry {
            true => &StoreHandle::new(Memory::new()),
            false => &self.store,
        };
        store.put(namespace, key, value).ttl(lifetime).await?;
        Ok(Some(Outcome::Imported))
    }
}

fn time_at(seconds: f64) -> SystemTime {
    // This is after the year 5000, and fits every system's time.
    const FAR: f64 = 1e11;
    UNIX_EPOCH + Duration::try_from_secs_f64(seconds.clamp(0.0, FAR)).unwrap_or_default()
}

impl IntoFuture for ItemImport {
    type Output = Result<ImportReport, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl fmt::Debug for ItemImport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ItemImport").finish_non_exhaustive()
    }
}
