//! A thread's history for a page that follows it.

use std::{fmt, time::Duration};

use crate::{
    devtools::inspect::{self, reader::TimelineReader},
    error::Error,
    util::signal::{Listener, Topic},
};

/// What [the inspector](crate::Thread::inspect) shows of a thread, for a page that keeps up with
/// it, as that of `stategraph-server` does. [`JsonApp::timeline`](super::JsonApp::timeline) makes
/// one.
///
/// The readings are for [`SCRIPT`](Self::SCRIPT) of the same version. Neither their form nor what
/// the script exports stays the same from release to release.
pub struct Timeline {
    reader: TimelineReader,
    changes: Listener,
}

impl Timeline {
    /// The JavaScript module that draws readings. It ends with the list of what it exports.
    pub const SCRIPT: &str = inspect::SCRIPT;

    /// The style sheet for what the script draws.
    pub const STYLE: &str = inspect::STYLE;

    pub(super) fn new(reader: TimelineReader) -> Self {
        let changes = Listener::new(Topic::thread(reader.thread().as_str()));
        Self { reader, changes }
    }

    /// Leaves out the text of errors and the results of [`Ctx::once`](crate::Ctx::once), which can
    /// hold secrets.
    #[must_use]
    pub fn without_internals(mut self) -> Self {
        self.reader.hide_internals();
        self
    }

    /// One line of JSON: at first the whole thread, and from then on what has changed, or `None` if
    /// nothing has. A thread that does not exist has no steps.
    ///
    /// # Errors
    /// If the checkpointer fails, a record is damaged, or the thread is another app's.
    pub async fn read(&mut self) -> Result<Option<String>, Error> {
        let reading = self.reader.read().await;
        reading.map_err(|error| error.on_thread(self.reader.thread().as_str()))
    }

    /// Waits until this process has changed the thread or its runs, or for `limit`. Only a
    /// [`read`](Self::read) finds what other processes have done.
    pub async fn wait(&mut self, limit: Duration) {
        self.changes.wait(limit).await;
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Timeline")
            .field(self.reader.thread())
            .finish()
    }
}
