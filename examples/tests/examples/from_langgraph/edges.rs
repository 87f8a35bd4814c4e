//! The threads of `edges.py`.

use serde_json::json;
use stategraph::{
    Source as Made, Status,
    agent::{Decision, DecisionKind},
    prelude::*,
};
use stategraph_examples::ported::{
    agent::{self, refund, weather},
    graphs::*,
};

use super::{Source, assert_imported, assert_refused, only};

fn edges() -> Source {
    Source::copy_of("edges.sqlite")
}

fn texts(chat: &MessagesState) -> Vec<String> {
    chat.messages
        .iter()
        .map(|message| message.text().into())
        .collect()
}

graph! {
    Desk<MessagesState> {
        nodes { agent: Agent }
        START -> agent -> END;
    }
}

#[tokio::test]
async fn an_agent_inside_a_graph_waits_for_each_approval_as_it_was_allowed() {
    let inner = create_agent(agent::model()).tools(tools![weather, refund]);
    let inner = inner.middleware(Approval::of(["weather"])).build().unwrap();
    let app = Desk::new(inner).with_checkpointer(Memory::new());
    let source = edges();
    assert_imported(
        &source
            .open()
            .await
            .threads_into(&app, only("agent inside"))
            .await
            .unwrap(),
    );

    let thread = app.thread("agent inside");
    let state = thread.state().await.unwrap();
    assert_eq!(texts(state.values()), ["Hello", "Re: Hello", "Weather?"]);
    let [oslo, zurich] =
        [0, 1].map(|place| state.questions()[place].parse::<ToolApproval>().unwrap());
    assert_eq!(zurich.arguments()["city"], "Zürich");
    let refused = thread
        .answer(oslo.answer(Decision::reject("No")))
        .await
        .unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::InvalidAnswer);

    let outcome = thread
        .answer(zurich.answer(Decision::Approve))
        .await
        .unwrap();
    assert!(matches!(outcome, Outcome::Paused(_)));
    let chat = thread
        .answer(oslo.answer(Decision::Approve))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(
        texts(&chat)[3..],
        [
            "",
            "sunny in Oslo",
            "sunny in Zürich",
            "Re: sunny in Zürich"
        ]
    );
}

/// Must not run again.
#[tool(name = "weather")]
fn broken_weather(city: &str) -> String {
    format!("asked again about {city}")
}

/// Asks before it pays.
#[tool(name = "refund")]
fn asking_refund(cents: u32, runtime: ToolRuntime) -> Result<String, NodeError> {
    runtime.interrupt(AskText::new(format!("Pay {cents}?")))
}

#[tokio::test]
async fn a_tool_that_has_finished_does_not_run_again_beside_one_that_failed() {
    let agent = create_agent(agent::model()).tools(tools![broken_weather, refund]);
    let app = agent.build().unwrap().with_checkpointer(Memory::new());
    let source = edges();
    assert_imported(
        &source
            .open()
            .await
            .threads_into(&app, only("tool failed"))
            .await
            .unwrap(),
    );
    let thread = app.thread("tool failed");
    assert_eq!(thread.status().await.unwrap(), Some(Status::Failed));
    let chat = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(
        texts(&chat)[2..],
        ["sunny in Oslo", "paid 500", "Re: paid 500"]
    );
}

#[tokio::test]
async fn a_tools_own_question_takes_its_answer() {
    let agent = create_agent(agent::model()).tools(tools![broken_weather, asking_refund]);
    let app = agent.build().unwrap().with_checkpointer(Memory::new());
    let source = edges();
    let import = source.open().await.threads_into(&app, only("tool asks"));
    assert_refused(&import.clone().await.unwrap(), "question::<Q>(\"tools\")");
    assert_imported(&import.question::<AskText>("tools").await.unwrap());
    let thread = app.thread("tool asks");
    let asked = thread.state().await.unwrap().question::<AskText>().unwrap();
    let chat = thread
        .answer(asked.answer("yes".into()))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(texts(&chat)[2..], ["sunny in Oslo", "yes", "Re: yes"]);
}

/// The results of the two calls, once the thread has ended without asking.
async fn results_after_decisions(thread: &str, reviewed: &[&str]) -> [String; 2] {
    let agent = create_agent(agent::model()).tools(tools![weather, refund]);
    let agent = agent.middleware(Approval::of(reviewed.iter().copied()));
    let app = agent.build().unwrap().with_checkpointer(Memory::new());
    let source = edges();
    let id = thread.to_owned();
    let import = source
        .open()
        .await
        .threads_into(&app, move |thread| thread.id() == id);
    assert_imported(&import.await.unwrap());
    let chat = app.thread(thread).resume().await.unwrap().done().unwrap();
    [2, 3].map(|place| chat.messages[place].text().into())
}

