//! What the tests of graphs and threads share: one state, one node that a test steers, and stores
//! to run on.

mod stores;
mod warnings;

use std::{
    collections::HashMap,
    fmt::Debug,
    sync::{Arc, Mutex},
};

use serde::{Deserialize, Serialize};
use stategraph::{Error, HasContext, checkpoint::Checkpointer, prelude::*, stream::EventStream};
use tokio::sync::watch;

pub use self::{
    stores::{Watched, on_each_store},
    warnings::{logged, warned},
};

#[derive(GraphState, Clone, Debug, Default, PartialEq)]
pub struct Trace {
    #[reducer(append)]
    pub log: Vec<String>,
    #[reducer(add)]
    pub total: u8,
    #[reducer(add_messages)]
    pub messages: Vec<Message>,
    pub last: String,
}

pub fn input() -> TraceUpdate {
    Trace::update().log("in")
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ask(pub String);

impl Question for Ask {
    const NAME: &str = "ask";
    type Answer = String;
}

/// What [`step`] does before it logs its name.
#[derive(Clone, Copy, PartialEq)]
pub enum Act {
    Pass,
    Fail,
    Panic,
    /// Waits until it is told to do something else.
    Hang,
    Ask,
    AskTwice,
}

/// Steers each [`step`] by its name, and notes those that begin.
#[derive(Clone, Default)]
pub struct Script {
    acts: watch::Sender<HashMap<String, Act>>,
    begun: watch::Sender<Vec<String>>,
    pub notes: Arc<Mutex<Vec<String>>>,
}

impl Script {
    pub fn with(acts: &[(&str, Act)]) -> Self {
        let script = Self::default();
        acts.iter().for_each(|(name, act)| script.set(name, *act));
        script
    }

    pub fn set(&self, name: &str, act: Act) {
        self.acts
            .send_modify(|acts| _ = acts.insert(name.into(), act));
    }

    pub fn runs(&self, name: &str) -> usize {
        self.begun
            .borrow()
            .iter()
            .filter(|begun| *begun == name)
            .count()
    }

    pub async fn until_begun(&self, name: &str) {
        self.begun
            .subscribe()
            .wait_for(|begun| begun.iter().any(|begun| begun == name))
            .await
            .unwrap();
    }

    pub fn note(&self, note: impl Into<String>) {
        self.notes.lock().unwrap().push(note.into());
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().unwrap().clone()
    }
}

pub type Logged = Result<writes!(Trace), NodeError>;

pub async fn step(_: &Trace, ctx: &Ctx<Script>) -> Logged {
    work(ctx.node().to_owned(), ctx).await
}

/// [`step`] as a worker, named by its payload.
pub async fn work(name: String, ctx: &Ctx<Script>) -> Logged {
    let script = ctx.context();
    script.begun.send_modify(|begun| begun.push(name.clone()));
    let act_of = |acts: &HashMap<String, Act>| acts.get(&name).copied().unwrap_or(Act::Pass);
    let act = act_of(
        &*script
            .acts
            .subscribe()
            .wait_for(|acts| act_of(acts) != Act::Hang)
            .await?,
    );
    let line = match act {
        Act::Fail => return Err(std::io::Error::other(format!("{name} broke")).into()),
        Act::Panic => panic!("{name} gave up"),
        Act::Ask => format!("{name}={}", ctx.interrupt(Ask(name.clone()))?),
        Act::AskTwice => {
            format!(
                "{name}={}{}",
                ctx.interrupt(Ask("first".into()))?,
                ctx.interrupt(Ask("second".into()))?
            )
        }
        Act::Pass | Act::Hang => name,
    };
    Ok(Trace::update_only().log(line))
}

graph! {
    pub Chain<Trace, Script> {
        nodes { a = step, b = step, c = step }
        START -> a -> b -> c -> END;
    }
}

graph! {
    pub Diamond<Trace, Script> {
        nodes { left = step, right = step, meet = step }
        START -> [left, right] -> meet -> END;
    }
}

pub type Scripted<G> = App<G, HasContext<Script>>;

/// An app that shares nothing with the others but the store, like one in another process.
pub fn worker(store: &(impl Checkpointer + Clone), script: &Script) -> Scripted<Chain> {
    Chain::new()
        .with_checkpointer(store.clone())
        .with_context(script.clone())
}

/// `graph` on a memory store of its own.
pub fn app<G: Graph<Context = Script>>(graph: G, script: &Script) -> Scripted<G> {
    graph
        .with_checkpointer(Memory::new())
        .with_context(script.clone())
}

#[track_caller]
pub fn fails<T: Debug>(result: Result<T, Error>, kind: ErrorKind, advice: &str) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(advice), "{error}");
    error
}

/// The answer `text` to the pending [`Ask`] that reads `question`.
#[track_caller]
pub fn answer<G: Graph>(snapshot: &stategraph::Snapshot<G>, question: &str, text: &str) -> Answer {
    let mut asked = snapshot
        .questions()
        .iter()
        .map(|pending| pending.parse::<Ask>().unwrap());
    asked
        .find(|asked| asked.0 == question)
        .unwrap()
        .answer(text.into())
}

pub async fn collect<G: Graph>(mut stream: EventStream<G>) -> Vec<Result<Event<G>, Error>> {
    let mut events = Vec::new();
    while let Some(event) = stream.next().await {
        events.push(event);
    }
    events
}
