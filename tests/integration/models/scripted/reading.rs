//! Reads a request of any protocol as the model would see it.

use serde_json::Value;
use stategraph::message::{Message, Role, ToolCall};

use crate::models::{
    rules::{list, parts, text},
    server::Request,
};

/// What a request shows the model. Each text, call and result is a message of its own.
#[derive(Debug, Default)]
pub struct Asked {
    /// All the instructions, wherever they stood.
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<String>,
    /// Whether the reply is to fit a schema.
    pub is_typed: bool,
}

impl Asked {
    pub fn of(request: &Request) -> Self {
        let body = &request.body;
        let mut asked = Self::default();
        match request.route() {
            "/v1/messages" => asked.read_messages(body),
            "/v1/responses" => asked.read_responses(body),
            _ => asked.read_chat(body),
        }
        for tool in list(&body["tools"]) {
            let named = tool.get("function").unwrap_or(tool);
            asked.tools.push(text(&named["name"]).to_owned());
        }
        let formats = [
            &body["output_config"]["format"],
            &body["text"]["format"],
            &body["response_format"],
        ];
        asked.is_typed = formats.iter().any(|format| format.is_object());
        asked
    }

    /// The text of the last message.
    pub fn last(&self) -> String {
        let last = self.messages.last().map(Message::text);
        last.unwrap_or_default().into_owned()
    }

    fn read_chat(&mut self, body: &Value) {
        for message in list(&body["messages"]) {
            if message["role"] == "tool" {
                self.add_unflagged_result(&message["tool_call_id"], &message["content"]);
                continue;
            }
            self.add_texts(text(&message["role"]), &message["content"]);
            for call in list(&message["tool_calls"]) {
                let function = &call["function"];
                self.add_call(&call["id"], &function["name"], text(&function["arguments"]));
            }
        }
    }

    fn read_responses(&mut self, body: &Value) {
        self.add_texts("system", &body["instructions"]);
        for item in list(&body["input"]) {
            match text(&item["type"]) {
                "function_call" => {
                    self.add_call(&item["call_id"], &item["name"], text(&item["arguments"]));
                }
                "function_call_output" => {
                    self.add_unflagged_result(&item["call_id"], &item["output"]);
                }
                "message" | "" => self.add_texts(text(&item["role"]), &item["content"]),
                _ => {}
            }
        }
    }

    fn read_messages(&mut self, body: &Value) {
        self.add_texts("system", &body["system"]);
        for turn in list(&body["messages"]) {
            for block in parts(&turn["content"]) {
                match text(&block["type"]) {
                    "tool_use" => {
                        self.add_call(&block["id"], &block["name"], &block["input"].to_string());
                    }
                    "tool_result" => {
                        let is_error = block["is_error"] == true;
                        self.add_result(&block["tool_use_id"], &words(&block["content"]), is_error);
                    }
                    _ => self.add_texts(text(&turn["role"]), &block["text"]),
                }
            }
        }
    }

    fn add_texts(&mut self, role: &str, content: &Value) {
        for part in parts(content) {
            match (role, text(&part["text"])) {
                (_, "") => {}
                ("user", words) => self.messages.push(Message::user(words)),
                ("assistant", words) => self.messages.push(Message::assistant(words)),
                (_, words) if self.system.is_empty() => self.system = words.to_owned(),
                (_, words) => self.system = format!("{}\n{words}", self.system),
            }
        }
    }

    fn add_call(&mut self, id: &Value, name: &Value, arguments: &str) {
        let call = ToolCall::new(text(id), text(name), arguments);
        self.messages
            .push(Message::new(Role::Assistant).with_block(call));
    }

    /// OpenAI's protocols have no flag for a failure, so the text must say it.
    fn add_unflagged_result(&mut self, id: &Value, content: &Value) {
        let words = words(content);
        match words.strip_prefix("Error: ") {
            Some(reason) => self.add_result(id, reason, true),
            None => self.add_result(id, &words, false),
        }
    }

    fn add_result(&mut self, id: &Value, words: &str, is_error: bool) {
        let id = text(id);
        let calls = self.messages.iter().flat_map(Message::tool_calls);
        let call = calls.filter(|call| call.id() == id).last();
        let name = call.expect("the rules pair each result").name().to_owned();
        let result = if is_error {
            Message::tool_error(id, words)
        } else {
            Message::tool(id, words)
        };
        self.messages.push(result.with_name(name));
    }
}

fn words(content: &Value) -> String {
    parts(content)
        .iter()
        .map(|part| text(&part["text"]))
        .collect()
}
