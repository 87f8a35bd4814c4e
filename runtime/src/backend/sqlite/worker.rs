//! The thread that owns the connection.
//!
//! A caller queues a job and awaits its answer. A queued job runs even if its caller is dropped, so
//! a write is never cut off halfway. Writes that wait together share one transaction, and each is
//! answered only after that has committed. A read may overtake a queued write, which is safe
//! because that write has not been answered yet.
//!
//! With a single writer, both sides [`spin`] briefly before they sleep. That stays because without it
//! the benchmark's step with normal sync loses over a third of its speed. `docs/architecture.md` has
//! the figures. With several, the cores have better things to do. Where each commit waits for the
//! disk, spinning gains little, and only the thread does it, for the write that follows a write.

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
/// Among several writers, a commit that waits for the disk first gathers writes. It looks for jobs at
/// this interval, until it finds none. Each write that it takes in saves a sync.
const GATHER_INTERVAL: Duration = Duration::from_micros(50);
/// The longest that it gathers.
const GATHER_TIME: Duration = Duration::from_millis(2);
/// More save little, and their callers can go on while these are committed.
const ENOUGH_WRITES: usize = 16;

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
                    let server = JobLoop {
                        db,
                        path,
                        queue,
                        full_sync,
                        is_crowded: thread_is_crowded,
                    };
                    server.serve(wal);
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
        // this one's transaction.
        let is_alone = Arc::strong_count(&caller) == 2 && !self.is_crowded.load(Relaxed);
        if is_alone && !self.full_sync {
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

/// The thread's side.
struct JobLoop {
    db: Connection,
    path: Arc<Path>,
    queue: mpsc::Receiver<Box<dyn SqliteJob>>,
    full_sync: bool,
    is_crowded: Arc<AtomicBool>,
}

impl JobLoop {
    /// Runs jobs until the queue closes.
    fn serve(&self, mut wal: WalLimit) {
        let mut has_written = false;
        while let Some(first) = self.next_job(has_written) {
            let mut writes = Vec::new();
            self.run_reads(first, &mut writes);
            has_written = !writes.is_empty();
            if !has_written {
                continue;
            }
            if self.full_sync && self.is_crowded.load(Relaxed) {
                self.gather(&mut writes);
            }
            self.is_crowded.store(writes.len() > 1, Relaxed);
            // A transaction that began by reading would fail at once when it meets another writer.
            run_together(&self.db, &self.path, "BEGIN IMMEDIATE", writes);
            wal.enforce(&self.db);
        }
    }

    fn next_job(&self, has_written: bool) -> Option<Box<dyn SqliteJob>> {
        let spins = !self.is_crowded.load(Relaxed) && (has_written || !self.full_sync);
        if spins && let Some(job) = spin(|| self.queue.try_recv().ok()) {
            return Some(job);
        }
        self.queue.recv().ok()
    }

    /// Takes `first` and the jobs behind it. It runs the reads, and adds the others to `writes`.
    fn run_reads(&self, first: Box<dyn SqliteJob>, writes: &mut Vec<Box<dyn SqliteJob>>) {
        let mut reads = Vec::new();
        let jobs = [first].into_iter().chain(self.queue.try_iter());
        for job in jobs.take(MAX_BATCH - writes.len()) {
            match job.writes() {
                true => writes.push(job),
                false => reads.push(job),
            }
        }
        // Reads share a transaction too, because each one takes and frees a lock in the kernel.
        if !reads.is_empty() {
            run_together(&self.db, &self.path, "BEGIN", reads);
        }
    }

    /// Waits for more `writes`. It answers reads meanwhile, since their callers are about to write.
    fn gather(&self, writes: &mut Vec<Box<dyn SqliteJob>>) {
        let began = Instant::now();
        while writes.len() < ENOUGH_WRITES && began.elapsed() < GATHER_TIME {
            // Waking for each job would cost both sides more than the job does.
            thread::sleep(GATHER_INTERVAL);
            let Ok(job) = self.queue.try_recv() else {
                return;
            };
            self.run_reads(job, writes);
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
