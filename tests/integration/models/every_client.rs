//! What all three clients do alike: files, extra fields, schemas and tokens.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use serde_json::{Value, json};
use stategraph::{
    agent::schemars::{self, JsonSchema},
    message::{Block, File, Image, VendorData},
    model::{ModelErrorKind, ToolSpec, from_name},
    prelude::*,
};

use super::{
    ask, calling,
    frames::{responses, saying},
    server::{KEY, Play, Request, Server, Wire},
    tool,
};
use crate::rig::warned;

const APIS: [&str; 3] = ["openai", "openai-responses", "anthropic"];

/// The client for one of [`APIS`], after the builder calls that all have.
macro_rules! client {
    ($server:expr, $api:expr $(, $method:ident($($argument:expr),*))*) => {{
        let client: Arc<dyn ChatModel> = match $api {
            "openai" => Arc::new($server.openai()$(.$method($($argument),*))*.build().unwrap()),
            "anthropic" => Arc::new($server.anthropic()$(.$method($($argument),*))*.build().unwrap()),
            _ => Arc::new(super::responses::client(&$server)$(.$method($($argument),*))*.build().unwrap()),
        };
        client
    }};
}

fn reply(api: &str, text: &str) -> Play {
    match api {
        "openai" => saying(Wire::OpenAi, text),
        "anthropic" => saying(Wire::Anthropic, text),
        _ => Play::stream(responses::stream([responses::text(&[text])])),
    }
}

/// The request that the server accepted, and the client's warnings.
async fn sent(api: &str, request: ModelRequest<'_>) -> (Request, String) {
    let server = Server::playing([reply(api, "Yes")]).await;
    let (reply, warnings) = warned(client!(server, api).chat(request)).await;
    reply.unwrap();
    (server.requests().remove(0), warnings)
}

/// Conversations with `block` in the user's message and in a result.
fn carrying(block: impl Into<Block> + Clone) -> [Vec<Message>; 2] {
    let result = Message::tool("a", "Here.").with_block(block.clone());
    [
        vec![Message::user("Read").with_block(block)],
        vec![Message::user("Read"), calling(&["a"]), result],
    ]
}

#[tokio::test]
async fn a_file_reaches_the_model() {
    let pdf = File::base64("application/pdf", "JVBERi0=").with_name("a.pdf");
    // The text has a byte order mark, as Excel saves it.
    let table = File::base64("text/csv", "77u/YmVkLDM=").with_name("beds.csv");
    for api in APIS {
        for (file, expected) in [
            (&pdf, "JVBERi0="),
            (&pdf, "a.pdf"),
            (&table, "bed,3"),
            (&File::uploaded("file_1"), "file_1"),
        ] {
            for messages in carrying(file.clone()) {
                let (request, warnings) = sent(api, ModelRequest::new(messages)).await;
                assert!(
                    request.text.contains(expected) && !request.text.contains('\u{feff}'),
                    "{api}: {}",
                    request.text
                );
                assert_eq!(warnings, "");
            }
        }
    }
}

#[test]
fn a_file_is_stored_as_a_block_that_the_release_reads() {
    let message =
        Message::new(Role::User).with_block(File::url("http://localhost/a.pdf").with_name("a.pdf"));
    let stored = json!({ "role": "user", "content": [{ "vendor": { "stategraph.file": { "url": "http://localhost/a.pdf", "name": "a.pdf" } } }] });
    assert_eq!(serde_json::to_value(&message).unwrap(), stored);
    assert_eq!(serde_json::from_value::<Message>(stored).unwrap(), message);
}

#[tokio::test]
async fn a_vendors_block_goes_to_that_vendor_and_any_other_model_is_told() {
    let own = [
        json!({ "type": "file", "file": { "file_id": "file_1" } }),
        json!({ "type": "input_file", "file_id": "file_1" }),
        json!({ "type": "document", "source": { "type": "file", "file_id": "file_1" } }),
    ];
    for (vendor, data) in APIS.into_iter().zip(own) {
        let mut block = VendorData::default();
        block.insert(vendor, data);
        for api in APIS {
            for messages in carrying(Block::Vendor(block.clone())) {
                let (request, warnings) = sent(api, ModelRequest::new(messages)).await;
                let is_sent = request.text.contains("file_1");
                let is_told = request.text.contains("[Left out")
                    && warnings.contains("another vendor's block");
                assert_eq!(
                    (is_sent, is_told),
                    (api == vendor, api != vendor),
                    "{vendor} to {api}"
                );
            }
        }
    }
}

