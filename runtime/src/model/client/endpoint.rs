//! One address that takes JSON, and the credentials for it.

use std::{fmt, time::Duration};

use reqwest::{
    Client, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, USER_AGENT},
    redirect,
};
use serde_json::Value;
use tracing::Span;

use super::{
    response::HttpResponse,
    retry::Retries,
    settings::{ClientSettings, Limits, Provider, misconfigured},
};
use crate::{
    model::{ModelError, ModelErrorKind, ModelRequest, extra::ExtraBody, order::InOrder, span},
    util::{
        remote::{Secrets, client_for, http_url, with_causes},
        token::TokenCallback,
    },
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TOKEN_TIMEOUT: Duration = Duration::from_secs(60);
/// reqwest panics on a timeout that overflows the clock.
const LONGEST_IDLE_TIMEOUT: Duration = Duration::from_hours(365 * 24);
/// A shorter value is not hidden in errors, where it would match ordinary text.
const SHORTEST_SECRET: usize = 4;

pub(crate) struct Endpoint {
    client: Client,
    url: Url,
    secrets: Secrets,
    token_callback: Option<TokenCallback>,
    pub(in crate::model) extra_body: ExtraBody,
    limits: Limits,
}

impl Endpoint {
    pub fn new(
        provider: &Provider,
        mut settings: ClientSettings,
        path: &str,
    ) -> Result<Self, ModelError> {
        if settings.token_callback.is_some() {
            settings.api_key = None;
        } else if settings.base_url.is_none() && settings.api_key.is_none() {
            return Err(misconfigured(format!(
                "there is no API key; call `.api_key(..)` or `.base_url(..)`, or set {} or {} for \
                 `from_env`",
                provider.key_variable, provider.base_url_variable
            )));
        }
        let base_url = settings.base_url.as_ref();
        let url = join(base_url.map_or(provider.base_url, |url| &url.0), path)?;
        let mut builder = client_for(&url)
            .default_headers(headers(provider, &settings)?)
            // Following a redirect would hand the key to whichever host it names.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(settings.limits.idle_timeout.min(LONGEST_IDLE_TIMEOUT));
        if url.scheme() == "http" {
            // So that a machine without root certificates can still use a local server.
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| {
            let causes = with_causes(&error);
            misconfigured(format!("the HTTP client cannot start: {causes}"))
        })?;
        Ok(Self {
            client,
            secrets: secrets(&settings, &url),
            url,
            token_callback: settings.token_callback,
            extra_body: settings.extra_body,
            limits: settings.limits,
        })
    }

    #[cfg(feature = "openai")]
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// The span of a chat call. Of the address it has only the host and port, since the rest may
    /// hold a secret.
    pub fn span(&self, provider: &str, model: &str, request: &ModelRequest<'_>) -> Span {
        let span = span::open(provider, model, request);
        self.record_address(&span);
        span
    }

    pub fn record_address(&self, span: &Span) {
        span.record("server.address", self.url.host_str());
        let port = self.url.port_or_known_default();
        span.record("server.port", port.map(i64::from));
    }

    /// The bytes to post for `body`, with the client's extra fields and then those of the request.
    pub(super) fn encode(&self, mut body: Value, extra_body: &ExtraBody) -> String {
        self.extra_body.write_over(&mut body);
        extra_body.write_over(&mut body);
        serde_json::to_string(&InOrder(&body)).expect("a JSON value can be written")
    }

    /// One attempt. `read` gets a response with a status of success. Any error is redacted.
    pub(super) async fn post<T, F: Future<Output = Result<T, ModelError>>>(
        &self,
        body: &str,
        headers: HeaderMap,
        read: impl FnOnce(HttpResponse) -> F,
    ) -> Result<T, ModelError> {
        let token = self.token().await.map_err(|error| self.redact(error))?;
        let mut request = self.client.post(self.url.clone()).headers(headers);
        if let Some(token) = &token {
            request = request.bearer_auth(token);
        }
        let result = match HttpResponse::receive(request.body(body.to_owned()), self.limits).await {
            Ok(response) => read(response).await,
            Err(error) => Err(error),
        };
        result.map_err(|mut error| {
            if let Some(token) = token {
                error = error.map_message(|message| message.replace(&token, "[hidden]"));
                // The token may have expired on its way, and the next attempt asks for another.
                if error.status() == Some(401) {
                    error = error.with_retryable(true);
                }
            }
            self.redact(error)
        })
    }

    /// The token for one attempt, if the user has given a callback.
    async fn token(&self) -> Result<Option<String>, ModelError> {
        let Some(callback) = &self.token_callback else {
            return Ok(None);
        };
        let token = callback.ask(TOKEN_TIMEOUT.min(self.limits.timeout)).await;
        token.map(Some).map_err(|problem| {
            let message = format!("`bearer_token_callback` {problem}");
            ModelError::new(ModelErrorKind::Auth, message).with_retryable(true)
        })
    }

    /// Posts `body`, with retries, for a reply that is one JSON value.
    #[cfg(feature = "openai")]
    pub async fn post_for_json(&self, body: Value) -> Result<Value, ModelError> {
        let body = self.encode(body, &ExtraBody::default());
        let mut retries = self.retries();
        loop {
            match self.post(&body, HeaderMap::new(), HttpResponse::json).await {
                Ok(reply) => return Ok(reply),
                Err(error) => retries.wait_after(error).await?,
            }
        }
    }

    pub(super) fn retries(&self) -> Retries {
        Retries::new(self.limits)
    }

    /// Hides the secrets in `error`, and adds the address. Every error that may quote the server
    /// must pass through here before a caller sees it.
    pub fn redact(&self, error: ModelError) -> ModelError {
        error.map_message(|message| format!("{} (from {self:?})", self.secrets.hide_in(message)))
    }
}

/// The address without its user, password and query.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.url.origin().ascii_serialization();
        write!(f, "{origin}{}", self.url.path())
    }
}

