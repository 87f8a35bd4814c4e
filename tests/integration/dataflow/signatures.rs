//! What the arguments and the result of a `#[node]` may be, seen by calling it as a unit test does.

use std::{
    collections::BTreeMap,
    error::Error,
    fmt::Display,
    num::ParseIntError,
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};
use stategraph::{node, prelude::*};

type Nickname = Option<String>;
type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;
type AppCtx = Ctx<u32>;

fn note_length(total: &mut usize, note: String) {
    *total += note.len();
}

#[derive(GraphState, Clone, Debug, Default)]
struct Card {
    name: String,
    nickname: Nickname,
    home: Option<PathBuf>,
    tags: Option<Vec<String>>,
    age: Option<u32>,
    r#type: String,
    ctx: u32,
    _own: u32,
    #[reducer(append)]
    notes: Vec<String>,
    #[reducer(merge)]
    scores: BTreeMap<String, u32>,
    #[reducer(max)]
    best: Option<u32>,
    #[reducer(note_length, update = String)]
    letters: usize,
    #[reducer(add_messages)]
    messages: Vec<Message>,
}

fn ada() -> Card {
    Card {
        name: "Ada".into(),
        nickname: Some("A".into()),
        home: Some("london".into()),
        tags: Some(vec!["maths".into()]),
        age: Some(36),
        r#type: "person".into(),
        ctx: 1,
        _own: 2,
        ..Card::default()
    }
}

#[node(Card => String)]
fn needing(name: &String, nickname: &str, home: &Path, tags: &[String], &age: &u32) -> String {
    format!("{name} {nickname} {} {tags:?} {age}", home.display())
}

#[node(Card => String)]
fn doing_without(
    nickname: &Nickname,
    home: Option<&Path>,
    age: Option<&u32>,
    tags: &Option<Vec<String>>,
) -> String {
    format!("{nickname:?} {home:?} {age:?} {tags:?}")
}

#[node(Card => String)]
fn oddly_named(r#type: &str, _age: &u32, r#_own: &u32, r#ctx: &u32, ctx_: &Ctx<u32>) -> String {
    format!("{type} {_own} {ctx} {}", ctx_.context())
}

#[test]
fn an_argument_borrows_its_field_or_what_that_dereferences_to() {
    assert_eq!(
        needing(&ada()).unwrap().route(),
        r#"Ada A london ["maths"] 36"#
    );
    assert_eq!(
        doing_without(&Card::default()).unwrap().route(),
        "None None None None"
    );
    assert_eq!(
        oddly_named(&ada(), &Ctx::new(3)).unwrap().route(),
        "person 2 1 3"
    );

    let error = stategraph::Error::from(needing(&Card::default()).unwrap_err());
    assert_eq!(
        (error.kind(), error.field()),
        (ErrorKind::UnsetField, Some("nickname"))
    );
}

#[node(Card -> name, nickname, notes, scores, best, letters, messages)]
fn writing(
    name: &str,
) -> (
    &str,
    &'static str,
    [&str; 2],
    (&str, u32),
    u32,
    String,
    Message,
) {
    (
        &name[..1],
        "B",
        ["x", "y"],
        ("tea", 9),
        7,
        "four".into(),
        Message::user("Hi"),
    )
}

#[node(Card -> age?, notes?)]
fn perhaps(name: &str) -> (Option<u32>, Option<&str>) {
    (name.parse().ok(), (!name.is_empty()).then_some(name))
}

#[test]
fn a_value_is_what_the_field_or_its_reducer_takes() {
    let mut card = ada();
    for _ in 0..2 {
        let produced = writing(&card).unwrap();
        card.apply(produced.into_update()).unwrap();
    }
    assert_eq!(
        (card.name.as_str(), card.nickname.as_deref()),
        ("A", Some("B"))
    );
    assert_eq!(card.notes, ["x", "y", "x", "y"]);
    assert_eq!(
        (card.scores["tea"], card.best, card.letters),
        (9, Some(7), 8)
    );
    assert_eq!(card.messages.len(), 2);
}

#[test]
fn none_for_a_field_with_a_question_mark_leaves_it_alone() {
    let mut card = ada();
    card.apply(perhaps(&card).unwrap().into_update()).unwrap();
    assert_eq!((card.age, card.notes.len()), (Some(36), 1));
    card.name = "7".into();
    assert_eq!(perhaps(&card).unwrap().age, Some(Some(7)));
}

#[node(Card -> age)]
fn with_own_error(name: &str) -> Result<u32, ParseIntError> {
    name.parse()
}

#[node(Card -> age)]
async fn with_alias(name: &str, ctx: &AppCtx) -> Fallible<u32> {
    Ok(name.parse::<u32>()? + ctx.context())
}

#[node(Card)]
fn with_anyhow(name: &str) -> anyhow::Result<()> {
    name.parse::<u32>()?;
    Ok(())
}

#[tokio::test]
async fn any_result_is_a_failure_whose_error_keeps_its_type() {
    let card = ada();
    for error in [
        with_own_error(&card).unwrap_err(),
        with_alias(&card, &Ctx::new(1)).await.unwrap_err(),
        with_anyhow(&card).unwrap_err(),
    ] {
        assert!(error.downcast_ref::<ParseIntError>().is_some(), "{error}");
    }
}

#[derive(GraphState, Clone, Default)]
struct Held<T> {
    value: Option<T>,
    shown: Option<String>,
}

trait Storable:
    Clone + Default + Display + Serialize + DeserializeOwned + Send + Sync + 'static
{
}
impl Storable for u8 {}

#[node(Held<T> -> shown)]
fn show<T: Storable>(value: &T) -> String {
    value.to_string()
}

graph! {
    #[inputs(value)]
    #[outputs(shown)]
    impl<T: Storable> Show<Held<T>> { nodes { show::<T> } START -> show -> END; }
}

#[tokio::test]
async fn a_node_and_its_graph_may_be_generic() {
    assert_eq!(Show::<u8>::new().call(7).await.unwrap(), "7");
}

/// More fields than one page of the check has.
macro_rules! wide {
    ($($field:ident)*) => {
        #[derive(GraphState, Clone, Default)]
        struct Wide { first: Option<u8>, $($field: u8,)* last: Option<u8> }
    };
}

wide!(a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 d0 d1
    d2 d3 d4 d5 d6 d7 d8 d9 e0 e1 e2 e3 e4 e5 e6 e7 e8 e9 f0 f1 f2 f3 f4 f5 f6 f7 f8 f9 g0 g1 g2 g3 g4
    g5 g6 g7 g8 g9 h0 h1 h2 h3 h4 h5 h6 h7 h8 h9 i0 i1 i2 i3 i4 i5 i6 i7 i8 i9 j0 j1 j2 j3 j4 j5 j6 j7
    j8 j9 k0 k1 k2 k3 k4 k5 k6 k7 k8 k9 l0 l1 l2 l3 l4 l5 l6 l7 l8 l9 m0 m1 m2 m3 m4 m5 m6 m7 m8 m9);

#[node(Wide -> last)]
fn forth(first: &u8) -> u8 {
    first + 1
}

#[node(Wide -> first)]
fn back(last: &u8) -> u8 {
    last + 1
}

graph! {
    #[inputs(first)]
    #[outputs(first, last)]
    Across<Wide> { nodes { forth, back } START -> forth -> back -> END; }
}

#[tokio::test]
async fn a_state_may_be_wide() {
    assert_eq!(Across::new().call(1).await.unwrap(), (3, 2));
}
