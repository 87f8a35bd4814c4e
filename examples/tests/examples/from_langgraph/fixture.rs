//! The ten threads and the items, beside what LangGraph itself says of them.

use std::{
    env, fs,
    hash::{BuildHasher, RandomState},
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};
use stategraph::{
    Database, Status,
    from_langgraph::LangGraphDb,
    json::{Directory, HistoryQuery, JsonApp, Snapshot},
    prelude::*,
};
use stategraph_examples::ported;

use super::{Source, assert_imported, counts, fixture, import_all, memory, only, resume};
use crate::process::run;

const BINARY: &str = env!("CARGO_BIN_EXE_from_langgraph");

/// Whether `ours` has all that `theirs` has. A field that LangGraph never wrote has its default here.
fn holds(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Object(_), Value::Object(theirs)) => {
            theirs.iter().all(|(key, value)| holds(&ours[key], value))
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len()
                && ours
                    .iter()
                    .zip(theirs)
                    .all(|(ours, theirs)| holds(ours, theirs))
        }
        _ => ours == theirs,
    }
}

#[track_caller]
fn assert_values(ours: &Snapshot, theirs: &Value) {
    let ours = Value::from(ours.values.clone());
    assert!(holds(&ours, theirs), "{ours:#} lacks some of {theirs:#}");
    let is_default = |value: &Value| [json!(""), json!([])].contains(value);
    for (field, value) in ours.as_object().unwrap() {
        assert!(
            theirs.get(field).is_some() || is_default(value),
            "{field} is {value}"
        );
    }
}

fn next(snapshot: &Snapshot) -> Vec<&str> {
    let unfinished = snapshot.tasks.iter().filter(|task| !task.is_finished);
    let input = snapshot.is_before_input.then_some("__start__");
    let mut next = Vec::from_iter(unfinished.map(|task| task.node.as_str()).chain(input));
    next.sort_unstable();
    next
}

/// LangGraph's next nodes under our names. Our agent has one task for a reply's calls and their
/// approval, and none if the reply has no calls.
fn their_next<'a>(theirs: &'a Value, ours: &Snapshot) -> Vec<&'a str> {
    let names = theirs["next"].as_array().unwrap().iter();
    let mut names = Vec::from_iter(names.map(|name| name.as_str().unwrap()));
    names.sort_unstable();
    let last = ours
        .values
        .get("messages")
        .and_then(|all| all.as_array()?.last());
    match names[..] {
        ["HumanInTheLoopMiddleware.after_model"] if last.unwrap()["tool_calls"] == json!([]) => {
            vec![]
        }
        ["HumanInTheLoopMiddleware.after_model"] | ["tools", ..] => vec!["tools"],
        _ => names,
    }
}

fn assert_stands(ours: &Snapshot, theirs: &Value) {
    assert_values(ours, &theirs["values"]);
    assert_eq!(next(ours), their_next(theirs, ours));
    let questions = Vec::from_iter(ours.tasks.iter().flat_map(|task| &task.questions));
    let interrupts = theirs["interrupts"].as_array().unwrap();
    assert_eq!(questions.len(), interrupts.len());
    for (question, interrupt) in questions.iter().zip(interrupts) {
        let asked = question.to_json().unwrap();
        let request = &interrupt["action_requests"][0];
        match question.name() {
            AskText::NAME => assert_eq!(asked["text"], *interrupt),
            ToolApproval::NAME => assert_eq!(
                [&asked["name"], &asked["arguments"]],
                [&request["name"], &request["args"]]
            ),
            _ => assert_eq!(asked, *interrupt),
        }
    }
    for task in theirs["tasks"].as_array().unwrap() {
        let Some(own) = ours.tasks.iter().find(|own| own.node == task["node"]) else {
            continue;
        };
        assert_eq!(json!(own.error), task["error"]);
        assert_eq!(own.subgraph.is_some(), task["subgraph"].is_object());
        if let Some(inside) = &own.subgraph {
            assert_stands(inside, &task["subgraph"]);
        }
    }
}

