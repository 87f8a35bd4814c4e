use stategraph::{node, prelude::*};

#[derive(GraphState, Clone, Default)]
struct Job {
    subject: String,
    plan: Option<Vec<String>>,
    report: Option<String>,
    #[reducer(add)]
    calls: u32,
}

#[derive(GraphState, Clone, Default)]
struct Note {
    subject: String,
    report: Option<String>,
}

#[node(Note -> report)]
fn jot(subject: &str) -> &str {
    subject
}

graph! {
    #[inputs(subject)]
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
