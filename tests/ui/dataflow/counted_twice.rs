use stategraph::{node, prelude::*};

#[derive(GraphState, Clone, Default)]
struct Job {
    topic: String,
    plan: Option<Vec<String>>,
    report: Option<String>,
    #[reducer(add)]
    calls: u32,
}

#[derive(GraphState, Clone, Default)]
struct Tally {
    calls: u32,
}

#[node(Tally -> calls)]
fn count(calls: &u32) -> u32 {
    calls + 1
}

graph! {
    #[inputs(calls)]
    #[outputs(calls)]
    Count<Tally> {
        nodes { count }
        START -> count -> END;
    }
}

graph! {
    Research<Job> {
        nodes { count: Count }
        START -> count -> END;
    }
}

fn main() {}
