//! What a call takes from the one before it: the breakpoints that were reported, a hand-over, and
//! the count of recoveries.

use std::time::Duration;

use tokio::time::sleep;

use super::{Threads, busy::shutting_down};
use crate::{
    engine::call::CallSettings,
    error::{Error, ErrorKind},
    state::GraphState,
    storage::{
        checkpoint::{Head, Internal, Status, ThreadId},
        log::stops::read_stop,
        record::{
            journal::Journal,
            mark::{GraphPath, ResumeMark, StopMark, StopReason},
        },
    },
};

/// How long a dropped call has to take back a pause that it stored and could not return. That takes
/// two commits: the repeat of the pause's own, and the next.
const TIME_TO_TAKE_BACK: Duration = Duration::from_millis(200);

/// Where a call stands among the recoveries that its thread is allowed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RecoveryTry {
    /// It is no recovery, or not the last.
    Ordinary,
    /// Earlier ones died here, and no other will follow.
    Last,
    /// The call claims the thread only to leave it failed.
    TooMany,
}

impl<S: GraphState> Threads<S> {
    /// Waits if `head` holds a pause at a breakpoint that another app has only just stored.
    ///
    /// That app's caller may have left while the commit was on its way. The pause is then taken
    /// back meanwhile, so this call's claim on `head` fails, and it looks at the thread again.
    pub(super) async fn let_pause_settle(
        &self,
        thread: &ThreadId,
        head: Head,
    ) -> Result<(), Error> {
        // `Memory` commits without waiting, and a hot thread was returned or shown by this app.
        if !is_paused(head.status)
            || self.catalog.db.is_memory(Internal)
            || self.hot.contains(thread, head.version)
        {
            return Ok(());
        }
        let age = head.updated_at.elapsed().unwrap_or_default();
        let Some(time_left) = TIME_TO_TAKE_BACK.checked_sub(age) else {
            return Ok(());
        };
        let stop = read_stop(&*self.catalog.db, thread, head).await?;
        if !stop.breakpoints.is_empty() {
            sleep(time_left).await;
        }
        Ok(())
    }

    /// Whether new input must wait, because it would drop the rest of a run that was handed over.
    /// That run has one lease in which to be recovered, so that no thread is blocked for good.
    pub(super) async fn awaits_recovery(
        &self,
        thread: &ThreadId,
        head: Head,
        settings: &CallSettings,
    ) -> Result<bool, Error> {
        if head.status != Status::Abandoned {
            return Ok(false);
        }
        if settings.is_handing_over() {
            return Err(shutting_down());
        }
        if head.updated_at.elapsed().unwrap_or_default() >= self.lease {
            return Ok(false);
        }
        let stop = read_stop(&*self.catalog.db, thread, head).await?;
        Ok(stop.reason == Some(StopReason::HandedOver))
    }

    pub(super) fn recovery_try(&self, recoveries: u32) -> RecoveryTry {
        if recoveries > self.max_recoveries {
            RecoveryTry::TooMany
        } else if recoveries == self.max_recoveries && recoveries > 1 {
            RecoveryTry::Last
        } else {
            RecoveryTry::Ordinary
        }
    }

    pub(super) fn too_many_recoveries(&self) -> Error {
        let message = format!(
            "its runner died, and so did {} recoveries in a row that stored nothing new, so a node \
             that is due may be killing its process; `resume` the thread once that is mended, or \
             raise `with_max_recoveries`",
            self.max_recoveries
        );
        Error::new(ErrorKind::RecoveryLimit, message)
    }
}

/// The mark with which a resume claims a thread in `status`, unless it would say nothing.
pub(super) fn resume_mark(journal: &Journal, status: Status) -> Option<ResumeMark> {
    let mut mark = ResumeMark {
        passed: reported_breakpoints(journal, status),
        ..ResumeMark::default()
    };
    if status == Status::Abandoned {
        mark.recoveries = journal.recoveries.saturating_add(1);
    }
    // An earlier failure must not pass for this call's, if this one fails to store its own.
    let hides_failure = status == Status::Failed && journal.stop.is_some();
    (!mark.passed.is_empty() || mark.recoveries > 0 || hides_failure).then_some(mark)
}

/// What a mark must hold for a call whose stored metadata is `own`, if the log says `earlier`.
pub(super) fn changed_metadata(earlier: Option<&str>, own: Option<&str>) -> Option<String> {
    const NONE: &str = "{}";
    let own = own.unwrap_or(NONE);
    (own != earlier.unwrap_or(NONE)).then(|| own.to_owned())
}

/// The graphs whose pause at a breakpoint is stored.
fn reported_breakpoints(journal: &Journal, status: Status) -> Vec<GraphPath> {
    if !is_paused(status) {
        return Vec::new();
    }
    match &journal.stop {
        Some(stop) => stop.breakpoints.clone(),
        // The first release stored a pause as its status alone, and a fork still does.
        None => journal.graphs_between_steps(),
    }
}

/// The mark that an update of an unfinished thread leaves, so that a resume passes a breakpoint
/// after the update only if a pause was reported at the checkpoint before it.
pub(super) fn stop_kept_by_update(journal: &Journal, status: Status) -> Option<StopMark> {
    let unmarked = StopMark::default();
    let stop = match &journal.stop {
        _ if !is_paused(status) => &unmarked,
        Some(stop) => stop,
        None => return None,
    };
    // The update replaces the begun step, with its questions and subgraphs.
    let passes = journal.is_passed
        || !stop.breakpoints.is_empty()
        || stop.reason == Some(StopReason::Question);
    Some(StopMark {
        reason: stop.reason,
        breakpoints: Vec::from_iter(passes.then(GraphPath::new)),
        ..StopMark::default()
    })
}

fn is_paused(status: Status) -> bool {
    matches!(status, Status::Paused | Status::Waiting)
}
