use stategraph::{node, prelude::*};

#[derive(GraphState, Clone, Default)]
struct Job {
    topic: String,
    #[serde(skip)]
    plan: Option<Vec<String>>,
    report: Option<String>,
    #[reducer(add)]
    calls: u32,
}

#[node(Job -> plan)]
fn planner(topic: &str) -> Vec<String> {
    vec![topic.to_owned()]
}

graph! {
    #[outputs(plan)]
    Research<Job> {
        nodes { planner }
        START -> planner -> END;
    }
}

fn main() {}
