//! Stored writes that need more than the conversion of the state.

use serde_json::json;
use stategraph::{message::ToolCall, prelude::*};

use super::{ASKING, Bill, Shop, V1, V1Update, V2};
use crate::{
    deploy::{Idle, Site},
    rig::*,
};

#[tokio::test]
async fn writes_that_do_not_follow_from_the_conversion_need_their_own() {
    macro_rules! chat {
        ($name:ident $(, $writes:ident)?) => {
            #[derive(GraphState, Clone, Debug, Default)]
            #[state(version = 2, from = V1 $(, writes = $writes)?)]
            struct $name {
                #[reducer(add_messages)]
                log: Vec<Message>,
            }
            impl From<V1> for $name {
                fn from(old: V1) -> Self {
                    Self { log: old.log.into_iter().map(Message::user).collect() }
                }
            }
            impl Bill for $name {
                fn euro(line: String) -> Self::Update {
                    Self::update().log(Message::user(line))
                }
            }
        };
    }
    chat!(Guessed);
    chat!(Told, as_messages);
    fn as_messages(old: V1Update) -> ToldUpdate {
        Told::update().log(
            old.log
                .ops()
                .concat()
                .into_iter()
                .map(Message::user)
                .collect::<Vec<_>>(),
        )
    }

    let site = Site::new(ASKING);
    site.open(Shop::<V1>::new())
        .invoke(V1::update())
        .await
        .unwrap()
        .paused()
        .unwrap();
    site.refuses(
        site.app(Shop::<Guessed>::new()),
        "write a `fn(V1Update) -> GuessedUpdate`",
    )
    .await;
    let state = site.open(Shop::<Told>::new()).state().await.unwrap();
    assert_eq!(
        state
            .values()
            .log
            .iter()
            .map(Message::text)
            .collect::<Vec<_>>(),
        ["first", "a"]
    );
}

#[tokio::test]
async fn a_plain_field_takes_what_the_conversion_makes_of_its_writes() {
    #[derive(GraphState, Clone, Default)]
    struct Apart {
        first: String,
        last: String,
        place: (u8, u8),
    }
    #[derive(GraphState, Clone, Default)]
    #[state(version = 2, from = Apart)]
    struct Joined {
        name: String,
        place: (u8, u8),
    }
    impl From<Apart> for Joined {
        fn from(Apart { first, last, place }: Apart) -> Self {
            Self {
                name: format!("{first} {last}"),
                place: (place.1, place.0),
            }
        }
    }
    fn fill(_: &Apart) -> ApartUpdate {
        Apart::update().last("Lovelace").place((1, 2))
    }
    async fn wait<S>(_: &S, ctx: &Ctx<Script>) -> Result<(), NodeError> {
        work("b".into(), ctx).await.map(drop)
    }
    graph! { Old<Apart, Script> { nodes { fill, wait = wait::<Apart> } START -> [fill, wait] -> END; } }
    graph! { #[removed(fill -> END)] New<Joined, Script> { nodes { wait = wait::<Joined> } START -> wait -> END; } }

    let site = Site::new(ASKING);
    let paused = site
        .open(Old::new())
        .invoke(Apart::update().first("Ada"))
        .await
        .unwrap()
        .paused()
        .unwrap();
    let done = site
        .open(New::new())
        .answer(answer(&paused, "b", ""))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!((&*done.name, done.place), ("Ada Lovelace", (2, 1)));
}

#[tokio::test]
async fn a_tool_round_keeps_its_finished_calls_across_a_version() {
    /// Spends a euro.
    #[tool(name = "buy")]
    fn buy_old() -> ToolOutput<V1> {
        ToolOutput::text("bought").with_update(V1::update().spent(1))
    }

    /// Must not run.
    #[tool(name = "buy")]
    fn buy_new() -> &'static str {
        "bought again"
    }

    /// Asks first.
    #[tool]
    fn confirm(runtime: ToolRuntime) -> Result<String, NodeError> {
        runtime.interrupt(Ask("sure".into()))
    }

    graph! {
        impl<S: HasMessages> Tools<S> {
            nodes { tools: ToolNode<S> }
            START -> tools -> END;
        }
    }

    let calls = ["buy", "confirm"].map(|tool| ToolCall::new(tool, tool, json!({})));
    let store = Memory::new();
    let reply = calls
        .into_iter()
        .fold(Message::assistant(""), Message::with_block);
    let old = Tools::<V1>::new(ToolNode::new(tools![buy_old, confirm]).unwrap())
        .with_checkpointer(store.clone());
    let paused = old
        .thread("t")
        .invoke(V1::update().messages(reply))
        .await
        .unwrap()
        .paused()
        .unwrap();
    let new =
        Tools::<V2>::new(ToolNode::new(tools![buy_new, confirm]).unwrap()).with_checkpointer(store);
    let done = new
        .thread("t")
        .answer(answer(&paused, "sure", "yes"))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(
        done.messages[1..]
            .iter()
            .map(Message::text)
            .collect::<Vec<_>>(),
        ["bought", "yes"]
    );
    assert_eq!(done.spent, 100);
}

#[tokio::test]
async fn a_generic_state_has_versions() {
    #[derive(GraphState, Clone, Default)]
    struct One<T> {
        item: T,
    }
    #[derive(GraphState, Clone, Default)]
    #[state(version = 2, from = One<T>)]
    struct Many<T> {
        #[reducer(append)]
        items: Vec<T>,
    }
    impl<T> From<One<T>> for Many<T> {
        fn from(one: One<T>) -> Self {
            Self {
                items: vec![one.item],
            }
        }
    }

    let site = Site::new(&[]);
    site.open(Idle::<One<u8>>::new())
        .invoke(One::update().item(7))
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(
        site.open(Idle::<Many<u8>>::new())
            .state()
            .await
            .unwrap()
            .values()
            .items,
        [7]
    );
}