/// Appends `path` to the path of the URL `base`, and keeps its query.
fn join(base: &str, path: &str) -> Result<Url, ModelError> {
    let mut url = http_url(base).ok_or_else(|| {
        misconfigured("the base URL must be an address that starts with http:// or https://")
    })?;
    let mut prefix = url.path().trim_end_matches('/');
    // Providers disagree on whether the version belongs to the base URL.
    if path.starts_with("v1/") {
        prefix = prefix.strip_suffix("/v1").unwrap_or(prefix);
    }
    url.set_path(&format!("{prefix}/{path}"));
    Ok(url)
}

/// The headers of every request. The user's come last, so that they replace ours.
fn headers(provider: &Provider, settings: &ClientSettings) -> Result<HeaderMap, ModelError> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let user_agent = concat!("stategraph/", env!("CARGO_PKG_VERSION"));
    headers.insert(USER_AGENT, HeaderValue::from_static(user_agent));
    let mut pairs = provider.fixed_headers.to_vec();
    let credential;
    if let Some(key) = &settings.api_key {
        credential = format!("{}{}", provider.key_prefix, key.0.trim());
        pairs.push((provider.key_header, &credential));
    }
    for (name, value) in &settings.headers {
        pairs.push((name, value.0.trim()));
    }
    for (name, value) in pairs {
        // The error does not quote the name, since the likely mistake is a whole `name: value`
        // line, secret included.
        let name = HeaderName::try_from(name)
            .map_err(|_| misconfigured("a header's name is not a valid one"))?;
        let mut value = HeaderValue::try_from(value).map_err(|_| {
            misconfigured(format!(
                "the value for the header `{name}` holds a control character"
            ))
        })?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

/// What errors must not show: the last word of the key and of each header (the token of
/// `Bearer ..`), and the URL's password and query values.
fn secrets(settings: &ClientSettings, url: &Url) -> Secrets {
    let header_values = settings.headers.iter().map(|(_, value)| value);
    let values = settings.api_key.iter().chain(header_values);
    let tokens = values.filter_map(|value| value.0.split_whitespace().last());
    let mut secrets: Vec<_> = tokens.chain(url.password()).map(str::to_owned).collect();
    secrets.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
    Secrets::new(secrets, SHORTEST_SECRET)
}
