//! The loop of the thread that owns the connection.
//!
//! Writes that wait together share one transaction, and each is answered only after that has
//! committed. A read may overtake a queued write, which is safe because that write has not been
//! answered yet.
//!
//! With a single writer, the thread and its caller [`spin`] briefly before they sleep. That
//! stays because without it the benchmark's step with normal sync loses over a third of its speed.
//! `docs/architecture.md` has the figures. With several, the cores have better things to do. Where
//! each commit waits for the disk, spinning gains little, and only the thread does it, for the write
//! that follows a write.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use rusqlite::Connection;

use super::{file::failure, wal::WalLimit};
use crate::error::Error;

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

/// A query with its types erased.
pub(super) trait SqliteJob: Send {
    fn writes(&self) -> bool;
    /// Runs the work and keeps its result, which counts only once its transaction has committed.
    fn run(&mut self, db: &Connection) -> rusqlite::Result<()>;
    /// Sends the kept result to the caller, or else the error of `outcome`.
    fn answer(self: Box<Self>, outcome: Result<(), Error>);
}

pub(super) struct JobLoop {
    pub(super) db: Connection,
    pub(super) path: Arc<Path>,
    pub(super) queue: mpsc::Receiver<Box<dyn SqliteJob>>,
    pub(super) full_sync: bool,
    /// Whether the last transaction had several writes.
    pub(super) is_crowded: Arc<AtomicBool>,
}

impl JobLoop {
    /// Runs jobs until the queue closes.
    pub(super) fn serve(&self, mut wal: WalLimit) {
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
pub(super) fn spin<T>(mut poll: impl FnMut() -> Option<T>) -> Option<T> {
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
