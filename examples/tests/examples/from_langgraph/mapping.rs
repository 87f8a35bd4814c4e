//! Graphs that differ from LangGraph's, and what a dry run says of them.

use std::sync::{Arc, Mutex};

use serde_json::json;
use stategraph::{
    from_langgraph::{SourceItem, SourceThread},
    prelude::*,
    store::Namespace,
};
use stategraph_examples::ported::graphs::{AskAge, Child, Fan, Flaky, Form, Nested, Post};

use super::{Source, assert_imported, assert_refused, counts, only};

fn count_lines(count: &mut usize, lines: usize) {
    *count += lines;
}

#[derive(GraphState, Clone, Debug, Default)]
struct Letter {
    #[reducer(count_lines, update = usize)]
    lines: usize,
    note: Option<u32>,
}

fn add_line(_: &Letter) -> LetterUpdate {
    Letter::update().lines(1_usize)
}

graph! {
    Mail<Letter> {
        nodes { write = add_line, send = add_line }
        START -> write -> send -> END;
    }
}

#[tokio::test]
async fn a_dry_run_names_each_thread_field_and_cause_and_stores_nothing() {
    let source = Source::ten_threads();
    let app = Mail::new().with_checkpointer(Memory::new());
    let import = source
        .open()
        .await
        .threads_into(&app, |thread| ["breakpoint", "fork"].contains(&thread.id()));
    let import = import.rename_node("draft", "write");
    let report = import.clone().dry_run().await.unwrap();
    let found = report
        .problems()
        .iter()
        .map(|problem| (problem.subject(), problem.field().unwrap()));
    let expected = [
        ("breakpoint", "log"),
        ("breakpoint", "note"),
        ("fork", "log"),
        ("fork", "note"),
    ];
    assert_eq!(Vec::from_iter(found), expected);
    let causes = Vec::from_iter(
        report
            .problems()
            .iter()
            .map(|problem| problem.error().to_string()),
    );
    assert!(
        causes[0].contains("`Letter` stores no field \"log\""),
        "{report}"
    );
    assert!(causes[1].contains("\"first\", expected u32"), "{report}");

    let import = import
        .rename_field("log", "lines")
        .map_field("log", |log| {
            Ok(log.as_array().ok_or("no list")?.len().into())
        })
        .drop_field("note");
    assert_eq!(
        counts([&import.clone().dry_run().await.unwrap()]),
        [2, 0, 0]
    );
    assert_eq!(app.threads().await.unwrap(), []);
    assert_eq!(counts([&import.await.unwrap()]), [2, 0, 0]);
    let thread = app.thread("fork");
    let history = thread.history().await.unwrap();
    assert_eq!(
        Vec::from_iter(history.iter().map(|past| past.values().lines)),
        [3, 3, 2, 1, 0]
    );
    assert_eq!(thread.resume().await.unwrap().done().unwrap().lines, 4);
}

#[tokio::test]
async fn each_misfit_says_what_to_do() {
    let source = Source::ten_threads();
    let theirs = source.open().await;
    let flaky = Flaky::new().with_checkpointer(Memory::new());
    let report = theirs.threads_into(&flaky, only("fork")).await.unwrap();
    assert_refused(&report, "`Flaky` has no node \"draft\"; use `rename_node`");

    let fan = Fan::new().with_checkpointer(Memory::new());
    let import = theirs.threads_into(&fan, only("fan"));
    assert_refused(&import.clone().await.unwrap(), "use `map_payload`");
    let failing = import
        .clone()
        .map_payload("pack", |_| Err("no parcel".into()));
    assert_refused(&failing.await.unwrap(), "no parcel");
    let panicking = import.map_payload("pack", |_| panic!("a slip"));
    assert_refused(&panicking.await.unwrap(), "a slip");

    let form = Form::new().with_checkpointer(Memory::new());
    let import = theirs.threads_into(&form, only("question"));
    let wrong_answer = import.clone().question::<AskAge>("ask");
    assert_refused(&wrong_answer.await.unwrap(), "use `map_answer`");
    let wrong_question = import.clone().question::<AskText>("ask");
    assert_refused(&wrong_question.await.unwrap(), "use `map_question`");

    let import = import
        .question::<AskText>("ask")
        .question::<AskAge>("ask")
        .map_answer("ask", |name| {
            Ok(json!(name.as_str().map(str::to_uppercase)))
        })
        .map_question("ask", |_| Ok(json!({ "field": "age", "of": "ADA" })));
    assert_imported(&import.await.unwrap());
    let thread = form.thread("question");
    let asked = thread.state().await.unwrap().question::<AskAge>().unwrap();
    assert_eq!(
        thread
            .answer(asked.answer(36))
            .await
            .unwrap()
            .done()
            .unwrap()
            .log[2],
        "ADA is 36"
    );
}

