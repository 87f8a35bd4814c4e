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
fn write(plan: &[String]) -> String {
    plan.join(", ")
}

graph! {
    #[inputs(plan?)]
    Research<Job> {
        nodes { write }
        START -> write -> END;
    }
}

fn main() {}
