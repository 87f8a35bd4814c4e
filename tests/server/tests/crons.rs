//! Crons. A test makes a tick due by changing what is stored, since a real one takes a minute.

use std::time::SystemTime;

use serde_json::{Value, json};
use stategraph::{Database, documents::Documents};
use stategraph_server::Server;
use uuid::Uuid;

use crate::rig::{Served, each, postgres_url, run, sqlite_file, text, until, with};

#[tokio::test]
async fn a_schedule_is_read_in_its_time_zone() {
    let served = Served::new().await;
    let client = &served.client;
    let cron = |schedule, zone| {
        with(
            run("counter", json!({})),
            json!({ "schedule": schedule, "timezone": zone }),
        )
    };
    let made = client
        .post("/runs/crons", cron("30 9 1 7 *", "America/New_York"))
        .await;
    assert!(
        text(&made["next_run_date"]).contains("-07-01T13:30:00"),
        "{made}"
    );
    let path = format!("/runs/crons/{}", text(&made["cron_id"]));
    let winter = client
        .ok("PATCH", &path, json!({ "schedule": "30 9 1 12 *" }))
        .await;
    assert!(
        text(&winter["next_run_date"]).contains("-12-01T14:30:00"),
        "{winter}"
    );
    let over = client
        .ok(
            "PATCH",
            &path,
            json!({ "end_time": "2020-01-01T00:00:00Z" }),
        )
        .await;
    assert_eq!(over["next_run_date"], Value::Null);

    for wrong in [
        cron("* * * * * *", "UTC"),
        cron("0 0 31 2 *", "UTC"),
        cron("* * * * *", "Mars/Olympus"),
    ] {
        client.refused(422, "POST", "/runs/crons", wrong).await;
    }
    let unfit = with(
        cron("* * * * *", "UTC"),
        json!({ "input": { "target": "x" } }),
    );
    client.refused(422, "POST", "/runs/crons", unfit).await;
}

/// Each tick is made due twice, as if the server that fired it had died before it could say so.
async fn a_tick_fires_once_across_replicas(open: impl AsyncFn() -> Database) {
    let mut replicas = Vec::new();
    for _ in 0..3 {
        replicas.push(Served::on(Server::new(open().await)).await);
    }
    let client = &replicas[0].client;
    let documents = Documents::new(open().await, "stategraph-server");
    let mut threads = Vec::new();
    for _ in 0..20 {
        let thread = client.thread().await;
        let cron = with(
            run("counter", json!({})),
            json!({ "schedule": "0 0 29 2 *" }),
        );
        client.post(&format!("{thread}/runs/crons"), cron).await;
        threads.push(thread);
    }
    let tick = "2020-01-01T00:00:00Z";
    let crons = async || documents.list::<Value>("crons/").await.unwrap();
    for _ in 0..2 {
        for mut cron in crons().await {
            cron.value["next_tick"] = tick.into();
            cron.due_at = Some(SystemTime::now());
            assert!(documents.put(&mut cron).await.unwrap());
        }
        until(async || {
            crons()
                .await
                .iter()
                .all(|cron| cron.value["next_tick"] != tick)
        })
        .await;
    }
    for thread in threads {
        until(async || client.status(&thread).await == "idle").await;
        assert_eq!(
            each(&client.get(&format!("{thread}/runs")).await, "/status"),
            json!(["success"])
        );
        assert_eq!(client.state(&thread).await["values"]["count"], 1);
        client.ok("DELETE", &thread, Value::Null).await;
    }
    assert_eq!(client.post("/runs/crons/count", json!({})).await, 0);
}

#[tokio::test]
async fn a_tick_fires_once_on_sqlite() {
    let (path, _folder) = sqlite_file();
    a_tick_fires_once_across_replicas(async || Database::open(&path).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_tick_fires_once_on_postgres() {
    let prefix = format!("c{}", &Uuid::now_v7().simple().to_string()[20..]);
    let open = async || {
        Database::options()
            .prefix(&prefix)
            .open(&postgres_url())
            .await
            .unwrap()
    };
    a_tick_fires_once_across_replicas(open).await;
}
