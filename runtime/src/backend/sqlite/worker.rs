//! The callers' side of the thread that owns the connection.
//!
//! A caller queues a job and awaits its answer. A queued job runs even if its caller is dropped, so
//! a write is never cut off halfway.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread::{self, JoinHandle},
};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{
    SqliteOptions, file,
    job_loop::{JobLoop, SqliteJob, spin},
    wal::WalLimit,
};
use crate::error::{Error, ErrorKind};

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
                    let job_loop = JobLoop {
                        db,
                        path,
                        queue,
                        full_sync,
                        is_crowded: thread_is_crowded,
                    };
                    job_loop.serve(wal);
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
