//! A model for tests.

use std::{
    collections::VecDeque,
    fmt,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use async_trait::async_trait;

use super::{ChatModel, ModelError, ModelErrorKind, ModelReply, ModelRequest};
use crate::{
    engine::event::emit_message,
    message::{Block, Delta, MessageChunk},
    util::{id::random_text, sync::lock},
};

type ChatResult = Result<ModelReply, ModelError>;
type Responder = dyn Fn(&ModelRequest<'_>) -> ChatResult + Send + Sync;

/// A model that says what it was told to, streams it word by word, and records what it was asked.
/// Clones share the script and the record.
///
/// ```
/// use stategraph::prelude::*;
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::model::ModelError> {
/// let call = ToolCall::new("1", "add", r#"{"a":2,"b":3}"#);
/// let model = ScriptedModel::new().reply(call).reply("It is 5.");
/// let reply = model.chat(ModelRequest::new(Message::user("2 + 3?"))).await?;
/// assert_eq!(reply.message().tool_calls().count(), 1);
/// assert_eq!(model.requests()[0].messages()[0].text(), "2 + 3?");
/// assert_eq!(model.remaining(), 1);
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
pub struct ScriptedModel {
    script: Arc<Mutex<ScriptedCalls>>,
    responder: Option<Arc<Responder>>,
    input_window: Option<u64>,
    pace: Duration,
}

/// What the clones of a [`ScriptedModel`] share.
#[derive(Default)]
struct ScriptedCalls {
    answers: VecDeque<ChatResult>,
    requests: Vec<ModelRequest<'static>>,
}

impl ScriptedModel {
    /// A model with an empty script. A call beyond the script's end fails.
    pub fn new() -> Self {
        Self::default()
    }

    /// A model that works out its reply from the request, whenever the script has none left.
    pub fn from_fn<R: Into<ModelReply>>(
        respond: impl Fn(&ModelRequest<'_>) -> Result<R, ModelError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            responder: Some(Arc::new(move |request| respond(request).map(Into::into))),
            ..Self::default()
        }
    }

    /// Adds a reply to the script: text, JSON, a message, a tool call or a [`ModelReply`].
    #[must_use]
    pub fn reply(self, reply: impl Into<ModelReply>) -> Self {
        self.script().answers.push_back(Ok(reply.into()));
        self
    }

    /// Adds several replies.
    #[must_use]
    pub fn replies(self, replies: impl IntoIterator<Item = impl Into<ModelReply>>) -> Self {
        replies.into_iter().fold(self, Self::reply)
    }

    /// Adds a failure to the script.
    #[must_use]
    pub fn fail(self, error: ModelError) -> Self {
        self.script().answers.push_back(Err(error));
        self
    }

    /// Sets what [`ChatModel::input_window`] reports.
    #[must_use]
    pub fn with_input_window(mut self, tokens: u64) -> Self {
        self.input_window = Some(tokens);
        self
    }

    /// Waits this long before each word, so that a person or a test can watch a reply arrive.
    #[must_use]
    pub fn with_pace(mut self, pace: Duration) -> Self {
        self.pace = pace;
        self
    }

    /// The requests so far, oldest first and just as they were given.
    pub fn requests(&self) -> Vec<ModelRequest<'static>> {
        self.script().requests.clone()
    }

    /// How many entries of the script are unused.
    pub fn remaining(&self) -> usize {
        self.script().answers.len()
    }

    fn script(&self) -> MutexGuard<'_, ScriptedCalls> {
        lock(&self.script)
    }

    /// Records `request`, and takes its answer from the script or else from the responder.
    fn answer(&self, request: &ModelRequest<'_>) -> ChatResult {
        let mut script = self.script();
        script.requests.push(request.borrowed().into_owned());
        if let Some(answer) = script.answers.pop_front() {
            return answer;
        }
        let calls = script.requests.len();
        // The responder is the user's code, which may use this model.
        drop(script);
        if let Some(respond) = &self.responder {
            return respond(request);
        }
        let advice =
            format!("the scripted model has no reply for call {calls}; add one with `.reply(..)`");
        Err(ModelError::new(ModelErrorKind::Config, advice))
    }
}

#[async_trait]
impl ChatModel for ScriptedModel {
    async fn chat(&self, request: ModelRequest<'_>) -> ChatResult {
        let call = async { stream_reply(self.answer(&request)?, self.pace).await };
        super::trace_chat("stategraph", "scripted", &request, call).await
    }

    fn input_window(&self) -> Option<u64> {
        self.input_window
    }
}

/// Emits `reply` piece by piece, and returns it with the id that the pieces had.
async fn stream_reply(reply: ModelReply, pace: Duration) -> ChatResult {
    let id = reply.message().id().map_or_else(random_text, str::to_owned);
    for delta in reply.message().blocks().iter().flat_map(deltas) {
        if !pace.is_zero() {
            tokio::time::sleep(pace).await;
        }
        emit_message(MessageChunk::new(&id, delta)).await;
    }
    Ok(ModelReply::new(reply.into_message().with_id(id)))
}

fn deltas(block: &Block) -> Vec<Delta> {
    let words = |text: &str, delta: fn(String) -> Delta| {
        text.split_inclusive(' ').map(|w| delta(w.into())).collect()
    };
    match block {
        Block::Text(text) => words(text, Delta::Text),
        Block::Reasoning(reasoning) => words(reasoning.text(), Delta::Reasoning),
        Block::ToolCall(call) => {
            vec![Delta::tool_call(call.id(), call.name(), call.arguments())]
        }
        Block::Image(_) | Block::File(_) | Block::Vendor(_) => Vec::new(),
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedModel")
            .field("remaining", &self.remaining())
            .finish_non_exhaustive()
    }
}
