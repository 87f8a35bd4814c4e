//! Connections, logins and URLs. Most of it concerns only PostgreSQL and MySQL.

pub mod admin;
mod connections;
mod mysql;
mod opening;
mod passwords;
mod pasted;
mod pooler;
mod postgres;
mod runtimes;
mod tls;
mod vector_index;

use std::{error::Error as _, fmt::Debug};

use stategraph::{Database, Error, ErrorKind, store::StoreHandle};

/// Checks the error's kind and advice, and returns all that it can show.
#[track_caller]
fn refusal(result: Result<impl Debug, Error>, kind: ErrorKind, advice: &str) -> String {
    let error = result.expect_err(advice);
    let shown = format!("{error} | {error:?} | {:?}", error.source());
    assert!(
        error.kind() == kind && error.to_string().contains(advice),
        "no {kind:?} with {advice:?}: {shown}"
    );
    shown
}

async fn assert_works(database: Database) {
    let store = StoreHandle::new(database);
    let number = fastrand::u64(..);
    store
        .put(["works"], number.to_string(), number)
        .await
        .unwrap();
    assert_eq!(
        store.get(["works"], number.to_string()).await.unwrap(),
        Some(number)
    );
}

/// The part of a URL between `://` and `@`.
fn login(url: &str) -> &str {
    url.split_once("://").unwrap().1.split_once('@').unwrap().0
}

/// Its host and port.
fn address(url: &str) -> &str {
    url.split(['@', '/']).nth(3).unwrap()
}
