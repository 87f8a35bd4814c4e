//! One call's end of a thread's log: it queues records, and commits them in order.
//!
//! Queueing never waits, so the executor can do it in the middle of a step. [`LogWriter::commit`]
//! is the one place where a call's records reach the checkpointer. It runs in the future of whoever
//! asks for it: the run, one of its tasks, or the lease's task. Any of them may be dropped in
//! mid-commit, or not be polled for a long time. Our backends finish a commit either way.

use std::{
    mem,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::sync::{Mutex as AsyncMutex, Notify};

use super::{
    claim::{self, Claim},
    span,
};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::Catalog,
        checkpoint::{Commit, Committed, Head, Renew, Status, ThreadId, Version},
        record::mark::{Mark, StopMark},
    },
    util::{
        future::BoxFuture,
        id::random_63_bits,
        signal::{self, Topic},
        sync::lock,
    },
};

/// How many records a run with `Durability::Async` may get ahead of the checkpointer.
const MAX_BACKLOG: usize = 256;
const NO_TIMER: u64 = u64::MAX;

/// How a call's last commit leaves its thread.
#[derive(Clone)]
pub(crate) struct Release {
    /// [`Status::Abandoned`] leaves it to a recovery.
    pub(crate) status: Status,
    pub(crate) mark: Option<StopMark>,
}

impl Release {
    pub(crate) fn unmarked(status: Status) -> Self {
        Self { status, mark: None }
    }
}

/// What a writer does beside its commits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LogRole {
    /// Nothing: it holds a thread for a call, or creates one.
    Plain,
    /// It keeps the thread's card up to date.
    Call,
    /// It also tells the followers in this process of each step, unless the run keeps events. They
    /// then cannot go on without the next batch, which is announced by itself.
    Run { keeps_events: bool },
}

pub(crate) struct LogWriter {
    pub(crate) catalog: Arc<Catalog>,
    role: LogRole,
    /// The earliest timer that the call has met, or [`NO_TIMER`].
    timer_ms: AtomicU64,
    thread: ThreadId,
    /// How long each commit and renewal holds the thread.
    pub(super) lease: Duration,
    incarnation: u64,
    /// Names this call in the thread's head.
    epoch: u64,
    status_before: Status,
    /// Never locked across an `.await`.
    queue: Mutex<RecordQueue>,
    /// Locked across a commit, which keeps commits in order.
    committer: AsyncMutex<Committer>,
    /// Asks the lease's task to commit.
    pub(super) on_flush_soon: Arc<Notify>,
    /// The size of all records that this call has added. It changes only under the queue's lock.
    bytes: AtomicU64,
    /// Whether the claim is known to be stored, and no release has been sent. This is outside the
    /// committer, so that a renewal can read it while a run that nobody polls holds that lock.
    is_held: AtomicBool,
    /// The first failure. Nothing is committed after it, so the log has no gaps.
    failure: OnceLock<Error>,
    /// Wakes all who wait in [`Self::unless_lost`].
    on_lost: Notify,
    lost_callback: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

#[derive(Default)]
struct RecordQueue {
    records: Vec<Vec<u8>>,
    /// The number of the last record that has left the queue.
    sent: u64,
    /// The head's base once these records are stored.
    base: u64,
    /// Whether the records follow a checkpoint that `Durability::Exit` postpones. They cannot be
    /// committed until it has been put before them.
    is_postponed: bool,
    /// Whether the latest checkpoint leaves nothing to run.
    is_finished: bool,
}

struct Committer {
    /// The head's version after the last stored commit, which the next commit expects.
    version: Option<Version>,
    /// A commit stays here until it is known to be stored. If its sender is dropped, the next
    /// sender repeats it, which a checkpointer answers as stored.
    in_flight: Option<Commit>,
    /// An empty list, which the queue gets in return for its own, to reuse its memory.
    spare: Vec<Vec<u8>>,
    /// Whether the thread was released. A task that is slow to stop must not claim it again.
    is_released: bool,
    /// Whether that release reported a breakpoint. If the call is dropped before it can return the
    /// pause, a second release takes that back.
    has_reported_breakpoint: bool,
    /// The earliest timer that the thread's card has been told of.
    announced_timer_ms: u64,
}

impl LogWriter {
    /// A writer whose first commit expects `head`. Nothing is claimed yet.
    pub(crate) fn new(
        catalog: Arc<Catalog>,
        role: LogRole,
        thread: ThreadId,
        head: Option<Head>,
        lease: Duration,
    ) -> Arc<Self> {
        let version = head.map(|head| head.version);
        let status = head.map_or(Status::Done, |head| head.status);
        let queue = RecordQueue {
            sent: version.map_or(0, |version| version.sequence),
            base: head.map_or(0, |head| head.base),
            is_finished: status == Status::Done,
            ..RecordQueue::default()
        };
        let committer = Committer {
            version,
            in_flight: None,
            spare: Vec::new(),
            is_released: false,
            has_reported_breakpoint: false,
            announced_timer_ms: NO_TIMER,
        };
        Arc::new(Self {
            catalog,
            role,
            timer_ms: AtomicU64::new(NO_TIMER),
            thread,
            lease,
            incarnation: version.map_or_else(random_63_bits, |version| version.incarnation),
            epoch: random_63_bits(),
            status_before: status.given_lease(true),
            queue: Mutex::new(queue),
            committer: AsyncMutex::new(committer),
            on_flush_soon: Arc::default(),
            bytes: AtomicU64::new(0),
            is_held: AtomicBool::new(false),
            failure: OnceLock::new(),
            on_lost: Notify::new(),
            lost_callback: OnceLock::new(),
        })
    }

