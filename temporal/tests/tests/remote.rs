//! Remote tasks, and what goes through the store.

use std::{collections::HashSet, time::Duration};

use fleet::{Desk, Job, Order};
use stategraph_temporal::ErrorKind;
use tokio::time::sleep;

use crate::rig::{OwnTemporal, Rig, done, outcome, until};

fn sum_of_squares(count: u64) -> u64 {
    (1..=count).map(|n| n * n).sum()
}

/// The message of the error that these jobs fail their run with.
async fn failure(rig: &Rig, order: Order) -> String {
    let run = rig.post("one", order).await;
    format!("{:#}", outcome(&run).await.unwrap_err())
}

async fn results(rig: &Rig, jobs: impl Into<Vec<Job>>) -> Vec<String> {
    rig.open_gate();
    let before = rig.state().await.results.len();
    let run = rig.post("one", Order::Remote(jobs.into())).await;
    done(&run).await.results.split_off(before)
}

#[tokio::test]
async fn a_fan_out_whose_coordinator_is_killed_runs_no_task_twice() {
    let rig = Rig::new().await;
    let workers = [rig.start("tasks"), rig.start("tasks")];
    let coordinator = rig.start("threads");
    let run = rig.post("one", Order::Squares(300)).await;
    rig.until_printed("job", 100).await;
    coordinator.kill().await;

    let _second = rig.start("threads");
    assert_eq!(done(&run).await.sum, sum_of_squares(300));
    let begun = rig.printed("job");
    assert_eq!(begun.len(), 300);
    assert_eq!(HashSet::<_>::from_iter(begun).len(), 300);
    assert!(
        workers
            .iter()
            .all(|worker| !worker.printed("job").is_empty())
    );
    assert!(rig.history().await.len() < 100);
}

#[tokio::test]
async fn the_task_of_a_worker_that_is_killed_or_shut_down_goes_to_another() {
    let rig = Rig::new().await;
    let _coordinator = rig.start("threads");
    let killed = rig.start("tasks");
    let run = rig.post("one", Order::Remote(vec![Job::Hold])).await;
    rig.until_printed("job", 1).await;
    killed.kill().await;

    let shut_down = rig.start("tasks");
    rig.until_printed("job", 2).await;
    shut_down.signal("TERM").await;
    assert!(shut_down.exit().await.success());

    rig.open_gate();
    let _last = rig.start("tasks");
    assert_eq!(done(&run).await.results, ["held"]);
    assert_eq!(HashSet::<_>::from_iter(rig.printed("job")).len(), 1);
}

#[tokio::test]
async fn a_resumed_node_finds_its_finished_tasks_and_equal_calls_are_two_tasks() {
    let rig = Rig::new().await;
    let _processes = [rig.start("threads"), rig.start("tasks")];
    let jobs = vec![Job::Identify, Job::Identify];
    let run = rig.post("one", Order::Remote(jobs)).await;
    rig.until_printed("gathered", 1).await;
    run.cancel().await.unwrap();

    rig.open_gate();
    let ids = done(&rig.thread().resume().enqueue().await.unwrap())
        .await
        .results;
    assert_ne!(ids[0], ids[1]);
    assert_eq!(
        rig.printed("job"),
        [0, 1].map(|n| format!("job {}", ids[n]))
    );
}

#[tokio::test]
async fn attempts_are_bounded_and_the_last_error_reaches_the_node() {
    let rig = Rig::new().await;
    let _processes = [rig.start("threads"), rig.start("tasks")];
    let failing = |attempt| Job::FailBefore {
        attempt,
        error: "out of paper".into(),
    };
    assert_eq!(results(&rig, [failing(3)]).await, ["attempt 3"]);

    let error = failure(&rig, Order::Remote(vec![failing(4)])).await;
    assert!(
        error.contains("the task \"job\" failed: out of paper"),
        "{error}"
    );
    assert_eq!(rig.printed("job").len(), 6);

    let error = failure(&rig, Order::Stray).await;
    assert!(
        error.contains("no worker of the queue \"unserved\""),
        "{error}"
    );
}

#[tokio::test]
async fn no_more_tasks_are_in_flight_than_the_cap() {
    let rig = Rig::new().await;
    let _processes = [rig.start("threads three-in-flight"), rig.start("tasks")];
    let mut runs = Vec::new();
    for number in 0..6 {
        let thread = format!("{}-{number}", rig.name);
        runs.push(
            rig.post_to(&thread, "one", Order::Remote(vec![Job::Hold]))
                .await,
        );
    }
    rig.until_printed("work", 6).await;
    rig.until_printed("job", 3).await;
    // The worker has room for eight, and this gives a fourth the time to show.
    sleep(Duration::from_secs(1)).await;
    assert_eq!(rig.printed("job").len(), 3);

    rig.open_gate();
    for run in &runs {
        assert_eq!(done(run).await.results, ["held"]);
    }
}

