//! A timeout that makes no timer for work which never waits.

use std::{future::poll_fn, pin::Pin, task::Poll, time::Duration};

use tokio::time::{Instant, timeout};

/// Returns `None` if `work` has not ended within `limit`.
#[inline]
pub(crate) async fn lazy_timeout<F: Future>(
    limit: Duration,
    mut work: Pin<&mut F>,
) -> Option<F::Output> {
    let began = Instant::now();
    if let Poll::Ready(output) = poll_fn(|cx| Poll::Ready(work.as_mut().poll(cx))).await {
        return Some(output);
    }
    let left = limit.saturating_sub(began.elapsed());
    Box::pin(timeout(left, work)).await.ok()
}
