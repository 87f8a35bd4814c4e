//! Temporal itself is killed.

use std::time::Duration;

use fleet::{Job, Order};
use stategraph::RunStatus;

use crate::rig::{OwnTemporal, Rig, done, until};

async fn all_work_outlasts_a_restart(loses_data: bool) {
    let mut temporal = OwnTemporal::new().await;
    let rig = Rig::on(&temporal.url, false).await;
    let _processes = [rig.start("threads"), rig.start("tasks")];
    let post = async |what: &str, order| {
        rig.post_to(&format!("{}-{what}", rig.name), what, order)
            .await
    };
    let sleeper = post("sleeper", Order::Sleep(Duration::from_secs(6))).await;
    until(async || sleeper.status().await.unwrap() == RunStatus::Sleeping).await;
    let running = post("running", Order::Hold).await;
    let remote = post("remote", Order::Remote(vec![Job::Hold])).await;
    rig.until_printed("job", 1).await;
    rig.until_printed("work", 3).await;

    temporal.kill().await;
    let meanwhile = post("meanwhile", Order::Nothing).await;
    rig.open_gate();
    // A run that has begun does not need Temporal.
    assert_eq!(done(&running).await.filed, 1);
    if loses_data {
        temporal.lose_data();
    }
    temporal.start().await;

    for run in [&sleeper, &remote, &meanwhile] {
        let desk = done(run).await;
        assert_eq!((desk.inputs.len(), desk.filed), (1, 1));
    }
    assert_eq!(rig.printed("worked").len(), 4);
}

#[tokio::test]
async fn runs_timers_and_tasks_outlast_a_restart_of_temporal() {
    all_work_outlasts_a_restart(false).await;
}

#[tokio::test]
async fn they_outlast_a_temporal_that_has_lost_its_data() {
    all_work_outlasts_a_restart(true).await;
}

#[tokio::test]
async fn workers_shut_down_while_temporal_is_down() {
    let mut temporal = OwnTemporal::new().await;
    let rig = Rig::on(&temporal.url, false).await;
    let processes = [rig.start("threads"), rig.start("tasks")];
    rig.post("one", Order::Remote(vec![Job::Hold])).await;
    rig.until_printed("job", 1).await;
    temporal.kill().await;
    for process in &processes {
        process.signal("TERM").await;
    }
    for process in processes {
        assert!(process.exit().await.success());
    }
}
