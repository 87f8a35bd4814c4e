//! An app with its graph's type erased. This is all that is compiled once per case, so it only
//! forwards.

use std::{pin::Pin, sync::Arc};

use stategraph::{
    Asked, CheckpointId, Error, HasContext, PendingQuestion, Snapshot, Source, ThreadRun,
    checkpoint::Checkpointer,
    from_langgraph::{LangGraphDb, SourceThread, ThreadImport},
    prelude::*,
};

use crate::{
    behaviour::{Ask, Script},
    state::{State, StateUpdate},
};

pub type Store = Arc<dyn Checkpointer>;

pub type Belongs = Box<dyn Fn(&SourceThread) -> bool + Send + Sync>;

type Reply<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + 'a>>;

pub struct Request<'a> {
    pub thread: &'a str,
    pub start: Start,
    pub recursion_limit: usize,
    pub durability: Durability,
}

pub enum Start {
    Input(Box<StateUpdate>),
    Resume,
    Answers(Vec<Answer>),
    Replay(CheckpointId),
}

/// How a run ended, with the values that it handed back.
pub enum Ending {
    Done(State),
    Paused(State),
}

/// An update event.
pub struct Reported {
    pub step: i64,
    pub node: &'static str,
    pub update: StateUpdate,
    pub is_repeat: bool,
}

/// A snapshot.
pub struct Position {
    pub id: CheckpointId,
    pub step: i64,
    pub source: Source,
    pub values: State,
    pub next: Vec<&'static str>,
    pub is_before_input: bool,
    pub questions: Vec<PendingQuestion>,
    pub only_question: Result<Asked<Ask>, Error>,
}

pub trait Subject {
    fn invoke(&self, request: Request<'_>) -> Reply<'_, Ending>;

    /// `None` if the stream stopped without saying how the run ended.
    fn stream<'a>(
        &self,
        request: Request<'_>,
        updates: &'a mut Vec<Reported>,
    ) -> Reply<'a, Option<Ending>>;

    fn update(
        &self,
        thread: &str,
        update: StateUpdate,
        as_node: Option<&str>,
        at: Option<CheckpointId>,
    ) -> Reply<'_, CheckpointId>;

    fn state(&self, thread: &str) -> Reply<'_, Position>;

    fn history(&self, thread: &str) -> Reply<'_, Vec<Position>>;

    fn import(&self, theirs: &LangGraphDb, belongs: Belongs) -> ThreadImport;
}

type CaseApp<G> = App<G, HasContext<Script>>;

impl<G: Graph<State = State, Context = Script>> Subject for CaseApp<G> {
    fn invoke(&self, request: Request<'_>) -> Reply<'_, Ending> {
        let run = run(self, request);
        Box::pin(async {
            Ok(match run.await? {
                Outcome::Done(values) => Ending::Done(values.into_owned()),
                Outcome::Paused(pause) => Ending::Paused(pause.values().clone()),
            })
        })
    }

    fn stream<'a>(
        &self,
        request: Request<'_>,
        updates: &'a mut Vec<Reported>,
    ) -> Reply<'a, Option<Ending>> {
        let mut events = run(self, request).stream(StreamMode::UPDATES);
        Box::pin(async move {
            while let Some(event) = events.next().await {
                match event? {
                    Event::Update(event) => updates.push(Reported {
                        step: event.origin().step(),
                        node: event.node().name(),
                        update: event.update().clone(),
                        is_repeat: event.is_repeat(),
                    }),
                    Event::Done(values) => return Ok(Some(Ending::Done(values.into_owned()))),
                    Event::Paused(pause) => {
                        return Ok(Some(Ending::Paused(pause.values().clone())));
                    }
                    _ => {}
                }
            }
            Ok(None)
        })
    }

    fn update(
        &self,
        thread: &str,
        update: StateUpdate,
        as_node: Option<&str>,
        at: Option<CheckpointId>,
    ) -> Reply<'_, CheckpointId> {
        let mut update = self.thread(thread).update(update);
        if let Some(name) = as_node {
            update =
                update.as_node(G::Node::from_name(name).expect("the driver passes declared names"));
        }
        if let Some(checkpoint) = at {
            update = update.at(checkpoint);
        }
        Box::pin(update)
    }

    fn state(&self, thread: &str) -> Reply<'_, Position> {
        let thread = self.thread(thread);
        Box::pin(async move { Ok(position(&thread.state().await?)) })
    }

    fn history(&self, thread: &str) -> Reply<'_, Vec<Position>> {
        let history = self.thread(thread).history();
        Box::pin(async {
            let mut positions = Vec::new();
            for snapshot in &history.await? {
                positions.push(position(snapshot));
            }
            Ok(positions)
        })
    }

    fn import(&self, theirs: &LangGraphDb, belongs: Belongs) -> ThreadImport {
        theirs.threads_into(self, belongs)
    }
}

fn run<G: Graph<State = State>>(
    app: &CaseApp<G>,
    request: Request<'_>,
) -> ThreadRun<G, HasContext<Script>> {
    let thread = app.thread(request.thread);
    let run = match request.start {
        Start::Input(input) => thread.invoke(*input),
        Start::Resume => thread.resume(),
        Start::Answers(answers) => thread.answer(answers),
        Start::Replay(checkpoint) => thread.replay(checkpoint),
    };
    run.recursion_limit(request.recursion_limit)
        .durability(request.durability)
}

fn position<G: Graph<State = State>>(snapshot: &Snapshot<G>) -> Position {
    // A loop, because iterator adapters would be instantiated for every graph.
    let mut next = Vec::new();
    for node in snapshot.next() {
        next.push(node.name());
    }
    Position {
        id: snapshot.id(),
        step: snapshot.step(),
        source: snapshot.source(),
        values: snapshot.values().clone(),
        next,
        is_before_input: snapshot.is_before_input(),
        questions: snapshot.questions().to_vec(),
        only_question: snapshot.question(),
    }
}
