//! The boxed future that keeps generic code thin, and the cheapest way to yield.
//!
//! rustc compiles the body of an `async fn` in each crate that awaits it, with all that it awaits in
//! turn. So a function that generic code calls returns a [`BoxFuture`], and is compiled only here.

use std::{future::poll_fn, mem, pin::Pin, task::Poll};

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Returns `Pending` once. Tokio's `yield_now` would also put off the wake-up.
pub(crate) async fn yield_once() {
    let mut has_yielded = false;
    poll_fn(|cx| {
        if mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
