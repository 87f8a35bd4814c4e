use std::sync::{
    Arc,
    atomic::{AtomicU8, Ordering::SeqCst},
};

use stategraph::{
    Error, Sqlite,
    testing::{Faked, Next},
};

use super::*;
use crate::rig::{Act, Ask, Chain, ChainNode, TraceUpdate, answer, app, collect, fails, input};

fn logs(line: &str) -> TraceUpdate {
    Trace::update().log(line)
}

async fn log_of<G>(graph: &G) -> Result<Vec<String>, Error>
where
    G: Graph<State = Trace, Context = Script>,
{
    let trace = graph.invoke(input()).context(Script::default()).await?;
    Ok(trace.log.clone())
}

struct Bank;

impl Node<Trace> for Bank {
    type Output = TraceUpdate;

    async fn run(&self, _: &Trace, _: &Ctx) -> Result<TraceUpdate, NodeError> {
        Ok(logs("bank"))
    }
}

fn is_paid(trace: &Trace) -> bool {
    trace.total > 0
}

graph! {
    Shop<Trace, Script> {
        nodes { pack: Chain, charge: Bank, ship = step }
        START -> pack -> charge -> if is_paid { ship } else { END };
        ship -> END;
    }
}

fn shop() -> Faked<Shop> {
    Faked::new(Shop::new(Chain::new(), Bank))
}

#[tokio::test]
async fn fakes_replace_a_subgraph_and_a_value_and_routers_see_their_writes() {
    assert_eq!(
        log_of(&shop()).await.unwrap(),
        ["in", "a", "b", "c", "bank"]
    );
    let shop = shop()
        .node(ShopNode::Pack, |_| logs("replaced below"))
        .node(ShopNode::Pack, |trace| logs(&trace.log[0].to_uppercase()))
        .node(ShopNode::Charge, |_| Trace::update().total(5));
    assert_eq!(log_of(&shop).await.unwrap(), ["in", "IN", "ship"]);
}

#[tokio::test]
async fn a_fake_chooses_the_route() {
    let going = async |next: Next<SupportNode>| {
        let fake = move |_: &Trace| (logs("fake"), next.clone());
        let support = Faked::new(Support::new()).node(SupportNode::Triage, fake);
        log_of(&support).await.unwrap()
    };
    assert_eq!(going(Next::end()).await, ["in", "fake"]);
    let experts = Next::send(SupportNode::Expert, ["x", "y"].map(String::from));
    assert_eq!(
        going(experts.and(SupportNode::Billing)).await,
        ["in", "fake", "billing", "x", "y", "reply"]
    );

    let support = Faked::new(Support::new());
    let support = support.node(SupportNode::Triage, |_| ((), SupportNode::Billing));
    assert_eq!(log_of(&support).await.unwrap(), ["in", "billing", "reply"]);
}

#[tokio::test]
async fn a_route_that_the_real_node_could_not_take_is_an_error() {
    let support = || Faked::new(Support::new());
    let going =
        |next: Next<SupportNode>| support().node(SupportNode::Triage, move |_| ((), next.clone()));
    let cases = [
        (support().node(SupportNode::Triage, |_| ()), "chose none"),
        (going(Next::to(SupportNode::Reply)), "has no edge"),
        (going(Next::to(SupportNode::Expert)), "`Next::send`"),
        (going(Next::send(SupportNode::Billing, [1])), "no worker"),
        (going(Next::send(SupportNode::Expert, [1])), "another type"),
    ];
    for (graph, advice) in cases {
        let error = fails(log_of(&graph).await, ErrorKind::InvalidFake, advice);
        assert_eq!(error.node(), Some("triage"));
    }
    let plain = shop().node(ShopNode::Charge, |_| ((), Next::end()));
    fails(
        log_of(&plain).await,
        ErrorKind::InvalidFake,
        "only the update",
    );
}

#[tokio::test]
async fn a_fake_sees_a_workers_payload() {
    let support = Faked::new(Support::new()).node(SupportNode::Triage, |_| {
        ((), Next::send(SupportNode::Expert, ["x".to_owned()]))
    });
    let reading = support
        .clone()
        .node_with(SupportNode::Expert, |call| async move {
            let name: String = call.payload()?;
            Ok(logs(&format!("{name} after {}", call.state().log[0])))
        });
    assert_eq!(
        log_of(&reading).await.unwrap(),
        ["in", "x after in", "reply"]
    );

    for (node, advice) in [
        (SupportNode::Expert, "`u8`"),
        (SupportNode::Reply, "no worker"),
    ] {
        let misreading = support.clone().node_with(node, |call| async move {
            Ok(Trace::update().total(call.payload::<u8>()?))
        });
        fails(log_of(&misreading).await, ErrorKind::InvalidFake, advice);
    }
}

fn apologize(error: NodeError) -> (TraceUpdate, Desk) {
    (logs(&error.to_string()), Desk::Billing)
}

graph! {
    Careful<Trace, Script> {
        nodes {
            #[retry(attempts = 2)] #[timeout(1s)] #[on_error(apologize)] triage,
            billing = step,
        }
        START -> triage -> match { Desk::Billing => billing, _ => END };
        billing -> END;
    }
}

