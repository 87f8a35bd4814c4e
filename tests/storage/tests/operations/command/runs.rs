//! The command's view of runs, timers and metadata.

use std::time::Duration;

use serde_json::json;
use stategraph::{RunStatus, prelude::*};

use super::Command;
use crate::{
    rig::{Backend, on_backends},
    runs::shop::*,
};

on_backends!(durable => it_lists_and_cancels_runs_and_shows_timers_and_metadata);
on_backends!(sqlite => it_deletes_a_thread_that_has_only_a_queued_run);

async fn it_lists_and_cancels_runs_and_shows_timers_and_metadata(backend: Backend) {
    let place = Place::new(backend).await;
    let app = place.app().with_name("shop");
    let _worker = Working::start(app.worker());
    for (id, job, status) in [
        ("a", "ask", RunStatus::Paused),
        ("b", "sleep", RunStatus::Sleeping),
        ("c", "hang", RunStatus::Running),
    ] {
        app.thread(id).set_metadata([("job", job)]).await.unwrap();
        let call = app.thread(id).invoke(order(id, job)).call_id(job);
        until_status(&call.enqueue().await.unwrap(), status).await;
    }
    let command = Command::on(&place.site);
    let runs = command.run(&["runs", "--json"]).json();
    assert!(
        runs.iter()
            .map(|run| &run["status"])
            .eq(["running", "sleeping", "paused"])
    );
    assert_eq!(
        (&runs[1]["run"], &runs[1]["app"]),
        (&json!("sleep"), &json!("shop"))
    );
    assert_eq!(
        command
            .run(&["runs", "--json", "--status", "sleeping"])
            .json(),
        runs[1..2]
    );
    assert_eq!(command.run(&["runs", "--json", "c"]).json(), runs[..1]);
    assert_eq!(
        command
            .run(&["runs", "--limit", "2"])
            .succeeds()
            .lines()
            .count(),
        3
    );
    assert!(
        command
            .run(&["runs", "--json", "--app", "other"])
            .json()
            .is_empty()
    );

    let asking = command.run(&["show", "a", "--json"]).json().remove(0);
    assert_eq!(
        asking["timers"][0]["question"],
        asking["questions"][0]["id"]
    );
    assert_eq!(asking["thread_metadata"], json!({ "job": "ask" }));
    assert_eq!(asking["metadata"], json!({}));
    let sleeping = command.run(&["show", "b"]).succeeds();
    let due = runs[1]["due_at"].as_str().unwrap();
    assert!(
        sleeping.contains(&format!("{due}: the end of a sleep in work")),
        "{sleeping}"
    );
    assert!(
        sleeping.contains("App: shop") && !sleeping.contains("question"),
        "{sleeping}"
    );
    let listed = command
        .run(&["list", "--json", "--app", "shop", "--metadata", "job=sleep"])
        .json();
    assert!(listed.iter().map(|thread| &thread["thread"]).eq(["b"]));

    // Expiry spares all three, and this process's worker hears of a cancellation from that one.
    tokio::time::sleep(Duration::from_millis(5)).await;
    let spared = command
        .run(&["delete", "--idle", "0s", "--yes", "--json"])
        .json();
    assert_eq!(spared, [json!({ "deleted": 0, "skipped": 3, "failed": 0 })]);
    let cancelled = command.run(&["cancel", "c", "hang"]).succeeds();
    assert_eq!(cancelled, "The run \"hang\" is cancelled.\n");
    until(async || place.gate.waiting() == 0).await;

    command.run(&["cancel", "a", "ask"]).fails(4, "had ended");
    command
        .run(&["cancel", "a", "none"])
        .fails(3, "no run \"none\"");
    command
        .run(&["cancel", "b", "sleep", "--roll-back"])
        .fails(5, "--yes");
    command
        .run(&["cancel", "b", "sleep", "--roll-back", "--yes"])
        .succeeds();
    assert_eq!(log(&app.thread("b")).await, "");
    app.thread("a")
        .resume()
        .enqueue()
        .delay(HOUR)
        .await
        .unwrap();
    command.run(&["delete", "a", "--yes"]).succeeds();
    assert!(command.run(&["runs", "--json", "a"]).json().is_empty());
    assert_eq!(app.threads().status(Status::Waiting).await.unwrap(), []);
}

async fn it_deletes_a_thread_that_has_only_a_queued_run(backend: Backend) {
    let place = Place::new(backend).await;
    let run = enqueue(&place.thread("t"), "a", "").await;
    let command = Command::on(&place.site);
    command.run(&["delete", "t", "--yes"]).succeeds();
    fails(run.status().await, ErrorKind::UnknownRun, "no run");
}