#[tokio::test]
async fn nothing_else_is_left_out_without_a_warning() {
    let picture = Image::url("http://localhost/a.png");
    let audio = Message::from_json(
        &json!({ "role": "assistant", "content": [{ "type": "audio", "data": "AA==" }] }),
    );
    let detailed = json!({ "type": "image_url", "image_url": { "url": "http://localhost/a.png", "detail": "low" } });
    let detailed = Message::from_json(&json!({ "role": "user", "content": [detailed] }));
    let cases = [
        (&APIS[..], detailed.unwrap(), "imported parts"),
        (&APIS[..], audio.unwrap(), "another vendor's block"),
        (
            &APIS[..],
            Message::system("Rules").with_block(picture.clone()),
            "an image",
        ),
        (
            &APIS[..],
            Message::assistant("Here").with_block(picture),
            "an image",
        ),
        (
            &APIS[..],
            calling(&["a"]).with_role(Role::User),
            "a tool call",
        ),
        (&APIS[..], Message::tool("unknown", "Sunny"), "no call"),
        (&APIS[1..], Message::user("Hi").with_name("Ann"), "names"),
        (
            &APIS[..1],
            Message::user("Hi").with_cache_breakpoint(),
            "breakpoints",
        ),
        (
            &APIS[..1],
            Message::user("Hi").with_block(File::url("http://localhost/a.pdf")),
            "a file",
        ),
        (
            &APIS[2..],
            Message::user("Hi").with_block(File::base64("application/zip", "UEsDBA==")),
            "a file",
        ),
    ];
    let plain = Message::from_json(
        &json!({ "role": "user", "content": [{ "type": "input_text", "text": "Hi" }] }),
    );
    assert_eq!(
        sent("openai", ModelRequest::new(plain.unwrap())).await.1,
        ""
    );
    for (apis, message, what) in cases {
        for api in apis {
            let (_, warnings) = sent(
                api,
                ModelRequest::new([message.clone(), Message::user("Go")]),
            )
            .await;
            assert!(warnings.contains(what), "{api}, {message}: {warnings}");
        }
    }
}

#[tokio::test]
async fn hosted_tools_stand_beside_ours_and_a_request_has_the_last_word() {
    let hosted = [
        ["a", "b"].map(|name| json!({ "type": "custom", "custom": { "name": name } })),
        [
            json!({ "type": "web_search" }),
            json!({ "type": "image_generation" }),
        ],
        [
            json!({ "type": "web_search_20250305", "name": "web_search" }),
            json!({ "type": "code_execution_20250825", "name": "code_execution" }),
        ],
    ];
    for (api, [of_client, of_request]) in APIS.into_iter().zip(hosted) {
        let server = Server::playing([reply(api, "Yes"), reply(api, "Yes")]).await;
        let model = client!(
            server,
            api,
            hosted_tool(of_client.clone()),
            extra_body("metadata", json!({ "user_id": "a" }))
        );
        let request = ModelRequest::new(Message::user("Hi"))
            .with_tools(vec![tool("weather")])
            .with_extra_body("tools", json!([of_request]))
            .with_extra_body("metadata", json!({ "user_id": "b" }));
        model.chat(request).await.unwrap();
        let body = server.last_body();
        assert!(body["tools"][0].to_string().contains("weather"));
        assert_eq!(
            [
                &body["tools"][1],
                &body["tools"][2],
                &body["metadata"]["user_id"]
            ],
            [&of_client, &of_request, &json!("b")]
        );

        ask(&model).await.unwrap();
        let body = server.last_body();
        assert_eq!(
            [&body["tools"], &body["metadata"]["user_id"]],
            [&json!([of_client]), &json!("a")]
        );
    }
}

