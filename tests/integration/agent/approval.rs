//! A person's decisions on tool calls.

use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use stategraph::{
    agent::{DecisionKind, NextTool, Review, ToolRequest},
    model::{ScriptedModel, ToolSpec},
    prelude::*,
};

use super::rig::*;

/// The result of a call to `mail` for "a" after `decision`, and the effects.
async fn decide(decision: Decision) -> (Message, Vec<String>) {
    let model = ScriptedModel::new().reply(mail_to("a")).reply("done");
    let (thread, effects) = thread(
        builder(&model, tools![mail])
            .middleware(Approval::of(["mail"]))
            .build()
            .unwrap(),
    );
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    assert!(effects.sorted().is_empty());

    let answer = pause.question::<ToolApproval>().unwrap().answer(decision);
    let chat = thread.answer(answer).await.unwrap().done().unwrap();
    assert_eq!(
        chat.messages[1].blocks(),
        mail_to("a").blocks(),
        "the model's message stays as it was"
    );
    assert_sound(&chat.messages);
    (chat.messages[2].clone(), effects.sorted())
}

#[tokio::test]
async fn each_decision_gives_its_result() {
    let edited = "A person changed the arguments to {\"to\":\"b\"} before the call ran.\nsent to b";
    for (decision, is_error, text, effects) in [
        (Decision::Approve, false, "sent to a", &["mail a"][..]),
        (
            Decision::edit(json!({ "to": "b" })),
            false,
            edited,
            &["mail b"],
        ),
        (
            Decision::reject("Spam."),
            true,
            "A person rejected this call, so it was not run. Reason: Spam.",
            &[],
        ),
        (Decision::respond("I phoned."), false, "I phoned.", &[]),
    ] {
        let (result, done) = decide(decision).await;
        assert_eq!((result.is_error(), &*result.text()), (is_error, text));
        assert_eq!(done, effects);
    }
}

#[tokio::test]
async fn an_edit_that_does_not_fit_the_tool_runs_nothing_and_says_who_made_it() {
    let (result, effects) = decide(Decision::edit(json!({ "to": 5 }))).await;
    assert!(
        result.is_error() && result.text().starts_with("A person changed"),
        "{}",
        result.text()
    );
    assert!(effects.is_empty());
}

