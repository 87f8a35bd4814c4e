use stategraph::{
    Sqlite,
    agent::AgentNode,
    transfer::{Export, Import},
};

use super::*;
use crate::rig::{Act, Chain, ChainNode, Diamond, DiamondNode, app, collect, fails, input};

fn by_hand() -> crate::rig::TraceUpdate {
    Trace::update().log("by hand")
}

#[tokio::test]
async fn a_failed_step_is_skipped_in_a_reopened_app() {
    let folder = tempfile::tempdir().unwrap();
    let file = async || Sqlite::open(folder.path().join("t.db")).await.unwrap();
    let script = Script::with(&[("triage", Act::Fail)]);
    let open = async |id| {
        let app = Support::new().with_checkpointer(file().await);
        app.with_context(script.clone()).thread(id)
    };
    open("t").await.invoke(input()).await.unwrap_err();
    let update = open("t").await.update(by_hand());
    let checkpoint = update.go_to(SupportNode::Billing).await.unwrap();

    let thread = open("t").await;
    assert_eq!(thread.status().await.unwrap(), Some(Status::Paused));
    assert_eq!(thread.state().await.unwrap().next(), [SupportNode::Billing]);
    assert!(thread.inspect().await.is_ok());

    let mut export = Export::open(file().await, "t").await.unwrap();
    let mut lines = String::new();
    while let Some(page) = export.next_page().await.unwrap() {
        lines.push_str(&page);
    }
    let import = Import::read(lines).unwrap().with_id("copy");
    import.store(file().await).await.unwrap();
    open("copy").await.prune(1).await.unwrap();

    let expected = ["in", "by hand", "billing", "reply"];
    let copy = open("copy").await;
    for run in [thread.resume(), thread.replay(checkpoint), copy.resume()] {
        assert_eq!(run.await.unwrap().done().unwrap().log, expected);
    }
    assert_eq!(script.runs("triage"), 1);
}

#[tokio::test]
async fn a_stuck_step_is_taken_over() {
    let script = Script::with(&[("b", Act::Hang)]);
    let store = Memory::new();
    let stuck = crate::rig::worker(&store, &script).thread("t");
    let stuck = tokio::spawn(stuck.invoke(input()));
    script.until_begun("b").await;

    let thread = crate::rig::worker(&store, &script).thread("t");
    let update = thread.update(by_hand()).go_to(ChainNode::C);
    update.when_busy(WhenBusy::TakeOver).await.unwrap();
    let trace = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(trace.log, ["in", "a", "by hand", "c"]);

    script.set("b", Act::Pass);
    assert_eq!(
        stuck.await.unwrap().unwrap_err().kind(),
        ErrorKind::TakenOver
    );
}

#[tokio::test]
async fn other_branches_joins_and_deferred_nodes_go_on() {
    let script = Script::with(&[("fetch", Act::Ask)]);
    let thread = app(Branches::new(), &script).thread("t");
    thread.invoke(input()).await.unwrap().paused().unwrap();

    let update = thread.update(by_hand());
    update.go_to(BranchesNode::Parse).await.unwrap();
    assert!(thread.state().await.unwrap().questions().is_empty());
    let trace = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(
        trace.log,
        ["in", "quick", "by hand", "parse", "meet", "tidy"]
    );
}

#[tokio::test]
async fn a_join_into_the_node_starts_over() {
    let script = Script::with(&[("right", Act::Fail)]);
    let thread = app(Diamond::new(), &script).thread("t");
    thread.invoke(input()).await.unwrap_err();

    let update = thread.update(by_hand());
    update.go_to(DiamondNode::Meet).await.unwrap();
    let events = collect(thread.resume().stream(StreamMode::CUSTOM)).await;
    let [Ok(Event::Done(trace))] = &events[..] else {
        panic!("{events:?}");
    };
    assert_eq!(trace.log, ["in", "left", "by hand", "meet"]);
}