#[tokio::test]
async fn decisions_that_were_made_and_not_carried_out_hold() {
    for reviewed in [&["refund"][..], &[]] {
        for (thread, first) in [
            ("approved and edited", "sunny in Oslo"),
            ("edited on exit", "No."),
            ("per call edited", "sunny in Oslo"),
        ] {
            let [weather, refund] = results_after_decisions(thread, reviewed).await;
            assert!(weather.contains(first), "{thread}: {weather}");
            assert!(refund.ends_with("paid 70"), "{thread}: {refund}");
        }
    }
    let [weather, _] = results_after_decisions("approved and edited", &["weather"]).await;
    assert_eq!(weather, "sunny in Oslo");
    let [_, refund] = results_after_decisions("updated under review", &[]).await;
    assert_eq!(refund, "paid 70");

    let app = agent::build().unwrap().with_checkpointer(Memory::new());
    let source = edges();
    let import = source
        .open()
        .await
        .threads_into(&app, only("edited to another tool"));
    assert_refused(&import.await.unwrap(), "into one of another tool");
}

#[tokio::test]
async fn a_review_of_one_call_is_an_approval_too() {
    let app = agent::build().unwrap().with_checkpointer(Memory::new());
    let source = edges();
    let import = source.open().await.threads_into(&app, only("per call"));
    assert_imported(&import.await.unwrap());
    let thread = app.thread("per call");
    let asked = thread
        .state()
        .await
        .unwrap()
        .question::<ToolApproval>()
        .unwrap();
    assert_eq!(
        asked.allowed_decisions(),
        [DecisionKind::Approve, DecisionKind::Edit]
    );
    let outcome = thread
        .answer(asked.answer(Decision::Approve))
        .await
        .unwrap();
    assert_eq!(
        texts(&outcome.done().unwrap())[2..],
        ["sunny in Oslo", "paid 500", "Re: paid 500"]
    );
}

graph! {
    RunTools<MessagesState> {
        nodes { tools: ToolNode }
        START -> tools -> END;
    }
}

#[tokio::test]
async fn a_question_in_a_tool_node_takes_its_answer_if_it_is_known_whose_it_is() {
    let tools = ToolNode::new(tools![asking_refund]).unwrap();
    let app = RunTools::new(tools).with_checkpointer(Memory::new());
    let source = edges();
    let theirs = source.open().await;
    let import = theirs.threads_into(&app, only("two calls ask"));
    assert_refused(
        &import.question::<AskText>("tools").await.unwrap(),
        "restart_node",
    );

    let import = theirs.threads_into(&app, only("one call asks"));
    assert_imported(&import.question::<AskText>("tools").await.unwrap());
    let thread = app.thread("one call asks");
    let asked = thread.state().await.unwrap().question::<AskText>().unwrap();
    let outcome = thread.answer(asked.answer("yes".into())).await.unwrap();
    assert_eq!(texts(&outcome.done().unwrap())[1..], ["yes"]);
}

fn reply(chat: &MessagesState) -> MessagesStateUpdate {
    MessagesState::update().messages(Message::assistant(format!("Ours: {}", chat.last_text())))
}

graph! {
    Chat<MessagesState> {
        nodes { reply }
        START -> reply -> END;
    }
}

#[tokio::test]
async fn a_chat_that_drops_old_messages_stores_each_once_and_replays_any_input() {
    let app = Chat::new()
        .with_checkpointer(Memory::new())
        .with_name("chat");
    let source = edges();
    assert_imported(
        &source
            .open()
            .await
            .threads_into(&app, only("window"))
            .await
            .unwrap(),
    );
    let thread = app.thread("window");
    let history = thread.history().await.unwrap();
    let lengths = Vec::from_iter(history.iter().map(|past| past.values().messages.len()));
    assert_eq!(lengths[..9], [10, 11, 10, 10, 11, 10, 10, 11, 10]);
    assert_eq!(texts(history[0].values())[8..], ["turn 7", "Re: turn 7"]);

    let written = app
        .json()
        .history("window", Default::default())
        .await
        .unwrap();
    let last = written[1].tasks[0].update.as_ref().unwrap()["messages"]
        .as_array()
        .unwrap();
    assert_eq!(
        Vec::from_iter(last.iter().map(|write| &write["type"])),
        ["remove", "remove", "ai"]
    );

    let second_input = history
        .iter()
        .rev()
        .filter(|past| past.source() == Made::Input)
        .nth(1);
    let chat = thread
        .replay(second_input.unwrap().id())
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(
        texts(&chat),
        ["turn 0", "Re: turn 0", "turn 1", "Ours: turn 1"]
    );
}

#[tokio::test]
async fn messages_that_share_an_id_all_arrive() {
    let app = Chat::new().with_checkpointer(Memory::new());
    let source = edges();
    assert_imported(
        &source
            .open()
            .await
            .threads_into(&app, only("repeated ids"))
            .await
            .unwrap(),
    );
    let state = app.thread("repeated ids").state().await.unwrap();
    assert_eq!(texts(state.values()), ["Again"; 3]);
}

