use stategraph::{node, prelude::*};

#[derive(GraphState, Clone, Default)]
struct Job {
    topic: String,
    plan: Option<Vec<String>>,
    report: Option<String>,
    #[reducer(add)]
    calls: u32,
}

#[node(Job -> report)]
fn polish(report: &str) -> &str {
    report.trim()
}

graph! {
    #[inputs(report)]
    Research<Job> {
        nodes { polish }
        START -> polish -> END;
    }
}

fn main() {}
