//! Where a thread stands, from the end of its log alone.

use crate::{
    error::Error,
    storage::{
        catalog::run::Stage,
        checkpoint::{Checkpointer, Head, Status, ThreadId},
        log::{pages::RecordPages, reread::retry_if_replaced},
        record::{
            Checkpoint, DecodedRecord,
            call::{CallHeader, RunHeader},
            journal::Journal,
            mark::{StopMark, StopReason},
        },
    },
    util::future::BoxFuture,
};

pub(crate) struct Standing {
    pub(crate) head: Head,
    /// The stored metadata of the last call, and the header in it.
    pub(crate) metadata: Option<String>,
    pub(crate) header: CallHeader,
    /// The last record, if that is a stop mark.
    pub(crate) stop: Option<StopMark>,
    /// The version of the state that wrote the last checkpoint.
    pub(crate) state_version: u32,
    /// The status in which a call that is stopped here leaves the thread.
    pub(crate) resting_status: Status,
    next_timer_ms: Option<u64>,
}

/// The last checkpoint of the root graph, and what follows it.
#[derive(Default)]
pub(crate) struct LogEnd {
    /// The number of the checkpoint, or 0 if the thread has none.
    pub(crate) id: u64,
    pub(crate) checkpoint: Checkpoint,
    pub(crate) journal: Journal,
}

impl LogEnd {
    pub(crate) async fn read(
        db: &dyn Checkpointer,
        thread: &ThreadId,
        head: Head,
    ) -> Result<Self, Error> {
        let mut pages = RecordPages::new(thread, head).beginning_small();
        let mut end = Self::default();
        let mut later = Vec::new();
        'reading: while let page = pages.backward(db).await?
            && !page.is_empty()
        {
            for record in page {
                match DecodedRecord::decode(&record)? {
                    DecodedRecord::Checkpoint(checkpoint) if checkpoint.path.is_empty() => {
                        end.id = record.sequence;
                        end.checkpoint = checkpoint.into_header();
                        break 'reading;
                    }
                    other => later.push(other),
                }
            }
        }
        for record in later.into_iter().rev() {
            end.journal.add(record);
        }
        Ok(end)
    }

    /// The head that the thread had when `last` was its last record, but for its status.
    pub(crate) fn head_at<'a>(
        db: &'a dyn Checkpointer,
        thread: &'a ThreadId,
        mut head: Head,
        last: u64,
    ) -> BoxFuture<'a, Result<Head, Error>> {
        Box::pin(async move {
            head.version.sequence = last;
            let end = Self::read(db, thread, head).await?;
            head.base = match end.checkpoint.base {
                0 => end.id,
                base => base,
            };
            Ok(head)
        })
    }
}

impl Standing {
    pub(crate) fn new(head: Head, latest: &Checkpoint, journal: &Journal) -> Self {
        let metadata = journal.call_metadata(latest);
        let resting_status = if latest.next.tasks.is_empty() {
            Status::Done
        } else if journal.open_questions().is_empty() {
            Status::Paused
        } else {
            Status::Waiting
        };
        Self {
            head,
            header: CallHeader::read(metadata),
            metadata: metadata.map(str::to_owned),
            stop: journal.stop.clone(),
            state_version: latest.version,
            resting_status,
            next_timer_ms: journal.next_timer_ms(),
        }
    }

    pub(crate) async fn at(
        db: &dyn Checkpointer,
        thread: &ThreadId,
        head: Head,
    ) -> Result<Self, Error> {
        let end = LogEnd::read(db, thread, head).await?;
        Ok(Self::new(head, &end.checkpoint, &end.journal))
    }

    /// Returns `None` if there is no such thread.
    pub(crate) async fn read(
        db: &dyn Checkpointer,
        thread: &ThreadId,
    ) -> Result<Option<Self>, Error> {
        let read = |head| async move {
            match head {
                Some(head) => Self::at(db, thread, head).await.map(Some),
                None => Ok(None),
            }
        };
        retry_if_replaced(db, thread, read).await
    }

    /// The last call's run, if it has the id `id`.
    pub(crate) fn run_named(&self, id: &str) -> Option<&RunHeader> {
        self.header.run.as_ref().filter(|run| run.id == id)
    }

    /// The last call's run, unless it has ended.
    pub(crate) fn unfinished_run(&self) -> Option<&RunHeader> {
        let has_ended = matches!(self.stage(), Stage::Ended { .. });
        self.header.run.as_ref().filter(|_| !has_ended)
    }

    /// What the row of the last call's run should say.
    pub(crate) fn stage(&self) -> Stage {
        Stage::after(
            self.stop.as_ref(),
            self.head.version.sequence,
            self.wake_ms(),
        )
    }

    /// When the thread wakes, if it only waits for that.
    pub(crate) fn asleep_until_ms(&self) -> Option<u64> {
        let reason = self.stop.as_ref()?.reason?;
        self.wake_ms().filter(|_| reason == StopReason::Sleeping)
    }

    /// When a worker is to fire a timer. It leaves alone a thread that failed or that somebody
    /// stopped, since firing would run it again.
    pub(crate) fn wake_ms(&self) -> Option<u64> {
        use StopReason::{Breakpoint, Dropped, Question, Sleeping};
        let reason = self.stop.as_ref()?.reason?;
        let is_at_rest = self.head.status.is_paused();
        let goes_on = is_at_rest && matches!(reason, Question | Sleeping | Breakpoint | Dropped);
        self.next_timer_ms.filter(|_| goes_on)
    }
}
