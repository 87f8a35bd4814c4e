//! The future behind a call, which is made when the call is first polled.
//!
//! Calls are futures themselves. Were they `IntoFuture`, rustc would report one that lacks its context as "not a
//! future" and leave out the advice of [`Supplies`](super::Supplies).

use std::task::{Context, Poll, ready};

use crate::{error::Error, future::BoxFuture};

pub(super) enum Progress<T> {
    NotStarted,
    Running(BoxFuture<'static, Result<T, Error>>),
    Finished,
}

impl<T> Progress<T> {
    /// A call that has finished stays pending.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<T, Error>> {
        let Self::Running(future) = self else { return Poll::Pending };
        let result = ready!(future.as_mut().poll(cx));
        *self = Self::Finished;
        Poll::Ready(result)
    }
}