    pub(crate) fn thread(&self) -> &ThreadId {
        &self.thread
    }

    /// Whether its call has an id.
    pub(crate) fn is_of_run(&self) -> bool {
        matches!(self.role, LogRole::Run { .. })
    }

    #[inline]
    pub(crate) fn bytes_added(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    /// Has a worker look at the thread at `due_ms`. Call this before the timer's note is queued.
    pub(crate) fn add_timer(&self, due_ms: u64) {
        self.timer_ms.fetch_min(due_ms, Relaxed);
    }

    pub(crate) fn has_timer(&self) -> bool {
        self.timer_ms.load(Relaxed) != NO_TIMER
    }

    /// Queues a note, or a checkpoint of a subgraph.
    pub(crate) fn append(&self, record: Vec<u8>) {
        let mut queue = lock(&self.queue);
        self.bytes
            .store(self.bytes_added() + record.len() as u64, Relaxed);
        queue.records.push(record);
    }

    /// Queues a checkpoint of the root graph, and returns its number. `base` is 0 for a snapshot.
    /// One that `Durability::Exit` has postponed goes before the notes of the step after it.
    pub(crate) fn append_checkpoint(&self, record: Vec<u8>, base: u64, is_finished: bool) -> u64 {
        let mut queue = lock(&self.queue);
        let place = if queue.is_postponed {
            0
        } else {
            queue.records.len()
        };
        let sequence = queue.sent + place as u64 + 1;
        self.bytes
            .store(self.bytes_added() + record.len() as u64, Relaxed);
        queue.base = if base == 0 { sequence } else { base };
        queue.is_postponed = false;
        queue.is_finished = is_finished;
        queue.records.insert(place, record);
        sequence
    }

    /// Drops the queued records, whose step has ended, and keeps the first place for a checkpoint
    /// that comes at the end of the call.
    pub(crate) fn postpone(&self) {
        let mut queue = lock(&self.queue);
        for record in queue.records.drain(..) {
            self.bytes.fetch_sub(record.len() as u64, Relaxed);
        }
        queue.is_postponed = true;
    }

    /// Fails if a commit has failed or the claim is known to be lost.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Runs `work` until it ends or another call is found to have the thread.
    pub(crate) async fn unless_lost<T>(
        &self,
        work: impl Future<Output = T> + Unpin,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.lost() => Err(taken_over()),
            output = work => Ok(output),
        }
    }

