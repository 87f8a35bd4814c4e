//! Collects what a future logs.

use std::{
    io::{Read, Seek},
    sync::{Arc, LazyLock},
};

use tracing::{Dispatch, Level, instrument::WithSubscriber, subscriber::NoSubscriber};

/// The output of `work`, and a line for each warning.
pub async fn warned<T>(work: impl Future<Output = T>) -> (T, String) {
    logged(Level::WARN, work).await
}

/// The output of `work`, and a line for each event of at least this level.
pub async fn logged<T>(level: Level, work: impl Future<Output = T>) -> (T, String) {
    // With a lone subscriber, tracing would ask the thread of some other test whether an event is
    // ever wanted.
    static SECOND: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(NoSubscriber::new()));
    LazyLock::force(&SECOND);

    let mut file = Arc::new(tempfile::tempfile().unwrap());
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(file.clone())
        .finish();
    let output = work.with_subscriber(subscriber).await;
    let mut lines = String::new();
    file.rewind().unwrap();
    file.read_to_string(&mut lines).unwrap();
    (output, lines)
}
