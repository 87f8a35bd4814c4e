//! What an agent does about the way in which a reply ended.

use stategraph::{
    agent::{ModelFallback, ModelRetry, NoResponse, Turn},
    async_trait,
    limits::MAX_PAUSED_TURNS,
    message::Reasoning,
    model::{FinishReason, ModelError, ModelErrorKind},
    prelude::*,
};

use super::rig::*;
use crate::rig::warned;

fn other(reason: &str) -> FinishReason {
    FinishReason::Other(reason.into())
}

fn ended(text: &str, reason: FinishReason) -> Message {
    Message::assistant(text).with_finish_reason(reason)
}

fn only_thought(reason: FinishReason) -> Message {
    ended(" ", reason).with_block(Reasoning::new("Hm."))
}

/// Asks a person for the text of each reply.
struct Editor;

#[async_trait]
impl Middleware<MessagesState, Effects> for Editor {
    async fn after_model(
        &self,
        turn: &mut Turn<'_, MessagesState, Effects>,
        reply: &mut Message,
    ) -> Result<(), NodeError> {
        *reply = Message::assistant(turn.ctx().interrupt(Ask("Which text?".into()))?);
        Ok(())
    }
}

#[tokio::test]
async fn the_stored_message_says_why_it_ended_even_after_a_pause_and_a_rewrite() {
    for reason in [FinishReason::Length, FinishReason::Refusal] {
        let model = ScriptedModel::new().replies(vec![ended("The dose is 1", reason.clone()); 2]);
        let (plain, _) = thread(ready_made(&model, tools![]));
        let chat = plain.invoke(say("go")).await.unwrap().done().unwrap();
        assert_eq!(chat.messages[1].finish_reason(), Some(reason.clone()));

        let (edited, _) = thread(
            builder(&model, tools![])
                .middleware(Editor)
                .build()
                .unwrap(),
        );
        let pause = edited.invoke(say("go")).await.unwrap().paused().unwrap();
        let answer = pause.question::<Ask>().unwrap().answer("Edited".into());
        let chat = edited.answer(answer).await.unwrap().done().unwrap();
        assert_eq!(chat.last_text(), "Edited");
        assert_eq!(chat.messages[1].finish_reason(), Some(reason));
    }
}

/// Replies that an agent cannot use, with a part of the advice and whether a retry may help.
fn unusable() -> Vec<(Message, &'static str, bool)> {
    let failed_call = |reason| mail_to("a").with_finish_reason(other(reason));
    vec![
        (
            only_thought(FinishReason::Length),
            "raise `max_tokens`",
            true,
        ),
        (ended("", FinishReason::Refusal), "`ModelFallback`", false),
        (only_thought(FinishReason::Stop), "wrote no answer", true),
        (ended("", FinishReason::ToolCalls), "wrote no answer", true),
        (
            ended("", other("MALFORMED_FUNCTION_CALL")),
            "discarded",
            true,
        ),
        (failed_call("schema_enforcement_failed"), "discarded", true),
    ]
}

