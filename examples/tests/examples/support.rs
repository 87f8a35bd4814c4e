use std::{fs, sync::Arc};

use serde_json::json;
use stategraph::prelude::*;
use stategraph_examples::support::{agent, shop::Shop};
use tempfile::TempDir;

use crate::process::{finish, run, start};

const SUPPORT: &str = env!("CARGO_BIN_EXE_support");

struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn run(&self, args: &[&str]) -> String {
        run(SUPPORT, self.0.path(), args, b"").printed()
    }

    /// Asks for a refund in the thread `ada/{chat}`, and returns the id of the question.
    fn request_refund(&self, chat: &str) -> String {
        assert_eq!(
            self.run(&["say", "ada", chat, "Please refund my kettle"]),
            "[waiting for approval]\n"
        );
        let pending = self.run(&["pending"]);
        let id = pending.split(' ').nth(1).unwrap();
        assert_eq!(
            pending,
            format!("ada/{chat} {id} Refund the kettle (order A1), 3900 cents?\n")
        );
        id.to_owned()
    }

    fn payments(&self) -> usize {
        fs::read_dir(self.0.path().join("support-data/payments"))
            .unwrap()
            .count()
    }
}

#[test]
fn two_processes_that_approve_at_once_pay_once() {
    for _ in 0..3 {
        let desk = Desk::new();
        let question = desk.request_refund("a");
        assert_eq!(desk.payments(), 0);

        let racing = [0, 1].map(|_| {
            start(
                SUPPORT,
                desk.0.path(),
                &["approve", "ada/a", &question],
                b"",
            )
        });
        let (won, lost): (Vec<_>, Vec<_>) =
            racing.map(finish).into_iter().partition(|ended| ended.ok);
        assert_eq!((won.len(), desk.payments()), (1, 1));
        assert_eq!(
            won[0].out,
            "[asking the bank to pay 3900 cents]\nDone: 3900 cents were paid back for the \
             kettle.\n"
        );
        // The loser never reached the bank, so it is not the bank's own check that this rests on.
        assert!(
            lost[0].out.is_empty() && lost[0].err.contains("no question with the id"),
            "{}",
            lost[0].err
        );
        assert_eq!(desk.run(&["pending"]), "");
    }
}

#[test]
fn a_rejected_withdrawn_or_repeated_refund_pays_nothing() {
    let desk = Desk::new();
    let rejected = desk.run(&["reject", "ada/a", &desk.request_refund("a"), "It was used."]);
    assert!(
        rejected.starts_with("Sorry.") && rejected.ends_with("It was used.\n"),
        "{rejected}"
    );

    let withdrawn = desk.request_refund("b");
    assert!(
        desk.run(&["say", "ada", "b", "Never mind"])
            .starts_with("[the open refund request is withdrawn]")
    );
    assert!(
        !run(
            SUPPORT,
            desk.0.path(),
            &["approve", "ada/b", &withdrawn],
            b""
        )
        .ok
    );
    assert_eq!(desk.payments(), 0);

    desk.run(&["approve", "ada/c", &desk.request_refund("c")]);
    assert!(
        desk.run(&["approve", "ada/d", &desk.request_refund("d")])
            .contains("refunded already")
    );
}

#[test]
fn notes_and_orders_belong_to_one_customer_in_all_chats() {
    let desk = Desk::new();
    assert_eq!(
        desk.run(&["say", "ada", "a", "Remember that I prefer email"]),
        "Done: it is noted.\n"
    );
    assert!(
        desk.run(&["say", "ada", "b", "Hello"])
            .ends_with("My notes on you: I prefer email.\n")
    );
    assert!(
        desk.run(&["say", "bo", "a", "Hello"])
            .ends_with("My notes on you: none.\n")
    );
    assert_eq!(
        desk.run(&["say", "bo", "a", "Refund the kettle"]),
        "Your orders: chair.\n"
    );
}

#[test]
fn a_long_chat_is_summarized_and_keeps_its_messages() {
    let desk = Desk::new();
    for turn in 1..=4 {
        assert_eq!(
            desk.run(&["say", "ada", "a", &format!("My orders, take {turn}")]),
            "Your orders: kettle, lamp.\n"
        );
    }
    let shown = desk.run(&["show", "ada/a"]);
    let (summaries, messages): (Vec<_>, Vec<_>) = shown
        .lines()
        .partition(|line| line.starts_with("[summary] "));
    assert!(
        summaries[0].contains("take 1") && summaries[0].contains("take 2"),
        "{shown}"
    );
    assert_eq!(messages.len(), 16, "{shown}");
}

#[test]
fn two_refunds_of_one_reply_are_decided_apart_and_both_reported() {
    let desk = Desk::new();
    desk.run(&["say", "ada", "a", "Please refund my kettle and my lamp"]);
    let pending = desk.run(&["pending"]);
    let question = |item| {
        let line = pending.lines().find(|line| line.contains(item)).unwrap();
        line.split(' ').nth(1).unwrap()
    };
    desk.run(&["reject", "ada/a", question("lamp"), "It was used."]);
    let printed = desk.run(&["approve", "ada/a", question("kettle")]);
    assert!(
        printed.contains("paid back for the kettle.\nSorry.")
            && printed.ends_with("It was used.\n"),
        "{printed}"
    );
    assert_eq!(desk.payments(), 1);
}

#[tokio::test]
async fn a_case_without_a_customer_is_adas_and_shows_nothing_of_bos() {
    let folder = tempfile::tempdir().unwrap();
    let model = ScriptedModel::new()
        .reply(ToolCall::new("1", "refund", json!({ "order": "B1" })))
        .reply(ToolCall::new("2", "refund", json!({ "order": "A2" })));
    let app = agent::build(Arc::new(model))
        .unwrap()
        .with_checkpointer(Memory::new())
        .with_store(Memory::new())
        .with_context(Shop::open(folder.path().into()).unwrap());
    let thread = app.thread("a");
    thread
        .invoke(Message::user("Refund."))
        .await
        .unwrap()
        .paused()
        .unwrap();

    let state = thread.state().await.unwrap();
    let question = state.questions()[0].parse::<ToolApproval>().unwrap();
    assert_eq!(
        question.description(),
        "Refund the lamp (order A2), 2450 cents?"
    );
    assert!(
        state.values().messages[2]
            .text()
            .contains("there is no such order")
    );
}
