use stategraph::prelude::*;

fn idle<S>(_: &S) {}

graph! {
    impl<S: GraphState> Support<S> {
        nodes { idle }
        START -> idle -> END;
    }
}

fn main() {}
