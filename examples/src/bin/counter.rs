//! The smallest loop: a node that runs again until its router is satisfied.

use stategraph::prelude::*;

#[derive(GraphState, Clone, Debug, Default)]
pub struct Tally {
    count: u32,
}

fn increment(tally: &Tally) -> TallyUpdate {
    let count = tally.count + 1;
    println!("counting {count}");
    Tally::update().count(count)
}

fn below_five(tally: &Tally) -> bool {
    tally.count < 5
}

graph! {
    pub Counter<Tally> {
        nodes { increment }

        START -> increment -> if below_five { increment } else { END };
    }
}

#[tokio::main]
async fn main() -> Result<(), stategraph::Error> {
    let tally = Counter::new().invoke(Tally::update().count(0)).await?;
    println!("{tally:?}");
    Ok(())
}
