//! Tells an app's dispatcher, if it has one, that something is due on a thread.

use std::time::Duration;

use tokio::time::timeout;

use super::Catalog;
use crate::{error::Error, storage::checkpoint::ThreadId, util::future::BoxFuture};

/// How long a caller waits for its post. One that takes longer goes on in the background.
const PATIENCE: Duration = Duration::from_secs(1);

impl Catalog {
    /// The post itself, if the app has a dispatcher.
    pub(crate) fn posting(
        &self,
        thread: &ThreadId,
    ) -> Option<BoxFuture<'static, Result<(), Error>>> {
        let post = self.post.as_ref()?;
        Some(post(self.app_name().to_owned(), thread.clone()))
    }

    /// What is due is stored already, and the workers' lookout finds it. So a post that fails only
    /// delays it, and is no error of the caller's.
    pub(crate) async fn post(&self, thread: &ThreadId) {
        let Some(posting) = self.posting(thread) else {
            return;
        };
        let thread = thread.clone();
        let task = tokio::spawn(async move {
            if let Err(error) = posting.await {
                tracing::warn!(
                    target: "stategraph",
                    thread = thread.as_str(),
                    "the dispatcher was not told of this thread, and a worker will tell it later: \
                     {error:#}"
                );
            }
        });
        _ = Box::pin(timeout(PATIENCE, task)).await;
    }
}
