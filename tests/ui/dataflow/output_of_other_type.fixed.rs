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
struct Note {
    topic: String,
    report: Option<String>,
}

#[node(Note -> report)]
fn jot(topic: &str) -> &str {
    topic
}

graph! {
    #[inputs(topic)]
    #[outputs(report)]
    Jot<Note> {
        nodes { jot }
        START -> jot -> END;
    }
}

graph! {
    Research<Job> {
        nodes { jot: Jot }
        START -> jot -> END;
    }
}

fn main() {}
