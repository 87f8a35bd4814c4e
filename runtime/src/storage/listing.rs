//! Lists threads by their heads and their cards.
//!
//! A named app keeps each thread's place in the lists up to date, so a page of its newest threads
//! costs the same however many it has. Other apps write no card in a call. For them, and for the
//! statuses that no call announces, all candidates are read and then sorted.

use serde_json::Value;

use super::{
    catalog::{Catalog, card::Card, check_name, pages::RowPages, row::Found, tags},
    checkpoint::{Head, List, Status, ThreadId, rows::FoundRow},
    log::pages::{ListedThread, ThreadPages},
};
use crate::{
    error::{Error, ErrorKind},
    util::{
        clock,
        join::{GROUP_SIZE, join_all},
    },
};

#[derive(Clone, Debug, Default)]
pub(crate) struct ThreadQuery {
    /// Only the threads of the app with this name.
    pub(crate) app: Option<String>,
    pub(crate) metadata: Vec<(String, Value)>,
    pub(crate) status: Option<Status>,
    pub(crate) is_newest_first: bool,
    /// Whether the cards' order counts although no app is named, because all apps keep it.
    pub(crate) trusts_cards: bool,
    /// A cursor, which in the order of ids is an id.
    pub(crate) after: Option<String>,
    pub(crate) limit: Option<usize>,
}

pub(crate) struct Listed {
    pub(crate) thread: ThreadId,
    /// An error also if the thread's card is needed to tell whether it belongs in the list, and
    /// cannot be read.
    pub(crate) head: Result<Head, Error>,
    /// Present if it has been read.
    pub(crate) card: Option<Card>,
    pub(crate) cursor: String,
}

/// The threads that a query asks for, a page at a time.
pub(crate) struct ListPages<'a> {
    catalog: &'a Catalog,
    query: &'a ThreadQuery,
    source: PageSource,
    /// Whether the source lacks the order of the query.
    needs_sorting: bool,
    /// How many threads may still be returned.
    left: usize,
}

enum PageSource {
    Heads(ThreadPages),
    Cards(RowPages),
}

impl ThreadQuery {
    fn needs_cards(&self) -> bool {
        self.app.is_some() || !self.metadata.is_empty()
    }
}

impl<'a> ListPages<'a> {
    pub(crate) fn new(catalog: &'a Catalog, query: &'a ThreadQuery) -> Result<Self, Error> {
        let after = query.after.as_deref();
        let mut after_id = None;
        if query.is_newest_first {
            after.map(tags::check_cursor).transpose()?;
        } else {
            after_id = after.map(ThreadId::new).transpose()?;
        }
        if let Some(app) = &query.app {
            check_name("the app's name", app)?;
        }
        let left = query.limit.unwrap_or(usize::MAX);
        let by_metadata = query
            .metadata
            .iter()
            .find_map(|(key, value)| Some(vec![tags::threads_with(key, value)?]));
        let app = query.app.as_deref().filter(|_| query.is_newest_first);

        let cards = |lists| PageSource::Cards(RowPages::new(lists, left).with_bytes().after(after));
        let (source, needs_sorting) = match (app, by_metadata, query.status) {
            (Some(_), Some(lists), _) => (cards(lists), false),
            (None, Some(lists), _) if query.trusts_cards && query.is_newest_first => {
                (cards(lists), false)
            }
            (Some(app), None, None) => (cards(vec![tags::threads_of(app)]), false),
            (Some(app), None, Some(status)) if is_announced(status) => {
                let lists = [Status::Running, status].map(|status| tags::threads_in(app, status));
                (cards(lists.into()), false)
            }
            (None, Some(lists), _) => (
                PageSource::Cards(RowPages::new(lists, 64).with_bytes()),
                true,
            ),
            (_, None, status) => {
                let is_exact = !query.needs_cards() && !query.is_newest_first;
                let list = List {
                    status,
                    after: after_id,
                    limit: query.limit.filter(|_| is_exact),
                };
                (
                    PageSource::Heads(ThreadPages::new(list)),
                    query.is_newest_first,
                )
            }
        };
        Ok(Self {
            catalog,
            query,
            source,
            needs_sorting,
            left,
        })
    }

