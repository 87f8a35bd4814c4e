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
fn fetch(#[payload] page: u32) -> u32 {
    page
}

#[node(Job -> report)]
fn sum_up(calls: &u32) -> String {
    calls.to_string()
}

graph! {
    #[outputs(report)]
    Research<Job> {
        nodes { fetch, #[defer] sum_up }
        START -> [fetch(each 0..3), sum_up];
        fetch -> sum_up -> END;
    }
}

fn main() {}
