//! Sources that are damaged, old, or none of LangGraph's.

use std::env;

use fastrand::Rng;
use rusqlite::types::Value;
use stategraph::{
    from_langgraph::LangGraphDb,
    json::{Directory, HistoryQuery},
    prelude::*,
};
use stategraph_examples::ported::{self, graphs::Post};

use super::{Source, assert_refused, counts, import_all, memory, only};

const COLUMNS: [(&str, &str); 10] = [
    ("checkpoints", "checkpoint"),
    ("checkpoints", "checkpoint"),
    ("checkpoints", "checkpoint"),
    ("checkpoints", "metadata"),
    ("checkpoints", "parent_checkpoint_id"),
    ("checkpoints", "checkpoint_ns"),
    ("writes", "value"),
    ("writes", "value"),
    ("writes", "channel"),
    ("writes", "idx"),
];

fn spoil(mut bytes: Vec<u8>, rng: &mut Rng) -> Value {
    let place = rng.usize(..=bytes.len());
    match rng.u8(..10) {
        0 => return Value::Null,
        1 => return Value::Integer(rng.i64(-5..5)),
        2 => bytes.truncate(place),
        // The starts of a list, a map and an extension, each of four thousand million entries.
        3 => {
            _ = bytes.splice(
                place..place,
                [
                    *rng.choice(&[0xdd, 0xdf, 0xc9]).unwrap(),
                    255,
                    255,
                    255,
                    255,
                ],
            )
        }
        4 => _ = bytes.splice(place..place, [0x91; 100_000]),
        _ if place < bytes.len() => bytes[place] = rng.u8(..),
        _ => bytes.push(rng.u8(..)),
    }
    String::from_utf8(bytes).map_or_else(|bytes| Value::Blob(bytes.into_bytes()), Value::Text)
}

/// Spoils one cell of each thread.
fn damage(source: &Source, rng: &mut Rng) {
    let db = source.connection();
    let mut threads = db
        .prepare("SELECT DISTINCT thread_id FROM checkpoints")
        .unwrap();
    let threads: Vec<String> = threads
        .query_map([], |row| row.get(0))
        .unwrap()
        .flatten()
        .collect();
    for thread in threads {
        let (table, column) = rng.choice(COLUMNS).unwrap();
        let sql = format!(
            "SELECT rowid, coalesce(CAST({column} AS blob), x'') FROM {table} WHERE thread_id = ?"
        );
        let mut cells = db.prepare(&sql).unwrap();
        let cells = cells
            .query_map([&thread], |row| Ok((row.get(0)?, row.get(1)?)))
            .unwrap();
        let (row, bytes): (i64, Vec<u8>) = rng.choice(Vec::from_iter(cells.flatten())).unwrap();
        let sql = format!("UPDATE OR IGNORE {table} SET {column} = ? WHERE rowid = ?");
        db.execute(&sql, (spoil(bytes, rng), row)).unwrap();
    }
}

#[tokio::test]
async fn a_damaged_thread_is_refused_or_arrives_readable_and_the_pass_goes_on() {
    let seeds = env::var("STATEGRAPH_SEEDS").map_or(60, |seeds| seeds.parse().unwrap());
    let mut refused = 0;
    for seed in 0..seeds {
        let source = Source::ten_threads();
        damage(&source, &mut Rng::with_seed(seed));
        let theirs = source.open().await;
        let ours = memory().await;
        let reports = import_all(&theirs, &ours).await;
        let [imported, _, failed] = counts(&reports);
        assert_eq!(imported + failed, 10, "seed {seed}");
        for problem in reports.iter().flat_map(|report| report.problems()) {
            assert_ne!(
                problem.error().kind(),
                ErrorKind::Panic,
                "seed {seed}: {problem}"
            );
        }
        refused += failed;

        let stored = Directory::new(ours.clone()).threads().await.unwrap();
        assert_eq!(stored.len(), imported, "seed {seed}");
        for (app, _) in ported::imports(&theirs, &ours).unwrap() {
            for thread in Directory::new(ours.clone())
                .threads()
                .app(app.name())
                .await
                .unwrap()
            {
                let history = app.history(thread.id(), HistoryQuery::default()).await;
                history.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            }
        }
    }
    assert!(refused > 3 * seeds as usize, "only {refused} were refused");
}

#[tokio::test]
async fn older_and_newer_data_is_refused_by_name() {
    let app = Post::new().with_checkpointer(Memory::new());
    // A checkpoint begins with the key `v`, whose value is its fourth byte.
    let with_version = |version| {
        format!(
            "checkpoint = CAST(substr(checkpoint, 1, 3) || x'{version}' || substr(checkpoint, 5) AS blob)"
        )
    };
    for (change, words) in [
        (with_version("03"), "older format"),
        (with_version("05"), "newer format"),
        ("type = 'json'".into(), "older format"),
        ("type = 'msgpack+aes'".into(), "encrypted"),
    ] {
        let source = Source::ten_threads();
        source.change(&format!("UPDATE checkpoints SET {change}"));
        assert_refused(
            &source
                .open()
                .await
                .threads_into(&app, only("fork"))
                .await
                .unwrap(),
            words,
        );
    }
}

#[tokio::test]
async fn a_source_that_is_not_langgraphs_says_so_and_is_not_created() {
    let refusal = async |path: &str| LangGraphDb::open(path).await.unwrap_err().to_string();
    let source = Source::ten_threads();
    let missing = format!("{}.missing", source.path);
    assert!(
        refusal(&missing)
            .await
            .contains("cannot read the SQLite file")
    );
    assert!(!std::path::Path::new(&missing).exists());
    assert!(
        refusal("redis://localhost")
            .await
            .contains("must be a SQLite file or")
    );

    source.change(
        "DROP TABLE checkpoints; CREATE TABLE checkpoints (thread_id, checkpoint_ns, checkpoint)",
    );
    assert!(refusal(&source.path).await.contains("shallow saver"));
    // A store may have a file of its own.
    source.change("DROP TABLE checkpoints; DROP TABLE writes");
    let theirs = source.open().await;
    assert_eq!(
        counts(&import_all(&theirs, &memory().await).await),
        [0, 0, 0]
    );
    assert_eq!(
        theirs.items_into(Memory::new()).await.unwrap().imported(),
        3
    );
    source.change("DROP TABLE store");
    assert!(
        refusal(&source.path)
            .await
            .contains("neither of LangGraph's tables")
    );
    std::fs::write(&source.path, "no database").unwrap();
    assert!(refusal(&source.path).await.contains("not a database"));
}
