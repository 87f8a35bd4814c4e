//! Workers of the graph that are killed, frozen or shut down.

use std::time::Duration;

use fleet::{Desk, OfficeNode, Order};
use stategraph::RunStatus;
use temporalio_common::protos::temporal::api::enums::v1::EventType;

use crate::rig::{Rig, done, outcome, until};

#[tokio::test]
async fn a_worker_that_is_killed_in_a_node_is_replaced_and_the_input_applies_once() {
    let rig = Rig::new().await;
    let first = rig.start("threads");
    let run = rig.post("one", Order::Hold).await;
    rig.until_printed("work", 1).await;
    first.kill().await;

    rig.open_gate();
    let _second = rig.start("threads");
    let desk = done(&run).await;
    assert_eq!((desk.inputs, desk.filed), (vec!["one".to_owned()], 1));
    assert_eq!(rig.printed("work").len(), 2);
}

#[tokio::test]
async fn a_worker_that_freezes_in_a_node_stores_nothing_when_it_wakes() {
    let rig = Rig::new().await;
    let frozen = rig.start("threads one-thread");
    let run = rig.post("one", Order::Hold).await;
    rig.until_printed("work", 1).await;
    frozen.signal("STOP").await;

    rig.open_gate();
    let second = rig.start("threads");
    assert_eq!(done(&run).await.filed, 1);
    second.kill().await;
    frozen.signal("CONT").await;

    // With its one slot, it can run this only once its stale turn has ended.
    let desk = done(&rig.post("two", Order::Nothing).await).await;
    assert_eq!(desk.inputs, ["one", "two"]);
    assert_eq!(desk.filed, 2);
}

#[tokio::test]
async fn a_worker_that_freezes_before_it_claims_does_not_apply_the_input_again() {
    let rig = Rig::new().await;
    let frozen = rig.start("threads one-thread stall-before-claim");
    let run = rig.post("one", Order::Nothing).await;
    rig.until_printed("stalled", 1).await;
    frozen.signal("STOP").await;

    let second = rig.start("threads");
    assert_eq!(done(&run).await.inputs, ["one"]);
    second.kill().await;
    rig.open_gate();
    frozen.signal("CONT").await;

    let desk = done(&rig.post("two", Order::Nothing).await).await;
    assert_eq!(desk.inputs, ["one", "two"]);
    assert_eq!(desk.filed, 2);
}

#[tokio::test]
async fn a_worker_that_dies_at_a_breakpoint_before_it_reports_leaves_the_thread_paused() {
    let rig = Rig::new().await;
    let dying = rig.start("threads die-after-run");
    let call = rig.thread().invoke(Desk::update());
    let run = call
        .interrupt_before(OfficeNode::File)
        .enqueue()
        .await
        .unwrap();
    assert_eq!(dying.exit().await.code(), Some(3));
    assert!(!rig.history_has(EventType::ActivityTaskCompleted).await);

    let _second = rig.start("threads");
    rig.until_mailbox_closes().await;
    assert!(outcome(&run).await.unwrap().paused().is_some());
    assert_eq!(rig.state().await.filed, 0);

    let resumed = rig.thread().resume().enqueue().await.unwrap();
    assert_eq!(done(&resumed).await.filed, 1);
}

#[tokio::test]
async fn a_sleep_outlasts_its_worker_and_fires_once() {
    let rig = Rig::new().await;
    let first = rig.start("threads");
    let run = rig.post("one", Order::Sleep(Duration::from_secs(5))).await;
    until(async || rig.history_has(EventType::TimerStarted).await).await;
    first.kill().await;
    assert_eq!(run.status().await.unwrap(), RunStatus::Sleeping);

    let _others = [rig.start("threads"), rig.start("threads")];
    assert_eq!(done(&run).await.filed, 1);
    rig.until_mailbox_closes().await;
    assert!(rig.history_has(EventType::TimerFired).await);
    assert_eq!(rig.printed("worked").len(), 1);
}

#[tokio::test]
async fn a_worker_that_is_shut_down_hands_its_run_over() {
    let rig = Rig::new().await;
    let first = rig.start("threads");
    let run = rig.post("one", Order::Hold).await;
    rig.until_printed("work", 1).await;
    first.signal("TERM").await;
    assert!(first.exit().await.success());
    // It has reported, so Temporal need not wait for a heartbeat in vain.
    assert!(rig.history_has(EventType::ActivityTaskCompleted).await);

    rig.open_gate();
    let _second = rig.start("threads");
    assert_eq!(done(&run).await.inputs, ["one"]);
}
