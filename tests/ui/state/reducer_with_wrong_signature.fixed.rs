use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(longest)]
    answer: String,
}

fn longest(held: &mut String, new: String) {
    if new.len() > held.len() {
        *held = new;
    }
}

fn main() {}
