//! States whose fields use `#[cfg]`, aliases or types that depend on the state itself.

use std::{any::TypeId, sync::Arc};

use stategraph::{Snapshot, prelude::*};

#[derive(GraphState, Clone, Default)]
struct Build {
    name: String,
    #[cfg(true)]
    on: u8,
    #[cfg(false)]
    off: Missing,
    #[cfg_attr(true, reducer(add))]
    #[cfg_attr(false, reducer(max))]
    count: u8,
}

type Conditional =
    writes!(Build: #[cfg(false)] off, #[cfg(true)] on, #[cfg(true)] #[cfg(false)] name);

#[test]
fn conditions_choose_the_fields_and_the_write_set() {
    assert_eq!(
        TypeId::of::<Conditional>(),
        TypeId::of::<writes!(Build: on)>()
    );
    let narrowed: Conditional = Build::update_only().on(1);
    assert_eq!(narrowed.on, Some(1));

    let mut build = Build::default();
    build.apply(Build::update().count(2).count(3)).unwrap();
    assert_eq!(build.count, 5);
}

type Best<T> = Option<T>;
type Score = u32;

#[derive(GraphState, Clone, Default)]
struct Scores<T> {
    #[reducer(min)]
    least: Best<Score>,
    #[reducer(max)]
    most: Best<f64>,
    #[reducer(min)]
    generic: Best<T>,
    #[reducer(max)]
    plain: Score,
}

#[test]
fn min_and_max_see_an_option_through_an_alias() {
    let least = Scores::update()
        .least(Some(5))
        .least(Some(3))
        .least(None)
        .least(Some(4));
    let most = Scores::update()
        .most(Some(f64::NAN))
        .most(Some(-1.0))
        .most(None);
    let others = Scores::update()
        .generic(Some('b'))
        .generic(Some('a'))
        .plain(2)
        .plain(1);
    let mut scores = Scores::default();
    for update in [least, most, others] {
        scores.apply(update).unwrap();
    }
    assert_eq!((scores.least, scores.most), (Some(3), Some(-1.0)));
    assert_eq!((scores.generic, scores.plain), (Some('a'), 2));
}

/// A cell of a grid, which is `Sync` whatever its name suggests.
#[derive(Clone, Default)]
struct Cell<T>(T);

/// The derive checks some fields in a constant, which must not depend on the state's own impls.
#[derive(GraphState, Clone, Default)]
struct Desk {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    #[reducer(Self::keep_longest)]
    title: String,
    #[serde(skip)]
    tools: Vec<Tool<Desk>>,
    #[serde(skip)]
    output: Option<Box<ToolOutput<Desk>>>,
    #[serde(skip)]
    earlier: Option<Box<Snapshot<Office>>>,
    #[serde(skip)]
    layer: Option<Arc<dyn Middleware<Desk>>>,
    #[serde(skip)]
    model: Option<Arc<dyn ChatModel>>,
    #[serde(skip)]
    cell: Cell<u8>,
}

impl Desk {
    fn keep_longest(title: &mut String, new: String) {
        if new.len() > title.len() {
            *title = new;
        }
    }
}

fn fill(_: &Desk) -> DeskUpdate {
    Desk::update().cell(Cell(7)).title("long").title("a")
}

graph! {
    Office<Desk> {
        nodes { fill }

        START -> fill -> END;
    }
}

#[tokio::test]
async fn a_state_may_hold_types_that_depend_on_it() {
    let desk = Office::new().invoke(Desk::update()).await.unwrap();
    assert_eq!((desk.cell.0, desk.title.as_str()), (7, "long"));
}
