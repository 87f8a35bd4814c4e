//! Why a server could not start or go on.

use std::{fmt, io, net::SocketAddr};

/// Why a server could not start or go on. What a client gets is a [`Refusal`](crate::Refusal).
#[non_exhaustive]
pub enum Error {
    /// The database cannot be opened or used.
    Database(stategraph::Error),
    /// A graph's name, an origin, a host or a webhook's target cannot be used.
    InvalidSetting(String),
    /// The address is not loopback, and anybody who reaches it would get everything.
    Unprotected(SocketAddr),
    /// The address cannot be bound.
    Io(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Database(error) => error.fmt(f),
            Self::InvalidSetting(message) => f.write_str(message),
            Self::Unprotected(address) => write!(
                f,
                "{address} can be reached from other machines, and the server has no \
                 authentication; add `authenticate`, bind 127.0.0.1, or say \
                 `without_authentication` if something in front of it checks every request"
            ),
            Self::Io(error) => write!(f, "the server cannot listen: {error}"),
        }
    }
}

// An error that `main` returns is printed with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<stategraph::Error> for Error {
    fn from(error: stategraph::Error) -> Self {
        Self::Database(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
