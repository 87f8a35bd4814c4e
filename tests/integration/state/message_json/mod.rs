//! Messages to and from JSON: our own, OpenAI's and LangChain's.

mod langchain;
mod openai;
mod own;
mod python;
mod random;

use serde_json::Value;
use stategraph::message::Message;

/// Reads `json` in both ways, which must agree, and checks that the result survives our own form
/// and LangChain's.
fn read(json: &Value) -> Message {
    let message = Message::from_json(json).unwrap_or_else(|error| panic!("{error}: {json}"));
    let parse = |text: String| serde_json::from_str::<Message>(&text).unwrap();
    assert_eq!(parse(json.to_string()), message);
    assert_eq!(parse(serde_json::to_string(&message).unwrap()), message);
    assert_eq!(parse(message.to_langchain().to_string()), message);
    message
}
