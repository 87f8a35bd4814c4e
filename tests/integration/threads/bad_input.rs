//! Each refusal is typed, says what to do, and leaves the thread as it was.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stategraph::{ReducerError, limits::MAX_VALUE_DEPTH, prelude::*};

use crate::rig::*;

#[tokio::test]
async fn an_unknown_thread_or_checkpoint_is_refused() {
    on_each_store(async |store| {
        let app = Chain::new()
            .with_checkpointer(store)
            .with_context(Script::default());
        let error = fails(
            app.thread("nobody").resume().await,
            ErrorKind::UnknownThread,
            "start the thread with `invoke`",
        );
        assert_eq!(error.thread_id(), Some("nobody"));
        assert!(app.threads().await.unwrap().is_empty());

        app.thread("t")
            .invoke(input())
            .await
            .unwrap()
            .done()
            .unwrap();
        for id in ["0", "99", "18446744073709551615"] {
            fails(
                app.thread("t").replay(id.parse().unwrap()).await,
                ErrorKind::UnknownCheckpoint,
                "`history`",
            );
        }
    })
    .await;
}

#[tokio::test]
async fn an_empty_or_overlong_thread_id_is_refused() {
    let app = app(Chain::new(), &Script::default());
    for (id, advice) in [
        (String::new(), "is empty"),
        ("x".repeat(513), "the limit is 512"),
    ] {
        fails(
            app.thread(&id).invoke(input()).await,
            ErrorKind::InvalidThreadId,
            advice,
        );
        fails(
            app.thread(&id).state().await,
            ErrorKind::InvalidThreadId,
            advice,
        );
    }
    assert!(app.threads().await.unwrap().is_empty());
}

#[tokio::test]
async fn input_that_a_reducer_refuses_changes_nothing() {
    on_each_store(async |store| {
        let script = Script::with(&[("b", Act::Ask)]);
        let app = Chain::new().with_checkpointer(store).with_context(script);
        let thread = app.thread("t");
        let before = thread
            .invoke(input().total(200))
            .await
            .unwrap()
            .paused()
            .unwrap();
        for durability in [Durability::Sync, Durability::Async, Durability::Exit] {
            let removal = input().messages(MessageOp::remove("ghost"));
            let error = fails(
                thread.invoke(removal).durability(durability).await,
                ErrorKind::Reducer,
                "\"ghost\"",
            );
            assert_eq!(
                error.downcast_ref(),
                Some(&ReducerError::UnknownMessage("ghost".into()))
            );
            fails(
                thread.update(input().total(100)).await,
                ErrorKind::Reducer,
                "wider type",
            );

            let after = thread.state().await.unwrap();
            assert_eq!((after.id(), after.values()), (before.id(), before.values()));
            assert_eq!(
                (after.questions().len(), thread.status().await.unwrap()),
                (1, Some(Status::Waiting))
            );
        }
        assert!(
            app.thread("new")
                .invoke(input().messages(MessageOp::remove("ghost")))
                .await
                .is_err()
        );
        assert_eq!(app.thread("new").status().await.unwrap(), None);
    })
    .await;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Awkward {
    #[default]
    Fine,
    /// Serde writes this, and cannot read it back.
    Wide { value: i128 },
    #[serde(skip)]
    Unwritable,
}

#[derive(GraphState, Clone, Debug, Default, PartialEq)]
struct Odd {
    value: Awkward,
    json: Value,
}

fn write_context(_: &Odd, ctx: &Ctx<Awkward>) -> OddUpdate {
    Odd::update().value(ctx.context().clone())
}

graph! {
    Writer<Odd, Awkward> {
        nodes { write_context }
        START -> write_context -> END;
    }
}

#[tokio::test]
async fn a_value_that_cannot_be_stored_or_read_back_is_refused() {
    on_each_store(async |store| {
        let thread = Writer::new()
            .with_checkpointer(store)
            .with_context(Awkward::Fine)
            .thread("t");
        for durability in [Durability::Sync, Durability::Async, Durability::Exit] {
            for bad in [Awkward::Unwritable, Awkward::Wide { value: 1 }] {
                fails(
                    thread.invoke(Odd::update().value(bad.clone())).await,
                    ErrorKind::Encode,
                    "field `value`",
                );
                let run = thread
                    .invoke(Odd::update())
                    .context(bad)
                    .durability(durability);
                assert_eq!(
                    fails(run.await, ErrorKind::Encode, "field `value`").node(),
                    Some("write_context")
                );
                assert_eq!(*thread.state().await.unwrap().values(), Odd::default());
                assert_eq!(
                    *thread.resume().await.unwrap().done().unwrap(),
                    Odd::default()
                );
            }
        }
    })
    .await;
}

#[tokio::test]
async fn values_nest_up_to_the_limit() {
    let thread = Writer::new()
        .with_checkpointer(Memory::new())
        .with_context(Awkward::Fine)
        .thread("t");
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| Value::Array(vec![inner]));
    thread
        .invoke(Odd::update().json(nested(MAX_VALUE_DEPTH)))
        .await
        .unwrap()
        .done()
        .unwrap();
    fails(
        thread
            .invoke(Odd::update().json(nested(MAX_VALUE_DEPTH + 50)))
            .await,
        ErrorKind::Encode,
        "nested at most 256",
    );
    assert_eq!(
        thread.state().await.unwrap().values().json,
        nested(MAX_VALUE_DEPTH)
    );
}

