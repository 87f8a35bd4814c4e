//! Names, metadata, and the lists of threads and runs.

use std::time::Duration;

use serde_json::{Value, json};
use stategraph::{RunStatus, ThreadList, prelude::*};

use super::shop::*;
use crate::rig::{Backend, on_backends};

on_backends!(all =>
    threads_are_found_by_metadata_graph_and_status,
    runs_are_listed_newest_first_in_pages,
    an_app_is_refused_on_another_apps_thread,
    a_copy_has_the_history_questions_metadata_and_timers,
    a_queued_run_keeps_other_apps_from_its_new_thread,
);
on_backends!(memory =>
    metadata_is_merged_while_a_call_runs,
    a_dropped_or_running_call_is_listed_by_its_status,
    a_thread_from_before_the_name_is_taken_by_a_call_or_adopted,
    input_at_an_earlier_checkpoint_starts_a_branch,
);

/// A key of metadata that has no list.
const UNLISTED: &str = "stategraph.about.user";

/// Reads the list whole, and checks that pages of each size give the same.
async fn ids(list: ThreadList) -> String {
    let whole = list.clone().await.unwrap();
    for size in 1..=3 {
        let mut paged = Vec::new();
        while let page = list
            .clone()
            .limit(size)
            .after(paged.last().map_or("", stategraph::ThreadInfo::cursor))
            .await
            .unwrap()
            && !page.is_empty()
        {
            assert!(page.len() <= size);
            paged.extend(page);
        }
        assert_eq!(paged, whole);
    }
    whole.iter().map(|thread| thread.id()).collect()
}

async fn threads_are_found_by_metadata_graph_and_status(backend: Backend) {
    for name in [Some("shop"), None] {
        let place = Place::new(backend).await;
        let app = name.map_or(place.app(), |name| place.app().with_name(name));
        let other = place.app().with_name("other").thread("x");
        other.set_metadata([("user", "ada")]).await.unwrap();
        let threads = [
            ("c", "ada", ""),
            ("a", "bob", "ask"),
            ("e", "ada", "ask"),
            ("b", "ada", "fail"),
            ("d", "bob", "sleep"),
            ("c", "ada", ""),
        ];
        for (id, user, job) in threads {
            // A database's clock has milliseconds.
            tokio::time::sleep(Duration::from_millis(3)).await;
            let metadata = [
                ("user", json!(user)),
                ("tags", json!({ "job": job })),
                (UNLISTED, json!(user)),
            ];
            app.thread(id).set_metadata(metadata).await.unwrap();
            _ = app.thread(id).invoke(order(id, job)).await;
        }
        // An app without a name lists the other app's thread too.
        let x = if name.is_some() { "" } else { "x" };
        let newest = || app.threads().newest_first();
        assert_eq!(ids(app.threads()).await, format!("abcde{x}"));
        assert_eq!(ids(newest()).await, format!("cdbea{x}"));
        assert_eq!(
            ids(app.threads().metadata("user", "ada")).await,
            format!("bce{x}")
        );
        assert_eq!(
            ids(newest().metadata("user", "ada")).await,
            format!("cbe{x}")
        );
        assert_eq!(ids(newest().status(Status::Waiting)).await, "ea");
        assert_eq!(ids(newest().status(Status::Failed)).await, "b");
        assert_eq!(ids(newest().status(Status::Paused)).await, "d");
        assert_eq!(
            ids(newest().metadata("user", "ada").status(Status::Waiting)).await,
            "e"
        );
        assert_eq!(
            ids(newest()
                .metadata("tags", json!({ "job": "ask" }))
                .metadata("user", "bob"))
            .await,
            "a"
        );
        assert_eq!(ids(newest().metadata("user", "eve")).await, "");
        assert_eq!(ids(newest().metadata(UNLISTED, "bob")).await, "da");
        assert_eq!(ids(app.threads().metadata(UNLISTED, "ada")).await, "bce");
        assert_eq!(ids(newest().app("other")).await, "x");
        assert_eq!(ids(newest().all_apps()).await, "cdbeax");

        let first = &app.threads().limit(1).await.unwrap()[0];
        assert_eq!(
            (first.app(), &first.metadata()["user"]),
            (name, &json!("bob"))
        );
        fails(
            newest().after("a").await,
            ErrorKind::InvalidOption,
            "pass `cursor()`",
        );
    }
}

