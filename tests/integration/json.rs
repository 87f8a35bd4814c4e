//! The JSON view of an app. The server's tests have the rest of it, over HTTP.

use std::{collections::BTreeMap, future::pending};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stategraph::{
    ErrorKind,
    json::{Action, Call, Cancel, Directory, Event, HistoryQuery, JsonApp, Resume, Target, Update},
    node,
    prelude::*,
    transfer::{Export, Import},
};

#[derive(GraphState, Clone, Default)]
struct Basket {
    owner: Option<String>,
    #[reducer(add)]
    cents: u64,
    #[reducer(append)]
    items: Vec<String>,
    #[reducer(merge)]
    prices: BTreeMap<String, u64>,
    #[reducer(add_messages)]
    messages: Vec<Message>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Item(String);

fn open(_: &Basket) -> BasketUpdate {
    Basket::update().cents(1).cents(2).items("a").items("b")
}

fn items(_: &Basket) -> Vec<Item> {
    Vec::new()
}

fn pack(_: &Basket, item: Item) -> writes!(Basket) {
    Basket::update_only().items(item.0)
}

graph! {
    Shop<Basket> {
        nodes { open, pack }
        START -> open -> match items { items => pack(each items) };
        pack -> END;
    }
}

#[node(Basket -> items)]
fn greet(owner: &str) -> String {
    format!("for {owner}")
}

graph! {
    #[inputs(owner)]
    Named<Basket> {
        nodes { greet }
        START -> greet -> END;
    }
}

fn working(app: JsonApp) -> JsonApp {
    tokio::spawn(app.worker().run_until(pending::<()>()));
    app
}

fn shop(database: &Memory) -> JsonApp {
    working(
        Shop::new()
            .with_checkpointer(database.clone())
            .with_name("shop")
            .json(),
    )
}

async fn values_after(app: &JsonApp, call: Call) -> Value {
    let run = app.enqueue("a", call).await.unwrap();
    app.wait("a", &run).await.unwrap().values.into()
}

#[tokio::test]
async fn plain_values_go_through_the_reducers() {
    let app = shop(&Memory::new());
    let first =
        json!({ "cents": 10, "items": ["x"], "prices": { "x": 1 }, "owner": "ada", "other": 1 });
    values_after(&app, Call::input(first)).await;
    let second = json!({ "cents": null, "items": { "__overwrite__": [] }, "prices": { "y": 2 }, "owner": null });
    assert_eq!(
        values_after(&app, Call::input(second)).await,
        json!({ "owner": null, "cents": 16, "items": ["a", "b"], "prices": { "x": 1, "y": 2 }, "messages": [] })
    );
}

#[tokio::test]
async fn messages_come_in_every_form_and_can_be_removed() {
    let app = shop(&Memory::new());
    let given = json!(["a", ["assistant", "b"], { "type": "human", "id": "gone", "content": "c" }]);
    values_after(&app, Call::input(json!({ "messages": given }))).await;
    let removal = json!({ "messages": { "type": "remove", "id": "gone" } });
    let values = values_after(&app, Call::input(removal)).await;
    let kinds = values["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| &message["type"]);
    assert_eq!(Vec::from_iter(kinds), ["human", "ai"]);
}

#[tokio::test]
async fn several_writes_to_a_field_show_as_one() {
    let app = shop(&Memory::new());
    let run = app.enqueue("a", Call::input(json!({}))).await.unwrap();
    let mut events = app.follow("a", &run, StreamMode::UPDATES).unwrap();
    let Some(Ok((_, Event::Update { update, .. }))) = events.next().await else {
        panic!("the first event is no update");
    };
    assert_eq!(
        Value::from(update.clone()),
        json!({ "cents": 3, "items": ["a", "b"] })
    );
    let history = app.history("a", HistoryQuery::default()).await.unwrap();
    assert_eq!(history[1].tasks[0].update, Some(update));
}

#[tokio::test]
async fn a_value_that_does_not_fit_names_its_field_and_stores_nothing() {
    let database = Memory::new();
    let error = shop(&database)
        .enqueue("a", Call::input(json!({ "cents": -1 })))
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.field()),
        (ErrorKind::InvalidInput, Some("cents"))
    );
    assert!(
        Directory::new(database)
            .all_runs()
            .await
            .unwrap()
            .is_empty()
    );
}

#[tokio::test]
async fn a_graph_with_inputs_takes_only_those() {
    let app = working(Named::new().with_checkpointer(Memory::new()).json());
    let schema = app.input_schema();
    assert_eq!(
        (&schema["properties"], &schema["required"]),
        (&json!({ "owner": {} }), &json!(["owner"]))
    );
    let without = app.enqueue("a", Call::input(json!({}))).await.unwrap();
    assert_eq!(
        app.wait("a", &without).await.unwrap_err().kind(),
        ErrorKind::MissingInput
    );
    let values = values_after(&app, Call::input(json!({ "owner": "ada", "cents": 5 }))).await;
    assert_eq!(
        (&values["items"], &values["cents"]),
        (&json!(["for ada"]), &json!(0))
    );
}

#[tokio::test]
async fn a_resume_sends_a_worker_a_payload_that_fits() {
    let app = shop(&Memory::new());
    let send = |payload| {
        let mut resume = Resume::default();
        resume.go_to = vec![Target::Node("pack".into(), payload)];
        Call::new(Action::Resume(resume))
    };
    for unfit in [None, Some(json!(7))] {
        assert_eq!(
            app.check(&send(unfit)).unwrap_err().kind(),
            ErrorKind::InvalidInput
        );
    }
    assert_eq!(
        values_after(&app, send(Some(json!("c")))).await["items"],
        json!(["c"])
    );
}

