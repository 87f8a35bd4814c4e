//! The client for Anthropic's Messages API.

mod decode;
mod encode;
mod turns;

use async_trait::async_trait;
use reqwest::header::HeaderValue;

pub use self::encode::Thinking;
use self::encode::{BETA_HEADER, BINDING_BETA, Messages};
use super::{
    ChatModel, ModelError, ModelReply, ModelRequest,
    client::{
        endpoint::Endpoint,
        exchange::ChatClient,
        family,
        settings::{
            ChatSettings, ClientSettings, Effort, Provider, Secret, chat_methods,
            connection_methods, misconfigured,
        },
    },
};

const PROVIDER: Provider = Provider {
    base_url: "https://api.anthropic.com",
    base_url_variable: "ANTHROPIC_BASE_URL",
    key_variable: "ANTHROPIC_API_KEY",
    key_header: "x-api-key",
    key_prefix: "",
    fixed_headers: &[("anthropic-version", "2023-06-01")],
};
const MODEL_VARIABLE: &str = "ANTHROPIC_MODEL";
const DEFAULT_ANSWER_TOKENS: u32 = 8_192;
/// Claude 5 and later think without being asked, and that counts against `max_tokens`.
const DEFAULT_THINKING_MODEL_TOKENS: u32 = 32_000;
const SMALLEST_THINKING_BUDGET: u32 = 1_024;

/// A model behind Anthropic's Messages API. Clones share their connections.
///
/// System messages join the top-level prompt. Files must be PDFs or text. A tool's result keeps its
/// images and files, and a failed result has `is_error`. Reasoning goes back if it is signed and
/// led to an answer. To send a block in the API's own JSON, add it to a message as a
/// `Block::Vendor` under the name `anthropic`.
///
/// The client reads the version of Claude from the model's name, and takes a Claude without a
/// version for the newest. It leaves out, with a warning, a setting that the version refuses:
///
/// - From Claude 4.7 on, `temperature` is left out, and [`Thinking::Budget`] becomes
///   [`Thinking::Adaptive`].
/// - Claude 5.1 and later refuse earlier thinking once a summary, a new prompt or other tools have
///   changed what came before it. The client asks the server to drop such thinking.
/// - Opus and Sonnet from 5.5 on, and Fable and Mythos from 5.1 on, cannot be forced to call a tool
///   and always think. A forced tool becomes an instruction, and [`Thinking::Disabled`] is left
///   out.
///
/// [The module](crate::model) describes what all the clients do.
///
/// ```
/// use stategraph::model::{Anthropic, Thinking};
///
/// let model = Anthropic::builder()
///     .base_url("http://localhost:8080")
///     .model("local")
///     .thinking(Thinking::Adaptive)
///     .build()?;
/// # Ok::<(), stategraph::model::ModelError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Anthropic {
    client: ChatClient,
    protocol: Messages,
}

impl Anthropic {
    /// The model that `ANTHROPIC_MODEL`, `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL` name.
    ///
    /// # Errors
    /// As [`AnthropicBuilder::build`].
    pub fn from_env() -> Result<Self, ModelError> {
        AnthropicBuilder::from_env().build()
    }

    /// A builder that reads none of those variables.
    pub fn builder() -> AnthropicBuilder {
        AnthropicBuilder::default()
    }
}

#[async_trait]
impl ChatModel for Anthropic {
    async fn chat(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
        self.client.chat(&self.protocol, request).await
    }

    fn input_window(&self) -> Option<u64> {
        self.client.settings.input_window
    }
}

/// Sets up an [`Anthropic`]. The API needs a `max_tokens`, which by default is 32,000 for Claude 5
/// and later and 8,192 for other models, plus any thinking budget.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AnthropicBuilder {
    settings: ClientSettings,
    chat: ChatSettings,
    thinking: Option<Thinking>,
    caches_prompts: bool,
}

impl AnthropicBuilder {
    /// Starts from `ANTHROPIC_MODEL`, `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL`, where they are
    /// set.
    pub fn from_env() -> Self {
        Self {
            settings: ClientSettings::from_env(&PROVIDER, MODEL_VARIABLE),
            ..Self::default()
        }
    }

    connection_methods!();
    chat_methods!();

    /// Sets whether the model thinks. Unless that is disabled, no temperature is sent, since the
    /// API refuses one.
    ///
    /// Current models show their thinking only on request. Ask for it with [`Thinking::Adaptive`]
    /// and `extra_body("thinking", json!({"display": "summarized"}))`.
    pub fn thinking(mut self, thinking: Thinking) -> Self {
        self.thinking = Some(thinking);
        self
    }

    /// Has the provider cache each request, so that the next turn reads it at a lower price. Off by
    /// default, because writing to the cache costs extra. To choose the places yourself, use
    /// [`Message::with_cache_breakpoint`](crate::message::Message::with_cache_breakpoint).
    ///
    /// The tools and instructions are also cached for other threads. For a longer lifetime, add
    /// `extra_body("cache_control", json!({"ttl": "1h"}))`.
    pub fn prompt_caching(mut self, caches: bool) -> Self {
        self.caches_prompts = caches;
        self
    }

    /// Makes the client, without contacting the server.
    ///
    /// # Errors
    /// If no model is named, there is neither a key nor a base URL, the URL or a header is
    /// malformed, or the thinking budget or the effort is out of range.
    pub fn build(mut self) -> Result<Anthropic, ModelError> {
        let model = self.settings.model(MODEL_VARIABLE)?;
        if let Some(effort @ (Effort::None | Effort::Minimal)) = self.chat.effort {
            return Err(misconfigured(format!(
                "Anthropic has no `Effort::{effort:?}`; the least is `Effort::Low`"
            )));
        }
        let budget = match self.thinking {
            Some(Thinking::Budget(tokens)) => Some(tokens),
            _ => None,
        };
        let answer_tokens = if family::version(&model, "claude") >= Some((5, 0)) {
            DEFAULT_THINKING_MODEL_TOKENS
        } else {
            DEFAULT_ANSWER_TOKENS
        };
        let default = answer_tokens.saturating_add(budget.unwrap_or(0));
        let max_tokens = self.chat.max_tokens.unwrap_or(default);
        if let Some(budget) = budget
            && !(SMALLEST_THINKING_BUDGET..max_tokens).contains(&budget)
        {
            return Err(misconfigured(format!(
                "the thinking budget is {budget}, but must be at least {SMALLEST_THINKING_BUDGET} \
                 and below `max_tokens`, which is {max_tokens}"
            )));
        }
        self.chat.max_tokens = Some(max_tokens);
        let betas = betas(&self.settings);
        let endpoint = Endpoint::new(&PROVIDER, self.settings, "v1/messages")?;
        Ok(Anthropic {
            client: ChatClient::new(endpoint, model, "anthropic".into(), self.chat),
            protocol: Messages {
                thinking: self.thinking,
                caches_prompts: self.caches_prompts,
                betas,
            },
        })
    }
}

/// The header with our beta. It replaces the user's own, so it names their betas too.
fn betas(settings: &ClientSettings) -> HeaderValue {
    let mut headers = settings.headers.iter();
    let own = headers.rfind(|(name, _)| name.eq_ignore_ascii_case(BETA_HEADER));
    let both = own.and_then(|(_, own)| format!("{},{BINDING_BETA}", own.0.trim()).parse().ok());
    both.unwrap_or(HeaderValue::from_static(BINDING_BETA))
}
