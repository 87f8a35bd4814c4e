//! The graphs with messages.

use std::{fs::OpenOptions, io::Write, path::PathBuf, sync::OnceLock, time::Duration};

use serde_json::json;
use stategraph::{
    Error,
    message::{Role, Usage},
    model::ModelReply,
    prelude::*,
};
use uuid::Uuid;

static PAYMENTS: OnceLock<PathBuf> = OnceLock::new();

/// Pays an item back.
#[tool]
fn refund(item: String, cents: u64) -> Result<String, NodeError> {
    let path = PAYMENTS.get().ok_or("the shop is not open")?;
    // A test holds this payment up for as long as it keeps a file.
    while path.with_file_name(format!("hold-{item}")).exists() {
        std::thread::sleep(Duration::from_millis(20));
    }
    let mut payments = OpenOptions::new().create(true).append(true).open(path)?;
    payments.write_all(format!("{item} {cents}\n").as_bytes())?;
    Ok(format!("paid {cents} cents for the {item}"))
}

/// `refund a b` calls the tool for each item, and `call JSON` with those arguments. Any other text is
/// said back.
fn reply_to(messages: &[Message]) -> ModelReply {
    let last = messages.last().map(Message::text).unwrap_or_default();
    let results = messages.iter().rev();
    let results = results.take_while(|message| message.role() == Role::Tool);
    let mut results = Vec::from_iter(results.map(Message::text));
    results.reverse();
    let reply = if last.starts_with("Conversation:") || last.starts_with("Summary so far:") {
        Message::assistant("Much was said.")
    } else if !results.is_empty() {
        Message::assistant(format!("Done: {}", results.join("; ")))
    } else if let Some(items) = last.strip_prefix("refund ") {
        let arguments = |item: &str| json!({ "item": item, "cents": 1000 + item.len() });
        let call = |item| ToolCall::new(Uuid::now_v7(), "refund", arguments(item));
        let calls = items.split(' ').map(call);
        calls.fold(Message::new(Role::Assistant), Message::with_block)
    } else if let Some(arguments) = last.strip_prefix("call ") {
        Message::new(Role::Assistant).with_block(ToolCall::new(Uuid::now_v7(), "refund", arguments))
    } else {
        Message::assistant(last)
    };
    ModelReply::new(reply.with_usage(Usage::new(200, 30)))
}

pub fn shop(payments: PathBuf) -> Result<Agent, Error> {
    PAYMENTS.get_or_init(|| payments);
    let model = || ScriptedModel::from_fn(|request| Ok(reply_to(request.messages())));
    create_agent(model())
        .tools(tools![refund])
        .middleware(Approval::of(["refund"]).timeout(Duration::from_hours(3)))
        .middleware(Summarization::new(model(), Size::Messages(8)).keep(Size::Messages(2)))
        .build()
}

pub fn plain(model: impl ChatModel + 'static) -> Result<Agent, Error> {
    create_agent(model).build()
}

graph! {
    pub Desk<MessagesState> {
        nodes { agent: Agent }
        START -> agent -> END;
    }
}

#[derive(GraphState, Clone, Default)]
pub struct Speech {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    #[reducer(add)]
    turns: u32,
    wanted: u32,
}

fn speak(speech: &Speech) -> SpeechUpdate {
    let line = format!("{:-<100}", format!("reply {} ", speech.turns + 1));
    Speech::update().messages(Message::assistant(line)).turns(1)
}

fn is_done(speech: &Speech) -> bool {
    speech.turns >= speech.wanted
}

graph! {
    pub Monologue<Speech> {
        nodes { speak }
        START -> speak -> if is_done { END } else { speak };
    }
}
