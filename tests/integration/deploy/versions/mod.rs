//! A state in three versions, and a graph over any of them.

mod subgraphs;
mod threads;
mod writes;

use std::collections::HashSet;

use stategraph::prelude::*;

use crate::rig::*;

#[derive(GraphState, Clone, Debug, Default)]
struct V1 {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    #[reducer(append)]
    log: Vec<String>,
    /// In euros.
    #[reducer(add)]
    spent: u32,
    #[reducer(union)]
    tags: HashSet<u32>,
    name: String,
}

#[derive(GraphState, Clone, Debug, Default)]
#[state(version = 2, from = V1)]
struct V2 {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    #[reducer(append)]
    log: Vec<String>,
    /// In cents, so the old writes would decode and be wrong.
    #[reducer(add)]
    spent: u32,
    #[reducer(union)]
    tags: HashSet<u32>,
    initial: Option<char>,
}

impl From<V1> for V2 {
    fn from(
        V1 {
            messages,
            log,
            spent,
            tags,
            name,
        }: V1,
    ) -> Self {
        // A new set, with an order of its own.
        Self {
            messages,
            log,
            spent: spent * 100,
            tags: tags.into_iter().collect(),
            initial: name.chars().next(),
        }
    }
}

#[derive(GraphState, Clone, Debug, Default)]
#[state(version = 3, from = V2)]
struct V3 {
    #[reducer(append)]
    log: Vec<String>,
    #[reducer(add)]
    cents: u16,
}

impl TryFrom<V2> for V3 {
    type Error = &'static str;

    fn try_from(old: V2) -> Result<Self, Self::Error> {
        Ok(Self {
            log: old.log,
            cents: old.spent.try_into().map_err(|_| "too dear")?,
        })
    }
}

/// What the nodes write, in each version's terms.
trait Bill: GraphState {
    fn euro(line: String) -> Self::Update;
}

impl Bill for V1 {
    fn euro(line: String) -> V1Update {
        V1::update().log(line).spent(1).tags(0..20)
    }
}

impl Bill for V2 {
    fn euro(line: String) -> V2Update {
        V2::update().log(line).spent(100)
    }
}

impl Bill for V3 {
    fn euro(line: String) -> V3Update {
        V3::update().log(line).cents(100)
    }
}

async fn spend<S: Bill>(_: &S, ctx: &Ctx<Script>) -> Result<S::Update, NodeError> {
    Ok(S::euro(
        work(ctx.node().into(), ctx)
            .await?
            .log
            .ops()
            .concat()
            .concat(),
    ))
}

graph! {
    #[allow(parallel_writes)]
    impl<S: Bill> Shop<S, Script> {
        nodes { first = spend::<S>, a = spend::<S>, b = spend::<S>, c = spend::<S> }
        START -> first -> [a, b, c] -> END;
    }
}

const ASKING: &[(&str, Act)] = &[("b", Act::Ask), ("c", Act::Ask)];
