//! A server that speaks Streamable HTTP.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use reqwest::{
    Client, StatusCode, Url,
    header::{HeaderMap, HeaderName, HeaderValue},
    redirect::{Action, Attempt, Policy},
};
use rmcp::transport::{
    StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
};

use super::{
    connection::{Session, Transport, greet},
    options::McpOptions,
    progress::Progress,
    token::{TokenClient, Tokens},
};
use crate::{
    limits::DEFAULT_MAX_CONCURRENCY,
    util::remote::{client_for, http_url, with_causes},
};

const MAX_REDIRECTS: usize = 5;

/// The transport of [`Mcp::http`](super::Mcp::http).
#[derive(Clone)]
pub struct Http {
    url: Option<Url>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) tokens: Option<Tokens>,
}

impl Http {
    pub(super) fn new(url: String) -> Self {
        Self {
            url: http_url(&url),
            headers: Vec::new(),
            tokens: None,
        }
    }

    fn client(&self, url: &Url) -> Result<Client, String> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            // A malformed name is not quoted, because it may be a whole `name: secret` line, or a
            // value that was swapped with its name.
            let Ok(name) = HeaderName::try_from(name) else {
                return Err(
                    "cannot be sent a header whose name is malformed; pass the name alone, \
                            without a colon or a space, and then the value"
                        .into(),
                );
            };
            let Ok(mut value) = HeaderValue::try_from(value) else {
                return Err(format!(
                    "cannot be sent the header {name:?}; look for a line break or another stray \
                     character in it"
                ));
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        // A pooled connection that the server has just closed would fail a call, and calls are
        // never repeated.
        client_for(url)
            .default_headers(headers)
            .pool_max_idle_per_host(0)
            .redirect(Policy::custom(redirect))
            .build()
            .map_err(|cause| format!("has no client: {}", with_causes(&cause)))
    }
}

/// Follows a redirect such as from `/mcp` to `/mcp/`. It follows none to another origin, which must
/// not get the headers, and none whose status would drop the body.
fn redirect(attempt: Attempt<'_>) -> Action {
    let keeps_body = matches!(
        attempt.status(),
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
    );
    let stays = attempt
        .previous()
        .iter()
        .all(|earlier| earlier.origin() == attempt.url().origin());
    if keeps_body && stays && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

#[async_trait]
impl Transport for Http {
    /// Only the origin, because hosted servers put keys in the path and the query.
    fn name(&self) -> String {
        self.url
            .as_ref()
            .map_or_else(|| "?".into(), |url| url.origin().ascii_serialization())
    }

    fn secrets(&self) -> Vec<String> {
        let in_url = self
            .url
            .iter()
            .flat_map(|url| [Some(url.path()), url.query(), url.password()])
            .flatten();
        let in_headers = self
            .headers
            .iter()
            .flat_map(|(_, value)| value.split_whitespace());
        let mut secrets: Vec<_> = in_url.chain(in_headers).map(str::to_owned).collect();
        secrets.extend(self.tokens.iter().flat_map(Tokens::recent));
        secrets
    }

    async fn open(&self, options: &McpOptions, progress: Arc<Progress>) -> Result<Session, String> {
        let url = self
            .url
            .as_ref()
            .ok_or("has a malformed URL; write it as in `http://localhost:8000/mcp`")?;
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        // The run limits its tool calls. A second queue here would use up their timeouts.
        config.max_concurrent_requests = DEFAULT_MAX_CONCURRENCY;
        let client = self.client(url)?;
        let Some(tokens) = self.tokens.clone() else {
            let transport = StreamableHttpClientTransport::with_client(client, config);
            return greet(transport, progress).await;
        };
        // The callback runs out of time before its request does, so that the error names it.
        let limit = options.timeout.min(options.connect_timeout) / 2;
        let client = TokenClient::new(client, tokens, limit)
            .await
            .map_err(|cause| format!("could not be greeted: {cause}"))?;
        let transport = StreamableHttpClientTransport::with_client(client, config);
        greet(transport, progress).await
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Http")
            .field(&self.name())
            .finish_non_exhaustive()
    }
}
