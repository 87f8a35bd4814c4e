//! The versions of the state inside a subgraph, and inside a graph that a node calls.

use stategraph::prelude::*;

use super::{ASKING, Bill, Shop, V1, V2, V3};
use crate::{deploy::Site, rig::*};

fn euro<S: Bill>(_: &S) -> S::Update {
    S::euro("input".into())
}

#[tokio::test]
async fn subgraphs_over_the_parents_state_convert_with_it() {
    graph! {
        impl<S: Bill> Shared<S, Script> {
            nodes { shop: Shop<S> }
            START -> shop -> END;
        }
    }
    graph! {
        #[allow(parallel_writes)]
        impl<S: Bill> Sent<S, Script> {
            nodes { shop: Shop<S> }
            START -> match euro::<S> { input => shop(input) };
            shop -> END;
        }
    }

    let site = Site::new(ASKING);
    let paused = site
        .open(Shared::new(Shop::<V1>::new()))
        .invoke(V1::update().spent(10))
        .await
        .unwrap();
    let paused = paused.paused().unwrap();
    let answers = [answer(&paused, "b", "1"), answer(&paused, "c", "2")];
    let done = site
        .open(Shared::new(Shop::<V2>::new()))
        .answer(answers)
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(
        (done.spent, &*done.log.join(" ")),
        (1400, "first a b=1 c=2")
    );

    // The payload is of the old version, and the subgraph has not begun.
    let site = Site::new(ASKING);
    let old = site.open(Sent::new(Shop::<V1>::new()));
    old.invoke(V1::update().spent(10))
        .interrupt_before(SentNode::Shop)
        .await
        .unwrap()
        .paused()
        .unwrap();
    let new = site.open(Sent::new(Shop::<V2>::new()));
    let paused = new.resume().await.unwrap().paused().unwrap();
    assert_eq!(paused.subgraphs(Sent::SHOP).unwrap()[0].values().spent, 300);
    let done = new
        .answer([answer(&paused, "b", "1"), answer(&paused, "c", "2")])
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(done.spent, 1400);
}

fn down<S: Bill>(_: &Trace) -> S::Update {
    S::euro("input".into())
}

fn up<S: Bill + std::fmt::Debug>(bill: &S) -> TraceUpdate {
    Trace::update().last(format!("{bill:?}"))
}

const FINAL_BILL: &str = r#"V3 { log: ["input", "first", "a", "b=1", "c=2"], cents: 500 }"#;

#[tokio::test]
async fn a_subgraphs_own_state_has_versions_of_its_own() {
    #[derive(GraphState, Clone, Debug, Default)]
    #[state(removed(messages, log, tags, name))]
    struct Greatest {
        #[reducer(max)]
        spent: u32,
    }
    impl Bill for Greatest {
        fn euro(_: String) -> GreatestUpdate {
            Greatest::update()
        }
    }
    graph! {
        impl<S: Bill + std::fmt::Debug> Host<Trace, Script> {
            nodes { #[input(down::<S>)] #[output(up::<S>)] shop: Shop<S> }
            START -> shop -> END;
        }
    }

    let site = Site::new(ASKING);
    let paused = site
        .open(Host::new(Shop::<V1>::new()))
        .invoke(input())
        .await
        .unwrap()
        .paused()
        .unwrap();
    site.refuses(
        site.app(Host::new(Shop::<Greatest>::new())),
        "`spent` of `Greatest` was stored with another",
    )
    .await;
    let second = site.open(Host::new(Shop::<V2>::new()));
    second
        .answer(answer(&paused, "b", "1"))
        .await
        .unwrap()
        .paused()
        .unwrap();
    let error = site
        .refuses(
            site.app(Host::new(Shop::<V1>::new())),
            "this program has version 1",
        )
        .await;
    assert_eq!(error.node(), Some("shop"));
    let third = site.open(Host::new(Shop::<V3>::new()));
    assert_eq!(
        third
            .answer(answer(&paused, "c", "2"))
            .await
            .unwrap()
            .done()
            .unwrap()
            .last,
        FINAL_BILL
    );
}

#[tokio::test]
async fn a_graph_that_a_node_calls_converts_when_it_is_called() {
    async fn call<S: Bill + std::fmt::Debug>(
        trace: &Trace,
        ctx: &Ctx<Script>,
    ) -> Result<TraceUpdate, NodeError> {
        Ok(up(&*Shop::<S>::new()
            .invoke_within(ctx, down::<S>(trace))
            .await?))
    }
    graph! { Old<Trace, Script> { nodes { call = call::<V1> } START -> call -> END; } }
    graph! { New<Trace, Script> { nodes { call = call::<V3> } START -> call -> END; } }

    let site = Site::new(ASKING);
    let paused = site
        .open(Old::new())
        .invoke(input())
        .await
        .unwrap()
        .paused()
        .unwrap();
    site.open(New::new())
        .answer(answer(&paused, "b", "1"))
        .await
        .unwrap()
        .paused()
        .unwrap();
    fails(
        site.open(Old::new()).resume().await,
        ErrorKind::GraphChanged,
        "this program has version 1",
    );
    assert_eq!(
        site.open(New::new())
            .answer(answer(&paused, "c", "2"))
            .await
            .unwrap()
            .done()
            .unwrap()
            .last,
        FINAL_BILL
    );
}
