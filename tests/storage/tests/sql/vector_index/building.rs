//! How the index comes to be, and what `open` says when it cannot.

use std::time::Duration;

use stategraph::ErrorKind;
use tokio::task::{JoinHandle, JoinSet};

use super::{DIMENSIONS, await_row, fill, index_name, open_exact, open_indexed, options};
use crate::{
    rig::{Backend, Site, on_backends},
    sql::{admin::Admin, refusal},
};

on_backends!(postgres, pgbouncer => many_workers_may_ask_for_the_index_at_once);
on_backends!(postgres =>
    a_worker_without_auto_setup_needs_the_index_built,
    a_build_outlasts_timeouts_and_blocks_no_writer,
    a_cancelled_build_is_repaired,
    a_build_whose_worker_is_gone_is_awaited,
    an_index_needs_a_recent_pgvector_and_fitting_dimensions,
);

/// The ids of the indexes of the items table that are not valid.
async fn invalid_indexes(admin: &mut Admin, site: &Site) -> Vec<String> {
    let table = format!("'{}_items'::regclass", site.prefix);
    let sql =
        format!("SELECT indexrelid FROM pg_index WHERE indrelid = {table} AND NOT indisvalid");
    admin.run(sql).await
}

async fn assert_ready(site: &Site) {
    let worker = options(site, DIMENSIONS).auto_setup(false);
    worker.open(&site.url).await.unwrap();
}

/// A `setup` whose build of the HNSW index waits for another's open transaction.
struct HeldBuild {
    setup: JoinHandle<Result<(), stategraph::Error>>,
    /// The id of the server's process.
    pid: String,
    writer: Admin,
}

impl HeldBuild {
    async fn start(site: &Site, timeout: Duration) -> Self {
        options(site, DIMENSIONS).setup(&site.url).await.unwrap();
        let index = index_name(site, DIMENSIONS);
        let table = format!("{}_items", site.prefix);
        let mut writer = Admin::connect(&site.url).await;
        writer.run(format!("DROP INDEX {index}")).await;
        writer
            .run(format!("BEGIN; LOCK {table} IN ROW EXCLUSIVE MODE"))
            .await;

        let options = options(site, DIMENSIONS).timeout(timeout);
        let url = format!(
            "{}?application_name={}&options=-c%20idle_in_transaction_session_timeout%3D2000",
            site.url, site.prefix
        );
        let setup = tokio::spawn(async move { options.setup(&url).await });
        let building = format!(
            "SELECT pid FROM pg_stat_progress_create_index
             WHERE index_relid = to_regclass('{index}')"
        );
        let mut admin = Admin::connect(&site.url).await;
        await_row(&mut admin, &building).await;
        let pid = admin.run(building).await.remove(0);
        Self { setup, pid, writer }
    }
}

async fn many_workers_may_ask_for_the_index_at_once(backend: Backend) {
    let site = backend.site();
    fill(&open_exact(&site, DIMENSIONS).await, "ada", 0..300).await;
    let mut workers = JoinSet::new();
    for _ in 0..8 {
        let options = options(&site, DIMENSIONS).max_connections(1);
        let url = site.url.clone();
        workers.spawn(async move { options.open(&url).await.unwrap() });
    }
    workers.join_all().await;
    assert_ready(&site).await;
}

async fn a_worker_without_auto_setup_needs_the_index_built(backend: Backend) {
    let site = backend.site();
    let mut admin = Admin::connect(&site.url).await;
    let worker = admin.add_worker(&site).await;
    let checking = options(&site, DIMENSIONS).auto_setup(false);
    let unbuilt = checking.clone().open(&site.url).await;
    refusal(unbuilt, ErrorKind::Storage, "with `vector_index(16)`");
    let forbidden = options(&worker, DIMENSIONS).open(&worker.url).await;
    refusal(forbidden, ErrorKind::Storage, "as the owner of the tables");

    checking.setup(&site.url).await.unwrap();
    assert_ready(&worker).await;
}

