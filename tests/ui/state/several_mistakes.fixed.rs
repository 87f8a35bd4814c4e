use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(append)]
    notes: Vec<String>,
    #[reducer(add)]
    turns: u32,
    #[reducer(max)]
    score: f64,
    #[serde(skip)]
    draft: String,
}

fn main() {
    let _: ChatUpdate = Chat::update().turns(1).draft("Dear");
}
