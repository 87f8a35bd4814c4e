//! Reads lists of rows a page at a time.

use super::tags;
use crate::{
    error::Error,
    storage::checkpoint::{
        Checkpointer,
        rows::{FindRows, FoundRow},
    },
};

/// The most rows that a checkpointer is asked for at once.
const MAX_PAGE_ROWS: usize = 1_024;
/// Rows can be large, so fewer are asked for with their bytes.
const MAX_PAGE_ROWS_WITH_BYTES: usize = 64;

/// The rows of one list, or of several merged by their places. The `tag` of each is only its place.
pub(crate) struct RowPages {
    lists: Vec<String>,
    /// The least place that has not been read.
    start: String,
    end: String,
    page_rows: usize,
    wants_bytes: bool,
    is_done: bool,
}

impl RowPages {
    /// The first page has at most `first_page_rows`, and each further one twice as many.
    pub(crate) fn new(lists: impl IntoIterator<Item = String>, first_page_rows: usize) -> Self {
        Self {
            lists: lists.into_iter().collect(),
            start: String::new(),
            // Every place begins with a hexadecimal digit.
            end: "g".into(),
            page_rows: first_page_rows.max(1),
            wants_bytes: false,
            is_done: false,
        }
    }

    pub(crate) fn with_bytes(mut self) -> Self {
        self.wants_bytes = true;
        self
    }

    pub(crate) fn after(mut self, place: Option<&str>) -> Self {
        if let Some(place) = place {
            self.start = beyond(place);
        }
        self
    }

    /// Only the places that begin with a number up to `last`.
    pub(crate) fn up_to(mut self, last: u64) -> Self {
        self.end = tags::number(last.saturating_add(1));
        self
    }

    /// The next rows, or none at the end.
    pub(crate) async fn next(&mut self, db: &dyn Checkpointer) -> Result<Vec<FoundRow>, Error> {
        if self.is_done || self.start >= self.end {
            return Ok(Vec::new());
        }
        let limit = self.page_rows.min(if self.wants_bytes {
            MAX_PAGE_ROWS_WITH_BYTES
        } else {
            MAX_PAGE_ROWS
        });
        let mut rows = Vec::new();
        for list in &self.lists {
            let tag = |place: &str| [list, place].concat();
            let find = FindRows {
                tags: tag(&self.start)..tag(&self.end),
                limit,
                wants_bytes: self.wants_bytes,
            };
            for mut row in db.find_rows(&find).await? {
                row.tag = row.tag.get(list.len()..).unwrap_or_default().to_owned();
                rows.push(row);
            }
        }
        self.is_done = rows.len() < limit;
        if self.lists.len() > 1 {
            // A row may have moved from one list to another between the reads.
            rows.sort_by(|one, other| one.tag.cmp(&other.tag));
            rows.dedup_by(|one, other| one.tag == other.tag);
            rows.truncate(limit);
        }
        if let Some(last) = rows.last() {
            self.start = beyond(&last.tag);
        }
        self.page_rows = limit * 2;
        Ok(rows)
    }

    pub(crate) async fn all(mut self, db: &dyn Checkpointer) -> Result<Vec<FoundRow>, Error> {
        let mut rows = Vec::new();
        while let page = self.next(db).await?
            && !page.is_empty()
        {
            rows.extend(page);
        }
        Ok(rows)
    }
}

/// The least text that is greater than `place`.
fn beyond(place: &str) -> String {
    [place, "\0"].concat()
}
