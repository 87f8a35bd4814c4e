use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(longest)]
    answer: String,
}

fn longest(held: String, new: String) -> String {
    if new.len() > held.len() { new } else { held }
}

fn main() {}
