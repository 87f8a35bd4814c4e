//! Rounds of calls that pause, fail or are cancelled halfway.

use std::time::Duration;

use stategraph::{message::ToolCall, model::ScriptedModel, prelude::*};

use super::rig::*;

on_both_graphs!(
    answers_reach_their_own_calls_when_the_timing_swaps,
    finished_calls_are_not_repeated_on_resume,
    a_call_that_asks_twice_stays_paused,
    a_changed_question_does_not_take_the_answer_of_a_finished_call,
    a_swallowed_pause_stores_no_result,
    cancelling_keeps_the_fast_result_and_closes_the_slow_call,
    dropping_the_run_does_the_same,
    new_input_closes_a_lone_paused_call,
    an_update_keeps_finished_results_and_the_rest_still_runs,
    a_replay_runs_the_calls_afresh,
    a_graph_inside_a_tool_pauses_and_resumes,
);

/// Asks after a delay, which is `first` on the first execution and `later` after that.
#[tool]
async fn ask(
    about: String,
    first: u64,
    later: u64,
    runtime: ToolRuntime<(), Effects>,
) -> Result<String, NodeError> {
    let delay = if runtime.context().record(format!("ask {about}")) == 1 {
        first
    } else {
        later
    };
    tokio::time::sleep(Duration::from_millis(delay)).await;
    runtime.interrupt(Ask(about))
}

