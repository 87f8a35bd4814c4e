//! The user's callback for a bearer token that expires.

use std::{
    error::Error, fmt, future::poll_fn, panic::AssertUnwindSafe, pin::pin, sync::Arc, task::Poll,
    time::Duration,
};

use tokio::time::timeout;

use super::{future::BoxFuture, panic::catch, remote::with_causes};

type Answer = Result<String, Box<dyn Error + Send + Sync>>;
type Callback = dyn Fn() -> BoxFuture<'static, Answer> + Send + Sync;

/// The assertion keeps the builders that hold one unwind safe.
pub(crate) struct TokenCallback(AssertUnwindSafe<Arc<Callback>>);

impl TokenCallback {
    pub(crate) fn new<F>(callback: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        let boxed: Arc<Callback> = Arc::new(move || Box::pin(callback()));
        Self(AssertUnwindSafe(boxed))
    }

    /// The token, without the line break that one read from a file has. The error is the rest of a
    /// sentence that starts with the callback's name.
    pub(crate) async fn ask(&self, limit: Duration) -> Result<String, String> {
        // A panic could end a task that other calls need too.
        let mut asking = pin!(async { (self.0.0)().await });
        let caught = poll_fn(|cx| {
            catch("it", || asking.as_mut().poll(cx))
                .unwrap_or_else(|panic| Poll::Ready(Err(panic.into())))
        });
        let token = match timeout(limit, caught).await {
            Ok(Ok(token)) => token.trim().to_owned(),
            Ok(Err(cause)) => return Err(format!("failed: {}", with_causes(&*cause))),
            Err(_) => return Err(format!("gave no token within {limit:?}")),
        };
        if token.is_empty() {
            return Err("gave an empty token".into());
        }
        if token.contains(char::is_control) {
            return Err("gave a token with a line break or another control character".into());
        }
        Ok(token)
    }
}

impl Clone for TokenCallback {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.0.clone()))
    }
}

impl fmt::Debug for TokenCallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TokenCallback")
    }
}
