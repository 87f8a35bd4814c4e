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
fn search(#[payload] count: u32) -> u32 {
    count
}

graph! {
    Research<Job> {
        nodes { search }
        START -> search(1);
        search -> END;
    }
}

fn main() {}
