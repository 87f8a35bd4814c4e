use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    extra: std::collections::BTreeMap<String, String>,
}

fn main() {}
