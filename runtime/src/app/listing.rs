//! The query for an app's threads.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::{
    error::Error,
    storage::{
        catalog::{Catalog, card::Card},
        checkpoint::{Head, Status, ThreadId},
        listing::{ListPages, Listed, ThreadQuery},
        log::stops::read_reasons,
        record::mark::StopReason,
    },
    util::{clock, future::BoxFuture},
};

/// An app's threads, from [`App::threads`](crate::App::threads). Await it for them, in byte order
/// of id or [newest first](Self::newest_first). It loads no thread, but reads the last record of
/// each that has stopped before its end.
///
/// For a named app, a page of the newest threads costs the same however many threads there are.
/// That also holds with one value of metadata, or with the status `Done`, `Waiting` or `Paused`.
/// Other filters are checked thread by thread. Without a name, or in the order of ids, a list by
/// metadata reads all its matches for each page.
///
#[doc = super::example::post!()]
/// let app = Post::new().with_checkpointer(Memory::new()).with_name("post");
/// for (id, user) in [("a", "ada"), ("b", "bob"), ("c", "ada")] {
///     app.thread(id).set_metadata([("user", user)]).await?;
///     app.thread(id).invoke(Letter::update()).await?.done()?;
/// }
/// let of_ada = app.threads().metadata("user", "ada").newest_first().limit(1);
/// let page = of_ada.clone().await?;
/// let next_page = of_ada.after(page[0].cursor()).await?;
/// assert_eq!([page[0].id(), next_page[0].id()], ["c", "a"]);
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use = "a query does nothing until it is awaited"]
pub struct ThreadList {
    pub(super) catalog: Arc<Catalog>,
    pub(super) query: ThreadQuery,
}

impl ThreadList {
    pub(super) fn new(catalog: Arc<Catalog>) -> Self {
        let query = ThreadQuery {
            app: catalog.name.clone(),
            ..ThreadQuery::default()
        };
        Self { catalog, query }
    }

    /// Only those with this status. [`Status::Waiting`] finds all that wait for an answer.
    pub fn status(mut self, status: Status) -> Self {
        self.query.status = Some(status);
        self
    }

    /// Only those whose [metadata](crate::Thread::set_metadata) has this value. If this is called
    /// several times, all the entries must match. The first is looked up and the others are
    /// checked, so begin with the rarest.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.query.metadata.push((key.into(), value.into()));
        self
    }

    /// Those of the app with this [name](crate::App::with_name), in place of this app's.
    pub fn app(mut self, name: impl Into<String>) -> Self {
        self.query.app = Some(name.into());
        self
    }

    /// Those of all apps, and those that no named app has taken.
    ///
    /// After you have given an app a name, use this to find its earlier threads. Call
    /// [`adopt`](crate::Thread::adopt) on each that you know to be this graph's.
    pub fn all_apps(mut self) -> Self {
        self.query.app = None;
        self
    }

    /// Begins with the thread that a call has left last.
    ///
    /// A thread that is written between two pages therefore moves to the front.
    ///
    /// Only a named app keeps its threads in that order. Without a name, all that fit the first
    /// [`metadata`](Self::metadata) or the status are read for each page.
    pub fn newest_first(mut self) -> Self {
        self.query.is_newest_first = true;
        self
    }

    /// Returns at most this many threads.
    pub fn limit(mut self, threads: usize) -> Self {
        self.query.limit = Some(threads);
        self
    }

    /// Only those after the one with this [`cursor`](ThreadInfo::cursor). Pass that of the last of a
    /// page to get the next. In the order of ids, a cursor is the thread's id.
    pub fn after(mut self, id: impl AsRef<str>) -> Self {
        self.query.after = Some(id.as_ref().to_owned()).filter(|id| !id.is_empty());
        self
    }

    /// Reads what the list has not needed so far.
    async fn describe(&self, page: Vec<Listed>) -> Result<Vec<ThreadInfo>, Error> {
        let heads: Vec<_> = page
            .iter()
            .map(|listed| (listed.thread.clone(), listed.head.clone()))
            .collect();
        let reasons = read_reasons(&*self.catalog.db, &heads).await?;
        let lacking = page.iter().filter(|listed| listed.card.is_none());
        let lacking: Vec<_> = lacking.map(|listed| &listed.thread).collect();
        let mut cards = self.catalog.cards(&lacking).await?.into_iter();

        let mut threads = Vec::with_capacity(page.len());
        for (mut listed, stop_reason) in page.into_iter().zip(reasons) {
            let mut damage = None;
            if listed.card.is_none() {
                match cards.next().unwrap_or(Ok(None)) {
                    Ok(card) => listed.card = card,
                    Err(error) => damage = Some(error),
                }
            }
            threads.push(ThreadInfo::new(listed, stop_reason, damage));
        }
        Ok(threads)
    }
}

