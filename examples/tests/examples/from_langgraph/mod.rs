//! Imports of the databases in `tests/langgraph`, which real LangGraph has written.

mod damage;
mod edges;
mod fixture;
mod mapping;
mod reruns;

use std::path::{Path, PathBuf};

use stategraph::{
    Database,
    from_langgraph::{ImportReport, LangGraphDb, SourceThread},
    json::{Action, Call, JsonApp, Resume, Snapshot},
    prelude::*,
};
use stategraph_examples::ported;
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/langgraph")
        .join(name)
}

/// A copy of a SQLite fixture, which a test may change.
struct Source {
    path: String,
    _folder: TempDir,
}

impl Source {
    fn copy_of(name: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(name);
        std::fs::copy(fixture(name), &path).unwrap();
        Self {
            path: path.display().to_string(),
            _folder: folder,
        }
    }

    fn ten_threads() -> Self {
        Self::copy_of("langgraph.sqlite")
    }

    fn connection(&self) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(&self.path).unwrap();
        connection
            .execute_batch("PRAGMA synchronous = OFF")
            .unwrap();
        connection
    }

    fn change(&self, sql: &str) {
        self.connection().execute_batch(sql).unwrap();
    }

    async fn open(&self) -> LangGraphDb {
        LangGraphDb::open(&self.path).await.unwrap()
    }
}

async fn memory() -> Database {
    Database::open("memory:").await.unwrap()
}

fn only(id: &'static str) -> impl Fn(&SourceThread) -> bool {
    move |thread| thread.id() == id
}

/// Imports the threads of all the example's graphs.
async fn import_all(theirs: &LangGraphDb, ours: &Database) -> Vec<ImportReport> {
    let mut reports = Vec::new();
    for (_, threads) in ported::imports(theirs, ours).unwrap() {
        reports.push(threads.await.unwrap());
    }
    reports
}

/// How many were imported, skipped and failed.
fn counts<'a>(reports: impl IntoIterator<Item = &'a ImportReport>) -> [usize; 3] {
    let add = |[imported, skipped, failed]: [usize; 3], report: &ImportReport| {
        [
            imported + report.imported(),
            skipped + report.skipped(),
            failed + report.failed(),
        ]
    };
    reports.into_iter().fold([0; 3], add)
}

#[track_caller]
fn assert_imported(report: &ImportReport) {
    assert_eq!(counts([report]), [1, 0, 0], "{report}");
}

/// Checks that the only problem says `words`.
#[track_caller]
fn assert_refused(report: &ImportReport, words: &str) {
    assert_eq!(counts([report]), [0, 0, 1], "{report}");
    assert!(
        matches!(report.problems(), [only] if only.to_string().contains(words)),
        "{report}"
    );
}

async fn resume(app: &JsonApp, thread: &str, answers: Vec<Answer>) -> Snapshot {
    let mut resume = Resume::default();
    resume.answers = answers;
    let run = app
        .enqueue(thread, Call::new(Action::Resume(resume)))
        .await
        .unwrap();
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let worker = tokio::spawn(app.worker().run_until(stopped));
    let ended = app.wait(thread, &run).await.unwrap();
    drop(stop);
    worker.await.unwrap().unwrap();
    ended
}
