use stategraph::node;

#[derive(Clone, Default)]
struct Draft {
    text: String,
}

#[node(Draft -> text)]
fn trim(text: &str) -> &str {
    text.trim()
}

fn main() {}
