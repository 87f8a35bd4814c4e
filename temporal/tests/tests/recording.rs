//! Writes the histories that `src/threads/replays.rs` replays. Once they are released they are never
//! written again, and a change to a workflow adds new ones.
//!
//! ```sh
//! .ci/temporal --ignored recording
//! ```

use std::{fs, time::Duration};

use fleet::Order;
use stategraph_temporal::Schedule;
use temporalio_common::protos::temporal::api::{
    enums::v1::EventType,
    history::v1::{History, HistoryEvent},
};

use crate::rig::{HOUR, Rig, done, until};

fn write(name: &str, events: Vec<HistoryEvent>) {
    let json = serde_json::to_vec(&History { events }).unwrap();
    fs::write(format!("fixtures/{name}.json"), json).unwrap();
}

#[tokio::test]
#[ignore = "it overwrites the fixtures"]
async fn write_the_histories() {
    let rig = Rig::new().await;
    let _worker = rig.start("threads");
    let long = rig.post("one", Order::Sleep(HOUR)).await;
    until(async || rig.history_has(EventType::TimerStarted).await).await;
    let short = rig.post("two", Order::Sleep(Duration::from_secs(3))).await;
    long.cancel().await.unwrap();
    done(&short).await;
    rig.until_mailbox_closes().await;
    assert!(rig.history_has(EventType::TimerFired).await);
    write("timers", rig.history().await);

    rig.post("held", Order::Hold).await;
    while rig.continued_from().await.is_none() {
        rig.post("more", Order::Nothing).await;
    }
    let mailbox = format!("stategraph-thread/{0}/{0}", rig.name);
    let earlier = rig.continued_from().await.unwrap();
    write("continued", rig.history_of(&mailbox, &earlier).await);

    let app = rig.app.json();
    let thread = rig.app.thread(format!("{}-ticks", rig.name));
    let ticks = Schedule::every(Duration::from_secs(1)).thread(thread.id());
    rig.temporal.schedule(&app, "beat", ticks).await.unwrap();
    until(async || thread.runs().await.unwrap().len() >= 2).await;
    let first = thread.runs().await.unwrap().pop().unwrap();
    let tick = format!("stategraph-schedule/{}/{}", rig.name, first.id());
    write("tick", rig.history_of(&tick, "").await);
}
