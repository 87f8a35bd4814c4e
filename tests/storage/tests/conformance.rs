//! Every backend passes the public suites.

use stategraph::conformance::check_store;

use crate::rig::{Backend, on_backends};

on_backends!(all, pgbouncer => the_store_conforms);

async fn the_store_conforms(backend: Backend) {
    let site = backend.site();
    check_store(site.open().await).await.unwrap();
}