impl IntoFuture for ThreadList {
    type Output = Result<Vec<ThreadInfo>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let mut pages = ListPages::new(&self.catalog, &self.query)?;
            let mut threads = Vec::new();
            while let Some(page) = pages.next().await? {
                threads.extend(self.describe(page).await?);
            }
            Ok(threads)
        })
    }
}

impl fmt::Debug for ThreadList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ThreadList").field(&self.query).finish()
    }
}

/// One entry of a [`ThreadList`]. It serializes as `{"id", "status", "updated_ms"}`, the last
/// counted from 1970, with `"stop_reason"`, `"app"`, `"metadata"` and `"damage"` where it has
/// them. Later releases may add keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadInfo {
    id: ThreadId,
    head: Option<Head>,
    stop_reason: Option<StopReason>,
    app: Option<String>,
    active_micros: Option<u64>,
    metadata: Map<String, Value>,
    cursor: String,
    damage: Option<String>,
}

impl ThreadInfo {
    /// `damage` is that of its card.
    pub(super) fn new(
        listed: Listed,
        stop_reason: Option<StopReason>,
        damage: Option<Error>,
    ) -> Self {
        let damage = listed.head.as_ref().err().or(damage.as_ref());
        let card = listed.card.as_ref();
        Self {
            damage: damage.map(Error::to_string),
            id: listed.thread,
            head: listed.head.ok(),
            stop_reason,
            app: card.and_then(|card| card.name.clone()),
            active_micros: card.map(|card| card.active_micros),
            metadata: card.map(Card::decoded_metadata).unwrap_or_default(),
            cursor: listed.cursor,
        }
    }

    /// The thread's id.
    pub fn id(&self) -> &str {
        self.id.as_str()
    }

    /// Where it stands.
    pub fn status(&self) -> Status {
        self.head.as_ref().map_or(Status::Failed, Head::status)
    }

    /// Why it stopped, as [`Snapshot::stop_reason`](crate::Snapshot::stop_reason) says.
    pub fn stop_reason(&self) -> Option<StopReason> {
        self.stop_reason
    }

    /// When it was last written, by the database's clock.
    pub fn updated_at(&self) -> SystemTime {
        self.head.as_ref().map_or(UNIX_EPOCH, Head::updated_at)
    }

    /// The time that gives a named app's thread its place among the
    /// [newest](ThreadList::newest_first).
    pub fn active_at(&self) -> SystemTime {
        let since_1970 = self.active_micros.map(Duration::from_micros);
        let active_at = since_1970.and_then(|time| UNIX_EPOCH.checked_add(time));
        active_at.unwrap_or_else(|| self.updated_at())
    }

    /// The [name](crate::App::with_name) of the app that has taken it.
    pub fn app(&self) -> Option<&str> {
        self.app.as_deref()
    }

    /// What it was given with [`Thread::set_metadata`](crate::Thread::set_metadata).
    pub fn metadata(&self) -> &Map<String, Value> {
        &self.metadata
    }

    /// What to pass to [`ThreadList::after`] for the threads after this one in the same list.
    pub fn cursor(&self) -> &str {
        &self.cursor
    }

    /// What is wrong, if the thread's head or its metadata cannot be read. Without a head it is
    /// listed as failed, and as last written in 1970.
    pub fn damage(&self) -> Option<&str> {
        self.damage.as_deref()
    }
}

impl Serialize for ThreadInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename = "ThreadInfo")]
        struct Fields<'a> {
            id: &'a str,
            status: Status,
            updated_ms: u64,
            #[serde(skip_serializing_if = "Option::is_none")]
            stop_reason: Option<StopReason>,
            #[serde(skip_serializing_if = "Option::is_none")]
            app: Option<&'a str>,
            #[serde(skip_serializing_if = "Map::is_empty")]
            metadata: &'a Map<String, Value>,
            #[serde(skip_serializing_if = "Option::is_none")]
            damage: Option<&'a str>,
        }
        let fields = Fields {
            id: self.id(),
            status: self.status(),
            updated_ms: clock::to_ms(self.updated_at()),
            stop_reason: self.stop_reason,
            app: self.app(),
            metadata: &self.metadata,
            damage: self.damage(),
        };
        fields.serialize(serializer)
    }
}
