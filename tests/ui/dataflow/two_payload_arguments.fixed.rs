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
fn fetch(#[payload] (page, size): (u32, u32)) -> u32 {
    page * size
}

graph! {
    Research<Job> {
        nodes { fetch }
        START -> fetch((1, 2));
        fetch -> END;
    }
}

fn main() {}
