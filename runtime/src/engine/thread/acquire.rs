//! Waits until a thread is free for a call, and prepares that call from it.

use std::time::Duration;

use tokio::time::sleep;

use super::{
    Threads,
    busy::{BusyWait, shutting_down},
    prepare::Prepared,
    reservation::Reservation,
    untyped::Request,
};
use crate::{
    engine::call::CallSettings,
    error::{Error, ErrorKind},
    storage::{
        checkpoint::{Head, Internal, Status, ThreadId},
        log::{claim, stops::read_stop},
        record::mark::StopReason,
    },
};

/// How long a dropped call has to take back a pause that it stored and could not return. That takes
/// two commits: the repeat of the pause's own, and the next.
const TIME_TO_TAKE_BACK: Duration = Duration::from_millis(200);

/// What one look at a thread's head came to.
#[allow(clippy::large_enum_variant, reason = "it is unpacked at once")]
enum Availability {
    /// The thread is free, or the call takes it from the running call with this epoch.
    Prepared(Prepared, Option<u64>),
    /// The call with this epoch holds the thread.
    Held(u64),
}

impl Threads {
    /// Polls the head until no live runner holds the thread, and then prepares the call from it.
    pub(super) async fn prepare_when_free(
        &self,
        request: &Request<'_>,
        wait: &mut BusyWait,
    ) -> Result<Prepared, Error> {
        let thread = request.thread;
        // `rival` is set only if this call has tried to take the thread over, and lost because the
        // running call committed a step while this one loaded the thread. That might happen every
        // time, so the rival's claim is ended first. This is not done on the first try, because a
        // call whose input is refused must leave the rival alone.
        if let Some(epoch) = wait.rival.take() {
            Box::pin(claim::abandon(&*self.catalog.db, thread, epoch)).await?;
            wait.has_stopped_rival = true;
        }
        loop {
            let look = |head| self.prepare_if_free(request, head, wait);
            match Box::pin(self.read(thread, look)).await? {
                Availability::Prepared(call, rival) => {
                    wait.rival = rival;
                    return Ok(call);
                }
                Availability::Held(epoch) => wait.for_next_poll(epoch).await?,
            }
        }
    }

    async fn prepare_if_free(
        &self,
        request: &Request<'_>,
        head: Option<Head>,
        wait: &BusyWait,
    ) -> Result<Availability, Error> {
        let thread = request.thread;
        let running = head.filter(|head| head.status == Status::Running);
        let rival = running.map(|head| head.version.epoch);
        if let Some(epoch) = rival
            && !wait.takes_over()
        {
            return Ok(Availability::Held(epoch));
        }
        if let Some(head) = head
            && request.intent.is_input
            && !wait.takes_over()
            && self.awaits_recovery(thread, head, request.settings).await?
        {
            return Ok(Availability::Held(head.version.epoch));
        }
        if let Some(head) = head
            && request.intent.passes_pause
        {
            self.let_pause_settle(thread, head).await?;
        }
        let prepare = |head| self.prepare(request, head, wait.has_stopped_rival);
        let Some(free) = head else {
            return Ok(Availability::Prepared(prepare(None).await?, None));
        };
        if !wait.is_overtaken() {
            match prepare(head).await? {
                Prepared::EndsSleep(_) => {}
                prepared => return Ok(Availability::Prepared(prepared, rival)),
            }
        }

        let reserve = Reservation::take(self.catalog.clone(), thread.clone(), free, self.lease);
        let Some(mut reservation) = reserve.await? else {
            return Ok(match wait.is_overtaken() {
                true => Availability::Held(free.version.epoch),
                false => Availability::Prepared(Prepared::Again, None),
            });
        };
        let prepared = loop {
            let standing = match prepare(Some(reservation.head)).await {
                Ok(Prepared::EndsSleep(standing)) => standing,
                other => break other,
            };
            match Box::pin(reservation.end_sleep(&standing)).await {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::TakenOver => break Ok(Prepared::Again),
                Err(error) => break Err(error),
            }
        };
        match prepared {
            Ok(Prepared::Call(mut call)) => {
                call.reservation = Some(reservation);
                Ok(Availability::Prepared(Prepared::Call(call), None))
            }
            other => {
                reservation.give_back().await;
                Ok(Availability::Prepared(other?, None))
            }
        }
    }

    /// Waits if `head` holds a pause at a breakpoint that another app has only just stored.
    ///
    /// That app's caller may have left while the commit was on its way. The pause is then taken
    /// back meanwhile, so this call's claim on `head` fails, and it looks at the thread again.
    async fn let_pause_settle(&self, thread: &ThreadId, head: Head) -> Result<(), Error> {
        // `Memory` commits without waiting, and a hot thread was returned or shown by this app.
        if !head.status.is_paused()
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
    async fn awaits_recovery(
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
}
