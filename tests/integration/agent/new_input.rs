//! What the conversation says about the calls of a run that new input has ended.

use stategraph::{HasContext, Thread, prelude::*};

use super::rig::*;

type Helper = Agent<MessagesState, Effects>;

const PAY: (&str, &str) = ("pay", "{}");
const NOT_RUN: &str = "This call was never approved, so it was not run.";

/// Pays, and then waits for a receipt.
#[tool]
async fn pay(runtime: ToolRuntime<(), Effects>) -> Result<String, NodeError> {
    runtime.context().record("pay");
    runtime.interrupt(Ask("receipt".into()))
}

fn helper(model: &ScriptedModel) -> Helper {
    let builder = builder(model, tools![mail, pay, hang]);
    builder
        .middleware(Approval::of(["pay", "hang"]))
        .build()
        .unwrap()
}

fn greet(_: &MessagesState) -> MessagesStateUpdate {
    MessagesState::update().messages(Message::assistant("hello"))
}

graph! {
    Desk<MessagesState, Effects> {
        nodes { greet, helper: Helper }
        START -> greet -> helper -> END;
    }
}

graph! {
    Office<MessagesState, Effects> {
        nodes { desk: Desk }
        START -> desk -> END;
    }
}

/// Gives the thread new input, and returns the conversation as it was stored up to that input.
async fn interrupt<G: Loop>(thread: &Thread<G, HasContext<Effects>>) -> Vec<Message> {
    // What the new run does is not of interest, and its model may have no reply left.
    _ = thread.invoke(say("never mind")).await;
    let mut messages = thread.state().await.unwrap().values().messages.clone();
    let input = messages
        .iter()
        .position(|message| message.text() == "never mind");
    messages.truncate(input.unwrap());
    assert_sound(&messages);
    messages
}

#[tokio::test]
async fn only_a_call_that_was_never_approved_is_said_not_to_have_run() {
    let model = ScriptedModel::new().reply(calls(&[PAY, MAIL, PAY]));
    let (thread, effects) = thread(helper(&model));
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let asked = pause.questions().iter();
    let mut approvals = asked.map(|asked| asked.parse::<ToolApproval>().unwrap());
    let first = approvals
        .find(|asked| asked.tool_call_id() == "c0")
        .unwrap();
    _ = thread
        .answer(first.answer(Decision::Approve))
        .await
        .unwrap();

    let messages = interrupt(&thread).await;
    assert_eq!(
        outline(&messages)[2..],
        ["c0 failed", "c1: sent to x", "c2 failed"]
    );
    assert!(messages[2].text().contains("may or may not"));
    assert_eq!(messages[4].text(), NOT_RUN);
    assert_eq!(messages[4].name(), Some("pay"));
    assert_eq!(effects.sorted(), ["mail x", "pay"]);
}

#[tokio::test]
async fn a_call_that_asked_its_own_question_may_have_run() {
    let model = ScriptedModel::new().reply(calls(&[PAY]));
    let (thread, _) = thread(ready_made(&model, tools![pay]));
    _ = thread.invoke(say("go")).await.unwrap();
    assert!(
        interrupt(&thread).await[2]
            .text()
            .contains("may or may not")
    );
}

#[tokio::test(start_paused = true)]
async fn an_approved_call_that_was_dropped_may_have_run_in_every_durability() {
    for durability in [Durability::Sync, Durability::Async, Durability::Exit] {
        let model = ScriptedModel::new().reply(calls(&[("hang", "{}")]));
        let (thread, effects) = thread(helper(&model));
        let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
        let approval = pause.question::<ToolApproval>().unwrap();
        let run = thread.answer(approval.answer(Decision::Approve));
        tokio::select! {
            _ = run.durability(durability) => panic!("the run ended"),
            () = effects.hanging.notified() => {}
        }
        let messages = interrupt(&thread).await;
        assert!(
            messages[2].text().contains("may or may not"),
            "{durability:?}"
        );
    }
}

#[tokio::test]
async fn an_agent_two_graphs_down_leaves_its_rounds() {
    let model = ScriptedModel::new()
        .reply(mail_to("a"))
        .reply(calls(&[MAIL, PAY]));
    let (thread, effects) = thread(Office::new(Desk::new(helper(&model))));
    _ = thread.invoke(say("go")).await.unwrap();

    let messages = interrupt(&thread).await;
    let expected = [
        "go",
        "hello",
        "calls mail",
        "c0: sent to a",
        "calls mail pay",
        "c0: sent to x",
        "c1 failed",
    ];
    assert_eq!(outline(&messages), expected);
    assert_eq!(messages[6].text(), NOT_RUN);
    assert_eq!(effects.sorted(), ["mail a", "mail x"]);
}

#[tokio::test]
async fn an_agent_whose_model_failed_after_a_round_leaves_that_round() {
    let model = ScriptedModel::new().reply(mail_to("a"));
    let (thread, _) = thread(Desk::new(helper(&model)));
    thread.invoke(say("go")).await.unwrap_err();
    let messages = interrupt(&thread).await;
    assert_eq!(
        outline(&messages),
        ["go", "hello", "calls mail", "c0: sent to a"]
    );
}

#[tokio::test]
async fn a_subgraph_that_called_no_tool_leaves_nothing() {
    let (thread, _) = thread(Office::new(Desk::new(helper(&ScriptedModel::new()))));
    thread.invoke(say("go")).await.unwrap_err();
    assert_eq!(outline(&interrupt(&thread).await), ["go"]);
}

#[tokio::test]
async fn a_subgraph_leaves_neither_its_input_nor_what_an_output_would_hold_back() {
    fn brief(_: &MessagesState) -> MessagesStateUpdate {
        say("the brief")
    }
    fn report(chat: &MessagesState) -> MessagesStateUpdate {
        say(&chat.last_text())
    }
    graph! {
        Briefed<MessagesState, Effects> {
            nodes { #[input(brief)] helper: Helper }
            START -> helper -> END;
        }
    }
    graph! {
        Discreet<MessagesState, Effects> {
            nodes { #[output(report)] helper: Helper }
            START -> helper -> END;
        }
    }

    let helper = || helper(&ScriptedModel::new().reply(calls(&[MAIL, PAY])));
    let (briefed, _) = thread(Briefed::new(helper()));
    _ = briefed.invoke(say("go")).await.unwrap();
    let expected = ["go", "calls mail pay", "c0: sent to x", "c1 failed"];
    assert_eq!(outline(&interrupt(&briefed).await), expected);

    let (discreet, _) = thread(Discreet::new(helper()));
    _ = discreet.invoke(say("go")).await.unwrap();
    assert_eq!(outline(&interrupt(&discreet).await), ["go"]);
}