#[tokio::test]
async fn each_call_is_asked_about_on_its_own_while_the_others_run() {
    let round = ["boss", "friend", "board"].map(|to| format!(r#"{{"to":"{to}"}}"#));
    let mut round = round
        .each_ref()
        .map(|arguments| ("mail", arguments.as_str()))
        .to_vec();
    round.push(("mail", r#"{"to":"bo"#));
    let review = Review::new("mail")
        .when(|args| args["to"] != "friend")
        .describe(|args| format!("Mail {}?", args["to"]));
    let tools = ToolNode::new(tools![mail])
        .unwrap()
        .middleware(Approval::of([review]))
        .unwrap();
    let (thread, effects) = thread(by_hand_with(
        &ScriptedModel::new().reply(calls(&round)).reply("done"),
        tools,
    ));

    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    assert_eq!(effects.sorted(), ["mail friend"]);
    let mut asked: Vec<_> = pause
        .questions()
        .iter()
        .map(|question| question.parse::<ToolApproval>().unwrap())
        .collect();
    asked.sort_by_key(|asked| asked.tool_call_id().to_owned());
    assert_eq!(
        asked
            .iter()
            .map(|asked| asked.description())
            .collect::<Vec<_>>(),
        ["Mail \"boss\"?", "Mail \"board\"?"]
    );

    assert!(
        thread
            .answer(asked[1].answer(Decision::Approve))
            .await
            .unwrap()
            .paused()
            .is_some()
    );
    let chat = thread
        .answer(asked[0].answer(Decision::reject("No.")))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(
        outline(&chat.messages)[2..6],
        [
            "c0 failed",
            "c1: sent to friend",
            "c2: sent to board",
            "c3 failed"
        ]
    );
    assert_eq!(effects.sorted(), ["mail board", "mail friend"]);
}

#[tokio::test]
async fn a_decision_that_is_not_allowed_or_malformed_leaves_the_question_open() {
    let review = Review::new("mail").allow([DecisionKind::Approve, DecisionKind::Edit]);
    let agent = builder(
        &ScriptedModel::new().reply(mail_to("a")).reply("done"),
        tools![mail],
    );
    let app = agent.middleware(Approval::of([review])).build().unwrap();
    let effects = Effects::default();
    let thread = app
        .with_checkpointer(Memory::new())
        .with_question::<ToolApproval>()
        .with_context(effects.clone())
        .thread("t");
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let question = pause.questions()[0].to_json().unwrap();
    let id = pause.questions()[0].id();
    assert_eq!(
        (&question["name"], &question["arguments"]),
        (&json!("mail"), &json!({ "to": "a" }))
    );
    assert_eq!(question["allowed_decisions"], json!(["approve", "edit"]));

    for refused in [
        json!({ "type": "reject" }),
        json!({ "type": "edit", "arguments": ["b"] }),
        json!({ "type": "edit", "name": "hang", "arguments": {} }),
        json!({ "type": "approve", "arguments": { "to": "b" } }),
        json!("yes"),
    ] {
        let error = thread.answer(Answer::json(id, refused.clone())).await.err();
        assert_eq!(
            error.map(|error| error.kind()),
            Some(ErrorKind::InvalidAnswer),
            "{refused}"
        );
    }
    thread
        .answer(Answer::json(id, json!({ "type": "approve" })))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(effects.sorted(), ["mail a"]);
}

#[tokio::test]
async fn without_a_thread_the_call_does_not_run() {
    let agent = builder(&restless(), tools![mail]).middleware(Approval::of(["mail"]));
    let effects = Effects::default();
    let error = agent
        .build()
        .unwrap()
        .invoke(say("go"))
        .context(effects.clone())
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), effects.sorted().len()),
        (ErrorKind::Paused, 0)
    );
}

#[test]
fn a_review_that_could_not_work_is_refused() {
    let build = |review: Review| {
        builder(&restless(), tools![mail])
            .middleware(Approval::of([review]))
            .build()
            .unwrap_err()
    };
    assert!(
        build("mial".into())
            .to_string()
            .contains("there is no tool `mial`; the tools are `mail`")
    );
    assert!(
        build(Review::new("mail").allow([]))
            .to_string()
            .contains("no decision is allowed")
    );
}

/// Sends mail to whoever is on duty at the time.
struct OnDuty(Arc<Mutex<&'static str>>);

#[stategraph::async_trait]
impl Middleware<MessagesState, Effects> for OnDuty {
    async fn wrap_tool_call(
        &self,
        mut request: ToolRequest<MessagesState, Effects>,
        next: NextTool<'_, MessagesState, Effects>,
    ) -> Result<ToolOutput<MessagesState>, NodeError> {
        let to = *self.0.lock().unwrap();
        request.set_arguments(serde_json::from_value(json!({ "to": to }))?);
        next.run(request).await
    }
}

/// Changes who is on duty while the first question is open.
async fn change_the_arguments(applies: fn(&Map<String, Value>) -> bool) {
    let on_duty = Arc::new(Mutex::new("ada"));
    // The words may change without making it another question.
    let review = Review::new("mail")
        .when(applies)
        .describe(|_| format!("Send it? ({})", fastrand::u64(..)));
    let model = ScriptedModel::new().reply(mail_to("a")).reply("done");
    let agent = builder(&model, tools![mail])
        .middleware(OnDuty(on_duty.clone()))
        .middleware(Approval::of([review]));
    let (thread, effects) = thread(agent.build().unwrap());

    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let first = pause.question::<ToolApproval>().unwrap();
    *on_duty.lock().unwrap() = "bob";
    let outcome = thread.answer(first.answer(Decision::Approve)).await;
    let second = outcome
        .unwrap()
        .paused()
        .unwrap()
        .question::<ToolApproval>()
        .unwrap();
    assert_eq!(second.arguments()["to"], "bob");
    assert!(effects.sorted().is_empty());

    let outcome = thread.answer(second.answer(Decision::Approve)).await;
    outcome.unwrap().done().unwrap();
    assert_eq!(effects.sorted(), ["mail bob"]);
}

#[tokio::test]
async fn a_decision_holds_only_for_the_arguments_that_were_shown() {
    change_the_arguments(|_| true).await;
    change_the_arguments(|arguments| arguments["to"] == "ada").await;
}

#[tokio::test]
async fn a_call_that_was_asked_about_keeps_to_its_decision_when_no_review_applies_any_more() {
    let edit = Decision::edit(json!({ "to": "b" }));
    for (decision, expected) in [
        (Decision::Approve, &["mail a"][..]),
        (edit, &["mail b"]),
        (Decision::reject("No."), &[]),
    ] {
        let model = ScriptedModel::new().reply(mail_to("a")).reply("done");
        let (database, effects) = (Memory::new(), Effects::default());
        let deploy = |applies: bool| {
            let review = Review::new("mail").when(move |_| applies);
            let agent = builder(&model, tools![mail]).middleware(Approval::of([review]));
            let app = agent.build().unwrap().with_checkpointer(database.clone());
            app.with_context(effects.clone()).thread("t")
        };
        let outcome = deploy(true).invoke(say("go")).await.unwrap();
        let asked = outcome.paused().unwrap().question::<ToolApproval>();

        let still_open = deploy(false).resume().await.unwrap().paused().unwrap();
        assert_eq!(still_open.questions().len(), 1);
        assert!(effects.sorted().is_empty());

        let outcome = deploy(false).answer(asked.unwrap().answer(decision)).await;
        outcome.unwrap().done().unwrap();
        assert_eq!(effects.sorted(), expected);
    }
}

#[tokio::test]
async fn the_last_of_two_decisions_holds_when_reviews_are_removed() {
    let edit = |to| Decision::edit(json!({ "to": to }));
    for (first, second, expected) in [
        (Decision::Approve, Decision::Approve, &["mail a"][..]),
        (Decision::Approve, Decision::reject("No."), &[]),
        (Decision::Approve, edit("c"), &["mail c"]),
        (edit("b"), Decision::Approve, &["mail b"]),
        (edit("b"), Decision::respond("I phoned."), &[]),
        (edit("b"), edit("c"), &["mail c"]),
    ] {
        for layers_left in 0..=2 {
            let model = ScriptedModel::new().reply(mail_to("a")).reply("done");
            let (database, effects) = (Memory::new(), Effects::default());
            let deploy = |layers| {
                let mut agent = builder(&model, tools![mail]);
                for _ in 0..layers {
                    agent = agent.middleware(Approval::of(["mail"]));
                }
                let app = agent.build().unwrap().with_checkpointer(database.clone());
                app.with_context(effects.clone()).thread("t")
            };
            let pause = deploy(2).invoke(say("go")).await.unwrap().paused().unwrap();
            let answer = pause
                .question::<ToolApproval>()
                .unwrap()
                .answer(first.clone());
            let pause = deploy(2).answer(answer).await.unwrap().paused().unwrap();
            let answer = pause
                .question::<ToolApproval>()
                .unwrap()
                .answer(second.clone());

            let thread = deploy(layers_left);
            assert!(thread.resume().await.unwrap().paused().is_some());
            let chat = thread.answer(answer).await.unwrap().done().unwrap();
            assert_eq!(effects.sorted(), expected, "{second:?} with {layers_left}");
            // The model is told of the edit that counted, and of no other.
            let is_first_edit_told = chat.messages[2].text().contains(r#"{"to":"b"}"#);
            assert_eq!(is_first_edit_told, expected == ["mail b"]);
        }
    }
}

#[tokio::test]
async fn middleware_that_makes_a_call_twice_gets_two_decisions() {
    struct Twice;

    #[stategraph::async_trait]
    impl Middleware<MessagesState, Effects> for Twice {
        async fn wrap_tool_call(
            &self,
            request: ToolRequest<MessagesState, Effects>,
            next: NextTool<'_, MessagesState, Effects>,
        ) -> Result<ToolOutput<MessagesState>, NodeError> {
            _ = next.run(request.clone()).await?;
            next.run(request).await
        }
    }

    let model = ScriptedModel::new().reply(mail_to("a")).reply("done");
    let agent = builder(&model, tools![mail]).middleware(Twice);
    let (thread, _) = thread(agent.middleware(Approval::of(["mail"])).build().unwrap());
    let mut outcome = thread.invoke(say("go")).await.unwrap();
    for _ in 0..2 {
        let asked = outcome
            .paused()
            .unwrap()
            .question::<ToolApproval>()
            .unwrap();
        outcome = thread
            .answer(asked.answer(Decision::Approve))
            .await
            .unwrap();
    }
    outcome.done().unwrap();
}

/// Whether `review` asks about a call to a tool with these annotations.
async fn asks(review: Review, annotations: Value) -> bool {
    let mut spec = ToolSpec::new("wipe", "", json!({ "type": "object" }));
    for (name, value) in annotations.as_object().unwrap() {
        spec = spec.with_annotation(name, value.clone());
    }
    let wipe = Tool::new(spec, |_, _| async { Ok(ToolOutput::text("wiped")) });
    let model = ScriptedModel::new()
        .reply(calls(&[("wipe", "{}"), ("made_up", "{}")]))
        .reply("done");
    let agent = builder(&model, vec![wipe]).middleware(Approval::of([review]));
    let (thread, _) = thread(agent.build().unwrap());
    let Outcome::Paused(pause) = thread.invoke(say("go")).await.unwrap() else {
        return false;
    };
    let question = pause.question::<ToolApproval>().unwrap();
    let outcome = thread.answer(question.answer(Decision::Approve)).await;
    assert_eq!(outcome.unwrap().done().unwrap().messages[2].text(), "wiped");
    true
}

#[tokio::test]
async fn destructive_tools_are_picked_by_their_hints() {
    for (hints, is_asked) in [
        (json!({}), false),
        (json!({ "destructiveHint": true }), true),
        (json!({ "readOnlyHint": false }), true),
        (
            json!({ "readOnlyHint": false, "destructiveHint": false }),
            false,
        ),
        (
            json!({ "readOnlyHint": true, "destructiveHint": true }),
            false,
        ),
    ] {
        assert_eq!(
            asks(Review::destructive(), hints.clone()).await,
            is_asked,
            "{hints}"
        );
    }
}

#[tokio::test]
async fn a_predicate_picks_tools_and_the_other_settings_still_hold() {
    let costly = || Review::matching(|tool| tool.annotations().contains_key("cost"));
    assert!(asks(costly(), json!({ "cost": 3 })).await);
    assert!(!asks(costly(), json!({})).await);
    assert!(!asks(costly().when(|_| false), json!({ "cost": 3 })).await);

    let undecidable = Approval::of([costly().allow([])]);
    let agent = builder(&ScriptedModel::new(), tools![mail]).middleware(undecidable);
    let error = agent.build().unwrap_err().to_string();
    assert!(error.contains("no decision is allowed"), "{error}");
}
