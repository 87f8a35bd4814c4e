use stategraph::prelude::*;

fn triage(chat: &MessagesState) -> bool {
    chat.messages.is_empty()
}

graph! {
    Support<MessagesState> {
        nodes { triage }
        START -> triage -> match { true => triage, false => END };
    }
}

fn main() {}
