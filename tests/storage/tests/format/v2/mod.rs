//! Format 2, which adds timers and rows. Once it is released, its fixtures never change, and the
//! code here only follows the API.

mod desk;

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

use stategraph::{
    Database,
    encryption::{Encrypted, Key},
    transfer::Import,
};

use self::desk::THREADS;
use super::{
    dumps::{self, sqlite},
    export,
    words::{assert_same, words_in},
};
use crate::rig::{Backend, Site, on_backends};

const KEY: &str = "202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f";

on_backends!(durable => the_dump_opens_and_goes_on, writing_gives_the_pinned_layout);

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/format/v2/fixtures")
        .join(name)
}

fn export_path(thread: &str) -> PathBuf {
    path(&format!("exports/{thread}.jsonl"))
}

async fn load(backend: Backend, name: &str) -> (Site, Database) {
    let site = dumps::load(backend, &fs::read(path(name)).unwrap()).await;
    let database = site
        .options()
        .auto_setup(false)
        .open(&site.url)
        .await
        .unwrap();
    (site, database)
}

fn encrypted(database: Database) -> Encrypted<Database> {
    Encrypted::new(database, KEY.parse::<Key>().unwrap())
}

async fn the_dump_opens_and_goes_on(backend: Backend) {
    let (_site, database) = load(backend, dumps::file_name(backend)).await;
    desk::check(database).await;
}

#[tokio::test]
async fn the_encrypted_file_opens_and_goes_on() {
    let (_site, database) = load(Backend::Sqlite, "encrypted.db").await;
    desk::check(encrypted(database)).await;
}

#[tokio::test]
async fn the_exports_are_those_of_the_file_and_go_on_once_imported() {
    let (site, original) = load(Backend::Sqlite, "sqlite.db").await;
    let copy_site = Backend::Sqlite.site();
    let copy = copy_site.open().await;
    for thread in THREADS {
        let pinned = fs::read_to_string(export_path(thread)).unwrap();
        assert_eq!(export(original.clone(), thread).await.unwrap(), pinned);
        Import::read(pinned)
            .unwrap()
            .store(copy.clone())
            .await
            .unwrap();
    }
    assert!(sqlite::records(&copy_site) == sqlite::records(&site));
    desk::check(copy).await;
}

async fn writing_gives_the_pinned_layout(backend: Backend) {
    let site = dumps::empty(backend).await;
    let name = dumps::file_name(backend);
    let database = site.open().await;
    desk::write(database.clone()).await;
    if env::var("STATEGRAPH_FIXTURES").is_ok_and(|wish| wish == "overwrite") {
        fs::create_dir_all(path("exports")).unwrap();
        fs::write(path(name), dumps::dump(backend, &site).await).unwrap();
        if backend == Backend::Sqlite {
            overwrite_exports_and_encrypted_file(&database).await;
        }
    }
    let (pinned_site, pinned) = load(backend, name).await;
    assert_same(
        &layout(backend, &site).await,
        &layout(backend, &pinned_site).await,
    );
    assert_same(&words_of(&database).await, &words_of(&pinned).await);
}

async fn overwrite_exports_and_encrypted_file(database: &Database) {
    for thread in THREADS {
        fs::write(
            export_path(thread),
            export(database.clone(), thread).await.unwrap(),
        )
        .unwrap();
    }
    let site = Backend::Sqlite.site();
    desk::write(encrypted(site.open().await)).await;
    fs::write(path("encrypted.db"), sqlite::dump(&site)).unwrap();
}

/// Redis's layout has every tag. Their numbers are left out, because some are times.
async fn layout(backend: Backend, site: &Site) -> BTreeSet<String> {
    let mut lines = dumps::layout(backend, site).await;
    if backend == Backend::Redis {
        lines = lines.iter().map(|line| without_numbers(line)).collect();
    }
    lines
}

fn without_numbers(line: &str) -> String {
    let mut kept = String::new();
    for piece in line.split_inclusive(|character: char| !character.is_ascii_hexdigit()) {
        let rest = piece.trim_start_matches(|character: char| character.is_ascii_hexdigit());
        match piece.len() - rest.len() {
            digits @ 16.. => kept += &format!("<{digits} digits>{rest}"),
            _ => kept += piece,
        }
    }
    kept
}

async fn words_of(database: &Database) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for thread in THREADS {
        words.extend(words_in(&export(database.clone(), thread).await.unwrap()));
    }
    words
}

#[tokio::test]
async fn the_fixtures_hold_every_kind_of_row() {
    let (_site, database) = load(Backend::Sqlite, "sqlite.db").await;
    let words = words_of(&database).await;
    let wanted = [
        ".note.fact.timer",
        ".note.fact.fired",
        ".note.fact.once.value.resumed.metadata",
        ".note.fact.once.value.stopped.run.usage",
        ".note.fact.once.value.stopped.run.dropped",
        ".card.metadata",
        ".run.request.input",
        ".run.request.resume.answers",
        ".run.request.replay",
        ".run.stage.sleeping",
        ".run.stage.ended.report.end.outcome.failed",
        ".run.stage.ended.report.end.outcome.paused",
        ".run.cancel.rolls_back",
        ".run.options.interrupt_before",
        ".events.events.ancestors",
    ];
    let contents = ["message", "custom", "usage", "task", "updated", "state"];
    let contents = contents.map(|content| format!(".events.events.content.{content}"));
    for wanted in contents.iter().map(String::as_str).chain(wanted) {
        assert!(
            words.iter().any(|word| word.starts_with(wanted)),
            "{wanted}"
        );
    }
}
