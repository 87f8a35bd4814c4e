//! The client for OpenAI's Chat Completions API and the servers that copy it.

mod calls;
mod decode;
mod encode;

use async_trait::async_trait;

use self::encode::Completions;
pub use self::encode::MaxTokensField;
use super::wire::{MODEL_VARIABLE, PROVIDER};
use crate::model::{
    ChatModel, ModelError, ModelErrorKind, ModelReply, ModelRequest,
    client::{
        endpoint::Endpoint,
        exchange::ChatClient,
        settings::{ChatSettings, ClientSettings, Secret, chat_methods, connection_methods},
    },
};

/// A model on a server that speaks OpenAI's Chat Completions API. Clones share their connections.
/// For OpenAI's own models, use [`OpenAiResponses`](crate::model::OpenAiResponses).
///
/// - The opening system messages are joined into one. For Qwen, all system messages are.
/// - A failed tool result starts with `Error`. A result's images and files follow the results as a
///   user message. A file cannot be given by its URL.
/// - `ToolChoice::Tool` is sent as `required`, with that tool alone.
/// - Reasoning goes back in the field that it came in. For Gemini and DeepSeek, tool calls that
///   another model made get a placeholder for their reasoning.
/// - To send a part in the API's own JSON, add it to a message as a `Block::Vendor` under the name
///   `openai`.
/// - Gateways split and repeat streamed tool calls in many ways. Each call comes out once and with
///   all its arguments, or else in a form that does not run. Two equal calls count as one, unless
///   the server gave them different ids, or no ids and different indexes.
///
/// Some limits are the server's. Ollama ignores the tool choice and takes no image URLs. llama.cpp
/// lets a model write prose despite `ToolChoice::Required`. It also serves the APIs of the other
/// two clients, but enforces no response schema there.
///
/// [The module](crate::model) describes what all the clients do.
///
/// ```
/// use stategraph::model::OpenAi;
///
/// let model = OpenAi::builder()
///     .base_url("http://localhost:11434/v1")
///     .model("qwen3")
///     .temperature(0.0)
///     .build()?;
/// # Ok::<(), stategraph::model::ModelError>(())
/// ```
#[derive(Clone, Debug)]
pub struct OpenAi {
    client: ChatClient,
    protocol: Completions,
}

impl OpenAi {
    /// The model that `OPENAI_MODEL`, `OPENAI_API_KEY` and `OPENAI_BASE_URL` name.
    ///
    /// # Errors
    /// As [`OpenAiBuilder::build`].
    pub fn from_env() -> Result<Self, ModelError> {
        OpenAiBuilder::from_env().build()
    }

    /// A builder that reads none of those variables.
    pub fn builder() -> OpenAiBuilder {
        OpenAiBuilder::default()
    }
}

#[async_trait]
impl ChatModel for OpenAi {
    async fn chat(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
        let reply = self.client.chat(&self.protocol, request).await;
        reply.map_err(with_advice)
    }

    fn input_window(&self) -> Option<u64> {
        self.client.settings.input_window
    }
}

/// Names the other client in a refusal that points to the Responses API.
fn with_advice(error: ModelError) -> ModelError {
    let text = error.to_string().to_lowercase();
    let signs = [
        "/responses",
        "responses api",
        "not a chat model",
        "tools with reasoning_effort",
    ];
    if error.kind() != ModelErrorKind::InvalidRequest
        || !signs.iter().any(|sign| text.contains(sign))
    {
        return error;
    }
    error.map_message(|message| format!("{message}; use `OpenAiResponses` in place of `OpenAi`"))
}

/// Sets up an [`OpenAi`]. The base URL ends where `/chat/completions` begins, usually in `/v1`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenAiBuilder {
    settings: ClientSettings,
    chat: ChatSettings,
    max_tokens_field: Option<MaxTokensField>,
    strict_tools: bool,
}

impl OpenAiBuilder {
    /// Starts from `OPENAI_MODEL`, `OPENAI_API_KEY` and `OPENAI_BASE_URL`, where they are set.
    pub fn from_env() -> Self {
        Self {
            settings: ClientSettings::from_env(&PROVIDER, MODEL_VARIABLE),
            ..Self::default()
        }
    }

    connection_methods!();
    chat_methods!();

    /// Chooses the field that carries the limit on a reply.
    pub fn max_tokens_field(mut self, field: MaxTokensField) -> Self {
        self.max_tokens_field = Some(field);
        self
    }

    /// Has the server hold the model to each tool's schema, where strict mode can express it. Off
    /// by default.
    pub fn strict_tools(mut self, strict: bool) -> Self {
        self.strict_tools = strict;
        self
    }

    /// Makes the client, without contacting the server.
    ///
    /// # Errors
    /// If no model is named, there is neither a key nor a base URL, or the URL or a header is
    /// malformed.
    pub fn build(self) -> Result<OpenAi, ModelError> {
        let model = self.settings.model(MODEL_VARIABLE)?;
        let endpoint = Endpoint::new(&PROVIDER, self.settings, "chat/completions")?;
        let host = endpoint.host();
        let is_openai = host.ends_with(".openai.com") || host.ends_with(".azure.com");
        let usual_field = if is_openai {
            MaxTokensField::MaxCompletionTokens
        } else {
            MaxTokensField::MaxTokens
        };
        // The default vendor names the host, because one compatible server refuses the fields that
        // another needs back.
        let vendor = format!("openai:{host}");
        Ok(OpenAi {
            client: ChatClient::new(endpoint, model, vendor, self.chat),
            protocol: Completions {
                max_tokens_field: self.max_tokens_field.unwrap_or(usual_field),
                strict_tools: self.strict_tools,
                is_openai,
            },
        })
    }
}
