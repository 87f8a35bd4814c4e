//! The pool, as a worker with the fewest rights uses it.

use std::sync::Arc;

use stategraph::{Database, prelude::*};
use tokio::{sync::Barrier, task::JoinSet};

use super::admin::Admin;
use crate::rig::{Backend, Site, on_backends};

on_backends!(postgres, mysql =>
    one_connection_serves_many_running_nodes,
    killed_connections_are_replaced,
    a_dropped_call_does_not_hand_on_its_stuck_connection,
);

#[derive(GraphState, Clone, Debug, Default)]
struct Meetings {
    #[reducer(add)]
    held: u32,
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
    let (app, barrier) = (Meet::new().with_checkpointer(database.clone()), Arc::new(Barrier::new(8)));
    let turn =
        |thread: u8| app.thread(thread.to_string()).invoke(Meetings::update()).context(barrier.clone()).into_future();
    let outcomes = (0..8).map(turn).collect::<JoinSet<_>>().join_all().await;
    outcomes.into_iter().map(|outcome| outcome.unwrap().done().unwrap().held).collect()
}

async fn worker(backend: Backend, connections: usize) -> (Admin, Site, Database) {
    let mut admin = Admin::connect(&backend.url()).await;
    let site = admin.add_worker(&backend.site()).await;
    let database = site.options().auto_setup(false).max_connections(connections).open(&site.url).await.unwrap();
    (admin, site, database)
}

async fn one_connection_serves_many_running_nodes(backend: Backend) {
    let (mut admin, site, database) = worker(backend, 1).await;
    assert_eq!(meet_on(&database).await, [1; 8]);
    assert_eq!(admin.connections_of(&site.prefix).await.len(), 1);
    assert!(Meet::new().with_checkpointer(database).thread("0").delete().await.unwrap());
}

async fn killed_connections_are_replaced(backend: Backend) {
    let (mut admin, site, database) = worker(backend, 8).await;
    assert_eq!(meet_on(&database).await, [1; 8]);
    admin.kill_connections_of(&site.prefix).await;
    assert_eq!(meet_on(&database).await, [2; 8]);

    // And in the middle of a commit, whose head has moved and whose records wait for a lock.
    let (mut locker, records) = (Admin::connect(&backend.url()).await, format!("{}_records", site.prefix));
    locker.run_either(format!("BEGIN; LOCK {records} IN SHARE MODE"), format!("LOCK TABLES {records} READ")).await;
    let kill = async {
        admin.await_statement(&site.prefix).await;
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
    locker.run(format!("SELECT created_ms FROM {}_items FOR UPDATE", site.prefix)).await;
    tokio::select! {
        result = store.put(["a"], "locked", 2).into_future() => panic!("the lock let {result:?} through"),
        () = admin.await_statement(&site.prefix) => {}
    }
    assert_eq!(store.get(["a"], "locked").await.unwrap(), Some(1));
}
