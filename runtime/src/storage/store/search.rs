//! Finds items by prefix, filter and meaning.

use super::{
    Address, Embed, Filter, Item, Namespace, Span, StoreHandle,
    embeddings::embed_one,
    pages::{PAGE, Pages},
    ranking,
    request::EntryParts,
};
use crate::{
    error::{Error, ErrorKind},
    limits::DEFAULT_SEARCH_LIMIT,
    util::future::BoxFuture,
};

/// A search, from [`StoreHandle::search`]. Without a [`query`](Self::query), items come in order of
/// namespace and key.
///
/// That order is by bytes, label by label. A long search reads 128 items at a time, so it is not a
/// snapshot of the store.
#[derive(Clone, Debug)]
#[must_use = "a search does nothing until it is awaited"]
pub struct Search {
    store: StoreHandle,
    prefix: Namespace,
    filter: Option<Filter>,
    query: Option<String>,
    after: Option<(Namespace, String)>,
    offset: usize,
    limit: usize,
}

impl StoreHandle {
    /// Finds items in `prefix` and in the namespaces below it. Set the options, then await it.
    ///
    /// A prefix is made of whole labels, so `["a_b"]` covers `["a_b", "c"]`, but neither `["a_bc"]`
    /// nor `["a-b"]`.
    pub fn search(&self, prefix: impl Into<Namespace>) -> Search {
        Search {
            store: self.clone(),
            prefix: prefix.into(),
            filter: None,
            query: None,
            after: None,
            offset: 0,
            limit: DEFAULT_SEARCH_LIMIT,
        }
    }
}

impl Search {
    /// Only items whose value passes `filter`, and any filter given before.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filter = Some(match self.filter {
            Some(earlier) => earlier.and(filter),
            None => filter,
        });
        self
    }

    /// Only items with an embedding, the closest in meaning to `text` first. A blank text finds
    /// nothing.
    ///
    /// An item has no embedding if it was put [`unindexed`](super::Put::unindexed), through a
    /// handle without embeddings or with a blank text, or if the model gave it only zeros.
    ///
    /// The [score](Item::score) is the exact cosine, and ties come in order of namespace and key. A
    /// filter applies before the limit. The time grows with the number of items under the prefix,
    /// unless PostgreSQL was opened with `vector_index`.
    pub fn query(mut self, text: impl Into<String>) -> Self {
        self.query = Some(text.into());
        self
    }

    /// The most items to return. The default is [`DEFAULT_SEARCH_LIMIT`].
    pub fn limit(mut self, items: usize) -> Self {
        self.limit = items;
        self
    }

    /// Leaves out this many results at the start. The search still reads them, and pages shift when
    /// items come or go, so prefer [`after`](Self::after).
    pub fn offset(mut self, items: usize) -> Self {
        self.offset = items;
        self
    }

    /// Only items after this place, usually that of the last item on a page. Unlike an offset, this
    /// costs nothing and is not shifted by writes. It cannot go with a [`query`](Self::query).
    pub fn after(mut self, namespace: impl Into<Namespace>, key: impl AsRef<str>) -> Self {
        self.after = Some((namespace.into(), key.as_ref().into()));
        self
    }

    async fn in_order(&self, span: Span) -> Result<Vec<Item>, Error> {
        let mut pages = Pages::new(&*self.store.0.backend, span, EntryParts::Bytes);
        if let Some((namespace, key)) = &self.after {
            pages.skip_to(Address::of(namespace, key)?.successor());
        }
        let mut found = Vec::new();
        let mut to_skip = self.offset;
        while found.len() < self.limit {
            let wanted = if self.filter.is_some() {
                PAGE
            } else {
                to_skip.saturating_add(self.limit - found.len())
            };
            let Some(entries) = pages.next(wanted).await? else {
                break;
            };
            for entry in &entries {
                let item = Item::from_entry(entry)?;
                if let Some(filter) = &self.filter
                    && !filter.matches(item.value())
                {
                    continue;
                }
                match to_skip {
                    0 => found.push(item),
                    _ => to_skip -= 1,
                }
                if found.len() == self.limit {
                    break;
                }
            }
        }
        Ok(found)
    }

    async fn by_meaning(&self, span: Span, query: &str) -> Result<Vec<Item>, Error> {
        if self.after.is_some() {
            let message = "a search with `query` is in order of score, so `after` has no meaning; \
                           page with `offset`";
            return Err(Error::new(ErrorKind::InvalidSearch, message));
        }
        let config = &self.store.0;
        let vector = match embed_one(config.embeddings.as_deref(), Embed::query(query)).await? {
            Some(vector) if self.limit > 0 => vector,
            _ => return Ok(Vec::new()),
        };
        let count = self.offset.saturating_add(self.limit);
        let filter = self.filter.as_ref();
        let best = ranking::best(&*config.backend, span, &vector, filter, count).await?;
        Ok(best.into_iter().skip(self.offset).collect())
    }
}

impl IntoFuture for Search {
    type Output = Result<Vec<Item>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let span = Span::under(&self.prefix)?;
            match &self.query {
                Some(query) => self.by_meaning(span, query).await,
                None => self.in_order(span).await,
            }
        })
    }
}