async fn runs_are_listed_newest_first_in_pages(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    let runs = [
        ("a", "", RunStatus::Done),
        ("b", "sleep", RunStatus::Sleeping),
        ("a", "fail", RunStatus::Failed),
        ("c", "hang", RunStatus::Running),
        ("c", "", RunStatus::Queued),
        ("a", "ask", RunStatus::Paused),
    ];
    for (number, (thread, job, status)) in runs.into_iter().enumerate() {
        let call = place
            .thread(thread)
            .invoke(order("x", job))
            .call_id(number.to_string());
        until_status(&call.enqueue().await.unwrap(), status).await;
    }
    for (list, expected) in [
        (place.app().runs(), "543210"),
        (place.thread("a").runs(), "520"),
    ] {
        let mut cursor = String::new();
        let mut ids = String::new();
        while let page = list.clone().limit(2).after(&cursor).await.unwrap()
            && let Some(last) = page.last()
        {
            cursor = last.cursor().to_owned();
            ids.extend(page.iter().map(|run| run.id()));
        }
        assert_eq!(ids, expected);
    }
    for (number, (_, _, status)) in runs.into_iter().enumerate() {
        let found = place.app().runs().status(status).await.unwrap();
        assert!(
            found.iter().map(|run| run.id()).eq([number.to_string()]),
            "{found:?}"
        );
    }
    let mut json = json!(place.thread("a").run("2").info().await.unwrap());
    for time in ["created_ms", "ended_ms"] {
        assert!(json.as_object_mut().unwrap().remove(time).unwrap().is_u64());
    }
    let expected = json!({
        "id": "2", "thread": "a", "app": "Shop", "kind": "input", "status": "failed",
        "metadata": {}, "error": "node `work`: out of stock",
    });
    assert_eq!(json, expected);
    place.gate.let_pass(1);
}

async fn an_app_is_refused_on_another_apps_thread(backend: Backend) {
    let place = Place::new(backend).await;
    let own = place.app().with_name("shop").thread("t");
    let pause = own
        .invoke(order("a", "ask"))
        .await
        .unwrap()
        .paused()
        .unwrap();
    let answer = pause.question::<AskText>().unwrap().answer("red".into());
    let forked = own.fork(pause.id(), "fork").await.unwrap();
    assert!(pause.metadata().is_empty() && forked.state().await.unwrap().metadata().is_empty());

    let named = place.app().with_name("bank");
    for (other, id) in [(&named, "t"), (&named, "fork"), (&place.app(), "t")] {
        let thread = other.thread(id);
        for refused in [
            thread.answer(answer.clone()).await.map(drop),
            thread.invoke(order("b", "")).await.map(drop),
            thread.invoke(order("b", "")).enqueue().await.map(drop),
            thread.update(order("b", "")).await.map(drop),
            thread.state().await.map(drop),
            thread.history().await.map(drop),
            thread.metadata().await.map(drop),
            thread.set_metadata([("user", "eve")]).await.map(drop),
            thread.copy("stolen").await.map(drop),
            thread.prune(1).await.map(drop),
            thread.adopt().await,
        ] {
            fails(refused, ErrorKind::WrongApp, "belongs to the app \"shop\"");
        }
        assert_eq!(other.check_threads().await.unwrap().visited(), 0);
        assert_eq!(other.prune(1).await.unwrap().visited(), 0);
    }
    fails(
        named.thread("t").delete().await,
        ErrorKind::WrongApp,
        "this one is named \"bank\"",
    );
    assert_eq!(
        named
            .threads()
            .expire(Duration::ZERO)
            .await
            .unwrap()
            .visited(),
        0
    );
    assert_eq!(
        own.answer(answer).await.unwrap().values().log,
        ["a", "red", "shipped"]
    );
}

async fn a_copy_has_the_history_questions_metadata_and_timers(backend: Backend) {
    let place = Place::new(backend).await;
    let app = place.app().with_name("shop");
    let thread = app.thread("t");
    thread.set_metadata([("user", "ada")]).await.unwrap();
    thread.invoke(order("a", "")).await.unwrap().done().unwrap();
    let pause = thread
        .invoke(order("b", "ask"))
        .call_id("one")
        .await
        .unwrap()
        .paused()
        .unwrap();
    let delayed = thread
        .invoke(order("c", ""))
        .enqueue()
        .delay(9 * HOUR)
        .await
        .unwrap();

    let copy = thread.copy("copy").await.unwrap();
    let history = async |thread: &ShopThread| format!("{:?}", thread.history().await.unwrap());
    assert_eq!(history(&copy).await, history(&thread).await);
    assert_eq!(
        ids(app.threads().metadata("user", "ada").newest_first()).await,
        "copyt"
    );
    assert!(copy.run(delayed.id()).status().await.is_err());
    fails(
        thread.copy("copy").await,
        ErrorKind::ThreadExists,
        "copy into a new id",
    );
    fails(
        app.thread("none").copy("other").await,
        ErrorKind::UnknownThread,
        "check the id",
    );

    let answer = pause.question::<AskText>().unwrap().answer("red".into());
    thread.answer(answer).await.unwrap().done().unwrap();
    place.clock.advance(HOUR);
    let _worker = Working::start(app.worker());
    until(async || log(&copy).await == "a shipped b no answer shipped").await;
    assert_eq!(log(&thread).await, "a shipped b red shipped");
}

