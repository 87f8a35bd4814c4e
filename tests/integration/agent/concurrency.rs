//! How many calls of a round run at once.

use std::sync::Arc;

use stategraph::{model::ScriptedModel, prelude::*};
use tokio::sync::Barrier;

use super::rig::*;

struct Meeting {
    blocking: std::sync::Barrier,
    waiting: Barrier,
}

/// Blocks until another call does too.
#[tool]
fn meet_blocking(runtime: ToolRuntime<(), Arc<Meeting>>) -> bool {
    runtime.context().blocking.wait().is_leader()
}

/// Waits until another call does too.
#[tool]
async fn meet(runtime: ToolRuntime<(), Arc<Meeting>>) -> bool {
    runtime.context().waiting.wait().await.is_leader()
}

/// On one runtime thread, so calls that ran in turn would never meet.
#[tokio::test]
async fn calls_run_side_by_side_even_if_they_block() {
    let reply = calls(&[
        ("meet_blocking", "{}"),
        ("meet", "{}"),
        ("meet_blocking", "{}"),
        ("meet", "{}"),
    ]);
    let model = ScriptedModel::new().reply(reply).reply("done");
    let agent = create_agent(model)
        .context::<Arc<Meeting>>()
        .tools(tools![meet, meet_blocking])
        .build()
        .unwrap();
    let meeting = Arc::new(Meeting {
        blocking: std::sync::Barrier::new(2),
        waiting: Barrier::new(2),
    });
    let chat = agent.invoke(say("go")).context(meeting).await.unwrap();
    assert_eq!(
        chat.messages
            .iter()
            .filter(|message| message.text() == "true")
            .count(),
        2
    );
}

#[tokio::test(start_paused = true)]
async fn max_concurrency_holds_calls_back() {
    let model = ScriptedModel::new().reply(calls(&[("hang", "{}"), MAIL]));
    let (thread, effects) = thread(ready_made(&model, tools![hang, mail]));
    tokio::select! {
        _ = thread.invoke(say("go")).max_concurrency(1) => panic!("the run ended"),
        () = effects.hanging.notified() => assert_eq!(effects.sorted(), [""; 0]),
    }
}
