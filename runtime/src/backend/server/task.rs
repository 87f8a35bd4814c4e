//! Runs each operation on a server as a task of [our own runtime](crate::util::background).
//!
//! Connections and timers then live on that runtime too. So a caller that stops polling holds no
//! connection, and it does not matter whether the caller's runtime is blocked, paused or gone.

use std::sync::Arc;

use tokio::task::AbortHandle;

use crate::{
    error::Error,
    util::{background, future::BoxFuture, spans::spawn},
};

/// Runs `work` to its end whether or not the caller polls. Dropping the future aborts it.
///
/// `work` is boxed because the drivers' futures nest so deeply that they would pass rustc's depth
/// limit in the caller's crate. `.ci/deep-calls` checks that they stay out of it.
pub(crate) async fn in_background<T: Send + 'static>(
    work: BoxFuture<'static, Result<T, Error>>,
) -> Result<T, Error> {
    let runtime = background::runtime()?;
    let task = spawn!(runtime, work);
    let _guard = AbortOnDrop(task.abort_handle());
    // Only the guard aborts the task, so an error here is a panic.
    task.await
        .map_err(|panic| Error::storage("a database operation failed unexpectedly", panic))?
}

/// Runs one operation of a backend in the background, on a copy of its request.
pub(crate) async fn forward<Backend, Request, T>(
    backend: &Arc<Backend>,
    request: &Request,
    operation: for<'a> fn(&'a Backend, &'a Request) -> BoxFuture<'a, Result<T, Error>>,
) -> Result<T, Error>
where
    Backend: Send + Sync + 'static,
    Request: Clone + Send + Sync + 'static,
    T: Send + 'static,
{
    let backend = backend.clone();
    let request = request.clone();
    in_background(Box::pin(async move { operation(&backend, &request).await })).await
}

struct AbortOnDrop(AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Implements `Checkpointer` and `Store` for a public type whose field `backend` is an `Arc` of
/// something that implements both.
macro_rules! forward_to_backend {
    ($public:ty) => {
        const _: () = {
            use $crate::{
                backend::server::forward,
                error::Error,
                storage::{
                    checkpoint::{
                        Checkpointer, Commit, Committed, Delete, Head, Internal, List, Read,
                        Record, Renew, Replace, ThreadId,
                        rows::{FindRows, FoundRow, WriteRow},
                    },
                    store::{Entry, Nearest, Remove, Scan, SetTtl, Store, Swap, Write},
                },
            };

            #[async_trait::async_trait]
            impl Checkpointer for $public {
                async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
                    forward(&self.backend, thread, |db, thread| db.head(thread)).await
                }

                async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
                    forward(&self.backend, read, |db, read| db.read(read)).await
                }

                async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
                    forward(&self.backend, commit, |db, commit| db.commit(commit)).await
                }

                async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
                    forward(&self.backend, replace, |db, replace| db.replace(replace)).await
                }

                async fn renew(&self, renew: &Renew) -> Result<bool, Error> {
                    forward(&self.backend, renew, |db, renew| db.renew(renew)).await
                }

                async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
                    forward(&self.backend, list, |db, list| db.list(list)).await
                }

                async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
                    forward(&self.backend, delete, |db, delete| db.delete(delete)).await
                }

                async fn write_row(&self, write: &WriteRow) -> Result<Committed, Error> {
                    forward(&self.backend, write, |db, write| db.write_row(write)).await
                }

                async fn find_rows(&self, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
                    forward(&self.backend, find, |db, find| db.find_rows(find)).await
                }

                fn is_built_in(&self, _: Internal) -> bool {
                    true
                }
            }

            #[async_trait::async_trait]
            impl Store for $public {
                async fn write(&self, write: &Write) -> Result<(), Error> {
                    forward(&self.backend, write, |db, write| db.write(write)).await
                }

                async fn swap(&self, swap: &Swap) -> Result<bool, Error> {
                    forward(&self.backend, swap, |db, swap| db.swap(swap)).await
                }

                async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, Error> {
                    forward(&self.backend, scan, |db, scan| db.scan(scan)).await
                }

                async fn remove(&self, remove: &Remove) -> Result<u64, Error> {
                    forward(&self.backend, remove, |db, remove| db.remove(remove)).await
                }

                async fn set_ttl(&self, set: &SetTtl) -> Result<bool, Error> {
                    forward(&self.backend, set, |db, set| db.set_ttl(set)).await
                }

                async fn sweep(&self) -> Result<(), Error> {
                    forward(&self.backend, &(), |db, ()| db.sweep()).await
                }

                async fn nearest(&self, nearest: &Nearest) -> Result<Option<Vec<Entry>>, Error> {
                    forward(&self.backend, nearest, |db, nearest| db.nearest(nearest)).await
                }
            }
        };
    };
}
pub(crate) use forward_to_backend;

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::sync::oneshot;

    use super::in_background;
    use crate::error::ErrorKind;

    #[tokio::test]
    async fn a_panic_is_an_error_and_later_work_still_runs() {
        let result = in_background::<()>(Box::pin(async { panic!("no such column") })).await;
        let error = result.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Storage);
        assert!(error.to_string().contains("no such column"), "{error}");
        assert_eq!(in_background(Box::pin(async { Ok(1) })).await.unwrap(), 1);
    }

    #[tokio::test]
    async fn dropping_the_caller_drops_the_work() {
        let (begin, begun) = oneshot::channel();
        let (held, released) = oneshot::channel::<()>();
        let call = in_background::<()>(Box::pin(async move {
            let _held = held;
            begin.send(()).unwrap();
            pending().await
        }));
        tokio::select! {
            result = call => panic!("the work ended with {result:?}"),
            _ = begun => {}
        }
        released.await.unwrap_err();
    }
}
