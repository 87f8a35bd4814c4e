//! What a database keeps beside the logs, as [rows](crate::checkpoint::rows): a card for each thread
//! that has a name, metadata or timers, the runs, and the events that runs keep.
//!
//! A row's tags follow from its content (`tags`), and one write stores both. They make the lists,
//! among them the one list of all that is due.

pub(crate) mod card;
mod cards;
pub(crate) mod document;
pub(crate) mod events;
pub(crate) mod pages;
mod post;
pub(crate) mod row;
pub(crate) mod run;
pub(crate) mod runs;
pub(crate) mod tags;

use std::{sync::Arc, time::Duration};

use self::{
    pages::RowPages,
    row::{Found, RowKind},
};
use crate::{
    error::{Error, ErrorKind},
    limits::{DEFAULT_MAX_QUEUED_RUNS, DEFAULT_RUN_RETENTION, MAX_NAME_BYTES},
    storage::checkpoint::{
        Checkpointer, Committed, ThreadId,
        rows::{FoundRow, WriteRow},
    },
    util::{
        clock::Clock,
        future::BoxFuture,
        join::{GROUP_SIZE, join_all},
    },
};

/// Tells a dispatcher of a thread. It takes the app's name too.
pub(crate) type Post =
    dyn Fn(String, ThreadId) -> BoxFuture<'static, Result<(), Error>> + Send + Sync;

/// The rows of a database, as one app reads and writes them.
#[derive(Clone)]
pub(crate) struct Catalog {
    pub(crate) db: Arc<dyn Checkpointer>,
    /// The app's name, if it has one.
    pub(crate) name: Option<String>,
    /// The name of the graph's type, which stands in for a missing name in the list of what is due.
    pub(crate) type_name: &'static str,
    pub(crate) clock: Clock,
    /// How long a finished run is remembered.
    pub(crate) retention: Duration,
    pub(crate) max_queued_runs: usize,
    /// The way to the app's dispatcher, if it has one.
    pub(crate) post: Option<Arc<Post>>,
}

impl Catalog {
    /// The catalog for work that belongs to no app.
    pub(crate) fn new(db: Arc<dyn Checkpointer>) -> Self {
        Self {
            db,
            name: None,
            type_name: "",
            clock: Clock::default(),
            retention: DEFAULT_RUN_RETENTION,
            max_queued_runs: DEFAULT_MAX_QUEUED_RUNS,
            post: None,
        }
    }

    /// What the app's runs and timers are filed under, and its workers look for.
    pub(crate) fn app_name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.type_name)
    }

    /// Refuses a thread that an app with the name `owner` has taken, unless that is this one.
    pub(crate) fn check_owner(&self, owner: Option<&str>) -> Result<(), Error> {
        match owner {
            Some(owner) if Some(owner) != self.name.as_deref() => Err(self.wrong_app(owner)),
            _ => Ok(()),
        }
    }

    pub(crate) fn wrong_app(&self, owner: &str) -> Error {
        let this = match &self.name {
            Some(name) => format!("this one is named {name:?}"),
            None => "this one has no name".into(),
        };
        let message = format!(
            "it belongs to the app {owner:?}, and {this}; use that app, or another thread id"
        );
        Error::new(ErrorKind::WrongApp, message)
    }

    /// The first row in `list`.
    async fn first<T: RowKind>(&self, list: String) -> Result<Option<Found<T>>, Error> {
        let page = RowPages::new([list], 1)
            .with_bytes()
            .next(&*self.db)
            .await?;
        page.first().map(Found::decode).transpose()
    }

    /// Stores `content` if its row still has the revision `expected`, or is missing as expected.
    /// Returns `None` if another write came first.
    pub(crate) async fn store<T: RowKind>(
        &self,
        thread: &ThreadId,
        content: T,
        expected: Option<u64>,
    ) -> Result<Option<Found<T>>, Error> {
        let row = content.into_row();
        let write = row.to_write(thread, expected)?;
        if self.db.write_row(&write).await? == Committed::Conflict {
            return Ok(None);
        }
        let found = T::from_row(row).zip(write.revision());
        Ok(found.map(|(content, revision)| Found { revision, content }))
    }

    /// Deletes a row unless it has changed since it was found, and says whether it is gone.
    pub(crate) async fn delete_row(&self, key: String, revision: u64) -> Result<bool, Error> {
        let outcome = self
            .db
            .write_row(&WriteRow::deletion(key, revision))
            .await?;
        Ok(outcome == Committed::Stored)
    }

    /// Deletes all rows in `list`, whether or not they can be read.
    pub(crate) async fn delete_list(&self, list: &str) -> Result<(), Error> {
        loop {
            let page = RowPages::new([list.to_owned()], 256)
                .next(&*self.db)
                .await?;
            if page.is_empty() {
                return Ok(());
            }
            let delete = |row: FoundRow| self.delete_row(row.key, row.revision);
            for deleted in join_all(page.into_iter().map(delete).collect(), GROUP_SIZE).await {
                deleted?;
            }
        }
    }
}

/// For work that came before rows did, such as deleting a thread: a database that cannot keep rows
/// has none.
pub(crate) fn unless_unsupported<T: Default>(result: Result<T, Error>) -> Result<T, Error> {
    match result {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(T::default()),
        result => result,
    }
}

/// Refuses a call id or a name that would not fit into a tag. `what` says which it is.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    if (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    let message = format!(
        "{what} has {} bytes; give it from 1 to {MAX_NAME_BYTES}",
        name.len()
    );
    Err(Error::new(ErrorKind::InvalidOption, message))
}
