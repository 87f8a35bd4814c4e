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

graph! {
    Research<Job> {
        nodes { #[defer] planner, search, write }
        START -> [planner, search];
        planner -> END;
        search -> write -> END;
    }
}

fn main() {}
