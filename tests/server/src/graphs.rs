//! The graphs without a model.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stategraph::prelude::*;

#[derive(GraphState, Clone, Default, JsonSchema)]
pub struct Count {
    count: i64,
    target: i64,
    #[reducer(append)]
    log: Vec<String>,
}

fn tick(state: &Count) -> CountUpdate {
    let count = state.count.saturating_add(1);
    Count::update().count(count).log(format!("tick {count}"))
}

fn finish(_: &Count) -> CountUpdate {
    Count::update().log("done")
}

fn is_short(state: &Count) -> bool {
    state.count < state.target
}

graph! {
    pub Counter<Count> {
        nodes { tick, finish }
        START -> tick -> if is_short { tick } else { finish };
        finish -> END;
    }
}

#[derive(GraphState, Clone, Default)]
pub struct Poll {
    topic: String,
    left: String,
    right: String,
    summary: String,
}

#[derive(Serialize, Deserialize)]
pub struct Side {
    side: String,
    topic: String,
}

impl Question for Side {
    const NAME: &str = "side";
    type Answer = String;
}

fn ask(side: &str, poll: &Poll, ctx: &Ctx) -> Result<String, NodeError> {
    ctx.interrupt(Side {
        side: side.into(),
        topic: poll.topic.clone(),
    })
}

fn ask_left(poll: &Poll, ctx: &Ctx) -> Result<writes!(Poll: left), NodeError> {
    Ok(Poll::update_only().left(ask("left", poll, ctx)?))
}

fn ask_right(poll: &Poll, ctx: &Ctx) -> Result<writes!(Poll: right), NodeError> {
    Ok(Poll::update_only().right(ask("right", poll, ctx)?))
}

fn combine(poll: &Poll) -> PollUpdate {
    Poll::update().summary(format!("{}+{}", poll.left, poll.right))
}

graph! {
    pub Survey<Poll> {
        nodes { ask_left, ask_right, combine }
        START -> ask_left;
        START -> ask_right;
        [ask_left, ask_right] -> combine -> END;
    }
}

#[derive(GraphState, Clone, Default)]
pub struct Text {
    text: String,
    ask: bool,
    note: String,
}

#[derive(Serialize, Deserialize)]
pub struct Review {
    review: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Reviewed {
    note: String,
}

impl Question for Review {
    const NAME: &str = "review";
    type Answer = Reviewed;
}

fn trim(state: &Text) -> TextUpdate {
    Text::update().text(state.text.trim_matches(' '))
}

async fn shout(state: &Text, ctx: &Ctx) -> TextUpdate {
    ctx.emit(json!({ "shouting": state.text })).await;
    Text::update().text(state.text.to_uppercase())
}

fn review(state: &Text, ctx: &Ctx) -> Result<TextUpdate, NodeError> {
    if !state.ask {
        return Ok(Text::update().note("unreviewed"));
    }
    let review = state.text.clone();
    Ok(Text::update().note(ctx.interrupt(Review { review })?.note))
}

fn wrap(state: &Text) -> TextUpdate {
    Text::update().text(format!("[{}]", state.text))
}

graph! {
    pub Child<Text> {
        nodes { shout, review }
        START -> shout -> review -> END;
    }
}

graph! {
    pub Nested<Text> {
        nodes { trim, child: Child, wrap }
        START -> trim -> child -> wrap -> END;
    }
}

#[derive(GraphState, Clone, Default, JsonSchema)]
pub struct Job {
    job: String,
    steps: i64,
    delay_ms: u64,
    fail: bool,
    greeting: String,
    #[reducer(append)]
    log: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Caller {
    salute: String,
    user: String,
}

impl Default for Caller {
    fn default() -> Self {
        Self {
            salute: "hello".into(),
            user: "nobody".into(),
        }
    }
}

fn begin(state: &Job, ctx: &Ctx<Caller>) -> JobUpdate {
    let Caller { salute, user } = ctx.context();
    Job::update()
        .greeting(format!("{salute} {user}"))
        .log(format!("begin {}", state.job))
}

async fn work(state: &Job, ctx: &Ctx<Caller>) -> Result<JobUpdate, NodeError> {
    for step in 1..=state.steps {
        ctx.emit(json!({ "job": state.job, "step": step })).await;
        tokio::time::sleep(Duration::from_millis(state.delay_ms)).await;
    }
    if state.fail {
        return Err(format!("job {} failed", state.job).into());
    }
    Ok(Job::update().log(format!("end {}", state.job)))
}

graph! {
    pub Worker<Job, Caller> {
        nodes { begin, work }
        START -> begin -> work -> END;
    }
}

#[derive(GraphState, Clone, Default)]
pub struct Note {
    owner: String,
    text: String,
    previous: String,
}

async fn swap(note: &Note, ctx: &Ctx) -> Result<NoteUpdate, NodeError> {
    let store = ctx.store()?;
    let namespace = ["notes", &note.owner];
    let old: Value = store.get(namespace, "latest").await?.unwrap_or_default();
    store
        .put(namespace, "latest", json!({ "text": note.text }))
        .await?;
    Ok(Note::update().previous(old["text"].as_str().unwrap_or_default()))
}

graph! {
    pub Notes<Note> {
        nodes { swap }
        START -> swap -> END;
    }
}
