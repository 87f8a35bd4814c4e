use stategraph::prelude::*;

mod inner {
    use stategraph::prelude::*;

    graph! { pub Research<MessagesState> { nodes {} START -> END; } }
}

graph! {
    Support<MessagesState> {
        nodes { research: inner::Research }
        START -> research -> END;
    }
}

fn main() {}
