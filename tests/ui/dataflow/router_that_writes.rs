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

#[node(Job -> calls => bool)]
fn is_done() -> (u32, bool) {
    (1, true)
}

graph! {
    #[allow(unset_fields)]
    Research<Job> {
        nodes { planner }
        START -> planner -> if is_done { END } else { planner };
    }
}

fn main() {}
