//! What an import has done, and what it could not do.

use std::{collections::HashMap, fmt};

use crate::error::{Error, ErrorKind};

/// The counts of an import, of threads or of items. In a dry run they say what would happen.
#[derive(Clone, Debug, Default)]
#[must_use = "some threads or items may have failed; look at `problems()`"]
pub struct ImportReport {
    pub(super) total: usize,
    pub(super) passed_over: usize,
    imported: usize,
    skipped: usize,
    failed: usize,
    problems: Vec<Problem>,
}

/// Why a thread or an item was not imported. A thread has one for each field that does not fit.
#[derive(Clone, Debug)]
pub struct Problem {
    pub(super) subject: String,
    pub(super) field: Option<String>,
    pub(super) error: Error,
}

pub(super) enum Outcome {
    Imported,
    Skipped,
    Failed(Vec<Problem>),
}

/// The error for data that cannot be imported as it is.
pub(super) fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidImport, message)
}

pub(super) fn damaged(what: impl fmt::Display) -> Error {
    refusal(format!("its data is damaged: {what}"))
}

impl ImportReport {
    pub(super) fn count(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Imported => self.imported += 1,
            Outcome::Skipped => self.skipped += 1,
            Outcome::Failed(problems) => {
                self.failed += 1;
                self.problems.extend(problems);
            }
        }
    }

    /// How many the source had when the import began, chosen or not.
    pub fn total(&self) -> usize {
        self.total
    }

    /// How many of those have been looked at so far.
    pub fn visited(&self) -> usize {
        self.passed_over + self.imported + self.skipped + self.failed
    }

    /// How many were stored.
    pub fn imported(&self) -> usize {
        self.imported
    }

    /// How many were here already, from an earlier import.
    pub fn skipped(&self) -> usize {
        self.skipped
    }

    /// How many were not imported. Nothing of them was stored.
    pub fn failed(&self) -> usize {
        self.failed
    }

    /// Why those failed.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }
}

/// The counts, and a line for each cause, with the first thread or item that it concerns.
impl fmt::Display for ImportReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            imported,
            skipped,
            failed,
            ..
        } = self;
        write!(f, "{imported} imported, {skipped} skipped, {failed} failed")?;
        let cause = |problem: &Problem| (problem.field.clone(), problem.error.to_string());
        let mut counts = HashMap::<_, usize>::new();
        for problem in &self.problems {
            *counts.entry(cause(problem)).or_default() += 1;
        }
        for problem in &self.problems {
            match counts.remove(&cause(problem)) {
                None => {}
                Some(1) => write!(f, "\n{problem}")?,
                Some(count) => write!(f, "\n{problem} (and {} more)", count - 1)?,
            }
        }
        Ok(())
    }
}

impl Problem {
    pub(super) fn of(subject: impl Into<String>, error: Error) -> Self {
        Self {
            subject: subject.into(),
            field: None,
            error,
        }
    }

    /// The thread's id in the source, or an item's namespace and key as `users.ada/profile`.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// LangGraph's name of the field, if the problem is one field's.
    pub fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }

    /// The cause. [`ErrorKind::InvalidImport`] is data that does not fit, is damaged or is of a
    /// kind that cannot be read. [`ErrorKind::ThreadExists`] is a thread that must not be
    /// overwritten, and [`ErrorKind::Busy`] one that changed while it was imported.
    pub fn error(&self) -> &Error {
        &self.error
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.subject)?;
        if let Some(field) = &self.field {
            write!(f, ", field {field:?}")?;
        }
        write!(f, ": {}", self.error)
    }
}
