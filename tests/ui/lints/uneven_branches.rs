use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn search(_: &Chat) {}

fn browse(_: &Chat) {}

graph! {
    Support<Chat> {
        nodes { search, browse, skim = search, answer = search }
        START -> [search, browse];
        browse -> skim -> answer;
        search -> answer;
        answer -> END;
    }
}

fn main() {}