#[tokio::test]
async fn properties_are_listed_in_their_declared_order() {
    #[derive(serde::Deserialize, JsonSchema)]
    #[expect(dead_code)]
    struct Step {
        zest: Option<String>,
        mood: u8,
    }
    #[derive(serde::Deserialize, JsonSchema)]
    #[expect(dead_code)]
    struct Verdict {
        reasoning: String,
        #[serde(default)]
        steps: Vec<Step>,
        answer: bool,
    }
    let is_ordered = |text: &str| {
        let places = ["reasoning", "steps", "zest", "mood", "answer"]
            .map(|name| text.find(&format!("\"{name}\":{{")).unwrap());
        places.is_sorted() && !text.contains("x-stategraph")
    };
    for api in APIS {
        let server = Server::playing([reply(api, r#"{"reasoning":"","answer":true}"#)]).await;
        client!(server, api)
            .chat_as::<Verdict>(ModelRequest::new(Message::user("Well?")))
            .await
            .unwrap();
        assert!(
            is_ordered(&server.requests()[0].text),
            "{}",
            server.requests()[0].text
        );

        let judge: Tool = Tool::typed("judge", "", |_: Verdict, _| async {
            Ok(ToolOutput::text(""))
        });
        let (request, _) = sent(
            api,
            ModelRequest::new(Message::user("Well?")).with_tools(vec![judge.spec().clone()]),
        )
        .await;
        assert!(is_ordered(&request.text), "{}", request.text);
    }
    // The user's own JSON still sorts its keys.
    assert_eq!(json!({ "b": 1, "a": 2 }).to_string(), r#"{"a":2,"b":1}"#);
}

#[tokio::test]
async fn alternatives_at_a_tools_root_become_one_object() {
    let variant = |kind: &str, field: &str| json!({ "properties": { "kind": { "const": kind }, field: { "type": "integer" } }, "required": ["kind", field] });
    let schema = json!({
        "type": "object", "oneOf": [variant("sow", "packets"), { "$ref": "#/$defs/Water" }],
        "$defs": { "Water": variant("water", "litres") },
    });
    for (api, pointer) in
        APIS.into_iter()
            .zip(["/function/parameters", "/parameters", "/input_schema"])
    {
        let request = ModelRequest::new(Message::user("Hi")).with_tools(vec![ToolSpec::new(
            "act",
            "",
            schema.clone(),
        )]);
        let (request, _) = sent(api, request).await;
        let sent = request.body["tools"][0].pointer(pointer).unwrap();
        let properties = json!({
            "kind": { "anyOf": [{ "const": "sow" }, { "const": "water" }] },
            "packets": { "type": "integer" }, "litres": { "type": "integer" },
        });
        assert_eq!(
            [&sent["properties"], &sent["required"], &sent["oneOf"]],
            [&properties, &json!(["kind"]), &Value::Null]
        );
        assert!(sent["description"].as_str().unwrap().contains("oneOf"));
    }
}

#[tokio::test]
async fn a_token_that_has_expired_is_asked_for_again_and_never_shown() {
    for api in APIS {
        let server = Server::playing([reply(api, "Yes")]).await;
        let asked = Arc::new(AtomicUsize::new(0));
        let callback = move || {
            let token = if asked.fetch_add(1, Relaxed) == 1 {
                KEY
            } else {
                "expired-token"
            };
            async move { Ok(format!("{token}\n")) }
        };
        let model = client!(
            server,
            api,
            bearer_token_callback(callback),
            max_retries(1),
            max_retry_wait(Duration::ZERO)
        );
        assert_eq!(ask(&model).await.unwrap().text(), "Yes");
        assert!(!server.requests()[1].headers.contains_key("x-api-key"));

        let error = ask(&model).await.unwrap_err();
        assert_eq!(error.kind(), ModelErrorKind::Auth);
        assert!(!error.to_string().contains("expired-token"), "{error}");
    }
}

#[tokio::test]
async fn a_callback_that_gives_no_token_sends_nothing() {
    let server = Server::playing([]).await;
    let failing = server
        .openai()
        .bearer_token_callback(|| async { Err("the vault is locked".into()) });
    let hanging = server
        .openai()
        .bearer_token_callback(pending)
        .timeout(Duration::from_millis(1));
    let malformed = server
        .openai()
        .bearer_token_callback(|| async { Ok("a\nb".into()) });
    for (model, words) in [
        (failing, "the vault is locked"),
        (hanging, "no token within"),
        (malformed, "line break"),
    ] {
        let error = ask(&model.build().unwrap()).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.to_string().contains(words)),
            (ModelErrorKind::Auth, true),
            "{error}"
        );
    }
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn a_tool_whose_arguments_are_no_struct_is_refused_by_name() {
    let server = Server::playing([]).await;
    let request =
        ModelRequest::new(Message::user("Hi")).with_tools(vec![ToolSpec::of::<u8>("count", "")]);
    let error = server.model(Wire::OpenAi).chat(request).await.unwrap_err();
    assert!(
        error.to_string().contains("`count` are no object"),
        "{error}"
    );
}

#[test]
fn a_name_without_a_known_provider_says_what_to_write() {
    for name in ["gpt-6-sol", "qwen3:8b", "openai:", ""] {
        let error = from_name(name).err().unwrap();
        assert_eq!(error.kind(), ModelErrorKind::Config);
        assert!(error.to_string().contains("`openai:MODEL`"), "{error}");
    }
}
