use stategraph::{node, prelude::*};

#[derive(GraphState, Clone, Default)]
struct Job {
    topic: String,
    plan: Option<Vec<String>>,
    report: Option<String>,
    #[reducer(add)]
    calls: u32,
}

#[node(Job -> calls)]
fn search() -> u32 {
    1
}

#[node(Job)]
fn is_done() {}

graph! {
    Research<Job> {
        nodes { search }
        START -> search -> if is_done { END } else { search };
    }
}

fn main() {}
