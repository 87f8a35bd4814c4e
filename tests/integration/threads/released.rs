//! A rolling deploy: a worker of the first release shares a database with today's code.

#[path = "../../released-worker/chat.rs"]
mod chat;
#[path = "../../released-worker/order.rs"]
mod order;

use std::process::Command;

use stategraph::{StopReason, message::File, model::FinishReason, prelude::*};
use tempfile::TempDir;

use self::order::{Order, Shop, advance};

const PAUSES: [&str; 5] = [
    "After",
    "Question",
    "Before",
    "Before",
    "quote true ship bill",
];

struct Deploy {
    file: String,
    today: App<Shop>,
    _folder: TempDir,
}

impl Deploy {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("threads.db").display().to_string();
        Self {
            today: order::app(&file).await.unwrap(),
            file,
            _folder: folder,
        }
    }

    fn released(&self, arguments: &[&str]) -> String {
        let worker = std::env::var("STATEGRAPH_RELEASED_WORKER").expect("run `.ci/rolling`");
        let ended = Command::new(worker)
            .arg(&self.file)
            .args(arguments)
            .output()
            .unwrap();
        assert!(ended.status.success(), "{ended:?}");
        String::from_utf8(ended.stdout).unwrap()
    }
}

#[tokio::test]
#[ignore = "needs the released worker"]
async fn either_release_goes_on_from_each_pause_of_the_other() {
    let deploy = Deploy::new().await;
    // Each bit says who makes that call.
    for turns in 0..1 << PAUSES.len() {
        let id = turns.to_string();
        for (call, expected) in PAUSES.into_iter().enumerate() {
            let ended = match turns >> call & 1 {
                0 => advance(&deploy.today, &id).await.unwrap(),
                _ => deploy.released(&["advance", &id]),
            };
            assert_eq!(ended, expected, "call {call} of {turns:05b}");
        }
    }
}

#[tokio::test]
#[ignore = "needs the released worker"]
async fn the_release_goes_on_from_every_kind_of_stop() {
    let deploy = Deploy::new().await;
    let start = |id| deploy.today.thread(id).invoke(Order::update());
    let signalled = |signal: fn(&Control)| {
        let control = Control::new();
        signal(&control);
        control
    };
    _ = start("stopped").control(&signalled(Control::stop)).await;
    // A call that is cancelled while it loads its thread stores nothing, so this one begins first.
    let control = Control::new();
    let mut events = start("cancelled")
        .control(&control)
        .stream(StreamMode::VALUES);
    events.next().await;
    control.cancel();
    while events.next().await.is_some() {}
    _ = start("handed over")
        .control(&signalled(Control::hand_over))
        .await;
    _ = start("limit").recursion_limit(0).await;
    start("dropped").stream(StreamMode::VALUES).next().await;
    while !deploy
        .today
        .threads()
        .status(Status::Running)
        .await
        .unwrap()
        .is_empty()
    {}

    let threads = deploy.today.threads().await.unwrap();
    let reasons: Vec<_> = threads
        .iter()
        .filter_map(|thread| thread.stop_reason())
        .collect();
    use StopReason::{Cancelled, Dropped, HandedOver, Limit, Stopped};
    assert_eq!(reasons, [Cancelled, Dropped, HandedOver, Limit, Stopped]);

    assert_eq!(deploy.released(&["recover"]), "1");
    for id in ["stopped", "cancelled", "limit", "dropped"] {
        assert_eq!(deploy.released(&["advance", id]), PAUSES[0]);
    }
    for thread in deploy.today.threads().await.unwrap() {
        assert_eq!(thread.stop_reason(), None, "the mark is outdated");
        assert_eq!(
            advance(&deploy.today, thread.id()).await.unwrap(),
            PAUSES[1]
        );
    }
}

#[tokio::test]
#[ignore = "needs the released worker"]
async fn the_release_keeps_files_and_what_a_reply_records() {
    let deploy = Deploy::new().await;
    let report = File::base64("application/pdf", "JVBERi0=").with_name("report.pdf");
    let reply = Message::assistant("The dose is 1")
        .with_finish_reason(FinishReason::Length)
        .with_model("gpt-6-sol")
        .with_response_id("resp_1");
    let said = vec![Message::user("Read this.").with_block(report), reply];
    let before = chat::turn(&deploy.file, said).await.unwrap();

    assert_eq!(deploy.released(&["chat"]), "4");
    let after = chat::turn(&deploy.file, Vec::new()).await.unwrap();
    assert_eq!(after[..3], before);
}