#[tokio::test(start_paused = true)]
async fn the_real_policies_act_on_a_fake() {
    let careful = || Faked::new(Careful::new());
    let failing = careful().node_with(CarefulNode::Triage, |call| async move {
        Err::<(), _>(format!("try {}", call.ctx().attempt()).into())
    });
    assert_eq!(log_of(&failing).await.unwrap(), ["in", "try 2", "billing"]);

    let slow_once = careful().node_with(CarefulNode::Triage, |call| async move {
        if call.ctx().attempt() == 1 {
            std::future::pending::<()>().await;
        }
        Ok((logs("in time"), Next::end()))
    });
    assert_eq!(log_of(&slow_once).await.unwrap(), ["in", "in time"]);
}

#[tokio::test]
async fn a_handler_does_not_hide_a_missing_choice() {
    let careful = Faked::new(Careful::new()).node(CarefulNode::Triage, |_| ());
    fails(log_of(&careful).await, ErrorKind::InvalidFake, "chose none");
}

#[tokio::test]
async fn a_fake_that_panics_fails_its_node() {
    let shop = shop().node(ShopNode::Charge, |_| -> TraceUpdate { panic!("no charge") });
    let error = fails(log_of(&shop).await, ErrorKind::Panic, "no charge");
    assert_eq!(error.node(), Some("charge"));
}

#[tokio::test]
async fn cached_results_stay_with_the_graph_that_made_them() {
    graph! { Kept<Trace, Script> { nodes { #[cache] real = step } START -> real -> END; } }

    let real = Kept::new();
    let runs = Arc::new(AtomicU8::new(0));
    let counter = runs.clone();
    let faked = Faked::new(real.clone()).node(KeptNode::Real, move |_| {
        counter.fetch_add(1, SeqCst);
        logs("fake")
    });
    let other = faked.clone().node(KeptNode::Real, |_| logs("other"));
    for _ in 0..2 {
        assert_eq!(log_of(&faked).await.unwrap(), ["in", "fake"]);
        assert_eq!(log_of(&real).await.unwrap(), ["in", "real"]);
        assert_eq!(log_of(&other).await.unwrap(), ["in", "other"]);
    }
    assert_eq!(runs.load(SeqCst), 1);

    faked.clear_cache();
    assert_eq!(log_of(&faked).await.unwrap(), ["in", "fake"]);
    assert_eq!(runs.load(SeqCst), 2);
}

#[tokio::test]
async fn a_fake_asks_and_emits_on_a_thread_that_is_reopened() {
    let folder = tempfile::tempdir().unwrap();
    let shop = shop().node_with(ShopNode::Pack, |call| async move {
        let size = call.ctx().interrupt(Ask("size".into()))?;
        call.ctx().emit(1_u8).await;
        Ok(logs(&size))
    });
    let open = async || {
        let file = Sqlite::open(folder.path().join("t.db")).await.unwrap();
        let app = shop.clone().with_checkpointer(file);
        app.with_context(Script::default()).thread("t")
    };
    let pause = open()
        .await
        .invoke(input())
        .await
        .unwrap()
        .paused()
        .unwrap();

    let run = open().await.answer(answer(&pause, "size", "large"));
    let events = collect(run.stream(StreamMode::CUSTOM)).await;
    let [Ok(Event::Custom(_)), Ok(Event::Done(trace))] = &events[..] else {
        panic!("{events:?}");
    };
    assert_eq!(trace.log, ["in", "large", "bank"]);
}

#[tokio::test]
async fn a_fake_finishes_a_thread_that_failed_inside_the_real_subgraph() {
    let store = Memory::new();
    let script = Script::with(&[("b", Act::Fail)]);
    let real = Shop::new(Chain::new(), Bank).with_checkpointer(store.clone());
    let real = real.with_context(script.clone()).thread("t");
    real.invoke(input()).await.unwrap_err();

    let shop = shop().node(ShopNode::Pack, |_| logs("fake"));
    let thread = shop
        .with_checkpointer(store)
        .with_context(script)
        .thread("t");
    thread.resume().await.unwrap().done().unwrap();
    let snapshot = real.state().await.unwrap();
    assert_eq!(snapshot.values().log, ["in", "fake", "bank"]);
}

#[tokio::test]
async fn slots_reach_into_a_real_subgraph() {
    let pack = Faked::slot(Shop::PACK);
    let app = app(shop().node(ShopNode::Charge, |_| ()), &Script::default());
    let run = app.thread("t").invoke(input());
    let outcome = run.interrupt_before(pack.inside(ChainNode::B)).await;
    let pause = outcome.unwrap().paused().unwrap();
    assert_eq!(pause.subgraphs(pack).unwrap()[0].next(), [ChainNode::B]);
}

#[tokio::test]
async fn a_faked_graph_is_a_subgraph_whose_fake_gives_the_exit() {
    graph! {
        Inner<Trace, Script> -> String {
            nodes { triage }
            START -> triage -> match { Desk::Billing => END("real".to_owned()), _ => END };
        }
    }
    graph! {
        Outer<Trace, Script> {
            nodes { inner: Faked<Inner>, work }
            START -> inner -> match { Some(name) => work(name), None => END };
            work -> END;
        }
    }
    let exit = |_: &Trace| ((), Next::end_with("fake".to_owned()));
    let inner = Faked::new(Inner::new()).node(InnerNode::Triage, exit);
    assert_eq!(log_of(&Outer::new(inner)).await.unwrap(), ["in", "fake"]);
}
