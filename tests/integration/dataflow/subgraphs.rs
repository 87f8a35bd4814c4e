//! A subgraph needs its inputs and sets its outputs, over its parent's state or another.

use stategraph::{node, prelude::*};

#[derive(GraphState, Clone, Debug, Default)]
struct Lookup {
    topic: Option<String>,
    scratch: Option<usize>,
    summary: Option<String>,
    #[reducer(add)]
    calls: u32,
}

#[node(Lookup -> scratch, calls)]
fn count(topic: &str) -> (usize, u32) {
    (topic.len(), 1)
}

#[node(Lookup -> summary)]
fn summarize(topic: &str, scratch: &usize, ctx: &Ctx) -> Result<String, NodeError> {
    let is_loud = topic == "ask" && ctx.interrupt(AskYesNo::new("Loud?"))?;
    Ok(format!(
        "{topic} {scratch}{}",
        if is_loud { "!" } else { "" }
    ))
}

graph! {
    #[inputs(topic, calls)]
    #[outputs(summary, calls)]
    Find<Lookup> { nodes { count, summarize } START -> count -> summarize -> END; }
}

#[node(Lookup -> topic)]
fn choose() -> &'static str {
    "tea"
}

#[node(Lookup -> topic)]
fn shout(summary: &str) -> String {
    summary.to_uppercase()
}

graph! {
    #[outputs(topic)]
    Same<Lookup> {
        nodes { choose, find: Find, shout }
        START -> choose -> find -> shout -> END;
    }
}

#[tokio::test]
async fn over_one_state_it_shares_that_state() {
    let state = Same::new(Find::new())
        .invoke(Lookup::update())
        .await
        .unwrap();
    assert_eq!(
        (state.topic.as_deref(), state.scratch),
        (Some("TEA 3"), Some(3))
    );
}

#[derive(GraphState, Clone, Debug, Default)]
struct Report {
    #[reducer(add)]
    calls: u32,
    text: Option<String>,
    summary: Option<String>,
    scratch: Option<usize>,
    topic: String,
}

#[node(Report -> text)]
fn publish(summary: &str, calls: &u32) -> String {
    format!("{summary} after {calls}")
}

graph! {
    #[inputs(topic, calls)]
    #[outputs(text)]
    Named<Report> { nodes { find: Find, publish } START -> find -> publish -> END; }
}

#[tokio::test]
async fn over_another_state_it_is_wired_by_name() {
    let graph = Named::new(Find::new());
    // The parent's 10 calls go in, and only the one that was added comes back.
    assert_eq!(graph.call(("tea", 10)).await.unwrap(), "tea 3 after 11");
    let report = graph
        .invoke(Report::update().topic("tea").calls(0))
        .await
        .unwrap();
    assert_eq!(report.scratch, None);
}

#[tokio::test]
async fn one_that_is_wired_by_name_resumes_in_another_app() {
    let folder = tempfile::tempdir().unwrap();
    let thread = async || {
        let database = Sqlite::open(folder.path().join("reports.db"))
            .await
            .unwrap();
        Named::new(Find::new())
            .with_checkpointer(database)
            .thread("a")
    };
    assert!(
        thread()
            .await
            .call(("ask", 10))
            .await
            .unwrap()
            .paused()
            .is_some()
    );

    let thread = thread().await;
    let state = thread.state().await.unwrap();
    assert_eq!(
        state.subgraphs(Named::FIND).unwrap()[0].values().scratch,
        Some(3)
    );
    let answer = state.question::<AskYesNo>().unwrap().answer(true);
    let outcome = thread.answer(answer).outputs().await.unwrap();
    assert_eq!(*outcome.done().unwrap(), "ask 3! after 11");
}

#[derive(GraphState, Clone, Debug, Default)]
struct Digest {
    #[reducer(append)]
    summary: Vec<String>,
    #[reducer(add)]
    calls: u32,
}

fn about(topic: &str) -> LookupUpdate {
    Lookup::update().topic(Some(topic.into())).calls(0)
}

graph! {
    #[outputs(summary, calls)]
    Gather<Digest> {
        nodes { find: Find }
        START -> find(each ["tea", "coffee"].map(about));
        find -> END;
    }
}

graph! {
    Careless<Digest> { nodes { find: Find } START -> find(Lookup::update()); find -> END; }
}

