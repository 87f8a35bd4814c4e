use stategraph::node;

#[derive(stategraph::GraphState, Clone, Default)]
struct Draft {
    text: String,
}

#[node(Draft -> text)]
fn trim(text: &str) -> &str {
    text.trim()
}

fn main() {}
