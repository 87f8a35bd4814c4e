//! Without a checkpointer nothing is remembered, so the caller passes each run's state to the next.

use stategraph::prelude::*;
use stategraph_examples::front_desk::{FrontDesk, Visit};

#[tokio::main]
async fn main() -> Result<(), stategraph::Error> {
    let desk = FrontDesk::new();
    let mut visit = Visit::default();
    for said in ["Good evening", "I am Noor", "When is breakfast?"] {
        visit.unanswered = said.to_owned();
        visit = desk.invoke(visit).await?.into_owned();
    }
    visit.print();
    Ok(())
}
