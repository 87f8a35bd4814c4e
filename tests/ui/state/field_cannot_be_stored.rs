use stategraph::prelude::*;

#[derive(Clone, Default)]
struct Customer {
    name: String,
}

#[derive(GraphState, Clone, Default)]
struct Chat {
    customer: Customer,
}

fn main() {}
