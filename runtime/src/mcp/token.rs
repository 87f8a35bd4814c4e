//! An HTTP client that asks the user's callback for a bearer token before each request.

use std::{
    collections::{HashMap, VecDeque},
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use reqwest::{
    Client,
    header::{HeaderName, HeaderValue},
};
use rmcp::{
    model::ClientJsonRpcMessage,
    transport::{
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
        },
    },
};

use crate::{
    limits::DEFAULT_MAX_CONCURRENCY,
    util::{sync::lock, token::TokenCallback},
};

/// Each request in flight may have a token of its own, which the server may quote.
const TOKENS_REMEMBERED: usize = DEFAULT_MAX_CONCURRENCY;

type Headers = HashMap<HeaderName, HeaderValue>;
type HttpError = StreamableHttpError<reqwest::Error>;

/// The user's callback, and the tokens that it gave lately.
#[derive(Clone)]
pub(super) struct Tokens {
    callback: TokenCallback,
    recent: Arc<Mutex<VecDeque<String>>>,
}

impl Tokens {
    pub(super) fn new(callback: TokenCallback) -> Self {
        Self {
            callback,
            recent: Arc::default(),
        }
    }

    /// What errors must hide.
    pub(super) fn recent(&self) -> Vec<String> {
        lock(&self.recent).iter().cloned().collect()
    }

    async fn ask(&self, limit: Duration) -> Result<String, String> {
        let token = self.callback.ask(limit).await?;
        self.remember(&token);
        Ok(token)
    }

    fn remember(&self, token: &str) {
        let mut recent = lock(&self.recent);
        recent.retain(|earlier| earlier != token);
        if recent.len() == TOKENS_REMEMBERED {
            recent.pop_front();
        }
        recent.push_back(token.to_owned());
    }
}

#[derive(Clone)]
pub(super) struct TokenClient {
    client: Client,
    tokens: Tokens,
    /// How long the callback may take.
    limit: Duration,
    /// The token for the first request, until that is sent.
    first: Arc<Mutex<Option<String>>>,
}

impl TokenClient {
    /// Gets the first token now. rmcp allows its first request only a few seconds, and would take a
    /// slow callback for a server with an older protocol.
    pub(super) async fn new(client: Client, tokens: Tokens, limit: Duration) -> io::Result<Self> {
        let new = Self {
            client,
            tokens,
            limit,
            first: Arc::default(),
        };
        let first = new.token().await?;
        *lock(&new.first) = Some(first);
        Ok(new)
    }

    async fn token(&self) -> io::Result<String> {
        if let Some(first) = lock(&self.first).take() {
            return Ok(first);
        }
        let asked = self.tokens.ask(self.limit).await;
        asked.map_err(|problem| io::Error::other(format!("`bearer_token_callback` {problem}")))
    }
}

/// The methods that also take size limits lead to these, which apply rmcp's default limits.
impl StreamableHttpClient for TokenClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _fixed_token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let token = Some(self.token().await?);
        self.client
            .post_message(uri, message, session, token, headers)
            .await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _fixed_token: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        let token = Some(self.token().await?);
        self.client
            .delete_session(uri, session, token, headers)
            .await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _fixed_token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, HttpError> {
        let token = Some(self.token().await?);
        self.client
            .get_stream(uri, session, last_event, token, headers)
            .await
    }
}
