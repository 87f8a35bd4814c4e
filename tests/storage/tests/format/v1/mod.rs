//! Format 1. Once it is released, its fixtures never change, and the code here only follows the
//! API.

mod agent;
mod items;
mod ledger;
mod order;
mod world;

use std::{
    collections::BTreeSet,
    fs,
    future::pending,
    path::{Path, PathBuf},
    sync::Arc,
};

use stategraph::{
    Database,
    encryption::{Encrypted, Key},
    prelude::*,
    transfer::Import,
};

use tokio::task::JoinSet;

use self::world::Storage;
use super::{
    dumps::{self, sqlite},
    export,
    words::{assert_same, words_in},
};
use crate::{
    rig::{Backend, Site, on_backends},
    runs::shop::{self, Place, Working, enqueue, fails, finished},
};

const KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

on_backends!(durable =>
    the_dump_opens_and_resumes,
    writing_gives_only_what_the_release_reads,
    many_workers_migrate_the_dump_at_once,
);
// Redis has nothing to set up.
on_backends!(sqlite, postgres, mysql, mongodb => runs_are_refused_until_somebody_sets_the_dump_up);

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/format/v1/fixtures")
        .join(name)
}

fn export_path(thread: &str) -> PathBuf {
    path(&format!(
        "exports/{}.jsonl",
        thread.replace(|letter: char| !letter.is_ascii_lowercase(), "")
    ))
}

async fn load(backend: Backend, name: &str) -> Site {
    dumps::load(backend, &fs::read(path(name)).unwrap()).await
}

async fn open_without_setup(site: &Site) -> Database {
    site.options()
        .auto_setup(false)
        .open(&site.url)
        .await
        .unwrap()
}

fn encrypted(database: Database) -> Storage {
    Storage::new(Encrypted::new(database, KEY.parse::<Key>().unwrap()))
}

async fn write(storage: &Storage) {
    ledger::write(storage).await;
    order::write(storage).await;
    agent::write(storage).await;
    items::write(storage).await;
}

async fn check(storage: &Storage) {
    let threads = storage.threads().await.into_iter();
    assert_eq!(
        threads
            .map(|(id, status)| format!("{id} {status}"))
            .collect::<Vec<_>>()
            .join(", "),
        "abandoned abandoned, approval waiting, failed failed, fork paused, long done, marks \
         done, order waiting, pruned é{\0} done, ready waiting, refused failed, restarted \
         waiting, review waiting, values done"
    );
    ledger::check(storage).await;
    order::check(storage).await;
    agent::check(storage).await;
    items::check(storage).await;
}

async fn the_dump_opens_and_resumes(backend: Backend) {
    let site = load(backend, dumps::file_name(backend)).await;
    check(&Storage::new(open_without_setup(&site).await)).await;
}

#[tokio::test]
async fn the_encrypted_file_opens_and_resumes() {
    let site = load(Backend::Sqlite, "encrypted.db").await;
    let database = open_without_setup(&site).await;
    assert_eq!(
        export(database.clone(), "order").await.unwrap_err().kind(),
        ErrorKind::MissingEncryptionKey
    );
    check(&encrypted(database)).await;
}

/// Between them the two directions pin the name and the place of every field of a record.
#[tokio::test]
async fn the_exports_are_those_of_the_file_and_import_to_its_bytes() {
    let site = load(Backend::Sqlite, "sqlite.db").await;
    let copy_site = Backend::Sqlite.site();
    let original = Storage::new(site.open().await);
    let copy = copy_site.open().await;
    for (id, _) in original.threads().await {
        let pinned = fs::read_to_string(export_path(&id)).unwrap();
        assert_eq!(
            export(original.checkpointer.clone(), &id).await.unwrap(),
            pinned
        );
        Import::read(pinned)
            .unwrap()
            .store(copy.clone())
            .await
            .unwrap();
    }
    assert!(sqlite::records(&copy_site) == sqlite::records(&site));
    check(&Storage {
        checkpointer: Arc::new(copy),
        ..original
    })
    .await;
}

