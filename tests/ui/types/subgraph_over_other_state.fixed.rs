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

fn order(_: &Chat) -> OrderUpdate {
    Order::update()
}

fn receipt(_: &Order) -> ChatUpdate {
    Chat::update().topic("paid")
}

graph! {
    Support<Chat> {
        nodes { #[input(order)] #[output(receipt)] checkout: Checkout }
        START -> checkout -> END;
    }
}

fn main() {}
