//! `call`, and what becomes of a run that lacks an input.

use stategraph::{node, prelude::*, testing::Faked};

#[derive(GraphState, Clone, Debug, Default)]
struct Job {
    topic: String,
    depth: Option<u32>,
    plan: Option<Vec<String>>,
    sources: Option<u32>,
    report: Option<String>,
    #[reducer(add)]
    calls: u32,
}

#[node(Job -> plan)]
fn planner(topic: &str) -> Vec<String> {
    vec![format!("read about {topic}"), "write".into()]
}

#[node(Job -> sources, calls)]
async fn search(topic: &str, _ctx: &Ctx) -> Result<(u32, u32), NodeError> {
    Ok((!topic.is_empty() as u32, 1))
}

#[node(Job -> report)]
fn write(topic: &str, plan: &[String], sources: &u32) -> String {
    format!("{topic}: {} steps, {sources} source", plan.len())
}

graph! {
    #[inputs(topic)]
    #[outputs(report)]
    Research<Job> {
        nodes { planner, search, write }
        START -> [planner, search] -> write -> END;
    }
}

const REPORT: &str = "fjords: 2 steps, 1 source";

#[tokio::test]
async fn call_takes_the_inputs_and_gives_the_outputs() {
    let report: String = Research::new().call("fjords").await.unwrap();
    assert_eq!(report, REPORT);

    let configured = Research::new().with_store(Memory::new());
    assert_eq!(
        configured.call(String::from("fjords")).await.unwrap(),
        REPORT
    );

    let faked =
        Faked::new(Research::new()).node(ResearchNode::Search, |_| Job::update().sources(Some(9)));
    assert_eq!(
        faked.call("fjords").await.unwrap(),
        "fjords: 2 steps, 9 source"
    );
}

#[tokio::test]
async fn call_has_the_options_of_a_run() {
    let error = Research::new()
        .call("fjords")
        .recursion_limit(1)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::RecursionLimit);

    let mut events = Research::new().call("fjords").stream(StreamMode::UPDATES);
    let mut updates = 0;
    while let Some(event) = events.next().await {
        updates += usize::from(matches!(event.unwrap(), Event::Update(_)));
    }
    assert_eq!(updates, 3);

    // It can be spawned, and so borrows neither the graph nor the input.
    let call = Research::new().call(&String::from("fjords"));
    assert_eq!(tokio::spawn(call).await.unwrap().unwrap(), REPORT);
}

struct Reader(&'static str);

#[node(Job -> report, calls)]
fn dig(topic: &str, depth: &u32, ctx: &Ctx<Reader>) -> (String, u32) {
    let suffix = ctx.metadata().get("suffix").and_then(|it| it.as_str());
    let report = format!(
        "{topic} for {}{}",
        ctx.context().0,
        suffix.unwrap_or_default()
    );
    (report, *depth)
}

graph! {
    #[inputs(topic, depth)]
    #[outputs(report, calls, depth)]
    Dig<Job, Reader> { nodes { dig } START -> dig -> END; }
}

graph! {
    #[inputs(topic)]
    Plan<Job> { nodes { planner } START -> planner -> END; }
}

graph! {
    #[outputs(plan)]
    Blind<Job> { nodes { planner } START -> planner -> END; }
}

#[tokio::test]
async fn several_fields_are_a_tuple_and_none_are_a_unit() {
    let call = Dig::new().call(("tea", 3)).metadata("suffix", "!");
    let (report, calls, depth) = call.context(Reader("Ada")).await.unwrap();
    assert_eq!((report.as_str(), calls, depth), ("tea for Ada!", 3, 3));

    assert_eq!(Blind::new().call(()).await.unwrap().len(), 2);
    let job: Job = Plan::new().call("tea").await.unwrap();
    assert_eq!(job.plan.unwrap()[0], "read about tea");
}

#[tokio::test]
async fn a_thread_gives_the_outputs_after_a_pause_and_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let thread = async || {
        let database = Sqlite::open(folder.path().join("jobs.db")).await.unwrap();
        Research::new().with_checkpointer(database).thread("a")
    };
    let call = thread()
        .await
        .call("fjords")
        .interrupt_before(ResearchNode::Write);
    assert_eq!(
        call.await.unwrap().paused().unwrap().next(),
        [ResearchNode::Write]
    );

    let outcome = thread().await.resume().outputs().await.unwrap();
    assert_eq!(outcome.done().unwrap().into_owned(), REPORT);
}

