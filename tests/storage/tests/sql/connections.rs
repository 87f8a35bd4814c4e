//! The pool, as a worker with the fewest rights uses it.

use std::{future::pending, sync::Arc, time::Duration};

use stategraph::{Database, prelude::*};
use tokio::{
    io::{self, AsyncReadExt},
    net::{TcpListener, TcpStream},
    sync::{Barrier, Notify},
    task::JoinSet,
};

use super::{address, admin::Admin};
use crate::{
    rig::{Backend, Site, on_backends},
    runs::shop::fails,
};

on_backends!(postgres, mysql =>
    one_connection_serves_many_running_nodes,
    runs_need_rights_on_two_more_tables,
    killed_connections_are_replaced,
    a_dropped_call_does_not_hand_on_its_stuck_connection,
    a_worker_that_stalls_in_a_large_commit_does_not_block_the_thread,
    a_large_commit_that_loses_leaves_nothing,
);

#[derive(GraphState, Clone, Debug, Default)]
struct Meetings {
    #[reducer(add)]
    held: u32,
    minutes: String,
}

async fn meet(_: &Meetings, ctx: &Ctx<Arc<Barrier>>) -> MeetingsUpdate {
    ctx.context().wait().await;
    Meetings::update().held(1)
}

graph! {
    Meet<Meetings, Arc<Barrier>> {
        nodes { meet }
        START -> meet -> END;
    }
}

/// Runs a turn on each of eight threads. No node ends until all have begun.
async fn meet_on(database: &Database) -> Vec<u32> {
    let app = Meet::new().with_checkpointer(database.clone());
    let barrier = Arc::new(Barrier::new(8));
    let turn = |thread: u8| {
        app.thread(thread.to_string())
            .invoke(Meetings::update())
            .context(barrier.clone())
            .into_future()
    };
    let outcomes = (0..8).map(turn).collect::<JoinSet<_>>().join_all().await;
    outcomes
        .into_iter()
        .map(|outcome| outcome.unwrap().done().unwrap().held)
        .collect()
}

async fn worker(backend: Backend, connections: usize) -> (Admin, Site, Database) {
    let mut admin = Admin::connect(&backend.url()).await;
    let site = admin.add_worker(&backend.site()).await;
    let database = site
        .options()
        .auto_setup(false)
        .max_connections(connections)
        .open(&site.url)
        .await
        .unwrap();
    (admin, site, database)
}

async fn one_connection_serves_many_running_nodes(backend: Backend) {
    let (mut admin, site, database) = worker(backend, 1).await;
    assert_eq!(meet_on(&database).await, [1; 8]);
    assert_eq!(admin.connections_of(&site.prefix).await.len(), 1);
    assert!(
        Meet::new()
            .with_checkpointer(database)
            .thread("0")
            .delete()
            .await
            .unwrap()
    );
}

async fn runs_need_rights_on_two_more_tables(backend: Backend) {
    let (mut admin, site, database) = worker(backend, 2).await;
    let thread = Meet::new().with_checkpointer(database).thread("t");
    let enqueue = || thread.invoke(Meetings::update()).enqueue();
    fails(enqueue().await, ErrorKind::Unsupported, "grant this user");
    let user = &site.prefix;
    for table in ["rows", "tags"] {
        let grant = format!("GRANT SELECT, INSERT, UPDATE, DELETE ON {user}_{table} TO {user}");
        admin.run(grant).await;
    }
    enqueue().await.unwrap().cancel().await.unwrap();
    assert!(thread.delete().await.unwrap());
}

async fn killed_connections_are_replaced(backend: Backend) {
    let (mut admin, site, database) = worker(backend, 8).await;
    assert_eq!(meet_on(&database).await, [1; 8]);
    admin.kill_connections_of(&site.prefix).await;
    assert_eq!(meet_on(&database).await, [2; 8]);

    // And in the middle of a commit, whose head has moved and whose records wait for a lock.
    let mut locker = Admin::connect(&backend.url()).await;
    let records = format!("{}_records", site.prefix);
    locker
        .run_either(
            format!("BEGIN; LOCK {records} IN SHARE MODE"),
            format!("LOCK TABLES {records} READ"),
        )
        .await;
    let kill = async {
        admin.await_write_of(&site.prefix).await;
        admin.kill_connections_of(&site.prefix).await;
        locker.run_either("COMMIT", "UNLOCK TABLES").await;
    };
    assert_eq!(tokio::join!(meet_on(&database), kill).0, [3; 8]);
}

