//! Reads a log again if it was replaced during the read, as by pruning. Such a log looks damaged.

use crate::{
    error::Error,
    storage::checkpoint::{Checkpointer, Head, ThreadId},
};

/// Calls `read` with the thread's head, and again with the new head if it failed on a replaced log.
pub(crate) async fn retry_if_replaced<T, F>(
    db: &dyn Checkpointer,
    thread: &ThreadId,
    read: impl Fn(Option<Head>) -> F,
) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let head = db.head(thread).await?;
    retry_if_replaced_from(db, thread, head, read).await
}

/// The same, beginning with a `head` that has been read already.
pub(crate) async fn retry_if_replaced_from<T, F>(
    db: &dyn Checkpointer,
    thread: &ThreadId,
    mut head: Option<Head>,
    read: impl Fn(Option<Head>) -> F,
) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    loop {
        let error = match read(head).await {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        let incarnation = |head: Option<Head>| head.map(|head| head.version.incarnation);
        let now = db.head(thread).await?;
        if incarnation(now) == incarnation(head) {
            return Err(error);
        }
        head = now;
    }
}
