//! A breakpoint pauses a thread, `resume` goes on from it, and another thread starts from the
//! beginning.

use stategraph::{ThreadRun, node, prelude::*};

#[derive(GraphState, Clone, Debug, Default)]
pub struct Inquiry {
    question: String,
    needs_lookup: bool,
    notes: Option<String>,
    answer: String,
    #[reducer(append)]
    trail: Vec<String>,
}

#[node(Inquiry -> needs_lookup, trail)]
fn assess(question: &str) -> (bool, &'static str) {
    (question.starts_with("Find"), "assess")
}

#[node(Inquiry -> notes, trail)]
fn look_up(question: &str) -> (String, &'static str) {
    (format!("notes on \"{question}\""), "look_up")
}

#[node(Inquiry -> answer, trail)]
fn compose(notes: Option<&str>) -> (String, &'static str) {
    let source = notes.unwrap_or("memory");
    (format!("Answered from {source}"), "compose")
}

fn file(_: &Inquiry) -> InquiryUpdate {
    Inquiry::update().trail("file")
}

fn needs_lookup(inquiry: &Inquiry) -> bool {
    inquiry.needs_lookup
}

graph! {
    pub Librarian<Inquiry> {
        nodes { assess, look_up, compose, file }

        START -> assess -> if needs_lookup { look_up } else { compose };
        look_up -> compose -> file -> END;
    }
}

async fn watch(title: &str, run: ThreadRun<Librarian>) -> Result<(), stategraph::Error> {
    println!("-- {title}");
    let mut events = run.stream(StreamMode::UPDATES);
    while let Some(event) = events.next().await {
        match event? {
            Event::Update(event) => println!("{} ran", event.node()),
            Event::Paused(pause) => println!(
                "paused before {:?} after {:?}",
                pause.next(),
                pause.values().trail
            ),
            Event::Done(inquiry) => println!("done: {}", inquiry.answer),
            _ => {}
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), stategraph::Error> {
    let app = Librarian::new()
        .with_checkpointer(Memory::new())
        .with_interrupt_before(LibrarianNode::Compose);
    let ask = || Inquiry::update().question("Find a book on tides");

    watch("first thread", app.thread("first").invoke(ask())).await?;
    watch("first thread, resumed", app.thread("first").resume()).await?;
    watch("second thread", app.thread("second").invoke(ask())).await
}
