//! Why a model gave no reply.

use std::{error::Error, fmt, time::Duration};

/// Why a model gave no reply. After a failed run, `error.downcast_ref::<ModelError>()` finds it.
///
/// # Retries
///
/// A client retries an error that [`is_retryable`](Self::is_retryable), up to its `max_retries`. It
/// waits as long as the header `retry-after-ms` or `Retry-After` says. Without those, the wait
/// doubles from 0.5 s to 8 s, with jitter. The header `x-should-retry` overrides what the kind
/// says, except for [`Quota`](ModelErrorKind::Quota).
///
/// A client does not retry once a piece of the reply has arrived, because a reader may have seen
/// it. The error is still retryable, so a node's `#[retry]` or an agent's `ModelRetry` can start
/// over, under a new message id.
#[derive(Clone)]
pub struct ModelError {
    kind: ModelErrorKind,
    message: String,
    status: Option<u16>,
    retry_after: Option<Duration>,
    retryable: bool,
}

/// The kinds of [`ModelError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// The client lacks a setting, or has one that cannot work.
    Config,
    /// The key is missing, wrong, or not allowed to do this (401 or 403), or the token callback
    /// failed. Retryable only with a token callback, and never for 403.
    Auth,
    /// The request was refused as it is, with a 4xx status that no other kind covers.
    InvalidRequest,
    /// The input is more than the model or the server takes. This includes the status 413.
    ContextOverflow,
    /// Too many requests for now (429). Retryable.
    RateLimit,
    /// The account is out of credit, so waiting does not help, even if the status is 429.
    Quota,
    /// The server failed or is overloaded (5xx, 409, or such an error inside a stream). Retryable.
    Server,
    /// The server took too long (408, or the client's `timeout` or `idle_timeout`). Retryable.
    Timeout,
    /// The server could not be reached, or its reply broke off. Retryable.
    Connection,
    /// The reply is not in the format that was asked for. Retryable if the provider itself reports
    /// the fault, as with `MALFORMED_FUNCTION_CALL` or `schema_enforcement_failed`.
    InvalidReply,
    /// The reply is larger than the client's limit.
    ReplyTooLarge,
    /// Anything else.
    Other,
}

impl ModelError {
    /// An error that is retryable if its kind is.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        use ModelErrorKind::{Connection, RateLimit, Server, Timeout};
        let retryable = matches!(kind, RateLimit | Server | Timeout | Connection);
        Self {
            kind,
            message: message.into(),
            status: None,
            retry_after: None,
            retryable,
        }
    }

    /// Records the HTTP status.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.status = Some(status);
        self
    }

    /// Records how long the server asked us to wait.
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.retry_after = Some(wait);
        self
    }

    /// Overrides what the kind says about trying again.
    #[must_use]
    pub fn with_retryable(mut self, retryable: bool) -> Self {
        self.retryable = retryable;
        self
    }

    #[cfg(any(feature = "anthropic", feature = "openai"))]
    pub(super) fn map_message(self, rewrite: impl FnOnce(String) -> String) -> Self {
        Self {
            message: rewrite(self.message),
            ..self
        }
    }

    /// What went wrong.
    pub fn kind(&self) -> ModelErrorKind {
        self.kind
    }

    /// The HTTP status, if the server refused the request with one.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// How long the server asked us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Whether the same request may succeed later.
    pub fn is_retryable(&self) -> bool {
        self.retryable
    }
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(status) = self.status {
            write!(f, "the model's server answered {status}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// Reads as a sentence, because `main` and `unwrap` print errors this way.
impl fmt::Debug for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} [{:?}]", self.kind)
    }
}

impl Error for ModelError {}
