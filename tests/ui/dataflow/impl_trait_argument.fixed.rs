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
fn write(topic: &str) -> String {
    topic.to_string()
}

graph! {
    Research<Job> {
        nodes { planner, write }
        START -> planner -> write -> END;
    }
}

fn main() {}
