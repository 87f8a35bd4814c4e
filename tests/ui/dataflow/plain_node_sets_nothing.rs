use stategraph::{node, prelude::*};

#[derive(GraphState, Clone, Default)]
struct Job {
    topic: String,
    plan: Option<Vec<String>>,
    report: Option<String>,
    #[reducer(add)]
    calls: u32,
}

fn planner(job: &Job) -> JobUpdate {
    Job::update().plan(Some(vec![job.topic.clone()]))
}

#[node(Job -> report)]
fn write(plan: &[String]) -> String {
    plan.join(", ")
}

graph! {
    Research<Job> {
        nodes { planner, write }
        START -> planner -> write -> END;
    }
}

fn main() {}
