//! What a model is shown of a result.

use serde_json::{Value, json};
use stategraph::{
    mcp::{Mcp, McpBuilder, Stdio},
    message::{Block, File, Image, ToolCall},
    model::ScriptedModel,
    prelude::*,
};

use super::{SERVER, text_of};
use crate::rig::warned;

/// Blank images of 300 by 2 pixels. The WebPs are lossy, lossless and with an alpha channel.
const IMAGES: [(&str, &str); 6] = [
    ("image/png", PNG),
    (
        "image/gif",
        "R0lGODdhLAECAIAAAAAAAP///ywAAAAALAECAAAIKgABCBxIsKDBgwgTKlzIsKHDhxAjSpxIsaLFixgzatzIsaPHjyBDiiwYEAA7",
    ),
    (
        "image/jpeg",
        "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIsIxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/wgALCAACASwBAREA/8QAFQABAQAAAAAAAAAAAAAAAAAAAAf/2gAIAQEAAAABn4AAAAAD/8QAFBABAAAAAAAAAAAAAAAAAAAAUP/aAAgBAQABBQIb/8QAFBABAAAAAAAAAAAAAAAAAAAAUP/aAAgBAQAGPwIb/8QAFBABAAAAAAAAAAAAAAAAAAAAUP/aAAgBAQABPyEb/9oACAEBAAAAEAAAAAAD/8QAFBABAAAAAAAAAAAAAAAAAAAAUP/aAAgBAQABPxAb/9k=",
    ),
    (
        "image/webp",
        "UklGRjoAAABXRUJQVlA4IC4AAACwAwCdASosAQIAPm02mEkkIyKhIagAgA2JaQAADHThw4cOHDhugAD++5zAAAAA",
    ),
    (
        "image/webp",
        "UklGRhoAAABXRUJQVlA4TA4AAAAvK0EAAAcQEf0PRET/Aw==",
    ),
    (
        "image/webp",
        "UklGRl4AAABXRUJQVlA4WAoAAAAQAAAAKwEAAQAAQUxQSAkAAAABBxAREYiI/gcAVlA4IC4AAACwAwCdASosAQIAPm02mEkkIyKhIagAgA2JaQAADHThw4cOHDhugAD++5zAAAAA",
    ),
];
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAASwAAAACAQAAAADK19wqAAAADElEQVR4nGNgoCYAAABOAAHWZzc3AAAAAElFTkSuQmCC";
/// The start of a PNG of 1,280 by 8,001 pixels.
const TALL_PNG: &str = "iVBORw0KGgoAAAANSUhEUgAABQAAAB9B";
/// `%PDF-1.7`.
const PDF: &str = "JVBERi0xLjcK";
/// `%PDF-1.7`, and then `/Encrypt 1 0 R`.
const ENCRYPTED_PDF: &str = "JVBERi0xLjcKL0VuY3J5cHQgMSAwIFI=";

fn image(media_type: &str, data: &str) -> Value {
    json!({"type": "image", "mimeType": media_type, "data": data})
}

fn pdf(uri: &str, data: &str) -> Value {
    json!({"type": "resource", "resource": {"uri": uri, "mimeType": "application/pdf", "blob": data}})
}

/// The result that an agent's model is sent for each of `contents`.
async fn shown(
    options: McpBuilder<Stdio>,
    contents: impl IntoIterator<Item = Value>,
) -> Vec<Message> {
    let server = options.connect().await.unwrap();
    let calls = contents.into_iter().enumerate().map(|(id, content)| {
        ToolCall::new(id.to_string(), "reply", json!({"content": [content]})).into()
    });
    let model = ScriptedModel::new()
        .reply(Message::new(Role::Assistant).with_blocks(calls))
        .reply("Done.");
    let agent = create_agent(model.clone()).tools(server.tools().await.unwrap());
    agent
        .build()
        .unwrap()
        .invoke(Message::user("Go"))
        .await
        .unwrap();
    model.requests()[1].messages()[2..].to_vec()
}

#[track_caller]
fn assert_note(result: &Message, reason: &str) {
    assert!(matches!(result.blocks(), [Block::Text(_)]), "{reason}");
    assert!(result.text().contains(reason), "{}", result.text());
}

