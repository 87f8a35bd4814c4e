//! The client for OpenAI's Responses API.

mod decode;
mod encode;

use async_trait::async_trait;

use self::encode::Responses;
use super::wire::{MODEL_VARIABLE, PROVIDER};
use crate::model::{
    ChatModel, ModelError, ModelReply, ModelRequest,
    client::{
        endpoint::Endpoint,
        exchange::ChatClient,
        settings::{ChatSettings, ClientSettings, Secret, chat_methods, connection_methods},
    },
};

/// A model behind OpenAI's Responses API, which its current models need for tools. Clones share
/// their connections.
///
/// It asks the provider to store nothing, and sends the whole conversation each time. The model's
/// encrypted reasoning, the phase of each text and the calls of hosted tools are kept in its
/// messages, so they go through checkpoints and forks, and go back in their order.
///
/// - Reasoning goes back if it is encrypted and led to an answer. Current models show their
///   reasoning only on request: set `extra_body("reasoning", json!({"summary": "auto"}))`.
/// - A hosted tool's call and result, such as a generated image, is a `Block::Vendor` in the
///   provider's JSON. To send such JSON yourself, use the vendor name `openai-responses`.
/// - System messages stay in place, and any file can be sent. A tool's result keeps its images and
///   files, and a failed result starts with `Error`.
/// - For gpt-5 and later and for the o-series, `temperature` is left out unless the effort is
///   `Effort::None`.
///
/// [The module](crate::model) describes what all the clients do.
///
/// ```
/// use stategraph::model::{Effort, OpenAiResponses};
///
/// let model = OpenAiResponses::builder()
///     .api_key("sk-...")
///     .model("gpt-6-sol")
///     .effort(Effort::Low)
///     .hosted_tool(serde_json::json!({ "type": "web_search" }))
///     .build()?;
/// # Ok::<(), stategraph::model::ModelError>(())
/// ```
#[derive(Clone, Debug)]
pub struct OpenAiResponses {
    client: ChatClient,
    protocol: Responses,
}

impl OpenAiResponses {
    /// The model that `OPENAI_MODEL`, `OPENAI_API_KEY` and `OPENAI_BASE_URL` name.
    ///
    /// # Errors
    /// As [`OpenAiResponsesBuilder::build`].
    pub fn from_env() -> Result<Self, ModelError> {
        OpenAiResponsesBuilder::from_env().build()
    }

    /// A builder that reads none of those variables.
    pub fn builder() -> OpenAiResponsesBuilder {
        OpenAiResponsesBuilder::default()
    }
}

#[async_trait]
impl ChatModel for OpenAiResponses {
    async fn chat(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
        self.client.chat(&self.protocol, request).await
    }

    fn input_window(&self) -> Option<u64> {
        self.client.settings.input_window
    }
}

/// Sets up an [`OpenAiResponses`]. The base URL ends where `/responses` begins, usually in `/v1`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenAiResponsesBuilder {
    settings: ClientSettings,
    chat: ChatSettings,
    strict_tools: bool,
}

impl OpenAiResponsesBuilder {
    /// Starts from `OPENAI_MODEL`, `OPENAI_API_KEY` and `OPENAI_BASE_URL`, where they are set.
    pub fn from_env() -> Self {
        Self {
            settings: ClientSettings::from_env(&PROVIDER, MODEL_VARIABLE),
            ..Self::default()
        }
    }

    connection_methods!();
    chat_methods!();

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
    pub fn build(self) -> Result<OpenAiResponses, ModelError> {
        let model = self.settings.model(MODEL_VARIABLE)?;
        let endpoint = Endpoint::new(&PROVIDER, self.settings, "responses")?;
        // The default vendor names the host, because only that can read its own ciphertext.
        let vendor = format!("openai-responses:{}", endpoint.host());
        Ok(OpenAiResponses {
            client: ChatClient::new(endpoint, model, vendor, self.chat),
            protocol: Responses {
                strict_tools: self.strict_tools,
            },
        })
    }
}
