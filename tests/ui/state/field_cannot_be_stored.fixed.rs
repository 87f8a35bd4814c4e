use stategraph::prelude::*;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct Customer {
    name: String,
}

#[derive(GraphState, Clone, Default)]
struct Chat {
    customer: Customer,
}

fn main() {}