    /// Returns `None` at the end. A page may be empty before that.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Listed>>, Error> {
        if self.left == 0 {
            return Ok(None);
        }
        let Some(mut page) = self.read_page().await? else {
            return Ok(None);
        };
        if self.needs_sorting {
            self.keep_first(&mut page);
            while let Some(more) = self.read_page().await? {
                page.extend(more);
                // Cutting back keeps the memory to the size of the result.
                if page.len() / 2 > self.left {
                    self.keep_first(&mut page);
                }
            }
            self.keep_first(&mut page);
        }
        page.truncate(self.left);
        self.left -= page.len();
        Ok(Some(page))
    }

    /// Sorts `threads`, and keeps those that the query's cursor and limit let through.
    fn keep_first(&self, threads: &mut Vec<Listed>) {
        threads.retain(|listed| Some(&listed.cursor) > self.query.after.as_ref());
        threads.sort_by(|one, other| one.cursor.cmp(&other.cursor));
        threads.dedup_by(|one, other| one.thread == other.thread);
        threads.truncate(self.left);
    }

    async fn read_page(&mut self) -> Result<Option<Vec<Listed>>, Error> {
        let db = &*self.catalog.db;
        let mut page = match &mut self.source {
            PageSource::Heads(pages) => match pages.next(db).await? {
                Some(heads) => self.with_cards(heads).await?,
                None => return Ok(None),
            },
            PageSource::Cards(pages) => match pages.next(db).await? {
                rows if rows.is_empty() => return Ok(None),
                rows => self.with_heads(rows).await?,
            },
        };
        if self.needs_sorting || !self.query.is_newest_first {
            for listed in &mut page {
                listed.cursor = self.cursor_by_head(listed);
            }
        }
        Ok(Some(page))
    }

    fn cursor_by_head(&self, listed: &Listed) -> String {
        if !self.query.is_newest_first {
            return listed.thread.to_string();
        }
        let updated = listed
            .head
            .as_ref()
            .map_or(0, |head| clock::to_micros(head.updated_at));
        tags::thread_place(updated, &listed.thread)
    }

    /// Keeps the threads whose cards fit the query.
    async fn with_cards(&self, heads: Vec<ListedThread>) -> Result<Vec<Listed>, Error> {
        let mut cards = Vec::new();
        if self.query.needs_cards() {
            let threads: Vec<_> = heads.iter().map(|(thread, _)| thread).collect();
            cards = self.catalog.cards(&threads).await?;
        }
        let mut cards = cards.into_iter();
        let mut page = Vec::new();
        for (thread, head) in heads {
            let (head, card) = match cards.next() {
                None => (head, None),
                Some(Ok(Some(card))) if self.admits(&card) => (head, Some(card)),
                Some(Ok(_)) => continue,
                Some(Err(error)) => (Err(error), None),
            };
            page.push(Listed {
                thread,
                head,
                card,
                cursor: String::new(),
            });
        }
        Ok(page)
    }

    /// Keeps the threads whose cards and heads fit the query.
    async fn with_heads(&self, rows: Vec<FoundRow>) -> Result<Vec<Listed>, Error> {
        let reads = rows.into_iter().map(|row| self.with_head(row)).collect();
        let listed = join_all(reads, GROUP_SIZE).await;
        listed.into_iter().filter_map(Result::transpose).collect()
    }

    async fn with_head(&self, row: FoundRow) -> Result<Option<Listed>, Error> {
        let (thread, _) = tags::split_key(&row.key)?;
        let (head, card) = match Found::<Card>::decode(&row) {
            Ok(card) if !self.admits(&card) => return Ok(None),
            Ok(card) => match self.catalog.db.head(&thread).await {
                Ok(Some(head)) if self.query.status.is_none_or(|status| status == head.status) => {
                    (Ok(head), Some(card.content))
                }
                Ok(_) => return Ok(None),
                Err(error) if error.kind() == ErrorKind::Storage => return Err(error),
                Err(damaged) => (Err(damaged), Some(card.content)),
            },
            Err(damaged) => (Err(damaged), None),
        };
        Ok(Some(Listed {
            thread,
            head,
            card,
            cursor: row.tag,
        }))
    }

    fn admits(&self, card: &Card) -> bool {
        let has_metadata = || {
            let metadata = card.decoded_metadata();
            let mut wanted = self.query.metadata.iter();
            wanted.all(|(key, value)| metadata.get(key) == Some(value))
        };
        // This spares a list by metadata and status the heads of all that have another status.
        let rules_out =
            |status| is_announced(status) && ![status, Status::Running].contains(&card.status);
        let is_by_cards = self.query.app.is_some() && self.query.is_newest_first;
        (self.query.app.is_none() || self.query.app == card.name)
            && !(is_by_cards && self.query.status.is_some_and(rules_out))
            && (self.query.metadata.is_empty() || has_metadata())
    }
}

/// Whether a named app's call writes this status to the card before it leaves the thread in it.
fn is_announced(status: Status) -> bool {
    matches!(status, Status::Done | Status::Waiting | Status::Paused)
}
