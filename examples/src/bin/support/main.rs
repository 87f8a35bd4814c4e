//! A shop's support agent. It looks up orders, remembers each customer across chats, and pays a
//! refund only after a person has approved it. Each command is a process of its own:
//!
//! ```text
//! cargo run --bin support -- say ada monday "Remember that I prefer email"
//! cargo run --bin support -- say ada tuesday "Please refund my kettle"
//! cargo run --bin support -- pending
//! cargo run --bin support -- approve ada/tuesday <QUESTION>
//! ```
//!
//! It runs on a scripted model unless `MODEL` names a real one, such as `openai:gpt-6-sol`. The
//! agent itself is in `src/support`.

use std::{
    error::Error,
    io::{Write, stdout},
    path::PathBuf,
};

use clap::{Parser, Subcommand};
use stategraph::{message::Delta, prelude::*, stream::EventStream};
use stategraph_examples::{
    model::real_or_scripted,
    support::{
        agent::{self, Case, Support},
        script,
        shop::{self, Shop},
    },
};

/// A support agent whose refunds wait for approval.
#[derive(Parser)]
struct Options {
    /// The folder that keeps the chats, the notes and the payments
    #[arg(long, default_value = "support-data")]
    data: PathBuf,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Writes to the agent as a customer, in the thread CUSTOMER/CHAT
    Say {
        #[arg(value_parser = shop::CUSTOMERS)]
        customer: String,
        chat: String,
        text: String,
    },
    /// Lists the refunds that wait for a decision
    Pending,
    /// Lets one be paid
    Approve { thread: String, question: String },
    /// Refuses one
    Reject {
        thread: String,
        question: String,
        reason: String,
    },
    /// Prints a thread
    Show { thread: String },
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let Options { data, command } = Options::parse();
    let sqlite = Sqlite::open(data.join("support.db")).await?;
    let app = agent::build(real_or_scripted(script::reply)?)?
        .with_checkpointer(sqlite.clone())
        .with_store(sqlite)
        .with_context(Shop::open(data.join("payments"))?);

    let decide = |thread, question, decision| {
        app.thread(thread)
            .answer(Answer::new::<ToolApproval>(question, decision))
    };
    let run = match command {
        Command::Say {
            customer,
            chat,
            text,
        } => {
            let thread = app.thread(format!("{customer}/{chat}"));
            thread.invoke(
                Case::update()
                    .customer(customer)
                    .messages(Message::user(text)),
            )
        }
        Command::Approve { thread, question } => decide(thread, question, Decision::Approve),
        Command::Reject {
            thread,
            question,
            reason,
        } => decide(thread, question, Decision::reject(reason)),
        Command::Pending => {
            for thread in app.threads().status(Status::Waiting).await? {
                for question in app.thread(thread.id()).state().await?.questions() {
                    println!(
                        "{} {} {}",
                        thread.id(),
                        question.id(),
                        question.parse::<ToolApproval>()?.description()
                    );
                }
            }
            return Ok(());
        }
        Command::Show { thread } => {
            app.thread(thread)
                .state()
                .await?
                .values()
                .messages
                .iter()
                .for_each(show);
            return Ok(());
        }
    };
    follow(run.stream(StreamMode::MESSAGES | StreamMode::CUSTOM)).await
}

/// Prints the agent's words as they come.
async fn follow(mut events: EventStream<Support>) -> Result<(), Box<dyn Error>> {
    while let Some(event) = events.next().await {
        match event? {
            Event::Message(event) => match event.chunk().delta() {
                Delta::Text(text) => print!("{text}"),
                Delta::Whole(message) if message.role() == Role::Assistant => {
                    print!("{}", message.text())
                }
                _ => {}
            },
            Event::Custom(event) => println!(
                "[{}]",
                event.downcast_ref::<String>().map_or("", String::as_str)
            ),
            Event::QuestionsDropped(_) => println!("[the open refund request is withdrawn]"),
            Event::Paused(_) => println!("[waiting for approval]"),
            Event::Done(_) => println!(),
            _ => {}
        }
        stdout().flush()?;
    }
    Ok(())
}

fn show(message: &Message) {
    println!("{}", message.to_string().replace('\n', " "));
    // The model is sent this summary in place of the messages up to here.
    let summary = message.metadata().get("stategraph.summary");
    if let Some(summary) = summary.and_then(|summary| summary.as_str()) {
        println!("[summary] {}", summary.replace('\n', " "));
    }
}
