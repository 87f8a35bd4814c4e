//! The graphs whose nodes keep a log.

use serde::{Deserialize, Serialize};
use stategraph::prelude::*;

#[derive(GraphState, Clone, Debug, Default)]
pub struct Log {
    #[reducer(append)]
    pub log: Vec<String>,
    pub note: String,
}

fn logs(_: &Log, ctx: &Ctx) -> writes!(Log) {
    Log::update_only().log(ctx.node())
}

graph! {
    pub Post<Log> {
        nodes { draft = logs, send = logs }
        START -> draft -> send -> END;
    }
}

#[derive(Serialize, Deserialize)]
pub struct AskAge {
    pub field: String,
    pub of: String,
}

impl Question for AskAge {
    const NAME: &str = "age";
    type Answer = u8;
}

fn ask(_: &Log, ctx: &Ctx) -> Result<LogUpdate, NodeError> {
    let name = ctx.interrupt(AskText::new("Name?"))?;
    let age = ctx.interrupt(AskAge {
        field: "age".into(),
        of: name.clone(),
    })?;
    Ok(Log::update().log(format!("{name} is {age}")))
}

graph! {
    pub Form<Log> {
        nodes { draft = logs, ask, send = logs }
        START -> draft -> ask -> send -> END;
    }
}

fn note_draft(_: &Log) -> LogUpdate {
    Log::update().note("drafted")
}

fn confirm(_: &Log, ctx: &Ctx) -> Result<LogUpdate, NodeError> {
    let answer = ctx.interrupt(AskText::new("Sure?"))?;
    Ok(Log::update().note(format!("confirmed {answer}")))
}

graph! {
    pub Child<Log> {
        nodes { prepare = logs, confirm }
        START -> prepare -> confirm -> END;
    }
}

graph! {
    pub Nested<Log> {
        nodes { draft = note_draft, child: Child, send = logs }
        START -> draft -> child -> send -> END;
    }
}

fn parcels(_: &Log) -> [u32; 3] {
    [1, 2, 3]
}

fn pack(number: u32, ctx: &Ctx) -> Result<writes!(Log), NodeError> {
    let wrapping = match number {
        2 => ctx.interrupt(AskText::new("Fragile?"))?,
        _ => "plain".into(),
    };
    Ok(Log::update_only().log(format!("pack {number} {wrapping}")))
}

graph! {
    pub Fan<Log> {
        nodes { plan = logs, stock = logs, label = logs, #[defer] tidy = logs, pack, ship = logs, close = logs }
        START -> [plan, stock];
        stock -> [label, tidy];
        plan -> match parcels { numbers => pack(each numbers) };
        pack -> ship;
        [stock, ship] -> close -> END;
        label -> END;
        tidy -> END;
    }
}

graph! {
    pub Flaky<Log> {
        nodes { audit = logs, charge = logs }
        START -> [audit, charge];
        audit -> END;
        charge -> END;
    }
}

/// In LangGraph both fields are a `DeltaChannel`.
#[derive(GraphState, Clone, Debug, Default)]
pub struct Diary {
    #[reducer(append)]
    pub log: Vec<String>,
    #[reducer(append)]
    pub rare: Vec<String>,
}

fn draft(_: &Diary) -> DiaryUpdate {
    Diary::update().log("draft").rare("draft")
}

fn send(_: &Diary) -> DiaryUpdate {
    Diary::update().log("send")
}

graph! {
    pub Journal<Diary> {
        nodes { draft, send }
        START -> draft -> send -> END;
    }
}
