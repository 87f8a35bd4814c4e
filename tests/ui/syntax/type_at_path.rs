use stategraph::prelude::*;

mod inner {
    use stategraph::prelude::*;

    graph! { pub Research<MessagesState> { nodes {} START -> END; } }
}

graph! {
    Support<MessagesState> {
        nodes { inner::Research }
        START -> Research -> END;
    }
}

fn main() {}
