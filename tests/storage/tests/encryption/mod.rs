//! `Encrypted` around a SQLite file, which the tests also read and edit as its owner could.

mod keys;
mod refusals;
mod rotation;

use std::{fs, path::PathBuf};

use rusqlite::{Connection, types::Value};
use stategraph::{
    Thread,
    checkpoint::Checkpointer,
    conformance::{check_checkpointer, check_store},
    encryption::{Encrypted, Key},
    prelude::*,
};
use tempfile::TempDir;

use crate::rig::{Backend, on_backends};

#[derive(GraphState, Clone, Debug, Default, PartialEq)]
struct Diary {
    #[reducer(append)]
    secret_lines: Vec<String>,
}

async fn confide(diary: &Diary, ctx: &Ctx) -> Result<DiaryUpdate, NodeError> {
    match diary.secret_lines.last().map(String::as_str) {
        Some("fail") => Err("secret failure".into()),
        Some("hang") => std::future::pending().await,
        _ => Ok(Diary::update().secret_lines(
            ctx.once("secret-step", async { Ok("secret reply".to_owned()) })
                .await?,
        )),
    }
}

graph! {
    Confide<Diary> {
        nodes { secret_node = confide }
        START -> secret_node -> END;
    }
}

fn line(text: &str) -> DiaryUpdate {
    Diary::update().secret_lines(text)
}

fn key() -> Key {
    Key::generate().unwrap()
}

/// In a new app, so that nothing comes from a cache.
fn thread(database: impl Checkpointer, id: &str) -> Thread<Confide> {
    Confide::new().with_checkpointer(database).thread(id)
}

async fn say(database: impl Checkpointer, id: &str, text: &str) -> Vec<String> {
    thread(database, id)
        .invoke(line(text))
        .await
        .unwrap()
        .done()
        .unwrap()
        .secret_lines
        .clone()
}

struct File {
    folder: TempDir,
    plain: Sqlite,
}

impl File {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let plain = Sqlite::options()
            .full_sync(false)
            .open(folder.path().join("a.db"))
            .await
            .unwrap();
        Self { folder, plain }
    }

    fn with(&self, key: &Key) -> Encrypted<Sqlite> {
        Encrypted::new(self.plain.clone(), key.clone())
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("a.db")
    }

    fn sql(&self) -> Connection {
        Connection::open(self.path()).unwrap()
    }

    fn rows(&self) -> Vec<Vec<Value>> {
        let sql = self.sql();
        let mut all = Vec::new();
        for table in ["threads", "records", "items"] {
            let mut select = sql
                .prepare(&format!("SELECT * FROM stategraph_{table}"))
                .unwrap();
            let columns = select.column_count();
            let rows = select
                .query_map([], |row| {
                    (0..columns).map(|column| row.get(column)).collect()
                })
                .unwrap();
            all.extend(rows.map(Result::unwrap));
        }
        all
    }

    /// Whether the file or its write-ahead log holds `text`.
    fn shows(&self, text: &str) -> bool {
        let mut files = fs::read_dir(&self.folder)
            .unwrap()
            .map(|file| fs::read(file.unwrap().path()).unwrap());
        files.any(|bytes| {
            bytes
                .windows(text.len())
                .any(|window| window == text.as_bytes())
        })
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_conforms_as_a_checkpointer() {
    check_checkpointer(File::new().await.with(&key()))
        .await
        .unwrap();
}

// PostgreSQL ranks vectors itself, which takes another way through the wrapper.
on_backends!(sqlite, postgres => it_conforms_as_a_store);

async fn it_conforms_as_a_store(backend: Backend) {
    let site = backend.site();
    check_store(Encrypted::new(site.open().await, key()))
        .await
        .unwrap();
}

#[tokio::test]
async fn the_file_holds_no_plain_text() {
    async fn fill(database: impl Checkpointer + stategraph::store::Store + Clone) {
        let thread = thread(database.clone(), "open-id");
        let done = thread
            .invoke(line("secret input"))
            .metadata("secret-label", "secret-user")
            .await;
        assert_eq!(
            done.unwrap().done().unwrap().secret_lines,
            ["secret input", "secret reply"]
        );
        thread
            .fork(thread.state().await.unwrap().id(), "open-fork")
            .await
            .unwrap();
        thread.invoke(line("fail")).await.unwrap_err();
        StoreHandle::new(database)
            .put(["open-folder"], "open-key", "secret item")
            .await
            .unwrap();
    }
    let control = File::new().await;
    let file = File::new().await;
    fill(control.plain.clone()).await;
    fill(file.with(&key())).await;

    for kind in [
        " input", " reply", " failure", " item", "-label", "-user", "-step", "_node", "_lines",
    ] {
        assert!(control.shows(&format!("secret{kind}")), "{kind}");
    }
    assert!(!file.shows("secret"));
    for visible in ["open-id", "open-fork", "open-folder", "open-key"] {
        assert!(file.shows(visible), "{visible}");
    }
}

#[tokio::test]
async fn a_value_is_sealed_differently_each_time_and_grows_by_54_bytes() {
    let file = File::new().await;
    let key = key();
    let mut bodies: Vec<Vec<u8>> = Vec::new();
    for store in [
        file.plain.clone().into(),
        file.with(&key).into(),
        StoreHandle::new(file.with(&key)),
    ] {
        store.put(["notes"], "a", "the same").await.unwrap();
        bodies.push(
            file.sql()
                .query_row("SELECT body FROM stategraph_items", [], |row| row.get(0))
                .unwrap(),
        );
    }
    assert_ne!(bodies[1], bodies[2]);
    assert_eq!(bodies[1].len(), bodies[0].len() + 54);
}

/// The envelope was made with libsodium, from the description of the format in the manual.
#[tokio::test]
async fn the_stored_format_is_the_documented_one() {
    const SEALED: &str =
        "e624735f3bcd7de56465666768696a6b6c6d6e6f707172737475767778797a7b7d1a2e16e5fbabe9e240e91d";
    let file = File::new().await;
    let key = Key::from_bytes(&std::array::from_fn(|place| place as u8));
    let store = StoreHandle::new(file.with(&key));
    store.put(["notes"], "a", "replaced below").await.unwrap();
    let set = |header: &str, tag: &str| {
        file.sql()
            .execute(
                &format!("UPDATE stategraph_items SET body = x'{header}{SEALED}{tag}'"),
                [],
            )
            .unwrap()
    };
    assert_eq!(key.id(), "e624735f3bcd7de5");
    set("0165469013ed", "53f5e8f44b38cdfdf226726bec3f3d5f");
    assert_eq!(
        store.get::<String>(["notes"], "a").await.unwrap().unwrap(),
        "kept"
    );
    // A greater format is told from the checksum alone.
    set("0365102e2369", "a3686a324b4b717c0bc0e697e22728e8");
    assert_eq!(
        store.item(["notes"], "a").await.unwrap_err().kind(),
        ErrorKind::NewerFormat
    );
}
