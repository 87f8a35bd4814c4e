//! The thread that owns the connection.
//!
//! A caller queues a job and awaits its answer. A queued job runs even if its caller is dropped, so
//! a write is never cut off halfway. Writes that wait together share one transaction, and each is
//! answered only after that has committed. A read may overtake a queued write, which is safe
//! because that write has not been answered yet.
//!
//! With a single writer, both sides [`spin`] briefly before they sleep. That stays because without it
//! the benchmark's step with normal sync loses over a third of its speed. `docs/performance.md` has
//! the figures. With several, the cores have better things to do.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{SqliteOptions, file, file::failure, wal::WalLimit};
use crate::error::{Error, ErrorKind};

/// The most jobs to take from the queue at once, and so the most writes in one transaction.
const MAX_BATCH: usize = 512;
/// How long a caller spins for its answer, and the thread for its next job, before sleeping. Waking
/// a thread takes as long as a commit that does not wait for the disk.
const SPIN_TIME: Duration = Duration::from_micros(50);

pub(super) struct SqliteWorker {
    /// This and `thread` are `None` only during the drop.
    jobs: Option<mpsc::Sender<Box<dyn SqliteJob>>>,
    thread: Option<JoinHandle<()>>,
    full_sync: bool,
    /// Each waiting caller holds a clone, so the reference count says how many there are.
    callers: Arc<()>,
    /// Whether the last transaction had several writes.
    is_crowded: Arc<AtomicBool>,
}

/// A [`Query`] with its types erased.
trait SqliteJob: Send {
    fn writes(&self) -> bool;
    /// Runs the work and keeps its result, which counts only once its transaction has committed.
    fn run(&mut self, db: &Connection) -> rusqlite::Result<()>;
    /// Sends the kept result to the caller, or else the error of `outcome`.
    fn answer(self: Box<Self>, outcome: Result<(), Error>);
}

/// What a job does with its request.
type Work<Request, T> = fn(&Connection, &Request) -> rusqlite::Result<T>;

struct Query<Request, T> {
    request: Request,
    work: Work<Request, T>,
    writes: bool,
    result: Option<T>,
    reply: oneshot::Sender<Result<T, Error>>,
}

impl<Request: Send, T: Send> SqliteJob for Query<Request, T> {
    fn writes(&self) -> bool {
        self.writes
    }

    fn run(&mut self, db: &Connection) -> rusqlite::Result<()> {
        self.result = Some((self.work)(db, &self.request)?);
        Ok(())
    }

    fn answer(self: Box<Self>, outcome: Result<(), Error>) {
        let Self { reply, result, .. } = *self;
        // The caller may have been dropped.
        _ = reply.send(outcome.and_then(|()| result.ok_or_else(stopped)));
    }
}

impl SqliteWorker {
    pub(super) async fn start(path: Arc<Path>, options: SqliteOptions) -> Result<Self, Error> {
        let full_sync = options.full_sync;
        let (jobs, queue) = mpsc::channel();
        let (report, opened) = oneshot::channel();
        let is_crowded = Arc::<AtomicBool>::default();
        let thread_is_crowded = is_crowded.clone();
        let thread = thread::Builder::new()
            .name("stategraph-sqlite".into())
            .spawn(move || match file::open(&path, &options) {
                Ok(db) => {
                    let wal = WalLimit::new(&path, options.busy_timeout);
                    _ = report.send(Ok(()));
                    serve(&db, &path, wal, &queue, &thread_is_crowded);
                }
                Err(error) => {
                    _ = report.send(Err(error));
                }
            })
            .map_err(|cause| Error::storage("cannot start a thread for SQLite", cause))?;
        opened.await.map_err(|_| stopped())??;
        Ok(Self {
            jobs: Some(jobs),
            thread: Some(thread),
            full_sync,
            callers: Arc::default(),
            is_crowded,
        })
    }

    pub(super) async fn read<Request: Send + 'static, T: Send + 'static>(
        &self,
        request: Request,
        work: Work<Request, T>,
    ) -> Result<T, Error> {
        self.submit(request, work, false).await
    }