#[tokio::test]
async fn a_thread_is_assigned_to_one_app() {
    let database = Memory::new();
    let directory = Directory::new(database.clone());
    let none = serde_json::Map::new();
    let unknown = directory.assign("a", "shop", &none).await.unwrap_err();
    assert_eq!(unknown.kind(), ErrorKind::UnknownThread);
    assert!(directory.create("a", &none).await.unwrap());
    directory.assign("a", "other", &none).await.unwrap();
    assert_eq!(
        directory
            .assign("a", "shop", &none)
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::WrongApp
    );
    let refused = shop(&database)
        .enqueue("a", Call::input(json!({})))
        .await
        .unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::WrongApp);
}

#[tokio::test]
async fn a_run_of_another_app_cannot_be_cancelled() {
    let database = Memory::new();
    let other = Shop::new()
        .with_checkpointer(database.clone())
        .with_name("other")
        .json();
    let run = other.enqueue("a", Call::input(json!({}))).await.unwrap();

    let app = shop(&database);
    let refused = app.cancel("a", &run, Cancel::RollBack).await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::WrongApp);
    let refused = app
        .request_cancel("a", &run, Cancel::KeepSteps)
        .await
        .unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::WrongApp);
    let status = Directory::new(database)
        .run("a", &run)
        .await
        .unwrap()
        .status();
    assert_eq!(status, stategraph::RunStatus::Queued);
}

#[tokio::test]
async fn an_update_stores_its_context_as_a_call_does() {
    let app = shop(&Memory::new());
    values_after(&app, Call::input(json!({}))).await;
    let mut update = Update::default();
    update.as_node = Some("open".into());
    update.context.insert("language".into(), "no".into());
    update
        .metadata
        .insert("stategraph.context".into(), json!({ "language": "en" }));
    app.update("a", update).await.unwrap();
    assert_eq!(
        app.state("a", None).await.unwrap().context["language"],
        "no"
    );
}

#[tokio::test]
async fn a_thread_that_never_ran_is_exported_and_imported() {
    let database = Memory::new();
    let directory = Directory::new(database.clone());
    let metadata = serde_json::Map::from_iter([("user".into(), json!("ada"))]);
    directory.create("a", &metadata).await.unwrap();

    let mut export = Export::open(database.clone(), "a").await.unwrap();
    let mut file = String::new();
    while let Some(page) = export.next_page().await.unwrap() {
        file.push_str(&page);
    }
    Import::read(file)
        .unwrap()
        .with_id("b")
        .store(database)
        .await
        .unwrap();
    assert_eq!(
        *directory.thread("b").await.unwrap().unwrap().metadata(),
        metadata
    );
}

mod a_payload_for_a_subgraph {
    use super::*;

    #[derive(GraphState, Clone, Default)]
    struct InEuros {
        price: u64,
    }

    #[derive(GraphState, Clone, Default)]
    #[state(version = 2, from = InEuros)]
    struct InCents {
        price: u64,
    }

    impl From<InEuros> for InCents {
        fn from(old: InEuros) -> Self {
            Self {
                price: old.price * 100,
            }
        }
    }

    fn step<S>(_: &S) {}

    fn nothing<U>(_: &Basket) -> Vec<U> {
        Vec::new()
    }

    fn old_prices(basket: &Basket) -> Vec<InEurosUpdate> {
        nothing(basket)
    }

    fn new_prices(basket: &Basket) -> Vec<InCentsUpdate> {
        nothing(basket)
    }

    fn of_euros(_: &InEuros) -> writes!(Basket) {
        Basket::update_only()
    }

    fn of_cents(child: &InCents) -> writes!(Basket) {
        Basket::update_only().cents(child.price)
    }

    graph! { OldTill<InEuros> { nodes { step = step::<InEuros> } START -> step -> END; } }
    graph! { NewTill<InCents> { nodes { step = step::<InCents> } START -> step -> END; } }

    graph! {
        Before<Basket> {
            nodes { #[output(of_euros)] till: OldTill }
            START -> match old_prices { prices => till(each prices) };
            till -> END;
        }
    }

    graph! {
        After<Basket> {
            nodes { #[output(of_cents)] till: NewTill }
            START -> match new_prices { prices => till(each prices) };
            till -> END;
        }
    }

    #[tokio::test]
    async fn is_converted_by_a_later_version() {
        let database = Memory::new();
        let before = Before::new(OldTill::new()).with_checkpointer(database.clone());
        let app = working(before.json());
        values_after(&app, Call::input(json!({}))).await;
        let mut resume = Resume::default();
        resume.go_to = vec![Target::Node("till".into(), Some(json!({ "price": 3 })))];
        let mut call = Call::new(Action::Resume(resume));
        call.interrupt_before = vec!["till".into()];
        values_after(&app, call).await;

        let after = After::new(NewTill::new()).with_checkpointer(database);
        let outcome = after.thread("a").resume().await.unwrap();
        assert_eq!(outcome.done().unwrap().cents, 300);
    }
}

graph! {
    #[removed(open -> END)]
    Closed<Basket> {
        nodes { pack }
        START -> match items { items => pack(each items) };
        pack -> END;
    }
}

#[tokio::test]
async fn a_removed_node_without_a_successor_is_not_due() {
    let database = Memory::new();
    let mut call = Call::input(json!({}));
    call.interrupt_before = vec!["open".into()];
    let before = shop(&database);
    values_after(&before, call).await;
    assert_eq!(before.state("a", None).await.unwrap().tasks.len(), 1);

    let after = Closed::new()
        .with_checkpointer(database)
        .with_name("shop")
        .json();
    assert!(after.state("a", None).await.unwrap().tasks.is_empty());
}
