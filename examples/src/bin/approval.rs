//! An approval that outlasts the process. Each command is a run of its own:
//!
//! ```text
//! cargo run --bin approval -- request trip-7 480
//! cargo run --bin approval -- pending
//! cargo run --bin approval -- decide trip-7 <QUESTION> '{"approve": 400}'
//! ```

use std::{error::Error, path::PathBuf};

use clap::{Parser, Subcommand};
use serde::{Deserialize, Serialize};
use stategraph::{node, prelude::*};

#[derive(GraphState, Clone, Debug, Default)]
pub struct Expense {
    claimed: u32,
    granted: u32,
}

#[derive(Serialize, Deserialize)]
struct Review {
    claimed: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Approve(u32),
    Reject,
}

impl Question for Review {
    const NAME: &str = "review";
    type Answer = Verdict;

    fn validate(&self, verdict: &Verdict) -> Result<(), String> {
        match verdict {
            Verdict::Approve(amount) if *amount > self.claimed => {
                Err(format!("only {} was claimed", self.claimed))
            }
            _ => Ok(()),
        }
    }
}

/// Runs twice: up to the question, and from the top again once there is an answer.
#[node(Expense -> granted => bool)]
async fn review(&claimed: &u32, ctx: &Ctx) -> Result<(u32, bool), NodeError> {
    ctx.once("notify", async {
        println!("the reviewer was notified");
        Ok(())
    })
    .await?;
    Ok(match ctx.interrupt(Review { claimed })? {
        Verdict::Approve(amount) => (amount, true),
        Verdict::Reject => (0, false),
    })
}

#[node(Expense)]
fn pay(granted: &u32, ctx: &Ctx) {
    // A bank that is given this key pays once, even if we crash here and the node runs again.
    let key = ctx.idempotency_key("payment");
    println!("paid {granted} under the key {key}");
}

graph! {
    pub Reimburse<Expense> {
        nodes { review, pay }

        START -> review -> match { true => pay, false => END };
        pay -> END;
    }
}

/// Expense claims that wait for a decision.
#[derive(Parser)]
struct Options {
    /// The SQLite file that keeps the claims
    #[arg(long, default_value = "approval.db")]
    db: PathBuf,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Files a claim
    Request { claim: String, amount: u32 },
    /// Lists the open questions
    Pending,
    /// Answers one, with the JSON {"approve": AMOUNT} or "reject"
    Decide {
        claim: String,
        question: String,
        verdict: String,
    },
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    let app = Reimburse::new()
        .with_checkpointer(Sqlite::open(options.db).await?)
        .with_exact_answers()
        .with_question::<Review>();
    let run = match options.command {
        Command::Request { claim, amount } => app
            .thread(claim)
            .invoke(Expense::update().claimed(amount))
            .refuse_if_paused(),
        Command::Decide {
            claim,
            question,
            verdict,
        } => app
            .thread(claim)
            .answer(Answer::json(question, verdict.parse()?)),
        Command::Pending => {
            for claim in app.threads().status(Status::Waiting).await? {
                for question in app.thread(claim.id()).state().await?.questions() {
                    println!("{} {} {}", claim.id(), question.id(), question.to_json()?);
                }
            }
            return Ok(());
        }
    };
    match run.await? {
        Outcome::Paused(pause) => println!(
            "waiting for the question {}",
            pause.question::<Review>()?.question_id()
        ),
        Outcome::Done(expense) => {
            println!("closed: {} of {} granted", expense.granted, expense.claimed)
        }
    }
    Ok(())
}
