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

#[node(Job)]
fn give_up(_error: &NodeError) {}

graph! {
    Research<Job> {
        nodes { #[on_error(give_up)] planner }
        START -> planner -> END;
    }
}

fn main() {}
