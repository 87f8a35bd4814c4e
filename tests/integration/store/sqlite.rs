//! What is in the file: the stored format, damage and expired rows.

use std::time::Duration;

use rusqlite::Connection;
use serde_json::json;
use stategraph::{ErrorKind, Sqlite, store::StoreHandle};
use tempfile::TempDir;

struct File(TempDir);

impl File {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    async fn open(&self) -> StoreHandle {
        Sqlite::open(self.0.path().join("a.db"))
            .await
            .unwrap()
            .into()
    }

    fn raw(&self) -> Connection {
        Connection::open(self.0.path().join("a.db")).unwrap()
    }

    fn rows(&self) -> u32 {
        self.raw()
            .query_row("SELECT count(*) FROM stategraph_items", [], |row| {
                row.get(0)
            })
            .unwrap()
    }
}

#[tokio::test]
async fn the_stored_format_never_changes() {
    let file = File::new();
    file.open()
        .await
        .put(["a", "\0"], "k", json!({"n": 1}))
        .await
        .unwrap();
    let row = |row: &rusqlite::Row<'_>| Ok((row.get::<_, Vec<u8>>(0)?, row.get::<_, Vec<u8>>(1)?));
    let (address, body) = file
        .raw()
        .query_row("SELECT address, body FROM stategraph_items", [], row)
        .unwrap();
    assert_eq!(address, b"/a\x01/\x020\x01#k");
    assert_eq!(body, b"\x01i\x7d\x5f\xf1\x77{\"n\":1}");
    assert_eq!(
        file.open().await.get(["a", "\0"], "k").await.unwrap(),
        Some(json!({"n": 1}))
    );
}

#[tokio::test]
async fn a_damaged_or_newer_item_is_named_and_can_be_replaced() {
    let file = File::new();
    let store = file.open().await;
    for (body, kind) in [
        ("substr(body, 1, 6) || '2'", ErrorKind::Decode),
        ("x''", ErrorKind::Decode),
        ("7", ErrorKind::Decode),
        ("x'02' || substr(body, 2)", ErrorKind::Decode),
        ("x'0369c0989a5e'", ErrorKind::NewerFormat),
    ] {
        store.put(["a"], "k", 1).await.unwrap();
        assert_eq!(store.get(["a"], "k").await.unwrap(), Some(1));
        file.raw()
            .execute(&format!("UPDATE stategraph_items SET body = {body}"), [])
            .unwrap();
        let error = store.search(["a"]).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{body}: {error}");
        assert!(
            error.to_string().starts_with(r#"the item "k" in ["a"]"#),
            "{error}"
        );
    }
}

#[tokio::test]
async fn expired_rows_go_with_later_writes_or_a_sweep() {
    let file = File::new();
    let store = file.open().await;
    for key in 0..20 {
        store
            .put(["a"], key.to_string(), 1)
            .ttl(Duration::ZERO)
            .await
            .unwrap();
    }
    assert_eq!(file.rows(), 1);

    let many = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
                INSERT INTO stategraph_items SELECT i, 0, 0, 1, NULL, x'' FROM n";
    file.raw().execute(many, []).unwrap();
    store.sweep().await.unwrap();
    assert_eq!(file.rows(), 0);
}
