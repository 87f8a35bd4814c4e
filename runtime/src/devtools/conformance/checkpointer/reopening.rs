//! What was stored is there when the database is opened again.

use std::{sync::Arc, time::Duration};

use super::{
    CaseResult, Failures, HOUR, LOOK_ALIKES, STORED_STATUSES, Sandbox, TestThread, lapsed, rows,
    time_between,
};
use crate::{
    error::Error,
    storage::checkpoint::{Checkpointer, Head, Status, ThreadId, rows::WriteRow},
};

/// Writes threads through one backend from `open`, drops it, and expects them of a second. This
/// reaches the code that loads what a backend otherwise keeps in memory. It deletes the threads
/// afterwards.
///
/// # Errors
/// The cases that failed.
pub async fn check_checkpointer_reopened<C: Checkpointer>(
    open: impl AsyncFn() -> Result<C, Error>,
) -> Result<(), Failures> {
    let open = async || Ok(Arc::new(open().await?) as Arc<dyn Checkpointer>);
    let mut failures = Failures::new();
    let case = write(open().await);
    if let Some(written) = failures.run("threads_are_written", case).await {
        let case = expect(open().await, written);
        failures.run("threads_outlast_a_reopening", case).await;
    }
    failures.into_result()
}

/// What was written through the first backend. It holds no clone of that backend, which may have to
/// close before another can open.
struct WrittenThreads {
    sandbox: Sandbox,
    threads: Vec<TestThread>,
    listed: Vec<(ThreadId, Head)>,
    /// Present if the backend keeps rows.
    row: Option<WriteRow>,
}

async fn write(backend: Result<Arc<dyn Checkpointer>, Error>) -> Result<WrittenThreads, Error> {
    let sandbox = Sandbox::new(backend?);
    let mut threads = Vec::new();
    for (number, name) in LOOK_ALIKES.iter().enumerate().skip(1) {
        let mut thread = sandbox.create(name, Status::Running).await?;
        let status = STORED_STATUSES[number % STORED_STATUSES.len()];
        match number % 6 {
            0 => thread.store_commit(status, 3).await?,
            1 => thread.store_commit(status, 0).await?,
            2 => thread.store(thread.replace(7, status, 4)).await?,
            3 => thread.store(thread.delete()).await?,
            _ => {
                let claim = lapsed(thread.claim(Status::Running, 1));
                thread.store(claim).await?;
            }
        }
        if number % 6 == 5 {
            thread.renew_as_runner(HOUR).await?;
            thread.now_reads_as(Status::Running);
        }
        threads.push(thread);
    }
    let listed = sandbox.list(None, &sandbox.id(""), None).await?;
    let mut row = None;
    if rows::are_kept(&sandbox.backend).await {
        sandbox
            .store_row(row.insert(sandbox.row("row", None, &["a"])))
            .await?;
    }
    let written = WrittenThreads {
        sandbox,
        threads,
        listed,
        row,
    };
    // A stand-in takes the place of the backend, so that the backend is dropped.
    Ok(written.with_backend(Arc::new(crate::Memory::new())))
}

impl WrittenThreads {
    fn with_backend(mut self, backend: Arc<dyn Checkpointer>) -> Self {
        for thread in &mut self.threads {
            thread.backend = backend.clone();
        }
        self.sandbox.backend = backend;
        self
    }
}

async fn expect(
    backend: Result<Arc<dyn Checkpointer>, Error>,
    written: WrittenThreads,
) -> CaseResult {
    let WrittenThreads {
        sandbox,
        mut threads,
        listed,
        row,
    } = written.with_backend(backend?);
    for thread in &threads {
        let what = format!("reopening, for {:?}", thread.id.as_str());
        thread.check(&what).await?;
    }
    let found = sandbox.list(None, &sandbox.id(""), None).await?;
    let summary = |(id, head): &(ThreadId, Head)| (id.clone(), head.version);
    assert!(
        found.iter().map(summary).eq(listed.iter().map(summary)),
        "other threads are listed after reopening"
    );
    for ((_, found), (_, before)) in found.iter().zip(&listed) {
        let shift = time_between(found.updated_at, before.updated_at);
        assert!(
            shift <= Duration::from_millis(1),
            "reopening moved `updated_at` by {shift:?}"
        );
    }
    for thread in &mut threads {
        thread.store_claim(Status::Done, 1).await?;
    }
    if let Some(row) = row {
        rows::assert_found(&sandbox.find("a", "b", 2).await?, &[(&row.tags[0], &row)]);
        sandbox.clone().delete_rows().await?;
    }
    sandbox.clean_up().await
}
