use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(push)]
    answer: String,
}

fn push(held: &mut String, letter: char) {
    held.push(letter);
}

fn main() {}