const ASK_A: (&str, &str) = ("ask", r#"{"about":"a","first":1,"later":9}"#);
const ASK_B: (&str, &str) = ("ask", r#"{"about":"b","first":9,"later":1}"#);

fn answer_about<G: Graph>(snapshot: &stategraph::Snapshot<G>, about: &str) -> Answer {
    let mut asked = snapshot
        .questions()
        .iter()
        .map(|question| question.parse::<Ask>().unwrap());
    asked
        .find(|asked| asked.0 == about)
        .unwrap()
        .answer(format!("on {about}"))
}

async fn answers_reach_their_own_calls_when_the_timing_swaps<G: Loop>(make: Make<G>) {
    let (thread, _) = thread(make(
        &ScriptedModel::new()
            .reply(calls(&[ASK_A, ASK_B]))
            .reply("done"),
        tools![ask],
    ));
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    assert_eq!(pause.questions().len(), 2);
    assert_eq!(
        pause.question::<Ask>().err().unwrap().kind(),
        ErrorKind::AmbiguousQuestion
    );

    let answers = [answer_about(&pause, "b"), answer_about(&pause, "a")];
    let chat = thread.answer(answers).await.unwrap().done().unwrap();
    assert_eq!(
        outline(&chat.messages),
        ["go", "calls ask ask", "c0: on a", "c1: on b", "done"]
    );
}

async fn a_changed_question_does_not_take_the_answer_of_a_finished_call<G: Loop>(make: Make<G>) {
    /// Asks about `b` in its first two executions, and then about `a`.
    #[tool]
    async fn waver(runtime: ToolRuntime<(), Effects>) -> Result<String, NodeError> {
        let is_late = runtime.context().record("waver") > 2;
        runtime.interrupt(Ask(if is_late { "a" } else { "b" }.into()))
    }

    let model = ScriptedModel::new().reply(calls(&[ASK_A, ("waver", "{}")]));
    let app = make(&model, tools![ask, waver]).with_checkpointer(Memory::new());
    let app = app.with_context(Effects::default()).with_exact_answers();
    let thread = app.thread("t");
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let answered = thread.answer(answer_about(&pause, "a")).await.unwrap();
    assert!(answered.paused().is_some());
    let pause = thread.resume().await.unwrap().paused().unwrap();
    assert_eq!(pause.question::<Ask>().unwrap().0, "a");
}

async fn finished_calls_are_not_repeated_on_resume<G: Loop>(make: Make<G>) {
    let model = ScriptedModel::new()
        .reply(calls(&[ASK_A, MAIL, ASK_B]))
        .reply("done");
    let (thread, effects) = thread(make(&model, tools![ask, mail]));
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let pause = thread
        .answer(answer_about(&pause, "b"))
        .await
        .unwrap()
        .paused()
        .unwrap();
    assert_eq!(pause.question::<Ask>().unwrap().0, "a");

    let chat = thread
        .answer(answer_about(&pause, "a"))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(
        outline(&chat.messages)[2..],
        ["c0: on a", "c1: sent to x", "c2: on b", "done"]
    );
    assert_eq!(
        effects.sorted(),
        ["ask a", "ask a", "ask a", "ask b", "ask b", "mail x"]
    );
}

/// Notifies once, and then asks two questions.
#[tool]
async fn interview(runtime: ToolRuntime<(), Effects>) -> Result<[String; 2], NodeError> {
    runtime
        .once("notify", async { Ok(runtime.context().record("notify")) })
        .await?;
    Ok([
        runtime.interrupt(Ask("name".into()))?,
        runtime.interrupt(Ask("age".into()))?,
    ])
}

async fn a_call_that_asks_twice_stays_paused<G: Loop>(make: Make<G>) {
    let model = ScriptedModel::new()
        .reply(calls(&[("interview", "{}")]))
        .reply("done");
    let (thread, effects) = thread(make(&model, tools![interview]));
    let first = answer_about(
        &thread.invoke(say("go")).await.unwrap().paused().unwrap(),
        "name",
    );
    let pause = thread
        .answer(first.clone())
        .await
        .unwrap()
        .paused()
        .unwrap();
    assert_eq!(thread.status().await.unwrap(), Some(Status::Waiting));
    assert_eq!(
        thread.answer(first).await.unwrap_err().kind(),
        ErrorKind::UnknownQuestion
    );

    let chat = thread
        .answer(answer_about(&pause, "age"))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(chat.messages[2].text(), r#"["on name","on age"]"#);
    assert_eq!(effects.sorted(), ["notify"]);
}

/// Goes on without an answer.
#[tool]
async fn careless(runtime: ToolRuntime) -> String {
    runtime
        .interrupt(Ask("a".into()))
        .unwrap_or_else(|_| "a guess".into())
}

async fn a_swallowed_pause_stores_no_result<G: Loop>(make: Make<G>) {
    let model = ScriptedModel::new()
        .reply(calls(&[("careless", "{}"), MAIL]))
        .reply("done");
    let (thread, effects) = thread(make(&model, tools![careless, mail]));
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let chat = thread
        .answer(answer_about(&pause, "a"))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(
        outline(&chat.messages)[2..],
        ["c0: on a", "c1: sent to x", "done"]
    );
    assert_eq!(effects.sorted(), ["mail x"]);
}

const AFTER_CANCELLING: [&str; 6] = [
    "go",
    "calls hang mail",
    "c0 failed",
    "c1: sent to x",
    "never mind",
    "fine",
];

async fn cancelling_keeps_the_fast_result_and_closes_the_slow_call<G: Loop>(make: Make<G>) {
    let model = ScriptedModel::new()
        .reply(calls(&[("hang", "{}"), MAIL]))
        .reply("fine");
    let (thread, effects) = thread(make(&model, tools![hang, mail]));
    let control = Control::new();
    let cancel = async {
        effects.hanging.notified().await;
        control.cancel();
    };
    let (cancelled, ()) = tokio::join!(thread.invoke(say("go")).control(&control), cancel);
    assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled);

    let chat = thread
        .invoke(say("never mind"))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(outline(&chat.messages), AFTER_CANCELLING);
    assert_eq!(
        outline(&thread.state().await.unwrap().values().messages),
        AFTER_CANCELLING
    );
    assert_sound(model.requests()[1].messages());
}

async fn dropping_the_run_does_the_same<G: Loop>(make: Make<G>) {
    let model = ScriptedModel::new()
        .reply(calls(&[("hang", "{}"), MAIL]))
        .reply("fine");
    let (thread, effects) = thread(make(&model, tools![hang, mail]));
    tokio::select! {
        _ = thread.invoke(say("go")) => panic!("the run ended"),
        () = effects.hanging.notified() => {}
    }
    let chat = thread
        .invoke(say("never mind"))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(outline(&chat.messages), AFTER_CANCELLING);
    assert_eq!(effects.sorted(), ["mail x"]);
}

async fn new_input_closes_a_lone_paused_call<G: Loop>(make: Make<G>) {
    let (thread, _) = thread(make(
        &ScriptedModel::new().reply(calls(&[ASK_A])).reply("fine"),
        tools![ask],
    ));
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    assert_eq!(outline(&pause.values().messages), ["go", "calls ask"]);

    let outcome = thread.invoke(say("never mind")).await.unwrap();
    assert_eq!(outcome.dropped_questions().len(), 1);
    assert_eq!(
        outline(&outcome.done().unwrap().messages),
        ["go", "calls ask", "c0 failed", "never mind", "fine"]
    );
}

async fn an_update_keeps_finished_results_and_the_rest_still_runs<G: Loop>(make: Make<G>) {
    let model = ScriptedModel::new()
        .reply(calls(&[MAIL, ASK_A]))
        .reply("done");
    let (thread, effects) = thread(make(&model, tools![ask, mail]));
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let by_hand = MessagesState::update().messages(Message::tool("c1", "by hand"));
    thread
        .update(by_hand)
        .as_node(pause.next()[0])
        .await
        .unwrap();

    let chat = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(
        outline(&chat.messages)[2..],
        ["c0: sent to x", "c1: by hand", "done"]
    );
    assert_eq!(effects.sorted(), ["ask a", "mail x"]);
}

async fn a_replay_runs_the_calls_afresh<G: Loop>(make: Make<G>) {
    let (thread, effects) = thread(make(
        &ScriptedModel::new().reply(calls(&[MAIL, ASK_A])),
        tools![ask, mail],
    ));
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    assert!(thread.replay(pause.id()).await.unwrap().paused().is_some());
    assert_eq!(effects.sorted(), ["ask a", "ask a", "mail x", "mail x"]);
}

async fn a_graph_inside_a_tool_pauses_and_resumes<G: Loop>(make: Make<G>) {
    let inner = ready_made(
        &ScriptedModel::new()
            .reply(calls(&[MAIL, ASK_A]))
            .reply("inner done"),
        tools![ask, mail],
    );
    let spec = stategraph::model::ToolSpec::new(
        "delegate",
        "Delegates.",
        serde_json::json!({ "type": "object" }),
    );
    let delegate = Tool::new(spec, move |_, runtime| {
        let visit = inner.invoke_within(&runtime, say("task"));
        async {
            Ok(ToolOutput::text(
                visit.await?.messages.last().unwrap().text(),
            ))
        }
    });
    let model = ScriptedModel::new()
        .reply(calls(&[("delegate", "{}"), ("mail", r#"{"to":"y"}"#)]))
        .reply("done");
    let (thread, effects) = thread(make(&model, [tools![mail], vec![delegate]].concat()));
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let chat = thread
        .answer(answer_about(&pause, "a"))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(
        outline(&chat.messages)[2..],
        ["c0: inner done", "c1: sent to y", "done"]
    );
    assert_eq!(effects.sorted(), ["ask a", "ask a", "mail x", "mail y"]);
}

/// Fails the first time.
#[tool]
async fn flaky(runtime: ToolRuntime<(), Effects>) -> Result<&'static str, std::io::Error> {
    if runtime.context().record("flaky") == 1 {
        Err(std::io::Error::other("disk full"))
    } else {
        Ok("written")
    }
}

#[tokio::test]
async fn a_fatal_error_fails_the_run_and_only_that_call_runs_again() {
    let model = ScriptedModel::new()
        .reply(calls(&[("flaky", "{}"), MAIL]))
        .reply("done");
    let agent = builder(&model, tools![flaky, mail])
        .fail_on_tool_error(|e| e.downcast_ref::<std::io::Error>().is_some());
    let (thread, effects) = thread(agent.build().unwrap());
    let error = thread.invoke(say("go")).await.unwrap_err();
    assert_eq!(
        (
            error.node(),
            error.downcast_ref::<std::io::Error>().is_some()
        ),
        (Some("tools"), true)
    );

    let chat = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(
        outline(&chat.messages)[2..],
        ["c0: written", "c1: sent to x", "done"]
    );
    assert_eq!(effects.sorted(), ["flaky", "flaky", "mail x"]);
}

#[tokio::test]
async fn calls_that_share_an_id_are_told_apart() {
    let call = |(name, arguments)| ToolCall::new("same", name, arguments);
    let reply = Message::new(Role::Assistant)
        .with_block(call(ASK_A))
        .with_block(call(ASK_B));
    let (thread, _) = thread(ready_made(
        &ScriptedModel::new().reply(reply).reply("done"),
        tools![ask],
    ));
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let chat = thread
        .answer([answer_about(&pause, "a"), answer_about(&pause, "b")])
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(
        outline(&chat.messages)[2..],
        ["same: on a", "same: on b", "done"]
    );
}

#[tokio::test]
async fn results_outlast_the_app_on_sqlite_in_every_durability() {
    for durability in [Durability::Sync, Durability::Async, Durability::Exit] {
        let folder = tempfile::tempdir().unwrap();
        let effects = Effects::default();
        let model = ScriptedModel::new()
            .reply(calls(&[ASK_A, MAIL]))
            .reply("fine");
        let open = async || {
            let sqlite = Sqlite::open(folder.path().join("t.db")).await.unwrap();
            let app = ready_made(&model, tools![ask, mail])
                .with_checkpointer(sqlite)
                .with_durability(durability);
            app.with_context(effects.clone()).thread("t")
        };
        assert!(
            open()
                .await
                .invoke(say("go"))
                .await
                .unwrap()
                .paused()
                .is_some()
        );
        assert!(open().await.resume().await.unwrap().paused().is_some());
        open()
            .await
            .invoke(say("never mind"))
            .await
            .unwrap()
            .done()
            .unwrap();

        let stored = open().await.state().await.unwrap();
        assert_eq!(
            outline(&stored.values().messages)[2..],
            ["c0 failed", "c1: sent to x", "never mind", "fine"]
        );
        assert_eq!(effects.sorted(), ["ask a", "ask a", "mail x"]);
    }
}

/// Never ends the first time.
#[tool]
async fn stall_once(runtime: ToolRuntime<(), Effects>) {
    if runtime.context().record("stall") == 1 {
        hang(runtime).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_died_mid_round_resumes_with_the_unfinished_call_alone() {
    let model = ScriptedModel::new()
        .reply(calls(&[("stall_once", "{}"), MAIL]))
        .reply("done");
    let (thread, effects) = thread(ready_made(&model, tools![stall_once, mail]));
    tokio::select! {
        _ = thread.invoke(say("go")) => panic!("the run ended"),
        () = effects.hanging.notified() => {}
    }
    let chat = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(
        outline(&chat.messages)[2..],
        ["c0: null", "c1: sent to x", "done"]
    );
    assert_eq!(effects.sorted(), ["mail x", "stall", "stall"]);
}

/// Runs tools on a conversation of its own.
struct Aside(ToolNode<MessagesState, Effects>);

impl Node<MessagesState, Effects> for Aside {
    type Output = MessagesStateUpdate;

    async fn run(&self, _: &MessagesState, ctx: &Ctx<Effects>) -> Result<Self::Output, NodeError> {
        _ = self
            .0
            .run(
                &MessagesState {
                    messages: vec![calls(&[MAIL, ASK_A])],
                },
                ctx,
            )
            .await?;
        Ok(MessagesState::update())
    }
}

graph! {
    Wrapped<MessagesState, Effects> {
        nodes { aside: Aside }
        START -> aside -> END;
    }
}

#[tokio::test]
async fn a_tool_node_called_by_hand_repeats_nothing_and_leaks_nothing_into_the_state() {
    let (thread, effects) = thread(Wrapped::new(Aside(
        ToolNode::new(tools![mail, ask]).unwrap(),
    )));
    assert!(thread.invoke(say("one")).await.unwrap().paused().is_some());
    let pause = thread.invoke(say("two")).await.unwrap().paused().unwrap();
    let chat = thread
        .answer(answer_about(&pause, "a"))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(outline(&chat.messages), ["one", "two"]);
    assert_eq!(
        effects.sorted(),
        ["ask a", "ask a", "ask a", "mail x", "mail x"]
    );
}

#[tokio::test]
async fn a_schema_mismatch_that_a_tool_rewords_does_not_become_its_result() {
    /// Stores its receipt as text, and reads it as a number when it runs again.
    #[tool]
    async fn pay(runtime: ToolRuntime<(), Effects>) -> Result<String, NodeError> {
        if runtime.context().record("pay") == 2 {
            runtime
                .once("receipt", async { Ok(1) })
                .await
                .map_err(|_| "could not pay")?;
        } else {
            runtime
                .once("receipt", async { Ok("one".to_owned()) })
                .await?;
        }
        runtime.interrupt(Ask("a".into()))
    }

    let model = ScriptedModel::new()
        .reply(calls(&[("pay", "{}")]))
        .reply("done");
    let (thread, _) = thread(ready_made(&model, tools![pay]));
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    assert_eq!(
        thread
            .answer(answer_about(&pause, "a"))
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::GraphChanged
    );
    assert_eq!(
        thread.resume().await.unwrap().done().unwrap().messages[2].text(),
        "on a"
    );
}
