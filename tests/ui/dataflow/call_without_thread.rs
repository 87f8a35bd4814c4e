use stategraph::{node, prelude::*};

#[derive(GraphState, Clone, Default)]
struct Job {
    topic: String,
    plan: Option<Vec<String>>,
    report: Option<String>,
    #[reducer(add)]
    calls: u32,
}

#[node(Job -> plan)]
fn planner(topic: &str) -> Vec<String> {
    vec![topic.to_owned()]
}

#[node(Job -> report)]
fn write(plan: &[String]) -> String {
    plan.join(", ")
}

graph! {
    #[inputs(topic)]
    #[outputs(report)]
    Research<Job> {
        nodes { planner, write }
        START -> planner -> write -> END;
    }
}

async fn run() -> Result<(), stategraph::Error> {
    let app = Research::new().with_checkpointer(Memory::new());
    app.call("fjords").await?.done()?;
    Ok(())
}

fn main() {}
