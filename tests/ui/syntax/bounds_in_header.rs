use stategraph::prelude::*;

fn idle<S>(_: &S) {}

graph! {
    Support<S: GraphState> {
        nodes { idle }
        START -> idle -> END;
    }
}

fn main() {}
