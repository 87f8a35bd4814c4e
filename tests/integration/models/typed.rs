//! Responses whose schema comes from a type.

use serde::Deserialize;
use serde_json::json;
use stategraph::{
    agent::schemars::{self, JsonSchema},
    message::Usage,
    model::{FinishReason, ModelError, ModelErrorKind, ScriptedModel, ToolSpec, TypedCall},
    prelude::*,
};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Plan {
    steps: Vec<String>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Next {
    Answer(String),
    Replan(Plan),
}

fn request() -> ModelRequest<'static> {
    ModelRequest::new(Message::user("Go on."))
}

#[tokio::test]
async fn a_struct_is_asked_for_as_it_is_and_any_other_type_inside_an_object() {
    let script = ScriptedModel::new()
        .reply(json!({ "steps": ["a"] }))
        .reply(json!({ "value": { "answer": "b" } }));
    let model: &dyn ChatModel = &script;
    assert_eq!(
        model.chat_as::<Plan>(request()).await.unwrap(),
        Plan {
            steps: vec!["a".into()]
        }
    );
    assert_eq!(
        model.chat_as::<Next>(request()).await.unwrap(),
        Next::Answer("b".into())
    );

    for (asked, (name, field)) in script
        .requests()
        .iter()
        .zip([("Plan", "steps"), ("Next", "value")])
    {
        let output = asked.response_schema().unwrap();
        assert_eq!(
            (output.name(), &output.schema()["required"]),
            (name, &json!([field]))
        );
    }
}

#[tokio::test]
async fn an_answer_that_does_not_fit_says_why() {
    let error = ScriptedModel::new()
        .reply(json!({}))
        .chat_as::<Plan>(request())
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ModelErrorKind::InvalidReply);
    assert!(
        error.to_string().contains("missing field `steps`"),
        "{error}"
    );
}

const PLAN: &str = r#"{"steps":["a"]}"#;

fn costing(text: &str) -> Message {
    Message::assistant(text).with_usage(Usage::new(10, 1))
}

#[tokio::test]
async fn a_reply_that_did_not_end_well_is_no_answer_although_it_parses() {
    let other = |reason: &str| FinishReason::Other(reason.into());
    for (reason, advice) in [
        (FinishReason::Length, "raise `max_tokens`"),
        (FinishReason::Refusal, "refused"),
        (other("pause_turn"), "paused"),
        (other("schema_enforcement_failed"), "discarded"),
    ] {
        let model = ScriptedModel::new().reply(costing(PLAN).with_finish_reason(reason));
        let error = model.chat_as::<Plan>(request()).await.unwrap_err();
        assert_eq!(error.kind(), ModelErrorKind::InvalidReply);
        assert!(error.to_string().contains(advice), "{error}");
    }
}

#[tokio::test]
async fn a_code_block_is_read_only_if_it_is_the_whole_answer() {
    let block = format!("```json\n{PLAN}\n```\n");
    let model = ScriptedModel::new()
        .reply(&*block)
        .reply(format!("Not this: {block}"));
    assert_eq!(model.chat_as::<Plan>(request()).await.unwrap().steps, ["a"]);
    assert!(model.chat_as::<Plan>(request()).await.is_err());
}

#[tokio::test]
async fn a_typed_call_tells_the_model_what_was_wrong_and_sums_the_usage() {
    let discarded = ModelError::new(ModelErrorKind::InvalidReply, "malformed").with_retryable(true);
    let script = ScriptedModel::new()
        .reply(costing("{}"))
        .fail(discarded)
        .reply(costing("").with_finish_reason(FinishReason::Length))
        .reply(costing(PLAN));
    let model: &dyn ChatModel = &script;
    let call = TypedCall::new(request()).attempts(4);
    let plan = call.send::<Plan>(model).await.unwrap();
    assert_eq!(plan.value.steps, ["a"]);
    assert_eq!((&*plan.reply.text(), plan.usage), (PLAN, Usage::new(30, 3)));

    let last = script.requests().pop().unwrap();
    assert_eq!(last.response_schema().unwrap().name(), "Plan");
    let texts: Vec<_> = last.messages().iter().map(Message::text).collect();
    assert_eq!((texts.len(), &*texts[1]), (4, "{}"));
    assert!(texts[2].contains("missing field `steps`"), "{texts:?}");
    assert!(texts[3].contains("cut off"), "{texts:?}");
}

#[tokio::test]
async fn a_failed_typed_call_keeps_its_usage_and_its_last_reply() {
    let bad = || ScriptedModel::new().reply(costing("{}"));
    let refusal = costing("No.").with_finish_reason(FinishReason::Refusal);
    let down = ModelError::new(ModelErrorKind::Server, "down");
    for (model, kind, replies, last) in [
        (
            bad().replies([costing("a"), costing("b")]),
            ModelErrorKind::InvalidReply,
            3,
            "b",
        ),
        (bad().reply(refusal), ModelErrorKind::InvalidReply, 2, "No."),
        (bad().fail(down), ModelErrorKind::Server, 1, "{}"),
    ] {
        let model = model.reply(PLAN);
        let call = async move { TypedCall::new(request()).send::<Plan>(&model).await };
        let failure = tokio::spawn(call).await.unwrap().unwrap_err();
        assert_eq!(failure.usage(), Usage::new(10 * replies, replies));
        assert_eq!(failure.last_reply().unwrap().text(), last);
        let in_node = NodeError::from(failure);
        assert_eq!(in_node.downcast_ref::<ModelError>().unwrap().kind(), kind);
    }
}

#[test]
fn a_spec_has_the_schema_of_its_type() {
    let steps = json!({ "type": "array", "items": { "type": "string" } });
    let schema =
        json!({ "type": "object", "properties": { "steps": steps }, "required": ["steps"] });
    assert_eq!(
        ToolSpec::of::<Plan>("plan", "Plans."),
        ToolSpec::new("plan", "Plans.", schema)
    );
}
