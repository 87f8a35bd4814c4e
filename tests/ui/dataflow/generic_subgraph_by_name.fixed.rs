use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Job {
    topic: String,
    plan: Option<Vec<String>>,
    report: Option<String>,
    #[reducer(add)]
    calls: u32,
}

graph! {
    impl<Sub: Graph<State = Job, Context = ()>> Research<Job> {
        nodes { sub: Sub }
        START -> sub -> END;
    }
}

fn main() {}