async fn a_build_outlasts_timeouts_and_blocks_no_writer(backend: Backend) {
    let site = backend.site();
    let timeout = Duration::from_secs(3);
    let mut build = HeldBuild::start(&site, timeout).await;
    fill(&open_exact(&site, DIMENSIONS).await, "ada", 0..20).await;
    tokio::time::sleep(timeout).await;

    let mut admin = Admin::connect(&site.url).await;
    let lock_holders = format!(
        "SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
         WHERE locktype = 'advisory' AND application_name = '{}'",
        site.prefix
    );
    assert_eq!(admin.run(lock_holders).await.len(), 1);
    build.writer.run("COMMIT").await;
    build.setup.await.unwrap().unwrap();
    assert_ready(&site).await;
}

async fn a_cancelled_build_is_repaired(backend: Backend) {
    let site = backend.site();
    let mut admin = Admin::connect(&site.url).await;
    let mut build = HeldBuild::start(&site, Duration::from_mins(2)).await;
    admin
        .run(format!("SELECT pg_cancel_backend({})", build.pid))
        .await;
    let cancelled = build.setup.await.unwrap();
    refusal(cancelled, ErrorKind::Storage, "could not be built");
    build.writer.run("COMMIT").await;
    assert_eq!(invalid_indexes(&mut admin, &site).await.len(), 1);

    let checking = options(&site, DIMENSIONS).auto_setup(false);
    let unfinished = checking.open(&site.url).await;
    refusal(unfinished, ErrorKind::Storage, "no finished vector index");
    options(&site, DIMENSIONS).open(&site.url).await.unwrap();
    assert!(invalid_indexes(&mut admin, &site).await.is_empty());
    assert_ready(&site).await;
}

async fn a_build_whose_worker_is_gone_is_awaited(backend: Backend) {
    let site = backend.site();
    let mut admin = Admin::connect(&site.url).await;
    let mut build = HeldBuild::start(&site, Duration::from_mins(2)).await;
    let begun = invalid_indexes(&mut admin, &site).await;
    build.setup.abort();

    let finish = async {
        // The next worker gets time to find the unfinished index.
        tokio::time::sleep(Duration::from_millis(600)).await;
        build.writer.run("COMMIT").await;
    };
    let (next, ()) = tokio::join!(options(&site, DIMENSIONS).open(&site.url), finish);
    next.unwrap();
    let index = index_name(&site, DIMENSIONS);
    let finished = admin.run(format!("SELECT '{index}'::regclass::oid")).await;
    assert_eq!(finished, begun, "it was built anew");
}

async fn an_index_needs_a_recent_pgvector_and_fitting_dimensions(backend: Backend) {
    let shared = backend.site();
    let name = &shared.prefix;
    let mut admin = Admin::connect(&shared.url).await;
    admin.run(format!("CREATE DATABASE {name}")).await;
    let (server, _) = shared.url.rsplit_once('/').unwrap();
    let site = Site::new(format!("{server}/{name}"), name);
    let open = async |dimensions| options(&site, dimensions).open(&site.url).await;
    for dimensions in [0, 4_001, usize::MAX] {
        let refused = open(dimensions).await;
        refusal(refused, ErrorKind::InvalidDatabase, "1 to 4000 dimensions");
    }

    let mut admin = Admin::connect(&site.url).await;
    admin.run("DROP EXTENSION vector").await;
    let missing = open(DIMENSIONS).await;
    refusal(missing, ErrorKind::InvalidDatabase, "CREATE EXTENSION");

    admin
        .run(r#"CREATE SCHEMA "Off the ""path"; CREATE EXTENSION vector SCHEMA "Off the ""path""#)
        .await;
    open(4_000).await.unwrap();
    fill(&open_exact(&site, DIMENSIONS).await, "ada", 0..1_001).await;
    let indexed = open_indexed(&site, DIMENSIONS).await;
    let found = indexed.search(["users"]).query("7").await.unwrap();
    assert_eq!(found[0].key(), "7");

    admin
        .run("UPDATE pg_extension SET extversion = '0.6.2' WHERE extname = 'vector'")
        .await;
    let old = open(DIMENSIONS).await;
    refusal(old, ErrorKind::InvalidDatabase, "ALTER EXTENSION");
}
