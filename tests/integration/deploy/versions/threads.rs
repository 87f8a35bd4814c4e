//! A thread's state, history and finished tasks, as a later version reads them.

use stategraph::prelude::*;

use super::{ASKING, Shop, ShopNode, V1, V2, V3};
use crate::{
    deploy::{Idle, Site},
    rig::*,
};

#[tokio::test]
async fn a_thread_and_its_history_convert_along_a_chain() {
    let site = Site::new(&[]);
    site.open(Idle::<V1>::new())
        .invoke(V1::update().spent(2).name("Ada"))
        .await
        .unwrap()
        .done()
        .unwrap();
    let second = site
        .open(Idle::<V2>::new())
        .invoke(V2::update().spent(50))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!((second.spent, second.initial), (250, Some('A')));

    let thread = site.open(Idle::<V3>::new());
    assert_eq!(
        thread
            .invoke(V3::update().cents(1))
            .await
            .unwrap()
            .done()
            .unwrap()
            .cents,
        251
    );
    let history = thread.history().await.unwrap();
    let cents: Vec<_> = history.iter().map(|past| past.values().cents).collect();
    assert_eq!(cents, [251, 251, 250, 250, 250, 200, 200, 200, 0]);

    // The input that was due there is one of version 1.
    assert!(history[8].is_before_input());
    assert_eq!(
        thread
            .replay(history[8].id())
            .await
            .unwrap()
            .done()
            .unwrap()
            .cents,
        200
    );
    thread
        .update(V3::update().cents(7))
        .at(history[6].id())
        .await
        .unwrap();
    assert_eq!(thread.state().await.unwrap().values().cents, 207);
    assert_eq!(
        thread
            .fork(history[4].id(), "copy")
            .await
            .unwrap()
            .state()
            .await
            .unwrap()
            .values()
            .cents,
        250
    );
}

#[tokio::test]
async fn a_version_without_a_way_to_it_is_refused() {
    #[derive(GraphState, Clone, Default)]
    #[state(version = 2)]
    struct Alone {}

    let site = Site::new(&[]);
    site.open(Idle::<V1>::new())
        .invoke(V1::update().spent(1000))
        .await
        .unwrap()
        .done()
        .unwrap();
    site.refuses(
        site.app(Idle::<Alone>::new()),
        "from which version 2 has no conversion",
    )
    .await;
    site.refuses(
        site.app(Idle::<V3>::new()),
        "its `V2` does not convert to `V3`: too dear",
    )
    .await;

    // Reading is no change, so a rollback works until the new program writes.
    site.open(Idle::<V2>::new()).state().await.unwrap();
    site.open(Idle::<V1>::new()).state().await.unwrap();
    site.open(Idle::<V2>::new())
        .invoke(V2::update())
        .await
        .unwrap()
        .done()
        .unwrap();
    site.refuses(
        site.app(Idle::<V1>::new()),
        "version 2 of `V1`, and this program has version 1",
    )
    .await;
}

#[tokio::test]
async fn one_step_holds_the_writes_of_three_versions() {
    for durability in [Durability::Sync, Durability::Async, Durability::Exit] {
        let site = Site::new(ASKING);
        let paused = site
            .open(Shop::<V1>::new())
            .invoke(V1::update())
            .await
            .unwrap()
            .paused()
            .unwrap();

        let second = site.open(Shop::<V2>::new());
        let state = second.state().await.unwrap();
        assert_eq!(
            state
                .pending_writes()
                .map(|(_, write)| write.spent.ops())
                .collect::<Vec<_>>(),
            [[100]]
        );
        let state = second
            .answer(answer(&paused, "b", "1"))
            .durability(durability)
            .await
            .unwrap()
            .paused()
            .unwrap();
        assert_eq!((state.values().spent, state.values().tags.len()), (300, 20));
        site.refuses(site.app(Shop::<V1>::new()), "this program has version 1")
            .await;

        let third = site.open(Shop::<V3>::new());
        let done = third
            .answer(answer(&paused, "c", "2"))
            .durability(durability)
            .await
            .unwrap()
            .done()
            .unwrap();
        assert_eq!((done.cents, &*done.log.join(" ")), (400, "first a b=1 c=2"));
        assert_eq!(
            (
                third.state().await.unwrap().values().cents,
                site.script.runs("a")
            ),
            (400, 1)
        );
    }
}

#[tokio::test]
async fn pruning_by_a_later_version_converts_nothing_twice() {
    let site = Site::new(ASKING);
    let paused = site
        .open(Shop::<V1>::new())
        .invoke(V1::update().spent(10))
        .await
        .unwrap()
        .paused()
        .unwrap();
    let thread = site.open(Shop::<V2>::new());
    thread.prune(1).await.unwrap();
    thread
        .answer([answer(&paused, "b", "1"), answer(&paused, "c", "2")])
        .await
        .unwrap()
        .done()
        .unwrap();
    assert!(thread.prune(1).await.unwrap());
    assert_eq!(thread.state().await.unwrap().values().spent, 1400);
}

#[tokio::test]
async fn new_input_keeps_the_finished_writes_of_the_old_version() {
    let site = Site::new(ASKING);
    site.open(Shop::<V1>::new())
        .invoke(V1::update())
        .await
        .unwrap()
        .paused()
        .unwrap();
    let thread = site.open(Shop::<V2>::new());
    thread
        .invoke(V2::update().spent(5))
        .interrupt_before(ShopNode::First)
        .await
        .unwrap()
        .paused()
        .unwrap();
    assert_eq!(thread.state().await.unwrap().values().spent, 205);
}