#[tokio::test]
async fn a_missing_input_is_refused_before_anything_is_stored() {
    let error = Research::new().invoke(Job::update()).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.field()),
        (ErrorKind::MissingInput, Some("topic"))
    );
    assert!(
        error.to_string().contains("`topic`, which `planner` reads"),
        "{error}"
    );

    let app = Dig::new()
        .with_context(Reader("Ada"))
        .with_checkpointer(Memory::new());
    let thread = app.thread("a");
    for (input, field) in [
        (Job::update().depth(Some(1)), "topic"),
        (Job::update().topic("tea"), "depth"),
        (Job::update().topic("tea").depth(None), "depth"),
        (Job::default().into_update(), "depth"),
    ] {
        let error = thread.invoke(input).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.field()),
            (ErrorKind::MissingInput, Some(field))
        );
        assert_eq!(thread.status().await.unwrap(), None);
    }
}

#[tokio::test]
async fn a_thread_remembers_its_inputs_until_one_is_cleared() {
    let app = Dig::new()
        .with_context(Reader("Ada"))
        .with_checkpointer(Memory::new());
    let thread = app.thread("a");
    thread.call(("tea", 2)).await.unwrap().done().unwrap();
    let again = thread.invoke(Job::update()).await.unwrap();
    assert_eq!(again.done().unwrap().calls, 4);

    let checkpoints = thread.history().await.unwrap().len();
    let error = thread.invoke(Job::update().depth(None)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::MissingInput);
    assert_eq!(thread.history().await.unwrap().len(), checkpoints);
    assert_eq!(thread.state().await.unwrap().values().depth, Some(2));
}

#[derive(GraphState, Clone, Debug, Default)]
struct Session {
    #[serde(skip)]
    token: String,
    #[reducer(add_messages)]
    messages: Vec<Message>,
}

#[node(Session -> messages)]
fn echo(token: &str) -> Message {
    Message::assistant(token)
}

graph! {
    #[inputs(token, messages)]
    #[outputs(messages)]
    Echo<Session> { nodes { echo } START -> echo -> END; }
}

#[tokio::test]
async fn an_input_goes_through_its_reducer_and_one_that_is_not_stored_is_needed_each_time() {
    let thread = Echo::new().with_checkpointer(Memory::new()).thread("a");
    for length in [2, 4] {
        let outcome = thread.call(("key", Message::user("Hi"))).await.unwrap();
        assert_eq!(outcome.done().unwrap().len(), length);
    }
    let error = thread.invoke(Message::user("Hi")).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.field()),
        (ErrorKind::MissingInput, Some("token"))
    );
}

#[tokio::test]
async fn a_run_that_starts_at_a_node_gives_only_what_is_needed_from_there() {
    let input = Job::update().plan(Some(Vec::new())).sources(Some(4));
    let run = Research::new().invoke(input).start_at(ResearchNode::Write);
    assert_eq!(run.outputs().await.unwrap(), ": 0 steps, 4 source");
}

#[test]
fn diagrams_can_show_what_each_node_reads_and_sets() {
    assert!(!Research::diagram().to_mermaid().contains("reads"));
    let diagram = Research::diagram().with_fields();
    for text in [
        diagram.to_mermaid(),
        diagram.to_dot(),
        diagram.to_svg().unwrap(),
    ] {
        for line in [
            "reads topic, plan, sources",
            "sets sources, calls",
            "sets report",
        ] {
            assert!(text.contains(line), "{text} lacks {line}");
        }
    }
}