#[tokio::test]
async fn input_that_was_never_applied_is_applied_or_dropped_on_request() {
    let app = Chat::new().with_checkpointer(Memory::new());
    let source = edges();
    let import = source.open().await.threads_into(&app, only("bad input"));
    assert_refused(&import.clone().await.unwrap(), "pirate");
    assert_imported(&import.restart_node("__start__").await.unwrap());
    let chat = app
        .thread("bad input")
        .invoke(Message::user("Hi"))
        .await
        .unwrap();
    assert_eq!(
        texts(&chat.done().unwrap()),
        ["Hello", "Re: Hello", "Hi", "Ours: Hi"]
    );

    // LangGraph has died right after it stored this thread's last input.
    source.change(
        "DELETE FROM checkpoints WHERE thread_id = 'window' AND CAST(metadata AS text) ->> 'step' > 2",
    );
    assert_imported(
        &source
            .open()
            .await
            .threads_into(&app, only("window"))
            .await
            .unwrap(),
    );
    let chat = app.thread("window").resume().await.unwrap().done().unwrap();
    assert_eq!(
        texts(&chat),
        ["turn 0", "Re: turn 0", "turn 1", "Ours: turn 1"]
    );
}

#[tokio::test]
async fn an_update_that_came_with_an_answer_is_kept() {
    let app = Form::new().with_checkpointer(Memory::new());
    let source = edges();
    let import = source.open().await.threads_into(&app, only("command"));
    assert_imported(
        &import
            .question::<AskText>("ask")
            .question::<AskAge>("ask")
            .await
            .unwrap(),
    );
    let thread = app.thread("command");
    let asked = thread.state().await.unwrap().question::<AskAge>().unwrap();
    let log = thread
        .answer(asked.answer(36))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(log.note, "by the caller");
    assert_eq!(log.log, ["input", "draft", "Ada is 36", "send"]);
}

#[tokio::test]
async fn delta_channels_add_up_when_only_the_ends_of_calls_were_stored() {
    let app = Journal::new().with_checkpointer(Memory::new());
    let source = edges();
    assert_imported(
        &source
            .open()
            .await
            .threads_into(&app, only("delta on exit"))
            .await
            .unwrap(),
    );
    let diary = app
        .thread("delta on exit")
        .resume()
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(diary.log, ["one", "draft", "send", "two", "draft", "send"]);
    assert_eq!(diary.rare, ["one", "draft", "two", "draft"]);
}

fn prepare(_: &Log) -> writes!(Log) {
    unreachable!("it has run in LangGraph")
}

fn confirm(log: &Log) -> writes!(Log) {
    Log::update_only().log(format!("confirm {}", log.note))
}

fn notes(_: &Log) -> Vec<LogUpdate> {
    unreachable!("they were sent in LangGraph")
}

graph! {
    Inner<Log> {
        nodes { prepare, confirm }
        START -> prepare -> confirm -> END;
    }
}

graph! {
    Sender<Log> {
        nodes { child: Inner }
        START -> match notes { notes => child(each notes) };
        child -> END;
    }
}

#[tokio::test]
async fn sent_subgraphs_each_go_on_from_their_own_breakpoint() {
    let app = Sender::new(Inner::new()).with_checkpointer(Memory::new());
    let app = app.with_interrupt_before(Sender::CHILD.inside(InnerNode::Confirm));
    let source = edges();
    assert_imported(
        &source
            .open()
            .await
            .threads_into(&app, only("sent subgraphs"))
            .await
            .unwrap(),
    );
    let log = app
        .thread("sent subgraphs")
        .resume()
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(
        log.log,
        ["input", "prepare", "confirm a", "prepare", "confirm b"]
    );
}

#[tokio::test]
async fn what_cannot_be_carried_over_is_refused_until_it_is_given_up() {
    let source = edges();
    let theirs = source.open().await;
    let form = Form::new().with_checkpointer(Memory::new());
    let import = theirs
        .threads_into(&form, only("task"))
        .question::<AskText>("ask");
    assert_refused(&import.clone().await.unwrap(), "`@task`");
    assert_imported(&import.restart_node("ask").await.unwrap());
    let paused = form.thread("task").resume().await.unwrap();
    assert!(
        matches!(paused, Outcome::Paused(pause) if pause.questions()[0].to_json().unwrap() == json!({ "text": "Name?" }))
    );

    let nested = Nested::new(Child::new()).with_checkpointer(Memory::new());
    let import = theirs.threads_into(&nested, only("remembers"));
    assert_refused(&import.clone().await.unwrap(), "`checkpointer=True`");
    assert_imported(&import.restart_node("child").await.unwrap());
}

#[tokio::test]
async fn pickled_and_encrypted_threads_are_refused_by_name() {
    let app = Post::new().with_checkpointer(Memory::new());
    let source = edges();
    for thread in ["pickled", "encrypted"] {
        let report = source
            .open()
            .await
            .threads_into(&app, only(thread))
            .await
            .unwrap();
        assert_refused(&report, &format!("it is {thread}"));
    }
    assert_eq!(app.threads().await.unwrap(), []);
}