#[tokio::test]
async fn as_a_worker_its_outputs_go_to_the_parents_reducers() {
    let (summary, calls) = Gather::new(Find::new()).call(()).await.unwrap();
    assert_eq!(
        (summary, calls),
        (vec!["tea 3".into(), "coffee 6".into()], 2)
    );

    let error = Careless::new(Find::new())
        .invoke(Digest::update())
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.node(), error.field()),
        (ErrorKind::MissingInput, Some("find"), Some("topic"))
    );
}

#[node(Report -> Lookup: topic, calls)]
fn brief(text: &str) -> (&str, u32) {
    (text, 0)
}

#[node(Lookup -> Report: summary)]
fn quote(summary: &str) -> String {
    format!("'{summary}'")
}

graph! {
    #[inputs(text)]
    #[outputs(text)]
    Converted<Report> {
        nodes { #[input(brief)] #[output(quote)] find: Find, publish }
        START -> find -> publish -> END;
    }
}

graph! {
    #[inputs(text)]
    #[outputs(text)]
    InOnly<Report> {
        nodes { #[input(brief)] find: Find, publish }
        START -> find -> publish -> END;
    }
}

graph! {
    #[inputs(topic)]
    #[outputs(text)]
    OutOnly<Report> {
        nodes { #[output(quote)] find: Find, publish }
        START -> find -> publish -> END;
    }
}

#[tokio::test]
async fn either_side_may_have_a_function_in_place_of_the_names() {
    assert_eq!(
        Converted::new(Find::new()).call("tea").await.unwrap(),
        "'tea 3' after 0"
    );
    assert_eq!(
        InOnly::new(Find::new()).call("tea").await.unwrap(),
        "tea 3 after 1"
    );
    assert_eq!(
        OutOnly::new(Find::new()).call("tea").await.unwrap(),
        "'tea 3' after 0"
    );
}

#[node(Lookup -> summary)]
async fn descend(scratch: &usize, ctx: &Ctx) -> Result<String, NodeError> {
    let Some(less) = scratch.checked_sub(1) else {
        return Ok(String::new());
    };
    let inner = Descend::new().invoke_within(ctx, Lookup::update().scratch(Some(less)));
    Ok(format!(
        "({})",
        inner.await?.summary.as_deref().unwrap_or_default()
    ))
}

graph! {
    #[inputs(scratch)]
    #[outputs(summary)]
    Descend<Lookup> { nodes { descend } START -> descend -> END; }
}

#[tokio::test]
async fn a_node_may_call_its_own_graph() {
    assert_eq!(Descend::new().call(2).await.unwrap(), "(())");
}

#[node(Report -> Lookup: topic, calls)]
fn with_calls(topic: &str, &calls: &u32) -> (String, u32) {
    (topic.to_owned(), calls)
}

graph! {
    #[inputs(topic, calls)]
    #[outputs(calls)]
    Carried<Report> { nodes { #[input(with_calls)] find: Find } START -> find -> END; }
}

#[tokio::test]
async fn what_a_function_passes_in_is_not_counted_twice_either() {
    assert_eq!(
        Carried::new(Find::new()).call(("tea", 10)).await.unwrap(),
        11
    );
}

#[node(Lookup -> summary?)]
fn guess(topic: Option<&str>) -> Option<String> {
    topic.map(str::to_uppercase)
}

graph! {
    #[inputs(topic?)]
    #[outputs(summary?)]
    Guess<Lookup> { nodes { guess } START -> guess -> END; }
}

#[derive(GraphState, Clone, Debug, Default)]
struct Guesses {
    topic: Option<String>,
    #[reducer(append)]
    summary: Vec<String>,
}

graph! {
    #[inputs(topic?)]
    #[outputs(summary)]
    Guessing<Guesses> { nodes { guess: Guess } START -> guess -> END; }
}

#[tokio::test]
async fn a_field_with_a_question_mark_may_be_missing_on_either_side() {
    assert_eq!(Guess::new().call(None).await.unwrap(), None);
    assert_eq!(
        Guess::new()
            .call(Some("tea".into()))
            .await
            .unwrap()
            .unwrap(),
        "TEA"
    );
    assert_eq!(
        Guess::new().invoke(Lookup::update()).await.unwrap().summary,
        None
    );

    let graph = Guessing::new(Guess::new());
    assert_eq!(graph.call(None).await.unwrap(), [""; 0]);
    assert_eq!(graph.call(Some("tea".into())).await.unwrap(), ["TEA"]);
    assert!(
        Guessing::diagram()
            .with_fields()
            .to_dot()
            .contains("sets summary?")
    );
}
