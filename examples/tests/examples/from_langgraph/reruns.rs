//! A second import, after either side has gone on.

use serde_json::{Value, json};
use stategraph::{Status, from_langgraph::ImportReport, prelude::*};
use stategraph_examples::ported::graphs::{Log, Post};

use super::{Source, assert_imported, assert_refused, counts, import_all, memory, only};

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
    let import = import.map_id(|_| "fork".into());
    for report in [import.clone().dry_run().await, import.await] {
        let report = report.unwrap();
        assert_eq!(counts([&report]), [1, 0, 1]);
        assert!(
            report.to_string().contains("has the id \"fork\""),
            "{report}"
        );
    }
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
async fn an_older_source_or_other_options_replace_a_thread_only_on_request() {
    let app = post();
    assert_imported(&import(&Source::ten_threads(), &app).await);
    let source = earlier();
    let older = source.open().await.threads_into(&app, only("fork"));
    assert_refused(&older.clone().await.unwrap(), "the source is older");
    assert_imported(&older.clone().redo().await.unwrap());
    assert_eq!(log(&app).await, ["input", "draft"]);

    let mapped = older.map_field("log", |_| Ok(json!(["mapped"])));
    assert_eq!(counts([&mapped.clone().await.unwrap()]), [0, 1, 0]);
    assert_imported(&mapped.clone().redo().await.unwrap());
    app.thread("fork").resume().await.unwrap().done().unwrap();
    assert_refused(&mapped.redo().await.unwrap(), "gone on here");
    assert_eq!(log(&app).await, ["mapped", "send"]);
}

#[tokio::test]
async fn two_imports_at_once_store_each_thread_once_and_neither_fails() {
    let source = Source::ten_threads();
    let (theirs, ours) = (source.open().await, memory().await);
    let (one, other) = tokio::join!(import_all(&theirs, &ours), import_all(&theirs, &ours));
    assert_eq!(counts(one.iter().chain(&other)), [10, 10, 0]);
}

#[tokio::test]
async fn an_item_that_differs_is_reported_or_on_request_replaced() {
    let source = Source::ten_threads();
    let store = StoreHandle::new(Memory::new());
    let import = source.open().await.items_into(&store);
    assert_eq!(counts([&import.clone().await.unwrap()]), [3, 0, 0]);
    source.change(
        "UPDATE store SET value = '{\"age\": 37}' WHERE key = 'profile';
         UPDATE store SET expires_at = NULL WHERE key = 'quote'",
    );
    let profile = async || -> Value {
        store
            .get(["users", "ada"], "profile")
            .await
            .unwrap()
            .unwrap()
    };
    let quote = async || store.item(["cache"], "quote").await.unwrap().unwrap();

    let report = import.clone().await.unwrap();
    assert_eq!(counts([&report]), [0, 2, 1]);
    assert!(report.to_string().contains("`overwrite`"), "{report}");
    assert_ne!(profile().await, json!({ "age": 37 }));
    assert!(quote().await.expires_at().is_some());

    assert_eq!(counts([&import.overwrite().await.unwrap()]), [1, 2, 0]);
    assert_eq!(profile().await, json!({ "age": 37 }));
    assert_eq!(quote().await.expires_at(), None);
}