#[tokio::test]
async fn it_branches_from_an_earlier_checkpoint_to_several_nodes() {
    let thread = app(Branches::new(), &Script::default()).thread("t");
    thread.invoke(input()).await.unwrap().done().unwrap();
    let history = thread.history().await.unwrap();
    let entered = history.iter().find(|at| at.step() == 0).unwrap();

    let update = thread.update(by_hand()).at(entered.id());
    let update = update.go_to(BranchesNode::Quick).go_to(BranchesNode::Parse);
    update.await.unwrap();
    let trace = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(
        trace.log,
        ["in", "by hand", "parse", "quick", "meet", "tidy"]
    );
}

#[tokio::test]
async fn the_end_drops_all_that_waits_and_keeps_what_was_written() {
    let script = Script::with(&[("fetch", Act::Ask)]);
    let thread = app(Branches::new(), &script).thread("t");
    thread.invoke(input()).await.unwrap().paused().unwrap();

    thread.update(by_hand()).go_to_end().await.unwrap();
    assert_eq!(thread.status().await.unwrap(), Some(Status::Done));
    let trace = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(trace.log, ["in", "quick", "by hand"]);
}

#[tokio::test]
async fn a_pause_elsewhere_does_not_pass_the_breakpoint_before_the_node() {
    let app = app(Chain::new(), &Script::default());
    let app = app.with_interrupt_before([ChainNode::A, ChainNode::C]);
    let thread = app.thread("t");
    thread.invoke(input()).await.unwrap().paused().unwrap();

    thread.update(by_hand()).go_to(ChainNode::C).await.unwrap();
    let pause = thread.resume().await.unwrap().paused().unwrap();
    assert_eq!(pause.next(), [ChainNode::C]);
    let trace = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(trace.log, ["in", "by hand", "c"]);
}

#[tokio::test]
async fn workers_and_mixed_choices_are_refused() {
    let thread = app(Support::new(), &Script::default()).thread("t");
    let update = || thread.update(by_hand());
    let refused = update().go_to(SupportNode::Expert).await;
    fails(refused, ErrorKind::InvalidStart, "no payload");
    let mixed = [
        update().go_to(SupportNode::Reply).go_to_end(),
        update().as_node(SupportNode::Triage).go_to_end(),
        update()
            .go_to(SupportNode::Reply)
            .as_node(SupportNode::Triage),
    ];
    for update in mixed {
        fails(update.await, ErrorKind::AmbiguousUpdate, "only one");
    }
    assert_eq!(thread.status().await.unwrap(), None);
}

/// Pays.
#[tool]
fn pay(runtime: ToolRuntime) -> Result<String, NodeError> {
    runtime.interrupt(AskText::new("Which card?"))
}

/// Looks.
#[tool]
fn look() -> String {
    "seen".into()
}

/// The tools' results once an agent that waits in `pay` has been sent to `node`.
async fn results_after_going_to(node: AgentNode) -> Vec<String> {
    let calls = [
        ToolCall::new("1", "look", serde_json::json!({})),
        ToolCall::new("2", "pay", serde_json::json!({})),
    ];
    let reply = Message::new(Role::Assistant).with_blocks(calls.map(Into::into));
    let agent = create_agent(ScriptedModel::new().reply(reply)).tools(tools![look, pay]);
    let app = agent.build().unwrap().with_checkpointer(Memory::new());
    let thread = app.thread("t");
    let outcome = thread.invoke(Message::user("Buy it")).await.unwrap();
    outcome.paused().unwrap();

    let update = thread.update(MessagesState::update());
    update.go_to(node).await.unwrap();
    let snapshot = thread.state().await.unwrap();
    let results = snapshot.values().messages.iter().skip(2);
    results.map(|result| result.text().into_owned()).collect()
}

#[tokio::test]
async fn skipped_tool_calls_get_a_result_and_those_that_stay_due_do_not() {
    let skipped = results_after_going_to(AgentNode::Model).await;
    assert_eq!(skipped.len(), 2, "{skipped:?}");
    assert_eq!(skipped[0], "seen");
    assert!(skipped[1].contains("given up"), "{skipped:?}");

    assert_eq!(results_after_going_to(AgentNode::Tools).await, ["seen"]);
}
