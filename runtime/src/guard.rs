//! Keeps a panic in users' code from unwinding through ours.

use std::{
    any::Any,
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::{Mutex, MutexGuard, PoisonError},
    task::Poll,
};

use crate::error::{Error, ErrorKind, NodeError};

/// Locks without poisoning: nothing that we guard is left half-changed by a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work`. `what` names it in the error, as in "its router".
#[inline]
pub(crate) fn catch<T>(what: &'static str, work: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| panicked(what, &*payload))
}

/// Makes a panic in a node's future that node's error.
#[inline]
pub(crate) fn catch_node<T, F>(mut node: Pin<&mut F>) -> impl Future<Output = Result<T, NodeError>>
where
    F: Future<Output = Result<T, NodeError>> + ?Sized,
{
    poll_fn(move |cx| {
        catch("it", || node.as_mut().poll(cx)).unwrap_or_else(|error| Poll::Ready(Err(NodeError::typed(error))))
    })
}

#[cold]
fn panicked(what: &str, payload: &(dyn Any + Send)) -> Error {
    let text = payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    Error::new(ErrorKind::Panic, format!("{what} panicked: {}", text.unwrap_or("(no message)")))
}
