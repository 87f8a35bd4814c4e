use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(apend)]
    notes: Vec<String>,
    #[reducer(add, max)]
    turns: u32,
    #[reducer(merge)]
    score: f64,
    #[serde(skp)]
    draft: String,
}

fn main() {
    let _: ChatUpdate = Chat::update().turns(1).draft("Dear");
}
