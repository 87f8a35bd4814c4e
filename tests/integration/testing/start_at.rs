use stategraph::{
    Source, Sqlite,
    agent::{AgentNode, Turn},
    async_trait,
};

use super::*;
use crate::rig::{Act, Chain, ChainNode, Diamond, DiamondNode, app, fails, input, on_each_store};

#[tokio::test]
async fn a_run_starts_behind_a_returned_route() {
    let run = Support::new().invoke(input()).context(Script::default());
    let trace = run.start_at(SupportNode::Billing).await.unwrap();
    assert_eq!(trace.log, ["in", "billing", "reply"]);
}

#[tokio::test]
async fn the_entry_router_does_not_run() {
    fn broken(_: &Trace) -> bool {
        panic!("the entry router ran")
    }
    graph! {
        Gate<Trace, Script> {
            nodes { a = step, b = step }
            START -> if broken { a } else { b };
            [a, b] -> END;
        }
    }
    let run = Gate::new().invoke(input()).start_at(GateNode::B);
    let trace = run.context(Script::default()).await.unwrap();
    assert_eq!(trace.log, ["in", "b"]);
}

#[tokio::test]
async fn several_nodes_share_the_first_step_and_a_deferred_one_waits() {
    let run = Branches::new().invoke(input()).context(Script::default());
    let run = run
        .start_at(BranchesNode::Tidy)
        .start_at(BranchesNode::Quick)
        .start_at(BranchesNode::Parse)
        .start_at(BranchesNode::Quick);
    let trace = run.await.unwrap();
    assert_eq!(trace.log, ["in", "parse", "quick", "meet", "tidy"]);
}

#[tokio::test]
async fn a_join_that_the_start_leaves_short_is_reported() {
    let run = Diamond::new().invoke(input()).context(Script::default());
    let stream = run.start_at(DiamondNode::Left).stream(StreamMode::CUSTOM);
    let events = crate::rig::collect(stream).await;
    let [Ok(Event::UnfilledJoin(_)), Ok(Event::Done(trace))] = &events[..] else {
        panic!("{events:?}");
    };
    assert_eq!(trace.log, ["in", "left"]);
}

#[tokio::test]
async fn a_subgraph_still_starts_at_its_own_start() {
    graph! {
        Outer<Trace, Script> {
            nodes { first = step, inner: Chain }
            START -> first -> inner -> END;
        }
    }
    let run = Outer::new(Chain::new()).invoke(input());
    let run = run.context(Script::default()).start_at(OuterNode::Inner);
    assert_eq!(run.await.unwrap().log, ["in", "a", "b", "c"]);
}

#[tokio::test]
async fn an_agent_skips_its_opening_hooks() {
    struct Closed;

    #[async_trait]
    impl Middleware<MessagesState, ()> for Closed {
        async fn before_agent(&self, _: &mut Turn<'_, MessagesState, ()>) -> Result<(), NodeError> {
            Err("closed".into())
        }
    }
    let model = ScriptedModel::new().reply("Hello");
    let agent = create_agent(model).middleware(Closed).build().unwrap();
    let run = || agent.invoke(Message::user("Hi"));
    fails(run().await, ErrorKind::Node, "closed");
    let chat = run().start_at(AgentNode::BeforeModel).await.unwrap();
    assert_eq!(chat.last_text(), "Hello");
}

#[tokio::test]
async fn a_worker_is_refused_before_anything_is_stored() {
    let script = Script::default();
    let run = Support::new().invoke(input()).context(script.clone());
    let refused = run.start_at(SupportNode::Expert).await;
    let error = fails(refused, ErrorKind::InvalidStart, "no payload");
    assert_eq!(error.node(), Some("expert"));

    let thread = app(Support::new(), &script).thread("t");
    let refused = thread.invoke(input()).start_at(SupportNode::Expert).await;
    let error = fails(refused, ErrorKind::InvalidStart, "no payload");
    assert_eq!(error.thread_id(), Some("t"));
    assert_eq!(thread.status().await.unwrap(), None);
}

#[tokio::test]
async fn input_that_a_reducer_refuses_stores_nothing() {
    let thread = app(Chain::new(), &Script::default()).thread("t");
    let first = thread.invoke(Trace::update().total(200));
    first.await.unwrap().done().unwrap();
    let before = thread.state().await.unwrap();
    let run = thread.invoke(Trace::update().total(200));
    fails(
        run.start_at(ChainNode::C).await,
        ErrorKind::Reducer,
        "total",
    );
    let after = thread.state().await.unwrap();
    assert_eq!((after.id(), after.values()), (before.id(), before.values()));
}

