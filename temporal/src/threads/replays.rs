//! Today's workflows must replay what earlier ones have left in Temporal. `tests/tests/recording.rs`
//! wrote these histories.

use std::fs;

use temporalio_client::WorkflowHistory;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use super::{mailbox::Mailbox, tick::Tick};

#[tokio::test]
async fn recorded_histories_replay() {
    let mut options = WorkflowReplayerOptions::new().build();
    options.register_workflow::<Mailbox>().unwrap();
    options.register_workflow::<Tick>().unwrap();
    let replayer = WorkflowReplayer::new(options).unwrap();
    for name in ["timers", "continued", "tick"] {
        let json = fs::read(format!("tests/fixtures/{name}.json")).unwrap();
        let history = WorkflowHistory::from_json(&json).unwrap();
        replayer.replay_workflow(history).await.expect(name);
    }
}