#[tokio::test]
async fn threads_are_chosen_by_metadata_and_get_ids_and_metadata_while_progress_is_shown() {
    let source = Source::ten_threads();
    let app = Post::new()
        .with_checkpointer(Memory::new())
        .with_name("post");
    let progress = Arc::new(Mutex::new(Vec::new()));
    let shown = progress.clone();
    let import = source
        .open()
        .await
        .threads_into(&app, |thread| thread.metadata().contains_key("user"))
        .map_id(|thread| format!("old/{}", thread.id()))
        .thread_metadata(|thread| [("user", thread.metadata()["user"].clone())])
        .on_progress(move |so_far| {
            shown
                .lock()
                .unwrap()
                .push((so_far.visited(), so_far.total()))
        });
    assert_imported(&import.await.unwrap());
    assert_eq!(
        *progress.lock().unwrap(),
        Vec::from_iter((1..=10).map(|visited| (visited, 10)))
    );
    let hers = app.threads().metadata("user", "ada").await.unwrap();
    assert_eq!(
        Vec::from_iter(hers.iter().map(|thread| thread.id())),
        ["old/breakpoint"]
    );
}

#[tokio::test]
async fn items_are_mapped_and_neither_an_expired_nor_a_damaged_one_ends_the_pass() {
    let source = Source::ten_threads();
    source.change(
        "UPDATE store SET expires_at = '2020-01-01 00:00:00.417246+00:00' WHERE key = 'quote';
         INSERT INTO store (prefix, key, value) VALUES ('a', 'broken', '{');
         WITH RECURSIVE numbers(n) AS (SELECT 1 UNION SELECT n + 1 FROM numbers WHERE n < 40)
         INSERT INTO store (prefix, key, value) SELECT 'many', n, '{}' FROM numbers",
    );
    let store = StoreHandle::new(Memory::new());
    let import = source
        .open()
        .await
        .items_into(&store)
        .map(|mut item: SourceItem| {
            item.namespace.insert(0, "old".into());
            (item.key != "profile").then_some(item)
        });
    assert_eq!(
        counts([&import.clone().dry_run().await.unwrap()]),
        [41, 0, 1]
    );
    assert_eq!(store.search(Namespace::root()).await.unwrap(), []);
    let report = import.await.unwrap();
    assert_eq!(counts([&report]), [41, 0, 1]);
    assert_eq!(
        (report.visited(), report.problems()[0].subject()),
        (44, "a/broken")
    );
    assert!(
        store
            .item(["old", "users", "ada", "notes"], "a.b/c")
            .await
            .unwrap()
            .is_some()
    );
    assert_eq!(store.search(["old", "cache"]).await.unwrap(), []);
}

#[tokio::test]
async fn an_option_about_what_the_graph_lacks_is_an_error() {
    let source = Source::ten_threads();
    let app = Nested::new(Child::new()).with_checkpointer(Memory::new());
    let import = source.open().await.threads_into(&app, only("subgraph"));
    let import = import.question::<AskText>("confirm");
    for (slip, name) in [
        (import.clone().map_field("lgo", Ok), "field \"lgo\""),
        (import.clone().rename_field("old", "lgo"), "field \"lgo\""),
        (import.clone().map_answer("confrim", Ok), "node \"confrim\""),
        (import.clone().rename_node("old", "chlid"), "node \"chlid\""),
    ] {
        let error = slip.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidImport);
        assert!(error.to_string().contains(name), "{error}");
    }
    assert_eq!(app.threads().await.unwrap(), []);
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct Name {
    first: Option<String>,
}

#[derive(GraphState, Clone, Default)]
struct Signed {
    #[reducer(append)]
    log: Vec<String>,
    note: Option<Name>,
}

fn sign(_: &Signed) {}

graph! {
    Signing<Signed> {
        nodes { draft = sign, send = sign }
        START -> draft -> send -> END;
    }
}

#[tokio::test]
async fn a_key_inside_a_field_is_not_dropped_and_equal_causes_share_a_line() {
    let source = Source::ten_threads();
    let app = Signing::new().with_checkpointer(Memory::new());
    let both = |thread: &SourceThread| ["breakpoint", "fork"].contains(&thread.id());
    let import = source.open().await.threads_into(&app, both);
    let import = import.map_field("note", |note| Ok(json!({ "first": note, "last": "L" })));
    let report = import.await.unwrap();
    assert_eq!(report.problems().len(), 2);
    let shown = report.to_string();
    assert!(shown.contains("no place for `note.last`"), "{shown}");
    assert!(
        shown.ends_with("(and 1 more)") && shown.lines().count() == 2,
        "{shown}"
    );
}
