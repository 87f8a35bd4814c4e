//! Waiting for a thread that another call holds.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::queue::QueueTicket;
use crate::{
    engine::call::CallSettings,
    error::{Error, ErrorKind},
    util::backoff::Backoff,
};

/// What a call does if another is running on its thread.
///
/// The waiting calls of one app run in the order of their arrival. If they follow each other
/// without a gap, the app pauses now and then so that a call in another process gets its turn. It
/// does so once at least two calls and half a second have passed, for a twentieth of that time and
/// at most 250 milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WhenBusy {
    /// Waits for its turn, and fails with [`ErrorKind::Busy`] after this long. The default is a
    /// minute. A queued run waits as long as it takes.
    Wait(Duration),
    /// Fails with [`ErrorKind::Busy`] at once.
    Refuse,
    /// Takes the thread. The other call can store nothing more, and fails with
    /// [`ErrorKind::TakenOver`]. A queued run [cancels](crate::QueuedRun::cancel) those ahead of it.
    ///
    /// It needs a gap of about one round trip between two of the other call's writes. A call whose
    /// nodes never wait may finish first.
    TakeOver,
    /// Only for a [queued](crate::ThreadRun::enqueue) run: [rolls back](crate::QueuedRun::roll_back)
    /// the runs ahead of it. Any other call fails with [`ErrorKind::InvalidOption`].
    RollBack,
}

impl Default for WhenBusy {
    fn default() -> Self {
        Self::Wait(Duration::from_secs(60))
    }
}

/// The pauses between looks at a thread that another process holds.
const POLLING: Backoff = Backoff::doubling(Duration::from_millis(2), Duration::from_millis(100));

/// Those of a call that another has overtaken. They fit well within a rival's pause between turns.
const QUICK_POLLING: Backoff =
    Backoff::doubling(Duration::from_millis(2), Duration::from_millis(8));

/// One call's wait for its thread, across all its tries to claim it.
pub(super) struct BusyWait {
    when_busy: WhenBusy,
    began: Instant,
    polls: u32,
    /// The epoch of the running call that this one last tried to take the thread from.
    pub(super) rival: Option<u64>,
    /// Whether this call has ended another's claim, or set out to.
    pub(super) has_stopped_rival: bool,
    /// The epoch of the call that held the thread at the last look.
    holder: Option<u64>,
    /// Whether another call has got the thread while this one waited for it.
    is_overtaken: bool,
}

impl BusyWait {
    pub(super) fn new(when_busy: WhenBusy) -> Result<Self, Error> {
        if when_busy == WhenBusy::RollBack {
            let message = "`WhenBusy::RollBack` is for queued runs; `enqueue` this call, or use \
                           `WhenBusy::TakeOver`";
            return Err(Error::new(ErrorKind::InvalidOption, message));
        }
        Ok(Self {
            when_busy,
            began: Instant::now(),
            polls: 0,
            rival: None,
            has_stopped_rival: false,
            holder: None,
            is_overtaken: false,
        })
    }

    pub(super) fn takes_over(&self) -> bool {
        self.when_busy == WhenBusy::TakeOver
    }

    pub(super) fn is_overtaken(&self) -> bool {
        self.is_overtaken
    }

    /// Notes that another call claimed the thread while this one loaded it.
    pub(super) fn note_lost_race(&mut self) {
        self.is_overtaken = matches!(self.when_busy, WhenBusy::Wait(_));
    }

    fn time_left(&self) -> Duration {
        match self.when_busy {
            WhenBusy::Wait(limit) => limit.saturating_sub(self.began.elapsed()),
            WhenBusy::Refuse | WhenBusy::TakeOver | WhenBusy::RollBack => Duration::ZERO,
        }
    }

    /// Waits behind this app's other calls on the thread. A call that will not wait goes on at once
    /// to ask the checkpointer, which alone knows whether the thread is still held. Says whether
    /// it waited for a call.
    pub(super) async fn for_own_calls(&self, ticket: &mut QueueTicket) -> Result<bool, Error> {
        let is_at_front = ticket.try_front();
        if !matches!(self.when_busy, WhenBusy::Wait(_)) {
            return Ok(false);
        }
        if !is_at_front {
            timeout(self.time_left(), ticket.wait_for_front())
                .await
                .map_err(|_| busy())?;
        }
        if let Some(pause) = ticket.pause_for_others() {
            sleep(pause.min(self.time_left())).await;
        }
        Ok(!is_at_front)
    }

    /// Sleeps until the next look at the head of the thread, which the call with the epoch `holder`
    /// has. It fails if the time is up.
    pub(super) async fn for_next_poll(&mut self, holder: u64) -> Result<(), Error> {
        let earlier = self.holder.replace(holder);
        self.is_overtaken |= earlier.is_some_and(|earlier| earlier != holder);
        self.pause().await
    }

    /// Sleeps until it is time to look again, or fails if the call may wait no longer.
    pub(super) async fn pause(&mut self) -> Result<(), Error> {
        let left = self.time_left();
        if left.is_zero() {
            return Err(busy());
        }
        let polling = if self.is_overtaken {
            QUICK_POLLING
        } else {
            POLLING
        };
        sleep(polling.delay(self.polls).min(left)).await;
        self.polls = self.polls.saturating_add(1);
        Ok(())
    }
}

pub(super) fn busy() -> Error {
    Error::new(
        ErrorKind::Busy,
        "another call is running on it; try again later, or choose what to do with `when_busy`",
    )
}

/// The error of a call that is cancelled before its claim, which tells the caller to send it again.
/// In a shutdown, only a call that was stored and handed over fails as cancelled.
pub(super) fn cancelled_before_claim(settings: &CallSettings) -> Error {
    if settings.is_cancelled_for_hand_over() {
        return shutting_down();
    }
    let message = "the call was cancelled before it began, so nothing of it was stored";
    Error::new(ErrorKind::Cancelled, message)
}

pub(super) fn shutting_down() -> Error {
    let message =
        "this worker is shutting down, and stored nothing of the call; send it to another worker";
    Error::new(ErrorKind::Busy, message)
}
