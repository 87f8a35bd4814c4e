//! The clients against a real `llama-server`. `.ci/live-models` starts one and runs these.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use stategraph::{
    agent::{
        ModelCall, NextModel,
        schemars::{self, JsonSchema},
    },
    async_trait,
    message::Delta,
    model::{
        Anthropic, FinishReason, ModelErrorKind, ModelReply, OpenAi, OpenAiEmbeddings,
        OpenAiResponses, ResponseSchema, ToolChoice,
    },
    prelude::*,
    store::{Embed, Embeddings},
};

use super::{
    graphs::{Model, streamed},
    tool,
};

/// Not the providers' variables, which could name a server that charges.
fn base_url() -> String {
    std::env::var("LLAMA_SERVER_URL").expect("run this through .ci/live-models") + "/v1"
}

fn openai(streaming: bool) -> Arc<dyn ChatModel> {
    Arc::new(
        OpenAi::builder()
            .base_url(base_url())
            .model("local")
            .streaming(streaming)
            .build()
            .unwrap(),
    )
}

fn responses(streaming: bool) -> Arc<dyn ChatModel> {
    Arc::new(
        OpenAiResponses::builder()
            .base_url(base_url())
            .model("local")
            .streaming(streaming)
            .build()
            .unwrap(),
    )
}

fn anthropic(streaming: bool) -> Arc<dyn ChatModel> {
    Arc::new(
        Anthropic::builder()
            .base_url(base_url())
            .model("local")
            .streaming(streaming)
            .build()
            .unwrap(),
    )
}

/// So small a model calls the tool only when told this plainly.
fn question() -> Message {
    Message::user("Call get_weather for Paris. Start your answer with <tool_call>")
}

fn forcing_a_call() -> ModelRequest<'static> {
    let request =
        ModelRequest::new(vec![question()]).with_system_prompt("Reply only with a <tool_call>.");
    request
        .with_tools(vec![tool("get_weather")])
        .with_tool_choice(ToolChoice::Required)
        .with_max_tokens(64)
        .with_temperature(0.0)
}

async fn streamed_round_trip(model: Arc<dyn ChatModel>) {
    let (pieces, asked) = streamed(Model(model.clone(), forcing_a_call()), vec![question()]).await;
    let call = asked
        .tool_calls()
        .next()
        .unwrap_or_else(|| panic!("no call in {asked:?}"));
    assert_eq!(
        (call.name(), call.parse_arguments::<Value>().unwrap()),
        ("get_weather", json!({ "city": "Paris" }))
    );
    let arguments = pieces.iter().filter_map(|piece| match piece {
        Delta::ToolCall { id, arguments, .. } if id == call.id() => Some(arguments.as_str()),
        _ => None,
    });
    assert_eq!(arguments.collect::<String>(), call.arguments());

    let result = Message::tool(call.id(), "It is sunny in Paris, at 23 degrees.");
    let request = ModelRequest::new(&[])
        .with_max_tokens(32)
        .with_temperature(0.0);
    let follow_up = Message::user("How many degrees is it in Paris? Answer in one plain sentence.");
    let (pieces, answer) = streamed(
        Model(model, request),
        vec![question(), asked.clone(), result, follow_up],
    )
    .await;
    let words: Vec<_> = pieces
        .iter()
        .filter_map(|piece| {
            if let Delta::Text(word) = piece {
                Some(&**word)
            } else {
                None
            }
        })
        .collect();
    println!(
        "{}({}), then {:?}",
        call.name(),
        call.parse_arguments::<Value>().unwrap(),
        answer.text()
    );
    assert!(
        words.len() > 1 && words.concat() == answer.text(),
        "{pieces:?}"
    );
    assert!(
        answer.text().contains("23"),
        "the result did not reach the model"
    );
    assert!([asked, answer].iter().all(|message| {
        message
            .usage()
            .is_some_and(|usage| usage.input_tokens > 0 && usage.output_tokens > 0)
    }));
}

#[tokio::test]
#[ignore = "needs llama-server"]
async fn openai_completes_a_streamed_tool_round_trip() {
    streamed_round_trip(openai(true)).await;
}

#[tokio::test]
#[ignore = "needs llama-server"]
async fn responses_completes_a_streamed_tool_round_trip() {
    streamed_round_trip(responses(true)).await;
}

#[tokio::test]
#[ignore = "needs llama-server"]
async fn anthropic_completes_a_streamed_tool_round_trip() {
    streamed_round_trip(anthropic(true)).await;
}

#[derive(Debug, Deserialize, JsonSchema)]
enum City {
    Paris,
    Rome,
}

/// Weather in a city
#[tool]
fn get_weather(city: City) -> String {
    format!("It is sunny in {city:?}, at 23 degrees.")
}