#[tokio::test]
async fn a_call_without_input_refuses_it() {
    let script = Script::with(&[("a", Act::Ask)]);
    let thread = app(Chain::new(), &script).thread("t");
    let pause = thread.invoke(input()).await.unwrap().paused().unwrap();
    let calls = [
        thread.resume(),
        thread.answer(crate::rig::answer(&pause, "a", "yes")),
        thread.replay(pause.id()),
        thread.recover(),
    ];
    for call in calls {
        let refused = call.start_at(ChainNode::C).await;
        fails(refused, ErrorKind::InvalidStart, "go_to");
    }
    assert_eq!(thread.state().await.unwrap().questions().len(), 1);
    assert_eq!(script.runs("c"), 0);
}

#[tokio::test]
async fn it_gives_up_a_begun_step_as_any_input_does() {
    let script = Script::with(&[("fetch", Act::Ask)]);
    let thread = app(Branches::new(), &script).thread("t");
    thread.invoke(input()).await.unwrap().paused().unwrap();

    let again = || thread.invoke(input()).start_at(BranchesNode::Meet);
    let refused = again().refuse_if_paused().await;
    fails(refused, ErrorKind::ThreadPaused, "steps left");

    let outcome = again().await.unwrap();
    assert_eq!(outcome.dropped_questions().len(), 1);
    assert_eq!(outcome.done().unwrap().log, ["in", "quick", "in", "meet"]);
}

#[tokio::test]
async fn a_breakpoint_before_the_node_holds_and_an_update_cannot_undo_the_start() {
    let app = app(Chain::new(), &Script::default());
    let thread = app.with_interrupt_before(ChainNode::C).thread("t");
    let outcome = thread.invoke(input()).start_at(ChainNode::C).await.unwrap();
    assert_eq!(outcome.paused().unwrap().reason(), PauseReason::Before);

    let refused = thread.update(input()).await;
    fails(refused, ErrorKind::AmbiguousUpdate, "`go_to`");
    let trace = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(trace.log, ["in", "c"]);
}

#[tokio::test]
async fn no_checkpoint_of_the_run_replays_or_forks_from_start() {
    on_each_store(async |store| {
        let script = Script::default();
        let thread = crate::rig::worker(&store, &script).thread("t");
        let run = thread.invoke(input()).start_at(ChainNode::B);
        run.await.unwrap().done().unwrap();

        let history = thread.history().await.unwrap();
        let steps: Vec<_> = history.iter().map(|at| (at.step(), at.source())).collect();
        assert_eq!(
            steps,
            [(2, Source::Loop), (1, Source::Loop), (0, Source::Update)]
        );
        assert_eq!(history[2].next(), [ChainNode::B]);
        for snapshot in &history {
            let replayed = thread.replay(snapshot.id()).await.unwrap();
            assert_eq!(replayed.done().unwrap().log, ["in", "b", "c"]);
            let id = format!("fork-{}", snapshot.step());
            let fork = thread.fork(snapshot.id(), id).await.unwrap();
            let resumed = fork.resume().await.unwrap();
            assert_eq!(resumed.done().unwrap().log, ["in", "b", "c"]);
        }
        assert_eq!(script.runs("a"), 0);
    })
    .await;
}

#[tokio::test]
async fn a_reopened_app_goes_on_from_it_under_each_durability() {
    for durability in [Durability::Sync, Durability::Async, Durability::Exit] {
        let folder = tempfile::tempdir().unwrap();
        let script = Script::with(&[("billing", Act::Ask)]);
        let open = async || {
            let file = Sqlite::open(folder.path().join("threads.db")).await;
            let app = Support::new().with_checkpointer(file.unwrap());
            app.with_context(script.clone()).thread("t")
        };
        open().await.invoke(input()).await.unwrap().done().unwrap();
        let run = open().await.invoke(input()).start_at(SupportNode::Billing);
        run.durability(durability).await.unwrap().paused().unwrap();

        let thread = open().await;
        let answer = crate::rig::answer(&thread.state().await.unwrap(), "billing", "paid");
        let trace = thread.answer(answer).await.unwrap().done().unwrap();
        assert_eq!(trace.log, ["in", "triage", "in", "billing=paid", "reply"]);
    }
}