const MARK_WORDS: [&str; 3] = [
    r#".note.fact.once.key = "stategraph.mark""#,
    ".note.fact.once.value.stopped.message",
    ".note.fact.once.value.stopped.reason",
];

/// Whatever uses no later feature is still written in format 1, into tables that the release knows.
async fn writing_gives_only_what_the_release_reads(backend: Backend) {
    let site = dumps::empty(backend).await;
    let storage = Storage::new(site.open().await);
    write(&storage).await;
    let pinned = load(backend, dumps::file_name(backend)).await;
    let mut layout = dumps::layout(backend, &site).await;
    let is_of_rows = |line: &String| {
        ["_rows", "_tags", "_write_row"]
            .iter()
            .any(|name| line.contains(name))
    };
    layout.retain(|line| !is_of_rows(line));
    assert_same(&layout, &dumps::layout(backend, &pinned).await);

    // The fixtures are older than marks, which the release reads as results of `once`.
    let mut words = words_of(&Storage::new(open_without_setup(&pinned).await)).await;
    words.extend(MARK_WORDS.map(str::to_owned));
    assert_same(&words_of(&storage).await, &words);
}

async fn words_of(storage: &Storage) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for (id, _) in storage.threads().await {
        words.extend(words_in(
            &export(storage.checkpointer.clone(), &id).await.unwrap(),
        ));
    }
    words
}

async fn many_workers_migrate_the_dump_at_once(backend: Backend) {
    let site = load(backend, dumps::file_name(backend)).await;
    let mut workers = JoinSet::new();
    for number in 0..8 {
        let site = site.clone();
        workers.spawn(async move {
            let app = Place::at(site).await.app().with_name("shop");
            let _worker = Working::start(app.worker());
            let thread = app.thread(format!("new {number}"));
            assert_eq!(
                finished(&enqueue(&thread, "a", "").await).await,
                "a shipped"
            );
            thread.delete().await.unwrap();
        });
    }
    workers.join_all().await;
    check(&Storage::new(open_without_setup(&site).await)).await;
}

async fn runs_are_refused_until_somebody_sets_the_dump_up(backend: Backend) {
    let site = load(backend, dumps::file_name(backend)).await;
    let app = Place::new(Backend::Memory)
        .await
        .app_on(open_without_setup(&site).await);
    let thread = app.thread("new");
    let call = || thread.invoke(shop::order("a", ""));
    fails(
        call().enqueue().await,
        ErrorKind::Unsupported,
        "run this release's `setup`",
    );
    fails(
        app.worker().run_until(pending::<()>()).await,
        ErrorKind::Unsupported,
        "`setup`",
    );
    call().await.unwrap().done().unwrap();
    assert!(thread.prune(1).await.unwrap() && thread.delete().await.unwrap());

    site.options().setup(&site.url).await.unwrap();
    call().enqueue().await.unwrap();
}

#[tokio::test]
async fn the_fixtures_hold_every_kind_of_record() {
    let site = load(Backend::Sqlite, "sqlite.db").await;
    let words = words_of(&Storage::new(site.open().await)).await;
    let facts = "finished.result.targets.payload finished.result.exits failed asked answered once \
                 restarted part";
    let fields = "path.visit whole.largest snapshot.values next.joins next.waiting \
                  next.tasks.payload fields.name";
    let wanted = [
        facts
            .split(' ')
            .map(|fact| format!(".note.fact.{fact}"))
            .collect::<Vec<_>>(),
        fields
            .split(' ')
            .map(|field| format!(".checkpoint.{field}"))
            .collect(),
        ["input", "loop", "update", "fork"]
            .map(|source| format!(".checkpoint.source = {source:?}"))
            .into(),
        ["done", "stand_in", "private"]
            .map(|kind| format!(".note.fact.part.part.kind = {kind:?}"))
            .into(),
    ];
    for wanted in wanted.concat() {
        assert!(
            words.iter().any(|word| word.starts_with(&wanted)),
            "{wanted}"
        );
    }
    // A `refused` has no content.
    assert!(words.contains(".note.fact"));
}
