//! Runs that Temporal's schedules begin.

use std::time::Duration;

use serde_json::json;
use stategraph_temporal::{ErrorKind, Schedule};

use crate::rig::{Rig, until};

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test]
async fn each_tick_queues_one_run_until_the_schedule_is_replaced_or_removed() {
    let rig = Rig::new().await;
    let _workers = [rig.start("threads"), rig.start("threads")];
    let app = rig.app.json();
    let ticks = |text: &str| {
        let schedule = Schedule::every(SECOND).thread(&rig.name);
        schedule
            .input(json!({"inputs": [text]}))
            .metadata("by", "clock")
    };
    rig.temporal
        .schedule(&app, "beat", ticks("old"))
        .await
        .unwrap();
    until(async || rig.state().await.filed >= 2).await;
    rig.temporal
        .schedule(&app, "beat", ticks("new"))
        .await
        .unwrap();
    until(async || rig.state().await.inputs.contains(&"new".into())).await;

    assert!(rig.temporal.unschedule(&app, "beat").await.unwrap());
    assert!(!rig.temporal.unschedule(&app, "beat").await.unwrap());
    for run in rig.thread().runs().await.unwrap() {
        assert!(
            run.id().starts_with("beat-20") && run.id().ends_with('Z'),
            "{}",
            run.id()
        );
        assert_eq!(run.metadata()["by"], "clock");
    }
}

#[tokio::test]
async fn without_a_thread_each_tick_has_its_own() {
    let rig = Rig::new().await;
    let _worker = rig.start("threads");
    let app = rig.app.json();
    let yearly = Schedule::cron("30 9 1 1 *").time_zone("Europe/Oslo");
    rig.temporal
        .schedule(&app, &rig.name, yearly)
        .await
        .unwrap();
    rig.temporal
        .schedule(&app, &rig.name, Schedule::every(SECOND))
        .await
        .unwrap();
    rig.until_printed("file", 2).await;
    rig.temporal.unschedule(&app, &rig.name).await.unwrap();
    assert!(rig.app.threads().await.unwrap().len() >= 2);
}

#[tokio::test]
async fn a_schedule_that_cannot_be_used_is_refused_and_leaves_nothing() {
    let rig = Rig::new().await;
    let app = rig.app.json();
    for (id, schedule) in [
        ("a", Schedule::cron("61 * * * *")),
        ("a", Schedule::cron("")),
        ("a", Schedule::cron("0 9 * * *").time_zone("Middle/Earth")),
        ("a", Schedule::every(Duration::ZERO)),
        ("a", Schedule::every(SECOND).input(json!({"sum": "many"}))),
        ("a", Schedule::every(SECOND).thread("")),
        ("", Schedule::every(SECOND)),
    ] {
        let shown = format!("{schedule:?}");
        let error = rig
            .temporal
            .schedule(&app, id, schedule)
            .await
            .expect_err(&shown);
        assert_eq!(error.kind(), ErrorKind::InvalidSetting, "{error}");
    }
    assert!(!rig.temporal.unschedule(&app, "a").await.unwrap());
}
