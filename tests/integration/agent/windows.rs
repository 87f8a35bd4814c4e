//! Summaries where one message is huge, where none can help, and where the summarizer fails.

use stategraph::{
    agent::{Estimate, ModelCall, ModelFallback, ModelRetry, NextModel, TokenCounter, Trim},
    async_trait,
    message::{File, Usage},
    model::{ModelError, ModelErrorKind, ModelReply},
    prelude::*,
};

use super::rig::*;

const WINDOW: u64 = 10_000;

fn tokens(request: &ModelRequest<'_>) -> u64 {
    let prompt = Message::system(request.system_prompt().unwrap_or_default());
    let messages = request.messages().iter().chain([&prompt]);
    messages
        .map(|message| Estimate::default().count(message))
        .sum()
}

/// Refuses what is beyond its window, reports its usage, and calls `dump` when it is told to.
fn bounded() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        if tokens(request) > WINDOW {
            return Err(ModelError::new(ModelErrorKind::ContextOverflow, "too long"));
        }
        let reply = match &*request.messages().last().unwrap().text() {
            "dump" => calls(&[("dump", "{}")]),
            _ => Message::assistant("ok"),
        };
        Ok(reply.with_usage(Usage::new(tokens(request), 1)))
    })
}

/// Returns 100 KB.
#[tool]
async fn dump() -> String {
    format!("first {} last", "row é ".repeat(16_000))
}

#[tokio::test]
async fn a_huge_result_stops_neither_its_own_round_nor_later_turns() {
    for (knows_window, keeps_transcript) in [(true, false), (false, false), (true, true)] {
        let mut model = bounded();
        if knows_window {
            model = model.with_input_window(WINDOW);
        }
        let summarizer = bounded();
        let mut summarization = Summarization::new(summarizer.clone(), Size::Tokens(4000));
        if keeps_transcript {
            summarization = summarization.keep_transcript();
        }
        let agent = builder(&model, tools![dump]).middleware(summarization);
        let (thread, _) = thread(agent.build().unwrap());

        let chat = thread.invoke(say("dump")).await.unwrap().done().unwrap();
        assert_eq!(chat.messages[2].text(), dump().await);
        let first_turn = model.requests();
        let sent = first_turn.last().unwrap().messages()[2].text();
        assert!(sent.starts_with("first") && sent.ends_with("last"));
        assert!(sent.contains("characters are left out"));
        assert_eq!(first_turn.len(), if knows_window { 2 } else { 4 });
        drop(chat);

        for _ in 0..20 {
            thread.invoke(say("next")).await.unwrap().done().unwrap();
        }
        let later = &model.requests()[first_turn.len()..];
        assert_eq!(later.len(), 20);
        assert_eq!(outline(later[0].messages()), ["summary: ok", "ok", "next"]);
        let pieces = summarizer.requests();
        let rows = pieces
            .iter()
            .map(|piece| piece.messages()[0].text().matches('é').count());
        assert_eq!(rows.sum::<usize>(), 16_000);
    }
}

#[tokio::test]
async fn a_result_stays_whole_if_other_middleware_makes_room_for_it() {
    let model = bounded().with_input_window(WINDOW);
    let agent = create_agent(model.clone())
        .middleware(Summarization::new(bounded(), Size::Messages(100)))
        .middleware(Trim::to(Size::Messages(2)));
    let result = "word".repeat(7000);
    let round = [mail_to("a"), Message::tool("c0", &result)];
    let history = [&[Message::user("go")][..], &round, &round].concat();
    agent.build().unwrap().invoke(history).await.unwrap();
    assert_eq!(model.requests()[0].messages()[2].text(), result);
}

#[tokio::test]
async fn an_overflow_that_no_result_causes_is_reported_at_once() {
    let model = bounded().with_input_window(WINDOW);
    let agent =
        create_agent(model.clone()).middleware(Summarization::new(bounded(), Size::Tokens(4000)));
    let error = agent
        .build()
        .unwrap()
        .invoke(say(&dump().await))
        .await
        .unwrap_err();
    let cause = error.downcast_ref::<ModelError>().unwrap();
    assert_eq!(
        (cause.kind(), model.requests().len()),
        (ModelErrorKind::ContextOverflow, 1)
    );
}

#[tokio::test]
async fn a_prompt_beyond_the_trigger_causes_no_summary_until_there_is_much_to_gain() {
    let prompt = "rule ".repeat(4000);
    for is_stored in [false, true] {
        let summarizer = bounded();
        let mut agent = builder(&bounded(), tools![])
            .middleware(Summarization::new(summarizer.clone(), Size::Tokens(4000)));
        let mut opening = vec![Message::user("Hi")];
        if is_stored {
            opening.insert(0, Message::system(&prompt));
        } else {
            agent = agent.system_prompt(&prompt);
        }
        let (thread, _) = thread(agent.build().unwrap());
        thread.invoke(opening).await.unwrap().done().unwrap();
        for _ in 0..30 {
            thread.invoke(say("short")).await.unwrap().done().unwrap();
        }
        assert_eq!(summarizer.requests().len(), 0);

        // Together these would overflow the window.
        for _ in 0..40 {
            let long = "word ".repeat(160);
            thread.invoke(say(&long)).await.unwrap().done().unwrap();
        }
        let summaries = summarizer.requests().len();
        assert!((2..=10).contains(&summaries), "{summaries}");
    }
}

