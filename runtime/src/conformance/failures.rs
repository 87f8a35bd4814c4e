//! What a suite found.

use std::{error::Error as StdError, fmt};

use crate::error::Error;

/// The cases that a backend failed, each with the reason.
#[derive(Clone)]
pub struct Failures(Vec<(&'static str, String)>);

impl Failures {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    /// The names of the cases.
    pub fn cases(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(case, _)| *case)
    }

    /// Runs `case` as a task, so that a failed assertion ends only that case.
    pub(super) async fn run(
        &mut self,
        name: &'static str,
        case: impl Future<Output = Result<(), Error>> + Send + 'static,
    ) {
        match tokio::spawn(case).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => self.0.push((name, format!("{error:?}"))),
            Err(panic) => self.0.push((name, panic.to_string())),
        }
    }

    pub(super) fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the backend does not conform")?;
        self.0.iter().try_for_each(|(case, reason)| write!(f, "\n- {case}: {reason}"))
    }
}

/// Reads as a list, because `unwrap` prints it this way.
impl fmt::Debug for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for Failures {}
