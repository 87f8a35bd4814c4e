//! What a server keeps beside threads, on every backend: documents, and a store for each user.

use std::time::{Duration, SystemTime};

use stategraph::{
    documents::{Document, Documents},
    prelude::*,
};
use tokio::task::JoinSet;

use crate::rig::{Backend, on_backends};

on_backends!(all => no_change_to_a_document_is_lost, folders_and_programs_keep_apart, a_part_of_a_store_sees_only_itself);

async fn no_change_to_a_document_is_lost(backend: Backend) {
    let site = backend.site();
    let documents = Documents::new(site.open().await, "a");
    assert!(
        documents
            .put(&mut Document::new("counts", "k", 0))
            .await
            .unwrap()
    );
    assert!(
        !documents
            .put(&mut Document::new("counts", "k", 7))
            .await
            .unwrap()
    );
    let first = documents.get::<u32>("counts", "k").await.unwrap().unwrap();
    let mut writers = JoinSet::new();
    for _ in 0..8 {
        let documents = documents.clone();
        writers.spawn(async move {
            loop {
                let mut count = documents.get::<u32>("counts", "k").await.unwrap().unwrap();
                count.value += 1;
                if documents.put(&mut count).await.unwrap() {
                    break;
                }
            }
        });
    }
    writers.join_all().await;
    assert!(!documents.delete(&first).await.unwrap());
    let last = documents.get::<u32>("counts", "k").await.unwrap().unwrap();
    assert_eq!(last.value, 8);
    assert!(documents.delete(&last).await.unwrap());
    assert!(documents.list::<u32>("counts").await.unwrap().is_empty());

    for count in [1, 2] {
        let unread = Document::new("counts", "k", count);
        documents.force_put(unread).await.unwrap();
    }
    let forced = documents.get::<u32>("counts", "k").await.unwrap().unwrap();
    assert_eq!(forced.value, 2);
    assert!(documents.force_delete("counts", "k").await.unwrap());
    assert!(!documents.force_delete("counts", "k").await.unwrap());
}

async fn folders_and_programs_keep_apart(backend: Backend) {
    let site = backend.site();
    let database = site.open().await;
    let (ours, theirs) = (
        Documents::new(database.clone(), "a"),
        Documents::new(database, "ab"),
    );
    let now = SystemTime::now();
    let hour = Duration::from_hours(1);
    let longest = "é".repeat(128);
    for (documents, folder, key, due_at) in [
        (&ours, "f", "k", Some(now)),
        (&ours, "f", "k2", Some(now + hour)),
        (&ours, "F", "k", None),
        (&ours, "f/", "k", None),
        (&ours, &longest, &longest, Some(now - hour)),
        (&theirs, "f", "k3", Some(now)),
    ] {
        let mut document = Document::new(folder, key, ());
        document.due_at = due_at;
        assert!(documents.put(&mut document).await.unwrap());
    }
    let listed = ours.list::<()>("f").await.unwrap();
    assert_eq!(
        Vec::from_iter(listed.iter().map(Document::key)),
        ["k", "k2"]
    );
    let due = ours.due::<()>().await.unwrap().into_iter();
    assert_eq!(
        Vec::from_iter(due.map(|due| due.unwrap().key().to_owned())),
        [&longest, "k"]
    );
}

async fn a_part_of_a_store_sees_only_itself(backend: Backend) {
    let site = backend.site();
    let whole = StoreHandle::new(site.open().await);
    let users = ["ad", "ada", "ada/", "Ada"];
    for user in users {
        whole
            .within([user])
            .put(["notes"], "k", user)
            .await
            .unwrap();
        whole
            .within([user])
            .put([""; 0], "top", user)
            .await
            .unwrap();
    }
    for user in users {
        let part = whole.within([user]);
        let items = part.search([""; 0]).await.unwrap();
        assert_eq!(
            Vec::from_iter(items.iter().map(|item| item.value())),
            [user, user]
        );
        assert_eq!(items[1].namespace().labels(), ["notes"]);
        part.delete(["notes"], "k").await.unwrap();
    }
    assert_eq!(whole.search([""; 0]).await.unwrap().len(), users.len());
}
