//! Questions, approvals, breakpoints, and commands that change a paused step.

use serde_json::{Value, json};
use stategraph::prelude::*;
use tokio::task::JoinSet;

use crate::rig::{Served, each, run, say, text, with};

fn command(graph: &str, command: Value) -> Value {
    json!({ "assistant_id": graph, "input": {}, "command": command })
}

#[tokio::test]
async fn an_approval_takes_the_decisions_that_it_allows() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    let decide = |decision| command("agent", json!({ "resume": { "decisions": [decision] } }));
    let edit =
        |name| json!({ "type": "edit", "edited_action": { "name": name, "args": { "to": "cy" } } });
    for (decision, ending) in [
        (json!({ "type": "approve" }), "sent to bo"),
        (edit("send_mail"), "sent to cy"),
        (json!({ "type": "reject", "message": "why" }), "why"),
    ] {
        let asked = client.wait(&thread, run("agent", say("mail bo"))).await;
        assert_eq!(
            asked["__interrupt__"][0]["value"]["action_requests"][0]["args"],
            json!({ "to": "bo" })
        );
        for wrong in [
            edit("add"),
            json!({ "type": "respond", "message": "a" }),
            json!("yes"),
        ] {
            client
                .refused(422, "POST", &format!("{thread}/runs"), decide(wrong))
                .await;
        }
        let values = client.wait(&thread, decide(decision)).await;
        let reply = values["messages"].as_array().unwrap().last().unwrap();
        assert!(text(&reply["content"]).ends_with(ending), "{reply}");
    }
    client
        .refused(
            409,
            "POST",
            &format!("{thread}/runs"),
            decide(json!({ "type": "approve" })),
        )
        .await;
}

#[tokio::test]
async fn an_update_beside_an_answer_keeps_finished_tasks_and_other_questions() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    let asked = client
        .wait(&thread, run("survey", json!({ "topic": "tea" })))
        .await;
    let ids = each(&asked["__interrupt__"], "/id");
    let bare = client
        .wait(&thread, command("survey", json!({ "resume": "which?" })))
        .await;
    assert_eq!(bare["__error__"]["error"], "InvalidInput");
    assert!(text(&bare["__error__"]["message"]).contains("by id"));

    let first = json!({ "resume": { text(&ids[0]): "L" }, "update": { "summary": "early" } });
    let half = client.wait(&thread, command("survey", first)).await;
    assert_eq!(each(&half["__interrupt__"], "/id"), json!([ids[1]]));
    assert_eq!(
        (&half["left"], &half["summary"]),
        (&json!("L"), &json!("early"))
    );
    let again = command("survey", json!({ "resume": { text(&ids[0]): "M" } }));
    client
        .refused(409, "POST", &format!("{thread}/runs"), again)
        .await;

    let second = json!({ "resume": "R", "update": [["topic", "coffee"]] });
    let values = client.wait(&thread, command("survey", second)).await;
    assert_eq!(
        values,
        json!({ "topic": "coffee", "left": "L", "right": "R", "summary": "L+R" })
    );
}

#[tokio::test]
async fn a_paused_subgraph_is_read_by_its_checkpoint_and_goes_on_after_an_update() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    client
        .wait(
            &thread,
            run("nested", json!({ "text": " hi ", "ask": true })),
        )
        .await;
    let named = json!({ "checkpoint": client.state(&thread).await["tasks"][0]["checkpoint"] });
    let path = format!("{thread}/state/checkpoint");
    let inside = client.post(&path, named.clone()).await;
    assert_eq!(
        (&inside["next"], &inside["values"]["text"]),
        (&json!(["review"]), &json!("HI"))
    );
    assert_eq!(
        client
            .post(&format!("{thread}/history"), named.clone())
            .await,
        json!([inside])
    );

    let answer = json!({ "resume": { "note": "fine" }, "update": { "note": "early" } });
    let values = client.wait(&thread, command("nested", answer)).await;
    assert_eq!(
        values,
        json!({ "text": "[HI]", "ask": true, "note": "fine" })
    );
    client.refused(404, "POST", &path, named).await;
}

