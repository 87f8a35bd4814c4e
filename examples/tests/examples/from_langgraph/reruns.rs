//! A second import, after either side has gone on.

use serde_json::{Value, json};
use stategraph::{Status, from_langgraph::ImportReport, prelude::*};
use stategraph_examples::ported::graphs::{Log, Post};

use super::{Source, assert_imported, assert_refused, counts, only};

/// The thread `fork` as it was before its last two checkpoints.
fn earlier() -> Source {
    let source = Source::ten_threads();
    source.change(
        "DELETE FROM checkpoints WHERE thread_id = 'fork' AND CAST(metadata AS text) ->> 'step' = 2;
         DELETE FROM writes WHERE thread_id = 'fork' AND task_path LIKE '%send'",
    );
    source
}

fn post() -> App<Post> {
    Post::new()
        .with_checkpointer(Memory::new())
        .with_name("post")
}

async fn import(source: &Source, app: &App<Post>) -> ImportReport {
    source
        .open()
        .await
        .threads_into(app, only("fork"))
        .await
        .unwrap()
}

async fn log(app: &App<Post>) -> Vec<String> {
    app.thread("fork")
        .state()
        .await
        .unwrap()
        .values()
        .log
        .clone()
}

#[tokio::test]
async fn a_thread_that_has_gone_on_only_in_langgraph_is_imported_anew() {
    let app = post();
    assert_imported(&import(&earlier(), &app).await);
    app.thread("fork")
        .set_metadata([("tag", "kept")])
        .await
        .unwrap();
    assert_eq!(log(&app).await, ["input", "draft"]);
    assert_imported(&import(&Source::ten_threads(), &app).await);
    assert_eq!(log(&app).await, ["input", "draft", "edited"]);
    assert_eq!(
        app.threads().metadata("tag", "kept").await.unwrap().len(),
        1
    );
}

#[tokio::test]
async fn a_thread_that_has_gone_on_here_is_never_overwritten() {
    let app = post();
    assert_imported(&import(&earlier(), &app).await);
    app.thread("fork").resume().await.unwrap().done().unwrap();
    assert_eq!(counts([&import(&earlier(), &app).await]), [0, 1, 0]);

    let report = import(&Source::ten_threads(), &app).await;
    assert_refused(&report, "both here and in LangGraph");
    assert_eq!(report.problems()[0].error().kind(), ErrorKind::ThreadExists);
    assert_eq!(log(&app).await, ["input", "draft", "send"]);
    assert_eq!(
        app.threads()
            .status(Status::Done)
            .newest_first()
            .await
            .unwrap()
            .len(),
        1
    );
}

#[tokio::test]
async fn nor_is_one_with_a_queued_run_or_one_that_no_import_has_stored() {
    let app = post();
    assert_imported(&import(&earlier(), &app).await);
    app.thread("fork").resume().enqueue().await.unwrap();
    assert_refused(
        &import(&Source::ten_threads(), &app).await,
        "both here and in LangGraph",
    );

    let app = post();
    let own = app.thread("fork").invoke(Log::update().log("own"));
    own.await.unwrap().done().unwrap();
    assert_refused(&import(&earlier(), &app).await, "no import has stored");
    assert_eq!(log(&app).await, ["own", "draft", "send"]);
}

#[tokio::test]
async fn two_threads_that_are_given_one_id_do_not_overwrite_each_other() {
    let app = post();
    let source = Source::ten_threads();
    let import = source
        .open()
        .await
        .threads_into(&app, |thread| ["breakpoint", "fork"].contains(&thread.id()));
    let report = import.map_id(|_| "fork".into()).await.unwrap();
    assert_eq!(counts([&report]), [1, 0, 1]);
    assert_eq!(log(&app).await, ["input", "draft"]);
}

#[tokio::test]
async fn a_thread_that_langgraph_writes_to_meanwhile_is_left_for_the_next_import() {
    let app = post();
    let source = Source::ten_threads();
    let connection = std::sync::Mutex::new(source.connection());
    let import = source.open().await.threads_into(&app, only("fork"));
    let disturbed = import.clone().map_field("note", move |note| {
        let sql = "DELETE FROM writes WHERE thread_id = 'fork' AND task_path LIKE '%send'";
        connection.lock().unwrap().execute(sql, [])?;
        Ok(note)
    });
    let report = disturbed.await.unwrap();
    assert_eq!(report.problems()[0].error().kind(), ErrorKind::Busy);
    assert_eq!(app.threads().await.unwrap(), []);
    assert_imported(&import.await.unwrap());
}

#[tokio::test]
async fn of_two_writes_to_an_item_the_later_stays() {
    let source = Source::ten_threads();
    let store = StoreHandle::new(Memory::new());
    let import = source.open().await.items_into(&store);
    assert_eq!(counts([&import.clone().await.unwrap()]), [3, 0, 0]);
    store
        .put(["users", "ada"], "profile", json!({ "age": 37 }))
        .await
        .unwrap();
    source.change(
        "UPDATE store SET updated_at = '2020-01-01 00:00:00' WHERE key = 'profile';
         UPDATE store SET value = '{\"cents\": 1}', updated_at = datetime('now', '+1 minute') WHERE key = 'quote'",
    );
    assert_eq!(counts([&import.await.unwrap()]), [1, 2, 0]);
    let profile: Option<Value> = store.get(["users", "ada"], "profile").await.unwrap();
    let quote: Option<Value> = store.get(["cache"], "quote").await.unwrap();
    assert_eq!(
        [profile, quote],
        [Some(json!({ "age": 37 })), Some(json!({ "cents": 1 }))]
    );
}
