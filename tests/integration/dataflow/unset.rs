//! What no compiler can see is a typed error that names the node and the field.

use stategraph::{Error, node, prelude::*};

#[derive(GraphState, Clone, Debug, Default)]
struct Job {
    plan: Option<String>,
    report: Option<String>,
}

#[node(Job -> plan)]
fn planner() -> &'static str {
    "plan"
}

#[node(Job -> report)]
fn write(plan: &str) -> &str {
    plan
}

#[node(Job => bool)]
fn is_long(plan: &str) -> bool {
    plan.len() > 9
}

fn forget(_: &Job) -> JobUpdate {
    Job::update().plan(None).report(None)
}

fn plan_by_hand(_: &Job) -> JobUpdate {
    Job::update().plan(Some("by hand".into()))
}

fn assert_unset(error: &Error, node: Option<&str>, field: &str) {
    assert_eq!(
        (error.kind(), error.node(), error.field()),
        (ErrorKind::UnsetField, node, Some(field)),
        "{error}"
    );
    assert!(error.to_string().contains(&format!("`{field}`")), "{error}");
}

graph! {
    Cleared<Job> {
        nodes { planner, forget, #[retry] write }
        START -> planner -> forget -> write -> END;
    }
}

graph! {
    Routed<Job> {
        nodes { planner, forget }
        START -> planner -> forget -> if is_long { planner } else { END };
    }
}

graph! {
    #[outputs(report)]
    Lost<Job> {
        nodes { planner, write, forget }
        START -> planner -> write -> forget -> END;
    }
}

graph! {
    Outer<Job> { nodes { inner: Cleared } START -> inner -> END; }
}

#[tokio::test]
async fn a_node_that_clears_a_field_fails_its_reader() {
    let error = Cleared::new().invoke(Job::update()).await.unwrap_err();
    assert_unset(&error, Some("write"), "plan");
    let error = Routed::new().invoke(Job::update()).await.unwrap_err();
    assert_unset(&error, Some("forget"), "plan");
    let error = Outer::new(Cleared::new())
        .invoke(Job::update())
        .await
        .unwrap_err();
    assert_unset(&error, Some("inner/write"), "plan");
    assert_unset(&Lost::new().call(()).await.unwrap_err(), None, "report");

    let thread = Lost::new().with_checkpointer(Memory::new()).thread("a");
    let error = thread.call(()).await.unwrap_err();
    assert_unset(&error, None, "report");
    assert_eq!(error.thread_id(), Some("a"));
}

graph! {
    #[outputs(report)]
    Research<Job> { nodes { planner, write } START -> planner -> write -> END; }
}

#[tokio::test]
async fn an_edited_thread_fails_and_goes_on_once_it_is_mended() {
    let thread = Research::new().with_checkpointer(Memory::new()).thread("a");
    let pause = thread.call(()).interrupt_before(ResearchNode::Write).await;
    assert!(pause.unwrap().paused().is_some());
    thread.update(Job::update().plan(None)).await.unwrap();
    assert_unset(&thread.resume().await.unwrap_err(), Some("write"), "plan");

    thread
        .update(Job::update().plan(Some("mended".into())))
        .await
        .unwrap();
    let outcome = thread.resume().outputs().await.unwrap();
    assert_eq!(*outcome.done().unwrap(), "mended");
}

mod before {
    use stategraph::prelude::*;

    use super::Job;

    fn write(_: &Job) {}

    graph! { pub Research<Job> { nodes { write } START -> write -> END; } }
}

#[tokio::test]
async fn a_thread_from_before_the_setter_existed_fails_its_reader() {
    let memory = Memory::new();
    let old = before::Research::new().with_checkpointer(memory.clone());
    let run = old.thread("a").invoke(Job::update());
    let pause = run.interrupt_before(before::ResearchNode::Write).await;
    assert!(pause.unwrap().paused().is_some());

    let thread = Research::new().with_checkpointer(memory).thread("a");
    assert_unset(&thread.resume().await.unwrap_err(), Some("write"), "plan");
}

graph! {
    Trusting<Job> {
        nodes { plan_by_hand, #[allow(unset_fields)] write }
        START -> plan_by_hand -> write -> END;
    }
}

#[tokio::test]
async fn an_allowed_need_is_left_to_the_run() {
    let job = Trusting::new().invoke(Job::update()).await.unwrap();
    assert_eq!(job.report.as_deref(), Some("by hand"));
    let run = Trusting::new()
        .invoke(Job::update())
        .start_at(TrustingNode::Write);
    assert_unset(&run.await.unwrap_err(), Some("write"), "plan");
}