async fn a_dropped_call_does_not_hand_on_its_stuck_connection(backend: Backend) {
    let (mut admin, site, database) = worker(backend, 1).await;
    let store = StoreHandle::new(database);
    store.put(["a"], "locked", 1).await.unwrap();
    let mut locker = Admin::connect(&backend.url()).await;
    locker.run("BEGIN").await;
    locker
        .run(format!(
            "SELECT created_ms FROM {}_items FOR UPDATE",
            site.prefix
        ))
        .await;
    tokio::select! {
        result = store.put(["a"], "locked", 2).into_future() => panic!("the lock let {result:?} through"),
        () = admin.await_write_of(&site.prefix) => {}
    }
    assert_eq!(store.get(["a"], "locked").await.unwrap(), Some(1));
}

/// The URL through a proxy that passes on so many bytes from each client, and then keeps the server
/// waiting for good.
async fn stalling_after(bytes: u64, url: &str, stalled: Arc<Notify>) -> String {
    let server = address(url).to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (requests, mut to_client) = client.into_split();
            let (mut answers, mut to_server) =
                TcpStream::connect(&server).await.unwrap().into_split();
            let stalled = stalled.clone();
            tokio::spawn(async move { io::copy(&mut answers, &mut to_client).await });
            tokio::spawn(async move {
                let mut requests = requests.take(bytes);
                if io::copy(&mut requests, &mut to_server).await.ok() == Some(bytes) {
                    stalled.notify_one();
                    pending::<()>().await;
                }
            });
        }
    });
    url
}

async fn a_worker_that_stalls_in_a_large_commit_does_not_block_the_thread(backend: Backend) {
    let site = backend.site();
    let stalled = Arc::new(Notify::new());
    let turn = |database: Database, minutes: String| {
        let thread = Meet::new().with_checkpointer(database).thread("t");
        thread
            .invoke(Meetings::update().minutes(minutes))
            .context(Arc::new(Barrier::new(1)))
            .into_future()
    };
    turn(site.open().await, "first".into())
        .await
        .unwrap()
        .done()
        .unwrap();

    let url = stalling_after(3 << 20, &site.url, stalled.clone()).await;
    let database = site
        .options()
        .timeout(Duration::from_secs(10))
        .open(&url)
        .await
        .unwrap();
    tokio::select! {
        outcome = turn(database, "x".repeat(17 << 20)) => panic!("it never stalled: {:?}", outcome.err()),
        () = stalled.notified() => {}
    }
    assert_eq!(
        turn(site.open().await, "last".into())
            .await
            .unwrap()
            .done()
            .unwrap()
            .held,
        2
    );
}

async fn a_large_commit_that_loses_leaves_nothing(backend: Backend) {
    let (mut admin, site, database) = worker(backend, 2).await;
    let heads = format!("{}_threads", site.prefix);
    let records = format!("{}_records", site.prefix);
    let thread = Meet::new().with_checkpointer(database).thread("t");
    let barrier = Arc::new(Barrier::new(1));
    thread
        .invoke(Meetings::update())
        .context(barrier.clone())
        .await
        .unwrap()
        .done()
        .unwrap();
    let before = admin.run(format!("SELECT count(*) FROM {records}")).await;

    // Another runner claims the thread, and commits that once this call has come to write.
    let mut rival = Admin::connect(&backend.url()).await;
    rival.run("BEGIN").await;
    rival
        .run(format!(
            "UPDATE {heads} SET epoch = 1, status = 'running', lease_ends_ms = {}",
            i64::MAX
        ))
        .await;
    let claim = async {
        admin.await_write_of(&site.prefix).await;
        rival.run("COMMIT").await;
    };
    let call = thread
        .invoke(Meetings::update().minutes("x".repeat(17 << 20)))
        .context(barrier);
    let (outcome, ()) = tokio::join!(
        call.when_busy(stategraph::WhenBusy::Refuse).into_future(),
        claim
    );
    assert_eq!(
        outcome.err().map(|error| error.kind()),
        Some(ErrorKind::Busy)
    );
    assert_eq!(
        admin.run(format!("SELECT count(*) FROM {records}")).await,
        before
    );
}
