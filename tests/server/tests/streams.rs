//! The modes of a stream, and coming back to one.

use serde_json::{Value, json};

use crate::rig::{Frame, Served, each, run, say, with};

const ALL_MODES: [&str; 8] = [
    "values",
    "updates",
    "custom",
    "messages",
    "messages-tuple",
    "tasks",
    "checkpoints",
    "events",
];

#[tokio::test]
async fn an_agents_pieces_have_the_ids_of_its_stored_messages() {
    let served = Served::new().await;
    let body = with(
        run("agent", say("add 1 2")),
        json!({ "stream_mode": ALL_MODES }),
    );
    let frames = served
        .client
        .stream("POST", "/runs/stream", body)
        .await
        .rest()
        .await;
    assert_eq!(frames[0].event, "metadata");
    let stored = Frame::data_of(&frames, "values")
        .as_array()
        .unwrap()
        .last()
        .unwrap()["messages"]
        .clone();
    let pieces = Frame::data_of(&frames, "messages");
    assert_eq!(
        each(&pieces, "/0/content"),
        json!(["", "3", "Tool ", "said: ", "3"])
    );
    assert_eq!(
        each(&pieces, "/0/id"),
        json!([1, 2, 3, 3, 3].map(|place| &stored[place]["id"]))
    );
    assert_eq!(
        pieces[0][0]["tool_call_chunks"][0]["id"],
        stored[1]["tool_calls"][0]["id"]
    );
    let so_far = each(&Frame::data_of(&frames, "messages/partial"), "/0/content");
    assert_eq!(so_far, json!(["", "Tool ", "Tool said: ", "Tool said: 3"]));
    assert_eq!(
        Frame::data_of(&frames, "messages/complete"),
        json!([[stored[2]]])
    );
}

#[tokio::test]
async fn a_subgraphs_events_come_only_on_request_and_under_its_name() {
    let served = Served::new().await;
    for (with_subgraphs, expected) in [
        (false, "metadata updates updates"),
        (
            true,
            "metadata updates custom|child updates|child updates|child updates",
        ),
    ] {
        let options =
            json!({ "stream_mode": ["updates", "custom"], "stream_subgraphs": with_subgraphs });
        let body = with(run("nested", json!({ "text": "a", "ask": true })), options);
        let frames = served
            .client
            .stream("POST", "/runs/stream", body)
            .await
            .rest()
            .await;
        let names = Vec::from_iter(
            frames
                .iter()
                .map(|frame| frame.event.split(':').next().unwrap()),
        );
        assert_eq!(names.join(" "), expected);
        assert_eq!(
            frames.last().unwrap().data["__interrupt__"][0]["value"],
            json!({ "review": "A" })
        );
    }
}

#[tokio::test]
async fn a_client_goes_on_after_any_event_with_exactly_the_rest() {
    let served = Served::new().await;
    let client = &served.client;
    for (graph, input) in [
        ("agent", say("add 1 2")),
        ("nested", json!({ "text": "a", "ask": true })),
        ("worker", json!({ "steps": 2, "fail": true })),
    ] {
        let body = with(
            run(graph, input),
            json!({ "stream_mode": ALL_MODES, "stream_subgraphs": true }),
        );
        let stream = client
            .stream(
                "POST",
                &format!("{}/runs/stream", client.thread().await),
                body,
            )
            .await;
        let path = format!("{}/stream", stream.run());
        let live = stream.rest().await;
        let after = async |id| {
            client
                .with_header("last-event-id", id)
                .stream("GET", &path, Value::Null)
                .await
                .rest()
                .await
        };
        assert_eq!(after("-1").await, live);
        for (place, frame) in live.iter().enumerate() {
            assert_eq!(
                after(&frame.id).await,
                live[place + 1..],
                "{graph}, after {frame:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_client_that_does_not_read_holds_up_no_run() {
    let served = Served::new().await;
    let client = &served.client;
    // These are far more bytes than a socket holds.
    let body = run(
        "counter",
        json!({ "target": 200, "log": ["a".repeat(100_000)] }),
    );
    let stream = client.stream("POST", "/runs/stream", body).await;
    assert_eq!(client.join(&stream.run()).await["count"], 200);
}

#[tokio::test]
async fn a_threads_stream_has_one_run_after_another_and_can_be_rejoined() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    let path = format!("{thread}/stream");
    let mut stream = client.stream("GET", &path, Value::Null).await;
    for _ in 0..2 {
        client
            .start(
                &thread,
                with(
                    run("counter", json!({})),
                    json!({ "stream_mode": "updates" }),
                ),
            )
            .await;
    }
    let is_done = |frame: &Frame| frame.data["status"] == "run_done";
    let (first, second) = (stream.through(is_done).await, stream.through(is_done).await);
    assert_eq!(Frame::data_of(&second, "updates")[0]["tick"]["count"], 2);

    let mut again = client
        .with_header("last-event-id", &first[1].id)
        .stream("GET", &path, Value::Null)
        .await;
    assert_eq!(again.through(is_done).await, first[2..]);
    assert_eq!(again.through(is_done).await, second);
}
