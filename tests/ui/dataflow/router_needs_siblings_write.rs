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

#[node(Job => bool)]
fn is_done(plan: &[String]) -> bool {
    plan.is_empty()
}

graph! {
    Research<Job> {
        nodes { planner, search }
        START -> [planner, search];
        planner -> END;
        search -> if is_done { END } else { search };
    }
}

fn main() {}
