//! Changing the key, and encrypting a database that was in use.

use std::{error::Error as StdError, time::Duration};

use stategraph::{
    async_trait,
    store::{Embed, Embeddings},
};

use super::*;

struct ByLength;

#[async_trait]
impl Embeddings for ByLength {
    async fn embed(&self, request: &Embed) -> Result<Vec<Vec<f32>>, Box<dyn StdError + Send + Sync>> {
        Ok(request.texts().iter().map(|text| vec![1.0, text.len() as f32]).collect())
    }
}

/// All that a user can tell about the threads.
async fn observe(database: impl Checkpointer) -> Vec<String> {
    let (app, mut seen) = (Confide::new().with_checkpointer(database), Vec::new());
    for info in app.threads().await.unwrap() {
        seen.push(format!("{:?}", (info.id(), info.status(), info.updated_at())));
        let history = app.thread(info.id()).history().await.unwrap();
        seen.extend(history.iter().map(|at| format!("{:?}", (at.id(), at.parent(), at.values(), at.next()))));
    }
    seen
}

#[tokio::test]
async fn threads_move_to_the_new_key_and_are_otherwise_the_same() {
    let (file, old, new) = (File::new().await, key(), key());
    let both = file.with(&new).with_read_key(old.clone());
    for number in 0..260 {
        say(file.with(&old), &format!("old-{number}"), "hello").await;
    }
    thread(file.with(&old), "failed").invoke(line("fail")).await.unwrap_err();
    say(both.clone(), "old-0", "under both keys").await;
    say(both.clone(), "new", "hello").await;
    let (before, hot) = (observe(both.clone()).await, thread(both.clone(), "old-1"));
    hot.state().await.unwrap();

    let rotation = both.rotate_threads().await.unwrap();
    assert_eq!((rotation.rewritten(), rotation.failures().len()), (261, 0));
    assert_eq!(observe(file.with(&new)).await, before);
    assert_eq!(thread(file.with(&old), "old-0").state().await.unwrap_err().kind(), ErrorKind::MissingEncryptionKey);
    assert_eq!(hot.invoke(line("later")).await.unwrap().done().unwrap().secret_lines.len(), 4);
    assert_eq!(both.rotate_threads().await.unwrap().rewritten(), 0);
}

#[tokio::test]
async fn threads_that_are_busy_or_unreadable_are_reported_and_the_rest_go_on() {
    let (file, old, new) = (File::new().await, key(), key());
    say(file.with(&old), "gap", "hello").await;
    file.sql().execute("DELETE FROM stategraph_records WHERE key = (1 << 32) + 2", []).unwrap();
    say(file.with(&key()), "foreign", "hello").await;
    say(file.with(&old), "sound", "hello").await;
    let busy = Confide::new().with_checkpointer(file.with(&old)).with_lease(Duration::from_hours(1)).thread("busy");
    let mut running = busy.invoke(line("hang")).stream(StreamMode::TASKS);
    running.next().await.unwrap().unwrap();

    let both = file.with(&new).with_read_key(old);
    let rotation = both.rotate_threads().await.unwrap();
    let failures: Vec<_> = rotation.failures().iter().map(|error| (error.thread_id().unwrap(), error.kind())).collect();
    assert_eq!(rotation.rewritten(), 1);
    assert_eq!(
        failures,
        [("busy", ErrorKind::Busy), ("foreign", ErrorKind::MissingEncryptionKey), ("gap", ErrorKind::Decode)]
    );

    file.sql().execute("UPDATE stategraph_threads SET lease_ends_ms = 0", []).unwrap();
    assert_eq!(both.rotate_threads().await.unwrap().rewritten(), 1);
    let abandoned = thread(file.with(&new), "busy");
    assert_eq!(abandoned.status().await.unwrap(), Some(Status::Abandoned));
    assert_eq!(abandoned.state().await.unwrap().next(), [ConfideNode::SecretNode]);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_turn_is_lost_to_rotations_that_run_meanwhile() {
    let (file, one, other) = (File::new().await, key(), key());
    let (worker, rotator) = (file.with(&one).with_read_key(other.clone()), file.with(&other).with_read_key(one));
    let chat = thread(worker, "a");
    for turn in 1..=30 {
        let rotator = rotator.clone();
        let rotating = tokio::spawn(async move { rotator.rotate_threads().await.unwrap() });
        assert_eq!(chat.invoke(line("hello")).await.unwrap().done().unwrap().secret_lines.len(), 2 * turn);
        assert!(rotating.await.unwrap().failures().iter().all(|error| error.kind() == ErrorKind::Busy));
    }
    assert!(rotator.rotate_threads().await.unwrap().failures().is_empty());
    assert_eq!(thread(file.with(&other), "a").state().await.unwrap().values().secret_lines.len(), 60);
}

#[tokio::test]
async fn a_database_in_use_is_encrypted_in_place() {
    let (file, key) = (File::new().await, key());
    say(file.plain.clone(), "a", "secret input").await;
    let plain = StoreHandle::new(file.plain.clone()).with_embeddings(ByLength);
    for number in 0..130 {
        plain.put(["notes"], number.to_string(), "secret item").unindexed().await.unwrap();
    }
    plain.put([] as [&str; 0], "", "secret at the root").ttl(Duration::from_hours(1)).await.unwrap();
    let before = plain.search([] as [&str; 0]).query("text").await.unwrap().remove(0);

    let lenient = file.with(&key).with_unencrypted_reads();
    assert_eq!(lenient.rotate_threads().await.unwrap().rewritten(), 1);
    assert_eq!(lenient.rotate_items().await.unwrap().rewritten(), 131);
    assert_eq!(lenient.rotate_items().await.unwrap().rewritten(), 0);

    let sealed = StoreHandle::new(file.with(&key)).with_embeddings(ByLength);
    let after = sealed.search([] as [&str; 0]).query("text").await.unwrap().remove(0);
    assert_eq!(
        (after.value(), after.score(), after.created_at()),
        (before.value(), before.score(), before.created_at())
    );
    let [earlier, later] = [before, after].map(|item| item.expires_at().unwrap());
    assert!(later.max(earlier).duration_since(later.min(earlier)).unwrap() < Duration::from_mins(5));
    assert_eq!(say(file.with(&key), "a", "more").await.len(), 4);
    file.sql().execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    assert!(!file.shows("secret"));
}