#[tokio::test]
async fn structured_content_is_kept_unless_the_text_repeats_it() {
    let server = Mcp::stdio(SERVER).connect().await.unwrap();
    let is_added = true;
    let cases: [(&[&str], Value, bool); 17] = [
        (&["Found 2 orders."], json!({"ids": [4, 7]}), is_added),
        (&[r#"{"n": 2}"#], json!({"n": 1}), is_added),
        (&[r#"{"n": 1}"#], json!({"n": 1, "m": 2}), is_added),
        (&["Nothing found."], json!({"result": []}), is_added),
        (&["a", "b"], json!({"result": ["a", "b", "c"]}), is_added),
        (&["} {"], json!({}), is_added),
        (&[], json!({"result": []}), is_added),
        (
            &["{\n  \"n\": 1,\n  \"m\": 2\n}"],
            json!({"m": 2, "n": 1}),
            !is_added,
        ),
        (
            &["Done.", r#"{"n":1,"m":2}"#],
            json!({"n": 1, "m": 2}),
            !is_added,
        ),
        (
            &["Done:\n```json\n{\"n\": 1}\n```"],
            json!({"n": 1}),
            !is_added,
        ),
        (&["tea"], json!({"result": "tea"}), !is_added),
        (&["3"], json!({"result": 3.0}), !is_added),
        (&["[]"], json!({"result": []}), !is_added),
        (&["a", "b"], json!({"result": ["a", null, ["b"]]}), is_added),
        (&["a", "b"], json!({"result": ["a", "b"]}), !is_added),
        (&["a", "b\nc"], json!({"result": ["a", "b\nc"]}), is_added),
        (
            &[r#"{"n": 1}"#, r#"{"n": 2}"#],
            json!({"result": [{"n": 1}, {"n": 2}]}),
            !is_added,
        ),
    ];
    for (texts, structured, is_added) in cases {
        let content: Value = texts
            .iter()
            .map(|text| json!({"type": "text", "text": text}))
            .collect();
        let result = json!({"content": content, "structuredContent": structured});
        let json = structured.to_string();
        let mut lines = texts.to_vec();
        lines.extend(is_added.then_some(json.as_str()));
        assert_eq!(text_of(&server, "reply", result).await, lines.join("\n"));
    }
}

#[tokio::test]
async fn an_image_is_not_repeated_as_text() {
    let server = Mcp::stdio(SERVER).connect().await.unwrap();
    let structured = json!({"shots": [{"data": PNG}]});
    let result = json!({"content": [image("image/png", PNG)], "structuredContent": structured});
    let output = server.call("reply", result).await.unwrap();
    let json = r#"{"shots":[{"data":"[attached]"}]}"#;
    assert_eq!(
        output.blocks(),
        [json.into(), Image::base64("image/png", PNG).into()]
    );
}

#[tokio::test]
async fn the_size_of_each_type_of_image_is_read() {
    // All claim to be PNGs, and get their true type.
    let contents = IMAGES.map(|(_, data)| image("image/png", data));
    let fitting = shown(Mcp::stdio(SERVER).max_image_side(300), contents.clone()).await;
    let blocks: Vec<_> = fitting.iter().flat_map(Message::blocks).cloned().collect();
    assert_eq!(
        blocks,
        IMAGES.map(|(media_type, data)| Block::from(Image::base64(media_type, data)))
    );
    for result in shown(Mcp::stdio(SERVER).max_image_side(299), contents).await {
        assert_note(&result, "300 by 2 pixels, and the limit is 299");
    }
}

#[tokio::test]
async fn an_image_that_is_cut_anywhere_is_passed_on_or_noted() {
    let mut contents = Vec::new();
    for (media_type, data) in IMAGES {
        contents.extend((0..data.len().min(140)).map(|end| image(media_type, &data[..end])));
    }
    let count = contents.len();
    let results = shown(Mcp::stdio(SERVER), contents).await;
    assert_eq!(results.len(), count);
    for result in results {
        if !matches!(result.blocks(), [Block::Image(_)]) {
            assert_note(&result, "content left out");
        }
    }
}

#[tokio::test]
async fn what_a_provider_would_refuse_becomes_a_note() {
    let heavy = format!("{PNG}{}", "A".repeat(5 << 20));
    let (contents, reasons): (Vec<_>, Vec<_>) = [
        (
            image("image/png", TALL_PNG),
            "1280 by 8001 pixels, and the limit is 8000",
        ),
        (image("image/png", &heavy), "the limit is 5242880"),
        (image("image/png", "UE5H"), "no PNG, JPEG, GIF or WebP"),
        (
            image("image/png", "data:image/png;base64,AAAA"),
            "not valid Base64",
        ),
        (
            image("image/svg+xml", "AAAA"),
            "image/svg+xml content left out",
        ),
        (pdf("file:///a.pdf", PNG), "it is no PDF"),
        (pdf("file:///a.pdf", ENCRYPTED_PDF), "it is encrypted"),
    ]
    .into_iter()
    .unzip();
    let results = shown(Mcp::stdio(SERVER), contents).await;
    for (result, reason) in results.iter().zip(reasons) {
        assert_note(result, reason);
    }

    let contents = [image("image/png", PNG), pdf("file:///a.pdf", PDF)];
    for result in shown(Mcp::stdio(SERVER).max_attachment_bytes(0), contents).await {
        assert_note(&result, "the limit is 0");
    }
}

#[tokio::test]
async fn what_is_left_out_is_logged() {
    let server = Mcp::stdio(SERVER).connect().await.unwrap();
    let result = json!({"content": [image("image/svg+xml", "AAAA")]});
    let (_, warnings) = warned(text_of(&server, "reply", result)).await;
    let warning = "the MCP tool `reply`: image/svg+xml content left out";
    assert!(warnings.contains(warning), "{warnings}");
}

#[tokio::test]
async fn a_program_gets_an_image_that_a_model_would_not() {
    let server = Mcp::stdio(SERVER).connect().await.unwrap();
    let result = json!({"content": [image("image/png", TALL_PNG)]});
    let output = server.call("reply", result).await.unwrap();
    assert_eq!(
        output.blocks(),
        [Image::base64("image/png", TALL_PNG).into()]
    );
}

#[tokio::test]
async fn loose_base64_and_media_types_are_mended() {
    let (media_type, data) = IMAGES[2];
    let loose = format!("{}\r\n{}", &data[..76], data[76..].trim_end_matches('='));
    let results = shown(Mcp::stdio(SERVER), [image("Image/JPG; q=1", &loose)]).await;
    assert_eq!(
        results[0].blocks(),
        [Image::base64(media_type, data).into()]
    );
}

#[tokio::test]
async fn a_pdf_becomes_a_file_with_a_name() {
    let contents = [
        pdf("https://shop.test/bills/may.pdf?key=1", PDF),
        pdf("bill:7", PDF),
    ];
    let results = shown(Mcp::stdio(SERVER), contents).await;
    for (result, name) in results.iter().zip(["may.pdf", "document.pdf"]) {
        assert_eq!(
            result.blocks(),
            [File::base64("application/pdf", PDF).with_name(name).into()]
        );
    }
}
