//! The error that this crate's calls return.

use std::{error::Error as StdError, fmt};

type Cause = Box<dyn StdError + Send + Sync>;

/// Why a call failed. `{}` shows its cause too.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    cause: Option<Cause>,
}

/// The kinds of [`Error`], for code that reacts to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Temporal cannot be reached, or has refused a request.
    Temporal,
    /// An address, a schedule or a worker's tasks cannot be used.
    InvalidSetting,
    /// The database or the store failed. Its error is the source.
    Storage,
    /// A remote task's input or result is too large, does not fit its type, or needs a store that
    /// is missing.
    Payload,
    /// A remote task has failed for good, or was ended from outside.
    TaskFailed,
    /// A remote task has waited or run for too long, or its last worker died.
    TaskTimedOut,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            cause: None,
        }
    }

    pub(crate) fn caused_by(mut self, cause: impl Into<Cause>) -> Self {
        self.cause = Some(cause.into());
        self
    }

    pub(crate) fn storage(cause: stategraph::Error) -> Self {
        Self::new(ErrorKind::Storage, "the database failed").caused_by(cause)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Some(cause) => write!(f, "{}: {cause}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.cause.as_deref()?)
    }
}
