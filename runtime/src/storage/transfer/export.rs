//! Writes a thread out.

use std::{collections::VecDeque, fmt, sync::Arc};

use super::{
    line::{FORMAT, Header, VERSION, push_line, record_to_json, row_to_json},
    whole::read_rows,
};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{Catalog, row::Row, unless_unsupported},
        checkpoint::{Checkpointer, Head, ThreadId},
        log::pages::RecordPages,
        upkeep::changed_meanwhile,
    },
    util::clock,
};

/// How often to read a thread's rows while one call on it follows another.
const ATTEMPTS: usize = 20;
/// The size at which a page of rows ends.
const PAGE_BYTES: usize = 4 << 20;

/// A thread on its way out, as it stood when this was opened. Calls may go on running on it.
pub struct Export {
    checkpointer: Arc<dyn Checkpointer>,
    header: Header,
    pages: RecordPages,
    /// The rows that have not been returned.
    rows: VecDeque<Row>,
    /// How many records have been returned. It is `None` until the header has been.
    records_out: Option<u64>,
    /// The first error, which every later call repeats, because going on would leave a page out.
    failure: Option<Error>,
}

impl Export {
    /// Finds the thread `id`.
    ///
    /// # Errors
    /// [`ErrorKind::UnknownThread`] if there is none, or the checkpointer's error.
    pub async fn open(checkpointer: impl Checkpointer, id: impl AsRef<str>) -> Result<Self, Error> {
        let thread = ThreadId::new(id.as_ref())?;
        let catalog = Catalog::new(Arc::new(checkpointer));
        let read = read_head_and_rows(&catalog, &thread).await;
        let (head, rows) = read.map_err(|error| error.on_thread(thread.as_str()))?;
        let header = Header {
            format: FORMAT.into(),
            version: if rows.is_empty() { 1 } else { VERSION },
            thread: thread.to_string(),
            status: head.status,
            updated_ms: clock::to_ms(head.updated_at),
            first: head.first,
            last: head.version.sequence,
            rows: rows.len() as u64,
        };
        Ok(Self {
            checkpointer: catalog.db,
            header,
            pages: RecordPages::new(&thread, head),
            rows: rows.into(),
            records_out: None,
            failure: None,
        })
    }

    /// The next whole lines, or `None` at the end. A page is a few megabytes at most, unless the
    /// records are larger.
    ///
    /// # Errors
    /// If the checkpointer fails or a record is damaged, and [`ErrorKind::TakenOver`] if the thread
    /// was pruned or deleted meanwhile. The pages so far are then no valid export.
    pub async fn next_page(&mut self) -> Result<Option<String>, Error> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        match self.read_page().await {
            Ok(page) if page.is_empty() => Ok(None),
            Ok(page) => Ok(Some(page)),
            Err(error) => {
                let error = error.on_thread(&self.header.thread);
                self.failure = Some(error.clone());
                Err(error)
            }
        }
    }

    async fn read_page(&mut self) -> Result<String, Error> {
        let records = self.pages.forward(&*self.checkpointer).await?;
        let mut page = String::new();
        if self.records_out.is_none() {
            push_line(&mut page, &self.header)?;
        }
        *self.records_out.get_or_insert(0) += records.len() as u64;
        for record in &records {
            push_line(&mut page, &record_to_json(record)?)?;
        }
        while records.is_empty()
            && page.len() < PAGE_BYTES
            && let Some(row) = self.rows.pop_front()
        {
            push_line(&mut page, &row_to_json(&row)?)?;
        }
        Ok(page)
    }

    /// How many records have been returned, and how many there are.
    pub(crate) fn progress(&self) -> (u64, u64) {
        let total = (self.header.last + 1).saturating_sub(self.header.first);
        (self.records_out.unwrap_or(0), total)
    }
}

/// Reads the rows while no new call begins. Otherwise a run could be exported as queued although
/// the exported log has it, and would apply twice.
async fn read_head_and_rows(
    catalog: &Catalog,
    thread: &ThreadId,
) -> Result<(Head, Vec<Row>), Error> {
    let read_head = async || {
        catalog.db.head(thread).await?.ok_or_else(|| {
            Error::new(
                ErrorKind::UnknownThread,
                "there is no such thread; check the id",
            )
        })
    };
    let mut before = read_head().await?;
    for _ in 0..ATTEMPTS {
        let rows = unless_unsupported(read_rows(catalog, thread).await)?;
        if rows.is_empty() {
            return Ok((before, rows));
        }
        let after = read_head().await?;
        if after.version.epoch == before.version.epoch {
            return Ok((after, rows));
        }
        before = after;
    }
    Err(changed_meanwhile())
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export")
            .field("thread", &self.header.thread)
            .field("records", &self.progress())
            .finish_non_exhaustive()
    }
}
