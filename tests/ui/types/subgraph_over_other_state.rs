use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

#[derive(GraphState, Clone, Default)]
struct Order {
    paid: bool,
}

fn pay(_: &Order) {}

graph! { Checkout<Order> { nodes { pay } START -> pay -> END; } }

graph! {
    Support<Chat> {
        nodes { checkout: Checkout }
        START -> checkout -> END;
    }
}

fn main() {}
