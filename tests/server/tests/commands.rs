//! The command protocol.

use serde_json::{Value, json};
use uuid::Uuid;

use crate::rig::{Frame, Served, each, say};

fn is_root(status: &str) -> impl Fn(&Frame) -> bool {
    move |frame| {
        frame.event == "lifecycle"
            && frame.data["params"]["namespace"] == json!([])
            && frame.data["params"]["data"]["event"] == status
    }
}

fn payloads(frames: &[Frame], method: &str) -> Value {
    each(&Frame::data_of(frames, method), "/params/data")
}

#[tokio::test]
async fn a_stream_opens_before_its_thread_and_has_an_approval_and_its_answer() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = format!("/threads/{}", Uuid::now_v7());
    let path = format!("{thread}/stream/events");
    let send = async |method, params| {
        client
            .post(
                &format!("{thread}/commands"),
                json!({ "id": 1, "method": method, "params": params }),
            )
            .await
    };
    let channels = ["lifecycle", "input", "messages", "tools"];
    let mut events = client
        .stream("POST", &path, json!({ "channels": channels }))
        .await;

    send(
        "run.start",
        json!({ "assistant_id": "agent", "input": say("mail bo") }),
    )
    .await;
    let first = events.through(is_root("interrupted")).await;
    let call = payloads(&first, "messages")[3]["content"].take();
    assert_eq!(
        (&call["type"], &call["args"]),
        (&json!("tool_call"), &json!({ "to": "bo" }))
    );
    let id = payloads(&first, "input.requested")[0]["interrupt_id"].take();
    let answer =
        json!({ "interrupt_id": id, "response": { "decisions": [{ "type": "approve" }] } });
    assert_eq!(
        send("input.respond", answer.clone()).await["type"],
        "success"
    );
    let second = events.through(is_root("completed")).await;
    let tools = payloads(&second, "tools");
    assert_eq!(
        each(&tools, "/event"),
        json!(["tool-started", "tool-finished"])
    );
    assert_eq!(
        (&tools[0]["input"], &tools[1]["tool_call_id"]),
        (&call["args"], &call["id"])
    );
    assert_eq!(
        send("input.respond", answer).await["error"],
        "no_such_interrupt"
    );
    assert_eq!(
        send("run.stop", json!({})).await["error"],
        "unknown_command"
    );

    let ids = |frames: &[Frame]| {
        Vec::from_iter(
            frames
                .iter()
                .map(|frame| (frame.id.clone(), frame.data["event_id"].clone())),
        )
    };
    let all = [first, second].concat();
    for (place, frame) in all[..all.len() - 1].iter().enumerate() {
        let mut later = client
            .stream(
                "POST",
                &path,
                json!({ "channels": channels, "since": frame.data["seq"] }),
            )
            .await;
        assert_eq!(
            ids(&later.through(is_root("completed")).await),
            ids(&all[place + 1..])
        );
    }
}
