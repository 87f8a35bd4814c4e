//! Stores the events that a run keeps, in batches.

use std::{convert::Infallible, future::poll_fn, mem, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until};

use crate::{
    engine::{
        event::{
            Origin,
            inbox::Inbox,
            kept::keepable,
            sink::{Keepable, QueuedEvent},
        },
        thread::request::{Assignment, CallProgress},
    },
    error::{Error, ErrorKind},
    limits::MAX_QUEUED_BYTES,
    storage::{
        catalog::{
            Catalog,
            events::{EventBatch, EventId, KeptEvent},
        },
        checkpoint::ThreadId,
    },
    util::signal::{self, Topic},
};

/// The least time between two batches.
const INTERVAL: Duration = Duration::from_millis(50);
/// The first event after a quiet time waits so long for others. A quick run so stores one batch.
const GATHERING: Duration = Duration::from_millis(5);
/// For so long after a look at the head, the call is taken to hold its thread still.
const TRUSTED: Duration = Duration::from_millis(200);
/// A batch is stored before it would grow beyond this.
const BATCH_BYTES: usize = 256 << 10;

pub(super) struct EventBatcher<'a> {
    catalog: &'a Catalog,
    thread: &'a ThreadId,
    /// The position of the run.
    run: u64,
    progress: Arc<CallProgress>,
    /// When the call was last seen to hold the thread.
    held_at: Instant,
    /// The last record that is known to be stored, and how many events the call has kept.
    record: u64,
    count: u32,
    events: Vec<KeptEvent>,
    bytes: usize,
    /// Whether there is news for followers, which may be just a checkpoint.
    has_news: bool,
    next_batch: Instant,
}

impl<'a> EventBatcher<'a> {
    pub(super) fn new(catalog: &'a Catalog, thread: &'a ThreadId, call: &Assignment) -> Self {
        Self {
            catalog,
            thread,
            run: call.row.position,
            progress: call.progress.clone(),
            held_at: Instant::now(),
            // The call's first record is later than any that an earlier call of the run has stored,
            // and so are the numbers of its events.
            record: call.version.map_or(0, |version| version.sequence) + 1,
            count: 0,
            events: Vec::new(),
            bytes: 0,
            has_news: false,
            next_batch: Instant::now(),
        }
    }

    /// Reads `inbox` until it is dropped. The call asks for a last batch before it ends.
    pub(super) async fn run(mut self, mut inbox: Inbox) -> Infallible {
        loop {
            match inbox.take() {
                // Followers are woken a moment later, when the call has ended.
                Some(QueuedEvent::Flush(_done)) => self.store().await,
                Some(event) => {
                    if let Err(error) = self.add(&event).await {
                        self.warn(&error);
                    }
                }
                None => tokio::select! {
                    () = poll_fn(|cx| inbox.poll_arrival(cx)) => {}
                    () = sleep_until(self.next_batch), if self.has_news => self.publish().await,
                },
            }
        }
    }

    async fn add(&mut self, event: &QueuedEvent) -> Result<(), Error> {
        let (origin, content) = match keepable(event)? {
            Keepable::Nothing => return Ok(()),
            Keepable::Checkpoint(id) => {
                if id > self.record || self.count == 0 {
                    self.note_news();
                }
                self.record = self.record.max(id);
                return Ok(());
            }
            Keepable::Event(origin, content) => (origin, content),
        };
        let ancestors = match event {
            QueuedEvent::Graph(ancestors, _) => ancestors.iter().map(Origin::to_stored).collect(),
            _ => Vec::new(),
        };
        let kept = KeptEvent {
            number: EventId::kept(self.record, self.count.saturating_add(1)).0,
            ancestors,
            origin: origin.as_ref().map(Origin::to_stored),
            content,
        };
        if kept.size() > MAX_QUEUED_BYTES {
            let message = format!("it has more than {MAX_QUEUED_BYTES} bytes");
            return Err(Error::new(ErrorKind::Encode, message));
        }
        if self.bytes + kept.size() > BATCH_BYTES {
            self.publish().await;
        }
        self.count = self.count.saturating_add(1);
        self.bytes += kept.size();
        self.events.push(kept);
        self.note_news();
        Ok(())
    }

    fn note_news(&mut self) {
        if !mem::replace(&mut self.has_news, true) {
            self.next_batch = self.next_batch.max(Instant::now() + GATHERING);
        }
    }

    async fn store(&mut self) {
        if !mem::take(&mut self.has_news) {
            return;
        }
        let batch = EventBatch {
            run: self.run,
            through: EventId::kept(self.record, self.count).0,
            events: mem::take(&mut self.events),
        };
        // Steps alone do not put off the first token after them.
        if mem::take(&mut self.bytes) > 0 {
            self.next_batch = Instant::now() + INTERVAL;
        }
        if let Err(error) = self.store_if_held(batch).await {
            self.warn(&error);
        }
    }

    async fn publish(&mut self) {
        self.store().await;
        signal::raise(Topic::thread(self.thread.as_str()));
    }

    /// A runner that has stalled must not add events to a run that has gone on without it.
    async fn store_if_held(&mut self, batch: EventBatch) -> Result<(), Error> {
        if self.held_at.elapsed() > TRUSTED {
            let asked_at = Instant::now();
            let head = self.catalog.db.head(self.thread).await?;
            if head.map(|head| head.version.epoch).as_ref() != self.progress.epoch.get() {
                return Ok(());
            }
            self.held_at = asked_at;
        }
        self.catalog.store(self.thread, batch, None).await.map(drop)
    }

    /// The run matters more than its events, so it goes on.
    fn warn(&self, error: &Error) {
        tracing::warn!(
            target: "stategraph",
            thread = self.thread.as_str(),
            "followers will miss events that could not be kept: {error:#}"
        );
    }
}