/// Records each call that it sees.
struct Watcher;

#[async_trait]
impl Middleware<MessagesState, Effects> for Watcher {
    async fn wrap_model_call(
        &self,
        call: ModelCall<'_, MessagesState, Effects>,
        next: NextModel<'_, MessagesState, Effects>,
    ) -> Result<ModelReply, NodeError> {
        call.ctx().context().record("call");
        next.run(call).await
    }
}

fn history() -> Vec<Message> {
    vec![
        Message::user("a ".repeat(200)),
        Message::assistant("b"),
        Message::user("c"),
    ]
}

fn summarizing(summarizer: &ScriptedModel) -> Summarization {
    Summarization::new(summarizer.clone(), Size::Messages(3)).keep(Size::Messages(1))
}

#[tokio::test(start_paused = true)]
async fn retries_and_fallbacks_cover_the_summarizer_in_any_order_and_other_hooks_do_not() {
    for place in 0..4 {
        let down = ModelError::new(ModelErrorKind::Server, "down");
        let summarizer = ScriptedModel::new().fail(down.clone()).fail(down);
        let mut layers: Vec<Box<dyn Middleware<MessagesState, Effects>>> = vec![
            Box::new(ModelFallback::to(ScriptedModel::new().reply("spare"))),
            Box::new(Watcher),
            Box::new(ModelRetry::new(2)),
        ];
        layers.insert(place, Box::new(summarizing(&summarizer)));
        let agent = builder(&ScriptedModel::new().reply("ok"), tools![]);
        let agent = layers
            .into_iter()
            .fold(agent, |agent, layer| agent.middleware(layer));
        let (thread, effects) = thread(agent.build().unwrap());
        let chat = thread.invoke(history()).await.unwrap().done().unwrap();
        assert_eq!(outline(&chat.messages), ["summary: spare", "c", "ok"]);
        assert_eq!(summarizer.requests().len(), 2);
        assert_eq!(effects.sorted(), ["call"]);
    }
}

#[tokio::test]
async fn a_piece_that_overflows_is_halved_and_not_sent_to_the_fallback() {
    let overflow = ModelError::new(ModelErrorKind::ContextOverflow, "too long");
    let summarizer = ScriptedModel::from_fn(|_| Ok("gist")).fail(overflow);
    let spare = ScriptedModel::new();
    let agent = create_agent(ScriptedModel::new().reply("ok"))
        .middleware(ModelFallback::to(spare.clone()))
        .middleware(summarizing(&summarizer));
    let chat = agent.build().unwrap().invoke(history()).await.unwrap();
    assert_eq!(outline(&chat.messages), ["summary: gist", "c", "ok"]);
    assert!(spare.requests().is_empty());
}

#[test]
fn a_file_counts_by_its_size() {
    let count =
        |file: File| Estimate::default().count(&Message::new(Role::User).with_block(file)) - 3;
    let data = "AAAA".repeat(320_000);
    assert_eq!(count(File::base64("text/csv", &data)), 240_000);
    assert_eq!(count(File::base64("application/pdf", &data)), 30_000);
    assert_eq!(count(File::base64("application/pdf", "AAAA")), 1_500);
    assert_eq!(count(File::uploaded("file-1")), 1_500);
}

#[tokio::test]
async fn a_long_prompt_counts_against_the_window_with_or_without_usage() {
    for (has_usage, prompt, trigger) in [(false, 5_000, 7_500), (true, 8_500, 7_500)] {
        let model = ScriptedModel::from_fn(move |request| {
            if tokens(request) > WINDOW {
                return Err(ModelError::new(ModelErrorKind::ContextOverflow, "too long"));
            }
            let reply = Message::assistant("ok");
            Ok(if has_usage {
                reply.with_usage(Usage::new(tokens(request), 1))
            } else {
                reply
            })
        });
        let agent = builder(&model.with_input_window(WINDOW), tools![])
            .system_prompt("word".repeat(prompt))
            .middleware(Summarization::new(bounded(), Size::Tokens(trigger)));
        let (thread, _) = thread(agent.build().unwrap());
        for _ in 0..20 {
            thread
                .invoke(say(&"more".repeat(600)))
                .await
                .unwrap()
                .done()
                .unwrap();
        }
    }
}

#[tokio::test]
async fn a_fallback_that_fails_does_not_hide_an_overflow() {
    let down = ScriptedModel::from_fn(|_| {
        Err::<Message, _>(ModelError::new(ModelErrorKind::Server, "down"))
    });
    let agent = builder(&bounded(), tools![dump])
        .middleware(Summarization::new(bounded(), Size::Tokens(4000)))
        .middleware(ModelFallback::to(down));
    let (thread, _) = thread(agent.build().unwrap());
    assert_eq!(
        thread
            .invoke(say("dump"))
            .await
            .unwrap()
            .done()
            .unwrap()
            .last_text(),
        "ok"
    );
}