async fn assert_history(app: &JsonApp, thread: &str, theirs: &Value) {
    let mut ours = app.history(thread, HistoryQuery::default()).await.unwrap();
    ours.reverse();
    assert_eq!(ours.len(), theirs["history_length"]);
    for (own, entry) in ours.iter().zip(theirs["history"].as_array().unwrap()) {
        let parent = ours.iter().position(|other| other.id == own.parent);
        let described =
            json!({ "step": own.step, "source": own.source, "parent": parent, "next": next(own) });
        let mut entry = entry.clone();
        entry["next"] = json!(their_next(&entry, own));
        assert_eq!(described, entry, "{thread}");
    }
}

/// Checks all that an import has stored in `ours`, and resumes each thread.
async fn assert_as_expected(theirs: &LangGraphDb, ours: &Database) {
    let mut expected: Value =
        serde_json::from_slice(&fs::read(fixture("expected.json")).unwrap()).unwrap();
    // LangChain's middleware keeps a note of its own, and our model leaves its replies' ids to chance.
    let approved = expected["threads"]["approval"]["resumed"]["values"]
        .as_object_mut()
        .unwrap();
    approved.remove("hitl_edited_tool_calls");
    approved["messages"][4]
        .as_object_mut()
        .unwrap()
        .remove("id");

    let apps = ported::imports(theirs, ours).unwrap();
    let threads = expected["threads"].as_object().unwrap();
    assert_eq!(threads.len(), 10);
    for (thread, theirs) in threads {
        println!("{thread}");
        let (app, _) = apps
            .iter()
            .find(|(app, _)| app.name() == theirs["graph"])
            .unwrap();
        let state = app.state(thread, None).await.unwrap();
        assert_stands(&state, theirs);
        assert_history(app, thread, theirs).await;

        let given = &theirs["resumed"]["answer"];
        let given = given.pointer("/decisions/0").unwrap_or(given);
        let questions = state.tasks.iter().flat_map(|task| &task.questions);
        let answers = questions.map(|question| Answer::json(question.id(), given.clone()));
        let ended = resume(app, thread, answers.collect()).await;
        assert_values(&ended, &theirs["resumed"]["values"]);
        assert!(ended.tasks.is_empty());
    }

    let store = StoreHandle::new(ours.clone());
    let mut items = store
        .search(stategraph::store::Namespace::root())
        .await
        .unwrap();
    items.sort_by_key(|item| item.namespace().labels().to_vec());
    let described = items.iter().map(|item| {
        json!({ "namespace": item.namespace().labels(), "key": item.key(), "value": item.value() })
    });
    assert_eq!(Value::from_iter(described), expected["items"]);
    let in_ninety_years = SystemTime::now() + Duration::from_hours(90 * 365 * 24);
    assert!(items[0].expires_at() > Some(in_ninety_years) && items[1].expires_at().is_none());
}

/// Runs the example, and then checks what it has stored.
async fn assert_the_example_imports(source: &str) {
    let folder = tempfile::tempdir().unwrap();
    let import = |flags: &[&str]| {
        run(
            BINARY,
            folder.path(),
            &[&[source, "ours.db"], flags].concat(),
            b"",
        )
        .printed()
    };
    let planned = import(&["--dry-run"]);
    assert!(
        planned.contains("threads of agent: 2 imported, 0 skipped, 0 failed"),
        "{planned}"
    );
    assert_eq!(import(&[]), planned);
    assert_eq!(
        import(&[]).matches(": 0 imported").count(),
        planned.lines().count()
    );

    let ours = Database::open(folder.path().join("ours.db").to_str().unwrap())
        .await
        .unwrap();
    assert_as_expected(&LangGraphDb::open(source).await.unwrap(), &ours).await;
}

#[tokio::test]
async fn from_sqlite_which_stays_as_it_was() {
    let source = Source::ten_threads();
    assert_the_example_imports(&source.path).await;
    assert!(fs::read(&source.path).unwrap() == fs::read(fixture("langgraph.sqlite")).unwrap());
}

#[tokio::test]
async fn from_an_older_sqlite_file_without_the_paths_of_tasks() {
    let source = Source::ten_threads();
    source.change("ALTER TABLE writes DROP COLUMN task_path");
    assert_the_example_imports(&source.path).await;
}

