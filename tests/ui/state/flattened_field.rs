use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[serde(flatten)]
    extra: std::collections::BTreeMap<String, String>,
}

fn main() {}
