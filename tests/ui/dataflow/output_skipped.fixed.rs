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

#[node(Job -> calls)]
fn search() -> u32 {
    1
}

#[node(Job -> report)]
fn write(plan: &[String]) -> String {
    plan.join(", ")
}

#[node(Job => bool)]
fn is_short(topic: &str) -> bool {
    topic.len() < 5
}

graph! {
    #[outputs(report?)]
    Research<Job> {
        nodes { planner, search, write }
        START -> [search, planner];
        search -> END;
        planner -> if is_short { END } else { write };
        write -> END;
    }
}

fn main() {}