#[tokio::test]
async fn a_payload_of_3_mb_fails_at_once_without_a_store_and_arrives_with_one() {
    let rig = Rig::new().await;
    let large = "\"é\\".repeat(750_000);
    let without_store = rig.start("threads");
    let error = failure(&rig, Order::Remote(vec![Job::Echo(large.clone())])).await;
    assert!(error.contains("Temporal::with_store"), "{error}");
    without_store.kill().await;

    let _processes = [rig.start("threads store"), rig.start("tasks store")];
    assert!(results(&rig, [Job::Echo(large.clone())]).await == [large]);
}

#[tokio::test]
async fn a_task_whose_result_has_expired_runs_again() {
    let rig = Rig::new().await;
    let _coordinator = rig.start("threads store");
    let forgetful = rig.start("tasks store short-ttl");
    let large = "x".repeat(300_000);
    let run = rig
        .post("one", Order::Remote(vec![Job::Echo(large.clone())]))
        .await;
    rig.until_printed("gathered", 1).await;
    run.cancel().await.unwrap();
    forgetful.signal("TERM").await;
    forgetful.exit().await;
    sleep(Duration::from_millis(1_100)).await;

    rig.open_gate();
    let worker = rig.start("tasks store");
    let resumed = rig.thread().resume().enqueue().await.unwrap();
    assert!(done(&resumed).await.results == [large]);
    assert_eq!(worker.printed("job").len(), 1);
}

#[tokio::test]
async fn under_encryption_temporal_stores_no_input_result_or_error() {
    let temporal = OwnTemporal::new().await;
    let rig = Rig::on(&temporal.url, true).await;
    let echo = || Job::Echo("secret input".into());

    let without_store = rig.start("threads encrypted");
    let error = failure(&rig, Order::Remote(vec![echo()])).await;
    assert!(error.contains("the thread is encrypted"), "{error}");
    without_store.signal("TERM").await;
    without_store.exit().await;

    let _processes = ["threads", "tasks"].map(|role| rig.start(&format!("{role} encrypted store")));
    assert_eq!(results(&rig, [echo()]).await, ["secret input"]);
    let panic = Job::Panic("secret panic".into());
    let error = failure(&rig, Order::Remote(vec![panic])).await;
    assert!(
        error.contains("its handler panicked: secret panic"),
        "{error}"
    );

    let schedule = stategraph_temporal::Schedule::every(Duration::from_secs(1))
        .thread(&rig.name)
        .input(serde_json::json!({"inputs": ["secret tick"], "order": "Nothing"}));
    rig.temporal
        .schedule(&rig.app.json(), "ticks", schedule)
        .await
        .unwrap();
    until(async || rig.state().await.inputs.contains(&"secret tick".into())).await;
    assert!(!temporal.has_stored("secret input"));
    assert!(!temporal.has_stored("secret panic"));
    assert!(!temporal.has_stored("secret tick"));

    // The same look finds what is not encrypted.
    let plain = Rig::on(&temporal.url, false).await;
    let _processes = [plain.start("threads"), plain.start("tasks")];
    results(&plain, [echo()]).await;
    assert!(temporal.has_stored("secret input"));
}

#[tokio::test]
async fn a_task_that_is_declared_with_other_types_says_so() {
    let rig = Rig::new().await;
    let _coordinator = rig.start("threads");
    let other =
        stategraph_temporal::RemoteTask::<u64, u64>::new("job").queue(rig.name.clone().leak());
    let worker = rig.temporal.task_worker().handle(other, async |n, _| Ok(n));
    let twice = worker.clone().handle(other, async |n, _| Ok(n));
    let refusal = twice.run_until(async {}).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidSetting);

    let order = Desk::update().order(Order::Remote(vec![Job::Identify]));
    let run = rig.thread().invoke(order).enqueue().await.unwrap();
    worker.run_until(outcome(&run)).await.unwrap();
    let error = run.wait().await.unwrap_err().to_string();
    assert!(error.contains("its input does not fit its type"), "{error}");
}

#[tokio::test]
async fn a_number_that_json_cannot_hold_is_refused_and_not_sent_as_none() {
    let rig = Rig::new().await;
    let _processes = [rig.start("threads"), rig.start("tasks")];
    assert_eq!(
        results(&rig, [Job::Measure(Some(0.1))]).await,
        ["Some(0.1)"]
    );
    let error = failure(&rig, Order::Remote(vec![Job::Measure(Some(f64::INFINITY))])).await;
    assert!(error.contains("infinite or NaN"), "{error}");
}

#[tokio::test]
async fn an_idle_worker_that_freezes_swallows_one_attempt_and_does_not_make_it_late() {
    let rig = Rig::new().await;
    let _coordinator = rig.start("threads");
    let frozen = rig.start("tasks");
    results(&rig, [Job::Identify]).await;
    sleep(Duration::from_millis(500)).await;
    frozen.signal("STOP").await;

    // It has three attempts, and says which one got through.
    let counted = Job::FailBefore {
        attempt: 0,
        error: String::new(),
    };
    let run = rig.post("two", Order::Remote(vec![counted])).await;
    rig.until_printed("work", 2).await;
    sleep(Duration::from_millis(500)).await;
    let _healthy = rig.start("tasks");
    assert_eq!(done(&run).await.results[1], "attempt 2");

    frozen.signal("CONT").await;
    sleep(Duration::from_secs(3)).await;
    assert_eq!(frozen.printed("job").len(), 1);
}