#[tokio::test]
async fn a_thread_that_has_grown_too_large_is_told_the_way_out() {
    let app = app(Chain::new(), &Script::default());
    let thread = app.thread("t");
    let megabytes = |count: usize| Message::user("x".repeat(count << 20));
    // The second input is too small to make a snapshot due, so the state passes the limit unseen.
    for size in [88, 170] {
        _ = thread.invoke(megabytes(size)).await.unwrap();
    }
    let way_out = "remove data with `Thread::update`";
    fails(thread.prune(1).await, ErrorKind::Encode, way_out);
    fails(
        thread.invoke(megabytes(7)).await.map(drop),
        ErrorKind::Encode,
        way_out,
    );
    let remove_all = || Trace::update().messages(MessageOp::RemoveAll);
    fails(
        thread.invoke(remove_all()).await.map(drop),
        ErrorKind::Encode,
        way_out,
    );

    thread.update(remove_all()).await.unwrap();
    thread.prune(1).await.unwrap();
    let outcome = thread.invoke(megabytes(0)).await.unwrap();
    assert_eq!(outcome.done().unwrap().messages.len(), 1);
}

#[tokio::test]
async fn a_path_that_is_no_database_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    for content in ["\n", "short", &"a longer text\n".repeat(500)] {
        let path = folder.path().join("notes.txt");
        fs::write(&path, content).unwrap();
        fails(
            Sqlite::open(&path).await,
            ErrorKind::Storage,
            "another path",
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), content);
    }
    fails(
        Sqlite::open(folder.path()).await,
        ErrorKind::Storage,
        "names a file",
    );
    fails(
        Sqlite::open(folder.path().join("notes.txt/x.db")).await,
        ErrorKind::Storage,
        "its folder",
    );
    fails(Sqlite::open("").await, ErrorKind::Storage, "give it a name");
}

async fn open(path: &Path) -> Scripted<Chain> {
    Chain::new()
        .with_checkpointer(Sqlite::open(path).await.unwrap())
        .with_context(Script::default())
}

#[tokio::test]
async fn a_truncated_or_missing_record_is_an_error_for_its_thread_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("threads.db");
    for id in ["t", "other"] {
        open(&path)
            .await
            .thread(id)
            .invoke(input())
            .await
            .unwrap()
            .done()
            .unwrap();
    }
    let db = rusqlite::Connection::open(&path).unwrap();
    let key = (1_i64 << 32) + 3;
    let good: Vec<u8> = db
        .query_row(
            "SELECT body FROM stategraph_records WHERE key = ?1",
            [key],
            |row| row.get(0),
        )
        .unwrap();
    let set = |body: &[u8]| {
        db.execute(
            "REPLACE INTO stategraph_records VALUES (?1, ?2)",
            (key, body),
        )
        .unwrap()
    };
    let app = open(&path).await;
    for bad in [Vec::new(), good[..good.len() - 1].to_vec()] {
        set(&bad);
        let error = fails(
            app.thread("t").invoke(input()).await,
            ErrorKind::Decode,
            "record 3 fails its checksum; restore",
        );
        assert_eq!(error.thread_id(), Some("t"));
    }
    db.execute("DELETE FROM stategraph_records WHERE key = ?1", [key])
        .unwrap();
    fails(
        app.thread("t").state().await,
        ErrorKind::Decode,
        "record 3 is missing",
    );
    fails(
        app.thread("t").history().await,
        ErrorKind::Decode,
        "record 3 is missing",
    );
    assert_eq!(
        app.thread("other")
            .state()
            .await
            .unwrap()
            .values()
            .log
            .len(),
        4
    );

    let mut newer = good.clone();
    newer[0] = 3;
    let checksum = crc32fast::hash(&[&newer[..2], &newer[6..]].concat());
    newer[2..6].copy_from_slice(&checksum.to_le_bytes());
    set(&newer);
    fails(
        app.thread("t").state().await,
        ErrorKind::NewerFormat,
        "upgrade stategraph",
    );

    set(&good);
    assert_eq!(
        app.thread("t")
            .state()
            .await
            .unwrap()
            .values()
            .log
            .join(" "),
        "in a b c"
    );
    db.execute("INSERT INTO stategraph_schema DEFAULT VALUES", [])
        .unwrap();
    fails(
        Sqlite::open(&path).await,
        ErrorKind::NewerFormat,
        "upgrade stategraph",
    );
}
