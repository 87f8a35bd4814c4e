use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(keep)]
    #[serde(serialize_with = "redact")]
    secret: String,
}

fn keep(held: &mut String, new: String) {
    *held = new;
}

fn redact<S: serde::Serializer>(_: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str("hidden")
}

fn main() {}