    async fn lost(&self) {
        // The future is made before the failure is read, so a signal in between is not missed.
        let signal = self.on_lost.notified();
        if self.failure.get().map(Error::kind) != Some(ErrorKind::TakenOver) {
            signal.await;
        }
    }

    /// Commits what is queued. The first commit is the claim, and fails with `TakenOver` if another
    /// call was faster.
    pub(crate) fn flush(&self) -> BoxFuture<'_, Result<Version, Error>> {
        Box::pin(async move { self.commit(None).await })
    }

    /// Has the lease's task commit what is queued. It waits only if the checkpointer is far behind.
    pub(crate) async fn flush_soon(&self) -> Result<(), Error> {
        if lock(&self.queue).records.len() >= MAX_BACKLOG {
            return self.flush().await.map(drop);
        }
        self.on_flush_soon.notify_one();
        self.check()
    }

    /// Commits what is queued and frees the thread. If that fails, it still tries to free the
    /// thread.
    pub(crate) async fn release(&self, release: Release) -> Result<Version, Error> {
        let released = self.commit(Some(&release)).await;
        if let Err(error) = &released
            && error.kind() != ErrorKind::TakenOver
        {
            let claim = self.claim(self.committer.lock().await.has_reported_breakpoint);
            Box::pin(claim::give_up(&self.catalog.db, claim, self.lease)).await;
        }
        released
    }

    /// Ends the claim as a crash would, without the committer, which a resting run may have locked.
    pub(super) async fn abandon(&self) {
        let claim = self.claim(false);
        // If this fails, the lease ends with the process.
        _ = claim::end(&*self.catalog.db, &claim, Status::Abandoned).await;
        // The refusal stops the run's tasks.
        self.renew().await;
    }

    fn claim(&self, undoes_release: bool) -> Claim {
        Claim {
            thread: self.thread.clone(),
            epoch: self.epoch,
            undoes_release,
        }
    }

    /// Has `callback` called when the claim is found to be lost, whether or not the run is polled.
    pub(crate) fn when_lost(&self, callback: impl Fn() + Send + Sync + 'static) {
        self.lost_callback.get_or_init(|| Box::new(callback));
    }

    /// The status that the thread goes back to if the call stores nothing.
    pub(crate) fn status_before(&self) -> Status {
        self.status_before
    }

    /// Whether the queued records wait for a checkpoint that `Durability::Exit` has postponed.
    pub(crate) fn is_postponed(&self) -> bool {
        lock(&self.queue).is_postponed
    }

    /// Whether the latest checkpoint that is queued or stored leaves nothing to run.
    pub(crate) fn is_finished(&self) -> bool {
        lock(&self.queue).is_finished
    }

    /// Sends the queued records as one commit, which keeps the claim unless there is a `release`.
    async fn commit(&self, release: Option<&Release>) -> Result<Version, Error> {
        // The lock is nearly always free, and trying it costs less than waiting for it.
        let mut committer = match self.committer.try_lock() {
            Ok(committer) => committer,
            Err(_) => self.committer.lock().await,
        };
        self.check()?;
        if committer.in_flight.is_some() {
            self.send(&mut committer).await?;
        }
        let takes_pause_back = release.is_some() && committer.has_reported_breakpoint;
        if committer.is_released
            && !takes_pause_back
            && let Some(version) = committer.version
        {
            return Ok(version);
        }
        let mut commit = self.take_queued(&mut committer);
        if let Some(release) = release {
            commit = self.make_release(commit, release, &mut committer)?;
        }
        let version = commit.version;
        if release.is_some() || committer.version != Some(version) {
            committer.in_flight = Some(commit);
            self.send(&mut committer).await?;
        }
        Ok(version)
    }

    fn take_queued(&self, committer: &mut Committer) -> Commit {
        let mut queue = lock(&self.queue);
        let mut records = mem::take(&mut committer.spare);
        if !queue.is_postponed {
            mem::swap(&mut records, &mut queue.records);
        }
        queue.sent += records.len() as u64;
        Commit {
            thread: self.thread.clone(),
            expected: committer.version,
            version: Version {
                incarnation: self.incarnation,
                epoch: self.epoch,
                sequence: queue.sent,
            },
            base: queue.base,
            status: Status::Running,
            lease: self.lease,
            records,
        }
    }

