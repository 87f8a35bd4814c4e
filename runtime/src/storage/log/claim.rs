//! Ends a claim without its runner's records: for a call that could not store them, or one that is
//! taken over.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use crate::{
    error::Error,
    storage::checkpoint::{Checkpointer, Commit, Committed, Head, Status, ThreadId},
    util::backoff::Backoff,
};

const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(10), Duration::from_secs(1));

/// A call's hold on a thread, as others can name it.
#[derive(Clone)]
pub(super) struct Claim {
    pub(super) thread: ThreadId,
    pub(super) epoch: u64,
    /// Whether to end it even if its release was stored. That is for a release which reported a
    /// breakpoint, and whose caller got an error in place of the pause.
    pub(super) undoes_release: bool,
}

/// Ends the claim with this `epoch` as a crash would. Its call can then store nothing more.
pub(crate) async fn abandon(
    checkpointer: &dyn Checkpointer,
    thread: &ThreadId,
    epoch: u64,
) -> Result<(), Error> {
    let claim = Claim {
        thread: thread.clone(),
        epoch,
        undoes_release: false,
    };
    end(checkpointer, &claim, Status::Abandoned).await
}

/// Leaves the thread as `status` if `claim` still holds it. The epoch changes, so a commit of that
/// call which is still on its way to the checkpointer is refused there.
pub(super) async fn end(
    checkpointer: &dyn Checkpointer,
    claim: &Claim,
    status: Status,
) -> Result<(), Error> {
    let thread = &claim.thread;
    let is_held = |head: &Head| {
        head.version.epoch == claim.epoch && (head.status.is_claimed() || claim.undoes_release)
    };
    while let Some(head) = checkpointer.head(thread).await?.filter(is_held) {
        let commit = Commit::after(thread, Some(head), Vec::new());
        if checkpointer.commit(&commit.leaving(status)).await? == Committed::Stored {
            break;
        }
    }
    Ok(())
}

/// Ends the claim of a failed call. If the checkpointer is down, that goes on in the background
/// until the lease has run out anyway, so that the thread is free soon after the checkpointer is
/// back.
pub(super) async fn give_up(checkpointer: &Arc<dyn Checkpointer>, claim: Claim, lease: Duration) {
    if end(&**checkpointer, &claim, Status::Failed).await.is_err() {
        // The reference is weak, so that the checkpointer can close as soon as its app is dropped.
        tokio::spawn(keep_trying(Arc::downgrade(checkpointer), claim, lease));
    }
}

async fn keep_trying(checkpointer: Weak<dyn Checkpointer>, claim: Claim, lease: Duration) {
    let began = Instant::now();
    let mut retries = 0;
    while began.elapsed() < lease {
        sleep(BACKOFF.delay(retries)).await;
        let Some(checkpointer) = checkpointer.upgrade() else {
            return;
        };
        if end(&*checkpointer, &claim, Status::Failed).await.is_ok() {
            return;
        }
        retries += 1;
    }
}