#[tokio::test]
async fn an_unusable_reply_fails_the_run_and_a_resume_asks_again() {
    for (reply, advice, is_retryable) in unusable() {
        let model = ScriptedModel::new().reply(reply).reply("ok");
        let (thread, effects) = thread(ready_made(&model, tools![mail]));
        let error = thread.invoke(say("go")).await.unwrap_err();
        let cause = error.downcast_ref::<ModelError>().unwrap();
        assert_eq!(cause.kind(), ModelErrorKind::InvalidReply);
        assert_eq!(cause.is_retryable(), is_retryable, "{cause}");
        assert!(cause.to_string().contains(advice), "{cause}");

        let chat = thread.resume().await.unwrap().done().unwrap();
        assert_eq!(outline(&chat.messages), ["go", "ok"]);
        assert!(effects.sorted().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn retries_and_fallbacks_act_on_an_unusable_reply() {
    for (reply, _, is_retryable) in unusable() {
        let model = ScriptedModel::from_fn(move |_| Ok(reply.clone()));
        let agent = builder(&model, tools![mail])
            .middleware(ModelFallback::to(ScriptedModel::new().reply("spare")))
            .middleware(ModelRetry::new(3));
        let (thread, effects) = thread(agent.build().unwrap());
        let chat = thread.invoke(say("go")).await.unwrap().done().unwrap();
        assert_eq!(outline(&chat.messages), ["go", "spare"]);
        assert_eq!(model.requests().len(), if is_retryable { 3 } else { 1 });
        assert!(effects.sorted().is_empty());
    }
}

#[tokio::test]
async fn a_hook_may_fill_an_empty_reply_or_empty_a_full_one() {
    let refusal = ended("", FinishReason::Refusal);
    let secret = ended("secret", FinishReason::Stop);
    for (reply, text) in [(refusal, "Sorry."), (secret, "")] {
        let agent = builder(&ScriptedModel::new().reply(reply), tools![])
            .middleware(Editor)
            .middleware(ModelRetry::new(3));
        let (thread, _) = thread(agent.build().unwrap());
        let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
        let answer = pause.question::<Ask>().unwrap().answer(text.into());
        let chat = thread.answer(answer).await.unwrap().done().unwrap();
        assert_eq!(outline(&chat.messages), ["go", text]);
    }
}

#[tokio::test]
async fn an_empty_reply_that_waited_for_a_question_is_not_kept_for_ever() {
    let model = ScriptedModel::new()
        .reply(only_thought(FinishReason::Length))
        .reply("ok");
    let (thread, _) = thread(
        builder(&model, tools![])
            .middleware(Editor)
            .build()
            .unwrap(),
    );
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let answer = pause.question::<Ask>().unwrap().answer(String::new());
    let error = thread.answer(answer).await.unwrap_err();
    assert!(error.downcast_ref::<ModelError>().is_some(), "{error}");
    thread.resume().await.unwrap().done().unwrap();
    assert_eq!(model.remaining(), 0);
}

#[tokio::test]
async fn nothing_to_add_after_results_and_an_empty_script_end_the_run_with_a_warning() {
    let after_results = vec![mail_to("a"), ended("", FinishReason::Stop)];
    for script in [after_results, vec![Message::assistant("")]] {
        let model = ScriptedModel::new().replies(script);
        let agent = builder(&model, tools![mail]).middleware(ModelRetry::new(3));
        let (thread, _) = thread(agent.build().unwrap());
        let (outcome, warnings) = warned(async { thread.invoke(say("go")).await }).await;
        assert_eq!(outcome.unwrap().done().unwrap().last_text(), "");
        assert!(warnings.contains("empty reply"), "{warnings}");
    }
}

#[tokio::test]
async fn a_paused_turn_is_stored_and_sent_back_without_a_reminder() {
    let model = ScriptedModel::new()
        .reply(ended("", other("pause_turn")))
        .reply(ended("Searching.", other("pause_turn")))
        .reply(r#"{"value":1}"#);
    let agent = create_agent(model.clone()).native_response(|_: u8| MessagesState::update());
    let chat = agent.build().unwrap().invoke(say("go")).await.unwrap();
    assert_eq!(
        outline(&chat.messages),
        ["go", "", "Searching.", r#"{"value":1}"#]
    );
    assert_eq!(model.requests()[2].messages(), &chat.messages[..3]);
}

#[tokio::test]
async fn pauses_are_bounded_across_summaries() {
    let model = ScriptedModel::from_fn(|_| Ok(ended("Searching.", other("pause_turn"))));
    let summarizer = ScriptedModel::from_fn(|_| Ok("gist"));
    let agent = create_agent(model.clone())
        .middleware(Summarization::new(summarizer, Size::Messages(3)).keep(Size::Messages(1)));
    let error = agent.build().unwrap().invoke(say("go")).await.unwrap_err();
    assert!(error.downcast_ref::<ModelError>().is_some(), "{error}");
    assert_eq!(model.requests().len(), MAX_PAUSED_TURNS + 1);
}

fn note(number: u8) -> MessagesStateUpdate {
    let note = Message::user(format!("got {number}")).with_source("note");
    MessagesState::update().messages(note)
}

#[tokio::test]
async fn a_cut_off_or_refused_reply_is_no_typed_response_although_it_parses() {
    for is_native in [false, true] {
        let reply = |json: &str| {
            if is_native {
                Message::assistant(json)
            } else {
                calls(&[("final_answer", json)])
            }
        };
        let run = async |script: Vec<Message>| {
            let agent = create_agent(ScriptedModel::new().replies(script));
            let agent = if is_native {
                agent.native_response(note)
            } else {
                agent.response(note)
            };
            agent.build().unwrap().invoke(say("go")).await
        };
        for (reason, advice) in [
            (FinishReason::Length, "raise `max_tokens`"),
            (FinishReason::Refusal, "refused"),
        ] {
            let bad = reply(r#"{"value":1}"#).with_finish_reason(reason);
            let chat = run(vec![bad.clone(), reply(r#"{"value":"12"}"#)])
                .await
                .unwrap();
            assert_sound(&chat.messages);
            assert_eq!(chat.last_text(), "got 12");
            assert!(!outline(&chat.messages).contains(&"got 1".to_owned()));

            let error = run(vec![bad; 3]).await.unwrap_err();
            let cause = error.downcast_ref::<NoResponse>().unwrap();
            assert!(cause.to_string().contains(advice), "{cause}");
        }
    }
}

#[tokio::test]
async fn commentary_is_no_part_of_a_typed_response() {
    let reply = Message::assistant("Let me see.")
        .with_block(r#"{"value":4}"#)
        .with_metadata("stategraph.phases", vec!["commentary", "final_answer"]);
    let agent = create_agent(ScriptedModel::new().reply(reply)).native_response(note);
    let chat = agent.build().unwrap().invoke(say("go")).await.unwrap();
    assert_eq!(chat.last_text(), "got 4");
}

#[tokio::test]
async fn the_calls_of_a_refused_reply_do_not_run() {
    let refused = mail_to("a").with_finish_reason(FinishReason::Refusal);
    let model = ScriptedModel::new().replies([refused.clone(), refused.with_block("No.")]);
    let (thread, effects) = thread(ready_made(&model, tools![mail]));
    let error = thread.invoke(say("go")).await.unwrap_err();
    assert!(error.to_string().contains("refused"), "{error}");

    let chat = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(chat.messages[1].blocks(), ["No.".into()]);
    assert!(effects.sorted().is_empty());
}

#[tokio::test]
async fn a_refused_reply_with_a_call_is_no_typed_response() {
    let refused = mail_to("a")
        .with_block("No.")
        .with_finish_reason(FinishReason::Refusal);
    let model = ScriptedModel::from_fn(move |_| Ok(refused.clone()));
    let agent = || builder(&model, tools![mail]);
    for agent in [agent().response(note), agent().native_response(note)] {
        let (thread, effects) = thread(agent.build().unwrap());
        let error = thread.invoke(say("go")).await.unwrap_err();
        assert!(error.to_string().contains("no typed response"), "{error}");
        assert!(effects.sorted().is_empty());
    }
}
