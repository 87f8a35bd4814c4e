//! What a client gets in place of an answer.

use std::fmt;

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::json;
use stategraph::ErrorKind;

pub(crate) type ApiResult<T> = Result<T, Refusal>;

/// Why an answer was not used.
pub(crate) const NOT_OPEN: &str =
    "is not open: it was answered or dropped, or its deadline has passed";

/// An HTTP status with a `detail` for the client. [Authentication](crate::Server::authenticate)
/// returns one.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub(crate) status: StatusCode,
    pub(crate) detail: String,
    pub(crate) kind: Option<ErrorKind>,
}

impl Refusal {
    /// A refusal with any status.
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self {
            status,
            detail: detail.into(),
            kind: None,
        }
    }

    /// A 401, for a request whose sender is not known.
    pub fn unauthorized(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, detail)
    }

    /// A 403, for a known sender who may not do this.
    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub(crate) fn not_found(what: &str, id: impl fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what} {id}"))
    }

    pub(crate) fn invalid(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub(crate) fn bad(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(crate) fn conflict(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub(crate) fn overloaded(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, detail)
    }

    pub(crate) fn shutting_down() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the server shuts down")
    }

    /// The cause goes to the log, because it may tell of the database or of the user's code.
    pub(crate) fn hiding(status: StatusCode, cause: impl fmt::Display) -> Self {
        Self::logging(status, "the server could not do this", cause)
    }

    pub(crate) fn internal(cause: impl fmt::Display) -> Self {
        Self::hiding(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }

    fn logging(status: StatusCode, what: &str, cause: impl fmt::Display) -> Self {
        tracing::error!(target: "stategraph_server", "{cause}");
        Self::new(status, format!("{what}; the server's log says why"))
    }

    /// Whether the database has failed, which says nothing about the thing that was asked for.
    pub(crate) fn is_outage(&self) -> bool {
        self.kind == Some(ErrorKind::Storage)
    }

    /// Whether a thread does not fit this server's graph. It may fit that of another deploy.
    pub(crate) fn is_mismatch(&self) -> bool {
        self.kind == Some(ErrorKind::GraphChanged)
    }

    /// Whether the same request may succeed later.
    pub(crate) fn is_transient(&self) -> bool {
        self.status.is_server_error() || self.status == StatusCode::TOO_MANY_REQUESTS
    }
}

impl From<stategraph::Error> for Refusal {
    fn from(error: stategraph::Error) -> Self {
        use ErrorKind as Kind;
        let plain = |status| Self::new(status, error.message());
        let refusal = match error.kind() {
            Kind::UnknownRun => Self::new(StatusCode::NOT_FOUND, "there is no such run"),
            Kind::UnknownThread | Kind::UnknownCheckpoint => plain(StatusCode::NOT_FOUND),
            Kind::Busy => Self::conflict("the thread is busy with another run"),
            Kind::ThreadExists | Kind::WrongApp => plain(StatusCode::CONFLICT),
            Kind::UnknownQuestion => Self::conflict(format!("the interrupt {NOT_OPEN}")),
            Kind::InvalidInput
            | Kind::InvalidAnswer
            | Kind::InvalidOption
            | Kind::InvalidStoreKey
            | Kind::InvalidSearch
            | Kind::Encode => plain(StatusCode::UNPROCESSABLE_ENTITY),
            Kind::AmbiguousUpdate | Kind::InvalidStart | Kind::MissingInput => {
                plain(StatusCode::BAD_REQUEST)
            }
            Kind::Node | Kind::Reducer | Kind::Conflict => {
                let what = match error.field() {
                    Some(field) => format!("the field `{field}` does not take this update"),
                    None => "the graph does not take this update".into(),
                };
                Self::logging(StatusCode::BAD_REQUEST, &what, &error)
            }
            Kind::GraphChanged => Self::logging(
                StatusCode::CONFLICT,
                "the graph has changed, and the thread does not fit this server's version",
                &error,
            ),
            Kind::QueueFull => Self::overloaded("the thread has as many unfinished runs as it may"),
            Kind::Storage => Self::hiding(StatusCode::SERVICE_UNAVAILABLE, &error),
            _ => Self::hiding(StatusCode::INTERNAL_SERVER_ERROR, &error),
        };
        Self {
            kind: Some(error.kind()),
            ..refusal
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let should_wait = matches!(self.status.as_u16(), 429 | 503);
        let retry = should_wait.then_some([(header::RETRY_AFTER, "1")]);
        let mut body = json!({ "detail": self.detail });
        if let Some(kind) = self.kind {
            body["error"] = format!("{kind:?}").into();
        }
        (self.status, retry, Json(body)).into_response()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.status, self.detail)
    }
}

impl std::error::Error for Refusal {}
