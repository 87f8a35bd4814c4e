//! Why the command ends early, and with which status.

use std::io;

use crate::error::{Error, ErrorKind};

/// The exit status. The help lists these numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    NotFound = 3,
    Refused = 4,
    NotConfirmed = 5,
}

pub(super) type CliResult<T = ()> = Result<T, CliError>;

pub(super) struct CliError {
    pub(super) exit: Exit,
    pub(super) message: String,
}

impl CliError {
    pub(super) fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self {
            exit,
            message: message.into(),
        }
    }

    /// For an error in writing the output. A reader that closes the pipe, as `head` does, ends the
    /// command with success.
    pub(super) fn of_output(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::BrokenPipe => Self::new(Exit::Done, ""),
            _ => Self::new(Exit::Failed, format!("cannot write the output: {cause}")),
        }
    }
}

impl From<Error> for CliError {
    fn from(error: Error) -> Self {
        let (exit, hint) = match error.kind() {
            ErrorKind::UnknownThread | ErrorKind::UnknownCheckpoint | ErrorKind::UnknownRun => {
                (Exit::NotFound, "")
            }
            ErrorKind::Busy | ErrorKind::TakenOver => (Exit::Refused, ""),
            ErrorKind::ThreadExists => (Exit::Refused, " (--as, --overwrite)"),
            ErrorKind::InvalidDatabase | ErrorKind::InvalidOption => (Exit::Usage, ""),
            ErrorKind::InvalidEncryptionKey => (Exit::Usage, " (in STATEGRAPH_KEY)"),
            ErrorKind::MissingEncryptionKey => (
                Exit::Failed,
                " (this command takes keys from STATEGRAPH_KEY)",
            ),
            ErrorKind::NotEncrypted => (Exit::Failed, " (for this command, unset STATEGRAPH_KEY)"),
            _ => (Exit::Failed, ""),
        };
        Self::new(exit, format!("{error}{hint}"))
    }
}
