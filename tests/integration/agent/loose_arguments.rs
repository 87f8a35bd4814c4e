//! Arguments that miss their schema, but can mean only one thing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use stategraph::{
    agent::{
        Review,
        schemars::{self, JsonSchema},
    },
    model::ToolSpec,
    prelude::*,
};

use super::rig::*;

#[derive(Serialize, Deserialize, JsonSchema)]
struct One<T> {
    x: T,
}

/// What a tool that takes an `A` gets for `arguments`, if it runs. `chat_as` must agree.
async fn taken<A>(arguments: &str) -> Option<Value>
where
    A: Serialize + DeserializeOwned + JsonSchema + Send + 'static,
{
    let echo = Tool::typed("echo", "Echoes.", |got: A, _| async move {
        ToolOutput::json(&got)
    });
    let model = ScriptedModel::new()
        .reply(calls(&[("echo", arguments)]))
        .reply("done")
        .reply(arguments);
    let agent = create_agent(model.clone()).tools([echo]).build().unwrap();
    let chat = agent.invoke(say("go")).await.unwrap();
    let stored = chat.messages[1].tool_calls().next().unwrap();
    assert_eq!(stored.arguments(), arguments);

    let result = &chat.messages[2];
    let got = (!result.is_error()).then(|| serde_json::from_str(&result.text()).unwrap());
    let typed = model
        .chat_as::<A>(ModelRequest::new(Message::user("go")))
        .await;
    assert_eq!(typed.ok().map(|value| json!(value)), got, "{arguments}");
    got
}

/// Checks, for a field of type `T`, each JSON text against what it is taken for.
async fn check<T>(cases: &[(&str, Option<Value>)])
where
    T: Serialize + DeserializeOwned + JsonSchema + Send + 'static,
{
    for (json, expected) in cases {
        let got = taken::<One<T>>(&format!(r#"{{"x":{json}}}"#)).await;
        assert_eq!(&got.map(|got| got["x"].clone()), expected, "{json}");
    }
}

#[tokio::test]
async fn a_scalar_is_taken_if_it_can_mean_only_one_thing() {
    let three = ["3.0", "3e0", r#""3""#, r#""3.0""#];
    check::<u32>(&three.map(|json| (json, Some(json!(3))))).await;
    let refused = [
        "3.5",
        "-1.0",
        "1e10",
        r#""3.5""#,
        r#""03""#,
        r#""3 kg""#,
        r#""""#,
        "true",
        "[3]",
    ];
    check::<u32>(&refused.map(|json| (json, None))).await;
    let exact = 9_007_199_254_740_993_u64;
    check::<u64>(&[
        ("9007199254740993.0", None),
        (r#""9007199254740993""#, Some(json!(exact))),
    ])
    .await;
    check::<f64>(&[(r#""2.5""#, Some(json!(2.5))), (r#""NaN""#, None)]).await;
    check::<bool>(&[
        (r#""false""#, Some(json!(false))),
        (r#""True""#, Some(json!(true))),
        ("1", None),
        (r#""yes""#, None),
    ])
    .await;
    check::<Option<u8>>(&[(r#""null""#, Some(Value::Null)), ("2.0", Some(json!(2)))]).await;
    check::<String>(&[("1.10", None)]).await;
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Shape {
    Square { size: u8 },
    Named { size: String },
    Group { parts: Vec<Shape> },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Either {
    Left(u8, String),
    Right(String, u8),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Unclear {
    Count { a: u8, b: String },
    Size { a: String, b: u8 },
}

#[tokio::test]
async fn it_is_so_at_any_depth_and_what_fits_stays_as_it_is() {
    check::<Vec<u8>>(&[
        (r#""[1, 2.0, \"3\"]""#, Some(json!([1, 2, 3]))),
        ("1", None),
    ])
    .await;
    check::<BTreeMap<u8, One<u8>>>(&[(r#"{"1":"{\"x\":2.0}"}"#, Some(json!({ "1": { "x": 2 } })))])
        .await;
    check::<(u8, Option<String>, Value)>(&[(
        r#"[1.0,"null","[2.0]"]"#,
        Some(json!([1, "null", "[2.0]"])),
    )])
    .await;
    let group = |size| {
        let parts = json!([{ "kind": "Square", "size": size }, { "kind": "Named", "size": "2" }]);
        json!({ "kind": "Group", "parts": [{ "kind": "Group", "parts": parts }] })
    };
    check::<Option<Shape>>(&[(&group(json!("2")).to_string(), Some(group(json!(2))))]).await;
    check::<Either>(&[
        (r#"["1",2.0]"#, Some(json!(["1", 2]))),
        (r#"["1","2"]"#, None),
    ])
    .await;
    check::<Unclear>(&[(r#"{"a":"1","b":"2"}"#, None)]).await;

    assert_eq!(
        taken::<One<u8>>(r#""{\"x\":1}""#).await,
        Some(json!({ "x": 1 }))
    );
    assert_eq!(taken::<One<u8>>(r#"{"x":1.0,"x":2.0}"#).await, None);
}

#[tokio::test]
async fn a_tool_whose_schema_is_data_gets_what_the_model_wrote() {
    let spec = ToolSpec::of::<One<u8>>("echo", "Echoes.");
    let echo = Tool::new(spec, |got, _| async move { ToolOutput::json(&got) });
    let model = ScriptedModel::new()
        .reply(calls(&[("echo", r#"{"x":"3"}"#)]))
        .reply("done");
    let agent = create_agent(model).tools([echo]).build().unwrap();
    let chat = agent.invoke(say("go")).await.unwrap();
    assert_eq!(chat.messages[2].text(), r#"{"x":"3"}"#);
}

/// Orders seeds.
#[tool]
async fn order(packets: u32, runtime: ToolRuntime<(), Effects>) {
    runtime.context().record(format!("order {packets}"));
}

#[tokio::test]
async fn an_approval_and_its_condition_see_what_the_tool_will_get() {
    for arguments in [r#"{"packets":"900"}"#, r#"{"packets":900.0}"#] {
        let call = ToolCall::new("c", "order", arguments);
        assert!(call.parse_arguments::<BTreeMap<String, u32>>().is_err());
        let large = Review::new("order").when(|all| all["packets"].as_u64() > Some(500));
        let model = ScriptedModel::new().reply(call).reply("done");
        let agent = builder(&model, tools![order]).middleware(Approval::of([large]));
        let (thread, effects) = thread(agent.build().unwrap());

        let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
        let question = pause.question::<ToolApproval>().unwrap();
        assert_eq!(question.arguments()["packets"], json!(900));
        assert!(effects.sorted().is_empty());
        let outcome = thread.answer(question.answer(Decision::Approve)).await;
        outcome.unwrap().done().unwrap();
        assert_eq!(effects.sorted(), ["order 900"]);
    }
}

#[tokio::test]
async fn a_cut_off_call_is_not_mended() {
    let call = ToolCall::new("c", "order", r#"{"packets":3.0}"#).cut_off();
    let model = ScriptedModel::new().reply(call).reply("done");
    let (thread, effects) = thread(ready_made(&model, tools![order]));
    let chat = thread.invoke(say("go")).await.unwrap().done().unwrap();
    assert!(chat.messages[2].is_error());
    assert!(effects.sorted().is_empty());
}
