//! A value of a later format is refused as that, wherever it is met, and is left as it is.

use stategraph::{
    encryption::{Encrypted, Key},
    prelude::*,
};

use super::{dumps::sqlite, export};
use crate::rig::Backend;

/// Format 3, of a kind that this release has never heard of, with its checksum.
const NEWER: &str = "x'033f016c92dc'";

fn reply(_: &MessagesState) -> MessagesStateUpdate {
    MessagesState::update().messages(Message::assistant("Hello"))
}

graph! {
    Chat<MessagesState> {
        nodes { reply }
        START -> reply -> END;
    }
}

#[tokio::test]
async fn a_newer_record_or_item_stops_all_that_would_read_or_rewrite_it() {
    // The snapshot, a record that loading only skims, and the latest.
    for record in 1..=3 {
        let site = Backend::Sqlite.site();
        let database = site.open().await;
        let thread = || Chat::new().with_checkpointer(database.clone()).thread("t");
        thread()
            .invoke(MessagesState::update())
            .await
            .unwrap()
            .done()
            .unwrap();
        StoreHandle::new(database.clone())
            .put(["notes"], "a", 1)
            .await
            .unwrap();
        let edit = format!(
            "UPDATE stategraph_records SET body = {NEWER} WHERE key = (1 << 32) + {record};
             UPDATE stategraph_items SET body = {NEWER}"
        );
        sqlite::connect(&site).execute_batch(&edit).unwrap();
        let before = sqlite::records(&site);

        let encrypted =
            Encrypted::new(database.clone(), Key::generate().unwrap()).with_unencrypted_reads();
        for error in [
            thread().state().await.unwrap_err(),
            thread().history().await.unwrap_err(),
            thread().invoke(MessagesState::update()).await.unwrap_err(),
            thread().prune(1).await.unwrap_err(),
            export(database.clone(), "t").await.unwrap_err(),
            export(encrypted.clone(), "t").await.unwrap_err(),
            StoreHandle::new(database.clone())
                .item(["notes"], "a")
                .await
                .unwrap_err(),
            StoreHandle::new(encrypted)
                .item(["notes"], "a")
                .await
                .unwrap_err(),
        ] {
            assert_eq!(error.kind(), ErrorKind::NewerFormat, "{error}");
            assert!(
                error
                    .to_string()
                    .contains("has format 3, and this release reads up to 2; upgrade"),
                "{error}"
            );
        }
        assert_eq!(sqlite::records(&site), before);
    }
}