async fn metadata_is_merged_while_a_call_runs(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.app().with_name("shop").thread("t");
    assert!(thread.metadata().await.unwrap().is_empty());
    thread
        .set_metadata([("user", "ada"), ("title", "New chat")])
        .await
        .unwrap();
    let call = tokio::spawn(thread.invoke(order("a", "hang")));
    place.gate.until_begun(1).await;
    let merged = thread
        .set_metadata([("title", Value::Null), ("stars", json!(3))])
        .await
        .unwrap();
    assert_eq!(json!(merged), json!({ "user": "ada", "stars": 3 }));
    place.gate.let_pass(1);
    call.await.unwrap().unwrap().done().unwrap();
    assert_eq!(thread.metadata().await.unwrap(), merged);
    assert_eq!(
        ids(place.app().threads().metadata("title", "New chat")).await,
        ""
    );
}

async fn a_dropped_or_running_call_is_listed_by_its_status(backend: Backend) {
    let place = Place::new(backend).await;
    let app = place.app().with_name("shop");
    let with = async |status| ids(app.threads().newest_first().status(status)).await;
    let thread = app.thread("t");
    thread.invoke(order("a", "")).await.unwrap().done().unwrap();
    let call = tokio::spawn(thread.invoke(order("b", "hang")));
    place.gate.until_begun(1).await;
    assert_eq!(
        [with(Status::Running).await, with(Status::Done).await],
        ["t", ""]
    );
    call.abort();
    until(async || thread.status().await.unwrap() == Some(Status::Paused)).await;
    assert_eq!(
        [with(Status::Paused).await, with(Status::Done).await],
        ["t", ""]
    );
}

async fn a_thread_from_before_the_name_is_taken_by_a_call_or_adopted(backend: Backend) {
    let place = Place::new(backend).await;
    for id in ["a", "b", "c"] {
        place
            .thread(id)
            .invoke(order(id, "sleep"))
            .await
            .unwrap()
            .paused()
            .unwrap();
    }
    let app = place.app().with_name("shop");
    assert_eq!(ids(app.threads()).await, "");
    app.thread("a").resume().await.unwrap().paused().unwrap();
    app.thread("b").adopt().await.unwrap();
    assert_eq!(
        ids(app.threads().newest_first().status(Status::Paused)).await,
        "ab"
    );

    place.clock.advance(HOUR);
    let _worker = Working::start(app.worker());
    until(async || app.threads().status(Status::Done).await.unwrap().len() == 2).await;
    assert_eq!(log(&place.thread("c")).await, "c");
}

async fn input_at_an_earlier_checkpoint_starts_a_branch(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("t");
    thread.invoke(order("a", "")).await.unwrap().done().unwrap();
    let after_a = thread.state().await.unwrap().id();
    thread
        .invoke(order("b", "ask"))
        .await
        .unwrap()
        .paused()
        .unwrap();

    let edited = thread.invoke(order("c", "")).at(after_a).await.unwrap();
    assert_eq!(edited.values().log.join(" "), "a shipped c shipped");
    assert_eq!(edited.dropped_questions().len(), 1);
    let history = thread.history().await.unwrap();
    let children = history
        .iter()
        .filter(|snapshot| snapshot.parent() == Some(after_a));
    assert_eq!(children.count(), 2);
    assert_eq!(log(&place.thread("t")).await, "a shipped c shipped");

    let unknown = thread
        .invoke(order("d", ""))
        .at("999".parse().unwrap())
        .await;
    fails(unknown, ErrorKind::UnknownCheckpoint, "no checkpoint 999");
    fails(
        thread.resume().at(after_a).await,
        ErrorKind::InvalidOption,
        "use `replay`",
    );
}

async fn a_queued_run_keeps_other_apps_from_its_new_thread(backend: Backend) {
    let place = Place::new(backend).await;
    enqueue(&place.app().with_name("shop").thread("t"), "a", "").await;
    let other = place.app().with_name("other").thread("t");
    let call = || other.invoke(order("b", ""));
    fails(call().enqueue().await, ErrorKind::WrongApp, "\"shop\"");
    fails(call().await, ErrorKind::WrongApp, "\"shop\"");
}
