//! What a server has stored opens in every later release, and is sealed under encryption.
//!
//! `fixtures/format-2.db` was written by [`fill`], and never changes once it is released.

use std::{env, fs};

use serde_json::{Value, json};
use stategraph::{
    Sqlite,
    documents::Documents,
    encryption::{Encrypted, Key},
};
use stategraph_server::Server;

use crate::rig::{Served, by_key, each, run, sqlite_file, text, until, with};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-2.db");
const ASSISTANT: &str = "00000000-0000-4000-8000-000000000001";
const THREAD: &str = "00000000-0000-4000-8000-000000000002";

/// Leaves a survey with an amended step, and its last answer pending.
async fn fill(server: impl Fn() -> Server) {
    let served = Served::on(by_key(server())).await;
    let ada = served.client.as_user("ada");
    let thread = format!("/threads/{THREAD}");
    let made = json!({ "assistant_id": ASSISTANT, "graph_id": "survey", "name": "secret first" });
    ada.post("/assistants", made).await;
    ada.ok(
        "PATCH",
        &format!("/assistants/{ASSISTANT}"),
        json!({ "name": "secret second" }),
    )
    .await;
    let ttl = json!({ "ttl": 50_000_000, "strategy": "keep_latest" });
    ada.post(
        "/threads",
        json!({ "thread_id": THREAD, "metadata": { "title": "secret" }, "ttl": ttl }),
    )
    .await;
    let first = ada
        .start(&thread, run(ASSISTANT, json!({ "topic": "secret" })))
        .await;
    let asked = ada.join(&first).await;
    ada.ok("DELETE", &first, Value::Null).await;
    let answer = |command| json!({ "assistant_id": ASSISTANT, "command": command });
    let left = json!({
        "resume": { text(&asked["__interrupt__"][0]["id"]): "L" },
        "update": { "topic": "tea" },
    });
    ada.wait(&thread, answer(left)).await;
    let schedule = json!({ "schedule": "0 9 * * 1", "timezone": "Europe/Oslo", "enabled": false });
    ada.post(
        &format!("{thread}/runs/crons"),
        with(run(ASSISTANT, json!({ "topic": "secret" })), schedule),
    )
    .await;
    served.shut_down().await;

    let served = Served::on(by_key(server()).limits(|limits| limits.concurrent_runs = 0)).await;
    let ada = served.client.as_user("ada");
    ada.start(
        &thread,
        answer(json!({ "resume": "R", "update": { "topic": "coffee" } })),
    )
    .await;
    ada.start("", run("notes", json!({ "owner": "x", "text": "secret" })))
        .await;
    ada.ok(
        "PUT",
        "/store/items",
        json!({ "namespace": ["a"], "key": "k", "value": { "word": "secret" } }),
    )
    .await;
    served.shut_down().await;
}

async fn check(server: Server) {
    let served = Served::on(by_key(server)).await;
    let ada = served.client.as_user("ada");
    let thread = format!("/threads/{THREAD}");
    until(async || ada.status(&thread).await == "idle").await;
    let found = ada
        .post(
            "/threads/search",
            json!({ "metadata": { "title": "secret" } }),
        )
        .await;
    let values = json!({ "topic": "coffee", "left": "L", "right": "R", "summary": "L+R" });
    assert_eq!(each(&found, "/values"), json!([values]));
    let sources = json!(["loop", "loop", "update", "update", "loop", "input"]);
    assert_eq!(
        each(&ada.history(&thread).await, "/metadata/source"),
        sources
    );

    let versions = ada
        .post(&format!("/assistants/{ASSISTANT}/versions"), json!({}))
        .await;
    assert_eq!(
        each(&versions, "/name"),
        json!(["secret second", "secret first"])
    );
    let crons = ada
        .post("/runs/crons/search", json!({ "thread_id": THREAD }))
        .await;
    assert_eq!(each(&crons, "/timezone"), json!(["Europe/Oslo"]));
    assert_eq!(
        ada.get("/store/items?namespace=a&key=k").await["value"]["word"],
        "secret"
    );
    until(async || {
        ada.get("/store/items?namespace=notes.x&key=latest").await["value"]["text"] == "secret"
    })
    .await;
    assert!(served.client.as_user("bob").is_gone(&thread).await);
}

#[tokio::test]
async fn format_2_opens_and_goes_on() {
    let (path, _folder) = sqlite_file();
    fs::copy(FIXTURE, &path).unwrap();
    let database = Sqlite::open(&path).await.unwrap();
    let documents = Documents::new(database.clone(), "stategraph-server");
    let chores = documents.list::<Value>("after runs").await.unwrap();
    assert_eq!(chores[0].value["deletes_thread"], true);
    let expiry = documents
        .get::<Value>("expiries", &format!("ada/{THREAD}"))
        .await
        .unwrap();
    assert_eq!(expiry.unwrap().value["strategy"], "keep_latest");
    check(Server::new(database)).await;
}

#[tokio::test]
async fn writing_gives_the_same() {
    let (path, _folder) = sqlite_file();
    let database = Sqlite::open(&path).await.unwrap();
    fill(|| Server::new(database.clone())).await;
    if env::var("STATEGRAPH_FIXTURES").as_deref() == Ok("overwrite") {
        _ = fs::remove_file(FIXTURE);
        let connection = rusqlite::Connection::open(&path).unwrap();
        connection.execute("VACUUM INTO ?1", [FIXTURE]).unwrap();
    }
    check(Server::new(database)).await;
}

#[tokio::test]
async fn under_encryption_nothing_shows_and_a_rotation_covers_it_all() {
    let (path, folder) = sqlite_file();
    let database = Sqlite::open(&path).await.unwrap();
    let (old, new) = (Key::from_bytes(&[1; 32]), Key::from_bytes(&[2; 32]));
    fill(|| Server::new(Encrypted::new(database.clone(), old.clone()))).await;
    for file in fs::read_dir(folder.path()).unwrap() {
        let bytes = fs::read(file.unwrap().path()).unwrap();
        assert!(!bytes.windows(6).any(|word| word == b"secret"));
    }
    let rotating = Encrypted::new(database.clone(), new.clone()).with_read_key(old);
    assert!(rotating.rotate_threads().await.unwrap().is_complete());
    assert!(rotating.rotate_items().await.unwrap().is_complete());
    check(Server::new(Encrypted::new(database, new))).await;
}
