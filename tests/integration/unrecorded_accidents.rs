//! The accidents of `tests/parity/SEMANTICS.md` that the recorder cannot detect, and what happens here instead.

use stategraph::prelude::*;

use crate::rig::*;

#[tokio::test]
async fn inferred_node_an_earlier_update_counts_as_its_node() {
    let thread = app(Chain::new(), &Script::default()).interrupt_before(ChainNode::B).thread("t");
    assert!(thread.invoke(input()).await.unwrap().paused().is_some());
    thread.update(input()).as_node(ChainNode::B).await.unwrap();
    thread.update(input()).await.unwrap();
    assert_eq!(thread.state().await.unwrap().next(), [ChainNode::C]);
}

#[tokio::test]
async fn inferred_node_a_worker_counts_too() {
    fn items(_: &Trace) -> [String; 2] {
        ["w1".into(), "w2".into()]
    }

    graph! {
        Spread<Trace, Script> {
            nodes { plan = step, work }
            START -> plan -> match items { items => work(each items) };
            work -> END;
        }
    }

    let thread = app(Spread::new(), &Script::default()).thread("t");
    thread.invoke(input()).await.unwrap().done().unwrap();
    thread.update(input()).await.unwrap();
    assert_eq!(thread.state().await.unwrap().next(), []);
}

#[tokio::test]
async fn early_arrival_a_join_fills_only_when_the_step_ends() {
    graph! {
        Joined<Trace, Script> {
            nodes { a = step, b = step, asker = step, joined = step }
            START -> a -> [b, asker];
            [a, b] -> joined -> END;
            asker -> END;
        }
    }

    let script = Script::with(&[("asker", Act::Ask)]);
    let thread = app(Joined::new(), &script).with_durability(Durability::Exit).thread("t");
    assert!(thread.invoke(input()).await.unwrap().paused().is_some());
    let stored = thread.state().await.unwrap();
    assert_eq!(stored.next(), [JoinedNode::Asker]);
    let trace = thread.answer(answer(&stored, "asker", "x")).await.unwrap().done().unwrap();
    assert_eq!(trace.log.join(" "), "in a asker=x b joined");
}