fn unique(prefix: &str) -> String {
    format!("{prefix}_{:016x}", RandomState::new().hash_one(()))
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn from_postgres() {
    let url = env::var("STATEGRAPH_POSTGRES_URL").unwrap();
    let (client, socket) = tokio_postgres::connect(&url, tokio_postgres::NoTls)
        .await
        .unwrap();
    tokio::spawn(socket);
    let schema = unique("langgraph");
    let dump = fs::read_to_string(fixture("langgraph.postgres.sql")).unwrap();
    let load = format!("CREATE SCHEMA {schema}; SET search_path = {schema}; {dump}");
    client.batch_execute(&load).await.unwrap();
    assert_the_example_imports(&format!("{url}?schema={schema}")).await;
}

#[tokio::test]
#[ignore = "needs the servers, and the features that the workspace turns on"]
async fn into_each_server() {
    let source = Source::ten_threads();
    let theirs = source.open().await;
    for server in ["POSTGRES", "MYSQL", "REDIS", "MONGODB"] {
        let url = env::var(format!("STATEGRAPH_{server}_URL")).unwrap();
        let ours = Database::options()
            .prefix(unique("imported"))
            .open(&url)
            .await
            .unwrap();
        assert_eq!(counts(&import_all(&theirs, &ours).await), [10, 0, 0]);
        assert_eq!(counts(&import_all(&theirs, &ours).await), [0, 10, 0]);
        assert_eq!(theirs.items_into(ours.clone()).await.unwrap().imported(), 3);
        assert_as_expected(&theirs, &ours).await;
    }
}

#[tokio::test]
async fn lists_find_the_threads_by_status_and_checkpoints_keep_their_metadata_and_times() {
    let source = Source::ten_threads();
    let theirs = source.open().await;
    let ours = memory().await;
    _ = import_all(&theirs, &ours).await;
    let mut waiting = Vec::new();
    for (app, _) in ported::imports(&theirs, &ours).unwrap() {
        let threads = Directory::new(ours.clone()).threads().app(app.name());
        let found = threads
            .status(Status::Waiting)
            .newest_first()
            .await
            .unwrap();
        waiting.extend(found.iter().map(|thread| thread.id().to_owned()));
    }
    assert_eq!(waiting, ["approval", "question", "subgraph", "fan"]);

    let (post, _) = ported::imports(&theirs, &ours).unwrap().remove(1);
    let state = post.state("breakpoint", None).await.unwrap();
    assert_eq!(Value::from(state.metadata), json!({ "user": "ada" }));
    let day = state
        .created_at
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap()
        .as_secs()
        / 86_400;
    assert_eq!(day, 20_813, "the fixture was written on 2026-12-26");
}

#[tokio::test]
async fn a_rejection_holds_although_the_agent_here_asks_for_no_approval() {
    let source = Source::ten_threads();
    let agent = create_agent(ported::agent::model());
    let agent = agent.tools(tools![ported::agent::weather, ported::agent::refund]);
    let agent = agent.build().unwrap().with_checkpointer(Memory::new());
    let import = source.open().await.threads_into(&agent, only("approval"));
    assert_imported(&import.await.unwrap());

    let thread = agent.thread("approval");
    let asked = thread.state().await.unwrap();
    let asked = asked.question::<ToolApproval>().unwrap();
    let outcome = thread.answer(asked.answer(Decision::reject("No."))).await;
    let chat = outcome.unwrap().done().unwrap();
    let refund = chat.messages[3].text();
    assert!(
        refund.contains("No.") && !refund.contains("paid"),
        "{refund}"
    );
}

/// Later releases read the stamp, to know what an earlier one has imported.
#[tokio::test]
async fn the_stamp_has_its_pinned_form() {
    let source = Source::ten_threads();
    let post = ported::graphs::Post::new().with_checkpointer(Memory::new());
    let import = source.open().await.threads_into(&post, only("breakpoint"));
    assert_imported(&import.await.unwrap());
    let history = post.thread("breakpoint").history().await.unwrap();
    let stamp = json!({
        "thread": "breakpoint",
        "fingerprint": "1f20108d-57c3-625a-8001-3e997386cb74 5 20",
        "records": 3,
    });
    assert_eq!(
        history.last().unwrap().metadata()["stategraph.langgraph"],
        stamp
    );
}
