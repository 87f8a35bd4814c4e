//! The settings that every client has, and the builder methods for them.

use std::{env, fmt, time::Duration};

use crate::{
    model::{ModelError, ModelErrorKind, extra::ExtraBody},
    util::token::TokenCallback,
};

/// Where a provider is, and how it takes its key.
pub(crate) struct Provider {
    pub base_url: &'static str,
    pub base_url_variable: &'static str,
    pub key_variable: &'static str,
    pub key_header: &'static str,
    pub key_prefix: &'static str,
    pub fixed_headers: &'static [(&'static str, &'static str)],
}

/// Text that may hold a credential, and that `Debug` therefore leaves out.
#[derive(Clone)]
pub(crate) struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// What the methods of `connection_methods!` set.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClientSettings {
    pub model: Option<String>,
    pub base_url: Option<Secret>,
    pub api_key: Option<Secret>,
    pub token_callback: Option<TokenCallback>,
    pub headers: Vec<(String, Secret)>,
    pub(in crate::model) extra_body: ExtraBody,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub timeout: Duration,
    pub idle_timeout: Duration,
    pub max_retries: u32,
    pub max_retry_wait: Duration,
    pub max_reply_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(1800),
            idle_timeout: Duration::from_secs(600),
            max_retries: 2,
            max_retry_wait: Duration::from_secs(120),
            max_reply_bytes: 64 << 20,
        }
    }
}

impl ClientSettings {
    pub fn from_env(provider: &Provider, model_variable: &str) -> Self {
        let read = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
        Self {
            model: read(model_variable),
            base_url: read(provider.base_url_variable).map(Secret),
            api_key: read(provider.key_variable).map(Secret),
            ..Self::default()
        }
    }

    /// The model's name. The error tells the user to set `variable`.
    pub fn model(&self, variable: &str) -> Result<String, ModelError> {
        let named = self.model.clone().filter(|model| !model.is_empty());
        named.ok_or_else(|| {
            misconfigured(format!(
                "no model is named; call `.model(..)`, or set {variable} for `from_env`"
            ))
        })
    }
}

pub(crate) fn misconfigured(advice: impl Into<String>) -> ModelError {
    ModelError::new(ModelErrorKind::Config, advice)
}

/// The methods of a builder that has the field `settings`. Its module must import [`Secret`].
macro_rules! connection_methods {
    () => {
        /// Names the model. There is no default.
        pub fn model(mut self, name: impl Into<String>) -> Self {
            self.settings.model = Some(name.into());
            self
        }

        /// Sets the server's address, in place of the provider's own.
        pub fn base_url(mut self, url: impl Into<String>) -> Self {
            self.settings.base_url = Some(Secret(url.into()));
            self
        }

        /// Sets the key. With a base URL of your own, it is optional.
        pub fn api_key(mut self, key: impl Into<String>) -> Self {
            self.settings.api_key = Some(Secret(key.into()));
            self
        }

        /// Asks `callback` for a token before each attempt, and sends that as `Authorization: Bearer`
        /// in place of a key. This is for tokens that expire, such as those of Azure and Bedrock.
        ///
        /// The callback should keep a token for as long as it is valid, and must not block. If it
        /// fails, takes over a minute or gives a token that is refused, it is asked again within
        /// `max_retries`. Its error is quoted in ours, so keep secrets out of it.
        pub fn bearer_token_callback<F>(
            mut self,
            callback: impl Fn() -> F + Send + Sync + 'static,
        ) -> Self
        where
            F: Future<Output = Result<String, Box<dyn std::error::Error + Send + Sync>>>
                + Send
                + 'static,
        {
            self.settings.token_callback = Some(crate::util::token::TokenCallback::new(callback));
            self
        }

        /// Sends a header with every request. Its value is kept as secret as the key.
        pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
            self.settings
                .headers
                .push((name.into(), Secret(value.into())));
            self
        }

        /// Sets a top-level field of every request, such as `top_p`. An object merges with ours,
        /// null removes the field, and a list of `tools` or `include` is added to the request's.
        pub fn extra_body(
            mut self,
            field: impl Into<String>,
            value: impl Into<serde_json::Value>,
        ) -> Self {
            self.settings.extra_body.insert(field.into(), value.into());
            self
        }

        /// Limits how long one attempt waits for the server in all. The default is 30 minutes. Time
        /// spent waiting for a slow reader of the stream does not count.
        pub fn timeout(mut self, limit: std::time::Duration) -> Self {
            self.settings.limits.timeout = limit;
            self
        }

        /// Limits how long the server may send nothing. The default is 10 minutes. Connecting has a
        /// fixed limit of 10 seconds.
        pub fn idle_timeout(mut self, limit: std::time::Duration) -> Self {
            self.settings.limits.idle_timeout = limit;
            self
        }

        /// Sets how often a retryable failure is tried again. The default is 2.
        pub fn max_retries(mut self, retries: u32) -> Self {
            self.settings.limits.max_retries = retries;
            self
        }

        /// Limits the wait before a retry. If the server asks for more, the call fails. The default
        /// is 2 minutes.
        pub fn max_retry_wait(mut self, limit: std::time::Duration) -> Self {
            self.settings.limits.max_retry_wait = limit;
            self
        }

        /// Limits the bytes of one reply as they come over the wire. The default is 64 MiB. A reply
        /// also has at most 4,096 blocks.
        pub fn max_reply_bytes(mut self, bytes: usize) -> Self {
            self.settings.limits.max_reply_bytes = bytes;
            self
        }
    };
}

