//! What the driver's errors mean for a retry and for the user.

use mongodb::error::{Error as DriverError, ErrorKind as DriverKind, WriteFailure};

use crate::{
    backend::server::{AttemptError, ServerLabel},
    error::{Error, ErrorKind},
    storage::checkpoint::ThreadId,
};

const UNAUTHORIZED: i32 = 13;
const NAMESPACE_NOT_FOUND: i32 = 26;
const DUPLICATE_KEY: i32 = 11_000;
const OUT_OF_DISK_SPACE: i32 = 14_031;
/// The codes of errors that a retry may overcome: a network failure between servers, a lost cursor,
/// a write conflict, a shutdown, an election or a killed operation.
const TRANSIENT_CODES: [i32; 19] = [
    6, 7, 43, 64, 89, 91, 112, 134, 175, 189, 237, 262, 9_001, 10_107, 11_600, 11_601, 11_602,
    13_435, 13_436,
];

/// Why an attempt failed, before the error is worded for the user.
pub(super) enum MongoError {
    Driver(DriverError),
    /// A document is not as we wrote it.
    Damaged,
    /// As `Damaged`, for the head of a known thread.
    DamagedHead(ThreadId),
    Other(Error),
}

impl From<DriverError> for MongoError {
    fn from(cause: DriverError) -> Self {
        Self::Driver(cause)
    }
}

impl From<Error> for MongoError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl MongoError {
    pub(super) fn classify(self, label: &ServerLabel) -> AttemptError {
        let damaged = || {
            let message = format!(
                "{label} holds a damaged document; restore a backup, or delete what it belongs to"
            );
            Error::new(ErrorKind::Decode, message)
        };
        match self {
            Self::Driver(cause) => of_driver(label, &cause),
            Self::Damaged => AttemptError::Fatal(damaged()),
            Self::DamagedHead(thread) => AttemptError::Fatal(damaged().on_thread(thread.as_str())),
            Self::Other(error) => AttemptError::Fatal(error),
        }
    }
}

fn of_driver(label: &ServerLabel, cause: &DriverError) -> AttemptError {
    // The whole error would add the server's reply, which can hold a document.
    let error = |advice| label.error(advice, &cause.kind);
    let give_up = |advice| AttemptError::Fatal(error(advice));
    let interrupted = || AttemptError::Ambiguous(error("was interrupted; check the server"));
    match (&*cause.kind, code(cause)) {
        (DriverKind::Authentication { .. }, _) => {
            give_up("refused the login; check the user, the password and `authSource` in the URL")
        }
        (DriverKind::ServerSelection { message, .. }, _)
            if message.contains("peer certificate") =>
        {
            give_up("cannot be reached over TLS; check the host's name, and `tlsCAFile` in the URL")
        }
        (DriverKind::ServerSelection { .. } | DriverKind::DnsResolve { .. }, _) => {
            AttemptError::Transient(error(
                "cannot be reached; check the URL, that it is running, and whether it needs TLS",
            ))
        }
        (DriverKind::Io(_) | DriverKind::ConnectionPoolCleared { .. }, _) => {
            AttemptError::Ambiguous(error("broke the connection; check the server"))
        }
        (_, Some(UNAUTHORIZED)) => {
            give_up("refused a command; log in as a user with the role `readWrite`")
        }
        (_, Some(OUT_OF_DISK_SPACE)) => give_up("is full; make room on its disk"),
        // The server itself repeats an upsert that raced for an `_id`, so another index is at
        // fault.
        (_, Some(DUPLICATE_KEY)) => give_up("has a unique index that is not ours; drop it"),
        (_, Some(code)) if TRANSIENT_CODES.contains(&code) => interrupted(),
        _ if cause.contains_label("RetryableWriteError") => interrupted(),
        _ if cause.contains_label("RetryableError") => interrupted(),
        _ => give_up("refused a command"),
    }
}

fn code(cause: &DriverError) -> Option<i32> {
    match &*cause.kind {
        DriverKind::Command(error) => Some(error.code),
        DriverKind::Write(WriteFailure::WriteError(error)) => Some(error.code),
        DriverKind::Write(WriteFailure::WriteConcernError(error)) => Some(error.code),
        DriverKind::InsertMany(error) => match error.write_errors.iter().flatten().next() {
            Some(first) => Some(first.code),
            None => Some(error.write_concern_error.as_ref()?.code),
        },
        _ => None,
    }
}

/// Whether the collection is missing, or is not for this user.
pub(super) fn is_missing_collection(cause: &DriverError) -> bool {
    matches!(code(cause), Some(NAMESPACE_NOT_FOUND | UNAUTHORIZED))
}

/// Turns a duplicate key error into `None`. An upsert fails that way when the document with its id
/// exists but does not fit its filter.
pub(super) fn unless_duplicate<T>(
    result: Result<T, DriverError>,
) -> Result<Option<T>, DriverError> {
    match result {
        Err(cause) if code(&cause) == Some(DUPLICATE_KEY) => Ok(None),
        result => result.map(Some),
    }
}
