//! One user's things do not exist for another.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use stategraph::prelude::*;
use stategraph_server::User;

use crate::rig::{Client, Served, Things, by_key, each, requests, run, with};

#[tokio::test]
async fn the_walk_has_every_route_and_method() {
    let served = Served::new().await;
    let all = requests(&Things::new(&served.client).await);
    let router = include_str!("../../../server/src/routes/mod.rs");
    let routes = BTreeSet::from_iter(
        router
            .split('"')
            .skip(1)
            .filter(|text| text.starts_with('/')),
    );
    assert_eq!(
        BTreeSet::from_iter(all.iter().map(|request| request.route)),
        routes
    );

    for request in &all {
        // The refusal of a method lists those that the route takes.
        let reply = served
            .client
            .send("TRACE", &request.path, Value::Null)
            .await;
        let allowed = reply.headers["allow"].to_str().unwrap().split(',');
        let allowed = BTreeSet::from_iter(allowed.filter(|method| *method != "HEAD"));
        let walked = all.iter().filter(|other| other.route == request.route);
        assert_eq!(
            BTreeSet::from_iter(walked.map(|other| other.method)),
            allowed,
            "{}",
            request.route
        );
    }
}

#[tokio::test]
async fn without_a_user_only_the_probes_and_the_pages_own_files_answer() {
    let served = Served::with(by_key).await;
    let things = Things::new(&served.client.as_user("ada")).await;
    for request in requests(&things) {
        let expected = match request.route {
            "/ok" | "/ready" | "/ui/files/{file}" => 200,
            "/metrics" => 403,
            _ => 401,
        };
        let response = served
            .client
            .begin(request.method, &request.path, &request.body)
            .await;
        assert_eq!(
            response.status(),
            expected,
            "{} {}",
            request.method,
            request.route
        );
    }
}

/// All that a user can read of their things.
async fn inventory(client: &Client, things: &Things) -> Value {
    let thread = format!("/threads/{}", things.thread);
    let mut all = vec![
        client.history(&thread).await,
        client.get(&format!("{thread}/runs")).await,
    ];
    for kind in ["assistants", "threads", "runs/crons", "store/items"] {
        all.push(
            client
                .post(&format!("/{kind}/search"), json!({ "limit": 100 }))
                .await,
        );
    }
    all.into()
}

#[tokio::test]
async fn a_second_user_gets_nothing_and_changes_nothing() {
    let served = Served::with(by_key).await;
    let ada = served.client.as_user("ada");
    let things = Things::new(&ada).await;
    let before = inventory(&ada, &things).await;
    assert!(before.to_string().matches("secret").count() > 5);

    // The others' ids are close to the first's, or to the names that her things are stored under.
    for user in [
        "bob",
        "Ada",
        "ad",
        "ada/",
        &format!("ada/{}", things.thread),
    ] {
        let other = served.client.as_user(user);
        for request in requests(&things) {
            let name = format!("{user}: {} {}", request.method, request.route);
            if request.route.ends_with("/events") {
                continue;
            }
            let reply = other
                .send(request.method, &request.path, request.body)
                .await;
            assert!(
                !reply.body.to_string().to_lowercase().contains("secret"),
                "{name}: {reply:?}"
            );
            match request.route {
                route if route.ends_with("/commands") => {
                    assert_eq!(reply.body["error"], "no_such_interrupt")
                }
                route if route.ends_with("/count") => assert_eq!(reply.body, 0, "{name}"),
                "/ui/files/{file}" => assert_eq!(reply.status, 200),
                "/ui/threads/{thread}/runs" => assert_eq!(reply.status, 409, "{name}"),
                route if route.contains('{') => assert_eq!(reply.status, 404, "{name}"),
                _ => assert!(reply.status < 500, "{name}"),
            }
        }
        other
            .refused(404, "POST", "/runs/cancel", json!({ "status": "all" }))
            .await;

        // These streams may open on a thread that does not exist, which is then the user's own.
        let thread = format!("/threads/{}", things.thread);
        let page = format!("/ui{thread}/events?graph=nested");
        let mut shown = other.stream("GET", &page, Value::Null).await;
        let first = shown.through(|_| true).await.remove(0).data;
        assert_eq!(first["reading"]["steps"], json!([]));
        let filter = json!({ "channels": ["values"] });
        let mut events = other
            .stream("POST", &format!("{thread}/stream/events"), filter)
            .await;
        other
            .wait(&thread, run("nested", json!({ "text": "own" })))
            .await;
        let first = events.through(|_| true).await.remove(0);
        assert_eq!(first.data["params"]["data"]["text"], "own");
    }
    assert_eq!(inventory(&ada, &things).await, before);
}

#[tokio::test]
async fn a_graph_uses_its_users_store() {
    let served = Served::with(by_key).await;
    let (ada, bob) = (served.client.as_user("ada"), served.client.as_user("bob"));
    let note = |text| run("notes", json!({ "owner": "x", "text": text }));
    ada.wait("", note("hers")).await;
    assert_eq!(bob.wait("", note("his")).await["previous"], "");
    let item = ada.get("/store/items?namespace=notes.x&key=latest").await;
    assert_eq!(item["value"]["text"], "hers");
    let namespaces = bob.post("/store/namespaces", json!({})).await;
    assert_eq!(namespaces["namespaces"], json!([["notes", "x"]]));
}

#[tokio::test]
async fn a_change_to_a_graphs_own_assistant_is_the_users_own() {
    let served = Served::with(by_key).await;
    let (ada, bob) = (served.client.as_user("ada"), served.client.as_user("bob"));
    ada.ok(
        "PATCH",
        "/assistants/worker",
        json!({ "context": { "user": "ada" } }),
    )
    .await;
    assert_eq!(
        ada.wait("", run("worker", json!({}))).await["greeting"],
        "hello ada"
    );
    assert_eq!(
        bob.wait("", run("worker", json!({}))).await["greeting"],
        "hello nobody"
    );
}

fn name_user(_: &MessagesState, ctx: &Ctx<Option<User>>) -> MessagesStateUpdate {
    let id = ctx.context().as_ref().map_or("nobody", User::id);
    MessagesState::update().messages(Message::assistant(id))
}

graph! {
    Door<MessagesState, Option<User>> {
        nodes { name_user }
        START -> name_user -> END;
    }
}

#[tokio::test]
async fn the_user_reaches_the_context_and_cannot_be_forged() {
    let served = Served::with(|server| {
        by_key(server).graph_with("door", Door::new(), |app| {
            app.json_with(async |_: Map<String, Value>, metadata| Ok(User::of(&metadata)))
        })
    });
    let served = served.await;
    let bob = served.client.as_user("bob");
    let forged = json!({ "stategraph.user": { "id": "ada" } });
    let body = |more| with(run("door", json!({})), more);
    let values = bob
        .wait(
            "",
            body(json!({ "context": forged, "config": { "configurable": forged } })),
        )
        .await;
    assert_eq!(each(&values["messages"], "/content"), json!(["bob"]));
    bob.refused(
        422,
        "POST",
        "/runs/wait",
        body(json!({ "metadata": forged })),
    )
    .await;
    bob.refused(
        422,
        "POST",
        "/threads",
        json!({ "metadata": { "stategraph.owner": "ada" } }),
    )
    .await;
}