    /// Runs `work` inside a write transaction. It runs again if another job's failure rolled that
    /// transaction back, so it must change nothing but the database.
    pub(super) async fn write<Request: Send + 'static, T: Send + 'static>(
        &self,
        request: Request,
        work: Work<Request, T>,
    ) -> Result<T, Error> {
        self.submit(request, work, true).await
    }

    async fn submit<Request: Send + 'static, T: Send + 'static>(
        &self,
        request: Request,
        work: Work<Request, T>,
        writes: bool,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let caller = self.callers.clone();
        if let Some(jobs) = &self.jobs {
            // If the thread has stopped, this drops `reply`, and awaiting the answer reports that.
            _ = jobs.send(Box::new(Query {
                request,
                work,
                writes,
                result: None,
                reply,
            }));
        }
        // Only a lone caller spins: among several, spinning would keep the others' commits out of
        // this one's transaction. A write that waits for the disk is too slow to spin for.
        let is_alone = Arc::strong_count(&caller) == 2 && !self.is_crowded.load(Relaxed);
        if is_alone && !(writes && self.full_sync) {
            spin(|| (!answer.is_empty()).then_some(()));
        }
        answer.await.map_err(|_| stopped())?
    }
}

impl Drop for SqliteWorker {
    /// Waits for the file to close. That folds the write-ahead log into the file, so that a copy of
    /// the file alone is whole.
    fn drop(&mut self) {
        // With the sender gone, the thread finishes the queued jobs and closes the connection.
        self.jobs = None;
        // Answering may drop a task that held the last clone, and a thread cannot wait for itself.
        if let Some(worker) = self.thread.take()
            && worker.thread().id() != thread::current().id()
        {
            _ = worker.join();
        }
    }
}

fn stopped() -> Error {
    Error::new(
        ErrorKind::Storage,
        "the SQLite thread has stopped; open the file again",
    )
}

/// Runs jobs until the queue closes.
fn serve(
    db: &Connection,
    path: &Path,
    mut wal: WalLimit,
    queue: &mpsc::Receiver<Box<dyn SqliteJob>>,
    is_crowded: &AtomicBool,
) {
    loop {
        let at_hand = if is_crowded.load(Relaxed) {
            None
        } else {
            spin(|| queue.try_recv().ok())
        };
        let Some(first) = at_hand.or_else(|| queue.recv().ok()) else {
            return;
        };
        let jobs = [first].into_iter().chain(queue.try_iter()).take(MAX_BATCH);
        let (writes, reads): (Vec<_>, Vec<_>) = jobs.partition(|job| job.writes());
        // Reads share a transaction too, because each one takes and frees a lock in the kernel.
        if !reads.is_empty() {
            run_together(db, path, "BEGIN", reads);
        }
        if !writes.is_empty() {
            is_crowded.store(writes.len() > 1, Relaxed);
            // A transaction that began by reading would fail at once when it meets another writer.
            run_together(db, path, "BEGIN IMMEDIATE", writes);
            wal.enforce(db);
        }
    }
}

/// Busy-waits for `poll` to give a value, for at most [`SPIN_TIME`].
fn spin<T>(mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    while began.elapsed() < SPIN_TIME {
        if let Some(message) = poll() {
            return Some(message);
        }
        thread::yield_now();
    }
    None
}

/// Runs the jobs in one transaction, and then answers them.
fn run_together(db: &Connection, path: &Path, begin: &str, mut jobs: Vec<Box<dyn SqliteJob>>) {
    let execute = |sql| db.prepare_cached(sql)?.execute([]).map(drop);
    let mut outcome = execute(begin);
    let has_begun = outcome.is_ok();
    if has_begun {
        let ran = jobs.iter_mut().try_for_each(|job| job.run(db));
        outcome = ran.and_then(|()| execute("COMMIT"));
    }
    // After some errors, SQLite has rolled back by itself.
    if outcome.is_err() && !db.is_autocommit() {
        _ = execute("ROLLBACK");
    }
    if outcome.is_err() && has_begun && jobs.len() > 1 {
        // One job's failure must not fail the others, so each runs again by itself.
        for job in jobs {
            run_together(db, path, begin, vec![job]);
        }
        return;
    }
    let outcome = outcome.map_err(|cause| failure(path, &cause));
    for job in jobs {
        job.answer(outcome.clone());
    }
}
