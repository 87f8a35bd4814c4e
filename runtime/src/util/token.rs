//! The user's callback for a bearer token that expires.

use std::{error::Error, fmt, panic::AssertUnwindSafe, sync::Arc};

use super::future::BoxFuture;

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

    /// The token, without the line break that one read from a file has.
    pub(crate) async fn ask(&self) -> Answer {
        let token = (self.0.0)().await?;
        Ok(token.trim().to_owned())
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