/// How hard a model thinks and works. Which levels it takes depends on the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effort {
    /// No reasoning. Anthropic lacks this level.
    None,
    /// Very little. Anthropic lacks this level.
    Minimal,
    /// Little.
    Low,
    /// Some.
    Medium,
    /// Much.
    High,
    /// Very much.
    XHigh,
    /// As much as it can.
    Max,
}

impl Effort {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::XHigh => "xhigh",
            Self::Max => "max",
        }
    }
}

/// What the methods of `chat_methods!` set.
#[derive(Clone, Debug, Default)]
pub(crate) struct ChatSettings {
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub effort: Option<Effort>,
    pub input_window: Option<u64>,
    pub unstreamed: bool,
    pub vendor: Option<String>,
}

/// The methods of a builder that has the fields `chat` and `settings`.
macro_rules! chat_methods {
    () => {
        /// Limits the reply, unless a request sets a limit of its own.
        pub fn max_tokens(mut self, tokens: u32) -> Self {
            self.chat.max_tokens = Some(tokens);
            self
        }

        /// Sets the temperature of requests that set none.
        pub fn temperature(mut self, temperature: f64) -> Self {
            self.chat.temperature = Some(temperature);
            self
        }

        /// Sets how hard the model thinks and works.
        pub fn effort(mut self, effort: crate::model::Effort) -> Self {
            self.chat.effort = Some(effort);
            self
        }

        /// Offers a tool that the provider runs itself, such as `{"type": "web_search"}`, beside
        /// those of each request. `tool` is in the provider's own form.
        pub fn hosted_tool(self, tool: impl Into<serde_json::Value>) -> Self {
            self.extra_body("tools", vec![tool.into()])
        }

        /// Says how many tokens of input the model takes, for summarizing at a fraction of that.
        pub fn input_window(mut self, tokens: u64) -> Self {
            self.chat.input_window = Some(tokens);
            self
        }

        /// Sets whether to ask for the reply as a stream, which is the default.
        pub fn streaming(mut self, streaming: bool) -> Self {
            self.chat.unstreamed = !streaming;
            self
        }

        /// Sets the name under which signatures and other opaque data are stored. A client sends
        /// back only what is stored under its own.
        ///
        /// The default is `anthropic` for `Anthropic`, `openai:HOST` for `OpenAi` and
        /// `openai-responses:HOST` for `OpenAiResponses`. If your server's host changes, set the
        /// earlier name here.
        pub fn vendor(mut self, name: impl Into<String>) -> Self {
            self.chat.vendor = Some(name.into());
            self
        }
    };
}

pub(crate) use chat_methods;
pub(crate) use connection_methods;