/// Keeps so small a model on course: it must call the tool in its first reply, and may not later.
struct Steering;

#[async_trait]
impl Middleware<MessagesState> for Steering {
    async fn wrap_model_call(
        &self,
        call: ModelCall<'_, MessagesState>,
        next: NextModel<'_, MessagesState>,
    ) -> Result<ModelReply, NodeError> {
        let call = call.map_request(|request| {
            let request = request.with_max_tokens(64).with_temperature(0.0);
            if request.messages().len() > 1 {
                return request.with_tool_choice(ToolChoice::None);
            }
            request
                .with_system_prompt("Reply only with a <tool_call>.")
                .with_tool_choice(ToolChoice::Required)
        });
        next.run(call).await
    }
}

#[tokio::test]
#[ignore = "needs llama-server"]
async fn an_agent_runs_an_approved_tool_and_goes_on_after_a_restart() {
    for (protocol, model) in [
        ("Chat Completions", openai(true)),
        ("Responses", responses(true)),
        ("Messages", anthropic(true)),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let restarted = async || {
            let agent = create_agent(model.clone())
                .tools(tools![get_weather])
                .middleware(Steering)
                .middleware(Approval::of(["get_weather"]));
            let file = Sqlite::open(folder.path().join("chat.db")).await.unwrap();
            agent.build().unwrap().with_checkpointer(file).thread("t")
        };

        let outcome = restarted().await.invoke(question()).await.unwrap();
        let pause = outcome.paused().unwrap();
        let approval = pause.question::<ToolApproval>().unwrap();
        let answer = approval.answer(Decision::Approve);
        restarted()
            .await
            .answer(answer)
            .await
            .unwrap()
            .done()
            .unwrap();
        let follow_up =
            Message::user("How many degrees is it in Paris? Answer in one plain sentence.");
        let outcome = restarted().await.invoke(follow_up).await.unwrap();
        let chat = outcome.done().unwrap();

        println!("{protocol}: {:?}", chat.last_text());
        assert_eq!(chat.messages.len(), 6, "{protocol}");
        assert_eq!(
            chat.messages[2].text(),
            "It is sunny in Paris, at 23 degrees."
        );
        assert!(
            chat.last_text().contains("23"),
            "{protocol}: the result did not reach the model"
        );
    }
}

#[tokio::test]
#[ignore = "needs llama-server"]
async fn a_call_comes_whole_or_is_marked_as_cut_off() {
    for model in [
        openai(false),
        responses(false),
        anthropic(false),
        openai(true),
        responses(true),
        anthropic(true),
    ] {
        let whole = model.chat(forcing_a_call()).await.unwrap();
        assert_eq!(
            (
                whole.message().tool_calls().count(),
                super::cut_off_calls(&whole).count()
            ),
            (1, 0),
            "{whole:?}"
        );

        let too_few = u32::try_from(whole.usage().unwrap().output_tokens).unwrap() - 9;
        let cut = model
            .chat(forcing_a_call().with_max_tokens(too_few))
            .await
            .unwrap();
        assert_eq!(
            (cut.finish_reason(), super::cut_off_calls(&cut).count()),
            (&FinishReason::Length, 1),
            "{cut:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs llama-server"]
async fn overflow_is_recognised() {
    for model in [openai(true), responses(true), anthropic(true)] {
        let error = model
            .chat(ModelRequest::new(&[Message::user("word ".repeat(5_000))]))
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ModelErrorKind::ContextOverflow, "{error}");
    }
}

#[tokio::test]
#[ignore = "needs llama-server"]
async fn structured_output_fits_its_schema() {
    let schema = ResponseSchema::new("Place", tool("place").parameters().clone());
    let request = ModelRequest::new(vec![Message::user("The capital of France, as JSON.")])
        .with_response_schema(schema);
    let reply = openai(true)
        .chat(request.with_max_tokens(32).with_temperature(0.0))
        .await
        .unwrap();
    assert_eq!(reply.parse::<Value>().unwrap(), json!({ "city": "Paris" }));
}

#[tokio::test]
#[ignore = "needs llama-server"]
async fn embeddings_come_back_in_the_order_of_their_texts() {
    let model = OpenAiEmbeddings::builder()
        .base_url(base_url())
        .model("local")
        .build()
        .unwrap();
    let documents = model
        .embed(&Embed::documents(["An invoice is overdue.", "Cats purr."]))
        .await
        .unwrap();
    let query = model
        .embed(&Embed::query("Cats purr."))
        .await
        .unwrap()
        .remove(0);
    let distance = |document: &[f32]| {
        document
            .iter()
            .zip(&query)
            .map(|(a, b)| (a - b).abs())
            .sum::<f32>()
    };
    assert!(distance(&documents[1]) * 10.0 < distance(&documents[0]));
}
