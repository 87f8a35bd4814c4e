//! The boxed future that keeps generic code thin.
//!
//! rustc compiles the body of an `async fn` in each crate that awaits it, with all that it awaits in
//! turn. So a function that generic code calls returns a [`BoxFuture`], and is compiled only here.

use std::pin::Pin;

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
