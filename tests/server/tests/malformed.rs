//! Bodies and addresses that are wrong, on every route. `STATEGRAPH_SEEDS` runs more than two
//! seeds.

use std::env;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::rig::{Served, Things, requests, run};

#[tokio::test]
async fn what_is_not_the_routes_json_is_a_4xx() {
    let served = Served::new().await;
    let client = &served.client;
    let mut rng = Rng::with_seed(1);
    for request in requests(&Things::new(client).await) {
        if request.body.is_null() {
            continue;
        }
        let whole = request.body.to_string().into_bytes();
        let cut = whole[..rng.usize(1..whole.len())].to_vec();
        let mut not_utf8 = whole.clone();
        not_utf8.insert(rng.usize(..whole.len()), 0xff);
        let deep = ("[".repeat(10_000) + &"]".repeat(10_000)).into_bytes();
        for body in [
            cut,
            not_utf8,
            deep,
            "7".into(),
            "null".into(),
            "[[]]".into(),
            "\"a\"".into(),
        ] {
            let shown = String::from_utf8_lossy(&body[..body.len().min(200)]).into_owned();
            let sending = client
                .request(request.method, &request.path)
                .body(body)
                .send();
            let response = sending.await.unwrap();
            assert_eq!(response.status(), 422, "{} with {shown}", request.route);
            assert!(response.json::<Value>().await.unwrap()["detail"].is_string());
        }
    }
}

fn odd_value(rng: &mut Rng) -> Value {
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!({ "a": inner }));
    let values = [
        json!(null),
        json!(true),
        json!(0),
        json!(-1),
        json!(0.5),
        json!(1e300),
        json!(u64::MAX),
        json!(i64::MIN),
        json!(""),
        json!("*"),
        json!("__end__"),
        json!("\0'\"\n%/.|:é"),
        json!("a".repeat(70_000)),
        json!("00000000-0000-8000-ffff-ffffffffffff"),
        json!("0001-01-01T00:00:00Z"),
        json!([]),
        json!([null]),
        json!([[1, ""]]),
        json!({}),
        json!({ "": null }),
        json!({ "$gt": [] }),
        json!({ "__overwrite__": 1 }),
        nested(120),
    ];
    rng.choice(values).unwrap()
}

/// Puts an odd value somewhere in `json`.
fn spoil(json: &mut Value, rng: &mut Rng) {
    let inside = match json {
        Value::Array(items) => rng.choice(items.iter_mut()),
        Value::Object(fields) => rng.choice(fields.values_mut()),
        _ => None,
    };
    match inside {
        Some(inside) if rng.bool() => spoil(inside, rng),
        Some(inside) => *inside = odd_value(rng),
        None => *json = odd_value(rng),
    }
}

#[tokio::test]
async fn odd_values_are_taken_or_refused_and_never_a_5xx() {
    let seeds = env::var("STATEGRAPH_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    let mut refusals = 0;
    for seed in 0..seeds {
        let served = Served::new().await;
        let client = &served.client;
        let mut rng = Rng::with_seed(seed);
        for request in requests(&Things::new(client).await) {
            for _ in 0..if request.body.is_null() { 0 } else { 20 } {
                let mut body = request.body.clone();
                spoil(&mut body, &mut rng);
                let status = client
                    .begin(request.method, &request.path, &body)
                    .await
                    .status();
                assert!(
                    !status.is_server_error(),
                    "seed {seed}, {}: {:.600}",
                    request.route,
                    body.to_string()
                );
                refusals += u64::from(status.is_client_error());
            }
        }
        assert_eq!(client.wait("", run("counter", json!({}))).await["count"], 1);
    }
    assert!(refusals > seeds * 200, "only {refusals} were refused");
}

#[tokio::test]
async fn odd_addresses_are_never_a_5xx() {
    let served = Served::new().await;
    let client = &served.client;
    let things = Things::new(client).await;
    let names = "limit offset status select before xray recurse subgraphs stream_mode stream_modes wait action key namespace after also graph search questions";
    for request in requests(&things) {
        for odd in [
            "%00",
            "%ff",
            "-1",
            "18446744073709551615",
            "timer-%00",
            &"a".repeat(3_000),
        ] {
            let mut paths = Vec::new();
            for id in [
                &things.assistant,
                &things.thread,
                &things.checkpoint,
                &things.run,
                &things.cron,
            ] {
                paths.extend(
                    request
                        .path
                        .contains(id)
                        .then(|| request.path.replace(id, odd)),
                );
            }
            if request.method == "GET" {
                let joint = if request.path.contains('?') { '&' } else { '?' };
                paths.extend(
                    names
                        .split(' ')
                        .map(|name| format!("{}{joint}{name}={odd}", request.path)),
                );
            }
            for path in paths {
                let status = client
                    .begin(request.method, &path, &request.body)
                    .await
                    .status();
                assert!(!status.is_server_error(), "{} {path:.200}", request.method);
            }
        }
    }
}

#[tokio::test]
async fn input_that_does_not_fit_names_its_field_and_makes_no_run() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    for (graph, input, named) in [
        ("counter", json!({ "target": "three" }), "`target`"),
        ("counter", json!({ "log": [1] }), "`log`"),
        ("counter", json!("text"), "\"target\""),
        (
            "chat",
            json!({ "messages": ["a", { "role": "pirate", "content": "b" }] }),
            "message 1",
        ),
    ] {
        let detail = client
            .refused(422, "POST", &format!("{thread}/runs"), run(graph, input))
            .await;
        assert!(detail.contains(named), "{detail}");
    }
    let body = json!({ "assistant_id": "worker", "input": {}, "context": { "user": 7 } });
    let detail = client
        .refused(422, "POST", &format!("{thread}/runs"), body)
        .await;
    assert!(detail.contains("user"), "{detail}");
    assert_eq!(client.get(&format!("{thread}/runs")).await, json!([]));
}
