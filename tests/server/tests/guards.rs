//! What keeps a server that was not set up for it from strangers.

use std::future::ready;

use serde_json::{Value, json};
use stategraph::Memory;
use stategraph_server::{Error, Server};
use tokio::net::TcpListener;

use crate::rig::{Served, by_key};

#[tokio::test]
async fn another_address_than_loopback_needs_authentication_or_a_plain_word() {
    let serve = async |server: Server| {
        server
            .serve_until(TcpListener::bind("0.0.0.0:0").await.unwrap(), ready(()))
            .await
    };
    let server = || Server::new(Memory::new());
    assert!(matches!(serve(server()).await, Err(Error::Unprotected(_))));
    serve(by_key(server())).await.unwrap();
    serve(server().without_authentication()).await.unwrap();
}

#[tokio::test]
async fn every_wrong_setting_is_named() {
    let server = Server::new(Memory::new())
        .allow_origin("*")
        .allow_host("a.test:80")
        .allow_webhooks_to("b.test");
    let message = server.start().await.unwrap_err().to_string();
    for named in [
        "\"*\" is no origin",
        "\"a.test:80\" is no host name",
        "\"b.test\" is no origin",
    ] {
        assert!(message.contains(named), "{message}");
    }
}

#[tokio::test]
async fn only_listed_hosts_and_origins_are_served() {
    let served = Served::with(|server| {
        server
            .allow_host("api.test")
            .allow_origin("https://app.test")
    })
    .await;
    for (header, value, status) in [
        ("host", "API.test:8443", 200),
        ("host", "localhost:1", 200),
        ("host", "other.test", 403),
        ("host", "localhost.other.test", 403),
        ("origin", "https://app.test", 200),
        ("origin", "http://app.test", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
    ] {
        let reply = served
            .client
            .with_header(header, value)
            .send("POST", "/threads", json!({}))
            .await;
        assert_eq!(reply.status, status, "{header}: {value}");
    }
    assert_eq!(served.client.post("/threads/count", json!({})).await, 3);
}

#[tokio::test]
async fn a_preflight_needs_no_user_and_a_page_can_read_its_refusal() {
    let served = Served::with(|server| by_key(server).allow_origin("https://app.test")).await;
    let page = served.client.with_header("origin", "https://app.test");
    let asking = page.with_header("access-control-request-method", "POST");
    let asking = asking.with_header("access-control-request-headers", "x-api-key");
    let preflight = asking.send("OPTIONS", "/threads", Value::Null).await;
    assert_eq!(preflight.status, 200);
    assert_eq!(
        preflight.headers["access-control-allow-headers"],
        "x-api-key"
    );
    let refusal = page.send("POST", "/threads", json!({})).await;
    assert_eq!(refusal.status, 401);
    assert_eq!(
        refusal.headers["access-control-allow-origin"],
        "https://app.test"
    );
}