    /// Turns `commit` into the call's last, with the mark after its other records.
    fn make_release(
        &self,
        mut commit: Commit,
        release: &Release,
        committer: &mut Committer,
    ) -> Result<Commit, Error> {
        self.is_held.store(false, Relaxed);
        committer.is_released = true;
        // A note needs a checkpoint before it.
        if let Some(mark) = release.mark.clone().filter(|_| commit.base != 0) {
            committer.has_reported_breakpoint = !mark.breakpoints.is_empty();
            let record = Mark::Stopped(mark).to_note()?.encode()?;
            self.bytes.fetch_add(record.len() as u64, Relaxed);
            lock(&self.queue).sent += 1;
            commit.version.sequence += 1;
            commit.records.push(record);
        }
        Ok(commit.leaving(release.status))
    }

    /// Hands the commit in flight to the checkpointer.
    async fn send(&self, committer: &mut Committer) -> Result<(), Error> {
        let Some(commit) = &mut committer.in_flight else {
            return Ok(());
        };
        let timer_ms = self.timer_ms.load(Relaxed);
        let new_timer_ms = (timer_ms < committer.announced_timer_ms).then_some(timer_ms);
        let is_listed = self.role != LogRole::Plain && self.catalog.name.is_some();
        let status = (is_listed && committer.is_released).then_some(commit.status);
        let is_announced = new_timer_ms.is_some() || status.is_some();
        if is_announced {
            let announce = Box::pin(self.catalog.announce(&self.thread, new_timer_ms, status));
            announce.await.map_err(|error| self.fail(error))?;
            committer.announced_timer_ms = timer_ms;
        }
        // The `Arc` is dereferenced, because its own `commit` would box the future a second time.
        match span::commit(&*self.catalog.db, commit).await {
            Ok(Committed::Stored) => {}
            Ok(Committed::Conflict) => {
                if is_announced {
                    // If this fails, the thread's next call mends the card.
                    _ = Box::pin(self.catalog.align_card(&self.thread)).await;
                }
                return Err(self.fail(taken_over()));
            }
            Err(error) => return Err(self.fail(error)),
        }
        committer.version = Some(commit.version);
        committer.spare = mem::take(&mut commit.records);
        committer.spare.clear();
        committer.in_flight = None;
        self.is_held.store(!committer.is_released, Relaxed);
        // Followers hear of a release a moment later, from the run's row.
        if let LogRole::Run { keeps_events } = self.role
            && !keeps_events
            && !committer.is_released
        {
            signal::raise(Topic::thread(self.thread.as_str()));
        }
        Ok(())
    }

    /// Keeps `error` unless there was an earlier one, and returns the one that is kept.
    fn fail(&self, error: Error) -> Error {
        let kept = self.failure.get_or_init(|| error);
        if kept.kind() == ErrorKind::TakenOver {
            self.on_lost.notify_waiters();
            if let Some(callback) = self.lost_callback.get() {
                callback();
            }
        }
        kept.clone()
    }

    /// Extends the lease. If the checkpointer refuses, the run's tasks are dropped.
    pub(super) async fn renew(&self) {
        // The claim may be stored although its sender has not been polled since. So the renewal is
        // sent in any case, and only a refusal of a known claim means anything.
        let was_held = self.is_held.load(Relaxed);
        let renew = Renew {
            thread: self.thread.clone(),
            epoch: self.epoch,
            lease: self.lease,
        };
        // An error is passed over: the next renewal may work, and if the claim is lost by then, the
        // next commit fails its compare-and-swap.
        let is_refused = matches!(self.catalog.db.renew(&renew).await, Ok(false));
        // The call's own release also ends the lease.
        if is_refused && was_held && self.is_held.load(Relaxed) {
            self.fail(taken_over());
        }
    }
}

fn taken_over() -> Error {
    let message = "another call took the thread over or deleted it, so this one stopped; read the \
                   thread to see where it stands";
    Error::new(ErrorKind::TakenOver, message)
}
