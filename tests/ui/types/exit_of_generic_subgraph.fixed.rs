use stategraph::prelude::*;

graph! {
    impl<Check: Graph<State = MessagesState, Context = ()> + stategraph::EndsWith<bool>> Gate<MessagesState> {
        nodes { check: Check }
        START -> check -> match { Some(false) => check, _ => END };
    }
}

fn main() {}
