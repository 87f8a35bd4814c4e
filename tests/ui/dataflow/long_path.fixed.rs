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
        nodes { planner, write, a = search, b = search, c = search, d = search, e = search, f = search, g = search, h = search, i = search, j = search, k = search }
        START -> a -> b -> c -> d -> e -> f -> g -> h -> i -> j -> k -> planner -> write -> END;
    }
}

fn main() {}