#[tokio::test]
async fn goto_runs_a_node_or_ends_a_pause() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    let to_breakpoint = with(
        run("counter", json!({ "target": 1 })),
        json!({ "interrupt_before": ["finish"] }),
    );
    assert_eq!(
        client.wait(&thread, to_breakpoint).await["log"],
        json!(["tick 1"])
    );
    assert_eq!(client.status(&thread).await, "interrupted");
    client
        .wait(&thread, command("counter", json!({ "goto": "__end__" })))
        .await;
    assert_eq!(client.status(&thread).await, "idle");

    let values = client
        .wait(
            &thread,
            command(
                "counter",
                json!({ "goto": "tick", "update": { "count": 5 } }),
            ),
        )
        .await;
    assert_eq!(values["log"], json!(["tick 1", "tick 6", "done"]));
    let nowhere = command("counter", json!({ "goto": "nope" }));
    assert!(
        client
            .refused(422, "POST", &format!("{thread}/runs"), nowhere)
            .await
            .contains("\"finish\"")
    );
}

#[tokio::test]
async fn an_answer_to_a_busy_or_stopped_thread_with_no_question_is_refused() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    let stuck = client.start_stuck(&thread).await;
    let late = |strategy| {
        with(
            command("worker", json!({ "resume": "yes" })),
            json!({ "multitask_strategy": strategy }),
        )
    };
    for strategy in ["enqueue", "interrupt", "rollback"] {
        client
            .refused(409, "POST", &format!("{thread}/runs"), late(strategy))
            .await;
    }
    assert_eq!(client.status(&stuck).await, "running");
    client
        .post(&format!("{stuck}/cancel?wait=1"), Value::Null)
        .await;
    client
        .refused(409, "POST", &format!("{thread}/runs"), late("enqueue"))
        .await;

    // A breakpoint is the one pause that any answer passes.
    let to_breakpoint = with(
        run("worker", json!({ "steps": 0 })),
        json!({ "interrupt_before": "work" }),
    );
    client.wait(&thread, to_breakpoint).await;
    client.wait(&thread, late("enqueue")).await;
    assert_eq!(client.status(&thread).await, "idle");
}

#[tokio::test(flavor = "multi_thread")]
async fn of_many_clicks_on_one_approval_one_makes_a_run() {
    let served = Served::new().await;
    let client = &served.client;
    for strategy in ["enqueue", "interrupt", "rollback"].repeat(5) {
        let thread = client.thread().await;
        client.wait(&thread, run("agent", say("mail bo"))).await;
        let approve = command(
            "agent",
            json!({ "resume": { "decisions": [{ "type": "approve" }] } }),
        );
        let mut clicks = JoinSet::new();
        for _ in 0..6 {
            let (client, path) = (client.clone(), format!("{thread}/runs/wait"));
            let body = with(approve.clone(), json!({ "multitask_strategy": strategy }));
            clicks.spawn(async move { client.send("POST", &path, body).await.status });
        }
        let mut statuses = clicks.join_all().await;
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 409, 409, 409, 409, 409]);
        assert_eq!(client.status(&thread).await, "idle");
    }
}

/// Pays.
#[tool]
fn pay(cents: u64) -> String {
    format!("paid {cents}")
}

#[tokio::test(flavor = "multi_thread")]
async fn approvals_are_one_interrupt_in_the_order_of_their_calls() {
    let model = ScriptedModel::from_fn(|request| {
        let call =
            |cents: u64| ToolCall::new(format!("{}", 9 - cents), "pay", json!({ "cents": cents }));
        let calls = (0..8)
            .map(call)
            .fold(Message::assistant(""), Message::with_block);
        Ok(if request.messages().len() == 1 {
            calls
        } else {
            Message::assistant("Done")
        })
    });
    let agent = create_agent(model)
        .tools(tools![pay])
        .middleware(Approval::of(["pay"]));
    let served = Served::with(|server| server.graph("pay", agent.build().unwrap())).await;
    for _ in 0..20 {
        let thread = served.client.thread().await;
        let asked = served.client.wait(&thread, run("pay", say("a"))).await;
        let requests = &asked["__interrupt__"][0]["value"]["action_requests"];
        assert_eq!(each(requests, "/args/cents"), Value::from_iter(0..8));
        let decisions = Value::from_iter(
            (0..8).map(|place| json!({ "type": if place == 2 { "approve" } else { "reject" } })),
        );
        let values = served
            .client
            .wait(
                &thread,
                command("pay", json!({ "resume": { "decisions": decisions } })),
            )
            .await;
        assert_eq!(values.to_string().matches("paid").count(), 1);
        assert_eq!(values["messages"][4]["content"], "paid 2");
    }
}
